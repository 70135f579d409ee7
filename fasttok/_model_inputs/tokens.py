"""The tokens of a call's texts, before a template, truncation or padding."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._base.lazy import cached_property
from fasttok._base.ragged import PackedTexts
from fasttok._base.wording import counted
from fasttok._core.common.utf8 import describe_surrogate
from fasttok._core.run.pad import count_end_spaces
from fasttok._core.run.row import look_up
from fasttok._model_inputs.columns import as_texts
from fasttok._spec.spec import Spec
from fasttok._unicode.byte_alphabet import BYTE_CHARS
from fasttok._unicode.charsets import WHITESPACE

if TYPE_CHECKING:
    from fasttok._pipeline.encoding import Pipeline, Trace

# What a post-processor trims off a token's offsets.
SPACES = "".join(chr(code) for span in WHITESPACE.ranges() for code in range(*span)) + BYTE_CHARS[0x20]


class Texts(NamedTuple):
    """All first texts, then all second ones. With `word_bounds`, `rows` holds words, and those group them."""

    rows: Sequence[str] | PackedTexts
    is_pair: bool = False
    is_batch: bool = False
    word_bounds: NDArray[np.int64] | None = None


def gather_texts(text: Any, text_pair: Any, is_split_into_words: bool) -> Texts:
    """Read the shapes of input that `transformers` takes. The result shares no list with the caller."""
    if isinstance(text, str) and not is_split_into_words:
        if text_pair is not None and not isinstance(text_pair, str):
            raise TypeError(f"with one text, text_pair must be a str; got {type(text_pair).__name__}")
        return Texts((text,) if text_pair is None else (text, text_pair), text_pair is not None)
    first = as_texts(text)
    second = None if text_pair is None else as_texts(text_pair)
    is_batch = not is_split_into_words or (len(first) > 0 and not isinstance(first[0], str))
    if not is_batch:
        return _join_words([first] if second is None else [first, second], second is not None, False)
    if second is None and len(first) > 0 and _is_pair(first[0], is_split_into_words):
        first, second = _unzip(first)
    if second is not None and len(second) != len(first):
        raise ValueError(f"got {counted(len(first), 'text')}, but {len(second)} in text_pair")
    if isinstance(first, PackedTexts) and second is None:
        return Texts(first, False, True)
    if isinstance(first, PackedTexts) and isinstance(second, PackedTexts):
        bounds = np.concatenate([first.bounds, second.bounds[1:] + len(first.data)])
        return Texts(PackedTexts(np.concatenate([first.data, second.data]), bounds), True, True)
    rows = _listed(first) + _listed(() if second is None else second)
    return (
        _join_words(rows, second is not None, True)
        if is_split_into_words
        else Texts(rows, second is not None, True)
    )


def _listed(texts: Sequence[Any] | PackedTexts) -> list[Any]:
    return [texts[row] for row in range(len(texts))] if isinstance(texts, PackedTexts) else list(texts)


def _is_pair(item: object, is_split_into_words: bool) -> bool:
    if not isinstance(item, list | tuple):
        return False
    return not is_split_into_words or (len(item) == 2 and isinstance(item[0], list | tuple))


def _unzip(pairs: Any) -> tuple[list[Any], list[Any]]:
    for row, pair in enumerate(pairs):
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise TypeError(
                f"row {row} is not a pair of texts; a batch holds only texts or only pairs, "
                "and lists of words need is_split_into_words=True"
            )
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def _join_words(texts: list[Any], is_pair: bool, is_batch: bool) -> Texts:
    words: list[str] = []
    lengths = []
    for text in texts:
        listed = text if isinstance(text, list) else _listed(as_texts(text))
        words += listed
        lengths.append(len(listed))
    return Texts(words, is_pair, is_batch, np.array([0, *accumulate(lengths)], np.int64))


def _blame_bad_text(texts: Texts) -> None:
    """Name a bad text by its place in the call. The pipeline counts along both halves and all words."""
    bounds = texts.word_bounds
    if isinstance(texts.rows, PackedTexts) or not (texts.is_pair or bounds is not None):
        return

    def place(index: int) -> str:
        word, n_texts = "", len(texts.rows)
        if bounds is not None:
            number = int(np.searchsorted(bounds, index, side="right")) - 1
            word, index, n_texts = f"word {index - bounds[number]} of ", number, len(bounds) - 1
        half, row = divmod(index, n_texts // (1 + texts.is_pair))
        return f"{word}{('the first text of ', 'the second text of ')[half] * texts.is_pair}row {row}"

    for index, text in enumerate(texts.rows):
        if not isinstance(text, str):
            raise TypeError(f"{place(index)} is {type(text).__name__}, not str") from None
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise ValueError(f"{place(index)}: {describe_surrogate(text, error.start)}") from None


def count_per_row(flags: NDArray[Any], bounds: NDArray[np.int64]) -> NDArray[np.intp]:
    """Return how many tokens of each row are flagged."""
    return np.diff(np.searchsorted(np.flatnonzero(flags), bounds))


class TokenTable:
    """Each id's token, and the spaces at its ends."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        # Filled as ids turn up: doing so for a whole vocabulary would cost more than loading it.
        self._spaces: NDArray[np.int32] | None = None

    @cached_property
    def _added(self) -> dict[int, str]:
        return {id: token.content for id, token in self.spec.added_tokens}

    @cached_property
    def _tokens(self) -> list[str | None]:
        return [None] * self.spec.n_ids

    @cached_property
    def spelled_by_text(self) -> frozenset[int | None]:
        """The ids whose token may be the text that they matched, which only a trace tells."""
        return frozenset([self.spec.model._unknown_id, *self._added])

    def token_of(self, id: int) -> str:
        return self._added.get(id) or self.spec.model.id_to_token(id) or ""

    def tokens_of(self, ids: list[int]) -> list[str]:
        return look_up(self._tokens, self.token_of, ids)

    def count_spaces(self, trace: Trace) -> NDArray[np.int32]:
        """Return the number of leading and of trailing spaces in each token."""
        if self._spaces is None:
            self._spaces = np.full((self.spec.n_ids, 2), -1, np.int32)
        table = self._spaces
        counts = table.take(trace.ids, axis=0)
        new = list(set(trace.ids[counts[:, 0] < 0].tolist()))
        if new:
            table[new] = _count_spaces([self.token_of(id) for id in new])
            counts = table.take(trace.ids, axis=0)
        if trace.surfaces:
            counts[list(trace.surfaces)] = _count_spaces(list(trace.surfaces.values()))
        return counts


