from typing import Self, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttok._core.common.segmenter import Segmenter
from fasttok._core.common.stage import Marker, StageList
from fasttok._core.run.cache import WordCache
from fasttok._core.run.slices import Slices

@final
class Workspace: ...

@final
class Encoder:
    def __new__(
        cls,
        front: StageList,
        marker: Marker | None,
        junctions: Marker | None,
        back: StageList,
        segmenter: Segmenter,
        needs_spans: bool,
        prefix: ArrayLike,
        suffix: ArrayLike,
    ) -> Self: ...
    @property
    def cache(self) -> WordCache: ...
    @property
    def n_misses(self) -> int: ...
    def encode(self, text: str, framed: bool, split_special: bool) -> list[int]: ...
    def count(self, text: str, framed: bool, split_special: bool) -> int: ...
    def encode_slices(
        self,
        slices: Slices,
        start: int,
        stop: int,
        framed: bool,
        split_special: bool,
        seed: int,
        first_row: int,
        n_reserved: int = 0,
    ) -> tuple[NDArray[np.uint32], NDArray[np.int64], NDArray[np.int64]]: ...
