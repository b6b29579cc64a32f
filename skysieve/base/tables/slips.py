"""Slips of the hand that would still parse, as other rows than were meant. Faults are raised as ValueError."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from skysieve.base.arrays import Ints
from skysieve.base.tables.spelling import names_ids, plain

SPACED_NAMES = 'Put names that hold a space in double quotes, as in "NGC 300", or separate the cells by commas'
_CATALOGUES = r"^(?i:M|NGC|IC|UGC|PGC|ESO|Mrk|Arp|Abell|[34]C|HD|HR|HIP|SAO|GJ|TIC|KIC|TOI|Messier)$"


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[\d.,: ]*\d([eE][-+]?\d+)?[,;]?", cell))


def quoted_cell(separator: str) -> str:
    return rf'(?<![^\n {re.escape(separator)}])(?P<quoted>(?:"[^"]*")+)'


def refuse_stray_quotes(text: str, separator: str, width: int, rows: int) -> None:
    """Two ditto marks, or a quote left open and a later one, make one cell of all that lies between them."""
    spans_lines = rows < text.count("\n") + (not text.endswith("\n"))
    if '"' not in text or not (spans_lines or f'{separator}"{separator}' in text or f'\n"{separator}' in text):
        return
    marks = re.escape(separator) + r"\n"
    between_dittos = re.compile(rf'" *[{marks}](?:.*[{marks}])? *"', re.DOTALL)
    done = 0
    for cell in re.finditer(quoted_cell(separator), text):
        dittos = between_dittos.fullmatch(cell[0])
        if cell.end() <= done or not (dittos or "\n" in cell[0]):
            continue
        start, end = text.rfind("\n", 0, cell.start()) + 1, text.find("\n", cell.end())
        lines = text[start : end if end >= 0 else None].split("\n")
        first, *later = (
            [is_number(each.strip()) for each in line.split(None if separator == " " else separator)] for line in lines
        )
        if later:
            whole = (dittos and len(later[-1]) >= min(width, len(first)) > 1) or (any(first) and first in later)
        else:
            whole, done = len(first) == width, start + len(lines[0])
        if whole:
            line = text.count("\n", 0, start) + 1
            raise ValueError(
                f"line {line}, {lines[0][:60]!r}, has a double quote that joins the cells up to the next one, on line "
                f"{line + len(later)}. Write out what ditto marks stand for, and close or remove other quotes"
            )


def refuse_split_names(columns: dict[str, pa.Array], lines: Ints) -> None:
    """Between blanks, `NGC 300` fills two cells, and a row that lacks its last value then seems whole."""
    names = list(columns)
    for name, ra, dec in zip(names, names[1:], names[2:], strict=False):
        if not (names_ids(name) and re.match("ra($|deg|h|j?2000)", plain(ra))):
            continue
        word, catalogue, whole, precise = (
            pc.match_substring_regex(columns[column], pattern)
            for column, pattern in ((name, r"^\pL+$"), (name, _CATALOGUES), (ra, r"^\d+$"), (dec, r"\.\d{4}|:"))
        )
        if (row := pc.index(pc.and_(whole, pc.or_(catalogue, pc.and_(word, precise))), True).as_py()) >= 0:
            first, second = (columns[column][row].as_py() for column in (name, ra))
            raise ValueError(
                f"line {lines[row]}, column {ra!r}: '{first} {second}' may be one name. {SPACED_NAMES}. "
                f"If {second} is the right ascension, write {second}.0"
            )