def _count_spaces(tokens: list[str]) -> list[tuple[int, int]]:
    return [count_end_spaces(token, SPACES) for token in tokens]


class Tokens:
    """The ids of some texts at once, and their offsets and words when those are first asked for."""

    def __init__(
        self,
        pipeline: Pipeline,
        texts: Texts,
        split_special: bool,
        trace: Trace | None = None,
        *,
        traced: bool = False,
    ) -> None:
        self.texts = texts
        self._pipeline = pipeline
        self._split_special = split_special
        self._trace = trace
        # A second run of a sampling tokenizer would give other tokens, and `encode_rows` repeats a
        # text that the template repeats.
        try:
            if trace is not None or traced or not pipeline.is_plain:
                rows: Any = self.trace()
            else:
                rows = pipeline.encode_rows(texts.rows, add_special_tokens=False, split_special=split_special)
        except (TypeError, ValueError):
            _blame_bad_text(texts)
            raise
        self.ids: NDArray[np.uint32] = rows.ids
        self.bounds: NDArray[np.int64] = (
            rows.bounds if texts.word_bounds is None else rows.bounds[texts.word_bounds]
        )

    def trace(self) -> Trace:
        if self._trace is None:
            self._trace = self._pipeline.trace_rows(self.texts.rows, split_special=self._split_special)
        return self._trace

    def word_ids(self) -> NDArray[np.int64]:
        groups = self.texts.word_bounds
        if groups is None:
            return self.trace().word_ids
        in_text = np.arange(groups[-1]) - np.repeat(groups[:-1], np.diff(groups))
        return np.repeat(in_text, np.diff(self.trace().bounds))
