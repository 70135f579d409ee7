"""A job as steps of tasks, and the crew that runs them on this process's threads.

A task gives the same bytes wherever and however often it runs, and notes its result in the ledger. So a crew
only decides who runs what, and a job that one crew began another can finish.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from fasttok._base.progress import progress_bar
from fasttok._base.threads import count_threads, run_tasks
from fasttok._corpus.options import RunOptions
from fasttok._corpus.write.work.folder import WorkFolder
from fasttok._corpus.write.work.ledger import ENCODE, Ledger

Advance = Callable[[int], object]
_N_WAITING_THREADS = 3  # beyond the cores, unless the user chose: a task spends half its time on storage
_MEMORY_BYTES = 12 << 30  # for the tasks that one process runs at once


class Step(NamedTuple):
    name: str
    sizes: Sequence[int]  # of each task, for the bar
    run: Callable[[int], Any]  # picklable; it returns something that JSON can hold
    result_type: Any
    n_task_bytes: int = 1  # the memory that a task takes
    # Tasks are begun in order, and at most so many past the first one that is not done.
    n_ahead: int = 1 << 62
    # Called where the job was started, with a number of tasks from the first on that are all done.
    free: Callable[[int], None] | None = None
    is_planning: bool = False  # It runs where the job was started.


class Encoding(Protocol):
    """The first step, whose tasks share one process's threads."""

    sizes: Sequence[int]

    def run(self, numbers: Sequence[int], runner: str | None, n_threads: int, advance: Advance) -> None:
        """Run tasks here. A `runner` with a name goes on from its own checkpoints."""

    def only(self, number: int) -> Callable[[Any, int], None]:
        """Return one task, to be called on another machine with what `shared` gave and a thread count."""

    def shared(self) -> Any:
        """Return what all tasks need, to be sent to each machine once."""


class NotOurs(Exception):
    """Other ranks finish the job."""


class Frontier:
    """Counts the tasks from the first on that are all done."""

    def __init__(self, step: Step, ledger: Ledger, done: set[int]) -> None:
        self._step, self._ledger, self._done, self.n_done = step, ledger, done, 0
        self.add()

    def add(self, *tasks: int) -> None:
        self._done.update(tasks)
        before = self.n_done
        while self.n_done in self._done:
            self.n_done += 1
        if self._step.free and self.n_done > before:
            (self._ledger.folder / self._step.name).sync_folder()
            self._step.free(self.n_done)

    def allows(self, task: int) -> bool:
        return task < self.n_done + self._step.n_ahead


class Crew:
    def __init__(self, work: WorkFolder, run: RunOptions) -> None:
        self.work, self.options, self.ledger = work, run, work.ledger
        self.n_threads = count_threads(run.threads)
        self.share: Sequence[int] = ()  # the units that this process answers for

    def encode(self, encoding: Encoding) -> None:
        self.ledger.begin(ENCODE)
        done = self.ledger.done(ENCODE)
        pending = [number for number in self._choose_units(encoding.sizes) if number not in done]
        total = sum(encoding.sizes[number] for number in pending)
        with progress_bar(self.options.progress, "encoding", total or None) as advance:
            self._encode(encoding, pending, advance)

    def _choose_units(self, sizes: Sequence[int]) -> Sequence[int]:
        return range(len(sizes))

    def _encode(self, encoding: Encoding, numbers: list[int], advance: Advance) -> None:
        encoding.run(numbers, "here", self.n_threads, advance)

    def assemble(self, *, has_much_left: bool) -> None:
        """Return once every unit is encoded, or raise NotOurs."""

    def run(self, step: Step) -> list[Any]:
        """Do what is left of a step, and return the results of all its tasks."""
        self.ledger.begin(step.name)
        done = self.ledger.done(step.name)
        pending = [task for task in range(len(step.sizes)) if task not in done]
        total = sum(step.sizes[task] for task in pending)
        with progress_bar(self.options.progress if total else False, step.name, total, " ids") as advance:
            self._run(step, pending, Frontier(step, self.ledger, done), advance)
        return self.ledger.results(step.name, range(len(step.sizes)), step.result_type)

    def _run(self, step: Step, tasks: list[int], frontier: Frontier, advance: Advance) -> None:
        progress, has_failed = threading.Condition(), False
        memory = threading.Semaphore(max(_MEMORY_BYTES // step.n_task_bytes, 1))

        def run(index: int, _: int) -> None:
            nonlocal has_failed
            task = tasks[index]
            try:
                with progress:
                    progress.wait_for(lambda: has_failed or frontier.allows(task))
                if has_failed:
                    return
                with memory:
                    self.ledger.note(step.name, task, step.run(task))
                with progress:
                    frontier.add(task)
                    advance(step.sizes[task])
                    progress.notify_all()
            except BaseException:
                with progress:
                    has_failed = True
                    progress.notify_all()
                raise

        run_tasks(run, len(tasks), self.options.threads or self.n_threads + _N_WAITING_THREADS)

    def conclude(self, publish: Callable[[], None]) -> None:
        """Have `publish` called once, or raise NotOurs after another has."""
        publish()

    def close(self) -> None:
        pass
