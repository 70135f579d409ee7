from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

MAX_BPE_ID: int
MAX_MERGES: int

@final
class PairTable:
    def __new__(cls, merges: NDArray[np.uint32], priorities: NDArray[Any] | None = None) -> Self: ...
