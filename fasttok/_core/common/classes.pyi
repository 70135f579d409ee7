from typing import Self, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

@final
class ClassTable:
    def __new__(
        cls, classes: NDArray[np.uint8] | NDArray[np.bool_], lengths: ArrayLike | None = None
    ) -> Self: ...
    @property
    def n_classes(self) -> int: ...
