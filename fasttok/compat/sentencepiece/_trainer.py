"""The class `SentencePieceTrainer`, whose options come as keywords or as a command line."""

from __future__ import annotations

import csv
import itertools
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from fasttok._base.threads import count_threads
from fasttok._compile.charsmap import BUILTIN_NAMES
from fasttok._formats.saving import write_file
from fasttok._training.base import read_corpus
from fasttok._training.sampling import sample_texts
from fasttok._training.sentencepiece import trainer as trainers
from fasttok.compat._shared import unsupported
from fasttok.compat.sentencepiece._conventions import TwoSpellings, as_runtime_error
from fasttok.compat.sentencepiece._normalizer import SentencePieceNormalizer
from fasttok.models._pieces import Pieces, pieces_of

_TRAINERS: dict[str, type[trainers.SentencePieceTrainer]] = {
    "unigram": trainers.UnigramPieces,
    "bpe": trainers.BpePieces,
    "word": trainers.WordPieces,
    "char": trainers.CharPieces,
}
# The options that are dealt with here, with their defaults. The trainers have the others.
_OWN: dict[str, Any] = {
    "input": (),
    "model_prefix": "",
    "model_type": "unigram",
    "vocab_size": 8000,
    "hard_vocab_limit": True,
    "input_sentence_size": 0,
    "shuffle_input_sentence": True,
    "max_sentence_length": 4192,
    "num_threads": 16,
    "random_seed": 0,
    "vocabulary_output_piece_score": True,
}
_OF_TRAINERS = {field.name: field.default for field in fields(trainers.UnigramPieces)}
_FLAGS = ("add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces")
_OF_NORMALIZER = (*_FLAGS, "normalization_rule_name", "normalization_rule_tsv")
# These change nothing in the result.
_IDLE = ("minloglevel", "train_extremely_large_corpus", "accept_language", "self_test_sample_size")
# These are taken only with the values that ask for what fasttok does anyway.
_FIXED: dict[str, tuple[Any, ...]] = {
    "input_format": ("", "text"),
    "split_by_whitespace": (True,),
    "escape_whitespaces": (True,),
    "treat_whitespace_as_suffix": (False,),
    "use_all_vocab": (False,),
    "enable_differential_privacy": (False,),
    "pretokenization_delimiter": ("",),
}


class SentencePieceTrainer(TwoSpellings):
    """Trains a ``.model`` file.

    Examples
    --------
    >>> import io
    >>> from fasttok.compat.sentencepiece import SentencePieceProcessor
    >>> model = io.BytesIO()
    >>> options = {"model_type": "bpe", "vocab_size": 12}
    >>> SentencePieceTrainer.train(sentence_iterator=["low lower"], model_writer=model, **options)
    >>> SentencePieceProcessor(model_proto=model.getvalue()).encode("low", out_type=str)
    ['▁low']
    """

    @staticmethod
    def train(
        arg: str | None = None,
        logstream: Any = None,
        *,
        sentence_iterator: Iterable[str | bytes] | None = None,
        model_writer: Any = None,
        normalizer: SentencePieceNormalizer | None = None,
        **keywords: Any,
    ) -> None:
        """Write ``<model_prefix>.model`` and ``.vocab``, or to `model_writer`. Nothing is logged."""
        flags = (flag.lstrip("-").partition("=") for flag in (arg or "").split())
        given = {name: value if sign else True for name, sign, value in flags} | keywords
        if normalizer and (twice := [name for name in _OF_NORMALIZER if name in given]):
            raise ValueError(f"give {twice[0]} to the normalizer, not beside it")
        with as_runtime_error(), _options_of(normalizer) as of_normalizer:
            options = _read_options(given | of_normalizer)
            if bool(options["model_prefix"]) == (model_writer is not None):
                raise ValueError("give either model_prefix or model_writer")
            if bool(options["input"]) == (sentence_iterator is not None):
                raise ValueError("give either input or sentence_iterator")
            pieces = _train(
                _lines(options["input"]) if sentence_iterator is None else sentence_iterator, options
            )
            if model_writer is not None:
                model_writer.write(pieces.source)
                return
            line = "{}\t{:g}\n" if options["vocabulary_output_piece_score"] else "{}\n"
            listing = "".join(map(line.format, pieces.vocabulary.tokens(), pieces.scores.tolist()))
            write_file(options["model_prefix"] + ".model", pieces.source)
            write_file(options["model_prefix"] + ".vocab", listing.encode())


