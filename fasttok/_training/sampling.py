"""A seeded sample of a corpus's texts, drawn in one pass."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from fasttok._base.ragged import PackedTexts

_Keyed = tuple[PackedTexts, NDArray[np.uint64]]


def sample_texts(blocks: Iterable[PackedTexts], n_texts: int, seed: int) -> Iterator[PackedTexts]:
    """Yield `n_texts` of the texts, each as likely as any other. Twice that many are held at most.

    Text i gets the i-th number of a random stream, and the smallest numbers win. So the sample does
    not depend on where blocks end.
    """
    random = np.random.PCG64(seed)
    kept: list[_Keyed] = []
    n_kept, limit = 0, np.uint64(2**64 - 1)
    for block in blocks:
        kept.append(_up_to((block, random.random_raw(len(block))), limit))
        n_kept += len(kept[-1][0])
        if n_kept > 2 * n_texts:
            limit, n_kept = _shrink(kept, n_texts), n_texts
    if n_kept > n_texts:
        _shrink(kept, n_texts)
    yield from (block for block, _ in kept)


def _shrink(kept: list[_Keyed], n_texts: int) -> np.uint64:
    limit: np.uint64 = np.partition(np.concatenate([keys for _, keys in kept]), n_texts - 1)[n_texts - 1]
    for index, keyed in enumerate(kept):
        kept[index] = _up_to(keyed, limit)
    kept[:] = [keyed for keyed in kept if len(keyed[0])]
    return limit


def _up_to(keyed: _Keyed, limit: np.uint64) -> _Keyed:
    block, keys = keyed
    is_kept, lengths = keys <= limit, np.diff(block.bounds)
    data = block.data[block.bounds[0] : block.bounds[-1]][np.repeat(is_kept, lengths)]
    return PackedTexts(data, np.concatenate([[0], np.cumsum(lengths[is_kept])])), keys[is_kept]
