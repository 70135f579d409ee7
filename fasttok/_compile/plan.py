"""Arrange a pipeline's steps around the word cache. Every plan gives the ids of running them in turn."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from fasttok._compile.added import MatchAdded
from fasttok._compile.bpe import BpeKernels, BpeRules
from fasttok._compile.patterns.partition import table_of_flags
from fasttok._compile.patterns.split_rule import GAP
from fasttok._compile.rewrites import SwapChar, ToByteChars
from fasttok._compile.splits import PatternSplit, compile_marker
from fasttok._compile.step import Seam, Step, compile_steps
from fasttok._core.common.segmenter import Segmenter
from fasttok._core.common.stage import Marker, StageList
from fasttok._core.split.seams import MAX_SEAMS, SeamMarker
from fasttok._unicode.charsets import CharSet

SPACE = CharSet.of(" ")
# A few neighbours of each common kind. Seams are ranked by how many of these they cut between.
PROBES = [*product("aesn.,", " "), "a\n", "\na", "a,", ",a", "中中", "中。", "。中", "я ", "a1"]


class Plan(NamedTuple):
    """``front -> marker -> junctions -> word cache``, and on a miss ``back -> segmenter``."""

    front: StageList
    marker: Marker | None
    junctions: Marker | None
    back: StageList
    segmenter: Segmenter
    needs_spans: bool  # the front must run with spans


class Words(NamedTuple):
    """How text becomes words: the fragments of `front`, cut by `marker`, and each then run through `back`."""

    front: Sequence[Step]
    marker: Marker | None
    back: Sequence[Step] = ()


class WordByWord(NamedTuple):
    """A model of whole texts, with a kernel that gives the same ids from words cut at `seam`."""

    segmenter: Segmenter
    seam: Seam


Plannable = BpeRules | WordByWord | Segmenter


def plan_ids(steps: Sequence[Step], model: Plannable) -> Plan:
    """Choose the quickest arrangement that is provably exact."""
    steps = _without_idle_splits(steps)
    if isinstance(model, WordByWord):
        front, marker = compile_steps(steps), seam_marker([model.seam])
        return Plan(front, marker, None, compile_steps(()), model.segmenter, needs_spans(steps))
    folded = _fold_into(model, steps) if isinstance(model, BpeRules) else None
    if folded:
        steps, (segmenter, junctions) = folded
        words = plan_marked_words(steps)
        # No marker can drop text, and word after word as a fragment of its own is ten times slower.
        if any(map(_drops_text, words.front)) and segmenter.uses_cache:
            words = _plan_cached_words(steps)
    else:
        segmenter, junctions = model.on_characters() if isinstance(model, BpeRules) else (model, None)
        words = _plan_cached_words(steps) if segmenter.uses_cache else plan_marked_words(steps)
    cuts = junctions() if junctions and not words.back else None
    front, back = compile_steps(words.front), compile_steps(words.back)
    return Plan(front, words.marker, cuts, back, segmenter, needs_spans(words.front))


def ends_in_byte_chars(steps: Sequence[Step]) -> bool:
    return bool(steps) and isinstance(steps[-1], ToByteChars)


def plan_words(steps: Sequence[Step]) -> tuple[Words, bool]:
    """Plan words for counting. With the flag, they are raw bytes that have yet to become BYTE_CHARS."""
    if ends_in_byte_chars(steps):
        return plan_marked_words(steps[:-1]), True
    return _plan_cached_words(steps), False


def _plan_cached_words(steps: Sequence[Step]) -> Words:
    """Prefer raw words, unless the steps that they would spare only cut, and make a marker."""
    raw = _plan_raw_words(steps)
    if raw and any(step.rewrites or _drops_text(step) for step in raw.back):
        return raw
    marked = plan_marked_words(steps)
    return marked if marked.marker or not raw else raw


def plan_marked_words(steps: Sequence[Step]) -> Words:
    """Run every step first, and the last splits as a marker."""
    marker, n_marked = compile_marker(steps)
    return Words(steps[: len(steps) - n_marked], marker)


def _plan_raw_words(steps: Sequence[Step]) -> Words | None:
    """Cut at seams before the text is normalized, so that a word in the cache never meets those steps."""
    best = None
    seams: list[Seam] = []
    for start in reversed(range(len(steps))):
        step = steps[start]
        if step.needs_spans or (start == 0 and isinstance(step, MatchAdded)):
            break
        seams = step.seams(seams, alone=True)
        if _score(seams) >= 3:
            best = start, seams
    if best is None:
        return None
    start, seams = best
    # A blank stays with the word after it, which halves the look-ups.
    marker = seam_marker([Seam(seam.left - SPACE, seam.right) for seam in seams])
    return Words(steps[:start], marker, steps[start:])


def plan_cuts(steps: Sequence[Step], after: list[Seam]) -> SeamMarker | None:
    """Return where a text can be cut for threads, given the seams inside the model's words."""
    steps, found = _without_idle_splits(steps), []
    for alone in (False,) if any(step.needs_spans for step in steps) else (False, True):
        seams = after
        for step in reversed(steps):
            seams = step.seams(seams, alone)
        found += seams
    return seam_marker(found) if found else None


