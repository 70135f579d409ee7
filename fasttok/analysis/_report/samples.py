"""Short passages of the corpus, cut into tokens for display."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from fasttok._sources.blocks import Block

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer

PASSAGE_BYTES, PASSAGE_CHARS = 200, 130
MIN_PASSAGES, MAX_PASSAGES = 2, 4
LOOKS_PER_BLOCK = 16  # for a script not seen yet
SEARCH_BYTES = 1 << 16  # for the start of a line


class Passages:
    """Keeps the first passage that it finds in each script, as blocks pass through `watch`."""

    def __init__(self) -> None:
        self._by_script: dict[str, str] = {}
        self._spare: list[str] = []

    def watch(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            for passage in _openings(block):
                self._consider(passage)
            yield block

    def chosen(self) -> list[str]:
        passages = list(self._by_script.values())
        return passages + self._spare[: max(0, MIN_PASSAGES - len(passages))]

    def _consider(self, passage: str) -> None:
        if not passage or len(self._by_script) == MAX_PASSAGES:
            return
        script = _main_script(passage)
        if script not in self._by_script:
            self._by_script[script] = passage
        elif len(self._spare) < MIN_PASSAGES:
            self._spare.append(passage)


def _openings(block: Block) -> Iterator[str]:
    """Yield the start of documents from all over the block; where they are few, of lines all over them."""
    texts = block.texts
    for row in _spread(len(texts), LOOKS_PER_BLOCK):
        data = texts.data[texts.bounds[row] : texts.bounds[row + 1]]
        end = 0  # of the last passage
        for start in _spread(len(data), max(1, LOOKS_PER_BLOCK // len(texts))):
            if start or block.continues:
                start = max(start, end)
                newline = data[start : start + SEARCH_BYTES].tobytes().find(b"\n")
                if newline < 0:
                    continue
                start += newline + 1
            text = _opening(data[start : start + PASSAGE_BYTES + 1].tobytes())
            end = start + len(text.encode())
            yield text.strip()


def _spread(n_items: int, n_wanted: int) -> list[int]:
    return sorted({n_items * look // n_wanted for look in range(n_wanted)})


def _opening(data: bytes) -> str:
    # Decoding drops a character that the cut broke.
    text = data[:PASSAGE_BYTES].decode(errors="ignore")[:PASSAGE_CHARS]
    last_space = text.rfind(" ")
    is_cut_short = len(data) > len(text.encode())
    return text[:last_space] if is_cut_short and last_space > len(text) // 2 else text


def _main_script(text: str) -> str:
    # A letter's name begins with its script: "ARABIC LETTER BEH".
    scripts = Counter(unicodedata.name(char, "").partition(" ")[0] for char in text if char.isalpha())
    return max(scripts, key=scripts.__getitem__, default="")


def cut_passage(tokenizer: Tokenizer, text: str) -> list[dict[str, Any]]:
    """Return runs that join to `text`: a token, tokens that share characters, or text without a token."""
    trace = tokenizer._pipeline.trace_rows([text], split_special=True)
    spans: list[tuple[int, int, list[int]]] = []
    position = 0
    for id, (start, end) in zip(trace.ids.tolist(), trace.offsets.tolist(), strict=True):
        if spans and (start < position or spans[-1][0] == position):
            first, _, ids = spans.pop()
            spans.append((first, max(position, end), [*ids, id]))
        else:
            if start > position:
                spans.append((position, start, []))
            spans.append((start, end, [id]))
        position = spans[-1][1]
    if position < len(text):
        spans.append((position, len(text), []))
    unknown_id = tokenizer._spec.model._unknown_id
    return [
        {"text": text[start:end], "ids": ids, "is_unknown": unknown_id in ids} for start, end, ids in spans
    ]
