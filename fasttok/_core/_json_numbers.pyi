import numpy as np
from numpy.typing import NDArray

def read_numbers(json: bytes) -> NDArray[np.float64]: ...
