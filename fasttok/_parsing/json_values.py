"""Parsing the JSON of a tokenizer's files, with errors that give the place and the cause.

This uses `json`: importing a faster parser takes longer than loading BERT. The large tables of
``tokenizer.json`` have a kernel of their own.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from typing import Any, get_args

from fasttok._parsing.files import decode_text

MAX_JSON_DEPTH = 128  # as in `tokenizers`
MAX_JSON_BYTES = 64_000_000  # as Python objects, it can take 25 times that
TOO_DEEP = f"the JSON is nested more than {MAX_JSON_DEPTH} levels deep"

# Each key of an object, and the type of its value. A key whose type takes None may be left out.
Fields = Mapping[str, Any]

_TYPE_NAMES = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "a string",
    list: "a list",
    dict: "an object",
}


def parse(data: bytes, *, allow_nan: bool = False) -> Any:
    """Return the value of UTF-8 JSON. `allow_nan` admits the NaN and Infinity that Python writes."""
    if len(data) > MAX_JSON_BYTES:
        raise ValueError(f"the JSON has more than {MAX_JSON_BYTES // 10**6} MB besides well-formed tables")
    text = decode_text(data)
    try:
        value = json.loads(text, parse_constant=None if allow_nan else _refuse_constant)
        if re.search(r"\\u[dD][89a-fA-F]", text):
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        if error.msg.startswith("Unterminated") or not text.rstrip().endswith("}") or error.pos == len(text):
            raise ValueError("the JSON is cut off or has text after its end; get the file again") from None
        raise ValueError(f"line {error.lineno:,}, column {error.colno:,} is not JSON: {error.msg}") from None
    except UnicodeEncodeError:
        raise ValueError("a string holds half of a surrogate pair") from None
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    return value


def parse_object(data: bytes, *, allow_nan: bool = False) -> dict[str, Any]:
    if not isinstance(value := parse(data, allow_nan=allow_nan), dict):
        raise ValueError(f"expected a JSON object, got {value!r:.40}")
    return value


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")


def take(stored: Any, fields: Fields, place: str, optional: Collection[str] = ()) -> dict[str, Any]:
    """Return those of an object's `fields` that are there and not null, after checking their types."""
    if not isinstance(stored, dict):
        raise ValueError(f"{place}: expected an object, got {stored!r:.40}")
    taken = {}
    for key, expected in fields.items():
        value, types = stored.get(key), get_args(expected) or (expected,)
        if value is None and (key in optional or type(None) in types):
            continue
        if type(value) not in types:
            problem = f"must be {_TYPE_NAMES[types[0]]}, not {value!r:.40}" if key in stored else "is missing"
            raise ValueError(f"{place}: `{key}` {problem}")
        taken[key] = value
    return taken
