"""What the behaviours of a split do with matches and the gaps between them."""

from __future__ import annotations

from typing import NamedTuple

GAP, MATCH = False, True

# The neighbours that each behaviour joins.
_JOINED = {
    "removed": [],
    "isolated": [],
    "merged_with_previous": [(GAP, MATCH)],
    "merged_with_next": [(MATCH, GAP)],
    "contiguous": [(GAP, GAP), (MATCH, MATCH)],
}
BEHAVIORS = tuple(_JOINED)


class Rule(NamedTuple):
    """Both fields are indexed by GAP and MATCH. Gaps always join gaps, so a gap may be cut up freely."""

    joins: tuple[tuple[bool, ...], ...]  # by the left and the right neighbour
    drops: tuple[bool, ...]


def rule_of(behavior: str, invert: bool = False) -> Rule:
    kinds = (GAP, MATCH)
    joined = {(GAP, GAP), *((left != invert, right != invert) for left, right in _JOINED[behavior])}
    joins = tuple(tuple((left, right) in joined for right in kinds) for left in kinds)
    return Rule(joins, tuple(behavior == "removed" and kind != invert for kind in kinds))
