"""The lists that a model is made of: ``vocab.json``, ``vocab.txt`` and ``merges.txt``."""

from __future__ import annotations

import warnings

from fasttok._base.files import StrPath
from fasttok._base.wording import counted
from fasttok._core.common.vocabulary import Vocabulary
from fasttok._parsing.files import blame, read_bytes, text_lines, to_utf8
from fasttok._parsing.json_values import parse_object
from fasttok._unicode.charsets import WHITESPACE

SPACES = "".join(chr(code) for start, end in WHITESPACE.ranges() for code in range(start, end))

_MOST_UNMADE = 0.01  # of a vocabulary; tokens that were added by hand stay well under it
_LONGEST_LEFT = 64  # keeps the search linear in the length of a token


def load_vocabulary(path: StrPath, *, is_json: bool) -> Vocabulary:
    with blame(path):
        data = to_utf8(read_bytes(path))
        return Vocabulary(parse_object(data) if is_json else parse_lines(data))


def load_merges(path: StrPath, vocabulary: Vocabulary, prefix: str | None = None) -> list[tuple[str, str]]:
    """Read the merges of `vocabulary`, whose tokens have `prefix` unless they start a word."""
    with blame(path):
        merges = parse_merges(to_utf8(read_bytes(path)))
        _check_whole(path, merges, vocabulary.to_dict(), prefix or "")
    return merges


def _check_whole(path: StrPath, merges: list[tuple[str, str]], ids: dict[str, int], prefix: str) -> None:
    """A list of merges has no end mark, so only the vocabulary shows that some are lost.

    Special and reserved tokens come from no merge either, but they are not two other tokens joined.
    """
    n_unmade = sum(
        any(token[:n] in ids and prefix + token[n:] in ids for n in range(1, min(len(token), _LONGEST_LEFT)))
        for token in ids.keys() - {left + right.removeprefix(prefix) for left, right in merges}
    )
    if n_unmade <= _MOST_UNMADE * len(ids):
        return
    remedy = "download or copy the file again"
    if not merges:
        raise ValueError(f"there are no merges, but the vocabulary needs at least {n_unmade:,}; {remedy}")
    warnings.warn(
        f"{path} may be cut off: no merge makes {counted(n_unmade, 'token')} of the vocabulary's "
        f"{len(ids):,}, so ids may differ from the model's; {remedy}",
        stacklevel=1,
    )


def parse_lines(data: bytes) -> dict[str, int]:
    """Return the ids of a ``vocab.txt``: a token's line is its id."""
    ids = {line.rstrip(SPACES): id for id, line in enumerate(text_lines(data))}
    if ids.get("") == 0:
        raise ValueError("line 1 is blank, which would shift every id; remove it")
    return ids


def parse_merges(data: bytes) -> list[tuple[str, str]]:
    merges: list[tuple[str, str]] = []
    for number, line in enumerate(text_lines(data), 1):
        match [field for field in line.replace("\t", " ").split(" ") if field]:
            case fields if not fields or (line.startswith("#version") and not merges):
                continue
            case [left, right]:
                merges.append((left, right))
            case [left, right, count] if count.isdecimal():  # fastBPE keeps each pair's count
                merges.append((left, right))
            case _:
                raise ValueError(f"line {number:,} is not two tokens with a space between them: {line!r:.60}")
    return merges
