"""Ids to text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._base.lazy import cached_property
from fasttok._base.ragged import RaggedIds
from fasttok._compile import decode_steps as steps
from fasttok._compile.decode_steps import MARK, DecodeStep, Edit, Rewrite, run_all
from fasttok._core.run.decode import TableDecoder, TokenTable, vocabulary_row
from fasttok._pipeline.tidy import tidy_spaces
from fasttok._spec.spec import Spec
from fasttok._unicode.byte_alphabet import BYTE_CHARS
from fasttok.decoders import _ByteLevelPlainAdded, _SentencePiece

if TYPE_CHECKING:
    from fasttok._pipeline.decode_stream import DecodeStream


class TablePlan(NamedTuple):
    """A decoder's steps, parted into what a table of ids can hold and what must follow it."""

    first: tuple[Edit, ...]
    rest: tuple[Edit, ...]
    silent: frozenset[bytes]
    lossy: bool
    strip: steps.Trim
    tail: tuple[DecodeStep, ...]


def plan_table(rule: Iterable[DecodeStep]) -> TablePlan | None:
    """Fit steps to the form: edits of single tokens, perhaps byte runs, a join, then anything."""
    left = list(rule)
    first: tuple[Edit, ...] = ()
    rest: tuple[Edit, ...] = ()
    silent = left[0].silent if left and isinstance(left[0], Rewrite) else frozenset()
    while left and isinstance(step := left[0], Rewrite):
        if step.last is not None or any(isinstance(edit, steps.Call) for edit in step.edits):
            return None
        first, rest = first + step.alone, rest + step.edits
        del left[0]
    if left and isinstance(step := left[0], steps.ByteRuns):
        first, rest = (*first, step.unchecked), (*rest, step.unchecked)
        del left[0]
    join = left.pop(0) if left else steps.Join()
    if not isinstance(join, steps.Join):
        return None
    match left[0].alone if left and isinstance(left[0], Rewrite) else None:
        case (steps.Trim(right=0) as strip,):
            return TablePlan(first, rest, silent, join.lossy, strip, tuple(left[1:]))
    return TablePlan(first, rest, silent, join.lossy, steps.Trim(b"", 0, 0), tuple(left))


