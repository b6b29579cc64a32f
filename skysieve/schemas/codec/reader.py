"""Reads Avro records of any schema into columns, by walking compiled operations over the bytes where they lie."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skysieve.base.arrays import Array, Ints
from skysieve.base.jit import inlined, kernel, lean_kernel
from skysieve.schemas.codec import program as op
from skysieve.schemas.codec.memory import load_float32, load_float64, load_int64, load_uint8
from skysieve.schemas.codec.program import compile_schema
from skysieve.schemas.codec.records import As, Projection, Records, Table
from skysieve.schemas.codec.spans import Spans

MAX_ROWS_PER_INPUT = 500_000
LEAST_BYTES_PER_ROW, FREE_ROWS = 16, 100
"""A row of nulls takes far more room here than in its packet. A real one has at least a time and a measurement."""
SYNC_BYTES = 16
BLOCKS = -1
"""In place of a count of records: the input is a container's sync marker, followed by its uncompressed blocks."""

# A kernel returns the address at which it stopped, or one of these.
_TRUNCATED, _CORRUPT, _BAD_SYNC, _LEFT_OVER, _TOO_MANY, _OUT_OF_ROOM = range(-1, -7, -1)
_CAUSES = {
    _TRUNCATED: "it is truncated: the data ends inside a record or block",
    _CORRUPT: "its data does not fit its schema",
    _BAD_SYNC: "a data block does not end with the file's sync marker: it is truncated or corrupt",
    _LEFT_OVER: "a data block is longer than its records",
    _TOO_MANY: f"it has over {MAX_ROWS_PER_INPUT:,} records or array items, or over one in {LEAST_BYTES_PER_ROW} bytes",
}
_NAN_BITS = int(np.array(np.nan).view(np.int64))
_NULL_BITS = {As.INTEGER: [-1], As.NUMBER: [_NAN_BITS], As.BYTES: [0, -1]}


class Program(NamedTuple):
    """How to read records of one writer's schema."""

    operations: Ints


class _Output(NamedTuple):
    cells: Ints
    """Every slot's column, end to end, filled with nulls. Numbers are held as their bits."""
    slot_start: Ints
    capacity: Ints
    """By table, like `rows`."""
    rows: Ints
    offsets: Ints
    """By table and record."""
    source: Ints


class Reader:
    def __init__(self, projection: Projection) -> None:
        self._projection = projection
        slots = [
            (table, bits)
            for table, fields in enumerate(projection.tables.values())
            for kind in fields.values()
            for bits in _NULL_BITS[kind]
        ]
        self._slot_table, self._slot_null = np.ascontiguousarray(np.array(slots, np.int64).T)
        self._rows_per_byte = np.zeros(len(projection.tables))

    def compile(self, schema: Any) -> Program:
        """Raise `UnreadableError` if the schema is invalid, or gives a wanted field the wrong type."""
        return Program(np.array(compile_schema(schema, self._projection), np.int32))

    def read(self, inputs: Spans, programs: Sequence[Program], program_of: Ints, counts: Ints) -> Records:
        """Read `counts[i]` records, or `BLOCKS`, from each input. A faulty input gives a failure and no records."""
        operations = np.concatenate([np.empty((0, op.WIDTH), np.int32), *(program.operations for program in programs)])
        entries = np.cumsum([0, *(len(program.operations) for program in programs)])[program_of]
        # By bytes, so that one long history does not make room for a whole batch of them.
        capacity = (1.25 * inputs.total_bytes * self._rows_per_byte).astype(np.int64) + len(inputs) + 64
        stopped = np.empty(len(inputs), np.int64)
        while True:
            out = self._allocate(capacity)
            arguments = inputs.address, inputs.size, counts, entries, operations, self._slot_table, self._slot_null
            if _read_inputs(*arguments, out, stopped):
                break
            capacity = np.where(out.rows == capacity, 4 * capacity, capacity)
        self._rows_per_byte = np.minimum(out.rows / max(inputs.total_bytes, 1), 1 / LEAST_BYTES_PER_ROW)
        failures = {int(index): _CAUSES[stopped[index]] for index in np.flatnonzero(stopped < 0)}
        return Records(self._tables(out, inputs.owner), out.source[: out.rows[0]], failures)

    def _allocate(self, capacity: Ints) -> _Output:
        lengths = capacity[self._slot_table]
        offsets = np.zeros((len(capacity), capacity[0] + 1), np.int64)
        cells = np.repeat(self._slot_null, lengths)
        return _Output(
            cells, np.cumsum(lengths) - lengths, capacity, np.zeros_like(capacity), offsets, offsets[0].copy()
        )

    def _tables(self, out: _Output, owner: object) -> dict[str, Table]:
        tables, starts = {}, out.slot_start.tolist()
        for index, (name, fields) in enumerate(self._projection.tables.items()):
            table, rows = Table({}, {}, out.offsets[index, : out.rows[0] + 1]), int(out.rows[index])
            for path, kind in fields.items():
                slot = self._projection.slots[name, path]
                column = out.cells[starts[slot] : starts[slot] + rows]
                if kind is As.BYTES:
                    table.spans[path] = Spans(column, out.cells[starts[slot + 1] : starts[slot + 1] + rows], owner)
                else:
                    table.numbers[path] = column.view(np.float64) if kind is As.NUMBER else column
            tables[name] = table
        return tables


