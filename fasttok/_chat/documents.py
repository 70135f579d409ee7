"""What is stored for a record: framing a conversation, joining a pair, and keeping either to a length.

A preference pair is one document, so that no later step can part it: its prompt, the chosen answer and the
rejected one, with a mask of 0, 1 and 2.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

CHOSEN, REJECTED = 1, 2


class Document(NamedTuple):
    ids: NDArray[np.uint32]
    mask: NDArray[np.uint8]

    def cut(self, start: int, end: int | None) -> Document:
        return Document(self.ids[start:end], self.mask[start:end])


class Framing(NamedTuple):
    """The ids that go around each conversation, unless its template has written them."""

    prefix: tuple[int, ...] = ()
    suffix: tuple[int, ...] = ()
    eos_token: str | None = None

    def around(self, document: Document, text: str) -> Document:
        """Frame a conversation. Its `text` tells whether only whitespace follows an end token."""
        stripped = text.rstrip()
        n_last = 2 + len(text[len(stripped) :].encode()) if stripped.endswith(self.eos_token or "\0") else 1
        before = self.lacking_before(document.ids)
        after = [id for id in self.suffix if id not in document.ids[-n_last:].tolist()]
        if not (before or after):
            return document
        ids = np.concatenate([np.array(before, np.uint32), document.ids, np.array(after, np.uint32)])
        mask = np.zeros(len(ids), np.uint8)
        mask[len(before) : len(ids) - len(after)] = document.mask
        return Document(ids, mask)

    def lacking_before(self, ids: NDArray[np.uint32]) -> list[int]:
        lacking: list[int] = []
        for id in reversed(self.prefix):
            if [id] != (lacking[:1] or ids[:1].tolist()):
                lacking.insert(0, id)
        return lacking


def join_pair(prompted: NDArray[np.uint32], chosen: Document, rejected: Document) -> Document:
    """Join two conversations that differ in their answer. A model is given `prompted` before either."""
    n_prompt = _n_shared(chosen.ids, rejected.ids)
    # As in TRL, the answers begin where the prompted ids end, or differ from a whole conversation's. That is
    # too early if the template rewrites the history, which then must not count as an answer.
    n_prompted = _n_shared(prompted, chosen.ids)
    if n_prompted < len(prompted):
        n_prompted = int(min(chosen.mask.argmax(), rejected.mask.argmax()))
    n_prompt = min(n_prompt, n_prompted)
    lengths = n_prompt, len(chosen.ids) - n_prompt, len(rejected.ids) - n_prompt
    if not all(lengths):
        raise ValueError("the template leaves the pair without a common prompt, or without an answer")
    mask = np.array([0, CHOSEN, REJECTED], np.uint8).repeat(lengths)
    return Document(np.concatenate([chosen.ids, rejected.ids[n_prompt:]]), mask)


def _n_shared(first: NDArray[np.uint32], second: NDArray[np.uint32]) -> int:
    n_both = min(len(first), len(second))
    return int(np.append(first[:n_both] != second[:n_both], True).argmax())


def length_of_pair(pair: Document) -> int:
    """Count the tokens that a model sees at once: the prompt and the longer answer."""
    n_prompt, n_chosen, n_rejected = np.bincount(pair.mask).tolist()
    return int(n_prompt + max(n_chosen, n_rejected))


def truncate_pair(pair: Document, length: int) -> Document:
    """Cut the end off each answer, so that it fits in `length` after the prompt."""
    n_prompt, n_chosen, _ = np.bincount(pair.mask).tolist()
    positions = np.arange(len(pair.ids))
    positions[n_prompt + n_chosen :] -= n_chosen
    return Document(pair.ids[positions < length], pair.mask[positions < length])


def split(document: Document, length: int, questions: Sequence[int]) -> list[Document]:
    """Cut into documents of at most `length`: before one of the `questions`, wherever one is within reach."""
    documents, start = [], 0
    while len(document.ids) - start > length:
        reached = questions[: bisect_right(questions, start + length)]
        end = reached[-1] if reached and reached[-1] > start else start + length
        documents.append(document.cut(start, end))
        start = end
    return [*documents, document.cut(start, None)]
