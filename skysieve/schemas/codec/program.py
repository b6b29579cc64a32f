"""Compiles a writer's schema into the table of operations that the reader walks."""

from typing import Any

import fastavro
from fastavro.schema import SchemaParseException, UnknownType

from skysieve.schemas.codec.records import ROOT, As, Projection

MAX_DEPTH = 32
MAX_OPERATIONS = 20_000

# An operation is a row of these. When NULL_BRANCH is not NONE the value is a union of null and one other type, which is
# nearly every field of an alert: a null goes straight on to the operation AFTER. The ALIKE operations from there on
# are plain fields with the same null, so that a run of nulls, such as most of an upper limit, is passed in one go.
CODE, TARGET, NULL_BRANCH, AFTER, ALIKE = range(WIDTH := 5)
NONE = -1

# TARGET is the slot that keeps the value, or NONE to skip it.
FLOAT, DOUBLE, LONG, LONG_AS_NUMBER, BOOLEAN, BYTES = range(6)
SKIP = 6  # TARGET bytes
JUMP = 7  # to operation TARGET
BRANCH = 8  # among the TARGET jumps that follow
OPEN_ARRAY = 9  # whose items are rows of table TARGET, or skipped
NEXT_ITEM = 10  # or leave the array, for operation TARGET
END = 11

_READS = {
    "float": (FLOAT, {As.NUMBER: FLOAT}),
    "double": (DOUBLE, {As.NUMBER: DOUBLE}),
    "int": (LONG, {As.INTEGER: LONG, As.NUMBER: LONG_AS_NUMBER}),
    "long": (LONG, {As.INTEGER: LONG, As.NUMBER: LONG_AS_NUMBER}),
    "enum": (LONG, {As.INTEGER: LONG}),
    "boolean": (BOOLEAN, {As.INTEGER: BOOLEAN}),
    "string": (BYTES, {As.BYTES: BYTES}),
    "bytes": (BYTES, {As.BYTES: BYTES}),
}
"""By Avro type: the operation that skips it, and those that keep it."""


class UnreadableError(ValueError):
    """A packet cannot be read. The message is the cause, in words."""


def compile_schema(schema: Any, projection: Projection) -> list[list[int]]:
    """Return the operations that read one record. Their jumps count from the first of them."""
    named: dict[str, Any] = {}
    try:
        parsed = fastavro.parse_schema(schema, named)
    except (SchemaParseException, UnknownType, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UnreadableError(f"its schema is not valid Avro: {str(error)[:200]}") from error
    compiler = _Compiler(named, projection)
    compiler.value(parsed, ROOT, "", 0)
    compiler.emit(END)
    _count_alike(compiler.operations)
    return compiler.operations


def _count_alike(operations: list[list[int]]) -> None:
    for operation in reversed(operations):
        following = operations[operation[AFTER]]
        if NONE != operation[NULL_BRANCH] == following[NULL_BRANCH] and following[AFTER] == operation[AFTER] + 1:
            operation[ALIKE] = following[ALIKE] + 1


class _Compiler:
    def __init__(self, named: dict[str, Any], projection: Projection) -> None:
        self.operations: list[list[int]] = []
        self._named = named
        self._projection = projection
        self._values_seen = 0

    def emit(self, code: int, target: int = NONE) -> list[int]:
        self.operations.append([code, target, NONE, NONE, 0])
        return self.operations[-1]

    def value(self, schema: Any, table: str | None, path: str, depth: int) -> None:
        """Emit what reads one value. Within an array that nobody wants, `table` is None."""
        self._values_seen += 1
        if depth > MAX_DEPTH or self._values_seen > MAX_OPERATIONS:
            raise UnreadableError(f"its schema nests deeper than {MAX_DEPTH} or has over {MAX_OPERATIONS} fields")
        if isinstance(schema, list):
            self._union(schema, table, path, depth + 1)
            return
        if isinstance(schema, str):
            schema = self._named.get(schema, {"type": schema})
        match schema["type"]:
            case "null":
                pass
            case "record" | "error":
                for field in schema["fields"]:
                    self.value(field["type"], table, f"{path}.{field['name']}".removeprefix("."), depth + 1)
            case "array" | "map":
                self._array(schema, table, path, depth + 1)
            case "fixed":
                if not isinstance(schema["size"], int) or not 0 < schema["size"] < 2**31:
                    raise UnreadableError(f"its schema gives {path} an impossible size")
                self.emit(SKIP, schema["size"])
            case primitive:
                self._primitive(primitive, table, path)

    def _primitive(self, avro_type: str, table: str | None, path: str) -> None:
        skip, keeps = _READS[avro_type]
        if table is None or (wanted := self._projection.tables[table].get(path)) is None:
            self.emit(skip)
        elif wanted in keeps:
            self.emit(keeps[wanted], self._projection.slots[table, path])
        else:
            raise UnreadableError(f"its field {path} has type {avro_type}, but should be {wanted.value}")

    def _union(self, branches: list[Any], table: str | None, path: str, depth: int) -> None:
        if len(branches) == 2 and "null" in branches:
            null_branch, first = branches.index("null"), len(self.operations)
            other = branches[1 - null_branch]
            if not (isinstance(other, str) and other in _READS):
                self.emit(SKIP, 0)  # carries the null test, since the value's first operation may have its own
            self.value(other, table, path, depth)
            self.operations[first][NULL_BRANCH:ALIKE] = null_branch, len(self.operations)
            return
        self.emit(BRANCH, len(branches))
        entries, exits = [self.emit(JUMP) for _ in branches], []
        for entry, branch in zip(entries, branches, strict=True):
            entry[TARGET] = len(self.operations)
            self.value(branch, table, path, depth)
            exits.append(self.emit(JUMP))
        for leave in exits:
            leave[TARGET] = len(self.operations)

    def _array(self, schema: Any, table: str | None, path: str, depth: int) -> None:
        tables = list(self._projection.tables)
        wanted = table == ROOT and path != ROOT and path in tables and schema["type"] == "array"
        self.emit(OPEN_ARRAY, tables.index(path) if wanted else NONE)
        loop = len(self.operations)
        next_item = self.emit(NEXT_ITEM)
        if schema["type"] == "map":
            self.emit(BYTES)
        self.value(schema["values" if schema["type"] == "map" else "items"], path if wanted else None, "", depth)
        if len(self.operations) == loop + 1:
            # Such items take no bytes, so the length of the packet would not bound the time to read it.
            raise UnreadableError(f"its field {path} is an array of nothing")
        self.emit(JUMP, loop)
        next_item[TARGET] = len(self.operations)
