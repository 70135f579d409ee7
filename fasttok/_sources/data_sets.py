"""Which of a folder's files hold its rows, and to which split each belongs.

A data set that was downloaded from the hub, or saved by ``datasets``, has other files beside its rows: a
card, licences, state, and caches that repeat the rows. Names here are relative, with ``/`` between folders.
"""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from fasttok._sources.kinds import by_name
from fasttok.errors import InputError

_ALIASES = {"train": "train", "training": "train"}
_ALIASES |= dict.fromkeys(["validation", "valid", "val", "dev"], "validation")
_ALIASES |= dict.fromkeys(["test", "testing", "eval", "evaluation"], "test")
_ANY_ALIAS = re.compile("|".join(_ALIASES))
_SHARD = re.compile(r"(\w+)-\d{5}-of-\d{5}")
_CACHE = re.compile(r"(^|/)cache-[0-9a-f]{16,}(_\d+_of_\d+)?\.arrow$")
_METADATA = re.compile(r"(^|/)(dataset_(infos?|dict)|croissant)\.json$")
_README_OR_LICENCE = re.compile(r"(?i)(^|/)(readme|licen[cs]e)(\.(md|txt))?$")
_PAPERS = re.compile(
    r"(?i)(^|/)(readme|licen[cs]e|citation|changelog|notice|copying|requirements)([._-][a-z]+)?(\.(md|txt))?$"
)
_DATA_SET_KEYS = {"configs", "dataset_info", "task_categories", "size_categories", "pretty_name"}
_DATA_SET_KEYS |= {"annotations_creators", "source_datasets", "task_ids"}
_SHARED_KEYS = {
    "license",
    "license_name",
    "license_link",
    "language",
    "tags",
    "viewer",
}  # a blog has these too
_TEXT = {None, "text"}

Read = Callable[[str], bytes]


class Contents(NamedTuple):
    names: list[str]
    splits: dict[str, str]  # of the files for which the data set itself says so
    remarks: list[str]


def same_split(name: str) -> str:
    return _ALIASES.get(name.lower(), name)


def split_by_name(name: str, *, with_outer: bool = False) -> str | None:
    """Read a split off a file's name or its folders', as the hub does.

    With `with_outer`, the first folder is the user's own, which counts only by its whole name: a folder
    "test_run" may hold any split.
    """
    if not _ANY_ALIAS.search(name.lower()):  # most names, of which a folder may have millions
        return None
    *folders, file = name.split("/")
    outer = folders.pop(0) if with_outer and folders else ""
    if by_name(file)[0] is None:  # test_main.py is no test split
        return None
    if (shard := _SHARD.match(file)) and any(map(_ALIASES.get, shard[1].split("_"))):
        return same_split(shard[1])  # such as train_sft
    for step in (*reversed(folders), file):
        for word in re.split(r"[-._ 0-9]+", step.lower()):
            if word in _ALIASES:
                return _ALIASES[word]
    return _ALIASES.get(outer.lower())


def is_cache(name: str) -> bool:
    """Tell what `Dataset.map` leaves beside a data set's own files."""
    return name.endswith(".arrow") and bool(_CACHE.search(name))


def choose_files(names: list[str], read: Read, *, is_from_hub: bool = False) -> Contents:
    """Return the files of a folder that hold documents. Most folders are no data set, and keep all."""
    names = _without_hub_cache([name for name in names if not is_cache(name)] or names, read)
    names, splits = _without_state(names, read)
    remarks: list[str] = []
    left_out: set[str] = set()
    top = None
    # Sorted by folder, a data set's card comes before any README inside it.
    for folder in sorted(name[:-9] for name in names if name == "README.md" or name.endswith("/README.md")):
        if top is not None and folder.startswith(top):
            continue
        card = read_card(read(f"{folder}README.md"))
        if card is None and (folder or not (is_from_hub or _are_splits(names))):
            continue
        own = [name.removeprefix(folder) for name in names if name.startswith(folder)]
        contents = _by_card(card or {}, own)
        # A card with no data beside it is a document, and a project's README may give a licence too.
        if not contents.names or (folder and contents.remarks and _DATA_SET_KEYS.isdisjoint(card or ())):
            continue
        top = folder
        left_out |= {folder + name for name in set(own) - set(contents.names)}
        splits |= {folder + name: split for name, split in contents.splits.items()}
        remarks += [f"{folder}: {remark}" if folder else remark for remark in contents.remarks]
    names = [name for name in names if name not in left_out]
    if top != "" and any(by_name(name)[0] not in _TEXT for name in names):
        papers = [name for name in names if by_name(name)[0] in _TEXT]
        if all(map(_PAPERS.search, papers)):
            names = [name for name in names if by_name(name)[0] not in _TEXT and not _METADATA.search(name)]
            remarks += _left_out(papers)
    return Contents(names, splits, remarks)


def _are_splits(names: list[str]) -> bool:
    """Tell a data set of text files, such as train.txt and test.txt, whose README has no YAML."""
    stems = {posixpath.basename(name).partition(".")[0] for name in names if not _PAPERS.search(name)}
    return "train" in stems and stems <= _ALIASES.keys()


