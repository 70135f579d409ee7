"""What a tokenizer loses in a format that stores little more than its vocabulary."""

from __future__ import annotations

from typing import Any

from fasttok._spec.spec import Spec
from fasttok.processors import assembly_of

VARIANT_IS_LOST = "its sampling or rule of segmentation is not stored"


def members(component: Any) -> list[Any]:
    """Return the components that run, with every Sequence opened."""
    for name in ("normalizers", "pretokenizers", "decoders"):
        if hasattr(component, name):
            return [member for inner in getattr(component, name) for member in members(inner)]
    return [] if component is None else [component]


def between(spec: Spec, stored: Spec) -> list[str]:
    """Compare all but the models' own tables with `stored`, which the file gives back."""
    problems = [
        f"its {name.replace('_', '-')} is not stored"
        for name in ("normalizer", "pre_tokenizer", "decoder")
        if members(getattr(spec, name)) != members(getattr(stored, name))
    ]
    if spec.model._base is not spec.model:
        problems.append(VARIANT_IS_LOST)
    if _frames(spec) != _frames(stored):
        problems.append("the special tokens that it puts around a text are not stored")
    ours, theirs = _added(spec), _added(stored)
    if ours - theirs:
        problems.append(f"added tokens are not stored as they are ({_some(ours - theirs)})")
    elif theirs - ours:
        problems.append(f"reading the file adds special tokens ({_some(theirs - ours)})")
    return problems


def _frames(spec: Spec) -> list[list[tuple[int, int]]]:
    assemblies = [assembly_of(spec.post_processor, is_pair, True) for is_pair in (False, True)]
    return [[(slot.source, slot.id) for slot in assembly.slots] for assembly in assemblies]


def _added(spec: Spec) -> set[tuple[Any, ...]]:
    normalizes = bool(members(spec.normalizer))
    return {
        (id, t.content, t.single_word, t.lstrip, t.rstrip, t.special, t.normalized and normalizes)
        for id, t in spec.added_tokens
    }


def _some(tokens: set[tuple[Any, ...]]) -> str:
    first = repr(min(tokens)[1])
    return first if len(tokens) == 1 else f"{first} and {len(tokens) - 1:,} more"
