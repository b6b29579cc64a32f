"""Finding the columns of a table that `read_table` returned, taking their values, and refusing them.

Messages count rows from 1, below the header.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from skysieve.base.arrays import Array, Bools, Floats
from skysieve.base.errors import SkysieveError
from skysieve.base.tables.cells import NUMBER, present_numbers
from skysieve.base.tables.spelling import plain, stem_and_unit, unit_named, without_notes

_YES, _NO = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0", "")
_NO_TEXTS = pd.Series(dtype="str")
_ROUNDED_ID = r"\d[.,]\d+[eE](?:\+\d\d|[12]\d)|\dE\+\d\d|\de\+[1-9]\d"
_THIN_SPACES = "\xa0\u202f"
_GROUPED_ID = r"[1-9]\d{0,2}(?:(?:[" + _THIN_SPACES + r"]\d{3})+|(?:,\d{3}){2,}|(?:\.\d{3}){2}|(?:\.\d{3}){4,})"
"""Three points make an IP address, by which a voter may go."""


def find_column(frame: pd.DataFrame, names: Iterable[str], units: Collection[str] = ()) -> str | None:
    """Return the frame's own spelling of the first of `names` that it has.

    Case, spaces, punctuation and notes such as `(UTC)` are ignored. So is one of `units` at the end of a name, which
    the caller must then heed.
    """
    return find_name(tuple(frame.columns.tolist()), tuple(names), tuple(units))


@lru_cache(16)
def _spellings(columns: tuple[str, ...], units: tuple[str, ...]) -> dict[str, str]:
    split = {column: stem_and_unit(column) for column in reversed(columns) if units}
    spellings = {stem: column for column, (stem, unit) in split.items() if unit in units or unit is None}
    return spellings | {spell(column): column for spell in (without_notes, plain) for column in reversed(columns)}


@lru_cache(256)
def find_name(columns: tuple[str, ...], names: tuple[str, ...], units: tuple[str, ...]) -> str | None:
    """A folder of light curves asks the same dozens of questions of each file's header."""
    spellings = _spellings(columns, units)
    for name in names:
        if name in columns:
            return name
        if plain(name) in spellings:
            return spellings[plain(name)]
    return None


def needed_column(frame: pd.DataFrame, names: Sequence[str], path: Path) -> str:
    if (column := find_column(frame, names)) is None:
        raise missing_column(frame, names, path)
    return column


def missing_column(frame: pd.DataFrame, names: Sequence[str], path: Path) -> SkysieveError:
    given = ", ".join(repr(name[:40]) for name in frame.columns[:40])
    return SkysieveError(f"{path} needs a column named {' or '.join(names[:4])}. It has {given or 'none'}.")


def fault(frame: pd.DataFrame, column: str, path: Path, row: int, cause: str) -> SkysieveError:
    """`cause` is what follows the cell's value in the message, such as "is not a number"."""
    value = frame[column].iloc[row]
    shown = "the blank cell" if pd.isna(value) is True else repr(str(value)[:60])
    return SkysieveError(f"{path}, row {row + 1}, column {column!r}: {shown} {cause}.")


def refuse(bad: Bools | pd.Series, frame: pd.DataFrame, column: str, path: Path, cause: str) -> None:
    """Raise the `fault` of the first bad row, if there is one."""
    if bad.any():
        raise fault(frame, column, path, int(bad.argmax()), cause)


def unit_of(frame: pd.DataFrame, column: str, path: Path) -> str | None:
    """Return the unit that the column's name or the file's header states, in our spelling if we know it."""
    named, stated = stem_and_unit(column)[1], frame.attrs.get("units", {}).get(column, "")
    if named and unit_named(stated) not in (None, named, "hms", "dms"):
        raise SkysieveError(f"{path}, column {column!r}: the file says that its unit is {stated}. Rename the column.")
    return unit_named(stated) or named or (stated if without_notes(f"({stated})") else None)


def numbers(frame: pd.DataFrame, column: str, path: Path) -> Floats:
    """Return a column as float64, with NaN where it is blank."""
    values, others = split_numbers(frame, column, path)
    if not others.empty:
        fix = ". Use a decimal point and no thousands separator" if "," in others.iloc[0] else ""
        raise fault(frame, column, path, others.index[0], f"is not a number{fix}")
    return values


