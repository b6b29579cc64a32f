"""Which object an eyeballer sees next."""

import threading
import time
import zlib
from collections.abc import Collection, Iterable, Iterator
from typing import Literal, TypeAlias

import numpy as np
from pydantic import BaseModel, Field

from skysieve.broker import tallies
from skysieve.broker.outbox import FOLLOW_UP_ROUTES
from skysieve.broker.people import audits
from skysieve.review.app import notes
from skysieve.review.app.desk import Cached, Desk
from skysieve.review.app.objects import Key, View, standing_ids, view_of
from skysieve.review.app.voting import referred, tally
from skysieve.review.crowd.choice import worth_asking
from skysieve.schemas.encoding import some_fields
from skysieve.schemas.vocabulary import MISSING, Route

Order: TypeAlias = Literal["rank", "learning"]

TASK = "transients"
MOST_COUNTED = 1000
MOST_AUDITS = 50
HOLD_S = 300.0
WAITING = f"({' OR '.join(f'route = {route:d}' for route in FOLLOW_UP_ROUTES)}) AND verdict = {MISSING}"
"""Spelled as in the store's partial index, or SQLite would not use that."""
UNSETTLED = f"(({WAITING}) OR (route = {Route.WATCH.value} AND verdict = {MISSING}))"
_HELD_PER_SEAT = 3
"""The one whose verdict is being saved, the one on show, and the one fetched ahead."""
_NEWEST_SEARCHED = 5000
_TENTHS = [float(each) for each in range(101)]


class Left(BaseModel):
    recent: int = Field(description=f"Counted up to {MOST_COUNTED}")
    older: int


class Card(BaseModel):
    view: View
    blind: bool = Field(description="The scores are withheld, since it may be an audit of garbage")
    left: Left
    notes: list[notes.Note]
    votes: dict[str, int] = Field(description="If volunteers left it to experts")


