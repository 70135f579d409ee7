"""Finding the field that the user named, in any kind of record."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from fasttok._core.common.utf8 import describe_surrogate
from fasttok._sources.blocks import BadRecord

MAX_NAMES_LISTED = 30
FIELD_REMEDY = "choose with --field"
_CHAT_FIELDS = {"messages", "conversations", "instruction", "completion", "chosen"}


def match_name(names: Iterable[object], wanted: str) -> str | None:
    """Return `wanted`, or else the one name that differs from it in letter case or outer spaces."""
    texts = [name for name in names if isinstance(name, str)]
    close = [name for name in texts if name == wanted] or [
        name for name in texts if name.strip().casefold() == wanted.strip().casefold()
    ]
    if len(close) > 1:
        raise BadRecord(f"the field {wanted!r} is ambiguous: there are {list_names(close)}")
    return close[0] if close else None


def list_names(names: Sequence[object]) -> str:
    listed = ", ".join(repr(str(name)[:60]) for name in names[:MAX_NAMES_LISTED]) or "none"
    return listed + (", ..." if len(names) > MAX_NAMES_LISTED else "")


class MissingField(BadRecord):
    def __init__(self, field: str, names: Sequence[object]) -> None:
        remedy = FIELD_REMEDY + (
            ", or encode conversations with --chat" if _CHAT_FIELDS & set(map(str, names)) else ""
        )
        super().__init__(f"there is no field {field!r}; the fields are {list_names(names)} ({remedy})")
        self.names = names


def _members(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def find_keys(record: Any, field: str, members: Callable[[Any], Mapping[str, Any]] = _members) -> list[str]:
    """Spell `field` as the record does. A dot steps into a nested record, unless a name holds it."""
    keys: list[str] = []
    rest = field
    while True:
        level = members(record)
        if (key := match_name(level, rest)) is not None:
            return [*keys, key]
        first, dot, rest = rest.partition(".")
        if not dot or (key := match_name(level, first)) is None or not members(level[key]):
            raise MissingField(field, [".".join([*keys, str(name)]) for name in level])
        keys.append(key)
        record = level[key]


def pick(record: Any, keys: Sequence[str]) -> Any:
    for depth, key in enumerate(keys):
        if not isinstance(record, Mapping):
            holder = repr(".".join(keys[:depth])) if depth else "the record"
            raise BadRecord(f"{holder} is {describe_type(record)}, not an object with the field {key!r}")
        if key not in record:
            raise MissingField(".".join(keys), [".".join([*keys[:depth], str(name)]) for name in record])
        record = record[key]
    return record


def describe_type(value: object) -> str:
    return "null" if value is None else f"of type {type(value).__name__}"


def encode_text(value: object, what: str) -> bytes:
    """Return a field's value as UTF-8, if it is text."""
    if not isinstance(value, str):
        raise BadRecord(f"{what} is {describe_type(value)}, not a string")
    try:
        return value.encode()
    except UnicodeEncodeError as error:
        raise BadRecord(describe_surrogate(value, error.start)) from None
