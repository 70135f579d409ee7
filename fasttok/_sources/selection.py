"""Filters, templates, transforms and kept fields, for every reader of records.

A reader finds the fields that a `Selection` names and hands them over as columns. The kernel in
_core/io/selection.pyx does the rest, apart from calling a transform and wording what is wrong with a row.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fasttok._base.ragged import PackedTexts
from fasttok._core.io.selection import JSON, Selector
from fasttok._sources.blocks import BadFile, BadRecord, Block, Bytes, Ints, ReadOptions, Reject, decode, pack
from fasttok._sources.expressions import Filter, load_transform, parse_filter, parse_template
from fasttok._sources.fields import FIELD_REMEDY, MissingField, describe_type, encode_text, find_keys, pick

RECORD = ""  # the field that stands for the whole record, as JSON text
MAX_RECORDS_SEARCHED = 10_000  # for a field that not every record has


class Column(NamedTuple):
    form: int  # JSON, TEXTS or CELLS
    data: Bytes
    spans: Ints  # each row's start and end in `data`; a start of -1 is a missing value

    @staticmethod
    def of(form: int, values: Sequence[bytes | None]) -> Column:
        packed = pack([value or b"" for value in values])
        spans = np.stack([packed.bounds[:-1], packed.bounds[1:]], axis=1)
        spans[np.array([value is None for value in values], bool)] = -1
        return Column(form, packed.data, spans)


class Rows(NamedTuple):
    """Records that are well formed."""

    columns: Sequence[Column]  # one for each of the selection's fields
    lines: Ints
    n_lines: int
    rejects: list[Reject]  # the others
    records: Callable[[list[int]], Iterable[Any]]  # gives some of the rows as Python values
    keys: Sequence[Sequence[str]] | None = None  # each field's spelling, where records may lack it


def as_json(value: Any) -> bytes:
    def plain(other: Any) -> Any:
        return other.tolist() if isinstance(other, np.generic | np.ndarray) else str(other)

    try:
        return json.dumps(value, ensure_ascii=False, default=plain).encode()
    except UnicodeEncodeError:  # a lone surrogate can only be escaped
        return json.dumps(value, default=plain).encode()


class Selection:
    """What the options make of a record. Immutable, so threads share one."""

    def __init__(self, options: ReadOptions, filters: list[Filter] | None = None) -> None:
        """`filters` stand for those of the options, where a table spells their values otherwise."""
        self._where = options.where
        self.transform = None if options.transform is None else load_transform(options.transform)
        template: list[tuple[str, str | None]] = []
        if options.text_template is not None:
            template = parse_template(options.text_template)
        elif self.transform is None:
            template = [("", RECORD if options.whole_records else options.field)]
        self.filters = filters = filters or list(map(parse_filter, options.where))
        keep: list[tuple[str, str | None]] = [
            ("{,"[number > 0] + json.dumps(name, ensure_ascii=False) + ":", name)
            for number, name in enumerate(dict.fromkeys(options.keep))
        ]
        keep += [("}\n", None)] * bool(keep)

        # The field that must be a string, and all that make the text.
        self.text_field = None if options.text_template or self.transform else template[0][1]
        self.text_fields = [field for _, field in template if field is not None]
        self.written_fields = {*self.text_fields, *options.keep}
        self._flags = dict.fromkeys(options.keep, "--keep") | {one.field: "--where" for one in filters}
        self._flags |= dict.fromkeys(self.text_fields, "--text-template" if options.text_template else "")
        self.fields = list(dict.fromkeys([*self.text_fields, *self._flags]))
        column = {field: number for number, field in enumerate(self.fields)}
        self._steps = [*(one.field for one in filters), *(field for _, field in template + keep)]
        self._selector = Selector(
            [(column[one.field], one.operator, one.value.encode(), one.is_quoted) for one in filters],
            [(text.encode(), -1 if field is None else column[field]) for text, field in template],
            [(text.encode(), -1 if field is None else column[field]) for text, field in keep],
            takes_numbers=options.text_template is not None,
        )

    @property
    def needs_records(self) -> bool:
        return self.transform is not None or RECORD in self.fields

    def blame(self, field: str, error: BadRecord) -> str:
        """Word the error about a field, with the flag that asked for it."""
        flag = self._flags[field]
        return str(error).replace(FIELD_REMEDY, f"it is named by {flag}") if flag else str(error)

    def spell(self, record: Any, *members: Any) -> list[list[str]]:
        """Spell each field as a table's header or schema does."""
        keys = []
        for field in self.fields:
            try:
                keys.append([] if field == RECORD else find_keys(record, field, *members))
            except BadRecord as error:
                raise BadFile(self.blame(field, error)) from None
        return keys

    def spell_by_samples(self, records: Iterable[Any]) -> list[list[str]]:
        """Spell each field as the first record that has it does. A field that none has is a mistake.

        The text's own field is spared that: each record that lacks it is a bad one.
        """
        keys: dict[str, list[str]] = {RECORD: []}
        seen: dict[str, dict[object, None]] = {}  # the names that stood where each field was sought
        for record in records if set(self.fields) - {RECORD} else ():
            for field in [field for field in self.fields if field not in keys]:
                try:
                    keys[field] = find_keys(record, field)
                except MissingField as error:
                    seen.setdefault(field, {}).update(dict.fromkeys(error.names))
                except BadRecord as error:
                    raise BadFile(str(error)) from None
            if keys.keys() >= set(self.fields):
                break
        for field, names in seen.items():
            if field not in keys and self._flags[field]:
                raise BadFile(self.blame(field, MissingField(field, list(names))))
        return [keys.get(field, field.split(".")) for field in self.fields]

    def apply(self, rows: Rows, n_bytes_expected: int = 0) -> Block:
        texts, kept, verdicts = self._selector.run(rows.columns, len(rows.lines), n_bytes_expected)
        block = Block(
            PackedTexts(*texts), rows.lines, rows.n_lines, rows.rejects, kept=kept and PackedTexts(*kept)
        )
        if len(block.texts) < len(verdicts):
            counts = np.bincount(verdicts[verdicts > 0], minlength=1).tolist()[1:]
            filtered = {
                expression: count for expression, count in zip(self._where, counts, strict=False) if count
            }
            rejects = [
                Reject(int(rows.lines[row]), self._explain(rows, row, -int(verdicts[row]) - 1))
                for row in (verdicts < 0).nonzero()[0].tolist()
            ]
            block = block._replace(
                lines=rows.lines[verdicts == 0], rejects=sorted(rows.rejects + rejects), filtered=filtered
            )
        if self.transform is None:
            return block
        return _transformed(self.transform, block, rows.records(np.flatnonzero(verdicts == 0).tolist()))

    def _explain(self, rows: Rows, row: int, step: int) -> str:
        """Say why a step could not use a row's value."""
        field = self._steps[step]
        index = self.fields.index(str(field))
        form, data, spans = rows.columns[index]
        start, end = spans[row]
        try:
            if start >= 0:
                value: Any = decode(data[start:end].tobytes())
                value = (
                    json.loads(value, parse_int=lambda digits: int(digits[:100])) if form == JSON else value
                )
            elif rows.keys is not None:
                value = pick(next(iter(rows.records([row]))), rows.keys[index])
            else:
                value = None
            if step < len(self._where):
                shown = repr(value[:40]) if isinstance(value, str) else describe_type(value)
                return f"the field {field!r} is {shown}, which {self._where[step]!r} cannot compare"
            encode_text(value, f"the field {field!r}")
        except BadRecord as error:
            return self.blame(str(field), error)
        except (ValueError, RecursionError):
            pass
        return f"the field {field!r} is malformed"


