"""What every part of the app works with."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from skysieve.base.errors import SkysieveError
from skysieve.broker.settings import Settings, Thresholds
from skysieve.broker.store import Store
from skysieve.review.app.accounts import Role

Value = TypeVar("Value")

_SLOW_S = 0.1
LINE_PATTERN = r"^[^\x00-\x1f]*$"
"""Text with no control characters. PostgreSQL's cannot hold a NUL."""


class Person(NamedTuple):
    name: str
    role: Role
    seat: str
    """Tells browsers apart, even without sign-in."""
    signed_in: bool


@dataclass(frozen=True)
class Desk:
    settings: Settings
    store: Store
    """For reading. In SQLite a write may wait for the broker's batch, and no page should wait with it."""
    writer: Store

    def limits(self, survey: str) -> Thresholds:
        return self.settings.stream(survey).decisions

    def surveys(self) -> list[str]:
        """Return those with alerts in the store, the busiest first."""
        counters = self.store.counters()
        received = {name.split("/")[1]: count for name, count in counters.items() if name.startswith("received/")}
        return sorted((name for name in received if counters.get(f"outcome/{name}/scored")), key=lambda n: -received[n])


class Cached(Generic[Value]):
    """A value that is worked out again once it is stale.

    If that is slow, it is done behind the requests, which get the old value, and for no more than a tenth of the time.
    """

    def __init__(self, work_out: Callable[[], Value], fresh_s: float) -> None:
        self._work_out, self._fresh_s, self._lock = work_out, fresh_s, threading.Lock()
        self._stale_s = self._rested_s = 0.0

    def get(self) -> Value:
        with self._lock:
            if time.monotonic() >= max(self._stale_s, self._rested_s):
                if self._rested_s:
                    self._rested_s = math.inf
                    threading.Thread(target=self._renew_behind, daemon=True).start()
                else:
                    self._renew()
            return self._value

    def expire(self) -> None:
        self._stale_s = 0.0

    def _renew_behind(self) -> None:
        with suppress(SkysieveError):
            self._renew()

    def _renew(self) -> None:
        start_s = time.monotonic()
        self._stale_s = start_s + self._fresh_s
        try:
            self._value = self._work_out()
        except BaseException:
            self._stale_s = self._rested_s = 0.0  # so the next request tries itself, and is told what is wrong
            raise
        took_s = time.monotonic() - start_s
        self._rested_s = start_s + 10 * took_s if took_s > _SLOW_S else 0.0
