"""When merging stops."""

from __future__ import annotations

import math
import re

import numpy as np
from numpy.typing import NDArray

from fasttok._base.checks import whole_number
from fasttok._training.base import MakeBar, check_size, warn_if_short
from fasttok._training.curve import merges_to_least_redundancy
from fasttok._training.merges import MergeRun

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


def learn_merges(
    run: MergeRun, vocab_size: int | str, n_merges: int | None, n_word_types: int, bar: MakeBar
) -> tuple[list[str], NDArray[np.uint32]]:
    """Return the tokens and merges up to `n_merges`, or without that up to `vocab_size`."""
    n_initial = len(run.tokens)
    if n_merges is not None:
        with bar("merging", n_merges, " merges") as advance:
            merges = run.take(advance, n_merges=n_merges)
        warn_if_short(n_merges, len(merges), "merge")
    elif vocab_size == MIN_REDUNDANCY:
        with bar("merging", None, " merges") as advance:
            merges = merges_to_least_redundancy(run, advance)
    else:
        size = resolve_size(vocab_size, n_word_types)
        check_size(size, n_initial, n_initial + run.merger.max_merges)
        with bar("merging", size - n_initial, " merges") as advance:
            merges = run.take(advance, n_tokens=size)
        warn_if_short(size, len(run.tokens))
    return run.tokens[: int(np.max(merges[:, 2] + 1, initial=n_initial))], merges
