import numpy as np
import pytest

from fasttok._core.io.tallies import count_ids


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int32", "uint32", "int64"])
def test_counting_stops_at_an_id_without_an_entry(dtype):
    for wrong in (3, -1):
        counts = np.array([10, 0, 0], np.int64)
        assert count_ids(np.array([2, 0, 2, wrong, 1]).astype(dtype), counts) == 3
        assert counts.tolist() == [11, 0, 2]
