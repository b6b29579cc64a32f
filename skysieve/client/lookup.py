"""Finds objects by name on a topic."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

from confluent_kafka import murmur2

from skysieve.client.alert import Alert
from skysieve.client.positions import Moment, Partition, offsets_at, timestamp_ms
from skysieve.client.subscriber import Subscriber

_Records: TypeAlias = dict[tuple[str, int, bytes], list[Any]]
"""By topic, partition and key, oldest first."""
_LOOK_BACK = [timedelta(hours=each) for each in (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128)]


def find(names: Sequence[str], topics: str | Sequence[str] = "scored", **connection: Any) -> list[Alert]:
    """Return the newest message of each object named, as `object_id` or `survey:object_id`, that the topics still hold.

    Kafka has no index by name, so this reads back from the present, in growing steps, until it has them all.
    `connection` is what `Subscriber` takes: `bootstrap`, `prefix` and `kafka`.
    """
    names, found = [names] if isinstance(names, str) else names, dict[str, Alert]()
    if not (wanted := set(names)):
        return []
    with _Search(wanted, topics, **connection) as search:
        for records in search.steps():
            for name, alert in search.matches(records, wanted):
                found[name] = max(found.get(name, alert), alert, key=_recency)
            if not (wanted := {name for name in names if name not in found or found[name].late}):
                break
    return [found[name] for name in names if name in found]


class _Search(Subscriber):
    """Gathers some objects' records and decodes few of them, since one object may have thousands, and long ones."""

    def __init__(self, names: set[str], topics: str | Sequence[str], **connection: Any) -> None:
        self._ids = {name.partition(":")[2] or name for name in names}
        self._records: _Records = defaultdict(list)
        super().__init__(topics, start="latest", stop="latest", objects=names | self._ids, **connection)

    def steps(self) -> Iterator[_Records]:
        """Read back through the partitions that the broker sends these objects to, and then through the others.

        The others hold them only if the topic has been given more partitions since, or is a copy. Of several topics,
        that may be so of the one with the newest message, so all their partitions are read together.
        """
        now, present = datetime.now(UTC), self._starts
        homes = {murmur2(each.encode(), len(present)) for each in self._ids}
        own = [each for each in present if each[1] in homes or len(self._short_names) > 1]
        moments: list[Moment] = [*(now - each for each in _LOOK_BACK), "earliest"]
        for partitions in filter(None, (own, [each for each in present if each not in own])):
            self._ends = present
            for moment in moments:
                with self._explained():
                    starts = offsets_at(self._consumer, partitions, timestamp_ms(moment))
                    self._assign(starts)
                    self._next()
                    self._consumer.resume(assigned := self._consumer.assignment())
                    self._consumer.incremental_unassign(assigned)
                yield self._records
                self._ends, self._records = starts, defaultdict(list)

    def matches(self, records: _Records, names: set[str]) -> Iterator[tuple[str, Alert]]:
        """Yield each name's messages, from the last in a partition back to one that is not late."""
        for (_, _, key), held in records.items():
            wanted = {name for name in names if key.decode() in (name, name.partition(":")[2])}
            while wanted and held:
                if (alert := super()._alert_of(held.pop())) is not None:
                    named = wanted & {alert.name, alert.object_id}
                    yield from ((name, alert) for name in named)
                    wanted -= set() if alert.late else named

    def _alert_of(self, record: Any) -> None:
        self._records[record.topic(), record.partition(), record.key()].append(record)

    def _assign(self, offsets: dict[Partition, int]) -> None:
        super()._assign({each: offset for each, offset in offsets.items() if offset < (self._ends or {})[each]})


def newest_of_each(alerts: Iterable[Alert]) -> list[Alert]:
    """Return the message that stands for each object."""
    newest: dict[str, Alert] = {}
    for alert in alerts:
        newest[alert.name] = max(newest.get(alert.name, alert), alert, key=_recency)
    return list(newest.values())


def _recency(alert: Alert) -> tuple[bool, int, bool]:
    """A late alert knows only the points up to its own time. An object may leave one topic as it enters another."""
    return not alert.late, alert.revision, not alert.withdrawn
