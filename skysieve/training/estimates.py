"""Figures with their 95% intervals."""

from collections.abc import Callable, Sequence

import numpy as np

from skysieve.base.arrays import Array, Bools, Floats, Ints, group_members, offsets_from
from skysieve.base.intervals import share_interval
from skysieve.classifiers.model_file import Estimate

DRAWS = 1000


def share(hits: Array, weight: Floats | None = None) -> Estimate:
    """Return the share that is true, with a binomial interval."""
    if not len(hits):
        return Estimate(value=None, low=None, high=None)
    weight = np.ones(len(hits)) if weight is None else weight
    value = float(np.average(np.asarray(hits, bool), weights=weight))
    return _rounded(value, share_interval(value, _kish_size(weight)), len(hits))


def change_of_share(old: Bools, new: Bools, weight: Floats) -> Estimate:
    """Bound the rows that became true and those that ceased to be, each at 97.5%, so that both hold at 95%."""
    if not len(old):
        return Estimate(value=None, low=None, high=None)
    size = _kish_size(weight)
    gained, lost = (float(np.average(each, weights=weight)) for each in (new & ~old, old & ~new))
    gain, loss = (share_interval(each, size, 0.975) for each in (gained, lost))
    return _rounded(gained - lost, (gain[0] - loss[1], gain[1] - loss[0]), len(old))


def bootstrapped(figure: Callable[[Ints], float], groups: Array) -> Estimate:
    """Return a figure of all rows, with an interval from drawing whole groups with replacement."""
    group = np.unique(groups, return_inverse=True)[1]
    order, offsets = np.argsort(group, kind="stable"), offsets_from(np.bincount(group))
    draws = np.random.default_rng(0).integers(len(offsets) - 1, size=(DRAWS, len(offsets) - 1))
    figures = np.array([figure(np.sort(order[group_members(offsets, draw)[1]])) for draw in draws])
    return from_draws(figure(np.arange(len(group))), figures, len(group))


def from_draws(value: float, draws: Floats, rows: int) -> Estimate:
    if np.isnan(value):
        return Estimate(value=None, low=None, high=None)
    return _rounded(value, np.nanpercentile(draws, [2.5, 97.5]).tolist(), rows)


def auc(truth: Array, score: Floats, weight: Floats | None = None) -> float:
    """Return the chance that a true row outscores a false one, or NaN without both. Quick enough to bootstrap."""
    weight = np.ones(len(score)) if weight is None else weight
    positive, negative = np.flatnonzero(truth == 1), np.flatnonzero(truth == 0)
    negative = negative[np.argsort(score[negative])]
    below = np.append(0, np.cumsum(weight[negative]))
    beaten = sum(below[np.searchsorted(score[negative], score[positive], side)] for side in ("left", "right"))
    return float(weight[positive] @ beaten / (2 * pairs)) if (pairs := weight[positive].sum() * below[-1]) else np.nan


def _kish_size(weight: Floats) -> float:
    return float(weight.sum() ** 2 / (weight**2).sum())


def _rounded(value: float, interval: Sequence[float], rows: int) -> Estimate:
    low, high = interval
    return Estimate(value=round(value, 4), low=round(low, 4), high=round(high, 4), rows=rows)
