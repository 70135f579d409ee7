"""Writing a file so that it appears whole or not at all."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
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


@contextmanager
def replace_file(path: StrPath) -> Iterator[BinaryIO]:
    """Open a hidden file beside `path`, and rename it to `path` if the block ends without an error.

    A symbolic link stays, and its target is replaced. A pipe or device is written to directly.
    """
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    partial = os.path.join(folder, f".{name}.{os.urandom(4).hex()}.partial")
    try:
        # The link of an open descriptor may lead to a file that has no name to replace.
        if is_stream(path) or (os.path.exists(path) and not os.path.exists(target)):
            with open(path, "wb") as file:
                yield file
            return
        with open(partial, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    except OSError as error:
        if error.filename in (None, partial) and error.errno is not None:
            raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with suppress(OSError):  # It is gone, or could not be made; either way the first error is the news.
            os.unlink(partial)


def move_file(source: StrPath, path: StrPath) -> None:
    """Rename a finished file to `path`, or to its target if that is a symbolic link."""
    try:
        os.replace(source, os.path.realpath(path))
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        import shutil

        with open(source, "rb") as finished, replace_file(path) as file:  # The link leads to another disk.
            shutil.copyfileobj(finished, file)
        os.unlink(source)
