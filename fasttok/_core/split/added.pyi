from typing import Any, Self, final

from numpy.typing import ArrayLike

from fasttok._core.common.classes import ClassTable
from fasttok._core.common.stage import Splitter
from fasttok._core.common.vocabulary import Vocabulary

WORD_CLASS: int
SPACE_CLASS: int

def pack_flags(token: Any) -> int: ...

@final
class AddedMatcher(Splitter):
    def __new__(
        cls, patterns: Vocabulary, ids: ArrayLike, flags: ArrayLike, classes: ClassTable | None
    ) -> Self: ...
