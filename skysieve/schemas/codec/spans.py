"""A column of byte strings that are located, not copied."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from operator import is_not
from typing import Self

import numpy as np

from skysieve.base.arrays import Array, Bools, Ints, Texts, offsets_from
from skysieve.base.jit import kernel
from skysieve.schemas.codec.memory import copy_bytes, load_uint8

NULL_SIZE = -1
_CONTENT_OFFSET = bytes.__basicsize__ - 1
"""From a `bytes` object's address to its first byte. ctypes would find that five times more slowly."""


@dataclass(frozen=True)
class Spans:
    address: Ints
    size: Ints
    """In bytes; `NULL_SIZE` for a null."""
    owner: object
    """Keeps the memory alive."""

    @classmethod
    def of(cls, values: Sequence[bytes]) -> Self:
        kept = tuple(values)
        size = np.fromiter(map(bytes.__len__, kept), np.int64, len(kept))  # which refuses any other type
        return cls(np.fromiter(map(id, kept), np.int64, len(kept)) + _CONTENT_OFFSET, size, kept)

    @classmethod
    def within(cls, buffer: Array, offsets: Ints) -> Self:
        return cls(offsets[:-1] + buffer.ctypes.data, offsets[1:] - offsets[:-1], buffer)

    @classmethod
    def of_texts(cls, texts: Texts) -> Self:
        if len(texts) == 1 or (len(texts) and texts.strides == (0,)):  # one value, broadcast
            return cls.nulls(len(texts)) if texts[0] is None else cls.repeated(str.encode(texts[0]), len(texts))
        present = np.fromiter(map(is_not, texts.tolist(), repeat(None)), np.bool_, len(texts))
        values = texts[present].tolist()
        whole = "".join(values)
        sizes = map(len, values if whole.isascii() else map(str.encode, values))
        offsets = offsets_from(np.fromiter(sizes, np.int64, len(values)))
        return cls.within(np.frombuffer(whole.encode(), np.uint8), offsets).spread(present)

    @classmethod
    def nulls(cls, count: int) -> Self:
        return cls(np.zeros(count, np.int64), np.full(count, NULL_SIZE), None)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        address, size = np.concatenate([part.address for part in parts]), np.concatenate([part.size for part in parts])
        return cls(address, size, [part.owner for part in parts])

    @classmethod
    def pasted(cls, parts: Sequence[Self]) -> Self:
        """Join columns row by row. An Avro record is its fields end to end, so this makes records of their parts."""
        sizes = np.maximum(np.column_stack([part.size for part in parts]), 0)
        interleaved = cls(np.column_stack([part.address for part in parts]).ravel(), sizes.ravel(), parts)
        return cls.within(interleaved.joined(), offsets_from(sizes.sum(axis=1)))

    @classmethod
    def repeated(cls, value: bytes, count: int) -> Self:
        return cls.of([value]).take(np.zeros(count, np.int64))

    def __len__(self) -> int:
        return len(self.size)

    @property
    def total_bytes(self) -> int:
        return int(np.maximum(self.size, 0).sum())

    def take(self, rows: Ints | Bools) -> Self:
        return type(self)(self.address[rows], self.size[rows], self.owner)

    def spread(self, present: Bools) -> Self:
        """Return a longer column, with these values where `present` and nulls elsewhere."""
        wider = self.nulls(len(present))
        wider.address[present], wider.size[present] = self.address, self.size
        return type(self)(wider.address, wider.size, self.owner)

    def joined(self) -> Array:
        buffer = np.empty(self.total_bytes, np.uint8)
        _join(self.address, self.size, buffer.ctypes.data)
        return buffer

    def to_bytes(self) -> list[bytes]:
        """Copy each value out. A null gives no bytes."""
        return list(map(bytes, self.views()))

    def views(self) -> Iterator[memoryview]:
        """Yield the values one by one, so that whoever copies them can reuse one piece of memory."""
        size = np.maximum(self.size, 0)
        if isinstance(buffer := self.owner, np.ndarray):
            start = self.address - buffer.ctypes.data
        else:
            buffer, start = self.joined(), offsets_from(size)[:-1]
        return map(buffer.data.__getitem__, map(slice, start.tolist(), (start + size).tolist()))

    def buffer(self) -> memoryview:
        """Return the values end to end, copying them only if they do not lie so already."""
        bounds, owner = offsets_from(np.maximum(self.size, 0)), self.owner
        if isinstance(owner, np.ndarray) and np.array_equal(self.address - owner.ctypes.data, bounds[:-1]):
            return owner.data[: bounds[-1]]
        return self.joined().data

    def to_texts(self) -> Texts:
        """Decode as UTF-8, with U+FFFD in place of what is not."""
        present = self.size != NULL_SIZE
        texts = np.full(len(self), None, object)
        texts[present] = [str(value, "utf-8", "replace") for value in self.take(present).views()]
        return texts

    def find_in(self, choices: Self) -> Ints:
        """Return the index of each value among a few choices, or -1 for a null or any other value."""
        return _find(self.address, self.size, choices.address, choices.size)

    def initials(self) -> Ints:
        """Return each value's first byte, or 0 if it has none: all that a one-letter flag needs."""
        return _initials(self.address, self.size)


@kernel
def _join(address: Ints, size: Ints, target: int) -> None:
    for row in range(len(size)):
        if size[row] > 0:
            copy_bytes(target, address[row], size[row])
            target += size[row]


@kernel
def _initials(address: Ints, size: Ints) -> Ints:
    initials = np.empty(len(size), np.uint8)
    for row in range(len(size)):
        initials[row] = load_uint8(address[row]) if size[row] > 0 else 0
    return initials


@kernel
def _find(address: Ints, size: Ints, choice_address: Ints, choice_size: Ints) -> Ints:
    found = np.empty(len(size), np.int8)
    for row in range(len(size)):
        found[row] = -1
        for choice in range(len(choice_size)):
            same = size[row] == choice_size[choice] != NULL_SIZE
            for at in range(size[row] if same else 0):
                same &= load_uint8(address[row] + at) == load_uint8(choice_address[choice] + at)
            if same:
                found[row] = choice
    return found
