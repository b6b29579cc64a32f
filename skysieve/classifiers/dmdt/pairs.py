"""Walks the pairs of a curve's nights, within each band.

A pair falls in a cell by its *stage* (where its nights lie about the discovery), its gap in time, and its *outcome*: a
bin of later minus earlier magnitude. Against a limit that difference is only a bound, so such censored pairs have
outcomes of their own, and two limits have one. The exposures within a night count as one pair, of their extremes.
"""

from typing import NamedTuple, Self

import numpy as np

from skysieve.base.arrays import Floats, Ints
from skysieve.base.jit import inlined, lean_kernel
from skysieve.classifiers.nights import Nights

STAGES = (
    "before",
    "before to discovery",
    "discovery to after",
    "before to after",
    "after",
    "night of discovery",
    "within other nights",
)
CENSORINGS = ("two detections", "limit, then detection", "detection, then limit")
ERROR_LEVELS_MAG = np.array([0.08, 0.2, 0.4])
"""A pair is scored on densities blurred by the nearest of these to its own error."""
BEFORE, RISE, DECLINE, ACROSS, AFTER, FIRST_NIGHT, OTHER_NIGHT = range(7)
_CENSORINGS = len(CENSORINGS)
_LEVEL_BOUNDS = tuple((ERROR_LEVELS_MAG[1:] * ERROR_LEVELS_MAG[:-1]).tolist())
_LONGEST_DAYS, _LARGEST_MAG, _STEPS_PER_MAG = 8191, 10, 100


class Grid(NamedTuple):
    """Bins as look-up tables, since searching the edges would cost more than all the rest."""

    dt_bin: Ints
    dm_bin: Ints
    dt_bins: int
    dm_bins: int

    @classmethod
    def of(cls, dt_edges_days: Floats, dm_edges_mag: Floats) -> Self:
        steps_mag = (np.arange(2 * _LARGEST_MAG * _STEPS_PER_MAG + 1) + 0.5) / _STEPS_PER_MAG - _LARGEST_MAG
        dt_bin, dm_bin = np.digitize(np.arange(_LONGEST_DAYS + 1), dt_edges_days), np.digitize(steps_mag, dm_edges_mag)
        return cls(dt_bin.astype(np.uint8), dm_bin.astype(np.uint8), len(dt_edges_days) + 1, len(dm_edges_mag) + 1)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(STAGES), self.dt_bins, _CENSORINGS * self.dm_bins + 1


class Tally(NamedTuple):
    """For each curve and stage: its pairs, and their summed log density under each class."""

    pairs: Floats
    log_density: Floats

    @classmethod
    def blank(cls, curves: int, classes: int) -> Self:
        return cls(np.zeros((curves, len(STAGES))), np.zeros((curves, len(STAGES), classes)))

    def add(self, nights: Nights, known: Ints, grid: Grid, log_densities: Floats) -> None:
        """Add the pairs that each curve's nights make after its first `known`, which are in the tally already."""
        _add_pairs(nights, known, grid, log_densities, self.pairs, self.log_density)


def histograms(nights: Nights, label: Ints, classes: int, grid: Grid) -> Floats:
    """Return the pairs by class and cell. In a stage, a curve weighs as the root of its number of pairs."""
    counts = np.zeros((classes, *grid.shape))
    _count_pairs(nights, label, grid, np.zeros((len(label), len(STAGES))), counts)
    return counts


@inlined
def _partners_end(nights: Nights, late: int) -> int:
    """A night is paired with itself if its exposures differ."""
    return late + int(nights.spread_mag[late] > 0 or 0 < nights.detected_share[late] < 1)


@inlined
def _cell(nights: Nights, early: int, late: int, grid: Grid) -> tuple[int, int, int]:
    first, second = nights.day[early], nights.day[late]
    if second <= 0:
        stage = RISE if second == 0 else BEFORE
    else:
        stage = ACROSS if first < 0 else DECLINE if first == 0 else AFTER
    censoring = (nights.detected_share[early] == 0) + 2 * (nights.detected_share[late] == 0)
    dm_mag = nights.mag[late] - nights.mag[early]
    if early == late:
        stage = FIRST_NIGHT if first == 0 else OTHER_NIGHT
        censoring, dm_mag = (
            (nights.detected_share[late] < 1) + (nights.detected_share[late] < 0.6),
            nights.spread_mag[late],
        )
    step = min(max(dm_mag + _LARGEST_MAG, 0), 2 * _LARGEST_MAG) * _STEPS_PER_MAG
    outcome = censoring * grid.dm_bins + (grid.dm_bin[int(step + 1e-4)] if censoring < _CENSORINGS else 0)
    return stage, grid.dt_bin[min(second - first, _LONGEST_DAYS)], outcome


@lean_kernel
def _add_pairs(nights: Nights, known: Ints, grid: Grid, log_densities: Floats, pairs: Floats, sums: Floats) -> None:
    for curve in range(len(known)):
        start = nights.offsets[curve]
        for late in range(start + known[curve], nights.offsets[curve + 1]):
            for early in range(start, _partners_end(nights, late)):
                if nights.band[early] == nights.band[late]:
                    stage, gap, outcome = _cell(nights, early, late, grid)
                    variance = nights.error_mag[early] ** 2 + nights.error_mag[late] ** 2
                    level = (variance > _LEVEL_BOUNDS[0]) + (variance > _LEVEL_BOUNDS[1])
                    pairs[curve, stage] += 1
                    for each in range(sums.shape[2]):
                        sums[curve, stage, each] += log_densities[level, stage, gap, outcome, each]


@lean_kernel
def _count_pairs(nights: Nights, label: Ints, grid: Grid, pairs: Floats, counts: Floats) -> None:
    for curve in range(len(label)):
        start = nights.offsets[curve]
        for adding in (False, True):
            for late in range(start, nights.offsets[curve + 1]):
                for early in range(start, _partners_end(nights, late)):
                    if nights.band[early] == nights.band[late]:
                        stage, gap, outcome = _cell(nights, early, late, grid)
                        if adding:
                            counts[label[curve], stage, gap, outcome] += 1 / np.sqrt(pairs[curve, stage])
                        else:
                            pairs[curve, stage] += 1
