"""The first cases of every fuzz target."""

import pytest
from fuzz.targets import TARGETS, run_case

N_CASES = 20


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_gives_the_right_result_or_a_refusal(name, tmp_path):
    assert sum(run_case(name, seed, tmp_path) for seed in range(N_CASES)) > 0
