"""Worker processes for a job's threads. Templates are Python, so threads alone would only take turns.

`multiprocessing` either forks in the middle of other threads' work, or runs the user's script again.
Here a process that has no other thread forks, and its workers are ready at once, with its tables. Any other
starts new interpreters, which import only this package. A worker reads tasks from a pipe, and so ends when
the job does, however that ends.
"""

from __future__ import annotations

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import LifoQueue
from typing import IO, Any, TypeVar

MAX_WORKERS = 64

Task = TypeVar("Task")
Result = TypeVar("Result")

_START = (
    "import pickle, signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "sys.path[:] = pickle.load(sys.stdin.buffer); from fasttok._chat.workers import serve; "
    "serve(pickle.load(sys.stdin.buffer), sys.stdin.buffer, sys.stdout.buffer)"
)
Pipes = tuple[IO[bytes], IO[bytes]]  # for tasks, and for results


@contextmanager
def in_workers(function: Callable[[Task], Result], n_workers: int) -> Iterator[Callable[[Task], Result]]:
    """Give a function that hands its task to an idle worker, and waits. Threads may call it at once."""
    idle: LifoQueue[Pipes | None] = LifoQueue()  # None is a worker that is started when first needed
    can_fork = sys.platform == "linux" and threading.active_count() == 1

    def call(task: Task) -> Result:
        pipes = idle.get()
        try:
            if pipes is None:
                try:
                    pipes = workers.enter_context(_spawned(function))
                except OSError:  # The system refuses a process, and fewer give the same result.
                    return function(task)
            return _ask(pipes, task)  # type: ignore[no-any-return]
        finally:
            idle.put(pipes)

    with ExitStack() as workers:
        for _ in range(min(n_workers, MAX_WORKERS)):
            pipes = None
            with suppress(OSError):
                pipes = workers.enter_context(_forked(function)) if can_fork else None
            idle.put(pipes)
        yield call


def _ask(pipes: Pipes, task: Any) -> Any:
    try:
        _send(task, pipes[0])
        result = pickle.load(pipes[1])
    except (OSError, EOFError, pickle.UnpicklingError):
        raise ChildProcessError(
            "a process that renders conversations has ended, perhaps for lack of memory; try fewer --threads"
        ) from None
    if isinstance(result, Exception):
        raise result
    return result


def _send(value: Any, pipe: IO[bytes]) -> None:
    pickle.dump(value, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def serve(function: Callable[[Any], Any], tasks: IO[bytes], results: IO[bytes]) -> None:
    """Answer tasks until the job has gone, and then end the process."""
    try:
        gc.freeze()  # What came with a fork is not this process's to search, or to finalize.
        while True:
            task = pickle.load(tasks)
            try:
                result = function(task)
            except Exception as error:
                result = error
            _send(result, results)
    finally:
        os._exit(0)


@contextmanager
def _forked(function: Callable[[Any], Any]) -> Iterator[Pipes]:
    (task_reader, task_writer), (result_reader, result_writer) = _wide_pipe(), _wide_pipe()
    with _closed_at_end(open(task_writer, "wb"), open(result_reader, "rb")) as pipes:
        with (
            open(task_reader, "rb") as tasks,
            open(result_writer, "wb") as results,
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore", DeprecationWarning)  # It counts the idle threads of C libraries.
            if (pid := os.fork()) == 0:
                try:
                    _let_go_of_the_job(keep=(task_reader, result_writer))
                    serve(function, tasks, results)
                finally:
                    os._exit(1)
        try:
            yield pipes
        finally:
            with suppress(
                ProcessLookupError, ChildProcessError
            ):  # if the program lets its children be reaped
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def _wide_pipe() -> tuple[int, int]:
    """Through the usual 64 kB, a block takes so many turns that the worker waits for a core in between."""
    import fcntl

    reader, writer = os.pipe()
    with suppress(OSError):
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 1 << 20)
    return reader, writer


def _let_go_of_the_job(keep: tuple[int, int]) -> None:
    """Close the job's locks and the other workers' pipes, and leave Ctrl-C to the job."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    low, high = sorted(keep)
    for first, end in (3, low), (low + 1, high), (high + 1, os.sysconf("SC_OPEN_MAX")):
        os.closerange(first, end)


@contextmanager
def _spawned(function: Callable[[Any], Any]) -> Iterator[Pipes]:
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", _START], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    assert process.stdin and process.stdout
    with _closed_at_end(process.stdin, process.stdout) as pipes:
        try:
            _send(sys.path, process.stdin)
            _send(function, process.stdin)
            yield pipes
        finally:
            process.kill()
            process.wait()


@contextmanager
def _closed_at_end(tasks: IO[bytes], results: IO[bytes]) -> Iterator[Pipes]:
    try:
        yield tasks, results
    finally:
        with suppress(OSError), results:  # A task may be left for a worker that has ended.
            tasks.close()
