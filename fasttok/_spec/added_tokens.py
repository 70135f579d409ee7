"""Tokens that are matched in the text before the model sees it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields
from operator import itemgetter
from typing import Any

from fasttok._base.frozen import frozen
from fasttok._core.common.vocabulary import Vocabulary

MAX_ADDED_CHARS = 8192  # A near match is followed from every place in a text, so length multiplies time.


class _Unstated:
    """Remembers that `normalized` was left to its default. This is no field: not compared, nor stored."""

    __slots__ = ("_is_normalized_by_default",)


@frozen(slots=True, init=False)
class AddedToken(_Unstated):
    """A token that is matched whole, wherever it stands.

    Parameters
    ----------
    content : str
        The text to match.
    single_word : bool
        Match only where no word character touches it.
    lstrip, rstrip : bool
        Take in the whitespace on that side.
    normalized : bool, optional
        Match in the normalized text, not the raw one. By default, true unless `special`.
    special : bool
        ``skip_special_tokens`` leaves it out of decoded text.

    Examples
    --------
    >>> AddedToken("<mask>", lstrip=True, special=True).normalized
    False
    """

    content: str
    single_word: bool
    lstrip: bool
    rstrip: bool
    normalized: bool
    special: bool

    def __init__(
        self,
        content: str = "",
        single_word: bool = False,
        lstrip: bool = False,
        rstrip: bool = False,
        normalized: bool | None = None,
        special: bool = False,
    ) -> None:
        if not isinstance(content, str):
            raise TypeError(f"an added token's content must be a str, not {type(content).__name__}")
        assign = object.__setattr__
        assign(self, "content", content)
        assign(self, "single_word", bool(single_word))
        assign(self, "lstrip", bool(lstrip))
        assign(self, "rstrip", bool(rstrip))
        assign(self, "normalized", not special if normalized is None else bool(normalized))
        assign(self, "special", bool(special))
        assign(self, "_is_normalized_by_default", normalized is None)

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        return None, {field.name: getattr(self, field.name) for field in fields(self)}

    def __str__(self) -> str:
        return self.content


AddedTokens = tuple[tuple[int, AddedToken], ...]
Token = str | AddedToken


def as_added(token: Any, special: bool = False) -> AddedToken:
    """Also takes the AddedToken of `tokenizers`, which scripts import from `transformers`."""
    if isinstance(token, str):
        return AddedToken(token, special=special)
    try:
        options = {field.name: getattr(token, field.name) for field in fields(AddedToken)}
    except AttributeError:
        raise TypeError(f"a token must be a str or an AddedToken; got {token!r:.60}") from None
    if special and not token.special:
        options |= {"special": True, "normalized": _is_normalized_if_special(token)}
    return AddedToken(**options)


def _is_normalized_if_special(token: Any) -> bool:
    """A token that is made special stays normalized only if it asked to be."""
    if isinstance(token, AddedToken):
        return token.normalized and not getattr(token, "_is_normalized_by_default", False)
    token.special = True  # The class of `tokenizers` tells in no other way, and its copies forget.
    normalized, token.special = bool(token.normalized), False
    return normalized


def texts_of(tokens: Any) -> Any:
    """Return the texts of a list of tokens. Anything else is left for `Config` to refuse."""
    return [as_added(token).content for token in tokens] if isinstance(tokens, list | tuple) else tokens


def check_length(token: AddedToken, matched: str) -> str:
    """Return the text that a token is `matched` as, unless it is too long."""
    if len(matched) > MAX_ADDED_CHARS:
        state = "" if matched == token.content else " once it is normalized"
        raise ValueError(
            f"the added token that starts with {token.content[:20]!r} has {len(matched):,} characters"
            f"{state}; the limit is {MAX_ADDED_CHARS:,}"
        )
    return matched


def assign_ids(known: AddedTokens, new: Iterable[AddedToken], vocabulary: Vocabulary) -> AddedTokens:
    """Return the `known` tokens and the `new` ones, with their ids."""
    register = Register(known, vocabulary)
    for token in new:
        if token.content:
            register.add(token)
    return register.by_id()


class Register:
    """Adds tokens as `tokenizers` does: each keeps the id it has anywhere, or takes the next free one."""

    def __init__(self, known: AddedTokens, vocabulary: Vocabulary) -> None:
        self.ids = {token.content: id for id, token in known}
        self.tokens = {token.content: token for _, token in known}
        self._vocabulary = vocabulary
        self._next_id = max(len(vocabulary), max(self.ids.values(), default=-1) + 1)

    def add(self, token: AddedToken) -> int:
        text = check_length(token, token.content)
        id = self.ids[text] if text in self.ids else self._vocabulary.id_of(text)
        if id is None:
            id = self._next_id
        self._next_id = max(self._next_id, id + 1)
        self.ids[text], self.tokens[text] = id, token
        return id

    def by_id(self) -> AddedTokens:
        return tuple(sorted(zip(self.ids.values(), self.tokens.values(), strict=True), key=itemgetter(0)))
