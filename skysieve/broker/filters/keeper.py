"""Keeps the store's filters in step with the filter file and with gravitational-wave notices."""

import logging
import time
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from skysieve.broker.filters import shelf
from skysieve.broker.filters.definitions import Key
from skysieve.broker.settings import Settings
from skysieve.broker.streaming.intake import Intake
from skysieve.broker.streaming.watched import Watched
from skysieve.broker.worker import Worker

if TYPE_CHECKING:
    from skysieve.broker.filters.sieve import Sieve

logger = logging.getLogger(__name__)
_NOTICES_AT_ONCE = 20
IN_FLIGHT_S = 15.0
"""By then, every batch that another worker began under the old maps is committed."""


class Keeper:
    """A worker's filter file takes the place of the store's filters when it starts, and whenever the file changes.

    A worker with no file runs the store's, so that a forgotten flag costs no team its alerts.
    """

    def __init__(self, settings: Settings, worker: Worker, first_run: date) -> None:
        self._settings, self._worker, self._store, self._first_run = settings, worker, worker.store, first_run
        self._installed: Sieve | None = None
        self._notices: Intake | None = None
        self.watched = _watched(settings.filters) if settings.filters else None
        if self.watched is None and (names := shelf.stored_pieces(self._store).names("filter")):
            logger.info("No filter file is set, so the store's filters stay in force: %s", ", ".join(names))
        self._swept = self._noticed = shelf.sieve_in_force(self._store) if self._store.database.shared else None
        self._noticed_s = 0.0
        self.switched_off = 0
        """How many filters were, at the last look."""
        self._follow_file()

    def __enter__(self) -> Self:
        if self.watched:
            self.watched.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        if self.watched:
            self.watched.__exit__()
        if self._notices:
            self._notices.close()

    @property
    def stale(self) -> bool:
        return self.watched is not None and self.watched.stale

    def follow(self, leading: bool) -> bool:
        """Follow the file and, if this worker holds the lease, the maps. Return whether there may be more to do."""
        self._follow_file()
        sieve = shelf.sieve_in_force(self._store)
        self.switched_off = len(sieve.faults) if sieve else 0
        if leading and self._store.database.shared:
            self._sweep_again(sieve)
        return leading and self._take_notices(sieve)

    def _follow_file(self) -> None:
        if self.watched is None or (sieve := self.watched.current) is self._installed:
            return
        from skysieve.broker.filters.backwards import change_pieces

        def install() -> None:
            gone = [key for key in self._held() if key not in sieve.pieces.digests]
            change_pieces(self._worker, sieve.pieces, gone)

        self._store.atomically(install)
        self._installed = sieve
        logger.info("Filters in force: %s", ", ".join(each.name for each in sieve.filters) or "none")
        for name, cause in sieve.faults.items():
            logger.error("The filter %s is switched off: %s", name, cause)

    def _sweep_again(self, sieve: "Sieve | None") -> None:
        """Alerts that other workers had in hand as a map came met neither that map nor its match backwards."""
        if sieve is not self._noticed:
            self._noticed, self._noticed_s = sieve, time.monotonic()
        if sieve is not self._swept and time.monotonic() - self._noticed_s >= IN_FLIGHT_S:
            from skysieve.broker.filters.backwards import match_backwards

            self._store.atomically(lambda: match_backwards(self._worker, self._swept))
            self._swept = sieve

    def _take_notices(self, sieve: "Sieve | None") -> bool:
        """Nothing connects to their cluster until a region asks for them."""
        if sieve is None or not any(region.notices for region in sieve.regions.values()):
            return False
        from skysieve.broker.filters.notices import NoticeIntake

        self._notices = self._notices or NoticeIntake(self._settings.notices, self._worker, self._first_run)
        return self._notices.take(_NOTICES_AT_ONCE, wait_s=0)

    def _held(self) -> list[Key]:
        """Notices outlast any file, since their topic is not read twice."""
        return [key for key in shelf.stored_pieces(self._store).digests if key.kind != "notice"]


def _watched(file: Path) -> "Watched[Sieve]":
    from skysieve.broker.filters.file import files_named, read_filter_file
    from skysieve.broker.filters.sieve import Sieve

    return Watched("filters", partial(files_named, file), lambda: Sieve.of(read_filter_file(file)))
