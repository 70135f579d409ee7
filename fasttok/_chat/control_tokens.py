"""Keeping a message's text from becoming one of the tokens that give a conversation its structure.

Before rendering, the characters that a control token could begin or end with are swapped, in everything the
caller passed, for stand-ins. Any control token in the output is then the template's own. If the true text has
more, it is encoded by a copy of the tokenizer that knows its control tokens under other spellings.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._base.lazy import cached_property
from fasttok._chat.messages import REASONING_FIELDS
from fasttok._chat.template import ChatTemplate, Message
from fasttok._chat.turns import ASSISTANT_ROLES
from fasttok._pipeline.encoding import Pipeline, Trace
from fasttok._spec.spec import Spec

# Rare symbols (musical, then sign writing) that `repr` prints as they are and normalizers leave alone.
_STAND_INS = (range(0x1D000, 0x1D0F6), range(0x1D800, 0x1DA00))
_BRACKETED = re.compile(r"(\W+)\w+(\W+)")
_NAME = re.compile(r"\w*")
# An assistant writes the tags of its reasoning and its calls itself. None of them begins or ends a turn.
_OWN_TAG = re.compile(
    r"think|thought|reasoning|tool.?(call|sep)(?!.*(response|result|output))"
    r"|arg_(key|value)|python_tag|\[ARGS\]",
    re.IGNORECASE,
)
# How templates mark a turn or a tool's answer. Older vocabularies have no tokens for these.
_MARKUP = re.compile(r"<\|\w+\|>|\[/?[A-Z_]{4,}\]|<</?SYS>>|</?tool_response>")
_COMMON_TAGS = ("<think>", "</think>", "<tool_call>", "</tool_call>")


class Given(NamedTuple):
    """All that a template gets from its caller."""

    messages: list[Message]
    variables: dict[str, Any]


class ControlTokens:
    """The special tokens, and the other added tokens that one template writes."""

    def __init__(self, spec: Spec, template: ChatTemplate, named: Sequence[str]) -> None:
        self._spec = spec
        literals = "\0".join(["", template.literal_text, *named, ""])
        self._ids = {
            token.content: id
            for id, token in spec.added_tokens
            if (token.special or _can_write(literals, token.content)) and not token.content.isspace()
        }
        self._token = re.compile(_any_of(self._ids))
        self._edges = "".join(sorted({edge for text in self._ids for edge in (text[0], text[-1])}))
        # Any text can become the unknown token, which marks nothing.
        self._is_control = np.zeros(spec.n_ids, bool)
        self._is_control[[id for id in self._ids.values() if id != spec.model._unknown_id]] = True
        self._respelled: tuple[Shield, Pipeline] | None = None
        self.own_tags = {text for text in self._ids if _OWN_TAG.search(text)}
        # A template may look for the common tags in a message even if they are no tokens.
        self.tag = re.compile(f"({_any_of(self.own_tags.union(_COMMON_TAGS))})")
        self._own_tag = re.compile(f"({_any_of(self.own_tags)})")
        self._replaces_text = template.replaces_text
        # A message that spells one of these gives the very ids that the template does.
        self.plain_markup = set(_MARKUP.findall(template.literal_text)) - self._ids.keys()

    @cached_property
    def _token_start(self) -> re.Pattern[str]:
        return re.compile(f"(?=(?:{self._token.pattern})).", re.DOTALL)

    @cached_property
    def _in_json(self) -> tuple[set[bytes], re.Pattern[str]]:
        """The tokens' first characters; and a pattern for a token in JSON, whole or ended by a quote."""
        spelled = [json.dumps(text, ensure_ascii=False)[1:-1] for text in self._ids]
        firsts = {text[0] for text in spelled}
        inner = "".join({char for text in spelled for char in text[1:-1]} - firsts - set('"\\')) or " "
        longest = max(map(len, spelled), default=0)
        # A template may trim a message and join it to the next. One that replaces text may join any two bits.
        cut_off = "" if self._replaces_text else rf'[{re.escape(inner)}]{{0,{longest}}}(?:\s|\\\w+)*"'
        pattern = f"{_any_of(spelled)}|(?:{_any_of(firsts)}){cut_off}"
        return {first.encode() for first in firsts}, re.compile(pattern)

    def count_suspects(self, as_json: bytes) -> int:
        """Count the places in JSON that are a control token, or that a template could complete to one."""
        firsts, suspect = self._in_json
        for first in firsts:
            if first in as_json:
                return len(suspect.findall(as_json.decode()))
        return 0

    def shield_for(self, given: Given, trusts_own_tags: bool) -> Shield | None:
        """Choose stand-ins that `given` does not hold; None if it has no character to hide."""
        text = "".join(_strings(given))
        if not any(edge in text for edge in self._edges):
            return None
        return self._shield(text, self._own_tag if trusts_own_tags else None)

    def _shield(self, text: str, spared: re.Pattern[str] | None = None) -> Shield:
        free = (chr(code) for codes in _STAND_INS for code in codes if chr(code) not in text)
        stand_ins = dict(zip(self._edges, free, strict=False))
        if len(stand_ins) < len(self._edges):
            raise ValueError("there are too few unused characters to keep text and control tokens apart")
        return Shield(stand_ins, self._token_start, spared)

    def find(self, text: str) -> list[str]:
        return self._token.findall(text)

    def count_expected(self, shielded_text: str) -> int:
        return sum(self._ids[text] != self._spec.model._unknown_id for text in self.find(shielded_text))

    def count_in_rows(self, ids: NDArray[np.uint32], bounds: NDArray[np.int64]) -> list[int]:
        counts: list[int] = np.diff(np.flatnonzero(self._is_control.take(ids)).searchsorted(bounds)).tolist()
        return counts

    def encode_apart(self, text: str, shielded_text: str, stream: int | None) -> Trace:
        """Encode `text`, with only those control tokens as such that `shielded_text` has too."""
        shield = self._shield(text)
        characters = list(text)
        for match in self._token.finditer(shielded_text):
            characters[match.start()] = shield.stand_ins[text[match.start()]]
        trace = self._pipeline_for(shield).trace_rows(["".join(characters)], first_row=stream)
        if self.count_in_rows(trace.ids, trace.bounds)[0] > self.count_expected(shielded_text):
            raise ValueError(
                "a message spells a control token that this tokenizer's model also makes from plain text, "
                "so the two cannot be kept apart"
            )
        return trace._replace(
            surfaces={index: shield.restore(token) for index, token in trace.surfaces.items()}
        )

    def _pipeline_for(self, shield: Shield) -> Pipeline:
        kept = self._respelled
        if kept is None or kept[0].stand_ins != shield.stand_ins:
            added = tuple(
                (id, replace(token, content=shield.stand_ins[token.content[0]] + token.content[1:]))
                if token.content in self._ids
                else (id, token)
                for id, token in self._spec.added_tokens
            )
            kept = self._respelled = shield, Pipeline(replace(self._spec, added_tokens=added))
        return kept[1]


