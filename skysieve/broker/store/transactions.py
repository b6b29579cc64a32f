"""What all parts of a store share: transactions, counters, and the schemas of stored Avro values."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_random

from skysieve.broker.store.database import ConflictError, Database

Result = TypeVar("Result")


class Transactions:
    def __init__(self, database: Database) -> None:
        self.database, self._thread = database, threading.local()

    @contextmanager
    def transaction(self, writing: bool = True) -> Iterator[None]:
        """See `Database.transaction`. Counters are written last and in order, since every writer needs their locks."""
        outer: Counter[str] | None = getattr(self._thread, "increments", None)
        increments = self._thread.increments = Counter[str]()
        try:
            with self.database.transaction(writing):
                yield
                if outer is None and increments:
                    self.database.run_each(
                        """INSERT INTO counters VALUES (?, ?)
                        ON CONFLICT (name) DO UPDATE SET value = counters.value + excluded.value""",
                        sorted(item for item in increments.items() if item[1]),
                    )
            if outer is not None:
                outer.update(increments)
        finally:
            self._thread.increments = outer

    def atomically(self, work: Callable[[], Result]) -> Result:
        """Run `work` in a transaction, and again from the start if another writer changed what it had read."""
        redoing = Retrying(
            retry=retry_if_exception_type(ConflictError),
            stop=stop_after_attempt(1 if self._in_transaction else 20),
            wait=wait_random(0, 0.02),
            reraise=True,
        )

        def attempt() -> Result:
            with self.transaction():
                return work()

        return redoing(attempt)

    @property
    def _in_transaction(self) -> bool:
        return getattr(self._thread, "increments", None) is not None

    def meta(self, name: str, first_value: str | None = None) -> str | None:
        """Return the value kept under a name, storing `first_value` if there is none yet."""
        if first_value is not None:
            self.database.run("INSERT INTO meta VALUES (?, ?) ON CONFLICT DO NOTHING", name, first_value)
        return next((value for (value,) in self.database.rows("SELECT value FROM meta WHERE name = ?", name)), None)

    def counters(self) -> dict[str, int]:
        return dict(self.database.rows("SELECT name, value FROM counters"))

    def count(self, increments: Mapping[str, int]) -> None:
        """Add to counters, as the transaction ends."""
        if self._in_transaction:
            self._thread.increments.update(increments)
        else:
            self.atomically(lambda: self.count(increments))

    def _schema_id(self, schema: str) -> int:
        known = self.database.rows("SELECT id FROM schemas WHERE json = ?", schema)
        return int((known or self.database.rows("INSERT INTO schemas (json) VALUES (?) RETURNING id", schema))[0][0])

    def _schema(self, schema_id: int) -> str:
        return str(self.database.rows("SELECT json FROM schemas WHERE id = ?", schema_id)[0][0])
