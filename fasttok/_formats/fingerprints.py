"""A name for a tokenizer's behaviour, which manifests store and later releases must reproduce."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fasttok._core.common.vocabulary import Vocabulary
from fasttok._spec.spec import Spec

# Settings that change neither ids nor text.
_IGNORED = {"padding", "truncation"}


def fingerprint(spec: Spec) -> str:
    """Return a SHA-256 in hex, the same however the tokenizer's file is spelled or compressed."""
    import hashlib

    digest = hashlib.sha256(b"fasttok tokenizer 1")
    for string in _strings(spec):
        digest.update(b"%d:" % len(string))
        digest.update(string)
    return digest.hexdigest()


def _strings(value: Any) -> Iterator[bytes]:
    """Yield a value as tagged strings of bytes, such that no two values give the same."""
    if value is None or isinstance(value, bool | int | float):
        yield repr(value).encode()
    elif isinstance(value, str | bytes):
        yield from (b"str", value.encode()) if isinstance(value, str) else (b"bytes", value)
    elif isinstance(value, np.ndarray):
        stored = value.astype(value.dtype.newbyteorder("<"), copy=False)
        yield from (stored.dtype.str.encode(), stored.tobytes())
    elif isinstance(value, Vocabulary):
        yield from _strings(_by_id(value))
    elif isinstance(value, tuple | list):
        yield b"[%d" % len(value)
        for item in value:
            yield from _strings(item)
    elif isinstance(value, Mapping):
        yield from _strings(sorted(value.items()))
    else:
        yield b"<" + type(value).__name__.lstrip("_").encode()
        yield from _strings(_state(value))


def _by_id(vocabulary: Vocabulary) -> tuple[Any, ...]:
    blob, bounds, ids = vocabulary.arrays()
    if (ids[:-1] <= ids[1:]).all():
        return blob, np.diff(bounds), ids
    order = np.argsort(ids, kind="stable")
    blob = "".join(map(vocabulary.tokens().__getitem__, order.tolist())).encode()
    return blob, np.diff(bounds)[order], ids[order]


def _state(value: Any) -> dict[str, Any]:
    """Return a component's fields, less those at their default: a new option keeps old fingerprints."""
    from fasttok.models import BPE

    if not dataclasses.is_dataclass(value):
        raise TypeError(f"{type(value).__name__} is not a component of fasttok, so it has no fingerprint")
    state = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.compare}
    defaults = {field.name: field.default for field in dataclasses.fields(value)}
    if isinstance(value, BPE):  # Its tables are not fields, and every option is off by default.
        state = {name: item for name, item in value.__getstate__().items() if item or name == "_seed"}
        defaults = {"_seed": None}
    return {
        name.lstrip("_"): item
        for name, item in state.items()
        if name not in _IGNORED and not (name in defaults and _is_same(item, defaults[name]))
    }


def _is_same(item: object, default: object) -> bool:
    return type(item) is type(default) and item == default
