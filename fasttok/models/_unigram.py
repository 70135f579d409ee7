"""The Unigram language model."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from dataclasses import field
from typing import TYPE_CHECKING, Self

import numpy as np

from fasttok._base.frozen import frozen
from fasttok._core.common.segmenter import Segmenter
from fasttok._core.common.vocabulary import Vocabulary
from fasttok._core.unigram.lattice import UnigramSegmenter
from fasttok.models._base import Model

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

MAX_SCORE = 1e290  # so that no sum of scores overflows


@frozen(init=False)
class Unigram(Model):
    """Cut a word into the pieces whose scores have the highest sum, as T5 and XLM-R do.

    Parameters
    ----------
    vocab : list of (str, float), optional
        Each piece and its log probability, in the order of the ids.
    unk_id : int, optional
        Stands for a run of characters that no piece spells. Without it, such text is an error.
    byte_fallback : bool
        Spell such a run with the pieces ``<0x00>`` to ``<0xFF>`` instead.
    alpha, nbest_size : optional
        With an `alpha` other than 0, draw the pieces at random; see ``Tokenizer.with_sampling``.

    Examples
    --------
    >>> from fasttok import Tokenizer
    >>> model = Unigram([("<unk>", 0.0), ("a", -2.0), ("b", -2.0), ("ab", -3.0)], unk_id=0)
    >>> Tokenizer(model).encode("abba?!")
    [3, 2, 1, 0]
    """

    _vocabulary: Vocabulary
    _score_bytes: bytes = field(repr=False)  # not an array, so that models compare and hash
    unk_id: int | None
    byte_fallback: bool
    alpha: float | None = None
    nbest_size: int | None = None

    def __init__(
        self,
        vocab: Iterable[tuple[str, float]] | None = None,
        unk_id: int | None = None,
        byte_fallback: bool | None = None,
        alpha: float | None = None,
        nbest_size: int | None = None,
    ) -> None:
        if vocab is None:
            vocab, unk_id = [("<unk>", 0.0)], 0 if unk_id is None else unk_id
        try:
            pairs = [(piece, float(score)) for piece, score in vocab]
        except (TypeError, ValueError):
            raise TypeError("vocab must be a list of (piece, score) pairs") from None
        self._fill(
            Vocabulary(piece for piece, _ in pairs), [score for _, score in pairs], unk_id, byte_fallback
        )
        if alpha is not None or nbest_size is not None:
            check_sampling(alpha, nbest_size or None)
        object.__setattr__(self, "alpha", alpha)
        object.__setattr__(self, "nbest_size", nbest_size)

    @classmethod
    def _from_scores(
        cls, vocabulary: Vocabulary, scores: ArrayLike, unk_id: int | None, byte_fallback: bool = False
    ) -> Self:
        model = cls.__new__(cls)
        model._fill(vocabulary, scores, unk_id, byte_fallback)
        return model

    def _fill(
        self, vocabulary: Vocabulary, scores: ArrayLike, unk_id: int | None, byte_fallback: bool | None
    ) -> None:
        numbers = np.asarray(scores, np.float64)
        if numbers.shape != (len(vocabulary),):
            raise ValueError(f"{len(vocabulary):,} pieces need as many scores, not {numbers.size:,}")
        if not (is_sane := abs(numbers) <= MAX_SCORE).all():
            id = int(is_sane.argmin())
            raise ValueError(
                f"the score of {vocabulary.token_of(id)!r} is {numbers[id]}, not within ±{MAX_SCORE}"
            )
        if unk_id is not None and not 0 <= (unk_id := operator.index(unk_id)) < len(vocabulary):
            raise ValueError(f"unk_id {unk_id} is not among the {len(vocabulary):,} ids of the vocabulary")
        assign = object.__setattr__
        assign(self, "_vocabulary", vocabulary)
        assign(self, "_score_bytes", numbers.tobytes())
        assign(self, "unk_id", unk_id)
        assign(self, "byte_fallback", bool(byte_fallback))

    @property
    def vocab(self) -> list[tuple[str, float]]:
        """Each piece and its score."""
        return list(zip(self._vocabulary.tokens(), self._scores.tolist(), strict=True))

    @property
    def _scores(self) -> NDArray[np.float64]:
        return np.frombuffer(self._score_bytes, np.float64)

    @property
    def _unknown_id(self) -> int | None:
        return self.unk_id

    def _segmenter(self) -> Segmenter:
        self._refuse_long_tokens()
        lattice = UnigramSegmenter(self._vocabulary, self._scores, self.unk_id, self.byte_fallback)
        if not self.alpha:
            return lattice
        from fasttok._core.unigram.sampling import UnigramSampler

        return UnigramSampler(lattice, self.alpha, max(self.nbest_size or 0, 0))


def check_sampling(alpha: float | None, nbest_size: int | None) -> None:
    """Refuse values that define no distribution, or one that is too costly to draw from."""
    from fasttok._core.unigram.sampling import MAX_PATHS

    if alpha is not None and not 0 <= alpha < math.inf:
        raise ValueError(f"alpha must be a finite number of at least 0; got {alpha}")
    if nbest_size is not None and nbest_size != -1 and not 1 <= operator.index(nbest_size) <= MAX_PATHS:
        raise ValueError(
            f"nbest_size must be from 1 to {MAX_PATHS:,}, or -1 or None for all; got {nbest_size}"
        )
