from typing import Self, final

from fasttok._core.common.classes import ClassTable
from fasttok._core.split.class_marker import ClassMarker

FLAGS: dict[str, int]

@final
class Gpt2Marker(ClassMarker):
    def __new__(cls, classes: ClassTable) -> Self: ...

@final
class Llama3Marker(ClassMarker):
    def __new__(cls, classes: ClassTable, single_digits: bool, whole_final_white: bool) -> Self: ...

@final
class O200kMarker(ClassMarker):
    def __new__(cls, classes: ClassTable, single_digits: bool) -> Self: ...

@final
class DeepSeekMarker(ClassMarker):
    def __new__(cls, classes: ClassTable) -> Self: ...
