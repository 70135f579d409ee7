"""The names of a job's files."""

from __future__ import annotations

import os
import re

from fasttok._base.files import StrPath, refuse_streams
from fasttok._base.urls import StorageOptions
from fasttok._corpus.layout.formats import Format
from fasttok._corpus.layout.location import Location
from fasttok._corpus.layout.remote import locate

MANIFEST_SUFFIX = ".meta.json"
BOUNDS, ORDER, LENGTHS = ".bounds.npy", ".order.npy", ".lengths.npy"
REJECTS, ORIGINS, FIELDS, FIELD_BOUNDS = ".rejects.jsonl", ".origins.npy", ".fields.jsonl", ".fields.npy"
_SIDE_SUFFIXES = (BOUNDS, ORDER, LENGTHS, REJECTS, ORIGINS, FIELDS, FIELD_BOUNDS, MANIFEST_SUFFIX)
_DATA_SUFFIXES = (".npy", ".bin", ".idx", ".ds")


def split_name(name: str) -> tuple[str, str]:
    """Cut a name into the stem that all of a job's files share, and a data file's suffix if it has one."""
    stem, suffix = os.path.splitext(name)
    return (stem, suffix) if suffix in _DATA_SUFFIXES else (name, "")


def guess_format(output: StrPath) -> str:
    suffix = split_name(os.path.basename(output))[1]
    if suffix in (".bin", ".idx"):
        raise ValueError(f"a {suffix} file has several layouts: choose the format raw, llmc or megatron")
    return "datatrove" if suffix == ".ds" else "npy"


class OutputNames:
    """The output that the user named. Each of its files is ``STEM[.val][.NUMBER]`` and a suffix."""

    def __init__(self, output: StrPath, format: Format, storage_options: StorageOptions = None) -> None:
        location = locate(output, storage_options)
        self.given = str(location) if location.is_remote else os.fspath(output)
        if self.given == "-":
            raise ValueError("the output must be a file or a URL; got -")
        if os.fspath(output).endswith(("/", os.sep)) or location.is_folder():
            raise IsADirectoryError(f"{self.given} is a folder; name a file in it, such as out.npy")
        self.folder = location.parent
        self.stem, suffix = split_name(location.name)
        self.suffix = suffix if suffix and not format.index_suffixes else format.suffix
        self.manifest = self.folder / (self.stem + MANIFEST_SUFFIX)
        self.work = self.folder / f".{self.stem}.partial"
        suffixes = (self.suffix, format.mask_suffix(self.suffix), *format.index_suffixes, *_SIDE_SUFFIXES)
        stem, any_suffix = re.escape(self.stem), "|".join(map(re.escape, suffixes))
        self._pattern = re.compile(rf"{stem}(?P<val>\.val)?(?P<number>\.\d{{5,}})?({any_suffix})")

    def owns(self, path: str) -> bool:
        """Tell whether a job with this output, under any options, might write the absolute `path` or URL."""
        name = path.rpartition(self.folder.separator)[2]
        if path.startswith(self.work.path + self.work.separator):
            return True
        return self._pattern.fullmatch(name) is not None and (self.folder / name).path == path

    def as_given(self, file: Location) -> str:
        """Spell a file beside the output as the user spelled that."""
        return str(file) if file.is_remote else os.path.join(os.path.dirname(self.given), file.name)

    def in_the_way(self, *, has_val: bool, is_numbered: bool) -> list[Location]:
        """List the files that a job might replace."""
        found = [
            self.folder / match[0]
            for match in filter(None, map(self._pattern.fullmatch, self.folder.names()))
            if (has_val or not match["val"]) and (is_numbered or not match["number"])
        ]
        if not self.folder.is_remote:
            refuse_streams([self.given, *(location.path for location in found)])
        return found
