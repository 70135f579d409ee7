"""What all of `sentencepiece` has in common: two spellings, two kinds of text and one kind of error."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import contextmanager


class TwoSpellings:
    """Gives a subclass's methods their second names, such as ``PieceToId`` for ``piece_to_id``."""

    def __init_subclass__(cls) -> None:
        if TwoSpellings in cls.__bases__:
            for name, method in list(vars(cls).items()):
                if not name.startswith("_"):
                    setattr(cls, name.title().replace("_", "").replace("Nbest", "NBest"), method)


@contextmanager
def as_runtime_error() -> Iterator[None]:
    """Report a missing file, a damaged model or an impossible setting as `sentencepiece` does."""
    try:
        yield
    except (OSError, ValueError) as error:
        raise RuntimeError(str(error)) from error


_BAD_BYTES = dict.fromkeys(range(0xDC80, 0xDD00), "\ufffd")


def as_text(text: object) -> str:
    """Take a str, or bytes in which each byte that is not UTF-8 counts as one U+FFFD."""
    if isinstance(text, str):
        return text
    if not isinstance(text, bytes):
        raise TypeError("Input must be str or bytes")
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode(errors="surrogateescape").translate(_BAD_BYTES)


def byte_positions(text: str | bytes) -> list[int]:
    """Return where each character starts in UTF-8, and where the last one ends."""
    chars = text.decode(errors="surrogateescape") if isinstance(text, bytes) else text
    return list(
        itertools.accumulate((len(char.encode(errors="surrogateescape")) for char in chars), initial=0)
    )
