"""A conversation's outline: its roles and which fields each message has, without what they say.

A template decides by the outline what it writes, and a data set has few outlines. So each is tried once, on a
probe: a conversation with that outline in which every text is a number of its own. The numbers that the
output lacks are the texts that the template would lose.

    user "2+2?", assistant "<think>Add.</think>Four."      the conversation
    user "…000", assistant "<think>…001</think>…002"       its probe
"""

from __future__ import annotations

import json
import re
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from fasttok._chat.messages import REASONING_FIELDS, plain
from fasttok._chat.template import Message
from fasttok._chat.turns import ASSISTANT_ROLES

TEXT_PARTS = ("text", "input_text", "output_text")
# A stretch of text is True, or False if it is blank. Only the assistant's text has tags between stretches.
Stretches = tuple[bool | str, ...]
_TEXT: Stretches = (True,)
_CLOSING = re.compile(r"(/|end).*(think|thought|reasoning)", re.IGNORECASE)
_LABELS = ("name", "tool_call_id", "id")  # a template may write these, but does not act on what they say


class Parts(NamedTuple):
    """Content that is a list of parts: the type of each, and the stretches of those that are text."""

    parts: tuple[tuple[str, Stretches | None], ...]


class Call(NamedTuple):
    keys: tuple[str, ...]
    arguments: type


# A role, or a tuple of a role and (field, outline) pairs.
MessageOutline = Any


class Outliner:
    """Outlines a conversation, and collects the texts that its probe has numbers for, in their order."""

    def __init__(self, tag: re.Pattern[str], words: Container[str]) -> None:
        self._tag, self._words = tag, words
        self.texts: list[str] = []
        self.tags: list[str] = []

    def outline(self, messages: list[Message]) -> tuple[MessageOutline, ...]:
        outlines = []
        for message in messages:
            role, content = message["role"], message.get("content")
            is_simple = len(message) == 2 and type(content) is str and content and not content.isspace()
            if is_simple and not (role in ASSISTANT_ROLES and self._tag.search(content)):  # type: ignore[arg-type]
                self.texts.append(content)  # type: ignore[arg-type]
                outlines.append(role)
            else:
                outlines.append((role, *self._fields(message, role in ASSISTANT_ROLES)))
        return tuple(outlines)

    def _fields(self, message: Message, has_tags: bool) -> Iterator[tuple[str, Any]]:
        for field, value in message.items():
            if field == "role" or (field in REASONING_FIELDS[1:] and value == message["reasoning_content"]):
                continue
            if type(value) is str and (field == "content" or field in REASONING_FIELDS):
                yield field, self._stretches(value, has_tags)
            elif field == "content":
                yield field, self._parts(value, has_tags) if is_parts(value) else type(plain(value))
            elif field == "tool_calls" and value:
                yield field, tuple(map(_outline_call, value))
            elif field in _LABELS or not (field in self._words or field in REASONING_FIELDS):
                yield field, None
            else:  # The template may act on any of it.
                yield field, json.dumps(plain(value))

    def _stretches(self, text: str, has_tags: bool) -> Stretches:
        outline: list[bool | str] = []
        for index, stretch in enumerate(self._tag.split(text) if has_tags else [text]):
            is_text = bool(stretch) and not stretch.isspace()
            outline.append(stretch if index % 2 else is_text)
            if is_text:
                (self.tags if index % 2 else self.texts).append(stretch)
        return tuple(outline)

    def _parts(self, parts: list[Any], has_tags: bool) -> Parts:
        return Parts(
            tuple(
                (part["type"], self._stretches(part["text"], has_tags) if is_text_part(part) else None)
                for part in parts
            )
        )


def is_parts(content: Any) -> bool:
    return isinstance(content, list) and all(
        isinstance(part, dict) and isinstance(part.get("type"), str) for part in content
    )


