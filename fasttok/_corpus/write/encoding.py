"""The job that encodes text: how it is cut up, and its steps.

On one machine, and wherever the layout allows it, the whole input is one unit that writes the result itself.
Otherwise each unit becomes a part, and a second pass lays the parts out.
"""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from fasttok._base.files import StrPath
from fasttok._base.progress import progress_bar
from fasttok._base.threads import count_threads
from fasttok._corpus.layout.formats import FORMATS
from fasttok._corpus.layout.location import Location
from fasttok._corpus.layout.manifest import Defaults, Section, Split
from fasttok._corpus.layout.names import OutputNames
from fasttok._corpus.options import JobOptions, RunOptions
from fasttok._corpus.summary import CorpusSummary, Tally, summarize
from fasttok._corpus.write.crews.crew import Advance, Crew, Step
from fasttok._corpus.write.draft import Draft
from fasttok._corpus.write.execute import Maker, Result, execute
from fasttok._corpus.write.first_pass.encoder import DocumentEncoder
from fasttok._corpus.write.first_pass.lane import Run, Task, encode_units
from fasttok._corpus.write.first_pass.part import Part
from fasttok._corpus.write.first_pass.units import plan_units, whole
from fasttok._corpus.write.losses import check_errors, describe_losses
from fasttok._corpus.write.records import RECORDS, Finished, Records, join_parts, line_up, write_records
from fasttok._corpus.write.work.ledger import ENCODE, Ledger
from fasttok._corpus.write.work.plan import Plan
from fasttok._sources import blocks
from fasttok._sources.files import Inputs, Source, find_sources
from fasttok._sources.kinds import may_come_in_slices, serial_share
from fasttok._sources.reader import total_size, warn_of_idle_options

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer

# A thread can read ahead through a compressed file of up to so many blocks, and keep its ids in memory.
_MAX_BLOCKS_AHEAD = 8
# A part is stored in shards, so that the second pass can free it bit by bit.
MIN_PART_SHARD_TOKENS, _MAX_PART_SHARD_TOKENS = 1 << 20, 1 << 28


def make_encoder(tok: Tokenizer, options: JobOptions) -> DocumentEncoder:
    if options.chat:
        from fasttok._corpus.write.first_pass.chat import ChatEncoder

        return ChatEncoder(tok, options)
    return DocumentEncoder(tok, options)


def run_job(
    tok: Tokenizer,
    inputs: Inputs | None,
    texts: Iterable[Any] | None,
    output: StrPath,
    options: JobOptions,
    run: RunOptions,
) -> CorpusSummary:
    names = OutputNames(output, FORMATS[options.format], run.storage_options)
    sources = _find(inputs, texts, options, run, names)
    if (run.resume or run.is_shared) and (once := [source for source in sources if source.size is None]):
        need = "resumed" if run.resume else "shared between machines"
        raise ValueError(
            f"{once[0].name} cannot be read twice, so the job cannot be {need}; save it to a file"
        )
    job = _EncodingJob(names, options, run, make_encoder(tok, options), sources)
    if run.dry_run:
        from fasttok._sources.preview import describe_preview, preview

        print(*describe_preview(preview(sources, options.reading)), sep="\n")
        return CorpusSummary(is_complete=False)
    with job.encoder.running(1 if run.uses_dask else count_threads(run.threads)):  # before any thread or lock
        return execute(job)


def _find(
    inputs: Inputs | None,
    texts: Iterable[Any] | None,
    options: JobOptions,
    run: RunOptions,
    names: OutputNames | None,
) -> list[Source]:
    is_output = names.owns if names else lambda _: False
    storage_options = run.storage_options
    if names and names.folder.is_remote and inputs is not None and not hasattr(inputs, "column_names"):
        inputs = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
        if not any(names.folder.path.partition("://")[0] + "://" in os.fspath(name) for name in inputs):
            storage_options = None  # They are the output's, and mean nothing to another kind of storage.
    sources = find_sources(
        inputs, texts, is_output, data_split=options.data_split, storage_options=storage_options
    )
    warn_of_idle_options(sources, options.reading)
    return sources


