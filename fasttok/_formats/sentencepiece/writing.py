"""From a Spec to the nearest ``.model`` file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from fasttok import normalizers, pre_tokenizers
from fasttok._compile.charsmap import builtin_map
from fasttok._compile.patterns.pattern import Regex
from fasttok._formats.differences import VARIANT_IS_LOST, members
from fasttok._formats.sentencepiece import portable, proto
from fasttok._formats.sentencepiece.components import SPACE, PieceNormalizer, PieceSymbols
from fasttok._formats.sentencepiece.reading import build, read
from fasttok._spec.spec import Spec
from fasttok._unicode.byte_alphabet import BYTE_OF_TOKEN
from fasttok.models import BPE, Model, Unigram, WordLevel
from fasttok.models._pieces import Kind, Pieces, pieces_of, plain_bpe
from fasttok.processors import single_frame

_SQUEEZING = (Regex(" {2,}"), Regex(r"\A | \z"))


@dataclass
class _Settings:
    """A file's rules for text, under the names that `build` has for them."""

    charsmap: bytes = b""
    add_dummy_prefix: bool = False
    remove_extra_whitespaces: bool = False
    escape_whitespaces: bool = False
    treat_whitespace_as_suffix: bool = False


def write(spec: Spec) -> tuple[bytes, list[str]]:
    """Return a file, and a sentence for each way in which it differs. Raise ValueError if none comes near."""
    problems: list[str] = []
    model = spec.model._base
    if model is not spec.model or getattr(model, "dropout", None) or getattr(model, "alpha", None):
        problems.append(VARIANT_IS_LOST)
    if any(single_frame(spec.post_processor)):
        problems.append("the special tokens that its post-processor adds are not stored")
    if any(token.special for _, token in spec.added_tokens):
        problems.append(portable.SPECIAL_DIFFERS)
    if not all(token.special for _, token in spec.added_tokens):
        problems.append(portable.SYMBOLS_DIFFER)
    settings = _settings(spec, problems)
    pieces = pieces_of(model) or _convert(spec, model, settings, problems)
    message = proto.parse(pieces.source)
    _store_settings(message, settings)
    _store_added_tokens(message, spec)
    # Protobuf writes the fields that we do not name last, so an unchanged file is copied instead.
    data = pieces.source if message == proto.parse(pieces.source) else message.SerializeToString()
    if spec.decoder != read(data).decoder:
        problems.append("ids are decoded by SentencePiece's rule, and not by its decoder")
    return data, list(dict.fromkeys(problems))


def _store_settings(message: Any, settings: _Settings) -> None:
    if message.normalizer.charsmap != settings.charsmap:
        message.normalizer.name = b"user_defined" if settings.charsmap else b"identity"
    for name, value in vars(settings).items():
        owner = message.trainer if name == "treat_whitespace_as_suffix" else message.normalizer
        # Setting a field to its default would add it to the file.
        if getattr(owner, name) != value:
            setattr(owner, name, value)


def _store_added_tokens(message: Any, spec: Spec) -> None:
    for id, token in spec.added_tokens:
        if id > len(message.pieces):
            raise ValueError(f"a SentencePiece model can skip no id, and no token has {len(message.pieces)}")
        if id == len(message.pieces):
            message.pieces.add(text=token.content.encode())
            message.trainer.vocab_size = id + 1
        if message.pieces[id].kind == Kind.NORMAL:
            message.pieces[id].kind = int(Kind.CONTROL if token.special else Kind.USER_DEFINED)


def _settings(spec: Spec, problems: list[str]) -> _Settings:
    settings = _Settings()
    for step in (*members(spec.normalizer), *members(spec.pre_tokenizer)):
        if isinstance(step, pre_tokenizers.ByteLevel | normalizers.ByteLevel):
            raise ValueError(
                "a SentencePiece model cannot hold a byte-level tokenizer; save it as tokenizer.json"
            )
        if not (_take_map(step, settings, problems) or _take_spaces(step, spec.model, settings, problems)):
            problems.append(f"its {type(step).__name__} is left out")
    return settings


