"""What a stored corpus holds, as plain values, from one pass in bounded memory."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fasttok._base.progress import progress_bar
from fasttok._core.common.vocabulary import MAX_ID
from fasttok._core.io.tallies import count_ids
from fasttok._corpus.layout.location import Ints
from fasttok._corpus.layout.ranges import edges_of
from fasttok._corpus.read.origins import Origins, Untraceable
from fasttok._corpus.read.split import DOCUMENTS_AT_ONCE, StoredSplit, stretches
from fasttok._corpus.read.stored import StoredFiles
from fasttok.errors import InputError

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer

Figures = dict[str, Any]

FORMAT_VERSION = 1
PERCENTILES = (1, 5, 25, 50, 75, 90, 95, 99)
USUAL_LENGTHS = (512, 2048, 8192)
N_LONGEST, OPENING_IDS = 5, 40


def measure(
    files: StoredFiles,
    names: Sequence[str],
    tok: Tokenizer | None,
    *,
    over: Sequence[int] = (),
    n_top: int = 20,
) -> Figures:
    """Describe the named splits together. docs/reference/measures.md explains each figure."""
    manifest, splits = files.manifest, {name: StoredSplit(files, name) for name in names}
    documents, ids = _Documents(files), _Ids(files)
    with progress_bar(None, "reading", sum(split.n_ids for split in splits.values()), " ids") as advance:
        for split in splits.values():
            documents.add(split)
            ids.add(split, advance)
    sizes = {
        name: {key: getattr(manifest.splits[name], key) for key in ("n_documents", "n_tokens", "n_padding")}
        for name in names
    }
    totals = {key: sum(size[key] for size in sizes.values()) for key in sizes[names[0]]}
    n_tokens, seq_len = totals["n_tokens"], manifest.options["seq_len"]
    if ids.counts.min(initial=0) < 0 or n_tokens != ids.counts.sum() or n_tokens != documents.n_tokens:
        raise _damaged(files, "its tokens do not add up")
    n_unknown = _count_unknown(files, ids.counts, tok)
    return {
        "version": FORMAT_VERSION,
        "corpus": str(files.folder / manifest.output),
        **totals,
        "seq_len": seq_len,
        "padding_share": _share(totals["n_padding"], n_tokens + totals["n_padding"]),
        "n_unknown": n_unknown,
        "unknown_share": None if n_unknown is None else _share(n_unknown, n_tokens),
        "mask": ids.describe_mask(n_tokens) if manifest.has_mask else None,
        "splits": sizes,
        **documents.describe_sources(),
        "lengths": _lengths(
            documents.lengths, sorted(set(over)) or ([seq_len] if seq_len else USUAL_LENGTHS)
        ),
        "longest": [
            {"split": name, "index": -rank, "n_tokens": length, "text": _opening(splits[name], -rank, tok)}
            for length, rank, name in documents.longest
        ],
        "vocabulary": _vocabulary(ids.counts, tok, n_top),
    }


class _Sources:
    """Documents and tokens by source and split. Each source gave a run of the documents' numbers."""

    def __init__(self, paths: list[str], n_numbers: list[int]) -> None:
        self._paths, self._edges = paths, edges_of(n_numbers)
        self._counts: dict[str, Ints] = {}  # by split: a row of documents, and one of tokens

    def add(self, split: StoredSplit, first: int, lengths: Ints) -> None:
        n_sources = len(self._paths)
        counts = self._counts.setdefault(split.name, np.zeros((2, n_sources), np.int64))
        if n_sources == 1:
            counts[:, 0] += len(lengths), lengths.sum()
        elif n_sources:
            owners = self._edges.searchsorted(split.numbers(first, first + len(lengths)), "right") - 1
            if count_ids(owners, counts[0]) < len(owners):
                raise _damaged(split.files, "a document is from none of its inputs")
            np.add.at(counts[1], owners, lengths)

    def describe(self) -> list[Figures]:
        def sizes(n_documents: Any, n_tokens: Any) -> Figures:
            return {"n_documents": int(n_documents), "n_tokens": int(n_tokens)}

        totals = sum(self._counts.values(), np.zeros((2, len(self._paths)), np.int64))
        return [
            {
                "path": path,
                **sizes(*totals[:, number]),
                "splits": {name: sizes(*counts[:, number]) for name, counts in self._counts.items()},
            }
            for number, path in enumerate(self._paths)
        ]


class _Documents:
    def __init__(self, files: StoredFiles) -> None:
        # Few lengths differ: k different ones take k²/2 tokens.
        self.lengths: Counter[int] = Counter()
        self.longest: list[tuple[int, int, str]] = []  # length, minus the index, split
        self.n_tokens = 0
        self._sources = {"sources": _inputs_of(files)}
        if mixed := files.manifest.mixed:
            corpora = _Sources([one.path for one in mixed], [one.n_numbers for one in mixed])
            self._sources = {"sources": corpora, "inputs": self._sources["sources"]}

    def add(self, split: StoredSplit) -> None:
        for sources in self._sources.values():  # An empty split is listed too.
            sources.add(split, 0, np.zeros(0, np.int64))
        for first, last in stretches(0, split.n_documents, DOCUMENTS_AT_ONCE):
            starts, ends = split.spans(first, last)
            lengths = ends - starts
            distinct, counts = np.unique(lengths, return_counts=True)
            self.lengths.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
            self.n_tokens += int(distinct @ counts)
            for length in distinct[-N_LONGEST:].tolist():
                rows = np.flatnonzero(lengths == length)[:N_LONGEST].tolist()
                self.longest += [(length, -(first + row), split.name) for row in rows]
            self.longest = heapq.nlargest(N_LONGEST, self.longest)
            for sources in self._sources.values():
                sources.add(split, first, lengths)

    def describe_sources(self) -> Figures:
        return {key: sources.describe() for key, sources in self._sources.items()}