def count_corpus(tok: Tokenizer, inputs: Inputs, options: JobOptions, run: RunOptions) -> CorpusSummary:
    """Run a job that stores nothing."""
    import tempfile

    encoder, sources = make_encoder(tok, options), _find(inputs, None, options, run, None)
    unit, size, n_threads = whole(sources), total_size(sources), count_threads(run.threads)
    parts: dict[int, Part] = {}
    with (
        encoder.running(n_threads),
        tempfile.TemporaryDirectory() as path,
        progress_bar(run.progress, "counting", size) as advance,
    ):
        folder = Location(path)
        task = Task(unit, sources, None, Draft(folder, None, is_recorded=False))
        encode_units(Run(encoder, size or 0, run.max_errors, n_threads, advance), [task], parts.__setitem__)
        records = join_parts(line_up([folder], [unit], [parts[0]]), [""] * len(sources), "", False, folder)
    tally = Tally(parts[0].tally)
    for message in _judge(encoder, tally, records, sources, run):
        warnings.warn(message, stacklevel=2)
    return summarize(tally, eos_token=encoder.frame.eos_token if options.eos else None)


def _judge(
    encoder: DocumentEncoder, tally: Tally, records: Records, sources: list[Source], run: RunOptions
) -> list[str]:
    """Raise if the counts of a whole job forbid its output, and otherwise return what to warn of."""
    check_errors(tally, run.max_errors, f"the first: {records.first_cause}")
    names = [
        source.name if n_skipped else ""
        for source, n_skipped in zip(sources, records.by_input.n_skipped, strict=True)
    ]
    encoded = tally - Tally(n_duplicates=tally["n_duplicates"])  # They still count as documents here.
    return [*encoder.warnings(encoded), *describe_losses(tally, records.by_input, names, records.first_cause)]


