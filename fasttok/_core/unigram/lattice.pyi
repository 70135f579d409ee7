from typing import Self, final

from numpy.typing import ArrayLike

from fasttok._core.common.segmenter import Segmenter
from fasttok._core.common.vocabulary import Vocabulary

@final
class UnigramSegmenter(Segmenter):
    def __new__(
        cls,
        vocabulary: Vocabulary,
        scores: ArrayLike,
        unk_id: int | None,
        byte_fallback: bool,
        kinds: ArrayLike | None = None,
    ) -> Self: ...
