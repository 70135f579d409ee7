"""``--model word``, ``char`` and ``char-bigram``: what a learned vocabulary has to beat."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from fasttok import decoders, pre_tokenizers
from fasttok._compile.patterns.pattern import Regex
from fasttok._spec.added_tokens import AddedToken
from fasttok._spec.spec import Spec
from fasttok._training.base import (
    UNKNOWN,
    Recipe,
    Roles,
    Trainer,
    as_special,
    check_size,
    warn_if_short,
    with_special,
)
from fasttok._training.sizes import check_vocab_size, resolve_size
from fasttok._training.words import WordCounts
from fasttok.models import BPE, Model, WordLevel


@dataclass(frozen=True, kw_only=True)
class CommonestTrainer(Trainer, Roles):
    """Keeps the commonest words that the pre-tokenizer cuts; all of them if there is no size."""

    vocab_size: int | str | None = None
    show_progress: bool | None = None
    special_tokens: Sequence[str | AddedToken] = ()

    def __post_init__(self) -> None:
        if self.vocab_size is not None:
            check_vocab_size(self.vocab_size, by_merges=False)
        roles = self._roles(unk_token=UNKNOWN).values()
        object.__setattr__(self, "special_tokens", as_special([*as_special(self.special_tokens), *roles]))

    @abstractmethod
    def _pipeline(self) -> Spec:
        """Return the pipeline around an empty model."""

    def recipe(self) -> Recipe:
        return Recipe(self._pipeline(), self, self._roles(unk_token=UNKNOWN))

    def _fit(self, spec: Spec, words: WordCounts, threads: int | None) -> Spec:
        special = list(map(str, self.special_tokens))
        tokens = list(dict.fromkeys(special + self._rank(words)))
        if self.vocab_size is not None:
            size = resolve_size(self.vocab_size, len(words))
            check_size(size, len(special) + 1)
            warn_if_short(size, len(tokens))
            del tokens[size:]
        vocab = {token: id for id, token in enumerate(tokens)}
        return with_special(spec, self._model(vocab), self.special_tokens)

    def _rank(self, words: WordCounts) -> list[str]:
        return words.words()

    def _model(self, vocab: dict[str, int]) -> Model:
        return WordLevel(vocab, unk_token=self.unk_token or UNKNOWN)


class WordTrainer(CommonestTrainer):
    """A token for each word and each run of punctuation; white space is dropped."""

    def _pipeline(self) -> Spec:
        return Spec(WordLevel(), pre_tokenizer=pre_tokenizers.Whitespace())


class CharTrainer(CommonestTrainer):
    """A token for each character."""

    def _pipeline(self) -> Spec:
        return _cut_by(r"[\s\S]")


class BigramTrainer(CommonestTrainer):
    """A token for each two characters of a word, from its start, and for each character of white space.

    Characters come before pairs, and a pair is a merge, so an unseen pair falls back on its halves.
    """

    def _pipeline(self) -> Spec:
        return _cut_by(r"\S\S?|\s")

    def _rank(self, words: WordCounts) -> list[str]:
        pairs = words.to_dict()
        chars: Counter[str] = Counter()
        for pair, count in pairs.items():
            for char in pair:
                chars[char] += count
        return [char for char, _ in chars.most_common()] + list(pairs)

    def _model(self, vocab: dict[str, int]) -> Model:
        pairs = [token for token in vocab if len(token) == 2 and set(token) <= vocab.keys()]
        return BPE(vocab, [(pair[0], pair[1]) for pair in pairs], unk_token=self.unk_token or UNKNOWN)


def _cut_by(pattern: str) -> Spec:
    split = pre_tokenizers.Split(Regex(pattern), "isolated")
    return Spec(WordLevel(), pre_tokenizer=split, decoder=decoders.Fuse())
