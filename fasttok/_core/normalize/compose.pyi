from typing import Self, final

from numpy.typing import ArrayLike

from fasttok._charset import CharSet
from fasttok._core._rewrite import Rewriter

@final
class Composer(Rewriter):
    def __new__(
        cls,
        codes: ArrayLike,
        bounds: ArrayLike,
        targets: ArrayLike,
        marks: ArrayLike,
        pairs: ArrayLike,
        changing: CharSet,
        joining: CharSet,
    ) -> Self: ...
