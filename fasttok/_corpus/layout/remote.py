"""A file or folder of a corpus at an fsspec URL, where a file can only be written whole."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fasttok._base.files import StrPath
from fasttok._base.urls import StorageOptions, file_system, is_url, without_secrets
from fasttok._core.io.rows import copy_ranges
from fasttok._corpus.layout.location import Buffers, Ints, Location, Status

# A request costs more than this many unwanted bytes between two ranges do.
_MAX_GAP_BYTES = 1 << 20
_REQUEST_BYTES = 32 << 20
_S3_PART_BYTES = 5 << 20


def locate(path: StrPath, storage_options: StorageOptions = None) -> Location:
    text = os.fspath(path).removeprefix("file://")
    if not is_url(text):
        return Location(os.path.abspath(text))
    if "::" in text.partition("://")[0] or text.count("://") > 1:
        raise ValueError(f"a corpus cannot be at a chained URL; got {without_secrets(text)}")
    return RemoteLocation(text.rstrip("/"), storage_options)


class RemoteLocation(Location):
    is_remote = True
    separator = "/"
    n_requests_at_once = 16  # Small ones mostly wait.

    def __init__(self, path: str, storage_options: StorageOptions = None) -> None:
        self.path, self.storage_options = path, storage_options

    def __str__(self) -> str:
        return without_secrets(self.path)

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.path}/{name}", self.storage_options)

    @property
    def parent(self) -> Self:
        return type(self)(self.path.rpartition("/")[0], self.storage_options)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @contextmanager
    def _connected(self) -> Iterator[tuple[Any, str]]:
        """Give the file system, which retries by itself, and our path in it. Its errors become OSErrors."""
        system, path = file_system(self.path, self.storage_options)
        system.invalidate_cache()  # other machines write here too
        try:
            yield system, path
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self)) from None
        except MemoryError:
            raise
        except Exception as error:
            cause = (str(error) or type(error).__name__).replace(self.path, str(self))
            kind = PermissionError if isinstance(error, PermissionError) else ConnectionError
            raise kind(f"{self}: the storage failed: {cause}") from None

    def _details(self) -> dict[str, Any]:
        with self._connected() as (system, path):
            return dict(system.info(path))

    def status(self) -> Status:
        from fasttok._sources.remote import stamp_of

        details = self._details()
        return Status(details["size"], stamp_of(details))

    def exists(self) -> bool:
        with suppress(FileNotFoundError):  # fsspec's own `exists` takes any failure for absence
            return bool(self._details())
        return False

    def is_folder(self) -> bool:
        with suppress(FileNotFoundError):
            return bool(self._details()["type"] == "directory")
        return False

    def names(self) -> list[str]:
        with suppress(FileNotFoundError), self._connected() as (system, path):
            found = {name.rstrip("/") for name in system.ls(path, detail=False)} - {path}
            return sorted(name.rpartition("/")[2] for name in found)
        return []

    def read(self) -> bytes:
        with self._connected() as (system, path):
            return bytes(system.cat_file(path))

    def read_ranges(self, positions: Ints, sizes: Ints, out: NDArray[np.uint8], targets: Ints) -> None:
        """Fetch ranges that lie close together with one request."""
        rows = np.flatnonzero(sizes)
        rows = rows[np.argsort(positions[rows], kind="stable")]
        starts, reach = positions[rows], np.maximum.accumulate(positions[rows] + sizes[rows])
        is_apart = (starts[1:] - reach[:-1] > _MAX_GAP_BYTES) | (np.diff(starts // _REQUEST_BYTES) > 0)
        for group in np.split(rows, np.flatnonzero(is_apart) + 1) if len(rows) else ():
            start, end = int(positions[group[0]]), int((positions[group] + sizes[group]).max())
            with self._connected() as (system, path):
                data = np.frombuffer(system.cat_file(path, start=start, end=end), np.uint8)
            if len(data) != end - start:
                raise OSError(f"{self} gave {len(data):,} bytes from byte {start:,}, not {end - start:,}")
            copy_ranges(data, positions[group] - start, sizes[group], out, targets[group])

    def make_folder(self) -> None:
        with self._connected() as (system, path):
            if not _is_s3(system):  # It has no folders, and would make a bucket of a misspelled name.
                system.makedirs(path, exist_ok=True)

    def write(self, buffers: Buffers, *, syncs: bool = True) -> None:
        data = b"".join(buffers)
        with self._connected() as (system, path):
            system.pipe_file(path, data)

    def upload(self, file: Location) -> None:
        with self._connected() as (system, path):
            system.put_file(file.path, path)

    def concatenate(self, files: Sequence[Self]) -> None:
        """Write `files` end to end. S3 does that by itself, if all but the last have 5 MiB."""
        import tempfile

        with self._connected() as (system, path), tempfile.TemporaryDirectory() as folder:
            paths = [file_system(file.path, self.storage_options)[1] for file in files]
            if _is_s3(system) and all(file.status().size >= _S3_PART_BYTES for file in files[:-1]):
                system.merge(path, paths)
                return
            with open(os.path.join(folder, "whole"), "wb") as whole:
                whole.writelines(map(system.cat_file, paths))
            system.put_file(whole.name, path)

    def sync_folder(self) -> None:
        pass

    def move_to(self, target: Self) -> None:
        with self._connected() as (system, path):
            system.cp_file(path, file_system(target.path, self.storage_options)[1])
            system.rm_file(path)

    def remove(self) -> None:
        with suppress(FileNotFoundError), self._connected() as (system, path):
            if system.info(path)["type"] != "directory":
                system.rm_file(path)
            elif not any(char in path for char in "*?["):
                system.rm(path, recursive=True)
            else:  # `rm` would take the path for a glob
                for file in system.find(path):
                    system.rm_file(file)


def _is_s3(system: Any) -> bool:
    return "s3" in system.protocol
