"""Post-processors: the special tokens and type ids around one text or a pair."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from fasttok._base.checks import whole_number
from fasttok._base.frozen import frozen
from fasttok._compile.assembly import SPECIAL, Assembly, Slot

__all__ = [
    "BertProcessing",
    "ByteLevel",
    "PostProcessor",
    "RobertaProcessing",
    "Sequence",
    "TemplateProcessing",
]

MAX_SLOTS = 4096  # special tokens and copies of a text in one input


class PostProcessor(ABC):
    """The base class of post-processors, which are immutable values."""

    __slots__ = ()

    @abstractmethod
    def _arrange(self, parts: list[Assembly], add_special_tokens: bool) -> list[Assembly]:
        """Turn the parts of an input, at first one per text, into new ones."""

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        """Return how many tokens this adds to one text, or to a pair."""
        return assembly_of(self, is_pair, True).n_special


class Piece(NamedTuple):
    """One item of a template."""

    kind: str  # "Sequence" or "SpecialToken"
    id: str  # "A" or "B", or the name of a special token
    type_id: int


class SpecialToken(NamedTuple):
    """A name in a template, and the tokens that it stands for."""

    id: str
    ids: tuple[int, ...]
    tokens: tuple[str, ...]


@frozen(slots=True, init=False)
class TemplateProcessing(PostProcessor):
    """Arrange texts and special tokens by a template.

    Parameters
    ----------
    single, pair : str or list of str, optional
        Items with spaces between them: ``$A``, ``$B`` or a special token, each with an optional
        ``:type_id``. ``$1`` is short for ``$A:1``.
    special_tokens : list, optional
        Each is ``(token, id)``, or a dict whose ``id`` is a name for its ``ids`` and ``tokens``.

    Examples
    --------
    >>> TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)]).num_special_tokens_to_add(False)
    1
    """

    single: tuple[Piece, ...]
    pair: tuple[Piece, ...]
    special_tokens: tuple[SpecialToken, ...]

    def __init__(
        self,
        single: str | Iterable[str | Piece] | None = None,
        pair: str | Iterable[str | Piece] | None = None,
        special_tokens: Iterable[Any] | None = None,
    ) -> None:
        by_name = {token.id: token for token in map(_read_special_token, special_tokens or ())}
        object.__setattr__(self, "single", _read_template("$A" if single is None else single))
        object.__setattr__(self, "pair", _read_template("$A $B:1" if pair is None else pair))
        object.__setattr__(self, "special_tokens", tuple(sorted(by_name.values())))
        named = {piece.id for piece in self.single + self.pair if piece.kind == "SpecialToken"}
        if missing := sorted(named - by_name.keys()):
            raise ValueError(f"the template names {missing}, which special_tokens does not list")
        if any(piece[:2] == ("Sequence", "B") for piece in self.single):
            raise ValueError("the template for a single text cannot hold $B")

    def _arrange(self, parts: list[Assembly], add_special_tokens: bool) -> list[Assembly]:
        if len(parts) not in (1, 2):
            raise ValueError(f"a template takes one or two parts; the step before it gives {len(parts)}")
        by_name = {token.id: token for token in self.special_tokens}
        arranged = []
        n_slots = 0
        for kind, name, type_id in self.single if len(parts) == 1 else self.pair:
            if kind == "Sequence":
                index = "AB".index(name)
                arranged.append(parts[index].with_type(type_id, in_overflow=False).as_sequence(index))
            elif add_special_tokens:
                tokens = zip(by_name[name].tokens, by_name[name].ids, strict=True)
                arranged.append(Assembly(tuple(Slot.special(token, id, type_id) for token, id in tokens)))
            else:
                continue
            n_slots += len(arranged[-1].slots)
            _check_size(n_slots)
        return arranged


@frozen(slots=True, init=False)
class BertProcessing(PostProcessor):
    """``[CLS] A [SEP]``, then ``B [SEP]`` with type id 1.

    Parameters
    ----------
    sep, cls_token : (str, int)
        Each token with its id. The second is stored as ``cls``.

    Examples
    --------
    >>> BertProcessing(("[SEP]", 102), ("[CLS]", 101)).num_special_tokens_to_add(True)
    3
    """

    sep: tuple[str, int]
    cls: tuple[str, int]

    def __init__(self, sep: tuple[str, int], cls_token: tuple[str, int]) -> None:
        object.__setattr__(self, "sep", _token_and_id(sep))
        object.__setattr__(self, "cls", _token_and_id(cls_token))

    def _arrange(self, parts: list[Assembly], add_special_tokens: bool) -> list[Assembly]:
        if not add_special_tokens:
            return parts
        first = (Slot.special(*self.cls, 0),)
        return [
            part.between(() if i else first, Slot.special(*self.sep, min(i, 1)), min(i, 1))
            for i, part in enumerate(parts)
        ]


@frozen(slots=True, init=False)
class RobertaProcessing(PostProcessor):
    """``<s> A </s>``, then ``</s> B </s>``; every type id is 0.

    Parameters
    ----------
    sep, cls_token : (str, int)
        Each token with its id. The second is stored as ``cls``.
    trim_offsets, add_prefix_space : bool
        As in `ByteLevel`.

    Examples
    --------
    >>> RobertaProcessing(("</s>", 2), ("<s>", 0)).num_special_tokens_to_add(True)
    4
    """

    sep: tuple[str, int]
    cls: tuple[str, int]
    trim_offsets: bool
    add_prefix_space: bool

    def __init__(
        self,
        sep: tuple[str, int],
        cls_token: tuple[str, int],
        trim_offsets: bool = True,
        add_prefix_space: bool = True,
    ) -> None:
        object.__setattr__(self, "sep", _token_and_id(sep))
        object.__setattr__(self, "cls", _token_and_id(cls_token))
        object.__setattr__(self, "trim_offsets", bool(trim_offsets))
        object.__setattr__(self, "add_prefix_space", bool(add_prefix_space))

    def _arrange(self, parts: list[Assembly], add_special_tokens: bool) -> list[Assembly]:
        if self.trim_offsets:
            parts = [part.trimmed(self.add_prefix_space) for part in parts]
        parts = [part.with_type(0, in_overflow=add_special_tokens) for part in parts]
        if not add_special_tokens:
            return parts
        cls, sep = Slot.special(*self.cls, 0), Slot.special(*self.sep, 0)
        return [part.between((sep if i else cls,), sep, min(i, 1)) for i, part in enumerate(parts)]


@frozen(slots=True)
class ByteLevel(PostProcessor):
    """Take the spaces at a token's ends out of its offsets. It adds no token.

    Parameters
    ----------
    add_prefix_space : bool
        The pre-tokenizer put a space before the text, so don't trim the first token's.
    trim_offsets : bool
        If false, do nothing.
    use_regex : bool
        Has no effect here; ``tokenizer.json`` stores it.

    Examples
    --------
    >>> ByteLevel().num_special_tokens_to_add(False)
    0
    """

    add_prefix_space: bool = True
    trim_offsets: bool = True
    use_regex: bool = True

    def __post_init__(self) -> None:
        for name in self.__dataclass_fields__:
            if getattr(self, name) is None:  # The default in the signature of `tokenizers`.
                object.__setattr__(self, name, True)

    def _arrange(self, parts: list[Assembly], add_special_tokens: bool) -> list[Assembly]:
        if self.trim_offsets:
            parts = [part.trimmed(self.add_prefix_space) for part in parts]
        return [part.as_sequence(i) for i, part in enumerate(parts)]


@frozen(slots=True, init=False)
class Sequence(PostProcessor):
    """Apply post-processors in turn.

    Examples
    --------
    >>> Sequence([ByteLevel(), BertProcessing(("</s>", 2), ("<s>", 0))]).num_special_tokens_to_add(False)
    2
    """

    processors: tuple[PostProcessor, ...]

    def __init__(self, processors: Iterable[PostProcessor]) -> None:
        object.__setattr__(self, "processors", tuple(processors))
        for processor in self.processors:
            if not isinstance(processor, PostProcessor):
                raise TypeError(f"expected a post-processor of fasttok, got {processor!r}")

    def __getitem__(self, index: int) -> PostProcessor:
        return self.processors[index]

    def _arrange(self, parts: list[Assembly], add_special_tokens: bool) -> list[Assembly]:
        for processor in self.processors:
            parts = processor._arrange(parts, add_special_tokens)
            _check_size(sum(len(part.slots) for part in parts))
        return parts


@functools.lru_cache(maxsize=64)
def assembly_of(processor: PostProcessor | None, is_pair: bool, add_special_tokens: bool) -> Assembly:
    """Compile a post-processor for one kind of input."""
    parts = [Assembly.of_text(index) for index in range(1 + is_pair)]
    return Assembly.join(parts if processor is None else processor._arrange(parts, add_special_tokens))


def single_frame(processor: PostProcessor | None) -> tuple[tuple[int, ...], ...]:
    """Return the special ids before, between and after the copies of a single text.

    >>> single_frame(BertProcessing(("[SEP]", 102), ("[CLS]", 101))), single_frame(None)
    (((101,), (102,)), ((), ()))
    """
    runs: list[list[int]] = [[]]
    for slot in assembly_of(processor, False, True).slots:
        if slot.source == SPECIAL:
            runs[-1].append(slot.id)
        else:
            runs.append([])
    return tuple(map(tuple, runs))


def _check_size(n_slots: int) -> None:
    if n_slots > MAX_SLOTS:
        raise ValueError(f"the post-processor adds more than {MAX_SLOTS:,} tokens to an input")


def _uint32(value: object, what: str) -> int:
    return whole_number(what, value, most=2**32 - 1)


def _token_and_id(value: object) -> tuple[str, int]:
    match value:
        case [str(token), id] | [id, str(token)]:
            return token, _uint32(id, f"the id of {token!r}")
    raise TypeError(f"expected a token and its id, such as ('[SEP]', 102); got {value!r}")


def _read_special_token(value: Any) -> SpecialToken:
    if isinstance(value, Mapping):
        value = value.get("id"), value.get("ids"), value.get("tokens")
    match value:
        case [str(name), [*ids], [*tokens]]:
            if len(ids) != len(tokens) or not all(isinstance(token, str) for token in tokens):
                raise ValueError(f"the special token {name!r} needs one str in `tokens` for each of `ids`")
            return SpecialToken(name, tuple(_uint32(id, f"an id of {name!r}") for id in ids), tuple(tokens))
    token, id = _token_and_id(value)
    return SpecialToken(token, (id,), (token,))


def _read_template(template: str | Iterable[str | Piece]) -> tuple[Piece, ...]:
    return tuple(map(_read_piece, template.split(" ") if isinstance(template, str) else template))


def _read_piece(item: object) -> Piece:
    match item:
        case ["Sequence" as kind, "A" | "B" as name, type_id] | ["SpecialToken" as kind, str(name), type_id]:
            return Piece(kind, name, _uint32(type_id, "a type id"))
        case str():
            name, colon, digits = item.partition(":")
            if not colon or digits.isdecimal():
                if not name.startswith("$"):
                    return _read_piece(("SpecialToken", name, int(digits or 0)))
                if name[1:] in ("", "A", "a", "B", "b"):
                    return _read_piece(("Sequence", name[1:].upper() or "A", int(digits or 0)))
                if name[1:].isdecimal():
                    return _read_piece(("Sequence", "A", int(digits or name[1:])))
    raise ValueError(f"{item!r} is not an item of a template, such as '$A', '$B:1' or '[SEP]:1'")
