"""Running tasks on Dask. Workers get paths and the tokenizer, write files, and send nothing back."""

from __future__ import annotations

import functools
import zlib
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from fasttok._base.extras import import_extra
from fasttok._base.threads import count_threads
from fasttok._corpus.options import RunOptions
from fasttok._corpus.write.crews.crew import Advance, Crew, Encoding, Frontier, Step
from fasttok._corpus.write.work.folder import WorkFolder
from fasttok._corpus.write.work.ledger import Ledger

N_TRIES = 4  # for a task whose storage fails; Dask itself repeats one whose worker died
_PURPOSE = "a job on Dask"


class DaskCrew(Crew):
    def __init__(self, work: WorkFolder, run: RunOptions) -> None:
        super().__init__(work, run)
        self._dask = import_extra("distributed", _PURPOSE)
        if run.scheduler == "":  # Dask would start a cluster of its own
            raise ValueError("the scheduler's address is empty")
        self._client = run.client or self._dask.Client(run.scheduler, set_as_default=False)

    def _encode(self, encoding: Encoding, numbers: list[int], advance: Advance) -> None:
        threads = self.options.threads
        calls = {number: functools.partial(_encode, encoding.only(number), threads) for number in numbers}
        self._submit(encoding.shared(), calls, lambda number: advance(encoding.sizes[number]), lambda _: True)

    def _run(self, step: Step, tasks: list[int], frontier: Frontier, advance: Advance) -> None:
        if step.is_planning:
            return super()._run(step, tasks, frontier, advance)

        def on_done(task: int) -> None:
            frontier.add(task)
            advance(step.sizes[task])

        calls = {task: functools.partial(_run, self.ledger, step.name, task) for task in tasks}
        return self._submit(step.run, calls, on_done, frontier.allows)

    def _submit(
        self,
        shared: Any,
        calls: Mapping[int, Callable[[Any], None]],
        on_done: Callable[[int], object],
        may_begin: Callable[[int], bool],
    ) -> None:
        if not calls:
            return
        dask, client = self._dask, self._client
        # A task, not `scatter`: the scheduler can compute it again when the workers that held it are gone.
        payload = client.submit(bytes, zlib.compress(dask.protocol.pickle.dumps(shared), 1), pure=False)
        waiting, n_failures = deque(calls), dict.fromkeys(calls, 0)
        running: dict[Any, int] = {}
        ended = dask.as_completed(loop=client.loop)
        try:
            while waiting or running:
                while waiting and may_begin(task := waiting[0]):
                    call = functools.partial(_call, calls[waiting.popleft()], self.ledger)
                    running[future := client.submit(call, payload, pure=False, priority=-task)] = task
                    ended.add(future)
                task = running.pop(future := next(ended))
                try:
                    future.result()
                except OSError:
                    n_failures[task] += 1
                    if n_failures[task] == N_TRIES:
                        raise
                    waiting.appendleft(task)
                else:
                    on_done(task)
        except dask.KilledWorker as error:
            raise RuntimeError(
                f"a task killed every worker that tried it; --resume goes on: {error}"
            ) from None
        finally:
            client.cancel([payload, *running])

    def close(self) -> None:
        if self.options.client is None:
            self._client.close()


@functools.lru_cache(maxsize=1)
def _unpack(payload: bytes) -> Any:
    return import_extra("distributed", _PURPOSE).protocol.pickle.loads(zlib.decompress(payload))


def _call(call: Callable[[Any], None], ledger: Ledger, payload: bytes) -> None:
    if not (ledger.folder.is_remote or ledger.folder.is_folder()):
        raise FileNotFoundError(
            f"a worker cannot see {ledger.folder.parent}; the output must be on shared storage, or at a URL"
        )
    call(_unpack(payload))


def _encode(encode: Callable[[Any, int], None], threads: int | None, shared: Any) -> None:
    encode(shared, count_threads(threads))


def _run(ledger: Ledger, step: str, task: int, run: Callable[[int], Any]) -> None:
    # A worker may have died between noting its task and saying so, and the task's input is then gone.
    if not ledger.has(step, task):
        ledger.note(step, task, run(task))
