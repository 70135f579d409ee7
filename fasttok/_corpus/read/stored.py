"""The files of a stored corpus, as they were when it was opened."""

from __future__ import annotations

import mmap
import os
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttok._base.threads import map_in_order
from fasttok._base.wording import counted
from fasttok._corpus.layout.location import Location, Status, status_of
from fasttok._corpus.layout.manifest import read_manifest
from fasttok.errors import InputError

MAX_OPEN_MAPS = 64  # each holds a file descriptor


class StoredFiles:
    """Reads give the bytes of the output whose manifest was read, or an error: a job may run again meanwhile.

    A local file is mapped, and a map outlives its file's replacement. A file at a URL is read by ranges.
    So is a local one with `streams`, for a single pass: mapped pages would count as the process's memory.
    """

    def __init__(self, location: Location, *, streams: bool = False) -> None:
        self.location, self.folder = location, location.parent
        self.is_mapped = not (streams or self.folder.is_remote)
        self._manifest_status = location.status()
        self.manifest, self.text = read_manifest(location)
        self.checksum = zlib.crc32(self.text)
        self._statuses: dict[str, Status] = {}
        self._maps: dict[str, mmap.mmap] = {}

    def pin(self, names: Iterable[str]) -> None:
        """Note which files are the manifest's. A job removes the old manifest before it replaces any."""
        new = [name for name in names if name not in self._statuses]
        n_threads = self.folder.n_requests_at_once
        found = list(map_in_order(lambda name: (self.folder / name).status(), iter(new), n_threads))
        self.require_unchanged()
        self._statuses |= dict(zip(new, found, strict=True))

    def require_unchanged(self) -> None:
        if not self.location.exists() or self.location.status() != self._manifest_status:
            raise self.changed()

    def changed(self) -> InputError:
        return InputError(f"{self.location} was written again after the corpus was opened; open it again")

    def size(self, name: str) -> int:
        if name not in self._statuses:
            self.pin([name])
        return self._statuses[name].size

    def require_size(self, name: str, n_bytes: int) -> None:
        if (size := self.size(name)) != n_bytes:
            raise InputError(
                f"{self.folder / name} has {counted(size, 'byte')}, but the manifest says {n_bytes:,}"
            )

    def read(self, name: str, dtype: Any, offset: int, start: int, end: int) -> NDArray[Any]:
        """Return items of the array that begins at byte `offset` of a file: a view, if that is mapped."""
        width = np.dtype(dtype).itemsize
        first, last = offset + start * width, offset + end * width
        if not offset <= first <= last <= self.size(name):
            raise InputError(
                f"{self.folder / name} is damaged, or its index is; `fasttok verify` checks a corpus"
            )
        if first == last:
            return np.empty(0, dtype)
        if self.is_mapped:
            return np.frombuffer(self._map(name), dtype, end - start, first)
        try:
            items = (self.folder / name).read_array(dtype, end - start, first)
            if (self.folder / name).status() == self._statuses[name]:
                return items
        except OSError:
            self.require_unchanged()
            raise
        raise self.changed()

    def _map(self, name: str) -> mmap.mmap:
        if (mapped := self._maps.get(name)) is None:
            if len(self._maps) >= MAX_OPEN_MAPS:
                self._maps.clear()
            try:
                with open((self.folder / name).path, "rb") as file:
                    if status_of(os.fstat(file.fileno())) != self._statuses[name]:
                        raise self.changed()
                    mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            except FileNotFoundError:
                self.require_unchanged()
                raise
            self._maps[name] = mapped
        return mapped

    def map_early(self, names: list[str]) -> None:
        """Map a few local files now, so that they stay readable if they are replaced."""
        if self.is_mapped and len(names) <= MAX_OPEN_MAPS:
            for name in filter(self.size, names):
                self._map(name)
