"""Normalizers as values, and beside added tokens."""

import pickle
import random

import pytest
import tokenizers

import fasttok
from fasttok import normalizers
from support import hard_text
from support.normalizers import TRICKY, build, draw_recipe


def test_normalizers_compare_and_pickle_by_value():
    rng = random.Random(0)
    recipes = [draw_recipe(rng) for _ in range(60)]
    assert pickle.loads(pickle.dumps(build(recipes))) == build(recipes) != build(recipes[1:])


@pytest.mark.parametrize(
    "make",
    [
        lambda: normalizers.Replace(1, ""),
        lambda: normalizers.Replace("a", None),
        lambda: normalizers.Prepend(b"a"),
        lambda: normalizers.Precompiled("text"),
        lambda: normalizers.Sequence(["NFC"]),
        lambda: normalizers.Strip(left="no"),
        lambda: normalizers.BertNormalizer(lowercase="false"),
        lambda: normalizers.NFC().normalize_str(b"a"),
    ],
)
def test_an_argument_of_the_wrong_type_is_refused(make):
    with pytest.raises(TypeError):
        make()


def test_a_lone_surrogate_is_refused_with_its_position():
    with pytest.raises(ValueError, match="character 1"):
        normalizers.NFC().normalize_str("a\ud800")


def test_added_tokens_are_left_alone_even_where_they_overlap():
    rng = random.Random(1)
    added = [("<É >", {"rstrip": True}), ("\t", {})]
    for _ in range(100):
        recipes = [draw_recipe(rng) for _ in range(2)]
        theirs = tokenizers.Tokenizer(tokenizers.models.Unigram([("<unk>", 0.0)], 0))
        theirs.normalizer, theirs.pre_tokenizer = (
            build(recipes, tokenizers),
            tokenizers.pre_tokenizers.FixedLength(1),
        )
        theirs.add_tokens([tokenizers.AddedToken(text, normalized=False, **flags) for text, flags in added])
        ours = fasttok.Tokenizer(
            fasttok.models.Unigram([("<unk>", 0.0)], 0),
            normalizer=build(recipes),
            pre_tokenizer=fasttok.pre_tokenizers.FixedLength(1),
        )
        ours.add_tokens([fasttok.AddedToken(text, normalized=False, **flags) for text, flags in added])
        for _ in range(20):
            text = hard_text(rng, 10, extra=[*TRICKY[:6], "<É >", "<É > \t\xa0", "\t"])
            mine, expected = ours.encode_detailed(text), theirs.encode(text)
            assert (mine.tokens, mine.offsets) == (expected.tokens, expected.offsets), (recipes, ascii(text))
