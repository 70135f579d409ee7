"""Runs the patterns that no DFA can on the ``regex`` package.

The tree is printed with explicit ranges, so that the package's own dialect and Unicode version play no part.
"""

from __future__ import annotations

import time

import regex

from fasttok._compile.patterns.tree import Node, Repeat, children, spell, walk
from fasttok._unicode.charsets import CharSet

# A search may take this much processor time, and that much more for each character of the text.
TIME_LIMIT_SECONDS = 5.0
TIME_LIMIT_SECONDS_PER_CHAR = 2e-5
MAX_RANGES = 30_000  # the regex package compiles these in about a second
MAX_COPIED_RANGES = 1_000_000  # it copies what must repeat, at 150 bytes for each range


def _count_copied_ranges(node: Node) -> int:
    if isinstance(node, CharSet):
        return len(node.edges) // 2
    n_copies = node.least + (node.most != node.least) if isinstance(node, Repeat) else 1
    return n_copies * sum(map(_count_copied_ranges, children(node)))


class Search:
    """Returns the byte ranges of a pattern's matches, as a flat list."""

    def __init__(self, tree: Node, shown: str) -> None:
        self._shown = shown
        if sum(len(node.edges) for node in walk(tree) if isinstance(node, CharSet)) > 2 * MAX_RANGES:
            raise ValueError(f"cannot use the regex {shown}: its classes hold over {MAX_RANGES:,} ranges")
        if _count_copied_ranges(tree) > MAX_COPIED_RANGES:
            raise ValueError(
                f"cannot use the regex {shown}: its repeats add up to over {MAX_COPIED_RANGES:,} ranges"
            )
        try:
            self._compiled = regex.compile(spell(tree, oniguruma=False))
        except regex.error as error:
            raise ValueError(f"cannot use the regex {shown}: {error}") from None

    def __call__(self, text: str) -> list[int]:
        limit = TIME_LIMIT_SECONDS + TIME_LIMIT_SECONDS_PER_CHAR * len(text)
        try:
            edges = self._find(text, time.thread_time() + limit)
        except TimeoutError:
            raise TimeoutError(
                f"the regex {self._shown} took over {limit:.0f} s on a text of {len(text):,} characters; "
                "it backtracks too much, so simplify it"
            ) from None
        position = n_bytes = 0
        for index, edge in enumerate(edges):
            n_bytes += len(text[position:edge].encode())
            position, edges[index] = edge, n_bytes
        return edges

    def _find(self, text: str, deadline: float) -> list[int]:
        # Not finditer: after an empty match it tries for a longer one there, where Oniguruma moves on.
        edges: list[int] = []
        position = 0
        while position <= len(text):
            found = self._compiled.search(text, position, timeout=max(deadline - time.thread_time(), 1e-6))
            if found is None:
                break
            start, end = found.span()
            if start < end or not edges or edges[-1] != end:
                edges += (start, end)
            position = end + (start == end)
        return edges
