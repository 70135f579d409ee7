from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fasttok._core.common.vocabulary import Vocabulary

@final
class CharacterTable:
    def __new__(cls, vocabulary: Vocabulary, merges: NDArray[np.uint32]) -> Self: ...
