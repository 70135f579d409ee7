"""The finishing pass: from parts to the files of a layout, and their manifest."""

from __future__ import annotations

import json
from contextlib import closing
from dataclasses import asdict
from functools import reduce
from typing import Any

import numpy as np
from msgspec import to_builtins

from fasttok._base.progress import progress_bar
from fasttok._corpus.layout.files import NPY_HEADER_BYTES, Appender, npy_header
from fasttok._corpus.layout.manifest import KIND, VERSION, Name, Shard, Split
from fasttok._corpus.summary import Tally
from fasttok._corpus.write.arrange import PartStore, arrange
from fasttok._corpus.write.encoder import DocumentEncoder
from fasttok._corpus.write.part import BOUNDS, IDS, MASK, REJECTS, Part
from fasttok._corpus.write.plan import Unit
from fasttok._corpus.write.shards import SplitWriter, Staging
from fasttok._corpus.write.work_folder import WorkFolder


def total_tally(parts: list[Part]) -> Tally:
    return reduce(Tally._plus, (part.state.tally for part in parts), Tally())


def stage_result(
    work: WorkFolder, encoder: DocumentEncoder, units: list[Unit], parts: list[Part], progress: bool | None
) -> None:
    """Write the result inside the workspace. The parts stay usable, so a killed pass can start again."""
    options, tally = encoder.options, total_tally(parts)
    staging = Staging(work.folder / "result", work.names)
    staging.folder.mkdir(exist_ok=True)
    splits = {}
    if options.is_plain and len(parts) == 1:
        splits["train"] = _adopt(staging, parts[0], encoder)
    else:
        store = PartStore(parts)
        with progress_bar(progress, "laying out", tally.n_tokens, " tokens") as advance:
            for split in ("train", "val") if options.val_fraction else ("train",):
                with closing(SplitWriter(staging, split, store, encoder, advance)) as writer:
                    for batch in arrange(store, split, options):
                        writer.add(batch)
                    splits[split] = writer.finish()
    if tally.n_skipped:
        _join_rejects(staging, units, parts)
    manifest = {
        "kind": KIND,
        "version": VERSION,
        **work.job,
        "dtype": encoder.dtype.name,
        "counts": asdict(tally),
        "splits": to_builtins(splits, enc_hook=str.__str__),
        "files": {name: mark._asdict() for name, mark in sorted(staging.marks.items())},
    }
    work.stage(manifest, staging.paths)


def _adopt(staging: Staging, part: Part, encoder: DocumentEncoder) -> Split:
    """Make a lone part's own files the result, by filling in their headers."""
    names, tally = staging.names, part.state.tally

    def adopt(name: str, suffix: str, dtype: Any, n_items: int) -> Name:
        with closing(Appender(part.folder / name, NPY_HEADER_BYTES, part.state.marks[name])) as file:
            return staging.seal(file, npy_header(dtype, (n_items,)), names.name(suffix))

    ids = adopt(IDS, names.suffix, encoder.dtype, tally.n_tokens)
    mask = adopt(MASK, names.mask_suffix, np.uint8, tally.n_tokens) if encoder.options.chat else None
    bounds = adopt(BOUNDS, ".bounds.npy", np.int64, tally.n_documents + 1)
    shard = Shard(ids, tally.n_tokens, mask, NPY_HEADER_BYTES, NPY_HEADER_BYTES if mask else 0)
    return Split(tally.n_documents, tally.n_tokens, 0, bounds, None, None, [shard])


def _join_rejects(staging: Staging, units: list[Unit], parts: list[Part]) -> None:
    """A part of a byte range numbered its lines from its own start; only now is that line known."""
    with closing(staging.create(staging.names.name(".rejects.jsonl"))) as joined:
        first_line = 0
        for unit, part in zip(units, parts, strict=True):
            first_line = first_line if unit.start else 0
            if part.state.tally.n_skipped:
                with (part.folder / REJECTS).open("rb") as file:
                    file.seek(NPY_HEADER_BYTES)
                    for reject in map(json.loads, file):
                        reject["line"] += first_line
                        joined.write(json.dumps(reject).encode() + b"\n")
            first_line += part.state.cursor.line
        staging.seal(joined)
