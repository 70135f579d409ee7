"""The distinct words of a corpus and their counts: all that a trainer sees of the text."""

from __future__ import annotations

import queue
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._base.ragged import PackedTexts
from fasttok._base.threads import count_threads, start_thread
from fasttok._compile.plan import needs_spans, plan_marked_words, plan_words
from fasttok._compile.step import compile_steps
from fasttok._core.common.stage import Marker, StageList
from fasttok._pipeline.encoding import text_steps
from fasttok._training.count import WordCounter, WordTable
from fasttok._unicode.byte_alphabet import BYTE_CHARS

if TYPE_CHECKING:
    from fasttok._spec.spec import Spec

MAX_TEXT_BYTES = 2**62  # of words times their counts, so that no sum overflows
_WORDS_PER_BATCH = 1 << 15

# The arguments of WordCounter.add.
_Batch = tuple[NDArray[np.uint8], NDArray[np.int64], NDArray[np.int64] | None]


class Splitter(NamedTuple):
    """How text becomes words: they are the fragments that the stages leave, cut further by the marker."""

    stages: StageList
    marker: Marker | None = None
    needs_spans: bool = False
    token_word: bytes = b""  # what an added token counts as; by default, its text


@dataclass(frozen=True, slots=True, eq=False)
class WordCounts:
    """Word ``i`` is ``data[bounds[i]:bounds[i + 1]]``, in UTF-8, and occurs ``counts[i]`` times.

    The most frequent word comes first. With `byte_level`, each byte stands for its character in
    ``BYTE_CHARS``.
    """

    data: NDArray[np.uint8]
    bounds: NDArray[np.int64]
    counts: NDArray[np.int64]
    byte_level: bool = False

    @classmethod
    def from_dict(cls, counts: Mapping[str, int]) -> WordCounts:
        """Take the counts as given. Empty words and those with a count of 0 are left out."""
        for word, count in counts.items():
            if not isinstance(word, str):
                raise TypeError(f"a word must be a str, not {type(word).__name__}")
            if not isinstance(count, int | np.integer) or count < 0:
                raise ValueError(f"the count of {word!r} must be a whole number of at least 0; got {count!r}")
        kept = [(word.encode(), int(count)) for word, count in counts.items() if word and count]
        if sum(len(word) * count for word, count in kept) > MAX_TEXT_BYTES:
            raise ValueError(f"the counts stand for more than {MAX_TEXT_BYTES:,} bytes of text")
        data = np.frombuffer(b"".join(word for word, _ in kept), np.uint8)
        bounds = np.cumsum([0, *(len(word) for word, _ in kept)], dtype=np.int64)
        weights = np.array([count for _, count in kept], np.int64)
        return cls(*_count([(data, bounds, weights)], Splitter(StageList(())), 1).arrays())

    def __len__(self) -> int:
        return len(self.counts)

    def words(self, stop: int | None = None) -> list[str]:
        """Return the first `stop` words, or all, as a model sees them."""
        edges = self.bounds[: None if stop is None else stop + 1].tolist()
        data = self.data[: edges[-1]].tobytes()
        if self.byte_level:
            text = data.decode("latin-1").translate(BYTE_CHARS)
            return [text[start:end] for start, end in pairwise(edges)]
        return [data[start:end].decode() for start, end in pairwise(edges)]

    def to_dict(self) -> dict[str, int]:
        return dict(zip(self.words(), self.counts.tolist(), strict=True))

    def split(self, splitter: Splitter, threads: int | None = None) -> WordCounts:
        """Return the counts of the words that `splitter` makes of these."""
        starts = range(0, len(self), _WORDS_PER_BATCH)
        ranges = ((start, start + _WORDS_PER_BATCH) for start in starts)
        batches = ((self.data, self.bounds[start : end + 1], self.counts[start:end]) for start, end in ranges)
        return WordCounts(*_count(batches, splitter, count_threads(threads)).arrays(), self.byte_level)


def count_words(spec: Spec, blocks: Iterable[PackedTexts], threads: int | None = None) -> WordCounts:
    """Count the words that the normalizer and pre-tokenizer of `spec` make of the texts."""
    words, byte_level = plan_words(text_steps(spec))
    if words.back and spec.added_tokens:  # They count as words, as in `tokenizers`, but are not normalized.
        words = plan_marked_words(text_steps(spec))
    splitter = Splitter(compile_steps(words.front), words.marker, needs_spans(words.front))
    batches = ((block.data, block.bounds, None) for block in blocks)
    counts = WordCounts(*_count(batches, splitter, count_threads(threads)).arrays(), byte_level)
    if not words.back:
        return counts
    back = plan_marked_words(words.back)
    return counts.split(Splitter(compile_steps(back.front), back.marker), threads)


def _count(batches: Iterable[_Batch], splitter: Splitter, n_threads: int) -> WordTable:
    """Only this thread draws from `batches`: a user's iterator may be tied to it, as a database cursor is.

    It counts a batch itself whenever the others have enough waiting.
    """
    table = WordTable()
    waiting: queue.SimpleQueue[_Batch | None] = queue.SimpleQueue()
    errors: list[BaseException] = []
    helpers: list[threading.Thread] = []

    def count_all(source: Iterator[_Batch]) -> None:
        try:
            counter = WordCounter(table, *splitter)
            while not errors and (batch := next(source, None)) is not None:
                counter.add(*batch)
            counter.flush()
        except BaseException as error:
            errors.append(error)

    def own_share() -> Iterator[_Batch]:
        for index, batch in enumerate(batches):
            if 0 < index < n_threads and (helper := start_thread(count_all, iter(waiting.get, None))):
                helpers.append(helper)
            if waiting.qsize() < 2 * len(helpers) and not errors:
                waiting.put(batch)
            else:
                yield batch

    try:
        count_all(own_share())
    finally:
        for _ in range(n_threads):
            waiting.put(None)
        for helper in helpers:
            helper.join()
    if errors:
        raise errors[0]
    return table
