from typing import Self, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

@final
class Trie:
    def __new__(cls, blob: bytes | NDArray[np.uint8], bounds: ArrayLike, values: ArrayLike) -> Self: ...
    def prefixes(self, text: bytes) -> list[tuple[int, int]]: ...
