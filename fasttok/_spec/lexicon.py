"""Look-ups between tokens and ids, over a model's vocabulary and the added tokens together."""

from __future__ import annotations

from fasttok._base.lazy import cached_property
from fasttok._spec.added_tokens import AddedToken
from fasttok._spec.config import Config
from fasttok._spec.spec import Spec


class Lexicon:
    """An added token hides the model's token of the same text or id."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    @cached_property
    def added_ids(self) -> dict[str, int]:
        return {token.content: id for id, token in self.spec.added_tokens}

    @cached_property
    def _added_texts(self) -> dict[int, str]:
        return self.spec.added_texts()

    @cached_property
    def n_ids(self) -> int:
        return self.spec.n_ids

    def id_of(self, token: str) -> int | None:
        id = self.added_ids.get(token)
        return self.spec.model.token_to_id(token) if id is None else id

    def token_of(self, id: int) -> str | None:
        token = self._added_texts.get(id)
        return self.spec.model.id_to_token(id) if token is None else token

    def id_or_unknown(self, token: str, config: Config) -> int | None:
        id, unknown = self.id_of(token), config.special_tokens.get("unk_token")
        return self.id_of(unknown) if id is None and unknown is not None else id

    def id_of_role(self, role: str, config: Config) -> int | None:
        token = config.special_tokens.get(role)
        return None if token is None else self.id_or_unknown(token, config)

    def new_among(self, tokens: list[AddedToken]) -> list[AddedToken]:
        """Return the tokens that adding would make new or change, each once."""
        "".join(map(str, tokens)).encode()  # A lone surrogate must fail now, not at the next encode.
        known = {token for _, token in self.spec.added_tokens}
        new = [token for token in dict.fromkeys(tokens) if token.content and token not in known]
        for token in new:
            self.spec.matched_text(token)  # So must a token that normalizing makes too long.
        return new