def needs_spans(steps: Sequence[Step]) -> bool:
    """Tell whether a step asks where a fragment came from, after one that may have moved it."""
    moved = False
    for step in steps:
        if step.needs_spans and moved:
            return True
        moved |= step.rewrites and not isinstance(step, SwapChar)
    return False


def seam_marker(seams: list[Seam]) -> SeamMarker:
    """Join the seams that share a side, and keep those that cut ordinary text most often."""
    for side in (0, 1):
        others: dict[CharSet, CharSet] = {}
        for seam in seams:
            others[seam[side]] = others.get(seam[side], seam[1 - side]) | seam[1 - side]
        seams = [Seam(b, a) if side else Seam(a, b) for a, b in others.items() if a and b]
    kept: list[Seam] = []
    while seams and len(kept) < MAX_SEAMS:
        kept.append(max(seams, key=lambda seam: _score([*kept, seam])))
        seams.remove(kept[-1])
    flags = [
        (seam[side], 1 << number + MAX_SEAMS * side) for number, seam in enumerate(kept) for side in (0, 1)
    ]
    return SeamMarker(table_of_flags(flags))


def _drops_text(step: Step) -> bool:
    return isinstance(step, PatternSplit) and any(step.rule.drops)


def _score(seams: list[Seam]) -> int:
    lefts, rights = ([ord(pair[side]) for pair in PROBES] for side in (0, 1))
    hits = [seam.left.contains(lefts) & seam.right.contains(rights) for seam in seams]
    return sum(map(any, zip(*hits, strict=True)))


def _without_idle_splits(steps: Sequence[Step]) -> list[Step]:
    """Drop a split at a character that the step before it has just replaced."""
    kept: list[Step] = []
    for step in steps:
        swap = next((s for s in reversed(kept) if not isinstance(s, MatchAdded)), None)
        is_idle = (
            isinstance(swap, SwapChar)
            and isinstance(step, PatternSplit)
            and swap.old != swap.new
            and step.tree == CharSet.of(swap.old)
            and not step.rule.drops[GAP]
        )
        if not is_idle:
            kept.append(step)
    return kept


def _fold_into(rules: BpeRules, steps: Sequence[Step]) -> tuple[Sequence[Step], BpeKernels] | None:
    """Move a last one-for-one rewrite into the model's tables, so that it costs nothing."""
    if ends_in_byte_chars(steps):
        kernels = rules.on_bytes()
        return (steps[:-1], kernels) if kernels else None
    later: list[Step] = []
    for index in reversed(range(len(steps))):
        swap = steps[index]
        if isinstance(swap, SwapChar):
            moved = [_before_swap(step, swap) for step in later]
            kernels = None if None in moved else rules.before_swap(swap.old, swap.new)
            return ([*steps[:index], *filter(None, moved)], kernels) if kernels else None
        later.insert(0, swap)
    return None


def _before_swap(step: Step, swap: SwapChar) -> Step | None:
    """Return a step that does to unswapped text what `step` does to swapped text, if there is one."""
    if not isinstance(step, MatchAdded):
        return None
    patterns = []
    for pattern in step.patterns:
        if pattern.single_word or pattern.lstrip or pattern.rstrip or pattern.text.count(swap.new) > 2:
            return None
        if swap.old not in pattern.text:
            spellings = product(*[c + swap.old if c == swap.new else c for c in pattern.text])
            patterns += [pattern._replace(text="".join(spelling)) for spelling in spellings]
    return MatchAdded(tuple(patterns)) if patterns else None
