"""The options that decide what a chat job stores. Importing this does not import Jinja."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from fasttok._base.checks import check_choice

CHAT_FORMATS = ("auto", "messages", "sharegpt", "alpaca", "prompt-completion", "preference")
TRAIN_ON = ("assistant", "last", "all")
TOO_LONG = ("drop", "truncate", "split", "error")
# What a template sees as today. A real clock would change the ids between a run and its resumption.
CHAT_DATE = "2025-01-01"
# The job itself gives these to the template.
RESERVED_VARIABLES = frozenset(["messages", "add_generation_prompt"])


class ChatOptions(NamedTuple):
    """The chat keywords of `encode_corpus`. Once checked, they are the same after a trip through JSON."""

    chat_date: str = CHAT_DATE
    chat_format: str | None = None  # None is "auto", but does not turn chat on
    chat_template: Any = None  # a file, or the name of one of the tokenizer's templates
    chat_var: Any = None  # a list of "NAME=JSON", or a mapping; once checked, a dict or None
    train_on: str = "assistant"
    too_long: str | None = None  # None leaves a long conversation to the packing, which cuts it

    def checked(self, *, chat: bool, seq_len: int | None) -> ChatOptions:
        """Refuse wrong values and idle ones, and spell equal options alike."""
        check_choice("chat_format", self.chat_format, (None, *CHAT_FORMATS))
        check_choice("train_on", self.train_on, TRAIN_ON)
        check_choice("too_long", self.too_long, (None, *TOO_LONG))
        try:
            datetime.fromisoformat(self.chat_date)
        except ValueError:
            raise ValueError(f"chat_date must look like 2025-01-31; got {self.chat_date!r}") from None
        options = self._replace(
            chat_format=None if self.chat_format == "auto" else self.chat_format,
            chat_template=None if self.chat_template is None else os.fspath(self.chat_template),
            chat_var=_read_variables(self.chat_var or ()) or None,
        )
        for name, default in self._field_defaults.items():
            if not chat and getattr(options, name) != default:
                raise ValueError(f"{name} needs chat")
        if self.too_long and not seq_len:
            raise ValueError("too_long needs seq_len")
        return options


def _read_variables(given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        given = dict(map(_read_variable, [given] if isinstance(given, str) else given))
    if reserved := sorted(RESERVED_VARIABLES.intersection(given)):
        raise ValueError(f"chat_var cannot set {reserved[0]}")
    try:
        return json.loads(json.dumps(dict(sorted(given.items())), allow_nan=False))  # type: ignore[no-any-return]
    except (TypeError, ValueError) as error:
        raise ValueError(f"chat_var takes only what JSON can hold: {error}") from None


def _read_variable(text: str) -> tuple[str, Any]:
    name, equals, value = str(text).partition("=")
    if not (equals and name.isidentifier()):
        raise ValueError(f"chat_var must look like NAME=JSON, as in enable_thinking=false; got {text!r}")
    try:
        return name, json.loads(value)
    except ValueError:
        # Taking it for a string would make `enable_thinking=False` true.
        raise ValueError(
            f"chat_var {text!r} has no JSON value; write true, false, null, a number, "
            f"or text in double quotes, as in '{name}=\"high\"'"
        ) from None
