"""`Tokenizer.apply_chat_template`: conversations as the caller gives them, as in `transformers`."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

from fasttok._chat.encoding import EMPTY_MASK, ConversationError, mask_of, trace_conversations
from fasttok._chat.messages import read_messages, read_tools
from fasttok._chat.renderer import Rendered, Renderer, Settings
from fasttok._model_inputs.batch_encoding import BatchEncoding
from fasttok._model_inputs.maker import InputMaker
from fasttok._model_inputs.tokens import Texts, count_per_row
from fasttok._pipeline.encoding import Pipeline
from fasttok._spec.config import Config, choose_template


def apply_chat_template(
    pipeline: Pipeline,
    config: Config,
    maker: InputMaker,
    conversation: Any,
    tools: Any,
    chat_template: str | None,
    settings: Settings,
    call: Mapping[str, Any] | None,
    return_dict: bool,
) -> Any:
    """Render one conversation or a batch; and unless `call` is None, encode it with those keywords."""
    if settings.protect is None and call is not None:
        settings = settings._replace(protect=config.passed_on.get("sanitize_control_tokens"))
    if settings.wants_mask and (call is None or not return_dict):
        raise ValueError("return_assistant_tokens_mask needs tokenize=True and return_dict=True")
    if settings.protect and call is None:
        raise ValueError(
            "sanitize_control_tokens needs tokenize=True: text cannot tell a token from its spelling"
        )
    if settings.continue_final_message and (settings.add_generation_prompt or settings.wants_mask):
        raise ValueError(
            "continue_final_message goes with neither add_generation_prompt nor an assistant mask"
        )
    source = choose_template(config.chat_templates, chat_template, tools is not None)
    renderer = Renderer(pipeline, config, source, settings)
    given = {name for name, value in renderer.variables.items() if name != "documents" or value is not None}
    if idle := sorted(given - renderer.template.names):
        warnings.warn(f"the chat template does not use {', '.join(idle)}", stacklevel=3)
    schemas = read_tools(tools)
    if schemas and "tools" not in renderer.template.names:
        warnings.warn("the chat template does not use tools, so the model will not see them", stacklevel=3)
    first = conversation[0] if isinstance(conversation, list | tuple) and conversation else None
    is_batch = isinstance(first, list | tuple) or hasattr(first, "messages")
    rows = []
    for row, messages in enumerate(conversation if is_batch else [conversation]):
        try:
            rows.append(renderer.render(read_messages(messages), schemas))
        except (TypeError, ValueError) as error:
            if is_batch:
                error.args = (f"conversation {row}: {error}",)
            raise
    if call is None:
        return [row.text for row in rows] if is_batch else rows[0].text
    inputs = _encode(maker, renderer, rows, is_batch, call)
    return inputs if return_dict else inputs["input_ids"]


def _encode(
    maker: InputMaker, renderer: Renderer, rows: list[Rendered], is_batch: bool, call: Mapping[str, Any]
) -> BatchEncoding:
    settings = renderer.settings
    options = maker.read_options(renderer.config, add_special_tokens=False, **call)
    is_traced = settings.protect or settings.wants_mask
    if is_traced and options.split_special:
        raise ValueError("split_special_tokens would turn the template's own control tokens into text")
    trace = trace_conversations(renderer.pipeline, rows) if is_traced else None
    batch = maker.batch_of(Texts([row.text for row in rows], is_batch=is_batch), trace, options)
    if trace is None or not settings.wants_mask:
        return batch.inputs()
    mask = mask_of(trace, rows)
    if not (n_flagged := count_per_row(mask, trace.bounds)).all():
        raise ConversationError(int(n_flagged.argmin()), EMPTY_MASK)
    if options.truncation and (row := batch.first_sample_without(mask)) is not None:
        raise ConversationError(
            row, "the assistant mask is empty: truncation leaves none of the assistant's text"
        )
    return batch.inputs(assistant_masks=mask)
