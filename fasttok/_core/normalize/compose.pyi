from typing import Self, final

from numpy.typing import ArrayLike

from fasttok._core.normalize.rewrite import Rewriter
from fasttok._unicode.charsets import CharSet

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
