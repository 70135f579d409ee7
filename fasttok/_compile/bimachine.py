"""Compiles a chain of splits to two tables that mark its words without ever backtracking.

Where a match ends can depend on text far ahead. So an automaton *guesses* each end, and has exactly one
run that survives to the end of the text. Such automata chain by reading one another's cuts. A backward
pass then finds which states can survive from each position, and a forward pass follows the one true run.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Sequence
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from fasttok._compile.dfa import DEAD, Dfa, NoTableError
from fasttok._compile.partition import Partition
from fasttok._compile.split_rule import GAP, MATCH, Rule
from fasttok._core._table_marker import TableMarker

MAX_GUESSES = 128

MAX_TABLE_ENTRIES = 1 << 16

# The DFA state of the match under way (DEAD in a gap), and the states of scans that must never accept.
Guess = tuple[int, frozenset[int]]
_FRESH: Guess = (DEAD, frozenset())
Key = TypeVar("Key", bound=Hashable)


class _Numbering(Generic[Key]):
    """Numbers keys as they turn up. Looping over `keys` also meets those added on the way."""

    def __init__(self, first: Key, limit: int) -> None:
        self.keys, self._numbers, self._limit = [first], {first: 0}, limit

    def __call__(self, key: Key) -> int:
        number = self._numbers.setdefault(key, len(self.keys))
        if number == len(self.keys):
            if number == self._limit:
                raise NoTableError("its tables would be too large")
            self.keys.append(key)
        return number


class _Guesser:
    """The guessing automaton of one split."""

    def __init__(self, dfa: Dfa, rule: Rule, classes: Partition) -> None:
        self.dfa, self.rule = dfa, rule
        self.columns = dfa.classes.classify(classes.examples)
        self.edge = len(dfa.starts) - 1
        self.certain = dfa.sure_states()
        self.moves = functools.cache(self._moves)

    def can_end(self, guess: Guess) -> bool:
        current, doomed = guess
        return (current == DEAD or self._accepts([current], self.edge)) and not self._accepts(
            doomed, self.edge
        )

    def _accepts(self, states: Iterable[int], column: int) -> bool:
        return any(self.dfa.accepts[state] >> column & 1 for state in states)

    def _moves(self, guess: Guess, column: int, cut: bool) -> list[tuple[Guess, bool]]:
        """Return each next guess and whether it cuts; `cut` says that an earlier split does."""
        if cut:
            return [(new, True) for new, _ in self.moves(_FRESH, column, False) if self.can_end(guess)]
        current, doomed = guess
        if doomed and self._accepts(doomed, column):
            return []
        targets = self.dfa.targets
        still = [targets[state][column] for state in doomed]
        longer, started = targets[current][column], targets[self.dfa.starts[0]][column]
        options = [(longer, still, False)] if longer != DEAD else []
        if current == DEAD or self.dfa.accepts[current] >> column & 1:
            joins = self.rule.joins[current != DEAD]
            options.append((DEAD, [*still, longer, started], not joins[GAP]))
            if started != DEAD:
                options.append((started, [*still, longer], not joins[MATCH]))
        return [
            ((state, frozenset(filter(None, failing))), cuts)
            for state, failing, cuts in options
            if self.certain.isdisjoint(failing) and (state == DEAD or state not in failing)
        ]


Moves = list[list[list[tuple[int, bool]]]]  # by state and class: each next state, and whether it cuts


def _chain(guessers: list[_Guesser], n_classes: int) -> tuple[Moves, list[bool]]:
    """Return the moves of all the splits together, and the states in which a text can end."""
    number = _Numbering((_FRESH,) * len(guessers), MAX_GUESSES)
    moves: Moves = []
    for guesses in number.keys:
        moves.append([])
        for kind in range(n_classes):
            paths: list[tuple[tuple[Guess, ...], bool]] = [((), False)]
            for guesser, guess in zip(guessers, guesses, strict=True):
                column = guesser.columns[kind]
                paths = [
                    ((*path, new), cuts)
                    for path, cut in paths
                    for new, cuts in guesser.moves(guess, column, cut)
                ]
                if len(paths) > MAX_GUESSES:
                    raise NoTableError("its tables would be too large")
            moves[-1].append([(number(path), cut) for path, cut in paths])
    return moves, [all(map(_Guesser.can_end, guessers, guesses)) for guesses in number.keys]


def compile_table_marker(splits: Sequence[tuple[Dfa, Rule]], classes: Partition) -> TableMarker:
    """Raise NoTableError if the tables grow too large. No pattern may match empty text or look behind."""
    moves, can_end = _chain([_Guesser(dfa, rule, classes) for dfa, rule in splits], classes.n_classes)
    # Padded with moves to one more state, which never survives.
    n_states, n_options = len(moves), max(len(options) for row in moves for options in row)
    padded = [[[2 * state + cut for state, cut in options] + [2 * n_states] * (n_options - len(options))
               for options in row] for row in moves]  # fmt: skip
    options = np.array(padded, np.int16).transpose(1, 0, 2)

    # A backward state is the move of each forward state, or -1 for one that cannot survive.
    number = _Numbering(
        np.where(can_end, 0, -1).astype(np.int16).tobytes(), MAX_TABLE_ENTRIES // classes.n_classes
    )
    rows: dict[bytes, list[int]] = {}
    backward = []
    for key in number.keys:
        survives = np.append(np.frombuffer(key, np.int16) >= 0, False)
        if (known := survives.tobytes()) not in rows:
            chosen = np.where(survives[options >> 1], options, np.int16(-1)).max(axis=2)
            rows[known] = [number(row.tobytes()) for row in chosen]
        backward.append(rows[known])
    chosen = np.frombuffer(b"".join(number.keys), np.int16).reshape(-1, n_states)
    return TableMarker(classes.table(), *_pack(np.array(backward), chosen))


def _pack(
    backward: NDArray[np.intp], chosen: NDArray[np.int16]
) -> tuple[NDArray[np.intp], NDArray[np.int16]]:
    """Give each forward state a twin for "has just cut", and both tables one width."""
    n_columns = max(backward.shape[1], 2 * chosen.shape[1])
    if len(backward) * n_columns > MAX_TABLE_ENTRIES:
        raise NoTableError("its tables would be too large")
    # Only a stream that guessed its state wrongly meets a dead end. Starting afresh soon puts it right.
    forward = np.repeat(np.where(chosen < 0, chosen[:, :1], chosen).clip(0), 2, axis=1)
    return (
        np.pad(backward, [(0, 0), (0, n_columns - backward.shape[1])]),
        np.pad(forward, [(0, 0), (0, n_columns - forward.shape[1])]),
    )
