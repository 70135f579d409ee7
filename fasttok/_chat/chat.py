"""From conversations to text, tokens and assistant masks."""

from __future__ import annotations

import bisect
import itertools
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._chat.markers import Markers
from fasttok._chat.messages import REASONING_FIELDS, plain, read_messages
from fasttok._chat.template import ChatTemplate, Message, Rendering, Span
from fasttok._chat.turns import ASSISTANT_ROLES, Endings, assistant_turns
from fasttok._core._utf8 import describe_surrogate
from fasttok._pipeline import Pipeline, Trace

_CONTINUE_HERE = "CONTINUE_FINAL_MESSAGE_TAG "  # Some published templates know this very text.
_MARKERS: weakref.WeakKeyDictionary[Pipeline, dict[tuple[str, ...], Markers]] = weakref.WeakKeyDictionary()


class ConversationError(ValueError):
    """Conversation number `row` of a batch cannot be encoded, for a `reason`."""

    def __init__(self, row: int, reason: str) -> None:
        super().__init__(row, reason)
        self.row, self.reason = row, reason

    def __str__(self) -> str:
        return f"conversation {self.row}: {self.reason}"


class Rendered(NamedTuple):
    text: str
    spans: list[Span]  # what the assistant wrote, if that was asked for
    # With protection: `text` with the caller's part of it changed so as to spell no marker.
    shielded_text: str
    markers: Markers | None


@dataclass(frozen=True)
class Chat:
    """One template and the settings of one call."""

    pipeline: Pipeline
    template: ChatTemplate
    special_tokens: Mapping[str, str]
    control_tokens: tuple[str, ...]  # markers that the config names
    variables: Mapping[str, Any] = field(default_factory=dict)
    add_generation_prompt: bool = False
    continue_final_message: bool | str = False
    now: datetime | None = None
    protect: bool = False
    wants_mask: bool = False
    last_turn_only: bool = False

    @cached_property
    def _markers(self) -> Markers:
        known = _MARKERS.setdefault(self.pipeline, {})
        key = self.template.source, *self.special_tokens.values(), *self.control_tokens
        if (markers := known.get(key)) is None:
            if len(known) >= 16:
                known.clear()
            markers = known[key] = Markers(self.pipeline.spec, self.template, key[1:])
        return markers

    @cached_property
    def _endings(self) -> Endings:
        added = [token for _, token in self.pipeline.spec.added_tokens if not token.content.isspace()]
        special = [token.content for token in added if token.special]
        special += [token for role, token in self.special_tokens.items() if role == "eos_token"]
        return Endings(tuple(special), tuple(token.content for token in added))

    def render(self, conversation: Any, tools: list[Any] | None) -> Rendered:
        data = read_messages(conversation), {"documents": None, **plain(self.variables), "tools": tools}
        shield = self._markers.shield_for(data) if self.protect else None
        if shield is None:
            text, spans = self._render(data, "")
            return Rendered(text, spans, text, self._markers if self.protect else None)
        stand_ins = "".join(shield.stand_ins.values())
        shielded, spans = self._render(shield.hide_markers(data), stand_ins)
        text = shield.restore(shielded)
        # The first rendering has the right text, since the template saw all but whole markers.
        # The second has the right markers, since it saw no piece of one.
        strict = self._render(shield.hide_edges(data), stand_ins, wants_mask=False)[0]
        if shield.restore(strict) == text:
            shielded = strict
        elif self._markers.find(strict) != self._markers.find(shielded):
            raise ValueError(
                "the template turns a message's text into a marker, so the two cannot be kept apart"
            )
        return Rendered(text, spans, shielded, self._markers)

    def _render(
        self, data: tuple[list[Message], dict[str, Any]], stand_ins: str, wants_mask: bool = True
    ) -> tuple[str, list[Span]]:
        messages, variables = data

        def render(messages: Sequence[Message], with_prompt: bool) -> Rendering:
            context = {**self.special_tokens, **variables, "add_generation_prompt": with_prompt}
            return self.template.render(messages, context, self.now, stand_ins)

        if self.continue_final_message:
            continued = _mark_end(messages[-1], self.continue_final_message)
            return _cut_at_mark(render(messages, False).text, continued), []
        full = render(messages, self.add_generation_prompt)
        if not (self.wants_mask and wants_mask):
            return full.text, []
        if self.template.marks_generation:
            turns = _group_blocks(full)
        else:
            turns = assistant_turns(messages, full, render, self._endings, self.add_generation_prompt)
        spans = [span for turn in (turns[-1:] if self.last_turn_only else turns) for span in turn]
        if not spans:
            has_turn = any(message["role"] in ASSISTANT_ROLES for message in messages)
            cause = (
                "the template writes no assistant text" if has_turn else "no message has the role 'assistant'"
            )
            raise ValueError(f"the assistant mask is empty: {cause}")
        return full.text, sorted(spans)


