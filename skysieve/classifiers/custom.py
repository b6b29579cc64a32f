"""A user's own classifier: an ONNX file, with a JSON card of the same name beside it."""

from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field, JsonValue, PositiveFloat, ValidationError

from skysieve.base.arrays import Array, Floats
from skysieve.base.errors import SkysieveError, first_fault
from skysieve.classifiers.cases import Cases
from skysieve.classifiers.fusion import evidence_from
from skysieve.classifiers.predictors import feature_matrix
from skysieve.schemas.vocabulary import TransientClass


class CustomCard(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    name: str = Field(max_length=64)
    surveys: list[str]
    features: list[str] = Field(min_length=1)
    classes: list[Literal["sn", "cv", "blazar", "agn", "flare", "rest"]] = Field(min_length=2)
    """Ours, for each column of the output. Columns that name the same one are added."""
    shares: list[PositiveFloat] | None = None
    """Each column's share of the training set. Equal by default."""
    weight: float = Field(default=0.5, ge=0)
    handles_missing: bool = False
    notes: JsonValue = None


class Custom:
    def __init__(self, path: Path) -> None:
        try:
            import onnxruntime
        except ImportError:
            raise SkysieveError(f"{path} needs ONNX Runtime: install skysieve with its extra, [onnx].") from None
        card_path = path.with_suffix(".json")
        try:
            self.card = card = CustomCard.model_validate_json(card_path.read_text(encoding="utf-8-sig"))
        except ValidationError as error:
            raise SkysieveError(f"{card_path}, {first_fault(error, 'the file')}") from None
        known = Cases.blank().everything
        if unknown := [name for name in card.features if name not in known]:
            raise SkysieveError(
                f"{card_path}, features: there is no {unknown[0]!r}. There are {', '.join(sorted(known))}."
            )
        if len(shares := card.shares or [1.0] * len(card.classes)) != len(card.classes):
            raise SkysieveError(
                f"{card_path}, shares: there should be one for each of the {len(card.classes)} classes."
            )
        self._column_is = np.array([[name == each.text for each in TransientClass] for name in card.classes])
        self._prior = self._by_class(np.array([shares]) / sum(shares))[0]
        content, options = path.read_bytes(), onnxruntime.SessionOptions()
        self.version = f"{card.name}-{sha256(content + card.model_dump_json().encode()).hexdigest()[:12]}"
        options.intra_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
            self._run(np.zeros((2, len(card.features)), np.float32))
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise SkysieveError(f"{path} does not run as its card says: {error}") from error

    def probabilities(self, columns: Mapping[str, Array]) -> Floats:
        """Return NaN for a class that it does not know, and for a row that lacks an input."""
        matrix = feature_matrix(columns, self.card.features)
        answered = self.card.handles_missing | np.isfinite(matrix).all(axis=1)
        probabilities = np.full((len(matrix), len(TransientClass)), np.nan)
        if answered.any():
            probabilities[answered] = self._by_class(self._run(matrix[answered]))
        return probabilities

    def evidence(self, probabilities: Floats) -> Floats:
        return self.card.weight * evidence_from(probabilities, self._prior)

    def _run(self, matrix: Floats) -> Floats:
        output: Any = self._session.run(None, {self._session.get_inputs()[0].name: matrix})[-1]
        # scikit-learn's converter gives a dictionary for each row, unless told not to.
        chances = np.array([list(row.values()) for row in output] if isinstance(output, list) else output, np.float64)
        if chances.shape != (len(matrix), len(self.card.classes)) or (np.abs(chances.sum(axis=1) - 1) > 0.01).any():
            raise ValueError(f"its last output is not {len(self.card.classes)} probabilities for each row")
        return chances

    def _by_class(self, chances: Floats) -> Floats:
        return np.where(self._column_is.any(axis=0), (chances[:, :, None] * self._column_is).sum(axis=1), np.nan)
