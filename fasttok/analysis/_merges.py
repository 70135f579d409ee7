"""What each BPE merge does to a text's entropy and length."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fasttok._training.bpe.curve import trace_merges
from fasttok._training.words import WordCounts
from fasttok.analysis._checks import as_word_counts


@dataclass(frozen=True, slots=True, eq=False)
class MergeCurve:
    """One BPE training run. The index of each array is the number of merges done.

    Attributes
    ----------
    entropy : float64 array
        Of the pieces' frequencies, in bits.
    redundancy : float64 array
        ``1 - entropy / log2(n_types)``.
    turning_point : int
        The number of merges with the least redundancy.
    n_types : int64 array
        The pieces in use.
    vocab_size : int64 array
        The characters, and one more piece for each merge.
    n_tokens : int64 array
        The length of the text.
    chars_per_token : float64 array
    """

    entropy: NDArray[np.float64]
    redundancy: NDArray[np.float64]
    turning_point: int
    n_types: NDArray[np.int64]
    vocab_size: NDArray[np.int64]
    n_tokens: NDArray[np.int64]
    chars_per_token: NDArray[np.float64]


def merge_curve(word_counts: Mapping[str, int], n_merges: int) -> MergeCurve:
    """Learn BPE over characters, and measure the text after every merge.

    A piece that ends a word is a type of its own, as in subword-nmt.

    Parameters
    ----------
    word_counts : mapping of str to int
    n_merges : int
        The curve is shorter if every word is whole before that.

    Examples
    --------
    >>> curve = merge_curve({"low": 5, "lower": 2, "newest": 6}, 3)
    >>> curve.n_tokens.tolist()
    [61, 53, 46, 40]
    """
    trace = trace_merges(WordCounts.from_dict(as_word_counts(word_counts)), n_merges)
    return MergeCurve(
        entropy=trace.entropy,
        redundancy=trace.redundancy,
        turning_point=trace.turning_point,
        n_types=trace.n_types,
        vocab_size=trace.n_types[0] + np.arange(len(trace.n_types)),
        n_tokens=trace.n_tokens,
        chars_per_token=trace.n_tokens[0] / trace.n_tokens,
    )
