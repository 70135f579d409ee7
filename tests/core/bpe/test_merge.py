import itertools
import pickle
import random

import pytest
import tokenizers

import fasttok
from fasttok import normalizers, pre_tokenizers
from fasttok._core.bpe.merge import LIMITS
from fasttok._core.common.vocabulary import Vocabulary
from fasttok._formats import tokenizer_json
from fasttok._unicode.byte_alphabet import BYTE_CHARS
from fasttok.models import BPE


def random_merges(rng, alphabet, n_merges):
    """Merges of known tokens, in an order that training would not give, with repeats."""
    tokens, merges = list(alphabet), []
    for _ in range(n_merges):
        merges.append((rng.choice(tokens), rng.choice(tokens[: rng.choice([len(alphabet), None])])))
        tokens.append("".join(merges[-1]))
    if rng.random() < 0.5:
        rng.shuffle(merges)
    return {token: id for id, token in enumerate(dict.fromkeys(tokens))}, merges


def merge_by_priority(text, priorities):
    """The rule of tiktoken and SentencePiece, slowly."""
    parts = list(text)
    while pairs := [
        (priorities[a + b], i) for i, (a, b) in enumerate(itertools.pairwise(parts)) if a + b in priorities
    ]:
        i = min(pairs)[1]
        parts[i : i + 2] = [parts[i] + parts[i + 1]]
    return parts


def test_one_pair_merges_at_a_time():
    model = BPE({"a": 0, "b": 1, "ab": 2, "aba": 3}, [("ab", "a"), ("a", "b")])
    assert fasttok.Tokenizer(model).encode("abab") == [3, 1]


@pytest.mark.parametrize("length", [5, 300, 9000, *(limit + over for limit in LIMITS for over in (0, 1))])
def test_scan_heap_and_windows_all_match_the_reference(length):
    rng = random.Random(length)
    for _ in range(25):
        alphabet = "abc"[: rng.randint(1, 3)]
        vocab, merges = random_merges(rng, alphabet, rng.randint(1, 40))
        text = "".join(rng.choices(alphabet, k=length))
        expected = [(t.id, t.offsets) for t in tokenizers.models.BPE(vocab, merges).tokenize(text)]
        assert BPE(vocab, merges)._segmenter().tokenize(text) == expected


def test_a_merge_at_the_far_end_can_change_a_long_word_from_its_start():
    # Each pair outranks the one on its left, so the parity of the whole word decides the first token.
    alphabet = [chr(0x4E00 + i) for i in range(5001)]
    merges = list(itertools.pairwise(alphabet))[::-1]
    vocab = {token: id for id, token in enumerate([*alphabet, *map("".join, merges)])}
    for text in ("".join(alphabet), "".join(alphabet[:-1])):
        expected = [token.id for token in tokenizers.models.BPE(vocab, merges).tokenize(text)]
        assert fasttok.Tokenizer(BPE(vocab, merges)).encode(text) == expected


def test_equal_priorities_merge_from_the_left():
    rng = random.Random(0)
    for _ in range(200):
        vocab, _ = random_merges(rng, "ab", 12)
        priorities = {token: rng.randint(0, 4) for token in vocab}
        model = BPE._from_token_priorities(Vocabulary(vocab), list(priorities.values()))
        text = "".join(rng.choices("ab", k=rng.choice([8, 70])))
        assert fasttok.Tokenizer(model).encode(text) == [
            vocab[t] for t in merge_by_priority(text, priorities)
        ]


