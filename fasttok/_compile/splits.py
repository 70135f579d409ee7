"""The steps that split text, and the kernels that they compile to."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

from fasttok import _unicode
from fasttok._charset import CharSet
from fasttok._compile.dfa import Dfa, NoTableError, compile_dfa
from fasttok._compile.partition import table_of_runs
from fasttok._compile.pattern import Regex, tree_of
from fasttok._compile.pattern_sets import union
from fasttok._compile.pattern_tree import Look, Node, can_be_empty, walk
from fasttok._compile.split_rule import Rule
from fasttok._compile.split_seams import prove_seams
from fasttok._compile.step import Seam, Step
from fasttok._core._classes import ClassTable
from fasttok._core._finder import CallbackFinder, DfaFinder, Finder
from fasttok._core._split import ClassSplitter, LengthSplitter, MatchSplitter, ScriptSplitter
from fasttok._core._stage import Marker, Stage
from fasttok.errors import SlowPatternWarning


class SplitStep(Step):
    """A step that only moves the edges of pieces."""

    __slots__ = ()

    @property
    def rewrites(self) -> bool:
        return False


@dataclass(frozen=True)
class PatternSplit(SplitStep):
    """Split at the matches of `tree`. `source` is the pattern as the user wrote it, for messages."""

    tree: Node
    rule: Rule
    source: str | Regex = field(default="", compare=False)

    def stage(self) -> Stage:
        if isinstance(self.tree, CharSet):
            return ClassSplitter(ClassTable(self.tree.mask()), *self.rule)
        return MatchSplitter(_finder(self.tree, self.source), *self.rule)

    def seams(self, after: list[Seam], alone: bool) -> list[Seam]:
        dfa = self.plain_dfa()
        return prove_seams(dfa, self.rule, after, alone) if dfa else []

    def plain_dfa(self) -> Dfa | None:
        """Return the DFA, if there is one and it neither matches empty text nor looks behind."""
        try:
            dfa = compile_dfa(self.tree)
        except NoTableError:
            return None
        return None if dfa.looks_behind or can_be_empty(self.tree) else dfa


@dataclass(frozen=True)
class ScriptSplit(SplitStep):
    """Split where the script changes."""

    def stage(self) -> Stage:
        return ScriptSplitter(table_of_runs(*_unicode.script_runs()))


@dataclass(frozen=True)
class LengthSplit(SplitStep):
    """Split after every `n_chars` characters."""

    n_chars: int

    def stage(self) -> Stage:
        return LengthSplitter(self.n_chars)


def compile_finder(pattern: str | Regex) -> Finder:
    """Return the kernel that finds a pattern; warn if it has to be the slow one."""
    return _finder(tree_of(pattern), pattern)


def _finder(tree: Node, source: str | Regex) -> Finder:
    try:
        dfa = compile_dfa(tree)
    except NoTableError as reason:
        from fasttok._compile.pattern_fallback import Search

        shown = repr((source.pattern if isinstance(source, Regex) else source)[:200])
        message = f"the pattern {shown} runs on the far slower regex package, because {reason}"
        warnings.warn(message, SlowPatternWarning, stacklevel=2)
        return CallbackFinder(Search(tree, shown))
    return DfaFinder(dfa.classes.table(), dfa.starts, dfa.table())


def pattern_alphabet(pattern: str | Regex) -> CharSet | None:
    """Return every character that a match can hold; None if it can be empty or looks around."""
    tree = tree_of(pattern)
    if can_be_empty(tree) or any(isinstance(node, Look) for node in walk(tree)):
        return None
    return union(tuple({node for node in walk(tree) if isinstance(node, CharSet)}))


def compile_marker(steps: Sequence[Step]) -> tuple[Marker | None, int]:
    """Return one marker that does the work of the last steps, and how many those are."""
    return None, 0
