from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fasttok._core.common.stage import Marker

@final
class KnownCuts(Marker):
    def __new__(cls, junctions: Marker, symbol_ids: NDArray[np.int32]) -> Self: ...
