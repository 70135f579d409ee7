import random

import tokenizers

import fasttok
import support
from fasttok import Regex, pre_tokenizers
from support.splitting import twin

CLIP = r"'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"


def test_a_split_that_drops_text_runs_behind_the_cache_and_keeps_its_ids():
    path = support.tokenizer_path("gpt2")
    ours, theirs = fasttok.Tokenizer.from_pretrained(path), tokenizers.Tokenizer.from_file(str(path))
    ours.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(CLIP), "removed", True), pre_tokenizers.ByteLevel(False)]
    )
    theirs.pre_tokenizer = twin(ours.pre_tokenizer)
    assert ours._pipeline.plan.back.apply("a b") == [("a", (0, 1)), ("b", (2, 3))]
    rng = random.Random(0)
    for text in (support.hard_text(rng) for _ in range(500)):
        assert ours.encode(text) == theirs.encode(text).ids, text
