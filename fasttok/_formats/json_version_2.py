"""Version 2.0 of ``tokenizer.json``, which `tokenizers` 1.0 writes, in the components of version 1.0.

It has no ByteLevel or Metaspace pre-tokenizer. What they wrote into the text is a `piece_normalizer`,
their cut is a plain Split, and the spelling in bytes is a flag of the model. Here they are put together
again, so both versions of a tokenizer run the same pipeline.
"""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

from fasttok import normalizers, pre_tokenizers
from fasttok._compile.patterns.pattern import GPT2_PATTERN, Regex
from fasttok._formats.differences import members
from fasttok._formats.plain_added import byte_level_decoder
from fasttok._parsing.json_values import take
from fasttok._spec.spec import Spec
from fasttok.pre_tokenizers import PreTokenizer
from fasttok.processors import TemplateProcessing

_METASPACE = {"replacement": str, "prepend": str, "whitespace_match": str}
_GPT2_SPLITS = [
    pre_tokenizers.Split(Regex(GPT2_PATTERN, dialect=dialect), "isolated")
    for dialect in ("tiktoken", "oniguruma")
]


def complete(spec: Spec, file: dict[str, Any]) -> Spec:
    """Add to `spec`, which has what both versions spell alike, the rest of the file."""
    is_byte_level = take(file["model"], {"byte_level": bool | None}, "$.model").get("byte_level", False)
    steps = members(spec.pre_tokenizer)
    stored = file.get("piece_normalizer")
    kind = None if stored is None else take(stored, {"type": str}, "$.piece_normalizer")["type"]
    adds_space = kind == "PrefixSpace"
    if kind == "Metaspace":
        steps = _with_metaspace(stored, steps, spec)
    elif kind is not None and not adds_space:
        raise ValueError(
            f"$.piece_normalizer: unknown type {kind!r:.60}; the known ones are Metaspace, PrefixSpace"
        )
    if is_byte_level:
        use_regex = bool(steps) and steps[-1] in _GPT2_SPLITS
        steps = steps[:-1] if use_regex else steps
        steps.append(pre_tokenizers.ByteLevel(adds_space and not steps, use_regex=use_regex))
        spec = replace(spec, decoder=byte_level_decoder(spec))  # whichever the file names
    if adds_space and not (is_byte_level and len(steps) == 1):
        steps.insert(0, pre_tokenizers.Metaspace(" ", "always", split=False))
    pre_tokenizer = pre_tokenizers.Sequence(steps) if len(steps) > 1 else next(iter(steps), None)
    template = _read_template(file["post_processor"], spec) if "post_processor" in file else None
    return replace(spec, pre_tokenizer=pre_tokenizer, post_processor=template)


def read_roles(file: dict[str, Any]) -> dict[str, str]:
    stored = file.get("role_to_token", {})
    return take(stored, dict.fromkeys(stored, str), "$.role_to_token")


def _with_metaspace(stored: Any, steps: list[PreTokenizer], spec: Spec) -> list[PreTokenizer]:
    place = "$.piece_normalizer (Metaspace)"
    replacement, prepend, whitespace = take(stored, _METASPACE, place).values()
    try:
        metaspace = pre_tokenizers.Metaspace(replacement, prepend, split=False)
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
    if steps[:1] == [pre_tokenizers.Split(replacement, "merged_with_next")]:
        metaspace, steps = replace(metaspace, split=True), steps[1:]
    if prepend == "first" and any(_may_move_start(step, replacement) for step in members(spec.normalizer)):
        warnings.warn(
            f"{place}: where the normalizer drops a text's first character, `tokenizers` 1.0 still writes "
            f"{replacement!r} in front, and fasttok, like `tokenizers` 0.23, does not",
            stacklevel=1,
        )
    if whitespace == "only_space":
        return [metaspace, *steps]
    if whitespace != "any_unicode":
        raise ValueError(f"{place}: `whitespace_match` is {whitespace!r:.40}, not only_space or any_unicode")
    if prepend != "always" or not metaspace.split:
        raise ValueError(f"{place}: any_unicode is supported only with prepend always, and a Split after it")
    return [pre_tokenizers.WhitespaceSplit(), metaspace, *steps]


def _may_move_start(step: object, replacement: str) -> bool:
    """Tell whether a normalizer can make a text begin with what was not its first character."""
    match step:
        case normalizers.Replace(pattern, content):
            is_one_character = isinstance(pattern, str) and len(pattern) == 1
            return not (content.startswith((" ", replacement)) or (content and is_one_character))
        case normalizers.Strip():
            return step.left
    return isinstance(step, normalizers.BertNormalizer | normalizers.StripAccents | normalizers.Nmt)


def _read_template(stored: dict[str, Any], spec: Spec) -> TemplateProcessing | None:
    place = "$.post_processor"
    if (kind := stored.get("type")) != "TemplateProcessing":
        raise ValueError(f"{place}: unknown type {kind!r:.60}; version 2.0 has only TemplateProcessing")
    added = {id: token.content for id, token in spec.added_tokens}
    ids: dict[str, int] = {}

    def read_item(item: Any) -> list[tuple[str, str, int]]:
        type_id = take(item, {"type_id": int | None}, place).get("type_id", 0)
        match item:
            case {"seq": "A" | "B" as name}:
                return [("Sequence", name, type_id)]
            case {"ids": list(run)} if all(type(id) is int and id >= 0 for id in run):
                tokens = [added.get(id) or spec.model.id_to_token(id) or f"<id {id}>" for id in run]
                ids.update(zip(tokens, run, strict=True))
                return [("SpecialToken", token, type_id) for token in tokens]
        raise ValueError(f"{place}: {item!r:.60} is not an item of a template")

    templates: list[Any] = [
        [slot for item in items for slot in read_item(item)]
        for items in take(stored, {"single": list, "pair": list}, place).values()
    ]
    template = TemplateProcessing(templates[0], templates[1], ids.items())
    return None if template == TemplateProcessing() else template
