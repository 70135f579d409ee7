"""The first cases of every fuzz target."""

import pytest
from fuzz.targets import TARGETS, run_case

N_CASES = 20
# How many of those cases must get as far as a comparison. These targets damage a file, which is often
# refused; every case of the others must.
N_COMPARED = {
    "character_maps": 8,
    "model_files": 5,
    "rank_files": 8,
    "tokenizer_json": 11,
    "patterns": 12,
    "training": 15,
}


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_gives_the_right_result_or_a_refusal(name, tmp_path):
    assert sum(run_case(name, seed, tmp_path) for seed in range(N_CASES)) >= N_COMPARED.get(name, N_CASES)