class TextDecoder:
    """A tokenizer's decoding. Tables are built on first use, once for each way to treat special tokens."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._tables: dict[bool, TableDecoder] = {}
        self._raw_tables: dict[bool, TokenTable] = {}

    def decode(self, ids: Any, skip_special_tokens: bool = False, errors: str = "strict") -> str:
        """Return the text of a sequence, array or tensor of ids, or of one id."""
        if type(ids) is not list:
            ids = as_ids(ids)
        ignore = errors != "strict" and _ignores_unknown(errors)
        if (plan := self._plan) is not None:
            table = self._tables.get(skip_special_tokens) or self._build_table(plan, skip_special_tokens)
            if (text := table.decode(ids, ignore)) is not None:
                return _text_of(plan.tail, MARK + text.encode()) if plan.tail else text
        return _text_of(self._steps, self._raw_table(skip_special_tokens).join(ids, ignore))

    def decode_rows(self, sequences: Any, skip_special_tokens: bool, errors: str) -> list[str]:
        """Return the text of each row of ids. Ids that are not in rows count as one."""
        _ignores_unknown(errors)  # A wrong value is no row's fault.
        rows, is_nested = as_rows(sequences)
        if not is_nested:
            rows = [rows] if np.size(rows) else []
        texts: list[str] = []
        try:
            for row in rows:
                texts.append(self.decode(row, skip_special_tokens, errors))
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"row {len(texts)} of the batch: {error}") from None
        return texts

    def tidy(self, text: str) -> str:
        return tidy_spaces(text, self._spec.model)

    def decode_bytes(
        self, ids: Any, skip_special_tokens: bool, errors: str, is_inside: bool = False
    ) -> bytes:
        """Return the raw bytes of ids: as a whole text, or as they stand inside one."""
        row = self._raw_table(skip_special_tokens).join(as_ids(ids), _ignores_unknown(errors))
        rule, other_rule = self._byte_rules[is_inside]
        data = run_all(rule, row).replace(MARK, b"")
        if steps.STAND_IN not in data:
            return data
        # A row cannot hold 0xFF. It belongs wherever another stand-in for it changes the result.
        other = run_all(other_rule, row).replace(MARK, b"")
        one, two = np.frombuffer(data, np.uint8), np.frombuffer(other, np.uint8)
        return np.where(one == two, one, np.uint8(0xFF)).tobytes()

    def decode_tokens(self, tokens: Iterable[str]) -> str:
        """Return the text of tokens."""
        return _text_of(self._steps, steps.to_row(map(str.encode, tokens)))

    def stream(
        self, prompt_ids: Any = (), skip_special_tokens: bool = False, errors: str = "strict"
    ) -> DecodeStream:
        """Start decoding one id at a time, after a prompt."""
        from fasttok._pipeline.decode_stream import DecodeStream

        table, ignore = self._raw_table(skip_special_tokens), _ignores_unknown(errors)
        stream = DecodeStream(self._steps, lambda ids: table.join(as_ids(ids), ignore))
        stream.step(prompt_ids)
        return stream

    @cached_property
    def _steps(self) -> tuple[DecodeStep, ...]:
        decoder = self._spec.decoder
        if isinstance(decoder, _SentencePiece):  # An added token that is no ordinary piece keeps its text.
            symbolic, id_of = {*decoder.control, decoder.unknown}, self._spec.model._vocabulary.id_of
            # One that normalizing has changed has metaspaces for its spaces, as a piece has.
            texts = {
                token.content
                for id, token in self._spec.added_tokens
                if token.content == self._added_texts[id]
            }
            return decoder._steps(text for text in texts if text in symbolic or id_of(text) is None)
        return (Rewrite(steps.ADD_SPACE, first=()),) if decoder is None else decoder._steps()

    @cached_property
    def _byte_rules(self) -> list[list[list[DecodeStep]]]:
        """For a whole text and for its inside, and then for each stand-in: the steps that keep raw bytes."""
        return [
            [
                [step.keeping_bytes(stand_in) for step in rule]
                for stand_in in (steps.STAND_IN, steps.OTHER_STAND_IN)
            ]
            for rule in (self._steps, steps.inside_text(self._steps))
        ]

    @cached_property
    def _plan(self) -> TablePlan | None:
        return plan_table(self._steps)

    @cached_property
    def _added_texts(self) -> dict[int, str]:
        return self._spec.added_texts()

    def _entries(self) -> tuple[bytes, NDArray[np.uint32]]:
        """Return every token as a row, and their ids."""
        vocabulary, added = self._spec.model._vocabulary, self._added_texts
        if isinstance(self._spec.decoder, _ByteLevelPlainAdded):
            added = {
                id: text if vocabulary.token_of(id) == text else _as_byte_chars(text)
                for id, text in added.items()
            }
        row = vocabulary_row(vocabulary) + steps.to_row(map(str.encode, added.values()))
        return row, np.concatenate([vocabulary.arrays()[2], np.fromiter(added, np.uint32, len(added))])

    def _ids_of(self, texts: set[str]) -> list[int]:
        """Return the ids that decode from one of `texts`."""
        in_model = map(self._spec.model._vocabulary.id_of, texts)
        added = self._added_texts
        return [id for id in in_model if id is not None and id not in added] + [
            id for id, text in added.items() if text in texts
        ]

    def _skipped(self, skip_special_tokens: bool) -> list[int]:
        if skip_special_tokens and isinstance(self._spec.decoder, _ByteLevelPlainAdded):
            return [id for id, token in self._spec.added_tokens if token.special]
        # `tokenizers` goes by the text, so it keeps a special token that the normalizer changes.
        special = {token.content for _, token in self._spec.added_tokens if token.special}
        return self._ids_of(special) if skip_special_tokens else []

    def _raw_table(self, skip_special_tokens: bool) -> TokenTable:
        if skip_special_tokens not in self._raw_tables:
            skipped = self._skipped(skip_special_tokens)
            self._raw_tables[skip_special_tokens] = TokenTable(*self._entries(), skipped, keep_marks=True)
        return self._raw_tables[skip_special_tokens]

    def _build_table(self, plan: TablePlan, skip_special_tokens: bool) -> TableDecoder:
        row, ids = self._entries()
        skipped = self._skipped(skip_special_tokens)
        first = rest = TokenTable(run_all(plan.rest, row), ids, skipped)
        if plan.first != plan.rest:
            silent = self._ids_of({token.decode() for token in plan.silent})
            first = TokenTable(run_all(plan.first, row), ids, skipped, silent)
        table = TableDecoder(first, rest, plan.lossy, plan.strip.character, plan.strip.left)
        self._tables[skip_special_tokens] = table
        return table


def _as_byte_chars(text: str) -> str:
    return "".join(BYTE_CHARS[byte] for byte in text.encode())


def _text_of(rule: Iterable[DecodeStep], row: bytes) -> str:
    return run_all(rule, row).replace(MARK, b"").decode()


def _ignores_unknown(errors: str) -> bool:
    if errors not in ("strict", "ignore"):
        raise ValueError(f"errors must be 'strict' or 'ignore'; got {errors!r}")
    return errors == "ignore"


def as_rows(ids: Any) -> tuple[Any, bool]:
    """Return ids as a list or array, and whether that holds rows of them."""
    if isinstance(ids, Mapping):
        ids = ids["input_ids"]
    if isinstance(ids, RaggedIds):
        return ids, True
    if isinstance(ids, np.ndarray) and ids.dtype != object:
        return ids, ids.ndim > 1
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    if isinstance(ids, Iterable) and not isinstance(ids, list | str | bytes):
        ids = list(ids)
    first = ids[0] if isinstance(ids, list) and ids else None
    return ids, isinstance(first, list | tuple) or getattr(first, "ndim", 0) > 0


def as_ids(ids: Any) -> list[int] | NDArray[Any]:
    """Return ids in a form that the kernel reads; it checks the items."""
    if isinstance(ids, np.ndarray) and ids.ndim == 1 and ids.dtype.kind in "iu":
        return ids
    if hasattr(ids, "tolist"):  # tensors, on any device
        ids = ids.tolist()
    if isinstance(ids, int):
        return [ids]
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        raise TypeError(f"ids must be a sequence or an array of integers, not {type(ids).__name__}")
    return list(ids)
