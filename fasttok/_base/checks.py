"""Checks of an option's value, which several layers share."""

import operator
import sys
from typing import Any

PREPEND_SCHEMES = ("always", "first", "never")


class _NotWhole(TypeError, ValueError):
    """Callers may catch it as either."""


def whole_number(name: str, value: Any, least: int = 0, most: int | None = sys.maxsize) -> int:
    """Return a Python or numpy integer as an int, or say what `name` allows."""
    is_whole = hasattr(value, "__index__") and not isinstance(value, bool)
    is_large = is_whole and most is not None and value > most
    if is_whole and not is_large and value >= least:
        return operator.index(value)
    names_most = is_large or most not in (None, sys.maxsize)
    allowed = f"from {least} to {most:,}" if names_most else f"of at least {least}"
    raise (ValueError if is_whole else _NotWhole)(f"{name} must be a whole number {allowed}; got {value!r}")


def check_choice(name: str, value: object, choices: tuple[str | None, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(filter(None, choices))}; got {value!r}")


def check_character(name: str, value: object) -> None:
    if not isinstance(value, str) or len(value) != 1 or "\ud800" <= value <= "\udfff":
        raise ValueError(f"{name} must be one character; got {value!r}")
