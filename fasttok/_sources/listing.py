"""The files at a path, glob or URL. One rule lists a local folder and a URL's."""

from __future__ import annotations

import errno
import fnmatch
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from fasttok._base.urls import StorageOptions, file_system, is_web, without_secrets
from fasttok._sources.source import STDIN, Source

Listing = dict[str, Source]  # by the path below a folder, with "/" between its steps

_LITTER = ("_SUCCESS", "Thumbs.db", "desktop.ini", "__MACOSX", "__pycache__", "_metadata", "_common_metadata")
_SPARK_LITTER = re.compile(r"_temporary|_(started|committed)_\d+")  # the first holds the rows of failed tries


def list_files(place: Disk | Url) -> tuple[str, Listing]:
    """Return a folder, or the one above a glob's first wildcard, and the files below it in order."""
    matches = place.matches()
    if list(matches.values()) == [None]:
        top = next(iter(matches)).replace(os.sep, "/").rstrip("/") + "/"
    else:
        top = re.sub(r"(?s)[^/]*[*?\[].*", "", place.pattern.replace(os.sep, "/"))
    listing: Listing = {}
    for match, file in matches.items():
        below = match.replace(os.sep, "/").rstrip("/") + "/" * (file is None)
        below = below.lstrip("/").removeprefix(top.lstrip("/"))
        if file is None:
            files = place.walk(match)
            listing |= {below + name: files[name] for name in sorted(files, key=lambda name: name.split("/"))}
        else:
            listing[below] = file
    return top, listing


def _is_glob(name: str) -> bool:
    return any(char in name for char in "*?[")


def _is_data(step: str) -> bool:
    if step.startswith("_") and _SPARK_LITTER.fullmatch(step):
        return False
    return bool(step) and not step.startswith(".") and step not in _LITTER


def _wanted_matches(pattern: str, matches: Iterable[str], is_folder: Callable[[str], bool]) -> list[str]:
    """Sort a glob's matches, less the hidden files and litter that only a wildcard asked for."""
    steps = pattern.replace(os.sep, "/").split("/")
    spelled = [step for step in steps if not step.startswith(("*", "?", "["))]

    def is_wanted(step: str) -> bool:
        return _is_data(step) or not step or any(fnmatch.fnmatchcase(step, own) for own in spelled)

    kept = sorted({match for match in matches if all(map(is_wanted, match.replace(os.sep, "/").split("/")))})
    # `**` matches a folder and its files too, which must not be read twice.
    return [match for match in kept if not is_folder(match)] if "**" in pattern else kept


class Disk:
    """A local file, folder or glob."""

    def __init__(self, name: str) -> None:
        self.name = self.pattern = name

    def file(self) -> Source | None:
        if self.name == STDIN:
            return Source(STDIN)
        return _describe(self.name) if os.path.exists(self.name) and not os.path.isdir(self.name) else None

    def matches(self) -> dict[str, Source | None]:
        """Map the folder, or each match of the glob, to its file; to None if it is a folder."""
        if os.path.isdir(self.name):
            return {os.path.abspath(self.name): None}
        if not _is_glob(self.name):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.name)
        import glob

        found = _wanted_matches(self.name, glob.glob(self.name, recursive=True), os.path.isdir)
        return {match: None if os.path.isdir(match) else _describe(match) for match in found}

    def walk(self, folder: str) -> Listing:
        return dict(_walk(os.path.abspath(folder), "", ()))


def _walk(folder: str, prefix: str, parents: tuple[str, ...]) -> Iterator[tuple[str, Source]]:
    if (real := os.path.realpath(folder)) not in parents:  # a link may lead back up
        with os.scandir(folder) as found:
            entries = [entry for entry in found if _is_data(entry.name)]
        for entry in entries:
            if entry.is_dir():
                yield from _walk(entry.path, f"{prefix}{entry.name}/", (*parents, real))
            else:  # not `entry.stat`: on Windows a folder's record of its files may be stale
                yield prefix + entry.name, _local(entry.path, os.stat(entry.path))


def _describe(path: str) -> Source:
    return _local(os.path.abspath(path), os.stat(path))


def _local(path: str, status: os.stat_result) -> Source:
    if not stat.S_ISREG(status.st_mode):
        return Source(path)
    return Source(path, status.st_size, str(status.st_mtime_ns))


class Url:
    """A file, folder or glob in an fsspec file system."""

    def __init__(self, url: str, storage_options: StorageOptions) -> None:
        from fasttok._sources import remote, retries

        self.name, self._url, self._remote = without_secrets(url), url, remote
        self._retrying = partial(retries.retrying, url)
        self._system, self.pattern = self._ask(file_system, url, storage_options)

    def _ask(self, call: Callable[..., Any], *args: Any, **options: Any) -> Any:
        return self._retrying(partial(call, *args, **options))

    def file(self) -> Source | None:
        if is_web(self._url):
            return Source.of(self._remote.describe_web_file(self._url, self._system))
        self._system.invalidate_cache()  # fsspec remembers listings for as long as the process lives
        if not self.pattern.strip("/") or (
            _is_glob(self.pattern) and not re.match(r"https?://", self.pattern)
        ):
            return None
        details = self._ask(self._system.info, self.pattern)
        is_marker = details.get("size") == 0 and self._ask(
            self._system.find, self.pattern.rstrip("/") + "/"
        ) not in ([], [self.pattern])
        return (
            None
            if details["type"] == "directory" or is_marker
            else self._source(self._url, self.pattern, details)
        )

    def matches(self) -> dict[str, Source | None]:
        if not _is_glob(self.pattern):
            return {self.pattern: None}
        listed = self._ask(self._system.glob, self.pattern, detail=True)
        folders = {path for path, details in listed.items() if details["type"] == "directory"}
        found = _wanted_matches(
            self.pattern, (path for path in listed if path[-1] != "/"), folders.__contains__
        )
        return {path: None if path in folders else self._listed(path, listed[path]) for path in found}

    def walk(self, folder: str) -> Listing:
        listed = self._ask(self._system.find, folder, detail=True)
        below = {path.lstrip("/").removeprefix(folder.strip("/")).lstrip("/"): path for path in listed}
        # An object store marks a folder with an empty object whose key ends in a slash.
        return {
            name: self._listed(path, listed[path])
            for name, path in below.items()
            if listed[path]["type"] != "directory" and all(map(_is_data, name.split("/")))
        }

    def _listed(self, path: str, details: dict[str, Any]) -> Source:
        """Describe a file of a listing, whose path lacks the host and the other links of a chain."""
        parts = re.fullmatch(r"(?s)(.*?)(\w[\w+.-]*)://([^/]*?)(/.*?)?(::\w[\w+.-]*://.*)?", self._url)
        assert parts is not None
        before, scheme, host, _, after = parts.groups("")
        if not self.pattern.lstrip("/").startswith(host):
            url = f"{scheme}://{host}/{path.lstrip('/')}"
        else:
            url = f"{scheme}://{path}" if before or after else self._system.unstrip_protocol(path)
        return self._source(before + url + after, path, details)

    def _source(self, url: str, path: str, details: dict[str, Any]) -> Source:
        if details.get("islink"):  # a listing gives the link's own size
            details = self._ask(self._system.info, path)
        size, stamp = details.get("size"), self._remote.stamp_of(details)
        has_ranges = size is not None and "::" not in url
        return Source.of(self._remote.Remote(url, self._system, path, size, stamp, has_ranges))
