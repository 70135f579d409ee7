from typing import Self, final

from numpy.typing import ArrayLike

from fasttok._core.common.segmenter import Segmenter
from fasttok._core.common.vocabulary import Vocabulary

class PieceSegmenter(Segmenter): ...

@final
class WordSegmenter(PieceSegmenter):
    def __new__(cls, words: Vocabulary, vocabulary: Vocabulary, unk_id: int, byte_fallback: bool) -> Self: ...

@final
class Respeller(PieceSegmenter):
    def __new__(
        cls, inner: Segmenter, spellings: ArrayLike, vocabulary: Vocabulary, unk_id: int, byte_fallback: bool
    ) -> Self: ...
