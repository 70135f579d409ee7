"""Opening URLs through fsspec."""

from __future__ import annotations

import errno
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

from fasttok._base.extras import import_extra
from fasttok._sources.stream import IterableFile


def is_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def file_system(url: str) -> tuple[Any, str]:
    """Return the file system of a URL, and the path in it."""
    fsspec = import_extra("fsspec", "reading a URL")
    if is_web(url):
        import_extra("aiohttp", "reading a web address")
    system, path = fsspec.core.url_to_fs(url)
    return system, path


@contextmanager
def naming_missing(name: str) -> Iterator[None]:
    """Say why a URL was not found. fsspec gives only the URL, with its secrets, whatever went wrong."""
    try:
        yield
    except FileNotFoundError as error:
        cause = error.__cause__
        reason = os.strerror(errno.ENOENT)
        if status := getattr(cause, "status", None):
            reason = f"the server answered with status {status}"
        elif isinstance(cause, OSError) and cause.strerror:
            reason = cause.strerror
        raise FileNotFoundError(errno.ENOENT, reason, name) from None


@contextmanager
def open_url(url: str, name: str) -> Iterator[BinaryIO]:
    """Open a URL; as a pipe, if its server sends only whole files."""
    system, path = file_system(url)
    with naming_missing(name):
        file = system.open(path, "rb")
    with file:
        if not is_web(url) or _can_seek(file):
            yield file
            return
    with system.open(path, "rb", block_size=0) as stream:
        yield io.BufferedReader(IterableFile(iter(partial(stream.read, 1 << 18), b"")))


def _can_seek(file: Any) -> bool:
    """Try it: fsspec calls every web file seekable, and fails at the second block."""
    try:
        if file.size and file.size <= file.blocksize:  # one request fetches it all
            file.read(1)
        file.seek(1)
        file.read(1)
        file.seek(0)
    except ValueError:
        return False
    return True
