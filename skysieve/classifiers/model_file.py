"""A model on disk: NAME.npz holds plain arrays, and NAME.json is its card. Loading one runs none of its content."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TypeAlias, TypeVar, get_args
from zipfile import BadZipFile, ZipFile

import numpy as np
from pydantic import BaseModel, ValidationError

from skysieve.base.arrays import Array, Columns
from skysieve.base.errors import SkysieveError, first_fault
from skysieve.classifiers.bayes.network import Network
from skysieve.classifiers.dmdt.densities import Densities
from skysieve.classifiers.fusion import Fusion
from skysieve.classifiers.predictors import ClassTrees, Logistic, Perceptron, Trees, feature_matrix
from skysieve.classifiers.reference import Reference

SHIPPED_MODELS = Path(__file__).with_name("models")
HISTORY = "history"
"""The folder, within one of models, for those that were replaced or withdrawn."""
MAX_MODEL_BYTES = 256 * 2**20
Predictor: TypeAlias = Logistic | Perceptron | Trees | ClassTrees | Network | Densities | Fusion
Kind = TypeVar("Kind", bound=Predictor)
_KINDS: dict[str, type[Predictor]] = {kind.__name__: kind for kind in get_args(Predictor)}


class Estimate(BaseModel, frozen=True):
    """A figure and its 95% interval. None where the rows do not define it."""

    value: float | None
    low: float | None
    high: float | None
    rows: int = 0


Quality = dict[str, dict[str, Estimate]]
"""Figures by name, for each set of rows that was measured."""


class Card(BaseModel, frozen=True):
    """What a model knows, and how that was found out."""

    name: str
    surveys: list[str]
    data: str
    label_source: str
    credit: str
    split: str
    method: str
    features: list[str]
    builds_on: str | None = None
    """The version of the model whose scores are among the features."""
    quality: Quality = {}
    verified: list[str]
    not_verified: list[str]
    reference: Reference | None = None


class _CardFile(BaseModel):
    version: str
    outputs: dict[str, str]
    card: Card


@dataclass(frozen=True)
class Model:
    """Predictors that share their features, by the name of their output."""

    card: Card
    predictors: Mapping[str, Predictor]

    @cached_property
    def version(self) -> str:
        """The name, and a hash of all that decides the scores."""
        digest = hashlib.sha256(json.dumps([self.card.features, self.card.builds_on]).encode())
        for name, values in sorted(self._arrays().items()):
            digest.update(name.encode() + values.tobytes())
        return f"{self.card.name}-{digest.hexdigest()[:12]}"

    def predict(self, features: Mapping[str, Array]) -> Columns:
        matrix = feature_matrix(features, self.card.features)
        return {
            output: each.predict(matrix)
            for output, each in self.predictors.items()
            if isinstance(each, Logistic | Perceptron | Trees)
        }

    def only(self, kind: type[Kind]) -> Kind:
        """Return the one predictor of a model that should be of this kind."""
        first, *others = self.predictors.values()
        if others or not isinstance(first, kind):
            raise SkysieveError(f"The model {self.card.name} should hold one predictor, of the kind {kind.__name__}.")
        return first

    def save(self, folder: Path) -> None:
        """Write both files. The same model gives the same bytes."""
        outputs = {output: type(predictor).__name__ for output, predictor in self.predictors.items()}
        card_file = _CardFile(version=self.version, outputs=outputs, card=self.card)
        folder.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(folder / f"{self.card.name}.npz", allow_pickle=False, **self._arrays())
        (folder / f"{self.card.name}.json").write_text(card_file.model_dump_json(indent=2) + "\n", encoding="utf-8")

    def _arrays(self) -> Columns:
        return {
            f"{output}.{field.name}": getattr(predictor, field.name)
            for output, predictor in self.predictors.items()
            for field in fields(predictor)
        }


def holds_models(folder: Path) -> bool:
    """A folder whose only model was rolled back still counts."""
    return any(folder.glob("*.npz")) or (folder / HISTORY).is_dir()


def _is_empty(folder: Path) -> bool:
    """Such a folder is to be filled later. One that holds other things was probably named by mistake."""
    return folder.is_dir() and all(each.name.startswith((".", "lost+found")) for each in folder.iterdir())


def load_model(name: str, folder: Path | None = None) -> Model:
    """Read and check a model from a folder of models, or the shipped one if that folder has none of this name."""
    if folder is not None and not (holds_models(folder) or _is_empty(folder)):
        raise SkysieveError(f"{folder} holds no model, and is not an empty folder. `skysieve train` writes models.")
    card_path = (folder if folder and any(folder.glob(f"{name}.*")) else SHIPPED_MODELS) / f"{name}.json"
    arrays_path = card_path.with_suffix(".npz")
    card_file = _read_card(card_path)
    try:
        model = Model(card_file.card, _read_predictors(arrays_path, card_file))
    except (BadZipFile, EOFError, KeyError, MemoryError, OSError, RuntimeError, ValueError, zlib.error) as error:
        raise SkysieveError(f"{arrays_path} is not a usable model: {error}") from error
    if model.version != card_file.version:
        raise SkysieveError(
            f"{card_path} describes {card_file.version}, but its features and {arrays_path.name} make {model.version}. "
            "Copy the two files together, or train the model again."
        )
    return model


def _read_card(path: Path) -> _CardFile:
    if not path.is_file():
        raise SkysieveError(f"{path.parent} has no model card {path.name}. `skysieve train` writes one.")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise SkysieveError(f"{path} is not a model card: it is over {MAX_MODEL_BYTES:,} bytes.")
    try:
        return _CardFile.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise SkysieveError(f"{path} is not a model card: {first_fault(error, 'the file')}") from error


def _read_predictors(path: Path, card_file: _CardFile) -> dict[str, Predictor]:
    with ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
            raise ValueError(f"it unpacks to over {MAX_MODEL_BYTES:,} bytes")
        predictors = {}
        for output, kind in card_file.outputs.items():
            if kind not in _KINDS:
                raise ValueError(f"its card gives `{output}` the unknown kind {kind!r}")
            members = (archive.open(f"{output}.{field.name}.npy") for field in fields(_KINDS[kind]))
            predictors[output] = _KINDS[kind](*map(np.lib.format.read_array, members))
            if not predictors[output].accepts(len(card_file.card.features)):
                raise ValueError(f"`{output}` does not fit the features on its card")
    return predictors
