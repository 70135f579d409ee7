from typing import Self, final

from fasttok._core.common.segmenter import Segmenter
from fasttok._core.common.vocabulary import Vocabulary

class LookupSegmenter(Segmenter): ...

@final
class WordLevelSegmenter(LookupSegmenter):
    def __new__(cls, vocabulary: Vocabulary, unk_token: str, /) -> Self: ...

@final
class WordPieceSegmenter(LookupSegmenter):
    def __new__(cls, vocabulary: Vocabulary, unk_token: str, prefix: str, max_chars: int, /) -> Self: ...
