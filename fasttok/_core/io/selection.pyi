from collections.abc import Sequence
from typing import Self, final

import numpy as np
from numpy.typing import NDArray

_Packed = tuple[NDArray[np.uint8], NDArray[np.int64]]

JSON: int
TEXTS: int
CELLS: int

@final
class Selector:
    def __new__(
        cls,
        filters: Sequence[tuple[int, str, bytes, bool]],
        template: Sequence[tuple[bytes, int]],
        keep: Sequence[tuple[bytes, int]],
        takes_numbers: bool,
    ) -> Self: ...
    def run(
        self,
        columns: Sequence[tuple[int, NDArray[np.uint8], NDArray[np.int64]]],
        n_rows: int,
        n_bytes_expected: int,
    ) -> tuple[_Packed, _Packed | None, NDArray[np.int32]]: ...
