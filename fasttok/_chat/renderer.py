"""From a conversation to its text, and the spans of it that the assistant wrote."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from fasttok._base.lazy import cached_property
from fasttok._chat.control_tokens import ControlTokens
from fasttok._chat.messages import REASONING_FIELDS, plain, read_messages
from fasttok._chat.template import Message, Rendering, Span, compile_template
from fasttok._chat.turns import ASSISTANT_ROLES, Endings, assistant_spans
from fasttok._pipeline.encoding import Pipeline
from fasttok._spec.config import Config

_CONTINUE_HERE = "CONTINUE_FINAL_MESSAGE_TAG "  # Some published templates know this very text.
_KNOWN: WeakKeyDictionary[Pipeline, dict[tuple[str, ...], ControlTokens]] = WeakKeyDictionary()


class Rendered(NamedTuple):
    text: str
    spans: list[Span]  # what the assistant wrote, if that was asked for
    # With protection: `text` with the caller's part of it changed so as to spell no control token.
    shielded_text: str
    control: ControlTokens | None


class Settings(NamedTuple):
    """What one call asks of a template."""

    variables: Mapping[str, Any] = {}
    documents: Iterable[Mapping[str, Any]] | None = None
    add_generation_prompt: bool = False
    continue_final_message: bool | str = False
    now: datetime | None = None
    protect: bool | None = None  # whether a message's text is kept from becoming a control token
    wants_mask: bool = False


class Renderer:
    """One template and the settings of one call."""

    def __init__(self, pipeline: Pipeline, config: Config, source: str, settings: Settings) -> None:
        self.pipeline, self.config, self.settings = pipeline, config, settings
        self.template = compile_template(source)
        documents = None if settings.documents is None else list(settings.documents)
        self.variables = plain({"documents": documents, **settings.variables})

    @cached_property
    def _control(self) -> ControlTokens:
        known = _KNOWN.setdefault(self.pipeline, {})
        named = map(str, self.config.passed_on.get("chat_control_tokens") or ())
        key = self.template.source, *self.config.special_tokens.values(), *named
        if (control := known.get(key)) is None:
            if len(known) >= 16:
                known.clear()
            control = known[key] = ControlTokens(self.pipeline.spec, self.template, key[1:])
        return control

    @cached_property
    def _endings(self) -> Endings:
        added = [token for _, token in self.pipeline.spec.added_tokens if not token.content.isspace()]
        special = [token.content for token in added if token.special]
        special += [token for role, token in self.config.special_tokens.items() if role == "eos_token"]
        return Endings(tuple(special), tuple(token.content for token in added))

    def render(self, conversation: Any, tools: list[Any] | None) -> Rendered:
        data = read_messages(conversation), {**self.variables, "tools": tools}
        shield = self._control.shield_for(data) if self.settings.protect else None
        if shield is None:
            text, spans = self._render(data, "")
            return Rendered(text, spans, text, self._control if self.settings.protect else None)
        stand_ins = "".join(shield.stand_ins.values())
        shielded, spans = self._render(shield.hide_tokens(data), stand_ins)
        text = shield.restore(shielded)
        # The first rendering has the right text, since the template saw all but whole control tokens.
        # The second has the right control tokens, since it saw no piece of one.
        strict = self._render(shield.hide_edges(data), stand_ins, wants_mask=False)[0]
        if shield.restore(strict) == text:
            shielded = strict
        elif self._control.find(strict) != self._control.find(shielded):
            raise ValueError(
                "the template turns a message's text into a control token; they cannot be kept apart"
            )
        return Rendered(text, spans, shielded, self._control)

    def _render(
        self, data: tuple[list[Message], dict[str, Any]], stand_ins: str, wants_mask: bool = True
    ) -> tuple[str, list[Span]]:
        messages, variables = data

        def render(messages: Sequence[Message], with_prompt: bool) -> Rendering:
            context = {**self.config.special_tokens, **variables, "add_generation_prompt": with_prompt}
            return self.template.render(messages, context, self.settings.now, stand_ins)

        if self.settings.continue_final_message:
            continued = _mark_end(messages[-1], self.settings.continue_final_message)
            return _cut_at_mark(render(messages, False).text, continued), []
        full = render(messages, self.settings.add_generation_prompt)
        if not (self.settings.wants_mask and wants_mask):
            return full.text, []
        if self.template.marks_generation:
            spans = full.generation_blocks
        else:
            spans = assistant_spans(
                messages, full, render, self._endings, self.settings.add_generation_prompt
            )
        if not spans:
            has_turn = any(message["role"] in ASSISTANT_ROLES for message in messages)
            cause = (
                "the template writes no assistant text" if has_turn else "no message has the role 'assistant'"
            )
            raise ValueError(f"the assistant mask is empty: {cause}")
        return full.text, sorted(spans)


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
