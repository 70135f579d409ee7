"""A tokenizer's compiled path from text to ids, for one text or for many on several threads.

A spec's components state their rules as *steps* (`text_steps`): match added tokens, normalize, match
those that are normalized, split into words. The model then spells each word, and the post-processor's
*frame* of special ids goes around the result. For BERT:

    "Hi there!"  ->  "hi there!"  ->  hi  there  !  ->  7632 2045 999  ->  101 7632 2045 999 102

Two kernels run the steps. The `Encoder` runs a `Plan`, which arranges them so that most words are found in
a cache, and never meet the model. The `Tracer` is slower, and tells where each token came from.

One short text goes straight to the encoder. Many texts, or a long one, become `Slices`; runs of slices
are the *tasks* that threads take, and a `Gatherer` lays their ids end to end.
"""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._base.lazy import cached_property
from fasttok._base.ragged import PackedTexts, RaggedIds
from fasttok._base.threads import count_threads, run_tasks
from fasttok._compile.added import MatchAdded, Pattern
from fasttok._compile.plan import Plan, ends_in_byte_chars, plan_cuts, plan_ids
from fasttok._compile.step import Step, compile_steps
from fasttok._core.common.segmenter import Segmenter
from fasttok._core.run.budget import Budget
from fasttok._core.run.encoder import Encoder
from fasttok._core.run.slices import Slices, find_cut
from fasttok._core.run.tracer import Tracer
from fasttok._core.split.seams import SeamMarker
from fasttok._pipeline.gather import Gatherer
from fasttok._spec.spec import Spec
from fasttok.models import BPE
from fasttok.processors import single_frame

# Characters per task: about a millisecond of work, whose ids stay in the processor's cache.
TASK_CHARS = 1 << 18
# A longer text is cut into tasks, which bounds scratch space and lets threads share it.
LONG_TEXT_CHARS = 4 * TASK_CHARS
# Up to here, copying ids out of the workspace costs less than fresh pages for a result of their own.
COPIED_CHARS = 20 * TASK_CHARS
# A batch's result is reserved at one id per byte, which few texts exceed. Pages that are never written cost
# nothing, but a system may refuse to promise them, so there is a ceiling.
MAX_RESERVED_IDS = 1 << 28

Texts = Iterable[str] | PackedTexts
Options = tuple[bool, bool, int, int]  # of the encoder: framed, split_special, seed and first_row


class Trace(NamedTuple):
    """Tokens with their origins, before post-processing. Row i is ``bounds[i]:bounds[i + 1]``."""

    ids: NDArray[np.uint32]
    bounds: NDArray[np.int64]
    offsets: NDArray[np.int64]  # (n, 2), in characters
    word_ids: NDArray[np.int64]
    surfaces: dict[int, str]  # by token index: the text that an added or unknown token matched


def text_steps(spec: Spec) -> list[Step]:
    """Return everything that happens to a text before the model sees its words."""
    raw: list[Pattern] = []
    normalized: list[Pattern] = []
    # Of two tokens that normalize to one text, the reference finds either; we find the lower id.
    for id, token in reversed(spec.added_tokens):
        if text := spec.matched_text(token):
            pattern = Pattern(text, id, token.single_word, token.lstrip, token.rstrip, token.special)
            (normalized if token.normalized else raw).append(pattern)
    return [
        *([MatchAdded(tuple(raw))] if raw else []),
        *(spec.normalizer._steps() if spec.normalizer else ()),
        *([MatchAdded(tuple(normalized))] if normalized else []),
        *(spec.pre_tokenizer._steps() if spec.pre_tokenizer else ()),
    ]


def is_byte_level(spec: Spec) -> bool:
    return ends_in_byte_chars(text_steps(spec))


