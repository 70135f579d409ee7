from collections.abc import Sequence
from typing import Self, final

from fasttok._core.common.classes import ClassTable
from fasttok._core.common.finder import Finder
from fasttok._core.common.stage import Marker, Splitter
from fasttok._unicode.charsets import CharSet

@final
class MatchSplitter(Splitter):
    def __new__(cls, finder: Finder, joins: Sequence[Sequence[bool]], drops: Sequence[bool]) -> Self: ...

@final
class MatchMarker(Marker):
    def __new__(cls, finder: Finder, joins: Sequence[Sequence[bool]], later: Marker | None) -> Self: ...

@final
class ClassSplitter(Splitter):
    def __new__(cls, characters: CharSet, joins: Sequence[Sequence[bool]], drops: Sequence[bool]) -> Self: ...

@final
class ScriptSplitter(Splitter):
    def __new__(cls, scripts: ClassTable) -> Self: ...

@final
class LengthSplitter(Splitter):
    def __new__(cls, n_chars: int) -> Self: ...
