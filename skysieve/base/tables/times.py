"""Times in a table: MJD, Julian dates whole and shortened, and calendar dates."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from skysieve.base.arrays import Bools, Floats
from skysieve.base.tables.cells import ROUNDED_TIME
from skysieve.base.tables.columns import fault, find_column, find_name, missing_column, refuse, split_numbers, unit_of
from skysieve.base.tables.spelling import DAYS_PER, plain
from skysieve.base.units import JD_AT_MJD_0, MJD_AT_UNIX_0

TIME_NAMES = (
    *("mjd", "jd", "hjd", "bjd", "bjd_tdb", "hmjd", "btjd", "bkjd", "mjd_obs", "obs_mjd", "obs_jd", "julian_date"),
    *("time", "date", "date_obs", "obs_date", "datetime", "ut_date", "utc"),
)
MAX_MJD = 100_000
"""In the year 2132. Larger numbers are Julian dates, or not times at all."""
LEAST_UNNAMED_MJD = 50_000
"""In 1995. Spreadsheets' day numbers stay below it until 2036, and so does a JD less 2,450,000."""

_JD_AT_0 = {"btjd": 2_457_000.0, "bkjd": 2_454_833.0}
_SHORTENED = re.compile(r"[-\u2212\u2013_] *(2[, ]?4\d\d[, ]?\d{3}(?:\.\d+)?)")
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d*)?)?(?: ?[AaPp][Mm])?(?: ?UTC?|Z)?"
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})\b"
_NOT_A_TIME = "is not an MJD, a JD or a date such as 2024-01-31 05:30:00"


def time_column(frame: pd.DataFrame, names: Sequence[str], path: Path, needed: bool = True) -> str:
    """Return the first of these columns that holds more than times of day, or "" if there is none and none is `needed`.

    A name may go on to say what was subtracted, as in `JD-2450000`.
    """
    columns = {_SHORTENED.sub("", column): column for column in reversed(frame.columns.tolist())}
    bare, units = tuple(reversed(columns)), tuple(DAYS_PER)
    for name in names:
        if (found := find_name(bare, (name,), units)) and not _holds_clocks(frame[columns[found]]):
            return str(columns[found])
    if needed:
        raise missing_column(frame, names, path)
    return ""


def times_mjd(frame: pd.DataFrame, column: str, path: Path) -> Floats:
    """Return a column of MJD, JD or dates as MJD, with NaN where it is blank. Dates with no zone are UTC."""
    values, dates = split_numbers(frame, column, path)
    _refuse_rounded(values, frame, column, path)
    if (compact := _are_compact_dates(values)).any():
        dates = pd.concat([dates, pd.Series(values[compact], np.flatnonzero(compact)).astype(int).astype("str")])
        values[compact] = np.nan
    mjd = _numbers_mjd(values, frame, column, path)
    if not dates.empty:
        mjd[dates.index] = _dates_mjd(_with_clocks(dates, frame, column, path), frame, column, path)
    return mjd


def times_days(frame: pd.DataFrame, column: str, path: Path) -> Floats:
    """Return times whose zero does not matter, as for a period. So any count of days will do."""
    values, dates = split_numbers(frame, column, path)
    factor = days_per_unit(frame, column, path)
    if not dates.empty or (factor == 1 and _are_compact_dates(values).any()):
        return times_mjd(frame, column, path)
    if factor == 1:
        _refuse_rounded(values, frame, column, path)
        values = np.where(values >= JD_AT_MJD_0, values - JD_AT_MJD_0, values)
        refuse(np.isfinite(values) & (values > MAX_MJD), frame, column, path, "is not in days. Name the column time_s")
    return values * factor


def days_per_unit(frame: pd.DataFrame, column: str, path: Path) -> float:
    return DAYS_PER.get(unit_of(frame, column, path) or "d", 1.0)


def _refuse_rounded(values: Floats, frame: pd.DataFrame, column: str, path: Path) -> None:
    """A narrow column shows a JD as 2.46E+06, and a spreadsheet saves what it shows, or next time 2460000."""
    cause = "has lost digits, as times do in a spreadsheet. Save the column as numbers with 5 decimals"
    if frame[column].dtype == "str":
        refuse(frame[column].str.match(ROUNDED_TIME), frame, column, path, cause)
    is_jd = (values >= JD_AT_MJD_0) & (values <= JD_AT_MJD_0 + MAX_MJD)
    if not (values[is_jd] % 1000).any():
        refuse(is_jd, frame, column, path, cause)


def _are_compact_dates(values: Floats) -> Bools:
    return (values >= 1900_01_01) & (values <= 2099_12_31) & np.equal(values, np.floor(values))


