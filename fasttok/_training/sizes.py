"""The ways to give a vocabulary's size."""

from __future__ import annotations

import math
import re

from fasttok._base.checks import whole_number

DEFAULT_SIZE = 32000
MIN_REDUNDANCY = "min-redundancy"
_SHARE = re.compile(r"([0-9]{1,9}(\.[0-9]*)?|\.[0-9]+)x")


def check_vocab_size(vocab_size: object, *, by_merges: bool, n_merges: int | None = None) -> None:
    """Refuse what is no count, no share such as "0.4x" and, for a model made `by_merges`, no stop rule."""
    if n_merges is not None:
        whole_number("n_merges", n_merges)
    if not isinstance(vocab_size, str):
        whole_number("vocab_size", vocab_size, 1)
    elif not _SHARE.fullmatch(vocab_size) and not (by_merges and vocab_size == MIN_REDUNDANCY):
        rule = f", or {MIN_REDUNDANCY!r}" * by_merges
        raise ValueError(
            f"vocab_size must be a whole number, or a share such as '0.4x'{rule}; got {vocab_size!r}"
        )


def resolve_size(vocab_size: int | str, n_word_types: int) -> int:
    """Turn a count or a share into a count."""
    if isinstance(vocab_size, str):
        return math.floor(float(vocab_size.removesuffix("x")) * n_word_types + 0.5)
    return int(vocab_size)
