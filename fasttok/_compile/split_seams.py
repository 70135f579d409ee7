"""Proves from a pattern's DFA where a split lets the text be cut."""

from __future__ import annotations

from fasttok._compile.patterns.dfa import DEAD, Dfa
from fasttok._compile.patterns.split_rule import GAP, MATCH, Rule
from fasttok._compile.step import Seam, widest


def prove_seams(dfa: Dfa, rule: Rule, after: list[Seam], alone: bool) -> list[Seam]:
    """Return the seams of a split whose pattern neither matches empty text nor looks behind.

    Where every scan stops as it would at the end of the text, the halves have the matches of the
    whole. Such a place is a seam if the rule is sure to cut or drop there. Otherwise one fragment may
    lie across it, and it is a seam only if it is one for the later steps too.
    """
    n_classes = dfa.classes.n_classes
    sure = dfa.sure_starts()
    arrivals = [{row[column] for row in dfa.targets} - {DEAD} for column in range(n_classes)]
    stops = [_stopping_columns(dfa, state) for state in range(len(dfa.targets))]
    own, passed = [0] * n_classes, [0] * n_classes
    for left in range(n_classes):
        stopping = -1
        for state in arrivals[left]:
            stopping &= stops[state]
        left_kinds = _kinds(sure[left], bool(arrivals[left]))
        for right in range(n_classes):
            if stopping >> right & 1:
                right_kinds = _kinds(sure[right], dfa.targets[dfa.starts[0]][right] != DEAD)
                spans = {rule.joins[a][b] and not rule.drops[a] for a in left_kinds for b in right_kinds}
                own[left] |= (True not in spans) << right
                # Unless the halves stand alone, the last character must tell if a fragment spans the cut.
                passed[left] |= (alone or len(spans) == 1) << right
    seams = _rectangles(dfa, own)
    for undisturbed in _rectangles(dfa, passed) if after else []:
        seams += [Seam(seam.left & undisturbed.left, seam.right & undisturbed.right) for seam in after]
    return widest(seams)


def _stopping_columns(dfa: Dfa, state: int) -> int:
    row, accepted = dfa.targets[state], dfa.accepts[state]
    at_end = accepted >> len(row) - 1
    return sum(1 << i for i, target in enumerate(row) if target == DEAD and accepted >> i & 1 == at_end)


def _kinds(surely_matched: bool, maybe_matched: bool) -> list[bool]:
    return [MATCH] if surely_matched else [GAP, MATCH] if maybe_matched else [GAP]


def _rectangles(dfa: Dfa, rows: list[int]) -> list[Seam]:
    """Cover a matrix of bits with one seam per distinct row, each as wide as it can be."""
    seams = []
    for right in dict.fromkeys(filter(None, rows)):
        left = sum(1 << i for i, row in enumerate(rows) if row & right == right)
        seams.append(Seam(dfa.classes.union(left), dfa.classes.union(right)))
    return seams
