"""The hidden folder in which a job works.

``plan.json`` says which job the folder belongs to; without it the content means nothing.
``done-*`` is the ledger, and ``part-*`` are the parts. An attempt at one has its runner's name after a dot.
``bad-input`` says that the job stopped at some, and may go on with a remedy.
``moves.json`` says that the result is whole, and only has to be moved into place.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress

from fasttok._corpus.layout.files import load_json
from fasttok._corpus.layout.location import Location
from fasttok._corpus.layout.names import OutputNames
from fasttok._corpus.write.draft import Draft
from fasttok._corpus.write.first_pass.part import CHECKPOINT
from fasttok._corpus.write.work.ledger import Ledger, PrivateLedger
from fasttok._corpus.write.work.locks import locked
from fasttok._corpus.write.work.plan import Job, Plan

MIN_KEPT_BYTES = 256 << 20  # fewer are made again in seconds
_LEDGER, _PART, _LOCK = "done-", "part-", ".lock"


class WorkFolder:
    plan: Plan  # once the job has begun

    def __init__(self, names: OutputNames, job: Job, *, has_val: bool) -> None:
        self.names, self.job, self.folder, self._has_val = names, job, names.work, has_val
        self.plan_file = self.folder / "plan.json"
        self.bad_input_file = self.folder / "bad-input"
        self.moves_file = self.folder / "moves.json"

    @property
    def ledger(self) -> Ledger:
        # The key keeps a late worker of another job from being believed.
        return (PrivateLedger if self.plan.is_lone else Ledger)(self.folder / (_LEDGER + self.plan.key))

    def part_folder(self, number: int) -> Location:
        return self.folder / f"{_PART}{number:05}"

    def parts(self) -> list[Location]:
        """List the parts, and the attempts at them."""
        return [self.folder / name for name in self.folder.names() if name.startswith(_PART)]

    def draft(self, target: Location, runner: str | None = None, *, has_results: bool = True) -> Draft:
        results = self.results_of(target) if has_results else None
        return Draft(target, runner, results, is_recorded=not self.plan.is_lone)

    def results_of(self, folder: Location) -> Location:
        """Return where a task with this folder puts the files that belong to the result."""
        return self.names.folder if self.plan.is_in_place else folder

    def in_the_way(self) -> list[Location]:
        """List the files beside the work folder that this job might replace."""
        options = self.job["options"]
        is_numbered = bool(options["shard_tokens"] or options["shard_per_part"])
        return self.names.in_the_way(has_val=self._has_val, is_numbered=is_numbered)

    @property
    def is_staged(self) -> bool:
        return load_json(self.moves_file) is not None

    @property
    def is_over(self) -> bool:
        """Whether nothing is left to do but to publish, which someone may have done already."""
        return self.is_staged or not self.plan_file.exists()

    def has_progress(self) -> bool:
        ledgers = [self.folder / name for name in self.folder.names() if name.startswith(_LEDGER)]
        return self.plan_file.exists() and (
            any((ledger / step).names() for ledger in ledgers for step in ledger.names())
            or any((part / CHECKPOINT).exists() for part in self.parts())
        )

    def is_worth_keeping(self) -> bool:
        if self.folder.is_remote:
            return self.has_progress()
        n_bytes = 0
        for part in self.parts():
            with suppress(FileNotFoundError):  # A worker may be renaming its part.
                n_bytes += sum((part / name).status().size for name in part.names())
        return n_bytes >= MIN_KEPT_BYTES and self.has_progress()

    def drop_attempts(self) -> None:
        """Remove what killed workers left, once every part is whole."""
        for part in self.parts():
            if "." in part.name:
                part.remove()

    def clear(self) -> None:
        """Empty the folder, in an order that leaves no task looking done once its files are gone."""
        turns = {self.plan_file.name: 2, self.moves_file.name: 3}
        names = [name for name in self.folder.names() if not name.endswith(_LOCK)]
        for name in sorted(names, key=lambda name: 0 if name.startswith(_LEDGER) else turns.get(name, 1)):
            (self.folder / name).remove()
        if self.folder.is_remote:
            self.folder.remove()

    @contextmanager
    def held(self, rank: int | None) -> Iterator[None]:
        """Keep other jobs out; the ranks of one job come in together. The last to leave tidies up."""
        if self.folder.is_remote:  # A URL has no locks.
            yield
            if rank is not None:
                self._clear_if_ended()
            return
        busy = f"another job is writing {self.names.given}"
        with ExitStack() as locks:
            locks.enter_context(locked(self._lock("job"), shared=rank is not None, if_taken=busy))
            if rank is not None:
                locks.enter_context(locked(self._lock(f"rank-{rank}"), if_taken=f"{busy} as rank {rank}"))
            try:
                yield
            finally:
                if not self.plan_file.exists():
                    self._clear_if_ended()
                    if os.name == "nt":  # An open file cannot be deleted there.
                        locks.close()
                    self._remove_locks()

    def alone(self) -> AbstractContextManager[None]:
        """Wait until no other rank is starting or finishing the job."""
        return nullcontext() if self.folder.is_remote else locked(self._lock("step"))

    def _lock(self, name: str) -> str:
        return (self.folder / (name + _LOCK)).path

    def _clear_if_ended(self) -> None:
        """Remove what this rank wrote after another had ended the job."""
        with suppress(OSError), self.alone():
            if not self.plan_file.exists():
                self.clear()

    def _remove_locks(self) -> None:
        with suppress(OSError):
            for name in self.folder.names():
                if name.endswith(_LOCK):
                    (self.folder / name).remove()
            os.rmdir(self.folder.path)
