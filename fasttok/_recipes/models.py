"""The values of ``--model``: each is a pipeline, with the trainer that suits it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from fasttok import decoders, normalizers, pre_tokenizers, processors
from fasttok._compile.patterns.pattern import Regex
from fasttok._formats.known_ranks import pattern_by_name
from fasttok._spec.spec import Spec
from fasttok._training.base import UNKNOWN, Recipe, Roles, Trainer, as_special
from fasttok._training.baselines import BigramTrainer, CharTrainer, WordTrainer
from fasttok._training.bpe.curve import END_OF_WORD
from fasttok._training.morfessor.trainer import MorfessorTrainer
from fasttok._training.sentencepiece.trainer import BpePieces, UnigramPieces
from fasttok._training.sizes import DEFAULT_SIZE
from fasttok.models import BPE, WordPiece
from fasttok.trainers import BpeTrainer, WordPieceTrainer

_BERT_ROLES = {
    "pad_token": "[PAD]",
    "unk_token": "[UNK]",
    "cls_token": "[CLS]",
    "sep_token": "[SEP]",
    "mask_token": "[MASK]",
}


@dataclass(frozen=True, kw_only=True)
class _Merging(Roles):
    """The options that go to any trainer that merges pairs."""

    vocab_size: int | str = DEFAULT_SIZE
    show_progress: bool | None = None
    n_merges: int | None = None
    min_frequency: int = 0
    special_tokens: Sequence[str] = ()

    def _trainer(self, kind: Callable[..., Trainer], own_tokens: Iterable[str], **options: Any) -> Trainer:
        """Return a trainer. It numbers the pipeline's special tokens, the listed ones, and then roles."""
        return kind(
            vocab_size=self.vocab_size,
            show_progress=self.show_progress,
            n_merges=self.n_merges,
            min_frequency=self.min_frequency,
            special_tokens=[*own_tokens, *as_special(self.special_tokens), *self._roles().values()],
            **options,
        )


@dataclass(frozen=True, kw_only=True)
class ByteLevelBpe(_Merging):
    """GPT-2's pipeline, with its split pattern or another."""

    max_token_length: int | None = None
    pattern: str | Regex | None = None

    def recipe(self) -> Recipe:
        is_built_in = self.pattern in (None, "gpt2")
        splitter: pre_tokenizers.PreTokenizer = pre_tokenizers.ByteLevel(False, use_regex=is_built_in)
        if self.pattern is not None and not is_built_in:
            splitter = pre_tokenizers.Sequence(
                [pre_tokenizers.Split(_regex(self.pattern), "isolated"), splitter]
            )
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = self._trainer(
            BpeTrainer, (), initial_alphabet=alphabet, max_token_length=self.max_token_length
        )
        spec = Spec(BPE(), None, splitter, processors.ByteLevel(trim_offsets=False), decoders.ByteLevel())
        return Recipe(spec, trainer, self._roles(), harm_to_marks="cut" if self.pattern is None else None)


def _regex(pattern: str | Regex) -> Regex:
    if isinstance(pattern, Regex):
        return pattern
    named = pattern_by_name(pattern)
    return Regex(named, dialect="tiktoken") if named else Regex(pattern)


@dataclass(frozen=True, kw_only=True)
class CharacterBpe(_Merging):
    """The original BPE: words between whitespace, whose last token is marked."""

    max_token_length: int | None = None
    limit_alphabet: int | None = None
    end_of_word_suffix: str = END_OF_WORD
    lowercase: bool = False

    def recipe(self) -> Recipe:
        if not self.end_of_word_suffix:
            raise ValueError("end_of_word_suffix cannot be empty: decoding needs it to find the words")
        roles = self._roles(unk_token=UNKNOWN)
        trainer = self._trainer(
            BpeTrainer,
            [roles["unk_token"]],
            limit_alphabet=self.limit_alphabet,
            end_of_word_suffix=self.end_of_word_suffix,
            max_token_length=self.max_token_length,
        )
        spec = Spec(
            BPE(unk_token=roles["unk_token"]),
            normalizers.Lowercase() if self.lowercase else None,
            pre_tokenizers.WhitespaceSplit(),
            decoder=decoders.BPEDecoder(self.end_of_word_suffix),
        )
        return Recipe(spec, trainer, roles)


@dataclass(frozen=True, kw_only=True)
class BertWordPiece(_Merging):
    """BERT's pipeline and special tokens."""

    limit_alphabet: int | None = None
    criterion: str = WordPieceTrainer.criterion
    lowercase: bool = True
    strip_accents: bool | None = None

    def recipe(self) -> Recipe:
        roles = self._roles(**_BERT_ROLES)
        own = list(dict.fromkeys(roles[role] for role in _BERT_ROLES))
        trainer = self._trainer(
            WordPieceTrainer, own, limit_alphabet=self.limit_alphabet, criterion=self.criterion
        )
        template = processors.TemplateProcessing(
            "[CLS] $A [SEP]",
            "[CLS] $A [SEP] $B:1 [SEP]:1",
            [(token, own.index(token)) for token in ("[CLS]", "[SEP]")],
        )
        model = WordPiece(unk_token=roles["unk_token"])
        normalizer = normalizers.BertNormalizer(strip_accents=self.strip_accents, lowercase=self.lowercase)
        spec = Spec(model, normalizer, pre_tokenizers.BertPreTokenizer(), template, decoders.WordPiece())
        strips_unasked = self.lowercase and self.strip_accents is None
        return Recipe(spec, trainer, roles, harm_to_marks="stripped" if strips_unasked else None)


# Each is a dataclass with a method recipe(). Its fields are vocab_size, show_progress and the options.
MODELS = {
    "bpe": ByteLevelBpe,
    "char-bpe": CharacterBpe,
    "sentencepiece-bpe": BpePieces,
    "wordpiece": BertWordPiece,
    "unigram": UnigramPieces,
    "morfessor": MorfessorTrainer,
    "word": WordTrainer,
    "char": CharTrainer,
    "char-bigram": BigramTrainer,
}


def _maker(model: str) -> Any:
    if model not in MODELS:
        raise ValueError(f"model must be one of {', '.join(MODELS)}; got {model!r}")
    return MODELS[model]


def options_of(model: str) -> list[str]:
    names = (field.name for field in fields(_maker(model)))
    return [name for name in names if name not in ("vocab_size", "show_progress")]


def make_recipe(
    model: str, vocab_size: int | str | None, show_progress: bool | None, **options: Any
) -> Recipe:
    known = options_of(model)
    for name in options:
        if name not in known:
            raise TypeError(
                f"the model {model!r} has no option {name!r}; it has {', '.join(known) or 'none'}"
            )
    if vocab_size is not None:
        if options.get("n_merges") is not None:
            raise ValueError("give vocab_size or n_merges, not both")
        options["vocab_size"] = vocab_size
    recipe: Recipe = _maker(model)(show_progress=show_progress, **options).recipe()
    return recipe
