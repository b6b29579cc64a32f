"""Gives the reader's columns from Arrow tables, so that an adapter serves Parquet archives as it serves packets."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skysieve.base.arrays import offsets_from
from skysieve.schemas.codec.program import UnreadableError
from skysieve.schemas.codec.records import ROOT, As, Projection, Records, Table
from skysieve.schemas.codec.spans import NULL_SIZE, Spans

_ARROW_TYPES = {As.INTEGER: pa.int64(), As.NUMBER: pa.float64(), As.BYTES: pa.large_binary()}


def top_level_names(projection: Projection) -> set[str]:
    """Return the columns of a Parquet file that are worth reading."""
    return {path.split(".")[0] for path in [*projection.tables[ROOT], *projection.tables] if path}


def records_from_arrow(batch: pa.RecordBatch, projection: Projection) -> Records:
    root = batch.to_struct_array()
    tables = {}
    for name, fields in projection.tables.items():
        rows, offsets = (root, np.arange(len(root) + 1)) if name == ROOT else _items(_field(root, name), name)
        tables[name] = table = Table({}, {}, offsets)
        for path, kind in fields.items():
            try:
                column = _field(rows, path).cast(_ARROW_TYPES[kind])
            except pa.ArrowException as error:
                raise UnreadableError(f"its field {path} should be {kind.value}: {error}") from error
            if kind is As.BYTES:
                table.spans[path] = _spans(column)
            else:
                table.numbers[path] = column.fill_null(-1 if kind is As.INTEGER else np.nan).to_numpy()
    return Records(tables, np.arange(len(root)), {})


def _field(rows: pa.Array, path: str) -> pa.Array:
    for name in path.split("."):
        if not pa.types.is_struct(rows.type) or rows.type.get_field_index(name) < 0:
            return pa.nulls(len(rows))
        rows = pc.struct_field(rows, name)
    return rows


def _items(lists: pa.Array, name: str) -> tuple[pa.Array, pa.Array]:
    if pa.types.is_null(lists.type):
        return pa.nulls(0), np.zeros(len(lists) + 1, np.int64)
    if not (pa.types.is_list(lists.type) or pa.types.is_large_list(lists.type)):
        raise UnreadableError(f"its field {name} should be a list")
    return lists.flatten(), offsets_from(lists.value_lengths().fill_null(0).to_numpy())


def _spans(column: pa.LargeBinaryArray) -> Spans:
    _, offsets_buffer, data = column.buffers()
    offsets = np.frombuffer(offsets_buffer, np.int64)[column.offset : column.offset + len(column) + 1]
    size = np.where(column.is_null().to_numpy(zero_copy_only=False), NULL_SIZE, np.diff(offsets))
    return Spans(offsets[:-1] + (0 if data is None else data.address), size, column)
