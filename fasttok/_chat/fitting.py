"""Fitting conversations to a template, so that it loses nothing unnoticed.

Templates skip a role that they don't know, print a list of parts as Python would, or quote arguments that are
JSON already. A probe shows which. The fewest repairs with which the probe comes out whole then serve every
conversation of its outline, so one that the template writes properly is left as it is. What is still lost
makes the record bad, unless templates drop it on purpose: that is counted.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

from fasttok._base.lazy import cached_property
from fasttok._chat import notes
from fasttok._chat.control_tokens import Given
from fasttok._chat.messages import REASONING_FIELDS
from fasttok._chat.outline import Mark, MessageOutline, Parts, Probe, is_parts, is_text_part
from fasttok._chat.records import USUAL_ROLES, parse_json
from fasttok._chat.renderer import Renderer
from fasttok._chat.template import Message

MAX_CACHED_MESSAGES = 1 << 16  # in the outlines that one template remembers
MAX_TRIALS = 64  # of repairs, for one outline

_OTHER_ROLES = {"developer": "system", "model": "assistant"} | dict.fromkeys(
    ["function", "ipython", "observation"], "tool"
)
_SAYING_FIELDS = frozenset(["content", "tool_calls", *REASONING_FIELDS])
_KNOWN_FIELDS = _SAYING_FIELDS | {"tool_call_id", "id", "name", "weight"}
_QUOTED_TWICE = re.compile(rf'\\"key\\": \\"({Probe.MARK.pattern})')  # a probe's arguments
_PRINTED_PART = re.compile(rf"""['"]text['"]: ?['"](?:<[^<>]*>)*({Probe.MARK.pattern})""")

Repair = Callable[[Message], Message]  # returns a new message, or the same if it has nothing to mend


class Fit(NamedTuple):
    """How the conversations of one outline are to be rendered."""

    repairs: Sequence[Repair] = ()
    folds_system: bool = False
    notes: Sequence[str] = ()
    fault: str | None = None  # why they cannot be
    dropped: frozenset[int] = frozenset()  # which of the outline's texts the template leaves out
    n_control_tokens: int | None = None  # in the output; None if the template refused the probe
    prompts: dict[str, str] = {}  # noqa: RUF012  (the generation prompts, if the probe's hold for all)

    def apply(self, messages: list[Message]) -> list[Message]:
        for repair in self.repairs:
            messages = list(map(repair, messages))
        if self.folds_system:
            system, question, *rest = messages
            return [question | {"content": f"{system['content']}\n\n{question['content']}"}, *rest]
        return messages


class _Trial(NamedTuple):
    fit: Fit
    text: str
    lost: set[Mark]
    faults: list[Mark]  # those of `lost` that no template drops on purpose


class Fitter:
    """Fits conversations to one template with one set of variables."""

    def __init__(self, renderer: Renderer) -> None:
        self.renderer = renderer
        self._words = renderer.template.words
        self._fits: dict[tuple[Any, ...], Fit] = {}
        self._n_cached = 0

    def fit(self, outline: tuple[MessageOutline, ...], n_tools: int | None) -> Fit:
        fit = self._fits.get((outline, n_tools))
        if fit is None:
            if self._n_cached > MAX_CACHED_MESSAGES:
                self._fits, self._n_cached = {}, 0
            fit = self._fits[outline, n_tools] = self._find_fit(outline, Probe(outline, n_tools))
            self._n_cached += len(outline)
        return fit

    @cached_property
    def _reasoning_repairs(self) -> list[Repair]:
        """A template that knows of reasoning may drop it on purpose. Another has no place for it."""
        probe = Probe(("user", ("assistant", ("content", (True,)), ("reasoning_content", (True,)))), None)
        if "reasoning_content" in self._words:
            return []
        for repairs in list[Repair](), [_name_reasoning]:
            if (trial := self._try(probe, Fit(repairs))) and not trial.lost:
                return list(repairs)
        return [_inline_reasoning]

    def _find_fit(self, outline: tuple[MessageOutline, ...], probe: Probe) -> Fit:
        has_reasoning = any(message.get("reasoning_content") for message in probe.messages)
        needed = self._reasoning_repairs if has_reasoning else []
        best = None
        for _, repairs in zip(range(MAX_TRIALS), _choices(probe.messages), strict=False):
            trial = self._try(probe, Fit([*repairs, *needed]))
            if trial and (best is None or len(trial.faults) < len(best.faults)):
                best = trial
                if not best.faults:
                    break
        if best is None:  # The template will say why when it sees the conversation itself.
            return Fit(needed, fault=self._unread(outline))
        if [(mark.message, mark.kind) for mark in best.faults] == [(0, "content")] and _can_fold(best, probe):
            best = self._try(probe, best.fit._replace(folds_system=True)) or best
        texts = [mark for mark in probe.marks if mark.kind in ("content", "reasoning")]
        return best.fit._replace(
            notes=sorted({*self._losses(best, probe), *self._idle_fields(outline), *_oddities(probe)}),
            fault=self._unread(outline) or (_explain(best.faults[0], probe) if best.faults else None),
            dropped=frozenset(index for index, mark in enumerate(texts) if mark in best.lost),
            n_control_tokens=self.renderer.control.count_expected(best.text),
            prompts=self._prompts(self._given(probe, best.fit)),
        )

    def _given(self, probe: Probe, fit: Fit) -> Given:
        return Given(fit.apply(probe.messages), {**self.renderer.variables, "tools": probe.tools})

    def _try(self, probe: Probe, fit: Fit) -> _Trial | None:
        try:
            text = self.renderer.write(given := self._given(probe, fit), learned=()).text
        except ValueError:
            return None
        whole = set(Probe.MARK.findall(text)).difference(_QUOTED_TWICE.findall(text))
        if any(is_parts(message.get("content")) for message in given.messages):
            whole.difference_update(_PRINTED_PART.findall(text))
        lost = {mark for mark in probe.marks if mark.text not in whole}
        with_calls = {mark.message for mark in probe.marks if mark.kind == "tool call" and mark.text in whole}
        faults = [
            mark
            for mark in sorted(lost)
            if mark.kind not in ("reasoning", "name", "tools")
            and not (mark.kind == "content" and mark.message in with_calls and _is_text(fit, probe, mark))
        ]
        return _Trial(fit, text, lost, faults)

    def _prompts(self, given: Given) -> dict[str, str]:
        prompts: dict[str, str] = {}
        if self.renderer.template.has_fixed_prompt:
            with suppress(ValueError):  # The conversation itself will fail likewise.
                self.renderer.write(given, prompts=prompts)
        return prompts

    def _losses(self, trial: _Trial, probe: Probe) -> Iterator[str]:
        for mark in trial.lost:
            if mark.kind == "reasoning":
                yield notes.LAST_REASONING if mark.message == len(probe.messages) - 1 else notes.OLD_REASONING
            elif mark.kind == "name":
                if probe.messages[mark.message]["role"] in ("system", "user", "assistant"):
                    yield notes.IDLE_NAME
            else:
                yield notes.IDLE_TOOLS if mark.kind == "tools" else notes.TEXT_BESIDE_CALLS
        if _inline_reasoning in trial.fit.repairs:
            yield notes.INLINED_REASONING
        if trial.fit.folds_system:
            yield notes.FOLDED_SYSTEM

    def _idle_fields(self, outline: tuple[MessageOutline, ...]) -> Iterator[str]:
        fields = {field for message in outline if not isinstance(message, str) for field, _ in message[1:]}
        if fields - _KNOWN_FIELDS - self._words:
            yield notes.IDLE_FIELD

    def _unread(self, outline: tuple[MessageOutline, ...]) -> str | None:
        """Find what a probe has no mark for: a part that is no text, or text under an unknown name."""
        for number, message in enumerate(outline):
            fields = {} if isinstance(message, str) else dict(message[1:])
            unknown = sorted(fields.keys() - _KNOWN_FIELDS - self._words)
            if unknown and not fields.keys() & _SAYING_FIELDS:
                return f"message {number} has no 'content', and the template does not read {unknown[0]!r:.40}"
            content = fields.get("content")
            for kind, text in content.parts if isinstance(content, Parts) else ():
                if text is None and kind not in self._words:
                    return f"the template does not write the part of type {kind!r:.40} in message {number}"
        return None


def _oddities(probe: Probe) -> Iterator[str]:
    """Note what the template writes well enough, but is more likely a flaw in the data."""
    for message in probe.messages:
        role = message["role"]
        if role not in (*USUAL_ROLES, *_OTHER_ROLES):
            yield notes.ODD_ROLE
        elif role in ("user", "assistant") and not any(map(message.get, _SAYING_FIELDS)):
            yield notes.BLANK


def _is_text(fit: Fit, probe: Probe, mark: Mark) -> bool:
    return isinstance(probe.messages[mark.message]["content"], str) or _join_parts in fit.repairs


def _can_fold(trial: _Trial, probe: Probe) -> bool:
    first_two = trial.fit.apply(probe.messages[:2])
    return [(m["role"], type(m.get("content"))) for m in first_two] == [("system", str), ("user", str)]


def _explain(mark: Mark, probe: Probe) -> str:
    message = probe.messages[mark.message]
    what = {"tool call": "tool calls", "arguments": "tool calls' arguments"}.get(mark.kind, "content")
    return (
        f"the template does not write the {what} of message {mark.message}, "
        f"whose role is {message['role']!r:.40}; choose one that does with --chat-template"
    )


def _choices(messages: list[Message]) -> Iterator[tuple[Repair, ...]]:
    """Yield the sets of repairs that would change something, the smallest first."""
    yield ()
    roles = sorted({message["role"] for message in messages} & _OTHER_ROLES.keys())
    repairs: list[Repair] = [*(partial(_rename_role, role) for role in roles), *_REPAIRS]
    useful = [repair for repair in repairs if any(repair(message) != message for message in messages)]
    for size in range(1, len(useful) + 1):
        yield from combinations(useful, size)


def _rename_role(role: str, message: Message) -> Message:
    return message | {"role": _OTHER_ROLES[role]} if message["role"] == role else message


def _join_parts(message: Message) -> Message:
    content = message.get("content")
    if isinstance(content, list) and is_parts(content) and all(map(is_text_part, content)):
        return message | {"content": "".join(part["text"] for part in content)}
    return message


def _split_into_parts(message: Message) -> Message:
    content = message.get("content")
    return message | {"content": [{"type": "text", "text": content}]} if isinstance(content, str) else message


def _content_as_text(message: Message) -> Message:
    content = message.get("content")
    if content is None:  # Without calls or reasoning it is missing data, and not to be papered over.
        return message | {"content": ""} if message.keys() & {"tool_calls", *REASONING_FIELDS} else message
    if isinstance(content, str) or is_parts(content):
        return message
    return message | {"content": json.dumps(content, ensure_ascii=False)}


def _null_beside_calls(message: Message) -> Message:
    return (
        message | {"content": None} if message.get("tool_calls") and not message.get("content") else message
    )


def _drop_empty_calls(message: Message) -> Message:
    return {field: value for field, value in message.items() if value or field != "tool_calls"}


def _in_calls(change: Callable[[dict[str, Any]], dict[str, Any]], message: Message) -> Message:
    calls = message.get("tool_calls")
    return message | {"tool_calls": list(map(change, calls))} if calls else message


def _wrap_call(call: dict[str, Any]) -> dict[str, Any]:
    """Spell a call as OpenAI does."""
    function = {key: call[key] for key in ("name", "arguments") if key in call}
    return {"type": "function", "function": function} | call


def _in_arguments(change: Callable[[Any], Any], call: dict[str, Any]) -> dict[str, Any]:
    if "function" in call:
        return call | {"function": _in_arguments(change, call["function"])}
    return call | {"arguments": change(call.get("arguments"))}


def _parse_arguments(arguments: Any) -> Any:
    if not isinstance(arguments, str):
        return {} if arguments is None else arguments
    try:
        return parse_json(arguments.strip().encode() or b"{}")
    except ValueError as error:
        raise ValueError(f"the arguments of a tool call: {error}") from None


def _print_arguments(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments or {}, ensure_ascii=False)


def _name_reasoning(message: Message) -> Message:
    return (
        message | {"reasoning": message["reasoning_content"]} if "reasoning_content" in message else message
    )


def _inline_reasoning(message: Message) -> Message:
    if not (reasoning := message.get("reasoning_content")):
        return message
    if not isinstance(reasoning, str):
        raise ValueError("the reasoning of a message must be a string")
    thought, content = f"<think>\n{reasoning.strip()}\n</think>\n\n", message.get("content", "")
    inlined = [{"type": "text", "text": thought}, *content] if is_parts(content) else f"{thought}{content}"
    return {field: value for field, value in message.items() if field not in REASONING_FIELDS} | {
        "content": inlined
    }


_REPAIRS: list[Repair] = [
    _join_parts,
    partial(_in_calls, partial(_in_arguments, _parse_arguments)),
    _content_as_text,
    _null_beside_calls,
    _drop_empty_calls,
    partial(_in_calls, _wrap_call),
    partial(_in_calls, partial(_in_arguments, _print_arguments)),
    _split_into_parts,
]
