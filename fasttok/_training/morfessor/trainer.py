"""``--model morfessor``: Morfessor's lexicon as a Unigram tokenizer.

Morfessor sees words without their space. A morph that begins some word then enters the vocabulary
twice, with and without the metaspace, at one score, so that the metaspace never moves a boundary.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fasttok import decoders, pre_tokenizers
from fasttok._compile.patterns.pattern import Regex
from fasttok._formats.scores import storable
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
from fasttok._training.morfessor.search import Dampening, Lexicon, Search, check_options
from fasttok._training.sizes import check_vocab_size, resolve_size
from fasttok._training.words import WordCounts
from fasttok.models import Unigram

METASPACE = "▁"
METASPACE_SCORE = -0.001  # nearly free, yet one piece beats the metaspace and the morph
WORD_PATTERN = rf"{METASPACE}?(?:[\p{{L}}\p{{M}}\u200c\u200d]+|\p{{N}}+|[^{METASPACE}])"


@dataclass(frozen=True, kw_only=True)
class MorfessorTrainer(Trainer, Roles):
    """Morfessor Baseline over runs of letters. Without a size, the corpus weight alone decides it."""

    vocab_size: int | str | None = None
    show_progress: bool | None = None
    corpus_weight: float = 1.0
    dampening: Dampening = "ones"
    seed: int = 0
    special_tokens: Sequence[str | AddedToken] = ()

    def __post_init__(self) -> None:
        check_options(self.corpus_weight, self.dampening)
        if self.vocab_size is not None:
            check_vocab_size(self.vocab_size, by_merges=False)
        roles = self._roles(unk_token=UNKNOWN).values()
        object.__setattr__(self, "special_tokens", as_special([*as_special(self.special_tokens), *roles]))

    def recipe(self) -> Recipe:
        words = pre_tokenizers.Split(Regex(WORD_PATTERN), "isolated")
        spec = Spec(
            Unigram(),
            pre_tokenizer=pre_tokenizers.Sequence([pre_tokenizers.Metaspace(), words]),
            decoder=decoders.Metaspace(),
        )
        return Recipe(spec, self, self._roles(unk_token=UNKNOWN))

    def _fit(self, spec: Spec, words: WordCounts, threads: int | None) -> Spec:
        bare = ((word.removeprefix(METASPACE), count) for word, count in words.to_dict().items())
        reserved = dict.fromkeys(map(str, self.special_tokens), 0.0) | {METASPACE: METASPACE_SCORE}
        size = None if self.vocab_size is None else resolve_size(self.vocab_size, len(words))
        with self._bar("finding morphs", None, " epochs") as advance:
            search = Search(bare, self.corpus_weight, self.dampening, self.seed, advance)
            required = set(search.text).union(reserved)
            if size is None:
                search.converge()
            else:
                check_size(size, len(required))
                search.tune(size, lambda lexicon: len(required.union(_uses(lexicon))))
        lexicon = search.lexicon()
        scores = dict(search.scored_pieces(lexicon))
        scores |= {METASPACE + morph: scores[morph] for morph in lexicon.morphs}
        uses = _uses(lexicon)
        optional = sorted((piece for piece in uses if piece not in required), key=lambda piece: -uses[piece])
        if size is not None:
            warn_if_short(size, len(required) + len(optional))
            del optional[size - len(required) :]
        kept = required.union(optional).difference(reserved)
        pieces = reserved | {piece: score for piece, score in scores.items() if piece in kept}
        stored = storable(np.array(list(pieces.values()))).tolist()
        unk_id = list(pieces).index(self.unk_token or UNKNOWN)
        model = Unigram(list(zip(pieces, stored, strict=True)), unk_id=unk_id)
        return with_special(spec, model, self.special_tokens)


def _uses(lexicon: Lexicon) -> dict[str, int]:
    """Return the pieces that the lexicon calls for, with the counts that rank them."""
    initial = zip(lexicon.morphs, lexicon.initial_counts.tolist(), strict=True)
    spaced = {METASPACE + morph: count for morph, count in initial if count}
    return dict(zip(lexicon.morphs, lexicon.counts.tolist(), strict=True)) | spaced
