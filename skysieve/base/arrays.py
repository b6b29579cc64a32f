"""Names for the array types that stages pass to each other, and operations on tables of them."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Texts: TypeAlias = NDArray[np.object_]
"""Each element is a `str`, or None where it is missing."""
Columns: TypeAlias = dict[str, Array]
"""A table: arrays of one length, by name."""


def take_rows(columns: Mapping[str, Array], rows: Ints | Bools) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def concat_rows(tables: Sequence[Mapping[str, Array]]) -> Columns:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def offsets_from(counts: Ints | Bools) -> Ints:
    """Return where each of consecutive groups starts, and where the last one ends."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.add.accumulate(counts, out=offsets[1:], dtype=np.int64)
    return offsets


def group_members(offsets: Ints, groups: Ints) -> tuple[Ints, Ints]:
    """Return the offsets of the chosen groups once laid end to end, and the index of each of their members."""
    counts = offsets[groups + 1] - offsets[groups]
    chosen = offsets_from(counts)
    return chosen, np.arange(chosen[-1]) + np.repeat(offsets[groups] - chosen[:-1], counts)


def group_of_each(offsets: Ints) -> Ints:
    """Return the group that each member is in."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def among_the_last(offsets: Ints, most: int) -> Bools:
    """Return whether each member is one of the last `most` of its group."""
    last: Bools = np.repeat(offsets[1:], np.diff(offsets)) - np.arange(offsets[-1]) <= most
    return last


def same_text(text: str | None, count: int) -> Texts:
    """Return a read-only column that holds its one value once, whatever its length."""
    return np.broadcast_to(np.array(text, object), count)


def until_full(sizes: Ints, room: float) -> Bools:
    """Pick items in order until they fill the room, the one that overflows it included."""
    return np.cumsum(sizes) - sizes < room
