from typing import Self, final

from numpy.typing import ArrayLike

from fasttok._core.common.classes import ClassTable
from fasttok._core.split.class_marker import ClassMarker

@final
class TableMarker(ClassMarker):
    def __new__(
        cls, classes: ClassTable, backward: ArrayLike, forward: ArrayLike, given_cuts: bool = False
    ) -> Self: ...
