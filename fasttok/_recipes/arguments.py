"""The arguments that ``extend`` and ``prune`` share."""

from collections.abc import Iterable

from fasttok._tokenizer import Tokenizer

_READING = ("field", "split", "separator", "input_format", "on_error", "data_split", "storage_options")


def check_arguments(function: str, tok: object, reading: Iterable[str]) -> None:
    if not isinstance(tok, Tokenizer):
        raise TypeError(
            f"{function} takes a fasttok.Tokenizer, not {type(tok).__name__}; "
            "load one with Tokenizer.from_pretrained"
        )
    for name in reading:
        if name not in _READING:
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")