class Queue:
    def __init__(self, desk: Desk) -> None:
        self._desk, self._random = desk, np.random.default_rng()
        self._lock, self._held = threading.Lock(), dict[str, tuple[list[Key], float]]()
        self._drawing, self._binned_at_draw = threading.Lock(), dict[str, int]()
        self.telling = Cached(self._most_telling, fresh_s=20)

    def ranked(self, limit: int, survey: str | None = None, recent: bool = True) -> dict[Key, int]:
        """Return waiting objects and their decisions' ids: by their last night's best rank, and then newest first."""
        query = f"""SELECT round(night_rank * 10), newest_mjd, survey, object_id, decision_id {_waiting(recent)}
            ORDER BY round(night_rank * 10) DESC, newest_mjd DESC LIMIT ?"""
        rows = [row for values in self._scopes(survey) for row in self._desk.store.database.rows(query, *values, limit)]
        return {Key(*row[2:4]): row[4] for row in sorted(rows, reverse=True)[:limit]}

    def left(self, survey: str | None = None) -> Left:
        def count(recent: bool) -> int:
            query = f"SELECT count(*) FROM (SELECT 1 {_waiting(recent)} LIMIT {MOST_COUNTED}) AS some_rows"
            counts = (self._desk.store.database.rows(query, *values)[0][0] for values in self._scopes(survey))
            return min(sum(counts), MOST_COUNTED)

        return Left(recent=count(True), older=count(False))

    def next_card(self, seat: str, order: Order, survey: str | None, skip: Collection[Key]) -> Card | None:
        """Hand out an object that nobody else holds. With no `skip`, the seat first lets go of what it held."""
        desk, left = self._desk, self.left(survey)
        with self._lock:
            self._held = {other: held for other, held in self._held.items() if held[1] > time.monotonic()}
            own, _ = self._held.pop(seat, ([], 0.0))
            taken = {*skip, *(key for keys, _ in self._held.values() for key in keys)}
            drawn = (Key(each, name) for each in self._surveys(survey) for name in audits.waiting(desk.store, each))
            audit = [key for key in drawn if key not in taken]
            candidates = self._candidates(order, survey, len(taken) + 1, audit, left)
            key = next((each for each in candidates if each not in taken), None)
            held = [*(own if skip else []), *filter(None, [key])]
            self._held[seat] = held[-_HELD_PER_SEAT:], time.monotonic() + HOLD_S
        if key is None:
            return None
        # As many ordinary objects are shown blind as audits are, so that being blind gives nothing away.
        blind = key in audit or zlib.crc32(key.subject.encode()) < desk.settings.review.audit_share * 2**32
        if left.recent < MOST_COUNTED:
            passed = len(standing_ids(desk.store, skip, WAITING))
            left = Left(recent=max(left.recent + len(audit) - passed, 0), older=left.older)
        votes = tally(desk.store, TASK, key.subject) if key.subject in referred(desk.store, TASK) else {}
        return Card(
            view=view_of(desk, key, blind), blind=blind, left=left, notes=notes.of(desk.store, key), votes=votes
        )

    def draw_audits(self) -> None:
        """Draw a new sample of each survey's garbage, in proportion to its queue, once its last has been judged."""
        store, share = self._desk.store, self._desk.settings.review.audit_share
        with self._drawing:  # a second draw at the same time would double each object's chance
            counters = store.counters()
            for survey in self._desk.surveys():
                binned = counters.get(f"routed/{survey}/{Route.GARBAGE.text}", 0)
                if binned == self._binned_at_draw.get(survey, 0) or audits.waiting(store, survey):
                    continue
                if count := min(int(np.ceil(share * self.left(survey).recent)), MOST_AUDITS):
                    audits.draw(self._desk.writer, survey, count, self._random)
                    self._binned_at_draw[survey] = binned

    def _candidates(self, order: Order, survey: str | None, enough: int, audit: list[Key], left: Left) -> Iterator[Key]:
        def unsettled(keys: Iterable[Key]) -> Iterable[Key]:
            return standing_ids(self._desk.store, (key for key in keys if survey in (None, key.survey)), UNSETTLED)

        self._random.shuffle(audit)
        if self._random.random() < max(
            self._desk.settings.review.audit_share, len(audit) / (len(audit) + left.recent + 1)
        ):
            yield from audit
        yield from unsettled(map(Key.of, referred(self._desk.store, TASK)))
        if order == "learning":
            yield from unsettled(self.telling.get())
        yield from self.ranked(enough, survey)
        yield from audit
        yield from self.ranked(enough, survey, recent=False)

    def _most_telling(self) -> list[Key]:
        """Return the queue's objects and the newest in `watch`, those that the scorers are least sure of first."""
        store = self._desk.store
        watched = store.database.rows(
            f"""SELECT decision_id FROM objects WHERE latest_id > (SELECT max(latest_id) FROM objects) - ?
            AND route = {Route.WATCH.value} AND verdict = {MISSING} LIMIT {MOST_COUNTED}""",
            _NEWEST_SEARCHED,
        )
        ids = [*self.ranked(MOST_COUNTED).values(), *(row[0] for row in watched)]
        found = store.decisions(np.array(ids, np.int64), some_fields("survey", "object_id", "real", "galactic"))
        best = np.argsort(-worth_asking(found["real"], found["galactic"]), kind="stable")[: MOST_COUNTED // 2]
        return list(map(Key, found["survey"][best], found["object_id"][best]))

    def _scopes(self, only: str | None) -> Iterator[tuple[str, list[float], float]]:
        for survey in self._surveys(only):
            yield survey, _TENTHS, tallies.newest_mjd(self._desk.store, survey) - self._desk.settings.review.recent_days

    def _surveys(self, only: str | None) -> list[str]:
        return [survey for survey in self._desk.surveys() if only in (None, survey)]


def _waiting(recent: bool) -> str:
    """Naming every rank lets the index skip the objects of each that lie on the other side of the date."""
    return f"""FROM objects WHERE {WAITING} AND survey = ? AND round(night_rank * 10) = ANY(?)
        AND newest_mjd {">=" if recent else "<"} ?"""