@pytest.mark.parametrize("byte_level", [False, True])
def test_cuts_between_junctions_never_change_the_ids(byte_level):
    rng = random.Random(byte_level)
    characters = "ab é中文😀,\n"
    for _ in range(150):
        theirs = tokenizers.Tokenizer(tokenizers.models.BPE())
        if byte_level:
            theirs.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(False, use_regex=rng.random() < 0.5)
            spelled = "".join(word for word, _ in theirs.pre_tokenizer.pre_tokenize_str(characters))
        else:
            theirs.normalizer = tokenizers.normalizers.Replace(" ", "▁")
            spelled = characters.replace(" ", "▁")
        alphabet = sorted(set(spelled))
        vocab, merges = random_merges(rng, rng.sample(alphabet, len(alphabet) - rng.randint(0, 1)), 40)
        others = [f"<0x{b:02X}>" for b in range(256)]
        others += pre_tokenizers.ByteLevel.alphabet() if byte_level and rng.random() < 0.7 else []
        words = ["".join(rng.choices(characters, k=rng.randint(1, 3))) for _ in range(8)]
        if byte_level:
            others += [theirs.pre_tokenizer.pre_tokenize_str(word)[0][0] for word in words[:4]]
        vocab = {token: id for id, token in enumerate(dict.fromkeys([*vocab, *others]))}
        theirs.model = tokenizers.models.BPE(
            vocab, merges, byte_fallback=not byte_level, ignore_merges=rng.random() < 0.5
        )
        ours = fasttok.Tokenizer._from_spec(tokenizer_json.read(theirs.to_str().encode()))
        texts = ["".join(rng.choices([*words, "▁"], k=rng.randint(1, 30))) for _ in range(20)] + words
        assert ours.encode_batch(texts).tolist() == [theirs.encode(text).ids for text in texts]


def test_a_missing_unknown_token_is_an_error_only_when_needed():
    tokenizer = fasttok.Tokenizer(BPE({"a": 0}, [], unk_token="<unk>"))
    assert tokenizer.encode("aa") == [0, 0]
    with pytest.raises(ValueError, match="'<unk>', which the vocabulary lacks"):
        tokenizer.encode("ab")


@pytest.mark.parametrize(
    ("merges", "cause"),
    [
        ([("a", "x")], "merge 1 .* needs the token 'x'"),
        (["a b", "b a"], "merge 2 .* needs the token 'ba'"),
        (["a b c"], "not two tokens"),
        ([("a",)], "not a pair"),
    ],
)
def test_a_bad_merge_is_named(merges, cause):
    with pytest.raises(ValueError, match=cause):
        BPE({"a": 0, "b": 1, "ab": 2}, merges)


def test_the_pickle_is_the_same_before_and_after_use():
    tokenizer = fasttok.Tokenizer(BPE({"a": 0, "b": 1, "ab": 2}, ["a b"]), normalizer=normalizers.Lowercase())
    before = pickle.dumps(tokenizer)
    assert tokenizer.encode("AB") == [2]
    assert pickle.dumps(tokenizer) == before
    assert pickle.loads(before).model == tokenizer.model
    assert pickle.loads(before).encode("ABA") == [2, 0]


@pytest.mark.parametrize(("text", "lacking"), [("中é", 0xB8), ("é中", 0xB8), ("a😀é", 0xF0)])
def test_merges_cross_a_character_that_lost_a_byte(text, lacking):
    left, right = ([BYTE_CHARS[b] for b in part.encode() if b != lacking] for part in (text[:-1], text[-1]))
    merges = [("".join(side[:i]), side[i]) for side in (left, right) for i in range(1, len(side))]
    merges.append(("".join(left), "".join(right)))
    tokens = [*(char for char in BYTE_CHARS if char != BYTE_CHARS[lacking]), *map("".join, merges)]
    vocab = {token: id for id, token in enumerate(tokens)}
    theirs = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, merges))
    theirs.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(False, use_regex=False)
    ours = fasttok.Tokenizer(
        BPE(vocab, merges), pre_tokenizer=pre_tokenizers.ByteLevel(False, use_regex=False)
    )
    assert ours.encode(text) == theirs.encode(text).ids == [len(tokens) - 1]


def test_the_cache_is_seeded_only_with_tokens_that_their_own_text_gives():
    # "abc" is in the vocabulary, but merging stops at "ab", "c". "aÿ" is the bytes 61 FF, which padding
    # would turn into the word "a".
    vocab = {"aÿ": 0, "abc": 1, "a": 2, "b": 3, "c": 4, "ÿ": 5, "ab": 6, "bc": 7}
    model = BPE(vocab, ["a ÿ", "a b", "b c", "a bc"])
    tokenizer = fasttok.Tokenizer(model, pre_tokenizer=pre_tokenizers.ByteLevel(add_prefix_space=False))
    assert [tokenizer.encode(text) for text in ("abc", "a", "bc")] == [[6, 4], [2], [7]]
