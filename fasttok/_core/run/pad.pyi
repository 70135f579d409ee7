from typing import Any, Self, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

STRATEGIES: tuple[str, ...]

def cut_windows(
    bounds: ArrayLike,
    n_texts: int,
    budget: int = -1,
    strategy: str = "longest_first",
    from_left: bool = False,
    stride: int = -1,
    second_leads: bool = False,
) -> NDArray[np.int64]: ...

@final
class Grid:
    def __new__(
        cls,
        windows: NDArray[np.int64],
        sources: ArrayLike,
        length: int = 0,
        multiple: int = 1,
        pads_left: bool = False,
    ) -> Self: ...
    @property
    def width(self) -> int: ...
    @property
    def bounds(self) -> NDArray[np.int64]: ...
    def position(self, row: int, slot: int) -> int: ...
    def fill(self, values: NDArray[Any] | None, constants: ArrayLike, pad: int) -> NDArray[np.int64]: ...
    def trim(
        self,
        offsets: NDArray[np.int64],
        spaces: NDArray[Any],
        slot: int,
        keeps_prefix_space: bool,
        text_is_first: bool,
    ) -> None: ...
    def to_lists(self, filled: NDArray[np.int64]) -> list[list[Any]]: ...

def trim_offsets(
    offsets: list[tuple[int, int]],
    tokens: list[str],
    spaces: str,
    keeps_prefix_space: bool,
    text_is_first: bool,
) -> None: ...
def count_end_spaces(token: str, spaces: str) -> tuple[int, int]: ...
