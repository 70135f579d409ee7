r"""Parses the dialects of Oniguruma and of tiktoken (Rust's fancy-regex) into one tree.

It is a recursive descent, with a method for each level: `alternatives`, `sequence`, `repeated`, `atom`.

    " ?\d+|x"  ->  Choice(Concat(Repeat({" "}, 0, 1), Repeat({digits}, 1, None)), {"x"})

Flags, case folding and named classes are all resolved here, into plain sets of characters. So nothing later
knows of dialects, and two spellings of one pattern give equal trees.
"""

from __future__ import annotations

import functools
import itertools
import operator
import re
from typing import NoReturn

from fasttok._compile.patterns import sets
from fasttok._compile.patterns.tree import (
    SEARCH_START,
    Backreference,
    Group,
    Look,
    Node,
    Repeat,
    can_be_empty,
    choice,
    concat,
    single,
    unrolled_size,
)
from fasttok._unicode.charsets import EVERYTHING, N_CODES, CharSet

MAX_PATTERN_CHARS = 20_000
MAX_NESTING = 40
MAX_UNROLLED_SIZE = 200_000

_CONTROLS = {"a": "\a", "e": "\x1b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_REPEATS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_LOOKS = {"?=": (False, False), "?!": (False, True), "?<=": (True, False), "?<!": (True, True)}


@functools.lru_cache(maxsize=64)
def parse(pattern: str, dialect: str) -> Node:
    """Return the tree of a pattern, or raise ValueError with the place and the cause."""
    parser = _Parser(pattern, dialect == "oniguruma")
    if len(pattern) > MAX_PATTERN_CHARS:
        parser.fail(f"it is longer than {MAX_PATTERN_CHARS:,} characters")
    tree = parser.alternatives()
    if parser.peek():
        parser.fail("this ) closes no group")
    if unrolled_size(tree) > MAX_UNROLLED_SIZE:
        parser.fail(f"its counted repeats add up to more than {MAX_UNROLLED_SIZE:,} items")
    return tree


class _Parser:
    def __init__(self, pattern: str, oniguruma: bool) -> None:
        self.pattern = pattern
        self.oniguruma = oniguruma
        self.position = 0
        self.depth = 0
        self.flags: frozenset[str] = frozenset()
        self.n_groups = 0
        self.keeps_groups = any(f"\\{digit}" in pattern for digit in range(1, 10))

    def fail(self, cause: str) -> NoReturn:
        shown = self.pattern if len(self.pattern) <= 200 else self.pattern[:200] + "..."
        raise ValueError(f"cannot use the regex {shown!r}: {cause} (at character {self.position})")

    def peek(self) -> str:
        return self.pattern[self.position : self.position + 1]

    def take(self, wanted: str) -> str:
        if not self.peek():
            self.fail(f"it ends where {wanted} should follow")
        self.position += 1
        return self.pattern[self.position - 1]

    def accept(self, text: str) -> bool:
        found = self.pattern.startswith(text, self.position)
        self.position += len(text) * found
        return found

    def accept_form(self, form: str) -> re.Match[str] | None:
        found = re.compile(form).match(self.pattern, self.position)
        if found:
            self.position = found.end()
        return found

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            self.fail(f"it is nested more than {MAX_NESTING} deep")

    def skip_comments(self) -> None:
        if "x" in self.flags:
            self.accept_form(r"(?:[ \t\n\r\f]|#.*|\(\?#[^)]*\))*")
        elif self.pattern.startswith("(?#", self.position):
            self.accept_form(r"(?:\(\?#[^)]*\))*")

    def alternatives(self) -> Node:
        options = [self.sequence()]
        while self.accept("|"):
            options.append(self.sequence())
        return choice(options)

    def sequence(self) -> Node:
        # Plain characters stay text until their run ends, since several can fold to one.
        items: list[Node | str] = []
        while True:
            self.skip_comments()
            if self.peek() in ("", "|", ")"):
                break
            items.append(self.repeated(self.atom()))
        parts: list[Node] = []
        for is_text, group in itertools.groupby(items, lambda item: isinstance(item, str)):
            run = list(group)
            parts += map(self.as_node, ["".join(map(str, run))] if is_text else run)
        return concat(parts)

    def as_node(self, item: Node | str) -> Node:
        return sets.text_in_any_case(item, self.oniguruma) if isinstance(item, str) else item

    def repeated(self, item: Node | str) -> Node | str:
        depth = self.depth
        while True:
            self.skip_comments()
            start = self.position
            counts = self.counts()
            if counts is None:
                self.depth = depth
                return item
            self.descend()
            spelling = self.pattern[start : self.position]
            # In Oniguruma a{2}? is optional, not lazy, and a{1,3}+ repeats a repeat.
            counted = self.oniguruma and spelling[0] == "{"
            lazy = not (counted and "," not in spelling) and self.accept("?")
            item = Repeat(self.as_node(item), *counts, lazy)
            if (item.most or item.least) > 1 and can_be_empty(item.body):
                # Whether an empty round counts depends on how an engine happens to compile the loop.
                self.fail("a counted repeat of something that can be empty is not supported")
            if not counted and not (lazy and self.oniguruma) and self.accept("+"):
                item = Group(item)

    def counts(self) -> tuple[int, int | None] | None:
        if self.peek() in _REPEATS:
            return _REPEATS[self.take("a repeat")]
        found = self.peek() == "{" and self.accept_form(r"\{(?=,?[0-9])([0-9]*)(,?)([0-9]*)\}")
        if not found:
            return None
        if len(found[0]) > 20:
            self.fail("the count is too large")
        least = int(found[1] or 0)
        most = int(found[3]) if found[3] else None if found[2] else least
        if most is not None and most < least:
            self.fail("the counts are in falling order")
        return least, most

    def atom(self) -> Node | str:
        """Read one item; a character that matches in any case is returned as text."""
        if self.counts():
            self.fail("there is nothing to repeat")
        character = self.take("an item")
        if character == "(":
            return self.group()
        if character == "[":
            negated = self.peek() == "^"
            chars = self.bracket()
            expands = "i" in self.flags and self.oniguruma and not negated
            return sets.with_expansions(chars) if expands else chars
        if character == ".":
            matches_newline = ("m" if self.oniguruma else "s") in self.flags
            return EVERYTHING if matches_newline else ~single("\n")
        if character in "^$":
            by_line = self.oniguruma or "m" in self.flags
            return sets.anchor(character if by_line else "Az"[character == "$"], self.oniguruma)
        item = self.escape() if character == "\\" else character
        return single(item) if isinstance(item, str) and "i" not in self.flags else item

    def group(self) -> Node:
        outer_flags = self.flags
        self.descend()
        look = next((_LOOKS[opening] for opening in _LOOKS if self.accept(opening)), None)
        if look:
            node: Node = Look(self.alternatives(), *look)
        elif self.accept("?>"):
            node = Group(self.alternatives())
        elif self.peek() != "?" or self.named_group():
            number = self.n_groups = self.n_groups + 1
            node = Group(self.alternatives(), number) if self.keeps_groups else self.alternatives()
        elif self.read_flags() == ":":
            node = self.alternatives()
        else:
            node = self.rest_of_group(outer_flags)
            self.depth -= 1
            return node
        if not self.accept(")"):
            self.fail("a group is not closed")
        self.flags = outer_flags
        self.depth -= 1
        return node

    def named_group(self) -> bool:
        opens = self.pattern.startswith(("?<", "?'", "?P<"), self.position)
        return opens and bool(self.accept_form(r"\?(?:P?<\w+>|'\w+')"))

    def read_flags(self) -> str:
        """Read ``?i-x:`` or ``?i-x)`` and return its last character."""
        self.accept("?")
        turn_on = True
        while (letter := self.take("a flag")) not in ":)":
            if letter == "-":
                turn_on = False
            elif letter in ("imx" if self.oniguruma else "imsx"):
                self.flags = self.flags | {letter} if turn_on else self.flags - {letter}
            else:
                self.fail(f"the group option {letter!r} is not supported")
        return letter

    def rest_of_group(self, outer_flags: frozenset[str]) -> Node:
        """Read what a bare ``(?i)`` governs. Oniguruma takes a(?i)b|c for a(?i:b|c)."""
        if not self.oniguruma:
            return self.sequence()
        node = self.alternatives()
        self.flags = outer_flags
        return node

    def escape(self) -> Node | str:
        letter = self.peek()
        if letter and letter in "AzZbB":
            return sets.anchor(self.take("an anchor"), self.oniguruma)
        if letter and letter in "123456789":
            number = int(self.take("a number"))
            if number > self.n_groups or self.peek().isdigit() or "i" in self.flags:
                self.fail("a backreference must name one of the first nine groups, before it and in one case")
            return Backreference(number)
        if self.accept("G"):
            return SEARCH_START
        if self.accept("R"):
            line_end = CharSet.of("\n\v\f\r\x85\u2028\u2029")
            return Group(choice([concat(map(single, "\r\n")), line_end]))
        return self.class_escape(bracketed=False)

    def class_escape(self, bracketed: bool) -> CharSet | str:
        """Read an escape that stands for one character, or for one out of a set."""
        letter = self.take("an escape")
        if letter in "sdhwSDHW":
            chars = sets.shorthand_class(letter.lower(), self.oniguruma, bracketed)
            return sets.union((chars,), letter.isupper())
        if letter in "pP":
            return self.unicode_property(letter == "P", bracketed)
        if letter in "xu0" or (letter == "U" and not self.oniguruma):
            return self.numbered_character(letter)
        if letter == "b":
            return "\b"
        if letter in _CONTROLS:
            return _CONTROLS[letter]
        if (letter.isascii() and letter.isalnum()) or (letter in "<>" and not (self.oniguruma or bracketed)):
            self.fail(f"the escape \\{letter} is not supported")
        return letter

    def unicode_property(self, negated: bool, bracketed: bool) -> CharSet:
        if self.accept("{"):
            negated ^= self.accept("^")
            name = "".join(iter(lambda: self.take("}"), "}"))
        elif self.oniguruma:
            self.fail("\\p needs a name in braces")
        else:
            name = self.take("a property")
        try:
            chars = sets.property_class(name, self.oniguruma, bracketed)
        except KeyError:
            self.fail(f"the property {name!r} is not supported")
        if "i" in self.flags and not self.oniguruma:
            chars = sets.any_case(chars)
        return sets.union((chars,), negated)

    def numbered_character(self, letter: str) -> str:
        if letter == "0":
            digits = self.accept_form("[0-7]{0,2}")
            return chr(int(digits[0] or "0", 8) if digits else 0)
        length = {"x": "1,2" if self.oniguruma else "2", "u": "4", "U": "8"}[letter]
        found = self.accept_form(rf"\{{([0-9a-fA-F]{{1,8}})\}}|[0-9a-fA-F]{{{length}}}")
        if not found or (code := int(found[1] or found[0], 16)) >= N_CODES:
            self.fail(f"\\{letter} is not followed by a code point")
        if self.oniguruma and letter == "x" and not found[1] and code > 0x7F:
            self.fail(f"\\x{found[0]} is a byte, not a character; write \\x{{{found[0]}}}")
        return chr(code)

    def bracket(self, outermost: bool = True) -> CharSet:
        """Read a class, from after its ``[``."""
        self.descend()
        negated = self.accept("^")
        operands: list[list[CharSet]] = [[self.bracket_range("]")] if self.accept("]") else []]
        while not self.accept("]"):
            if self.accept("&&"):
                operands.append([])
            elif not self.oniguruma and self.pattern.startswith(("--", "~~"), self.position):
                self.fail("differences of classes are not supported; use && with a negated class")
            else:
                operands[-1].append(self.bracket_range(self.bracket_item()))
        self.depth -= 1
        unions = [sets.union(tuple(members)) for members in operands]
        folds = "i" in self.flags
        if folds and not self.oniguruma:
            unions = list(map(sets.any_case, unions))
        chars = functools.reduce(operator.and_, unions)
        return sets.union((sets.any_case(chars) if folds and outermost else chars,), negated)

    def bracket_item(self) -> CharSet | str:
        character = self.take("]")
        if character == "\\":
            return self.class_escape(bracketed=True)
        if character != "[":
            return character
        found = self.accept_form(r":(\^?)([a-z]+):\]")
        if not found:
            return self.bracket(outermost=False)
        try:
            return sets.union((sets.posix_class(found[2], self.oniguruma),), bool(found[1]))
        except KeyError:
            self.fail(f"there is no class [:{found[2]}:]")

    def bracket_range(self, first: CharSet | str) -> CharSet:
        if isinstance(first, CharSet):
            return first
        if self.pattern.startswith(("-]", "-&&"), self.position) or not self.accept("-"):
            return single(first)
        last = self.bracket_item()
        if isinstance(last, CharSet) or last < first:
            self.fail("the range has no valid end")
        return CharSet.between(first, last)
