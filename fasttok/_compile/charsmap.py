"""Building SentencePiece's precompiled character maps. ``_core/normalize/charsmap.pxd`` has the layout."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable, Mapping

import numpy as np

from fasttok._base.text import marked_encoding
from fasttok._core.normalize.charsmap import LONGEST_RULE
from fasttok._unicode import normalization

BUILTIN_NAMES = ("identity", "nfkc", "nfkc_cf", "nmt_nfkc", "nmt_nfkc_cf")
BUILTIN_PATH = os.path.join(os.path.dirname(normalization.PATH), "charsmaps.npz")
MAX_UNITS = 1 << 21  # the reach of a unit's offset

_BLOCK = 256
_OPEN_BLOCKS = 16  # a node is only fitted into the last few blocks, which keeps building linear
_VALUE = 1 << 31

# A node's edges in order: (0, place of the replacement), if a rule ends here; then (byte, child's number).
_Node = tuple[tuple[int, int], ...]


@functools.cache
def builtin_map(name: str) -> bytes:
    """Return the map for one of SentencePiece's ``normalization_rule_name`` values."""
    if name not in BUILTIN_NAMES:
        raise ValueError(f"unknown normalization rule {name!r}; choose from {', '.join(BUILTIN_NAMES)}")
    if name == "identity":
        return b""
    with np.load(BUILTIN_PATH) as maps:
        return bytes(maps[name].tobytes())


def parse_rules(data: bytes, source: str = "the rules") -> dict[str, str]:
    r"""Read SentencePiece's TSV form. Its columns are hex code points, their replacement and a remark.

    >>> parse_rules(b"41 42\t61\t# AB to a\n7F\t\n")
    {'AB': 'a', '\x7f': ''}
    """
    rules = {}
    # Only remarks can hold more than ASCII, so their encoding does not matter.
    for number, line in enumerate(re.split("\r\n|\r|\n", data.decode(marked_encoding(data), "replace")), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        old, tab, rest = line.partition("\t")
        try:
            if not tab and len(old.split()) > 1:
                raise ValueError("there is no tab between the characters and their replacement")
            old, new = _parse_codes(old), _parse_codes(rest.partition("\t")[0])
            _check_rule(old, new)
        except ValueError as error:
            raise ValueError(f"{source}, line {number}: {error}") from None
        rules[old] = new
    if not rules:
        raise ValueError(f"{source}: there is no rule")
    return rules


def _parse_codes(column: str) -> str:
    characters = []
    for word in column.split():
        try:
            code = int(word.removeprefix("U+"), 16)
            characters.append(chr(code).encode().decode())
        except (ValueError, OverflowError):
            raise ValueError(f"{word[:20]!r} is not a character's code in hex, such as 30A6") from None
    return "".join(characters)


def _check_rule(old: str, new: str) -> None:
    if not 0 < len(old) <= LONGEST_RULE:
        raise ValueError(f"a rule must match 1 to {LONGEST_RULE} characters, not {len(old)}")
    if "\0" in old + new:
        raise ValueError("a character map cannot hold U+0000")


def compile_rules(rules: Mapping[str, str] | Iterable[tuple[str, str]]) -> bytes:
    """Return a map that replaces each key by its value. `sentencepiece` and `tokenizers` read it."""
    rules = dict(rules)
    if not rules:
        return b""
    for old, new in rules.items():
        _check_rule(old, new)
    places, replacements = {}, bytearray()
    for new in sorted(set(rules.values())):
        places[new] = len(replacements)
        replacements += new.encode() + b"\0"
    units = _lay_out(_shared_nodes(sorted((old.encode(), places[new]) for old, new in rules.items())))
    return (4 * len(units)).to_bytes(4, "little") + np.array(units, "<u4").tobytes() + replacements


def _shared_nodes(entries: list[tuple[bytes, int]]) -> list[_Node]:
    """Return the trie of sorted keys with equal subtrees stored once: children first, the root last."""
    numbers: dict[_Node, int] = {}
    path: list[list[tuple[int, int]]] = [[]]  # the unfinished node at each depth of the previous key
    previous = b""
    for key, value in [*entries, (b"", 0)]:
        while not key.startswith(previous):
            child = numbers.setdefault(tuple(path.pop()), len(numbers))
            path[-1].append((previous[-1], child))
            previous = previous[:-1]
        if key:
            path += ([] for _ in key[len(previous) :])
            path[-1].append((0, value))
        previous = key
    return [*numbers, tuple(path[0])]


def _lay_out(nodes: list[_Node]) -> list[int]:
    units = [_VALUE] * _BLOCK  # an unused unit looks like a value, so that no byte matches it
    free = dict.fromkeys(range(1, _BLOCK))
    bases: list[int] = []
    taken = {0}  # base 0 would take the root unit for a child

    def find_base(labels: list[int]) -> int:
        for position in free:
            base = position ^ labels[0]
            if base not in taken and all(base ^ label in free for label in labels):
                return base
        base = len(units)
        if base >= MAX_UNITS:
            raise ValueError(f"the rules need more than the {MAX_UNITS:,} table entries that a map may have")
        units.extend([_VALUE] * _BLOCK)
        free.update(dict.fromkeys(range(base, base + _BLOCK)))
        for position in range(base - _OPEN_BLOCKS * _BLOCK, base - (_OPEN_BLOCKS - 1) * _BLOCK):
            free.pop(position, None)
        return base

    for node in nodes:
        base = find_base([label for label, _ in node])
        taken.add(base)
        bases.append(base)
        for label, target in node:
            position = base ^ label
            del free[position]
            if label:
                has_value = nodes[target][0][0] == 0
                units[position] = (position ^ bases[target]) << 10 | has_value << 8 | label
            else:
                units[position] = _VALUE | target
    units[0] = bases[-1] << 10
    return units
