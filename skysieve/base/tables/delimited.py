"""Delimited text as people and spreadsheets save it: finding the separator, the header and the rows.

Faults are raised as ValueError, to which `read_table` adds the file's name.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice, repeat
from operator import itemgetter
from statistics import median_low
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skysieve.base.arrays import Bools, Ints
from skysieve.base.tables.cells import MISSING, typed, without_apostrophes
from skysieve.base.tables.slips import SPACED_NAMES, is_number, quoted_cell, refuse_split_names, refuse_stray_quotes
from skysieve.base.tables.spelling import looks_like_unit
from skysieve.base.tables.splitting import split_cells

SAMPLE_LINES = 200
MAX_COLUMNS = 10_000

_SEPARATORS = "\t;|,"
_RULE = re.compile(r"(?=.*(?:---|===|:-|-:))[-=+:|;,\t ]*")
_DECORATION = re.compile(r"^(?:```\w*|\+--[-+]*) *$", re.MULTILINE)
"""Markdown's fence, and the frame that a database draws around a table."""
_MAX_SPARE_CELLS = 500
_VOID = pa.array(["", "-", "--", "---"], pa.large_string())
_COMMENT = re.compile(r"[ \t]*#(?!N/A)")
_POSITION_NAMES = re.compile(r"(?im)^[^#\n]*?\bra(?:_deg)?[ \t]+dec(?:_deg)?\b")


class _Layout(NamedTuple):
    fitting_lines: int
    separator: str
    header_line: int
    """Counted from 0."""
    names: list[str]
    width: int


def read_delimited(text: str) -> pd.DataFrame:
    text = _DECORATION.sub("", text) if "```" in text or "+--" in text else text
    lines = list(map(itemgetter(0), islice(re.finditer(".*\n?", text), 100 * SAMPLE_LINES)))
    layout = _find_layout(lines)
    under_header, units = _units(lines[layout.header_line + 1 : layout.header_line + 3], layout)
    first_line = layout.header_line + 1 + under_header
    # Skipped lines stay as empty ones, so that rows keep their line numbers.
    body = text.replace("".join(lines[:first_line]), "\n" * first_line, 1)
    if under_header and body.find("\n#Table", first_line) >= 0:
        raise ValueError("it holds several VizieR tables. Download each to a file of its own")
    columns, numbers = _cells(_without_comments(body, layout), layout)
    named = dict(zip(_names(layout), columns, strict=True))
    if layout.separator == " ":
        refuse_split_names(named, numbers)
    frame = typed(named, numbers, layout.separator)
    frame.attrs["units"] = units
    return frame


def _units(under_header: list[str], layout: _Layout) -> tuple[int, dict[str, str]]:
    """Return how many lines under the header are units or a rule, and the units. VizieR writes both."""
    first, second = (line.strip("\n") for line in [*under_header, "", ""][:2])
    cells = _split(first, layout.separator) if first.strip() and not _COMMENT.match(first) else []
    stated = {at: cell for at, cell in enumerate(cells[: len(layout.names)]) if cell.lower() not in MISSING}
    units = {layout.names[at]: cell for at, cell in stated.items()}
    if layout.separator == " " and len(cells) != len(layout.names):
        units = {}  # blanks cannot show whose they are
    if _RULE.fullmatch(second) and not any(map(is_number, cells)):
        return 2, units
    if _RULE.fullmatch(first):
        return 1, {}
    if units and all(map(looks_like_unit, units.values())) and not any(map(is_number, cells)):
        below = _split(second, layout.separator) if second.strip() else ["0"]
        if any(re.match(r"\W?\d", cell) for cell in below):
            return 1, units
    return 0, {}