def is_text_part(part: dict[str, Any]) -> bool:
    return part["type"] in TEXT_PARTS and isinstance(part.get("text"), str)


def _outline_call(call: Any) -> Call:
    function = call.get("function", call) if isinstance(call, dict) else None
    if not isinstance(function, dict) or "name" not in function:
        raise ValueError(f"a tool call needs the 'name' of its function; got {call!r:.60}")
    return Call(tuple(call), type(function.get("arguments")))


class Mark(NamedTuple):
    """A number in a probe, and what it stands for."""

    text: str
    message: int
    kind: str  # "content", "reasoning", "data", "tool call", "arguments", "name" or "tools"


class Probe:
    """A conversation made from an outline, with `n_tools` tools."""

    MARK = re.compile(r"7391\d{7}")

    def __init__(self, outline: tuple[MessageOutline, ...], n_tools: int | None) -> None:
        self.marks: list[Mark] = []
        self._number = self._n_calls = self._n_answers = 0
        self.messages = []
        for self._number, message in enumerate(outline):
            role, *fields = (message, ("content", _TEXT)) if isinstance(message, str) else message
            self.messages.append(self._message(role, fields))
        self.tools = None if n_tools is None else [self._tool() for _ in range(n_tools)]

    def _mark(self, kind: str) -> str:
        # Digits come through any escaping and any change of case.
        self.marks.append(Mark(f"7391{len(self.marks):07}", self._number, kind))
        return self.marks[-1].text

    def _message(self, role: str, fields: list[tuple[str, Any]]) -> Message:
        message: Message = {"role": role}
        for field, outline in fields:
            if isinstance(outline, str):
                message[field] = json.loads(outline)
            elif field == "content":
                message[field] = self._content(outline)
            elif field in REASONING_FIELDS:
                message[field] = self._text(outline, "reasoning")
            elif field == "tool_calls" and outline:
                message[field] = [self._call(call) for call in outline]
            elif field == "tool_call_id":
                self._n_answers += 1
                message[field] = _call_id(self._n_answers)
            else:
                message[field] = self._mark("name") if field == "name" else "label"
        if "reasoning_content" in message:
            message.setdefault("thinking", message["reasoning_content"])
        return message

    def _content(self, outline: Any) -> Any:
        if isinstance(outline, Parts):
            return [
                {"type": kind} if text is None else {"type": kind, "text": self._text(text, "content")}
                for kind, text in outline.parts
            ]
        if isinstance(outline, type):
            return self._data(outline, "data")
        return self._text(outline, "content")

    def _data(self, type_: type, kind: str) -> Any:
        mark = self._mark(kind)
        values: dict[type, Any] = {dict: {"key": mark}, list: [mark], str: json.dumps({"key": mark})}
        return values.get(type_, int(mark))

    def _text(self, stretches: Stretches, kind: str) -> str:
        closings = [i for i, tag in enumerate(stretches) if isinstance(tag, str) and _CLOSING.search(tag)]
        n_reasoning = max(closings, default=0)
        return "".join(
            self._mark("reasoning" if index < n_reasoning else kind) if stretch is True else stretch or ""
            for index, stretch in enumerate(stretches)
        )

    def _call(self, call: Call) -> dict[str, Any]:
        self._n_calls += 1
        function = {"name": self._mark("tool call")}
        if call.arguments is not type(None):
            function["arguments"] = self._data(call.arguments, "arguments")
        fields = {"id": _call_id(self._n_calls), "type": "function", "function": function, **function}
        return {key: fields[key] for key in call.keys if key in fields}

    def _tool(self) -> dict[str, Any]:
        parameters = {"type": "object", "properties": {"key": {"type": "string", "description": "text"}}}
        function = {"name": self._mark("tools"), "description": "text", "parameters": parameters}
        return {"type": "function", "function": function}


def _call_id(number: int) -> str:
    return f"call{number:05}"  # Mistral's templates insist on nine characters.
