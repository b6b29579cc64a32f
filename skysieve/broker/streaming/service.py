"""A running worker: from the surveys' Kafka clusters to ours."""

import gc
import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial

from skysieve.base.errors import UnavailableError
from skysieve.broker.filters.keeper import Keeper
from skysieve.broker.ledger import FIRST_RUN
from skysieve.broker.operations import health
from skysieve.broker.operations.metrics import Readings
from skysieve.broker.pipeline import BROKER_VERSION
from skysieve.broker.publisher import Publisher
from skysieve.broker.remembered import remember
from skysieve.broker.science.drift import Drift
from skysieve.broker.science.reported import GarbageSweep
from skysieve.broker.settings import Settings
from skysieve.broker.store import Store
from skysieve.broker.store.locking import sole_broker
from skysieve.broker.store.migrations import format_of
from skysieve.broker.streaming.intake import AlertIntake, ReportIntake
from skysieve.broker.streaming.lease import Lease
from skysieve.broker.streaming.retention import prune
from skysieve.broker.streaming.sources import open_source
from skysieve.broker.streaming.swapping import Swapped
from skysieve.broker.surveys import decoder
from skysieve.broker.worker import Worker
from skysieve.consumers.kafka import BATCH_WAIT_S
from skysieve.schemas.messages import Message

logger = logging.getLogger(__name__)

STORE_ID = "store_id"
LAST_PUBLISH_S = 8.0
_REPORTS_PER_BATCH = 50
_STORE_RETRY_S = 0.5
_STORE_STEADY_S = 3.0
"""On a full disk, the turns between two failed batches go well, since they write nothing."""


def run(settings: Settings, stop: threading.Event) -> None:
    """Run until `stop` is set. The batch in hand is then committed and published."""
    with Swapped(settings) as swapped, sole_broker(settings.store), Store(settings.store) as store:
        service = Service(settings, Worker(store, swapped.current, settings.stamp_budget_mb), swapped)
        with health.serving(service.readings, settings.metrics):
            remember(store, settings)
            gc.freeze()  # so that no batch waits for a search of all that was imported
            service.run(stop)


@dataclass
class Chore:
    """Done between batches, so each run must be brief. One that returns True has more to do, and is not put off."""

    every_s: float
    do: Callable[[], bool | None]
    by_every_worker: bool = False
    """Otherwise only by the one that holds the lease."""
    due_s: float = 0.0

    def do_if_due(self) -> None:
        if time.monotonic() >= self.due_s:
            self.due_s = 0.0 if self.do() else time.monotonic() + self.every_s


def _free_old_cycles() -> None:
    """Those that outlived a turn, such as another thread's."""
    gc.collect()


