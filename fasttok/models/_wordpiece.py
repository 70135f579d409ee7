"""WordPiece, and the model that keeps words whole."""

from __future__ import annotations

import operator
import sys
from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

from fasttok._base.frozen import frozen
from fasttok._core.common.segmenter import Segmenter
from fasttok._core.common.vocabulary import Vocabulary
from fasttok._core.wordpiece.longest_match import WordLevelSegmenter, WordPieceSegmenter
from fasttok.models._base import MAX_MATCHED_BYTES, Model

if TYPE_CHECKING:
    from fasttok._base.files import StrPath


class _LookupModel(Model):
    vocab: Mapping[str, int] | Vocabulary | StrPath | None
    unk_token: str

    def __post_init__(self) -> None:
        vocab = {} if self.vocab is None else self.vocab
        if isinstance(vocab, str | PathLike):
            from fasttok._parsing.vocabularies import load_vocabulary

            vocab = load_vocabulary(vocab, is_json=isinstance(self, WordLevel))
        elif isinstance(vocab, Mapping):
            vocab = Vocabulary(vocab if type(vocab) is dict else dict(vocab))
        elif not isinstance(vocab, Vocabulary):
            raise TypeError(f"vocab must map tokens to ids, not be a {type(vocab).__name__}")
        _require_text("unk_token", self.unk_token)
        object.__setattr__(self, "vocab", vocab)
        object.__setattr__(self, "_vocabulary", vocab)

    @property
    def _unknown_id(self) -> int | None:
        return self._vocabulary.id_of(self.unk_token)


@frozen()
class WordPiece(_LookupModel):
    """Cut a word into the longest tokens that fit, from left to right, as BERT does.

    Parameters
    ----------
    vocab : dict of str to int, or path, optional
        Each token's id, or a ``vocab.txt``.
    unk_token : str
        Stands for the whole word if any part of it matches no token.
    max_input_chars_per_word : int
        A longer word is unknown.
    continuing_subword_prefix : str
        Marks the tokens that follow the first one of a word.

    Examples
    --------
    >>> from fasttok import Tokenizer
    >>> Tokenizer(WordPiece({"[UNK]": 0, "un": 1, "##do": 2, "##done": 3})).encode("undone")
    [1, 3]
    """

    vocab: Mapping[str, int] | Vocabulary | StrPath | None = None
    unk_token: str = "[UNK]"
    max_input_chars_per_word: int = 100
    continuing_subword_prefix: str = "##"

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_text("continuing_subword_prefix", self.continuing_subword_prefix)
        if operator.index(self.max_input_chars_per_word) < 0:
            raise ValueError(f"max_input_chars_per_word is negative: {self.max_input_chars_per_word}")

    @classmethod
    def from_file(cls, vocab: StrPath, **options: Any) -> Self:
        """Read a ``vocab.txt``, which has a token on each line. The options are the constructor's."""
        return cls(vocab, **options)

    def _segmenter(self) -> Segmenter:
        max_chars = min(self.max_input_chars_per_word, sys.maxsize)
        if max_chars > MAX_MATCHED_BYTES:
            self._refuse_long_tokens()
        return WordPieceSegmenter(self._vocabulary, self.unk_token, self.continuing_subword_prefix, max_chars)


@frozen()
class WordLevel(_LookupModel):
    """Give each word one token.

    Parameters
    ----------
    vocab : dict of str to int, or path, optional
        Each word's id, or a ``vocab.json``.
    unk_token : str
        Stands for any other word.

    Examples
    --------
    >>> from fasttok import Tokenizer, pre_tokenizers
    >>> model = WordLevel({"<unk>": 0, "to": 1, "be": 2})
    >>> Tokenizer(model, pre_tokenizer=pre_tokenizers.Whitespace()).encode("to be or")
    [1, 2, 0]
    """

    vocab: Mapping[str, int] | Vocabulary | StrPath | None = None
    unk_token: str = "<unk>"

    def __post_init__(self) -> None:
        if self.unk_token is None:  # The default in the signature of `tokenizers`.
            object.__setattr__(self, "unk_token", WordLevel.unk_token)
        super().__post_init__()

    @classmethod
    def from_file(cls, vocab: StrPath, unk_token: str = "<unk>") -> Self:
        """Read a ``vocab.json``, which maps each word to its id."""
        return cls(vocab, unk_token)

    def _segmenter(self) -> Segmenter:
        return WordLevelSegmenter(self._vocabulary, self.unk_token)


def _require_text(name: str, value: object) -> None:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a str, not {type(value).__name__}")
