"""Reads a survey's Kafka topics from the offsets that the store holds, and picks up each night's as it appears."""

import logging
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition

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


class Packets(NamedTuple):
    values: list[bytes]
    partitions: list[Partition]
    """Those that the packets came from."""
    partition_row: Ints
    offset: Ints
    arrived_unix_s: Floats
    next_offsets: dict[Partition, int]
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
        offsets: Mapping[Partition, int],
        refresh_s: float,
    ) -> None:
        """Unless `since` says otherwise, the nights that count are those from the eve of the `first_run`."""
        try:
            self._consumer = Consumer({"group.id": "skysieve", **_TUNING, **properties, **_NEEDED, "logger": logger})
        except KafkaException as error:
            raise SkysieveError(f"Bad Kafka setting for the input: {error.args[0].str()}") from None
        self._patterns, self._first_run, self._since, self._refresh_s = patterns, first_run, since, refresh_s
        self._next_offsets = dict(offsets)
        self._assigned: set[Partition] = set()
        self._finder = ThreadPoolExecutor(1)  # since a slow cluster must not hold up a batch
        self._finding: Future[tuple[list[str], list[Partition]]] | None = None
        self._next_refresh_s = 0.0
        self._moved: set[Partition] = set()
        self._paused = False
        self.connected: bool | None = None
        self._expired = 0

    def close(self) -> None:
        self._finder.shutdown()
        self._consumer.close()

    def poll(self, batch_size: int) -> Packets:
        """Return a batch as soon as it is full, or after a short wait. The caller must commit it or stop."""
        self._refresh()
        messages: list[Message] = []
        values: list[bytes] = []
        deadline_s, size_bytes = time.monotonic() + BATCH_WAIT_S, 0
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
        next_offsets, expired = {each: self._next_offsets[each] for each in (*rows, *self._moved)}, self._expired
        self._moved, self._expired = set(), 0
        return Packets(values, list(rows), partition_row, offset, arrived_unix_s, next_offsets, expired)

    def pause(self, paused: bool) -> None:
        if paused != self._paused:
            self._paused = paused
            (self._consumer.pause if paused else self._consumer.resume)(self._consumer.assignment())

    def lags(self) -> dict[Partition, int | None]:
        """Return how many records wait in each partition, or None where that is not known yet."""
        lags: dict[Partition, int | None] = {}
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
            logger.warning("Cannot reach the input cluster: %s", error.args[0].str())
            self.connected = False
            return
        if not found and not self.connected:
            logger.info("Waiting for one of these topics to appear: %s", ", ".join(names[-4:]))
        self.connected = True
        if done := [each for each, lag in self.lags().items() if each[0] not in names and lag == 0]:
            self._consumer.incremental_unassign([TopicPartition(*each) for each in done])
            self._assigned.difference_update(done)
        if new := sorted(set(found) - self._assigned):
            logger.info("Reading %s", ", ".join(dict.fromkeys(topic for topic, _ in new)))
            self._assign(new)

    def _assign(self, partitions: list[Partition]) -> None:
        starts = [TopicPartition(*each, self._next_offsets.get(each, OFFSET_BEGINNING)) for each in partitions]
        self._consumer.incremental_assign(starts)
        self._assigned.update(partitions)
        if self._paused:
            self._consumer.pause(starts)

    def _find_partitions(self) -> tuple[list[str], list[Partition]]:
        today = datetime.now(UTC).date()
        first_night = self._since or max(self._first_run - timedelta(1), today - timedelta(RESUMED_NIGHTS))
        names = topic_names(self._patterns, first_night, today)
        topics = self._consumer.list_topics(timeout=_TIMEOUT_S).topics
        return names, [(name, number) for name in names if name in topics for number in topics[name].partitions]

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
        """Go on from the oldest record there is: the stored offset has expired, or the topic was made anew."""
        self._consumer.incremental_unassign([TopicPartition(*partition)])
        self._assigned.discard(partition)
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
