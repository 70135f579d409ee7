"""``tokenizer.json``, the format of Hugging Face's `tokenizers`."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

import msgspec
from msgspec import Raw

from fasttok import models
from fasttok._added_tokens import AddedToken, assign_ids
from fasttok._core._vocabulary import Vocabulary
from fasttok._formats import json_components
from fasttok._formats.files import check_depth, parse_json, to_utf8
from fasttok._spec import Spec

_VOCAB = "$.model.vocab"
_MERGES = "$.model.merges"
_BPE_OPTIONS = (
    "dropout",
    "unk_token",
    "continuing_subword_prefix",
    "end_of_word_suffix",
    "fuse_unk",
    "byte_fallback",
    "ignore_merges",
)
_WORDPIECE_OPTIONS = ("unk_token", "continuing_subword_prefix", "max_input_chars_per_word")


class _Model(msgspec.Struct):
    """The keys of every model. The large ones wait until the type is known, which older files don't state."""

    vocab: Raw
    merges: Raw = Raw()
    type: str | None = None
    dropout: float | None = None
    unk_token: str | None = None
    unk_id: int | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    max_input_chars_per_word: int | None = None
    fuse_unk: bool | None = None
    byte_fallback: bool | None = None
    ignore_merges: bool | None = None


class _AddedToken(msgspec.Struct):
    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool | None = None
    special: bool = False


class _File(msgspec.Struct):
    model: _Model
    version: str = "1.0"
    truncation: dict[str, Any] | None = None
    padding: dict[str, Any] | None = None
    added_tokens: list[_AddedToken] = []
    normalizer: dict[str, Any] | None = None
    pre_tokenizer: dict[str, Any] | None = None
    post_processor: dict[str, Any] | None = None
    decoder: dict[str, Any] | None = None


def read(data: bytes) -> Spec:
    """Parse a file. A ValueError names the place in it and the cause."""
    file: _File = parse_json(to_utf8(data), _File)
    if file.version != "1.0":
        raise ValueError(f"version {file.version!r:.40} of tokenizer.json is unknown; only '1.0' is")
    stored = {key: value for key in json_components.KINDS if (value := getattr(file, key)) is not None}
    check_depth([stored, file.padding, file.truncation])
    components = {key: json_components.read(key, value) for key, value in stored.items()}
    spec = Spec(_read_model(file.model), **components, padding=file.padding, truncation=file.truncation)
    # The ids that stand beside the added tokens count for nothing, as in `tokenizers`.
    return spec.with_added(AddedToken(*msgspec.structs.astuple(token)) for token in file.added_tokens)


def _read_model(stored: _Model) -> models.Model:
    name = stored.type or _infer_type(stored)
    if name == "Unigram":
        return _read_unigram(stored)
    if name not in ("BPE", "WordPiece", "WordLevel"):
        raise ValueError(
            f"$.model: unknown type {name!r:.60}; the known ones are BPE, Unigram, WordLevel, WordPiece"
        )
    vocabulary = Vocabulary(parse_json(stored.vocab, dict[str, int], _VOCAB))
    if name == "BPE":
        options = {key: value for key in _BPE_OPTIONS if (value := getattr(stored, key)) is not None}
        return models.BPE(vocabulary, _read_merges(stored.merges), **options)
    options = {
        key: getattr(stored, key) for key in (_WORDPIECE_OPTIONS if name == "WordPiece" else ["unk_token"])
    }
    if missing := [key for key, value in options.items() if value is None]:
        raise ValueError(f"$.model ({name}): `{missing[0]}` is missing")
    return (models.WordPiece if name == "WordPiece" else models.WordLevel)(vocabulary, **options)


def _infer_type(stored: _Model) -> str:
    if stored.merges:
        return "BPE"
    if memoryview(stored.vocab)[:1] == b"[":
        return "Unigram"
    has_all = all(getattr(stored, key) is not None for key in _WORDPIECE_OPTIONS)
    return "WordPiece" if has_all else "WordLevel"


