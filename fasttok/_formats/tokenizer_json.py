"""``tokenizer.json``, the format of Hugging Face's `tokenizers`."""

from __future__ import annotations

import sys
from dataclasses import asdict, replace
from typing import Any

from fasttok import decoders, models
from fasttok._core.io.json_tables import Tables
from fasttok._formats import json_components
from fasttok._formats.differences import VARIANT_IS_LOST
from fasttok._parsing.files import to_utf8
from fasttok._parsing.json_values import MAX_JSON_DEPTH, TOO_DEEP, parse, take
from fasttok._spec.added_tokens import AddedToken, assign_ids
from fasttok._spec.config import Config
from fasttok._spec.spec import Spec

_FILE = {
    "model": dict,
    "version": str | None,
    "added_tokens": list | None,
    **dict.fromkeys(
        ["truncation", "padding", "piece_normalizer", "role_to_token", *json_components.KINDS], dict | None
    ),
}
_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")
_ADDED_TOKEN = {"content": str, **dict.fromkeys(_FLAGS, bool | None)}
# Each model's keys besides its tables.
_OPTIONS: dict[str, dict[str, Any]] = {
    "BPE": {
        "dropout": float | int | None,
        **dict.fromkeys(["unk_token", "continuing_subword_prefix", "end_of_word_suffix"], str | None),
        **dict.fromkeys(["fuse_unk", "byte_fallback", "ignore_merges"], bool | None),
    },
    "Unigram": {"unk_id": int | None, "byte_fallback": bool | None},
    "WordLevel": {"unk_token": str},
    "WordPiece": {"unk_token": str, "continuing_subword_prefix": str, "max_input_chars_per_word": int},
}


def read(data: bytes) -> Spec:
    """Parse a file. A ValueError names the place in it and the cause."""
    return read_with_config(data)[0]


def read_with_config(data: bytes) -> tuple[Spec, Config]:
    """Like `read`, and also return the roles that the file gives its tokens."""
    file, tables = _parse(to_utf8(data))
    if (version := file.get("version", "1.0")) not in ("1.0", "2.0"):
        raise ValueError(f"version {version!r:.40} of tokenizer.json is unknown; only '1.0' and '2.0' are")
    keys = [key for key in json_components.KINDS if key in file]
    if version == "2.0":
        keys = [key for key in keys if key != "post_processor"]
        if file["model"].get("max_input_chars_per_word", 0) is None:
            file["model"]["max_input_chars_per_word"] = sys.maxsize
    components = {key: json_components.read(key, file[key], version) for key in keys}
    model = _read_model(file["model"], tables)
    spec = Spec(model, **components, padding=file.get("padding"), truncation=file.get("truncation"))
    # The ids that stand beside the added tokens count for nothing, as in `tokenizers`.
    added = enumerate(file.get("added_tokens", ()))
    spec = spec.with_added(
        AddedToken(**take(token, _ADDED_TOKEN, f"$.added_tokens[{i}]")) for i, token in added
    )
    if version == "1.0":
        return spec, Config()
    from fasttok._formats import json_version_2

    return json_version_2.complete(spec, file), Config(special_tokens=json_version_2.read_roles(file))


def _parse(data: bytes) -> tuple[dict[str, Any], Tables]:
    """Return the file's keys and the tables that the kernel lifted out of them."""
    tables = Tables(data)
    if tables.depth > MAX_JSON_DEPTH:
        raise ValueError(TOO_DEEP)
    try:
        file = parse(tables.rest)
    except ValueError:
        parse(data)  # gives the line of a syntax error as it is in the whole file
        raise
    if isinstance(file, dict) and "model" not in file:
        raise ValueError(
            "this JSON has no `model`, so it is no tokenizer.json: it is not a text tokenizer, "
            "or only a side file of one, whose folder you can name"
        )
    file = take(file, _FILE, "$")
    model = file["model"]
    has_prefix = tables.merges is not None and model.get("continuing_subword_prefix")
    lifted = [
        key for key, table in [("vocab", tables.vocabulary), ("merges", tables.merges)] if table is not None
    ]
    has_twin = any(model.get(key, ...) is not None for key in lifted)  # Of two equal keys, the later counts.
    if has_prefix or has_twin:
        return take(parse(data), _FILE, "$"), Tables(b"")
    return file, tables


def _read_model(stored: dict[str, Any], tables: Tables) -> models.Model:
    name = take(stored, {"type": str | None}, "$.model").get("type") or _infer_type(stored, tables)
    if name not in _OPTIONS:
        raise ValueError(f"$.model: unknown type {name!r:.60}; the known ones are {', '.join(_OPTIONS)}")
    place = f"$.model ({name})"
    options = take(stored, _OPTIONS[name], place)
    if name == "Unigram":
        if tables.vocabulary is None or tables.scores is None:
            raise ValueError(f"{place}: `vocab` must be one list of [text, score] pairs{_first_odd(stored)}")
        return models.Unigram._from_scores(
            tables.vocabulary, tables.scores, options.pop("unk_id", None), **options
        )
    if tables.scores is not None:
        raise ValueError(f"{place}: `vocab` must be an object, not a list")
    vocab = take(stored, {"vocab": dict}, place)["vocab"] if tables.vocabulary is None else tables.vocabulary
    if name != "BPE":
        return (models.WordPiece if name == "WordPiece" else models.WordLevel)(vocab, **options)
    if tables.merges is not None:
        return models.BPE._from_ids(vocab, tables.merges, **options)
    return models.BPE(vocab, take(stored, {"merges": list}, place)["merges"], **options)


