"""Fits the TESS models to real and modelled stars, and measures them on the real ones alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from xgboost import XGBClassifier

from skysieve.base.arrays import Array, Bools, Columns, take_rows
from skysieve.base.errors import SkysieveError
from skysieve.base.tables import needed_column, read_table, refuse
from skysieve.classifiers.model_file import Card, Model, Quality
from skysieve.classifiers.predictors import feature_matrix
from skysieve.classifiers.stars.cleaning import clean
from skysieve.classifiers.stars.folds import fourier
from skysieve.classifiers.stars.ground import as_columns
from skysieve.classifiers.stars.space import NETWORK_MODEL, REAL_STARS, TREES_MODEL, SpaceClassifier
from skysieve.classifiers.stars.space_features import prepared, space_features
from skysieve.consumers.stars.files import files_under, read_curves
from skysieve.consumers.stars.tables import STAR_ID_NAMES, star_labels
from skysieve.schemas.stars import SPACE_CLASSES, GroundCurve, SpaceCurve
from skysieve.training.export import export_xgboost
from skysieve.training.stars.fitting import balancing, class_figures, network
from skysieve.training.stars.ground_data import FOLDS
from skysieve.training.stars.signals import Shapes, degraded, modelled

MODELLED_OF_EACH_CLASS = 700
REAL_WEIGHT = 3.0
EPOCHS, ROUNDS = 36, 100
_SHAPE_CLASS = {
    "RRab": "RRLYR_CEPH", "Blazhko": "RRLYR_CEPH", "RRc": "RRLYR_CEPH", "ACEP": "RRLYR_CEPH", "CepII": "RRLYR_CEPH",
    "EA": "ECLIPSE", "EW/EB": "CONTACT_ROT", "DSct": "DSCT_BCEP",
}  # fmt: skip


@dataclass(frozen=True)
class Labelled:
    """Real sectors, with a label for each."""

    curves: list[SpaceCurve]
    labels: list[str]
    source: dict[str, str]
    """The card's `data`, `label_source` and `credit`."""

    @classmethod
    def read(cls, paths: Iterable[Path], labels: Path, **source: str) -> Self:
        table = read_table(labels)
        column = needed_column(table, ("label", "class", "top_class"), labels)
        given = table[column].astype("str").str.strip().str.upper()
        refuse(
            given.notna() & ~given.isin(SPACE_CLASSES),
            table,
            column,
            labels,
            f"is not one of {', '.join(SPACE_CLASSES)}",
        )
        by_id = star_labels(table, needed_column(table, STAR_ID_NAMES, labels), given, labels)
        label_of = {star.removeprefix("TIC").strip(): label for star, label in by_id.items()}
        files = (path for path in files_under(paths) if path.resolve() != labels.resolve())
        curves = [
            curve
            for path in files
            for curve in read_curves(path)
            if isinstance(curve, SpaceCurve) and curve.id.removeprefix("TIC ") in label_of
        ]
        if (count := len({curve.id for curve in curves})) < FOLDS:
            raise SkysieveError(f"{count} stars of {labels} have a curve from space, and training needs {FOLDS}.")
        own = dict(data=f"{count:,} stars", label_source=labels.name, credit="The user's own.")
        return cls(curves, [label_of[curve.id.removeprefix("TIC ")] for curve in curves], own | source)

    @classmethod
    def kepler(cls, data: Path) -> Self:
        return cls.read(
            [data / "stars" / "kepler_points.parquet"],
            data / "stars" / "kepler_stars.parquet",
            data="148 Kepler stars, each cut into three pieces of a sector's length",
            label_source="Audenaert et al. 2021, Barbara et al. 2022, Yu et al. 2018, McQuillan et al. 2014 and "
            "the KeplerML project.",
            credit="The Kepler mission, and the Catalina Surveys (Drake et al. 2017).",
        )


def ground_shapes(data: Path) -> Shapes:
    """Return the Fourier series of the Catalina stars that one describes well."""
    stars = read_table(data / "stars" / "crts_stars.parquet").astype({"id": "str"}).set_index("id")
    kind, period = stars["type"].map(_SHAPE_CLASS).dropna().to_dict(), stars["period"].to_dict()
    shapes: dict[str, list[tuple[float, Array]]] = {name: [] for name in _SHAPE_CLASS.values()}
    for curve in read_curves(data / "stars" / "crts_points.parquet"):
        if isinstance(curve, GroundCurve) and curve.id in kind and period[curve.id] < 20:
            harmonics = {"ECLIPSE": 14, "DSCT_BCEP": 3}.get(kind[curve.id], 7)
            fit = fourier(clean(curve), np.array([1 / period[curve.id]]), harmonics)
            if fit.explained[0] > 0.9:
                shapes[kind[curve.id]].append((period[curve.id], fit.terms[0]))
    return shapes


