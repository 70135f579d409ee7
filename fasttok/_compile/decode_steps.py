"""What decoders are made of.

Steps work on *rows*: a list of tokens as one bytes object, with `MARK` before each token. So
``bytes.replace`` edits every token at once, be it of one text or of the whole vocabulary.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from itertools import groupby
from typing import NamedTuple, Protocol

from fasttok._core.run.decode import unmap_bytes
from fasttok._unicode.byte_alphabet import BYTE_CHARS

MARK = b"\xff"  # UTF-8 never holds it.
# What the raw byte 0xFF becomes in a row. Either is as invalid in UTF-8, and is no mark.
STAND_IN, OTHER_STAND_IN = 0xFE, 0xFC
MAX_GROWTH_BYTES = 256_000_000  # A chain of replacements can double the text at every step.
REPLACEMENT = "\ufffd".encode()


class Edit(Protocol):
    """Changes each token of a row by itself, and keeps their number."""

    def __call__(self, row: bytes, /) -> bytes: ...


def to_row(tokens: Iterable[bytes]) -> bytes:
    return MARK.join((b"", *tokens))


def tokens_of(row: bytes) -> list[bytes]:
    return row.split(MARK)[1:]


def run_all(functions: Iterable[Edit], row: bytes) -> bytes:
    """Pass a row through edits or steps."""
    n_given = len(row)
    for function in functions:
        row = function(row)
        _check_growth(len(row) - n_given)
    return row


def _check_growth(n_bytes: int) -> None:
    if n_bytes > MAX_GROWTH_BYTES:
        raise ValueError(f"the decoder adds more than {MAX_GROWTH_BYTES // 10**6} MB of text")


class Swap(NamedTuple):
    """Replace `old`, which is not empty. With a leading MARK it matches at a token's start only."""

    old: bytes
    new: bytes

    def __call__(self, row: bytes) -> bytes:
        # The search for one byte is far faster, and most vocabularies hold no space to tidy.
        if self.old[0] not in row:
            return row
        growth = len(self.new) - len(self.old)
        if len(row) * growth > MAX_GROWTH_BYTES:
            _check_growth(row.count(self.old) * growth)
        return row.replace(self.old, self.new)


class Trim(NamedTuple):
    """Take up to `left` and `right` copies of a character off the ends."""

    character: bytes
    left: int
    right: int

    def __call__(self, row: bytes) -> bytes:
        row = _trim_starts(row, self.character, self.left)
        # Backwards, because a search for a run before a mark is quadratic in the run's length.
        return _trim_starts(MARK + row[::-1], self.character[::-1], self.right)[:0:-1] if self.right else row


def _trim_starts(row: bytes, character: bytes, count: int) -> bytes:
    return re.sub(b"%s(?:%s){0,%d}" % (MARK, re.escape(character), min(count, len(row))), MARK, row)


class Rename(NamedTuple):
    """Replace whole tokens."""

    names: dict[bytes, bytes]

    def __call__(self, row: bytes) -> bytes:
        tokens = tokens_of(row)
        return to_row(map(self.names.get, tokens, tokens))


class Call(NamedTuple):
    """Pass each token to a function. This runs Python per token, so it is never put in a table."""

    function: Callable[[str], str]

    def __call__(self, row: bytes) -> bytes:
        results, growth = [], 0
        for token in tokens_of(row):
            try:
                results.append(self.function(token.decode()).encode())
            except UnicodeDecodeError:  # Only steps that keep raw bytes give such a token.
                results.append(token)
            growth += len(results[-1]) - len(token)
            _check_growth(growth)
        return to_row(results)


def swap(old: str, new: str) -> Edit:
    """Return the edit that does what ``str.replace`` does."""
    return Swap(old.encode(), new.encode()) if old else Call(lambda token: token.replace(old, new))


def from_byte_characters(row: bytes, stand_in: int = STAND_IN) -> bytes:
    """The edit from GPT-2's alphabet to raw bytes. A `Join` must follow, to make them UTF-8."""
    return unmap_bytes(row, BYTE_CHARS, stand_in)


ADD_SPACE = Swap(MARK, MARK + b" ")


class DecodeStep(ABC):
    """One rule from a row to a row."""

    @abstractmethod
    def __call__(self, row: bytes) -> bytes: ...

    def keeping_bytes(self, stand_in: int) -> DecodeStep:
        """Return a step that leaves bytes that are not UTF-8 as they are, but for 0xFF."""
        return self


