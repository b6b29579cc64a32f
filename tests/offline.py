"""The broker without Kafka, and the command line without a process."""

import io
from collections import defaultdict

import fastavro
import numpy as np
from click.testing import CliRunner

from skysieve.broker.ledger import FIRST_RUN
from skysieve.broker.outbox import unpack
from skysieve.broker.pipeline import Pipeline
from skysieve.broker.settings import Settings
from skysieve.broker.store import Store
from skysieve.broker.worker import Worker
from skysieve.cli import main
from skysieve.consumers.adapter import Decoder
from skysieve.consumers.bookmarks import UNREAD, Bookmark, Move
from skysieve.consumers.kafka import Packets
from skysieve.consumers.ztf import ZtfAdapter
from skysieve.schemas.alerts import DeadLetter
from skysieve.schemas.encoding import as_containers

NOW_MJD = 61_400.0


def decode(packets):
    return Decoder(ZtfAdapter()).packets(packets, lambda row, cause: DeadLetter(str(row), cause, packets[row]), NOW_MJD)


class Handed:
    """A source whose next batch is these records."""

    paused = False

    def __init__(self, store, stream, records):
        start = store.bookmarks(stream, [stream]).get(partition := (stream, 0), UNREAD)
        offsets = max(start.next_offset, 0) + np.arange(len(records))
        moves = {partition: Move(start, Bookmark(int(offsets[-1]) + 1, ""))}
        self._batch = Packets(list(records), [partition], offsets * 0, offsets, offsets * np.nan, moves, 0)

    def poll(self, *_):
        return self._batch


class Bench:
    """A worker on a store. `topics` holds all that it would have published, as fastavro reads it."""

    def __init__(self, catalogs=None, path=None, stamp_budget_mb=100, classes=None, **thresholds):
        self.store = Store(path)
        self.store.meta(FIRST_RUN, "2026-01-01")
        settings = Settings(catalogs=catalogs, classes=classes or {}, ztf={"decisions": thresholds})
        self.worker = Worker(self.store, Pipeline.from_settings(settings), stamp_budget_mb)
        self.topics = defaultdict(list)

    def feed(self, *packets):
        """Commit one batch, and return the messages that it adds to `scored`."""
        self.worker.commit(decode(packets))
        return self.drain()

    def routes(self, *packets):
        return [message["route"] for message in self.feed(*packets)]

    def drain(self):
        before = len(self.topics["scored"])
        while parcels := self.store.oldest_parcels(np.inf):
            for parcel in parcels.values():
                for topic, _, parts, schema, _ in unpack(parcel)[0]:
                    values = as_containers(parts, schema)
                    self.topics[topic] += [next(fastavro.reader(io.BytesIO(value))) for value in values]
            self.store.dequeue(list(parcels))
        return self.topics["scored"][before:]


def skysieve(*arguments, fails=False):
    """Return what the command printed. A traceback fails the test."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.output
