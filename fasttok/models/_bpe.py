"""Byte-pair encoding."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttok._base.files import StrPath
from fasttok._base.frozen import frozen
from fasttok._compile.bpe import BpeOptions, BpeRules
from fasttok._core.bpe.pairs import MAX_BPE_ID
from fasttok._core.bpe.tables import every_merge, resolve_merges
from fasttok._core.common.segmenter import Segmenter
from fasttok._core.common.vocabulary import Vocabulary
from fasttok.models._base import Model


@frozen(init=False, eq=False)
class BPE(BpeOptions, Model):
    """Spell a word in characters, then merge neighbours one pair at a time: lowest rank, then leftmost.

    Parameters
    ----------
    vocab : dict of str to int, or the path of a ``vocab.json``
    merges : list of (str, str), or the path of a ``merges.txt``
        In rank order. Of a pair listed twice, the later rank counts.
    cache_capacity : int, optional
        Accepted as in `tokenizers`. The word cache has a fixed bound, and it changes no result.
    dropout : float, optional
        The chance that a merge is passed over.
    unk_token : str, optional
        Stands for a character outside the vocabulary. Without it, such a character is dropped.
    continuing_subword_prefix, end_of_word_suffix : str, optional
        Put before every character of a word but the first, and after the last.
    fuse_unk : bool
        Neighbouring unknown characters give one token.
    byte_fallback : bool
        An unknown character gives the ``<0xNN>`` tokens of its bytes.
    ignore_merges : bool
        A word that is in the vocabulary is one token, whatever the merges would give.

    Examples
    --------
    >>> from fasttok import Tokenizer
    >>> Tokenizer(BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")])).encode("aab")
    [0, 2]
    """

    def __init__(
        self,
        vocab: Mapping[str, int] | Vocabulary | StrPath | None = None,
        merges: Iterable[str | Sequence[str]] | StrPath | None = None,
        cache_capacity: int | None = None,
        dropout: float | None = None,
        unk_token: str | None = None,
        continuing_subword_prefix: str | None = None,
        end_of_word_suffix: str | None = None,
        fuse_unk: bool | None = None,
        byte_fallback: bool = False,
        ignore_merges: bool = False,
    ) -> None:
        if (vocab is None) != (merges is None):
            raise ValueError("BPE needs both `vocab` and `merges`, or neither")
        if dropout is not None and not 0 <= dropout <= 1:
            raise ValueError(f"dropout must lie between 0 and 1; got {dropout!r}")
        if isinstance(vocab, str | PathLike):
            from fasttok._parsing.vocabularies import load_vocabulary

            vocab = load_vocabulary(vocab, is_json=True)
        if not isinstance(vocab, Vocabulary):
            vocab = Vocabulary(vocab if isinstance(vocab, dict) else dict(vocab or {}))
        if isinstance(merges, str | PathLike):
            from fasttok._parsing.vocabularies import load_merges

            merges = load_merges(merges, vocab, continuing_subword_prefix)
        if vocab.n_ids > MAX_BPE_ID + 1:
            raise ValueError(f"BPE takes ids up to {MAX_BPE_ID:,}; got {vocab.n_ids - 1:,}")
        self._vocabulary: Vocabulary
        self._merges: NDArray[np.uint32]  # rows of left, right and result id, in rank order
        self._priorities: NDArray[np.float64] | None  # where ranks tie; rising
        self._seed: int | None
        vars(self).update(
            dropout=dropout,
            unk_token=unk_token,
            continuing_subword_prefix=continuing_subword_prefix,
            end_of_word_suffix=end_of_word_suffix,
            fuse_unk=bool(fuse_unk),
            byte_fallback=bool(byte_fallback),
            ignore_merges=bool(ignore_merges),
            _vocabulary=vocab,
            _merges=resolve_merges(vocab, merges or (), len((continuing_subword_prefix or "").encode())),
            _priorities=None,
            _seed=None,
        )

    @classmethod
    def from_file(cls, vocab: StrPath, merges: StrPath, **options: Any) -> Self:
        """Read a ``vocab.json`` and a ``merges.txt``. The options are the constructor's."""
        return cls(vocab, merges, **options)

    @classmethod
    def _from_ids(
        cls, vocabulary: Vocabulary, merges: ArrayLike, priorities: ArrayLike | None = None, **options: Any
    ) -> Self:
        """Build from rows of left, right and result id. The lowest priority merges first."""
        model = cls(vocabulary, (), **options)
        rows = np.asarray(merges, np.uint32).reshape(-1, 3)
        if priorities is not None:
            order = np.argsort(priorities, kind="stable")
            rows, priorities = rows[order], np.asarray(priorities, np.float64)[order]
        vars(model).update(_merges=rows, _priorities=priorities)
        return model

    @classmethod
    def _from_token_priorities(cls, vocabulary: Vocabulary, priorities: ArrayLike, **options: Any) -> Self:
        """Let any two neighbours merge whose joined text is a token, unless its priority is negative."""
        rows = every_merge(vocabulary)
        of_row = np.asarray(priorities)[rows[:, 2]]
        rows[:, 2] = vocabulary.arrays()[2][rows[:, 2]]
        return cls._from_ids(vocabulary, rows[of_row >= 0], of_row[of_row >= 0], **options)

    def _options(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _with_dropout(self, dropout: float, seed: int | None) -> Self:
        options = {**self._options(), "dropout": dropout}
        model = self._from_ids(self._vocabulary, self._merges, self._priorities, **options)
        vars(model)["_seed"] = seed
        return model

    def _merge_pairs(self, merges: NDArray[np.uint32] | None = None) -> list[tuple[str, str]]:
        """Return the texts of `merges`, which are this model's own by default."""
        text_of = dict(zip(self._vocabulary.arrays()[2].tolist(), self._vocabulary.tokens(), strict=True))
        rows = self._merges if merges is None else merges
        return [(text_of[left], text_of[right]) for left, right, _ in rows.tolist()]

    def _live_merges(self) -> NDArray[np.uint32]:
        """Return the merges that can ever happen, in rank order."""
        return self._rules().live_merges

    def _rules(self) -> BpeRules:
        rules: BpeRules | None = vars(self).get("_compiled")
        if rules is None:
            options = BpeOptions(**self._options())  # not the model itself, which would make a cycle
            rules = BpeRules(self._vocabulary, self._merges, self._priorities, options, self._unknown_id)
            vars(self)["_compiled"] = rules
        return rules

    def _for_plan(self, segmenter: Callable[[], Segmenter]) -> BpeRules:
        return self._rules()

    def _segmenter(self) -> Segmenter:
        return self._rules().on_characters().segmenter

    @property
    def _unknown_id(self) -> int | None:
        return None if self.unk_token is None else self._vocabulary.id_of(self.unk_token)

    @property
    def _may_refuse_part_of_a_word(self) -> bool:
        lacks_unknown = self.unk_token is not None and self._unknown_id is None
        return lacks_unknown and (self.ignore_merges or self._rules().has_affixes)

    def __getstate__(self) -> dict[str, Any]:
        # Plain bytes, without the compiled tables: equal models must pickle to equal bytes.
        priorities = None if self._priorities is None else self._priorities.tobytes()
        tables = {"_merges": self._merges.tobytes(), "_priorities": priorities}
        return {**self._options(), **tables, "_vocabulary": self._vocabulary, "_seed": self._seed}

    def __setstate__(self, state: dict[str, Any]) -> None:
        priorities = None if state["_priorities"] is None else np.frombuffer(state["_priorities"])
        merges = np.frombuffer(state["_merges"], np.uint32).reshape(-1, 3)
        vars(self).update(state, _merges=merges, _priorities=priorities)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BPE) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(self._vocabulary)
