"""One stream coming in: its source, and how a batch of it is committed."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import partial

import numpy as np

from skysieve.base.errors import NOT_THE_RECORDS_FAULT, RecordError, UnavailableError, stage_failure
from skysieve.base.units import mjd_from_unix_s
from skysieve.broker.follow_up import apply_record
from skysieve.broker.ledger import Ledger
from skysieve.broker.science.drift import Drift
from skysieve.broker.settings import Output
from skysieve.broker.store import OvertakenError, Progress, Store, StoreError
from skysieve.broker.streaming.sources import Source
from skysieve.broker.topics import FOLLOW_UP_TOPIC
from skysieve.broker.worker import SETTLED_PER_BATCH, Worker
from skysieve.consumers.adapter import Decoder
from skysieve.consumers.bookmarks import Partition
from skysieve.consumers.kafka import KafkaSource, Packets
from skysieve.schemas.alerts import DeadLetter

logger = logging.getLogger(__name__)

SETTLE_WHEN_IDLE_S = 5.0
SETTLE_AT_LEAST_EVERY_S = 60.0
CLOCK_MARGIN_DAYS = 1.0
_RETRY_S = 2.0


def survey_clock_mjd(progress: Mapping[Partition, Progress], lags: Mapping[Partition, int | None]) -> float:
    """Return the time up to which every alert should have been seen. Zero, while that is unknown, settles nothing."""
    behind = [progress.get(each, Progress(0, 0.0)).newest_mjd for each, lag in lags.items() if lag != 0]
    newest_mjd = min(behind) if behind else max((each.newest_mjd for each in progress.values()), default=0.0)
    return max(newest_mjd - CLOCK_MARGIN_DAYS, 0.0) if lags else 0.0


def apply_singly(
    store: Store, apply: Callable[[bytes], None], records: Sequence[bytes], as_letter: Callable[[int, str], DeadLetter]
) -> list[DeadLetter]:
    """Apply records in turn, within a transaction. One that fails is undone and returned, and so stops nothing."""
    letters = []
    for index, record in enumerate(records):
        try:
            with store.transaction():
                apply(record)
        except RecordError as error:
            letters.append(as_letter(index, str(error)))
        except NOT_THE_RECORDS_FAULT:
            raise
        except Exception as error:
            letters.append(as_letter(index, stage_failure(error)))
            logger.exception("A stage failed on %s", letters[-1].origin)
    return letters


class Intake(ABC):
    def __init__(self, name: str, source: Source, worker: Worker) -> None:
        self.name, self.source, self.worker = name, source, worker
        self._retry_at_s = 0.0
        self.polled_unix_s = time.time()
        """When it last asked for records and was free to take them."""

    def close(self) -> None:
        self.source.close()

    def take(self, batch_size: int, wait_s: float) -> bool:
        """Commit a batch, if there is one. A batch that cannot be committed is read again, from the store's offsets."""
        if time.monotonic() < self._retry_at_s:
            time.sleep(wait_s)
            return False
        try:
            if (packets := self.source.poll(batch_size, wait_s)).moves:
                self._report(self._commit(packets))
            if not self.source.paused:
                self.polled_unix_s = time.time()
            return bool(packets.moves)
        except UnavailableError as error:
            self.source.rewind()
            if isinstance(error, StoreError):
                raise
            if isinstance(error, OvertakenError):
                logger.info("Dropped a batch: %s", error)
            else:
                logger.warning("Intake of %s waits: %s", self.name, error)
                self._retry_at_s = time.monotonic() + _RETRY_S
            return False

    @abstractmethod
    def _commit(self, packets: Packets) -> list[DeadLetter]:
        """In one transaction, `_claim` the records, apply them, and keep as dead letters those that fail."""

    def _claim(self, packets: Packets, newest_mjd: Mapping[Partition, float] = {}) -> None:
        self.worker.store.move_bookmarks(self.name, packets.moves, newest_mjd)
        self.worker.store.count({f"expired/{self.name}": packets.expired})

    def _report(self, letters: list[DeadLetter]) -> None:
        if letters:
            logger.warning(
                "%d dead letter(s), the first from %s: %r", len(letters), letters[0].origin, letters[0].cause
            )


