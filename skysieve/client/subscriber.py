"""The one way in which skysieve's topics are read."""

import logging
import math
import time
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from skysieve.base.errors import SkysieveError
from skysieve.base.logins import with_safe_login
from skysieve.client.alert import Alert
from skysieve.client.login import explained_login
from skysieve.client.positions import (
    TIMEOUT_S,
    Moment,
    Partition,
    as_list,
    offsets_at,
    partitions_of,
    short_name,
    timestamp_ms,
)
from skysieve.client.records import alert_of

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)

_POLL_S, _STALL_S = 0.05, 60.0
_TUNING = {
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 100,
    "auto.commit.interval.ms": 1000,
    "session.timeout.ms": 10_000,  # how long a subscriber that crashed keeps its share of the group's partitions
    "max.poll.interval.ms": 3_600_000,  # how long the handling of one alert or batch may take
}
_GUARANTEES = {
    "isolation.level": "read_committed",
    "enable.auto.offset.store": False,
    "auto.offset.reset": "earliest",
    "enable.partition.eof": True,
    "group.protocol": "classic",
    "partition.assignment.strategy": "cooperative-sticky",
}
_REFUSALS = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)
_PARTITION_MOVED = (
    KafkaError._STATE,
    KafkaError._NO_OFFSET,
    KafkaError._ASSIGNMENT_LOST,
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.UNKNOWN_MEMBER_ID,
)