class Pipeline:
    """Compiles each kernel when it is first needed. Threads may share one."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.frame = single_frame(spec.post_processor)
        self._seed: int | None = getattr(spec.model, "_seed", None)
        self._n_rows_drawn = 0
        self._direct: Encoder | None = None  # the encoder, once built, if one text needs nothing more

    @cached_property
    def steps(self) -> list[Step]:
        return text_steps(self.spec)

    @cached_property
    def segmenter(self) -> Segmenter:
        return self.spec.model._segmenter()

    @cached_property
    def plan(self) -> Plan:
        return plan_ids(self.steps, self.spec.model._for_plan(lambda: self.segmenter))

    @cached_property
    def _encoder(self) -> Encoder:
        prefix, suffix = self.frame if len(self.frame) == 2 else ((), ())
        return Encoder(*self.plan, prefix, suffix)

    @cached_property
    def _tracer(self) -> Tracer:
        from fasttok._pipeline.ruler import plan_ruler

        ruler = plan_ruler(self.steps, self.spec.model) if self.is_plain else None
        return Tracer(compile_steps(self.steps), self.segmenter, ruler)

    @cached_property
    def _cuts(self) -> SeamMarker | None:
        model = self.spec.model
        # The character before a cut is encoded alone, which such a model may refuse.
        if self.plan.segmenter.is_random or model._base._may_refuse_part_of_a_word:
            return None
        return plan_cuts(self.steps, model._rules().seams() if isinstance(model, BPE) else [])

    @cached_property
    def is_plain(self) -> bool:
        """Whether the template holds the text once, and the ids are not random."""
        return len(self.frame) == 2 and not self.plan.segmenter.is_random

    def compile(self) -> Encoder | None:
        """Build the encoder now, and return it if one text needs nothing more.

        Errors then show early, and forked workers share the tables.
        """
        encoder = self._encoder
        self._direct = encoder if self.is_plain else None
        return self._direct

    def encode(self, text: str, add_special_tokens: bool, split_special: bool = False) -> list[int]:
        if self._direct is not None and type(text) is str and len(text) <= LONG_TEXT_CHARS:
            return self._direct.encode(text, add_special_tokens, split_special)
        if not isinstance(text, str):
            raise TypeError(f"expected a str, got {type(text).__name__}")
        self.compile()
        rows = self.encode_rows([text], add_special_tokens=add_special_tokens, split_special=split_special)
        ids: list[int] = rows.ids.tolist()
        return ids

    def count(
        self, text: str, add_special_tokens: bool, split_special: bool, threads: int | None = None
    ) -> int:
        if self._direct is not None and threads is None and len(text) <= LONG_TEXT_CHARS:
            return self._direct.count(text, add_special_tokens, split_special)
        self.compile()
        counts = self.count_rows(
            [text], add_special_tokens=add_special_tokens, split_special=split_special, threads=threads
        )
        return int(counts[0])

    def budget(self, text: str, max_tokens: int, split_special: bool) -> Budget:
        if self.plan.segmenter.is_random:
            raise ValueError("this tokenizer samples, so a text has no one count; cut with one that does not")
        return Budget(text, lambda stretch: self.count(stretch, False, split_special), max_tokens)

    def encode_rows(
        self,
        texts: Texts,
        *,
        add_special_tokens: bool,
        split_special: bool = False,
        threads: int | None = None,
        first_row: int | None = None,
    ) -> RaggedIds:
        """Encode many texts. `first_row` fixes the random stream of a sampling model."""
        return self._encode(_slices_of(texts), add_special_tokens, split_special, threads, first_row)[0]

    def encode_plain_rows(
        self,
        texts: Texts,
        *,
        add_special_tokens: bool,
        threads: int | None = None,
        first_row: int | None = None,
    ) -> tuple[RaggedIds, NDArray[np.int64]]:
        """Encode with special-token text left as text, and return the rows that held some too."""
        return self._encode(_slices_of(texts), add_special_tokens, True, threads, first_row)

    def count_rows(
        self,
        texts: Texts,
        *,
        add_special_tokens: bool,
        split_special: bool = False,
        threads: int | None = None,
    ) -> NDArray[np.int64]:
        """Count each text's tokens, without keeping them."""
        slices, gatherer = _slices_of(texts), Gatherer(0, keeps_ids=False)
        options = False, split_special, *self._draw(self.plan.segmenter, slices.n_rows, None)
        self._cut_long_texts(slices)
        self._run_tasks(slices, options, count_threads(threads), gatherer)
        counts = np.diff(gatherer.bounds())
        counts *= len(self.frame) - 1
        counts += sum(map(len, self.frame)) if add_special_tokens else 0
        return counts

    def find_cut(self, data: NDArray[np.uint8], start: int) -> int | None:
        """Return the first byte at or after `start` where UTF-8 text can be cut exactly, or None."""
        return find_cut(self._cuts, data, start) if self._cuts else None

    def encode_slice(
        self, data: NDArray[np.uint8], *, continues: bool, split_special: bool, threads: int | None = None
    ) -> tuple[NDArray[np.uint32], bool]:
        """Encode a stretch between cuts, and tell whether it held special-token text.

        With `continues`, `data` starts with the one character before its cut.
        """
        slices = Slices.from_utf8(data, [0, len(data)], continues)
        rows, held = self._encode(slices, False, split_special, threads, None)
        return rows.ids, len(held) > 0

    def trace(
        self, text: str, split_special: bool
    ) -> tuple[list[int], list[tuple[int, int]], list[int], dict[int, str]]:
        """Return the ids, offsets, word ids and surfaces of one text. The model must not sample."""
        tracer = self._tracer
        return tracer.trace(text, split_special, tracer.ruler and self.encode(text, False, split_special))

    def trace_rows(
        self,
        texts: Texts,
        *,
        split_special: bool = False,
        threads: int | None = None,
        first_row: int | None = None,
    ) -> Trace:
        """Encode many texts, and record where each token came from. `first_row` is as in `encode_rows`."""
        texts = texts if isinstance(texts, PackedTexts) else tuple(texts)
        slices, tracer = _slices_of(texts), self._tracer
        options: tuple[Any, ...] = split_special, *self._draw(self.segmenter, slices.n_rows, first_row)
        if tracer.ruler:
            rows = self.encode_rows(
                texts, add_special_tokens=False, split_special=split_special, threads=threads
            )
            options += rows.ids, rows.bounds
        edges = slices.tasks(TASK_CHARS // 8)
        if len(edges) == 2:
            return Trace(*tracer.trace_slices(slices, 0, len(slices), *options))
        traces = {}

        def run(task: int, _: int) -> None:
            traces[task] = Trace(*tracer.trace_slices(slices, edges[task], edges[task + 1], *options))

        run_tasks(run, len(edges) - 1, count_threads(threads))
        return _join_traces([traces[task] for task in sorted(traces)])

    def encode_nbest(
        self, text: str, n: int, add_special_tokens: bool, split_special: bool
    ) -> list[list[int]]:
        from fasttok._core.unigram.sampling import best_segmentations
        from fasttok.models._variants import lattice_of

        lattice = lattice_of(self.segmenter, "encode_nbest")
        rows = best_segmentations(lattice, self.words(text, split_special), n)
        head, *tails = self.frame if add_special_tokens else ((), ())
        return [[*head, *(id for tail in tails for id in (*ids, *tail))] for ids in rows]

    def words(self, text: str, split_special: bool = False) -> list[str | int]:
        """Return the words that the model sees in a text, and the id of each added token between them."""
        return self._tracer.words(text, split_special)

    def _encode(
        self, slices: Slices, framed: bool, split_special: bool, threads: int | None, first_row: int | None
    ) -> tuple[RaggedIds, NDArray[np.int64]]:
        options = framed, split_special, *self._draw(self.plan.segmenter, slices.n_rows, first_row)
        n_expected = min(slices.max_bytes + slices.n_rows * sum(map(len, self.frame)), MAX_RESERVED_IDS)
        self._cut_long_texts(slices)
        is_one_task = slices.length + slices.n_rows <= TASK_CHARS
        n_threads = 1 if is_one_task and threads is None else count_threads(threads)
        if is_one_task or n_threads == 1:
            n_reserved = n_expected if slices.length > COPIED_CHARS else 0
            ids, bounds, held = self._encoder.encode_slices(slices, 0, len(slices), *options, n_reserved)
        else:
            gathered = self._run_tasks(slices, options, n_threads, Gatherer(n_expected))
            ids, bounds, held = gathered.ids(), gathered.bounds(), gathered.held_rows()
        rows = RaggedIds(ids, bounds)
        if len(self.frame) != 2:
            rows = _repeat_in_frame(rows, self.frame if framed else ((),) * len(self.frame))
        return rows, held

    def _cut_long_texts(self, slices: Slices) -> None:
        if slices.longest > LONG_TEXT_CHARS and self._cuts:
            slices.cut(self._cuts, TASK_CHARS)

    def _run_tasks(self, slices: Slices, options: Options, n_threads: int, gatherer: Gatherer) -> Gatherer:
        encoder, edges = self._encoder, slices.tasks(TASK_CHARS)

        def run(task: int, _: int) -> None:
            gatherer.add(task, *encoder.encode_slices(slices, edges[task], edges[task + 1], *options))

        run_tasks(run, len(edges) - 1, n_threads)
        return gatherer

    def _draw(self, segmenter: Segmenter, n_rows: int, first_row: int | None) -> tuple[int, int]:
        """Return the seed and the number of the first row. Each row of each call gets a stream of its own."""
        if not segmenter.is_random:
            return 0, 0
        if self._seed is None:
            return int.from_bytes(os.urandom(8)), 0  # Drawn anew, or forked workers would all sample alike.
        if first_row is None:
            first_row = self._n_rows_drawn
            self._n_rows_drawn += n_rows
        return self._seed % 2**64, first_row


def _slices_of(texts: Texts) -> Slices:
    if isinstance(texts, PackedTexts):
        return Slices.from_utf8(texts.data, texts.bounds)
    return Slices.from_strings(texts)


def _join_traces(traces: list[Trace]) -> Trace:
    starts = itertools.accumulate((len(trace.ids) for trace in traces), initial=0)
    placed = list(zip(starts, traces, strict=False))
    return Trace(
        np.concatenate([trace.ids for trace in traces]),
        np.concatenate([[0], *(start + trace.bounds[1:] for start, trace in placed)]),
        np.concatenate([trace.offsets for trace in traces]),
        np.concatenate([trace.word_ids for trace in traces]),
        {start + index: text for start, trace in placed for index, text in trace.surfaces.items()},
    )


def _repeat_in_frame(rows: RaggedIds, frame: tuple[tuple[int, ...], ...]) -> RaggedIds:
    """Apply a template that holds the text more than once, or not at all."""
    head, *tails = (np.array(run, np.uint32) for run in frame)
    framed = [np.concatenate([head, *(ids for tail in tails for ids in (row, tail))]) for row in rows]
    return RaggedIds(np.concatenate([head[:0], *framed]), np.cumsum([0, *map(len, framed)], dtype=np.int64))
