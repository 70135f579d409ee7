"""A job from start to end: on one machine, as one rank of many, or on Dask."""

from __future__ import annotations

import errno
import warnings
from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, NamedTuple

from fasttok._base.files import StrPath, make_folder_for, naming
from fasttok._base.progress import progress_bar
from fasttok._base.threads import count_threads
from fasttok._base.wording import counted
from fasttok._corpus.layout.formats import FORMATS
from fasttok._corpus.layout.manifest import Manifest, read_manifest
from fasttok._corpus.layout.names import OutputNames
from fasttok._corpus.options import JobOptions, job_number
from fasttok._corpus.summary import CorpusSummary
from fasttok._corpus.write.encoder import DocumentEncoder
from fasttok._corpus.write.encoders import make_encoder
from fasttok._corpus.write.finish import stage_result, total_tally
from fasttok._corpus.write.part import Part, PartState
from fasttok._corpus.write.plan import Unit, plan_units, share_of
from fasttok._corpus.write.runner import run_shared_unit, run_unit
from fasttok._corpus.write.work_folder import WorkFolder
from fasttok._sources.files import Inputs, Source, find_sources
from fasttok._sources.reader import total_size, warn_of_idle_options
from fasttok.errors import InputError

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer

MAX_WORLD_SIZE = 1 << 20


class RunOptions(NamedTuple):
    """The keywords of `encode_corpus` that leave the stored bytes alone."""

    threads: int | None = None
    overwrite: bool = False
    resume: bool = False
    progress: bool | None = None
    scheduler: str | None = None
    client: Any = None
    rank: int | None = None
    world_size: int | None = None

    @property
    def uses_dask(self) -> bool:
        return self.scheduler is not None or self.client is not None

    @property
    def is_shared(self) -> bool:
        return self.uses_dask or self.rank is not None

    def check(self) -> None:
        count_threads(self.threads)
        if (self.rank is None) != (self.world_size is None):
            raise ValueError("rank and world_size go together")
        if self.world_size is not None:
            job_number("rank", self.rank, 0, job_number("world_size", self.world_size, 1, MAX_WORLD_SIZE) - 1)
        if sum(value is not None for value in (self.scheduler, self.client, self.rank)) > 1:
            raise ValueError("give only one of scheduler, client and rank")


def run_job(
    tok: Tokenizer,
    inputs: Inputs | None,
    texts: Iterable[Any] | None,
    output: StrPath,
    options: JobOptions,
    run: RunOptions,
) -> CorpusSummary:
    run.check()
    names = OutputNames(
        output, FORMATS[options.format], bool(options.val_fraction), bool(options.shard_tokens)
    )
    sources = find_sources(inputs, texts, names.owns)
    names.refuse_streams()
    if (run.resume or run.is_shared) and (once := [source for source in sources if source.size is None]):
        need = "resumed" if run.resume else "shared between machines"
        raise ValueError(
            f"{once[0].name} cannot be read twice, so the job cannot be {need}; save it to a file"
        )
    warn_of_idle_options(sources, options.reading)
    encoder = make_encoder(tok, options)
    identity = {
        "output": names.name(names.suffix),
        "tokenizer": encoder.describe(),
        "options": options._asdict(),
        "inputs": [source.identity() for source in sources],
    }
    work = WorkFolder(names, identity)
    with naming(names.given, names.work):
        make_folder_for(names.manifest)
        with work.held(run.rank):
            summary = (job := _Job(work, encoder, sources, run)).complete()
    _warn_of_end_ids(summary, encoder)
    _warn_if_empty(summary, job.first_cause)
    return summary


def count_corpus(tok: Tokenizer, inputs: Inputs, options: JobOptions, run: RunOptions) -> CorpusSummary:
    """Run a job that stores nothing."""
    encoder, sources = make_encoder(tok, options), find_sources(inputs, None)
    warn_of_idle_options(sources, options.reading)
    with progress_bar(run.progress, "counting", total_size(sources)) as advance:
        state = run_unit(encoder, Unit(0, sources), None, count_threads(run.threads), advance)
    summary = CorpusSummary(**asdict(state.tally), eos_token=encoder.frame.eos_token if options.eos else None)
    _warn_if_empty(summary, state.first_cause)
    return summary


def _warn_if_empty(summary: CorpusSummary, first_cause: str | None) -> None:
    if summary.n_documents or not summary.is_complete:
        return
    if summary.n_skipped:
        message = f"every record was skipped ({summary.n_skipped:,} in all)" + (
            f"; the first: {first_cause}" if first_cause else ""
        )
    else:
        message = "the input holds no documents"
    warnings.warn(message, stacklevel=4)


