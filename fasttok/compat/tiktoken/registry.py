"""The published encodings, by name."""

from __future__ import annotations

from typing import Any

from fasttok._formats import encodings, known_ranks, ranks
from fasttok._tokenizer import Tokenizer
from fasttok.compat.tiktoken.core import Encoding

ENCODINGS: dict[str, Encoding] = {}  # those that have been loaded


class _Published(Encoding):
    """Pickled by name, so that sending it to a worker process does not send the ranks."""

    def __reduce__(self) -> tuple[Any, ...]:
        return get_encoding, (self.name,)


def list_encoding_names() -> list[str]:
    """Return the names that `get_encoding` takes."""
    return list(known_ranks.ENCODINGS)


def get_encoding(encoding_name: str) -> Encoding:
    """Return an encoding, from the cache of `tiktoken` or else from its published address."""
    if not isinstance(encoding_name, str) or encoding_name not in known_ranks.ENCODINGS:
        raise ValueError(
            f"Unknown encoding {encoding_name}; the names are {', '.join(list_encoding_names())}"
        )
    if encoding_name not in ENCODINGS:
        known = known_ranks.ENCODINGS[encoding_name]
        encoding = _Published(
            encoding_name,
            pat_str=known.pattern,
            mergeable_ranks=_ranks_of(encoding_name),
            special_tokens=dict(known.special_tokens),
        )
        ENCODINGS.setdefault(encoding_name, encoding)  # Of two threads, the first wins.
    return ENCODINGS[encoding_name]


def _ranks_of(name: str) -> dict[bytes, int]:
    try:
        return dict(zip(*encodings.load_ranks(name), strict=True))
    except ConnectionError:
        if name not in ("gpt2", "r50k_base"):
            raise
    # Many clusters reach a mirror of the hub and nothing else, and the hub has these ranks too.
    vocab = Tokenizer.from_pretrained("openai-community/gpt2").get_vocab()
    return {ranks.bytes_of(token): id for token, id in vocab.items() if token != known_ranks.END_OF_TEXT}
