"""From the names that the user gave to a list of files."""

from __future__ import annotations

import errno
import os
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from fasttok._base.files import StrPath
from fasttok._base.urls import StorageOptions, is_url
from fasttok._base.wording import counted
from fasttok._sources.blocks import BadFile
from fasttok._sources.data_sets import choose_files, is_cache, read_card, same_split, split_by_name
from fasttok._sources.kinds import by_name
from fasttok._sources.listing import Disk, Url, list_files
from fasttok._sources.source import STDIN
from fasttok._sources.source import Source as Source
from fasttok.errors import InputError

Inputs = StrPath | Iterable[StrPath]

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
    sources, named, others = [], [], set()
    for name in map(os.fspath, names):
        place = Url(name, storage_options) if is_url(name) else Disk(name)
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
            named.append(source)
    if not sources:
        raise _no_such_split("the inputs", str(data_split), others)
    if not named or len(names) == 1:
        return sources
    _warn_of_expanded_glob(named)
    return _without_caches(sources)


def _warn_of_expanded_glob(named: list[Source]) -> None:
    """Named files are read, but a shell's ``*`` may have named a data set's card, or all of its splits."""
    splits = {split_by_name(_last_steps(one.path, 1)) for one in named if "-of-0" in one.path} - {None}
    if len(splits) > 1:
        _warn_of_splits("the list of inputs", splits)
    for one in named:
        if one.path.endswith("README.md") and one.has_ranges and read_card(_read(one)):
            _warn(f"{one.name} is a data set's card, and is read as a document; name its folder instead")


def _warn_of_splits(name: str, splits: Iterable[Any]) -> None:
    listed = ", ".join(map(repr, sorted(splits)))
    _warn(f"{name} holds the splits {listed}, and all are read; choose one with --data-split or a glob")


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


def _expand(place: Disk | Url, is_output: Callable[[str], bool], data_split: str | None) -> list[Source]:
    """Choose among the files of a folder or glob."""
    top, listing = list_files(place)
    listing = {name: file for name, file in listing.items() if not is_output(file.path)}
    _refuse_stored_corpus(place.name, listing.values())
    is_from_hub = bool(_HUB_FOLDER.search(place.name if is_url(place.name) else top))
    try:
        contents = choose_files(list(listing), lambda name: _read(listing[name]), is_from_hub=is_from_hub)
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
            _warn_of_splits(name, splits)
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


def _read(source: Source) -> bytes:
    with source.open() as file:
        return file.read(min(source.size or 0, _MAX_CARD_BYTES))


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
