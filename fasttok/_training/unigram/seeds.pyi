from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fasttok._training.spelling import Spelling

@final
class SeedFinder:
    def __new__(cls, spelling: Spelling, n_symbols: int, max_length: int) -> Self: ...
    def search(self, symbol: int) -> int: ...
    def finish(
        self,
    ) -> tuple[
        NDArray[np.uint32], NDArray[np.uint32], NDArray[np.uint32], NDArray[np.int64], NDArray[np.uint32]
    ]: ...
