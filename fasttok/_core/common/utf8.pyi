from typing import Any

from numpy.typing import NDArray

USES_SIMD: bool

def describe_surrogate(text: str, position: int) -> str: ...
def first_invalid_byte(data: bytes | bytearray | memoryview | NDArray[Any]) -> int | None: ...
