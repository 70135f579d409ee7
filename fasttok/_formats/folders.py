"""A place that holds a tokenizer's files: a folder here, or a repository of the model hub in `hub`."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod

from fasttok._parsing.files import PACKED_SUFFIXES, plain_name, read_bytes

# Of the files that a folder holds, the first of these is the tokenizer.
MAIN_FILES = (
    "tokenizer.json",
    "tekken.json",
    "tokenizer.model",
    "spiece.model",
    "sentencepiece.bpe.model",
    "vocab.json",
    "vocab.txt",
)
CONFIG_FILE = "tokenizer_config.json"


class Folder(ABC):
    """Files by name. Callers pass fixed names and those that `names` gives, never one from a file."""

    label: str

    @abstractmethod
    def find(self, name: str) -> str | None:
        """Return the local path of a file, or None if there is no such file."""

    @abstractmethod
    def names(self, subfolder: str = "") -> list[str]:
        """List the files, in order."""

    @abstractmethod
    def nothing_found(self, wanted: str) -> OSError:
        """Word the error for a folder with none of the `wanted` files."""

    def fetch(self, name: str) -> bytes | None:
        """Return the content of a file, or None if there is no such file."""
        path = self.find(name)
        return None if path is None else read_bytes(path)


class LocalFolder(Folder):
    """A folder whose files may be compressed."""

    def __init__(self, path: str) -> None:
        self.label = path

    def find(self, name: str) -> str | None:
        # A link to nothing counts, so that reading it fails and no other file takes its place.
        paths = (os.path.join(self.label, name + suffix) for suffix in ("", *PACKED_SUFFIXES))
        return next(filter(os.path.lexists, paths), None)

    def names(self, subfolder: str = "") -> list[str]:
        path = os.path.join(self.label, subfolder) or os.curdir
        return sorted(set(map(plain_name, os.listdir(path)))) if os.path.isdir(path) else []

    def nothing_found(self, wanted: str) -> OSError:
        return FileNotFoundError(f"{self.label}: this folder holds no tokenizer file ({wanted})")
