"""Positions and angular sizes in a table."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skysieve.base.arrays import Floats
from skysieve.base.errors import SkysieveError
from skysieve.base.tables.columns import fault, find_column, missing_column, refuse, split_numbers, unit_of
from skysieve.base.tables.spelling import ARCSEC_PER, SEXAGESIMAL, plain, stem_and_unit, unit_named

_EPOCHS = ("", "J2000", "J2000.0", "2000", "ICRS")
_RA_NAMES = ["ra_deg", "_RAJ2000", *(ra + end for end in _EPOCHS for ra in ("ra", "right_ascension", "coord_ra"))]
_DEC_NAMES = [
    "dec_deg",
    *(dec + end for end in _EPOCHS for dec in ("dec", "de", "decl", "declination", "coord_dec")),
    "de_deg",
]
_POSITION_UNITS = (*ARCSEC_PER, *SEXAGESIMAL)
_SEXAGESIMAL = (
    r"^(?P<sign>[-+]?) *(?P<whole>\d{1,3})(?P<mark>[ :hd°º]) *(?P<minutes>\d\d?(?:\.\d*)?)"
    r"(?:[ :m'\x{2032}\x{2019}] *(?P<seconds>\d\d?(?:\.\d*)?)?(?:[s\"\x{2033}\x{201d}]|'')?)?$"
)
_WITH_UNIT = r"^([-+]?[0-9]+(?:\.[0-9]*)?) *([^0-9 .]+)$"
_ARCHIVES_COLUMNS = {
    "ASAS-SN": ("asas_sn_id", "asassn_name"),
    "ATLAS": ("duJy",),
    "Catalina": ("MasterID",),
    "Gaia": ("phot_g_mean_mag",),
    "Rubin": ("diaObjectId", "coord_ra"),
    "TNS": ("name_prefix",),
    "ZTF": ("magpsf", "filtercode"),
}
"""These columns tell the export of an archive whose right ascensions are in degrees."""


def has_positions(frame: pd.DataFrame) -> bool:
    return all(find_column(frame, names, _POSITION_UNITS) for names in (_RA_NAMES, _DEC_NAMES))


def positions(frame: pd.DataFrame, path: Path) -> tuple[Floats, Floats]:
    """Return right ascension and declination in degrees. Where either is blank, both are NaN.

    Plain numbers are degrees, unless the file states another unit, and are refused if they could as well be hours.
    Sexagesimal right ascension is in hours, unless the file says degrees.
    """
    ra, dec = (_position_column(frame, names, path) for names in (_RA_NAMES, _DEC_NAMES))
    _refuse_other_equinoxes(frame, path)
    ra_deg, dec_deg = _angles_deg(frame, ra, path, is_ra=True), _angles_deg(frame, dec, path, is_ra=False)
    if not _unit(frame, ra, path):
        _refuse_possible_hours(frame, ra, path)
    refuse((ra_deg < 0) | (ra_deg > 360), frame, ra, path, "is outside 0 to 360 degrees (0 to 24 hours)")
    refuse(np.abs(dec_deg) > 90, frame, dec, path, "is outside -90 to 90 degrees")
    blank = np.isnan(ra_deg + dec_deg)
    return np.where(blank, np.nan, ra_deg % 360), np.where(blank, np.nan, dec_deg)


def sizes_arcsec(frame: pd.DataFrame, names: Sequence[str], path: Path, most_arcsec: float) -> Floats | None:
    """Return the first of these columns, if there is one. Its name, the header or each cell must state the unit.

    Zero, infinity and the catalogues' -1, -9, -99 and so on are unknown, and give NaN.
    """
    joined = (spelling for name in names for spelling in (*(name + unit for unit in ARCSEC_PER), name))
    if (column := find_column(frame, joined, ARCSEC_PER)) is None:
        return None
    unit = unit_of(frame, column, path) or next((each for each in ARCSEC_PER if plain(column)[1:].endswith(each)), None)
    values, texts = split_numbers(frame, column, path)
    values[np.isinf(values) | np.isin(values, (0, -1, -9, -99, -999, -9999))] = np.nan
    if unit not in ARCSEC_PER and not np.isnan(values).all():
        raise SkysieveError(
            f"{path}, column {column!r}: the unit is {f'{unit!r}, which is no angle' if unit else 'not stated'}. "
            f"Name it {names[0]}_arcsec, _arcmin or _deg, or something else if it is not that."
        )
    size_arcsec = values * ARCSEC_PER.get(unit or "", np.nan)
    size_arcsec[texts.index] = _own_units_arcsec(texts)
    if len(unread := texts.index[np.isnan(size_arcsec[texts.index])]):
        raise fault(frame, column, path, unread[0], "is not a number, or a size such as 1.5 arcsec")
    size_arcsec[(size_arcsec > most_arcsec) & np.isin(values, (99, 99.99, 999))] = np.nan
    outside = (size_arcsec < 0) | (size_arcsec > most_arcsec)
    refuse(outside, frame, column, path, f"is outside 0 to {most_arcsec:g} arcseconds")
    return size_arcsec


def _position_column(frame: pd.DataFrame, names: list[str], path: Path) -> str:
    if (column := find_column(frame, names, _POSITION_UNITS)) is None:
        raise missing_column(frame, [names[0], names[0].removesuffix("_deg")], path)
    stem = re.sub("deg$", "", stem_and_unit(column)[0])
    if find_column(frame, [f"{stem}_m", f"{stem}_min"]) and find_column(frame, [f"{stem}_s", f"{stem}_sec"]):
        _refuse_if_whole(frame, column, path)
    return column


def _refuse_if_whole(frame: pd.DataFrame, column: str, path: Path) -> None:
    values, _ = split_numbers(frame, column, path)
    if not (values[np.isfinite(values)] % 1).any():
        raise SkysieveError(
            f"{path}, column {column!r}: its minutes and seconds are in other columns. Join them, as in 12:30:49.4."
        )


def _angles_deg(frame: pd.DataFrame, column: str, path: Path, is_ra: bool) -> Floats:
    values, texts = split_numbers(frame, column, path)
    unit = _unit(frame, column, path)
    example = "12:30:49.4" if is_ra else "-12:23:28"
    if unit in SEXAGESIMAL:
        refuse(~np.isnan(values), frame, column, path, f"is not sexagesimal, such as {example}, as the column says")
    elif unit and unit not in ARCSEC_PER and not np.isnan(values).all():
        raise SkysieveError(f"{path}, column {column!r}: the unit {unit!r} is not one of {', '.join(ARCSEC_PER)}.")
    angles_deg = values * (ARCSEC_PER.get(unit or "deg", np.nan) / 3600)
    if not texts.empty:
        in_degrees = unit == "dms" or (is_ra and unit == "deg" and _are_sexagesimal_degrees(texts, frame, column, path))
        read_deg = _sexagesimal_deg(texts, is_ra and not in_degrees)
        read_deg[np.isnan(read_deg)] = _own_units_arcsec(texts[np.isnan(read_deg)]) / 3600
        if len(unread := texts.index[np.isnan(read_deg)]):
            decimal = "187.706" if is_ra else "-12.391"
            raise fault(frame, column, path, unread[0], f"is not an angle such as {decimal} or {example}")
        angles_deg[texts.index] = read_deg
    return angles_deg


def _are_sexagesimal_degrees(texts: pd.Series, frame: pd.DataFrame, column: str, path: Path) -> bool:
    """The column says degrees, and custom says hours. Only the cells' own marks, or one above 24, can settle it."""
    as_degrees = _sexagesimal_deg(texts, False)
    unmarked = _sexagesimal_deg(texts, True) > as_degrees
    if unmarked.any() and not (as_degrees[unmarked] > 24).any():
        fix = "Name the column ra if it is in hours, or ra_dms if in degrees, and state no other unit"
        cause = f"looks like hours, but the column says degrees. {fix}"
        raise fault(frame, column, path, texts.index[unmarked][0], cause)
    return True


