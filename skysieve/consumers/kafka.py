"""Reads a survey's Kafka topics from the offsets that the store holds, and picks up each night's as it appears."""

import logging
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient

from skysieve.base.arrays import Floats, Ints
from skysieve.base.errors import SkysieveError
from skysieve.consumers.adapter import MAX_BATCH_BYTES
from skysieve.schemas.alerts import DeadLetter

logger = logging.getLogger(__name__)
Partition: TypeAlias = tuple[str, int]

BATCH_WAIT_S = 0.02
RESUMED_NIGHTS = 14
"""How far back a broker that was stopped catches up. ZTF keeps about seven."""
_MESSAGES_PER_CALL = 200
_TIMEOUT_S = 3.0
_SILENT_TOPIC_S = 10.0

_TUNING = {
    "fetch.queue.backoff.ms": 10,  # the default second's rest would cap the rate near 1,400 packets a second
    "fetch.wait.max.ms": 100,
    "fetch.max.bytes": 4 * 2**20,  # larger buffers are mapped afresh for each fetch
    "queued.max.messages.kbytes": MAX_BATCH_BYTES // 1000,  # so that the next batch comes while this one is scored
}
_NEEDED = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",  # so that alerts which expired unread are counted
}


class Bookmark(NamedTuple):
    next_offset: int
    topic_id: str
    """An offset means nothing in another topic of the same name."""


class _Topic(NamedTuple):
    id: str
    partitions: list[Partition]


class Packets(NamedTuple):
    values: list[bytes]
    partitions: list[Partition]
    """Those that the packets came from."""
    partition_row: Ints
    offset: Ints
    arrived_unix_s: Floats
    bookmarks: dict[Partition, Bookmark]
    """Where to resume once this batch is safe, for each partition that has moved."""
    expired: int
    """Records that were lost upstream since the last batch."""

    def dead_letter(self, index: int, cause: str) -> DeadLetter:
        topic, partition = self.partitions[self.partition_row[index]]
        return DeadLetter(f"{topic}[{partition}]@{self.offset[index]}", cause, self.values[index])


def topic_names(patterns: Sequence[str], first_night: date, today: date) -> list[str]:
    """Spell out each night's topic. A pattern would also gather hundreds that expired long ago."""
    nights = [first_night + timedelta(days) for days in range((today - first_night).days + 2)]
    nightly = (pattern.replace("{date}", f"{night:%Y%m%d}") for night in nights for pattern in patterns)
    return list(dict.fromkeys([*(pattern for pattern in patterns if "{date}" not in pattern), *nightly]))


