"""Which characters of a rendered conversation the assistant wrote.

A turn is what the template wrote for an assistant message, less the generation prompt at its start, up to
the end-of-turn token. Positions come from the full rendering itself: many templates rewrite earlier turns,
so the lengths of rendered prefixes would point to the wrong text.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fasttok._chat.template import Message, Rendering, Span

# Renders messages, with or without the generation prompt.
Render = Callable[[Sequence[Message], bool], Rendering]

MAX_UNTRACED_MESSAGES = 500  # each costs two more renderings
ASSISTANT_ROLES = ("assistant", "model")
_TAG_OR_WORD = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|\w+|.", re.DOTALL)


class Endings(NamedTuple):
    """The tokens that can end a turn."""

    special: tuple[str, ...]
    added: tuple[str, ...]


def assistant_spans(
    messages: Sequence[Message],
    full: Rendering,
    render: Render,
    endings: Endings,
    has_prompt: bool,
    prompts: dict[str, str],
) -> list[tuple[int, Span]]:
    """Return the spans of the assistant's messages, each with its number. A tool's answer splits a turn.

    `prompts` has the generation prompt by the role that comes before it. Those that it lacks are added.
    """
    found = []
    for number, message in enumerate(messages):
        if message["role"] not in ASSISTANT_ROLES:
            continue
        if "tool_responses" in message:
            raise _ambiguous(f"message {number} holds both the assistant's text and a tool's")
        if number in full.turns:
            spans = list(full.turns[number])
            before = str(messages[number - 1]["role"]) if number else ""
            if before not in prompts:
                prompts[before] = _generation_prompt(messages[:number], full, spans[0][0], render)
            start, end = spans[0]
            spans[0] = start + _shared_length(prompts[before], full.text[start:end]), end
            start, end = spans[-1]
            if has_prompt and end == len(full.text) and full.text.endswith(prompts[before], start):
                spans[-1] = start, end - len(prompts[before])  # the template wrote it inside its loop
        elif message.get("content") or message.get("tool_calls"):
            spans = [_span_between_prefixes(messages, number, full.text, render)]
        else:
            continue
        start, end = spans[-1]
        spans[-1] = start, _end_of_turn(full.text, start, end, endings)
        found += [(number, span) for span in spans if span[0] < span[1]]
    return found


def numbered_blocks(messages: Sequence[Message], full: Rendering) -> list[tuple[int, Span]]:
    """Return the template's own generation blocks, each with the number of its message."""
    numbers = [number for number, _ in full.generation_blocks if number is not None]
    if len(numbers) < len(full.generation_blocks):  # No loop over the messages wrote them, so go by order.
        numbers = [number for number, message in enumerate(messages) if message["role"] in ASSISTANT_ROLES]
    if len(numbers) != len(full.generation_blocks):
        raise ValueError(
            "only some turns are to be learned, but no generation block can be traced to its turn"
        )
    return [(number, span) for number, (_, span) in zip(numbers, full.generation_blocks, strict=True)]


def _ambiguous(reason: str) -> ValueError:
    return ValueError(
        f"the assistant mask is ambiguous: {reason}; "
        "put {% generation %} and {% endgeneration %} around the assistant's text in the template"
    )


def _span_between_prefixes(messages: Sequence[Message], number: int, text: str, render: Render) -> Span:
    """Serve a template that loops over copies of the messages, provided that it rewrites nothing."""
    if 0 < number < MAX_UNTRACED_MESSAGES:
        before, through = render(messages[:number], True).text, render(messages[: number + 1], False).text
        if text.startswith(through) and through.startswith(before) and through != before:
            return len(before), len(through)
    raise _ambiguous(f"no text can be traced to message {number}")


def _generation_prompt(earlier: Sequence[Message], full: Rendering, turn_start: int, render: Render) -> str:
    """Return what a model is given, after the text of the `earlier` messages, before it writes this turn."""
    if earlier:
        prompted = render(earlier, True)
        if prompted.text.startswith(full.text[:turn_start]):
            return prompted.text[turn_start:]
        # The history was rewritten, so go from the last message that both renderings show alike.
        last = len(earlier) - 1
        if last in prompted.turns and last in full.turns:
            shown = full.text[full.turns[last][0][0] : turn_start]
            if prompted.text.startswith(shown, start := prompted.turns[last][0][0]):
                return prompted.text[start + len(shown) :]
    messages = earlier or [{"role": "user", "content": "?"}]
    prompted_text, bare_text = render(messages, True).text, render(messages, False).text
    return prompted_text[_shared_length(prompted_text, bare_text) :]


def _shared_length(prompt: str, text: str) -> int:
    """Count what both start with, in whole tags and words: "<think>" and "<tool>" share nothing."""
    if text.startswith(prompt):
        return len(prompt)
    n_common = len(os.path.commonprefix([prompt, text[: len(prompt)]]))  # noqa: RUF071
    return next(found.start() for found in _TAG_OR_WORD.finditer(prompt) if found.end() > n_common)


def _end_of_turn(text: str, start: int, end: int, endings: Endings) -> int:
    """Move a turn's end to just after the token at which a model would stop."""
    stripped = start + len(text[start:end].rstrip())
    if text.endswith(endings.special, start, stripped):
        return stripped
    # Some templates close a turn later, and some end it only with the next speaker's token.
    following = end + len(gap := text[end : end + 8]) - len(gap.lstrip())
    if text.startswith(endings.special, following):
        return following + max(len(token) for token in endings.special if text.startswith(token, following))
    return stripped if text.endswith(endings.added, start, stripped) else end
