from typing import final

from fasttok._training._merge import Merger

@final
class GainMerger(Merger): ...
