from collections.abc import Iterable, Sequence
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from fasttok._core.common.vocabulary import Vocabulary

def vocabulary_row(vocabulary: Vocabulary) -> bytes: ...
def unmap_bytes(row: bytes, alphabet: str, stand_in: int) -> bytes: ...

@final
class TokenTable:
    def __new__(
        cls,
        row: bytes,
        ids: NDArray[np.uint32],
        skipped: Iterable[int] = (),
        silent: Iterable[int] = (),
        keep_marks: bool = False,
    ) -> Self: ...
    def join(self, ids: Sequence[int] | NDArray[Any], ignore_unknown: bool) -> bytes: ...

@final
class TableDecoder:
    def __new__(
        cls, first: TokenTable, rest: TokenTable, lossy: bool, stripped: bytes, n_stripped: int
    ) -> Self: ...
    def decode(self, ids: Sequence[int] | NDArray[Any], ignore_unknown: bool) -> str | None: ...
