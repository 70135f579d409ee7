"""Compiles a pattern to a DFA that picks the same match as a backtracking engine would.

The textbook way makes an NFA with a node for each item of the pattern, and then a DFA state for each set of
nodes that can be active at once. That finds the longest match. A backtracking engine finds the first, in
the order of the alternatives. So here a state is a *list* of nodes, best first, and a thread that matches
ends all that are worse:

    a|ab  on  "ab"    after "a": [match, wants b]  ->  the second is dropped, and the match is "a"
    ab|a  on  "ab"    after "a": [wants b, match]  ->  "a" is noted, and "ab" replaces it

- The table has a column for each class of characters that the pattern tells apart, not for each character.
- A match is reported one step late, with the column after it in hand, so looking one character ahead is
  free. For looking one behind, a state also remembers the column before it.
- A longer look-ahead is a *debt*: the thread goes on, with a state of the look-ahead's own DFA, and dies if
  that fails. This works as long as each debt is settled by the time that its thread matches.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._compile.patterns.partition import Partition
from fasttok._compile.patterns.tree import (
    Choice,
    Concat,
    Group,
    Look,
    Node,
    Repeat,
    can_be_empty,
    unrolled_size,
    walk,
)
from fasttok._unicode.charsets import CharSet

MAX_STATES = 2048
MAX_CLASSES = 255
MAX_NFA_NODES = 10_000
MAX_WORK = 1_000_000  # NFA nodes visited: about a second
DEAD = 0

_MATCH, _TAKE, _FORK, _AHEAD, _BEHIND, _OWE = range(6)

Debts = frozenset[tuple[int, int]]  # the number of each look-ahead that is under way, and its state
_NO_DEBTS: Debts = frozenset()


class NoTableError(Exception):
    """The pattern needs more than a small DFA. The message says why."""


class TooLargeError(NoTableError):
    """It would have a table, but for a limit."""


class Dfa(NamedTuple):
    """Finds the end of the match that starts where the scan does.

    There is a column per class, and a last one for the edge of the text.
    """

    classes: Partition
    starts: list[int]  # by the column before the scan
    targets: list[list[int]]  # by state and column
    accepts: list[int]  # by state, a bit per column: the best match so far ends before that column

    @property
    def looks_behind(self) -> bool:
        return len(set(self.starts)) > 1

    def table(self) -> NDArray[np.uint16]:
        """Return twice the target, plus one where a match ends."""
        rows = [
            [2 * target + (accepted >> column & 1) for column, target in enumerate(row)]
            for row, accepted in zip(self.targets, self.accepts, strict=True)
        ]
        return np.array(rows, np.uint16)

    def sure_states(self) -> set[int]:
        """Return the states that accept now or later, whatever follows."""
        failing = [DEAD]
        sources: list[list[int]] = [[] for _ in self.targets]
        for state, (row, accepted) in enumerate(zip(self.targets, self.accepts, strict=True)):
            # The column for the end of the text leads to DEAD.
            for target in {target for column, target in enumerate(row) if not accepted >> column & 1}:
                sources[target].append(state)
        sure = set(range(1, len(self.targets)))
        for state in failing:  # grows as it is read
            failing += sure.intersection(sources[state])
            sure.difference_update(sources[state])
        return sure

    def sure_starts(self) -> list[bool]:
        """Tell for each class whether a match starts at it, whatever is around it."""
        sure = self.sure_states()
        rows = [self.targets[start] for start in set(self.starts)]
        return [all(row[column] in sure for row in rows) for column in range(self.classes.n_classes)]


@functools.lru_cache(maxsize=64)
def compile_dfa(tree: Node, every_match: bool = False) -> Dfa:
    """Raise NoTableError for what a DFA cannot do. With `every_match`, no match hides a worse one."""
    if unrolled_size(tree) > MAX_NFA_NODES:
        raise TooLargeError("it is too long")
    classes = classes_of([tree])
    return _Nfa(classes, every_match).determinize(tree)


def classes_of(trees: Iterable[Node]) -> Partition:
    sets = dict.fromkeys(node for tree in trees for node in walk(tree) if isinstance(node, CharSet))
    if len(sets) > 2 * MAX_CLASSES or (classes := Partition(list(sets))).n_classes > MAX_CLASSES:
        raise TooLargeError(f"it tells more than {MAX_CLASSES} kinds of character apart")
    return classes


class _Nfa:
    """Thompson's construction. A node is a kind, a bit per column, and its successors, best first."""

    def __init__(self, classes: Partition, every_match: bool = False) -> None:
        self.classes, self.every_match = classes, every_match
        self.n_columns = classes.n_classes + 1
        self.every_column = (1 << self.n_columns) - 1
        self.nodes: list[tuple[int, int, list[int]]] = [(_MATCH, 0, [])]
        self.looks: list[tuple[Dfa, set[int], bool]] = []  # with its sure states, and whether it is negated
        self.debts: dict[int, Debts] = {}  # by the node that takes them on
        self.owing = functools.cache(self._owing)
        self.work = 0

    def add(self, kind: int, columns: int, successors: list[int]) -> int:
        self.nodes.append((kind, columns, successors))
        return len(self.nodes) - 1

    def build(self, node: Node, then: int) -> int:
        """Return the entry of `node`, which goes on to `then`."""
        match node:
            case CharSet():
                return self.add(_TAKE, self.classes.members[node], [then])
            case Concat(parts):
                for part in reversed(parts):
                    then = self.build(part, then)
                return then
            case Choice(parts):
                return self.add(_FORK, 0, [self.build(part, then) for part in parts])
            case Repeat():
                return self.build_repeat(node, then, then)
            case Look(CharSet() as chars, behind, negated):
                columns = self.classes.members[chars] ^ (self.every_column if negated else 0)
                return self.add(_BEHIND if behind else _AHEAD, columns, [then])
            case Group(Repeat(CharSet() as chars, lazy=False) as repeat, None):
                # A possessive repeat stops early only where it could not go on.
                return self.build_repeat(repeat, then, self.build(Look(chars, negated=True), then))
            case Group(body, int()):
                return self.build(body, then)
            case Look(body, False, negated):
                inner = _Nfa(self.classes, every_match=True)
                inner.work = self.work
                dfa, self.work = inner.determinize(body), inner.work
                if not dfa.looks_behind:
                    self.looks.append((dfa, dfa.sure_states(), negated))
                    return self.owing(then, frozenset([(len(self.looks) - 1, dfa.starts[0])]))
        raise NoTableError(r"it has a long look-behind, an atomic group, a backreference or \G")

    def _owing(self, then: int, debts: Debts) -> int:
        if debts:
            then = self.add(_OWE, 0, [then])
            self.debts[then] = debts
        return then

    def settle(self, debts: Debts, columns: int) -> Iterator[tuple[int, Debts]]:
        """Yield the bit of each of `columns` after which no debt has failed, and the debts left then."""
        for column in range(self.n_columns):
            if not columns >> column & 1:
                continue
            self.work += len(debts)
            left = []
            for number, state in debts:
                dfa, sure, negated = self.looks[number]
                target = dfa.targets[state][column]
                holds = target in sure or dfa.accepts[state] >> column & 1
                if not holds and target != DEAD:
                    left.append((number, target))
                elif holds == negated:
                    break
            else:
                yield 1 << column, frozenset(left)

    def build_repeat(self, node: Repeat, when_full: int, when_early: int) -> int:
        if node.most != 1 and can_be_empty(node.body):
            raise NoTableError("it repeats something that can be empty")
        order = -1 if node.lazy else 1
        if node.most is None:
            entry = self.add(_FORK, 0, [])
            self.nodes[entry][2].extend([self.build(node.body, entry), when_early][::order])
        else:
            entry = when_full
            for _ in range(node.most - node.least):
                entry = self.add(_FORK, 0, [self.build(node.body, entry), when_early][::order])
        for _ in range(node.least):
            entry = self.build(node.body, entry)
        return entry

    def advance(self, threads: tuple[int, ...], before: int) -> tuple[list[tuple[int, int]], int]:
        """Return the moves (columns, node) of the threads, best first, and the columns that accept.

        All columns are followed at once. A match ends the worse threads in its columns.
        """
        moves, accepted = [], 0
        seen: dict[tuple[int, Debts], int] = {}
        stack = [(thread, self.every_column, _NO_DEBTS) for thread in reversed(threads)]
        while stack:
            self.spend(1)
            index, columns, debts = stack.pop()
            met = seen.get((index, debts), 0)
            columns &= ~met if self.every_match else ~(met | accepted)
            if not columns:
                continue
            seen[index, debts] = met | columns
            kind, wanted, successors = self.nodes[index]
            if kind == _TAKE and debts:
                settled = self.settle(debts, columns & wanted)
                moves += [(bit, self.owing(successors[0], left)) for bit, left in settled]
            elif kind == _TAKE:
                moves.append((columns & wanted, successors[0]))
            elif kind == _MATCH:
                for bits, left in self.settle(debts, columns) if debts else [(columns, debts)]:
                    if left:
                        raise NoTableError("it looks more than one character past the end of a match")
                    accepted |= bits
            elif kind == _AHEAD:
                stack.append((successors[0], columns & wanted, debts))
            elif kind == _OWE:
                stack.append((successors[0], columns, debts | self.debts[index]))
            elif kind == _FORK or wanted >> before & 1:
                stack += [(successor, columns, debts) for successor in reversed(successors)]
        return moves, accepted

    def spend(self, work: int, n_states: int = 0) -> None:
        self.work += work
        if n_states > MAX_STATES or self.work > MAX_WORK:
            raise TooLargeError(f"its table would pass the limit of {MAX_STATES:,} states")

    def determinize(self, tree: Node) -> Dfa:
        entry = self.build(tree, 0)
        # A state remembers the column before it only as far as some look-behind can tell.
        tests = {columns for kind, columns, _ in self.nodes if kind == _BEHIND}
        answers = [[test >> column & 1 for test in tests] for column in range(self.n_columns)]
        remembered = [answers.index(answer) for answer in answers]
        states: list[tuple[tuple[int, ...], int]] = [((), 0)]
        numbers = {states[0]: DEAD}

        def number(threads: tuple[int, ...], column: int) -> int:
            state = (tuple(sorted(threads)) if self.every_match else threads, remembered[column])
            if state not in numbers:
                numbers[state] = len(states)
                states.append(state)
            return numbers[state]

        dfa = Dfa(self.classes, [number((entry,), column) for column in range(self.n_columns)], [], [])
        for threads, before in states:  # grows as it is read
            moves, accepted = self.advance(threads, before)
            row = []
            for column in range(self.n_columns):
                successors = [node for columns, node in moves if columns >> column & 1]
                row.append(number(tuple(dict.fromkeys(successors)), column) if successors else DEAD)
            dfa.targets.append(row)
            dfa.accepts.append(accepted)
            self.spend(len(moves) * self.n_columns // 16, len(states))
        return dfa
