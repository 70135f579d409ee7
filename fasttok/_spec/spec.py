"""Everything that defines a tokenizer, as one immutable value."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fasttok._base.frozen import frozen
from fasttok._spec.added_tokens import AddedToken, AddedTokens, assign_ids, check_length

if TYPE_CHECKING:
    from fasttok.decoders import Decoder
    from fasttok.models import Model
    from fasttok.normalizers import Normalizer
    from fasttok.pre_tokenizers import PreTokenizer
    from fasttok.processors import PostProcessor


@frozen(slots=True)
class Spec:
    """What a tokenizer file holds. Formats read and write it, and a pipeline is compiled from it."""

    model: Model
    normalizer: Normalizer | None = None
    pre_tokenizer: PreTokenizer | None = None
    post_processor: PostProcessor | None = None
    decoder: Decoder | None = None
    added_tokens: AddedTokens = ()
    # A file's own settings, as JSON: they are written back on saving, and never applied.
    padding: Mapping[str, Any] | None = None
    truncation: Mapping[str, Any] | None = None

    def with_added(self, tokens: Iterable[AddedToken]) -> Spec:
        """Return a copy that also matches `tokens`."""
        return replace(self, added_tokens=assign_ids(self.added_tokens, tokens, self.model._vocabulary))

    def added_texts(self) -> dict[int, str]:
        """Return what each added token is matched as and decodes from: for some, their normalized form."""
        return {id: self.matched_text(token) for id, token in self.added_tokens}

    def matched_text(self, token: AddedToken) -> str:
        """Return one token's entry of `added_texts`, or raise ValueError if it is too long."""
        if token.normalized and self.normalizer:
            return check_length(token, self.normalizer.normalize_str(token.content))
        return token.content

    @property
    def n_ids(self) -> int:
        """One more than the largest id of the model and the added tokens."""
        return max(self.model._vocabulary.n_ids, max((id + 1 for id, _ in self.added_tokens), default=0))
