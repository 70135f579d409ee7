from collections.abc import Sequence
from typing import Self, final

from fasttok._charset import CharSet
from fasttok._core._stage import Marker

MAX_SEAMS: int

@final
class SeamMarker(Marker):
    def __new__(cls, seams: Sequence[tuple[CharSet, CharSet]]) -> Self: ...
