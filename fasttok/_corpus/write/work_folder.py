"""The hidden folder in which a job works, and the steps that move its result into place.

``plan.json`` says which job the folder belongs to; without it the content means nothing.
``moves.json`` says that the result is whole, and only has to be renamed.
``bad-input`` says that the job stopped at some, and may go on with the remedy.
"""

from __future__ import annotations

import operator
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from fasttok._corpus.layout.files import load_json, save_json, sync_folder
from fasttok._corpus.layout.manifest import VERSION, Manifest, read_manifest
from fasttok._corpus.layout.names import OutputNames
from fasttok._corpus.write.locks import locked
from fasttok._corpus.write.part import CHECKPOINT, IDS, forget_last_source

MIN_KEPT_BYTES = 256 << 20  # of ids; fewer are made again in seconds
Job = dict[str, Any]  # the manifest's "output", "tokenizer", "options" and "inputs"


class WorkFolder:
    def __init__(self, names: OutputNames, job: Job) -> None:
        self.names = names
        self.job = job
        self.folder = names.work
        self._plan = self.folder / "plan.json"
        self._moves = self.folder / "moves.json"
        self._bad_input = self.folder / "bad-input"

    def part_folder(self, number: int) -> Path:
        return self.folder / f"part-{number:05}"

    @contextmanager
    def held(self, rank: int | None) -> Iterator[None]:
        """Keep other jobs out; the ranks of one job come in together."""
        busy = f"another job is writing {self.names.given}"
        with ExitStack() as locks:
            locks.enter_context(locked(self.folder / "job.lock", shared=rank is not None, if_taken=busy))
            if rank is not None:
                locks.enter_context(
                    locked(self.folder / f"rank-{rank}.lock", if_taken=f"{busy} as rank {rank}")
                )
            try:
                yield
            finally:
                if not self._plan.exists():
                    if os.name == "nt":  # an open file cannot be deleted there
                        locks.close()
                    self._remove_locks()

    def alone(self) -> AbstractContextManager[None]:
        """Wait until no other rank is starting or finishing the job."""
        return locked(self.folder / "step.lock")

    def _remove_locks(self) -> None:
        with suppress(OSError):
            for name in os.listdir(self.folder):
                if name.endswith(".lock"):
                    (self.folder / name).unlink(missing_ok=True)
            self.folder.rmdir()

    def clear(self) -> None:
        self._plan.unlink(missing_ok=True)
        for entry in list(os.scandir(self.folder)):
            if entry.is_dir(follow_symlinks=False):
                shutil.rmtree(entry, ignore_errors=True)
            elif not entry.name.endswith(".lock"):
                os.unlink(entry)

    def has_progress(self) -> bool:
        return self._plan.exists() and any(
            (self.folder / name / CHECKPOINT).exists() for name in os.listdir(self.folder)
        )

    def is_worth_keeping(self) -> bool:
        n_bytes = 0
        for path in self.folder.glob(f"part-*/{IDS}"):
            with suppress(FileNotFoundError):  # a worker may be renaming its part
                n_bytes += path.stat().st_size
        return n_bytes >= MIN_KEPT_BYTES and self.has_progress()

    def note_bad_input(self) -> None:
        self._bad_input.touch()

    def _accept_remedy(self, plan: Job) -> Job:
        """Let a job that met bad input skip it, or read it anew: what is stored would be the same."""
        new = plan
        if self.job["options"]["on_error"] == "skip":
            new = {**new, "options": {**new["options"], "on_error": "skip"}}
        old_inputs, inputs = plan["inputs"], self.job["inputs"]
        mended = {**new, "inputs": inputs}
        # The units of a shared job are cut by the sizes of all inputs.
        if old_inputs != inputs and not plan["is_shared"] and _difference(mended, self.job) is None:
            n_unchanged = len(list(takewhile(bool, map(operator.eq, old_inputs, inputs))))
            if forget_last_source(self.part_folder(0), n_unchanged):
                new = mended
        if new == plan or _difference(new, self.job):
            return plan
        save_json(self._plan, new)
        self._bad_input.unlink()
        return new

    def finished(self, *, overwrite: bool) -> Manifest | None:
        """Return the manifest if this very job has ended already. Refuse another's, unless `overwrite`."""
        if not self.names.manifest.exists():
            return None
        try:
            manifest = read_manifest(self.names.manifest)
            self._require_same(manifest)
            for name, stored in manifest["files"].items():
                if (self.names.folder / name).stat().st_size != stored["size"]:
                    raise ValueError(f"{name} has changed since it was written; start again with --overwrite")
        except (ValueError, FileNotFoundError):
            if overwrite or self._moves.exists():
                return None
            raise
        plan = load_json(self._plan)
        if plan is None or _difference(plan, self.job) is None:
            self.clear()
        return manifest

    def begin(self, *, is_shared: bool, resume: bool, overwrite: bool) -> bool:
        """Start the job or take it up again, and return whether it is cut into units."""
        plan = load_json(self._plan) if resume else None
        if plan is not None:
            if self._bad_input.exists():
                plan = self._accept_remedy(plan)
            self._require_same(plan)
            if is_shared and not plan["is_shared"]:
                raise ValueError(f"{self.names.given} was begun on one machine; resume it there")
        if not overwrite and not (plan and self._moves.exists()):
            if existing := self.names.in_the_way():
                raise FileExistsError(
                    f"{os.path.relpath(existing[0])} exists; pass --overwrite to replace it"
                )
            if plan is None and self.has_progress():
                raise FileExistsError(
                    f"{self.names.given} is unfinished; pass --resume to go on, or --overwrite to start again"
                )
        if plan is not None:
            return bool(plan["is_shared"])
        self.clear()
        save_json(self._plan, {"version": VERSION, "is_shared": is_shared, **self.job})
        return is_shared

    def _require_same(self, stored: dict[str, Any]) -> None:
        if change := _difference(stored, self.job):
            remedy = f"delete {self.folder}" if self._plan.exists() else "pass --overwrite"
            raise ValueError(f"cannot resume {self.names.given}: {change}; to start again, {remedy}")

    def report_done(self, rank: int, world_size: int) -> bool:
        """Note that a rank has done its share, and return whether all have."""
        ranks = self.folder / f"ranks-of-{world_size}"
        ranks.mkdir(exist_ok=True)
        (ranks / str(rank)).touch()
        return len(os.listdir(ranks)) == world_size

    @property
    def is_staged(self) -> bool:
        return self._moves.exists()

    def stage(self, manifest: Manifest, files: dict[str, Path]) -> None:
        """Note that `files`, in this folder, are the whole result."""
        staged = self.folder / "manifest.json"
        save_json(staged, manifest)
        moves = {name: str(path.relative_to(self.folder)) for name, path in files.items()}
        moves[self.names.manifest.name] = staged.name
        save_json(
            self._moves, {"moves": moves, "stale": [name for name in self._old_files() if name not in moves]}
        )

    def _old_files(self) -> list[str]:
        """List the files of the output that is being replaced, and no other job's of a like name."""
        try:
            listed = read_manifest(self.names.manifest)["files"]
        except (OSError, ValueError):
            return []
        return [name for name in listed if self.names.owns(str(self.names.folder / name))]

    def publish(self) -> None:
        """Move the result into place. After a kill, running this again completes it."""
        steps = load_json(self._moves)
        moves = steps["moves"]
        for name in (*moves, *moves.values(), *steps["stale"]):
            if Path(name).anchor or ".." in Path(name).parts:
                raise ValueError(f"{self._moves} names {name!r}, outside the output's folder; delete it")
        if (self.folder / moves[self.names.manifest.name]).exists():
            for name in (self.names.manifest.name, *steps["stale"]):
                (self.names.folder / name).unlink(missing_ok=True)
            for name, staged in moves.items():
                if (self.folder / staged).exists():
                    (self.folder / staged).replace(self.names.folder / name)
            sync_folder(self.names.folder)
        self.clear()


def _difference(stored: dict[str, Any], job: Job) -> str | None:
    """Say how a job differs from the one that began the output."""
    if stored["version"] != VERSION:
        return "another release of fasttok began it"
    for name, value in job["options"].items():
        if stored["options"].get(name) != value:
            return f"the option {name} changed from {stored['options'].get(name)!r} to {value!r}"
    if stored["output"] != job["output"]:
        return f"the output's name changed from {stored['output']}"
    if stored["tokenizer"] != job["tokenizer"]:
        return "the tokenizer changed"
    for old, new in zip(stored["inputs"], job["inputs"], strict=False):
        if old != new:
            return (
                f"the input {old['path']} changed"
                if old["path"] == new["path"]
                else "the list of inputs changed"
            )
    return None if len(stored["inputs"]) == len(job["inputs"]) else "the list of inputs changed"
