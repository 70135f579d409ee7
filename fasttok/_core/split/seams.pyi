from typing import Self, final

from fasttok._core.common.classes import ClassTable
from fasttok._core.split.class_marker import ClassMarker

MAX_SEAMS: int

@final
class SeamMarker(ClassMarker):
    def __new__(cls, classes: ClassTable) -> Self: ...
