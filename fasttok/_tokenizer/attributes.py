"""A tokenizer's special tokens and settings, under the names that `transformers` gives them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, replace
from typing import Any, Generic, Self, TypeVar, overload

from fasttok._compile.assembly import SPECIAL
from fasttok._model_inputs.tensors import to_python
from fasttok._spec.added_tokens import AddedToken
from fasttok._spec.config import ROLES, named_templates, read_max_length
from fasttok._tokenizer.base import TokenizerBase
from fasttok.processors import assembly_of

T = TypeVar("T")
Token = str | AddedToken


class _Attribute(Generic[T]):
    """A field of the config, as an attribute that can be assigned."""

    def __init__(self, convert: Callable[[Any], Any] = lambda value: value) -> None:
        self._convert = convert

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, tok: None, owner: type) -> Self: ...
    @overload
    def __get__(self, tok: ConfiguredTokenizer, owner: type) -> T: ...
    def __get__(self, tok: ConfiguredTokenizer | None, owner: type) -> Any:
        return self if tok is None else self.read(tok)

    def read(self, tok: ConfiguredTokenizer) -> Any:
        value = getattr(tok._config, self.name)
        return list(value) if isinstance(value, tuple) else value

    def __set__(self, tok: ConfiguredTokenizer, value: Any) -> None:
        value = self._convert(value)
        tok._configure(**{self.name: tuple(value) if isinstance(value, list) else value})


class _Role(_Attribute[str | None]):
    def read(self, tok: ConfiguredTokenizer) -> str | None:
        return tok._config.special_tokens.get(self.name)

    def __set__(self, tok: ConfiguredTokenizer, token: Token | None) -> None:
        roles = {role: text for role, text in tok._config.special_tokens.items() if role != self.name}
        tok._configure(special_tokens=roles if token is None else {**roles, self.name: _text_of(token)})


class _RoleId(_Attribute[int | None]):
    def read(self, tok: ConfiguredTokenizer) -> int | None:
        token = tok._config.special_tokens.get(self.name.removesuffix("_id"))
        return None if token is None else tok._id_or_unknown(token)

    def __set__(self, tok: ConfiguredTokenizer, id: int | None) -> None:
        setattr(tok, self.name.removesuffix("_id"), None if id is None else tok._convert_id_to_token(id))


class _AddsRole(_Attribute[bool]):
    """Whether the post-processor puts BOS first, or EOS last. Assigning replaces the post-processor."""

    def read(self, tok: ConfiguredTokenizer) -> bool:
        frame = tok._pipeline.frame
        if self.name == "add_bos_token":
            return frame[0][:1] == (tok.bos_token_id,)
        return frame[-1][-1:] == (tok.eos_token_id,)

    def __set__(self, tok: ConfiguredTokenizer, adds: bool) -> None:
        from fasttok._formats.config_files import with_bos_and_eos

        role = self.name.removeprefix("add_")
        if adds and getattr(tok, role) is None:
            raise ValueError(f"{self.name} needs the {role}, and this tokenizer has none")
        if adds != self.read(tok):
            wanted = {"add_bos_token": tok.add_bos_token, "add_eos_token": tok.add_eos_token, self.name: adds}
            tok._set_spec(with_bos_and_eos(tok._spec, tok._config, *wanted.values()))


def _as_added(token: Any, special: bool = False) -> AddedToken:
    """Also takes the AddedToken of `tokenizers`, which scripts import from `transformers`."""
    if isinstance(token, str):
        return AddedToken(token, special=special)
    try:
        options = {field.name: getattr(token, field.name) for field in fields(AddedToken)}
    except AttributeError:
        raise TypeError(f"a token must be a str or an AddedToken; got {token!r:.60}") from None
    options["special"] |= special
    return AddedToken(**options)


def _text_of(token: object) -> str:
    return _as_added(token).content


def _texts_of(tokens: object) -> object:
    return [_text_of(token) for token in tokens] if isinstance(tokens, list | tuple) else tokens


class ConfiguredTokenizer(TokenizerBase):
    """The config is immutable too, so an assignment swaps in a new one."""

    bos_token, bos_token_id = _Role(), _RoleId()
    eos_token, eos_token_id = _Role(), _RoleId()
    unk_token, unk_token_id = _Role(), _RoleId()
    sep_token, sep_token_id = _Role(), _RoleId()
    pad_token, pad_token_id = _Role(), _RoleId()
    cls_token, cls_token_id = _Role(), _RoleId()
    mask_token, mask_token_id = _Role(), _RoleId()
    add_bos_token, add_eos_token = _AddsRole(), _AddsRole()
    extra_special_tokens = _Attribute[list[str]](_texts_of)
    model_max_length = _Attribute[int](read_max_length)
    model_input_names = _Attribute[list[str]]()
    padding_side = _Attribute[str]()
    truncation_side = _Attribute[str]()
    split_special_tokens = _Attribute[bool]()

    def _configure(self, **changes: Any) -> None:
        self._config = replace(self._config, **changes)

    def __getattr__(self, name: str) -> Any:
        """Serve the roles that only some models have, such as ``image_token`` and ``image_token_id``."""
        config = self.__dict__.get("_config")
        if config is None or (token := config.special_tokens.get(name.removesuffix("_id"))) is None:
            raise AttributeError(
                f"{type(self).__name__!r} object has no attribute {name!r}", name=name, obj=self
            )
        return self._id_or_unknown(token) if name.endswith("_id") else token

    @property
    def chat_template(self) -> str | dict[str, str] | None:
        """The Jinja source, a dict of sources by name, or None."""
        templates = dict(self._config.chat_templates)
        return templates["default"] if list(templates) == ["default"] else templates or None

    @chat_template.setter
    def chat_template(self, value: str | Mapping[str, str] | None) -> None:
        self._configure(chat_templates=named_templates(value))

    @property
    def special_tokens_map(self) -> dict[str, str]:
        """Each role that has a token, and the token."""
        roles = self._config.special_tokens
        return {role: roles[role] for role in [*ROLES, *roles] if role in roles}

    @property
    def all_special_tokens(self) -> list[str]:
        """The tokens with a role, then `extra_special_tokens`."""
        return list(dict.fromkeys([*self.special_tokens_map.values(), *self._config.extra_special_tokens]))

    @property
    def all_special_ids(self) -> list[int]:
        """The ids of `all_special_tokens`."""
        return [id for id in map(self._id_or_unknown, self.all_special_tokens) if id is not None]

    @property
    def vocab_size(self) -> int:
        """The size of the model's own vocabulary; ``len(tok)`` counts added tokens too."""
        return len(self._spec.model._vocabulary)

    @property
    def vocab(self) -> dict[str, int]:
        """The result of `get_vocab`."""
        return self.get_vocab()

    @property
    def added_tokens_decoder(self) -> dict[int, AddedToken]:
        """Each added token by its id."""
        return dict(self._spec.added_tokens)

    def get_added_vocab(self) -> dict[str, int]:
        """Return each added token's text and its id."""
        return dict(self._added.ids)

    def add_tokens(self, new_tokens: Token | Iterable[Token], special_tokens: bool = False) -> int:
        """Add tokens that are matched whole, and return how many were new or changed.

        Examples
        --------
        >>> from fasttok import Tokenizer
        >>> tok = Tokenizer.from_pretrained("bytes")
        >>> tok.add_tokens(["<doc>"]), tok.tokenize("a<doc>")
        (1, ['a', '<doc>'])
        """
        is_many = isinstance(new_tokens, Iterable) and not isinstance(new_tokens, str)
        given: Any = new_tokens if is_many else [new_tokens]
        tokens = [_as_added(token, special_tokens) for token in given]
        "".join(map(str, tokens)).encode()  # A lone surrogate must fail now, not at the next encode.
        known = {token for _, token in self._spec.added_tokens}
        new = [token for token in dict.fromkeys(tokens) if token.content and token not in known]
        for token in new:
            self._spec.matched_text(token)  # So must a token that normalizing makes too long.
        if new:
            self._set_spec(self._spec.with_added(new))
        return len(new)

    def add_special_tokens(
        self,
        special_tokens_dict: Mapping[str, Any] | Iterable[Token],
        replace_extra_special_tokens: bool = True,
    ) -> int:
        """Add special tokens, and return how many were new or changed.

        Parameters
        ----------
        special_tokens_dict : dict or list
            A token for each role, such as ``pad_token``, and a list under ``extra_special_tokens`` or
            ``additional_special_tokens``. A plain list gives no roles, as in `tokenizers`.
        replace_extra_special_tokens : bool
            Whether that list takes the place of the present one, or lengthens it.

        Examples
        --------
        >>> from fasttok import Tokenizer
        >>> tok = Tokenizer.from_pretrained("bytes")
        >>> tok.add_special_tokens({"mask_token": "<mask>"}), tok.mask_token_id == len(tok) - 1
        (1, True)
        """
        if not isinstance(special_tokens_dict, Mapping):
            return self.add_tokens(special_tokens_dict, special_tokens=True)
        roles, extras = dict(self._config.special_tokens), self._config.extra_special_tokens
        tokens: list[Token] = []
        for key, value in special_tokens_dict.items():
            if key in ROLES or key in roles:
                roles[key] = _text_of(value)
                tokens.append(value)
            elif key not in ("extra_special_tokens", "additional_special_tokens"):
                raise ValueError(f"{key!r} is not a role; use one of {ROLES}, or 'extra_special_tokens'")
            elif not isinstance(value, list | tuple):
                raise TypeError(f"{key} must be a list of tokens; got {value!r:.60}")
            else:
                kept = () if replace_extra_special_tokens and value else extras
                extras = tuple(dict.fromkeys([*kept, *map(_text_of, value)]))
                tokens += value
        n_added = self.add_tokens(tokens, special_tokens=True)
        self._configure(special_tokens=roles, extra_special_tokens=extras)
        return n_added

    def _id_or_unknown(self, token: str) -> int | None:
        id = self.token_to_id(token)
        if id is None:
            unknown = self._config.special_tokens.get("unk_token")
            return None if unknown is None else self.token_to_id(unknown)
        return id

    def _convert_id_to_token(self, id: int) -> str:
        """Under this name, `generate(stop_strings=...)` calls it."""
        token = self.id_to_token(operator.index(id))
        if token is None:
            raise ValueError(f"the id {id} is not in the vocabulary")
        return token

    @overload
    def convert_tokens_to_ids(self, tokens: str) -> int | None: ...  # type: ignore[overload-overlap]
    @overload
    def convert_tokens_to_ids(self, tokens: Iterable[str]) -> list[int | None]: ...
    def convert_tokens_to_ids(self, tokens: str | Iterable[str]) -> int | list[int | None] | None:
        """Return the id of a token, or of each. One outside the vocabulary gets `unk_token_id`."""
        if isinstance(tokens, str):
            return self._id_or_unknown(tokens)
        return [self._id_or_unknown(token) for token in tokens]

    def convert_ids_to_tokens(self, ids: Any, skip_special_tokens: bool = False) -> Any:
        """Return the token of an id, or a list with that of each."""
        ids = ids.tolist() if hasattr(ids, "tolist") else ids
        if isinstance(ids, int):
            return self._convert_id_to_token(ids)
        skipped = set(self.all_special_ids if skip_special_tokens else ())
        return [self._convert_id_to_token(id) for id in map(operator.index, ids) if id not in skipped]

    def convert_tokens_to_string(self, tokens: Iterable[str]) -> str:
        """Return the text of tokens."""
        return self._decoder.decode_tokens(tokens)

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        """Return how many tokens the post-processor adds to one text, or to a pair."""
        return assembly_of(self._spec.post_processor, bool(pair), True).n_special

    def get_special_tokens_mask(
        self, token_ids_0: Any, token_ids_1: Any = None, already_has_special_tokens: bool = False
    ) -> list[int]:
        """Flag the special tokens in the input that these ids are, or would make."""
        if already_has_special_tokens:
            if token_ids_1 is not None:
                raise ValueError("ids that already have their special tokens are one sequence, not two")
            special = set(self.all_special_ids)
            return [int(id in special) for id in to_python(token_ids_0)]
        texts = token_ids_0, token_ids_1
        slots = assembly_of(self._spec.post_processor, token_ids_1 is not None, True).slots
        return [flag for s in slots for flag in ([1] if s.source == SPECIAL else [0] * len(texts[s.source]))]
