"""Finding the template that a job's `chat_template` names."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

from fasttok._base.text import marked_encoding
from fasttok._chat.options import ChatOptions
from fasttok._spec.config import choose_template, named_templates


def with_template_source(options: ChatOptions, templates: Mapping[str, str]) -> ChatOptions:
    """Put a template's source in the place of its file, and make sure that the job has a template."""
    asked = options.chat_template
    if asked is None:
        try:
            choose_template(templates, None, has_tools=False)
        except ValueError as error:
            raise ValueError(
                f"{error} (--chat-template), or put a chat_template.jinja in its folder"
            ) from None
    if asked is None or asked in templates or _is_source(asked):
        return options
    if not Path(asked).exists():
        raise ValueError(
            f"the chat template {asked!r} is no file, nor one of the tokenizer's: {sorted(templates)}"
        )
    data = Path(asked).read_bytes()
    try:
        source = data.decode(marked_encoding(data))
        if asked.endswith(".json"):  # tokenizer_config.json, or chat_template.json
            source = choose_template(
                named_templates(dict(json.loads(source)).get("chat_template")), None, False
            )
        if not _is_source(source):
            raise ValueError("it holds no Jinja")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{asked}: this is no chat template: {error}") from None
    return options._replace(chat_template=source)


def _is_source(text: str) -> bool:
    return "{{" in text or "{%" in text
