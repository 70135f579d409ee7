from typing import Self, final

from numpy.typing import ArrayLike

from fasttok._core.common.segmenter import Segmenter
from fasttok._core.common.vocabulary import Vocabulary

@final
class CoverSegmenter(Segmenter):
    def __new__(
        cls,
        vocabulary: Vocabulary,
        ids: ArrayLike,
        *,
        fewest: bool,
        prefix: str,
        suffix: str,
        unk_id: int | None,
        fuse_unknown: bool,
        byte_fallback: bool,
        max_chars: int | None,
    ) -> Self: ...
