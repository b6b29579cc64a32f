"""Finds objects by what a person types: a name or its start, a tag, or a position."""

import re

import numpy as np

from skysieve.base.errors import SkysieveError
from skysieve.broker import positions
from skysieve.broker.store import Store
from skysieve.broker.surveys import SURVEYS
from skysieve.review.app import notes
from skysieve.review.app.objects import Key, Row, View, rows_of, standing_ids

MOST_FOUND = 100
DEFAULT_RADIUS_ARCSEC, MAX_RADIUS_ARCSEC = 5.0, 3600.0
_CLOSE_ARCSEC = (150.0, 750.0)
_NUMBER = r"[+-]?\d+(?:\.\d*)?"
_SEXAGESIMAL = r"[+-]?\d+[: hd] ?\d+[: m] ?\d+(?:\.\d*)?s?"
_PLAIN_MARKS = str.maketrans(",\u2212\u2013°'\u2032\u2019\"\u2033\u201d", " --dmmmsss")
_CONE = re.compile(rf"(?:({_SEXAGESIMAL}) ({_SEXAGESIMAL})|({_NUMBER}) ({_NUMBER}))(?: ({_NUMBER}))?", re.ASCII)


def search(store: Store, text: str) -> list[Row]:
    text = text.strip()
    with store.transaction(writing=False):
        if cone := _CONE.fullmatch(" ".join(text.translate(_PLAIN_MARKS).split())):
            seps_arcsec = _in_cone(store, *_position_deg(cone), float(cone[5] or DEFAULT_RADIUS_ARCSEC))
            rows = rows_of(store, list(standing_ids(store, seps_arcsec).values()))
            return [row.model_copy(update={"sep_arcsec": seps_arcsec[Key(row.survey, row.object_id)]}) for row in rows]
        keys = notes.tagged(store, notes.spelled_as_tag(text), MOST_FOUND) if text[:1] == "#" else _named(store, text)
        return rows_of(store, list(standing_ids(store, keys).values()))


def aliases_of(store: Store, view: View) -> list[str]:
    """Return its names in other surveys, as SURVEY:ID."""
    ra_deg, dec_deg = (np.array([view.decision[name]]) for name in ("ra_deg", "dec_deg"))
    with store.transaction(writing=False):
        return str(positions.aliases(store, view.survey, ra_deg, dec_deg)[0] or "").split()


def _position_deg(cone: re.Match[str]) -> tuple[float, float]:
    try:
        if cone[1]:
            from astropy.coordinates import SkyCoord

            position = SkyCoord(cone[1], cone[2], unit=("hourangle", "deg"))
            return position.ra.deg, position.dec.deg
        if 0 <= float(cone[3]) <= 360 and abs(float(cone[4])) <= 90:
            return float(cone[3]), float(cone[4])
    except ValueError:
        pass
    raise SkysieveError("A position has an RA from 0 to 360 degrees or 24 hours, and a Dec from -90 to 90 degrees.")


def _in_cone(store: Store, ra_deg: float, dec_deg: float, radius_arcsec: float) -> dict[Key, float]:
    if not 0 < radius_arcsec <= MAX_RADIUS_ARCSEC:
        raise SkysieveError(f"The radius must be above 0 and at most {MAX_RADIUS_ARCSEC:g} arcseconds.")
    # In the Galactic plane a degree holds a thousand times as many as are shown, so look close by first.
    for within_arcsec in [*(each for each in _CLOSE_ARCSEC if each < radius_arcsec), radius_arcsec]:
        found = positions.near(store, np.array([ra_deg]), np.array([dec_deg]), within_arcsec)
        if len(found["row"]) >= MOST_FOUND:
            break
    nearest = zip(*(found[name][:MOST_FOUND].tolist() for name in ("survey", "object_id", "sep_arcsec")), strict=True)
    return {Key(survey, object_id): sep_arcsec for survey, object_id, sep_arcsec in nearest}


def _named(store: Store, text: str) -> list[Key]:
    """The index is by exact spelling, so it is asked for each likely one: `ztf21ABC` finds `ZTF21abc`."""
    survey, _, rest = text.partition(":")
    surveys, start = ([survey.lower()], rest) if survey.lower() in SURVEYS else (list(SURVEYS), text)
    query = f"SELECT object_id FROM objects WHERE survey = ? AND object_id >= ? ORDER BY object_id LIMIT {MOST_FOUND}"
    keys = {
        Key(each, object_id)
        for each in surveys
        for spelling in {start, start.upper(), start.lower(), start[:3].upper() + start[3:].lower()}
        for (object_id,) in store.database.rows(query, each, spelling)
        if start and object_id.lower().startswith(start.lower())
    }
    return sorted(keys, key=lambda key: key.object_id)[:MOST_FOUND]