@inlined
def _read_long(at: int, end: int) -> tuple[int, int]:
    """Return a zigzag integer and the address after it, which is past `end` if the bytes ran out."""
    bits, shift = 0, 0
    while at < end and shift < 70:
        byte = int(load_uint8(at))
        at += 1
        bits |= (byte & 0x7F) << shift
        if byte < 0x80:
            return ((bits >> 1) & 0x7FFF_FFFF_FFFF_FFFF) ^ -(bits & 1), at
        shift += 7
    return 0, end + 1


@lean_kernel
def _read_record(at: int, end: int, operations: Ints, out: _Output, open_arrays: Ints) -> int:
    cells, slot_start, rows = out.cells, out.slot_start, out.rows
    numbers: Array = cells.view(np.float64)
    record = row = rows[0] - 1
    step = depth = 0
    while at <= end:
        now = np.uint64(step)  # which spares each look-up a test for a negative index
        code, target = operations[now, op.CODE], operations[now, op.TARGET]
        null_branch = operations[now, op.NULL_BRANCH]
        if null_branch != op.NONE:
            if at == end:
                break
            branch = load_uint8(at)
            at += 1
            if branch == 2 * null_branch:
                step, last = operations[now, op.AFTER], min(at + operations[now, op.ALIKE], end)
                while at < last and load_uint8(at) == branch:
                    at, step = at + 1, step + 1
                continue
            if branch != 2 - 2 * null_branch:
                return _CORRUPT
        step += 1
        if code == op.FLOAT:
            at += 4
            if target != op.NONE and at <= end:
                numbers[slot_start[target] + row] = load_float32(at - 4)
        elif code == op.DOUBLE:
            at += 8
            if target != op.NONE and at <= end:
                numbers[slot_start[target] + row] = load_float64(at - 8)
        elif code == op.BOOLEAN:
            at += 1
            if target != op.NONE and at <= end:
                cells[slot_start[target] + row] = load_uint8(at - 1) != 0
        elif code == op.SKIP:
            at += target
        elif code == op.JUMP:
            step = target
        elif code == op.OPEN_ARRAY:
            depth += 1
            open_arrays[depth, 0], open_arrays[depth, 1] = 0, target
        elif code == op.NEXT_ITEM:
            items_left, table = open_arrays[depth, 0], open_arrays[depth, 1]
            if items_left == 0:
                items_left, at = _read_long(at, end)
                if items_left < 0:  # the block also states its size in bytes
                    items_left, at = -items_left, _read_long(at, end)[1]
            open_arrays[depth, 0] = items_left - 1
            if items_left == 0:
                step, depth = target, depth - 1
                row = row if table == op.NONE else record
            elif table != op.NONE:
                if rows[table] == out.capacity[table]:
                    return _OUT_OF_ROOM
                row = rows[table]
                rows[table] += 1
        elif code == op.END:
            return at
        else:
            value, at = _read_long(at, end)
            if code == op.BYTES:
                if not 0 <= value <= end - at:
                    return _CORRUPT if value < 0 else _TRUNCATED
                if target != op.NONE:
                    cells[slot_start[target] + row], cells[slot_start[target + 1] + row] = at, value
                at += value
            elif code == op.BRANCH:
                if not 0 <= value < target:
                    return _CORRUPT
                step += value
            elif code == op.LONG_AS_NUMBER:
                numbers[slot_start[target] + row] = value
            elif target != op.NONE:
                cells[slot_start[target] + row] = value
    return _TRUNCATED


