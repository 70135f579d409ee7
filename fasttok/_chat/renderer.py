"""From a conversation to its text, and the spans of it that the assistant wrote."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from fasttok._base.lazy import cached_property
from fasttok._chat.control_tokens import ControlTokens, Given
from fasttok._chat.messages import REASONING_FIELDS, plain
from fasttok._chat.sandbox import Printed
from fasttok._chat.template import Message, Rendering, Span, compile_template
from fasttok._chat.turns import ASSISTANT_ROLES, Endings, assistant_spans, numbered_blocks
from fasttok._pipeline.encoding import Pipeline
from fasttok._spec.config import Config

_CONTINUE_HERE = "CONTINUE_FINAL_MESSAGE_TAG "  # Some published templates know this very text.
_KNOWN: WeakKeyDictionary[Pipeline, dict[tuple[str, ...], ControlTokens]] = WeakKeyDictionary()

# The numbers of the messages that the mask is to hold. None is all of the assistant's.
Learned = tuple[int, ...] | None


class Rendered(NamedTuple):
    text: str
    spans: list[Span]  # what the assistant wrote, if that was asked for
    turns: dict[int, list[Span]]  # what the template wrote for each message
    # With protection: `text` with the caller's part of it changed so as to spell no control token.
    shielded_text: str
    control: ControlTokens | None = None
    spells_control: bool = False  # whether a message holds a whole control token that is to stay text


class Settings(NamedTuple):
    """What one call asks of a template."""

    variables: Mapping[str, Any] = {}
    documents: Iterable[Mapping[str, Any]] | None = None
    add_generation_prompt: bool = False
    continue_final_message: bool | str = False
    now: datetime | None = None
    protect: bool | None = None  # whether a message's text is kept from becoming a control token
    wants_mask: bool = False
    trusts_own_tags: bool = False  # whether the assistant's own <think> and its like are spared by `protect`


class Renderer:
    """One template and the settings of one call."""

    def __init__(self, pipeline: Pipeline, config: Config, source: str, settings: Settings) -> None:
        self.pipeline, self.config, self.settings = pipeline, config, settings
        self.template = compile_template(source)
        documents = None if settings.documents is None else list(settings.documents)
        self.variables = plain({"documents": documents, **settings.variables})

    @cached_property
    def control(self) -> ControlTokens:
        known = _KNOWN.setdefault(self.pipeline, {})
        named = map(str, self.config.passed_on.get("chat_control_tokens") or ())
        key = self.template.source, *self.config.special_tokens.values(), *named
        if (control := known.get(key)) is None:
            if len(known) >= 16:
                known.clear()
            control = known[key] = ControlTokens(self.pipeline.spec, self.template, key[1:])
        return control

    @cached_property
    def prompting(self) -> Renderer:
        """The renderer of what a model is given before it answers."""
        settings = self.settings._replace(add_generation_prompt=True, wants_mask=False)
        return Renderer(self.pipeline, self.config, self.template.source, settings)

    @cached_property
    def _endings(self) -> Endings:
        added = [token for _, token in self.pipeline.spec.added_tokens if not token.content.isspace()]
        special = [token.content for token in added if token.special]
        special += [token for role, token in self.config.special_tokens.items() if role == "eos_token"]
        return Endings(tuple(special), tuple(token.content for token in added))

    def render(self, messages: list[Message], tools: list[Any] | None, learned: Learned = None) -> Rendered:
        """Render a conversation, and if the settings say so, keep its text apart from the control tokens."""
        given = Given(messages, {**self.variables, "tools": tools})
        control = self.control if self.settings.protect else None
        shield = control.shield_for(given, self.settings.trusts_own_tags) if control else None
        if shield is None:
            return self.write(given, learned)._replace(control=control)
        stand_ins = "".join(shield.stand_ins.values())
        first = self.write(hidden := shield.hide_tokens(given), learned, stand_ins)
        text = shield.restore(shielded := first.text)
        # The first rendering has the right text, since the template saw all but whole control tokens.
        # The second has the right control tokens, since it saw no part of one.
        strict = self.write(shield.hide_edges(given), (), stand_ins).text
        if shield.restore(strict) == text:
            shielded = strict
        elif self.control.find(strict) != self.control.find(shielded):
            raise ValueError(
                "the template turns a message's text into a control token; they cannot be kept apart"
            )
        return Rendered(text, first.spans, first.turns, shielded, control, hidden != given)

    def write(
        self,
        given: Given,
        learned: Learned = None,
        stand_ins: str = "",
        prompts: dict[str, str] | None = None,
        printed: Printed | None = None,
    ) -> Rendered:
        """Render a conversation as it is. `prompts` and `printed` hold what is known from earlier ones."""
        settings, (messages, variables) = self.settings, given

        def render(messages: Sequence[Message], with_prompt: bool) -> Rendering:
            context = {**self.config.special_tokens, **variables, "add_generation_prompt": with_prompt}
            return self.template.render(messages, context, settings.now, stand_ins, printed or {})

        if settings.continue_final_message:
            continued = _mark_end(messages[-1], settings.continue_final_message)
            text = _cut_at_mark(render(messages, False).text, continued)
            return Rendered(text, [], {}, text)
        full = render(messages, settings.add_generation_prompt)
        if not settings.wants_mask or learned == ():
            return Rendered(full.text, [], full.turns, full.text)
        found: Sequence[tuple[int | None, Span]] = full.generation_blocks
        if not self.template.marks_generation:
            prompts = {} if prompts is None else prompts
            found = assistant_spans(
                messages, full, render, self._endings, settings.add_generation_prompt, prompts
            )
        elif learned is not None:
            found = numbered_blocks(messages, full)
        spans = [span for number, span in found if learned is None or number in learned]
        if not spans:
            has_turn = any(message["role"] in ASSISTANT_ROLES for message in messages)
            cause = (
                "the template writes no assistant text" if has_turn else "no message has the role 'assistant'"
            )
            raise ValueError(f"the assistant mask is empty: {cause}")
        return Rendered(full.text, sorted(spans), full.turns, full.text)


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
