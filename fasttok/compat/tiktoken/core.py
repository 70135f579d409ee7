"""The class `Encoding`."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fasttok._base.lazy import cached_property
from fasttok._base.threads import count_threads
from fasttok._formats import ranks
from fasttok._tokenizer import Tokenizer
from fasttok._unicode.byte_alphabet import BYTE_CHARS
from fasttok.compat._shared import unsupported

Special = Literal["all"] | Collection[str]


class Encoding:
    """A byte-level BPE with the interface of ``tiktoken.Encoding``.

    Which special tokens count is decided anew by each call. So the tokenizer inside knows none, and
    the text is cut at the allowed ones first.

    Examples
    --------
    >>> ranks = {b"a": 0, b"b": 1, b"ab": 2}
    >>> encoding = Encoding("tiny", pat_str=".+", mergeable_ranks=ranks, special_tokens={"<end>": 3})
    >>> encoding.encode("aba<end>", allowed_special="all")
    [2, 0, 3]
    """

    def __init__(
        self,
        name: str,
        *,
        pat_str: str,
        mergeable_ranks: dict[bytes, int],
        special_tokens: dict[str, int],
        explicit_n_vocab: int | None = None,
    ) -> None:
        self.name = name
        # Scripts read these three to build an encoding with more special tokens.
        self._pat_str, self._mergeable_ranks, self._special_tokens = pat_str, mergeable_ranks, special_tokens
        self.special_tokens_set = set(special_tokens)
        self.max_token_value = max([*mergeable_ranks.values(), *special_tokens.values()])
        self.n_vocab = self.max_token_value + 1
        n_tokens = len(mergeable_ranks) + len(special_tokens)
        if explicit_n_vocab and not explicit_n_vocab == n_tokens == self.n_vocab:
            raise AssertionError(
                f"explicit_n_vocab is {explicit_n_vocab}, for {n_tokens} tokens with ids below {self.n_vocab}"
            )
        self._spec = ranks.build(list(mergeable_ranks), list(mergeable_ranks.values()), pat_str, {})
        self._tok = Tokenizer._from_spec(self._spec)
        self._all_special = frozenset(special_tokens)

    def __repr__(self) -> str:
        return f"<Encoding {self.name!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        tables = {"mergeable_ranks": self._mergeable_ranks, "special_tokens": self._special_tokens}
        return functools.partial(Encoding, pat_str=self._pat_str, **tables), (self.name,)  # type: ignore[arg-type]

    @property
    def eot_token(self) -> int:
        return self._special_tokens["<|endoftext|>"]

    def is_special_token(self, token: int) -> bool:
        return token in self._special_tokens.values()

    def token_byte_values(self) -> list[bytes]:
        return sorted(self._mergeable_ranks)

    def encode_ordinary(self, text: str) -> list[int]:
        """Return the ids of a text, in which special tokens are text like any other."""
        try:
            return self._tok.encode(text)
        except ValueError:
            return self._tok.encode(_without_surrogates(text))

    def encode(
        self, text: str, *, allowed_special: Special = frozenset(), disallowed_special: Special = "all"
    ) -> list[int]:
        """Return the ids of a text. By default, a special token in it is a ValueError."""
        cut = self._cut(text, allowed_special, disallowed_special)
        if len(cut) == 1:
            return self.encode_ordinary(text)
        return self._join(cut, map(self.encode_ordinary, cut[::2]))

    def encode_to_numpy(
        self, text: str, *, allowed_special: Special = frozenset(), disallowed_special: Special = "all"
    ) -> NDArray[np.uint32]:
        cut = self._cut(text, allowed_special, disallowed_special)
        if len(cut) == 1:
            return self._tok.encode_to_numpy(text)
        return np.array(self._join(cut, self.encode_ordinary_batch(cut[::2])), np.uint32)

    def encode_ordinary_batch(self, text: Iterable[str], *, num_threads: int = 8) -> list[list[int]]:
        texts, threads = list(text), min(num_threads, count_threads(None))
        try:
            return self._tok.encode_batch(texts, threads=threads).tolist()
        except ValueError:
            return self._tok.encode_batch(map(_without_surrogates, texts), threads=threads).tolist()

    def encode_batch(
        self,
        text: Iterable[str],
        *,
        num_threads: int = 8,
        allowed_special: Special = frozenset(),
        disallowed_special: Special = "all",
    ) -> list[list[int]]:
        cuts = [self._cut(one, allowed_special, disallowed_special) for one in text]
        ordinary = (stretch for cut in cuts for stretch in cut[::2])
        rows = iter(self.encode_ordinary_batch(ordinary, num_threads=num_threads))
        return [self._join(cut, rows) for cut in cuts]

    def _cut(self, text: str, allowed: Special, disallowed: Special) -> list[str]:
        """Return the text's ordinary stretches, with an allowed special token between each two."""
        matched = self._all_special if allowed == "all" else self._all_special.intersection(allowed)
        if disallowed != "all":
            refused = frozenset(disallowed or ())
        else:
            refused = self._all_special - matched if matched else self._all_special
        if refused and (found := _any_of(refused).search(text)):
            raise ValueError(
                f"the text holds the disallowed special token {found[0]!r}; name it in allowed_special "
                "to encode it as that token, or pass disallowed_special=() to encode it as ordinary text"
            )
        return _any_of(matched).split(text) if matched else [text]

    def _join(self, cut: list[str], rows: Iterable[list[int]]) -> list[int]:
        """Take one of `rows` for each ordinary stretch of `cut`."""
        rows = iter(rows)
        ids = next(rows)
        for token in cut[1::2]:
            ids.append(self._special_tokens[token])
            ids += next(rows)
        return ids

    def encode_single_token(self, text_or_bytes: str | bytes) -> int:
        """Return the id of one token, special or not, or raise KeyError."""
        token = text_or_bytes.encode() if isinstance(text_or_bytes, str) else text_or_bytes
        if token in self._mergeable_ranks:
            return self._mergeable_ranks[token]
        return self._special_tokens[token.decode(errors="surrogateescape")]

    def encode_with_unstable(self, text: str, **options: Any) -> Any:
        raise unsupported("Encoding.encode_with_unstable")

    @cached_property
    def _merger(self) -> Tokenizer:
        return Tokenizer(self._spec.model)

    def _encode_single_piece(self, text_or_bytes: str | bytes) -> list[int]:
        """Merge any bytes as one word."""
        word = text_or_bytes.encode() if isinstance(text_or_bytes, str) else text_or_bytes
        return self._merger.encode(word.decode("latin-1").translate(BYTE_CHARS))

    def _encode_bytes(self, text: bytes) -> list[int]:
        """Encode bytes that may not be UTF-8. From the word before the first bad byte on, all is one word."""
        try:
            return self.encode_ordinary(text.decode())
        except UnicodeDecodeError as error:
            valid = self._tok.encode_detailed(text[: error.start].decode())
        ids = valid.ids[: valid.word_ids.index(valid.word_ids[-1])] if valid.ids else []
        return ids + self._encode_single_piece(text[len(self.decode_bytes(ids)) :])

    @cached_property
    def _bytes_of(self) -> dict[int, bytes]:
        special = {id: token.encode() for token, id in self._special_tokens.items()}
        return special | {id: token for token, id in self._mergeable_ranks.items()}

    def decode_single_token_bytes(self, token: int) -> bytes:
        return self._bytes_of[token]

    def decode_tokens_bytes(self, tokens: Sequence[int]) -> list[bytes]:
        ids = tokens.tolist() if hasattr(tokens, "tolist") else tokens
        return list(map(self._bytes_of.__getitem__, ids))

    def decode_bytes(self, tokens: Sequence[int]) -> bytes:
        """Return the bytes of the tokens, or raise KeyError for an id that has none."""
        try:
            return self._tok.decode_bytes(tokens)
        except ValueError:  # There is a special token, or an unknown id.
            return b"".join(self.decode_tokens_bytes(tokens))

    def decode(self, tokens: Sequence[int], errors: str = "replace") -> str:
        if errors == "replace":
            with suppress(ValueError):  # There is a special token, or an unknown id.
                if isinstance(text := self._tok.decode(tokens), str):
                    return text
        return b"".join(self.decode_tokens_bytes(tokens)).decode(errors=errors)

    def decode_batch(
        self, batch: Sequence[Sequence[int]], *, errors: str = "replace", num_threads: int = 8
    ) -> list[str]:
        return [self.decode(tokens, errors) for tokens in batch]

    def decode_bytes_batch(self, batch: Sequence[Sequence[int]], *, num_threads: int = 8) -> list[bytes]:
        return list(map(self.decode_bytes, batch))

    def decode_with_offsets(self, tokens: Sequence[int]) -> tuple[str, list[int]]:
        """Return the text, and for each token the index of the character that holds its first byte."""
        spelled = self.decode_tokens_bytes(tokens)
        data = b"".join(spelled)
        char_of_byte = np.cumsum(np.frombuffer(data, np.uint8) & 0xC0 != 0x80) - 1
        starts = list(itertools.accumulate(map(len, spelled), initial=0))[:-1]
        return data.decode(), char_of_byte[starts].tolist()


@functools.lru_cache(maxsize=128)
def _any_of(tokens: frozenset[str]) -> re.Pattern[str]:
    return re.compile(f"({'|'.join(map(re.escape, sorted(tokens, key=len, reverse=True)))})")


def _without_surrogates(text: str) -> str:
    """Join each pair of surrogates into its character, and turn a lone one into U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
