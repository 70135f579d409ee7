"""Running tasks as one rank of many, which know of each other only through the work folder.

Each rank encodes a fixed share of the units, and may run before, beside or after the others. The ranks that
are there once all units are done divide the remaining steps among themselves, and later ones join in. Nothing
is published until every rank has come, since a late one must not find the job gone.

A rank shows that it is there by renewing a file whose name holds the time. A wrong guess about that costs
time and never data: a task may run twice.
"""

from __future__ import annotations

import heapq
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count

from fasttok._base.threads import start_thread
from fasttok._corpus.options import RunOptions
from fasttok._corpus.write.crews.crew import Advance, Crew, Encoding, Frontier, NotOurs, Step
from fasttok._corpus.write.work.folder import WorkFolder
from fasttok._corpus.write.work.ledger import ENCODE

SILENCE_SECONDS = 10.0  # after which a rank counts as gone
MAX_WAIT_SECONDS = 600.0  # for the other ranks' shares
_ENCODING, _READY = "encoding", "ready"
_PRESENCE = "presence"


def share_of(sizes: Sequence[int], rank: int, world_size: int) -> list[int]:
    """Return the numbers of a rank's units: the largest first, each to the rank that has least."""
    loads = [(0, other) for other in range(world_size)]
    share = []
    for number in sorted(range(len(sizes)), key=lambda number: -sizes[number]):
        load, lightest = loads[0]
        heapq.heapreplace(loads, (load + sizes[number] + 1, lightest))
        if lightest == rank:
            share.append(number)
    return sorted(share)


def _pauses() -> Iterator[None]:
    """Yield at once, and then after ever longer pauses."""
    for n_pauses in count():
        yield
        time.sleep(min(0.02 * 1.3 ** min(n_pauses, 20), 2))


class RankCrew(Crew):
    def __init__(self, work: WorkFolder, run: RunOptions) -> None:
        super().__init__(work, run)
        assert run.rank is not None and run.world_size is not None
        self._rank, self._world_size = run.rank, run.world_size
        self._arrivals = f"ranks-of-{run.world_size}"  # the step in which each notes that its share is done
        self._signs = work.folder / _PRESENCE
        self._state, self._signing, self._is_closed = _ENCODING, threading.Lock(), threading.Event()
        with suppress(FileNotFoundError):
            self._signs.make_folder()
        self._own = [name for name in self._signs.names() if name.startswith(f"{self._rank}-")]
        self._sign()
        self._heart = start_thread(self._keep_signing)

    def _sign(self) -> None:
        with self._signing, suppress(OSError):
            name = f"{self._rank}-{self._state}-{time.time_ns()}"
            (self._signs / name).write([], syncs=False)
            self._own.append(name)
            while len(self._own) > 1:
                (self._signs / self._own.pop(0)).remove()

    def _keep_signing(self) -> None:
        while not self._is_closed.wait(SILENCE_SECONDS / 4):
            self._sign()

    def _present(self, *states: str) -> list[int]:
        found, now = {self._rank}, time.time_ns()
        for name in self._signs.names():
            if name[0].isdecimal():  # Others are being written.
                rank, state, at = name.split("-")
                # A rank whose clock is far ahead must not seem alive long after its death.
                if state in states and abs(now - int(at)) < SILENCE_SECONDS * 1e9:
                    found.add(int(rank))
        return sorted(found)

    def _missing(self) -> set[int]:
        """Return the ranks that have not done their share."""
        return set(range(self._world_size)) - self.ledger.done(self._arrivals)

    def _choose_units(self, sizes: Sequence[int]) -> Sequence[int]:
        self.share = share_of(sizes, self._rank, self._world_size)
        return self.share

    def _encode(self, encoding: Encoding, numbers: list[int], advance: Advance) -> None:
        encoding.run(numbers, f"rank-{self._rank}", self.n_threads, advance)

    def assemble(self, *, has_much_left: bool) -> None:
        deadline = time.monotonic() + MAX_WAIT_SECONDS
        self._state = _READY
        self._sign()
        self.ledger.begin(self._arrivals)
        self.ledger.note(self._arrivals, self._rank, True)
        for _ in _pauses():
            present, missing = self._present(_ENCODING, _READY), self._missing()
            if not missing or self.work.is_over:
                return
            if has_much_left and len(self.ledger.done(ENCODE)) == len(self.work.plan.units):
                return
            if not (has_much_left and missing.issubset(present) and time.monotonic() < deadline):
                raise NotOurs

    def _run(self, step: Step, tasks: list[int], frontier: Frontier, advance: Advance) -> None:
        # Only the first rank frees what is used up. The others take a few tasks at a time, to stay in step.
        own_step, waiting = step._replace(free=None, n_ahead=1 << 62), _pauses()
        while True:
            next(waiting)
            done, ranks = self.ledger.done(step.name), self._present(_READY)
            if self.work.is_over:  # Then the list of those done may be partly gone.
                raise FileNotFoundError("another rank has ended the job")
            if ranks[0] == self._rank:
                frontier.add(*done)
            if not (tasks := [task for task in tasks if task not in done]):
                return
            allowed = [task for task in tasks if task < tasks[0] + step.n_ahead]
            own = [task for task in allowed if ranks[task % len(ranks)] == self._rank]
            if own := own[: 4 * self.n_threads]:
                try:
                    super()._run(own_step, own, Frontier(own_step, self.ledger, set()), advance)
                except OSError:  # Another rank may have done a task too, and freed its input.
                    if not self.ledger.done(step.name).difference(done).intersection(own):
                        raise
                waiting = _pauses()

    def conclude(self, publish: Callable[[], None]) -> None:
        for _ in _pauses():
            with self.work.alone():
                is_first = not self._signs.is_remote or self._present(_READY)[0] == self._rank
                missing = self._missing()
                if not self.work.is_staged:
                    if not (self.work.plan_file.exists() or self.work.names.manifest.exists()):
                        raise FileNotFoundError(f"{self.work.folder} was removed while the job ran")
                    if missing or self.work.is_over:
                        raise NotOurs
                if is_first:
                    return publish()

    def close(self) -> None:
        self._is_closed.set()
        if self._heart:
            self._heart.join()
        with suppress(OSError):
            for name in self._own:
                (self._signs / name).remove()