def train(real: Labelled, shapes: Shapes) -> list[Model]:
    rows, features = examples(real, shapes)
    made_up = f"{MODELLED_OF_EACH_CLASS} modelled stars of each class"
    made_up += ", some shaped like Catalina stars" if shapes else ""
    card = Card(
        name="",
        features=[],
        surveys=["tess", "kepler"],
        data=f"{real.source['data']}; copies with TESS's gaps and more noise; and {made_up}.",
        label_source=real.source["label_source"],
        credit=real.source["credit"],
        split="Five folds of stars. Only real, unaltered curves are measured.",
        method="The mean of a neural network on the curve and its spectrum, and of XGBoost on features.",
        verified=[],
        not_verified=[],
    )
    measured = (rows["kind"] == "real").to_numpy()
    folds = [rows["fold"].to_numpy() == fold for fold in range(FOLDS)]
    scores = pd.concat(
        pd.DataFrame(
            fit(rows, features, ~fold, card).score(take_rows(features, fold & measured)), rows.index[fold & measured]
        )
        for fold in folds
    ).sort_index()
    final = fit(rows, features, np.ones(len(rows), bool), card)
    quality = _measure(final, rows[measured], scores)
    checked = SpaceClassifier(final.network, _described(final.trees, quality=quality)).checked_classes
    unchecked = [name for name in SPACE_CLASSES if name not in checked]
    notes = dict(
        verified=[f"On real stars: {', '.join(checked) or 'no class'}."],
        not_verified=["Calibration, hybrid candidates, and any mission but that of the labelled stars."]
        + [f"{name}: fewer than five real stars have checked it." for name in unchecked],
    )
    return [_described(final.network, **notes), _described(final.trees, quality=quality, **notes)]


def examples(real: Labelled, shapes: Shapes) -> tuple[pd.DataFrame, Columns]:
    random = np.random.default_rng(0)
    # Dealt out class by class, so that the rare ones are in every fold.
    stars = pd.Series(real.labels, [curve.id for curve in real.curves]).groupby(level=0).first()
    dealt = stars.sample(frac=1, random_state=0).sort_values(kind="stable").index
    fold_of = dict(zip(dealt, cycle(range(FOLDS)), strict=False))
    rows, described = [], []
    for curve, label in zip(real.curves, real.labels, strict=True):
        for kind, copy in (("real", curve), ("degraded", degraded(curve, random))):
            try:
                described.append(space_features(prepared(copy)))
            except SkysieveError as error:
                if kind == "real":
                    raise SkysieveError(f"{curve.id}, sector {curve.sector}, cannot be used: {error}.") from error
                continue
            rows.append((curve.id, label, kind, fold_of[curve.id]))
    for label in SPACE_CLASSES * MODELLED_OF_EACH_CLASS:
        described.append(space_features(prepared(modelled(label, shapes, random))))
        rows.append(("", label, "modelled", -1))
    return pd.DataFrame(rows, columns=["id", "label", "kind", "fold"]), as_columns(described)


def fit(rows: pd.DataFrame, features: Columns, used: Bools, card: Card) -> SpaceClassifier:
    label = rows["label"][used].map(SPACE_CLASSES.index).to_numpy(int)
    is_real = (rows["kind"][used] != "modelled").to_numpy()
    weight = np.ones(len(label))
    weight[is_real] = REAL_WEIGHT * balancing(label[is_real], 0.5)
    for_network = [name for name in features if name.startswith(("curve_", "spectrum_"))]
    for_trees = [name for name in features if not name.startswith(("curve_fold", "spectrum_peak"))]
    layers = network(
        feature_matrix(features, for_network)[used], label, weight / weight.mean(), epochs=EPOCHS, decay=0.1
    )
    matrix = feature_matrix(features, for_trees)[used]
    settings = dict(
        n_estimators=ROUNDS, learning_rate=0.12, max_depth=4, colsample_bytree=0.25, max_bin=64, base_score=0
    )
    trees = export_xgboost(
        XGBClassifier(**settings, random_state=0).fit(matrix, label, sample_weight=weight), matrix[:500]
    )
    return SpaceClassifier(
        _described(Model(card, {"class": layers}), name=NETWORK_MODEL, features=for_network),
        _described(Model(card, {"class": trees}), name=TREES_MODEL, features=for_trees),
    )


def _described(model: Model, **changes: object) -> Model:
    return Model(model.card.model_copy(update=changes), model.predictors)


def _measure(classifier: SpaceClassifier, rows: pd.DataFrame, scores: pd.DataFrame) -> Quality:
    """A class with a single star cannot be both fitted and measured, and is left out."""
    enough = rows.groupby("label")["id"].transform("nunique") > 1
    rows, scores = rows[enough], scores[enough]
    if rows.empty:
        return {}

    def top_class(table: pd.DataFrame) -> Array:
        return classifier.classify({str(name): each.to_numpy() for name, each in table.items()})["top_class"]

    label, star = rows["label"].to_numpy(), rows["id"].to_numpy()
    by_star = rows.groupby("id")["label"].first()
    combined = top_class(scores.groupby(rows["id"]).mean())
    quality = {
        "Real stars, by sector": class_figures(label, top_class(scores), star, SPACE_CLASSES),
        REAL_STARS: class_figures(by_star.to_numpy(), combined, by_star.index.to_numpy(), SPACE_CLASSES),
    }
    for model in ("network", "trees"):
        alone = np.array(SPACE_CLASSES)[scores.filter(like=f"{model}_").to_numpy().argmax(axis=1)]
        quality[f"Real stars, by sector, the {model} alone"] = class_figures(label, alone, star)
    return quality
