from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fasttok._training.spelling import Spelling

@final
class Lattice:
    def __new__(
        cls,
        spelling: Spelling,
        longest: NDArray[np.uint32],
        places: NDArray[np.uint32],
        lengths: NDArray[np.uint32],
        parents: NDArray[np.uint32],
        scores: NDArray[np.float64],
    ) -> Self: ...
    def expect(self, start: int, end: int, totals: NDArray[np.int64], unit: float) -> float: ...
    def count_best(self, start: int, end: int, totals: NDArray[np.int64]) -> None: ...
    def split_scores(self) -> NDArray[np.float64]: ...
    def measure_losses(
        self, start: int, end: int, counts: NDArray[np.int64], n_tokens: int, losses: NDArray[np.float64]
    ) -> None: ...
