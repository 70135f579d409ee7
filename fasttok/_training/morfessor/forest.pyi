from typing import Self, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_WORD_CHARS: int

@final
class SplitForest:
    corpus_weight: float
    def __new__(cls, letters: ArrayLike, bounds: ArrayLike, counts: ArrayLike) -> Self: ...
    @property
    def cost(self) -> float: ...
    def resplit(self, words: ArrayLike) -> None: ...
    def leaves(self) -> NDArray[np.uint32]: ...
