"""The hidden folder in which a job works, and the steps that move its result into place.

``plan.json`` says which job the folder belongs to; without it the content means nothing.
``done-*/STEP/N`` holds the result of a task that need not run again.
``moves.json`` says that the result is whole, and only has to be renamed.
``bad-input`` says that the job stopped at some, and may go on with the remedy.
"""

from __future__ import annotations

import hashlib
import json
import operator
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from itertools import takewhile, zip_longest
from pathlib import Path, PurePath
from typing import Any

from msgspec import Struct, convert

from fasttok._base.threads import map_in_order
from fasttok._corpus.layout.files import load_json, save_json
from fasttok._corpus.layout.layout import Layout
from fasttok._corpus.layout.location import Location
from fasttok._corpus.layout.manifest import Manifest, read_manifest
from fasttok._corpus.layout.names import OutputNames
from fasttok._corpus.options import JobOptions, RunOptions
from fasttok._corpus.write.first_pass.part import CHECKPOINT, forget_sources
from fasttok._corpus.write.first_pass.units import Unit
from fasttok._corpus.write.work.draft import Draft
from fasttok._corpus.write.work.locks import locked

WORK_VERSION = 2
MIN_KEPT_BYTES = 256 << 20  # fewer are made again in seconds
_BRIEF_BYTES = 128 << 20
ENCODE = "encode"  # the step whose tasks are the units
Job = dict[str, Any]  # the manifest's "output", "tokenizer", "options" and "inputs", and for a mix "mix"


class Plan(Struct):
    """What is settled when a job begins, so that any machine can go on with it."""

    units: list[Unit]
    is_shared: bool  # whether other machines may take some
    is_direct: bool  # whether the units write the result itself, and no second pass follows
    part_shard_tokens: int = 0
    # At a URL a move is a copy, so files get their own names at once if no others have them.
    is_in_place: bool = False
    key: str = ""
    job: Job = {}
    version: int = WORK_VERSION

    @property
    def is_lone(self) -> bool:
        return self.is_direct and not self.is_shared

    @property
    def is_brief(self) -> bool:
        """Whether starting again after a loss of power costs less than syncing these notes would."""
        return self.is_lone and 0 < self.units[0].size < _BRIEF_BYTES


class Ledger:
    """Which tasks of a job are done, and their results. It pickles small, for workers."""

    def __init__(self, folder: Location) -> None:
        self.folder = folder

    def begin(self, step: str) -> None:
        self.folder.make_folder()
        (self.folder / step).make_folder()

    def done(self, step: str) -> set[int]:
        return {int(name) for name in (self.folder / step).names() if name.isdecimal()}

    def note(self, step: str, task: int, result: Any) -> None:
        save_json(self.folder / step / str(task), result)

    def results(self, step: str, tasks: Iterable[int], kind: Any) -> list[Any]:
        def load(task: int) -> Any:
            if (result := load_json(self.folder / step / str(task), kind)) is None:
                raise FileNotFoundError(
                    f"{self.folder / step / str(task)} is missing; "
                    "is the output on storage that all machines share?"
                )
            return result

        return list(map_in_order(load, iter(tasks), self.folder.n_reads_at_once))


class PrivateLedger(Ledger):
    """For a job of one unit that writes its own result: its checkpoint says all that must last."""

    def __init__(self, folder: Location) -> None:
        super().__init__(folder)
        self._results: dict[tuple[str, int], Any] = {}

    def begin(self, step: str) -> None:
        pass

    def note(self, step: str, task: int, result: Any) -> None:
        self._results[step, task] = result

    def results(self, step: str, tasks: Iterable[int], kind: Any) -> list[Any]:
        return [self._results[step, task] for task in tasks]


