"""Trainers for ``Tokenizer.train``, with the arguments of ``tokenizers.trainers``.

The same text gives the same vocabulary, at any number of threads and in any order of lines.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fasttok._base.checks import whole_number
from fasttok._core.common.vocabulary import Vocabulary
from fasttok._spec.added_tokens import AddedToken
from fasttok._spec.spec import Spec
from fasttok._training.alphabet import Characters
from fasttok._training.base import Trainer, as_special, check_size, require_model, warn_if_short, with_special
from fasttok._training.bpe.curve import learn_merges
from fasttok._training.bpe.run import MergeRun
from fasttok._training.sizes import check_vocab_size, resolve_size
from fasttok._training.unigram.em import UnigramSettings, train_unigram
from fasttok._training.words import WordCounts
from fasttok.models import BPE, Unigram, WordLevel, WordPiece

__all__ = ["BpeTrainer", "Trainer", "UnigramTrainer", "WordLevelTrainer", "WordPieceTrainer"]


def _as_alphabet(characters: Iterable[str]) -> tuple[str, ...]:
    # As in `tokenizers`, only the first character of a longer string counts.
    return tuple(sorted({text[0] for text in characters if text}))


@dataclass(frozen=True, kw_only=True)
class _MergeTrainer(Trainer):
    vocab_size: int | str = 30000
    min_frequency: int = 0
    show_progress: bool | None = None
    special_tokens: Sequence[str | AddedToken] = ()
    limit_alphabet: int | None = None
    initial_alphabet: Sequence[str] = ()
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    n_merges: int | None = None

    def __post_init__(self) -> None:
        check_vocab_size(self.vocab_size, by_merges=True, n_merges=self.n_merges)
        whole_number("min_frequency", self.min_frequency)
        if self.limit_alphabet is not None:
            whole_number("limit_alphabet", self.limit_alphabet, 1)
        for name in ("continuing_subword_prefix", "end_of_word_suffix"):
            if not isinstance(getattr(self, name), str | None):
                raise TypeError(f"{name} must be a str or None; got {getattr(self, name)!r}")
        object.__setattr__(self, "special_tokens", as_special(self.special_tokens))
        object.__setattr__(self, "initial_alphabet", _as_alphabet(self.initial_alphabet))

    def _learn(
        self, words: WordCounts, order: str = "frequency", max_length: int = sys.maxsize
    ) -> tuple[list[str], NDArray[np.uint32]]:
        prefix = self.continuing_subword_prefix or ""
        characters = Characters(words, prefix, self.end_of_word_suffix)
        alphabet = characters.choose(self.initial_alphabet, self.limit_alphabet)
        tokens = list(dict.fromkeys([*map(str, self.special_tokens), *alphabet]))
        spelling = characters.spell({token: id for id, token in enumerate(tokens)}.get)
        run = MergeRun(
            spelling, tokens, order=order, prefix=prefix, min_count=self.min_frequency, max_length=max_length
        )
        return learn_merges(run, self.vocab_size, self.n_merges, len(words), self._bar)


@dataclass(frozen=True, kw_only=True)
class BpeTrainer(_MergeTrainer):
    """Train a `BPE` model: merge the most frequent pair, again and again. Ties go to the smallest ids.

    Parameters
    ----------
    vocab_size : int or str
        The number of tokens, special ones included; or a share of the distinct words, such as
        ``"0.4x"``; or ``"min-redundancy"``, to stop where 1 - H / log2(types) is least.
    min_frequency : int
        Stop when the best pair is rarer.
    show_progress : bool, optional
        Show a bar for each phase. By default, only if standard error is a terminal.
    special_tokens : list of str or AddedToken
        They take the first ids.
    limit_alphabet : int, optional
        Keep only so many characters: those of `initial_alphabet`, then the most frequent.
    initial_alphabet : list of str
        Characters to keep even if the text lacks them.
    continuing_subword_prefix, end_of_word_suffix : str, optional
        Marks for the tokens that don't start a word, and for those that end one.
    n_merges : int, optional
        Stop after so many merges, whatever `vocab_size` says.
    max_token_length : int, optional
        As in `tokenizers`, a token of more than two characters must be shorter than this.
    progress_format : {"indicatif", "silent"}
        The second turns the bars off.

    Examples
    --------
    >>> from fasttok import Tokenizer
    >>> tok = Tokenizer(BPE())
    >>> tok.train_from_iterator(["banana", "bandana"], BpeTrainer(n_merges=2))
    >>> [tok.id_to_token(id) for id in tok.encode("banana")]
    ['ban', 'an', 'a']
    """

    _model_class = BPE

    max_token_length: int | None = None
    progress_format: str = "indicatif"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_token_length is not None:
            whole_number("max_token_length", self.max_token_length, 1)
        if self.progress_format not in ("indicatif", "silent"):
            raise ValueError(f"progress_format must be 'indicatif' or 'silent'; got {self.progress_format!r}")
        if self.progress_format == "silent":
            object.__setattr__(self, "show_progress", False)

    def _fit(self, spec: Spec, words: WordCounts, threads: int | None) -> Spec:
        max_length = sys.maxsize if self.max_token_length is None else max(2, self.max_token_length - 1)
        tokens, merges = self._learn(words, max_length=max_length)
        options = require_model(self, spec.model, BPE)._options()
        options["continuing_subword_prefix"] = self.continuing_subword_prefix
        options["end_of_word_suffix"] = self.end_of_word_suffix
        model = BPE._from_ids(Vocabulary(tokens), merges, **options)
        return with_special(spec, model, self.special_tokens)


@dataclass(frozen=True, kw_only=True)
class WordPieceTrainer(_MergeTrainer):
    """Train a `WordPiece` model by merging pairs.

    Parameters
    ----------
    criterion : {"frequency", "likelihood"}
        Merge the most frequent pair, as `tokenizers` does; or the one that adds most to the text's
        likelihood under a unigram model, as the original method does.
    vocab_size, min_frequency, show_progress, special_tokens, limit_alphabet, initial_alphabet
    continuing_subword_prefix, end_of_word_suffix, n_merges
        As in `BpeTrainer`.

    Examples
    --------
    >>> from fasttok import Tokenizer
    >>> tok = Tokenizer(WordPiece())
    >>> tok.train_from_iterator(["undo", "redo"], WordPieceTrainer(n_merges=1, special_tokens=["[UNK]"]))
    >>> [tok.id_to_token(id) for id in tok.encode("redo")]
    ['r', '##e', '##do']
    """

    _model_class = WordPiece

    continuing_subword_prefix: str | None = "##"
    criterion: str = "frequency"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.criterion not in ("frequency", "likelihood"):
            raise ValueError(f"criterion must be 'frequency' or 'likelihood'; got {self.criterion!r}")

    def _fit(self, spec: Spec, words: WordCounts, threads: int | None) -> Spec:
        tokens, _ = self._learn(words, order=self.criterion)
        old = require_model(self, spec.model, WordPiece)
        model = replace(
            old, vocab=Vocabulary(tokens), continuing_subword_prefix=self.continuing_subword_prefix or ""
        )
        return with_special(spec, model, self.special_tokens)


@dataclass(frozen=True, kw_only=True)
class UnigramTrainer(Trainer):
    """Train a `Unigram` model: start from the repeated substrings, and alternate EM with pruning.

    Each EM round is reported to the logger ``fasttok.train``, at level INFO.

    Parameters
    ----------
    vocab_size : int or str
        The number of tokens, special ones included, or a share of the distinct words such as ``"0.4x"``.
    show_progress, special_tokens, initial_alphabet
        As in `BpeTrainer`.
    shrinking_factor : float
        The share of the pieces that one pruning keeps.
    unk_token : str, optional
        Stands for characters that the text lacked. It takes id 0, unless it is among `special_tokens`.
    max_piece_length : int
        In characters.
    n_sub_iterations : int
        EM rounds between two prunings.
    seed_size : int
        How many substrings to start from, or `vocab_size` if that is more.

    Examples
    --------
    >>> from fasttok import Tokenizer
    >>> tok = Tokenizer(Unigram())
    >>> tok.train_from_iterator(["undo", "redo", "do"], UnigramTrainer(vocab_size=7))
    >>> [tok.id_to_token(id) for id in tok.encode("redo")]
    ['r', 'e', 'do']
    """

    _model_class = Unigram

    vocab_size: int | str = 8000
    show_progress: bool | None = None
    special_tokens: Sequence[str | AddedToken] = ()
    initial_alphabet: Sequence[str] = ()
    shrinking_factor: float = UnigramSettings().shrinking_factor
    unk_token: str | None = None
    max_piece_length: int = UnigramSettings().max_piece_length
    n_sub_iterations: int = UnigramSettings().n_sub_iterations
    seed_size: int = UnigramSettings().seed_size

    def __post_init__(self) -> None:
        check_vocab_size(self.vocab_size, by_merges=False)
        self._settings()
        object.__setattr__(self, "special_tokens", as_special(self.special_tokens))
        object.__setattr__(self, "initial_alphabet", _as_alphabet(self.initial_alphabet))

    def _settings(self) -> UnigramSettings:
        return UnigramSettings(
            self.max_piece_length, self.seed_size, self.shrinking_factor, self.n_sub_iterations
        )

    def _fit(self, spec: Spec, words: WordCounts, threads: int | None) -> Spec:
        reserved = list(map(str, self.special_tokens))
        if self.unk_token is not None and self.unk_token not in reserved:
            reserved.insert(0, self.unk_token)
        characters = Characters(words)
        alphabet = characters.choose(self.initial_alphabet)
        spelling = characters.spell({character: id for id, character in enumerate(alphabet)}.get)
        size = resolve_size(self.vocab_size, len(words))
        pieces = train_unigram(spelling, alphabet, set(reserved), size, self._settings(), threads, self._bar)
        model = Unigram._from_scores(
            Vocabulary([*reserved, *(text for text, _ in pieces)]),
            [0.0] * len(reserved) + [score for _, score in pieces],
            None if self.unk_token is None else reserved.index(self.unk_token),
        )
        return with_special(spec, model, self.special_tokens)


@dataclass(frozen=True, kw_only=True)
class WordLevelTrainer(Trainer):
    """Train a `WordLevel` model: keep the most frequent words. Ties go by code point.

    Parameters
    ----------
    vocab_size, show_progress, special_tokens
        As in `UnigramTrainer`.
    min_frequency : int
        Leave out rarer words.

    Examples
    --------
    >>> from fasttok import Tokenizer
    >>> tok = Tokenizer(WordLevel())
    >>> tok.train_from_iterator(["to", "be", "to"], WordLevelTrainer(vocab_size=2, special_tokens=["<unk>"]))
    >>> tok.get_vocab()
    {'<unk>': 0, 'to': 1}
    """

    _model_class = WordLevel

    vocab_size: int | str = 30000
    min_frequency: int = 0
    show_progress: bool | None = None
    special_tokens: Sequence[str | AddedToken] = ()

    def __post_init__(self) -> None:
        check_vocab_size(self.vocab_size, by_merges=False)
        whole_number("min_frequency", self.min_frequency)
        object.__setattr__(self, "special_tokens", as_special(self.special_tokens))

    def _fit(self, spec: Spec, words: WordCounts, threads: int | None) -> Spec:
        size, special = resolve_size(self.vocab_size, len(words)), list(map(str, self.special_tokens))
        check_size(size, max(1, len(special)), len(special) + len(words))
        least = max(self.min_frequency, int(words.counts[min(size, len(words)) - 1]))
        n_candidates = int(np.count_nonzero(words.counts >= least))
        ranked = sorted(zip((-words.counts[:n_candidates]).tolist(), words.words(n_candidates), strict=True))
        tokens = list(dict.fromkeys([*special, *(word for _, word in ranked)]))[:size]
        warn_if_short(size, len(tokens))
        model = replace(require_model(self, spec.model, WordLevel), vocab=Vocabulary(tokens))
        return with_special(spec, model, self.special_tokens)
