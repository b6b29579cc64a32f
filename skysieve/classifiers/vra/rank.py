"""Where a pair of scores falls in the unit square. A missing score gives a missing rank and no flag."""

import numpy as np

from skysieve.base.arrays import Bools, Floats

MAX_RANK = 10.0
RANK_GALACTIC_WEIGHT = 0.5
FLAG_GALACTIC_WEIGHT = 0.9
FLAG_RADIUS = 0.4


def rank(real: Floats, galactic: Floats) -> Floats:
    """Return nearness to the real, extragalactic corner: 10 there, and 0 at the bogus, galactic one."""
    distance: Floats = np.hypot(1 - real, RANK_GALACTIC_WEIGHT * galactic)
    diagonal: float = np.hypot(1, RANK_GALACTIC_WEIGHT)
    return MAX_RANK * (1 - distance / diagonal)


def galactic_flag(real: Floats, galactic: Floats) -> Bools:
    """Return whether each pair is near the real, galactic corner, whatever its rank."""
    distance: Floats = np.hypot(1 - real, FLAG_GALACTIC_WEIGHT * (1 - galactic))
    return distance <= FLAG_RADIUS
