from typing import Self, final

from numpy.typing import ArrayLike

from fasttok._core.common.finder import Finder
from fasttok._core.common.stage import Marker

KINDS: dict[str, int]

@final
class Backtracker(Finder):
    def __new__(
        cls,
        nodes: ArrayLike,
        edges: ArrayLike,
        bounds: ArrayLike,
        in_ascii: ArrayLike,
        *,
        n_registers: int,
        n_loops: int,
        starts: Marker | None,
        shown: str,
        seconds: float,
        seconds_per_byte: float,
    ) -> Self: ...
