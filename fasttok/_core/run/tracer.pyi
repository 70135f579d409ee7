from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fasttok._core.common.segmenter import Segmenter
from fasttok._core.common.stage import StageList
from fasttok._core.run.slices import Slices

@final
class Record: ...

@final
class Tracer:
    def __new__(cls, stages: StageList, segmenter: Segmenter) -> Self: ...
    def trace_slices(
        self, slices: Slices, start: int, stop: int, split_special: bool, seed: int, first_row: int
    ) -> tuple[
        NDArray[np.uint32], NDArray[np.int64], NDArray[np.int64], NDArray[np.int64], dict[int, str]
    ]: ...
    def trace(
        self, text: str, split_special: bool
    ) -> tuple[list[int], list[tuple[int, int]], list[int], dict[int, str]]: ...
    def words(self, text: str, split_special: bool) -> list[str | int]: ...
