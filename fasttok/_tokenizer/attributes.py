"""Fields of a tokenizer's spec and config, as attributes. Both are immutable, so assigning swaps one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic, Self, TypeVar, overload

from fasttok._spec.added_tokens import Token, as_added, assign_ids
from fasttok._spec.spec import Spec
from fasttok._tokenizer.state import CHANGING
from fasttok.decoders import Decoder
from fasttok.models import Model
from fasttok.normalizers import Normalizer
from fasttok.pre_tokenizers import PreTokenizer
from fasttok.processors import PostProcessor

T = TypeVar("T")
COMPONENT_TYPES = {
    "model": Model,
    "normalizer": Normalizer,
    "pre_tokenizer": PreTokenizer,
    "post_processor": PostProcessor,
    "decoder": Decoder,
}


def check_components(spec: Spec) -> Spec:
    for name, expected in COMPONENT_TYPES.items():
        component = getattr(spec, name)
        if not isinstance(component, expected) and (component is not None or expected is Model):
            found = f"{type(component).__module__}.{type(component).__name__}"
            raise TypeError(f"{name} must be a fasttok {expected.__name__}, not {found}")
    return spec


class Setting(Generic[T]):
    """A field of the config. Subclasses read and assign other things."""

    def __init__(self, convert: Callable[[Any], Any] = lambda value: value) -> None:
        self._convert = convert

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, tok: None, owner: type) -> Self: ...
    @overload
    def __get__(self, tok: object, owner: type) -> T: ...
    def __get__(self, tok: Any, owner: type) -> Any:
        return self if tok is None else self.read(tok)

    def read(self, tok: Any) -> Any:
        value = getattr(tok._config, self.name)
        return list(value) if isinstance(value, tuple) else value

    def __set__(self, tok: Any, value: Any) -> None:
        with CHANGING:
            self.write(tok, value)

    def write(self, tok: Any, value: Any) -> None:
        value = self._convert(value)
        tok._configure(**{self.name: tuple(value) if isinstance(value, list) else value})


class Component(Setting[T]):
    """A field of the spec."""

    def read(self, tok: Any) -> Any:
        return getattr(tok._spec, self.name)

    def write(self, tok: Any, component: Any) -> None:
        spec = check_components(replace(tok._spec, **{self.name: component}))
        if self.name == "model":  # Ids that the old model left free may be taken now.
            tokens = (token for _, token in spec.added_tokens)
            spec = replace(spec, added_tokens=assign_ids((), tokens, spec.model._vocabulary))
        tok._set_spec(spec)


class Role(Setting[str | None]):
    def read(self, tok: Any) -> Any:
        return tok._config.special_tokens.get(self.name)

    def write(self, tok: Any, token: Token | None) -> None:
        roles = {role: text for role, text in tok._config.special_tokens.items() if role != self.name}
        tok._configure(
            special_tokens=roles if token is None else {**roles, self.name: as_added(token).content}
        )


class RoleId(Setting[int | None]):
    def read(self, tok: Any) -> Any:
        return tok._lexicon.id_of_role(self.name.removesuffix("_id"), tok._config)

    def write(self, tok: Any, id: int | None) -> None:
        setattr(tok, self.name.removesuffix("_id"), None if id is None else tok._convert_id_to_token(id))


class AddsRole(Setting[bool]):
    """Whether the post-processor puts BOS first, or EOS last. Assigning replaces the post-processor."""

    def read(self, tok: Any) -> Any:
        frame = tok._pipeline.frame
        if self.name == "add_bos_token":
            return frame[0][:1] == (tok.bos_token_id,)
        return frame[-1][-1:] == (tok.eos_token_id,)

    def write(self, tok: Any, adds: bool) -> None:
        from fasttok._formats.config_files import with_bos_and_eos

        role = self.name.removeprefix("add_")
        if adds and getattr(tok, role) is None:
            raise ValueError(f"{self.name} needs the {role}, and this tokenizer has none")
        if adds != self.read(tok):
            wanted = {"add_bos_token": tok.add_bos_token, "add_eos_token": tok.add_eos_token, self.name: adds}
            tok._set_spec(with_bos_and_eos(tok._spec, tok._config, *wanted.values()))
