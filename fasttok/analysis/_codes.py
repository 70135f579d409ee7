"""How much information a stream of tokens carries, judged by their frequencies."""

from __future__ import annotations

import heapq
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fasttok.analysis._checks import Counts, as_counts


@dataclass(frozen=True, slots=True)
class CodeStats:
    """Information measures of a frequency distribution. Bits are per token.

    Attributes
    ----------
    n_types : int
        The tokens that occur.
    entropy : float
        Shannon's, in bits.
    redundancy : float
        ``1 - entropy / log2(n_types)``; 0 for a single type.
    renyi_efficiency : float
        Rényi's entropy over ``log2`` of the size of the vocabulary; 1 for a vocabulary of one.
    fixed_bits : int
        The width of an id.
    huffman_bits : float
        The mean length of an optimal prefix code.
    """

    n_types: int
    entropy: float
    redundancy: float
    renyi_efficiency: float
    fixed_bits: int
    huffman_bits: float


def code_stats(counts: Counts, *, alpha: float = 2.5) -> CodeStats:
    """Measure the entropy and the code lengths of a vocabulary.

    Parameters
    ----------
    counts : array-like or mapping
        How often each token occurs. Unused tokens have a 0, and count towards the vocabulary's size.
    alpha : float
        The order of Rényi's entropy.

    Examples
    --------
    >>> stats = code_stats([4, 2, 1, 1])
    >>> stats.entropy, stats.redundancy, stats.fixed_bits, stats.huffman_bits
    (1.75, 0.125, 2, 1.75)
    """
    if not 0 <= alpha < math.inf:
        raise ValueError(f"alpha must be finite and not negative, not {alpha}")
    every = as_counts(counts)
    used = every[every > 0]
    shares = used / used.sum(dtype=float)
    entropy = _renyi_entropy(shares, 1)
    return CodeStats(
        n_types=len(used),
        entropy=entropy,
        redundancy=1 - entropy / math.log2(len(used)) if len(used) > 1 else 0.0,
        renyi_efficiency=_renyi_entropy(shares, alpha) / math.log2(len(every)) if len(every) > 1 else 1.0,
        fixed_bits=max(1, (len(every) - 1).bit_length()),
        huffman_bits=_huffman_bits(used.tolist()),
    )


def _renyi_entropy(shares: NDArray[np.float64], alpha: float) -> float:
    if alpha == 1:
        return float(shares @ np.log2(1 / shares))
    largest = shares.max()  # factored out, so that a high order does not underflow
    return abs((alpha * math.log2(largest) + math.log2(((shares / largest) ** alpha).sum())) / (1 - alpha))


def _huffman_bits(counts: list[int]) -> float:
    # Each join of two subtrees adds one bit to every token beneath it.
    heapq.heapify(counts)
    n_bits = 0
    while len(counts) > 1:
        joined = heapq.heappop(counts) + counts[0]
        heapq.heapreplace(counts, joined)
        n_bits += joined
    return max(1.0, n_bits / counts[0])