class Service:
    def __init__(self, settings: Settings, worker: Worker, swapped: Swapped | None = None) -> None:
        self._settings, self._worker, self._store = settings, worker, worker.store
        self._store_id = str(self._store.meta(STORE_ID, secrets.token_hex(8)))
        first_run = date.fromisoformat(str(self._store.meta(FIRST_RUN, datetime.now(UTC).date().isoformat())))
        self._store_failed_s = 0.0
        self._lease, drift = Lease(self._store), Drift()
        self._intakes = [
            AlertIntake(
                decoder(survey, settings),
                open_source(survey, stream, self._store, self._store_id, first_run, lambda: self._lease.held),
                worker,
                drift,
            )
            for survey, stream in settings.streams.items()
        ]
        self._reports = ReportIntake(settings.output, worker, first_run, settings.ztf.refresh_s)
        self._filters = Keeper(settings, worker, first_run)
        self.readings = Readings([each.name for each in self._intakes], self._store.counters())
        sweep = GarbageSweep(self.readings.surveys)
        self.readings.add(drift, sweep)
        self._publisher = Publisher(
            self._store, self._store_id, self._lease, settings.output, self._heartbeat, self.readings.observe_latencies
        )
        self._chores = [
            Chore(0.25, self._take_readings, by_every_worker=True),
            Chore(1, self._store.checkpoint),
            Chore(5, self._check_format, by_every_worker=True),
            Chore(0.25, partial(self._reports.take, _REPORTS_PER_BATCH, wait_s=0)),
            Chore(0.25, self._follow_filters, by_every_worker=True),
            Chore(0, self._settle),
            Chore(0.25, lambda: sweep.step(self._store, worker.pipeline.catalogs)),
            Chore(60, lambda: prune(self._store, settings.retention, time.time())),
            Chore(60, _free_old_cycles, by_every_worker=True),
        ]
        if swapped:
            self._chores.append(Chore(0.25, partial(self._swap, swapped), by_every_worker=True))

    def run(self, stop: threading.Event) -> None:
        pipeline = self._worker.pipeline
        logger.info(
            "Started on %s for %s, with %s and %s",
            self._store.name,
            ", ".join(self.readings.surveys),
            pipeline.models_version,
            pipeline.catalogs.version,
        )
        with ExitStack() as stack:
            stack.enter_context(self._filters)
            self._lease.start()
            self._publisher.start()
            stack.enter_context(closing(self._lease))
            stack.callback(self._publisher.finish, LAST_PUBLISH_S)
            for intake in (self._reports, *self._intakes):
                stack.enter_context(closing(intake))
            while not stop.is_set():
                if self._publisher.failure is not None:
                    raise self._publisher.failure
                self._turn_or_wait(stop)
                # A failed batch is held by its error's traceback, in a cycle. Python times its own searches by the
                # number of objects, not their size, and would let hundreds of batches pile up.
                gc.collect(generation=1)
                self.readings.polled_unix_s = time.time()
        waiting = self.readings.store_connected and self._store.backlog()
        logger.info("Stopped%s", f", with {waiting:,} messages left in the outbox" if waiting else "")

    def _turn_or_wait(self, stop: threading.Event) -> None:
        try:
            self._turn()
        except UnavailableError as error:
            if self.readings.store_connected:
                logger.error("%s Intake waits until it can", error)
            self.readings.store_connected, self._store_failed_s = False, time.monotonic()
            stop.wait(_STORE_RETRY_S)
        else:
            if not self.readings.store_connected and time.monotonic() - self._store_failed_s > _STORE_STEADY_S:
                logger.info("The store answers again")
                self.readings.store_connected = True

    def _turn(self) -> None:
        """Take a batch from each survey, and do the chores that are due."""
        # A pause lasts until half the outbox has gone, so that it does not come and go with each batch.
        paused = self._store.backlog() >= self._settings.output.max_backlog / (2 if self.readings.paused else 1)
        if paused != self.readings.paused:
            logger.warning("Intake is paused until the outbox drains" if paused else "Intake has resumed")
        self.readings.paused = paused
        for intake in self._intakes:
            intake.source.pause(paused)
            if intake.take(self._settings.batch_size, BATCH_WAIT_S / len(self._intakes)):
                self._publisher.wake()
        for chore in self._chores:
            if chore.by_every_worker or self._lease.held:
                chore.do_if_due()

    def _settle(self) -> None:
        for intake in [] if self.readings.paused else self._intakes:
            intake.settle()

    def _swap(self, swapped: Swapped) -> None:
        self.readings.stale_inputs.update(swapped.stale)
        if (pipeline := swapped.current) is not self._worker.pipeline:
            self._worker.pipeline = pipeline
            logger.info("Now scoring with %s and %s", pipeline.models_version, pipeline.catalogs.version)

    def _follow_filters(self) -> bool:
        more = self._filters.follow(self._lease.held)
        self.readings.filters_off = self._filters.switched_off
        self.readings.stale_inputs["filters"] = self._filters.stale
        return more

    def _check_format(self) -> None:
        """Stop if a worker of a newer release has migrated the store."""
        format_of(self._store.database)

    def _take_readings(self) -> None:
        readings = self.readings
        readings.counters, readings.stage_s = self._store.counters(), dict(self._worker.watch.total_s)
        readings.lag = {each.name: sum(filter(None, each.source.lags().values())) for each in self._intakes}
        readings.input_connected = {each.name: each.source.connected for each in self._intakes}
        readings.publishing = self._lease.held
        readings.output_connected = self._lease.held and self._publisher.connected

    def _heartbeat(self) -> Message:
        readings = self.readings
        times = [each.newest_mjd for survey in readings.surveys for each in self._store.progress(survey).values()]
        return {
            "store_id": self._store_id,
            "broker_version": BROKER_VERSION,
            "sent_utc": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "interval_s": self._settings.output.heartbeat_s,
            "input_connected": all(each.source.connected for each in self._intakes),
            "intake_idle_s": time.time() - min(each.polled_unix_s for each in self._intakes),
            "lag": sum(readings.lag.values()),
            "received": sum(readings.counters.get(f"received/{survey}", 0) for survey in readings.surveys),
            "newest_alert_mjd": max(times, default=0) or None,
        }
