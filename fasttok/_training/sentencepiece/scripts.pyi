from typing import Self, final

from fasttok._core.common.classes import ClassTable
from fasttok._core.common.stage import Marker

JOINS_ANY: int
INHERITS: int
STARTS: int
ALONE: int
FIRST_SCRIPT: int

@final
class ScriptMarker(Marker):
    def __new__(cls, classes: ClassTable) -> Self: ...
