"""A folder of files that is written on a local disk, and then appears whole at its place."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

from fasttok._corpus.layout.files import Mark, load_json, save_json
from fasttok._corpus.layout.location import Location
from fasttok._corpus.layout.remote import RemoteLocation

_RECORD = "record.json"


class _Record(Protocol):
    files: dict[str, Mark]


T = TypeVar("T", bound=_Record)


class Draft:
    """An attempt at the folder `target`. The first to be committed wins; all would give the same bytes.

    On a mounted file system it lies beside `target` until it is renamed, and a `runner` with a lasting name
    finds its own again. Where nobody else can make one, `is_recorded` is false: the attempt is `target`
    itself, and no record is stored. For a URL it lies in a temporary folder until it is uploaded, and the
    files that belong to the job's result go to `results`.
    """

    def __init__(
        self,
        target: Location,
        runner: str | None,
        results: Location | None = None,
        *,
        is_recorded: bool = True,
    ) -> None:
        self.target, self.is_recorded = target, is_recorded
        self.results = results or target
        self.is_resumable = runner is not None and not target.is_remote
        self._runner = runner

    def finished(self, kind: type[T]) -> T | None:
        """Return the record of an attempt that was committed."""
        record: T | None = None if self.target.is_remote else load_json(self.target / _RECORD, kind)
        return record

    def complete(self, kind: type[T], write: Callable[[Location], T], others: Iterable[str] = ()) -> T:
        """Return the committed record, or make one: `write` fills a folder, and names its `files` in it."""
        if record := self.finished(kind):
            return record
        folder = self.open()
        try:
            record = write(folder)
            self.commit(record, others)
        except BaseException:
            self.abandon()
            raise
        return record

    def open(self) -> Location:
        if self.target.is_remote:
            import tempfile

            self._folder = Location(tempfile.mkdtemp(prefix="fasttok-"))
        elif self.is_recorded:
            self._folder = Location(f"{self.target}.{self._runner or os.urandom(6).hex()}")
        else:
            self._folder = self.target
        self._folder.make_folder()
        return self._folder

    def commit(self, record: _Record, others: Iterable[str] = ()) -> None:
        """`others` are the files that later steps need, beside the record's own."""
        if isinstance(self.target, RemoteLocation) and isinstance(self.results, RemoteLocation):
            self.target.make_folder()
            for folder, names in ((self.results, record.files), (self.target, others)):
                for name in names:
                    (folder / name).upload(self._folder / name)
            self._folder.remove()
        elif self.is_recorded:
            save_json(self._folder / _RECORD, record)
            self._folder.sync_folder()
            try:
                os.rename(self._folder.path, self.target.path)
            except OSError:
                if not self.target.exists():
                    raise
                self._folder.remove()

    def abandon(self) -> None:
        if not self.is_resumable and self._folder is not self.target:
            self._folder.remove()