def _split(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line.strip("\n")
    try:
        return list(map(str.strip, next(csv.reader([line], delimiter=separator, skipinitialspace=True))))
    except csv.Error as error:
        raise ValueError(f"it is not a table ({error})") from error


def _extent(cells: list[str]) -> int:
    extent = len(cells)
    while extent and not cells[extent - 1]:
        extent -= 1
    return extent


def _find_layout(lines: list[str]) -> _Layout:
    """Choose the separator under which most lines fit a header. Blanks, found in any text, are the last resort."""
    filled = (at for at, line in enumerate(lines) if line.strip('\n\t ,;"') and not _COMMENT.match(line))
    sample = list(islice(filled, SAMPLE_LINES))
    if not sample:
        raise ValueError("it is empty")
    seen = "".join(lines[at] for at in sample)
    layouts = [layout for mark in _SEPARATORS if mark in seen and (layout := _layout_with(mark, lines, sample))]
    if best := max(layouts, key=lambda layout: layout.fitting_lines, default=None) or _layout_with(" ", lines, sample):
        return best
    first = lines[sample[0]].strip()
    if any(is_number(cell) for cell in re.split(r"[\s,;|]+", first)):
        raise ValueError(f"line {sample[0] + 1} holds values, {first[:60]!r}. Add a line of column names above it")
    if 1 < len(first.split()) < len(last := lines[sample[-1]].split()) and sum(map(is_number, last)) > 1:
        raise _too_many_cells(sample[-1] + 1)
    return _Layout(len(sample), "\t", sample[0], _split(first, "\t")[:1] or [""], 1)


def _too_many_cells(line: int) -> ValueError:
    return ValueError(f"line {line} has more cells than names. Write angles with colons. {SPACED_NAMES}")


def _layout_with(separator: str, lines: list[str], sample: list[int]) -> _Layout | None:
    """Find the header: the first line that is as wide as the rows and holds names. Titles are narrower."""
    rows = {at: _split(lines[at], separator) for at in sample}
    usual_extent = max(2, median_low(_extent(cells) for cells in list(rows.values())[-SAMPLE_LINES // 2 :]))
    for at, cells in rows.items():
        if _extent(cells) < usual_extent:
            continue
        header_line, names = at, cells
        above = next((line for line in range(at - 1, -1, -1) if lines[line].strip("#-= \n")), None)
        if any(map(is_number, cells)) and above is not None and _COMMENT.match(lines[above]):
            commented = _split(lines[above].lstrip(" #"), separator)
            if len(commented) == len(cells):
                header_line, names = above, commented
        if 2 * sum(map(is_number, names)) >= _extent(names):
            continue
        if separator == " " and any(map(is_number, names)) and _POSITION_NAMES.search("".join(lines[sample[0] : at])):
            raise _too_many_cells(at + 1)  # a row with a long name, below the true header
        widths = [len(cells) for line, cells in rows.items() if line >= header_line]
        names_extent = _extent(names)
        fitting_lines = sum(width >= names_extent for width in widths)
        if sum(width > 1 for width in widths) * 2 <= len(widths) or fitting_lines == 1 < header_line - sample[0]:
            continue
        return _Layout(fitting_lines, separator, header_line, names[:names_extent], max(len(names), *widths))
    return None


def _without_comments(text: str, layout: _Layout) -> str:
    def blank(match: re.Match[str]) -> str:
        if match["quoted"]:
            return match[0]
        if re.match(r"#[^\s#]", match[0]) and len(_split(match[0], layout.separator)) == len(layout.names):
            line = text.count("\n", 0, match.start()) + 1
            raise ValueError(
                f"line {line}, {match[0][:60]!r}, may be a row or a comment. "
                "Put its first cell in double quotes to keep it, or a space after the # to skip it"
            )
        return ""

    if "#" not in text:
        return text
    return re.sub(rf"{quoted_cell(layout.separator)}|^{_COMMENT.pattern}.*", blank, text, flags=re.MULTILINE)


def _cells(text: str, layout: _Layout) -> tuple[list[pa.Array], Ints]:
    """Return the columns as stripped text, without empty rows, and each row's line number."""
    if layout.width > MAX_COLUMNS:
        raise ValueError(f"it has more than the limit of {MAX_COLUMNS:,} columns")
    width = len(layout.names)
    if layout.width > width + _MAX_SPARE_CELLS:
        raise ValueError(f"a line has {layout.width:,} cells, but line {layout.header_line + 1} names {width}")
    if text.count("\n") * layout.width > 10**7 + 20 * len(text):
        raise ValueError(f"nearly all of its lines are far short of the {width:,} cells that it names")
    columns = split_cells(text, layout.separator, layout.width)
    refuse_stray_quotes(text, layout.separator, width, len(columns[0]))
    kept = ~_in_every(columns, repeat(_VOID))
    if width > 1:  # files joined end to end repeat their header
        kept &= ~_in_every(columns[:width], (pa.array([name], pa.large_string()) for name in layout.names))
    if columns[width:] and (long := kept & ~_in_every(columns[width:], repeat(_VOID[:1]))).any():
        raise ValueError(
            f"line {long.argmax() + 1} has more cells than the {width} that line {layout.header_line + 1} names. "
            f"Put cells that hold {'a space' if layout.separator == ' ' else 'the separator'} in double quotes, "
            "and write angles with colons"
        )
    short = kept & _in_every([columns[width - 1]], [_VOID[:1]])
    if layout.separator == " " and short.any() and '""' not in text:
        raise ValueError(
            f"line {short.argmax() + 1} has fewer cells than the {width} that line {layout.header_line + 1} names, "
            "and blanks cannot show which is missing. Write nan in its place"
        )
    rows = np.flatnonzero(kept)
    if len(rows) and rows[-1] - rows[0] + 1 == len(rows):  # a slice copies nothing
        return [column[rows[0] : rows[-1] + 1] for column in columns[:width]], rows + 1
    return [column.take(rows) for column in columns[:width]], rows + 1


def _in_every(columns: list[pa.Array], choices: Iterable[pa.Array]) -> Bools:
    """Return whether each of a row's cells is among its column's choices. Few rows get past the first column."""
    found, rows = np.zeros(len(columns[0]), bool), None
    for column, among in zip(columns, choices, strict=False):
        hits = np.flatnonzero(pc.is_in(column if rows is None else column.take(rows), among))
        if not len(rows := hits if rows is None else rows[hits]):
            break
    found[rows] = True
    return found


def _names(layout: _Layout) -> list[str]:
    given = without_apostrophes(pa.array(layout.names, pa.large_string())).to_pylist()
    names = [name or f"column_{at}" for at, name in enumerate(given, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"line {layout.header_line + 1} names the column {repeated[0]!r} twice. Rename one")
    return names