class Shield:
    """Swaps characters for stand-ins, and back. Positions in a text stay as they are."""

    def __init__(
        self, stand_ins: dict[str, str], token_start: re.Pattern[str], spared: re.Pattern[str] | None
    ) -> None:
        self.stand_ins = stand_ins
        self._token_start = token_start
        self._spared = spared  # in the assistant's own text

    def hide_tokens(self, given: Given) -> Given:
        """Hide the first character of each whole control token."""
        return self._hide(given, lambda text: self._token_start.sub(lambda m: self.stand_ins[m[0]], text))

    def hide_edges(self, given: Given) -> Given:
        """Hide every such character, so that no control token can be put together from parts either."""
        return self._hide(given, lambda text: _swap(text, self.stand_ins))

    def _hide(self, given: Given, change: Callable[[str], str]) -> Given:
        hidden = Given(_map_text(given.messages, change), _map_text(given.variables, change))
        if (spared := self._spared) is None:
            return hidden

        def between_tags(text: str) -> str:
            return "".join(part if i % 2 else change(part) for i, part in enumerate(spared.split(text)))

        for message, copy in zip(given.messages, hidden.messages, strict=True):
            if message["role"] in ASSISTANT_ROLES:
                for field in message.keys() & {"content", *REASONING_FIELDS}:
                    copy[field] = _map_text(message[field], between_tags)
        return hidden

    def restore(self, text: str) -> str:
        return _swap(text, {stand_in: edge for edge, stand_in in self.stand_ins.items()})


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


def _swap(text: str, table: dict[str, str]) -> str:
    for old, new in table.items():  # str.translate takes a slow path on text that is not ASCII
        text = text.replace(old, new)
    return text


def _map_text(data: Any, change: Callable[[str], str], is_name: bool = False) -> Any:
    """Change every string, except the plain words that a template looks things up by."""
    if isinstance(data, str):
        return data if is_name and _NAME.fullmatch(data) else change(data)
    if isinstance(data, dict):
        return {
            _map_text(k, change, True): _map_text(v, change, k in ("role", "type")) for k, v in data.items()
        }
    if isinstance(data, list | tuple):
        return type(data)(_map_text(item, change) for item in data)
    return data


def _strings(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list | tuple):
        for item in data.items() if isinstance(data, dict) else data:
            yield from _strings(item)


def _can_write(literals: str, token: str) -> bool:
    """Tell whether a template holds a token, or puts it together, as in ``'<|' + role + '|>'``."""
    parts = _BRACKETED.fullmatch(token)
    return token in literals or bool(parts and f"{parts[1]}\0" in literals and f"\0{parts[2]}" in literals)
