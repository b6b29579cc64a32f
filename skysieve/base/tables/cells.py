"""Gives each column of text cells its type. Faults are raised as ValueError, as in `delimited`."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.extensions import ExtensionArray

from skysieve.base.arrays import Array, Ints
from skysieve.base.arrow import text_buffers
from skysieve.base.tables.spelling import names_ids
from skysieve.base.tables.writing import CELL_START, FORMULA_START

MISSING = ("", "nan", "null", "none", "na", "n/a", "#n/a", "<na>", "-", "--", "---", "\u2013", "\u2014", "\\n")
"""In any letter case, these stand for a missing number. Among text they are text."""
NUMBER = r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[iI]nf(?:inity)?)"
ROUNDED_TIME = r"^(?:[56](?:[.,]\d{0,3})?[eE]\+?0?4|2[.,]4\d{0,4}[eE]\+?0?6)$"
"""An MJD or a JD whose digits end before those of the day."""

_SPACES = " \xa0\u202f"
_COMMA_NUMBER = rf"[-+]?(?:(?:\d*|\d{{1,3}}(?:[.{_SPACES}]\d{{3}})+),\d+(?:[eE][-+]?\d+)?|\d+(?:[{_SPACES}]\d{{3}})*)"
_GROUPED_NUMBER = r"[-+]?\d{1,3}(?:,\d{3})+(?:\.\d+)?"
_MAYBE_THOUSANDS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_FIRST_CELLS = 200
_SIXTEEN_DIGITS = 1e15
_MISSING = pa.array(MISSING, pa.large_string())
_LONGEST_MISSING_BYTES = max(len(each.encode()) for each in MISSING)


def typed(texts: dict[str, pa.Array], lines: Ints, separator: str) -> pd.DataFrame:
    """All is done in Arrow, as pandas takes longer to start than to do it."""
    values = {name: _present(column) for name, column in texts.items()}
    values |= _with_decimal_points(values, lines, separator)
    return pd.DataFrame({name: _typed_column(name, texts[name], values.pop(name)) for name in texts}, copy=False)


def present_numbers(texts: pd.Series) -> pd.Series:
    """Return the cells that are not missing, were they numbers, with typeset minus signs made plain."""
    return pd.Series(pd.array(_present(pa.array(texts, pa.large_string())), "str"), texts.index).dropna()


def without_apostrophes(texts: pa.Array) -> pa.Array:
    """Undo what the writer does to keep a spreadsheet from running text."""
    if not _has(texts, "'"):
        return texts
    return pc.replace_substring_regex(texts, f"({CELL_START})'({FORMULA_START})", r"\1\2")


def _present(texts: pa.Array) -> pa.Array:
    offsets, content = text_buffers(texts)
    present = texts
    if (np.diff(offsets) <= _LONGEST_MISSING_BYTES).any():
        missing = pc.is_in(pc.ascii_lower(texts), _MISSING)
        present = pc.if_else(missing, None, texts) if missing.true_count else texts
    if content.max(initial=0) < 128:
        return present
    return pc.replace_substring(pc.replace_substring(present, "\N{MINUS SIGN}", "-"), "\N{EN DASH}", "-")


def _content(texts: pa.Array) -> memoryview:
    """Return the cells end to end, in which a mark is found many times faster than cell by cell."""
    return text_buffers(texts)[1].data


def _with_decimal_points(values: dict[str, pa.Array], lines: Ints, separator: str) -> dict[str, pa.Array]:
    """Return the columns whose commas mark decimals, rewritten."""
    commas = [name for name, texts in values.items() if _has(texts, ",") and _all_match(texts, _COMMA_NUMBER)]
    if not commas:
        return {}
    points = [name for name, texts in values.items() if _has(texts, ".") and _all_match(texts, NUMBER)]
    if separator != ";" and (points or all(_may_be_thousands(values[name], ",") for name in commas)):
        return {}
    for name in (name for name in points if _may_be_thousands(values[name], ".")):
        row = pc.index(pc.match_substring(values[name], "."), True).as_py()
        raise ValueError(
            f"line {lines[row]}, column {name!r}: beside decimal commas, the point in {values[name][row].as_py()!r} "
            "may mark decimals or thousands. Save the table with one decimal mark and no grouping"
        )
    ungrouped = {name: pc.replace_substring_regex(values[name], f"[.{_SPACES}]", "") for name in commas}
    return {name: pc.replace_substring(texts, ",", ".") for name, texts in ungrouped.items()}


def _all_match(texts: pa.Array, pattern: str) -> bool:
    """Try a long column's first cells alone, which settles most."""
    parts = [texts[:_FIRST_CELLS], texts] if len(texts) > 10 * _FIRST_CELLS else [texts]
    return all(pc.all(pc.match_substring_regex(part, f"^(?:{pattern})$"), min_count=0).as_py() for part in parts)


def _any_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def _has(texts: pa.Array, mark: str) -> bool:
    return bool(re.search(re.escape(mark.encode()), _content(texts)))


def _may_be_thousands(texts: pa.Array, mark: str) -> bool:
    return _all_match(texts.filter(pc.match_substring(texts, mark)), _MAYBE_THOUSANDS)


def _typed_column(name: str, texts: pa.Array, values: pa.Array) -> Array | ExtensionArray:
    """Convert a column only if nothing is lost: ids with leading zeros, or too long for the type, stay text."""
    converted = None if values.null_count == len(values) else _converted(values)
    if converted is not None and _is_spelling_needed(name, values, converted):
        texts, converted = pc.if_else(values.is_null(), "", texts), None
    if converted is None:
        blank, texts = pc.equal(texts, ""), without_apostrophes(texts)
        return pd.array(pc.if_else(blank, None, texts) if blank.true_count else texts, "str")
    if converted.null_count and converted.type != pa.float64():
        return pd.arrays.ArrowExtensionArray(converted).astype("Int64" if converted.type == pa.int64() else "boolean")
    return np.array(converted)


def _is_spelling_needed(name: str, values: pa.Array, converted: pa.Array) -> bool:
    """The ids 1.1 and 1.10 are two, and only its spelling shows that a time was rounded."""
    if names_ids(name):
        return _has(values, "+") if converted.type == pa.int64() else not _has(values, "nf")  # `inf` is no id
    is_time = re.search("(?i)jd|julian|time|date", name)
    return bool(is_time and (_has(values, "e") or _has(values, "E")) and _any_match(values, ROUNDED_TIME))


def _converted(values: pa.Array) -> pa.Array | None:
    content = _content(values)
    if re.fullmatch(rb"[-0-9]*+\.[-.0-9]*+", content):  # the usual column needs no pattern
        with suppress(pa.ArrowInvalid):
            if pc.max(floats := values.cast(pa.float64())).as_py() < _SIXTEEN_DIGITS:
                return floats
    if re.fullmatch(rb"[0-9]*+", content) or _all_match(values, r"[-+]?\d+"):
        with suppress(pa.ArrowInvalid):  # beyond 64 bits
            return None if _any_match(values, r"^[-+]?0\d|^-0$") else pc.ascii_ltrim(values, "+").cast(pa.int64())
    elif _all_match(values, f"{NUMBER}|{_GROUPED_NUMBER}"):
        if _has(values, ",") and _any_match(values, r",\d{3}\."):
            values = pc.replace_substring(values, ",", "")
        if not _any_match(values, r",|^\d{16}\d*(?:\.0*)?$"):
            return pc.ascii_ltrim(values, "+").cast(pa.float64())
    elif _all_match(values, "(?i:true|false)"):
        return pc.equal(pc.utf8_lower(values), "true")
    return None
