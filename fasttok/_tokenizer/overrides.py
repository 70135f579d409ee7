"""The keywords of `from_pretrained` that take the place of what a tokenizer's files say."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from fasttok import pre_tokenizers, processors
from fasttok._spec.config import ROLES

_TOKENS = (*ROLES, "extra_special_tokens", "additional_special_tokens")
_ATTRIBUTES = (
    *("model_max_length", "model_input_names", "padding_side", "truncation_side", "split_special_tokens"),
    *("chat_template", "add_bos_token", "add_eos_token"),
)
# `transformers` 5 has one implementation too, whatever `use_fast` says.
_OTHERS = ("add_prefix_space", "clean_up_tokenization_spaces", "trust_remote_code", "use_fast")


def check_overrides(overrides: dict[str, Any]) -> None:
    if unknown := sorted(overrides.keys() - {*_TOKENS, *_ATTRIBUTES, *_OTHERS}):
        raise TypeError(f"from_pretrained does not support the argument {', '.join(map(repr, unknown))}")
    if overrides.get("clean_up_tokenization_spaces"):
        raise ValueError("pass clean_up_tokenization_spaces=True to decode, not to from_pretrained")


def apply_overrides(tok: Any, overrides: dict[str, Any]) -> None:
    if overrides.get("trust_remote_code") and tok._config.names_code:
        raise ValueError(
            f"{tok.name_or_path}: trust_remote_code asks for the tokenizer's own code, which fasttok never "
            "runs; leave it out to use the tokenizer files, whose ids may differ"
        )
    for name in _TOKENS:
        value = overrides.get(name)
        is_known = isinstance(value, str) and value in tok._lexicon.added_ids  # It keeps options like lstrip.
        if name in ROLES and name in overrides and (value is None or is_known):
            setattr(tok, name, value)
        elif value is not None:
            tok.add_special_tokens({name: value})
    for name in _ATTRIBUTES:
        if overrides.get(name) is not None:
            setattr(tok, name, overrides[name])
    if overrides.get("add_prefix_space") is not None:
        _set_prefix_space(tok, bool(overrides["add_prefix_space"]))


def _already_does(step: pre_tokenizers.PreTokenizer | None, adds: bool) -> bool:
    """Whether a pre-tokenizer gives what that value of `add_prefix_space` asks for."""
    if isinstance(step, pre_tokenizers.Sequence):
        return any(_already_does(part, adds) for part in step.pretokenizers)
    if isinstance(step, pre_tokenizers.Metaspace):
        return (step.prepend_scheme != "never") == adds
    if isinstance(step, pre_tokenizers.ByteLevel):
        return step.add_prefix_space == adds
    return isinstance(step, pre_tokenizers.BertPreTokenizer)  # It drops every space.


def _set_prefix_space(tok: Any, adds: bool) -> None:
    if not isinstance(tok.pre_tokenizer, pre_tokenizers.ByteLevel):
        if _already_does(tok.pre_tokenizer, adds):
            return
        raise ValueError("add_prefix_space can change only a lone ByteLevel; assign tok.pre_tokenizer")
    tok.pre_tokenizer = replace(tok.pre_tokenizer, add_prefix_space=adds)
    processor = tok.post_processor
    if isinstance(processor, processors.RobertaProcessing):
        tok.post_processor = processors.RobertaProcessing(
            processor.sep, processor.cls, processor.trim_offsets, adds
        )
    elif isinstance(processor, processors.ByteLevel):
        tok.post_processor = replace(processor, add_prefix_space=adds)
