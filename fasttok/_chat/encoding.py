"""From rendered conversations to tokens and assistant masks."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fasttok._chat.control_tokens import ControlTokens
from fasttok._chat.renderer import Rendered
from fasttok._core.common.utf8 import describe_surrogate
from fasttok._pipeline.encoding import Pipeline, Trace

EMPTY_MASK = "the assistant mask is empty: its text gives no token"


class ConversationError(ValueError):
    """Conversation number `row` of a batch cannot be encoded, for a `reason`."""

    def __init__(self, row: int, reason: str) -> None:
        super().__init__(row, reason)
        self.row, self.reason = row, reason

    def __str__(self) -> str:
        return f"conversation {self.row}: {self.reason}"


def trace_conversations(
    pipeline: Pipeline, rows: Sequence[Rendered], threads: int | None = None, first_row: int | None = None
) -> Trace:
    """Encode rendered conversations, those that need protection one by one."""
    for number, row in enumerate(rows):
        try:
            row.text.isascii() or row.text.encode()
        except UnicodeEncodeError as error:
            raise ConversationError(number, describe_surrogate(row.text, error.start)) from None
    trace = pipeline.trace_rows([row.text for row in rows], threads=threads, first_row=first_row)
    counts: dict[ControlTokens, list[int]] = {}
    replaced = {}
    for number, row in enumerate(rows):
        text, shielded, control = row.text, row.shielded_text, row.control
        if control is None:
            continue
        if control not in counts:
            counts[control] = control.count_in_rows(trace.ids, trace.bounds)
        # The count also catches text that only the normalizer turns into a control token.
        is_spelled = shielded != text and control.find(shielded) != control.find(text)
        if is_spelled or counts[control][number] > control.count_expected(shielded):
            stream = None if first_row is None else first_row + number
            try:
                replaced[number] = control.encode_apart(text, shielded, stream)
            except ValueError as error:
                raise ConversationError(number, str(error)) from None
    return _splice(trace, replaced) if replaced else trace


def _splice(trace: Trace, replaced: dict[int, Trace]) -> Trace:
    """Put other tokens in the place of some rows."""
    lengths = np.diff(trace.bounds)
    is_kept = np.ones(len(lengths), bool)
    is_kept[list(replaced)] = False
    old = np.flatnonzero(np.repeat(is_kept, lengths))
    lengths[list(replaced)] = [len(row.ids) for row in replaced.values()]
    bounds = np.concatenate([[0], np.cumsum(lengths)])
    kept = np.repeat(is_kept, lengths)
    columns = {}
    for name in ("ids", "offsets", "word_ids"):
        values = getattr(trace, name)
        columns[name] = column = np.empty((len(kept), *values.shape[1:]), values.dtype)
        column[kept] = values[old]
        column[~kept] = np.concatenate([getattr(row, name) for row in replaced.values()])
    moved = np.full(len(trace.ids), -1)
    moved[old] = np.flatnonzero(kept)
    surfaces = {int(moved[index]): text for index, text in trace.surfaces.items() if moved[index] >= 0}
    for number, row in replaced.items():
        surfaces |= {int(bounds[number]) + index: text for index, text in row.surfaces.items()}
    return Trace(bounds=bounds, surfaces=surfaces, **columns)


def mask_of(trace: Trace, rows: Sequence[Rendered]) -> NDArray[np.uint8]:
    """Flag each token that overlaps one of its conversation's spans."""
    shifts = [0, *itertools.accumulate(len(row.text) + 1 for row in rows)]
    spans = [(shift + a, shift + b) for shift, row in zip(shifts, rows, strict=False) for a, b in row.spans]
    starts, ends = np.array([*spans, (shifts[-1], shifts[-1] + 1)]).T
    offsets = trace.offsets + np.repeat(np.array(shifts[:-1], np.int64), np.diff(trace.bounds))[:, None]
    # A control token may swallow the whitespace beside it, as Phi-3's do. That does not put it in a turn.
    joined = " ".join(row.text for row in rows) if trace.surfaces else ""
    for index in trace.surfaces:
        text = joined[slice(*offsets[index])]
        if text.strip():
            offsets[index] += len(text) - len(text.lstrip()), len(text.rstrip()) - len(text)
    mask: NDArray[np.bool_] = starts[np.searchsorted(ends, offsets[:, 0], side="right")] < offsets[:, 1]
    return mask.view(np.uint8)
