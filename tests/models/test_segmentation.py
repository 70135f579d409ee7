"""`with_segmentation` on each way of spelling a vocabulary."""

import pickle
import random

import pytest

from fasttok import Tokenizer, models
from support import hard_text, hub_file, load, reference

RULES = ["greedy", "shortest"]


def tokens(tokenizer, rule, text):
    return list(map(tokenizer.id_to_token, tokenizer.with_segmentation(rule).encode(text)))


def bpe(*entries, **options):
    return Tokenizer(models.BPE({token: id for id, token in enumerate(entries)}, [], **options))


def test_the_longest_first_token_need_not_give_the_fewest():
    tokenizer = bpe(*"abcde", "abc", "ab", "cde")
    assert tokens(tokenizer, "greedy", "abcde") == ["abc", "d", "e"]
    assert tokens(tokenizer, "shortest", "abcde") == ["ab", "cde"]


@pytest.mark.parametrize("rule", RULES)
def test_prefix_and_suffix_mark_a_token_s_place(rule):
    tokenizer = bpe(
        "ab", "##ab", "##ab</w>", "ab</w>", continuing_subword_prefix="##", end_of_word_suffix="</w>"
    )
    assert tokens(tokenizer, rule, "ababab") == ["ab", "##ab", "##ab</w>"]
    assert tokens(tokenizer, rule, "ab") == ["ab</w>"]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "a a"),
        ({"unk_token": "?"}, "a ? ? ? a"),
        ({"unk_token": "?", "fuse_unk": True}, "a ? a"),
        ({"unk_token": "?", "fuse_unk": True, "byte_fallback": True}, "a <0xC3> <0xA9> ? a"),
    ],
)
def test_an_uncovered_character_is_treated_as_the_model_treats_it(rule, options, expected):
    assert tokens(bpe("a", "?", "<0xC3>", "<0xA9>", **options), rule, "aéxya") == expected.split()


def test_shortest_counts_byte_tokens_and_avoids_unknowns():
    spelled = bpe("a", "b", "ab", "bé", "<0xC3>", "<0xA9>", byte_fallback=True)
    assert tokens(spelled, "shortest", "abé") == ["a", "bé"]
    assert tokens(bpe("?", "a", "b", "abc", "cx", unk_token="?"), "shortest", "abcx") == ["a", "b", "cx"]


@pytest.mark.parametrize("rule", RULES)
def test_control_and_byte_pieces_are_not_matched_as_text(rule):
    assert tokens(bpe(*"<0x41>", "<0x41>", byte_fallback=True), rule, "<0x41>") == list("<0x41>")
    tokenizer = Tokenizer.from_pretrained(hub_file("t5", "spiece.model"))
    assert "</s>" not in tokens(tokenizer, rule, "a</s>")


def test_greedy_is_the_longest_match_in_each_byte_level_word():
    tokenizer, vocab, rng = (
        load("gpt2").with_segmentation("greedy"),
        reference("gpt2").get_vocab(),
        random.Random(0),
    )
    for text in (hard_text(rng) for _ in range(200)):
        expected = []
        for word, _ in reference("gpt2").pre_tokenizer.pre_tokenize_str(text):
            while word:
                end = max(end for end in range(1, len(word) + 1) if word[:end] in vocab)
                expected.append(vocab[word[:end]])
                word = word[end:]
        assert tokenizer.encode(text) == expected


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5", "llama2"])
def test_shortest_keeps_the_text_and_is_never_longer(name):
    plain, rng = load(name), random.Random(1)
    greedy, shortest = (pickle.loads(pickle.dumps(plain.with_segmentation(rule))) for rule in RULES)
    for text in (hard_text(rng) for _ in range(200)):
        ids = shortest.encode(text)
        assert shortest.encode_detailed(text).ids == ids
        if plain.model._unknown_id not in plain.encode(text):
            assert len(ids) <= len(plain.encode(text))
            assert plain.decode(ids) == plain.decode(plain.encode(text))
        if plain.model._unknown_id not in greedy.encode(text):
            assert len(ids) <= len(greedy.encode(text))


def test_a_variant_keeps_its_name():
    tok = Tokenizer.from_pretrained(hub_file("gpt2"))
    variants = tok.with_segmentation("greedy"), tok.with_sampling(dropout=0.1)
    assert tok.name_or_path and {variant.name_or_path for variant in variants} == {tok.name_or_path}
