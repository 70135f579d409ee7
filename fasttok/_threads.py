"""How many threads a call uses, and how it runs them."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable


def count_threads(requested: int | None) -> int:
    """Resolve a ``threads`` argument: None means FASTTOK_THREADS, else the cores that are ours."""
    if requested is not None:
        if isinstance(requested, bool) or not isinstance(requested, int) or requested < 1:
            raise ValueError(f"threads must be a whole number of at least 1, or None; got {requested!r}")
        return requested
    if setting := os.environ.get("FASTTOK_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise ValueError(f"FASTTOK_THREADS must be a whole number of at least 1; got {setting!r}")
        return int(setting)
    if _in_worker():
        return 1
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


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
