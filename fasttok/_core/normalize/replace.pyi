from typing import Self, final

from fasttok._core.common.finder import Finder
from fasttok._core.normalize.rewrite import Rewriter

@final
class Replacer(Rewriter):
    def __new__(cls, finder: Finder, content: str) -> Self: ...
