from typing import Self, final

from numpy.typing import ArrayLike

from fasttok._core.common.stage import Stage
from fasttok._unicode.charsets import CharSet

class Rewriter(Stage): ...

@final
class CharMapper(Rewriter):
    def __new__(
        cls, codes: ArrayLike, bounds: ArrayLike, targets: str, dropped: CharSet, padded: CharSet
    ) -> Self: ...

@final
class ByteMapper(Rewriter):
    def __new__(cls, alphabet: str) -> Self: ...

@final
class Prefixer(Rewriter):
    def __new__(cls, prefix: str, unless_present: bool, only_first: bool) -> Self: ...

@final
class Stripper(Stage):
    def __new__(cls, characters: CharSet, left: bool, right: bool) -> Self: ...
