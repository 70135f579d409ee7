"""A tool's JSON schema, from a function's type hints and Google-style docstring."""

from __future__ import annotations

import contextlib
import enum
import inspect
import json
import re
import types
import typing
from collections.abc import Callable
from typing import Any

_SCALARS = {int: "integer", float: "number", str: "string", bool: "boolean", type(None): "null"}
_TYPES = {**_SCALARS, list: "array", tuple: "array", dict: "object"}


def describe_function(function: Callable[..., Any]) -> dict[str, Any]:
    name = function.__name__
    summary, described, returned = _read_docstring(name, inspect.getdoc(function))
    hints = typing.get_type_hints(function)
    parameters = list(inspect.signature(function).parameters.values())
    if parameters and parameters[0].name in ("self", "cls") and parameters[0].name not in hints:
        del parameters[0]
    properties = {}
    for parameter in parameters:
        if parameter.name not in hints or parameter.name not in described:
            raise ValueError(
                f"the tool {name} needs a type hint and a line under 'Args:' for {parameter.name!r}"
            )
        schema = _describe_type(hints[parameter.name])
        description = described[parameter.name]
        if choices := re.search(r"\(choices:(.*)\)\s*$", description, re.IGNORECASE):
            schema["enum"] = [
                item.strip() if isinstance(item, str) else item for item in json.loads(choices[1])
            ]
            description = description[: choices.start()].strip()
        properties[parameter.name] = {**schema, "description": description}
    arguments = {"type": "object", "properties": properties}
    if required := [parameter.name for parameter in parameters if parameter.default is parameter.empty]:
        arguments["required"] = required
    tool = {"name": name, "description": summary, "parameters": arguments}
    with contextlib.suppress(KeyError, TypeError):  # The result needs no hint, nor one that has a schema.
        tool["return"] = _describe_type(hints["return"]) | (
            {} if returned is None else {"description": returned}
        )
    return {"type": "function", "function": tool}


def _read_docstring(name: str, docstring: str | None) -> tuple[str, dict[str, str], str | None]:
    """Return the summary, each argument's description, and that of the result."""
    if not docstring:
        raise ValueError(f"the tool {name} needs a docstring")
    summary, *rest = re.split(r"(Args|Returns|Raises):", docstring)
    sections = dict(zip(rest[::2], rest[1::2], strict=True))
    _, *entries = re.split(r"\n\s*(\w+)(?: *\([^)\n]*\))?:", sections.get("Args", ""))
    lines = (re.sub(r"\s*\n\s*", " ", text.strip()) for text in entries[1::2])
    returned = sections["Returns"].strip() if "Returns" in sections else None
    return summary.strip(), dict(zip(entries[::2], lines, strict=True)), returned


def _describe_type(hint: Any) -> dict[str, Any]:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint is Any:
        return {}
    if origin is typing.Literal or isinstance(hint, enum.EnumMeta):
        values = list(arguments) or [member.value for member in hint]
        if values and all(type(value) in _SCALARS for value in values):
            return {
                "type": _one_or_all(list(dict.fromkeys(_SCALARS[type(v)] for v in values))),
                "enum": values,
            }
    elif origin in (typing.Union, types.UnionType):
        return _describe_union(arguments)
    elif not arguments and (origin or hint) in _TYPES:
        return {"type": _TYPES[origin or hint]}
    elif origin is list:
        return {"type": "array", "items": _describe_type(arguments[0])}
    elif origin is tuple and len(arguments) > 1:
        return {"type": "array", "prefixItems": [_describe_type(argument) for argument in arguments]}
    elif origin is dict:
        return {"type": "object", "additionalProperties": _describe_type(arguments[-1])}
    raise TypeError(f"the type hint {hint!r} has no JSON schema; pass the tool's schema as a dict")


def _describe_union(members: tuple[Any, ...]) -> dict[str, Any]:
    options = [_describe_type(member) for member in members if member is not type(None)]
    if len(options) == 1:
        schema = options[0]
    elif all(list(option) == ["type"] and isinstance(option["type"], str) for option in options):
        schema = {"type": _one_or_all(sorted({option["type"] for option in options}))}
    else:
        schema = {"anyOf": options}
    return schema | {"nullable": True} if type(None) in members else schema


def _one_or_all(names: list[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else names
