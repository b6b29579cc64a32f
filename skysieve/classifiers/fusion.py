"""Pools the members' answers into one."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from skysieve.base.arrays import Floats
from skysieve.classifiers.predictors import require, require_layout, softmax
from skysieve.schemas.vocabulary import TransientClass

MEMBERS = ("network", "dmdt", "curve", "scores")
MISFIT_QUANTILES = 101
_LEAST_PROBABILITY = 1e-4


def evidence_from(probabilities: Floats, prior: Floats) -> Floats:
    """Return log-likelihoods about their mean, so that the prior counts once.

    A NaN is no evidence either way: a row of them abstains, and a column is a class that the member does not know.
    """
    ratio = np.log(np.maximum(probabilities, _LEAST_PROBABILITY) / prior)
    known = ~np.isnan(ratio)
    mean = np.where(known, ratio, 0).sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    return np.where(known, ratio - mean, 0)


@dataclass(frozen=True)
class Fusion:
    prior: Floats
    """The mix of classes for which it is calibrated."""
    member_prior: Floats
    """That which the members were fitted on."""
    weight: Floats
    """By member and class."""
    intercept: Floats
    misfit_quantiles: Floats
    """Of the labelled objects."""

    def __post_init__(self) -> None:
        require_layout(self, np.float64, (len(TransientClass),), "prior", "member_prior", "intercept")
        require_layout(self, np.float64, (len(MEMBERS), len(TransientClass)), "weight")
        require_layout(self, np.float64, (MISFIT_QUANTILES,), "misfit_quantiles")
        require((self.prior > 0).all() and (self.member_prior > 0).all(), "a prior is not positive")

    def accepts(self, feature_count: int) -> bool:
        return feature_count == len(MEMBERS)

    def probabilities(self, evidence: Mapping[str, Floats], other_evidence: Floats | float = 0.0) -> Floats:
        pooled = sum(weight * evidence[name] for name, weight in zip(MEMBERS, self.weight, strict=True))
        return softmax(self.intercept + pooled + other_evidence)

    def anomaly(self, misfit: Floats) -> Floats:
        """Return the share of labelled objects that fit some class better."""
        share: Floats = np.interp(misfit, self.misfit_quantiles, np.linspace(0, 1, MISFIT_QUANTILES))
        return share
