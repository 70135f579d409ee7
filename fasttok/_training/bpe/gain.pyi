from typing import final

from fasttok._training.bpe.merge import Merger

@final
class GainMerger(Merger): ...
