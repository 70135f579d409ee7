"""The normalizers, pre-tokenizers, post-processors and decoders of ``tokenizer.json``."""

from __future__ import annotations

import binascii
import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

from fasttok._compile.patterns.pattern import Regex
from fasttok._parsing.json_values import Fields, take

MAX_COMPONENTS = 4096  # under one key of the file

_BYTE_LEVEL = {"add_prefix_space": bool, "trim_offsets": bool, "use_regex": bool}
_METASPACE = {"replacement": str, "prepend_scheme": str, "split": bool}
_REPLACE = {"pattern": dict, "content": str}
_SEP_AND_CLS = {"sep": list, "cls": list}


class Kind(NamedTuple):
    """The components that can stand under one key of the file."""

    module: str
    members: str  # the key of a Sequence's list
    types: dict[str, Fields]  # each component's keys, with their JSON types


KINDS = {
    "normalizer": Kind(
        "fasttok.normalizers",
        "normalizers",
        {
            "BertNormalizer": {
                "clean_text": bool,
                "handle_chinese_chars": bool,
                "strip_accents": bool,
                "lowercase": bool,
            },
            "Strip": {"strip_left": bool, "strip_right": bool},
            "Sequence": {"normalizers": list},
            "Precompiled": {"precompiled_charsmap": str},
            "Replace": _REPLACE,
            "Prepend": {"prepend": str},
            **{name: {} for name in ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt")},
            "ByteLevel": {},
        },
    ),
    "pre_tokenizer": Kind(
        "fasttok.pre_tokenizers",
        "pretokenizers",
        {
            "ByteLevel": _BYTE_LEVEL,
            "Metaspace": _METASPACE,
            "Split": {"pattern": dict, "behavior": str, "invert": bool},
            "Punctuation": {"behavior": str},
            "Digits": {"individual_digits": bool},
            "CharDelimiterSplit": {"delimiter": str},
            "FixedLength": {"length": int},
            "Sequence": {"pretokenizers": list},
            **{name: {} for name in ("BertPreTokenizer", "Whitespace", "WhitespaceSplit", "UnicodeScripts")},
        },
    ),
    "post_processor": Kind(
        "fasttok.processors",
        "processors",
        {
            "RobertaProcessing": {**_SEP_AND_CLS, "trim_offsets": bool, "add_prefix_space": bool},
            "BertProcessing": _SEP_AND_CLS,
            "ByteLevel": _BYTE_LEVEL,
            "TemplateProcessing": {"single": list, "pair": list, "special_tokens": dict},
            "Sequence": {"processors": list},
        },
    ),
    "decoder": Kind(
        "fasttok.decoders",
        "decoders",
        {
            "BPEDecoder": {"suffix": str},
            "WordPiece": {"prefix": str, "cleanup": bool},
            "Metaspace": _METASPACE,
            "CTC": {"pad_token": str, "word_delimiter_token": str, "cleanup": bool},
            "Sequence": {"decoders": list},
            "Replace": _REPLACE,
            "Strip": {"content": str, "start": int, "stop": int},
            **{name: {} for name in ("ByteLevel", "Fuse", "ByteFallback")},
        },
    ),
}

# Older files lack these keys, and the constructor's default holds.
_OPTIONAL = {"strip_accents", "use_regex", "prepend_scheme", "split", "behavior", "length"}
_DEFAULTS_OF_2_0 = {"behavior": "Isolated", "invert": False, "individual_digits": False}
_DIALECTS = {"oniguruma": "oniguruma", "fancy_regex": "tiktoken"}  # `tiktoken` runs on fancy-regex
_OLDER_NAMES = {"Bert": "BertNormalizer", "BPE": "BPEDecoder"}
_ATTRIBUTES = {"strip_left": "left", "strip_right": "right", "start": "left", "stop": "right"}
_ARGUMENTS = {**_ATTRIBUTES, "cls": "cls_token"}
_BEHAVIORS = {
    "Removed": "removed",
    "Isolated": "isolated",
    "MergedWithPrevious": "merged_with_previous",
    "MergedWithNext": "merged_with_next",
    "Contiguous": "contiguous",
}


def read(key: str, stored: Any, version: str = "1.0") -> Any:
    """Build the component that is stored under `key` of the file."""
    if _count(KINDS[key], stored) > MAX_COMPONENTS:
        raise ValueError(f"$.{key}: more than {MAX_COMPONENTS:,} components")
    return _read(KINDS[key], stored, f"$.{key}", _DEFAULTS_OF_2_0 if version == "2.0" else {})


def _count(kind: Kind, stored: Any) -> int:
    members = stored.get(kind.members) if isinstance(stored, dict) else None
    return 1 + sum(_count(kind, member) for member in members) if isinstance(members, list) else 1


def _read(kind: Kind, stored: Any, place: str, defaults: dict[str, Any]) -> Any:
    name = _type_of(kind, stored, place)
    module, named = importlib.import_module(kind.module), f"{place} ({name})"
    fields = take(defaults | stored, kind.types[name], named, _OPTIONAL)
    if name == "Sequence":
        members = enumerate(fields[kind.members])
        return module.Sequence(
            [_read(kind, member, f"{place}.{kind.members}[{i}]", defaults) for i, member in members]
        )
    try:
        if name == "Metaspace" and stored.get("add_prefix_space") is False:  # the older spelling of "never"
            _require_never(fields.setdefault("prepend_scheme", "never"))
        fields |= {field: _CODECS[field].read(fields[field]) for field in fields.keys() & _CODECS.keys()}
        return getattr(module, name)(
            **{_ARGUMENTS.get(field, field): value for field, value in fields.items()}
        )
    except (TypeError, ValueError) as error:
        raise ValueError(f"{named}: {error}") from None


def write(key: str, component: Any) -> dict[str, Any] | None:
    """Return the JSON value of a component."""
    if component is None:
        return None
    kind, name = KINDS[key], type(component).__name__
    if not is_storable(key, component):
        raise ValueError(f"tokenizer.json cannot hold the {key} {name}")
    if name == "Sequence":
        return {"type": name, kind.members: [write(key, each) for each in getattr(component, kind.members)]}
    stored = {"type": name}
    if (key, name) == ("decoder", "ByteLevel"):  # `tokenizers` asks for these, and uses none
        return stored | dict.fromkeys(_BYTE_LEVEL, True)
    for field, json_type in kind.types[name].items():
        value = getattr(component, _ATTRIBUTES.get(field, field))
        # A constructor may take 1 for True, and no reader does. Only strip_accents has a third value.
        if json_type in (bool, int) and field != "strip_accents":
            value = json_type(value)
        stored[field] = _CODECS[field].write(value) if field in _CODECS else value
    return stored


def is_storable(key: str, component: Any) -> bool:
    """Tell whether the format has a type for a component, and for each of its members."""
    kind, cls = KINDS[key], type(component)
    if cls.__module__ != kind.module or cls.__name__ not in kind.types:
        return component is None
    return all(is_storable(key, member) for member in getattr(component, kind.members, ()))


def _type_of(kind: Kind, stored: dict[str, Any], place: str) -> str:
    name = take(stored, {"type": str | None}, place).get("type")
    # `tokenizers` tells these two apart by their keys alone, as it does components without a type.
    if name in (None, "BertProcessing", "RobertaProcessing"):
        for candidate, fields in kind.types.items():
            if (required := fields.keys() - _OPTIONAL) and required <= stored.keys():
                return candidate
    if name is None:
        raise ValueError(f"{place}: the component has no `type`")
    if _OLDER_NAMES.get(name, name) not in kind.types:
        raise ValueError(
            f"{place}: unknown type {name!r:.60}; the known ones are {', '.join(sorted(kind.types))}"
        )
    return str(_OLDER_NAMES.get(name, name))


def _require_never(prepend_scheme: str) -> None:
    if prepend_scheme != "never":
        raise ValueError(f"add_prefix_space is false, but prepend_scheme is {prepend_scheme!r:.40}")


def _read_pattern(stored: dict[str, Any]) -> Any:
    match stored:
        case {"String": str(text)}:
            return text
        case {"Regex": str(text)}:
            return Regex(text)
        case {"Regex": {"pattern": str(text), "syntax": str(syntax)}} if syntax in _DIALECTS:
            return Regex(text, dialect=_DIALECTS[syntax])
    raise ValueError(
        '`pattern` must be {"String": text} or {"Regex": text}; '
        f"in version 2.0, a Regex has a `pattern` and the `syntax` {' or '.join(_DIALECTS)}"
    )


def _write_pattern(pattern: Any) -> dict[str, str]:
    if isinstance(pattern, str):
        return {"String": pattern}
    return {"Regex": pattern.pattern if pattern.dialect == "oniguruma" else pattern._as_oniguruma()}


def _read_behavior(stored: str) -> str:
    if stored not in _BEHAVIORS:
        raise ValueError(f"`behavior` is {stored!r:.40}, not one of {', '.join(_BEHAVIORS)}")
    return _BEHAVIORS[stored]


def _read_charsmap(stored: str) -> bytes:
    try:
        return binascii.a2b_base64(stored, strict_mode=True)
    except ValueError as error:
        raise ValueError(f"`precompiled_charsmap` is not base64: {error}") from None


def _read_item(stored: Any) -> tuple[str, Any, Any]:
    match stored:
        case {"Sequence": {"id": name, "type_id": type_id}}:
            return "Sequence", name, type_id
        case {"SpecialToken": {"id": name, "type_id": type_id}}:
            return "SpecialToken", name, type_id
    raise ValueError(f"{stored!r:.60} is not an item of a template")


def _read_special_tokens(stored: dict[str, Any]) -> list[Any]:
    # A template finds a token by its key here, not by its `id`.
    return [token | {"id": name} if isinstance(token, dict) else token for name, token in stored.items()]


class _Codec(NamedTuple):
    """Converts a field whose JSON value is not the component's."""

    read: Callable[[Any], Any]
    write: Callable[[Any], Any]


_TEMPLATE = _Codec(
    lambda stored: list(map(_read_item, stored)),
    lambda items: [{kind: {"id": name, "type_id": type_id}} for kind, name, type_id in items],
)
_CODECS = {
    "pattern": _Codec(_read_pattern, _write_pattern),
    "behavior": _Codec(_read_behavior, {ours: stored for stored, ours in _BEHAVIORS.items()}.get),
    "precompiled_charsmap": _Codec(
        _read_charsmap, lambda data: binascii.b2a_base64(data, newline=False).decode()
    ),
    "single": _TEMPLATE,
    "pair": _TEMPLATE,
    "special_tokens": _Codec(
        _read_special_tokens, lambda tokens: {token.id: token._asdict() for token in tokens}
    ),
}
