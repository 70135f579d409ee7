"""The class `Tokenizer`, whose padding and truncation are state and not arguments."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

from fasttok._base.checks import whole_number
from fasttok._base.files import StrPath
from fasttok._formats import tokenizer_json
from fasttok._formats.saving import write_file
from fasttok._parsing.files import blame, read_bytes
from fasttok._spec.added_tokens import assign_ids
from fasttok._spec.spec import Spec
from fasttok.compat.tokenizers._added_token import AddedToken, frozen, thawed
from fasttok.compat.tokenizers._component import Component, check, wrap
from fasttok.compat.tokenizers._encoder import Encoder, Settings
from fasttok.compat.tokenizers._encoding import Encoding
from fasttok.compat.tokenizers.models import Model
from fasttok.compat.tokenizers.trainers import Trainer

_STAGES = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
# The spellings in tokenizer.json, by those of the arguments.
_DIRECTIONS = {"right": "Right", "left": "Left"}
_STRATEGIES = {"longest_first": "LongestFirst", "only_first": "OnlyFirst", "only_second": "OnlySecond"}


def _in_thread(method: Callable[..., Any]) -> Callable[..., Any]:
    async def call(*arguments: Any, **keywords: Any) -> Any:
        return await asyncio.to_thread(method, *arguments, **keywords)

    return call


class Tokenizer:
    """A tokenizer with the interface of ``tokenizers.Tokenizer``.

    Examples
    --------
    >>> from fasttok.compat.tokenizers import models, pre_tokenizers
    >>> tokenizer = Tokenizer(models.WordLevel({"[PAD]": 0, "to": 1, "be": 2}))
    >>> tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    >>> tokenizer.enable_padding(length=3)
    >>> tokenizer.encode("to be").tokens
    ['to', 'be', '[PAD]']
    """

    normalizer: Any = None
    pre_tokenizer: Any = None
    post_processor: Any = None
    decoder: Any = None
    encode_special_tokens = False

    _stamp: object = None  # of the components, when `_spec` last took them in
    _compiled: Encoder | None = None

    def __init__(self, model: Model) -> None:
        self.model = model
        self._spec = Spec(model._value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "model" or (name in _STAGES and value is not None):
            check(value, name)
        vars(self).update({name: value}, _stamp=None, _compiled=None)

    @property
    def _current(self) -> Spec:
        """The spec, with what has been assigned or changed since it was made."""
        if self._stamp is not (stamp := Component.stamp):
            spec, model = self._spec, self.model._value
            if model._vocabulary is not spec.model._vocabulary:  # Ids that were free may be taken now.
                tokens = (token for _, token in spec.added_tokens)
                spec = replace(spec, added_tokens=assign_ids((), tokens, model._vocabulary))
            stages: dict[str, Any] = {name: getattr(getattr(self, name), "_value", None) for name in _STAGES}
            if model is not spec.model or stages != {name: getattr(spec, name) for name in _STAGES}:
                self._spec = replace(spec, model=model, **stages)
            vars(self)["_stamp"] = stamp
        return self._spec

    @property
    def _encoder(self) -> Encoder:
        spec, encoder = self._current, self._compiled
        if encoder is None or encoder.spec is not spec:
            encoder = Encoder(spec, self.encode_special_tokens, self.truncation, self.padding)
            vars(self)["_compiled"] = encoder
        return encoder

    # Files

    @classmethod
    def from_buffer(cls, buffer: bytes) -> Self:
        tokenizer = cls.__new__(cls)
        tokenizer.__setstate__(bytes(buffer))
        return tokenizer

    @classmethod
    def from_str(cls, json: str) -> Self:
        return cls.from_buffer(json.encode())

    @classmethod
    def from_file(cls, path: StrPath) -> Self:
        with blame(path):
            return cls.from_buffer(read_bytes(path))

    @classmethod
    def from_pretrained(cls, identifier: str, revision: str = "main", token: str | None = None) -> Self:
        """Load the ``tokenizer.json`` of a model on the hub. The config beside it plays no role."""
        from huggingface_hub import hf_hub_download

        return cls.from_file(hf_hub_download(identifier, "tokenizer.json", revision=revision, token=token))

    def to_str(self, pretty: bool = False) -> str:
        import msgspec

        return msgspec.json.format(self.__getstate__(), indent=2 if pretty else -1).decode()

    def save(self, path: StrPath, pretty: bool = True) -> None:
        write_file(path, self.to_str(pretty).encode())

    def __getstate__(self) -> bytes:
        return tokenizer_json.write(self._current)

    def __setstate__(self, state: bytes) -> None:
        self._spec = tokenizer_json.read(state)
        for name in ("model", *_STAGES):
            setattr(self, name, wrap(getattr(self._spec, name)))

    def __repr__(self) -> str:
        shown = ", ".join(
            f"{name}={getattr(self, name)!r}" for name in ("truncation", "padding", *_STAGES, "model")
        )
        return f"Tokenizer({shown})"

    # The vocabulary

    def add_tokens(self, tokens: Iterable[str | AddedToken]) -> int:
        """Add tokens, and return how many of them were new or changed."""
        return self._add(tokens, special=False)

    def add_special_tokens(self, tokens: Iterable[str | AddedToken]) -> int:
        return self._add(tokens, special=True)

    def _add(self, tokens: Iterable[str | AddedToken], *, special: bool) -> int:
        old = self._current
        self._spec = old.with_added(frozen(tokens, special=special))
        return len(set(self._spec.added_tokens).difference(old.added_tokens))

    def get_added_tokens_decoder(self) -> dict[int, AddedToken]:
        return {id: thawed(token) for id, token in self._current.added_tokens}

    def get_vocab(self, with_added_tokens: bool = True) -> dict[str, int]:
        return self._encoder.tok.get_vocab(with_added_tokens)

    def get_vocab_size(self, with_added_tokens: bool = True) -> int:
        spec = self._current
        beside = sum(spec.model.token_to_id(token.content) is None for _, token in spec.added_tokens)
        return len(spec.model._vocabulary) + beside * with_added_tokens

    def token_to_id(self, token: str) -> int | None:
        return self._encoder.tok.token_to_id(token)

    def id_to_token(self, id: int) -> str | None:
        return self._encoder.tok.id_to_token(id)

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        return self._encoder.tok.num_special_tokens_to_add(is_pair)

    # Padding and truncation, which the spec holds as the file spells them

    def enable_truncation(
        self, max_length: int, stride: int = 0, strategy: str = "longest_first", direction: str = "right"
    ) -> None:
        room = whole_number("max_length", max_length) - self.num_special_tokens_to_add(False)
        if whole_number("stride", stride) > max(room, 0):
            raise ValueError(f"stride is {stride}, but max_length leaves room for only {room} tokens of text")
        stored = {
            "direction": _spelled("direction", direction, _DIRECTIONS),
            "max_length": int(max_length),
            "strategy": _spelled("strategy", strategy, _STRATEGIES),
            "stride": int(stride),
        }
        self._spec = replace(self._current, truncation=stored)

    def no_truncation(self) -> None:
        self._spec = replace(self._current, truncation=None)

    @property
    def truncation(self) -> Settings | None:
        if (stored := self._spec.truncation) is None:
            return None
        return {
            "max_length": stored["max_length"],
            "stride": stored["stride"],
            "strategy": next(name for name in _STRATEGIES if _STRATEGIES[name] == stored["strategy"]),
            "direction": stored.get("direction", "Right").lower(),
        }

    def enable_padding(
        self,
        direction: str = "right",
        pad_id: int = 0,
        pad_type_id: int = 0,
        pad_token: str = "[PAD]",
        length: int | None = None,
        pad_to_multiple_of: int | None = None,
    ) -> None:
        stored = {
            "strategy": "BatchLongest" if length is None else {"Fixed": whole_number("length", length)},
            "direction": _spelled("direction", direction, _DIRECTIONS),
            "pad_to_multiple_of": pad_to_multiple_of,
            "pad_id": whole_number("pad_id", pad_id),
            "pad_type_id": whole_number("pad_type_id", pad_type_id),
            "pad_token": pad_token,
        }
        self._spec = replace(self._current, padding=stored)

    def no_padding(self) -> None:
        self._spec = replace(self._current, padding=None)

    @property
    def padding(self) -> Settings | None:
        if (stored := self._spec.padding) is None:
            return None
        return {
            "length": None if stored["strategy"] == "BatchLongest" else stored["strategy"]["Fixed"],
            **{
                name: stored.get(name)
                for name in ("pad_to_multiple_of", "pad_id", "pad_token", "pad_type_id")
            },
            "direction": stored["direction"].lower(),
        }

    # Text to ids and back

    def encode(
        self, sequence: Any, pair: Any = None, is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> Encoding:
        return self._encoder.one(sequence, pair, is_pretokenized, add_special_tokens)

    def encode_batch(
        self, input: Any, is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> list[Encoding]:
        return self._encoder.many(input, is_pretokenized, add_special_tokens)

    encode_batch_fast = encode_batch  # Offsets cost nothing until they are read.

    def post_process(
        self, encoding: Encoding, pair: Encoding | None = None, add_special_tokens: bool = True
    ) -> Encoding:
        return self._encoder.post_process(
            [encoding] if pair is None else [encoding, pair], add_special_tokens
        )

    def decode(self, ids: Iterable[int], skip_special_tokens: bool = True) -> str:
        """Return the text of ids. One outside the vocabulary is left out."""
        text = self._encoder.tok.decode(ids, skip_special_tokens, errors="ignore")
        if not isinstance(text, str):
            raise TypeError("decode takes one list of ids; for several, call decode_batch")
        return text

    def decode_batch(self, sequences: Iterable[Iterable[int]], skip_special_tokens: bool = True) -> list[str]:
        return [self.decode(ids, skip_special_tokens) for ids in sequences]

    async_encode = _in_thread(encode)
    async_encode_batch = async_encode_batch_fast = _in_thread(encode_batch)
    async_decode_batch = _in_thread(decode_batch)

    # Training

    def train(self, files: Iterable[StrPath], trainer: Trainer | None = None) -> None:
        paths = [files] if isinstance(files, str | os.PathLike) else files
        self._train((line for path in paths for line in _lines(path)), trainer)

    def train_from_iterator(
        self, iterator: Iterable[Any], trainer: Trainer | None = None, length: int | None = None
    ) -> None:
        self._train(iterator, trainer)

    def _train(self, texts: Iterable[Any], trainer: Trainer | None) -> None:
        self._spec = check(trainer or self.model.get_trainer(), "trainer")._train(self._current, texts)
        self.model._hold(self._spec.model)


def _lines(path: StrPath) -> Iterable[str]:
    """Read a file as plain lines. `fasttok.train` would take the texts out of one that is named like JSON."""
    with blame(path), open(path, encoding="utf-8", newline="\n") as file:
        yield from file


def _spelled(name: str, value: str, spellings: Mapping[str, str]) -> str:
    if value not in spellings:
        raise ValueError(f"Unknown `{name}`: `{value}`. Use one of {', '.join(spellings)}")
    return spellings[value]