class AlertIntake(Intake):
    def __init__(self, decoder: Decoder, source: Source, worker: Worker, drift: Drift) -> None:
        super().__init__(decoder.adapter.survey.name, source, worker)
        self._decoder, self._drift = decoder, drift
        self._settled_s = self._busy_s = time.monotonic()

    def take(self, batch_size: int, wait_s: float) -> bool:
        return super().take(max(batch_size // self._decoder.adapter.alerts_per_packet, 1), wait_s)

    def settle(self) -> None:
        """Settle some silent objects, if the stream is idle or it has been put off for long."""
        now_s = time.monotonic()
        idle = now_s - max(self._busy_s, self._settled_s) > SETTLE_WHEN_IDLE_S
        if idle or now_s - self._settled_s > SETTLE_AT_LEAST_EVERY_S:
            clock_mjd = survey_clock_mjd(self.worker.store.progress(self.name), self.source.lags())
            if self.worker.settle_silent(self.name, clock_mjd) < SETTLED_PER_BATCH:
                self._settled_s = now_s

    def _commit(self, packets: Packets) -> list[DeadLetter]:
        self.worker.watch.restart()
        batch = self._decoder.packets(packets.values, packets.dead_letter, mjd_from_unix_s(time.time()))
        newest = np.zeros(len(packets.partitions))
        np.maximum.at(newest, packets.partition_row[batch.source], batch.alerts.mjd)
        newest_mjd = dict(zip(packets.partitions, newest.tolist(), strict=True))
        self.worker.watch.lap("decode")
        done = self.worker.commit(batch, packets.arrived_unix_s, partial(self._claim, packets, newest_mjd))
        self._busy_s = time.monotonic()
        card = self.worker.pipeline.of(self.name).scorer.model.card
        for _, judged in done.parts:
            self._drift.observe(self.name, card.reference if self.name in card.surveys else None, judged)
        return done.dead_letters


class RecordIntake(Intake):
    """A slow stream, whose records are applied one at a time."""

    def _commit(self, packets: Packets) -> list[DeadLetter]:
        def claim_and_apply() -> list[DeadLetter]:
            self._claim(packets)
            letters = apply_singly(self.worker.store, self._apply, packets.values, packets.dead_letter)
            self._keep(self.name, letters)
            return letters

        return self.worker.store.atomically(claim_and_apply)

    @abstractmethod
    def _apply(self, record: bytes) -> None:
        """Raise `RecordError` to refuse it."""

    def _keep(self, stream: str, letters: list[DeadLetter]) -> None:
        Ledger(self.worker.store, self.worker.pipeline.limits, self.worker.watch).record_dead_letters(stream, letters)


class ReportIntake(RecordIntake):
    """Observers' reports, from the output cluster."""

    def __init__(self, output: Output, worker: Worker, first_run: date, refresh_s: float) -> None:
        stored, inbox = partial(worker.store.bookmarks, FOLLOW_UP_TOPIC), [f"{output.prefix}.{FOLLOW_UP_TOPIC}"]
        source = KafkaSource(output.properties(), inbox, first_run, None, stored, refresh_s)
        super().__init__(FOLLOW_UP_TOPIC, source, worker)

    def _apply(self, record: bytes) -> None:
        apply_record(self.worker.store, self.worker.pipeline, mjd_from_unix_s(time.time()), record)

    def _keep(self, stream: str, letters: list[DeadLetter]) -> None:
        survey = self.worker.pipeline.survey.name  # a faulty report may name none
        super()._keep(survey, letters)
        self.worker.store.count({f"reports/{survey}/dead_letter": len(letters)})