def _warn_of_end_ids(summary: CorpusSummary, encoder: DocumentEncoder) -> None:
    if summary.n_with_end_id and encoder.options.special_text == "text":
        warnings.warn(
            f"in {counted(summary.n_with_end_id, 'document')}, plain text gives the id of "
            f"{encoder.frame.eos_token!r}, which looks like an end; --special-text error refuses such text",
            stacklevel=4,
        )


class _Job:
    def __init__(
        self, work: WorkFolder, encoder: DocumentEncoder, sources: list[Source], run: RunOptions
    ) -> None:
        self._work, self._encoder, self._sources, self._run = work, encoder, sources, run
        self._n_threads, self.first_cause = count_threads(run.threads), ""

    def complete(self) -> CorpusSummary:
        work, run = self._work, self._run
        with work.alone():
            if run.resume and (manifest := work.finished(overwrite=run.overwrite)):
                return self._summary(manifest)
            # A rank cannot tell a leftover from the work of another that started first, so it always joins.
            resume = run.resume or run.rank is not None
            is_shared = work.begin(is_shared=run.is_shared, resume=resume, overwrite=run.overwrite)
        try:
            if work.is_staged:
                with work.alone():
                    work.publish()
            elif not is_shared:
                self._run_here()
            elif (share := self._run_shared()) is not None:
                return share
        except InputError as error:
            if run.rank is None and not work.is_worth_keeping():
                work.clear()
                raise
            work.note_bad_input()
            hint = "" if is_shared else "; mend the file and pass --resume"
            if self._encoder.options.on_error == "fail":
                hint += "; --resume --on-error skip passes over bad records"
            raise InputError(f"{error} (the work so far is kept{hint})") from None
        except BaseException as error:
            if run.rank is None and not (work.has_progress() or work.is_staged):
                work.clear()
            elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise OSError(error.errno, f"{error.strerror}; make room, then pass --resume") from None
            raise
        return self._summary(read_manifest(work.names.manifest))

    def _run_here(self) -> None:
        unit, folder, size = Unit(0, self._sources), self._work.part_folder(0), total_size(self._sources)
        with progress_bar(self._run.progress, "encoding", size) as advance:
            state = run_unit(
                self._encoder,
                unit,
                folder,
                self._n_threads,
                advance,
                checkpoints=size is not None,
                is_result=self._encoder.options.is_plain,
            )
        self._finish([unit], [Part(folder, state)])

    def _run_shared(self) -> CorpusSummary | None:
        """Run this process's units. Return their counts if other ranks are still at work."""
        work, run = self._work, self._run
        units = plan_units(self._sources, self._encoder.reading)
        rank, world_size = run.rank or 0, run.world_size or 1
        share = share_of(units, rank, world_size)
        tasks = {work.part_folder(n): units[n] for n in share if not work.part_folder(n).exists()}
        with progress_bar(run.progress, "encoding", sum(unit.size for unit in tasks.values())) as advance:
            if run.uses_dask:
                from fasttok._corpus.write.cluster import connected, run_on_dask

                with connected(run.client, run.scheduler) as client:
                    run_on_dask(client, self._encoder, tasks, run.threads, advance)
            else:
                for folder, unit in tasks.items():
                    run_shared_unit(self._encoder, unit, folder, self._n_threads, advance)
        with work.alone():
            # The last rank finishes, not the last unit: a late rank must not find the job gone.
            if work.report_done(rank, world_size):
                self._finish(units, self._load_parts(range(len(units))))
                return None
            return CorpusSummary(**asdict(total_tally(self._load_parts(share))), is_complete=False)

    def _load_parts(self, numbers: Iterable[int]) -> list[Part]:
        parts = []
        for folder in map(self._work.part_folder, numbers):
            if (state := PartState.load(folder)) is None:
                raise FileNotFoundError(
                    f"{folder} is missing; is the output on storage that all machines share?"
                )
            parts.append(Part(folder, state))
        return parts

    def _finish(self, units: list[Unit], parts: list[Part]) -> None:
        self.first_cause = next(filter(None, (part.state.first_cause for part in parts)), "")
        stage_result(self._work, self._encoder, units, parts, self._run.progress)
        self._work.publish()

    def _summary(self, manifest: Manifest) -> CorpusSummary:
        names, splits = self._work.names, manifest["splits"]
        return CorpusSummary(
            **manifest["counts"],
            n_val_documents=splits["val"]["n_documents"] if "val" in splits else 0,
            n_padding=sum(split["n_padding"] for split in splits.values()),
            eos_token=manifest["tokenizer"]["eos_token"],
            files=tuple(str(names.folder / name) for name in (*manifest["files"], names.manifest.name)),
        )
