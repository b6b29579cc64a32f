"""What people say an object is. A verdict outranks the machine, and is kept for good with what the person saw."""

import json
import time
from collections.abc import Mapping
from dataclasses import astuple, dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from skysieve.base.errors import SkysieveError
from skysieve.broker import revisions
from skysieve.broker.ledger import Change, Ledger
from skysieve.broker.people import audits
from skysieve.broker.pipeline import DECISION
from skysieve.broker.settings import Thresholds
from skysieve.broker.store import Store
from skysieve.schemas.encoding import HEAD
from skysieve.schemas.vocabulary import MISSING, Kind, Route, Verdict, as_records

if TYPE_CHECKING:
    import pandas as pd

ChosenBy: TypeAlias = Literal["rank", "learning", "audit", "volunteers", "search"]
"""How the object came before the person."""


class VerdictError(SkysieveError):
    """A verdict cannot be given or undone."""


@dataclass(frozen=True)
class Given:
    id: int
    survey: str
    object_id: str
    verdict: str
    author: str
    given_unix_s: float
    chosen_by: str
    audit_probability: float | None
    """The chance that it had of being drawn, if it is part of the audit sample."""
    undone_unix_s: float | None


class JudgedAlreadyError(VerdictError):
    """A verdict would replace a different one, of which its giver has not been told."""

    def __init__(self, standing: Given) -> None:
        super().__init__(f"{standing.object_id} already has the verdict {standing.verdict}, from {standing.author}.")
        self.standing = standing


_DECISIONS_SEARCHED = 100
_COLUMNS = [field.name for field in fields(Given)]
_SELECT = f"SELECT {', '.join(_COLUMNS)} FROM verdicts"


def give(
    store: Store,
    survey: str,
    object_id: str,
    verdict: Verdict,
    author: str,
    limits: Thresholds,
    seen_id: int | None = None,
    chosen_by: ChosenBy = "search",
    replaces: int | Literal["any"] | None = "any",
) -> Given:
    """`seen_id` names the decision that was on show, which an alert may have replaced since.

    A standing verdict that differs gives way only if `replaces` names it.
    """

    def work() -> Given:
        route, held, standing_id = _state(store, survey, object_id)
        seen = as_records(store.decisions(np.array([standing_id if seen_id is None else seen_id]), DECISION))
        if [(each["survey"], each["object_id"]) for each in seen] != [(survey, object_id)]:
            raise VerdictError(f"Decision {seen_id} is not about {object_id}.")
        _impose(store, survey, object_id, limits, partial(revisions.by_verdict, verdict=verdict))
        replaced = _standing(store, survey, object_id)  # read once the object is ours, so that none can slip in
        if replaced and replaced.verdict != verdict.text and replaces not in ("any", replaced.id):
            raise JudgedAlreadyError(replaced)
        probability = replaced.audit_probability if replaced else None
        if route is Route.GARBAGE and held == MISSING:
            probability = audits.probability(store, survey, object_id)
        verdict_id, how = int(store.database.new_ids("verdicts", 1)[0]), "audit" if probability else chosen_by
        given = Given(verdict_id, survey, object_id, verdict.text, author, time.time(), how, probability, None)
        store.database.insert_rows("verdicts", [*_COLUMNS, "seen"], [(*astuple(given), json.dumps(seen[0]))])
        _recount(store, replaced, given)
        if probability:
            audits.count_answer(store, survey, verdict)
        return given

    return store.atomically(work)


def undo(store: Store, verdict_id: int, limits: Thresholds) -> None:
    """Put back what stood before. If there has been an alert since, the machine's route is not known: ask again."""

    def work() -> None:
        given = by_id(store, verdict_id)
        survey, object_id = given.survey, given.object_id
        if given != _standing(store, survey, object_id):
            raise VerdictError(f"That verdict on {object_id} has been undone or replaced already.")
        withdraw(store, survey, object_id, only_id=verdict_id)
        earlier = _standing(store, survey, object_id)
        if earlier and (verdict := Verdict.of(earlier.verdict)) is not Verdict.UNSURE:
            return _impose(store, survey, object_id, limits, partial(revisions.by_verdict, verdict=verdict))
        route = _machines_route(store, _state(store, survey, object_id)[2])
        return _impose(store, survey, object_id, limits, partial(revisions.without_verdict, route=route, limits=limits))

    store.atomically(work)


