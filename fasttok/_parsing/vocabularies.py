"""The lists that a model is made of: ``vocab.json``, ``vocab.txt`` and ``merges.txt``."""

from __future__ import annotations

from fasttok._base.files import StrPath
from fasttok._core.common.vocabulary import Vocabulary
from fasttok._parsing.files import blame, read_bytes, text_lines, to_utf8
from fasttok._parsing.json_values import parse_object
from fasttok._unicode.charsets import WHITESPACE

SPACES = "".join(chr(code) for start, end in WHITESPACE.ranges() for code in range(start, end))


def load_vocabulary(path: StrPath, *, is_json: bool) -> Vocabulary:
    with blame(path):
        data = to_utf8(read_bytes(path))
        return Vocabulary(parse_object(data) if is_json else parse_lines(data))


def load_merges(path: StrPath) -> list[tuple[str, str]]:
    with blame(path):
        return parse_merges(to_utf8(read_bytes(path)))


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
