from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fasttok._core.bpe.characters import CharacterTable
from fasttok._core.bpe.pairs import PairTable
from fasttok._core.common.segmenter import Segmenter
from fasttok._core.common.vocabulary import Vocabulary

@final
class BpeSegmenter(Segmenter):
    def __new__(
        cls,
        pairs: PairTable,
        vocabulary: Vocabulary,
        symbol_ids: NDArray[np.int32],
        reachable: NDArray[np.bool_],
        *,
        fallback_ids: NDArray[np.int32],
        unknown_id: int | None,
        unknown_error: str | None,
        fuse_unknown: bool,
        ignore_merges: bool,
        dropout: float,
        prefix: bytes,
        suffix: bytes,
        characters: CharacterTable | None = None,
    ) -> Self: ...
