"""Stored objects by position: where each was first seen. This gives cone searches, and aliases in other surveys.

An index by position costs a page write for every new object. So under load a batch's new objects are only appended,
as one value, and are filed in the index many at a time, or when another survey needs them.
"""

import numpy as np

from skysieve.base.arrays import Array, Bools, Columns, Floats, Ints, Texts, concat_rows, group_members, take_rows
from skysieve.base.errors import SkysieveError
from skysieve.base.grid import cells_near, cells_of
from skysieve.base.sky import separation_arcsec
from skysieve.broker.store import Store
from skysieve.context.crossmatch import ASTEROID_ARCSEC
from skysieve.schemas.alerts import Alerts
from skysieve.schemas.codec.spans import Spans
from skysieve.schemas.encoding import Codec, arrays_of, record_schema
from skysieve.schemas.vocabulary import Route

ALIAS_ARCSEC = 2.0
MAX_RADIUS_ARCSEC = 10 * 3600
MOST_UNFILED = 100_000
"""Every search reads these."""
LEAST_TO_PUT_OFF = 50
"""A batch with fewer new objects files them at once."""

_TYPES = {"cell": "long", "survey": "string", "object_id": "string"} | dict.fromkeys(
    ["ra_deg", "dec_deg", "first_detection_mjd"], "double"
)
_PLACE, _PLACE_AS_BYTES = (
    Codec(record_schema("Place", [{"name": n, "type": kind.replace("string", text)} for n, kind in _TYPES.items()]))
    for text in ("string", "bytes")
)
"""Avro writes both alike. A search reads the second, and makes strings only of the few names that it wants."""
_ASTEROIDS = f"SELECT object_id FROM objects WHERE survey = ? AND object_id = ANY(?) AND route = {Route.SOLAR_SYSTEM:d}"


def add(store: Store, decisions: Columns, new: Bools) -> None:
    """Within a transaction, note where the objects of the `new` decisions are."""
    if count := int(new.sum()):
        places = {name: decisions[name][new] for name in ("object_id", "ra_deg", "dec_deg", "first_detection_mjd")}
        places["cell"] = cells_of(places["ra_deg"], places["dec_deg"])
        places["survey"] = np.broadcast_to(decisions["survey"][:1], count)
        if count < LEAST_TO_PUT_OFF:
            _file(store, places)
            return
        store.database.run("INSERT INTO unfiled_positions VALUES (?, ?)", count, _PLACE.write(places).buffer())
        if store.database.rows("SELECT sum(objects) FROM unfiled_positions")[0][0] > MOST_UNFILED:
            _file_the_rest(store)


def near(store: Store, ra_deg: Floats, dec_deg: Floats, radius_arcsec: float) -> Columns:
    """Return each pair of a given position and a stored object within the radius, by position and then by separation.

    The columns are `row` (of the given position), `sep_arcsec`, and the object's `survey`, `object_id`, `ra_deg`,
    `dec_deg` and `first_detection_mjd`. For a cone search, give one position. Call it within a transaction.
    """
    if not 0 <= radius_arcsec <= MAX_RADIUS_ARCSEC:
        raise SkysieveError(f"A search radius must be from 0 to {MAX_RADIUS_ARCSEC // 3600} degrees.")
    row, cell = cells_near(ra_deg, dec_deg, radius_arcsec)
    places = _in_cells(store, np.unique(cell))
    places = take_rows(places, np.argsort(places["cell"]))
    bounds = np.column_stack([np.searchsorted(places["cell"], cell, side) for side in ("left", "right")]).ravel()
    offsets, members = group_members(bounds, 2 * np.arange(len(cell)))
    row, found = np.repeat(row, np.diff(offsets)), take_rows(places, members)
    sep_arcsec = separation_arcsec(ra_deg[row], dec_deg[row], found["ra_deg"], found["dec_deg"])
    del found["cell"]
    pairs = take_rows({"row": row, "sep_arcsec": sep_arcsec, **found}, sep_arcsec <= radius_arcsec)
    return take_rows(pairs, np.lexsort((pairs["first_detection_mjd"], pairs["sep_arcsec"], pairs["row"])))


def aliases_of_alerts(store: Store, alerts: Alerts) -> Texts | None:
    """Within a writing transaction. A store of one survey has none, and pays only for finding that out."""
    if not _has_others(store, alerts.survey.name):
        return None
    _file_the_rest(store)
    names = _nearest_names(store, alerts.survey.name, alerts.ra_deg, alerts.dec_deg, alerts.mjd)
    names[alerts.facts["asteroid_sep_arcsec"] <= ASTEROID_ARCSEC] = None
    return names


def aliases(store: Store, survey: str, ra_deg: Floats, dec_deg: Floats, by_mjd: Floats | float = np.inf) -> Texts:
    """Name the nearest object of each other survey that had been detected by then, unless it is an asteroid."""
    if not _has_others(store, survey):
        return np.full(len(ra_deg), None, object)
    return _nearest_names(store, survey, ra_deg, dec_deg, by_mjd)


def _nearest_names(store: Store, survey: str, ra_deg: Floats, dec_deg: Floats, by_mjd: Floats | float) -> Texts:
    pairs = near(store, ra_deg, dec_deg, ALIAS_ARCSEC)
    known = pairs["first_detection_mjd"] <= np.broadcast_to(by_mjd, len(ra_deg))[pairs["row"]]
    names = np.full(len(ra_deg), "", object)
    for other in sorted(set(pairs["survey"].tolist()) - {survey}):
        theirs = take_rows(pairs, known & (pairs["survey"] == other))
        moving = {name for (name,) in store.database.rows(_ASTEROIDS, other, theirs["object_id"].tolist())}
        theirs = take_rows(theirs, ~np.fromiter(map(moving.__contains__, theirs["object_id"]), bool))
        rows, nearest = np.unique(theirs["row"], return_index=True)
        names[rows] += f" {other}:" + theirs["object_id"][nearest]
    return np.array([name[1:] or None for name in names.tolist()], object)


def _has_others(store: Store, survey: str) -> bool:
    return any(store.database.rows(f"SELECT 1 FROM objects WHERE survey {sign} ? LIMIT 1", survey) for sign in "<>")


def _file(store: Store, places: Columns) -> None:
    store.database.insert("positions", take_rows(places, np.argsort(places["cell"])))


def _file_the_rest(store: Store) -> None:
    if blocks := store.database.rows("DELETE FROM unfiled_positions RETURNING objects, places"):
        _file(store, arrays_of(_unpacked(blocks, _PLACE)))


def _in_cells(store: Store, cells: Ints) -> Columns:
    unfiled = _unpacked(store.database.rows("SELECT objects, places FROM unfiled_positions"), _PLACE_AS_BYTES)
    wanted = np.isin(arrays_of(unfiled)["cell"], cells)
    filed = store.database.rows(f"SELECT {', '.join(_TYPES)} FROM positions WHERE cell = ANY(?)", cells.tolist())
    parts = [
        {n: each.take(wanted).to_texts() if isinstance(each, Spans) else each[wanted] for n, each in unfiled.items()}
    ]
    if filed:
        columns = zip(_TYPES, zip(*filed, strict=True), strict=True)
        parts.append({name: np.array(values, parts[0][name].dtype) for name, values in columns})
    return concat_rows(parts)


def _unpacked(blocks: list[tuple[int, bytes]], codec: Codec) -> dict[str, Array | Spans]:
    return codec.read_block(b"".join(places for _, places in blocks), sum(count for count, _ in blocks))
