"""Arrow's columns of text, seen as plain arrays."""

import numpy as np
import pyarrow as pa

from skysieve.base.arrays import Array, Ints


def text_buffers(texts: pa.Array | pa.ChunkedArray) -> tuple[Ints, Array]:
    """Return the offsets of a `large_string` column, from 0, and its bytes end to end. A null has none."""
    texts = texts.fill_null("") if texts.null_count else texts
    texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    if not len(texts):
        return np.zeros(1, np.int64), np.empty(0, np.uint8)
    _, bounds, data = texts.buffers()
    offsets = np.frombuffer(bounds, np.int64, len(texts) + 1, 8 * texts.offset)
    return offsets - offsets[0] if offsets[0] else offsets, np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]]
