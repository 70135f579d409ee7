"""Checks of the arguments that several measures share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Counts = Mapping[Any, int] | ArrayLike
Pieces = tuple[str, ...]


def check_tokenizer(tokenizer: object) -> None:
    if not hasattr(tokenizer, "_pipeline"):
        raise TypeError(
            f"the first argument, tokenizer, must be a fasttok.Tokenizer, not {type(tokenizer).__name__}"
        )


def as_counts(counts: Counts) -> NDArray[np.int64]:
    """Return an array of counts, or a mapping's values, as whole numbers that are not all zero."""
    values = np.asarray(list(counts.values()) if isinstance(counts, Mapping) else counts)
    if values.ndim != 1 or values.dtype.kind not in "iuf":
        raise TypeError("counts must be a flat sequence of numbers, or a mapping to numbers")
    wrong = ~((values >= 0) & (values < 2**63) & (values == np.floor(values)))
    if wrong.any():
        raise ValueError(f"counts must be whole and not negative; one is {values[wrong][0]}")
    if not values.any():
        raise ValueError("there is nothing to measure: no count is above 0")
    return values.astype(np.int64)


def as_word_counts(word_counts: Mapping[str, int]) -> dict[str, int]:
    """Return the words that occur, with their counts."""
    if not isinstance(word_counts, Mapping) or not all(isinstance(word, str) for word in word_counts):
        raise TypeError("word_counts must map each word to its count, like Counter(text.split())")
    if "" in word_counts:
        raise ValueError("word_counts holds an empty word")
    pairs = zip(word_counts, as_counts(word_counts).tolist(), strict=True)
    return {word: count for word, count in pairs if count}


def as_segmentations(segmentations: Iterable[Sequence[str]]) -> list[Pieces]:
    """Return each word's pieces as a tuple."""
    words = []
    for pieces in segmentations:
        if isinstance(pieces, str):
            raise TypeError(f"expected each word as its pieces, like ('un', 'do'); got the string {pieces!r}")
        if not pieces or not all(pieces):
            raise ValueError(f"a word needs at least one piece, and no empty one; got {pieces!r}")
        words.append(tuple(pieces))
    if not words:
        raise ValueError("there is nothing to measure: no words were given")
    return words
