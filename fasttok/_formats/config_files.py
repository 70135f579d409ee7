"""``tokenizer_config.json`` and the other files that `transformers` keeps beside a tokenizer."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from typing import Any

from fasttok import decoders, pre_tokenizers
from fasttok._base.checks import whole_number
from fasttok._formats.folders import CONFIG_FILE, Folder
from fasttok._formats.model_classes import defaults_of
from fasttok._parsing.files import blame, decode_text, to_utf8
from fasttok._parsing.json_values import parse_object
from fasttok._spec.added_tokens import AddedToken
from fasttok._spec.config import ROLES, Config, named_templates, read_max_length
from fasttok._spec.spec import Spec
from fasttok.processors import Piece, TemplateProcessing

TEMPLATE_FILE = "chat_template.jinja"
TEMPLATE_FOLDER = "additional_chat_templates"
MAX_SENTINELS = 100_000

# Beside these formats, listed tokens keep their ids.
_WITHOUT_ADDED_TOKENS = ("ranks", "tekken", "sentencepiece")
_PLAIN_SETTINGS = ("padding_side", "truncation_side", "split_special_tokens")
PASSED_ON = ("response_template", "chat_control_tokens", "sanitize_control_tokens", "processor_class")


def read(
    spec: Spec, own: Config, folder: Folder, format: str, *, keep_listed_ids: bool = True
) -> tuple[Spec, Config]:
    """Read the side files of a main file in `format`. Its `own` roles hold where they are silent."""
    places_listed = keep_listed_ids and format in _WITHOUT_ADDED_TOKENS
    settings = read_object(folder, CONFIG_FILE)
    place = os.path.join(folder.label, CONFIG_FILE)
    added = {}
    if "added_tokens_decoder" not in settings:  # as older versions save it
        older = read_object(folder, "special_tokens_map.json")
        added = read_object(folder, "added_tokens.json")
        settings |= older
        place += ", special_tokens_map.json" * bool(older) + ", added_tokens.json" * bool(added)
    class_name = class_name_of(folder, settings)
    templates = _read_template_files(folder)
    with blame(place):
        roles = dict(own.special_tokens)
        if places_listed:
            spec, roles = _place_listed(spec, roles, settings, added, place)
        defaults = _stored_settings(spec) | _usable_defaults(spec, class_name)
        settings = defaults | (roles if format == "tokenizer.json" else {}) | settings
        spec, config = apply_settings(spec, settings, added)
        if places_listed:
            from fasttok._formats.listed_tokens import as_plain_text

            spec = as_plain_text(spec)
        config = replace(config, special_tokens={**roles, **config.special_tokens})
        # With a tokenizer.json, its post-processor has the last word.
        adds = bool(settings.get("add_bos_token")), bool(settings.get("add_eos_token"))
        if spec.post_processor is None and any(adds) and format != "tokenizer.json":
            spec = with_bos_and_eos(spec, config, *adds)
    return spec, replace(config, chat_templates=templates or config.chat_templates)


def _place_listed(
    spec: Spec, roles: dict[str, str], settings: Mapping[str, Any], added_ids: Mapping[str, Any], place: str
) -> tuple[Spec, dict[str, str]]:
    """Give the listed tokens their ids. A role stays with its id when that gets a new name."""
    from fasttok._formats import listed_tokens

    named, extras = _special_tokens(settings)
    special = {token.content for token in [*named.values(), *extras]} | set(roles.values())
    placed = listed_tokens.place(spec, _listed_tokens(settings, added_ids, special), place)
    ids = {token.content: id for id, token in spec.added_tokens}
    names: dict[int | None, str] = {id: token.content for id, token in placed.added_tokens}
    return placed, {
        role: token if _has_token(placed, token) else names[ids.get(token, spec.model.token_to_id(token))]
        for role, token in roles.items()
    }


def read_stored(spec: Spec, own: Config) -> tuple[Spec, Config]:
    """Build the config of a ``tokenizer.json`` that is loaded without its folder."""
    return apply_settings(spec, _stored_settings(spec) | dict(own.special_tokens), {})


def read_object(folder: Folder, name: str) -> dict[str, Any]:
    """Return the object in a JSON file; an empty one if there is no such file."""
    data = folder.fetch(name)
    with blame(os.path.join(folder.label, name)):
        return {} if data is None else parse_object(to_utf8(data), allow_nan=True)


def class_name_of(folder: Folder, settings: Mapping[str, Any]) -> str:
    """Return the tokenizer's class, or else the model's type, or "" if the folder states neither."""
    if (name := settings.get("tokenizer_class")) and isinstance(name, str):
        return name
    model = read_object(folder, "config.json")
    return str(model.get("tokenizer_class") or model.get("model_type") or "")


def write(spec: Spec, config: Config) -> dict[str, bytes]:
    """Return the content of each side file that the tokenizer needs."""
    settings = {
        # The generic class takes tokenizer.json as it is; a model's own class rebuilds parts of it.
        "tokenizer_class": "PreTrainedTokenizerFast",
        "added_tokens_decoder": {str(id): asdict(token) for id, token in spec.added_tokens},
        "clean_up_tokenization_spaces": False,
        **dict.fromkeys(ROLES),
        **_settings_of(config),
    }
    if isinstance(spec.pre_tokenizer, pre_tokenizers.ByteLevel) and spec.pre_tokenizer.add_prefix_space:
        settings["add_prefix_space"] = True  # or version 4 of `transformers` turns it off
    template = {}
    if isinstance(settings.get("chat_template"), str):
        template[TEMPLATE_FILE] = settings.pop("chat_template").encode()
    return {CONFIG_FILE: (json.dumps(settings, ensure_ascii=False, indent=2) + "\n").encode(), **template}


def _settings_of(config: Config) -> dict[str, Any]:
    """Spell a config as the keys of ``tokenizer_config.json``."""
    other_roles = {role: token for role, token in config.special_tokens.items() if role not in ROLES}
    settings = {
        **config.passed_on,
        **config.special_tokens,
        # Version 4 of `transformers` knows the list by this name only, and takes other roles from a mapping.
        "additional_special_tokens": list(config.extra_special_tokens),
        **({"extra_special_tokens": other_roles} if other_roles else {}),
        "model_max_length": config.model_max_length,
        "model_input_names": list(config.model_input_names),
        **{name: getattr(config, name) for name in _PLAIN_SETTINGS},
    }
    if list(config.chat_templates) == ["default"]:
        settings["chat_template"] = config.chat_templates["default"]
    elif config.chat_templates:
        settings["chat_template"] = [{"name": k, "template": v} for k, v in config.chat_templates.items()]
    return settings


def apply_settings(
    spec: Spec, settings: Mapping[str, Any], added_ids: Mapping[str, Any]
) -> tuple[Spec, Config]:
    """Build the config that `settings` describe, and add the tokens they name that `spec` lacks."""
    roles, extras = _special_tokens(settings)
    special = [*roles.values(), *extras]
    texts = {token.content for token in special}
    listed = [token for _, token in sorted(_listed_tokens(settings, added_ids, texts).items())]
    # T5 numbers its sentinels downwards from the end of the vocabulary.
    sentinels = reversed(_sentinels(settings.get("extra_ids") or 0))
    listed += [AddedToken(token, special=True) for token in sentinels if token in texts]
    known = {token.content for _, token in spec.added_tokens}
    missing: dict[str, AddedToken] = {}
    for token in [*listed, *special]:
        if token.content not in known:
            missing.setdefault(token.content, token)
    code = settings.get("auto_map")
    names = settings.get("model_input_names") or Config().model_input_names
    if not isinstance(settings.get("chat_control_tokens") or [], list):
        raise TypeError("chat_control_tokens must be a list")
    config = Config(
        special_tokens={role: token.content for role, token in roles.items()},
        extra_special_tokens=tuple(token.content for token in extras),
        chat_templates=named_templates(settings.get("chat_template")),
        model_max_length=read_max_length(settings.get("model_max_length", settings.get("max_len"))),
        names_code=bool(code.get("AutoTokenizer") if isinstance(code, Mapping) else code),
        model_input_names=tuple(names) if isinstance(names, list) else names,
        passed_on={name: settings[name] for name in PASSED_ON if settings.get(name) is not None},
        **{name: settings[name] for name in _PLAIN_SETTINGS if settings.get(name) is not None},
    )
    return spec.with_added(missing.values()) if missing else spec, config


def with_bos_and_eos(spec: Spec, config: Config, add_bos: bool, add_eos: bool) -> Spec:
    """Return `spec` with a post-processor that adds just these, around each text of a pair too."""
    ids = {token.content: id for id, token in spec.added_tokens}
    before = [
        config.special_tokens[role] for role in ["bos_token"] * add_bos if role in config.special_tokens
    ]
    after = [config.special_tokens[role] for role in ["eos_token"] * add_eos if role in config.special_tokens]

    def around(text: str, type_id: int) -> list[Piece]:
        bos, eos = ([Piece("SpecialToken", token, type_id) for token in side] for side in (before, after))
        return [*bos, Piece("Sequence", text, type_id), *eos]

    tokens = [(token, ids.get(token, spec.model.token_to_id(token))) for token in before + after]
    processor = TemplateProcessing(around("A", 0), around("A", 0) + around("B", 1), tokens)
    return replace(spec, post_processor=processor)


def _read_template_files(folder: Folder) -> dict[str, str]:
    files = {"default": TEMPLATE_FILE}
    for name in folder.names(TEMPLATE_FOLDER):
        if name.endswith(".jinja"):
            files[name.removesuffix(".jinja")] = f"{TEMPLATE_FOLDER}/{name}"
    templates = {}
    for name, file in files.items():
        if (data := folder.fetch(file)) is not None:
            with blame(os.path.join(folder.label, file)):
                templates[name] = decode_text(to_utf8(data)).replace("\r\n", "\n").replace("\r", "\n")
    return templates


def _stored_settings(spec: Spec) -> dict[str, Any]:
    """Take the pad token and the sides, but no length, from what ``tokenizer.json`` stores."""
    settings = {}
    for name, stored in [("padding_side", spec.padding), ("truncation_side", spec.truncation)]:
        if stored and stored.get("direction") in ("Left", "Right"):
            settings[name] = stored["direction"].lower()
    if spec.padding and _has_token(spec, pad := spec.padding.get("pad_token")):
        settings["pad_token"] = pad
    return settings


def _has_token(spec: Spec, token: object) -> bool:
    return isinstance(token, str) and (
        spec.model.token_to_id(token) is not None or any(token == t.content for _, t in spec.added_tokens)
    )


def _usable_defaults(spec: Spec, class_name: str) -> dict[str, Any]:
    """Leave out a default token that the vocabulary lacks: the model would have no embedding for it."""
    # DeepSeek's folders name Llama's class for a tokenizer of another kind; `transformers` disregards that.
    is_misnamed = class_name.startswith("LlamaTokenizer") and isinstance(spec.decoder, decoders.ByteLevel)
    defaults = {} if is_misnamed else defaults_of(class_name)
    return {key: value for key, value in defaults.items() if key not in ROLES or _has_token(spec, value)}


def _added_token(value: object, **defaults: bool) -> AddedToken:
    if isinstance(value, AddedToken):
        return value
    if isinstance(value, str):
        return AddedToken(value, **defaults)
    if isinstance(value, Mapping) and "content" in value:
        given: dict[str, Any] = {
            field.name: value[field.name] for field in fields(AddedToken) if field.name in value
        }
        return AddedToken(**{**given, **defaults})
    raise TypeError(f"a token must be text, or an object with 'content'; got {value!r:.60}")


def _special_tokens(settings: Mapping[str, Any]) -> tuple[dict[str, AddedToken], list[AddedToken]]:
    """Return the tokens with a role, and those without."""
    named = {role: settings.get(role) for role in ROLES}
    named |= {k: v for k, v in settings.items() if k.endswith("_token") and isinstance(v, str | dict)}
    extras = settings.get("extra_special_tokens")
    if isinstance(extras, Mapping):
        named |= extras
        extras = None
    extras = extras or settings.get("additional_special_tokens") or _sentinels(settings.get("extra_ids") or 0)
    if not isinstance(extras, list | tuple):
        raise TypeError(f"the extra special tokens must be a list; got {extras!r:.60}")
    roles = {role: _added_token(value, special=True) for role, value in named.items() if value}
    return roles, [_added_token(value, special=True) for value in extras]


def _sentinels(count: int) -> list[str]:
    return [f"<extra_id_{i}>" for i in range(whole_number("extra_ids", count, most=MAX_SENTINELS))]


def _listed_tokens(
    settings: Mapping[str, Any], added_ids: Mapping[str, Any], special: set[str]
) -> dict[int, AddedToken]:
    """Return the tokens that the files give an id."""
    decoder = settings.get("added_tokens_decoder") or {}
    if not isinstance(decoder, Mapping):
        raise TypeError("added_tokens_decoder must be an object that maps ids to tokens")
    listed = [(id, _added_token(value)) for id, value in decoder.items()]
    listed += [(id, AddedToken(text, special=text in special)) for text, id in added_ids.items()]
    by_id: dict[int, AddedToken] = {}
    for stored, token in listed:
        try:
            id = int(stored)
        except (TypeError, ValueError):
            raise ValueError(
                f"the id of {token.content!r:.60} must be a whole number; got {stored!r:.40}"
            ) from None
        if id in by_id:
            warnings.warn(
                f"the added tokens {by_id[id].content!r:.60} and {token.content!r:.60} are both listed with "
                f"the id {id}; the first is left out",
                stacklevel=1,
            )
        by_id[id] = token
    return by_id
