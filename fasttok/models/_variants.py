"""Other ways to apply a model's vocabulary: at random, or by the length of its tokens."""

from __future__ import annotations

import operator
import sys
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fasttok._core.common.segmenter import Segmenter
from fasttok._core.unigram.lattice import UnigramSegmenter
from fasttok._core.unigram.sampling import UnigramSampler
from fasttok._core.wordpiece.cover import CoverSegmenter
from fasttok._unicode.byte_alphabet import BYTE_TOKENS
from fasttok.models._base import Model
from fasttok.models._pieces import Kind, pieces_of
from fasttok.models._unigram import check_sampling

RULES = ("greedy", "shortest")
DEFAULT_ALPHA = 0.1  # as in sentencepiece


@dataclass(frozen=True)
class Variant(Model):
    """A model whose vocabulary is applied by a rule that no tokenizer file can hold."""

    base: Model

    def __post_init__(self) -> None:
        object.__setattr__(self, "_vocabulary", self.base._vocabulary)

    @property
    def _base(self) -> Model:
        return self.base

    @property
    def _unknown_id(self) -> int | None:
        return self.base._unknown_id


@dataclass(frozen=True)
class Sampled(Variant):
    alpha: float
    nbest_size: int  # 0 for all paths
    _seed: int | None

    def _segmenter(self) -> Segmenter:
        return UnigramSampler(lattice_of(self.base._segmenter(), "alpha"), self.alpha, self.nbest_size)


@dataclass(frozen=True)
class Resegmented(Variant):
    rule: str
    special_ids: tuple[int, ...]

    def _segmenter(self) -> Segmenter:
        # Each kind of model has some of these options, under the same names.
        option = vars(self.base).get
        byte_fallback = bool(option("byte_fallback"))
        byte_ids = list(map(self.token_to_id, BYTE_TOKENS)) if byte_fallback else []
        # These stand for something other than their own text.
        symbolic = [id for id in (*self.special_ids, *byte_ids, self._unknown_id) if id is not None]
        is_text = np.ones(max(self._vocabulary.n_ids, max(symbolic, default=0) + 1), bool)
        is_text[symbolic] = False
        if pieces := pieces_of(self.base):
            is_text[np.flatnonzero(pieces.are(Kind.CONTROL, Kind.UNUSED))] = False
        ids = self._vocabulary.arrays()[2].astype(np.int32)
        max_chars = option("max_input_chars_per_word")
        return CoverSegmenter(
            self._vocabulary,
            np.where(is_text[ids], ids, -1),
            fewest=self.rule == "shortest",
            prefix=option("continuing_subword_prefix") or "",
            suffix=option("end_of_word_suffix") or "",
            unk_id=self._unknown_id,
            fuse_unknown=option("fuse_unk", True),
            byte_fallback=byte_fallback,
            max_chars=max_chars and min(max_chars, sys.maxsize),
        )


def lattice_of(segmenter: Segmenter, purpose: str) -> UnigramSegmenter:
    """Return the lattice of a Unigram model's kernel, be it from ``tokenizer.json`` or SentencePiece."""
    if isinstance(segmenter, UnigramSampler):
        return segmenter.lattice
    if not isinstance(segmenter, UnigramSegmenter):
        raise ValueError(f"{purpose} needs a Unigram model")
    return segmenter


def with_sampling(
    model: Model,
    *,
    dropout: float | None = None,
    alpha: float | None = None,
    nbest_size: int | None = None,
    seed: int | None = None,
) -> Model:
    """Return a model that segments at random: BPE with `dropout`, Unigram with the other options."""
    base = model._base
    if seed is not None and not 0 <= (seed := operator.index(seed)) < 2**64:
        raise ValueError(f"seed must be from 0 to 2**64 - 1; got {seed}")
    if (dropout is None) == (alpha is None and nbest_size is None):
        raise ValueError("give either dropout, for a BPE model, or alpha and nbest_size, for a Unigram model")
    if dropout is not None:
        if not hasattr(base, "_with_dropout"):
            raise ValueError(f"dropout needs a BPE model, and this one is {type(base).__name__}")
        dropping: Model = base._with_dropout(dropout, seed)
        return dropping
    check_sampling(alpha, nbest_size)
    lattice_of(base._segmenter(), "sampling with alpha or nbest_size")
    return Sampled(base, DEFAULT_ALPHA if alpha is None else float(alpha), max(int(nbest_size or 0), 0), seed)


def with_segmentation(model: Model, rule: str, special_ids: Iterable[int] = ()) -> Model:
    """Return a model that covers each word by `rule`, with any of its tokens but `special_ids`."""
    if rule not in RULES:
        raise ValueError(f"the segmentation must be 'greedy' or 'shortest'; got {rule!r}")
    return Resegmented(model._base, rule, tuple(special_ids))
