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

    @property
    def _frozen(self) -> added_tokens.AddedToken:
        return added_tokens.AddedToken(
            self.content, self.single_word, self.lstrip, self.rstrip, self.normalized, self.special
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AddedToken) and self._frozen == other._frozen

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
    if isinstance(tokens, str) or not all(isinstance(token, AddedToken) for token in own):
        raise TypeError("Input must be a List[Union[str, AddedToken]]")
    for token in own:
        token.special |= special
    return [token._frozen for token in own]
