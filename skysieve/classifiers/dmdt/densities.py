"""Class densities of pairs, and the tree of binary decisions that turns a curve's tally into probabilities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skysieve.base.arrays import Floats
from skysieve.classifiers.dmdt.pairs import BEFORE, ERROR_LEVELS_MAG, OTHER_NIGHT, STAGES, Grid, Tally
from skysieve.classifiers.nights import Nights
from skysieve.classifiers.predictors import linear, probability, require, require_layout
from skysieve.schemas.vocabulary import TransientClass

LEAVES = (*(each.text for each in TransientClass), "periodic")
"""Periodic stars have densities of their own, and end up in `rest`."""
NODES = {
    "SN or not": (("sn",), ("cv", "blazar", "agn", "flare", "rest", "periodic")),
    "stochastic or not": (("cv", "blazar", "agn", "flare"), ("rest", "periodic")),
    "periodic or not": (("periodic",), ("rest",)),
    "flare or not": (("flare",), ("cv", "blazar", "agn")),
    "AGN or not": (("agn",), ("cv", "blazar")),
    "CV or blazar": (("cv",), ("blazar",)),
}
SIDES = np.array([[(leaf in yes) - (leaf in no) for leaf in LEAVES] for yes, no in NODES.values()])
"""By node and leaf: 1 on its first side, -1 on its second, and 0 if the leaf is not below it."""
PAIRS_FOR_HALF_TRUST = 5.0


def node_inputs(tally: Tally) -> Floats:
    """Return each stage's mean log density by class, about its mean over classes, both as it is and scaled by trust.

    Pairs are far from independent, so their sum would be much too sure. The nodes learn what a mean is worth.
    """
    mean = tally.log_density / np.maximum(tally.pairs, 1)[:, :, None]
    mean -= mean.mean(axis=2, keepdims=True)
    trust = tally.pairs / (tally.pairs + PAIRS_FOR_HALF_TRUST)
    return np.concatenate([mean, mean * trust[:, :, None]], axis=1).reshape(len(mean), 2 * len(STAGES) * len(LEAVES))


@dataclass(frozen=True)
class Densities:
    dt_edges_days: Floats
    dm_edges_mag: Floats
    log_densities: Floats
    """Of an outcome, given the rest: by error level, stage, gap, outcome and leaf. So cadence is no evidence."""
    weight: Floats
    """By input and node."""
    intercept: Floats

    def __post_init__(self) -> None:
        require(0 < self.dt_edges_days.size < 100 and 0 < self.dm_edges_mag.size < 100, "it has too many bins")
        require_layout(self, np.float32, (len(ERROR_LEVELS_MAG), *self.grid.shape, len(LEAVES)), "log_densities")
        require_layout(self, np.float64, (2 * len(STAGES) * len(LEAVES), len(NODES)), "weight")
        require_layout(self, np.float64, (len(NODES),), "intercept")

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.dt_edges_days, self.dm_edges_mag)

    def accepts(self, feature_count: int) -> bool:
        return True

    def tally(self, nights: Nights) -> Tally:
        tally = Tally.blank(len(nights.offsets) - 1, len(LEAVES))
        tally.add(nights, np.zeros(len(tally.pairs), np.int64), self.grid, self.log_densities)
        return tally

    def decisions(self, tally: Tally) -> Floats:
        """Return each node's probability of its first side."""
        return probability(linear(node_inputs(tally), self.weight) + self.intercept)

    def probabilities(self, tally: Tally) -> Floats:
        """Return the product of the decisions along each class's path, or NaN for a curve with no pair."""
        first = self.decisions(tally)[:, :, None]
        leaves = np.where(SIDES > 0, first, np.where(SIDES < 0, 1 - first, 1)).prod(axis=1)
        leaves[:, TransientClass.REST] += leaves[:, -1]
        return np.where(tally.pairs.sum(axis=1, keepdims=True) > 0, leaves[:, :-1], np.nan)

    @staticmethod
    def misfit(tally: Tally) -> Floats:
        """Return how surprising a pair since the discovery is, on average, under the class that fits best."""
        since = slice(BEFORE + 1, OTHER_NIGHT)
        pairs = tally.pairs[:, since].sum(axis=1)
        misfit: Floats = -tally.log_density[:, since].sum(axis=1).max(axis=1) / np.where(pairs > 0, pairs, np.nan)
        return misfit
