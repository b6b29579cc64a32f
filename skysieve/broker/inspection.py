"""Looking into a store: why an object is where it is, and what is in garbage."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skysieve.base.arrays import Columns, take_rows
from skysieve.base.errors import RecordError
from skysieve.broker.pipeline import DECISION, FEATURE_PREFIX
from skysieve.broker.store import Store
from skysieve.broker.surveys import SURVEYS
from skysieve.classifiers.correction import Corrected
from skysieve.classifiers.vra.scorer import Driver, Scorer
from skysieve.schemas.encoding import HEAD, Codec
from skysieve.schemas.vocabulary import Route, spelled_out

_PAGE = 5000


class Explanation(NamedTuple):
    decisions: Columns
    """Oldest first."""
    standing: int
    """The row of the one that stands."""
    drivers: list[Driver] | None
    """None if it was scored by another model than the one at hand."""


class UnknownObjectError(RecordError):
    """A name fits no stored object, or more than one."""


def locate(store: Store, name: str, must_exist: bool = True) -> tuple[str, str]:
    """Return the survey and the id of the object that a user names, as `ID` or as `SURVEY:ID`."""
    survey, _, rest = name.partition(":")
    surveys, object_id = ([survey.lower()], rest) if survey.lower() in SURVEYS and rest else (list(SURVEYS), name)
    found = [each for each in surveys if object_id.isprintable() and store.standing(each, object_id)]
    if len(found) > 1:
        raise UnknownObjectError(f"Say which is meant: {' or '.join(f'{each}:{object_id}' for each in found)}.")
    if must_exist and not found:
        raise _unknown(name)
    return (found or surveys)[0], object_id


def explain(store: Store, survey: str, object_id: str, scorer: Scorer | Corrected) -> Explanation:
    with store.transaction(writing=False):
        _, standing_id, latest_id = standing_of(store, survey, object_id)
        ids = store.chain(latest_id)
        decisions = spelled_out(store.decisions(ids, DECISION))
    row = int(np.searchsorted(ids, standing_id))
    features = {name: decisions[FEATURE_PREFIX + name] for name in scorer.feature_names}
    same_model = decisions["model_version"][row] == scorer.model.version
    return Explanation(decisions, row, scorer.drivers(take_rows(features, np.array([row]))) if same_model else None)


def garbage(store: Store, limit: int | None, codec: Codec = HEAD) -> Iterator[Columns]:
    """Yield, a page at a time and newest first, the decisions that keep objects in garbage. The last page is empty."""
    before_id, left = 2**62, 2**62 if limit is None else limit
    while True:
        ids = store.garbage(before_id, min(left, _PAGE))
        yield spelled_out(store.decisions(ids, codec))
        if not len(ids):
            return
        before_id, left = int(ids[-1]), left - len(ids)


def standing_of(store: Store, survey: str, object_id: str) -> tuple[Route, int, int]:
    if (standing := store.standing(survey, object_id)) is None:
        raise _unknown(object_id)
    return standing


def _unknown(name: str) -> UnknownObjectError:
    return UnknownObjectError(f"No alert of {name!r} has been scored into this store. Names are case-sensitive.")
