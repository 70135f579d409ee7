"""Conversations to ids and a loss mask. A template is Python, so this works record by record."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fasttok._base.ragged import RaggedIds
from fasttok._chat.api import encode_conversations
from fasttok._chat.encoding import ConversationError
from fasttok._chat.renderer import Settings
from fasttok._corpus.options import JobOptions
from fasttok._corpus.write.encoder import SPECIAL_TEXT_CAUSE, DocumentEncoder, Encoded, without_rows
from fasttok._sources.blocks import BadRecord, Block
from fasttok._sources.fields import describe_type, encode_text, find_keys, pick
from fasttok._sources.iterables import pack
from fasttok._sources.json_records import parse_record
from fasttok._spec.config import choose_template

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer

Conversation = tuple[list[Any], list[Any] | None]  # messages and tools


class ChatEncoder(DocumentEncoder):
    def __init__(self, tok: Tokenizer, options: JobOptions) -> None:
        super().__init__(tok, options)
        try:
            choose_template(tok._config.chat_templates, None, has_tools=False)
        except ValueError as error:
            raise ValueError(f"{error}, or put a chat_template.jinja in its folder") from None
        try:
            self._now = datetime.fromisoformat(options.chat_date)
        except ValueError:
            raise ValueError(f"chat_date must look like 2025-01-31; got {options.chat_date!r}") from None

    def describe(self) -> dict[str, Any]:
        config = self.tok._config
        chat = {"chat_templates": dict(config.chat_templates), "special_tokens": dict(config.special_tokens)}
        return super().describe() | chat

    def encode(self, block: Block, first_row: int) -> Encoded:
        n_read = len(block.texts) + len(block.rejects)
        block, conversations = self._parse(block)
        is_special = np.zeros(len(conversations), bool)
        if self.options.special_text != "match":
            is_special[self._pipe.encode_plain_rows(block.texts, add_special_tokens=False, threads=1)[1]] = (
                True
            )
        causes: dict[int, str] = {}
        if self.options.special_text == "error":
            causes = dict.fromkeys(np.flatnonzero(is_special).tolist(), SPECIAL_TEXT_CAUSE)
        kept = [row for row in range(len(conversations)) if row not in causes]
        try:
            rows, mask = self._render([conversations[row] for row in kept])
        except ConversationError:
            causes |= {row: cause for row in kept if (cause := self._fault(conversations[row]))}
            kept = [row for row in kept if row not in causes]
            rows, mask = self._render([conversations[row] for row in kept])
        block = without_rows(block, causes)
        ids, bounds = rows.ids, rows.bounds
        for id in reversed(self.frame.prefix):
            ids, mask, bounds = _add_unless_there(ids, mask, bounds, id, at_end=False)
        for id in self.frame.suffix:
            ids, mask, bounds = _add_unless_there(ids, mask, bounds, id, at_end=True)
        tally = self._tally(block, rows.ids, len(ids), n_read)
        tally = replace(tally, n_with_special_text=int(is_special[kept].sum()))
        return self._result(block, ids.astype(self.dtype), bounds[1:], mask, tally)

    def _parse(self, block: Block) -> tuple[Block, list[Conversation]]:
        """Replace each record by its messages in one spelling, on which the validation split depends."""
        conversations, texts, causes = [], [], {}
        for row in range(len(block.texts)):
            try:
                conversation = _conversation(parse_record(block.texts[row].encode()), self.reading.field)
                spelled = json.dumps(conversation[0], ensure_ascii=False, sort_keys=True)
                texts.append(encode_text(spelled, "the conversation"))
                conversations.append(conversation)
            except BadRecord as error:
                causes[row] = str(error)
        return without_rows(block, causes)._replace(texts=pack(texts)), conversations

    def _render(self, conversations: list[Conversation]) -> tuple[RaggedIds, NDArray[np.uint8]]:
        settings = Settings(now=self._now, protect=self.options.special_text != "match")
        return encode_conversations(self._pipe, self.tok._config, conversations, settings)

    def _fault(self, conversation: Conversation) -> str | None:
        try:
            self._render([conversation])
        except ConversationError as error:
            return str(error.reason)
        return None


def _conversation(record: Any, field: str) -> Conversation:
    if not isinstance(record, Mapping):
        return _as_list(record, "the record"), None
    messages = _as_list(pick(record, find_keys(record, field)), f"the field {field!r}")
    return messages, _as_list(record["tools"], "the field 'tools'") if record.get("tools") else None


def _as_list(value: Any, what: str) -> list[Any]:
    if isinstance(value, str) and value.lstrip().startswith("["):  # tables often hold JSON as text
        value = parse_record(encode_text(value, what))
    if not isinstance(value, list):
        raise BadRecord(f"{what} is {describe_type(value)}, not a list")
    return value


def _add_unless_there(
    ids: NDArray[Any], mask: NDArray[np.uint8], bounds: NDArray[np.int64], id: int, *, at_end: bool
) -> tuple[NDArray[Any], NDArray[np.uint8], NDArray[np.int64]]:
    """Put `id`, masked out, at one end of the rows whose template did not."""
    edges = bounds[1:] if at_end else bounds[:-1]
    lacks = ids[edges - at_end] != id
    bounds = bounds + np.append(0, np.cumsum(lacks))
    return np.insert(ids, edges[lacks], id), np.insert(mask, edges[lacks], 0), bounds
