"""Writing a file so that it appears whole or not at all."""

from __future__ import annotations

import errno
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import BinaryIO

StrPath = str | os.PathLike[str]


def make_folder_for(path: StrPath) -> None:
    """Create the missing folders above `path`. A file in their way is left for the writing to report."""
    with suppress(FileExistsError):
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)


def is_stream(path: StrPath) -> bool:
    """Tell whether `path` is, or links to, a pipe, device or socket, which no file may take the place of."""
    try:
        mode = os.stat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def refuse_streams(paths: Iterable[StrPath]) -> None:
    """Check an output of several files, which are read back by name and so must all be stored."""
    for path in filter(is_stream, paths):
        raise OSError(
            errno.EINVAL, "this is a pipe or a device, and the output needs regular files", os.fspath(path)
        )


def open_output(path: StrPath) -> AbstractContextManager[BinaryIO]:
    """Open an output of one file. A symbolic link stays, and a pipe or device is written to directly.

    The hub's cache is never written to: a link into it is replaced, and a file of it is refused.
    """
    refuse_hub_cache(os.path.dirname(path), path)
    target = os.path.realpath(path)
    # The link of an open descriptor may lead to a file that has no name to replace.
    if is_stream(path) or (os.path.exists(path) and not os.path.exists(target)):
        return _write_through(path)
    return replace_file(target if os.path.islink(path) and not _leads_into_hub_cache(path) else path)


def refuse_hub_cache(folder: StrPath, output: StrPath) -> None:
    """Check an output's folder. What is written in the cache would load as the hub's model, for everyone."""
    if _is_in_hub_cache(folder):
        raise PermissionError(errno.EACCES, "this is in the hub's cache; save elsewhere", os.fspath(output))


def _is_in_hub_cache(folder: StrPath) -> bool:
    path = os.path.realpath(folder).replace(os.sep, "/")
    if re.search(r"/(models|datasets|spaces)--[^/]+/(snapshots|blobs)(/|$)", path):
        return True
    shared_store = re.fullmatch(r"(.*)/blobs/[0-9a-f]{2}", path)  # Newer versions keep large files there.
    return bool(shared_store and any(name.startswith("models--") for name in os.listdir(shared_store[1])))


def _leads_into_hub_cache(path: StrPath) -> bool:
    """Follow a link step by step, since the cache's own links may lead on to a store outside it."""
    while os.path.islink(path):
        path = os.path.join(os.path.dirname(path), os.readlink(path))
        if _is_in_hub_cache(os.path.dirname(path)):
            return True
    return False


@contextmanager
def _write_through(path: StrPath) -> Iterator[BinaryIO]:
    with naming(path), open(path, "wb") as file:
        yield file


@contextmanager
def replace_file(path: StrPath, *, syncs: bool = True) -> Iterator[BinaryIO]:
    """Open a hidden file beside `path`, and rename it to `path` if the block ends without an error.

    A symbolic link is itself replaced: in a folder, it may lead into a store that others share, such as
    the hub's cache.
    """
    folder, name = os.path.split(os.fspath(path).rstrip(os.sep))
    partial = os.path.join(folder, f".{name}.{os.urandom(4).hex()}.partial")
    try:
        with naming(path, partial):
            with open(partial, "xb") as file:
                yield file
                if syncs:
                    file.flush()
                    os.fsync(file.fileno())
            os.replace(partial, path)
    finally:
        with suppress(OSError):  # It is gone, or could not be made; either way the first error is the news.
            os.unlink(partial)


@contextmanager
def naming(path: StrPath, stand_in: StrPath | None = None) -> Iterator[None]:
    """Make a system error name `path`, if it names no file or a name that begins with `stand_in`."""
    try:
        yield
    except OSError as error:
        is_hidden = stand_in is not None and str(error.filename).startswith(os.fspath(stand_in))
        if error.errno is not None and (error.filename is None or is_hidden):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
