from typing import Self, final

import numpy as np
from numpy.typing import NDArray

LONGEST_RULE: int

@final
class CharsMap:
    def __new__(cls, data: bytes) -> Self: ...
    @property
    def singles(self) -> NDArray[np.int32]: ...
    @property
    def openers(self) -> NDArray[np.int32]: ...
    @property
    def followers(self) -> NDArray[np.int32]: ...

@final
class Survey:
    def __new__(cls, charsmap: CharsMap) -> Self: ...
