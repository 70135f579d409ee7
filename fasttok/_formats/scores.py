"""Unigram scores as JSON text that `tokenizers`, which rounds twice, reads back unchanged."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fasttok._core.io.json_tables import read_numbers


def spell(scores: NDArray[np.float64]) -> list[str]:
    """Return each score's text: the shortest if that reads back as it, or else one that does.

    For a few doubles there is none, and they come back changed in the last bit.
    """
    values = scores.tolist()
    texts = list(map(repr, values))
    for index in np.flatnonzero(_read(texts) != scores).tolist():
        others = list(_spellings(values[index]))
        if (is_exact := _read(others) == values[index]).any():
            texts[index] = others[is_exact.argmax()]
    return texts


def storable(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the scores as a saved file gives them back."""
    return _read(spell(scores))


def _read(texts: list[str]) -> NDArray[np.float64]:
    return read_numbers(",".join([*texts, ""]).encode())


def _spellings(value: float) -> Iterator[str]:
    """Yield, for each number of digits, the two integers that a double can hold nearest to the value."""
    numerator, denominator = abs(value).as_integer_ratio()
    sign = "-" if value < 0 else ""
    magnitude = math.floor(math.log10(abs(value)))
    for n_places in range(14 - magnitude, 20 - magnitude):
        below = numerator * 10 ** max(n_places, 0) // (denominator * 10 ** max(-n_places, 0))
        spacing = 1 << max(0, below.bit_length() - 53)
        below -= below % spacing
        for digits in (str(below), str(below + spacing)):
            if 0 < n_places < len(digits):
                yield f"{sign}{digits[:-n_places]}.{digits[-n_places:]}"
            else:
                yield f"{sign}{digits}e{-n_places}"
