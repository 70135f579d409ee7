from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fasttok._core.common.stage import Marker, StageList

MAX_WORD_BYTES: int

@final
class WordTable:
    def __new__(cls) -> Self: ...
    def arrays(self) -> tuple[NDArray[np.uint8], NDArray[np.int64], NDArray[np.int64]]: ...

@final
class WordCounter:
    def __new__(
        cls, table: WordTable, stages: StageList, marker: Marker | None, needs_spans: bool, token_word: bytes
    ) -> Self: ...
    def add(
        self, data: NDArray[np.uint8], bounds: NDArray[np.int64], weights: NDArray[np.int64] | None = None
    ) -> None: ...
    def flush(self) -> None: ...
