"""DuckDB, shut off from files and the network, and messages in the form in which it sees them."""

import json
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from skysieve.base.arrays import Array, Bools, Columns
from skysieve.base.errors import SkysieveError
from skysieve.schemas.codec.writer import Field, fields_of
from skysieve.schemas.encoding import HEAD
from skysieve.schemas.vocabulary import WORD_COLUMNS, Word

FIELDS = {field.name: field for field in fields_of({"fields": HEAD.fields})}
"""The columns that a condition may name."""
_SETTINGS: dict[str, Any] = {
    "enable_external_access": False,
    "autoload_known_extensions": False,
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "memory_limit": "1GB",
    "threads": 1,
}
_PREPARATION = (
    "PRAGMA disable_optimizer",  # it would plan by the values of one batch
    # In DuckDB, NaN is greater than every number. What is undefined must be unknown, as it is in a message.
    "CREATE MACRO finite(x) AS CASE WHEN isfinite(x) THEN x END",
    "SET error_on_division_by_zero = false",
    "SET lock_configuration = true",
)
_WORD = re.compile(rb"[()]|[\w$\x80-\xff]*")
_lock = threading.Lock()


class ConditionError(SkysieveError):
    """A condition is not allowed, or cannot be evaluated."""


def _connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config=_SETTINGS)
    for statement in _PREPARATION:
        connection.execute(statement).fetchall()
    return connection


_connection = cache(_connect)


def parse(query: str) -> Any:
    """Return DuckDB's own parse tree of a query, or its account of the error."""
    with _lock:
        return json.loads(_connection().execute("SELECT json_serialize_sql(?)", [query]).fetchall()[0][0])


def tokens(query: str) -> list[str]:
    """Return the word with which each token begins, in lower case, or its bracket. Text and signs have none."""
    text = query.encode().lower()
    return [_WORD.findall(text, start, start + 64)[0].decode("latin-1") for start, _ in duckdb.tokenize(query)]


def unparse(tree: Any) -> str:
    with _lock:
        return str(_connection().execute("SELECT json_deserialize_sql(?)", [json.dumps(tree)]).fetchall()[0][0])


def select(expressions: Sequence[str], table: pa.Table) -> pa.Table:
    with _lock, _errors_named():
        connection = _connection()
        connection.register("messages", table)
        try:
            return connection.sql(_query(expressions)).to_arrow_table()
        finally:
            connection.unregister("messages")


class Prepared:
    """Conditions that are planned once, for batch after batch. Planning takes three times as long as evaluating."""

    def __init__(self, conditions: Sequence[str]) -> None:
        self._query = _query([f"coalesce({each}, false)" for each in conditions])
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._batch = _Batch()

    def hold(self, table: pa.Table) -> Bools:
        """Return whether each is true of each row, with shape (conditions, rows). All tables have one schema."""
        with _lock, _errors_named():
            self._batch.table = table
            connection = self._connection = self._connection or self._prepared()
            try:
                connection.execute("BEGIN; INSERT INTO messages FROM batch").fetchall()
                return np.array(list(connection.execute("EXECUTE conditions").fetchnumpy().values()), bool)
            finally:
                connection.execute("ROLLBACK").fetchall()

    def _prepared(self) -> duckdb.DuckDBPyConnection:
        """A plan is kept only for a table of DuckDB's own, so each batch is copied into one and then rolled back."""
        connection = _connect()
        connection.register("batch", self._batch)
        connection.execute(
            f"CREATE TABLE messages AS FROM batch LIMIT 0; PREPARE conditions AS {self._query}"
        ).fetchall()
        return connection


class _Batch:
    """Registered once, since registering makes DuckDB plan again."""

    table: pa.Table

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__(requested_schema)


def _query(expressions: Sequence[str]) -> str:
    return f"SELECT {', '.join(f'{each} AS c{number}' for number, each in enumerate(expressions))} FROM messages"


@contextmanager
def _errors_named() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise ConditionError(str(error).split("\n")[0].split("Error: ", 1)[-1][:300]) from None


def as_table(columns: Columns, names: Iterable[str]) -> pa.Table:
    """Return the pipeline's columns with the very values that a subscriber, or the archive, gets."""
    return pa.table({name: _as_published(FIELDS[name], columns[name]) for name in sorted(names)})


def _as_published(field: Field, values: Array) -> pa.Array:
    if field.name in WORD_COLUMNS:
        codes = pa.array(values.astype(np.int8), mask=values < 0)
        return pa.DictionaryArray.from_arrays(codes, _spellings(WORD_COLUMNS[field.name]))
    if field.avro_type == "string":
        return pa.array(values, pa.string())
    values = values.astype(field.dtype, copy=False)
    null = None if not field.nullable else ~np.isfinite(values) if values.dtype.kind == "f" else values < 0
    return pa.array(values, mask=null)


@cache
def _spellings(words: type[Word]) -> pa.Array:
    return pa.array([word.text for word in words])
