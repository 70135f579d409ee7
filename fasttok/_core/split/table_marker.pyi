from typing import Self, final

from numpy.typing import ArrayLike

from fasttok._core._class_marker import ClassMarker
from fasttok._core._classes import ClassTable

@final
class TableMarker(ClassMarker):
    def __new__(cls, classes: ClassTable, backward: ArrayLike, forward: ArrayLike) -> Self: ...