@contextmanager
def _options_of(normalizer: SentencePieceNormalizer | None) -> Iterator[dict[str, Any]]:
    """Spell a normalizer as the trainer's options. Rules without a name need a file."""
    if normalizer is None:
        yield {}
        return
    spec = normalizer._proto.normalizer
    options = {name: getattr(spec, name) for name in _FLAGS}
    name = spec.name.decode() if spec.charsmap else "identity"
    if name in BUILTIN_NAMES:
        yield options | {"normalization_rule_name": name}
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rules.tsv")
        path.write_text("".join(f"{_in_hex(old)}\t{_in_hex(new)}\n" for old, new in normalizer.decompile()))
        yield options | {"normalization_rule_tsv": path}


def _in_hex(text: str) -> str:
    return " ".join(f"{ord(char):X}" for char in text)


def _read_options(given: dict[str, Any]) -> dict[str, Any]:
    options, defaults = dict(_OWN), _OF_TRAINERS | _OWN
    for name, value in given.items():
        if name in defaults:
            options[name] = _typed(name, value, defaults[name])
        elif name in _FIXED and _typed(name, value, _FIXED[name][0]) not in _FIXED[name]:
            raise unsupported(f"the trainer's option {name}={value!r}")
        elif name not in (*_FIXED, *_IDLE):
            raise unsupported(f"the trainer's option {name}")
    return options


def _typed(name: str, value: Any, default: Any) -> Any:
    """Give a value, which may be the text of a flag, the type of its option's default."""
    if isinstance(default, tuple):
        return (
            list(map(str, value)) if isinstance(value, list | tuple) else next(csv.reader([str(value)]), [])
        )
    try:
        if isinstance(default, bool):
            return {"true": True, "1": True, "false": False, "0": False}[str(value).lower()]
        return type(default)(str(value)) if isinstance(default, int | float) else str(value) or default
    except (KeyError, ValueError):
        raise ValueError(f"{name} must be of type {type(default).__name__}; got {value!r}") from None


def _lines(paths: Iterable[str]) -> Iterator[bytes]:
    for path in paths:
        with open(path, "rb") as file:
            yield from file


def _train(lines: Iterable[str | bytes], options: dict[str, Any]) -> Pieces:
    model_type, size, n_sampled = (
        options["model_type"].lower(),
        options["vocab_size"],
        options["input_sentence_size"],
    )
    if model_type not in _TRAINERS:
        raise ValueError(f"model_type must be one of {', '.join(_TRAINERS)}; got {model_type!r}")
    # As in `sentencepiece`, the options of Unigram mean nothing to the other types.
    known = {field.name for field in fields(_TRAINERS[model_type])}
    recipe = _TRAINERS[model_type](**{name: options[name] for name in known & options.keys()}).recipe()

    texts: Iterable[str] = (
        line.decode(errors="replace") if isinstance(line, bytes) else line for line in lines
    )
    texts = (text.rstrip("\r\n") for text in texts)
    texts = (
        text
        for text in texts
        if 0 < len(text.encode()) <= options["max_sentence_length"] and trainers.UNKNOWN_MARK not in text
    )
    is_shuffled = n_sampled and options["shuffle_input_sentence"]
    blocks = read_corpus(None, texts if is_shuffled else itertools.islice(texts, n_sampled or None))
    if is_shuffled:
        blocks = sample_texts(blocks, n_sampled, options["random_seed"])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the text yields only")
        spec = recipe.trainer._train(recipe.spec, blocks, min(options["num_threads"], count_threads(None)))

    pieces = pieces_of(spec.model)
    assert pieces is not None
    if (n_pieces := len(pieces.vocabulary)) < size and options["hard_vocab_limit"] and model_type != "char":
        raise ValueError(f"Vocabulary size too high ({size}). Please set it to a value <= {n_pieces}.")
    return pieces
