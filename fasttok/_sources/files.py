"""From the names that the user gave to a list of files. One rule lists a local folder and a URL's."""

from __future__ import annotations

import errno
import fnmatch
import os
import re
import stat
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from fasttok._base.files import StrPath
from fasttok._base.urls import StorageOptions, file_system, is_url, is_web, without_secrets
from fasttok._base.wording import counted
from fasttok._sources.blocks import BadFile
from fasttok._sources.data_sets import choose_files, is_cache, same_split, split_by_name
from fasttok._sources.kinds import by_name
from fasttok._sources.source import STDIN
from fasttok._sources.source import Source as Source
from fasttok.errors import InputError

Inputs = StrPath | Iterable[StrPath]
Listing = dict[str, Source]  # by the path below a folder, with "/" between its steps

_LITTER = ("_SUCCESS", "Thumbs.db", "desktop.ini", "__MACOSX", "__pycache__", "_metadata", "_common_metadata")
_SPARK_LITTER = re.compile(r"_temporary|_(started|committed)_\d+")  # the first holds the rows of failed tries
_HUB_FOLDER = re.compile(r"^hf://datasets/|/datasets--[^/]+/snapshots/\w+/?$")
_MAX_CARD_BYTES = 16 << 20


def find_sources(
    inputs: Inputs | list[Source] | None,
    texts: Iterable[Any] | None,
    is_output: Callable[[str], bool] = lambda _: False,
    *,
    data_split: str | None = None,
    storage_options: StorageOptions = None,
) -> list[Source]:
    """List the inputs in the order given; the files of a folder or glob are sorted, less `is_output` ones."""
    if texts is None and hasattr(inputs, "column_names"):  # a table is never a list of paths
        inputs, texts = None, inputs
    if (inputs is None) == (texts is None):
        raise TypeError("give either inputs (paths) or texts (an iterable of strings)")
    if data_split is not None and (not isinstance(data_split, str) or not data_split):
        raise ValueError(f"data_split must be a name; got {data_split!r}")
    if inputs is None:
        return [Source("texts", items=_split_of_texts(texts, data_split))]
    names: list[Any] = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    if not names:
        raise ValueError("the list of inputs is empty")
    if isinstance(names[0], Source):  # found already
        return names
    sources, others = [], set()
    for name in map(os.fspath, names):
        place = _Url(name, storage_options) if is_url(name) else _Disk(name)
        if (source := place.file()) is None:
            sources += _expand(place, is_output, data_split)
        elif source.path != STDIN and is_output(source.path):
            raise ValueError(f"{place.name} is both an input and an output")
        # The shell may have expanded a glob, so a named file of another split is left out too.
        elif data_split and (split := split_by_name(_last_steps(source.path, 2), with_outer=True)) not in (
            None,
            same_split(data_split),
        ):
            others.add(str(split))
        else:
            sources.append(source)
    if not sources:
        raise _no_such_split("the inputs", str(data_split), others)
    return _without_caches(sources)


def _without_caches(sources: list[Source]) -> list[Source]:
    """Drop the caches that a shell's ``*.arrow`` names along with the files whose rows they repeat."""
    caches = [source for source in sources if is_cache(source.path.replace(os.sep, "/"))]
    if not caches:
        return sources
    paths = {source.path for source in caches}
    folders = {os.path.dirname(source.path) for source in sources if source.path not in paths}
    if repeats := {path for path in paths if os.path.dirname(path) in folders}:
        _warn(f"left out {counted(len(repeats), 'cache file')} of `datasets`, such as {min(repeats)}")
    return [source for source in sources if source.path not in repeats]


def _split_of_texts(texts: Any, data_split: str | None) -> Any:
    if isinstance(texts, str | bytes):
        raise TypeError("texts must be an iterable of strings; put a single text in a list")
    if data_split is None:
        return texts
    if not isinstance(texts, dict) or data_split not in texts:  # a DatasetDict
        raise _no_such_split("texts", data_split, texts if isinstance(texts, dict) else ())
    return texts[data_split]


def _no_such_split(name: str, wanted: str, splits: Iterable[str]) -> InputError:
    listed = ", ".join(map(repr, sorted(splits)))
    return InputError(f"there is no split {wanted!r} in {name}" + (listed and f"; the splits are {listed}"))


def _last_steps(path: str, n_steps: int) -> str:
    return "/".join(path.partition("::")[0].replace(os.sep, "/").rstrip("/").split("/")[-n_steps:])


