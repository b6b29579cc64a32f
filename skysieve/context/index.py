"""Finds the catalogue sources that reach a position.

Each source has a reach of its own: arcseconds for a variable star, degrees for M31. It is listed in every cell of a
grid that its reach touches, so a query reads one cell. The index is plain arrays, which open at once by memory map.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from skysieve.base.arrays import Floats, Ints, offsets_from
from skysieve.base.jit import inlined, kernel, lean_kernel

MAX_ZONES = 1500
_FLOAT32_SLACK = 3e-7


class SkyIndex(NamedTuple):
    cell_start: Ints
    """The grid has `zones` bands of declination, each of `2 * zones` cells."""
    source: Ints
    sphere: Floats
    """Beside `source`: its direction and the chord of its reach, so that a query reads one stretch of memory."""

    @classmethod
    def build(cls, ra_deg: Floats, dec_deg: Floats, reach_arcsec: Floats) -> Self:
        # Cells finer than the typical reach would only list each source more often.
        typical_deg = np.sqrt(reach_arcsec @ reach_arcsec / max(len(ra_deg), 1)) / 3600 + 1e-9
        zones = int(np.clip(min(np.sqrt(len(ra_deg)), 45 / typical_deg), 1, MAX_ZONES))
        circles = _read_only(ra_deg), _read_only(dec_deg), _read_only(reach_arcsec)
        counts = np.zeros(2 * zones**2, np.int64)
        _enlist(*circles, zones, counts, np.empty(0, np.int32), np.empty((0, 4), np.float32))
        cell_start = offsets_from(counts)
        source, sphere = np.empty(cell_start[-1], np.int32), np.empty((cell_start[-1], 4), np.float32)
        _enlist(*circles, zones, cell_start[:-1].copy(), source, sphere)
        return cls(cell_start.astype(np.uint32), source, sphere)

    def pairs(self, ra_deg: Floats, dec_deg: Floats, directions: Floats) -> tuple[Ints, Ints]:
        """Return the index of a position and of a source for each source that reaches it, or misses by under 0.1"."""
        zones = round(((len(self.cell_start) - 1) / 2) ** 0.5)
        return _pairs(_read_only(ra_deg), _read_only(dec_deg), directions, zones, *self)


def _read_only(values: Floats) -> Floats:
    """Numba would compile once for each mix of read-only and writable columns."""
    view = np.ascontiguousarray(values, np.float64).view()
    view.flags.writeable = False
    return view


@inlined
def _zone(dec_deg: float, zones: int) -> int:
    zone = int((dec_deg + 90) * (zones / 180))
    return 0 if zone < 0 else zone if zone < zones else zones - 1


@inlined
def _column(ra_deg: float, zones: int) -> int:
    return math.floor(ra_deg * (zones / 180))


@lean_kernel
def _enlist(
    ra_deg: Floats, dec_deg: Floats, reach_arcsec: Floats, zones: int, next_at: Ints, source: Ints, sphere: Floats
) -> None:
    """Put each source at the next place of each cell that it touches. Given no room, only count the places."""
    for row in range(len(ra_deg)):
        ra, dec, reach = ra_deg[row], dec_deg[row], reach_arcsec[row] / 3600
        half_width, cos_dec = 180.0, math.cos(math.radians(dec))
        if abs(dec) + reach < 90 - 1e-6:  # or it holds a pole
            half_width = math.degrees(math.asin(math.sin(math.radians(reach)) / cos_dec))
        west, east = _column(ra - half_width, zones), _column(ra + half_width, zones)
        for zone in range(_zone(dec - reach, zones), _zone(dec + reach, zones) + 1):
            for column in range(west, east + 1 if east < west + 2 * zones else west + 2 * zones):
                cell = zone * 2 * zones + column % (2 * zones)
                at = next_at[cell]
                next_at[cell] = at + 1
                if len(source):
                    source[at] = row
                    sphere[at, 0] = cos_dec * math.cos(math.radians(ra))
                    sphere[at, 1] = cos_dec * math.sin(math.radians(ra))
                    sphere[at, 2] = math.sin(math.radians(dec))
                    sphere[at, 3] = 2 * math.sin(math.radians(reach if reach < 90 else 90.0) / 2) + _FLOAT32_SLACK


@kernel
def _pairs(
    ra_deg: Floats, dec_deg: Floats, directions: Floats, zones: int, cell_start: Ints, source: Ints, sphere: Floats
) -> tuple[Ints, Ints]:
    # Cells are looked up in a loop of their own, in which the processor can wait for many at once.
    start, stop = np.empty(len(ra_deg), np.int64), np.empty(len(ra_deg), np.int64)
    for position in range(len(ra_deg)):
        cell = _zone(dec_deg[position], zones) * 2 * zones + _column(ra_deg[position], zones) % (2 * zones)
        start[position], stop[position] = cell_start[cell], cell_start[cell + 1]
    positions, sources = np.empty(0, np.int64), np.empty(0, np.int64)
    for counting in (True, False):
        count = 0
        for position in range(len(start)):
            x, y, z = directions[position, 0], directions[position, 1], directions[position, 2]
            first = last = -1
            for at in range(start[position], stop[position]):
                if (sphere[at, 0] - x) ** 2 + (sphere[at, 1] - y) ** 2 + (sphere[at, 2] - z) ** 2 <= sphere[at, 3] ** 2:
                    if not counting:
                        positions[count], sources[count] = position, source[at]
                    first, last, count = at if first < 0 else first, at + 1, count + 1
            start[position], stop[position] = first, last  # all that the second pass need read
        if counting:
            positions, sources = np.empty(count, np.int64), np.empty(count, np.int64)
    return positions, sources