def _read_merges(stored: Raw) -> list[Any]:
    if not stored:
        raise ValueError("$.model (BPE): `merges` is missing")
    merges: list[Any] = parse_json(stored, list[str | tuple[str, str]], _MERGES)
    has_header = merges and isinstance(merges[0], str) and merges[0].startswith("#version")
    return merges[1:] if has_header else merges


class _Piece(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    text: str
    score: float


def _read_unigram(stored: _Model) -> models.Model:
    from operator import attrgetter

    from fasttok._core._json_numbers import read_numbers

    vocabulary = Vocabulary(map(attrgetter("text"), parse_json(stored.vocab, list[_Piece], _VOCAB)))
    scores = read_numbers(bytes(stored.vocab))
    return models.Unigram._from_scores(vocabulary, scores, stored.unk_id, bool(stored.byte_fallback))


def write(spec: Spec) -> bytes:
    """Return the file. What it cannot hold exactly is left out; `to_storable` says what that is."""
    spec = to_storable(spec)[0]
    components = {key: getattr(spec, key) for key in json_components.KINDS}
    file = {
        "version": "1.0",
        "truncation": spec.truncation,
        "padding": spec.padding,
        "added_tokens": [{"id": id, **asdict(token)} for id, token in spec.added_tokens],
        **{
            key: None if part is None else json_components.write(key, part)
            for key, part in components.items()
        },
        "model": _write_model(spec),
    }
    return msgspec.json.format(msgspec.json.encode(file), indent=2) + b"\n"


def to_storable(spec: Spec) -> tuple[Spec, list[str]]:
    """Return the nearest tokenizer that the format holds, and a sentence for each difference."""
    problems = []
    if spec.model._base is not spec.model or getattr(spec.model, "alpha", None):
        problems.append("its sampling or rule of segmentation is not stored")
        spec = replace(spec, model=spec.model._base)
    is_storable = all(json_components.is_storable(key, getattr(spec, key)) for key in json_components.KINDS)
    if not is_storable or type(spec.model).__name__ not in models.__all__:
        from fasttok._formats import sentencepiece

        spec, more = sentencepiece.to_portable(spec)
        problems += more
    if isinstance(spec.model, models.Unigram) and not _keeps_added_ids(spec):
        problems.append("its added tokens get the ids that follow the vocabulary")
    return spec, problems


def _keeps_added_ids(spec: Spec) -> bool:
    """Tell whether a reader, which numbers the added tokens itself, arrives at their ids."""
    tokens = [token for _, token in spec.added_tokens]
    return assign_ids((), tokens, spec.model._vocabulary) == spec.added_tokens


def _write_model(spec: Spec) -> dict[str, Any]:
    model = spec.model
    if isinstance(model, models.Unigram):
        from fasttok._formats.scores import spell

        pieces = list(zip(model._vocabulary.tokens(), map(Raw, spell(model._scores)), strict=True))
        return {
            "type": "Unigram",
            "unk_id": model.unk_id,
            "vocab": pieces,
            "byte_fallback": model.byte_fallback,
        }
    if not isinstance(model, models.BPE | models.WordPiece | models.WordLevel):
        raise ValueError(f"tokenizer.json cannot hold the model {type(model).__name__}")
    ids = model._vocabulary.to_dict()
    if not _keeps_added_ids(spec):
        ids |= {token.content: id for id, token in spec.added_tokens}
    vocab = dict(sorted(ids.items(), key=lambda entry: entry[1]))
    if isinstance(model, models.BPE):
        options = {key: getattr(model, key) for key in _BPE_OPTIONS}
        return {"type": "BPE", **options, "vocab": vocab, "merges": _ranked_pairs(model)}
    if isinstance(model, models.WordPiece):
        return {
            "type": "WordPiece",
            **{key: getattr(model, key) for key in _WORDPIECE_OPTIONS},
            "vocab": vocab,
        }
    return {"type": "WordLevel", "vocab": vocab, "unk_token": model.unk_token}


def _ranked_pairs(model: models.BPE) -> list[tuple[str, str]]:
    # The format ranks pairs, not tokens: of the ways to make a token, keep the one that can occur.
    return model._merge_pairs(None if model._priorities is None else model._live_merges())
