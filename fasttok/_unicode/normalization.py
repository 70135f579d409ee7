"""The tables behind the normalizers. ``tools/make_normalization_tables.py`` writes them.

They follow `tokenizers`, which mixes Unicode versions: 8 for BERT, 9 for the normal forms, and a recent one
for case and graphemes. No interpreter's own tables would do.
"""

from __future__ import annotations

import functools
import os
import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._unicode.charsets import CharSet

PATH = os.path.join(os.path.dirname(__file__), "normalization.bin")


class Expansions(NamedTuple):
    """Character ``codes[i]`` becomes ``targets[bounds[i]:bounds[i + 1]]``."""

    codes: NDArray[np.int32]
    bounds: NDArray[np.int32]
    targets: NDArray[np.int32]


def pack(arrays: dict[str, NDArray[np.int32]]) -> bytes:
    """Store arrays behind a line of their names and sizes. Opening an .npz takes ten times as long."""
    names = " ".join(f"{name}:{values.size}" for name, values in arrays.items())
    values = np.concatenate([values.ravel() for values in arrays.values()]).astype("<i4")
    return names.encode() + b"\n" + zlib.compress(values.tobytes(), 9)


@functools.cache
def _arrays() -> dict[str, NDArray[np.int32]]:
    with open(PATH, "rb") as file:
        names, values = file.readline().decode(), np.frombuffer(zlib.decompress(file.read()), "<i4")
    arrays = {}
    for entry in names.split():
        name, size = entry.split(":")
        arrays[name], values = values[: int(size)], values[int(size) :]
    return arrays


def array(name: str) -> NDArray[np.int32]:
    return _arrays()[name]


def characters(name: str) -> CharSet:
    return CharSet(array(name))


def expansions(name: str) -> Expansions:
    return Expansions(*(array(f"{name}.{field}") for field in Expansions._fields))
