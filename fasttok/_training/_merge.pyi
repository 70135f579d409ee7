from collections.abc import Sequence

from fasttok._training._spelling import Spelling

class Merger:
    def __init__(
        self,
        spelling: Spelling,
        n_merges: int,
        min_count: int,
        max_length: int,
        texts: Sequence[str] | None = None,
    ) -> None: ...
    @property
    def n_tokens(self) -> int: ...
    def count_of(self, symbol: int) -> int: ...
    def take_best(self) -> tuple[int, int] | None: ...
    def merge(self, left: int, right: int, result: int, text: str) -> int: ...
