"""Compiles a chain of splits to two tables that mark its words without ever backtracking.

Where a match ends can depend on text far ahead. So an automaton *guesses* at each character whether the
match goes on or has ended. A guess that it has ended leaves a debt: the longer scan must never accept.
A run whose debt fails dies, and exactly one run survives to the end of the text.

    a*b|a  on  "aab"    guess 1: the match "a" has ended     dies at "b", where the longer scan accepts
                        guess 2: the match goes on           survives: one word

Following all runs at once would be slow. But which states can survive from a position depends only on the
text after it, so a backward pass finds that, and a forward pass then takes the one true move each time.
Two such passes are called a bimachine; `_core/split/table_marker.pyx` runs them.

Splits chain by reading one another's cuts: where an earlier one cuts, a later one sees its text end.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Sequence
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from fasttok._compile.patterns.dfa import DEAD, MAX_CLASSES, Dfa, TooLargeError
from fasttok._compile.patterns.partition import Partition
from fasttok._compile.patterns.split_rule import GAP, MATCH, Rule
from fasttok._core.split.table_marker import TableMarker

MAX_GUESSES = 128

MAX_TABLE_ENTRIES = 1 << 16

# The DFA state of the match under way (DEAD in a gap), the states of scans that must never accept, and
# the state in which the next scan would start.
Guess = tuple[int, frozenset[int], int]
Moves = list[list[list[int]]]  # by state and class: twice each next state, plus one if the move cuts
Key = TypeVar("Key", bound=Hashable)


class _Numbering(Generic[Key]):
    """Numbers keys as they turn up. Looping over `keys` also meets those added on the way."""

    def __init__(self, first: Key, limit: int) -> None:
        self.keys, self._numbers, self._limit = [first], {first: 0}, limit

    def __call__(self, key: Key) -> int:
        number = self._numbers.setdefault(key, len(self.keys))
        if number == len(self.keys):
            if number == self._limit:
                raise TooLargeError("its tables would be too large")
            self.keys.append(key)
        return number


class _Guesser:
    """The guessing automaton of one split."""

    def __init__(self, dfa: Dfa, rule: Rule, classes: Partition) -> None:
        self.dfa, self.joins = dfa, rule.joins
        self.columns = dfa.classes.classify(classes.examples)
        self.edge = dfa.classes.n_classes
        self.sure = dfa.sure_states()
        self.fresh: Guess = (DEAD, frozenset(), dfa.starts[self.edge])
        self.moves = functools.cache(self._moves)

    def can_end(self, guess: Guess) -> bool:
        current, doomed, _ = guess
        complete = current == DEAD or self._accepts([current], self.edge)
        return complete and not self._accepts(doomed, self.edge)

    def _accepts(self, states: Iterable[int], column: int) -> bool:
        return any(self.dfa.accepts[state] >> column & 1 for state in states)

    def _moves(self, guess: Guess, column: int, cut: bool) -> list[tuple[Guess, bool]]:
        """Return each next guess and whether it cuts; `cut` says that an earlier split does."""
        if cut:
            moves = self.moves(self.fresh, column, False) if self.can_end(guess) else []
            return [(new, True) for new, _ in moves]
        current, doomed, start = guess
        if doomed and self._accepts(doomed, column):
            return []
        targets, accepts = self.dfa.targets, self.dfa.accepts
        still = [targets[state][column] for state in doomed]
        longer, started = targets[current][column], targets[start][column]
        options = [(longer, still, True)] if longer != DEAD else []
        if current == DEAD or accepts[current] >> column & 1:
            joins = self.joins[current != DEAD]
            if current == DEAD and accepts[start] >> column & 1:  # An empty match lies between two gaps.
                joins_gap = joins[MATCH] and self.joins[MATCH][GAP]
            else:
                joins_gap = joins[GAP]
            options.append((DEAD, [*still, longer, started], joins_gap))
            if started != DEAD:
                options.append((started, [*still, longer], joins[MATCH]))
        return [
            ((state, frozenset(filter(None, failing)), self.dfa.starts[column]), not joined)
            for state, failing, joined in options
            if self.sure.isdisjoint(failing) and (state == DEAD or state not in failing)
        ]


def compile_table_marker(
    splits: Sequence[tuple[Dfa, Rule]], classes: Partition, given_cuts: bool
) -> TableMarker:
    """Raise NoTableError if the tables grow too large. What the rules would drop is kept.

    With `given_cuts`, the marker starts from the cuts of an earlier split. Each class then has a twin, for
    its characters that follow such a cut.
    """
    kinds = [(kind, cut) for cut in (False, True)[: 1 + given_cuts] for kind in range(classes.n_classes)]
    if len(kinds) > MAX_CLASSES:
        raise TooLargeError("its tables would be too large")
    moves, can_end = _chain([_Guesser(dfa, rule, classes) for dfa, rule in splits], kinds)
    # Each forward state has a twin for "has just cut".
    n_columns = max(len(kinds), 2 * len(moves))
    backward, chosen = _backward_states(moves, can_end, MAX_TABLE_ENTRIES // n_columns)
    # Only a stream that guessed its state wrongly meets a dead end. Starting afresh soon puts it right.
    forward = np.repeat(np.where(chosen < 0, chosen[:, :1], chosen).clip(0), 2, axis=1)
    tables = np.zeros((2, len(backward), n_columns), np.uint16)
    tables[0, :, : len(kinds)], tables[1, :, : forward.shape[1]] = backward, forward
    return TableMarker(classes.table(), tables[0], tables[1], given_cuts)


def _chain(guessers: list[_Guesser], kinds: list[tuple[int, bool]]) -> tuple[Moves, list[bool]]:
    """Return the moves of all the splits together, and the states in which a text can end."""
    number = _Numbering(tuple(guesser.fresh for guesser in guessers), MAX_GUESSES)
    moves: Moves = []
    for guesses in number.keys:
        members = list(zip(guessers, guesses, strict=True))
        moves.append([])
        for kind, is_cut in kinds:
            paths: list[tuple[tuple[Guess, ...], bool]] = [((), is_cut)]
            for guesser, guess in members:
                paths = [
                    ((*path, new), cuts)
                    for path, cut in paths
                    for new, cuts in guesser.moves(guess, guesser.columns[kind], cut)
                ]
            moves[-1].append([2 * number(path) + cut for path, cut in paths])
    return moves, [all(map(_Guesser.can_end, guessers, guesses)) for guesses in number.keys]


def _backward_states(
    moves: Moves, can_end: list[bool], limit: int
) -> tuple[list[list[int]], NDArray[np.int16]]:
    """Return each backward state's successors, and the move that it picks for each forward state.

    That row of moves is what a backward state is. It has -1 for a forward state that cannot survive.
    """
    n_options = max(len(options) for row in moves for options in row)
    padded = [[options + [-1] * (n_options - len(options)) for options in row] for row in moves]
    options = np.array(padded, np.int16).T.copy()
    targets = (options >> 1).astype(np.intp)
    number = _Numbering((np.array(can_end, np.int16) - 1).tobytes(), limit)
    successors: dict[bytes, list[int]] = {}
    backward = []
    for key in number.keys:
        survives = np.frombuffer(key, np.int16) >= 0
        if (known := survives.tobytes()) not in successors:
            chosen = np.where(survives[targets], options, np.int16(-1)).max(axis=0)
            successors[known] = [number(row.tobytes()) for row in chosen]
        backward.append(successors[known])
    return backward, np.frombuffer(b"".join(number.keys), np.int16).reshape(-1, len(moves))