def _by_card(card: dict[str, Any], names: list[str]) -> Contents:
    names = [name for name in names if not _METADATA.search(name) and not _README_OR_LICENCE.search(name)]
    if contents := _by_configs(card.get("configs"), names):
        return contents
    kinds = {by_name(name)[0] for name in names}
    wanted = kinds - _TEXT or kinds - {None} or kinds
    others = {
        name for name in names if by_name(name)[0] not in wanted or (wanted <= _TEXT and _PAPERS.search(name))
    }
    return Contents([name for name in names if name not in others], {}, _left_out(sorted(others)))


def _without_hub_cache(names: list[str], read: Read) -> list[str]:
    """The hub's cache holds each file as a blob, and as a link in every snapshot. Keep the current one."""
    for ref in [name for name in names if name.endswith("refs/main")]:
        folder = ref.removesuffix("refs/main")
        snapshot = f"{folder}snapshots/{read(ref).decode(errors='replace').strip()}/"
        if any(name.startswith(snapshot) for name in names):
            own = tuple(f"{folder}{step}/" for step in ("blobs", "refs", "snapshots", "trees"))
            names = [name for name in names if name.startswith(snapshot) or not name.startswith(own)]
    return names


def _left_out(names: list[str]) -> list[str]:
    listed = ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
    return [f"left out {listed}, as no part of its data; name a file itself to read it"] if names else []


def _without_state(names: list[str], read: Read) -> tuple[list[str], dict[str, str]]:
    """In each folder that `save_to_disk` wrote, keep the files that its state lists."""
    splits: dict[str, str] = {}
    present = set(names)
    for state in [name for name in names if name == "state.json" or name.endswith("/state.json")]:
        folder = posixpath.dirname(state)
        try:
            own = [
                posixpath.join(folder, file["filename"]) for file in json.loads(read(state))["_data_files"]
            ]
        except (ValueError, LookupError, TypeError):
            continue
        if missing := [name for name in own if name not in present]:
            raise InputError(f"{state} lists {missing[0]}, which is missing; copy or save the data set again")
        present -= {name for name in present if posixpath.dirname(name) == folder} - set(own)
        if folder and posixpath.join(posixpath.dirname(folder), "dataset_dict.json") in names:
            splits |= dict.fromkeys(own, same_split(posixpath.basename(folder)))
    return [name for name in names if name in present], splits


def read_card(readme: bytes) -> dict[str, Any] | None:
    """Return the YAML at the top of a README, if it describes a data set."""
    if top := re.match(rb"(?s)(?:\xef\xbb\xbf)?\s*---\r?\n(.*?)\n---", readme):
        import yaml

        with suppress(yaml.YAMLError, ValueError, RecursionError):
            card = yaml.load(top[1], getattr(yaml, "CSafeLoader", yaml.SafeLoader))
            keys = card.keys() if isinstance(card, dict) else set()
            if keys & _DATA_SET_KEYS or (keys <= _SHARED_KEYS and keys & {"license", "language"}):
                return dict(card)
    return None


def _by_configs(configs: Any, names: list[str]) -> Contents | None:
    """Follow a card's `configs`, of which each is a subset with its splits' files. Subsets may overlap."""
    try:
        defaults = [one for one in configs if one.get("default") or one.get("config_name") == "default"]
        found = {str(one.get("config_name")): _config_files(one, names) for one in configs}
        chosen = {name: files for name, files in found.items() if files}
    except (AttributeError, LookupError, TypeError, re.error):
        return None
    remarks = []
    if defaults and (default := str(defaults[-1].get("config_name"))) in chosen:
        if others := [name for name, files in chosen.items() if files.keys() - chosen[default].keys()]:
            remarks.append(
                f"read the default subset and not {_some(others)}; name a folder or glob for those"
            )
        chosen = {default: chosen[default]}
    elif len(chosen) > 1:
        remarks.append(f"mixed the subsets {_some(list(chosen))}; choose one by its folder or a glob")
    splits = {name: split for files in chosen.values() for name, split in files.items()}
    return Contents([name for name in names if name in splits], splits, remarks) if splits else None


def _some(names: list[str]) -> str:
    return ", ".join(map(repr, names[:5])) + (", ..." if len(names) > 5 else "")


def _config_files(config: dict[str, Any], names: list[str]) -> dict[str, str]:
    """Map the files of one subset to their splits."""
    entries = config.get("data_files") or "**"
    if isinstance(entries, dict):
        entries = [{"split": split, "path": path} for split, path in entries.items()]
    files = {}
    for entry in entries if isinstance(entries, list) else [entries]:
        split, paths = (entry["split"], entry["path"]) if isinstance(entry, dict) else (None, entry)
        for path in paths if isinstance(paths, list) else [paths]:
            pattern = _glob_pattern(posixpath.normpath(posixpath.join(config.get("data_dir") or "", path)))
            for name in filter(pattern.fullmatch, names):
                if path != "**" or (by_name(name)[0] and not name.endswith(".md")):
                    files[name] = same_split(str(split or split_by_name(name) or "train"))
    return files


def _glob_pattern(glob: str) -> re.Pattern[str]:
    wildcards = {
        "**/": "(?:.*/)?",
        "**": ".*",
        "*": "[^/]*",
        "?": "[^/]",
        "[!": "[^",
        "[": "[",
        "]": "]",
        "-": "-",
    }
    return re.compile(
        re.sub(r"\*\*/?|\[!|.", lambda found: wildcards.get(found[0], re.escape(found[0])), glob)
    )
