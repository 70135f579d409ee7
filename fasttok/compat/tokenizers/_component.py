"""Components that can be changed in place, as those of `tokenizers` can.

fasttok's components are immutable values. Each class here holds the one of its own name, and an
assignment to an attribute replaces that value. A tokenizer must then compile again, and it must find
out cheaply, since it asks at every call. So any change to any component renews one shared stamp.
"""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterable
from types import ModuleType
from typing import Any, ClassVar, NoReturn

from fasttok._formats import json_components
from fasttok.compat._shared import unsupported

_CLASSES: dict[type, type[Component]] = {}  # by fasttok's class
_ARGUMENTS = {"cls": "cls_token"}  # where an attribute's argument has another name
_ONE_CHARACTER = ("replacement", "delimiter")


class Component:
    """Subclasses name their `_module` once, and are found there by their own names."""

    stamp: ClassVar[object] = object()
    _module: ModuleType
    _kind: ClassVar[Any]
    _held: Any

    def __init_subclass__(cls) -> None:
        if kind := getattr(getattr(cls, "_module", None), cls.__name__, None):
            cls._kind = kind
            _CLASSES.setdefault(kind, cls)

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        self._held = self._make(*arguments, **keywords)

    def _make(self, *arguments: Any, **keywords: Any) -> Any:
        signature = inspect.signature(self._kind)
        for name in keywords.keys() - signature.parameters:
            raise TypeError(f"{type(self).__name__}() got an unexpected keyword argument {name!r}")
        for name, value in signature.bind(*arguments, **keywords).arguments.items():
            if name in _ONE_CHARACTER and len(value) != 1:
                raise ValueError(f"{name}: expected a string of length 1, not {value!r}")
        return self._kind(*arguments, **keywords)

    @property
    def _value(self) -> Any:
        """The fasttok component with the present settings."""
        return self._held

    def _hold(self, value: Any) -> None:
        self._held = value
        Component.stamp = object()

    def _with(self, name: str, value: Any) -> Any:
        """Return the held value with one setting changed."""
        attributes = {argument: attribute for attribute, argument in _ARGUMENTS.items()}
        settings = {
            key: getattr(self._held, attributes.get(key, key))
            for key in inspect.signature(self._kind).parameters
        }
        return self._make(**settings | {_ARGUMENTS.get(name, name): value})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._value, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            object.__setattr__(self, name, value)
        else:
            getattr(self, name)  # An unknown name is an AttributeError.
            self._hold(self._with(name, value))

    def __repr__(self) -> str:
        return repr(self._value)

    def _adopt(self, value: Any) -> None:
        self._held = value


def wrap(value: Any) -> Any:
    """Return the changeable form of one of fasttok's components, or None for None."""
    if value is None:
        return None
    component = object.__new__(_CLASSES[type(value)])
    component._adopt(value)
    return component


class Stage(Component):
    """A component other than a model. Its state is its JSON, which scripts read to see its settings."""

    _key: ClassVar[str]  # in tokenizer.json

    @classmethod
    def custom(cls, implementation: object) -> NoReturn:
        raise unsupported(f"{cls.__name__}.custom, a component written in Python")

    def __getstate__(self) -> bytes:
        return json.dumps(json_components.write(self._key, self._value), separators=(",", ":")).encode()

    def __setstate__(self, state: bytes) -> None:
        self._adopt(json_components.read(self._key, json.loads(state)))


class Chain(Stage):
    """A ``Sequence``. It holds its members themselves, so that a change to one of them shows."""

    def __init__(self, members: Iterable[Stage] = (), **by_name: Iterable[Stage]) -> None:
        self._members = [*members, *by_name.pop(json_components.KINDS[self._key].members, ())]
        for name in by_name:
            raise TypeError(f"Sequence() got an unexpected keyword argument {name!r}")
        for member in self._members:
            check(member, self._key)

    @property
    def _value(self) -> Any:
        return self._kind([member._value for member in self._members])

    def _adopt(self, value: Any) -> None:
        self._members = list(map(wrap, getattr(value, json_components.KINDS[self._key].members)))

    def __len__(self) -> int:
        return len(self._members)

    def __getitem__(self, index: int) -> Any:
        return self._members[index]

    def __setitem__(self, index: int, member: Stage) -> None:
        self._members[index] = check(member, self._key)
        Component.stamp = object()


def check(component: Any, key: str) -> Any:
    if not isinstance(component, Component) or getattr(component, "_key", "model") != key:
        kind = type(component)
        raise TypeError(
            f"expected a {key} of fasttok.compat.tokenizers, not {kind.__module__}.{kind.__name__}"
        )
    return component


class _ForCustomComponents:
    def __init__(self, sequence: str) -> None:
        raise unsupported(f"{type(self).__name__}, which serves components written in Python")


class NormalizedString(_ForCustomComponents):
    """Only a name, for the annotations of scripts that import it."""


class PreTokenizedString(_ForCustomComponents):
    """Only a name, for the annotations of scripts that import it."""
