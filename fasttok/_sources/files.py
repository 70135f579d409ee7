"""From the names that the user gave to a list of files."""

from __future__ import annotations

import errno
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, BinaryIO, NamedTuple

from fasttok._base.files import StrPath
from fasttok.errors import InputError

Inputs = StrPath | Iterable[StrPath]
STDIN = "-"
_LITTER = ("_SUCCESS", "Thumbs.db", "desktop.ini", "__MACOSX", "__pycache__")


class Source(NamedTuple):
    """A file, or an iterable of the caller's."""

    path: str  # absolute, or a URL
    size: int | None = None  # None if it can be read only once
    stamp: str = ""  # changes when the content does
    items: Iterable[Any] | None = None

    @property
    def name(self) -> str:
        """What messages call it."""
        if self.path == STDIN:
            return "standard input"
        if "://" in self.path:
            return _without_secrets(self.path)
        return self.path.removeprefix(os.getcwd() + os.sep)

    def identity(self) -> dict[str, Any]:
        path = _without_secrets(self.path) if "://" in self.path else self.path
        return {"path": path, "size": self.size, "stamp": self.stamp}

    def open(self) -> AbstractContextManager[BinaryIO]:
        if self.path == STDIN:
            return nullcontext(sys.stdin.buffer)
        if "://" in self.path:
            from fasttok._sources.urls import open_url

            return open_url(self.path, self.name)
        return open(self.path, "rb")


def _without_secrets(url: str) -> str:
    """Drop the password and the query, where a signed URL has its signature."""
    scheme, _, rest = url.partition("://")
    host, slash, path = rest.partition("/")
    if scheme.startswith("http"):
        path = path.partition("?")[0]
    return f"{scheme}://{host.rpartition('@')[2] if ':' in host else host}{slash}{path}"


def find_sources(
    inputs: Inputs | None, texts: Iterable[Any] | None, is_output: Callable[[str], bool] = lambda _: False
) -> list[Source]:
    """List the inputs in the order given; the files of a folder or glob are sorted, less `is_output` ones."""
    if texts is None and hasattr(inputs, "column_names"):  # a datasets.Dataset is never a list of paths
        inputs, texts = None, inputs
    if (inputs is None) == (texts is None):
        raise TypeError("give either inputs (paths) or texts (an iterable of strings)")
    if inputs is None:
        if isinstance(texts, str | bytes):
            raise TypeError("texts must be an iterable of strings; put a single text in a list")
        return [Source("texts", items=texts)]
    names = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    if not names:
        raise ValueError("the list of inputs is empty")
    return [source for name in names for source in _expand(os.fspath(name), is_output)]


def _expand(name: str, is_output: Callable[[str], bool]) -> list[Source]:
    if name == STDIN:
        return [Source(STDIN)]
    if "://" in name:
        found = _expand_url(name)
    elif os.path.exists(name) and not os.path.isdir(name):
        if is_output(os.path.abspath(name)):
            raise ValueError(f"{name} is both an input and an output")
        return [_describe(name)]
    else:
        paths = (path for match in _matches(name) for path in _walk(match))
        found = [_describe(path) for path in paths if not is_output(os.path.abspath(path))]
    _refuse_stored_corpus(name, found)
    if not found:
        raise FileNotFoundError(errno.ENOENT, "No input files there", name)
    return found


def _refuse_stored_corpus(name: str, found: list[Source]) -> None:
    """Every layout has a file of bounds. The ids themselves may have no header to be known by."""
    for source in found:
        stem = source.path.removesuffix(".rejects.jsonl")
        is_list_of_rejects = stem != source.path and os.path.exists(f"{stem}.bounds.npy")
        if is_list_of_rejects or source.path.endswith(".bounds.npy"):
            raise InputError(
                f"{name} holds the output of an earlier job ({source.name}); "
                "move that elsewhere, or name the inputs with a glob that leaves it out"
            )


def _matches(name: str) -> list[str]:
    if os.path.isdir(name):
        return [name]
    if not _is_glob(name):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
    import glob

    matches = sorted(set(glob.glob(name, recursive=True)))
    # `**` matches a folder and its files too, which must not be read twice.
    return [match for match in matches if not os.path.isdir(match)] if "**" in name else matches


def _is_glob(name: str) -> bool:
    return any(char in name for char in "*?[")


def _is_data(name: str) -> bool:
    return not name.startswith(".") and name not in _LITTER


def _walk(path: str, parents: tuple[str, ...] = ()) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
    elif (real := os.path.realpath(path)) not in parents:  # a link may lead back up
        for name in sorted(filter(_is_data, os.listdir(path))):
            yield from _walk(os.path.join(path, name), (*parents, real))


def _describe(path: str) -> Source:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        return Source(os.path.abspath(path))
    return Source(os.path.abspath(path), status.st_size, str(status.st_mtime_ns))


def _expand_url(url: str) -> list[Source]:
    from fasttok._sources.urls import file_system, is_web, naming_missing

    system, path = file_system(url)
    if is_web(url) or not (_is_glob(path) or system.isdir(path)):
        with naming_missing(_without_secrets(url)):
            return [_describe_url(url, system.info(path))]
    listed = system.glob(path, detail=True) if _is_glob(path) else system.find(path, detail=True)
    return [
        _describe_url(system.unstrip_protocol(name), details)
        for name, details in sorted(listed.items())
        if details["type"] != "directory" and _is_data(name.rpartition("/")[2])
    ]


def _describe_url(url: str, details: dict[str, Any]) -> Source:
    marks = ("ETag", "etag", "md5Hash", "blob_id", "mtime", "LastModified", "Last-Modified", "created")
    return Source(url, details.get("size"), next((str(details[key]) for key in marks if key in details), ""))
