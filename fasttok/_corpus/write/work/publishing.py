"""Moving a whole result out of the work folder.

`stage` notes the moves, and from then on any process can carry them out: after a kill, or beside another, as
ranks at a URL may. The manifest goes first and comes back last, so no blend of two outputs looks whole.
"""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from typing import Any

from fasttok._base.threads import run_tasks
from fasttok._corpus.layout.files import load_json, save_json
from fasttok._corpus.layout.location import Location
from fasttok._corpus.layout.manifest import is_file_name, read_manifest
from fasttok._corpus.layout.names import MANIFEST_SUFFIX
from fasttok._corpus.write.work.folder import WorkFolder


def stage(work: WorkFolder, manifest: dict[str, Any], files: dict[str, Location]) -> None:
    """Note that `files` are the whole result."""
    _require_all(work, files)
    staged = work.folder / "manifest.json"
    save_json(staged, manifest)
    inside = work.folder.path + work.folder.separator
    moves = {
        name: location.path.removeprefix(inside)
        for name, location in {**files, work.names.manifest.name: staged}.items()
        if location.path.startswith(inside)
    }
    stale = [name for name in _old_files(work) if name not in files]
    save_json(work.moves_file, {"moves": moves, "stale": stale}, syncs=not work.plan.is_brief)


def _require_all(work: WorkFolder, files: dict[str, Location]) -> None:
    """The ledger says that they were written, but someone may have removed one since."""
    by_folder = defaultdict(list)
    for file in files.values():
        by_folder[file.parent.path].append(file)
    for expected in by_folder.values():
        found = set(expected[0].parent.names())
        if missing := next((file for file in expected if file.name not in found), None):
            raise FileNotFoundError(f"{missing} is gone; to start again, delete {work.folder}")


def _old_files(work: WorkFolder) -> list[str]:
    """List the files of the output that is being replaced, and no other job's of a like name."""
    names = work.names
    if work.plan.is_in_place:  # Then that output was unfinished, and no manifest lists them.
        found = [file.name for file in work.in_the_way()]
        manifests = [name for name in found if name.endswith(MANIFEST_SUFFIX) and name != names.manifest.name]
        others = tuple(name.removesuffix(MANIFEST_SUFFIX) + "." for name in manifests)
        return [name for name in found if not name.startswith(others)]
    try:
        listed = read_manifest(names.manifest)[0].files
    except (FileNotFoundError, ValueError):
        return []
    return [name for name in listed if names.owns((names.folder / name).path)]


def publish(work: WorkFolder) -> None:
    """Carry out the staged moves, and clear the work folder."""
    if (steps := load_json(work.moves_file)) is None:
        return
    moves, stale, manifest = steps["moves"], steps["stale"], work.names.manifest
    for name in (*moves, *moves.values(), *stale):
        if not all(map(is_file_name, name.split(work.folder.separator))):
            raise ValueError(f"{work.moves_file} names {name!r}, outside the output's folder; delete it")
    staged = work.folder / moves.pop(manifest.name)
    if text := _read_if_there(staged):
        if _read_if_there(manifest) != text:
            manifest.remove()
        _move_files(work, list(moves.items()), [name for name in stale if name != manifest.name])
        try:
            staged.move_to(manifest)
        except FileNotFoundError:  # Another rank was quicker, and what we removed may have been its copy.
            manifest.write([text])
        work.names.folder.sync_folder()
    work.clear()


def _read_if_there(file: Location) -> bytes | None:
    with suppress(FileNotFoundError):
        return file.read()
    return None


def _move_files(work: WorkFolder, moves: list[tuple[str, str]], stale: list[str]) -> None:
    folder = work.names.folder

    def move(index: int, _: int) -> None:
        name, staged = moves[index]
        with suppress(FileNotFoundError):  # It has been moved already.
            (work.folder / staged).move_to(folder / name)

    run_tasks(lambda index, _: (folder / stale[index]).remove(), len(stale), folder.n_requests_at_once)
    run_tasks(move, len(moves), folder.n_requests_at_once)