@inlined
def _read_block(at: int, end: int, count: int, operations: Ints, out: _Output, open_arrays: Ints) -> int:
    for _ in range(count):
        if out.rows[0] == out.capacity[0]:
            return _OUT_OF_ROOM
        out.rows[0] += 1
        at = _read_record(at, end, operations, out, open_arrays)
        if at < 0:
            return at
        for table in range(len(out.rows)):
            out.offsets[table, out.rows[0]] = out.rows[table]
    return at if at == end else _LEFT_OVER


@inlined
def _read_blocks(sync: int, end: int, operations: Ints, out: _Output, open_arrays: Ints) -> int:
    at = sync + SYNC_BYTES
    while at < end:
        count, at = _read_long(at, end)
        size, at = _read_long(at, end)
        if count < 0 or size < 0:
            return _CORRUPT
        if size > end - at - SYNC_BYTES:
            return _TRUNCATED
        marker = at + size
        if load_int64(marker) != load_int64(sync) or load_int64(marker + 8) != load_int64(sync + 8):
            return _BAD_SYNC
        at = _read_block(at, marker, count, operations, out, open_arrays)
        if at < 0:
            return at
        at += SYNC_BYTES
    return at if at == end else _TRUNCATED


@kernel
def _read_inputs(
    address: Ints,
    size: Ints,
    counts: Ints,
    entries: Ints,
    operations: Ints,
    slot_table: Ints,
    slot_null: Ints,
    out: _Output,
    stopped: Ints,
) -> bool:
    """Return whether there was room."""
    open_arrays = np.empty((op.MAX_DEPTH + 2, 2), np.int64)
    rows_before = np.empty(len(out.rows), np.int64)
    for index in range(len(address)):
        for table in range(len(out.rows)):
            rows_before[table] = out.rows[table]
        at, end, program = address[index], address[index] + size[index], operations[entries[index] :]
        if counts[index] == BLOCKS:
            stopped[index] = _read_blocks(at, end, program, out, open_arrays)
        else:
            stopped[index] = _read_block(at, end, counts[index], program, out, open_arrays)
        most_rows = min(FREE_ROWS + size[index] // LEAST_BYTES_PER_ROW, MAX_ROWS_PER_INPUT)
        for table in range(len(out.rows)):
            if out.rows[table] - rows_before[table] > most_rows:
                stopped[index] = _TOO_MANY
        if stopped[index] == _OUT_OF_ROOM:
            return False
        if stopped[index] < 0:
            for slot in range(len(slot_table)):
                for row in range(rows_before[slot_table[slot]], out.rows[slot_table[slot]]):
                    out.cells[out.slot_start[slot] + row] = slot_null[slot]
            for table in range(len(out.rows)):
                out.rows[table] = rows_before[table]
        for record in range(rows_before[0], out.rows[0]):
            out.source[record] = index
    return True