def _unit(frame: pd.DataFrame, column: str, path: Path) -> str | None:
    return unit_of(frame, column, path) or ("deg" if plain(column).endswith("deg") or column == "_RAJ2000" else None)


def _refuse_possible_hours(frame: pd.DataFrame, ra: str, path: Path) -> None:
    values = split_numbers(frame, ra, path)[0]
    could_be_hours = (values > 0).any() and not ((values < 0) | (values > 24)).any()
    if could_be_hours and not find_column(frame, chain(*_ARCHIVES_COLUMNS.values())):
        raise SkysieveError(
            f"{path}, column {ra!r}: all are 24 or less, and may be hours or degrees. Name it ra_hours or ra_deg."
        )


def _refuse_other_equinoxes(frame: pd.DataFrame, path: Path) -> None:
    """An `epoch` is when moving stars were at their places, except in old lists, which mean the equinox by it."""
    for name, other in {"equinox": r"[BJ]?(?!2000)\d{4}", "epoch": r"B19\d\d"}.items():
        if column := find_column(frame, [name]):
            stated = [each for each in frame[column].astype("str").dropna().unique() if re.match(other, each)]
            refuse(frame[column].astype("str").isin(stated), frame, column, path, "is not J2000. Precess the positions")


def _sexagesimal_deg(texts: pd.Series, hours_unless_marked: bool) -> Floats:
    """Return NaN for other text."""
    parts = pc.extract_regex(pa.array(texts.str.replace(r"(\d\d?\D+\d\d?),", r"\1.", regex=True)), _SEXAGESIMAL)
    whole, minutes, seconds = (
        np.asarray(pc.utf8_lpad(pc.struct_field(parts, name), 1, "0").cast(pa.float64()))
        for name in ("whole", "minutes", "seconds")
    )
    sign, mark = (pc.struct_field(parts, name).fill_null("") for name in ("sign", "mark"))
    in_hours = np.asarray(pc.match_substring_regex(mark, "[ :h]" if hours_unless_marked else "h"))
    size_deg = (whole + minutes / 60 + seconds / 3600) * np.where(in_hours, 15, 1)
    valid = (minutes < 60) & (seconds <= 60)  # rounding leaves 60.0 seconds in published catalogues
    return np.where(valid, np.where(pc.equal(sign, "-"), -size_deg, size_deg), np.nan)  # -00 has no sign as a number


def _own_units_arcsec(texts: pd.Series) -> Floats:
    """Read cells such as `187.7°`, `12.5h` and `2 arcsec`. Return NaN for other text."""
    parts = texts.str.extract(_WITH_UNIT)
    factors = {each: ARCSEC_PER.get(unit_named(each) or "", np.nan) for each in parts[1].dropna().unique()}
    return (parts[0].astype(float) * parts[1].map(factors).astype(float)).to_numpy(np.float64)
