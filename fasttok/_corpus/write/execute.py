"""A job's life, whatever it makes: beginning or resuming, choosing its crew, failing, and publishing."""

from __future__ import annotations

import errno
import os
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from msgspec import Struct

from fasttok._base.files import naming
from fasttok._corpus.layout.files import Mark
from fasttok._corpus.layout.layout import Layout
from fasttok._corpus.layout.location import Location
from fasttok._corpus.layout.manifest import KIND, Defaults, Manifest, Mixed, Section, Split, read_manifest
from fasttok._corpus.layout.names import OutputNames
from fasttok._corpus.options import JobOptions, RunOptions
from fasttok._corpus.summary import CorpusSummary, Tally, in_order, summarize
from fasttok._corpus.write.crews.crew import Crew, NotOurs
from fasttok._corpus.write.losses import TooManyErrors
from fasttok._corpus.write.records import Records
from fasttok._corpus.write.work.beginning import begin, find_finished
from fasttok._corpus.write.work.folder import WorkFolder
from fasttok._corpus.write.work.plan import Job, Plan
from fasttok._corpus.write.work.publishing import publish, stage
from fasttok.errors import InputError


class Result(Struct):
    """A whole output that still lies in the work folder."""

    tally: Tally
    splits: dict[str, Section | Split]
    records: Records
    files: dict[str, tuple[Location, Mark]]
    mixed: list[Mixed] = []
    warnings: list[str] = []


class Maker:
    """What `encode` and `mix` each fill in."""

    identity: Job
    layout: Layout

    def __init__(self, names: OutputNames, options: JobOptions, run: RunOptions) -> None:
        self.names, self.options, self.run = names, options, run
        self.share = Tally()  # what this process did, for a rank that leaves the end to others

    def plan(self) -> Plan:
        raise NotImplementedError

    def make(self, crew: Crew) -> Result:
        raise NotImplementedError

    def choose_layout(
        self, tokenizer: dict[str, Any], defaults: Defaults, *, has_val: bool, has_order: bool
    ) -> None:
        options, names = self.options, self.names
        self.identity = {
            "output": names.stem + names.suffix,
            "tokenizer": tokenizer,
            "options": options.as_json(),
        }
        self.layout = Layout(
            stem=names.stem,
            suffix=names.suffix,
            format_name=options.format,
            dtype=options.choose_dtype(tokenizer["n_ids"]),
            has_mask=options.chat,
            has_order=has_order or has_val or options.moves_documents or options.dedup,
            splits=("train", "val") if has_val else ("train",),
            shard_tokens=options.shard_tokens,
            seq_len=options.seq_len,
            pad_id=defaults.pad_id,
            tokenizer_name=defaults.tokenizer_name,
        )


def execute(maker: Maker) -> CorpusSummary:
    names, run = maker.names, maker.run
    work = WorkFolder(names, maker.identity, has_val="val" in maker.layout.splits)
    with _stopping_on_sigterm(), naming(names.given, names.work.path):
        if not names.folder.is_remote and not names.folder.exists():
            os.makedirs(names.folder.path, exist_ok=True)
        with work.held(run.rank):
            with work.alone():
                if run.resume and (manifest := find_finished(work, overwrite=run.overwrite)):
                    return _summary(names, manifest)
                begin(work, maker.plan, run)
            try:
                with _keeping_progress(work, maker):
                    messages = _finish(work, maker)
            except NotOurs:
                return summarize(maker.share, is_complete=False)
    for message in messages:
        warnings.warn(message, stacklevel=4)
    return _summary(names, read_manifest(names.manifest)[0])


def _finish(work: WorkFolder, maker: Maker) -> list[str]:
    with closing(_make_crew(work, maker.run)) as crew:
        result = None
        with _unless_ended_by_another(work, maker.run):
            result = None if work.is_staged else maker.make(crew)

        def conclude() -> None:
            if result and not work.is_staged:
                files = {name: place for name, (place, _) in result.files.items()}
                with _unless_ended_by_another(work, maker.run):
                    stage(work, _manifest(maker, result), files)
            publish(work)

        crew.conclude(conclude)
        return result.warnings if result else []


@contextmanager
def _unless_ended_by_another(work: WorkFolder, run: RunOptions) -> Iterator[None]:
    """Files that vanish under a rank are no error if another has finished the job."""
    try:
        yield
    except OSError:
        if run.rank is None or not work.is_over:
            raise


def _make_crew(work: WorkFolder, run: RunOptions) -> Crew:
    if run.uses_dask:
        from fasttok._corpus.write.crews.dask import DaskCrew

        return DaskCrew(work, run)
    if run.rank is not None:
        from fasttok._corpus.write.crews.ranks import RankCrew

        return RankCrew(work, run)
    return Crew(work, run)


@contextmanager
def _keeping_progress(work: WorkFolder, maker: Maker) -> Iterator[None]:
    """After a failure, clear the work folder unless it is worth resuming, and say how to."""
    run = maker.run
    try:
        yield
    except InputError as error:
        if run.rank is None and not work.is_worth_keeping():
            work.clear()
            raise
        work.bad_input_file.write([])
        hint = "" if run.is_shared else "; mend the file and pass --resume"
        if isinstance(error, TooManyErrors):
            hint += "; --resume with a higher limit goes on"
        elif maker.options.on_error == "fail" and "mix" not in work.job:
            hint += "; --resume --on-error skip passes over bad records"
        raise InputError(f"{error} (the work so far is kept{hint})") from None
    except BaseException as error:
        if run.rank is None and not work.folder.is_remote and not (work.has_progress() or work.is_staged):
            work.clear()
        elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(error.errno, f"{error.strerror}; make room, then pass --resume") from None
        raise


class _Terminated(KeyboardInterrupt):
    pass


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """Let SIGTERM stop a job as Ctrl-C does, with a checkpoint, and only then end the process."""

    def stop(number: int, frame: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Launchers may send it again.
        raise _Terminated

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        if signal.signal(signal.SIGTERM, signal.SIG_DFL) == signal.SIG_IGN:
            signal.raise_signal(signal.SIGTERM)
            raise SystemExit(128 + signal.SIGTERM)  # A container's first process ignores the signal.


def _manifest(maker: Maker, result: Result) -> dict[str, Any]:
    tally, layout, records = Tally(result.tally), maker.layout, result.records
    for name in ("n_documents", "n_tokens"):
        tally[name] = sum(getattr(split, name) for split in result.splits.values())
    tally["n_pairs"] = tally["n_pairs"] and tally["n_documents"]
    return {
        "kind": KIND,
        "version": 2 if maker.options.shard_per_part else 1,
        **maker.identity,
        "dtype": layout.dtype.name,
        "counts": in_order(tally),
        "splits": result.splits,
        "files": {name: mark for name, (_, mark) in sorted(result.files.items())},
        "by_input": records.by_input,
        "origins": records.origins,
        "fields": records.fields,
        "defaults": Defaults(layout.pad_id, layout.tokenizer_name),
        **({"mixed": result.mixed} if result.mixed else {}),
    }


def _summary(names: OutputNames, manifest: Manifest) -> CorpusSummary:
    splits, shown = manifest.splits, ("path", "n_documents", "n_tokens", "epochs")
    return summarize(
        manifest.counts,
        n_val_documents=splits["val"].n_documents if "val" in splits else 0,
        n_padding=sum(split.n_padding for split in splits.values()),
        sources=tuple({name: getattr(mixed, name) for name in shown} for mixed in manifest.mixed),
        eos_token=manifest.tokenizer["eos_token"],
        files=tuple(str(names.folder / name) for name in (*manifest.files, names.manifest.name)),
    )
