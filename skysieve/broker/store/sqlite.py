"""A store in an SQLite file."""

import json
import resource
import sqlite3
import threading
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from skysieve.base.arrays import Ints
from skysieve.broker.store.database import Database, StoreError, StoreUnavailableError

if TYPE_CHECKING:
    from sqlalchemy import Connection

_BUSY_TIMEOUT_S = 60
_PAGE_BYTES = 8192
_CACHE_MIB = 128
_SCOUTS = 8
_LEAST_KEYS_TO_READ_AHEAD, _LEAST_COLD_SHARE = 200, 0.05
_CHECKPOINT_PAGES = 40_000
"""At which a commit copies the log itself, if `checkpoint` has not. A page that changed often is copied just once."""
_PASSING = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


class Sqlite(Database):
    """All threads write through one connection, since a write through a second would empty its cache."""

    shared = False

    def __init__(self, path: Path | None) -> None:
        """With no path, use a temporary file that is gone when closed."""
        self.name = str(path or "the temporary store")
        self._address, self._lock = path and path.absolute().as_uri(), threading.RLock()
        self._scouts: list[sqlite3.Connection] = []
        self._threads, self._read_bytes = ThreadPoolExecutor(_SCOUTS + 1), -np.inf
        self._copying: Future[None] | None = None
        with self._in_turn():
            # An absolute path, since SQLite gives names such as `:memory:` a meaning.
            self._connection = sqlite3.connect(
                path.absolute() if path else "", _BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False
            )
            self._connection.create_function("greatest", -1, max, deterministic=True)
            self._connection.create_function("unix_now_s", 0, time.time)
            self._connection.executescript(f"""
                PRAGMA synchronous = FULL;
                PRAGMA secure_delete = OFF;
                PRAGMA cache_size = -{_CACHE_MIB * 1024};
                PRAGMA wal_autocheckpoint = {_CHECKPOINT_PAGES};
            """)

    def close(self) -> None:
        self._threads.shutdown()
        with self._lock:
            for connection in (*self._scouts, self._connection):
                connection.close()

    @contextmanager
    def transaction(self, writing: bool = True) -> Iterator[None]:
        with self._in_turn():
            nested = self._connection.in_transaction
            self.run("SAVEPOINT part" if nested else "BEGIN IMMEDIATE" if writing else "BEGIN")
            try:
                yield
                self.run("RELEASE part" if nested else "COMMIT")
            except BaseException:
                if self._connection.in_transaction:  # a full disk has rolled it back already
                    for statement in ("ROLLBACK TO part", "RELEASE part") if nested else ("ROLLBACK",):
                        self.run(statement)
                raise

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._in_turn():
            return self._connection.execute(*_in_dialect(query, values)).fetchall()

    def run_each(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._in_turn():
            self._connection.executemany(statement, rows)

    def insert_rows(self, table: str, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        self.run_each(f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})", rows)

    def delete(self, table: str, key: str, ids: Ints) -> None:
        """One statement for many rows would first copy each page that it changes to a journal of its own."""
        self.run_each(f"DELETE FROM {table} WHERE {key} = ?", zip(np.sort(ids).tolist()))

    def scan(self, table: str, names: Sequence[str]) -> Generator[Sequence[Any], None, None]:
        with self._in_turn():
            yield from self._connection.execute(f"SELECT {', '.join(names)} FROM {table}")

    def new_ids(self, table: str, count: int) -> Ints:
        return np.arange(count) + int(self.rows(f"SELECT coalesce(max(id), 0) + 1 FROM {table}")[0][0])

    def tables(self) -> dict[str, list[str]]:
        listed = self.rows("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        return {
            name: [row[0] for row in self.rows("SELECT name FROM pragma_table_info(?)", name)] for (name,) in listed
        }

    def size_bytes(self) -> int:
        return int(self.rows("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0])

    @contextmanager
    def migrating(self) -> Iterator["Connection"]:
        from sqlalchemy import StaticPool, create_engine

        engine = create_engine("sqlite://", creator=lambda: self._connection, poolclass=StaticPool)
        with self._in_turn():
            self._connection.executescript(f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA journal_mode = WAL;")
            with engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection

    def read_ahead(self, query: str, *values: Any) -> None:
        """Bring rows into the system's cache. A disk serves eight reads at once nearly as fast as one.

        That is wasted on rows that are there already, so it is done only while the process is reading from disk.
        """
        *others, keys = values
        if not self._address or len(keys) < _LEAST_KEYS_TO_READ_AHEAD:
            return
        before_bytes, self._read_bytes = self._read_bytes, 512 * resource.getrusage(resource.RUSAGE_SELF).ru_inblock
        if self._read_bytes - before_bytes < _LEAST_COLD_SHARE * len(keys) * _PAGE_BYTES:
            return
        with self._in_turn():
            self._scouts = self._scouts or [self._beside("ro") for _ in range(_SCOUTS)]
            shares = (_in_dialect(query, (*others, keys[start::_SCOUTS])) for start in range(_SCOUTS))
            list(self._threads.map(lambda scout, share: scout.execute(*share).fetchall(), self._scouts, shares))

    def admit_readers(self) -> None:
        self.run("PRAGMA journal_mode = WAL")

    def checkpoint(self) -> None:
        """A fault here is not raised: it loses nothing, and the next commit meets it too."""
        if self._address and (self._copying is None or self._copying.done()):
            self._copying = self._threads.submit(self._copy_log)

    def _copy_log(self) -> None:
        """Copy most of it beside the writer, and the rest in turn: the log starts over only once all is copied."""
        with closing(self._beside("ro")) as reader, closing(self._beside("rw")) as copier:
            copier.execute("PRAGMA synchronous = FULL")
            for turn in (nullcontext(), self._lock):
                with turn:
                    # Before 3.51.3, a log that started over just as a checkpoint began could lose pages: the
                    # "WAL-reset bug". An open read holds off the one or the other.
                    reader.executescript("BEGIN; SELECT count(*) FROM sqlite_schema;")
                    copier.execute("PRAGMA wal_checkpoint(PASSIVE)")
                    reader.rollback()

    def _beside(self, mode: str) -> sqlite3.Connection:
        return sqlite3.connect(f"{self._address}?mode={mode}", uri=True, check_same_thread=False)

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            passing = getattr(error, "sqlite_errorcode", 0) & 0xFF in _PASSING
            kind = StoreUnavailableError if passing else StoreError
            raise kind(f"Cannot use the store {self.name}: {error}.") from error


def _in_dialect(query: str, values: Sequence[object]) -> tuple[str, list[object]]:
    bound = [json.dumps(each) if isinstance(each, list) else each for each in values]
    return query.replace("= ANY(?)", "IN (SELECT value FROM json_each(?))"), bound
