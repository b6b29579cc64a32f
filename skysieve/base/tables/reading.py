"""Reading a table from a file of any format, which is told from its first bytes."""

import gzip
import io
import json
import lzma
import math
import re
import unicodedata
import warnings
import zipfile
import zlib
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from skysieve.base.errors import SkysieveError
from skysieve.base.fits import checked_fits
from skysieve.base.tables.delimited import read_delimited

MAX_BYTES = 2 * 1024**3
"""Of a file, and of what it unpacks to."""
MAX_PARQUET_CELLS = 1_000_000_000


def read_table(path: Path) -> pd.DataFrame:
    """Read Parquet, FITS, VOTable, IPAC, ECSV, JSON or delimited text, any of them plain, gzipped or zipped.

    Integer columns with gaps are nullable integers, never floats. Units that the file states are in
    `frame.attrs["units"]`, by column.
    """
    try:
        content = unpacked(path)
        if content.startswith(b"PAR1"):
            return _read_parquet(content)
        if content.startswith(b"SIMPLE  ="):
            with checked_fits(content) as file:
                return _read_with_astropy(file, format="fits", character_as_bytes=False)
        if re.search(rb"<(\w+:)?VOTABLE", content[:4096]):
            return _read_votable(content)
        text = _decoded(content)
        del content  # which is as large again
        return _read_text(text)
    except (ValueError, OSError, EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or str(error).strip()
        raise SkysieveError(f"Cannot read {path}: {cause.rstrip('.')}.") from error


def unpacked(path: Path) -> bytes:
    """Return what a file holds, be it plain, gzipped or zipped."""
    too_large = ValueError(f"it holds more than the limit of {MAX_BYTES:,} bytes. Split it, or drop unused columns")
    if Path(path).stat().st_size > MAX_BYTES:
        raise too_large
    content = Path(path).read_bytes()
    if content.startswith(b"\x1f\x8b"):
        # Seeking keeps nothing, so what is too large costs no memory.
        if gzip.GzipFile(fileobj=io.BytesIO(content)).seek(MAX_BYTES + 1) > MAX_BYTES:
            raise too_large
        return gzip.GzipFile(fileobj=io.BytesIO(content)).read()
    if content.startswith(b"PK\x03\x04"):
        try:
            archive = zipfile.ZipFile(io.BytesIO(content))
            members = [each for each in archive.infolist() if not re.search("^__MACOSX|/$", each.filename)]
            if len(members) != 1:
                raise ValueError("it is a workbook, or an archive of several files. Save the table alone, as CSV")
            if members[0].file_size > MAX_BYTES:
                raise too_large
            with archive.open(members[0].filename) as member:
                return member.read(members[0].file_size)
        except (RuntimeError, OverflowError, lzma.LZMAError) as error:  # such as for a password, or Deflate64
            raise ValueError(f"it cannot be unzipped here ({error}). Unzip it first") from error
    return content


def _decoded(content: bytes) -> str:
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8 text. Save the table as CSV in UTF-8") from error
    if "\0" in text:
        raise ValueError("it is not text, Parquet, FITS or VOTable")
    # macOS stores accents apart from their letters, and files joined end to end keep each byte-order mark.
    return unicodedata.normalize("NFC", text).replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")


def _read_text(text: str) -> pd.DataFrame:
    if re.match(r'\s*\{\s*"', text):
        return _from_records(_json_lines(text))
    if re.match(r'\s*\[\s*\{\s*"', text):
        return _from_records(_json_list(text))
    if re.match(r"(?:\\.*\n|\n)*+\|.*\n\|[ -]*(?:char|double|int|long|real|float)\b", text):
        return _read_with_astropy(text.split("\n"), format="ascii.ipac", guess=False)
    frame = read_delimited(text)
    if header := re.match(r"# %ECSV.*\n(?:#.*\n)*+", text):
        frame.attrs["units"] = _astropy_units(re.sub("(?m)^# ?", "", header[0]))
    return frame


def _astropy_units(header: str) -> dict[str, str]:
    """Return the units in the YAML that Astropy puts in ECSV and Parquet, without building the objects it describes."""
    listed = re.search(r"(?m)^datatype:\n((?:[- ].*\n)*+)", header)
    columns = (
        {key: value.strip("'\" ") for key, value in re.findall(r"(?m)(?:^|[{,]) *(name|unit): ([^,}\n]*)", entry)[::-1]}
        for entry in re.split("(?m)^- ", listed[1] if listed else "")
    )
    return {column["name"]: column["unit"] for column in columns if len(column) == 2}


def _read_parquet(content: bytes) -> pd.DataFrame:
    file = pq.ParquetFile(pa.BufferReader(content))
    if file.metadata.num_rows * file.metadata.num_columns > MAX_PARQUET_CELLS:
        raise ValueError(f"it holds more than the limit of {MAX_PARQUET_CELLS:,} cells. Split it")
    table = file.read([name for name in file.schema_arrow.names if not name.startswith("__index_level_")])
    frame: pd.DataFrame = table.to_pandas(ignore_metadata=True)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.null_count and pa.types.is_integer(column.type):
            frame[name] = pd.Series(pd.arrays.ArrowExtensionArray(column)).convert_dtypes()
    frame.attrs["units"] = _astropy_units((file.schema_arrow.metadata or {}).get(b"table_meta_yaml", b"").decode())
    return frame


def _read_votable(content: bytes) -> pd.DataFrame:
    # Astropy makes room for the sizes that a file states, and follows its links.
    for name, stated in re.findall(rb"""\b(arraysize|nrows)\s*=\s*["']([^"']*)""", content):
        if math.prod(map(int, re.findall(rb"\d+", stated)[:10])) > max(len(content), 2**16):
            raise ValueError(f"the file is damaged (it is too short for its {name.decode()})")
    if re.search(rb"<(\w+:)?STREAM\b[^<>]*\bhref\b", content):
        raise ValueError("it only links to its rows. Download it with them inside")
    return _read_with_astropy(io.BytesIO(content), format="votable", use_names_over_ids=True)


def _read_with_astropy(file: io.BytesIO | list[str], **options: object) -> pd.DataFrame:
    from astropy.table import Table

    with warnings.catch_warnings(action="ignore"):  # of units and keywords that break the standard
        try:
            table = Table.read(file, **options)
        except (TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, Warning) as error:
            raise ValueError(f"the file is damaged or cut short ({error})") from error
    units = {column.name: str(column.unit) for column in table.itercols() if column.unit}
    arrays = {column.name: column.tolist() for column in table.itercols() if column.ndim > 1}
    names = table.colnames
    table.remove_columns(list(arrays))
    frame: pd.DataFrame = table.to_pandas().assign(**arrays)[names]
    for name in (name for name in frame.columns if frame[name].dtype == "str"):
        frame[name] = frame[name].str.strip().replace("", None)
    frame.attrs["units"] = units
    return frame


def _json_lines(text: str) -> list[dict[str, object]]:
    records = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or line.startswith("#"):
            continue
        try:
            records.append({**json.loads(line)})
        except (ValueError, TypeError, RecursionError) as error:
            raise ValueError(f"line {number} is not one JSON object ({error})") from error
    return records


def _json_list(text: str) -> list[dict[str, object]]:
    try:
        return [{**each} for each in json.loads(text)]
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"it is not a JSON list of objects ({error})") from error


def _from_records(records: list[dict[str, object]]) -> pd.DataFrame:
    return pd.DataFrame({name: _narrowed(values) for name, values in pd.DataFrame(records, dtype=object).items()})


def _narrowed(values: pd.Series) -> pd.Series:
    """Give a column its type without passing integers through floats."""
    match pd.api.types.infer_dtype(values):
        case "integer" if values.hasnans:
            narrowed = values.astype("Int64") if values.dropna().abs().max() < 2**63 else values
        case "boolean" if values.hasnans:
            narrowed = values.astype("boolean")
        case "floating" | "mixed-integer-float":
            narrowed = values.astype("float64")
        case _:
            narrowed = values.infer_objects()
    return narrowed.astype("str") if narrowed.dtype == object else narrowed
