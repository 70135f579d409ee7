"""Threads that share every stage of a job, and still store its documents in order.

A chunk passes five stages::

    read      one thread per strand    decompress, or only name a byte range
    encode    any number at once       parse, encode, sum
    place     one at a time, in order  give its ids their position
    write     any number at once
    settle    one at a time, in order  note that everything up to here is written

No thread has a stage of its own. Each takes the latest stage that has work, and whoever fills a gap in the
order also places or settles what waited behind it. A thread that finds the first strand taken reads ahead in
a later one, as far as memory allows. Each lane has an order of its own, so lanes never wait for each other.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Protocol

from fasttok._base.threads import start_thread

Job = Callable[[], None]


class Lane(Protocol):
    """One ordered output. Only `place` and `settle` are called under the conveyor's lock."""

    strands: Iterator[Iterator[Any]]

    def encode(self, chunk: Any) -> tuple[Any, Any]:
        """Return what `place` needs of the chunk, and its result."""

    def must_wait(self, result: Any) -> bool:
        """Tell whether every earlier write must be done before this result is placed."""

    def place(self, chunk: Any, result: Any) -> Any: ...
    def write(self, placed: Any) -> None: ...
    def settle(self, placed: Any) -> None: ...
    def finish(self) -> None: ...
    def abandon(self, error: BaseException) -> None: ...


class _Slot:
    """A chunk on its way. An error in reading or encoding is its value, and is raised in its turn."""

    __slots__ = ("chunk", "is_ready", "value")

    def __init__(self, chunk: Any, value: Any = None) -> None:
        self.chunk, self.value, self.is_ready = chunk, value, value is not None


class _Strand:
    def __init__(self, chunks: Iterator[Any]) -> None:
        self.chunks = chunks
        self.unplaced: deque[_Slot] = deque()
        self.is_taken = self.is_spent = False


class _Run:
    """A lane's progress."""

    def __init__(self, lane: Lane) -> None:
        self.lane = lane
        self.strands: deque[_Strand] = deque()  # not yet placed to their end
        self.readable: list[_Strand] = []
        self.unsettled: deque[_Slot] = deque()
        self.is_taken = self.is_spent = False  # Both are said of `lane.strands`.


