from typing import Self, final

from fasttok._core._class_marker import ClassMarker
from fasttok._core._classes import ClassTable

MAX_SEAMS: int

@final
class SeamMarker(ClassMarker):
    def __new__(cls, classes: ClassTable) -> Self: ...