def _numbers_mjd(values: Floats, frame: pd.DataFrame, column: str, path: Path) -> Floats:
    """A whole JD is told by its size. What a smaller number is, the column's name or unit must say."""
    said = f"{column} {frame.attrs.get('units', {}).get(column, '')}"
    name, shortened = plain(said), _SHORTENED.search(said)
    zero_jd = float(re.sub("[, ]", "", shortened[1])) if shortened else _JD_AT_0.get(name[:4])
    small = values < JD_AT_MJD_0
    if zero_jd is None and not re.search("mjd|mhjd|modified", name):
        if re.search("jd|julian", name):
            fix = "Write it whole, or name the column for what was subtracted, such as JD-2450000, or mjd"
            refuse(small, frame, column, path, f"is too small for a Julian date. {fix}")
        fix = "Write dates as 2024-01-31, or put mjd in the column's name"
        refuse(values < LEAST_UNNAMED_MJD, frame, column, path, f"may be a spreadsheet's date or a shortened JD. {fix}")
    mjd = np.where(small, values + ((zero_jd or JD_AT_MJD_0) - JD_AT_MJD_0), values - JD_AT_MJD_0)
    refuse((mjd < 0) | (mjd > MAX_MJD), frame, column, path, _NOT_A_TIME)
    return mjd


def _holds_clocks(cells: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(cells):
        return False
    first = cells.dropna()[:100].astype("str")
    return not first.empty and bool(first.str.fullmatch(_CLOCK).all())


def _with_clocks(dates: pd.Series, frame: pd.DataFrame, column: str, path: Path) -> pd.Series:
    """Observing logs keep the time of day in a column of its own: `time` beside `date`, `obs_time` by `obs_date`."""
    own = re.sub("(?i)date", "time", column)
    clock = find_column(frame, [own, *(["time", "ut", "utc"] if plain(column) in ("date", "utdate") else [])])
    if clock is None or clock == column or dates.str.contains(":").all():
        return dates
    if not _holds_clocks(frame[clock]):
        if plain(clock) in ("ut", "utc"):
            refuse(frame[clock].notna(), frame, clock, path, "is not a time of day, such as 05:30:00")
        return dates
    clocks = frame[clock].astype("str").iloc[dates.index].set_axis(dates.index)
    return dates.where(dates.str.contains(":") | clocks.isna(), dates + " " + clocks)


def _dates_mjd(dates: pd.Series, frame: pd.DataFrame, column: str, path: Path) -> pd.Series:
    day_first, month_first = (_read_in_order(dates, order) for order in (r"\3-\2-\1", r"\3-\1-\2"))
    readings = [reading for reading in (day_first, month_first) if not reading.hasnans]
    if not readings:
        row = max(dates.index[reading.isna()][0] for reading in (day_first, month_first))
        raise fault(frame, column, path, row, _NOT_A_TIME)
    unclear = (readings[0] != readings[-1]) & ~dates.str.match(r"\d+\.\d+\.")  # dotted dates put the day first
    if unclear.any():
        raise fault(frame, column, path, dates.index[unclear][0], "may have the day or month first. Write YYYY-MM-DD")
    return readings[0]


def _read_in_order(dates: pd.Series, year_last_order: str) -> pd.Series:
    """Return NaN for what is not a date. A date needs its day and its whole year, so that neither is guessed."""
    dates = dates.str.replace(_YEAR_LAST, year_last_order, regex=True).str.replace(r" *UTC?$", "", regex=True)
    dates = dates.mask(dates.str.fullmatch(r"\d{4}\W*(?:\d\d?|[A-Za-z]+)|[A-Za-z]+\W*\d{4}"), "")
    with_day_fraction = r"^(\d{4}[-/ ]\w+\.?[-/ ]\d\d?)(\.\d+)$"  # as in circulars: 2024 Jan. 31.25
    has_fraction = dates.str.match(with_day_fraction)
    fraction = dates[has_fraction].str.replace(with_day_fraction, r"\2", regex=True).astype("float64")
    dates = dates.str.replace(with_day_fraction, r"\1", regex=True)
    times = pd.to_datetime(dates, format="ISO8601", utc=True, errors="coerce")
    spelt = dates[times.isna() & dates.str.contains(r"\b\d{4}\b") & dates.str.contains("[A-Za-z]{3}|[AaPp][Mm]")]
    spelt = spelt.str.replace(r"(?:UTC|GMT) *([-+])", r"\1", regex=True)  # dateutil reads UTC+2 as two hours behind
    days = _unix_days(times).fillna(_unix_days(pd.to_datetime(spelt, format="mixed", utc=True, errors="coerce")))
    return days.add(fraction.reindex(days.index, fill_value=0.0)) + MJD_AT_UNIX_0


def _unix_days(times: pd.Series) -> pd.Series:
    """Counted in nanoseconds, years before 1677 or after 2262 would overflow."""
    since_1970 = times.dt.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")
    return pd.Series(since_1970 / np.timedelta64(1, "D"), times.index)
