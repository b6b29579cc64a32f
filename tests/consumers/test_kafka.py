from datetime import date
from unittest.mock import MagicMock

from confluent_kafka import KafkaError

from skysieve.consumers import kafka
from skysieve.consumers.bookmarks import Bookmark
from skysieve.consumers.nights import Topic


def test_a_gap_that_another_worker_committed_is_not_counted_again(monkeypatch):
    """A real group cannot be made to move a partition at just this moment."""
    consumer, group, nights = MagicMock(), MagicMock(), MagicMock()
    for name, stand_in in dict(Consumer=consumer, Membership=group, Nights=nights).items():
        monkeypatch.setattr(kafka, name, MagicMock(return_value=stand_in))
    nights.open, nights.topics, nights.last_ends = ["in"], {"in": Topic("new", None, {0: 1})}, {"old": {0: 10}}
    stored = {("in", 0): Bookmark(4, "old")}
    source = kafka.KafkaSource({}, ["in"], date(2026, 1, 1), None, lambda _: stored, 1, lambda: False)

    def expired(share, end=None):
        group.share_of.return_value = share
        at_end = MagicMock(topic=lambda: "in", partition=lambda: 0, offset=lambda: end)
        at_end.error.return_value = KafkaError(KafkaError._PARTITION_EOF)
        consumer.consume.return_value = [at_end] if end else []
        return source.poll(10).expired

    assert expired({("in", 0)}, end=1) == 6
    source.rewind()
    assert expired({("in", 0)}) == expired(set()) == 0
    stored["in", 0] = Bookmark(1, "new")
    assert expired({("in", 0)}, end=2) == 0
