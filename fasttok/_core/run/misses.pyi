from typing import Self, final

from fasttok._core.common.segmenter import Segmenter
from fasttok._core.common.stage import StageList

@final
class Resolver:
    def __new__(cls, stages: StageList, segmenter: Segmenter) -> Self: ...
