"""From a record to its rendered text, with one rendering for each conversation if that is safe.

It is safe if no message can have made a control token: none spells one or ends in the beginning of one, and
the ids hold just as many as the probe's did. The first is known here, and the second after encoding.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import msgspec

from fasttok._chat import notes
from fasttok._chat.control_tokens import Given
from fasttok._chat.fitting import Fitter
from fasttok._chat.options import RESERVED_VARIABLES, ChatOptions
from fasttok._chat.outline import Outliner
from fasttok._chat.records import Example, read_tool_list
from fasttok._chat.renderer import Learned, Rendered, Renderer, Settings
from fasttok._chat.sandbox import Printed
from fasttok._chat.template import Message
from fasttok._chat.turns import ASSISTANT_ROLES
from fasttok._pipeline.encoding import Pipeline
from fasttok._spec.config import Config, choose_template

MAX_CACHED = 256  # sets of variables, and lists of tools

Value = TypeVar("Value")


class Draft(NamedTuple):
    """A rendered conversation, and what it takes to render it again."""

    rendered: Rendered
    n_control_tokens: int | None  # that its ids should hold, if it was rendered without a shield
    renderer: Renderer
    messages: list[Message]
    tools: list[Any] | None
    learned: Learned


class _Setup(NamedTuple):
    """What many records share: a template with its variables, and tools."""

    fitter: Fitter
    tools: list[Any] | None
    printed: Printed
    n_suspects: int


class Drafter:
    def __init__(self, pipeline: Pipeline, config: Config, options: ChatOptions, protects: bool) -> None:
        self._pipeline, self._config, self._options = pipeline, config, options
        now = datetime.fromisoformat(options.chat_date)
        self._settings = Settings(now=now, protect=protects, wants_mask=True, trusts_own_tags=True)
        self._fitters: dict[tuple[str, bytes], Fitter] = {}
        self._setups: dict[bytes, _Setup] = {}
        self._usual = self._set_up({}, None)  # A broken template fails before any work.

    @property
    def idle_variables(self) -> list[str]:
        """Those of the job's variables that its template does not use."""
        return sorted(set(self._options.chat_var or ()) - self._usual.fitter.renderer.template.names)

    def draft(self, example: Example, counted: set[str]) -> list[Draft]:
        """Render a record's conversation, or the two of a pair. Notes on it are added to `counted`."""
        setup = self._usual
        if example.tools or example.variables:
            key = msgspec.json.encode([example.variables, example.tools])
            setup = self._setups.get(key) or _keep(
                self._setups, key, self._set_up(example.variables, example.tools)
            )
            if not setup.fitter.renderer.template.names.issuperset(example.variables):
                counted.add(notes.IDLE_VARIABLES)
        counted.update(notes.UNREAD[name] for name in example.unread)
        return [self._draft(example, answer, setup, counted) for answer in example.answers]

    def _set_up(self, own: Mapping[str, Any], given_tools: Any) -> _Setup:
        if reserved := sorted(RESERVED_VARIABLES.intersection(own)):
            raise ValueError(f"chat_template_kwargs cannot set {reserved[0]}")
        variables = {**(self._options.chat_var or {}), **own}
        given_tools = given_tools or variables.get("tools")
        tools = read_tool_list(given_tools) if given_tools else None
        source = choose_template(self._config.chat_templates, self._options.chat_template, tools is not None)
        key = source, msgspec.json.encode(variables)
        if (fitter := self._fitters.get(key)) is None:
            renderer = Renderer(
                self._pipeline, self._config, source, self._settings._replace(variables=variables)
            )
            fitter = _keep(self._fitters, key, Fitter(renderer))
        lasting = (
            [tools, *tools, *(tool["function"] for tool in tools if "function" in tool)] if tools else []
        )
        n_suspects = fitter.renderer.control.count_suspects(msgspec.json.encode([variables, tools]))
        return _Setup(fitter, tools, {id(value): {} for value in lasting}, n_suspects)

    def _draft(self, example: Example, answer: list[Message], setup: _Setup, counted: set[str]) -> Draft:
        fitter, tools, printed, n_suspects = setup
        renderer, messages = fitter.renderer, example.prompt + answer
        control = renderer.control
        outliner = Outliner(control.tag, renderer.template.words)
        fit = fitter.fit(outliner.outline(messages), None if tools is None else len(tools))
        if fit.fault:
            raise ValueError(fit.fault)
        messages = fit.apply(messages)
        learned = self._learned(messages, len(messages) - len(answer), is_pair=len(example.answers) == 2)
        if self._settings.protect and (
            n_suspects + control.count_suspects(msgspec.json.encode(messages))
            > len([tag for tag in outliner.tags if tag in control.own_tags])
        ):
            rendered = renderer.render(messages, tools, learned)
        else:
            given = Given(messages, {**renderer.variables, "tools": tools})
            rendered = renderer.write(given, learned, "", dict(fit.prompts), printed)
        counted.update(fit.notes)
        # The probe cannot show what a template does only to certain texts.
        for index, text in enumerate(outliner.texts):
            if index not in fit.dropped and not _is_written(text.strip(), rendered.text):
                counted.add(notes.CHANGED_TEXT)
        for markup in control.plain_markup:
            if any(markup in text for text in outliner.texts):
                counted.add(notes.PLAIN_MARKUP)
        return Draft(rendered, fit.n_control_tokens, renderer, messages, tools, learned)

    def _learned(self, messages: list[Message], n_prompt: int, is_pair: bool) -> Learned:
        train_on = self._options.train_on
        if train_on == "all":
            if is_pair:
                raise ValueError("the record is a preference pair, to which --train-on all does not apply")
            return ()
        turns = [number for number, message in enumerate(messages) if message["role"] in ASSISTANT_ROLES]
        learned = [number for number in turns if number >= n_prompt and messages[number].get("weight", 1)]
        if turns and not learned:
            raise ValueError(
                "the assistant mask is empty: each assistant turn has weight 0, or is in the prompt"
            )
        learned = learned[-1:] if train_on == "last" and not is_pair else learned
        return None if learned == turns else tuple(learned)


def _is_written(text: str, output: str) -> bool:
    return text in output or any(
        json.dumps(text, ensure_ascii=only)[1:-1] in output for only in (False, True)
    )


def _keep(cache: dict[Any, Value], key: Any, value: Value) -> Value:
    if len(cache) >= MAX_CACHED:
        cache.clear()
    cache[key] = value
    return value
