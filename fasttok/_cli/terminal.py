"""Talking to the person at the terminal."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import suppress

from fasttok._sources.blocks import MAX_RECORD_BYTES, BadRecord, decode
from fasttok.errors import InputError

# C0 and C1 controls, bidirectional overrides, and the surrogates that stand for a file name's stray bytes.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class UsageError(ValueError):
    """The flags are wrong, whatever the input: exit status 2."""


def printable(text: str, keep: str = "") -> str:
    """Spell out the characters that a terminal would obey, except those in `keep`."""
    return _CONTROLS.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)


def say(line: str) -> None:
    """Write one line to standard error."""
    with suppress(OSError):
        print(printable(line), file=sys.stderr)


def write_line(text: str, *, is_safe: bool = False, end: str = "\n") -> None:
    """Write to standard output: as it is, in UTF-8, except that a terminal gets no control characters."""
    if sys.stdout.isatty():
        print(text if is_safe else printable(text, keep="\n\t"), end=end, flush=True)
    else:
        sys.stdout.buffer.write((text + end).encode())


def _raw_lines(may_hold_returns: bool) -> Iterator[bytes]:
    for line in iter(lambda: sys.stdin.buffer.readline(MAX_RECORD_BYTES + 1), b""):
        if len(line) <= MAX_RECORD_BYTES and not may_hold_returns:
            yield from line.splitlines()
        else:
            yield line


def input_lines(*, may_hold_returns: bool = True) -> Iterator[tuple[int, str]]:
    """Number the lines of standard input. The answer to one is flushed before the next is awaited.

    A lone CR ends a line too, unless it may be part of a text or a token.
    """
    for number, line in enumerate(_raw_lines(may_hold_returns), 1):
        try:
            if len(line) > MAX_RECORD_BYTES:
                raise BadRecord(f"the line is longer than the limit of {MAX_RECORD_BYTES:,} bytes")
            text = decode(line).removesuffix("\n").removesuffix("\r")
        except BadRecord as error:
            raise InputError(f"standard input, line {number}: {error}") from None
        yield number, text.removeprefix("\ufeff") if number == 1 else text
        sys.stdout.flush()