class Conveyor:
    """Runs lanes, which are made as threads fall idle.

    About `n_ahead` chunks per thread may wait for their place. With `reads_here`, only the calling thread
    reads: a user's iterator may need that, and a stalled pipe must not keep Ctrl-C from being heard.
    """

    def __init__(
        self, lanes: list[Callable[[], Lane]], n_threads: int, n_ahead: int, reads_here: bool
    ) -> None:
        self._unstarted, self._n_unfinished = deque(lanes), len(lanes)
        self._n_threads, self._reads_here = n_threads, reads_here
        self._room = n_ahead * n_threads  # for more chunks that wait for their place
        self._runs: list[_Run] = []
        self._n_open = 0  # strands that hold a file, and lanes that are being made
        self._to_encode: deque[Job] = deque()
        self._to_write: deque[Job] = deque()
        self._error: BaseException | None = None
        self._lock = threading.Lock()
        self._caller, self._others = threading.Condition(self._lock), threading.Condition(self._lock)

    def run(self) -> None:
        threads: list[threading.Thread] = []
        try:
            while len(threads) < self._n_threads - 1 and (thread := start_thread(self._work, self._others)):
                threads.append(thread)
            self._work(self._caller)
        except BaseException as error:
            self._fail(error)
        for thread in threads:
            thread.join()
        if self._error is not None:
            try:
                for run in self._runs:
                    run.lane.abandon(self._error)
                raise self._error
            finally:  # The error's traceback holds this object, which must not hold it or any chunk.
                vars(self).clear()

    def _fail(self, error: BaseException) -> None:
        with self._lock:
            if self._error is None or not isinstance(error, Exception):
                self._error = error
            self._wake_all()

    def _wake_all(self) -> None:
        self._caller.notify()
        self._others.notify_all()

    def _work(self, idle: threading.Condition) -> None:
        while True:
            with self._lock:
                while (job := self._take(idle is self._caller)) is None:
                    if self._error is not None or not self._n_unfinished:
                        return
                    idle.wait()
                self._others.notify()  # If there is more to do, it wakes the next.
                self._caller.notify()
            try:
                job()
            except BaseException as error:
                self._fail(error)
            del job

    def _take(self, is_caller: bool) -> Job | None:
        if self._reads_here and not is_caller and not (self._to_write or self._to_encode):
            self._caller.notify()
            return None
        if self._to_write:  # even after an error, so that the checkpoint has all that came before it
            return self._to_write.popleft()
        if self._error is not None:
            return None
        if self._reads_here and is_caller and self._n_threads > 1 and (job := self._take_reading()):
            return job
        return self._to_encode.popleft() if self._to_encode else self._take_reading()

    def _take_reading(self) -> Job | None:
        """Prefer what is placed soonest. A lane's first strand needs no shared room, or all could stall."""
        may_open = self._n_open < self._n_threads and not (self._reads_here and self._n_open)
        for run in self._runs:
            for strand in run.readable:
                is_first = strand is run.strands[0]
                has_room = len(strand.unplaced) < 2 * self._n_threads if is_first else self._room > 0
                if has_room and not strand.is_taken:
                    strand.is_taken = True
                    return partial(self._read, run, strand)
            if not (run.is_taken or run.is_spent) and (not run.strands or (may_open and self._room > 0)):
                run.is_taken = True
                self._n_open += 1
                return partial(self._open_strand, run)
        if self._unstarted and may_open and len(self._runs) <= self._n_threads:
            self._n_open += 1
            return partial(self._start_lane, self._unstarted.popleft())
        return None

    def _start_lane(self, make: Callable[[], Lane]) -> None:
        run = _Run(make())
        with self._lock:
            self._runs.append(run)
            self._n_open -= 1

    def _open_strand(self, run: _Run) -> None:
        chunks = next(run.lane.strands, None)
        with self._lock:
            run.is_taken, run.is_spent = False, chunks is None
            if chunks is None:
                self._n_open -= 1
                self._advance(run)
            else:
                run.strands.append(_Strand(chunks))
                run.readable.append(run.strands[-1])

    def _read(self, run: _Run, strand: _Strand) -> None:
        try:
            slot = _Slot(next(strand.chunks, None))
        except Exception as error:
            slot = _Slot(None, error)
        with self._lock:
            strand.is_taken, strand.is_spent = False, slot.chunk is None
            if slot.is_ready or slot.chunk is not None:
                strand.unplaced.append(slot)
                self._room -= 1
            if strand.is_spent:
                run.readable.remove(strand)
                self._n_open -= 1
                self._advance(run)
            else:
                self._to_encode.append(partial(self._encode, run, slot))
        del slot  # or an error's traceback would hold itself

    def _encode(self, run: _Run, slot: _Slot) -> None:
        try:
            slot.chunk, slot.value = run.lane.encode(slot.chunk)
        except Exception as error:
            slot.value = error
        with self._lock:
            slot.is_ready = True
            self._advance(run)

    def _write(self, run: _Run, slot: _Slot) -> None:
        run.lane.write(slot.value)
        with self._lock:
            slot.is_ready = True
            while run.unsettled and run.unsettled[0].is_ready:
                run.lane.settle(run.unsettled.popleft().value)
            self._advance(run)

    def _advance(self, run: _Run) -> None:
        """Place what is next in order, and finish a lane that has no more."""
        try:
            while run.strands and self._error is None:
                strand = run.strands[0]
                if strand.is_spent and not strand.unplaced:
                    run.strands.popleft()
                elif not (strand.unplaced and strand.unplaced[0].is_ready) or not self._place(run, strand):
                    return
        except BaseException as error:  # Under this very lock, or another thread would place what follows.
            self._error = error
            self._wake_all()
        if run.is_spent and not (run.strands or run.unsettled) and self._error is None:
            self._to_write.append(partial(self._finish_lane, run))

    def _place(self, run: _Run, strand: _Strand) -> bool:
        slot = strand.unplaced[0]
        if isinstance(slot.value, Exception):
            self._error, slot.value = slot.value, None
            self._wake_all()
            return False
        if run.unsettled and run.lane.must_wait(slot.value):
            return False
        strand.unplaced.popleft()
        self._room += 1
        slot.value, slot.is_ready = run.lane.place(slot.chunk, slot.value), False
        run.unsettled.append(slot)
        self._to_write.append(partial(self._write, run, slot))
        return True

    def _finish_lane(self, run: _Run) -> None:
        run.lane.finish()
        with self._lock:
            self._runs.remove(run)
            self._n_unfinished -= 1
            self._wake_all()