class Subscriber:
    """Reads committed alerts. With a `group`, each is handled at least once, across restarts and crashes.

    An alert counts as handled when the next one is asked for, or on `commit()`. So one whose handling raised, or was
    left by `break`, comes again in the next loop or the next run.
    """

    topics: dict[str, str]
    """For each topic as it was named, the `topic` of its alerts."""

    def __init__(
        self,
        topics: str | Sequence[str],
        bootstrap: str = "127.0.0.1:9092",
        *,
        group: str | None = None,
        start: Moment = "earliest",
        stop: Moment | None = None,
        idle_s: float | None = None,
        objects: Collection[str] | None = None,
        prefix: str = "skysieve",
        kafka: Mapping[str, Any] = {},
    ) -> None:
        """Connect, and check that the topics exist.

        `group` names the position that Kafka keeps; its subscribers share the alerts. With none, nothing is kept.
        `start` is where to begin if there is no position yet. Reading ends at `stop` or at the present end, whichever
        is sooner, or when no alert has come for `idle_s`; by default, never. `objects` keeps only these object ids.
        `kafka` holds librdkafka properties. A password goes by TLS and SCRAM unless they say otherwise.
        """
        self._group, self._idle_s = group, math.inf if idle_s is None else idle_s
        start_ms, stop_ms = timestamp_ms(start), None if stop is None else timestamp_ms(stop)
        self._keys = None if objects is None else {name.encode() for name in _listed(objects)}
        self._handed_out: dict[Partition, int] = {}
        self._first_unhandled: dict[Partition, int] = {}
        self._behind: set[Partition] = set()
        self._bounded = stop is not None or idle_s is not None
        self._assigned = self._interrupted = False
        properties = {
            "bootstrap.servers": bootstrap,
            "error_cb": (faults := deque[KafkaError](maxlen=20)).append,
            **_TUNING,
            **with_safe_login(kafka),
            **_GUARANTEES,
            "logger": logger,
        }
        self._bootstrap = properties["bootstrap.servers"]
        try:
            # librdkafka wants a group's name even where none is joined.
            self._consumer = Consumer(properties | {"group.id": group or "skysieve", "enable.auto.commit": bool(group)})
        except KafkaException as error:
            raise SkysieveError(f"Bad Kafka setting: {error.args[0].str()}") from None
        try:
            with self._explained():
                with explained_login(self._consumer, properties, faults):
                    names, partitions = partitions_of(self._consumer, _listed(topics), prefix)
                self._short_names = {name: short_name(name, prefix) for name in names.values()}
                self.topics = {given: self._short_names[name] for given, name in names.items()}
                self._ends = None if stop_ms is None else offsets_at(self._consumer, partitions, stop_ms)
                self._starts = offsets_at(self._consumer, partitions, start_ms)
                if group:
                    self._consumer.subscribe(
                        list(self._short_names), on_assign=self._on_assign, on_revoke=self._on_revoke
                    )
                else:
                    self._assign(self._starts)
        except BaseException:
            self._consumer.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Alert]:
        self._rewind()
        while (alert := self._next()) is not None:
            yield alert
            self._mark_handled()

    def batches(self, size: int = 1000, wait_s: float = 1.0) -> Iterator[list[Alert]]:
        """Yield up to `size` alerts at a time. A batch is closed `wait_s` after its first alert came."""
        self._rewind()
        while (alert := self._next()) is not None:
            batch, deadline_s = [alert], time.monotonic() + wait_s
            while len(batch) < size and (alert := self._next(deadline_s)) is not None:
                batch.append(alert)
            yield batch
            self._mark_handled()

    def frames(self, size: int = 1000, wait_s: float = 1.0) -> Iterator["pd.DataFrame"]:
        """Yield the same batches as pandas frames, with a row for each alert and a column for each field."""
        from skysieve.client.frames import to_frame

        return map(to_frame, self.batches(size, wait_s))

    def commit(self) -> None:
        """Count all that was handed out as handled, and return once Kafka has the position."""
        self._mark_handled()
        if self._group:
            with self._explained(ignoring=_PARTITION_MOVED):
                self._consumer.commit(asynchronous=False)

    def interrupt(self) -> None:
        """End the reading after the alert in hand. A signal handler or another thread may call this."""
        self._interrupted = True

    def close(self) -> None:
        """Commit what was handled, and leave the group."""
        self._consumer.close()

    def _next(self, deadline_s: float = math.inf) -> Alert | None:
        heard_s = time.monotonic()
        while not self._interrupted and (now_s := time.monotonic()) < deadline_s:
            caught_up = self._assigned and not self._behind
            if caught_up and self._ends is not None:
                break
            if (record := self._consumer.poll(_POLL_S)) is None:
                if caught_up and now_s - heard_s >= self._idle_s:
                    break
                # A reading that is meant to end must neither hang nor pass for complete.
                if not caught_up and self._bounded and now_s - heard_s > _STALL_S:
                    raise self._error(KafkaError(KafkaError._TIMED_OUT, f"no answer for {_STALL_S:.0f} s"))
            elif (fault := record.error()) is not None:
                self._on_fault(fault, record)
            elif (alert := self._take(record)) is not None:
                return alert
            else:
                heard_s = now_s
        return None

    def _take(self, record: Any) -> Alert | None:
        partition, offset = (record.topic(), record.partition()), record.offset()
        if self._ends is not None and offset + 1 >= (end := self._ends.get(partition, 0)):
            self._catch_up(partition)
            if offset >= end:
                return None
        self._first_unhandled.setdefault(partition, offset)
        wanted = self._keys is None or record.key() in self._keys
        alert = self._alert_of(record) if wanted else None
        self._handed_out[partition] = offset + 1
        return alert

    def _alert_of(self, record: Any) -> Alert | None:
        return alert_of(record, self._short_names[record.topic()])

    def _on_fault(self, fault: KafkaError, record: Any) -> None:
        if fault.code() == KafkaError._PARTITION_EOF:
            self._catch_up((record.topic(), record.partition()))
        elif fault.code() == KafkaError.GROUP_AUTHORIZATION_FAILED and not self._group:
            pass  # librdkafka looks for the group's coordinator, though it has no use for it
        elif fault.fatal() or fault.code() in _REFUSALS:
            raise self._error(fault)
        else:
            logger.warning(fault.str())

    def _catch_up(self, partition: Partition) -> None:
        self._behind.discard(partition)
        if self._ends is not None:
            self._consumer.pause([TopicPartition(*partition)])

    def _mark_handled(self) -> None:
        if self._group and self._handed_out:
            with self._explained(ignoring=_PARTITION_MOVED):
                self._consumer.store_offsets(offsets=as_list(self._handed_out))
        self._handed_out.clear()
        self._first_unhandled.clear()

    def _rewind(self) -> None:
        """Go back to what an earlier loop left unhandled."""
        again = self._first_unhandled
        self._first_unhandled, self._handed_out = {}, {}
        if again:
            with self._explained():
                self._consumer.resume(as_list(again))
                self._consumer.incremental_unassign(as_list(again))
                self._assign(again)

    def _assign(self, offsets: dict[Partition, int]) -> None:
        self._consumer.incremental_assign(as_list(offsets))
        self._behind.update(offsets)
        self._assigned = True

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        with self._explained():
            kept = consumer.committed(partitions, TIMEOUT_S) if partitions else []
        offsets = {(each.topic, each.partition): each.offset for each in kept}
        # A partition that was added since the start is new as a whole.
        starts = {each: self._starts.get(each, 0) for each, offset in offsets.items() if offset < 0}
        self._assign(offsets | starts)
        if starts:  # else `latest` would mean a later moment on the next run, and alerts in between would be lost
            with self._explained(ignoring=_PARTITION_MOVED):
                consumer.commit(offsets=as_list(starts), asynchronous=False)

    def _on_revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        consumer.resume(partitions)  # a pause would outlast the assignment
        for each in partitions:
            partition = each.topic, each.partition
            self._handed_out.pop(partition, None)
            self._first_unhandled.pop(partition, None)
            self._behind.discard(partition)
        self._assigned = False  # a new assignment always follows, if only an empty one

    @contextmanager
    def _explained(self, ignoring: Collection[int] = ()) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            if error.args[0].code() not in ignoring:
                raise self._error(error.args[0]) from None

    def _error(self, fault: KafkaError) -> SkysieveError:
        group = f" as the group {self._group}" if self._group else ""
        return SkysieveError(f"Cannot read from Kafka at {self._bootstrap}{group}: {fault.str()}")


def _listed(names: str | Collection[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
