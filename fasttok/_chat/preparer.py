"""From JSON records to the documents of a fine-tuning corpus.

Each record is read (`records`), fitted to its template and rendered (`drafts`), encoded in a batch
(`masking`), and then framed and kept to a length (`documents`).
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from fasttok._base.ragged import PackedTexts
from fasttok._chat import notes
from fasttok._chat.control_tokens import ControlTokens, Given
from fasttok._chat.documents import Document, Framing, join_pair, length_of_pair, split, truncate_pair
from fasttok._chat.drafts import Draft, Drafter
from fasttok._chat.encoding import EMPTY_MASK, ConversationError, mask_of, trace_conversations
from fasttok._chat.masking import Masker
from fasttok._chat.options import ChatOptions
from fasttok._chat.records import Example, parse_json, read_record
from fasttok._chat.turns import ASSISTANT_ROLES
from fasttok._core.common.utf8 import describe_surrogate
from fasttok._pipeline.encoding import Pipeline
from fasttok._sources.blocks import pack
from fasttok._sources.fields import encode_text
from fasttok._spec.config import Config
from fasttok._spec.spec import Spec

_BATCH_RECORDS = 128  # few enough for their ids to stay in the processor's cache
_FAULTS = (TypeError, ValueError, RecursionError)  # what a bad record can raise


class Recipe(NamedTuple):
    """All but the tokenizer that decides what a record becomes."""

    options: ChatOptions  # checked, and with a template's source in the place of its file
    field: str | None = None
    special_text: str = "text"
    framing: Framing = Framing()
    seq_len: int | None = None
    holds_out: bool = False  # whether the identities decide a validation split


class Task(NamedTuple):
    records: PackedTexts
    first_row: int  # fixes the random stream of a tokenizer that samples


class Prepared(NamedTuple):
    ids: NDArray[np.uint32]
    mask: NDArray[np.uint8]
    lengths: NDArray[np.int64]  # of each document
    rows: list[int]  # the record that each document came from
    identities: PackedTexts  # for each document: its record's messages, in one spelling
    causes: dict[int, str]  # by row, for each bad record
    counts: Counter[str]


class _Work(NamedTuple):
    """One record on its way."""

    row: int
    stream: int  # of random numbers, for a tokenizer that samples; those of a batch are consecutive
    example: Example
    identity: bytes
    drafts: list[Draft]
    counted: set[str]


class Preparer:
    """Threads may share one. It pickles as what it was made from."""

    def __init__(self, pipeline: Pipeline, config: Config, recipe: Recipe) -> None:
        self._pipeline, self._config, self._recipe = pipeline, config, recipe
        self._protects = recipe.special_text != "match"
        self.drafter = Drafter(pipeline, config, recipe.options, self._protects)
        self._masker = Masker(pipeline)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._pipeline.spec, self._config, self._recipe)

    def prepare(self, task: Task) -> Prepared:
        documents: list[Document] = []
        rows, identities, counts = [], [], Counter[str]()
        causes: dict[int, str] = {}
        for batch in self._draft_batches(task, causes):
            try:
                encoded = self._encode(batch)
            except _FAULTS:  # Encoding each alone will show whose fault it is.
                encoded = []
            for number, work in enumerate(batch):
                try:
                    made = self._finish(work, encoded[number] if encoded else self._encode([work])[0])
                except _FAULTS as error:
                    causes[work.row] = _cause(error)
                    continue
                documents += made
                rows += [work.row] * len(made)
                identities += [work.identity] * len(made)
                for key in work.counted if made else [notes.DROPPED]:
                    counts[key] += 1
                if len(made) > 1:
                    counts[notes.EXTRA] += len(made) - 1
        ids = np.concatenate([np.empty(0, np.uint32), *(document.ids for document in documents)])
        mask = np.concatenate([np.empty(0, np.uint8), *(document.mask for document in documents)])
        lengths = np.array([len(document.ids) for document in documents], np.int64)
        return Prepared(ids, mask, lengths, rows, pack(identities), causes, counts)

    def _draft_batches(self, task: Task, causes: dict[int, str]) -> Iterator[list[_Work]]:
        records, first_row = task
        data, batch = records.data.data, []
        for row, (start, end) in enumerate(pairwise(records.bounds.tolist())):
            try:
                record = parse_json(data[start:end])
                example = read_record(record, self._recipe.options.chat_format, self._recipe.field)
                identity = self._spell(example.identity)
                counted = {notes.shape(example.shape)}
                drafts = self.drafter.draft(example, counted)
                batch.append(_Work(row, first_row + row - len(causes), example, identity, drafts, counted))
            except _FAULTS as error:
                causes[row] = _cause(error)
            if batch and (len(batch) == _BATCH_RECORDS or row == len(records) - 1):
                yield batch
                batch = []

    def _spell(self, messages: Any) -> bytes:
        """Spell messages as JSON. Unless a validation split depends on it, only the size matters."""
        if not self._recipe.holds_out:
            with suppress(UnicodeEncodeError):
                return msgspec.json.format(msgspec.json.encode(messages), indent=0)
        return encode_text(json.dumps(messages, ensure_ascii=False, sort_keys=True), "the conversation")

    def _encode(self, batch: list[_Work]) -> list[list[tuple[Document, int]]]:
        """Give each draft's tokens as its text makes them, and how many of them are control tokens."""
        drafts = [draft for work in batch for draft in work.drafts]
        ids, mask, bounds = self._masker.encode([draft.rendered for draft in drafts], batch[0].stream)
        controls = {draft.renderer.control for draft in drafts}
        n_control = {control: control.count_in_rows(ids, bounds) for control in controls}
        encoded = (
            (Document(ids[start:end], mask[start:end]), n_control[drafts[number].renderer.control][number])
            for number, (start, end) in enumerate(pairwise(bounds.tolist()))
        )
        return [list(islice(encoded, len(work.drafts))) for work in batch]

    def _finish(self, work: _Work, encoded: list[tuple[Document, int]]) -> list[Document]:
        framing, documents = self._recipe.framing, []
        if notes.PLAIN_MARKUP in work.counted and self._recipe.special_text == "error":
            raise ValueError("the document holds the template's markup, which can forge a turn")
        for draft, (document, n_control) in zip(work.drafts, encoded, strict=True):
            if self._protects and (draft.rendered.control or n_control != draft.n_control_tokens):
                document = self._protect(work, draft, document, n_control)
            if framing.prefix or framing.suffix:
                document = framing.around(document, draft.rendered.text)
            if draft.learned == ():
                document.mask[:] = 1
            if not np.count_nonzero(document.mask):
                raise ValueError(EMPTY_MASK)
            documents.append(document)
        if len(documents) == 1:
            return self._limit(work, documents[0], len(documents[0].ids))
        if self._pipeline.plan.segmenter.is_random:
            raise ValueError("a tokenizer that samples would give the pair's answers different prompts")
        work.counted.add(notes.PAIRS)
        if np.array_equal(documents[0].ids, documents[1].ids):
            work.counted.add(notes.EQUAL_ANSWERS)
        pair = join_pair(self._prompted(work), *documents)
        return self._limit(work, pair, length_of_pair(pair))

    def _protect(self, work: _Work, draft: Draft, unprotected: Document, n_control: int) -> Document:
        """Encode again a conversation whose own text may have given a control token."""
        rendered, control = draft.rendered, draft.renderer.control
        if rendered.control is None:
            if _is_harmless(draft, control) and n_control <= control.count_expected(rendered.text):
                return unprotected
            rendered = draft.renderer.render(draft.messages, draft.tools, draft.learned)
        trace = trace_conversations(self._pipeline, [rendered], threads=1, first_row=work.stream)
        if rendered.spells_control or control.count_in_rows(trace.ids, trace.bounds)[0] < n_control:
            if self._recipe.special_text == "error":
                raise ValueError(
                    "the document holds the text of a special token, or of another control token"
                )
            work.counted.add(notes.SPELLS_CONTROL)
        return Document(trace.ids, mask_of(trace, [rendered]))

    def _prompted(self, work: _Work) -> NDArray[np.uint32]:
        """Return the ids that a model is given before it writes one of a pair's answers."""
        draft = work.drafts[0]
        renderer, prompt = draft.renderer.prompting, draft.messages[: -len(work.example.answers[0])]
        if notes.SPELLS_CONTROL in work.counted:
            ids = trace_conversations(self._pipeline, [renderer.render(prompt, draft.tools)], threads=1).ids
        else:
            text = renderer.write(Given(prompt, {**renderer.variables, "tools": draft.tools})).text
            ids = self._pipeline.encode_rows([text], add_special_tokens=False, threads=1).ids
        return np.append(np.array(self._recipe.framing.lacking_before(ids), np.uint32), ids)

    def _limit(self, work: _Work, document: Document, length: int) -> list[Document]:
        """Return what is stored of a document: nothing, if it is dropped for its length."""
        seq_len, too_long, is_pair = (
            self._recipe.seq_len,
            self._recipe.options.too_long,
            len(work.drafts) == 2,
        )
        if seq_len is None or length <= seq_len:
            return [document]
        if too_long is None:
            work.counted.add(notes.TOO_LONG)
            return [document]
        if too_long == "drop":
            return []
        if too_long == "truncate":
            work.counted.add(notes.TRUNCATED)
            document = truncate_pair(document, seq_len) if is_pair else document.cut(0, seq_len)
            return [document] if document.mask.any() else []
        if too_long == "split" and not is_pair:
            work.counted.add(notes.SPLIT)
            documents = split(document, seq_len, self._questions(work))
            if not all(made.mask.any() for made in documents):
                work.counted.add(notes.IDLE_SPLIT)
            return documents
        remedy = (
            "; a pair cannot be split, so choose --too-long drop or truncate" if too_long == "split" else ""
        )
        raise ValueError(
            f"the conversation is too long: {length:,} tokens, and --seq-len is {seq_len:,}{remedy}"
        )

    def _questions(self, work: _Work) -> list[int]:
        """Find the tokens at which a user's turn begins after an assistant's."""
        [draft] = work.drafts
        rendered = draft.renderer.render(draft.messages, draft.tools, learned=())
        trace = trace_conversations(self._pipeline, [rendered], threads=1, first_row=work.stream)
        starts = [
            rendered.turns[number][0][0]
            for number, (before, message) in enumerate(pairwise(draft.messages), 1)
            if before["role"] in ASSISTANT_ROLES and message["role"] == "user" and number in rendered.turns
        ]
        n_prefix = len(self._recipe.framing.lacking_before(trace.ids))
        return sorted((trace.offsets[:, 1].searchsorted(starts, side="right") + n_prefix).tolist())


def _is_harmless(draft: Draft, control: ControlTokens) -> bool:
    """Tell whether a conversation lacks every character that a control token begins or ends with."""
    given = Given(draft.messages, {**draft.renderer.variables, "tools": draft.tools})
    return control.shield_for(given, trusts_own_tags=False) is None


def _cause(error: Exception) -> str:
    if isinstance(error, UnicodeEncodeError):
        return describe_surrogate(error.object, error.start)
    if isinstance(error, RecursionError):
        return "the record is nested too deeply"
    return error.reason if isinstance(error, ConversationError) else str(error)


def _restore(spec: Spec, config: Config, recipe: Recipe) -> Preparer:
    return Preparer(Pipeline(spec), config, recipe)
