from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

_Ints = NDArray[np.int64]

def frame_rows(
    ids: NDArray[Any], bounds: _Ints, prefix: Sequence[int], suffix: Sequence[int]
) -> NDArray[Any]: ...
def hash_rows(data: NDArray[np.uint8], bounds: _Ints) -> NDArray[np.uint64]: ...
def permutation(n: int, seed: int) -> _Ints: ...
def best_fit(lengths: _Ints, row_length: int) -> _Ints: ...
def read_ranges(
    file: BinaryIO, positions: _Ints, sizes: _Ints, out: NDArray[np.uint8], targets: _Ints
) -> None: ...