def _expand(place: _Disk | _Url, is_output: Callable[[str], bool], data_split: str | None) -> list[Source]:
    """Choose among the files of a folder or glob."""
    top, listing = _list(place)
    listing = {name: file for name, file in listing.items() if not is_output(file.path)}
    _refuse_stored_corpus(place.name, listing.values())
    is_from_hub = bool(_HUB_FOLDER.search(place.name if is_url(place.name) else top))
    try:
        contents = choose_files(list(listing), partial(_read, listing), is_from_hub=is_from_hub)
    except (InputError, BadFile) as error:
        raise InputError(f"{place.name}: {error}") from None
    for remark in contents.remarks:
        _warn(f"{place.name}: {remark}")
    if not contents.names:
        raise FileNotFoundError(errno.ENOENT, "No input files there", place.name)
    outer = _last_steps(top, 1) if data_split else ""
    found = [
        (listing[name], contents.splits.get(name) or split_by_name(f"{outer}/{name}", with_outer=True))
        for name in contents.names
    ]
    sources = _choose_split(place.name, found, data_split)
    _warn_of_mixed_kinds(place.name, sources)
    return sources


def _list(place: _Disk | _Url) -> tuple[str, Listing]:
    """Return a folder, or the one above a glob's first wildcard, and the files below it in order."""
    matches = place.matches()
    if list(matches.values()) == [None]:
        top = next(iter(matches)).replace(os.sep, "/").rstrip("/") + "/"
    else:
        top = re.sub(r"(?s)[^/]*[*?\[].*", "", place.pattern.replace(os.sep, "/"))
    listing = {}
    for match, file in matches.items():
        below = match.replace(os.sep, "/").rstrip("/") + "/" * (file is None)
        below = below.lstrip("/").removeprefix(top.lstrip("/"))
        if file is None:
            files = place.walk(match)
            listing |= {below + name: files[name] for name in sorted(files, key=lambda name: name.split("/"))}
        else:
            listing[below] = file
    return top, listing


def _warn_of_mixed_kinds(name: str, sources: list[Source]) -> None:
    kinds = [by_name(source.path)[0] or "text" for source in sources]
    if len(counts := Counter(kinds).most_common()) > 1:
        listed = ", ".join(counted(count, f"{kind} file") for kind, count in counts)
        rarest = sources[kinds.index(counts[-1][0])]
        _warn(f"{name} holds several kinds of file, and all are read: {listed} (such as {rarest.name})")


def _choose_split(name: str, found: list[tuple[Source, str | None]], wanted: str | None) -> list[Source]:
    splits = {split for _, split in found if split is not None}
    if wanted is None:
        if len(splits) > 1:
            listed = ", ".join(map(repr, sorted(splits)))
            _warn(
                f"{name} holds the splits {listed}, and all are read; choose one with --data-split or a glob"
            )
        return [source for source, _ in found]
    # As on the hub, a data set that names no split is all for training.
    chosen = [one for one, split in found if (split if splits else "train") == same_split(wanted)]
    chosen = chosen or [one for one, _ in found if _is_named(one.path, wanted)]
    if not chosen:
        raise _no_such_split(name, wanted, splits)
    if n_other := sum(split is None for _, split in found) * (same_split(wanted) in splits):
        _warn(f"{name}: left out {counted(n_other, 'file')} of no split")
    return chosen


def _is_named(path: str, split: str) -> bool:
    """Tell whether a file or its folder is named after a split that is none of the usual three."""
    return bool(re.search(rf"(^|/){re.escape(split)}[-./]", _last_steps(path, 2)))


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=4)


def _read(listing: Listing, name: str) -> bytes:
    with listing[name].open() as file:
        return file.read(min(listing[name].size or 0, _MAX_CARD_BYTES))


def _refuse_stored_corpus(name: str, found: Iterable[Source]) -> None:
    """Every layout has a file of bounds. The ids themselves may have no header to be known by."""
    for source in found:
        stem = source.path.removesuffix(".rejects.jsonl")
        is_list_of_rejects = stem != source.path and os.path.exists(f"{stem}.bounds.npy")
        if is_list_of_rejects or source.path.endswith(".bounds.npy"):
            raise InputError(
                f"{name} holds the output of an earlier job ({source.name}); "
                "move that elsewhere, or name the inputs with a glob that leaves it out"
            )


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


class _Disk:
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


class _Url:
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
