from collections.abc import Iterable
from typing import Self, final

from fasttok._core.common.segmenter import Segmenter
from fasttok._core.unigram.lattice import UnigramSegmenter

MAX_PATHS: int

@final
class UnigramSampler(Segmenter):
    def __new__(cls, lattice: UnigramSegmenter, alpha: float, n_best: int) -> Self: ...
    @property
    def lattice(self) -> UnigramSegmenter: ...

@final
class Ranking: ...

def best_segmentations(lattice: UnigramSegmenter, words: Iterable[str | int], n: int) -> list[list[int]]: ...