class WorkFolder:
    plan: Plan

    def __init__(self, names: OutputNames, job: Job) -> None:
        self.names, self.job, self.folder = names, job, names.work
        self._plan, self._moves = self.folder / "plan.json", self.folder / "moves.json"
        self._bad_input = self.folder / "bad-input"

    @property
    def ledger(self) -> Ledger:
        # The key keeps a late worker of another job from being believed.
        return (PrivateLedger if self.plan.is_lone else Ledger)(self.folder / f"done-{self.plan.key}")

    def draft(self, target: Location, runner: str | None = None, *, has_results: bool = True) -> Draft:
        results = self.results_of(target) if has_results else None
        return Draft(target, runner, results, is_recorded=not self.plan.is_lone)

    def part_folder(self, number: int) -> Location:
        return self.folder / f"part-{number:05}"

    def results_of(self, folder: Location) -> Location:
        """Return where the files of the result go, that a task with this folder writes."""
        return self.names.folder if self.plan.is_in_place else folder

    @contextmanager
    def held(self, rank: int | None) -> Iterator[None]:
        """Keep other jobs out; the ranks of one job come in together. A URL has no locks."""
        if self.folder.is_remote:
            yield
            return
        busy = f"another job is writing {self.names.given}"
        with ExitStack() as locks:
            locks.enter_context(self._locked("job", shared=rank is not None, if_taken=busy))
            if rank is not None:
                locks.enter_context(self._locked(f"rank-{rank}", if_taken=f"{busy} as rank {rank}"))
            try:
                yield
            finally:
                if not self._plan.exists():
                    with suppress(OSError), self.alone():
                        if not self._plan.exists():
                            self.clear()  # A late rank may have left something.
                    if os.name == "nt":  # an open file cannot be deleted there
                        locks.close()
                    self._remove_locks()

    def _locked(self, name: str, **options: Any) -> AbstractContextManager[None]:
        return locked(Path(self.folder.path, f"{name}.lock"), **options)

    def alone(self) -> AbstractContextManager[None]:
        """Wait until no other rank is starting or finishing the job."""
        return nullcontext() if self.folder.is_remote else self._locked("step")

    def _remove_locks(self) -> None:
        with suppress(OSError):
            for name in self.folder.names():
                if name.endswith(".lock"):
                    (self.folder / name).remove()
            os.rmdir(self.folder.path)

    def clear(self) -> None:
        """Empty the folder, in an order that leaves no task looking done once its files are gone."""
        last = (self._plan.name, self._moves.name)
        names = [name for name in self.folder.names() if not name.endswith(".lock")]
        for name in sorted(
            names, key=lambda name: (name == last[1], name == last[0], not name.startswith("done-"))
        ):
            (self.folder / name).remove()
        if self.folder.is_remote:
            self.folder.remove()

    def has_progress(self) -> bool:
        def holds_work(folder: Location) -> bool:
            if folder.name.startswith("done-"):
                return any((folder / step).names() for step in folder.names())
            return folder.name.startswith("part-") and (folder / CHECKPOINT).exists()

        return self._plan.exists() and any(holds_work(self.folder / name) for name in self.folder.names())

    def is_worth_keeping(self) -> bool:
        if self.folder.is_remote:
            return self.has_progress()
        n_bytes = 0
        for path in Path(self.folder.path).glob("part-*/*"):
            with suppress(FileNotFoundError):  # a worker may be renaming its part
                n_bytes += path.stat().st_size
        return n_bytes >= MIN_KEPT_BYTES and self.has_progress()

    def note_bad_input(self) -> None:
        self._bad_input.write([])

    def finished(self, *, overwrite: bool) -> Manifest | None:
        """Return the manifest if this very job has ended already. Refuse another's, unless `overwrite`."""
        if not self.names.manifest.exists():
            return None
        try:
            manifest, text = read_manifest(self.names.manifest)
            self._require_same(json.loads(text))
            for name, stored in manifest.files.items():
                if (self.names.folder / name).status().size != stored.size:
                    raise ValueError(f"{name} has changed since it was written; start again with --overwrite")
        except (ValueError, FileNotFoundError):
            if overwrite or self.is_staged:
                return None
            raise
        plan = load_json(self._plan)
        if plan is None or _difference(plan.get("job", plan), self.job) is None:
            self.clear()
        return manifest

    def begin(self, make_plan: Callable[[], Plan], layout: Layout, run: RunOptions) -> None:
        """Start the job, or take it up again."""
        # A rank cannot tell a leftover from the work of another that started first, so it always joins.
        stored = load_json(self._plan) if run.resume or run.rank is not None else None
        if stored is not None:
            self._take_up(stored, make_plan, run)
        is_numbered = bool(layout.shard_tokens or self.job["options"]["shard_per_part"])
        existing = self.names.in_the_way(has_val="val" in layout.splits, is_numbered=is_numbered)
        if not run.overwrite and not (stored and (self.is_staged or self.plan.is_in_place)):
            if stored is None and self.has_progress() and not self.names.manifest.exists():
                raise FileExistsError(
                    f"{self.names.given} is unfinished; pass --resume to go on, or --overwrite to start again"
                )
            if existing:
                name = str(existing[0]) if self.folder.is_remote else os.path.relpath(existing[0].path)
                raise FileExistsError(f"{name} exists; pass --overwrite to replace it")
        if stored is None:
            self.plan = make_plan()
            self.plan.job, self.plan.is_in_place = (
                self.job,
                self.folder.is_remote and not self.names.manifest.exists(),
            )
            self.plan.key = hashlib.sha256(json.dumps([self.job, self.plan.units]).encode()).hexdigest()[:12]
            if run.rank is not None and self.folder.is_remote:  # Another rank may have begun meanwhile.
                self._moves.remove()
            else:
                self.clear()
            self.folder.make_folder()
            save_json(self._plan, self.plan, syncs=not self.plan.is_brief)

    def _take_up(self, stored: dict[str, Any], make_plan: Callable[[], Plan], run: RunOptions) -> None:
        if stored.get("version") != WORK_VERSION:
            raise ValueError(
                f"cannot resume {self.names.given}: another release of fasttok began it, whose checkpoints "
                f"differ; finish it with that release, or delete {self.folder} to start again"
            )
        self.plan = convert(stored, Plan)
        if self._bad_input.exists():
            self._accept_remedy(make_plan, run)
        self._require_same(self.plan.job)
        if run.is_shared and not self.plan.is_shared:
            raise ValueError(f"{self.names.given} was begun on one machine; resume it there")

    def _accept_remedy(self, make_plan: Callable[[], Plan], run: RunOptions) -> None:
        """Let a job that met bad input skip it, or read it anew: what is stored would be the same."""
        old = self.plan.job
        remedied = {**old, "inputs": old["inputs"] if run.is_shared else self.job["inputs"]}
        if self.job["options"]["on_error"] == "skip":
            remedied["options"] = {**old["options"], "on_error": "skip"}
        if remedied == old or _difference(remedied, self.job):
            return
        if remedied["inputs"] != old["inputs"]:
            n_unchanged = len(list(takewhile(bool, map(operator.eq, old["inputs"], remedied["inputs"]))))
            if not self._forget(n_unchanged, make_plan()):
                return
        self.plan.job = remedied
        save_json(self._plan, self.plan)
        self._bad_input.remove()

    def _forget(self, first: int, new: Plan) -> bool:
        """Drop the work on the sources from `first` on. A lone part can only go back to its last source."""
        if not self.plan.is_shared and not new.is_shared and self.plan.is_direct == new.is_direct:
            attempts = [self.folder / name for name in self.folder.names() if name.startswith("part-")]
            if not all(
                forget_sources(folder, first) for folder in attempts if (folder / CHECKPOINT).exists()
            ):
                return False
            if not self.ledger.done(ENCODE):
                self.plan.units = new.units
                return True
        for number, (unit, new_unit) in enumerate(zip_longest(self.plan.units, new.units)):
            if unit != new_unit or unit.end > first or self.plan.is_direct != new.is_direct:
                (self.ledger.folder / ENCODE / str(number)).remove()
                for name in self.folder.names():
                    if name.partition(".")[0] == self.part_folder(number).name:
                        (self.folder / name).remove()
        self.plan.units, self.plan.is_shared, self.plan.is_direct = new.units, new.is_shared, new.is_direct
        return True

    def _require_same(self, stored: Job) -> None:
        if change := _difference(stored, self.job):
            remedy = f"delete {self.folder}" if self._plan.exists() else "pass --overwrite"
            raise ValueError(f"cannot resume {self.names.given}: {change}; to start again, {remedy}")

    def drop_attempts(self) -> None:
        """Remove what killed workers left, once every part is whole."""
        for name in self.folder.names():
            if name.startswith("part-") and "." in name:
                (self.folder / name).remove()

    @property
    def is_staged(self) -> bool:
        return load_json(self._moves) is not None

    @property
    def is_over(self) -> bool:
        """Whether nothing is left to do but to publish, which someone may have done already."""
        return self.is_staged or not self._plan.exists()

    def stage(self, manifest: dict[str, Any], files: dict[str, Location]) -> None:
        """Note that `files` are the whole result."""
        staged = self.folder / "manifest.json"
        save_json(staged, manifest)
        inside = self.folder.path + ("/" if self.folder.is_remote else os.sep)
        moves = {
            name: location.path.removeprefix(inside)
            for name, location in {**files, self.names.manifest.name: staged}.items()
            if location.path.startswith(inside)
        }
        stale = [name for name in self._old_files() if name not in files]
        save_json(self._moves, {"moves": moves, "stale": stale}, syncs=not self.plan.is_brief)

    def _old_files(self) -> list[str]:
        """List the files of the output that is being replaced, and no other job's of a like name."""
        try:
            listed = read_manifest(self.names.manifest)[0].files
        except (FileNotFoundError, ValueError):
            return []
        return [name for name in listed if self.names.owns((self.names.folder / name).path)]

    def publish(self) -> None:
        """Move the result into place, the manifest last. After a kill, running this again completes it."""
        if (steps := load_json(self._moves)) is None:
            return
        moves, folder = steps["moves"], self.names.folder
        for name in (*moves, *moves.values(), *steps["stale"]):
            if PurePath(name).anchor or ".." in PurePath(name).parts:
                raise ValueError(f"{self._moves} names {name!r}, outside the output's folder; delete it")
        if (self.folder / moves[self.names.manifest.name]).exists():
            for name in (self.names.manifest.name, *steps["stale"]):
                (folder / name).remove()
            for name, staged in moves.items():
                if (self.folder / staged).exists():
                    (self.folder / staged).move_to(folder / name)
            folder.sync_folder()
        self.clear()


def _difference(stored: Job, job: Job) -> str | None:
    """Say how a job differs from the one that began the output, which may be of an earlier release."""
    earlier = JobOptions().as_json() | stored["options"]
    for name, value in job["options"].items():
        if earlier[name] != value:
            return f"the option {name} changed from {earlier[name]!r} to {value!r}"
    if stored["output"] != job["output"]:
        return f"the output's name changed from {stored['output']}"
    if any(job["tokenizer"].get(name) != value for name, value in stored["tokenizer"].items()):
        return "the tokenizer changed"
    if stored.get("mix") != job.get("mix"):
        return "the corpora, the weights or the number of tokens changed"
    for old, new in zip(stored["inputs"], job["inputs"], strict=False):
        if old != new:
            is_same_file = old["path"] == new["path"]
            return f"the input {old['path']} changed" if is_same_file else "the list of inputs changed"
    return None if len(stored["inputs"]) == len(job["inputs"]) else "the list of inputs changed"
