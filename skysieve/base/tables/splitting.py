"""Cuts delimited text into columns of cells. Faults are raised as ValueError, as in `delimited`."""

import io

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from skysieve.base.arrow import text_buffers


def split_cells(text: str, separator: str, width: int) -> list[pa.Array]:
    """Return stripped cells, with a row for each line. Short lines are filled up, and blank rows may follow."""
    columns = split_regular(text, separator, width) or split_any(text, separator, width)
    # Each is let go as its copy is made.
    return [_stripped(columns.pop(0).combine_chunks()) for _ in range(width)]


def _stripped(cells: pa.Array) -> pa.Array:
    signed = text_buffers(cells)[1].view("i1")  # so that what is not ASCII is below a space too
    return cells if signed.min(initial=127) > ord(" ") else pc.utf8_trim_whitespace(cells)


def split_regular(text: str, separator: str, width: int) -> list[pa.ChunkedArray] | None:
    """Arrow is several times faster than pandas, but only for what programs write: a whole row on each line."""
    if separator == " " or ('"' in text and ' "' in text):
        return None
    names = list(map(str, range(width)))
    content = f"{text}\n\n".encode()  # a quote that is left open swallows these lines, and so is noticed
    try:
        table = csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(column_names=names, use_threads=False),
            csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return table.columns if len(table) == content.count(b"\n") else None


def split_any(text: str, separator: str, width: int) -> list[pa.ChunkedArray]:
    try:
        cells = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=r"\s+" if separator == " " else separator,
            names=range(width),
            dtype="str",
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        cause = str(error).split("C error: ")[-1].strip()
        raise ValueError(f"{cause}. Check that line's separators and double quotes") from error
    return [pa.chunked_array([pa.array(column.array)], pa.large_string()) for _, column in cells.items()]