def _infer_type(stored: dict[str, Any], tables: Tables) -> str:
    """Older files don't state it."""
    if "merges" in stored:
        return "BPE"
    if tables.scores is not None or isinstance(stored.get("vocab"), list):
        return "Unigram"
    return "WordPiece" if _OPTIONS["WordPiece"].keys() <= stored.keys() else "WordLevel"


def _first_odd(stored: dict[str, Any]) -> str:
    for id, piece in enumerate(stored["vocab"] if isinstance(stored.get("vocab"), list) else ()):
        if not isinstance(piece, list) or list(map(type, piece)) not in ([str, float], [str, int]):
            return f"; item {id:,} is {piece!r:.40}"
    return ""


def write(spec: Spec) -> bytes:
    """Return the file. What it cannot hold exactly is left out; `to_storable` says what that is."""
    import msgspec

    spec = to_storable(spec)[0]
    file = {
        "version": "1.0",
        "truncation": spec.truncation,
        "padding": spec.padding,
        "added_tokens": [{"id": id, **asdict(token)} for id, token in spec.added_tokens],
        **{key: json_components.write(key, getattr(spec, key)) for key in json_components.KINDS},
        "model": _write_model(spec),
    }
    return msgspec.json.format(msgspec.json.encode(file), indent=2) + b"\n"


def to_storable(spec: Spec) -> tuple[Spec, list[str]]:
    """Return the nearest tokenizer that the format holds, and a sentence for each difference."""
    problems = []
    if spec.model._base is not spec.model or getattr(spec.model, "alpha", None):
        problems.append(VARIANT_IS_LOST)
        spec = replace(spec, model=spec.model._base)
    if isinstance(spec.decoder, decoders._ByteLevelPlainAdded):
        from fasttok._formats import plain_added

        spec, more = plain_added.to_portable(spec)
        problems += more
    if second_names := _second_names(spec):
        problems.append(f"an id has one token, so {second_names[0][1].content!r:.60} is left out")
        spec = replace(
            spec, added_tokens=tuple(pair for pair in spec.added_tokens if pair not in second_names)
        )
    is_storable = all(json_components.is_storable(key, getattr(spec, key)) for key in json_components.KINDS)
    if not is_storable or type(spec.model).__name__ not in _OPTIONS:
        from fasttok._formats import sentencepiece

        spec, more = sentencepiece.to_portable(spec)
        problems += more
    if isinstance(spec.model, models.Unigram) and not _keeps_added_ids(spec):
        problems.append("its added tokens get the ids that follow the vocabulary")
    return spec, problems


def _second_names(spec: Spec) -> list[tuple[int, AddedToken]]:
    """Return the added tokens whose id has another text too, as a rank file allows."""
    if _keeps_added_ids(spec):
        return []
    stored = {id: spec.model.id_to_token(id) or token.content for id, token in spec.added_tokens}
    return [(id, token) for id, token in spec.added_tokens if stored[id] != token.content]


def _keeps_added_ids(spec: Spec) -> bool:
    """Tell whether a reader, which numbers the added tokens itself, arrives at their ids."""
    tokens = [token for _, token in spec.added_tokens]
    return assign_ids((), tokens, spec.model._vocabulary) == spec.added_tokens


def _write_model(spec: Spec) -> dict[str, Any]:
    model, name = spec.model, type(spec.model).__name__
    if name not in _OPTIONS:
        raise ValueError(f"tokenizer.json cannot hold the model {name}")
    stored = {"type": name, **{key: getattr(model, key) for key in _OPTIONS[name]}}
    if isinstance(model, models.Unigram):
        from msgspec import Raw

        from fasttok._formats.scores import spell

        return stored | {
            "vocab": list(zip(model._vocabulary.tokens(), map(Raw, spell(model._scores)), strict=True))
        }
    ids = model._vocabulary.to_dict()
    if not _keeps_added_ids(spec):  # A token in the vocabulary keeps its id.
        ids |= {token.content: id for id, token in spec.added_tokens}
    stored["vocab"] = dict(sorted(ids.items(), key=lambda entry: entry[1]))
    return stored | {"merges": _ranked_pairs(model)} if isinstance(model, models.BPE) else stored


def _ranked_pairs(model: models.BPE) -> list[tuple[str, str]]:
    # The format ranks pairs, not tokens: of the ways to make a token, keep the one that can occur.
    return model._merge_pairs(None if model._priorities is None else model._live_merges())
