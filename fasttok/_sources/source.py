"""One input, and opening it so that a change to it is noticed."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from fasttok._base.urls import without_secrets
from fasttok._sources.blocks import changed

if TYPE_CHECKING:
    from fasttok._sources.remote import Remote

STDIN = "-"


class Source(NamedTuple):
    """A file, or an iterable of the caller's."""

    path: str  # absolute, or a URL without its secrets
    size: int | None = None  # None if it can be read only once
    stamp: str = ""  # changes when the content does
    items: Iterable[Any] | None = None
    remote: Remote | None = None

    @staticmethod
    def of(remote: Remote) -> Source:
        return Source(without_secrets(remote.url), remote.size, remote.stamp, remote=remote)

    @property
    def name(self) -> str:
        """What messages call it."""
        return "standard input" if self.path == STDIN else self.path.removeprefix(os.getcwd() + os.sep)

    @property
    def has_ranges(self) -> bool:
        """Whether several readers can each take a range. A file of /proc has content, but no size."""
        return bool(self.size) and (self.remote is None or self.remote.has_ranges)

    def identity(self) -> dict[str, Any]:
        return {"path": self.path, "size": self.size, "stamp": self.stamp}

    def open(self) -> AbstractContextManager[BinaryIO]:
        """Open it. Reading raises BadFile if it is no longer the file that was listed."""
        if self.path == STDIN:
            return nullcontext(sys.stdin.buffer)
        if self.remote is not None:
            return self.remote.open()
        return open(self.path, "rb") if self.size is None else _CheckedFile(self)

    def check(self, status: os.stat_result) -> None:
        """Compare a local file's status with the listed one. After a read, that vouches for its bytes."""
        if status.st_size != self.size or str(status.st_mtime_ns) != self.stamp:
            raise changed()


class _CheckedFile(io.FileIO):
    def __init__(self, source: Source) -> None:
        super().__init__(source.path)
        self._source = source

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        self._source.check(os.fstat(self.fileno()))
        return data
