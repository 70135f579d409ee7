"""How many threads a call uses, and how it runs them."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import TypeVar

from fasttok._base.checks import whole_number

Task = TypeVar("Task")
Result = TypeVar("Result")


def count_threads(requested: int | None) -> int:
    """Resolve a ``threads`` argument: None means FASTTOK_THREADS, else the cores that are ours."""
    if requested is not None:
        return whole_number("threads", requested, 1)
    if setting := os.environ.get("FASTTOK_THREADS"):
        return whole_number("FASTTOK_THREADS", int(setting) if setting.isdecimal() else setting, 1)
    if _in_worker():
        return 1
    n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(n_cores, cpu_quota() or n_cores)


@functools.cache
def cpu_quota(root: str = "/") -> int | None:
    """Return the cores' worth of time that a Linux container may use, rounded up, or None.

    A limit may stand on the process's control group or on any above it, in either version's files.
    """

    def words(*path: str) -> list[str]:
        with suppress(OSError), open(os.path.join(root, *path)) as file:
            return file.read().split()
        return []

    quotas = []
    for line in words("proc/self/cgroup"):
        controllers, _, group = line.partition(":")[2].partition(":")
        names = group.strip("/").split("/")
        for depth in range(len(names) + 1) if not controllers or "cpu" in controllers.split(",") else ():
            folder = os.path.join("sys/fs/cgroup", controllers, *names[:depth])
            limit = words(folder, "cpu.max") or words(folder, "cpu.cfs_quota_us") + words(
                folder, "cpu.cfs_period_us"
            )
            if len(limit) == 2 and limit[0].isdecimal():  # "max" and -1 mean no limit
                quotas.append(-(-int(limit[0]) // int(limit[1])))
    return min(quotas, default=None)


def _in_worker() -> bool:
    """Tell whether someone else already spreads work over the cores."""
    for name in ("multiprocessing", "multiprocess"):  # `datasets` uses the second
        if (module := sys.modules.get(name)) and module.parent_process() is not None:
            return True
    worker = sys.modules.get("distributed.worker")
    return worker is not None and hasattr(worker.thread_state, "execution_state")


def start_thread(target: Callable[..., None], *arguments: object) -> threading.Thread | None:
    """Return None if the system refuses: it has no memory for the stack, or a cap on threads.

    Callers go on with the threads that they have, since fewer give the same result.
    """
    thread = threading.Thread(target=target, args=arguments)
    try:
        thread.start()
    except RuntimeError:
        return None
    return thread


def run_tasks(task: Callable[[int, int], None], n_tasks: int, n_threads: int) -> None:
    """Call ``task(index, thread)`` for every index, on this thread (number 0) and others.

    Threads live for one call, since a kept pool hangs a forked child. This thread returns to Python
    between tasks, so Ctrl-C is heard. Of several errors, that of the earliest task is raised.
    """
    indexes = iter(range(n_tasks))
    errors: dict[int, BaseException] = {}

    def work(thread: int) -> None:
        index = -1
        try:
            while not errors and (index := next(indexes, -1)) >= 0:
                task(index, thread)
        except BaseException as error:
            errors[index if isinstance(error, Exception) else -1] = error

    others = []
    for number in range(1, min(n_threads, n_tasks)):
        if (thread := start_thread(work, number)) is None:
            break
        others.append(thread)
    work(0)
    for thread in others:
        thread.join()
    if errors:
        raise errors[min(errors)]


def map_in_order(
    function: Callable[[Task], Result], tasks: Iterator[Task], n_threads: int
) -> Generator[Result, None, None]:
    """Map on threads, with only a few tasks ahead. `tasks` is read on this thread, where Ctrl-C is heard."""
    if n_threads == 1:
        yield from map(function, tasks)
        return
    from queue import SimpleQueue

    # Not a ThreadPoolExecutor: its `submit` raises, with the task already queued, if a thread is refused.
    # Each task has a queue of its own, for its result or its error.
    waiting: SimpleQueue[tuple[Task, SimpleQueue[Result | BaseException]] | None] = SimpleQueue()
    running: deque[SimpleQueue[Result | BaseException]] = deque()
    is_wanted = True

    def work() -> None:
        for task, outcome in iter(waiting.get, None):
            if is_wanted:
                try:
                    outcome.put(function(task))
                except BaseException as error:
                    outcome.put(error)
            del task, outcome  # or an idle thread would keep a block alive

    def take_first() -> Result:
        if isinstance(result := running.popleft().get(), BaseException):
            raise result
        return result

    n_started = 0
    try:
        for index, task in enumerate(tasks):
            if index < n_threads and start_thread(work):
                n_started += 1
            if not n_started:
                yield function(task)
                continue
            running.append(SimpleQueue())
            waiting.put((task, running[-1]))
            while running and (len(running) > n_started + 4 or not running[0].empty()):
                yield take_first()
        while running:
            yield take_first()
    finally:
        is_wanted = False
        for _ in range(n_started + 1):  # Ctrl-C may have come between starting a thread and counting it.
            waiting.put(None)
