"""An added token that can be changed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict

from fasttok._spec import added_tokens


class AddedToken:
    """See `fasttok.AddedToken`. Unless it is given, `normalized` stays the opposite of `special`."""

    def __init__(
        self,
        content: str = "",
        single_word: bool = False,
        lstrip: bool = False,
        rstrip: bool = False,
        normalized: bool | None = None,
        special: bool = False,
    ) -> None:
        self.content, self.single_word, self.lstrip, self.rstrip = content, single_word, lstrip, rstrip
        self._normalized, self.special = normalized, special

    @property
    def normalized(self) -> bool:
        return not self.special if self._normalized is None else self._normalized

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AddedToken) and _freeze(self) == _freeze(other)

    def __hash__(self) -> int:
        return hash(self.content)

    def __str__(self) -> str:
        return self.content

    def __repr__(self) -> str:
        names = ("rstrip", "lstrip", "single_word", "normalized", "special")
        flags = ", ".join(f"{name}={getattr(self, name)}" for name in names)
        return f'AddedToken("{self.content}", {flags})'


def thawed(token: added_tokens.AddedToken) -> AddedToken:
    return AddedToken(**asdict(token))


def frozen(tokens: Iterable[str | AddedToken], *, special: bool) -> list[added_tokens.AddedToken]:
    """Return the tokens as fasttok's. With `special`, the caller's own become special too."""
    own = [AddedToken(token) if isinstance(token, str) else token for token in tokens]
    # `transformers` passes the class of `tokenizers` itself.
    if isinstance(tokens, str) or not all(hasattr(token, "single_word") for token in own):
        raise TypeError("Input must be a List[Union[str, AddedToken]]")
    for token in own:
        if special and not token.special:
            token.special = True
    return list(map(_freeze, own))


def _freeze(token: AddedToken) -> added_tokens.AddedToken:
    flags = token.single_word, token.lstrip, token.rstrip, token.normalized, token.special
    return added_tokens.AddedToken(token.content, *flags)
