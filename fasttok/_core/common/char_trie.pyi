from typing import Self, final

from numpy.typing import ArrayLike

from fasttok._core.common.vocabulary import Vocabulary

@final
class CharTrie:
    def __new__(cls, vocabulary: Vocabulary, wanted: ArrayLike) -> Self: ...
