from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

def read_plain_files(
    paths: list[bytes], sizes: Sequence[int], stamps: Sequence[int], may_be_json: bool
) -> tuple[NDArray[np.uint8], NDArray[np.int64], NDArray[np.bool_]]: ...
