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


def as_text(text: object) -> str:
    """Take a str, or its UTF-8."""
    if isinstance(text, str):
        return text
    if not isinstance(text, bytes):
        raise TypeError("Input must be str or bytes")
    return text.decode()


def byte_positions(text: str) -> list[int]:
    """Return where each character starts in UTF-8, and where the last one ends."""
    return list(itertools.accumulate(map(len, map(str.encode, text)), initial=0))
