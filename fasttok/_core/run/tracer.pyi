from typing import Self, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttok._core.common.segmenter import Segmenter
from fasttok._core.common.stage import Marker, StageList
from fasttok._core.run.slices import Slices

@final
class Record: ...

@final
class Ruler:
    def __new__(cls, stages: StageList, marker: Marker | None, lengths: NDArray[np.uint32]) -> Self: ...

@final
class Tracer:
    def __new__(cls, stages: StageList, segmenter: Segmenter, ruler: Ruler | None = None) -> Self: ...
    @property
    def ruler(self) -> Ruler | None: ...
    def trace_slices(
        self,
        slices: Slices,
        start: int,
        stop: int,
        split_special: bool,
        seed: int,
        first_row: int,
        ids: ArrayLike = (),
        bounds: ArrayLike = (),
    ) -> tuple[
        NDArray[np.uint32], NDArray[np.int64], NDArray[np.int64], NDArray[np.int64], dict[int, str]
    ]: ...
    def trace(
        self, text: str, split_special: bool, ids: list[int] | None = None
    ) -> tuple[list[int], list[tuple[int, int]], list[int], dict[int, str]]: ...
    def words(self, text: str, split_special: bool) -> list[str | int]: ...