def _take_map(step: object, settings: _Settings, problems: list[str]) -> bool:
    if settings != _Settings():  # A file's map comes before everything else.
        return False
    match step:
        case PieceNormalizer():
            vars(settings).update({name: getattr(step, name) for name in vars(settings)})
        case normalizers.Precompiled(charsmap):
            settings.charsmap = charsmap
            problems.append(portable.MAP_DIFFERS)
        case normalizers.NFKC():
            settings.charsmap = builtin_map("nfkc")
            problems.append(
                "NFKC becomes SentencePiece's nfkc map, which is newer and does not reorder marks"
            )
        case _:
            return False
    return True


def _take_spaces(step: object, model: Model, settings: _Settings, problems: list[str]) -> bool:
    match step:
        case normalizers.Prepend("▁" | " "):
            settings.add_dummy_prefix = True
        case normalizers.Replace(" ", "▁"):
            settings.escape_whitespaces = True
        case normalizers.Replace(Regex(r"\z"), "▁" | " "):
            settings.add_dummy_prefix = settings.treat_whitespace_as_suffix = True
        case normalizers.Replace(pattern, "" | " " | "▁") if pattern in _SQUEEZING:
            settings.remove_extra_whitespaces = True
            problems.append(portable.SPACES_DIFFER)
        case normalizers.Strip() | pre_tokenizers.WhitespaceSplit():
            settings.remove_extra_whitespaces = True
            problems.append(portable.SPACES_DIFFER)
        case pre_tokenizers.Metaspace("▁", scheme, split):
            settings.escape_whitespaces = True
            if scheme != "never":
                settings.add_dummy_prefix = True
                problems.append(portable.SPACES_DIFFER)
            if split and any(SPACE in text[1:] for text in model._vocabulary.tokens()):
                problems.append('the text is not cut at each "▁", so pieces that hold one inside can match')
        case _:
            return isinstance(step, PieceSymbols)
    return True


def _convert(spec: Spec, model: Model, settings: _Settings, problems: list[str]) -> Pieces:
    """Return the pieces for one of the models of ``tokenizer.json``."""
    texts = [model.id_to_token(id) or "" for id in range(model._vocabulary.n_ids)]
    model_type, scores = _scores(model, problems)
    if model._unknown_id is None:
        raise ValueError("a SentencePiece model needs an unknown token, and this model has none")
    if "" in texts:
        raise ValueError(f"a SentencePiece model can skip no id, and no token has {texts.index('')}")
    byte_fallback = bool(getattr(model, "byte_fallback", False))
    kinds = [Kind.BYTE if byte_fallback and text in BYTE_OF_TOKEN else Kind.NORMAL for text in texts]
    for id, token in spec.added_tokens:
        if id < len(kinds) and kinds[id] == Kind.NORMAL:
            kinds[id] = Kind.CONTROL if token.special else Kind.USER_DEFINED
    kinds[model._unknown_id] = Kind.UNKNOWN
    built = build(
        zip(texts, scores, kinds, strict=True), model_type, byte_fallback=byte_fallback, **vars(settings)
    )
    pieces = pieces_of(built.model)
    assert pieces is not None
    if isinstance(model, BPE) and not np.array_equal(model._live_merges(), plain_bpe(pieces)._live_merges()):
        problems.append(
            "SentencePiece merges any two neighbours that spell a piece, which these merges do not"
        )
    return pieces


def _scores(model: Model, problems: list[str]) -> tuple[str, list[float]]:
    n_ids = model._vocabulary.n_ids
    if isinstance(model, Unigram):
        problems.append(portable.TIES_DIFFER)
        return "unigram", model._scores.tolist()
    if isinstance(model, WordLevel):
        problems.append('words are cut only before "▁", and a run of unknown words becomes one token')
        return "word", [0.0] * n_ids
    if not isinstance(model, BPE) or model.continuing_subword_prefix or model.end_of_word_suffix:
        raise ValueError("a SentencePiece model cannot mark the start or end of a word but by a space")
    if model.ignore_merges:
        problems.append("ignore_merges is left out")
    if not (model.fuse_unk or model.byte_fallback):
        problems.append("a run of unknown characters becomes one token")
    results = model._live_merges()[:, 2]
    scores = np.full(n_ids, -float(len(results)))
    scores[results] = -np.arange(len(results))
    return "bpe", scores.tolist()
