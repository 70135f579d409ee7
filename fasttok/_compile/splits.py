"""The steps that split text, and the kernels that they compile to."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import field

from fasttok import _unicode
from fasttok._base.frozen import frozen
from fasttok._compile.patterns.dfa import NoTableError, TooLargeError, classes_of, compile_dfa
from fasttok._compile.patterns.pattern import Regex, tree_of
from fasttok._compile.patterns.sets import union
from fasttok._compile.patterns.split_rule import GAP, MATCH, Rule, rule_of
from fasttok._compile.patterns.tree import Look, Node, SearchStart, can_be_empty, walk
from fasttok._compile.split_seams import prove_seams
from fasttok._compile.step import Seam, Step
from fasttok._core.common.classes import ClassTable
from fasttok._core.common.finder import DfaFinder, Finder
from fasttok._core.common.stage import Marker, Stage
from fasttok._core.split.splitters import (
    ClassSplitter,
    LengthSplitter,
    MatchMarker,
    MatchSplitter,
    ScriptSplitter,
)
from fasttok._unicode.charsets import EVERYTHING, CharSet
from fasttok.errors import SlowPatternWarning

MAX_CHAINED_SPLITS = 8


class SplitStep(Step):
    """A step that only moves the edges of fragments."""

    __slots__ = ()

    @property
    def rewrites(self) -> bool:
        return False


@frozen()
class PatternSplit(SplitStep):
    """Split at the matches of `tree`. `source` is the pattern as the user wrote it, for messages."""

    tree: Node
    rule: Rule
    source: str | Regex = field(default="", compare=False)

    def stage(self) -> Stage:
        if isinstance(self.tree, CharSet):
            return ClassSplitter(self.tree, *self.rule)
        return MatchSplitter(_finder(self.tree, self.source), *self.rule)

    def seams(self, after: list[Seam], alone: bool) -> list[Seam]:
        try:
            dfa = compile_dfa(self.tree)
        except NoTableError:
            return []
        return (
            [] if dfa.looks_behind or can_be_empty(self.tree) else prove_seams(dfa, self.rule, after, alone)
        )


@frozen()
class ScriptSplit(SplitStep):
    """Split where the script changes."""

    def stage(self) -> Stage:
        return ScriptSplitter(ClassTable(*_unicode.script_runs()))


@frozen()
class LengthSplit(SplitStep):
    """Split after every `n_chars` characters."""

    n_chars: int

    def stage(self) -> Stage:
        return LengthSplitter(self.n_chars)

    def seams(self, after: list[Seam], alone: bool) -> list[Seam]:
        # A word cache keyed on single characters would gain nothing.
        return [Seam(EVERYTHING, EVERYTHING)] if self.n_chars == 1 and not alone else []


def compile_finder(pattern: str | Regex) -> Finder:
    """Return the kernel that finds a pattern; warn if it may be slow."""
    return _finder(tree_of(pattern), pattern)


def _finder(tree: Node, source: str | Regex) -> Finder:
    try:
        dfa = compile_dfa(tree)
    except NoTableError as reason:
        from fasttok._compile.patterns.program import compile_backtracker, obstacle_to_notes

        shown = repr((source.pattern if isinstance(source, Regex) else source)[:200])
        if cause := reason if isinstance(reason, TooLargeError) else obstacle_to_notes(tree):
            message = f"the pattern {shown} may be slow on some texts, because {cause}"
            warnings.warn(message, SlowPatternWarning, stacklevel=2)
        return compile_backtracker(tree, shown)
    return DfaFinder(dfa.classes.table(), dfa.starts, dfa.table())


def pattern_alphabet(pattern: str | Regex) -> CharSet | None:
    """Return every character that a match can hold; None if it can be empty or looks around."""
    tree = tree_of(pattern)
    if can_be_empty(tree) or any(isinstance(node, Look | SearchStart) for node in walk(tree)):
        return None
    return union(tuple({node for node in walk(tree) if isinstance(node, CharSet)}))


def compile_marker(steps: Sequence[Step]) -> tuple[Marker | None, int]:
    """Return one marker that does the work of the last steps, and how many those are.

    There may be none: a marker cannot drop text.
    """
    chain: list[PatternSplit] = []
    for step in reversed(steps[-MAX_CHAINED_SPLITS:]):
        if not isinstance(step, PatternSplit):
            break
        chain.insert(0, step)
    marker, first = None, 0
    while chain[first:] and not (marker := _mask_marker(chain[first:]) or table_marker(chain[first:])):
        first += 1
    # One more split, which does not fit the tables, can be run by its finder and hand them its cuts.
    if first and not any((head := chain[first - 1]).rule.drops):
        later = table_marker(chain[first:], given_cuts=True) if marker else None
        if later or not marker:
            marker = MatchMarker(_finder(head.tree, head.source), head.rule.joins, later)
            first -= 1
    return marker, len(chain) - first


def _mask_marker(chain: list[PatternSplit]) -> Marker | None:
    from fasttok._compile.patterns.families import family_marker

    rules = [rule_of("isolated")]
    if len(chain) == 1:  # These families match all text, so tiktoken's rule drops nothing.
        rules.append(rule_of("removed", invert=True))
    return family_marker([step.tree for step in chain]) if all(step.rule in rules for step in chain) else None


def table_marker(chain: Sequence[PatternSplit], given_cuts: bool = False) -> Marker | None:
    """Return the general marker for a chain of splits, if they drop nothing and fit its tables."""
    if any(step.rule.drops[MATCH] for step in chain):
        return None
    from fasttok._compile.patterns.bimachine import compile_table_marker

    try:
        splits = [(compile_dfa(step.tree), step.rule) for step in chain]
        if any(rule.drops[GAP] and not all(dfa.sure_starts()) for dfa, rule in splits):
            return None
        classes = splits[0][0].classes if len(chain) == 1 else classes_of(step.tree for step in chain)
        return compile_table_marker(splits, classes, given_cuts)
    except NoTableError:
        return None
