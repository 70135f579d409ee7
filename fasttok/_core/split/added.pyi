from typing import Any, Self, final

from numpy.typing import ArrayLike

from fasttok._core._classes import ClassTable
from fasttok._core._stage import Splitter
from fasttok._core._vocabulary import Vocabulary

WORD_CLASS: int
SPACE_CLASS: int

def pack_flags(token: Any) -> int: ...

@final
class AddedMatcher(Splitter):
    def __new__(
        cls, patterns: Vocabulary, ids: ArrayLike, flags: ArrayLike, classes: ClassTable | None
    ) -> Self: ...