class KafkaSource:
    def __init__(
        self,
        properties: Mapping[str, Any],
        patterns: Sequence[str],
        first_run: date,
        since: date | None,
        bookmarks: Mapping[Partition, Bookmark],
        refresh_s: float,
    ) -> None:
        """Unless `since` says otherwise, the nights that count are those from the eve of the `first_run`."""
        try:
            self._consumer = Consumer({"group.id": "skysieve", **_TUNING, **properties, **_NEEDED, "logger": logger})
            self._admin = AdminClient({**properties, "log_level": 0})  # the consumer reports the same faults
        except KafkaException as error:
            raise SkysieveError(f"Bad Kafka setting for the input: {error.args[0].str()}") from None
        self._patterns, self._first_run, self._since, self._refresh_s = patterns, first_run, since, refresh_s
        self._next_offsets = {partition: each.next_offset for partition, each in bookmarks.items()}
        self._topic_ids = {topic: each.topic_id for (topic, _), each in bookmarks.items()}
        self._waiting: list[list[Partition]] = []
        self._assigned_s = 0.0
        self._assigned: set[Partition] = set()
        self._finder = ThreadPoolExecutor(1)  # since a slow cluster must not hold up a batch
        self._finding: Future[tuple[list[str], dict[str, _Topic]]] | None = None
        self._next_refresh_s = 0.0
        self._moved: set[Partition] = set()
        self._paused = False
        self.connected: bool | None = None
        self._expired = 0

    def close(self) -> None:
        self._finder.shutdown()
        self._consumer.close()

    def poll(self, batch_size: int, wait_s: float = BATCH_WAIT_S) -> Packets:
        """Return a batch as soon as it is full, or after a short wait. The caller must commit it or stop."""
        self._refresh()
        self._open_next_night()
        messages: list[Message] = []
        values: list[bytes] = []
        deadline_s, size_bytes = time.monotonic() + wait_s, 0
        while len(values) < batch_size and size_bytes < MAX_BATCH_BYTES:
            wanted = min(_MESSAGES_PER_CALL, batch_size - len(values))
            got = self._consumer.consume(wanted, max(deadline_s - time.monotonic(), 0.002))
            for message in got:
                if (error := message.error()) is not None:
                    self._handle(error, message)
                    continue
                messages.append(message)
                values.append(value := message.value() or b"")
                size_bytes += len(value)
                self._next_offsets[_partition_of(message)] = (message.offset() or 0) + 1
            if len(got) < wanted:
                break
        rows: dict[Partition, int] = {}
        partition_row = np.array([rows.setdefault(_partition_of(each), len(rows)) for each in messages], np.int64)
        arrived_ms = np.array([message.timestamp()[1] for message in messages], np.float64)
        offset = np.array([message.offset() for message in messages], np.int64)
        arrived_unix_s = np.where(arrived_ms > 0, arrived_ms / 1000, np.nan)
        moved, expired = (*rows, *self._moved), self._expired
        bookmarks = {each: Bookmark(self._next_offsets[each], self._topic_ids[each[0]]) for each in moved}
        self._moved, self._expired = set(), 0
        return Packets(values, list(rows), partition_row, offset, arrived_unix_s, bookmarks, expired)

    def pause(self, paused: bool) -> None:
        if paused != self._paused:
            self._paused = paused
            (self._consumer.pause if paused else self._consumer.resume)(self._consumer.assignment())

    def lags(self) -> dict[Partition, int | None]:
        """Return how many records wait in each partition, or None where that is not known yet."""
        lags: dict[Partition, int | None] = {partition: None for night in self._waiting for partition in night}
        for partition in self._assigned:
            _, end = self._consumer.get_watermark_offsets(TopicPartition(*partition), cached=True)
            position = self._next_offsets.get(partition)
            lags[partition] = None if position is None or end < 0 else max(end - position, 0)
        return lags

    def _refresh(self) -> None:
        if self._finding is None and time.monotonic() >= self._next_refresh_s:
            self._finding = self._finder.submit(self._find_partitions)
        if self._finding is None or not self._finding.done():
            return
        finding, self._finding, self._next_refresh_s = self._finding, None, time.monotonic() + self._refresh_s
        try:
            names, found = finding.result()
        except KafkaException as error:
            logger.warning("Cannot look for %s: %s", self._patterns[0], error.args[0].str())
            self.connected = False
            return
        if not found and not self.connected:
            logger.info("Waiting for one of these topics to appear: %s", ", ".join(names[-4:]))
        self.connected = True
        self._unassign([each for each, lag in self.lags().items() if each[0] not in names and lag == 0])
        self._waiting = []
        for name, topic in found.items():
            if (known_id := self._topic_ids.get(name, "")) and topic.id not in ("", known_id):
                logger.error(
                    "%s is not the topic of that name that was read before, so it is read from its start", name
                )
                self._unassign([each for each in self._assigned if each[0] == name])
                self._next_offsets |= {each: 0 for each in self._next_offsets if each[0] == name}
                self._moved |= {each for each in self._next_offsets if each[0] == name}
            self._topic_ids[name] = topic.id or known_id
            if not (new := [each for each in topic.partitions if each not in self._assigned]):
                continue
            if name in self._patterns or len(new) < len(topic.partitions):
                self._assign(new)
            else:
                self._waiting.append(new)

    def _open_next_night(self) -> None:
        """Read nights in order, or the broker would make its own alerts late. One that never answers is passed by."""
        if not self._waiting:
            return
        lags = [lag for each, lag in self.lags().items() if each in self._assigned and each[0] not in self._patterns]
        if not any(lags) and (None not in lags or time.monotonic() - self._assigned_s > _SILENT_TOPIC_S):
            self._assign(self._waiting.pop(0))

    def _unassign(self, partitions: list[Partition]) -> None:
        if partitions:
            self._consumer.incremental_unassign([TopicPartition(*each) for each in partitions])
            self._assigned.difference_update(partitions)

    def _assign(self, partitions: list[Partition]) -> None:
        starts = [TopicPartition(*each, self._next_offsets.get(each, OFFSET_BEGINNING)) for each in partitions]
        logger.info("Reading %s", partitions[0][0])
        self._consumer.incremental_assign(starts)
        self._assigned_s = time.monotonic()
        self._assigned.update(partitions)
        if self._paused:
            self._consumer.pause(starts)

    def _find_partitions(self) -> tuple[list[str], dict[str, _Topic]]:
        today = datetime.now(UTC).date()
        first_night = self._since or max(self._first_run - timedelta(1), today - timedelta(RESUMED_NIGHTS))
        names = topic_names(self._patterns, first_night, today)
        cluster = self._admin.list_topics(timeout=_TIMEOUT_S)
        ids = {name: "" for name in names if name in cluster.topics and cluster.topics[name].partitions}
        if ids and cluster.controller_id in cluster.brokers:  # librdkafka's in-process cluster has none to ask
            described = self._admin.describe_topics(TopicCollection(list(ids)), request_timeout=_TIMEOUT_S)
            ids = {name: str(described[name].result().topic_id) for name in ids}
        return names, {
            name: _Topic(ids[name], [(name, each) for each in cluster.topics[name].partitions]) for name in ids
        }

    def _handle(self, error: KafkaError, message: Message) -> None:
        if error.code() == KafkaError._PARTITION_EOF:  # transactions leave offsets that no record has
            self._next_offsets[_partition_of(message)] = message.offset() or 0
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            self._start_again(_partition_of(message))
        elif error.fatal():
            raise SkysieveError(f"The input cluster failed: {error.str()}")
        else:
            logger.warning("From the input cluster: %s", error.str())

    def _start_again(self, partition: Partition) -> None:
        """Go on from the oldest record there is, since the stored offset is not in the log."""
        self._unassign([partition])
        try:
            start, _ = self._consumer.get_watermark_offsets(TopicPartition(*partition), timeout=_TIMEOUT_S)
        except (KafkaException, TypeError):
            return  # the next refresh assigns it again
        expired = max(start - self._next_offsets.get(partition, start), 0)
        logger.error("%s[%d] now starts at offset %d: %d records expired unread", *partition, start, expired)
        self._expired += expired
        self._moved.add(partition)
        self._next_offsets[partition] = start
        self._assign([partition])


def _partition_of(message: Message) -> Partition:
    return message.topic() or "", message.partition() or 0
