"""A corpus's documents, bytes and tokens, by input file and by script."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttok._core.io.tallies import main_classes
from fasttok._sources.blocks import Block
from fasttok._unicode import charset, script_names
from fasttok._unicode.charsets import N_CODES
from fasttok.analysis._reading import own_texts

NO_SCRIPT = "None"  # of a document with only digits, punctuation, symbols and spaces


@functools.cache
def _scripts() -> tuple[list[str], NDArray[np.uint8]]:
    """Return the scripts' names, and the index of each code point's."""
    names, script_of = [NO_SCRIPT], np.zeros(N_CODES, np.uint8)
    for key in script_names():
        for start, end in charset(key).ranges():
            script_of[start:end] = len(names)
        names.append(key.title())
    return names, script_of


class Breakdown:
    """Gives each document to its file, and to the script that most of its characters are in."""

    def __init__(self, files: Sequence[str], n_tokenizers: int) -> None:
        self._names = {"files": files, "scripts": _scripts()[0]}
        # For each name: documents, bytes, and each tokenizer's tokens.
        self._counts = {
            key: np.zeros((len(names), 2 + n_tokenizers), np.int64) for key, names in self._names.items()
        }

    def add(self, block: Block, n_tokens: Sequence[NDArray[np.int64]]) -> None:
        """Count a block, given each tokenizer's number of tokens for each of its texts."""
        assert block.files is not None
        texts = own_texts(block)
        counts = np.column_stack([np.full(len(texts), not block.continues), np.diff(texts.bounds), *n_tokens])
        np.add.at(self._counts["files"], block.files, counts)
        np.add.at(self._counts["scripts"], main_classes(texts, _scripts()[1]), counts)

    def describe(self) -> dict[str, list[dict[str, Any]]]:
        """List every file, in order, and the scripts that occur, the largest first."""
        files, scripts = (
            [
                {"name": name, "n_documents": n_documents, "n_bytes": n_bytes, "n_tokens": n_tokens}
                for name, (n_documents, n_bytes, *n_tokens) in zip(
                    names, self._counts[key].tolist(), strict=True
                )
            ]
            for key, names in self._names.items()
        )
        found = (row for row in scripts if row["n_documents"] or row["n_bytes"])
        return {"files": files, "scripts": sorted(found, key=lambda row: -row["n_bytes"])}
