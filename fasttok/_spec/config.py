"""What the files beside a tokenizer say about its use."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field, replace
from typing import Any

from fasttok._base.checks import whole_number
from fasttok._base.frozen import frozen
from fasttok._spec.added_tokens import Token, as_added, texts_of

ROLES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
NO_MAX_LENGTH = int(1e30)  # the value that `transformers` writes for a model without a limit


@frozen(slots=True)
class Config:
    """The content of ``tokenizer_config.json`` and its kin. It never changes how a text is cut."""

    # Role -> token: those of ROLES, and any that a model adds, such as "image_token".
    special_tokens: Mapping[str, str] = field(default_factory=dict)
    extra_special_tokens: tuple[str, ...] = ()
    # Name -> source; a lone template has the name "default".
    chat_templates: Mapping[str, str] = field(default_factory=dict)
    model_max_length: int = NO_MAX_LENGTH
    model_input_names: tuple[str, ...] = ("input_ids", "attention_mask")
    padding_side: str = "right"
    truncation_side: str = "right"
    split_special_tokens: bool = False
    # Rare settings without an attribute of their own; they are written back on saving.
    passed_on: Mapping[str, Any] = field(default_factory=dict)
    # Whether the folder names code of its own as its tokenizer. That code is never run, nor saved.
    names_code: bool = False

    def __post_init__(self) -> None:
        check_side("padding_side", self.padding_side)
        check_side("truncation_side", self.truncation_side)
        whole_number("model_max_length", self.model_max_length, most=None)
        if not isinstance(self.split_special_tokens, bool):
            raise ValueError(f"split_special_tokens must be true or false; got {self.split_special_tokens!r}")
        for name in ("model_input_names", "extra_special_tokens"):
            if not isinstance(getattr(self, name), tuple):
                raise ValueError(f"{name} must be a list; got {getattr(self, name)!r:.60}")
        for name, values in [
            ("a special token", [*self.special_tokens.values(), *self.extra_special_tokens]),
            ("a chat template and its name", [*self.chat_templates, *self.chat_templates.values()]),
            ("a model input name", self.model_input_names),
        ]:
            for value in values:
                if not isinstance(value, str):
                    raise ValueError(f"{name} must be text; got {value!r:.60}")
                value.encode()  # A lone surrogate must fail now, not at the next encode or save.

    def with_special_tokens(
        self, given: Mapping[str, Any], replaces_extras: bool
    ) -> tuple[Config, list[Token]]:
        """Return a copy with the roles and extra tokens of `add_special_tokens`, and all of those tokens."""
        roles, extras = dict(self.special_tokens), self.extra_special_tokens
        tokens: list[Token] = []
        for key, value in given.items():
            if key in ROLES or key in roles:
                roles[key] = as_added(value).content
                tokens.append(value)
            elif key not in ("extra_special_tokens", "additional_special_tokens"):
                raise ValueError(f"{key!r} is not a role; use one of {ROLES}, or 'extra_special_tokens'")
            elif not isinstance(value, list | tuple):
                raise TypeError(f"{key} must be a list of tokens; got {value!r:.60}")
            else:
                kept = () if replaces_extras and value else extras
                extras = tuple(dict.fromkeys([*kept, *texts_of(value)]))
                tokens += value
        return replace(self, special_tokens=roles, extra_special_tokens=extras), tokens


def read_max_length(value: Any) -> Any:
    """Bring each spelling of ``model_max_length`` to an int: None, ``1e30``, infinity or a numpy number."""
    if value is None or (isinstance(value, float) and value >= NO_MAX_LENGTH):
        return NO_MAX_LENGTH
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    return int(value) if hasattr(value, "__index__") and not isinstance(value, bool) else value


def check_side(name: str, side: str) -> str:
    if side not in ("left", "right"):
        raise ValueError(f"{name} must be 'left' or 'right'; got {side!r}")
    return side


def named_templates(value: Any) -> dict[str, str]:
    """Bring each spelling of ``chat_template`` to one: None, a source, a mapping or a list of entries."""
    if value is None:
        return {}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple):
        if not all(isinstance(entry, Mapping) and isinstance(entry.get("name"), str) for entry in value):
            raise ValueError("each entry of chat_template needs a 'name' and a 'template'")
        return {entry["name"]: entry.get("template") for entry in value}
    return {"default": value}


def choose_template(templates: Mapping[str, str], asked: str | None, has_tools: bool) -> str:
    """Return a template's source. `asked` is a name or a source of its own."""
    if asked is not None:
        if asked not in templates and "{" not in asked:
            raise ValueError(
                f"there is no chat template named {asked!r:.60}; the names are {sorted(templates)}"
            )
        return templates.get(asked, asked)
    name = "tool_use" if has_tools and "tool_use" in templates else "default"
    if not templates:
        raise ValueError("this tokenizer has no chat template; set tok.chat_template or pass chat_template")
    if name not in templates:
        raise ValueError(f"no chat template is the default; pass one of {sorted(templates)} as chat_template")
    return templates[name]
