"""Conversations as plain data, so that a template can reach no object of the caller's."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from fasttok._chat.template import Message

MAX_NESTING = 100
REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")


def plain(value: Any, depth: int = 0) -> Any:
    """Copy a value into dicts, lists, tuples, strings and numbers. Other objects leave their type's name."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if depth > MAX_NESTING:
        raise ValueError(f"a value is nested more than {MAX_NESTING} levels deep")
    if type(value) is dict or isinstance(value, Mapping):
        return {plain(key, depth + 1): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [plain(item, depth + 1) for item in value]
        return items if isinstance(value, list) else tuple(items)
    for kind in (str, int, float):
        if isinstance(value, kind):  # The base type's own method, since an enum prints as its name.
            return getattr(kind, f"__{kind.__name__}__")(value)
    if isinstance(value, np.generic | np.ndarray) and value.ndim <= 1:
        return plain(value.tolist(), depth + 1)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return plain(
            {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, depth + 1
        )
    if callable(getattr(value, "model_dump", None)):
        return plain(value.model_dump(), depth + 1)
    return f"<{type(value).__name__}>"


def read_messages(conversation: Any) -> list[Message]:
    """Copy a conversation."""
    listed = plain(getattr(conversation, "messages", conversation))
    if not isinstance(listed, list | tuple):
        raise TypeError(f"a conversation is a list of messages; got {type(conversation).__name__}")
    if not listed:
        raise ValueError("the conversation has no messages")
    return [read_message(given, number) for number, given in enumerate(listed)]


def read_message(given: Any, number: int) -> Message:
    """As in `transformers`, a field that is None counts as absent."""
    if not isinstance(given, dict):
        raise TypeError(f"message {number} must be a dict with 'role' and 'content'; got {given!r:.40}")
    message = {key: value for key, value in given.items() if value is not None}
    if "role" not in message:
        raise ValueError(f"message {number} has no 'role', only {list(message)}")
    for field in REASONING_FIELDS:  # Templates disagree on its name.
        if field in message:
            return {"thinking": message[field], **message, "reasoning_content": message[field]}
    return message


def read_tools(tools: Any) -> list[Any] | None:
    """Turn each tool, a JSON schema or a function, into a schema."""
    if tools is None:
        return None
    if isinstance(tools, str | Mapping):
        raise TypeError(f"tools must be a list; got {type(tools).__name__}")
    schemas = []
    for number, tool in enumerate(tools):
        if inspect.isfunction(tool) or inspect.ismethod(tool):
            from fasttok._chat.tool_schema import describe_function

            tool = describe_function(tool)
        if not isinstance(tool, Mapping):
            raise TypeError(f"tool {number} must be a JSON schema or a function; got {type(tool).__name__}")
        schemas.append(plain(tool))
    return schemas
