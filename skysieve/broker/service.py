"""The running broker: from a survey's Kafka cluster to ours."""

import fcntl
import logging
import secrets
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
from prometheus_client import start_http_server

from skysieve.base.errors import SkysieveError
from skysieve.base.units import mjd_from_unix_s
from skysieve.broker.follow_up import apply_records
from skysieve.broker.ledger import FIRST_RUN
from skysieve.broker.metrics import Readings
from skysieve.broker.pipeline import BROKER_VERSION, Pipeline
from skysieve.broker.publisher import Publisher
from skysieve.broker.settings import Metrics, Settings
from skysieve.broker.store import Progress, Store
from skysieve.broker.topics import FOLLOW_UP_TOPIC
from skysieve.broker.worker import SETTLED_PER_BATCH, Worker
from skysieve.consumers.adapter import Decoder
from skysieve.consumers.kafka import Bookmark, KafkaSource, Packets, Partition
from skysieve.consumers.ztf import ZtfAdapter
from skysieve.schemas.messages import Message

logger = logging.getLogger(__name__)

SETTLE_WHEN_IDLE_S = 5.0
SETTLE_AT_LEAST_EVERY_S = 60.0
CLOCK_MARGIN_DAYS = 1.0
LAST_PUBLISH_S = 8.0
_READINGS_EVERY_S = 0.25
_REPORTS_PER_BATCH = 50


def run(settings: Settings, stop: threading.Event) -> None:
    """Run until `stop` is set. The batch in hand is then committed and published."""
    pipeline = Pipeline.from_settings(settings)
    with _sole_broker(settings.store), Store(settings.store) as store:
        service = Service(settings, Worker(store, pipeline, settings.stamp_budget_mb))
        with _serving_metrics(service.readings, settings.metrics):
            service.run(stop)


def survey_clock_mjd(progress: Mapping[Partition, Progress], lags: Mapping[Partition, int | None]) -> float:
    """Return the time up to which every alert should have been seen. Zero, while that is unknown, settles nothing."""
    behind = [progress.get(each, Progress(0, 0.0)).newest_mjd for each, lag in lags.items() if lag != 0]
    newest_mjd = min(behind) if behind else max((each.newest_mjd for each in progress.values()), default=0.0)
    return max(newest_mjd - CLOCK_MARGIN_DAYS, 0.0) if lags else 0.0


