"""Regularities of quantitative linguistics, as tables with a fitted curve."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttok.analysis._checks import Counts, as_counts, as_segmentations, as_word_counts


@dataclass(frozen=True, slots=True)
class Fit:
    """The curve ``y = a * x**b * exp(c * x)``; call it with `x` to get `y`.

    Attributes
    ----------
    a, b, c : float
        `c` is 0 in a plain power law.
    r_squared : float
        The share of the variance of ``log(y)`` that the curve explains.
    """

    a: float
    b: float
    c: float
    r_squared: float

    def __call__(self, x: ArrayLike) -> NDArray[np.float64]:
        points = np.asarray(x, np.float64)
        return self.a * np.exp(self.b * np.log(points) + self.c * points)


@dataclass(frozen=True, slots=True, eq=False)
class Relation:
    """A table of `y` against `x`.

    Attributes
    ----------
    x : int64 array
        In rising order.
    y : float64 array
    n : int64 array
        The number of words or tokens behind each row.
    fit : Fit or None
        None where there are too few rows, or the measure has no curve.
    """

    x: NDArray[np.int64]
    y: NDArray[np.float64]
    n: NDArray[np.int64]
    fit: Fit | None = None


@dataclass(frozen=True, slots=True, eq=False)
class WordLengths:
    """The lengths of the words of a text, in characters.

    Attributes
    ----------
    counts : int64 array
        How many words have each length; the length is the index.
    median, mean : float
    """

    counts: NDArray[np.int64]
    median: float
    mean: float


def fit_law(x: ArrayLike, y: ArrayLike, *, exponential: bool = False) -> Fit:
    """Fit a power law by unweighted least squares on ``log(y)``.

    Parameters
    ----------
    x, y : array-like
        Positive numbers.
    exponential : bool
        Fit the factor ``exp(c * x)`` too, as the Menzerath-Altmann law has it.

    Examples
    --------
    Gerlach's German words:

    >>> fit = fit_law([1, 2, 3, 4, 5, 6], [4.53, 3.25, 2.93, 2.78, 2.65, 2.58], exponential=True)
    >>> round(fit.a, 2), round(fit.b, 3), round(fit.c, 3)
    (4.09, -0.561, 0.093)
    """
    xs, ys = np.asarray(x, np.float64), np.asarray(y, np.float64)
    if xs.ndim != 1 or xs.shape != ys.shape:
        raise ValueError(f"x and y must be flat and equally long; their shapes are {xs.shape} and {ys.shape}")
    if not np.all((xs > 0) & (ys > 0) & np.isfinite(xs) & np.isfinite(ys)):
        raise ValueError("x and y must be positive and finite, since the fit is to their logarithms")
    return _fit(xs, ys, np.ones_like(xs), exponential)


def _fit(x: NDArray[Any], y: NDArray[np.float64], weights: NDArray[np.float64], exponential: bool) -> Fit:
    terms = np.column_stack([np.ones(len(x)), np.log(x), x][: 2 + exponential])
    logs, scale = np.log(y), np.sqrt(weights)
    solution, _, rank, _ = np.linalg.lstsq(terms * scale[:, None], logs * scale, rcond=None)
    if rank < terms.shape[1]:
        raise ValueError(f"the fit needs at least {terms.shape[1]} different values of x")
    left = weights @ (logs - terms @ solution) ** 2
    total = weights @ (logs - np.average(logs, weights=weights)) ** 2
    r_squared = float(1 - left / total) if np.ptp(logs) else 1.0
    log_a, b, c = [*solution.tolist(), 0.0][:3]
    return Fit(float(np.exp(log_a)), b, c, r_squared)


def rank_frequency(counts: Counts) -> Relation:
    """Zipf's law: frequency `y` against rank `x`, with a power law.

    The fit weighs each rank by ``1 / x``, so that every decade counts alike. Unweighted, it would
    describe only the rarest words, which are most of the ranks.

    Parameters
    ----------
    counts : array-like or mapping
        How often each word or token occurs. Zeros are left out.

    Examples
    --------
    >>> round(rank_frequency({"the": 60, "of": 30, "and": 20, "to": 15}).fit.b, 6)
    -1.0
    """
    every = as_counts(counts)
    frequencies = np.sort(every[every > 0])[::-1].astype(np.float64)
    ranks = np.arange(1, len(frequencies) + 1)
    fit = _fit(ranks, frequencies, 1 / ranks, False) if len(ranks) > 1 else None
    return Relation(ranks, frequencies, np.ones_like(ranks), fit)


def length_frequency(word_counts: Mapping[str, int]) -> Relation:
    """Zipf's law of abbreviation: the mean frequency `y` of the words of `x` characters, with a power law.

    Examples
    --------
    >>> relation = length_frequency({"a": 9, "of": 5, "to": 3, "word": 1})
    >>> relation.x.tolist(), relation.y.tolist()
    ([1, 2, 4], [9.0, 4.0, 1.0])
    """
    words = as_word_counts(word_counts)
    return _with_fit(_mean_by(list(map(len, words)), list(words.values())))


def word_lengths(word_counts: Mapping[str, int]) -> WordLengths:
    """Tabulate the lengths of words, each counted as often as it occurs.

    Examples
    --------
    >>> word_lengths({"a": 2, "of": 1, "word": 3}).median
    3.0
    """
    words = as_word_counts(word_counts)
    counts = np.bincount(list(map(len, words)), list(words.values())).astype(np.int64)
    n_words = int(counts.sum())
    middle = np.searchsorted(counts.cumsum(), [(n_words + 1) // 2, n_words // 2 + 1])
    return WordLengths(counts, float(middle.mean()), float(counts @ np.arange(len(counts)) / n_words))


def menzerath(segmentations: Iterable[Sequence[str]]) -> Relation:
    """The Menzerath-Altmann law: the mean length `y` of the pieces of words that have `x` pieces.

    Parameters
    ----------
    segmentations : iterable of sequences of str
        Each word's pieces, as `segment_words` and `read_gold` give them.

    Examples
    --------
    >>> menzerath([("world",), ("un", "kind"), ("re", "do")]).y.tolist()
    [5.0, 2.5]
    """
    words = as_segmentations(segmentations)
    mean_lengths = [sum(map(len, pieces)) / len(pieces) for pieces in words]
    return _with_fit(_mean_by(list(map(len, words)), mean_lengths), exponential=True)


def evenness(segmentations: Iterable[Sequence[str]]) -> Relation:
    """For words of `x` characters, the mean `y` of the longest piece's length minus the shortest's.

    A word in one piece counts as 0.

    Examples
    --------
    >>> relation = evenness([("un", "do"), ("cat", "s"), ("world",)])
    >>> relation.x.tolist(), relation.y.tolist()
    ([4, 5], [1.0, 0.0])
    """
    lengths = [list(map(len, pieces)) for pieces in as_segmentations(segmentations)]
    return _mean_by(list(map(sum, lengths)), [max(word) - min(word) for word in lengths])


def _mean_by(groups: Sequence[int], values: Sequence[float]) -> Relation:
    sizes = np.bincount(groups)
    x = np.flatnonzero(sizes)
    return Relation(x, np.bincount(groups, values)[x] / sizes[x], sizes[x])


def _with_fit(table: Relation, *, exponential: bool = False) -> Relation:
    if len(table.x) < 2 + exponential:
        return table
    return Relation(table.x, table.y, table.n, fit_law(table.x, table.y, exponential=exponential))