def withdraw(store: Store, survey: str, object_id: str, only_id: int | None = None) -> None:
    """Mark an object's verdicts as undone, within a transaction that gives it a new decision."""
    before = _standing(store, survey, object_id)
    statement = "UPDATE verdicts SET undone_unix_s = ? WHERE id = ANY(?)"
    ids = [each.id for each in history(store, survey, object_id) if not each.undone_unix_s]
    store.database.run(statement, time.time(), ids if only_id is None else [only_id])
    _recount(store, before, _standing(store, survey, object_id))


def by_id(store: Store, verdict_id: int) -> Given:
    if not (rows := store.database.rows(f"{_SELECT} WHERE id = ?", verdict_id)):
        raise VerdictError(f"There is no verdict {verdict_id}.")
    return Given(*rows[0])


def history(store: Store, survey: str, object_id: str) -> list[Given]:
    """Return an object's verdicts, the undone ones too, oldest first."""
    rows = store.database.rows(f"{_SELECT} WHERE survey = ? AND object_id = ? ORDER BY id", survey, object_id)
    return [Given(*row) for row in rows]


def newest(store: Store, count: int) -> list[Given]:
    query = f"{_SELECT} WHERE undone_unix_s IS NULL ORDER BY id DESC LIMIT ?"
    return [Given(*row) for row in store.database.rows(query, count)]


def labelled(store: Store, survey: str) -> "pd.DataFrame":
    """Return each object's newest verdict, oldest first, beside every column of the decision that the person saw.

    If it corrects an earlier verdict, its `route` is the one that the object had before people changed it.
    """
    import pandas as pd

    own = ["verdict", "author", "given_unix_s", "chosen_by", "audit_probability"]
    rows = store.database.rows(
        f"SELECT seen, {', '.join(own)} FROM verdicts WHERE survey = ? AND undone_unix_s IS NULL ORDER BY id", survey
    )
    records: dict[str, dict[str, object]] = {}
    for text, *rest in rows:
        seen = json.loads(text)
        if (earlier := records.pop(seen["object_id"], None)) and _is_overruled(seen):
            seen["route"] = earlier["route"]
        records[seen["object_id"]] = seen | dict(zip(own, rest, strict=True))
    numbers = [name for name, values in DECISION.empty().items() if values.dtype.kind == "f"]
    table = pd.DataFrame(records.values(), columns=list(dict.fromkeys([*own, *DECISION.names])))
    return table.astype(dict.fromkeys([*numbers, "audit_probability"], float))


def _state(store: Store, survey: str, object_id: str) -> tuple[Route, int, int]:
    query = "SELECT route, verdict, decision_id FROM objects WHERE survey = ? AND object_id = ?"
    if not (rows := store.database.rows(query, survey, object_id)):
        raise VerdictError(f"No alert of {object_id!r} has been scored into this store. Names are case-sensitive.")
    route, verdict, decision_id = rows[0]
    return Route(route), verdict, decision_id


def _standing(store: Store, survey: str, object_id: str) -> Given | None:
    return next((each for each in reversed(history(store, survey, object_id)) if not each.undone_unix_s), None)


def _machines_route(store: Store, standing_id: int) -> Route:
    for decision in reversed(as_records(store.decisions(store.chain(standing_id)[-_DECISIONS_SEARCHED:], HEAD))):
        if decision["kind"] != Kind.VERDICT.text and not decision["late"]:
            return Route.EYEBALL if _is_overruled(decision) else Route.of(decision["route"])
    return Route.EYEBALL


def _is_overruled(decision: Mapping[str, object]) -> bool:
    return decision["verdict"] not in (None, Verdict.UNSURE.text)


def _impose(store: Store, survey: str, object_id: str, limits: Thresholds, change: Change) -> None:
    Ledger(store, limits).revise(survey, np.array([object_id], object), Kind.VERDICT, change)


def _recount(store: Store, before: Given | None, after: Given | None) -> None:
    for given, sign in ((before, -1), (after, 1)):
        if given and given.audit_probability:
            audits.weigh_answer(store, given.survey, Verdict.of(given.verdict), given.audit_probability, sign)
