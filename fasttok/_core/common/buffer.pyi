from typing import Any, final

from numpy.typing import NDArray

@final
class OwnedBuffer: ...

@final
class Array:
    @property
    def array(self) -> NDArray[Any]: ...
