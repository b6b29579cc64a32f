"""Teaches the junk model from people's votes, as in Citizen ASAS-SN: their junk is harder than any it has seen."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.metrics import log_loss

from skysieve.base.arrays import Array, Floats
from skysieve.base.errors import SkysieveError
from skysieve.base.sky import sky_cells
from skysieve.base.tables import needed_column, read_table, refuse
from skysieve.broker.stars.periods import VOTED_JUNK
from skysieve.classifiers.model_file import Estimate, Model, load_model
from skysieve.classifiers.predictors import Trees, feature_matrix, probability
from skysieve.classifiers.stars.cleaning import clean
from skysieve.classifiers.stars.ground import JUNK_FROM, JUNK_MODEL, GroundClassifier
from skysieve.consumers.stars.files import files_under, read_curves
from skysieve.consumers.stars.tables import STAR_ID_NAMES, star_labels
from skysieve.schemas.stars import GroundCurve
from skysieve.training.estimates import share
from skysieve.training.export import export_further_trees
from skysieve.training.stars.ground_data import FOLDS

LEAST_OF_EACH = 20
_LIKE_JUNK = "junk|bogus|garbage|art[ei]fact|noise|spurious"


def labelled_curves(paths: Iterable[Path], labels: Path) -> pd.DataFrame:
    """Return what `labels.labelled` does, from files and a table such as `crowd aggregate` writes."""
    table = read_table(labels)
    given = table[column := needed_column(table, ["label"], labels)].astype("str").str.strip().str.lower()
    misspelt = given.str.contains(_LIKE_JUNK) & (given != VOTED_JUNK)
    refuse(misspelt, table, column, labels, f"would count as a real variable. Write just {VOTED_JUNK}")
    id_column = needed_column(table, ("subject", *STAR_ID_NAMES), labels)
    label_of, curves = star_labels(table, id_column, given.where(given != "unsure"), labels), {}
    for path in (path for path in files_under(paths) if path.resolve() != labels.resolve()):
        for curve in read_curves(path):
            if isinstance(curve, GroundCurve) and curve.id in label_of:
                try:
                    curves[curve.id] = clean(curve), curve.facts
                except SkysieveError as error:
                    raise SkysieveError(f"{path}, star {curve.id}: {error}.") from error
    if not curves:
        raise SkysieveError(f"No star of {labels} has a ground-based curve among those given.")
    cleaned, facts = zip(*curves.values(), strict=True)
    positions = pd.DataFrame(facts, index=range(len(facts))).reindex(columns=["ra_deg", "dec_deg"])
    described = pd.DataFrame(GroundClassifier.load().features(cleaned)).join(positions)
    return described.assign(survey="own", label=[label_of[each] for each in curves])


def train(voted: pd.DataFrame) -> Model:
    """Go on boosting from the shipped model, so that what it knows is kept where the votes say nothing."""
    is_junk = (voted["label"] == VOTED_JUNK).to_numpy() if len(voted) else np.zeros(0, bool)
    if min(counts := (int(is_junk.sum()), int((~is_junk).sum()))) < LEAST_OF_EACH:
        raise SkysieveError(
            "{} stars are labelled junk and {} otherwise.".format(*counts) + f" Training needs {LEAST_OF_EACH} of each."
        )
    shipped = load_model(JUNK_MODEL)
    before = shipped.only(Trees)
    matrix = feature_matrix({name: voted[name].to_numpy() for name in voted.columns}, shipped.card.features)
    fold, out_of_fold = _folds(voted), np.empty(len(voted))
    for each in np.unique(fold):
        if len(set(is_junk[fold != each])) < 2:
            raise SkysieveError("The junk, or the variables, all lie in one part of the sky. More votes are needed.")
        out_of_fold[fold == each] = _continued(before, matrix[fold != each], is_junk[fold != each]).predict(
            matrix[fold == each]
        )
    if log_loss(is_junk, out_of_fold) >= log_loss(is_junk, before.predict(matrix)):
        raise SkysieveError("On votes that it was not fitted to, the new model is no better. Nothing was written.")
    card = shipped.card.model_copy(
        update=dict(
            surveys=[*shipped.card.surveys, *sorted(set(voted["survey"]))],
            data=f"{shipped.card.data} Then {len(voted):,} stars that people voted on.",
            label_source=f"{shipped.card.label_source} The later labels are people's.",
            method=f"Further boosted trees, from {shipped.version}.",
            split="Five folds of 1-degree sky cells, or of stars with no position.",
            quality={
                "The shipped model, on the voted stars": _figures(is_junk, before.predict(matrix)),
                "This model, out of fold": _figures(is_junk, out_of_fold),
            },
            verified=["Against the votes."],
            not_verified=["Stars unlike those that were voted on."],
        )
    )
    return Model(card, {"junk": _continued(before, matrix, is_junk)})


class _Start:
    """A fitted model, as scikit-learn's first guess."""

    def __init__(self, trees: Trees) -> None:
        self.trees = trees

    def fit(self, matrix: Floats, is_junk: Array) -> None:
        pass

    def predict_proba(self, matrix: Floats) -> Floats:
        chance = probability(self.trees.sums(matrix)[0])
        return np.column_stack([1 - chance, chance])


def _continued(before: Trees, matrix: Floats, is_junk: Array) -> Trees:
    settings = dict(n_estimators=100, max_depth=3, min_samples_leaf=8, max_features=0.3, random_state=0)
    estimator = GradientBoostingClassifier(init=_Start(before), **settings).fit(matrix, is_junk)
    return export_further_trees(before, estimator, matrix)


def _folds(voted: pd.DataFrame) -> Array:
    placed = voted["ra_deg"].notna().to_numpy()
    group = -1 - np.arange(len(voted))
    ra_deg, dec_deg = voted.loc[placed, ["ra_deg", "dec_deg"]].to_numpy(float).T
    group[placed] = sky_cells(ra_deg, dec_deg, side_deg=1)
    groups, number = np.unique(group, return_inverse=True)
    return np.random.default_rng(0).permutation(len(groups))[number] % FOLDS


def _figures(is_junk: Array, p_junk: Floats) -> dict[str, Estimate]:
    return {"junk removed": share(p_junk[is_junk] >= JUNK_FROM), "variables lost": share(p_junk[~is_junk] >= JUNK_FROM)}