class Rewrite(DecodeStep):
    """Edit each token, with other edits for either the first or the last.

    A token in `silent` does not count: the one after it is edited as the first, too.
    """

    def __init__(
        self,
        *edits: Edit,
        first: tuple[Edit, ...] | None = None,
        last: tuple[Edit, ...] | None = None,
        silent: frozenset[bytes] = frozenset(),
    ) -> None:
        self.edits, self.first, self.last, self.silent = edits, first, last, silent

    @property
    def alone(self) -> tuple[Edit, ...]:
        """The edits of a token that has no neighbours."""
        return next(edits for edits in (self.first, self.last, self.edits) if edits is not None)

    def keeping_bytes(self, stand_in: int) -> DecodeStep:
        unmaps = self.edits == (from_byte_characters,)
        return Rewrite(partial(from_byte_characters, stand_in=stand_in)) if unmaps else self

    def opening_end(self, row: bytes) -> int | None:
        """Return where the first token that is not silent ends, if there is one."""
        start = 0
        while start < len(row):
            end = row.find(MARK, start + 1) % (len(row) + 1)
            if row[start + 1 : end] not in self.silent:
                return end
            start = end
        return None

    def __call__(self, row: bytes) -> bytes:
        if self.first is not None:
            cut = self.opening_end(row) or len(row)
            return run_all(self.first, row[:cut]) + run_all(self.edits, row[cut:])
        if self.last is not None and row:
            cut = row.rindex(MARK)
            return run_all(self.edits, row[:cut]) + run_all(self.last, row[cut:])
        return run_all(self.edits, row)


class Join(DecodeStep):
    """Make one token of all. With `lossy`, bytes that are not UTF-8 become U+FFFD."""

    def __init__(self, lossy: bool = False) -> None:
        self.lossy = lossy

    def __call__(self, row: bytes) -> bytes:
        text = row.replace(MARK, b"")
        return MARK + (text.decode(errors="replace").encode() if self.lossy else text)

    def keeping_bytes(self, stand_in: int) -> DecodeStep:
        return Join()


class DropRepeats(DecodeStep):
    """Keep one of each run of equal tokens."""

    def __call__(self, row: bytes) -> bytes:
        return to_row(token for token, _ in groupby(tokens_of(row)))


class DropEmpty(DecodeStep):
    """Leave out empty tokens."""

    def __call__(self, row: bytes) -> bytes:
        return to_row(filter(None, tokens_of(row)))


class ByteRuns(DecodeStep):
    """Make one token of each run of tokens such as ``<0x41>``.

    If a run is not UTF-8, `tokenizers` gives U+FFFD for every byte of it, and `sentencepiece` only
    for the bytes at fault.
    """

    def __init__(self, sentencepiece: bool = False) -> None:
        self.sentencepiece = sentencepiece
        # Rust's parser of numbers also takes a sign.
        digits = b"[0-9A-F]{2}" if sentencepiece else b"[0-9A-Fa-f+][0-9A-Fa-f]"
        self.pattern = b"%s<0x%s>(?![^%s])" % (MARK, digits, MARK)

    @staticmethod
    def values(run: bytes) -> bytes:
        """Return the bytes that a row of byte tokens names."""
        return bytes(int(token[3:5], 16) for token in tokens_of(run))

    def unchecked(self, row: bytes, stand_in: int = STAND_IN) -> bytes:
        """The edit from byte tokens to raw bytes."""
        other = bytes([stand_in])
        return re.sub(self.pattern, lambda match: MARK + self.values(match[0]).replace(MARK, other), row)

    def keeping_bytes(self, stand_in: int) -> DecodeStep:
        return Rewrite(partial(self.unchecked, stand_in=stand_in))

    def repair(self, run: bytes) -> bytes:
        """Return the row that a run of raw bytes gives."""
        text = run.decode(errors="surrogateescape")
        repaired, n_faults = re.subn("[\udc80-\udcff]", "\ufffd", text)
        if n_faults and not self.sentencepiece:
            return (MARK + REPLACEMENT) * len(run)
        return MARK + repaired.encode()

    def __call__(self, row: bytes) -> bytes:
        return re.sub(b"(?:%s)++" % self.pattern, lambda match: self.repair(self.values(match[0])), row)


def inside_text(rule: Iterable[DecodeStep]) -> tuple[DecodeStep, ...]:
    """Return the steps for tokens that are neither first nor last, and so touch no end of the text."""
    inner: list[DecodeStep] = []
    for step in rule:
        if isinstance(step, Rewrite):
            is_joined = any(isinstance(earlier, Join) for earlier in inner)
            edits = (edit for edit in step.alone if not isinstance(edit, Trim)) if is_joined else step.edits
            step = Rewrite(*edits)
        inner.append(step)
    return tuple(inner)
