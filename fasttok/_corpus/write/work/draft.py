"""A folder of files that is written on a local disk, and then appears whole at its place."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable
from typing import Any, TypeVar

from fasttok._corpus.layout.files import load_json, save_json
from fasttok._corpus.layout.location import Location
from fasttok._corpus.layout.remote import RemoteLocation

T = TypeVar("T")
_RECORD = "record.json"


class Draft:
    """The first of several attempts to be committed wins; they would all give the same bytes.

    On a mounted file system the attempt lies beside `target`, and a `runner` with a lasting name finds its
    own again. Without `is_recorded` it is never renamed, and its record is for the caller alone. For a URL
    it lies in a temporary folder, and the files that are results go to `results`.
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

    def open(self) -> Location:
        if self.target.is_remote:
            self._folder = Location(tempfile.mkdtemp(prefix="fasttok-"))
        elif self.is_recorded:
            self._folder = Location(f"{self.target}.{self._runner or os.urandom(6).hex()}")
        else:
            self._folder = self.target
        self._folder.make_folder()
        return self._folder

    def commit(self, record: Any, results: Iterable[str], others: Iterable[str] = ()) -> None:
        if isinstance(self.target, RemoteLocation) and isinstance(self.results, RemoteLocation):
            self.target.make_folder()
            for folder, names in ((self.results, results), (self.target, others)):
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
