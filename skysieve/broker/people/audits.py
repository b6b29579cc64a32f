"""A random sample of the machine's garbage for people to judge, and the share of it that turns out to be real."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from skysieve.base.intervals import share_interval
from skysieve.broker.store import Store
from skysieve.broker.store.database import integers
from skysieve.schemas.vocabulary import MISSING, Route, Verdict

MOST_SWEPT = 20_000
"""A draw is from the newest garbage, which still has its stamps."""
_BINNED = f"route = {Route.GARBAGE.value} AND verdict = {MISSING}"
_LAST_SWEPT = "(SELECT coalesce(max(swept_id), 0) FROM audits WHERE survey = ?)"
_REAL = {Verdict.GOOD: True, Verdict.GALACTIC: True, Verdict.PROPER_MOTION: False, Verdict.GARBAGE: False}


@dataclass(frozen=True)
class Loss:
    rate: float
    """The share of garbage that is real."""
    low: float
    high: float
    audited: int
    stands_for: int
    """How many objects in garbage the audited ones represent."""


def draw(store: Store, survey: str, count: int, random: np.random.Generator) -> None:
    """Draw about `count` of a survey's objects binned since its last draw, each with the same known chance.

    It takes every nth from a random start, so that the chance is exactly 1/n.
    """

    def work() -> None:
        query = f"""SELECT decision_id FROM (
            SELECT decision_id, survey FROM objects WHERE {_BINNED} AND decision_id > {_LAST_SWEPT}
            ORDER BY decision_id DESC LIMIT ?) AS newest WHERE survey = ? ORDER BY decision_id DESC"""
        if not len(ids := integers(store.database.rows(query, survey, MOST_SWEPT, survey))):
            return
        step = max(len(ids) // count, 1)
        drawn = store.database.rows(
            f"SELECT object_id, stamps_id FROM objects WHERE {_BINNED} AND decision_id = ANY(?)",
            ids[random.integers(step) :: step].tolist(),
        )
        store.database.run_each(
            "INSERT INTO audits (survey, object_id, probability, swept_id) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
            [(survey, object_id, 1 / step, int(ids[0])) for object_id, _ in drawn],
        )
        store.keep_stamps(np.array([row[1] for row in drawn], np.int64))

    store.atomically(work)


def waiting(store: Store, survey: str) -> list[str]:
    """Return the objects of a survey's last draw that are still to be judged."""
    query = f"""SELECT object_id FROM audits WHERE swept_id = {_LAST_SWEPT} AND EXISTS
        (SELECT 1 FROM objects WHERE survey = audits.survey AND object_id = audits.object_id AND {_BINNED})"""
    return [row[0] for row in store.database.rows(query, survey)]


def probability(store: Store, survey: str, object_id: str) -> float | None:
    rows = store.database.rows("SELECT probability FROM audits WHERE survey = ? AND object_id = ?", survey, object_id)
    return rows[0][0] if rows else None


def count_answer(store: Store, survey: str, verdict: Verdict) -> None:
    """These counters only rise, as Prometheus expects."""
    if verdict in _REAL:
        store.count({f"audits/{survey}/{'real' if _REAL[verdict] else 'bogus'}": 1})


def weigh_answer(store: Store, survey: str, verdict: Verdict, probability: float, sign: int) -> None:
    """Add an answer to the sums behind `loss`, or with a `sign` of -1 take it out again."""
    if verdict in _REAL:
        weight = round(1 / probability)
        sums = {"count": 1, "all": weight, "real": weight * _REAL[verdict], "squared": weight**2}
        store.count({f"audit_weights/{survey}/{name}": sign * each for name, each in sums.items()})


def loss(counters: Mapping[str, int], survey: str) -> Loss | None:
    """Weigh each answer by the inverse of its chance."""
    count, total, real, squared = (
        counters.get(f"audit_weights/{survey}/{name}", 0) for name in ("count", "all", "real", "squared")
    )
    if not count:
        return None
    return Loss(real / total, *share_interval(real / total, total**2 / squared), count, total)
