from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

_Ints = NDArray[np.int64]

def frame_rows(
    ids: NDArray[np.uint32],
    bounds: _Ints,
    prefix: NDArray[Any],
    suffix: NDArray[Any],
    unknown_id: int | None,
    unwanted_id: int | None,
) -> tuple[NDArray[Any], _Ints, int, _Ints]: ...
def shuffle(values: NDArray[Any], seed: int) -> None: ...
def copy_ranges(
    source: NDArray[Any], positions: _Ints, sizes: _Ints, out: NDArray[Any], targets: _Ints
) -> None: ...
def best_fit(lengths: _Ints, row_length: int) -> _Ints: ...
def read_ranges(
    file: BinaryIO, positions: _Ints, sizes: _Ints, out: NDArray[np.uint8], targets: _Ints
) -> None: ...
