from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fasttok._core.common.stage import Marker
from fasttok._core.common.vocabulary import Vocabulary

@final
class JunctionMarker(Marker):
    def __new__(
        cls,
        vocabulary: Vocabulary,
        merges: NDArray[np.uint32],
        uncut_ids: NDArray[np.uint32],
        *,
        byte_level: bool,
        dropped_bytes: bytes = b"",
        aliases: tuple[str, str] | None = None,
    ) -> Self: ...
