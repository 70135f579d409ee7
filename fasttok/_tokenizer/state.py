"""How threads and forks share a tokenizer: calls take no lock, and changes take one.

A change drops everything that was derived from the old spec, and the next call that needs a collaborator
makes it anew. So a run of changes compiles nothing, and a call under way keeps what it started with.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, overload

T = TypeVar("T")

# One lock serves all tokenizers: changes are brief, and a fork can then wait until none is half done.
CHANGING = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=CHANGING.acquire, after_in_parent=CHANGING.release, after_in_child=CHANGING.release
    )


class Derived(Generic[T]):
    """An attribute that is made on first use, and kept until `forget_derived`."""

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make, self.__doc__ = make, make.__doc__

    def __set_name__(self, owner: Any, name: str) -> None:
        self._name = name
        owner._derived = (*getattr(owner, "_derived", ()), name)

    @overload
    def __get__(self, tok: None, owner: type) -> Self: ...
    @overload
    def __get__(self, tok: object, owner: type) -> T: ...
    def __get__(self, tok: Any, owner: type) -> Any:
        if tok is None:
            return self
        version = tok._version
        value = self._make(tok)
        with CHANGING:  # What was made during a change may be stale, and serves this call only.
            return vars(tok).setdefault(self._name, value) if tok._version is version else value


def forget_derived(tok: Any, *names: str) -> None:
    """Drop the named attributes, or all. Call this after a change, with `CHANGING` held."""
    for name in names or tok._derived:
        vars(tok).pop(name, None)
    tok._version = object()
