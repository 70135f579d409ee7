"""The names of a job's files."""

from __future__ import annotations

import os
import re
from pathlib import Path

from fasttok._base.files import StrPath, refuse_streams
from fasttok._corpus.layout.formats import Format

MANIFEST_SUFFIX = ".meta.json"
_DATA_SUFFIXES = (".npy", ".bin", ".idx", ".ds")
_SIDE_FILES = r"\.(bounds\.npy|order\.npy|lengths\.npy|rejects\.jsonl|meta\.json)"


def split_name(path: Path) -> tuple[str, str]:
    """Cut a name into the stem that all of a job's files share, and a data file's suffix if it has one."""
    return (path.stem, path.suffix) if path.suffix in _DATA_SUFFIXES else (path.name, "")


def guess_format(output: StrPath) -> str:
    suffix = split_name(Path(output))[1]
    if suffix in (".bin", ".idx"):
        raise ValueError(f"a {suffix} file has several layouts: choose the format raw, llmc or megatron")
    return "datatrove" if suffix == ".ds" else "npy"


class OutputNames:
    """Every name is ``STEM[.val][.SHARD]`` and a suffix."""

    def __init__(self, output: StrPath, format: Format, has_val: bool, has_shards: bool) -> None:
        self._has_val, self._has_shards = has_val, has_shards
        if "://" in os.fspath(output) or os.fspath(output) == "-":
            raise ValueError(f"the output must be a file on a mounted file system; got {os.fspath(output)}")
        if os.path.isdir(output) or os.fspath(output).endswith(("/", os.sep)):
            raise IsADirectoryError(f"{output} is a folder; name a file in it, such as out.npy")
        self.given = os.fspath(output)
        path = Path(os.path.abspath(output))
        self.folder = path.parent
        self.stem, suffix = split_name(path)
        self.suffix = suffix if suffix and not format.index_suffixes else format.suffix
        self.mask_suffix = format.mask_suffix(self.suffix)
        self.manifest = self.folder / (self.stem + MANIFEST_SUFFIX)
        self.work = self.folder / f".{self.stem}.partial"
        self._shard_suffixes = (self.suffix, self.mask_suffix, *format.index_suffixes)

    def name(self, suffix: str, split: str = "train", shard: int | None = None) -> str:
        return (
            self.stem
            + (".val" if split == "val" else "")
            + ("" if shard is None else f".{shard:05}")
            + suffix
        )

    def _match(self, name: str) -> re.Match[str] | None:
        shard = rf"(?P<shard>\.\d{{5,}})?({'|'.join(map(re.escape, self._shard_suffixes))})"
        return re.fullmatch(rf"{re.escape(self.stem)}(?P<val>\.val)?({shard}|{_SIDE_FILES})", name)

    def owns(self, path: str) -> bool:
        """Tell whether a job with this output, under any options, might write the absolute `path`."""
        folder, name = os.path.split(path)
        return name.startswith(self.stem) and folder == str(self.folder) and self._match(name) is not None

    def refuse_streams(self) -> None:
        refuse_streams([self.given, *(self.in_the_way() if self.folder.is_dir() else [])])

    def in_the_way(self) -> list[Path]:
        """List the files that this job might replace."""
        matches = (
            self._match(name) for name in sorted(os.listdir(self.folder)) if name.startswith(self.stem)
        )
        return [
            self.folder / match[0]
            for match in filter(None, matches)
            if (self._has_val or not match["val"]) and (self._has_shards or not match["shard"])
        ]
