"""A part: one unit's documents in input order, in files that only grow, and a checkpoint.

Whatever lies past the checkpoint's marks is cut off on resuming, so a kill at any moment is safe.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import convert

from fasttok._corpus.layout.files import NPY_HEADER_BYTES, Appender, Mark, load_json, save_json
from fasttok._corpus.options import JobOptions
from fasttok._corpus.summary import COUNTS, Tally
from fasttok._corpus.write.encoder import Encoded

CHECKPOINT = "checkpoint.json"
# Each has room for a header, so that the plain job ends by renaming them and copies nothing.
IDS, BOUNDS, MASK, IS_VAL, REJECTS = "ids", "bounds", "mask", "is_val", "rejects"


class Cursor(NamedTuple):
    """Where reading goes on."""

    source: int = 0  # within the unit
    position: int = 0
    line: int = 0  # lines since the start of the source, or of the unit's range


class PartState(NamedTuple):
    cursor: Cursor
    marks: dict[str, Mark]
    tally: Tally
    # Of an unfinished long document, unless it is rejected: its counts so far, and the marks before it.
    open_tally: Tally | None = None
    open_marks: dict[str, Mark] | None = None
    is_done: bool = False
    first_cause: str | None = None  # once done: of a bad record in the last run, for a job without files

    @classmethod
    def load(cls, folder: Path) -> PartState | None:
        states = _load_checkpoint(folder)
        return states[0] if states else None


def _load_checkpoint(folder: Path) -> list[PartState]:
    """Return the last state and the one before its source was begun, or nothing."""
    states = load_json(folder / CHECKPOINT) or []
    for state in states:
        state[2:4] = (tally and dict(zip(COUNTS, tally, strict=True)) for tally in state[2:4])
    return convert(states, list[PartState])


def forget_last_source(folder: Path, n_unchanged: int) -> bool:
    """Take a part back to the start of its last source, unless it holds more than `n_unchanged` others."""
    states = _load_checkpoint(folder)
    if not states or states[1].cursor.source > n_unchanged:
        return False
    save_json(folder / CHECKPOINT, [states[1], states[1]])
    return True


class Part(NamedTuple):
    folder: Path
    state: PartState


class PartWriter:
    """Appends encoded blocks. `state` changes in one step, after the bytes that it describes.

    Without a folder it only counts.
    """

    def __init__(self, folder: Path | None, options: JobOptions, start: int) -> None:
        self.folder = folder
        self._files: dict[str, Appender] = {}
        self._first_cause: str | None = None
        saved = _load_checkpoint(folder) if folder else []
        self._saved = saved[0] if saved else None
        self.state, self._before_source = saved or [PartState(Cursor(0, start), {}, Tally())] * 2
        if folder is None:
            return
        folder.mkdir(exist_ok=True)
        optional = {MASK: options.chat, IS_VAL: options.val_fraction, REJECTS: options.on_error == "skip"}
        for name in (IDS, BOUNDS, *filter(optional.get, optional)):
            self._files[name] = Appender(folder / name, NPY_HEADER_BYTES, self.state.marks.get(name))
        if not self._saved:
            self._write(BOUNDS, np.zeros(1, np.int64))
            self.state = self._before_source = self.state._replace(marks=self._marks())

    def _marks(self) -> dict[str, Mark]:
        return {name: file.mark for name, file in self._files.items()}

    def _write(self, name: str, data: Any) -> None:
        if name in self._files:
            self._files[name].write(data)

    def begin_source(self, number: int) -> None:
        self.state = self._before_source = PartState(Cursor(number), self.state.marks, self.state.tally)

    def append(self, encoded: Encoded, rejects: list[dict[str, Any]], after: Cursor) -> None:
        state = self.state
        if rejects and self._first_cause is None:
            self._first_cause = rejects[0]["cause"]
        if encoded.continues and state.open_tally is None:  # the rest of a rejected document
            self.state = state._replace(cursor=after)
            return
        if encoded.continues and rejects:
            state = self._drop_open_document()
        self._write(IDS, encoded.ids)
        self._write(MASK, encoded.mask)
        self._write(REJECTS, "".join(json.dumps(reject) + "\n" for reject in rejects).encode())
        if not encoded.continues:
            self._write(IS_VAL, encoded.is_val)
        added = (
            encoded.tally
            if state.open_tally is None
            else state.open_tally._plus(encoded.tally)._as_one_document()
        )
        if encoded.is_unfinished and not rejects:
            open_marks = state.open_marks or state.marks
            self.state = PartState(after, self._marks(), state.tally, added, open_marks)
        else:
            self._write(BOUNDS, encoded.ends + (state.tally.n_tokens + added.n_tokens - len(encoded.ids)))
            self.state = PartState(after, self._marks(), state.tally._plus(added))

    def _drop_open_document(self) -> PartState:
        """Take back the parts of a document that proved bad; first from the checkpoint."""
        marks = self.state.open_marks or {}
        self.state = PartState(Cursor(self.state.cursor.source), marks, self.state.tally)
        if self._saved:
            self.checkpoint()
        for name, mark in marks.items():
            self._files[name].rewind(mark)
        return self.state

    def checkpoint(self) -> None:
        if self.folder is not None and self.state != self._saved:
            for file in self._files.values():
                file.sync()
            save_json(self.folder / CHECKPOINT, [self.state, self._before_source])
            self._saved = self.state

    def finish(self) -> None:
        for file in self._files.values():
            file.flush()
        self.state = self.state._replace(is_done=True, first_cause=self._first_cause)

    def close(self) -> None:
        for file in self._files.values():
            file.close()
