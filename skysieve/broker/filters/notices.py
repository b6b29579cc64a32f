"""Gravitational-wave notices from a Kafka topic, such as GCN's."""

import logging
from datetime import date
from functools import partial

from skysieve.base.errors import RecordError, SkysieveError
from skysieve.broker.filters.backwards import change_pieces
from skysieve.broker.filters.definitions import Key, Pieces
from skysieve.broker.filters.shelf import sieve_in_force
from skysieve.broker.filters.sieve import accepts
from skysieve.broker.settings import Notices
from skysieve.broker.streaming.intake import RecordIntake
from skysieve.broker.worker import Worker
from skysieve.consumers.kafka import KafkaSource
from skysieve.context.sky_maps import read_notice

logger = logging.getLogger(__name__)
STREAM = "notices"
_REFRESH_S = 5.0


class NoticeIntake(RecordIntake):
    def __init__(self, notices: Notices, worker: Worker, first_run: date) -> None:
        stored = partial(worker.store.bookmarks, STREAM)
        source = KafkaSource(notices.properties(), notices.topics, first_run, None, stored, _REFRESH_S)
        super().__init__(STREAM, source, worker)

    def _apply(self, record: bytes) -> None:
        apply_notice(self.worker, record)


def apply_notice(worker: Worker, record: bytes) -> None:
    """Within a transaction, put its map in force, unless no region wants it or a newer one is held."""
    try:
        notice = read_notice(record)
    except SkysieveError as error:
        raise RecordError(str(error)) from None
    if (sieve := sieve_in_force(worker.store)) is None:
        return
    key, held = Key("notice", notice.name), {key: each for key, each in sieve.maps.items() if key.kind == "notice"}
    wanted = any(accepts(region, notice) for region in sieve.regions.values())
    if notice.issued_mjd >= held[key].issued_mjd if key in held else wanted:
        oldest_mjd = notice.issued_mjd - 2 * max((region.days for region in sieve.regions.values()), default=0)
        expired = [key for key, each in held.items() if each.issued_mjd < oldest_mjd and each.name != notice.name]
        change_pieces(worker, Pieces.of({key: notice.to_bytes()}), expired)
        logger.info("Took in a notice of %s%s", notice.name, "" if len(notice.cells["start"]) else ": retracted")