class Service:
    def __init__(self, settings: Settings, worker: Worker) -> None:
        self._settings, self._worker, self._store = settings, worker, worker.store
        self._decoder = Decoder(ZtfAdapter())
        self._survey = self._decoder.adapter.survey.name
        self._store_id = str(self._store.meta("store_id", secrets.token_hex(8)))
        self._first_run = date.fromisoformat(str(self._store.meta(FIRST_RUN, datetime.now(UTC).date().isoformat())))
        self.readings = Readings(self._survey, self._store.counters(), polled_unix_s=time.time())
        self._read_s = self._settled_s = self._busy_s = time.monotonic()

    def run(self, stop: threading.Event) -> None:
        stream, output = self._settings.ztf, self._settings.output
        source = KafkaSource(
            stream.properties(),
            stream.topics,
            self._first_run,
            stream.since,
            self._bookmarks(self._survey),
            stream.refresh_s,
        )
        inbox = [f"{output.prefix}.{FOLLOW_UP_TOPIC}"]
        reports = KafkaSource(
            output.properties(), inbox, self._first_run, None, self._bookmarks(FOLLOW_UP_TOPIC), stream.refresh_s
        )
        publisher = Publisher(self._store, self._store_id, output, self._heartbeat, self.readings.observe_latencies)
        logger.info(
            "Started, with %s and %s",
            self._worker.pipeline.scorer.model.version,
            self._worker.pipeline.catalogs.version,
        )
        with ExitStack() as stack:
            stack.enter_context(closing(source))
            stack.enter_context(closing(reports))
            publisher.start()
            stack.callback(publisher.finish, LAST_PUBLISH_S)
            while not stop.is_set():
                if publisher.failure is not None:
                    raise publisher.failure
                if self._step(source):
                    publisher.wake()
                if time.monotonic() - self._read_s > _READINGS_EVERY_S:
                    self._take_follow_up(reports)
                    self._take_readings(source, publisher)
                    if self.readings.lag < self._settings.batch_size:
                        self._store.checkpoint()
        waiting = self._store.counters().get("backlog", 0)
        logger.info("Stopped%s", f", with {waiting:,} messages kept for the next run" if waiting else "")

    def _bookmarks(self, stream: str) -> dict[Partition, Bookmark]:
        return {
            partition: Bookmark(each.next_offset, each.topic_id)
            for partition, each in self._store.progress(stream).items()
        }

    def _take_follow_up(self, reports: KafkaSource) -> None:
        if not (packets := reports.poll(_REPORTS_PER_BATCH, wait_s=0)).bookmarks:
            return
        progress = {each: Progress(offset, 0.0, topic_id) for each, (offset, topic_id) in packets.bookmarks.items()}
        with self._store.transaction():
            apply_records(
                self._store, self._worker.pipeline, packets.values, packets.dead_letter, mjd_from_unix_s(time.time())
            )
            self._store.save_progress(FOLLOW_UP_TOPIC, progress)

    def _step(self, source: KafkaSource) -> bool:
        """Take one batch, or settle some silent objects, and return whether there is anything to publish."""
        paused = self._store.counters().get("backlog", 0) >= self._settings.output.max_backlog
        if paused != self.readings.paused:
            logger.warning("Intake is paused until the outbox drains" if paused else "Intake has resumed")
        source.pause(paused)
        self.readings.paused = paused
        packets = source.poll(self._settings.batch_size)
        if packets.bookmarks:
            self._commit(packets)
            self._busy_s = time.monotonic()
        if paused:
            return True
        self.readings.polled_unix_s = time.time()
        now_s = time.monotonic()
        idle = now_s - max(self._busy_s, self._settled_s) > SETTLE_WHEN_IDLE_S
        if not (idle or now_s - self._settled_s > SETTLE_AT_LEAST_EVERY_S):
            return bool(packets.values)
        clock_mjd = survey_clock_mjd(self._store.progress(self._survey), source.lags())
        if self._worker.settle_silent(self._survey, clock_mjd) < SETTLED_PER_BATCH:
            self._settled_s = now_s
        return True

    def _commit(self, packets: Packets) -> None:
        self._worker.watch.restart()
        batch = self._decoder.packets(packets.values, packets.dead_letter, mjd_from_unix_s(time.time()))
        newest = np.zeros(len(packets.partitions))
        np.maximum.at(newest, packets.partition_row[batch.source], batch.alerts.mjd)
        newest_mjd = dict(zip(packets.partitions, newest.tolist(), strict=True))
        progress = {
            each: Progress(offset, newest_mjd.get(each, 0.0), topic_id)
            for each, (offset, topic_id) in packets.bookmarks.items()
        }
        self._worker.watch.lap("decode")
        done = self._worker.commit(batch, progress, packets.arrived_unix_s, packets.expired)
        if done.dead_letters:
            first = done.dead_letters[0]
            logger.warning(
                "%d dead letter(s), the first from %s: %r", len(done.dead_letters), first.origin, first.cause
            )

    def _take_readings(self, source: KafkaSource, publisher: Publisher) -> None:
        readings, self._read_s = self.readings, time.monotonic()
        readings.counters, readings.stage_s = self._store.counters(), dict(self._worker.watch.total_s)
        readings.lag = sum(lag or 0 for lag in source.lags().values())
        readings.input_connected, readings.output_connected = bool(source.connected), publisher.connected

    def _heartbeat(self) -> Message:
        newest_mjd = max((each.newest_mjd for each in self._store.progress(self._survey).values()), default=0)
        return {
            "store_id": self._store_id,
            "broker_version": BROKER_VERSION,
            "sent_utc": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "interval_s": self._settings.output.heartbeat_s,
            "input_connected": self.readings.input_connected,
            "intake_idle_s": time.time() - self.readings.polled_unix_s,
            "lag": self.readings.lag,
            "received": self.readings.counters.get(f"received/{self._survey}", 0),
            "newest_alert_mjd": newest_mjd or None,
        }


@contextmanager
def _sole_broker(store: Path) -> Iterator[None]:
    if not store.parent.is_dir():
        raise SkysieveError(f"Cannot keep a store at {store}: the folder {store.parent} does not exist.")
    with Path(f"{store.resolve()}-lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SkysieveError(f"Another broker is running on the store {store}.") from None
        yield


@contextmanager
def _serving_metrics(readings: Readings, metrics: Metrics) -> Iterator[None]:
    try:
        server, _ = start_http_server(metrics.port, metrics.host, readings.registry())
    except OSError as error:
        where = f"{metrics.host}:{metrics.port}"
        raise SkysieveError(
            f"Cannot serve metrics on {where}: {error.strerror}. Choose another --metrics-port."
        ) from None
    logger.info("Metrics are at http://%s:%d/metrics", metrics.host, server.server_port)
    with server:
        try:
            yield
        finally:
            server.shutdown()
