"""Every kind of component in random combinations, against `tokenizers`."""

import pytest
import tokenizers

import fasttok
from support.parity import attempt, compare, draw_pipeline

pytestmark = pytest.mark.filterwarnings("ignore::fasttok.errors.SlowPatternWarning")
SEEDS_PER_CASE = 10
N_QUICK_SEEDS = 200


def first_seeds(stop):
    slow = pytest.mark.slow
    return [
        pytest.param(seed, marks=[slow] * (seed >= N_QUICK_SEEDS)) for seed in range(0, stop, SEEDS_PER_CASE)
    ]


@pytest.mark.parametrize("first_seed", first_seeds(3000))
def test_a_random_pipeline_gives_the_same_results_and_survives_saving(first_seed, tmp_path):
    for seed in range(first_seed, first_seed + SEEDS_PER_CASE):
        source, texts = draw_pipeline(seed)
        (tmp_path / "theirs.json").write_text(source, encoding="utf-8")
        ours, theirs = (
            fasttok.Tokenizer.from_pretrained(tmp_path / "theirs.json"),
            tokenizers.Tokenizer.from_str(source),
        )
        assert ours.get_vocab() == theirs.get_vocab(), seed
        for text, pair in zip(texts, reversed(texts), strict=True):
            for name, found, expected in compare(ours, theirs, text, pair):
                assert found == expected, f"{name} differs for seed {seed}, text {text!r} and pair {pair!r}"

        ours.save(tmp_path / "ours.json")
        saved = tokenizers.Tokenizer.from_file(str(tmp_path / "ours.json"))
        assert saved.to_str() == theirs.to_str(), seed
        if (expected := attempt(theirs.encode, texts[-1])) is not None:
            assert (
                fasttok.Tokenizer.from_pretrained(tmp_path / "ours.json").encode(texts[-1]) == expected.ids
            ), seed


def test_added_tokens_without_one_answer_in_the_reference_have_one_here():
    normalizers = fasttok.normalizers
    normalizer = normalizers.Sequence([normalizers.Lowercase(), normalizers.Replace("-", "")])
    tokenizer = fasttok.Tokenizer(fasttok.models.BPE({"é": 0}, []), normalizer=normalizer)
    tokenizer.add_tokens(["AB", "ab", "-"])
    assert tokenizer.encode("éab-é") == [0, 1, 0]
