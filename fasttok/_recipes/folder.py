"""The folder that a trained tokenizer goes to."""

from __future__ import annotations

import errno
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from fasttok._base.files import StrPath, naming, refuse_streams
from fasttok._formats.config_files import TEMPLATE_FILE, TEMPLATE_FOLDER
from fasttok._formats.folders import CONFIG_FILE, MAIN_FILES
from fasttok._formats.saving import write_file
from fasttok._tokenizer import Tokenizer

VOCAB_FILE, SENTENCEPIECE_FILE, ID_MAP_FILE = "vocab.txt", "tokenizer.model", "id_map.npy"
SPELLINGS_FILE = "id_spellings.json"
_SIDE_FILES = (CONFIG_FILE, TEMPLATE_FILE, ID_MAP_FILE, SPELLINGS_FILE)
_OLDER_SIDE_FILES = ("merges.txt", "special_tokens_map.json", "added_tokens.json")
_STAGING_PREFIX = ".tokenizer."


def _tokenizer_files(folder: Path) -> list[Path]:
    """Return the files of the folder that a reader would take for part of its tokenizer."""
    named = (folder / name for name in (*MAIN_FILES, *_SIDE_FILES, *_OLDER_SIDE_FILES))
    return [*filter(os.path.lexists, named), *sorted((folder / TEMPLATE_FOLDER).glob("*.jinja"))]


def check_folder(folder: StrPath | None, *, overwrite: bool) -> None:
    """Fail now, and not after the training, if the folder cannot be written or a file would be lost."""
    if folder is None:
        return
    path = Path(folder)
    refuse_streams([path, *_tokenizer_files(path)])
    nearest = next(filter(os.path.lexists, (path, *path.absolute().parents)))
    if not nearest.is_dir():
        raise NotADirectoryError(
            errno.ENOTDIR, "the output must be a folder, and this is a file", str(nearest)
        )
    if not os.access(nearest, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(nearest))
    if not overwrite and (found := _tokenizer_files(path)):
        names = ", ".join(file.relative_to(path).as_posix() for file in found)
        raise FileExistsError(
            f"{path} holds a tokenizer already ({names}); "
            "choose another folder, or pass --overwrite to delete those files"
        )


def write_folder(folder: StrPath | None, tok: Tokenizer, side_files: Mapping[str, bytes]) -> None:
    """Put the tokenizer and the files that go with it in the place of any that the folder has.

    All is written before anything is replaced, so a full disk leaves the old tokenizer whole.
    """
    if folder is None:
        return
    path = Path(folder)
    path.mkdir(parents=True, exist_ok=True)
    hidden = path.absolute() / _STAGING_PREFIX
    with naming(path, hidden), tempfile.TemporaryDirectory(".partial", hidden.name, hidden.parent) as staging:
        for name, data in side_files.items():
            write_file(Path(staging, name), data)
        # A reader looks for the first of these, so it comes last.
        names = [*(Path(file).name for file in tok.save_pretrained(staging)), *side_files]
        stale = [file for file in _tokenizer_files(path) if file not in [path / name for name in names]]
        for name in reversed(names):
            Path(staging, name).replace(path / name)
    for file in stale:
        file.unlink()
