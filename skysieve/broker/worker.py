"""Takes a decoded batch through the pipeline and commits all that comes of it, in one transaction."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from skysieve.base.arrays import Array, Columns, Floats, Ints, Texts, concat_rows, take_rows
from skysieve.base.errors import NOT_THE_RECORDS_FAULT, stage_failure
from skysieve.broker import positions
from skysieve.broker.decisions import Outcome
from skysieve.broker.ledger import Ledger
from skysieve.broker.pipeline import Judged, Pipeline
from skysieve.broker.revisions import settle
from skysieve.broker.stopwatch import Stopwatch
from skysieve.broker.store import ConflictError, Objects, Store
from skysieve.schemas.alerts import Alerts, DeadLetter, Decoded
from skysieve.schemas.curves import LightCurves
from skysieve.schemas.encoding import HEAD
from skysieve.schemas.vocabulary import Kind

logger = logging.getLogger(__name__)
SETTLED_PER_BATCH = 1000


@dataclass
class Committed:
    """What became of a batch. Each record was scored, was a duplicate or is a dead letter."""

    dead_letters: list[DeadLetter]
    duplicates: int = 0
    decided_before: dict[int, int] = field(default_factory=dict)
    """By alert id, the decisions that the store had already."""
    parts: list[tuple[Ints, Columns]] = field(default_factory=list)
    curves: list[LightCurves] = field(default_factory=list)
    """Those of each part's messages."""

    @property
    def scored(self) -> int:
        return sum(len(rows) for rows, _ in self.parts)

    def table(self, *more: tuple[Ints, Columns]) -> Columns:
        """Return the head of each scored alert's message, in order of arrival."""
        parts = [*self.parts, *more]
        table = concat_rows([HEAD.empty(), *(HEAD.typed(columns) for _, columns in parts)])
        return take_rows(table, np.argsort(np.concatenate([[], *(rows for rows, _ in parts)])))


