"""Turns a table of sources, as a user or a service spells it, into the columns that the catalogue folder keeps."""

from pathlib import Path

import numpy as np
import pandas as pd

from skysieve.base.arrays import Floats
from skysieve.base.tables import (
    TIME_NAMES,
    days_per_unit,
    find_column,
    identifiers,
    numbers,
    positions,
    refuse,
    sizes_arcsec,
    time_column,
    times_mjd,
)
from skysieve.context.roles import Role

MAX_RADIUS_ARCSEC = 600.0
MAX_DIAMETER_ARCSEC = 30 * 3600.0
MAX_SPEED_MAS_YR = 20_000.0
MAX_TEXT_LETTERS = 100

_NAMES = (
    "name",
    "source_name",
    "designation",
    "main_id",
    "object",
    "objname",
    "object_id",
    "id",
    "source_id",
    "source",
)
_TYPES = ("type", "vartype", "class", "otype")
_MEASURED_REDSHIFTS = ("z_spec", "spec_z", "redshift_spec", "z_sp")
_OTHER_REDSHIFTS = ("redshift", "z", "z_helio", "z_cmb", "z_phot", "photo_z", "redshift_phot", "z_ph")
_STAR_MAGS = ("mag", "hp_mag", "g_mag", "phot_g_mean_mag", "v_mag", "r_mag")
# VizieR's computed positions are for 2000, whatever the catalogue's own epoch.
_EPOCH_BY_COLUMN = {"_RAJ2000": 2000.0, "hp_mag": 1991.25, "Hpmag": 1991.25, "Gmag": 2016.0, "phot_g_mean_mag": 2016.0}
_REPORT_TIMES = ("reported_mjd", "time_received", "discovery_mjd", "discovery_date", "discovery_jd", *TIME_NAMES)
_RADII = ("radius", "match_radius", "search_radius", "cone_radius", "rad", "r_arcsec", "r_arcmin", "r_deg")


def to_catalogue(table: pd.DataFrame, role: Role, path: Path, measured_redshifts: bool = False) -> pd.DataFrame:
    """Return the rows that have a position. `path` names the table in messages."""
    ra_deg, dec_deg = positions(table, path)
    frame = pd.DataFrame({"name": _names(table, path), "ra_deg": ra_deg, "dec_deg": dec_deg}, copy=False)
    if role is Role.GALAXIES:
        measured, other = (_numbers(table, each, path, -0.01, 20) for each in (_MEASURED_REDSHIFTS, _OTHER_REDSHIFTS))
        frame["major_arcsec"] = _diameter_arcsec(table, "major", path)
        frame["minor_arcsec"] = _diameter_arcsec(table, "minor", path)
        frame["pa_deg"] = _numbers(table, ("pa_deg", "pa", "position_angle", "pos_ang"), path, -360, 360)
        frame["redshift"] = np.where(np.isnan(measured), other, measured)
        frame["redshift_measured"] = ~np.isnan(measured) | measured_redshifts
    elif role is Role.STARS:
        frame["mag"] = _numbers(table, _STAR_MAGS, path, -2, 40)
        for axis, spellings in {"ra": ("pmra",), "dec": ("pmdec", "pmde")}.items():
            name = f"pm{axis}_mas_yr"
            frame[name] = _numbers(table, (name, *spellings), path, -MAX_SPEED_MAS_YR, MAX_SPEED_MAS_YR)
        stated = _numbers(table, ("epoch_year", "ref_epoch", "epoch"), path, 1800, 2200)
        usual = next((year for name, year in _EPOCH_BY_COLUMN.items() if name in table.columns), 2000.0)
        frame["epoch_year"] = np.where(np.isnan(stated), usual, stated)
    else:
        frame["type"] = _texts(table, _TYPES)
        frame["radius_arcsec"] = _sizes_arcsec(table, _RADII, path, MAX_RADIUS_ARCSEC)
    if role is Role.VARIABLES:
        frame["period_days"] = _periods_days(table, path)
    if role is Role.TRANSIENTS:
        frame["reported_mjd"] = times_mjd(table, time_column(table, _REPORT_TIMES, path), path)
        frame["name"] = (_texts(table, ["name_prefix"]) + " ").fillna("") + frame["name"]
    return frame[~np.isnan(ra_deg)].reset_index(drop=True)


