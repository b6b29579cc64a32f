"""Reads light curves from a user's table: a row for each measurement or limit."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from skysieve.base.arrays import Bools, Floats, Ints, offsets_from
from skysieve.base.errors import SkysieveError
from skysieve.base.tables import (
    TIME_NAMES,
    find_column,
    flags,
    holds_flags,
    identifiers,
    needed_column,
    numbers,
    plain,
    read_table,
    refuse,
    time_column,
    times_mjd,
)
from skysieve.base.units import LEAST_MJD
from skysieve.consumers.atlas.forced import forced_curve
from skysieve.schemas.curves import LightCurves, curves_from_mags
from skysieve.schemas.vocabulary import Band

ID_NAMES = ("id", "object_id", "name", "oid", "object", "object_name")
MAG_NAMES = ("mag", "magpsf", "magnitude")
ERROR_NAMES = (
    "mag_err",
    "sigmapsf",
    "e_mag",
    "dmag",
    "mag_error",
    "magnitude_error",
    "merr",
    "error",
    "err",
    "uncertainty",
)
POSSIBLE_MAG = (0.0, 40.0)
"""Zero itself is what programs write for a missing one."""
_BANDS = {band.text: band.value for band in Band} | {"1": Band.G.value, "2": Band.R.value, "3": Band.I.value}
BAND_NAMES = (
    *("band", "filter", "phot_filter", "passband", "bandpass", "filtercode", "fid", "filt", "flt", "fil", "bands"),
    *("filters", "filter_name", "band_name", "filter_id", "band_id", "filter_band", "band/filter", "filter/band"),
)
_UNFILTERED = Band.R.value
_LIMIT_FLAG = re.compile(
    r"(isa?n?|flag)?((upper|upp?|u)?lim(it)?s?|ul|(non?|not|un)det(ect(ed|ions?)?)?|fainterthan)(flag)?"
)
_DETECTION_FLAG = re.compile(r"(is|was|flag)?detect(ed|ion)?(flag)?|isdet|detflag")
_UNCLEAR_FLAG = re.compile(r"(?<!pre)lim|upper|censor|detect(?!or)|^det$")
_KINDS = ("kind", "type", "tag", "flag", "status", "note", "notes", "comment")
"""A cell of these may say `upper limit`."""
_DEPTHS = ("limit_mag", "diffmaglim", "limiting_mag", "limiting_magnitude", "lim_mag", "mag_lim", "mag_limit")


class Photometry(NamedTuple):
    curves: LightCurves
    has_bands: bool


def ids_of(table: pd.DataFrame, path: Path) -> pd.Series:
    return identifiers(table, needed_column(table, ID_NAMES, path), path).astype("str")


def read_photometry(table: pd.DataFrame, path: Path, curve: Ints, count: int) -> Photometry:
    """Give each row to its `curve`, or leave it out if that is negative or it has no magnitude."""
    time, magnitude = time_column(table, TIME_NAMES, path), needed_column(table, MAG_NAMES, path)
    mjd, (mag, is_limit) = times_mjd(table, time, path), magnitudes(table, magnitude, path)
    error = find_column(table, ERROR_NAMES)
    error_mag = numbers(table, error, path) if error else np.full(len(table), np.nan)
    is_limit = is_limit | flagged_limits(table, path)
    _refuse_impossible(mag, table, magnitude, path)
    if depth := _depth_column(table):
        is_limit, mag = is_limit | np.isnan(mag), np.where(np.isnan(mag), numbers(table, depth, path), mag)
        _refuse_impossible(mag, table, depth, path)
    refuse(np.isnan(mjd) & ~np.isnan(mag), table, time, path, "needs a value")
    refuse_early(mjd, table, time, path)
    filters = find_column(table, BAND_NAMES)
    band = _bands(table, filters, path) if filters else np.full(len(table), _UNFILTERED)
    rows = np.flatnonzero((curve >= 0) & ~np.isnan(mag))
    if not ((np.diff(curve[rows]) > 0) | ((np.diff(curve[rows]) == 0) & (np.diff(mjd[rows]) >= 0))).all():
        rows = rows[np.lexsort((mjd[rows], curve[rows]))]
    offsets = offsets_from(np.bincount(curve[rows], minlength=count))
    return Photometry(
        curves_from_mags(offsets, mjd[rows], band[rows], mag[rows], error_mag[rows], is_limit[rows]), bool(filters)
    )


def photometry_of(object_id: str, path: Path) -> LightCurves:
    """Read one object's points in named bands. If the table names objects, the others' rows are left out.

    It may also be ATLAS's forced photometry.
    """
    table = read_table(path)
    if find_column(table, ["duJy"]):
        return forced_curve(table, path)
    own = (ids_of(table, path) == object_id).to_numpy() if find_column(table, ID_NAMES) else np.ones(len(table), bool)
    curves = read_photometry(table, path, np.where(own, 0, -1), 1).curves
    needed_column(table, BAND_NAMES, path)
    if not len(curves.mjd):
        raise SkysieveError(f"{path} has no magnitude for {object_id}.")
    return curves


def magnitudes(table: pd.DataFrame, column: str, path: Path) -> tuple[Floats, Bools]:
    """Return them, and which are written as limits: `>20.5`, or the AAVSO's `<20.5`."""
    if pd.api.types.is_numeric_dtype(cells := table[column]):
        return numbers(table, column, path), np.zeros(len(table), bool)
    texts = cells.astype("str").str.strip()
    return numbers(texts.str.lstrip("<> ").to_frame(), column, path), texts.str.match("[<>]").to_numpy(bool)


