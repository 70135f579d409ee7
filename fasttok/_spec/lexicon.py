"""Look-ups between tokens and ids, over a model's vocabulary and the added tokens together."""

from __future__ import annotations

from dataclasses import replace

from fasttok._base.lazy import cached_property
from fasttok._spec.added_tokens import AddedToken, Register, check_length
from fasttok._spec.config import Config
from fasttok._spec.spec import Spec


class Lexicon:
    """An added token hides the model's token of the same text or id.

    Adding changes the lexicon in place, in time that does not grow with the tokens before. A spec holds
    them all in one tuple, so it is made only when asked for. `add` and `spec` need the owner's lock.
    """

    def __init__(self, spec: Spec) -> None:
        self._spec, self._is_spec_stale = spec, False

    def spec(self) -> Spec:
        if self._is_spec_stale:
            self._spec = replace(self._spec, added_tokens=self._register.by_id())
            self._is_spec_stale = False
        return self._spec

    @cached_property
    def _register(self) -> Register:
        return Register(self._spec.added_tokens, self._spec.model._vocabulary)

    @property
    def added_ids(self) -> dict[str, int]:
        return self._register.ids

    @cached_property
    def _added_texts(self) -> dict[int, str]:
        return self._spec.added_texts()

    @cached_property
    def n_ids(self) -> int:
        return self._spec.n_ids

    def id_of(self, token: str) -> int | None:
        id = self._register.ids.get(token)
        return self._spec.model.token_to_id(token) if id is None else id

    def token_of(self, id: int) -> str | None:
        token = self._added_texts.get(id)
        return self._spec.model.id_to_token(id) if token is None else token

    def id_or_unknown(self, token: str, config: Config) -> int | None:
        id, unknown = self.id_of(token), config.special_tokens.get("unk_token")
        return self.id_of(unknown) if id is None and unknown is not None else id

    def id_of_role(self, role: str, config: Config) -> int | None:
        token = config.special_tokens.get(role)
        return None if token is None else self.id_or_unknown(token, config)

    def add(self, tokens: list[AddedToken]) -> int:
        """Add all of the tokens or none, and return how many were new or changed."""
        "".join(map(str, tokens)).encode()  # A lone surrogate must fail now, not at the next encode.
        register, texts, n_ids = self._register, self._added_texts, self.n_ids
        new = {
            t: self._spec.matched_text(t) for t in tokens if t.content and t != register.tokens.get(t.content)
        }
        for token in new:
            check_length(token, token.content)
        for token, text in new.items():
            id = register.add(token)
            texts[id], n_ids = text, max(n_ids, id + 1)
        self.n_ids = n_ids
        self._is_spec_stale |= bool(new)
        return len(new)
