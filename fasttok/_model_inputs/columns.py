"""String columns of pyarrow, pandas and polars, read without making Python strings."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fasttok._base.extras import import_extra
from fasttok._base.ragged import PackedTexts
from fasttok._base.wording import counted
from fasttok._core.common.utf8 import first_invalid_byte


def as_texts(texts: Any) -> Sequence[str] | PackedTexts:
    """Bring any collection of texts to one of the two forms that a pipeline takes."""
    if isinstance(texts, list | tuple | PackedTexts):
        return texts
    if hasattr(texts, "columns") or hasattr(texts, "column_names"):
        raise TypeError(f"expected one column of texts, got a whole {type(texts).__name__}")
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
        raise TypeError(f"expected a list or a column of texts, got {type(texts).__name__}")
    library = type(texts).__module__.partition(".")[0]
    if library == "pyarrow":
        return _pack(texts)
    if library == "polars":
        import_extra("pyarrow", "Reading a polars column")
        return _pack(texts.to_arrow())  # type: ignore[attr-defined]
    if library == "pandas" and getattr(texts.dtype, "storage", None) == "pyarrow":  # type: ignore[attr-defined]
        return _pack(import_extra("pyarrow", "Reading a pandas column").array(texts))
    return texts.tolist() if isinstance(texts, np.ndarray) else list(texts)


def _pack(column: Any) -> PackedTexts:
    pyarrow = import_extra("pyarrow", "Reading an Arrow column")
    kind = (
        getattr(column.type, "value_type", None) if pyarrow.types.is_dictionary(column.type) else column.type
    )
    if kind not in (pyarrow.string(), pyarrow.large_string(), pyarrow.string_view(), pyarrow.null()):
        raise TypeError(f"expected a column of strings, got one of {column.type}")
    if kind != column.type:  # Arrow cannot decode a dictionary of string views directly.
        column = column.cast(pyarrow.dictionary(column.type.index_type, pyarrow.large_string()))
    if column.type != pyarrow.string() or isinstance(column, pyarrow.ChunkedArray):
        column = column.cast(pyarrow.large_string())
    if isinstance(column, pyarrow.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if column.null_count:
        row = int(np.argmax(column.is_null().to_numpy(zero_copy_only=False)))
        nulls = counted(column.null_count, "null")
        raise ValueError(f"row {row} is null; drop or fill the column's {nulls}")
    if len(column) == 0:
        return PackedTexts(np.empty(0, np.uint8), np.zeros(1, np.int64))
    _, offsets, data = column.buffers()
    offset_type = np.int32 if column.type == pyarrow.string() else np.int64
    first = column.offset * np.dtype(offset_type).itemsize
    bounds = np.frombuffer(offsets, offset_type, len(column) + 1, first).astype(np.int64)
    text = np.frombuffer(data or b"", np.uint8)
    if bounds[0] < 0 or bounds[-1] > len(text) or (bounds[1:] < bounds[:-1]).any():
        raise ValueError("the column's offsets are out of order or point outside its data")
    return _checked(PackedTexts(text[bounds[0] : bounds[-1]], bounds - bounds[0]))


def _checked(texts: PackedTexts) -> PackedTexts:
    """Arrow promises UTF-8, but does not check buffers that it is handed."""
    bad = first_invalid_byte(texts.data)
    if bad is None:
        starts = texts.bounds[texts.bounds < len(texts.data)]
        inside_character = starts[texts.data[starts] & 0xC0 == 0x80]
        if len(inside_character) == 0:
            return texts
        bad = int(inside_character[0]) - 1
    row = int(np.searchsorted(texts.bounds, bad, side="right")) - 1
    raise ValueError(f"row {row} is not valid UTF-8 at byte {bad - texts.bounds[row]}")
