r"""Compiles any pattern to the graph that `_core/split/backtracker.pyx` walks.

Each item becomes a node that knows the one after it, so the graph is built from the end. Counted repeats are
written out, and the body of a look-behind is built to run leftwards.

    a+(?!b)    take a  ->  loop: take a and come back, or else  ->  look (take b, done), negated  ->  done
"""

from __future__ import annotations

import numpy as np

from fasttok._compile.patterns.starts import start_marker
from fasttok._compile.patterns.tree import (
    Backreference,
    Choice,
    Concat,
    Group,
    Look,
    Node,
    Repeat,
    SearchStart,
    can_be_empty,
    walk,
)
from fasttok._core.split.backtracker import KINDS, Backtracker
from fasttok._unicode.charsets import NOTHING, CharSet

# A search may take this much processor time, and that much more for each byte of the text.
TIME_LIMIT_SECONDS = 5.0
TIME_LIMIT_SECONDS_PER_BYTE = 2e-5
MAX_NOTED_LOOPS = 64  # the notes of each take two bits for each byte of the text

_DONE = 0
_N_GROUPS = 10  # a backreference has one digit


def obstacle_to_notes(tree: Node) -> str | None:
    """Return why the outcome of a loop may depend on more than its place in the text, if it may."""
    for node in walk(tree):
        if isinstance(node, Backreference):
            return "it has a backreference"
        if isinstance(node, Repeat) and node.most is None and can_be_empty(node.body):
            return "it repeats something that can be empty"
        if isinstance(node, Look) and node.behind and any(isinstance(n, SearchStart) for n in walk(node)):
            return r"it looks behind for \G"
    return None


def compile_backtracker(tree: Node, shown: str) -> Backtracker:
    """`shown` is the pattern as messages show it."""
    for group in (node for node in walk(tree) if isinstance(node, Group) and node.number):
        if any(node == Backreference(group.number or 0) for node in walk(group)):
            raise ValueError(f"cannot use the regex {shown}: a group refers to itself")
    graph = _Graph(0 if obstacle_to_notes(tree) else MAX_NOTED_LOOPS)
    graph.add("atomic", 0, _DONE, graph.build(tree, _DONE, backward=False))
    return Backtracker(
        np.array(graph.nodes, np.uint32),
        np.concatenate([chars.edges for chars in graph.sets]),
        np.cumsum([0, *(len(chars.edges) for chars in graph.sets)]),
        np.array([chars.contains(np.arange(0x80)) for chars in graph.sets]),
        n_registers=graph.n_registers,
        n_loops=graph.n_loops,
        starts=start_marker(tree),
        shown=shown,
        seconds=TIME_LIMIT_SECONDS,
        seconds_per_byte=TIME_LIMIT_SECONDS_PER_BYTE,
    )


class _Graph:
    """A node is its kind, a value, the next node and another one; the kernel says what each kind does."""

    def __init__(self, max_loops: int) -> None:
        self.nodes = [[KINDS["done"], 0, 0, 0]]
        self.sets = {NOTHING: 0}
        self.n_registers = 2 * _N_GROUPS  # where each group starts and ends; then one for each empty check
        self.n_loops, self.max_loops = 0, max_loops

    def add(self, kind: str, value: int, then: int, other: int = 0) -> int:
        self.nodes.append([KINDS[kind], value, then, other])
        return len(self.nodes) - 1

    def build(self, node: Node, then: int, backward: bool) -> int:
        """Return the entry of `node`, which goes on to `then`."""
        match node:
            case CharSet():
                number = self.sets.setdefault(node, len(self.sets))
                return self.add("take_back" if backward else "take", number, then)
            case Concat(parts):
                for part in parts if backward else reversed(parts):
                    then = self.build(part, then, backward)
                return then
            case Choice(parts):
                entry = self.build(parts[-1], then, backward)
                for part in reversed(parts[:-1]):
                    entry = self.add("fork", 0, self.build(part, then, backward), entry)
                return entry
            case Repeat():
                return self.build_repeat(node, then, backward)
            case Look(body, behind, negated):
                return self.add("look", negated, then, self.build(body, _DONE, behind))
            case Group(body, None):
                return self.add("atomic", 0, then, self.build(body, _DONE, backward))
            case Group(body, int(number)) if number < _N_GROUPS:
                closing = self.add("save", 2 * number + (not backward), then)
                return self.add("save", 2 * number + backward, self.build(body, closing, backward))
            case Group(body):
                return self.build(body, then, backward)
            case Backreference(number):
                return self.add("again_back" if backward else "again", 2 * number, then)
        return self.add("at_origin", 0, then)

    def build_repeat(self, node: Repeat, then: int, backward: bool) -> int:
        order = -1 if node.lazy else 1
        if node.most is None:
            is_noted = self.n_loops < self.max_loops
            entry = self.add("loop" if is_noted else "fork", self.n_loops, 0)
            self.n_loops += is_noted
            self.nodes[entry][2:] = [self.build_round(node.body, entry, then, backward), then][::order]
        else:
            entry = then
            for _ in range(node.most - node.least):
                entry = self.add("fork", 0, *[self.build(node.body, entry, backward), then][::order])
        for _ in range(node.least):
            entry = self.build(node.body, entry, backward)
        return entry

    def build_round(self, body: Node, again: int, then: int, backward: bool) -> int:
        """Build one round of a loop. A round that takes no text is the last."""
        if not can_be_empty(body):
            return self.build(body, again, backward)
        register = self.n_registers
        self.n_registers += 1
        check = self.add("if_empty", register, again, then)
        return self.add("save", register, self.build(body, check, backward))
