from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttok._base.ragged import PackedTexts

def count_ids(ids: NDArray[Any], counts: NDArray[np.int64]) -> int: ...
def main_classes(texts: PackedTexts, class_of: NDArray[np.uint8]) -> NDArray[np.uint8]: ...
