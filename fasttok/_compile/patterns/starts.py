r"""Finds the places where a match might start, so that the backtracker tries few.

Loosen the pattern until a DFA can do it: leave out what looks around, and forget large counts. Reverse it,
and run it over the text from the right. Wherever it accepts, a match of the loose pattern starts.

    \w{2,256}\.com\b    loose and reversed:  moc\.\w{2,}    on "see abc.com" it accepts at "a" and "b"
"""

from __future__ import annotations

import numpy as np

from fasttok._compile.patterns.bimachine import MAX_TABLE_ENTRIES
from fasttok._compile.patterns.dfa import NoTableError, compile_dfa
from fasttok._compile.patterns.tree import (
    Backreference,
    Choice,
    Concat,
    Group,
    Look,
    Node,
    Repeat,
    can_be_empty,
    choice,
    concat,
)
from fasttok._core.split.table_marker import TableMarker
from fasttok._unicode.charsets import EVERYTHING, CharSet

_ANY_TEXT = Repeat(EVERYTHING, 0, None)
_LARGEST_COUNT = 3


def start_marker(tree: Node) -> TableMarker | None:
    """Return a marker of all the places where a match starts, and some more; None if it has no table."""
    loose = _loose_and_reversed(_opening(tree))
    if can_be_empty(loose):
        return None
    try:
        dfa = compile_dfa(concat([_ANY_TEXT, loose]), every_match=True)
    except NoTableError:
        return None
    # The marker starts in state 0, which is free: after _ANY_TEXT, no character leads to the dead state.
    backward = np.array([dfa.targets[dfa.starts[0]], *dfa.targets[1:]], np.uint16)
    accepts = np.array([accepted != 0 for accepted in dfa.accepts], np.uint8)
    forward = np.repeat(accepts[:, None], backward.shape[1], axis=1)
    return TableMarker(dfa.classes.table(), backward, forward) if backward.size <= MAX_TABLE_ENTRIES else None


def _opening(node: Node) -> Node:
    """Return what must match where `node` does. A look-ahead in front tends to say more than the rest."""
    match node:
        case Choice(parts):
            return choice(map(_opening, parts))
        case Concat((Look(body, behind=False, negated=False), *_)):
            return body
    return node


def _loose_and_reversed(node: Node) -> Node:
    match node:
        case CharSet():
            return node
        case Concat(parts):
            return concat(map(_loose_and_reversed, reversed(parts)))
        case Choice(parts):
            return choice(map(_loose_and_reversed, parts))
        case Group(body):
            return _loose_and_reversed(body)
        case Repeat(body, least, most):
            if most != 1 and can_be_empty(body):
                return _ANY_TEXT
            is_small = most is not None and most <= _LARGEST_COUNT
            return Repeat(_loose_and_reversed(body), min(least, _LARGEST_COUNT), most if is_small else None)
        case Backreference():
            return _ANY_TEXT
    return concat([])
