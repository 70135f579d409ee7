from collections.abc import Iterable, Sequence
from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fasttok._core.io.records import Records

_Bytes = bytes | NDArray[np.uint8]

MAX_DEPTH: int

@final
class FieldTree:
    def __new__(cls, paths: Iterable[Sequence[str]]) -> Self: ...
    @property
    def paths(self) -> list[tuple[str, ...]]: ...

def scan_json_lines(data: _Bytes, keys: Sequence[str], tree: FieldTree | None = None) -> Records: ...
def scan_json_array(
    data: _Bytes, keys: Sequence[str], tree: FieldTree | None = None
) -> tuple[Records, bool]: ...
