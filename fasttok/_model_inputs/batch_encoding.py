"""The mapping that calling a tokenizer returns."""

from __future__ import annotations

from collections import UserDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from fasttok._model_inputs.encoding import CharSpan, Encoding, TokenSpan
from fasttok._model_inputs.tensors import check_tensor_type, to_tensor

Encodings = Sequence[Encoding]


class BatchEncoding(UserDict[str, Any]):
    """Model inputs by name, as items or attributes, with look-ups between tokens, words and characters.

    A look-up takes a position, for row 0, or a row and a position. ``batch[row]`` is that row's
    `Encoding`. Offsets and words are worked out on first use, so a call that wants only ids skips them.

    Examples
    --------
    >>> import fasttok
    >>> batch = fasttok.Tokenizer.from_pretrained("bytes")(["hi", "né"], add_special_tokens=False)
    >>> batch.input_ids[0], batch.token_to_chars(1, 2)
    ([107, 108], CharSpan(start=1, end=2))
    """

    def __init__(
        self, data: Mapping[str, Any] = {}, encoding: Encodings | Callable[[], Encodings] | None = None
    ) -> None:
        self.data = dict(data)
        self._encodings = encoding

    def __getitem__(self, key: str | int | slice) -> Any:
        if isinstance(key, str):
            return self.data[key]
        if isinstance(key, slice) and self._encodings is None:
            return {name: rows[key] for name, rows in self.data.items()}
        if self._encodings is None:
            raise KeyError(key)
        return self._rows()[key]

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["data"][name]
        except KeyError:
            raise AttributeError(f"this BatchEncoding has no {name!r}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.data, self.encodings)

    def _rows(self) -> Encodings:
        rows = self._encodings
        if rows is None:
            raise ValueError("this batch was not made from text, so it has no tokens, words or offsets")
        if callable(rows):
            rows = self._encodings = rows()
        return rows

    def _locate(self, row_or_index: int, index: int | None) -> tuple[Encoding, int]:
        return (self._rows()[0], row_or_index) if index is None else (self._rows()[row_or_index], index)

    def _locate_token(self, row_or_index: int, index: int | None) -> tuple[Encoding, int]:
        encoding, token = self._locate(row_or_index, index)
        return encoding, token + len(encoding) if token < 0 else token

    @property
    def encodings(self) -> list[Encoding] | None:
        """Each row's `Encoding`, or None if the batch was not made from text."""
        return None if self._encodings is None else list(self._rows())

    @property
    def is_fast(self) -> bool:
        """Whether the look-ups are available."""
        return self._encodings is not None

    @property
    def n_sequences(self) -> int | None:
        """1 for texts, 2 for pairs."""
        return self._rows()[0].n_sequences if self.is_fast and self._rows() else None

    def tokens(self, batch_index: int = 0) -> list[str]:
        """Return a row's tokens."""
        return list(self._rows()[batch_index].tokens)

    def word_ids(self, batch_index: int = 0) -> list[int | None]:
        """Return the word of each token of a row; None for a token that was added."""
        return list(self._rows()[batch_index].word_ids)

    def sequence_ids(self, batch_index: int = 0) -> list[int | None]:
        """Return the text of each token of a row: 0, 1, or None for a token that was added."""
        return self._rows()[batch_index].sequence_ids

    def token_to_sequence(self, batch_or_token_index: int, token_index: int | None = None) -> int | None:
        """Return the text that a token came from."""
        return Encoding.token_to_sequence(*self._locate_token(batch_or_token_index, token_index))

    def token_to_word(self, batch_or_token_index: int, token_index: int | None = None) -> int | None:
        """Return a token's word."""
        return Encoding.token_to_word(*self._locate_token(batch_or_token_index, token_index))

    def token_to_chars(self, batch_or_token_index: int, token_index: int | None = None) -> CharSpan | None:
        """Return a token's characters."""
        return Encoding.token_to_chars(*self._locate_token(batch_or_token_index, token_index))

    def word_to_tokens(
        self, batch_or_word_index: int, word_index: int | None = None, sequence_index: int = 0
    ) -> TokenSpan | None:
        """Return a word's tokens."""
        return Encoding.word_to_tokens(*self._locate(batch_or_word_index, word_index), sequence_index)

    def word_to_chars(
        self, batch_or_word_index: int, word_index: int | None = None, sequence_index: int = 0
    ) -> CharSpan | None:
        """Return a word's characters."""
        return Encoding.word_to_chars(*self._locate(batch_or_word_index, word_index), sequence_index)

    def char_to_token(
        self, batch_or_char_index: int, char_index: int | None = None, sequence_index: int = 0
    ) -> int | None:
        """Return the first token that holds a character."""
        return Encoding.char_to_token(*self._locate(batch_or_char_index, char_index), sequence_index)

    def char_to_word(
        self, batch_or_char_index: int, char_index: int | None = None, sequence_index: int = 0
    ) -> int | None:
        """Return the word that holds a character."""
        return Encoding.char_to_word(*self._locate(batch_or_char_index, char_index), sequence_index)

    def convert_to_tensors(self, tensor_type: str | None = None, prepend_batch_axis: bool = False) -> Self:
        """Turn every value into a ``"np"`` array or a ``"pt"`` tensor, in place."""
        if kind := check_tensor_type(tensor_type):
            for name, value in self.data.items():
                self.data[name] = to_tensor(name, [value] if prepend_batch_axis else value, kind)
        return self

    def to(self, device: Any, *, non_blocking: bool = False) -> Self:
        """Move every PyTorch tensor to a device, in place."""
        for name, value in self.data.items():
            if hasattr(value, "to"):
                self.data[name] = value.to(device=device, non_blocking=non_blocking)
        return self
