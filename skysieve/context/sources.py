"""The sources of one role, from all its catalogues, ready to be matched."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from skysieve.base.arrays import Array, Bools, Floats, Ints, Texts
from skysieve.base.arrow import text_buffers
from skysieve.base.sky import offset_arcsec, unit_vectors
from skysieve.context.index import SkyIndex
from skysieve.schemas.codec.spans import Spans

NO_SOURCE = -1


class Positions(NamedTuple):
    ra_deg: Floats
    dec_deg: Floats
    directions: Floats

    @classmethod
    def at(cls, ra_deg: Floats, dec_deg: Floats) -> Self:
        """A position with a NaN is near nothing."""
        return cls(np.nan_to_num(ra_deg), np.nan_to_num(dec_deg), unit_vectors(ra_deg, dec_deg))


class Pairs(NamedTuple):
    """Positions and the sources that reach them."""

    position_count: int
    position: Ints
    source: Ints
    east_arcsec: Floats
    """Of the position, from the source."""
    north_arcsec: Floats

    def best(self, cost: Floats, allowed: Bools) -> Ints:
        """Return each position's allowed pair of least cost, or `NO_SOURCE`. The earlier source wins a tie."""
        chosen = np.full(self.position_count, NO_SOURCE)
        rows = np.flatnonzero(allowed)
        rows = rows[np.lexsort((cost[rows], self.position[rows]))]
        positions, first = np.unique(self.position[rows], return_index=True)
        chosen[positions] = rows[first]
        return chosen


def picked(values: Array, chosen: Ints, missing: float | None = np.nan) -> Array:
    """Return the values at `chosen`, and `missing` for `NO_SOURCE`."""
    return np.append(values, np.array([missing], values.dtype))[chosen]


@dataclass(frozen=True)
class Sources:
    arrays: Mapping[str, Array]
    """Columns, and the index. A column of text is its bytes end to end, with offsets."""

    @classmethod
    def build(cls, columns: Mapping[str, Any]) -> Self:
        """The columns are NumPy's, or those of pandas, whose text is taken without a Python string for each row."""
        circles = (np.asarray(columns[name]) for name in ("ra_deg", "dec_deg", "reach_arcsec"))
        arrays = SkyIndex.build(*circles)._asdict()
        for name, values in columns.items():
            if values.dtype.kind == "O":
                arrays[f"{name}_offsets"], arrays[name] = text_buffers(pa.array(values, pa.large_string()))
            else:
                arrays[name] = np.asarray(values)
        return cls(arrays)

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]

    def pairs(self, positions: Positions) -> Pairs:
        position, source = SkyIndex(*(self[name] for name in SkyIndex._fields)).pairs(*positions)
        here = positions.ra_deg[position], positions.dec_deg[position]
        offsets = offset_arcsec(self["ra_deg"][source], self["dec_deg"][source], *here)
        return Pairs(len(positions.ra_deg), position, source, *offsets)

    def texts(self, name: str, pairs: Pairs, chosen: Ints) -> Texts:
        found = chosen != NO_SOURCE
        texts = np.full(len(chosen), None, object)
        if found.any():
            offsets, source = self[f"{name}_offsets"], pairs.source[chosen[found]]
            size = offsets[source + 1] - offsets[source]
            spans = Spans(self[name].ctypes.data + offsets[source], np.where(size > 0, size, -1), self[name])
            texts[found] = spans.to_texts()
        return texts
