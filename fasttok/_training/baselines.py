"""``--model word``, ``char`` and ``char-bigram``: what a learned vocabulary has to beat."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from fasttok import decoders, pre_tokenizers
from fasttok._added_tokens import AddedToken
from fasttok._compile.pattern import Regex
from fasttok._spec import Spec
from fasttok._training.base import (
    Recipe,
    Trainer,
    as_special,
    check_size,
    warn_if_short,
    with_special,
)
from fasttok._training.sizes import check_vocab_size, resolve_size
from fasttok._training.words import WordCounts
from fasttok.models import BPE, Model, WordLevel

UNKNOWN = "<unk>"
SpecialTokens = Sequence[str | AddedToken]


@dataclass(frozen=True, slots=True)
class CommonestTrainer(Trainer):
    """Keeps the commonest pieces that the pre-tokenizer cuts; all of them if there is no size."""

    vocab_size: int | str | None
    special_tokens: tuple[AddedToken, ...]
    show_progress: bool | None

    def _fit(self, spec: Spec, words: WordCounts, threads: int | None) -> Spec:
        special = [token.content for token in self.special_tokens]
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
        return WordLevel(vocab, unk_token=UNKNOWN)


class BigramTrainer(CommonestTrainer):
    """Characters come before pairs, and a pair is a merge, so an unseen pair falls back on its halves."""

    def _rank(self, words: WordCounts) -> list[str]:
        pairs = words.to_dict()
        chars: Counter[str] = Counter()
        for pair, count in pairs.items():
            for char in pair:
                chars[char] += count
        return [char for char, _ in chars.most_common()] + list(pairs)

    def _model(self, vocab: dict[str, int]) -> Model:
        pairs = [token for token in vocab if len(token) == 2 and set(token) <= vocab.keys()]
        return BPE(vocab, [(pair[0], pair[1]) for pair in pairs], unk_token=UNKNOWN)


def word(
    vocab_size: int | str | None, *, show_progress: bool | None, special_tokens: SpecialTokens = ()
) -> Recipe:
    """A token for each word and each run of punctuation; white space is dropped."""
    spec = Spec(WordLevel(), pre_tokenizer=pre_tokenizers.Whitespace())
    return _recipe(spec, CommonestTrainer, vocab_size, special_tokens, show_progress)


def char(
    vocab_size: int | str | None, *, show_progress: bool | None, special_tokens: SpecialTokens = ()
) -> Recipe:
    """A token for each character."""
    return _recipe(_cut_by(r"[\s\S]"), CommonestTrainer, vocab_size, special_tokens, show_progress)


def char_bigram(
    vocab_size: int | str | None, *, show_progress: bool | None, special_tokens: SpecialTokens = ()
) -> Recipe:
    """A token for each two characters of a word, from its start, and for each character of white space."""
    return _recipe(_cut_by(r"\S\S?|\s"), BigramTrainer, vocab_size, special_tokens, show_progress)


def _cut_by(pattern: str) -> Spec:
    split = pre_tokenizers.Split(Regex(pattern), "isolated")
    return Spec(WordLevel(), pre_tokenizer=split, decoder=decoders.Fuse())


def _recipe(
    spec: Spec,
    trainer: type[CommonestTrainer],
    vocab_size: int | str | None,
    special_tokens: SpecialTokens,
    show_progress: bool | None,
) -> Recipe:
    if vocab_size is not None:
        check_vocab_size(vocab_size, by_merges=False)
    special = as_special([*as_special(special_tokens), UNKNOWN])
    return Recipe(spec, trainer(vocab_size, special, show_progress), {"unk_token": UNKNOWN})