def _inputs_of(files: StoredFiles) -> _Sources:
    paths = [entry["path"] for entry in files.manifest.inputs]
    try:
        return _Sources(paths, Origins(files, reads_inputs=False).n_encoded if len(paths) > 1 else [0])
    except Untraceable:  # The first release did not count by input.
        return _Sources([], [])


class _Ids:
    def __init__(self, files: StoredFiles) -> None:
        self._manifest = files.manifest
        if (n_ids := files.manifest.tokenizer["n_ids"]) > MAX_ID + 1:
            raise InputError(f"{files.location} has ids up to {n_ids - 1:,}, and the limit is {MAX_ID:,}")
        self.counts = np.zeros(n_ids, np.int64)  # without the padding
        self._n_marked = self._n_rejected = 0

    def add(self, split: StoredSplit, advance: Callable[[int], object]) -> None:
        for start, end in stretches(0, split.n_ids):
            ids = split.ids(start, end)
            if (n_counted := count_ids(ids, self.counts)) < len(ids):
                raise _damaged(split.files, f"the id {ids[n_counted]} is not in its vocabulary")
            if self._manifest.has_mask:
                mask = split.mask(start, end)
                self._n_marked += int(np.count_nonzero(mask))
                self._n_rejected += int(np.count_nonzero(mask == 2))
            advance(end - start)
        if n_padding := self._manifest.splits[split.name].n_padding:
            self.counts[self._manifest.tokenizer["pad_id"]] -= n_padding

    def describe_mask(self, n_tokens: int) -> Figures:
        figures = {"n_learned": self._n_marked, "share": _share(self._n_marked, n_tokens)}
        pairs = {"n_chosen": self._n_marked - self._n_rejected, "n_rejected": self._n_rejected}
        return figures | pairs if self._manifest.counts.get("n_pairs") else figures


def _count_unknown(files: StoredFiles, counts: Ints, tok: Tokenizer | None) -> int | None:
    """Without the tokenizer there is only the job's count, which includes documents that it then dropped."""
    if tok is not None:
        unknown_id = tok._spec.model._unknown_id
        return 0 if unknown_id is None else int(counts[unknown_id])
    job = files.manifest.counts
    is_all = counts.sum() == job["n_tokens"] and not (job.get("n_filtered") or job.get("n_duplicates"))
    return job.get("n_unknown") if not files.manifest.mixed and (is_all or not job.get("n_unknown")) else None


def _lengths(counted: Counter[int], limits: Sequence[int]) -> Figures | None:
    if not counted:
        return None
    lengths, n_documents = np.array(sorted(counted.items()), np.int64).T
    documents_below, tokens_below = edges_of(n_documents), edges_of(lengths * n_documents)
    n_all, n_tokens = int(documents_below[-1]), int(tokens_below[-1])

    def between(least: int, most: int) -> Figures:
        first, last = lengths.searchsorted(least), lengths.searchsorted(most, "right")
        n_inside, n_own = (int(below[last] - below[first]) for below in (documents_below, tokens_below))
        shares = {"share": n_inside / n_all, "token_share": _share(n_own, n_tokens)}
        return {"n_documents": n_inside, "n_tokens": n_own, **shares}

    shortest, longest = int(lengths[0]), int(lengths[-1])
    bins = [
        (1 << n_bits >> 1, (1 << n_bits) - 1)
        for n_bits in range(shortest.bit_length(), longest.bit_length() + 1)
    ]
    ranks = {str(percent): -(-percent * n_all // 100) for percent in PERCENTILES}
    return {
        "min": shortest,
        "max": longest,
        "mean": n_tokens / n_all,
        "percentiles": {
            name: int(lengths[documents_below[1:].searchsorted(rank)]) for name, rank in ranks.items()
        },
        "histogram": [{"min": least, "max": most, **between(least, most)} for least, most in bins],
        "over": [{"length": limit, **between(min(limit, longest) + 1, longest)} for limit in limits],
    }


def _vocabulary(counts: Ints, tok: Tokenizer | None, n_top: int) -> Figures:
    used, n_tokens = np.flatnonzero(counts), int(counts.sum())
    top = used[np.argsort(-counts[used], kind="stable")[:n_top]].tolist()
    return {
        "n_ids": len(counts),
        "n_unused": len(counts) - len(used),
        "unused_ranges": np.flatnonzero(np.diff(counts == 0, prepend=False, append=False))
        .reshape(-1, 2)
        .tolist(),
        "most_frequent": [
            {
                "id": id,
                "token": None if tok is None else tok.id_to_token(id),
                "count": int(counts[id]),
                "share": int(counts[id]) / n_tokens,
            }
            for id in top
        ],
    }


def _opening(split: StoredSplit, index: int, tok: Tokenizer | None) -> str | None:
    if tok is None:
        return None
    start, end = split.span(index)
    return str(tok.decode(split.ids(start, min(end, start + OPENING_IDS))))


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 0.0


def _damaged(files: StoredFiles, cause: str) -> InputError:
    return InputError(f"{files.location} is damaged: {cause}; `fasttok verify` checks a corpus")
