"""Frozen dataclasses that are quick to define.

``@dataclass(frozen=True)`` compiles six methods for each class, and for our components that took as long as
importing numpy. Here ``__init__`` is compiled when it is first needed, and all classes share the rest.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import FrozenInstanceError, dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(*, slots: bool = False, init: bool = True, eq: bool = True) -> Callable[[type[T]], type[T]]:
    """Like ``dataclass(frozen=True, ...)``.

    >>> @frozen(slots=True)
    ... class Point:
    ...     x: int = 0
    >>> Point(1) in {Point(x=1)}, Point()
    (True, Point(x=0))
    """

    def define(cls: type[T]) -> type[T]:
        shared: dict[str, Any] = {"__setattr__": _set_once, "__delattr__": _refuse, "__repr__": _describe}
        if eq:
            shared |= {"__eq__": _equal, "__hash__": _hash}
        for name, method in shared.items():
            if vars(cls).get(name) is None:
                setattr(cls, name, method)
        cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` inspects the signature to write one
        cls = dataclass(init=False, repr=False, eq=False, slots=slots)(cls)
        if init and "__init__" not in vars(cls):  # Only now: Python 3.14 reads it while it adds the slots.
            cls.__init__ = _InitOnFirstUse(cls)  # type: ignore[method-assign, assignment]
        return cls

    return define


class _InitOnFirstUse:
    """Puts the ``__init__`` that `dataclass` writes in its own place. Threads may race to do so."""

    def __init__(self, owner: Any) -> None:
        self.owner = owner

    def __get__(self, instance: Any, asker: type) -> Any:
        cls = self.owner
        body: dict[str, Any] = {field.name: copy.copy(field) for field in fields(cls)}
        body |= {"__annotations__": {field.name: field.type for field in fields(cls)}, "__doc__": cls.__doc__}
        if hasattr(cls, "__post_init__"):
            body["__post_init__"] = cls.__post_init__
        twin: Any = dataclass(repr=False, eq=False)(type(cls.__name__, (), body))
        cls.__init__ = twin.__init__
        return twin.__init__.__get__(instance, asker)


def _set_once(self: Any, name: str, value: Any) -> None:
    """Let ``__init__`` and unpickling give each field its value."""
    own = getattr(self, "__dict__", ())
    has_slot = name in getattr(self, "__slots__", ())
    if name not in self.__dataclass_fields__ or name in own or (has_slot and hasattr(self, name)):
        _refuse(self, name)
    object.__setattr__(self, name, value)


def _refuse(self: Any, name: str) -> None:
    raise FrozenInstanceError(f"cannot change {name!r}: a {type(self).__name__} is immutable; make a new one")


def _compared(self: Any) -> tuple[Any, ...]:
    return tuple(getattr(self, name) for name, field in self.__dataclass_fields__.items() if field.compare)


def _equal(self: Any, other: object) -> Any:
    return _compared(self) == _compared(other) if type(other) is type(self) else NotImplemented


def _hash(self: Any) -> int:
    return hash(_compared(self))


def _describe(self: Any) -> str:
    shown = (f"{field.name}={getattr(self, field.name)!r}" for field in fields(self) if field.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
