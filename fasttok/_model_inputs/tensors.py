"""Lists, numpy arrays and PyTorch tensors, from one to another."""

from __future__ import annotations

from typing import Any

import numpy as np

from fasttok._base.extras import import_extra


def check_tensor_type(value: Any) -> str | None:
    if value is not None and value not in ("np", "pt"):
        raise ValueError(f"return_tensors must be 'np', 'pt' or None; got {value!r}")
    return value  # type: ignore[no-any-return]


def to_python(value: Any) -> Any:
    """Turn an array or tensor, or a list of them, into plain lists."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, list | tuple) and value and not isinstance(value[0], int):
        return [to_python(item) for item in value]
    return value


def to_tensor(name: str, value: Any, kind: str) -> Any:
    """Convert one model input. Whole numbers from lists become int64, which collators and losses need."""
    torch = import_extra("torch", "return_tensors='pt'") if kind == "pt" else None
    if torch and isinstance(value, torch.Tensor):
        return value
    try:
        array = value if isinstance(value, np.ndarray) else _from_lists(to_python(value))
    except ValueError:
        if torch is None:
            return _array_of_rows(value)
        raise ValueError(
            f"the rows of {name!r} differ in length, so they make no tensor; "
            "pass padding=True, and truncation=True if some are too long"
        ) from None
    if torch is None:
        return array
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name!r} does not hold numbers, so it makes no tensor; remove it from the batch")
    if array.dtype == np.float64 and array is not value:
        return torch.from_numpy(array).to(torch.get_default_dtype())
    return torch.from_numpy(array)


def _from_lists(value: Any) -> Any:
    array = np.array(value)
    return array.astype(np.int64, copy=False) if array.size == 0 or array.dtype.kind in "iu" else array


def _array_of_rows(rows: Any) -> Any:
    array = np.empty(len(rows), object)
    for index, row in enumerate(rows):
        array[index] = _from_lists(row)
    return array
