from typing import Self, final

from fasttok._core._segmenter import Segmenter
from fasttok._core._stage import StageList

@final
class Resolver:
    def __new__(cls, stages: StageList, segmenter: Segmenter) -> Self: ...