def _transformed(transform: Callable[[Any], Any], block: Block, records: Iterable[Any]) -> Block:
    """Give a block's documents, which are still empty, the texts that `transform` makes of their records."""
    texts, taken, rejects, n_dropped = [], [], list(block.rejects), 0
    for row, record in enumerate(records):
        try:
            if (text := _call(transform, record)) is None:
                n_dropped += 1
            else:
                texts.append(encode_text(text, "the transform's result"))
                taken.append(row)
        except BadRecord as error:
            rejects.append(Reject(int(block.lines[row]), str(error)))
    kept = block.kept
    if kept is not None:
        kept = pack([kept.data[kept.bounds[row] : kept.bounds[row + 1]].tobytes() for row in taken])
    filtered = {**block.filtered, "transform": n_dropped} if n_dropped else block.filtered
    lines = block.lines[np.array(taken, np.int64)]
    return Block(pack(texts), lines, block.n_lines, sorted(rejects), filtered=filtered, kept=kept)


def _call(transform: Callable[[Any], Any], record: Any) -> Any:
    if isinstance(record, BadRecord):  # it passed the scanner, but Python cannot hold it
        raise record
    try:
        return transform(record)
    except MemoryError:
        raise
    except Exception as error:
        raise BadRecord(f"the transform raised {type(error).__name__}: {error}") from None
