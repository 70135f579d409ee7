"""Decoding one id at a time.

Each step of a decoder becomes a *feed*: a function that takes the next part of the step's input, and
whether the input ends there, and returns the output that no later input can change. Up to the first
`Join`, parts are rows of whole tokens; after it, they are stretches of the one remaining token.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Sequence
from typing import Any

from fasttok._compile import decode_steps as steps
from fasttok._compile.decode_steps import MARK, DecodeStep, Edit, Rewrite, run_all

Feed = Callable[[bytes, bool], bytes]


class DecodeStream:
    """Turns ids into text as they come, in time linear in their number.

    Get one from `Tokenizer.decode_stream`. What `step` and `flush` return adds up to what `decode` does.
    """

    def __init__(self, rule: Sequence[DecodeStep], row_of: Callable[[Any], bytes]) -> None:
        self._feeds = _feeds_of(rule)
        self._row_of = row_of
        self._ended = False

    def step(self, id: Any) -> str:
        """Take an id, or several, and return the whole characters that this completes, if any."""
        return self._feed(self._row_of(id), False)

    def flush(self) -> str:
        """End the stream and return what it held back, such as U+FFFD for an unfinished character."""
        return "" if self._ended else self._feed(b"", True)

    def _feed(self, part: bytes, final: bool) -> str:
        if self._ended:
            raise ValueError("this stream has been flushed; start another with decode_stream()")
        self._ended = final
        for feed in self._feeds:
            part = feed(part, final)
        return part.decode()


def _feeds_of(rule: Sequence[DecodeStep]) -> list[Feed]:
    rule = [*rule, steps.Join()]
    position, join = next((i, step) for i, step in enumerate(rule) if isinstance(step, steps.Join))
    feeds = [_token_feed(step, eager=i == position - 1) for i, step in enumerate(rule[:position])]
    utf8 = codecs.getincrementaldecoder("utf-8")("replace" if join.lossy else "strict")
    feeds.append(lambda row, final: utf8.decode(row.replace(MARK, b""), final).encode())
    for i, step in enumerate(rule[position:], position):
        if isinstance(step, Rewrite) and all(isinstance(e, steps.Swap | steps.Trim) for e in step.alone):
            feeds += map(_text_feed, step.alone)
        elif not isinstance(step, steps.Join | steps.DropRepeats):
            return [*feeds, _WholeText(rule[i:])]
    return feeds


def _token_feed(step: DecodeStep, eager: bool) -> Feed:
    """With `eager` the tokens are joined next, so that one may be sent in several parts."""
    if isinstance(step, steps.ByteRuns):
        return _Runs(step, eager)
    if isinstance(step, steps.DropRepeats):
        return _Repeats(step)
    if isinstance(step, Rewrite) and step.first is not None:
        return _Opening(step)
    if isinstance(step, Rewrite) and step.last is not None:
        return _Ending(step, eager)
    return lambda row, final: step(row)


def _text_feed(edit: Edit) -> Feed:
    if isinstance(edit, steps.Trim):
        return _Trimming(edit)
    assert isinstance(edit, steps.Swap)
    return _Swapping(edit)


class _Opening:
    def __init__(self, step: Rewrite) -> None:
        self.step, self.is_open = step, True

    def __call__(self, row: bytes, final: bool) -> bytes:
        if not self.is_open:
            return run_all(self.step.edits, row)
        self.is_open = self.step.opening_end(row) is None
        return self.step(row)


class _Ending:
    """Holds the latest token, or the part of it that depends on whether it is the last."""

    def __init__(self, step: Rewrite, eager: bool) -> None:
        self.step, self.eager = step, eager
        self.if_more = self.if_last = b""

    def __call__(self, row: bytes, final: bool) -> bytes:
        ready = b""
        if row:
            cut = row.rindex(MARK)
            ready = self.if_more + run_all(self.step.edits, row[:cut])
            more, last = run_all(self.step.edits, row[cut:]), self.step(row[cut:])
            n_shared = _count_shared(more, last) if self.eager or more == last else 0
            ready += last[:n_shared]
            self.if_more, self.if_last = more[n_shared:], last[n_shared:]
        return ready + self.if_last if final else ready


def _count_shared(a: bytes, b: bytes) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


class _Repeats:
    def __init__(self, step: DecodeStep) -> None:
        self.step, self.latest = step, b""

    def __call__(self, row: bytes, final: bool) -> bytes:
        kept, n_sent = self.step(self.latest + row), len(self.latest)
        self.latest = kept[kept.rfind(MARK) :]
        return kept[n_sent:]


class _Runs:
    """Holds a run of byte tokens; if eager, only its unfinished character."""

    def __init__(self, step: steps.ByteRuns, eager: bool) -> None:
        self.step, self.eager = step, eager
        self.is_byte = re.compile(step.pattern).match
        self.run = bytearray()
        self.is_broken = False

    def __call__(self, row: bytes, final: bool) -> bytes:
        ready = []
        for token in steps.tokens_of(row):
            if self.is_byte(MARK + token):
                self.run += self.step.values(MARK + token)
                ready.append(self._whole_characters() if self.eager else b"")
            else:
                ready += self._end_run(), MARK, token
        return b"".join([*ready, self._end_run()] if final else ready)

    def _whole_characters(self) -> bytes:
        _, n_bytes = codecs.utf_8_decode(self.run, "surrogateescape", False)
        if not n_bytes:
            return b""
        taken = bytes(self.run[:n_bytes])
        del self.run[:n_bytes]
        ready = self._convert(taken)
        self.is_broken |= not self.step.sentencepiece and ready != MARK + taken
        return ready

    def _end_run(self) -> bytes:
        ready = self._convert(bytes(self.run)) if self.run else b""
        self.run.clear()
        self.is_broken = False
        return ready

    def _convert(self, run: bytes) -> bytes:
        return steps.REPLACEMENT * len(run) if self.is_broken else self.step.repair(run)


class _Swapping:
    """Holds an ending that could be the start of a match."""

    def __init__(self, edit: steps.Swap) -> None:
        self.edit, self.held = edit, b""

    def __call__(self, text: bytes, final: bool) -> bytes:
        old, new = self.edit
        *parts, tail = (self.held + text).split(old)
        starts = range(max(0, len(tail) - len(old) + 1), len(tail) + 1)
        cut = len(tail) if final else next(start for start in starts if old.startswith(tail[start:]))
        self.held = tail[cut:]
        return new.join([*parts, tail[:cut]])


class _Trimming:
    """Counts what the start may still lose, and holds what the end could."""

    def __init__(self, edit: steps.Trim) -> None:
        self.character, self.left, self.right = edit.character.decode(), edit.left, edit.right
        self.n_held = 0

    def __call__(self, part: bytes, final: bool) -> bytes:
        text = part.decode()
        n_dropped = min(self.left, len(text) - len(text.lstrip(self.character)))
        text = text[n_dropped:]
        self.left = 0 if text else self.left - n_dropped
        body = text.rstrip(self.character)
        ready = ""
        if body:
            ready, self.n_held = self.character * self.n_held + body, 0
        n_trailing = self.n_held + len(text) - len(body)
        self.n_held = min(n_trailing, self.right)
        return (ready + self.character * (n_trailing - self.n_held)).encode()


class _WholeText:
    """Holds everything, for steps whose result can depend on the text's last character."""

    def __init__(self, rule: Sequence[DecodeStep]) -> None:
        self.rule, self.row = rule, bytearray(MARK)

    def __call__(self, text: bytes, final: bool) -> bytes:
        self.row += text
        return run_all(self.rule, bytes(self.row)).replace(MARK, b"") if final else b""
