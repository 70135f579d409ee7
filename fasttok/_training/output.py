"""The folder that a trained tokenizer goes to."""

from __future__ import annotations

import errno
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from fasttok._files import StrPath
from fasttok._formats.saving import write_file

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer

VOCAB_FILE, SENTENCEPIECE_FILE, ID_MAP_FILE = "vocab.txt", "tokenizer.model", "id_map.npy"


def check_folder(folder: StrPath | None) -> None:
    """Fail now, and not after the training, if the folder cannot be written."""
    if folder is None:
        return
    nearest = next(path for path in (Path(folder), *Path(folder).absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(
            errno.ENOTDIR, "the output must be a folder, and this is a file", str(nearest)
        )
    if not os.access(nearest, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(nearest))


def write_folder(folder: StrPath | None, tok: Tokenizer, side_files: Mapping[str, bytes]) -> None:
    """Save the tokenizer, and the files that go with it."""
    if folder is None:
        return
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name in (VOCAB_FILE, SENTENCEPIECE_FILE, ID_MAP_FILE):
        if name in side_files:
            write_file(Path(folder, name), side_files[name])
        elif Path(folder, name).exists():
            warnings.warn(f"{Path(folder, name)} is left from an earlier tokenizer", stacklevel=3)
    tok.save_pretrained(folder)
