"""The SQLite file under a store: opening it, and transactions."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from skysieve.base.errors import SkysieveError

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"SkyS")
_BUSY_TIMEOUT_S = 60
_PAGE_BYTES = 8192
_CACHE_MIB = 128
_SCOUTS = 8
_LEAST_KEYS_TO_READ_AHEAD = 200
_CHECKPOINT_PAGES = 25_000
"""Under load, a long log lets a page that changes often be copied to the file only once."""


class StoreError(SkysieveError):
    """The database failed, whatever the alerts were."""


class Database:
    """All threads write through one connection, since a write through a second would empty its cache."""

    def __init__(self, path: Path | None) -> None:
        """With no path, use a temporary file that is gone when closed."""
        self.name = str(path or "the temporary store")
        self._path, self._lock = path, threading.RLock()
        self._scouts: list[sqlite3.Connection] = []
        self._scouting = ThreadPoolExecutor(_SCOUTS)
        with self._errors_named():
            # An absolute path, since SQLite gives names such as `:memory:` a meaning.
            self._connection = sqlite3.connect(
                path.absolute() if path else "", _BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False
            )
            self._check_format()
            self._connection.executescript(f"""
                PRAGMA page_size = {_PAGE_BYTES};
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = FULL;
                PRAGMA secure_delete = OFF;
                PRAGMA cache_size = -{_CACHE_MIB * 1024};
                PRAGMA wal_autocheckpoint = {_CHECKPOINT_PAGES};
            """)
        if not self.rows("PRAGMA user_version")[0][0]:
            self._create()

    def close(self) -> None:
        with self._lock:
            self._scouting.shutdown()
            for connection in (*self._scouts, self._connection):
                connection.close()

    def read_ahead(self, query: str, keys: list[Any], *values: object) -> None:
        """Bring rows into the system's cache. A disk serves eight reads at once nearly as fast as one.

        The query takes a share of the keys as JSON, and then the other values.
        """
        if self._path is None or len(keys) < _LEAST_KEYS_TO_READ_AHEAD:
            return
        with self._lock, self._errors_named():
            address = f"{self._path.absolute().as_uri()}?mode=ro"
            self._scouts = self._scouts or [
                sqlite3.connect(address, uri=True, check_same_thread=False) for _ in range(_SCOUTS)
            ]
            shares = (json.dumps(keys[start::_SCOUTS]) for start in range(_SCOUTS))
            list(
                self._scouting.map(
                    lambda scout, share: scout.execute(query, (share, *values)).fetchall(), self._scouts, shares
                )
            )

    @contextmanager
    def transaction(self, writing: bool = True) -> Iterator[None]:
        """Make all of the block durable, or none of it. Within another transaction, undo just this block."""
        with self._lock, self._errors_named():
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

    def checkpoint(self) -> None:
        """Copy the log to the file now. Done often when there is time, this spares a long stall later."""
        self.run("PRAGMA wal_checkpoint(PASSIVE)")

    def run(self, statement: str, *values: object) -> None:
        self.rows(statement, *values)

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._lock, self._errors_named():
            return self._connection.execute(query, values).fetchall()

    def run_each(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._lock, self._errors_named():
            self._connection.executemany(statement, rows)

    @contextmanager
    def _errors_named(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StoreError(f"Cannot use the store {self.name}: {error}.") from error

    def _check_format(self) -> None:
        application, version, tables = self.rows(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
        )[0]
        if tables and application != _APPLICATION_ID:
            raise StoreError(f"{self.name} is a database, but not a skysieve store.")
        if version > FORMAT:
            raise StoreError(f"{self.name} has format {version}, from a newer skysieve. This one reads up to {FORMAT}.")

    def _create(self) -> None:
        with self.transaction():
            if self.rows("PRAGMA user_version")[0][0]:
                return  # another process has just done it
            for statement in (files(__package__) / "tables.sql").read_text().split(";\n"):
                self.run(statement)
            self.run(f"PRAGMA application_id = {_APPLICATION_ID}")
            self.run(f"PRAGMA user_version = {FORMAT}")
