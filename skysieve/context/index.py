"""Finds the catalogue sources that reach a position.

Each source has a reach of its own: arcseconds for a variable star, degrees for M31. It is listed in every cell of a
grid that its reach touches, so a query reads one cell. The index is plain arrays, which open at once by memory map.
"""

from typing import NamedTuple, Self

import numpy as np

from skysieve.base.arrays import Floats, Ints, offsets_from
from skysieve.base.jit import kernel
from skysieve.base.sky import ARCSEC_PER_RAD, unit_vectors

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
        reach_deg = np.minimum(reach_arcsec / 3600, 90)
        # Cells finer than the typical reach would only list each source more often.
        typical_deg = np.sqrt((reach_deg**2).sum() / max(len(ra_deg), 1)) + 1e-9
        zones = int(np.clip(min(np.sqrt(len(ra_deg)), 45 / typical_deg), 1, MAX_ZONES))
        ratio = np.sin(np.radians(reach_deg)) / np.cos(np.radians(dec_deg))
        half_width_deg = np.where(np.abs(dec_deg) + reach_deg < 90, np.degrees(np.arcsin(np.minimum(ratio, 1))), 180)
        first_zone, first_column = _zone(dec_deg - reach_deg, zones), _column(ra_deg - half_width_deg, zones)
        heights = _zone(dec_deg + reach_deg, zones) - first_zone + 1
        widths = np.minimum(_column(ra_deg + half_width_deg, zones) - first_column + 1, 2 * zones)
        source = np.repeat(np.arange(len(ra_deg), dtype=np.int32), heights * widths)
        up, across = np.divmod(np.arange(len(source)) - offsets_from(heights * widths)[source], widths[source])
        cell = (first_zone[source] + up) * 2 * zones + (first_column[source] + across) % (2 * zones)
        source = source[np.argsort(cell, kind="stable")]
        chord = 2 * np.sin(np.minimum(reach_arcsec / ARCSEC_PER_RAD, np.pi / 2) / 2) + _FLOAT32_SLACK
        sphere = np.column_stack([unit_vectors(ra_deg, dec_deg), chord]).astype(np.float32)
        return cls(offsets_from(np.bincount(cell, minlength=2 * zones**2)).astype(np.uint32), source, sphere[source])

    def pairs(self, ra_deg: Floats, dec_deg: Floats, directions: Floats) -> tuple[Ints, Ints]:
        """Return the index of a position and of a source for each source that reaches it, or misses by under 0.1"."""
        zones = round(((len(self.cell_start) - 1) / 2) ** 0.5)
        cell = _zone(dec_deg, zones) * 2 * zones + _column(ra_deg, zones) % (2 * zones)
        return _pairs(self.cell_start[cell], self.cell_start[cell + 1], directions, self.source, self.sphere)


def _zone(dec_deg: Floats, zones: int) -> Ints:
    zone: Ints = np.minimum(np.maximum((dec_deg + 90) * (zones / 180), 0), zones - 1).astype(np.int64)
    return zone


def _column(ra_deg: Floats, zones: int) -> Ints:
    column: Ints = np.floor(ra_deg * (zones / 180)).astype(np.int64)
    return column


@kernel
def _pairs(start: Ints, stop: Ints, directions: Floats, source: Ints, sphere: Floats) -> tuple[Ints, Ints]:
    positions, sources = np.empty(0, np.int64), np.empty(0, np.int64)
    for counting in (True, False):
        count = 0
        for position in range(len(start)):
            x, y, z = directions[position, 0], directions[position, 1], directions[position, 2]
            for at in range(start[position], stop[position]):
                if (sphere[at, 0] - x) ** 2 + (sphere[at, 1] - y) ** 2 + (sphere[at, 2] - z) ** 2 <= sphere[at, 3] ** 2:
                    if not counting:
                        positions[count], sources[count] = position, source[at]
                    count += 1
        if counting:
            positions, sources = np.empty(count, np.int64), np.empty(count, np.int64)
    return positions, sources
