"""Which tasks of a job are done, and need not run again."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from fasttok._base.threads import map_in_order
from fasttok._corpus.layout.files import load_json, save_json
from fasttok._corpus.layout.location import Location

ENCODE = "encode"  # the step whose tasks are the units


class Ledger:
    """The result of task N of a step is the file ``STEP/N``. It pickles small, for workers."""

    def __init__(self, folder: Location) -> None:
        self.folder = folder

    def begin(self, step: str) -> None:
        self.folder.make_folder()
        (self.folder / step).make_folder()

    def done(self, step: str) -> set[int]:
        return {int(name) for name in (self.folder / step).names() if name.isdecimal()}

    def has(self, step: str, task: int) -> bool:
        return (self.folder / step / str(task)).exists()

    def note(self, step: str, task: int, result: Any) -> None:
        save_json(self.folder / step / str(task), result)

    def results(self, step: str, tasks: Iterable[int], kind: Any) -> list[Any]:
        def load(task: int) -> Any:
            file = self.folder / step / str(task)
            if (result := load_json(file, kind)) is None:
                raise FileNotFoundError(f"{file} is missing; do all machines share the output's storage?")
            return result

        return list(map_in_order(load, iter(tasks), self.folder.n_requests_at_once))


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
