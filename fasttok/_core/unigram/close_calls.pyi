from typing import Self, final

from fasttok._core.common.segmenter import Segmenter
from fasttok._core.unigram.lattice import UnigramSegmenter

@final
class CachedUnigram(Segmenter):
    def __new__(cls, lattice: UnigramSegmenter) -> Self: ...
