"""The values of ``--model``: each is a pipeline, with the trainer that suits it."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from fasttok import decoders, normalizers, pre_tokenizers, processors
from fasttok._compile.pattern import Regex
from fasttok._spec import Spec
from fasttok._training.base import Recipe, as_special
from fasttok._training.curve import END_OF_WORD
from fasttok._training.sizes import DEFAULT_SIZE
from fasttok.models import BPE, WordPiece
from fasttok.trainers import BpeTrainer, WordPieceTrainer

# Each names a function recipe(vocab_size, *, show_progress, option=default, ...) -> Recipe, or a trainer
# class with those fields and a method recipe().
MODELS = {
    "bpe": "fasttok._training.recipes:byte_level_bpe",
    "char-bpe": "fasttok._training.recipes:character_bpe",
    "sentencepiece-bpe": "fasttok._training.sentencepiece:BpePieces",
    "wordpiece": "fasttok._training.recipes:bert_wordpiece",
    "unigram": "fasttok._training.sentencepiece:UnigramPieces",
    "morfessor": "fasttok._training.morfessor:recipe",
    "word": "fasttok._training.baselines:word",
    "char": "fasttok._training.baselines:char",
    "char-bigram": "fasttok._training.baselines:char_bigram",
}
_BERT_ROLES = {
    "pad_token": "[PAD]",
    "unk_token": "[UNK]",
    "cls_token": "[CLS]",
    "sep_token": "[SEP]",
    "mask_token": "[MASK]",
}


def _maker(model: str) -> Callable[..., Any]:
    if model not in MODELS:
        raise ValueError(f"model must be one of {', '.join(MODELS)}; got {model!r}")
    module, _, name = MODELS[model].partition(":")
    maker: Callable[..., Any] = getattr(importlib.import_module(module), name)
    return maker


def options_of(model: str) -> list[str]:
    return [
        name
        for name in inspect.signature(_maker(model)).parameters
        if name not in ("vocab_size", "show_progress")
    ]


def make_recipe(
    model: str, vocab_size: int | str | None, show_progress: bool | None, **options: Any
) -> Recipe:
    known = options_of(model)
    for name in options:
        if name not in known:
            raise TypeError(
                f"the model {model!r} has no option {name!r}; it has {', '.join(known) or 'none'}"
            )
    if vocab_size is not None and options.get("n_merges") is not None:
        raise ValueError("give vocab_size or n_merges, not both")
    if inspect.isclass(_maker(model)):
        vocab_size = _size(vocab_size)
    made = _maker(model)(vocab_size=vocab_size, show_progress=show_progress, **options)
    recipe: Recipe = made if isinstance(made, Recipe) else made.recipe()
    return recipe


def _size(vocab_size: int | str | None) -> int | str:
    return DEFAULT_SIZE if vocab_size is None else vocab_size


def _after(first: Iterable[str], special_tokens: Sequence[str]) -> list[Any]:
    return [*first, *as_special(special_tokens)]


def byte_level_bpe(
    vocab_size: int | str | None,
    *,
    show_progress: bool | None,
    n_merges: int | None = None,
    min_frequency: int = 0,
    special_tokens: Sequence[str] = (),
    max_token_length: int | None = None,
    pattern: str | Regex | None = None,
) -> Recipe:
    """GPT-2's pipeline, with its split pattern or another."""
    splitter: pre_tokenizers.PreTokenizer = pre_tokenizers.ByteLevel(False, use_regex=pattern is None)
    if pattern is not None:
        split = pre_tokenizers.Split(pattern if isinstance(pattern, Regex) else Regex(pattern), "isolated")
        splitter = pre_tokenizers.Sequence([split, splitter])
    trainer = BpeTrainer(
        vocab_size=_size(vocab_size),
        n_merges=n_merges,
        min_frequency=min_frequency,
        show_progress=show_progress,
        special_tokens=special_tokens,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        max_token_length=max_token_length,
    )
    return Recipe(
        Spec(BPE(), None, splitter, processors.ByteLevel(trim_offsets=False), decoders.ByteLevel()), trainer
    )


def character_bpe(
    vocab_size: int | str | None,
    *,
    show_progress: bool | None,
    n_merges: int | None = None,
    min_frequency: int = 0,
    special_tokens: Sequence[str] = (),
    max_token_length: int | None = None,
    limit_alphabet: int | None = None,
    end_of_word_suffix: str = END_OF_WORD,
    lowercase: bool = False,
) -> Recipe:
    """The original BPE: words between whitespace, whose last token is marked."""
    if not end_of_word_suffix:
        raise ValueError("end_of_word_suffix cannot be empty: decoding needs it to find the words")
    trainer = BpeTrainer(
        vocab_size=_size(vocab_size),
        n_merges=n_merges,
        min_frequency=min_frequency,
        show_progress=show_progress,
        special_tokens=_after(["<unk>"], special_tokens),
        limit_alphabet=limit_alphabet,
        end_of_word_suffix=end_of_word_suffix,
        max_token_length=max_token_length,
    )
    spec = Spec(
        BPE(unk_token="<unk>"),
        normalizers.Lowercase() if lowercase else None,
        pre_tokenizers.WhitespaceSplit(),
        decoder=decoders.BPEDecoder(end_of_word_suffix),
    )
    return Recipe(spec, trainer, {"unk_token": "<unk>"})


def bert_wordpiece(
    vocab_size: int | str | None,
    *,
    show_progress: bool | None,
    n_merges: int | None = None,
    min_frequency: int = 0,
    special_tokens: Sequence[str] = (),
    limit_alphabet: int | None = None,
    criterion: str = WordPieceTrainer.criterion,
    lowercase: bool = True,
) -> Recipe:
    """BERT's pipeline and special tokens."""
    own = list(_BERT_ROLES.values())
    trainer = WordPieceTrainer(
        vocab_size=_size(vocab_size),
        n_merges=n_merges,
        min_frequency=min_frequency,
        show_progress=show_progress,
        special_tokens=_after(own, special_tokens),
        limit_alphabet=limit_alphabet,
        criterion=criterion,
    )
    frame = processors.TemplateProcessing(
        "[CLS] $A [SEP]",
        "[CLS] $A [SEP] $B:1 [SEP]:1",
        [(token, own.index(token)) for token in ("[CLS]", "[SEP]")],
    )
    normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    spec = Spec(WordPiece(), normalizer, pre_tokenizers.BertPreTokenizer(), frame, decoders.WordPiece())
    return Recipe(spec, trainer, _BERT_ROLES)
