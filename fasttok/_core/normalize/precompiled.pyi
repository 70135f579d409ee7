from typing import Self, final

from numpy.typing import ArrayLike

from fasttok._core.common.trie import Trie
from fasttok._core.normalize.charsmap import CharsMap
from fasttok._core.normalize.rewrite import Rewriter

GRAPHEME_KINDS: dict[str, int]

@final
class GraphemeMapper(Rewriter):
    def __new__(cls, charsmap: CharsMap, edges: list[int], kinds: list[int]) -> Self: ...

@final
class LongestMapper(Rewriter):
    def __new__(
        cls,
        charsmap: CharsMap,
        symbols: Trie,
        symbol_openers: ArrayLike,
        *,
        squeeze: bool,
        also_trimmed: str,
        prefix: bool,
        suffix: bool,
    ) -> Self: ...