def empty_catalogue(role: Role) -> pd.DataFrame:
    return to_catalogue(pd.DataFrame({"ra_deg": [], "dec_deg": [], "mjd": []}), role, Path())


def to_watchlist(table: pd.DataFrame, path: Path, radius_arcsec: float) -> pd.DataFrame:
    """Return the rows that have a position. Those with no radius get `radius_arcsec`, and with no name their number."""
    ra_deg, dec_deg = positions(table, path)
    own_arcsec = _sizes_arcsec(table, _RADII, path, MAX_DIAMETER_ARCSEC)
    names = _names(table, path).fillna("row " + pd.Series(range(1, len(table) + 1)).astype("str"))
    reach_arcsec = np.where(np.isnan(own_arcsec), radius_arcsec, own_arcsec)
    frame = pd.DataFrame({"name": names, "ra_deg": ra_deg, "dec_deg": dec_deg, "reach_arcsec": reach_arcsec})
    return frame[~np.isnan(ra_deg)].reset_index(drop=True)


def _names(table: pd.DataFrame, path: Path) -> pd.Series:
    named = (name for name in table.columns if "name" in name.lower() and name != "name_prefix")
    if (column := find_column(table, [*_NAMES, *named])) is None:
        return _texts(table, [])
    return _texts(identifiers(table, column, path, blanks=True).to_frame(), [column])


def _texts(table: pd.DataFrame, names: list[str] | tuple[str, ...]) -> pd.Series:
    if (column := find_column(table, names)) is None:
        return pd.Series(None, index=range(len(table)), dtype="str")
    texts = table[column].astype("str").str.strip().reset_index(drop=True)
    length = texts.str.len()
    texts = texts.str.slice(0, MAX_TEXT_LETTERS) if length.max() > MAX_TEXT_LETTERS else texts
    return texts.replace("", None) if length.min() == 0 else texts


def _numbers(table: pd.DataFrame, names: list[str] | tuple[str, ...], path: Path, low: float, high: float) -> Floats:
    """Return the first of these columns, if any. Catalogues mark the unknown with infinity, -99, -999 or -9999."""
    if (column := find_column(table, names)) is None:
        return np.full(len(table), np.nan)
    values = numbers(table, column, path)
    outside = (values < low) | (values > high)
    values[np.isinf(values) | (outside & np.isin(values, (-1, -9, -99, -999, -9999, 99, 99.99, 999)))] = np.nan
    refuse(outside & ~np.isnan(values), table, column, path, f"is outside {low:g} to {high:g}")
    return values


def _periods_days(table: pd.DataFrame, path: Path) -> Floats:
    """Catalogues qualify a doubtful period, as in `(120)` or `0.5:`, which is no reason to refuse them."""
    if (column := find_column(table, ("period_days", "period", "per"), ("d", "h", "min", "s"))) is None:
        return np.full(len(table), np.nan)
    periods = pd.to_numeric(_texts(table, [column]), errors="coerce").to_numpy(float)
    return np.where(periods > 0, periods * days_per_unit(table, column, path), np.nan)


def _diameter_arcsec(table: pd.DataFrame, axis: str, path: Path) -> Floats:
    whole = sizes_arcsec(table, (axis, f"{axis}_axis", f"{axis[:3]}_ax"), path, MAX_DIAMETER_ARCSEC)
    halves = (f"semi_{axis}", f"semi_{axis}_axis")
    return 2 * _sizes_arcsec(table, halves, path, MAX_DIAMETER_ARCSEC / 2) if whole is None else whole


def _sizes_arcsec(table: pd.DataFrame, names: tuple[str, ...], path: Path, most_arcsec: float) -> Floats:
    sizes = sizes_arcsec(table, names, path, most_arcsec)
    return np.full(len(table), np.nan) if sizes is None else sizes