class _EncodingJob(Maker):
    def __init__(
        self,
        names: OutputNames,
        options: JobOptions,
        run: RunOptions,
        encoder: DocumentEncoder,
        sources: list[Source],
    ) -> None:
        super().__init__(names, options, run)
        self.encoder, self.sources = encoder, sources
        name = " ".join(str(encoder.tok.name_or_path or "fasttok").splitlines())
        defaults = Defaults(encoder.frame.pad_id, name)
        self.choose_layout(encoder.describe(), defaults, has_val=options.val_fraction > 0, has_order=False)
        self.identity["inputs"] = [source.identity() for source in sources]

    def plan(self) -> Plan:
        options, sources, reading = self.options, self.sources, self.encoder.reading
        n_threads, size = count_threads(self.run.threads), total_size(sources)
        n_slow_files = sum(
            (source.size or 0) > _MAX_BLOCKS_AHEAD * blocks.BLOCK_BYTES
            and serial_share(source, reading) * n_threads > 1
            for source in sources
        )
        is_shared = (
            self.run.is_shared or self.names.folder.is_remote or options.shard_per_part or n_slow_files > 1
        )
        # These must know a document whole before they can place it.
        needs_whole = options.dedup or (options.shard_tokens and self.layout.format.index_suffixes)
        waits = options.moves_documents or (
            needs_whole and any(may_come_in_slices(source, reading) for source in sources)
        )
        part_shard_tokens = min(max((size or 1 << 31) // 256, MIN_PART_SHARD_TOKENS), _MAX_PART_SHARD_TOKENS)
        return Plan(
            units=plan_units(sources, reading) if is_shared else [whole(sources)],
            is_shared=is_shared,
            is_direct=options.shard_per_part or not (is_shared or waits),
            part_shard_tokens=part_shard_tokens,
        )

    def make(self, crew: Crew) -> Result:
        work, plan = crew.work, crew.work.plan
        crew.encode(_Encoding(self, crew))
        self.share = _total(crew.ledger.results(ENCODE, crew.share, Part))
        crew.assemble(has_much_left=not plan.is_direct)
        work.drop_attempts()
        numbers = range(len(plan.units))
        folders = [work.part_folder(number) for number in numbers]
        parts = line_up(folders, plan.units, crew.ledger.results(ENCODE, numbers, Part))
        result = self._trace(crew, parts)
        result.warnings = _judge(self.encoder, result.tally, result.records, self.sources, self.run)
        work.bad_input_file.remove()  # From here on the parts are used up, and no remedy can go back.
        (self._adopt if plan.is_direct else self._lay_out)(crew, parts, result)
        return result

    def _trace(self, crew: Crew, parts: list[Finished]) -> Result:
        """Write the records, and return a result that has no splits yet."""
        work, plan = crew.work, crew.work.plan
        paths = [entry["path"] for entry in self.identity["inputs"]]
        joins_fields = bool(self.options.keep) and not plan.is_direct
        join = functools.partial(join_parts, parts, paths, self.names.stem, joins_fields)
        draft = work.draft(parts[0].folder if plan.is_lone else work.folder / RECORDS)
        (records,) = crew.run(Step("tracing", [0], functools.partial(write_records, join, draft), Records))
        files = {name: (draft.results / name, mark) for name, mark in records.files.items()}
        return Result(_total(part.part for part in parts), {}, records, files)

    def _adopt(self, crew: Crew, parts: list[Finished], result: Result) -> None:
        """Make the parts' own files the result."""
        for folder, part, first_number, _ in parts:
            result.files |= {
                name: (crew.work.results_of(folder) / name, mark) for name, mark in part.files.items()
            }
            for section in part.splits.values():
                section.first_number = first_number
        result.records.fields = [part.part.fields for part in parts if part.part.fields]
        for split in self.layout.splits:
            sections = [part.part.splits[split] for part in parts if split in part.part.splits]
            result.splits[split] = _sum_of(sections) if self.options.shard_per_part else sections[0]

    def _lay_out(self, crew: Crew, parts: list[Finished], result: Result) -> None:
        from fasttok._corpus.write.second_pass.choose import Choice
        from fasttok._corpus.write.second_pass.pool import Holding, Pool
        from fasttok._corpus.write.second_pass.route import Pass
        from fasttok._corpus.write.second_pass.steps import run_second_pass

        pool = Pool(
            Holding(folder, section, self.layout.dtype.name, None, split, number, first_number)
            for number, (folder, part, first_number, _) in enumerate(parts)
            for split, section in part.splits.items()
        )
        options = self.options._replace(transform=None)  # Workers have no more use for the user's code.
        job = Pass(pool, self.layout, options, Choice(options.dedup), self.names.folder.is_remote)
        route, files = run_second_pass(crew, job)
        result.tally["n_duplicates"] = route.n_duplicates
        result.splits |= route.splits
        result.files |= files


def _total(parts: Iterable[Part]) -> Tally:
    return sum((Tally(part.tally) for part in parts), Tally())


def _sum_of(sections: list[Section]) -> Split:
    n_documents, n_tokens, n_padding = (
        sum(getattr(section, name) for section in sections)
        for name in ("n_documents", "n_tokens", "n_padding")
    )
    shards = [shard for section in sections for shard in section.shards]
    return Split(n_documents, n_tokens, n_padding, None, None, None, shards, parts=sections)


class _Encoding:
    """The step whose tasks are the units."""

    def __init__(self, job: _EncodingJob, crew: Crew) -> None:
        self._job, self._work, self._ledger = job, crew.work, crew.ledger
        self._limits = total_size(job.sources) or 0, job.run.max_errors
        self.sizes: Sequence[int] = [unit.size for unit in crew.work.plan.units]

    def _task(self, number: int, runner: str | None) -> Task:
        plan, layout, options = self._work.plan, self._job.layout, self._job.options
        unit = plan.units[number]
        if not plan.is_direct:
            layout = layout.of_parts(plan.part_shard_tokens)
        elif options.shard_per_part:
            layout = layout._replace(part=number)
        draft = self._work.draft(self._work.part_folder(number), runner, has_results=plan.is_direct)
        sources = self._job.sources[unit.first : unit.end]
        return Task(unit, sources, layout, draft, dedup=options.dedup and plan.is_direct)

    def run(self, numbers: Sequence[int], runner: str | None, n_threads: int, advance: Advance) -> None:
        tasks = [self._task(number, runner) for number in numbers]
        run = Run(self._job.encoder, *self._limits, n_threads, advance)
        encode_units(run, tasks, lambda index, part: self._ledger.note(ENCODE, numbers[index], part))

    def shared(self) -> Any:
        return _Portable(self._job.encoder)

    def only(self, number: int) -> Callable[[Any, int], None]:
        return functools.partial(
            _encode_elsewhere, self._task(number, None), number, self._limits, self._ledger
        )


class _Portable:
    """Unpickles as an encoder."""

    def __init__(self, encoder: DocumentEncoder) -> None:
        self._encoder = encoder

    def __reduce__(self) -> tuple[Any, ...]:
        return make_encoder, (self._encoder.tok, self._encoder.options)


def _encode_elsewhere(
    task: Task,
    number: int,
    limits: tuple[int, float | None],
    ledger: Ledger,
    encoder: DocumentEncoder,
    n_threads: int,
) -> None:
    if not ledger.has(ENCODE, number):
        run = Run(encoder, *limits, n_threads, lambda _: None)
        with encoder.running(n_threads):
            encode_units(run, [task], lambda _, part: ledger.note(ENCODE, number, part))
