"""Writes columns as Avro records.

It takes the schemas that skysieve itself writes: a record of plain fields, nullable or not, and of arrays of such
records. An array's offsets are the column of its name, and its items' fields are the columns `array.field`.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from skysieve.base.arrays import Array, Ints
from skysieve.base.jit import inlined, lean_kernel
from skysieve.schemas.codec import memory
from skysieve.schemas.codec.records import ROOT, As, Projection
from skysieve.schemas.codec.spans import Spans

_FLOAT, _DOUBLE, _LONG, _ENUM, _BOOLEAN, _BYTES, _ARRAY = range(7)
_TYPES: dict[str, tuple[int, type[np.generic], As]] = {
    "float": (_FLOAT, np.float32, As.NUMBER),
    "double": (_DOUBLE, np.float64, As.NUMBER),
    "int": (_LONG, np.int64, As.INTEGER),
    "long": (_LONG, np.int64, As.INTEGER),
    "enum": (_ENUM, np.int8, As.INTEGER),
    "boolean": (_BOOLEAN, np.bool_, As.INTEGER),
    "string": (_BYTES, np.object_, As.BYTES),
    "bytes": (_BYTES, np.object_, As.BYTES),
    "array": (_ARRAY, np.int64, As.INTEGER),
}
_MAX_BYTES_PER_VALUE = 11  # a union's branch and a 64-bit integer, or an array's count and its end


class Field(NamedTuple):
    table: str
    name: str
    avro_type: str
    nullable: bool

    @property
    def column(self) -> str:
        return f"{self.table}.{self.name}" if self.table else self.name

    @property
    def dtype(self) -> type[np.generic]:
        return _TYPES[self.avro_type][1]


def fields_of(schema: Any, table: str = ROOT) -> Iterator[Field]:
    """List a schema's fields in the order written, each array followed by the fields of its items."""
    for field in schema["fields"]:
        nullable = isinstance(field["type"], list)
        declared = field["type"][1] if nullable else field["type"]
        avro_type = declared["type"] if isinstance(declared, dict) else declared
        # Any other name refers to an enum that an earlier field defined.
        yield Field(table, field["name"], avro_type if avro_type in _TYPES else "enum", nullable)
        if avro_type == "array":
            yield from fields_of(declared["items"], field["name"])


def projection_of(schema: Any) -> Projection:
    """Return what asks a reader for every field that this schema has."""
    tables: dict[str, dict[str, As]] = {ROOT: {}}
    for field in fields_of(schema):
        if field.avro_type != "array":
            tables.setdefault(field.table, {})[field.name] = _TYPES[field.avro_type][2]
    return Projection(tables)


class Writer:
    def __init__(self, schema: Any) -> None:
        self._fields = list(fields_of(schema))
        self._columns = [(field.column, field.table, field.avro_type, field.dtype) for field in self._fields]
        self._codes = np.array([_TYPES[field.avro_type][0] for field in self._fields])
        self._nullable = np.array([field.nullable for field in self._fields])
        self._item_fields = np.array(
            [sum(item.table == field.column for item in self._fields) for field in self._fields]
        )

    def write(self, columns: Mapping[str, Array | Spans]) -> Spans:
        """Return each row as a record. In a nullable field NaN, infinity, None and a negative integer are null."""
        rows = {ROOT: len(columns[self._fields[0].column]) - (self._fields[0].avro_type == "array")}
        arrays: list[object] = []
        addresses, room_bytes = [], 0
        for name, table, avro_type, dtype in self._columns:
            given = columns[name]
            if len(given) != rows[table] + (avro_type == "array"):
                raise ValueError(f"column {name} has {len(given)} rows, but its table has {rows[table]}")
            room_bytes += _MAX_BYTES_PER_VALUE * rows[table]
            if isinstance(given, Spans) or dtype is np.object_:
                spans = given if isinstance(given, Spans) else Spans.of_texts(given)
                arrays.append(spans)
                values = np.column_stack([spans.address, spans.size])
                room_bytes += spans.total_bytes
            else:
                values = np.ascontiguousarray(given, dtype)
            if avro_type == "array":
                if values[0] != 0 or (np.diff(values) < 0).any():
                    raise ValueError(f"column {name} does not hold offsets")
                rows[name] = int(values[-1])
            arrays.append(values)
            addresses.append(values.ctypes.data)
        buffer, offsets = np.empty(room_bytes, np.uint8), np.zeros(rows[ROOT] + 1, np.int64)
        _write_records(self._codes, self._nullable, self._item_fields, np.array(addresses), buffer.ctypes.data, offsets)
        return Spans.within(buffer, offsets)


@inlined
def _write_long(at: int, value: int) -> int:
    bits = (value << 1) ^ (value >> 63)
    while bits & ~0x7F:
        memory.store_uint8(at, bits & 0x7F | 0x80)
        bits = (bits >> 7) & 0x01FF_FFFF_FFFF_FFFF
        at += 1
    memory.store_uint8(at, bits)
    return at + 1


@inlined
def _write_value(at: int, code: int, nullable: bool, column: int, row: int) -> int:
    """A null's value is written too, and then written over: that is cheaper than a branch that cannot be foreseen."""
    start = at + nullable
    if code == _FLOAT:
        single = memory.load_float32(column + 4 * row)
        memory.store_float32(start, single)
        end, known = start + 4, np.isfinite(single)
    elif code == _DOUBLE:
        double = memory.load_float64(column + 8 * row)
        memory.store_float64(start, double)
        end, known = start + 8, np.isfinite(double)
    elif code == _BYTES:
        size = memory.load_int64(column + 16 * row + 8)
        end, known = _write_long(start, max(size, 0)), size >= 0
        memory.copy_bytes(end, memory.load_int64(column + 16 * row), max(size, 0))
        end += max(size, 0)
    else:
        integer = memory.load_int64(column + 8 * row) if code == _LONG else memory.load_int8(column + row)
        end, known = _write_long(start, integer), integer >= 0
        if code == _BOOLEAN:
            memory.store_uint8(start, integer)
    if not nullable:
        return end
    memory.store_uint8(at, 2 * known)
    return start + int(known) * (end - start)


@lean_kernel
def _write_records(codes: Ints, nullable: Array, item_fields: Ints, columns: Ints, start: int, offsets: Ints) -> None:
    at = start
    for row in range(len(offsets) - 1):
        field = 0
        while field < len(codes):
            if codes[field] != _ARRAY:
                at = _write_value(at, codes[field], nullable[field], columns[field], row)
            else:
                first = memory.load_int64(columns[field] + 8 * row)
                last = memory.load_int64(columns[field] + 8 * row + 8)
                if last > first:
                    at = _write_long(at, last - first)
                inner = slice(field + 1, field + 1 + item_fields[field])
                item_codes, item_nullable, item_columns = codes[inner], nullable[inner], columns[inner]
                for item in range(first, last):
                    for each in range(len(item_codes)):
                        at = _write_value(at, item_codes[each], item_nullable[each], item_columns[each], item)
                at = _write_long(at, 0)
            field += 1 + item_fields[field]
        offsets[row + 1] = at - start
