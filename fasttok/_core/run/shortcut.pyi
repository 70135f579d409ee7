from collections.abc import Callable
from typing import TypeVar

_Method = TypeVar("_Method", bound=Callable[..., object])

def quick_encode(method: _Method) -> _Method: ...
def quick_count(method: _Method) -> _Method: ...
