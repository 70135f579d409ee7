"""Fixed Unicode tables, since the libraries that define "exact" do not follow the interpreter's.

``tools/make_property_tables.py`` writes ``properties.txt``. It is text because opening an ``.npz``
imports ``zipfile``, which takes ten times as long as reading a table.
"""

from __future__ import annotations

import functools
import os

import numpy as np
from numpy.typing import NDArray

from fasttok._unicode.charsets import CharSet

_PUNCTUATION_IN_NAMES = str.maketrans("", "", " _-")


@functools.cache
def _rows() -> dict[str, str]:
    rows = {}
    with open(os.path.join(os.path.dirname(__file__), "properties.txt"), "rb") as file:
        lines = file.read().decode("ascii").splitlines()
    for line in lines[1:]:
        names, _, numbers = line.partition("\t")
        rows.update(dict.fromkeys(names.split(), numbers))
    return rows


def _numbers(key: str) -> NDArray[np.int32]:
    return np.fromstring(_rows()[key], np.int32, sep=" ")


def loose_name(name: str) -> str:
    """Drop what Unicode ignores in the name of a property: case, spaces, hyphens and underscores."""
    return name.lower().translate(_PUNCTUATION_IN_NAMES)


@functools.cache
def charset(name: str) -> CharSet:
    r"""Return a general category, script or binary property of Unicode 16, or raise KeyError.

    ``"word"`` is the ``\w`` of Rust's regex crate. ``":numeric"`` and ``":bert-punctuation"`` are the
    tables of the pre-tokenizers ``Digits`` and ``Punctuation``, which follow other versions.

    >>> "é" in charset("Ll"), "é" in charset("Han")
    (True, False)
    """
    return CharSet(np.cumsum(_numbers(loose_name(name))))


def script_names() -> list[str]:
    """Return the full name of each script that `charset` knows, but for Common, Inherited and Unknown."""
    rows = _rows()
    keys = list(rows)
    # They stand together in the table, before those three. A full name precedes its code.
    full_names = {rows[key]: key for key in reversed(keys[keys.index("adlam") : keys.index("inherited")])}
    return list(full_names.values())


def script_runs() -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """Return the script numbers of ``UnicodeScripts`` and the length of each run; 0 joins any script."""
    runs = _numbers("=scripts")
    return runs[::2].astype(np.uint8), runs[1::2]


@functools.cache
def simple_folds() -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Return every character that has another case, and the character that it folds to."""
    pairs = _numbers("=simplefolds")
    return pairs[::2], pairs[1::2]


@functools.cache
def full_folds() -> dict[str, str]:
    """Return the characters that fold to several, such as ß to ss."""
    rows = _numbers("=fullfolds").reshape(-1, 4).tolist()
    return {chr(code): "".join(chr(part) for part in parts if part) for code, *parts in rows}
