from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fasttok._core.io.records import Records

MAX_DEPTH: int

def scan_json_lines(data: bytes | NDArray[np.uint8], keys: Sequence[str]) -> Records: ...
def scan_json_array(data: bytes | NDArray[np.uint8], keys: Sequence[str]) -> tuple[Records, bool]: ...
