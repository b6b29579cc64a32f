"""Curves from a table with a row for each measurement, of one star or of many."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from skysieve.base.arrays import Bools, Columns, Floats, Ints, offsets_from
from skysieve.base.errors import SkysieveError
from skysieve.base.tables import (
    TIME_NAMES,
    find_column,
    has_positions,
    identifiers,
    needed_column,
    numbers,
    positions,
    refuse,
    time_column,
    times_days,
)
from skysieve.base.units import MAG_PER_E_FOLD
from skysieve.consumers.photometry import (
    BAND_NAMES,
    ERROR_NAMES,
    ID_NAMES,
    MAG_NAMES,
    POSSIBLE_MAG,
    flagged_limits,
    magnitudes,
)
from skysieve.schemas.stars import GroundCurve, SpaceCurve

SECTOR_DAYS = 27.4
SPACE_CADENCE_DAYS = 0.025
STAR_ID_NAMES = (*ID_NAMES, "asas_sn_id", "source_id", "star_id", "objid", "star", "target", "tic", "tic_id", "kic")
_TIME_NAMES = ("hjd", "bjd", "bjd_tdb", "btjd", "hmjd", *TIME_NAMES)
_FLUX_NAMES = ("pdcsap_flux", "flux", "flux_mjy", "flux_ujy", "flux_njy")
_FACT_NAMES = {
    "parallax_mas": ("parallax_mas", "parallax", "plx"),
    "g_mag": ("g_mag", "phot_g_mean_mag"),
    "bp_rp_mag": ("bp_rp_mag", "bp_rp"),
    "teff_k": ("teff_k", "teff"),
    "radius_sun": ("radius_sun", "radius", "rad"),
}


def star_ids(table: pd.DataFrame, path: Path) -> tuple[Ints, list[str]]:
    """Return each row's star, numbered as they first appear, and the stars' ids."""
    star, ids = pd.factorize(identifiers(table, needed_column(table, STAR_ID_NAMES, path), path))
    return star, [str(each) for each in ids]


def star_labels(table: pd.DataFrame, id_column: str, labels: pd.Series, path: Path) -> dict[str, str]:
    """Return the labels by id, without the blank ones. A star may be listed twice, but with one label."""
    ids = identifiers(table, id_column, path).astype("str")
    labels = labels.where(labels != "")
    first = labels.groupby(ids).transform("first")
    refuse(labels.notna() & (labels != first), table, id_column, path, "has another label in an earlier row")
    return dict(zip(ids[labels.notna()], labels.dropna(), strict=True))


def star_facts(table: pd.DataFrame, path: Path) -> Columns:
    """Return those of `STAR_FACTS` that the table has."""
    columns = {fact: find_column(table, names) for fact, names in _FACT_NAMES.items()}
    facts: Columns = {fact: numbers(table, column, path) for fact, column in columns.items() if column}
    if not has_positions(table):
        return facts
    return facts | dict(zip(("ra_deg", "dec_deg"), positions(table, path), strict=True))


def curves_of(table: pd.DataFrame, path: Path) -> Iterator[GroundCurve | SpaceCurve]:
    """A table with no column of ids is one star, named after the file.

    Fluxes at a cadence of half an hour or better, with no magnitudes beside them, are taken to come from space.
    """
    if table.empty:
        raise SkysieveError(f"{path} has no rows.")
    time_days = times_days(table, time_column(table, _TIME_NAMES, path), path)
    has_id = find_column(table, STAR_ID_NAMES) is not None
    star, ids = star_ids(table, path) if has_id else (np.zeros(len(table), int), [_stem(path)])
    order, offsets = np.argsort(star, kind="stable"), offsets_from(np.bincount(star))
    facts = {
        name: pd.Series(values).groupby(star).first().to_numpy() for name, values in star_facts(table, path).items()
    }
    brightness = needed_column(table, (*MAG_NAMES, *_FLUX_NAMES), path)
    bad = _flagged(table, path)
    if find_column(table, MAG_NAMES):
        flux, (mag, error_mag) = None, _magnitudes(table, brightness, path)
    else:
        flux = np.where(bad, np.nan, numbers(table, brightness, path))
        positive = np.where(flux > 0, flux, np.nan)
        mag = -MAG_PER_E_FOLD * np.log(positive)
        error_mag = MAG_PER_E_FOLD * _optional(table, (f"{brightness}_err", "flux_err"), path) / positive
    mag[bad] = np.nan
    band, camera = _codes(table, BAND_NAMES), _codes(table, ("camera", "cam"))
    sector = _optional(table, ("sector", "segment"), path)
    for number, name in enumerate(ids):
        rows = order[offsets[number] : offsets[number + 1]]
        known = {fact: float(values[number]) for fact, values in facts.items()}
        if flux is not None and _is_dense(time_days[rows]):
            for at, piece in _sectors(time_days[rows], sector[rows]).items():
                yield SpaceCurve(name, at, time_days[rows[piece]], flux[rows[piece]], known, has_id)
        else:
            points = time_days[rows], mag[rows], error_mag[rows], band[rows], camera[rows]
            yield GroundCurve(name, *points, known, 0.0 if flux is None else float(np.mean(flux[rows] < 0)))


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def _optional(table: pd.DataFrame, names: tuple[str, ...], path: Path) -> Floats:
    column = find_column(table, names)
    return numbers(table, column, path) if column else np.full(len(table), np.nan)


def _codes(table: pd.DataFrame, names: tuple[str, ...]) -> Ints:
    column = find_column(table, names)
    return pd.factorize(table[column])[0] + 1 if column else np.zeros(len(table), np.int64)


def _magnitudes(table: pd.DataFrame, column: str, path: Path) -> tuple[Floats, Floats]:
    """ASAS-SN writes a limit as `>13.706`, and 99.990 for what is missing."""
    mag, is_limit = magnitudes(table, column, path)
    mag[is_limit | (np.abs(mag) > POSSIBLE_MAG[1])] = np.nan
    return mag, _optional(table, ERROR_NAMES, path)


def _flagged(table: pd.DataFrame, path: Path) -> Bools:
    """Limits, and points with a quality (ZTF's `catflags`) that is a number other than 0, or Sky Patrol's B for bad."""
    bad = flagged_limits(table, path)
    if column := find_column(table, ("quality", "catflags")):
        quality = table[column]
        marked = quality.fillna(0) != 0 if pd.api.types.is_numeric_dtype(quality) else quality.isin(["B", "b"])
        bad = bad | marked.to_numpy(bool)
    return bad


def _is_dense(time_days: Floats) -> bool:
    """Whether nearly all of a day is covered, which no single site can do."""
    days = np.sort(time_days[np.isfinite(time_days)])
    if len(days) < 200 or np.median(np.diff(days)) > SPACE_CADENCE_DAYS:
        return False
    hourly = np.bincount((days % 1 * 24).astype(int), minlength=24)
    return bool(hourly.min() > 0.4 * hourly.mean())


def _sectors(time_days: Floats, sector: Floats) -> dict[int, Ints]:
    """Return each one's rows. With none stated, each stretch of observing is cut into pieces of about their length."""
    rows = np.flatnonzero(np.isfinite(time_days))
    rows = rows[np.argsort(time_days[rows], kind="stable")]
    if np.isfinite(sector[rows]).all():
        pieces = {int(each): rows[sector[rows] == each] for each in np.unique(sector[rows])}
    else:
        pieces = {}
        for stretch in np.split(rows, np.flatnonzero(np.diff(time_days[rows]) > SECTOR_DAYS / 2) + 1):
            count = max(round(np.ptp(time_days[stretch]) / SECTOR_DAYS), 1)
            pieces |= dict(enumerate(np.array_split(stretch, count), len(pieces)))
    return pieces
