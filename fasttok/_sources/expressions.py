"""The user's filters, templates and transforms, parsed. No text is ever run as code."""

from __future__ import annotations

import importlib
import os
import re
import sys
from collections.abc import Callable
from functools import reduce
from string import Formatter
from typing import Any, NamedTuple

Transform = Callable[[Any], str | None]

_FILTER = re.compile(r"\s*([^=!<>]*[^=!<>\s])\s*(==?|!=|<=?|>=?)\s*(?![\s=<>])(.*?)\s*", re.DOTALL)
_CONSTANTS = {"true": "true", "false": "false", "null": "null", "True": "true", "False": "false"}


class Filter(NamedTuple):
    field: str
    operator: str
    value: str
    is_quoted: bool


def parse_filter(expression: str) -> Filter:
    """Read one comparison.

    >>> parse_filter("meta.lang == 'en'")
    Filter(field='meta.lang', operator='=', value='en', is_quoted=True)
    """
    if not isinstance(expression, str) or not (match := _FILTER.fullmatch(expression)):
        raise ValueError(
            f"where must be a field, one of = != < <= > >=, and a value, as in 'score>=3'; got {expression!r}"
        )
    field, operator, value = match[1], match[2].replace("==", "="), match[3]
    if re.fullmatch(r"""'[^']*'|"[^"]*\"""", value):
        return Filter(field, operator, value[1:-1], True)
    if not value:
        raise ValueError(f'where {expression!r} has no value; write "" for an empty text')
    if re.search(r"[<>]|(\s(and|or)\s|&&|\|\||,).*=", value, re.IGNORECASE):
        raise ValueError(
            f"where {expression!r} holds more than one comparison; give each its own, or quote the value"
        )
    if value in _CONSTANTS and operator not in ("=", "!="):
        raise ValueError(f"where {expression!r}: {value} can be compared only with = or !=")
    return Filter(field, operator, _CONSTANTS.get(value, value), False)


def parse_template(template: str) -> list[tuple[str, str | None]]:
    """Cut a template into texts, each with the field that follows it.

    >>> parse_template("{title}: {text}.")
    [('', 'title'), (': ', 'text'), ('.', None)]
    """
    try:
        steps = list(Formatter().parse(template))
    except (ValueError, TypeError) as error:
        raise ValueError(f"text_template {template!r} is broken: {error}; write a brace twice") from None
    if any(field == "" or spec or conversion for _, field, spec, conversion in steps):
        raise ValueError(f"text_template {template!r} may hold only a field's name between braces")
    if not any(field for _, field, _, _ in steps):
        raise ValueError(f"text_template {template!r} names no field; write one as {{text}}")
    return [(text, field) for text, field, _, _ in steps]


def load_transform(transform: Transform | str) -> Transform:
    """Return the function itself, or import ``module:function``."""
    if callable(transform):
        return transform
    if not isinstance(transform, str) or not re.fullmatch(r"\w[\w.]*:[\w.]+", transform):
        raise ValueError(f"transform must be a function or 'module:function'; got {transform!r}")
    module, _, name = transform.partition(":")
    module = module.removesuffix(".py")
    # `python -m fasttok` has the current folder on its path, and the installed command has not.
    if module not in sys.modules and not {"", os.getcwd()} & set(sys.path):
        sys.path.append(os.getcwd())
    try:
        function: Transform = reduce(getattr, name.split("."), importlib.import_module(module))  # type: ignore[assignment]
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot load the transform {transform!r}: {error}") from None
    if not callable(function):
        raise ValueError(f"the transform {transform!r} is not a function")
    return function
