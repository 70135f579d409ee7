"""Talking to the person at the terminal."""

from __future__ import annotations

import re
import sys
from contextlib import suppress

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
