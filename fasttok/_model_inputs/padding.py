"""Padding rows that are already encoded, as a data collator does."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fasttok._base.wording import counted
from fasttok._model_inputs.batch_encoding import BatchEncoding
from fasttok._model_inputs.options import Padding
from fasttok._model_inputs.tensors import check_tensor_type, to_python


def pad_encoded(encoded: Any, padding: Padding, wants_mask: bool, tensor_type: str | None) -> BatchEncoding:
    """Pad one example, a mapping of columns, or a list of examples. Other keys stay as they are."""
    columns = _as_columns(encoded)
    tensor_type = check_tensor_type(tensor_type) or _tensor_type_of(columns["input_ids"])
    columns = {name: to_python(values) for name, values in columns.items()}
    fillers = {"input_ids": padding.id, "token_type_ids": 0, "special_tokens_mask": 1, "attention_mask": 0}
    is_batch = not columns["input_ids"] or isinstance(columns["input_ids"][0], list | tuple)
    rows = {name: columns[name] if is_batch else [columns[name]] for name in fillers if name in columns}
    lengths = [len(row) for row in rows["input_ids"]]
    for name, values in columns.items() if is_batch else ():
        if len(values) != len(lengths):
            raise ValueError(
                f"got {counted(len(lengths), 'row')} of 'input_ids', but {len(values)} of {name!r}"
            )
    for name, values in rows.items():
        for number, (row, length) in enumerate(zip(values, lengths, strict=True)):
            if len(row) != length:
                raise ValueError(f"row {number} has {counted(length, 'id')}, but {len(row)} in {name!r}")
    if wants_mask and "attention_mask" not in rows:
        rows["attention_mask"] = [[1] * length for length in lengths]
    width = padding.width(max(lengths, default=0))
    for name, values in rows.items():
        gaps = ([fillers[name]] * (width - length) for length in lengths)
        padded = [
            [*gap, *row] if padding.on_left else [*row, *gap] for row, gap in zip(values, gaps, strict=True)
        ]
        columns[name] = padded if is_batch else padded[0]
    return BatchEncoding(columns).convert_to_tensors(tensor_type)


def _as_columns(encoded: Any) -> dict[str, Any]:
    if isinstance(encoded, list | tuple) and all(isinstance(example, Mapping) for example in encoded):
        names = list(encoded[0]) if encoded else ["input_ids"]
        try:
            encoded = {name: [example[name] for example in encoded] for name in names}
        except KeyError as error:
            raise ValueError(f"the first example has {error}, but a later one lacks it") from None
    if not isinstance(encoded, Mapping):
        raise TypeError(
            f"pad takes a mapping with 'input_ids', or a list of them; got {type(encoded).__name__}"
        )
    if "input_ids" not in encoded:
        raise ValueError(f"pad needs 'input_ids', but got only {list(encoded)}")
    return dict(encoded)


def _tensor_type_of(ids: Any) -> str | None:
    """Arrays or tensors that go in come out as such."""
    first = ids[0] if len(ids) else None
    if isinstance(first, np.ndarray):
        return "np"
    return "pt" if type(first).__module__ == "torch" else None
