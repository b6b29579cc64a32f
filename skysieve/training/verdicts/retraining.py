"""Learns from the earlier verdicts, and holds the result against the model in force on the later ones."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from skysieve.base.arrays import Bools, Columns, Floats, Ints, take_rows
from skysieve.base.errors import SkysieveError
from skysieve.broker.pipeline import FEATURE_PREFIX
from skysieve.broker.settings import Thresholds
from skysieve.broker.surveys import SURVEYS
from skysieve.classifiers.correction import SCORES, Corrected, corrected, correction_inputs, model_name
from skysieve.classifiers.model_file import Card, Model, Quality
from skysieve.classifiers.predictors import feature_matrix
from skysieve.classifiers.reference import Reference
from skysieve.classifiers.vra.rank import rank
from skysieve.training.estimates import auc, bootstrapped, change_of_share, share
from skysieve.training.verdicts.fitting import fit_best, log_loss

LABELS = {"good": (1, 0), "galactic": (1, 1), "proper-motion": (0, 1), "garbage": (0, np.nan)}
"""What each verdict says of `real` and `galactic`."""
LATER_SHARE = 0.3
LEAST_OF_EACH = 10
"""A score is learned only with this many verdicts for and against, among both the earlier and the later ones."""
LOSS, RANKING, BINNED = "log loss", "ranking of good objects, AUC", "real objects binned"
CHANGE = "change"


class Trial(NamedTuple):
    candidate: Model
    objection: str | None
    """Why it should not be promoted."""


def selection_weights(verdicts: pd.DataFrame) -> Floats:
    """Return how many objects of the stream each verdict stands for.

    People see garbage through the audit sample, which stands for all of it. Garbage that they looked up was picked
    for its answer, and so stands for none.
    """
    unsampled = np.where(verdicts["route"] == "garbage", 0.0, 1.0)
    chance = verdicts["audit_probability"].to_numpy(float)
    return np.where(np.isnan(chance), unsampled, 1 / chance)


def retrain(verdicts: pd.DataFrame, survey: str, models: Path | None, limits: Thresholds) -> Trial:
    """`verdicts` has one row for each object, oldest first, with the features as the person saw them."""
    base = SURVEYS[survey].scorer.load(models)
    in_force = corrected(base, survey, models)
    verdicts = verdicts[verdicts["verdict"].isin(LABELS) & (selection_weights(verdicts) > 0)]
    features = {name: verdicts[FEATURE_PREFIX + name].to_numpy(np.float32) for name in base.feature_names}
    scores, weight = np.column_stack(base.score(features)), selection_weights(verdicts)
    labels = np.array([LABELS[each] for each in verdicts["verdict"]], float).reshape(-1, 2)
    labels[np.isnan(scores)] = np.nan
    later = np.arange(len(labels)) >= round(len(labels) * (1 - LATER_SHARE))
    inputs = correction_inputs(list(scores.T), features)
    matrix, predictors = feature_matrix(inputs, list(inputs)), {}
    for column, (score, label) in enumerate(zip(SCORES, labels.T, strict=True)):
        if min(np.sum(label[part] == answer) for part in (later, ~later) for answer in (0, 1)) >= LEAST_OF_EACH:
            rows = ~later & ~np.isnan(label)
            predictors[score] = fit_best(matrix[rows], column, label[rows], weight[rows])
    if not predictors:
        raise SkysieveError(
            f"The {len(labels):,} usable verdicts on {survey} are too few. It takes {LEAST_OF_EACH} real and "
            f"{LEAST_OF_EACH} bogus objects, or as many Galactic and extragalactic ones, among both the first "
            f"{1 - LATER_SHARE:.0%} of them and the rest."
        )
    model = Model(_card(survey, base.model, inputs, verdicts, later), predictors)
    unseen = take_rows(features, later)
    rivals = {"in force": in_force.score(unseen), "candidate": Corrected(base, model).score(unseen)}
    quality = _compare(rivals, labels[later], weight[later], limits)
    return Trial(replace(model, card=model.card.model_copy(update={"quality": quality})), _objection(quality))


def _compare(rivals: dict[str, tuple[Floats, Floats]], labels: Floats, weight: Floats, limits: Thresholds) -> Quality:
    """Return each figure for the old model, for the new, and for the change, which is paired object by object."""
    old, new = (_figures(scores, labels, weight) for scores in rivals.values())
    change = {name: _difference(new[name], old[name]) for name in old}
    # Few real objects are binned, and a bootstrap of none would claim that none ever is.
    real = labels[:, 0] == 1
    bins = [((each[0] < limits.first_real) | (rank(*each) < limits.first_rank))[real] for each in rivals.values()]
    binned = [*(share(each, weight[real]) for each in bins), change_of_share(bins[0], bins[1], weight[real])]
    return {
        title: {name: bootstrapped(figure, np.arange(len(labels))) for name, figure in figures.items()} | {BINNED: lost}
        for title, figures, lost in zip([*rivals, CHANGE], (old, new, change), binned, strict=True)
    }


def _figures(scores: tuple[Floats, Floats], labels: Floats, weight: Floats) -> dict[str, Callable[[Ints], float]]:
    ranks, good = rank(*scores), (labels[:, 0] == 1) & (labels[:, 1] == 0)
    judged = [column for column in range(2) if {0, 1} <= set(labels[:, column])]

    def loss(rows: Ints) -> float:
        kept = ((column, rows[~np.isnan(labels[rows, column])]) for column in judged)
        return sum(log_loss(labels[each, column], scores[column][each], weight[each]) for column, each in kept)

    def ranking(rows: Ints) -> float:
        rows = rows[~np.isnan(ranks[rows])]
        return auc(good[rows], ranks[rows], weight[rows])

    return {LOSS: loss, RANKING: ranking}


def _difference(new: Callable[[Ints], float], old: Callable[[Ints], float]) -> Callable[[Ints], float]:
    return lambda rows: new(rows) - old(rows)


def _objection(quality: Quality) -> str | None:
    loss, ranking, binned = (quality[CHANGE][name] for name in (LOSS, RANKING, BINNED))
    if loss.high is None or loss.high >= 0:
        return "its log loss is not clearly lower"
    if (ranking.value or 0) < 0:
        return "it ranks good objects less well"
    if (binned.value or 0) > 0:
        return "it would bin more real objects"
    return None


def _card(survey: str, base: Model, inputs: Columns, verdicts: pd.DataFrame, later: Bools) -> Card:
    audited = verdicts["audit_probability"].notna()
    cut = pd.Timestamp(verdicts["given_unix_s"][later].iloc[0], unit="s")
    unaudited = ["Its effect on garbage: none of the later verdicts is from the audit sample."]
    return Card(
        name=model_name(survey),
        surveys=[survey],
        data=f"{len(verdicts):,} objects with a verdict, {audited.sum():,} of them from the audit sample of garbage.",
        label_source="The verdicts in the broker's store, with the features as they were seen.",
        credit="The team that gave the verdicts.",
        split=f"By time: fitted on the verdicts before {cut:%Y-%m-%d %H:%M:%S} UTC, and measured on the rest.",
        method="A logistic or boosted correction of the scorer, with audited garbage weighted up and classes balanced.",
        features=list(inputs),
        builds_on=base.version,
        verified=["Its figures beside those of the model then in force, on objects that neither was fitted on."],
        not_verified=["Kinds of object that nobody was shown.", *unaudited * (not audited[later].any())],
        reference=_without_scores(base.card.reference),
    )


def _without_scores(reference: Reference | None) -> Reference | None:
    """The features of an ordinary night are still the same, so drift in them can still be seen."""
    spreads = reference.spreads if reference else {}
    kept = {name: spread for name, spread in spreads.items() if name not in (*SCORES, "rank")}
    return reference.model_copy(update={"spreads": kept}) if reference and kept else None
