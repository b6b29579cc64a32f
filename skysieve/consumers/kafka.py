"""Reads a survey's Kafka topics from the offsets that the store holds."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition

from skysieve.base.arrays import Floats, Ints
from skysieve.base.errors import SkysieveError
from skysieve.consumers.adapter import MAX_BATCH_BYTES
from skysieve.consumers.bookmarks import UNREAD, Bookmark, Move, Partition
from skysieve.consumers.group import Membership
from skysieve.consumers.nights import TIMEOUT_S, Nights, Stored
from skysieve.schemas.alerts import DeadLetter

logger = logging.getLogger(__name__)

BATCH_WAIT_S = 0.02
STALLED_S = 90.0
"""librdkafka can stop fetching a partition without a word, as after a change of leader. Then a new client is made.
This is longer than its own time limit on a request, so that a slow link is not taken for that."""
_MESSAGES_PER_CALL = 200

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
    moves: dict[Partition, Move]
    """What to store with this batch. If there are none, there is nothing to commit."""
    expired: int
    """Records that were lost upstream since the last batch."""

    def dead_letter(self, index: int, cause: str) -> DeadLetter:
        topic, partition = self.partitions[self.partition_row[index]]
        return DeadLetter(f"{topic}[{partition}]@{self.offset[index]}", cause, self.values[index])


class KafkaSource:
    def __init__(
        self,
        properties: Mapping[str, Any],
        patterns: Sequence[str],
        first_run: date,
        since: date | None,
        stored: Stored,
        refresh_s: float,
        leading: Callable[[], bool] | None = None,
    ) -> None:
        """With `leading`, share the partitions in a consumer group. Until it deals them, the leader reads them all."""
        named = {"group.id": "skysieve", **properties}
        self._properties = {**_TUNING, **named, **_NEEDED, "logger": logger}
        try:
            self._consumer = Consumer(self._properties)
            self._membership = Membership(named) if leading else None
            self._nights = Nights(properties, patterns, first_run, since, stored, refresh_s)
        except KafkaException as error:
            raise SkysieveError(f"Bad Kafka setting for the input: {error.args[0].str()}") from None
        self._stored, self._first_run, self._leading = stored, first_run, leading
        self._reading: dict[Partition, Move] = {}
        """From the stored bookmark to the place that has been read to."""
        self._topic_ids: dict[str, str] = {}
        self.paused = False
        self._expired: Counter[Partition] = Counter()
        self._silent_since_s: dict[Partition, float] = {}
        """Of the partitions that are known to have records waiting, and give none."""

    @property
    def connected(self) -> bool:
        return self._nights.connected

    def close(self) -> None:
        if self._membership:
            self._membership.close()
        self._nights.close()
        self._consumer.close()

    def poll(self, batch_size: int, wait_s: float = BATCH_WAIT_S) -> Packets:
        """Return a batch as soon as it is full, or after a short wait. The caller must commit it or `rewind`."""
        self._follow_assignment()
        values: list[bytes] = []
        places: list[tuple[int, int | None, int]] = []
        rows: dict[Partition, int] = {}
        reached: dict[Partition, int] = {}
        deadline_s, size_bytes = time.monotonic() + wait_s, 0
        if self.paused:
            time.sleep(wait_s)
        while has_room := not self.paused and len(values) < batch_size and size_bytes < MAX_BATCH_BYTES:
            wanted = min(_MESSAGES_PER_CALL, batch_size - len(values))
            got = self._consumer.consume(wanted, max(deadline_s - time.monotonic(), 0.002))
            for message in got:
                partition, offset = (message.topic() or "", message.partition() or 0), message.offset() or 0
                if (error := message.error()) is not None:
                    self._handle(error, message, partition, reached)
                    continue
                values.append(value := message.value() or b"")
                places.append((rows.setdefault(partition, len(rows)), offset, message.timestamp()[1]))
                size_bytes += len(value)
                reached[partition] = offset + 1
            if len(got) < wanted:
                break
        partition_row, offsets, arrived_ms = np.array(places, np.int64).reshape(-1, 3).T
        arrived_unix_s = np.where(arrived_ms > 0, arrived_ms / 1000, np.nan)
        moves = self._moves(reached)
        self._note_silence(self._reading.keys() - reached.keys() if has_room and self.connected else ())
        expired = sum(self._expired.pop(each, 0) for each in moves)
        return Packets(values, list(rows), partition_row, offsets, arrived_unix_s, moves, expired)

    def rewind(self) -> None:
        """Forget what was read since the last commit. The next poll starts from the store's offsets."""
        self._drop(list(self._reading))
        self._nights.be_patient()

    def pause(self, paused: bool) -> None:
        """Take no records. The client stops by itself when its queue is full: its own pause can fail to end."""
        self.paused = paused
        if paused:
            self._nights.be_patient()

    def lags(self) -> dict[Partition, int | None]:
        """Return how many records wait in each partition, whichever worker reads it, or None if that is not known."""
        stored, lags = self._stored(list(self._nights.topics)), dict[Partition, int | None]()
        for name, topic in self._nights.topics.items():
            for number, end in topic.ends.items():
                if (partition := (name, number)) in self._reading:
                    _, fetched_end = self._consumer.get_watermark_offsets(TopicPartition(*partition), cached=True)
                    end = max(fetched_end, end or 0) if fetched_end >= 0 else end
                start = topic.next_offset(stored.get(partition, UNREAD)) or 0
                lags[partition] = None if end is None else max(end - start, 0)
        return lags

    def _moves(self, reached: Mapping[Partition, int]) -> dict[Partition, Move]:
        moves = {}
        for partition, offset in reached.items():
            start, (_, topic_id) = self._reading[partition]
            if (end := Bookmark(offset, topic_id)) != start:
                moves[partition], self._reading[partition] = Move(start, end), Move(end, end)
        return moves

    def _note_silence(self, silent: Iterable[Partition]) -> None:
        ends = {(name, each): end for name, topic in self._nights.topics.items() for each, end in topic.ends.items()}
        waiting = (each for each in silent if max(self._reading[each].end.next_offset, 0) < (ends.get(each) or 0))
        self._silent_since_s = {each: self._silent_since_s.get(each, time.monotonic()) for each in waiting}

    def _follow_assignment(self) -> None:
        nights = self._nights
        nights.refresh()
        wanted = {(name, each) for name in nights.open for each in nights.topics[name].ends}
        if self._membership and self._leading:
            share = self._membership.share_of(nights.open)
            if self._membership.dealt or not self._leading():
                wanted &= share
        self._drop([each for each in self._reading if each not in wanted])
        if stalled := [
            each for each, since_s in self._silent_since_s.items() if time.monotonic() - since_s > STALLED_S
        ]:
            logger.warning("%s[%d] has records but gives none, so it is opened anew", *stalled[0])
        # The client would wait for ever for a topic made anew to reach the old one's leader epoch.
        if stalled or any(self._topic_ids.setdefault(name, each.id) != each.id for name, each in nights.topics.items()):
            self._consumer.close()
            self._consumer, self._reading, self._silent_since_s = Consumer(self._properties), {}, {}
            self._topic_ids = {name: topic.id for name, topic in nights.topics.items()}
        if new := sorted(wanted - self._reading.keys()):
            stored = self._stored(list({name for name, _ in new}))
            self._assign({each: self._opening_move(each, stored.get(each, UNREAD)) for each in new})
            logger.info("Reading %s", ", ".join("{}[{}]".format(*each) for each in new))

    def _opening_move(self, partition: Partition, stored: Bookmark) -> Move:
        topic = self._nights.topics[partition[0]]
        del self._expired[partition]  # a gap from an earlier turn here is found again, or another worker counted it
        if (offset := topic.next_offset(stored)) is None:
            # What a night has lost since the broker first ran is a gap. What was gone before then is not.
            offset = 0 if topic.night and topic.night > self._first_run else OFFSET_BEGINNING
        elif offset != stored.next_offset:
            logger.error("%s[%d] has been made anew, so it is read from its start", *partition)
            last_end = self._nights.last_ends.get(stored.topic_id, {}).get(partition[1]) or 0
            self._expired[partition] = max(last_end - stored.next_offset, 0)
        return Move(stored, Bookmark(offset, topic.id))

    def _assign(self, moves: Mapping[Partition, Move]) -> None:
        starts = [TopicPartition(*each, move.end.next_offset) for each, move in moves.items()]
        self._consumer.incremental_assign(starts)
        self._reading |= moves

    def _drop(self, partitions: Iterable[Partition]) -> None:
        if dropped := [TopicPartition(*each) for each in partitions if self._reading.pop(each, None)]:
            self._consumer.incremental_unassign(dropped)

    def _handle(self, error: KafkaError, message: Message, partition: Partition, reached: dict[Partition, int]) -> None:
        if error.fatal():
            raise SkysieveError(f"The input cluster failed: {error.str()}")
        still_read = partition in self._reading  # an error can wait in the client's queue until it has moved away
        if error.code() == KafkaError._PARTITION_EOF and still_read:  # transactions leave offsets that no record has
            reached[partition] = message.offset() or 0
        elif error.code() == KafkaError._AUTO_OFFSET_RESET and still_read:
            self._start_again(partition, reached)
        else:
            logger.warning("From the input cluster: %s", error.str())

    def _start_again(self, partition: Partition, reached: dict[Partition, int]) -> None:
        """Go on from the oldest record there is, since the offset asked for is not in the log."""
        start, end = self._reading[partition]
        asked = reached.get(partition, end.next_offset)
        try:
            oldest, newest = self._consumer.get_watermark_offsets(TopicPartition(*partition), timeout=TIMEOUT_S)
            made_anew = asked > newest and self._nights.is_made_anew(partition[0])
        except (KafkaException, TypeError):
            oldest = asked  # which fails again, and so comes back here
        else:
            if made_anew:  # the next refresh starts on the new topic
                return
            expired = max(oldest - asked, 0) if asked >= 0 else 0
            logger.error("%s[%d] now starts at offset %d: %d records expired unread", *partition, oldest, expired)
            self._expired[partition] += expired
            reached[partition] = oldest
        self._drop([partition])
        self._assign({partition: Move(start, Bookmark(oldest, end.topic_id))})
