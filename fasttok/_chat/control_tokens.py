"""Keeping a message's text from becoming one of the tokens that give a conversation its structure.

Before rendering, the characters that a control token could begin or end with are swapped, in everything the
caller passed, for stand-ins. Any control token in the output is then the template's own. If the true text has
more, it is encoded by a copy of the tokenizer that knows its control tokens under other spellings.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fasttok._chat.template import ChatTemplate
from fasttok._model_inputs.tokens import count_per_row
from fasttok._pipeline.encoding import Pipeline, Trace
from fasttok._spec.spec import Spec

# Rare symbols (musical, then sign writing) that `repr` prints as they are and normalizers leave alone.
_STAND_INS = (range(0x1D000, 0x1D0F6), range(0x1D800, 0x1DA00))
_BRACKETED = re.compile(r"(\W+)\w+(\W+)")
_NAME = re.compile(r"\w*")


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
        choices = "|".join(map(re.escape, sorted(self._ids, key=len, reverse=True))) or "(?!)"
        self._token = re.compile(choices)
        self._token_start = re.compile(f"(?=(?:{choices})).", re.DOTALL)
        self._edges = "".join(sorted({edge for text in self._ids for edge in (text[0], text[-1])}))
        # Any text can become the unknown token, which marks nothing.
        self._is_control = np.zeros(spec.n_ids, bool)
        self._is_control[[id for id in self._ids.values() if id != spec.model._unknown_id]] = True
        self._respelled: tuple[Shield, Pipeline] | None = None

    def shield_for(self, data: Any) -> Shield | None:
        """Choose stand-ins that `data` does not hold; None if it has no character to hide."""
        text = "".join(_strings(data))
        return self._shield(text) if any(edge in text for edge in self._edges) else None

    def _shield(self, text: str) -> Shield:
        free = (chr(code) for codes in _STAND_INS for code in codes if chr(code) not in text)
        stand_ins = dict(zip(self._edges, free, strict=False))
        if len(stand_ins) < len(self._edges):
            raise ValueError("there are too few unused characters to keep text and control tokens apart")
        return Shield(stand_ins, self._token_start)

    def find(self, text: str) -> list[str]:
        return self._token.findall(text)

    def count_expected(self, shielded_text: str) -> int:
        return sum(self._ids[text] != self._spec.model._unknown_id for text in self.find(shielded_text))

    def count_in_rows(self, trace: Trace) -> list[int]:
        counts: list[int] = count_per_row(self._is_control[trace.ids], trace.bounds).tolist()
        return counts

    def encode_apart(self, text: str, shielded_text: str) -> Trace:
        """Encode `text`, with only those control tokens as such that `shielded_text` has too."""
        shield = self._shield(text)
        characters = list(text)
        for match in self._token.finditer(shielded_text):
            characters[match.start()] = shield.stand_ins[text[match.start()]]
        trace = self._pipeline_for(shield).trace_rows(["".join(characters)])
        if self.count_in_rows(trace)[0] > self.count_expected(shielded_text):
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

    def __init__(self, stand_ins: dict[str, str], token_start: re.Pattern[str]) -> None:
        self.stand_ins = stand_ins
        self._token_start = token_start

    def hide_tokens(self, data: Any) -> Any:
        """Hide the first character of each whole control token."""
        return _map_text(data, lambda text: self._token_start.sub(lambda m: self.stand_ins[m[0]], text))

    def hide_edges(self, data: Any) -> Any:
        """Hide every such character, so that no control token can be put together from pieces either."""
        return _map_text(data, lambda text: _swap(text, self.stand_ins))

    def restore(self, text: str) -> str:
        return _swap(text, {stand_in: edge for edge, stand_in in self.stand_ins.items()})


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
