"""A new corpus from stored ones: the second pass of a job, without the first."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from fasttok._base.files import StrPath
from fasttok._base.urls import StorageOptions, without_secrets
from fasttok._corpus.layout import names as suffixes
from fasttok._corpus.layout.formats import FORMATS
from fasttok._corpus.layout.location import Ints, Location
from fasttok._corpus.layout.manifest import Defaults, Fields, InputCounts, Manifest, Mixed, find_manifest
from fasttok._corpus.layout.names import OutputNames, guess_format
from fasttok._corpus.options import JobOptions, RunOptions, job_number, read_options
from fasttok._corpus.read.origins import Origins, Untraceable
from fasttok._corpus.read.split import StoredSplit
from fasttok._corpus.read.stored import StoredFiles
from fasttok._corpus.summary import FILTER, CorpusSummary, Tally
from fasttok._corpus.write.crews.crew import Crew, Step
from fasttok._corpus.write.execute import Maker, Result, execute
from fasttok._corpus.write.records import RECORDS, Records, write_records
from fasttok._corpus.write.second_pass.choose import Choice
from fasttok._corpus.write.second_pass.pool import Holding, Pool
from fasttok._corpus.write.second_pass.route import Pass, Route
from fasttok._corpus.write.second_pass.steps import run_second_pass
from fasttok._corpus.write.work.plan import Plan

TASK_SHARD_TOKENS = 1 << 24
_BREAKS_AT_ONCE = 1 << 20


def mix_corpora(
    corpora: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    weights: Sequence[float] | None = None,
    tokens: int | None = None,
    dedup: bool = False,
    format: str | None = None,
    dtype: str | None = None,
    shard_tokens: int | None = None,
    shard_per_part: bool = False,
    val_fraction: float = 0.0,
    shuffle: bool = False,
    seed: int = 0,
    seq_len: int | None = None,
    pack: str = "concat",
    threads: int | None = None,
    overwrite: bool = False,
    resume: bool = False,
    progress: bool | None = None,
    storage_options: StorageOptions = None,
    scheduler: str | None = None,
    client: Any = None,
    rank: int | None = None,
    world_size: int | None = None,
) -> CorpusSummary:
    """Make a corpus from stored ones, without encoding again: merge, weigh, convert, shuffle or repack them.

    Masks, origins and kept fields follow their documents. Validation documents all go, once, to the new
    validation split. The keywords not listed here are those of `encode_corpus`.

    Parameters
    ----------
    corpora : path or list of paths
        Outputs of one tokenizer; URLs too.
    output : path or URL
    weights : list of float, optional
        Each corpus's share of the training tokens. A corpus that is too small is repeated in whole epochs,
        and the rest is drawn at random, by `seed`.
    tokens : int, optional
        The training tokens to take. By default, as many as the corpora have.
    dedup : bool
        Keep only the first of documents with equal ids, before any are weighed.
    shard_per_part : bool
        Write shards of 16,777,216 ids, unless `shard_tokens` says otherwise.
    val_fraction : float
        Move this share of the training documents to the validation split, by a hash of their ids.

    Returns
    -------
    CorpusSummary
        Its ``sources`` say how many tokens and epochs each corpus gave.

    Examples
    --------
    >>> import fasttok, tempfile
    >>> tok = fasttok.Tokenizer.from_pretrained("bytes")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     a, b = f"{folder}/a.npy", f"{folder}/b.npy"
    ...     _ = fasttok.encode_corpus(tok, texts=["abc"] * 100, output=a)
    ...     _ = fasttok.encode_corpus(tok, texts=["xyz"] * 10, output=b)
    ...     summary = fasttok.mix_corpora([a, b], f"{folder}/mix.npy", weights=[1, 1], tokens=200)
    >>> [(source["n_tokens"], source["epochs"]) for source in summary.sources]
    [(100, 0.25), (100, 2.5)]
    """
    format = format or guess_format(output)
    return run_mix(corpora, output, weights, tokens, *read_mix_options(locals()))


def read_mix_options(given: Mapping[str, Any]) -> tuple[JobOptions, RunOptions]:
    """A mix has no parts, so `shard_per_part` asks for shards that one task each can write."""
    shard_tokens = given["shard_tokens"]
    if given["shard_per_part"] and shard_tokens is None:
        shard_tokens = TASK_SHARD_TOKENS
    is_sampled = given["weights"] is not None or given["tokens"] is not None
    return read_options(
        {**given, "shard_per_part": False, "shard_tokens": shard_tokens}, is_sampled=is_sampled
    )


def run_mix(
    corpora: StrPath | Iterable[StrPath],
    output: StrPath,
    weights: Sequence[float] | None,
    tokens: int | None,
    options: JobOptions,
    run: RunOptions,
) -> CorpusSummary:
    names = OutputNames(output, FORMATS[options.format], run.storage_options)
    paths = [corpora] if isinstance(corpora, str | os.PathLike) else list(corpora)
    if not paths:
        raise ValueError("the list of corpora is empty")
    sources = [_open(path, names, run) for path in paths]
    _require_alike(sources)
    options = options._replace(chat=sources[0].manifest.has_mask)
    return execute(_MixJob(names, options, run, sources, _tokens_to_take(sources, weights, tokens)))


def _open(path: StrPath, names: OutputNames, run: RunOptions) -> StoredFiles:
    location, split = find_manifest(path, run.storage_options)
    shown = without_secrets(os.fspath(path))
    if split != "train":
        raise ValueError(f"{shown} is a validation split, which a mix takes with its corpus; name that")
    if location.path == names.manifest.path:
        raise ValueError(f"{shown} is both an input and the output")
    files = StoredFiles(location)
    for name in files.manifest.splits:
        StoredSplit(files, name)  # It finds missing and cut files.
    return files


def _require_alike(sources: list[StoredFiles]) -> None:
    def kind(files: StoredFiles) -> str:
        if files.manifest.counts.get("n_pairs"):
            return "preference pairs"
        return "conversations with a loss mask" if files.manifest.has_mask else "text without a loss mask"

    first = sources[0]
    for other in sources[1:]:
        if other.manifest.tokenizer["fingerprint"] != first.manifest.tokenizer["fingerprint"]:
            raise ValueError(f"{first.location} and {other.location} were written with different tokenizers")
        if kind(other) != kind(first):
            raise ValueError(
                f"{first.location} holds {kind(first)}, but {other.location} holds {kind(other)}"
            )


def _tokens_to_take(
    sources: list[StoredFiles], weights: Sequence[float] | None, tokens: int | None
) -> list[int] | None:
    if weights is None and tokens is None:
        return None
    sizes = [files.manifest.splits["train"].n_tokens for files in sources]
    total = sum(sizes) if tokens is None else job_number("tokens", tokens, 1, 1 << 56)
    shares = [float(weight) for weight in (sizes if weights is None else weights)]
    if len(shares) != len(sources):
        raise ValueError(f"give one weight for each of the {len(sources)} corpora; got {len(shares)}")
    if not all(0 <= share < math.inf for share in shares) or not sum(shares):
        raise ValueError(f"weights must be at least 0, and not all 0; got {shares}")
    for files, size, share in zip(sources, sizes, shares, strict=True):
        if share and not size:
            raise ValueError(f"{files.location} has no training tokens to take")
    return [round(total * share / sum(shares)) for share in shares]


class _MixJob(Maker):
    def __init__(
        self,
        names: OutputNames,
        options: JobOptions,
        run: RunOptions,
        sources: list[StoredFiles],
        n_tokens: list[int] | None,
    ) -> None:
        super().__init__(names, options, run)
        self._sources = sources
        self._choice = Choice(options.dedup, False, options.val_fraction, n_tokens, options.seed)
        manifests = [files.manifest for files in sources]
        self._firsts = list(accumulate((manifest.n_numbers for manifest in manifests), initial=0))
        tokenizer, defaults = manifests[0].tokenizer, _defaults_of(manifests)
        is_ordered = any(
            section.order for manifest in manifests for section in manifest.splits["train"].sections
        )
        self.choose_layout(
            tokenizer | {"pad_id": defaults.pad_id if options.seq_len else None},
            defaults,
            has_val=options.val_fraction > 0 or any("val" in manifest.splits for manifest in manifests),
            has_order=is_ordered or n_tokens is not None,
        )
        self._origins = [_origins_of(files) for files in sources]
        inputs: list[dict[str, Any]] = []
        for files, origins in zip(sources, self._origins, strict=True):
            if isinstance(origins, str):
                inputs.append({"path": str(files.location), "untraceable": origins})
            else:
                inputs += files.manifest.inputs
        corpora = [{"path": str(files.location), "checksum": files.checksum} for files in sources]
        self.identity |= {"inputs": inputs, "mix": {"corpora": corpora, "n_tokens": n_tokens}}

    def plan(self) -> Plan:
        return Plan([], is_shared=True, is_direct=False)

    def make(self, crew: Crew) -> Result:
        crew.assemble(has_much_left=True)
        draft = crew.work.draft(crew.work.folder / RECORDS)
        write = functools.partial(write_records, self._join_records, draft)
        (records,) = crew.run(Step("tracing", [0], write, Records, is_planning=True))
        pool, is_remote = Pool(self._holdings()), self.names.folder.is_remote
        job = Pass(pool, self.layout, self.options, self._choice, is_remote, len(self._sources))
        route, files = run_second_pass(crew, job)
        for source in self._sources:
            source.require_unchanged()
        files |= {name: (draft.results / name, mark) for name, mark in records.files.items()}
        mixed = [
            Mixed(str(source.location), source.manifest.n_numbers, *taken[:3])
            for source, taken in zip(self._sources, route.taken, strict=True)
        ]
        return Result(
            self._tally(route), {**route.splits}, records, files, mixed, list(self._warnings(mixed))
        )

    def _holdings(self) -> Iterator[Holding]:
        for owner, files in enumerate(self._sources):
            dtype, seq_len = files.manifest.dtype, files.manifest.options["seq_len"]
            for split, entry in files.manifest.splits.items():
                for section in entry.sections:
                    yield Holding(files.folder, section, dtype, seq_len, split, owner, self._firsts[owner])

    def _tally(self, route: Route) -> Tally:
        n_left_out = sum(taken.n_left_out for taken in route.taken)
        tally = Tally(
            n_read=sum(source.manifest.counts["n_documents"] for source in self._sources),
            n_filtered=n_left_out,
            n_extra=sum(taken.n_repeats for taken in route.taken),
            n_duplicates=route.n_duplicates,
            n_pairs=self._sources[0].manifest.counts.get("n_pairs", 0),
        )
        tally[FILTER + "weights"] = n_left_out
        return tally

    def _warnings(self, mixed: list[Mixed]) -> Iterator[str]:
        def frame(files: StoredFiles) -> list[Any]:
            return [files.manifest.tokenizer.get(name) for name in ("prefix_ids", "suffix_ids")]

        if other := next((one for one in self._sources if frame(one) != frame(self._sources[0])), None):
            yield (
                f"{self._sources[0].location} and {other.location} have different special tokens around "
                "their documents; was one encoded without --eos?"
            )
        for source, n_wanted in zip(mixed, self._choice.n_tokens or (), strict=False):
            if n_wanted and not source.n_tokens:
                yield f"{source.path} gave none of the {n_wanted:,} tokens of its share"

    def _join_records(self, folder: Location) -> Records:
        records, stem = Records.empty(), self.names.stem
        for files, origins in zip(self._sources, self._origins, strict=True):
            n_encoded = [files.manifest.n_numbers] if isinstance(origins, str) else origins.n_encoded
            counts = files.manifest.by_input or InputCounts(n_encoded, n_encoded, [0] * len(n_encoded))
            for name in InputCounts.__struct_fields__:
                getattr(records.by_input, name).extend(getattr(counts, name))
        records.write_origins(folder / (stem + suffixes.ORIGINS), self._breaks())
        if any(files.manifest.fields for files in self._sources):
            kept: list[tuple[Location, Fields | int]] = []
            for files in self._sources:
                stretches: Sequence[Fields | int] = files.manifest.fields or [files.manifest.n_numbers]
                kept += [(files.folder, fields) for fields in stretches]
            records.write_fields(folder, stem, kept)
        return records

    def _breaks(self) -> Iterator[Ints]:
        for origins, first in zip(self._origins, self._firsts, strict=False):
            if not isinstance(origins, str):
                for start in range(0, origins.n_breaks, _BREAKS_AT_ONCE):
                    yield origins.breaks(start, min(start + _BREAKS_AT_ONCE, origins.n_breaks)) + (first, 0)  # noqa: RUF005


def _defaults_of(manifests: list[Manifest]) -> Defaults:
    for manifest in manifests:
        if manifest.defaults:
            return manifest.defaults
    # The first release noted the padding only for rows.
    pad_ids = (manifest.tokenizer.get(name) for manifest in manifests for name in ("pad_id", "eos_id"))
    return Defaults(next((id for id in pad_ids if id is not None), 0), "fasttok")


def _origins_of(files: StoredFiles) -> Origins | str:
    """Return a corpus's origins, or why it has none. A mix does not read the inputs again for them."""
    try:
        return Origins(files, reads_inputs=False)
    except Untraceable as error:
        return str(error)
