from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, final

COLUMNS: tuple[str, ...]

@final
class Row:
    def __new__(cls, assembly: Any) -> Self: ...
    def columns(
        self, names: Iterable[str], texts: Sequence[list[Any]], padding: Any
    ) -> dict[str, list[Any]]: ...
    def fields(self, traces: list[list[list[Any]]], padding: Any) -> list[Any]: ...

def look_up(table: list[str | None], find: Callable[[int], str], ids: list[int]) -> list[str]: ...