def _group_blocks(full: Rendering) -> list[list[Span]]:
    """Bring together the ``{% generation %}`` blocks that were written for one message."""
    starts = sorted(spans[0][0] for spans in full.turns.values())
    turns: dict[int, list[Span]] = {}
    for number, block in enumerate(full.generation_blocks):
        turns.setdefault(bisect.bisect(starts, block[0]) if starts else number, []).append(block)
    return list(turns.values())


def _mark_end(message: Message, continued: bool | str) -> str:
    """Put a mark after the text that a model is to continue, and return that text."""
    name = continued if isinstance(continued, str) else "content"
    value = message.get(name)
    if isinstance(value, str):
        for alias in REASONING_FIELDS if name in REASONING_FIELDS else [name]:
            if message.get(alias) == value:
                message[alias] = value + _CONTINUE_HERE
        return value
    for part in reversed(value) if isinstance(value, list | tuple) else ():
        if isinstance(part, dict) and isinstance(text := part.get("text"), str):
            part["text"] += _CONTINUE_HERE
            return text
    raise ValueError(f"continue_final_message is set, but the last message has no text in {name!r}")


def _cut_at_mark(text: str, continued: str) -> str:
    position = text.rfind(_CONTINUE_HERE.strip())
    if position < 0 or continued.strip() not in text:
        raise ValueError("continue_final_message is set, but the template drops or changes the last message")
    # If the mark lost its space, the template trims its messages.
    return text[:position] if text.startswith(_CONTINUE_HERE, position) else text[:position].rstrip()


def trace_conversations(pipeline: Pipeline, rows: Sequence[Rendered], threads: int | None = None) -> Trace:
    """Encode rendered conversations, those that need protection one by one."""
    for number, row in enumerate(rows):
        try:
            row.text.isascii() or row.text.encode()
        except UnicodeEncodeError as error:
            raise ConversationError(number, describe_surrogate(row.text, error.start)) from None
    trace = pipeline.trace_rows([row.text for row in rows], threads=threads)
    counts: dict[Markers, list[int]] = {}
    replaced = {}
    for number, (text, _, shielded, markers) in enumerate(rows):
        if markers is None:
            continue
        if markers not in counts:
            counts[markers] = markers.count_in_rows(trace)
        # The count also catches text that only the normalizer turns into a marker.
        is_spelled = shielded != text and markers.find(shielded) != markers.find(text)
        if is_spelled or counts[markers][number] > markers.count_expected(shielded):
            try:
                replaced[number] = markers.encode_apart(text, shielded)
            except ValueError as error:
                raise ConversationError(number, str(error)) from None
    return _splice(trace, replaced) if replaced else trace


def _splice(trace: Trace, replaced: dict[int, Trace]) -> Trace:
    """Put other tokens in the place of some rows."""
    lengths = np.diff(trace.bounds)
    is_kept = np.ones(len(lengths), bool)
    is_kept[list(replaced)] = False
    old = np.flatnonzero(np.repeat(is_kept, lengths))
    lengths[list(replaced)] = [len(row.ids) for row in replaced.values()]
    bounds = np.concatenate([[0], np.cumsum(lengths)])
    kept = np.repeat(is_kept, lengths)
    columns = {}
    for name in ("ids", "offsets", "word_ids"):
        values = getattr(trace, name)
        columns[name] = column = np.empty((len(kept), *values.shape[1:]), values.dtype)
        column[kept] = values[old]
        column[~kept] = np.concatenate([getattr(row, name) for row in replaced.values()])
    moved = np.full(len(trace.ids), -1)
    moved[old] = np.flatnonzero(kept)
    surfaces = {int(moved[index]): text for index, text in trace.surfaces.items() if moved[index] >= 0}
    for number, row in replaced.items():
        surfaces |= {int(bounds[number]) + index: text for index, text in row.surfaces.items()}
    return Trace(bounds=bounds, surfaces=surfaces, **columns)


def mask_of(trace: Trace, rows: Sequence[Rendered]) -> NDArray[np.uint8]:
    """Flag each token that overlaps one of its conversation's spans."""
    shifts = [0, *itertools.accumulate(len(row.text) + 1 for row in rows)]
    spans = [(shift + a, shift + b) for shift, row in zip(shifts, rows, strict=False) for a, b in row.spans]
    starts, ends = np.array([*spans, (shifts[-1], shifts[-1] + 1)]).T
    offsets = trace.offsets + np.repeat(np.array(shifts[:-1], np.int64), np.diff(trace.bounds))[:, None]
    # A marker may swallow the whitespace beside it, as Phi-3's do. That does not put it in a turn.
    joined = " ".join(row.text for row in rows) if trace.surfaces else ""
    for index in trace.surfaces:
        text = joined[slice(*offsets[index])]
        if text.strip():
            offsets[index] += len(text) - len(text.lstrip()), len(text.rstrip()) - len(text)
    mask: NDArray[np.bool_] = starts[np.searchsorted(ends, offsets[:, 0], side="right")] < offsets[:, 1]
    n_flagged = np.diff(np.searchsorted(np.flatnonzero(mask), trace.bounds))
    if not n_flagged.all():
        raise ConversationError(
            int(n_flagged.argmin()), "the assistant mask is empty: its text gives no token"
        )
    return mask.view(np.uint8)