def flagged_limits(table: pd.DataFrame, path: Path) -> Bools:
    """Return the rows that any column marks as limits. A flag whose sense is not clear is refused."""
    is_limit, unclear, understood = np.zeros(len(table), bool), [], False
    for column, name in _bare_names(table).items():
        if _LIMIT_FLAG.fullmatch(name) and not _holds_mags(table[column]):
            is_limit |= flags(table[[column]].replace(["<", ">"], "yes"), column, path)
            understood = True
        elif _DETECTION_FLAG.fullmatch(name):
            is_limit |= ~flags(table, column, path)
            understood = True
        elif name in _KINDS and not pd.api.types.is_numeric_dtype(table[column]):
            limits = [
                each for each in table[column].astype("str").dropna().unique() if _LIMIT_FLAG.fullmatch(plain(each))
            ]
            is_limit |= table[column].isin(limits).to_numpy()
        elif _UNCLEAR_FLAG.search(name) and holds_flags(table[column]):
            unclear.append(column)
    if unclear and not understood:
        raise SkysieveError(
            f"{path}, column {unclear[0]!r}: it may mark upper limits. Name it is_limit or detected, or remove it."
        )
    return is_limit


def refuse_early(mjd: Floats, table: pd.DataFrame, column: str, path: Path) -> None:
    refuse(mjd < LEAST_MJD, table, column, path, f"is before 1995 (MJD {LEAST_MJD:,}). Check its digits")


def _refuse_impossible(mag: Floats, table: pd.DataFrame, column: str, path: Path) -> None:
    impossible = (mag <= POSSIBLE_MAG[0]) | (mag > POSSIBLE_MAG[1])
    refuse(impossible, table, column, path, "is not an apparent magnitude. Leave it blank")


def _bare_names(table: pd.DataFrame) -> dict[str, str]:
    """Leave out notes too, as in `Limit? (y/n)`. VizieR's `l_mag` is a flag, but `Lmag` is not."""
    bare = {column: plain(re.sub(r"(?<=.)[(\[][^()\[\]]*[)\]]|/", "", column)) for column in table.columns.tolist()}
    return bare | ({"l_mag": "limit"} if "l_mag" in bare else {})


def _depth_column(table: pd.DataFrame) -> str | None:
    """A column such as `upper_limit` may hold flags or magnitudes."""
    either = (column for column, name in _bare_names(table).items() if _LIMIT_FLAG.fullmatch(name))
    return find_column(table, _DEPTHS) or next((column for column in either if _holds_mags(table[column])), None)


def _holds_mags(cells: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(cells) and bool((cells.dropna() > 5).any())


def _bands(table: pd.DataFrame, column: str, path: Path) -> Ints:
    codes, words = pd.factorize(table[column])
    plain = (re.sub(r"^(ztf|sdss|lsst|atlas|ps1|z(?=[gri]$))|\.0$", "", str(word).strip().lower()) for word in words)
    band: Ints = np.array([*(_BANDS.get(word.strip("_- '"), -1) for word in plain), -1])[codes]
    refuse(band < 0, table, column, path, f"is not one of the filters {', '.join(each.text for each in Band)}")
    return band
