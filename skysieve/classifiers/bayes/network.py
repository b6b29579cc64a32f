"""Exact inference in a network where each input depends on the class and on at most one other input."""

from dataclasses import dataclass

import numpy as np

from skysieve.base.arrays import Floats, Ints
from skysieve.base.jit import kernel
from skysieve.classifiers.bayes.inputs import EDGES
from skysieve.classifiers.predictors import require, require_layout
from skysieve.schemas.vocabulary import MISSING, TransientClass

NO_PARENT = -1
MOST_STATES = 1 + max(map(len, EDGES.values()))


@dataclass(frozen=True)
class Network:
    prior: Floats
    order: Ints
    """The nodes, each before its parent."""
    parent: Ints
    tables: Floats
    """By node, parent's state (0 if it has no parent), own state and class."""

    def __post_init__(self) -> None:
        nodes, classes = len(EDGES), len(TransientClass)
        require_layout(self, np.float64, (classes,), "prior")
        require_layout(self, np.int64, (nodes,), "order", "parent")
        require_layout(self, np.float64, (nodes, MOST_STATES, MOST_STATES, classes), "tables")
        require(sorted(self.order) == list(range(nodes)), "`order` does not list each node once")
        require(((self.parent >= NO_PARENT) & (self.parent < nodes)).all(), "`parent` points outside the nodes")

    def accepts(self, feature_count: int) -> bool:
        return feature_count == len(self.parent)

    def likelihoods(self, states: Ints) -> Floats:
        """Return the probability of each row's inputs under each class, with those that are missing summed out."""
        likelihoods = np.ones((len(states), len(self.prior)))
        _sum_out(states, self.order, self.parent, self.tables, likelihoods)
        return likelihoods

    def probabilities(self, states: Ints) -> Floats:
        joint = self.likelihoods(states) * self.prior
        posterior: Floats = joint / joint.sum(axis=1, keepdims=True)
        return posterior

    def forecast(self, states: Ints, node: int) -> Floats:
        """Return what a missing input would turn out to be, by row, state and class."""
        count = len(list(EDGES.values())[node]) + 1
        supposed = np.repeat(states, count, axis=0)
        supposed[:, node] = np.tile(np.arange(count), len(states))
        joint = self.likelihoods(supposed).reshape(len(states), count, len(self.prior))
        forecast: Floats = joint / joint.sum(axis=1, keepdims=True)
        return forecast


@kernel
def _sum_out(states: Ints, order: Ints, parent: Ints, tables: Floats, likelihoods: Floats) -> None:
    """Pass messages from the leaves up. A branch with no evidence in it sums to 1, and is skipped."""
    nodes, most, _, classes = tables.shape
    below, informed = np.empty((nodes, most, classes)), np.empty(nodes, np.bool_)
    for row in range(len(states)):
        informed[:] = False
        for node in order:
            own, above = states[row, node], parent[node]
            if own == MISSING and not informed[node]:
                continue
            given = 0 if above == NO_PARENT else states[row, above]
            if given == MISSING and not informed[above]:
                below[above], informed[above] = 1.0, True
            for theirs in range(most) if given == MISSING else range(given, given + 1):
                for each in range(classes):
                    if own != MISSING:
                        message = tables[node, theirs, own, each]
                    else:
                        message = 0.0
                        for state in range(most):
                            message += tables[node, theirs, state, each] * below[node, state, each]
                    if given == MISSING:
                        below[above, theirs, each] *= message
                    else:
                        likelihoods[row, each] *= message
