"""The syntax tree that patterns of every dialect are parsed into. Anchors are spelt as look-arounds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from fasttok._base.frozen import frozen
from fasttok._unicode.charsets import CharSet


@frozen()
class Concat:
    parts: tuple[Node, ...]


@frozen()
class Choice:
    """The first part that leads to a match wins."""

    parts: tuple[Node, ...]


@frozen()
class Repeat:
    body: Node
    least: int
    most: int | None
    lazy: bool = False


@frozen()
class Look:
    body: Node
    behind: bool = False
    negated: bool = False


@frozen()
class Group:
    """A group that captures under `number`, or without one an atomic group."""

    body: Node
    number: int | None = None


@frozen()
class Backreference:
    number: int


class SearchStart:
    r"""``\G``: where the last match ended. There is one instance."""

    def __reduce__(self) -> str:
        return "SEARCH_START"


SEARCH_START = SearchStart()
# A set matches one character.
Node = CharSet | Concat | Choice | Repeat | Look | Group | Backreference | SearchStart


def concat(parts: Iterable[Node]) -> Node:
    flat = [inner for part in parts for inner in (part.parts if isinstance(part, Concat) else [part])]
    return flat[0] if len(flat) == 1 else Concat(tuple(flat))


def choice(parts: Iterable[Node]) -> Node:
    flat = [inner for part in parts for inner in (part.parts if isinstance(part, Choice) else [part])]
    return flat[0] if len(flat) == 1 else Choice(tuple(flat))


def single(character: str) -> CharSet:
    return CharSet.between(character, character)


def children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Concat | Choice):
        return node.parts
    return (node.body,) if isinstance(node, Repeat | Look | Group) else ()


def walk(node: Node) -> Iterator[Node]:
    stack = [node]
    while stack:
        yield (node := stack.pop())
        stack += children(node)


def can_be_empty(node: Node) -> bool:
    """Whether the node might match without taking a character."""
    if isinstance(node, CharSet):
        return False
    if isinstance(node, Look) or (isinstance(node, Repeat) and node.least == 0):
        return True
    return (any if isinstance(node, Choice) else all)(map(can_be_empty, children(node)))


def unrolled_size(node: Node) -> int:
    """Count the nodes once every counted repeat is written out."""
    size = sum(map(unrolled_size, children(node)))
    return 1 + size * (node.most or node.least + 1) if isinstance(node, Repeat) else 1 + size


def spell(node: Node) -> str:
    """Print a tree with explicit ranges, in Oniguruma's dialect."""
    parts = [spell(child) for child in children(node)]
    inner = "".join(parts)
    match node:
        case CharSet():
            ranges = "".join(f"\\x{{{start:x}}}-\\x{{{end - 1:x}}}" for start, end in node.ranges())
            return f"[{ranges}]" if ranges else "(?!)"
        case Choice():
            return f"(?:{'|'.join(parts)})"
        case Repeat(_, least, most, lazy):
            return f"(?:{inner}){{{least},{'' if most is None else most}}}{'?' * lazy}"
        case Look(_, behind, negated):
            return f"(?{'<' * behind}{'!' if negated else '='}{inner})"
        case Group(_, number):
            return f"(?>{inner})" if number is None else f"({inner})"
        case Backreference(number):
            return f"(?:\\{number})"
        case SearchStart():
            return r"\G"
    return inner
