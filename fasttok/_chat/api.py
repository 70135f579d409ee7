"""The two ways in: `apply_chat_template`, and ids with masks for a corpus."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fasttok._base.ragged import RaggedIds
from fasttok._chat.encoding import ConversationError, mask_of, trace_conversations
from fasttok._chat.messages import read_tools
from fasttok._chat.renderer import Chat, Rendered
from fasttok._chat.template import compile_template
from fasttok._model_inputs.batch_encoding import BatchEncoding
from fasttok._model_inputs.tokens import Texts

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer


def encode_conversations(
    tok: Tokenizer,
    conversations: Sequence[Any],
    *,
    tools: Sequence[Any] | None = None,
    chat_template: str | None = None,
    now: datetime | None = None,
    protect: bool = True,
    threads: int | None = None,
) -> tuple[RaggedIds, NDArray[np.uint8]]:
    """Return the ids of conversations, and one mask byte per id. `tools` has an entry per conversation."""
    chats: dict[str, Chat] = {}
    rows = []
    for row, conversation in enumerate(conversations):
        own_tools = None if tools is None else tools[row]
        source = tok.get_chat_template(chat_template, own_tools)
        if source not in chats:
            chats[source] = _chat(tok, source, now=now, protect=protect, wants_mask=True)
        try:
            rows.append(chats[source].render(conversation, _tools_for(chats[source], own_tools)))
        except (TypeError, ValueError) as error:
            raise ConversationError(row, str(error)) from error
    trace = trace_conversations(tok._pipeline, rows, threads)
    return RaggedIds(trace.ids, trace.bounds), mask_of(trace, rows)


def apply_template(
    tok: Tokenizer,
    conversation: Any,
    tools: Any,
    source: str,
    call: Mapping[str, Any] | None,
    **settings: Any,
) -> str | list[str] | BatchEncoding:
    """Render one conversation or a batch; and unless `call` is None, encode it with those keywords."""
    chat = _chat(tok, source, **settings)
    if chat.continue_final_message and (chat.add_generation_prompt or chat.wants_mask):
        raise ValueError(
            "continue_final_message goes with neither add_generation_prompt nor an assistant mask"
        )
    if idle := sorted(chat.variables.keys() - chat.template.names):
        warnings.warn(f"the chat template does not use {', '.join(idle)}", stacklevel=3)
    schemas = _tools_for(chat, tools)
    first = conversation[0] if isinstance(conversation, list | tuple) and conversation else None
    is_batch = isinstance(first, list | tuple) or hasattr(first, "messages")
    rows = []
    for row, messages in enumerate(conversation if is_batch else [conversation]):
        try:
            rows.append(chat.render(messages, schemas))
        except (TypeError, ValueError) as error:
            if is_batch:
                error.args = (f"conversation {row}: {error}",)
            raise
    if call is None:
        return [row.text for row in rows] if is_batch else rows[0].text
    return _encode(tok, chat, rows, is_batch, call)


def _chat(tok: Tokenizer, source: str, **settings: Any) -> Chat:
    control_tokens = tuple(map(str, tok._config.passed_on.get("chat_control_tokens") or ()))
    return Chat(
        tok._pipeline, compile_template(source), tok._config.special_tokens, control_tokens, **settings
    )


def _tools_for(chat: Chat, tools: Any) -> list[Any] | None:
    schemas = read_tools(tools)
    if schemas and "tools" not in chat.template.names:
        warnings.warn("the chat template does not use tools, so the model will not see them", stacklevel=4)
    return schemas


def _encode(
    tok: Tokenizer, chat: Chat, rows: list[Rendered], is_batch: bool, call: Mapping[str, Any]
) -> BatchEncoding:
    options = tok._options(add_special_tokens=False, **call)
    if (chat.protect or chat.wants_mask) and options.split_special:
        raise ValueError("split_special_tokens would turn the template's own markers into text")
    trace = trace_conversations(chat.pipeline, rows) if chat.protect or chat.wants_mask else None
    texts = Texts([row.text for row in rows], is_batch=is_batch)
    batch = tok._inputs().batch_of(texts, trace, options)
    if trace is None or not chat.wants_mask:
        return batch.inputs()
    mask = mask_of(trace, rows)
    if options.truncation and (row := batch.first_sample_without(mask)) is not None:
        raise ConversationError(
            row, "the assistant mask is empty: truncation leaves none of the assistant's text"
        )
    return batch.inputs(assistant_masks=mask)
