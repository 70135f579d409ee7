from typing import Self, final

from numpy.typing import ArrayLike
from typing_extensions import disjoint_base

from fasttok._core.common.classes import ClassTable

@disjoint_base
class Finder:
    def find(self, text: str) -> list[tuple[int, int]]: ...

@final
class DfaFinder(Finder):
    def __new__(cls, classes: ClassTable, starts: ArrayLike, table: ArrayLike) -> Self: ...