class Worker:
    def __init__(self, store: Store, pipeline: Pipeline, stamp_budget_mb: float = 0) -> None:
        self.store, self.pipeline, self.watch = store, pipeline, Stopwatch()
        self._stamp_budget_bytes = stamp_budget_mb * 1e6

    def commit(
        self,
        batch: Decoded,
        arrived_unix_s: Floats | None = None,
        move_bookmarks: Callable[[], None] = lambda: None,
        before_commit: Callable[[Committed], None] | None = None,
    ) -> Committed:
        """Make a batch durable. A crash before the transaction ends replays the batch; a crash after it does not."""

        def account(done: Committed) -> None:
            survey = batch.alerts.survey.name
            self._ledger(survey).record_dead_letters(survey, done.dead_letters)
            self.store.count(accounting(batch, done))
            if before_commit:
                before_commit(done)

        return self.transact(batch, arrived_unix_s, move_bookmarks, account)

    def transact(
        self,
        batch: Decoded,
        arrived_unix_s: Floats | None,
        claim: Callable[[], None],
        account: Callable[[Committed], None],
    ) -> Committed:
        """In one transaction, `claim` the batch's records, apply its alerts, and `account` for what became of them."""
        arrived = np.full(len(batch.alerts), np.nan) if arrived_unix_s is None else arrived_unix_s[batch.source]

        def attempt(apply: Callable[[Decoded, Ints, Floats, Committed], None]) -> Committed:
            done = Committed(list(batch.dead_letters))
            claim()
            apply(batch, np.arange(len(batch.alerts)), arrived, done)
            account(done)
            self.watch.lap("store")
            return done

        self.watch.restart()
        try:
            done = self.store.atomically(partial(attempt, self._apply))
        except NOT_THE_RECORDS_FAULT:
            raise
        except Exception as error:
            logger.warning("A stage failed (%r). Looking for the alert to blame", error)
            done = self.store.atomically(partial(attempt, self._apply_or_split))
        self.store.expire_stamps(self._stamp_budget_bytes)
        self.watch.lap("commit")
        return done

    def settle_silent(self, survey: str, clock_mjd: float) -> int:
        """Settle some of the objects that have waited in vain by the survey's clock, and return how many."""

        def settle_due() -> int:
            due = self.store.due_objects(survey, clock_mjd, SETTLED_PER_BATCH)
            self._settle(survey, due, clock_mjd)
            return len(due)

        self.watch.restart()
        return self.store.atomically(settle_due)

    def _ledger(self, survey: str) -> Ledger:
        return Ledger(self.store, self.pipeline.of(survey).limits, self.watch)

    def _settle(self, survey: str, object_id: Texts, by_mjd: Floats | float) -> None:
        def if_still_due(memory: Array, ids: Ints, top_class: Ints) -> Outcome:
            if not (memory["due_mjd"] < by_mjd).all():
                raise ConflictError("Another worker has changed an object that was due to be settled.")
            return settle(memory, ids, top_class, self.pipeline.of(survey).limits)

        if len(object_id):
            self._ledger(survey).revise(survey, object_id, Kind.SETTLE, if_still_due)

    def _apply(self, batch: Decoded, rows: Ints, arrived_unix_s: Floats, done: Committed) -> None:
        fresh, seen = self._without_duplicates(batch, rows)
        parts, curves = [], []
        for some, objects, object_row in self._portions(batch, fresh):
            judged = self._judge_and_record(batch.alerts.take(some), objects, object_row, arrived_unix_s[some])
            parts.append((some, judged.columns))
            curves.append(judged.curves.by_alert)
        done.parts += parts  # only now, since a failure above undoes every part
        done.curves += curves
        done.duplicates += len(rows) - len(fresh)
        done.decided_before |= seen

    def _apply_or_split(self, batch: Decoded, rows: Ints, arrived_unix_s: Floats, done: Committed) -> None:
        """Halve the batch until the alert that makes a stage raise is alone, so that it cannot stop the stream."""
        try:
            with self.store.transaction():
                self._apply(batch, rows, arrived_unix_s, done)
                return
        except NOT_THE_RECORDS_FAULT:
            raise
        except Exception as error:
            if len(rows) == 1:
                letter = batch.as_dead_letter(int(batch.source[rows[0]]), stage_failure(error))
                logger.exception("A stage failed on %s", letter.origin)
                done.dead_letters.append(letter)
                return
        for half in np.array_split(rows, 2):
            self._apply_or_split(batch, half, arrived_unix_s, done)

    def _without_duplicates(self, batch: Decoded, rows: Ints) -> tuple[Ints, dict[int, int]]:
        alert_id, first = np.unique(batch.alerts.alert_id[rows], return_index=True)
        seen = self.store.seen_alerts(batch.alerts.survey.name, alert_id)
        return rows[np.sort(first[~np.isin(alert_id, np.array(list(seen), np.int64))])], seen

    def _waves(self, batch: Decoded, rows: Ints) -> list[Ints]:
        """Split a batch wherever an object falls silent for long enough to be settled. A live batch never does."""
        mjd, silence_days = batch.alerts.mjd[rows], self.pipeline.of(batch.alerts.survey.name).limits.undecided_days
        if not len(rows) or np.ptp(mjd) <= silence_days:
            return [rows] if len(rows) else []
        object_row = _distinct(batch.alerts.object_id[rows])[1]
        order = np.argsort(object_row, kind="stable")
        first = np.diff(object_row[order], prepend=-1) > 0
        gaps = np.cumsum(~first & (np.diff(mjd[order], prepend=0) > silence_days))
        wave = np.empty(len(rows), np.int64)
        wave[order] = gaps - np.maximum.accumulate(np.where(first, gaps, 0))
        return [rows[wave == each] for each in range(wave.max() + 1)]

    def _portions(self, batch: Decoded, rows: Ints) -> Iterator[tuple[Ints, Objects, Ints]]:
        """Yield some of the rows, their objects, and each row's place among those."""
        for wave in self._waves(batch, rows):
            (object_id, object_row), first = _distinct(batch.alerts.object_id[wave]), 0
            for objects in self.store.load_in_portions(batch.alerts.survey.name, object_id):
                theirs = (object_row >= first) & (object_row < first + len(objects.object_id))
                yield wave[theirs], objects, object_row[theirs] - first
                first += len(objects.object_id)

    def _judge_and_record(self, alerts: Alerts, objects: Objects, object_row: Ints, arrived_unix_s: Floats) -> Judged:
        survey, object_id = objects.survey, objects.object_id
        # Settled here if the clock has not done it yet, so that its messages do not depend on when the clock is read.
        if len(after := np.flatnonzero(alerts.mjd > objects.memory["due_mjd"][object_row])):
            overdue, first = np.unique(object_row[after], return_index=True)
            self._settle(survey, object_id[overdue], alerts.mjd[after[first]])
            objects = self.store.load_objects(survey, object_id)
        ids, aliases = self.store.new_decision_ids(len(alerts)), positions.aliases_of_alerts(self.store, alerts)
        self.watch.lap("load")
        judged = self.pipeline.of(survey).judge(alerts, objects, object_row, ids, self.watch, aliases)
        self._ledger(survey).record_alerts(alerts, judged, object_row, arrived_unix_s)
        positions.add(self.store, judged.columns, judged.outcome.revision == 1)
        return judged


def accounting(batch: Decoded, done: Committed) -> dict[str, int]:
    survey = batch.alerts.survey.name
    outcomes = {"scored": done.scored, "duplicate": done.duplicates, "dead_letter": len(done.dead_letters)}
    return (
        {f"received/{survey}": batch.received}
        | {f"outcome/{survey}/{name}": count for name, count in outcomes.items()}
        | {f"dropped_points/{survey}/{cause}": count for cause, count in batch.dropped_points.items()}
    )


def _distinct(names: Texts) -> tuple[Texts, Ints]:
    """Return the distinct names in order, and each name's place among them."""
    distinct = sorted(set(names.tolist()))
    places = dict(zip(distinct, range(len(distinct)), strict=True))
    return np.array(distinct, object), np.fromiter(map(places.__getitem__, names.tolist()), np.int64, len(names))
