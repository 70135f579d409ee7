"""Noticing text that a default pipeline would harm.

Hindi, Thai and many other scripts write vowels as combining marks. GPT-2's pattern takes a mark for
punctuation, and BERT's normalizer takes it for an accent. Neither shows in the training's progress.
"""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

from fasttok._base.ragged import PackedTexts

MIN_SHARE = 0.001  # of the characters. Marks are a third of Hindi text, so little of it is enough.
_N_WINDOWS, _WINDOW_BYTES = 32, 256  # what is looked at in each block
_VARIATION_SELECTOR = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")  # a mark that spells nothing
_ACCENT = re.compile("[\u0300-\u036f]")  # of Latin, Greek and Cyrillic, which "uncased" is known to drop


class MarkWatch:
    """Estimates how often each character occurs in the text that passes, from an even sample."""

    def __init__(self, harm: str) -> None:
        self._harm = harm
        self._counts: Counter[str] = Counter()
        self._n_chars = 0

    def passing(self, blocks: Iterable[PackedTexts]) -> Iterator[PackedTexts]:
        for block in blocks:
            data = block.data[block.bounds[0] : block.bounds[-1]]
            weight = max(1, len(data) // (_N_WINDOWS * _WINDOW_BYTES))
            starts = range(0, len(data), weight * _WINDOW_BYTES)
            windows = (data[start : start + _WINDOW_BYTES].tobytes() for start in starts)
            sample = "".join(window.decode(errors="ignore") for window in windows)
            self._n_chars += weight * len(sample)
            if not sample.isascii():
                self._counts.update({char: weight * count for char, count in Counter(sample).items()})
            yield block

    def warning(self) -> str | None:
        """Say what has happened to the text and how to avoid it, unless it has too few marks to matter."""
        is_harmed = _is_cut if self._harm == "cut" else _loses_a_sign
        harmed = Counter({char: count for char, count in self._counts.items() if is_harmed(char)})
        if harmed.total() <= MIN_SHARE * self._n_chars:
            return None
        example = harmed.most_common(1)[0][0]
        found = f"about {harmed.total() / self._n_chars:.1%} of this text's characters"
        found += f", such as U+{ord(example):04X} {unicodedata.name(example, '')}"
        if self._harm == "cut":
            return (
                f"GPT-2's pattern cuts words apart at combining marks ({found}), and no token can join them; "
                "pass --pattern o200k to keep such words whole, or --pattern gpt2 to accept this"
            )
        return (
            f"uncased WordPiece strips vowel signs and other marks as if they were accents ({found}), which "
            "changes the words; pass --no-strip-accents or --no-lowercase, or --strip-accents to accept this"
        )


def _is_cut(char: str) -> bool:
    return unicodedata.category(char).startswith("M") and not _VARIATION_SELECTOR.match(char)


def _loses_a_sign(char: str) -> bool:
    marks = (code for code in unicodedata.normalize("NFD", char) if unicodedata.category(code) == "Mn")
    return any(_is_cut(mark) and not _ACCENT.match(mark) for mark in marks)
