"""One input with all that is known about each token."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple


class CharSpan(NamedTuple):
    """A half-open range of characters."""

    start: int
    end: int


class TokenSpan(NamedTuple):
    """A half-open range of tokens."""

    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Encoding:
    """The tokens of one text or one pair, and where each came from.

    Attributes
    ----------
    ids : list of int
    tokens : list of str
    offsets : list of (int, int)
        Half-open ranges of characters in the original text; ``(0, 0)`` for a token that was added.
    word_ids : list of int or None
        The word of its text that each token belongs to.
    type_ids, attention_mask, special_tokens_mask : list of int

    Examples
    --------
    >>> import fasttok
    >>> encoding = fasttok.Tokenizer.from_pretrained("bytes").encode_detailed("né")
    >>> encoding.offsets[:3], encoding.char_to_token(1)
    ([(0, 1), (1, 2), (1, 2)], 1)
    """

    ids: list[int]
    tokens: list[str]
    offsets: list[tuple[int, int]]
    word_ids: list[int | None]
    type_ids: list[int]
    attention_mask: list[int]
    special_tokens_mask: list[int]
    _sequences: dict[int, range] = field(repr=False)  # sequence id -> its tokens

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def n_sequences(self) -> int:
        """1 for a text, 2 for a pair."""
        return len(self._sequences) or 1

    @property
    def sequence_ids(self) -> list[int | None]:
        """The text that each token came from: 0, 1, or None for one that was added."""
        ids: list[int | None] = [None] * len(self)
        for index in range(self.n_sequences):
            tokens = self._tokens_of(index)
            ids[tokens.start : tokens.stop] = [index] * len(tokens)
        return ids

    def _tokens_of(self, sequence_index: int) -> range:
        return self._sequences.get(sequence_index, range(len(self)))

    def token_to_sequence(self, token_index: int) -> int | None:
        """Return the text that a token came from."""
        if not self._sequences:
            return 0 if 0 <= token_index < len(self) else None
        return next((index for index, tokens in self._sequences.items() if token_index in tokens), None)

    def token_to_chars(self, token_index: int) -> CharSpan | None:
        """Return a token's characters, or None for a token that was added."""
        return None if self.token_to_sequence(token_index) is None else CharSpan(*self.offsets[token_index])

    def token_to_word(self, token_index: int) -> int | None:
        """Return a token's word, or None for a token that was added."""
        return None if self.token_to_sequence(token_index) is None else self.word_ids[token_index]

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> TokenSpan | None:
        """Return a word's tokens, or None if it has none."""
        tokens = self._tokens_of(sequence_index)
        words = self.word_ids[tokens.start : tokens.stop]
        if word_index not in words:
            return None
        return TokenSpan(tokens.start + words.index(word_index), tokens.stop - words[::-1].index(word_index))

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> CharSpan | None:
        """Return a word's characters, or None if it has no tokens."""
        span = self.word_to_tokens(word_index, sequence_index)
        return None if span is None else CharSpan(self.offsets[span.start][0], self.offsets[span.end - 1][1])

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        """Return the first token that holds a character, or None."""
        offsets = self.offsets
        return next(
            (i for i in self._tokens_of(sequence_index) if offsets[i][0] <= char_pos < offsets[i][1]), None
        )

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        """Return the word that holds a character, or None."""
        token = self.char_to_token(char_pos, sequence_index)
        return None if token is None else self.token_to_word(token)
