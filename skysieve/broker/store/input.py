"""How far each partition has been read, and the records that could not be scored."""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from skysieve.base.errors import UnavailableError
from skysieve.broker.store.transactions import Transactions
from skysieve.consumers.bookmarks import Bookmark, Move, Partition
from skysieve.schemas.alerts import DeadLetter


class OvertakenError(UnavailableError):
    """Another worker has moved a partition's offset, so the batch that began at the old one must be dropped."""


class Progress(NamedTuple):
    """How far a partition has been read."""

    next_offset: int
    newest_mjd: float


class InputTables(Transactions):
    def add_dead_letters(self, survey: str, letters: Sequence[DeadLetter]) -> None:
        if letters:
            rows = ((survey, *letter, time.time()) for letter in letters)
            self.database.insert_rows("dead_letters", ["survey", "origin", "cause", "payload", "received_unix_s"], rows)

    def progress(self, stream: str) -> dict[Partition, Progress]:
        query = "SELECT topic, partition, next_offset, newest_mjd FROM offsets WHERE survey = ?"
        return {(topic, partition): Progress(*rest) for topic, partition, *rest in self.database.rows(query, stream)}

    def bookmarks(self, stream: str, topics: list[str]) -> dict[Partition, Bookmark]:
        query = "SELECT topic, partition, next_offset, topic_id FROM offsets WHERE survey = ? AND topic = ANY(?)"
        rows = self.database.rows(query, stream, topics)
        return {(topic, partition): Bookmark(*rest) for topic, partition, *rest in rows}

    def move_bookmarks(
        self, stream: str, moves: Mapping[Partition, Move], newest_mjd: Mapping[Partition, float] = {}
    ) -> None:
        """Move each from where its batch began. However many workers read some records, only one can commit them."""
        statement = """INSERT INTO offsets (survey, topic, partition, newest_mjd, next_offset, topic_id)
            VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (survey, topic, partition) DO UPDATE
            SET next_offset = excluded.next_offset, topic_id = excluded.topic_id,
                newest_mjd = greatest(offsets.newest_mjd, excluded.newest_mjd)
            WHERE offsets.next_offset = ? AND offsets.topic_id = ? RETURNING 1"""
        for partition, (start, end) in sorted(moves.items()):
            if not self.database.rows(statement, stream, *partition, newest_mjd.get(partition, 0.0), *end, *start):
                raise OvertakenError("{}[{}] has been read by another worker.".format(*partition))
