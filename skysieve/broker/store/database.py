"""What a store needs of a database. All else is written once, in the SQL that SQLite and PostgreSQL share.

Values are marked `?`, and `column = ANY(?)` takes a list. `greatest` and `unix_now_s` exist in both.
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import repeat
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from skysieve.base.arrays import Ints
from skysieve.base.errors import SkysieveError, UnavailableError
from skysieve.schemas.codec.spans import Spans

if TYPE_CHECKING:
    from sqlalchemy import Connection


class StoreError(SkysieveError):
    """The database failed, whatever the alerts were."""


class StoreUnavailableError(StoreError, UnavailableError):
    """It is down, out of reach or out of room, and may recover."""


class ConflictError(StoreError, UnavailableError):
    """Another writer got there first. The transaction may be run again."""


class Database(ABC):
    name: str
    """For messages. It holds no password."""
    shared: ClassVar[bool]
    """Whether several brokers can run on it."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def transaction(self, writing: bool = True) -> AbstractContextManager[None]:
        """Make all of the block durable, or none of it. Within another transaction, undo just this block.

        One that does not write sees a single moment of the database.
        """

    @abstractmethod
    def rows(self, query: str, *values: object) -> list[Any]: ...

    @abstractmethod
    def run_each(self, statement: str, rows: Iterable[Sequence[Any]]) -> None: ...

    @abstractmethod
    def insert_rows(self, table: str, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None: ...

    @abstractmethod
    def scan(self, table: str, names: Sequence[str]) -> Generator[Sequence[Any], None, None]:
        """Yield all of a table's rows in bounded memory, within a transaction."""

    @abstractmethod
    def new_ids(self, table: str, count: int) -> Ints:
        """Return rising values for a table's `id`, above all that are committed. Use them in this transaction."""

    @abstractmethod
    def tables(self) -> dict[str, list[str]]:
        """Return the names of each table's columns, the oldest table first."""

    @abstractmethod
    def size_bytes(self) -> int: ...

    @abstractmethod
    def migrating(self) -> AbstractContextManager["Connection"]:
        """Give a transaction in which no other process migrates."""

    def run(self, statement: str, *values: object) -> None:
        self.rows(statement, *values)

    def insert(self, table: str, columns: Mapping[str, Any]) -> None:
        """Add rows in bulk. A column is an array, a list, spans of bytes, or one value for all. NaN becomes null."""
        self.insert_rows(table, list(columns), zip(*map(self._bindable, columns.values()), strict=False))

    def delete(self, table: str, key: str, ids: Ints) -> None:
        self.run(f"DELETE FROM {table} WHERE {key} = ANY(?)", ids.tolist())

    def read_ahead(self, query: str, *values: Any) -> None:  # noqa: B027
        """Prepare for a query whose last value is a long list of keys, if that helps."""

    def admit_readers(self) -> None:  # noqa: B027
        """Let other processes read while this one writes, if this is a copy that does not yet."""

    def checkpoint(self) -> None:  # noqa: B027
        """Start on work that would otherwise stall a later commit, and return at once."""

    def resume_ids(self) -> None:  # noqa: B027
        """Make new ids follow those of rows that were copied in."""

    def _bindable(self, column: Any) -> Iterable[Any]:
        """Give floats, integers and bytearrays, since SQLite binds other types, None included, far more slowly."""
        if isinstance(column, Spans):
            return map(bytearray, column.views())
        if not isinstance(column, np.ndarray):
            return column if isinstance(column, list) else repeat(column)
        values: list[Any] = (column.astype(np.int64) if column.dtype.kind == "b" else column).tolist()
        return values


def integers(rows: list[Any]) -> Ints:
    return np.array([row[0] for row in rows], np.int64)


def storable(text: str) -> str:
    """PostgreSQL's text holds no NUL, and neither database's holds half a character."""
    return text.replace("\0", "\\0").encode(errors="backslashreplace").decode()
