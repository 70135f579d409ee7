"""In place of ``tokenizers.decoders``. The arguments are those of `fasttok.decoders`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from fasttok import decoders
from fasttok.compat.tokenizers._component import Chain, Stage


class Decoder(Stage):
    _module = decoders
    _key = "decoder"


class Sequence(Chain, Decoder): ...


class BPEDecoder(Decoder): ...


class ByteFallback(Decoder): ...


class CTC(Decoder): ...


class Fuse(Decoder): ...


class Metaspace(Decoder): ...


class Replace(Decoder): ...


class Strip(Decoder): ...


class WordPiece(Decoder): ...


class ByteLevel(Decoder):
    def __init__(
        self,
        *,
        add_prefix_space: bool = True,
        trim_offsets: bool = True,
        use_regex: bool = True,
        type: str = "ByteLevel",
    ) -> None:
        """Take the pre-tokenizer's settings, which mean nothing here or in `tokenizers`."""
        super().__init__()


class DecodeStream:
    """Decodes ids as they come, after the prompt `ids`.

    It is told its tokenizer only at each step, and may be copied. So its state is plain ids: those of
    the last text that it gave, as context, and those that have given none yet.
    """

    def __init__(self, ids: Iterable[int] | None = None, skip_special_tokens: bool = False) -> None:
        self._context: list[int] = []
        self._pending = list(ids or ())
        self._in_prompt = True
        self._skips = skip_special_tokens

    def step(self, tokenizer: Any, id: int | Iterable[int]) -> str | None:
        """Return the text that one id or several complete, or None if they complete none."""
        if self._in_prompt:
            self._take(tokenizer)
            self._in_prompt = False
        self._pending = [*self._pending, *(id if isinstance(id, Iterable) else [id])]
        return self._take(tokenizer)

    def _take(self, tokenizer: Any) -> str | None:
        given = tokenizer.decode(self._context, self._skips)
        text: str = tokenizer.decode(self._context + self._pending, self._skips)
        if len(text) <= len(given) or text.endswith("\ufffd"):
            return None
        self._context, self._pending = self._pending, []
        return text[len(given) :]
