import time
from contextlib import closing
from datetime import date
from unittest.mock import MagicMock

from confluent_kafka import KafkaError

from skysieve.consumers import kafka as module
from skysieve.consumers.bookmarks import Bookmark
from skysieve.consumers.nights import Topic
from tests.running import produce


def test_a_gap_is_left_to_the_worker_that_has_the_partition_now(monkeypatch):
    """A real group cannot be made to move a partition at just this moment."""
    consumer, group, nights = MagicMock(), MagicMock(), MagicMock()
    for name, stand_in in dict(Consumer=consumer, Membership=group, Nights=nights).items():
        monkeypatch.setattr(module, name, MagicMock(return_value=stand_in))
    nights.open, nights.topics, nights.last_ends = ["in"], {"in": Topic("new", None, {0: 1})}, {"old": {0: 10}}
    stored = {("in", 0): Bookmark(4, "old")}
    source = module.KafkaSource({}, ["in"], date(2026, 1, 1), None, lambda _: stored, 1, lambda: False)

    def expired(share, end=None, code=KafkaError._PARTITION_EOF):
        group.share_of.return_value = share
        at_end = MagicMock(topic=lambda: "in", partition=lambda: 0, offset=lambda: end)
        at_end.error.return_value = KafkaError(code)
        consumer.consume.return_value = [at_end] if end else []
        return source.poll(10).expired

    assert expired({("in", 0)}, end=1) == 6
    source.rewind()
    assert expired({("in", 0)}) == expired(set()) == 0
    stored["in", 0] = Bookmark(1, "new")
    assert expired({("in", 0)}, end=2) == 0
    assert expired(set(), end=2, code=KafkaError._AUTO_OFFSET_RESET) == 0


def test_a_partition_that_falls_silent_is_opened_anew_and_a_paused_one_is_not(kafka, monkeypatch, caplog):
    kafka.create_topic("silent")
    stored, properties, started_s = {}, {"bootstrap.servers": kafka.bootstrap}, time.monotonic()

    def read(seconds):
        deadline_s = time.monotonic() + seconds
        while not (packets := source.poll(10)).values and time.monotonic() < deadline_s:
            pass
        stored.update({partition: move.end for partition, move in packets.moves.items()})
        return packets.values

    with closing(module.KafkaSource(properties, ["silent"], date(2026, 1, 1), None, lambda _: stored, 0.1)) as source:
        produce(kafka, "silent", [b"first"])
        assert read(30) == [b"first"]
        source._consumer.pause(source._consumer.assignment())  # as if by a fault of its own
        produce(kafka, "silent", [b"second"])
        monkeypatch.setattr(module, "STALLED_S", 0.3)
        source.pause(True)
        assert (read(1.5), "opened anew" in caplog.text) == ([], False)
        source.pause(False)
        values = []
        while "opened anew" not in caplog.text:
            assert not values
            assert time.monotonic() < started_s + 60
            values = read(0)
        monkeypatch.undo()
        assert (values or read(30)) == [b"second"]