def split_numbers(frame: pd.DataFrame, column: str, path: Path) -> tuple[Floats, pd.Series]:
    """Return a column's numbers, and by row the text of the cells that are neither numbers nor blank."""
    if column not in frame.columns:
        raise missing_column(frame, [column], path)
    cells = frame[column]
    if pd.api.types.is_complex_dtype(cells):
        raise SkysieveError(f"{path}, column {column!r}: its numbers are complex.")
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(np.float64, na_value=np.nan, copy=True), _NO_TEXTS
    texts = present_numbers(_as_text(frame, column, path).reset_index(drop=True).str.strip())
    numeric = texts.str.fullmatch(NUMBER)
    values = np.full(len(cells), np.nan)
    values[texts.index[numeric]] = texts[numeric].astype("float64[pyarrow]").to_numpy(np.float64)
    return values, texts[~numeric]


def _as_text(frame: pd.DataFrame, column: str, path: Path) -> pd.Series:
    try:
        return frame[column].astype("str")
    except UnicodeDecodeError:
        raise SkysieveError(f"{path}, column {column!r}: it holds bytes, not numbers or text.") from None


def holds_flags(cells: pd.Series) -> bool:
    words = {str(each).strip().lower() for each in cells.dropna().unique()}
    return bool(words) and words <= {*_YES, *_NO}


def flags(frame: pd.DataFrame, column: str, path: Path) -> Bools:
    """Return a column of yes and no, in which a blank is no."""
    codes, distinct = pd.factorize(frame[column].astype("str"))
    words = np.array([*distinct.str.strip().str.lower(), ""], object)
    refuse(~np.isin(words, _YES + _NO)[codes], frame, column, path, "is not true or false")
    return np.isin(words, _YES)[codes]


def identifiers(frame: pd.DataFrame, column: str, path: Path, blanks: bool = False) -> pd.Series:
    """Return a column of names or whole numbers. Long ones that were rounded are refused: they would merge objects."""
    cells = frame[column]
    kind = pd.api.types.infer_dtype(cells)
    if kind == "bytes":  # as a FITS table's text is, once pandas has saved it as Parquet
        cells = _as_text(frame, column, path)
    elif cells.dtype == object and kind not in ("string", "boolean", "decimal", "empty"):
        raise SkysieveError(f"{path}, column {column!r}: each cell must be one name or number.")
    if not blanks:
        refuse(cells.isna(), frame, column, path, "needs a value")
    if cells.dtype == "str" and _are_whole_floats(cells):
        cells = cells.astype("float64")
    if pd.api.types.is_float_dtype(cells):
        values = cells.to_numpy(np.float64, na_value=np.nan)
        refuse(np.isinf(values), frame, column, path, "is not a name or a whole number")
        long = np.where(values >= 1e11, values, np.nan)  # spreadsheets keep 6 digits of these
        rounded = (long >= 2**53) | (long % 10 ** (np.floor(np.log10(long)) - 5) == 0)
        cells = cells.convert_dtypes() if (np.abs(values[~np.isnan(values)]) < 2**53).all() else cells
    elif cells.dtype == "str":
        cells = cells.str.strip()
        rounded = cells.str.fullmatch(_ROUNDED_ID).to_numpy(bool)
        grouped = cells.str.fullmatch(_GROUPED_ID).to_numpy(bool)
        refuse(grouped, frame, column, path, "has thousands separators. Format the column as text")
    elif pd.api.types.is_integer_dtype(cells):
        rounded = _ending_in_zeros(cells.to_numpy(np.uint64 if cells.dtype == np.uint64 else np.int64, na_value=0))
    else:
        return cells
    refuse(rounded, frame, column, path, "has lost digits, as long ids do in a spreadsheet. Import the column as text")
    return cells


def _are_whole_floats(cells: pd.Series) -> bool:
    """pandas writes a column of whole numbers as 1001.0 if it has a gap."""
    parts = (part.dropna() for part in (cells[:100], cells))
    return cells.count() > 0 and all(part.str.fullmatch(r"(?:0|-?[1-9]\d{0,14})\.0").all() for part in parts)


def _ending_in_zeros(ids: Array) -> Bools:
    """Shown in full, a spreadsheet's number has zeros after 15 digits. Twelve such zeros, and nothing else, tell it."""
    long = ids >= 10**15
    distinct = pd.unique(ids[long]).astype(np.uint64)
    spare_digits = np.searchsorted(10 ** np.arange(15, 20, dtype=np.uint64), distinct, "right").astype(np.uint64)
    return np.asarray(long & (spare_digits.sum() >= 12 and not (distinct % 10**spare_digits).any()))
