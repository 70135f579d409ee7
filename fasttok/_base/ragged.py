"""Rows of different lengths, kept in one flat array."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from fasttok._base.extras import import_extra
from fasttok._base.frozen import frozen
from fasttok._base.wording import counted


@frozen(slots=True, eq=False)
class RaggedIds:
    """The ids of many texts: row ``i`` is ``ids[bounds[i]:bounds[i + 1]]``.

    Attributes
    ----------
    ids : uint32 array
        Every row's ids, end to end.
    bounds : int64 array
        One more than the rows, starting at 0.

    Examples
    --------
    >>> RaggedIds(np.array([5, 6, 7], np.uint32), np.array([0, 2, 3])).tolist()
    [[5, 6], [7]]
    """

    ids: NDArray[np.uint32]
    bounds: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, index: SupportsIndex) -> NDArray[np.uint32]:
        row = operator.index(index)
        if not -len(self) <= row < len(self):
            raise IndexError(f"row {row} is out of range for {counted(len(self), 'row')}")
        row %= len(self)
        return self.ids[self.bounds[row] : self.bounds[row + 1]]

    def __iter__(self) -> Iterator[NDArray[np.uint32]]:
        return (self.ids[start:end] for start, end in pairwise(self.bounds.tolist()))

    def tolist(self) -> list[list[int]]:
        """Return the rows as lists of Python ints."""
        ids = self.ids.tolist()
        return [ids[start:end] for start, end in pairwise(self.bounds.tolist())]

    def to_arrow(self) -> Any:
        """Return a ``pyarrow.LargeListArray`` that shares this object's memory."""
        pyarrow = import_extra("pyarrow", "RaggedIds.to_arrow")
        return pyarrow.LargeListArray.from_arrays(pyarrow.array(self.bounds), pyarrow.array(self.ids))


@frozen(slots=True, eq=False)
class PackedTexts:
    """Texts without Python strings: text ``i`` is ``data[bounds[i]:bounds[i + 1]]``.

    Whoever builds one has checked that each text is valid UTF-8; kernels do not check again.
    """

    data: NDArray[np.uint8]
    bounds: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, row: int) -> str:
        return self.data[self.bounds[row] : self.bounds[row + 1]].tobytes().decode()
