import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fasttok
import support
from fasttok import models, normalizers, pre_tokenizers, processors
from support.transformers_twins import letters, ours, theirs, twin

FLAGS = ["return_token_type_ids", "return_attention_mask", "return_special_tokens_mask", "return_length"]
FLAGS += ["return_offsets_mapping", "return_overflowing_tokens", "add_special_tokens", "split_special_tokens"]


def random_call(rng):
    options = {flag: rng.random() < 0.6 for flag in FLAGS if rng.random() < 0.5}
    options |= rng.choice(
        [{}, {"padding": True}, {"padding": "longest"}, {"padding": "max_length", "max_length": 16}]
    )
    if rng.random() < 0.6:
        strategy = rng.choice([True, True, "longest_first", "only_first", "only_second"])
        options |= {
            "truncation": strategy,
            "max_length": rng.choice([8, 12, 16]),
            "stride": rng.choice([0, 0, 1, 2]),
        }
    for name, values in [
        ("pad_to_multiple_of", [4]),
        ("padding_side", ["left", "right"]),
        ("return_tensors", ["np"]),
    ]:
        if rng.random() < 0.3:
            options[name] = rng.choice(values)
    is_split = options["is_split_into_words"] = rng.random() < 0.25

    def text():
        if is_split:
            return [support.hard_text(rng, 3) for _ in range(rng.randint(1, 4))]
        return support.hard_text(rng, 10, ["[SEP]", "</s>", " <mask>"])

    n_texts, n_rows = rng.randint(1, 2), rng.randint(0, 4)
    return [[text() for _ in range(n_rows)] if n_rows else text() for _ in range(n_texts)], options


def plain(value):
    return [plain(row) for row in value] if isinstance(value, np.ndarray) else value


def assert_calls_agree(our, their, seed, n_calls):
    rng = random.Random(seed)
    n_compared = 0
    for _ in range(n_calls):
        texts, options = random_call(rng)
        our.truncation_side = their.truncation_side = rng.choice(["right", "right", "left"])
        try:
            expected = their(*texts, **options)
        except BaseException as error:  # A stride that is too long is a Rust panic.
            assert "stride" in str(error) or "Truncation error" in str(error)
            if options.get("return_overflowing_tokens") or "stride" not in str(error):
                with pytest.raises(ValueError, match=r"stride|truncation"):
                    our(*texts, **options)
            continue
        finally:
            their.truncation_side = "right"
        got = our(*texts, **options)
        assert list(got) == list(expected)
        for name in expected:
            assert type(got[name]) is type(expected[name])
            assert plain(got[name]) == plain(expected[name]), (name, texts, options)
        for row in range(len(expected.encodings)):
            for method in ["tokens", "word_ids", "sequence_ids"]:
                assert getattr(got, method)(row) == getattr(expected, method)(row), (
                    method,
                    row,
                    texts,
                    options,
                )
            assert got[row].offsets == expected[row].offsets
        n_compared += 1
    assert n_compared > n_calls / 2


@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_random_calls_agree_with_transformers(name):
    assert_calls_agree(ours(name), theirs(name), name, 300)


def test_random_calls_agree_with_transformers_on_t5_as_saved(tmp_path):
    # T5Tokenizer parses the file's scores anew, and so breaks some ties otherwise than the file does.
    assert_calls_agree(ours("t5"), twin(ours("t5"), tmp_path), "t5", 200)


@pytest.mark.parametrize("pair", ["[CLS] $A:2 [SEP] $B:3 [SEP]:1", "$B [SEP] $A:1"])
def test_random_calls_agree_under_odd_templates(pair, tmp_path):
    tok = letters(
        post_processor=processors.TemplateProcessing("$A:1 [SEP]", pair, [("[CLS]", 2), ("[SEP]", 3)])
    )
    tok.pre_tokenizer = pre_tokenizers.FixedLength(1)
    assert_calls_agree(tok, twin(tok, tmp_path), pair, 120)


@pytest.mark.parametrize(
    "options", [{}, {"truncation": True}, {"truncation": True, "max_length": 5}, {"max_length": 4}]
)
@pytest.mark.parametrize("name", ["bert", "gpt2"])
def test_one_short_text_agrees_with_transformers(name, options):
    for text in ["", "Hello there", "a, b, c, d, e, f"]:
        got, expected = ours(name)(text, **options), theirs(name)(text, **options)
        assert got == expected.data
        assert (got.tokens(), got.word_ids()) == (expected.tokens(), expected.word_ids())


def test_one_text_as_an_array_has_a_batch_axis():
    for text, shape in [("a b", (1, 2)), ("", (1, 0))]:
        got = letters()(text, return_tensors="np")
        assert [(rows.shape, rows.dtype) for rows in got.values()] == [(shape, np.int64)] * 2


def test_chinese_text_padded_to_ten():
    vocab = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", *"你好，世界！"]
    tok = fasttok.Tokenizer(
        models.WordPiece({token: id for id, token in enumerate(vocab)}),
        normalizer=normalizers.BertNormalizer(),
        pre_tokenizer=pre_tokenizers.BertPreTokenizer(),
    )
    tok.pad_token = "[PAD]"
    wanted = {
        "return_offsets_mapping": True,
        "return_special_tokens_mask": True,
        "return_token_type_ids": True,
    }
    assert tok(["你好，世界！"], padding="max_length", max_length=10, **wanted) == {
        "input_ids": [[6, 7, 8, 9, 10, 11, 0, 0, 0, 0]],
        "token_type_ids": [[0] * 10],
        "attention_mask": [[1] * 6 + [0] * 4],
        "special_tokens_mask": [[0] * 6 + [1] * 4],
        "offset_mapping": [[(i, i + 1) for i in range(6)] + [(0, 0)] * 4],
    }


def test_overflow_windows_overlap_by_the_stride():
    tok = letters(post_processor=processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2)))
    got = tok(" ".join("abcdefghij"), max_length=6, stride=2, truncation=True, return_overflowing_tokens=True)
    assert ["".join(got.tokens(row)[1:-1]) for row in range(4)] == ["abcd", "cdef", "efgh", "ghij"]
    assert got.overflow_to_sample_mapping == [0] * 4


def test_with_no_room_for_text_it_overflows_whole():
    got = letters()("a b c", max_length=0, truncation=True, return_overflowing_tokens=True)
    assert got.input_ids == [[], [4, 5, 6]]


def test_only_a_call_drops_an_empty_pair():
    tok = ours("bert")
    assert tok("a", "") == theirs("bert")("a", "").data == tok("a")
    assert tok.encode("a", "") == support.reference("bert").encode("a", "").ids == [101, 1037, 102, 102]


def test_pairs_as_tuples_and_targets():
    pairs = [("a b", "c"), ("d", "e f g")]
    assert ours("bert")(pairs) == theirs("bert")(pairs).data
    call = {
        "text": ["one two three"],
        "text_target": ["eins zwei drei vier"],
        "truncation": True,
        "max_length": 9,
    }
    assert ours("t5")(**call, max_target_length=3) == theirs("t5")(**call, max_target_length=3).data
    assert ours("t5")(text_target="eins") == theirs("t5")(text_target="eins").data


def test_batch_look_ups_agree_with_transformers():
    call = ["Unaffable people", "x"], ["hello there", "tokenization"]
    got, expected = (tok(*call, padding=True, padding_side="left") for tok in (ours("bert"), theirs("bert")))
    for row, index in np.ndindex(2, 9):
        for method in ["token_to_chars", "token_to_word", "token_to_sequence"]:
            assert getattr(got, method)(row, index) == getattr(expected, method)(row, index)
        for method in ["char_to_token", "char_to_word", "word_to_tokens"]:
            assert getattr(got, method)(row, index, 1) == getattr(expected, method)(row, index, 1)
    assert got.word_to_chars(1).start == expected.word_to_chars(1).start == 10
    assert got.n_sequences == 2


def test_details_are_those_of_the_moment_of_the_call():
    tok, texts = letters(), ["a b", "c"]
    got = tok(texts, padding=True, return_tensors="np")
    texts[0] = "j"
    got.input_ids[:] = -100
    tok.add_tokens("a b")
    assert (got.tokens(0), got[1].ids) == (["a", "b"], [6, 0])
    assert pickle.loads(pickle.dumps(got)).word_ids(1) == [0, None]


def test_details_of_a_sampling_tokenizer_match_its_ids():
    tok = ours("gpt2").with_sampling(dropout=0.5, seed=1)
    got = tok("internationalization of tokenizers")
    assert tok.convert_tokens_to_ids(got.tokens()) == got.input_ids


def test_threads_share_a_tokenizer_with_different_padding():
    tok = letters()

    def pad_to(width):
        side = "left" if width % 2 else "right"
        return tok(["a b", "c"], padding="max_length", max_length=width, padding_side=side).input_ids[1]

    widths = [*range(2, 40)] * 10
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(pad_to, widths)) == [
            [0] * (w - 1) + [6] if w % 2 else [6] + [0] * (w - 1) for w in widths
        ]


def test_an_empty_batch_gives_empty_columns():
    assert letters()([]) == {"input_ids": [], "attention_mask": []}
    got = letters()([], padding=True, return_tensors="np", return_offsets_mapping=True)
    assert (got.input_ids.shape, got.input_ids.dtype, got.offset_mapping.shape) == (
        (0, 0),
        np.int64,
        (0, 0, 2),
    )


@pytest.mark.parametrize(
    ("texts", "options", "error", "message"),
    [
        (["a"], {"paddding": True}, TypeError, "paddding"),
        (["a"], {"padding": "longer"}, ValueError, "longer"),
        (["a"], {"truncation": "both"}, ValueError, "both"),
        (["a"], {"return_tensors": "tf"}, ValueError, "tf"),
        (["a"], {"padding_side": "top"}, ValueError, "top"),
        (["a"], {"truncation": True, "max_length": -1}, ValueError, "at least 0"),
        (["a"], {"truncation": True, "max_length": 2.5}, TypeError, "whole number"),
        (["a"], {"truncation": True, "max_length": 1}, ValueError, "no room"),
        (["a"], {"padding": "max_length", "max_length": 10**12}, ValueError, "limit"),
        (
            ["a"],
            {"padding": True, "truncation": True, "max_length": 6, "pad_to_multiple_of": 4},
            ValueError,
            "multiple",
        ),
        (
            ["a b c d"],
            {"max_length": 4, "stride": 2, "return_overflowing_tokens": True},
            ValueError,
            "stride=2",
        ),
        ([["a", None]], {}, TypeError, r"1.*None"),
        ([["a", "b\ud800"]], {}, ValueError, "surrogate"),
        ([["a"], ["b", "c"]], {}, ValueError, "text_pair"),
        ([["a"], "b"], {}, TypeError, "str"),
        ([[["a", "b", "c"]]], {}, TypeError, "is_split_into_words"),
        ([b"a"], {}, TypeError, "bytes"),
        ([None], {}, ValueError, "pass text"),
    ],
)
def test_a_bad_call_is_refused(texts, options, error, message):
    with pytest.raises(error, match=message):
        ours("bert")(*texts, **options)


def test_padding_without_a_pad_token_says_what_to_do():
    with pytest.raises(ValueError, match=r"tok\.pad_token = tok\.eos_token"):
        ours("gpt2")(["a"], padding=True)


def test_an_idle_max_length_warns():
    with pytest.warns(UserWarning, match="no effect") as caught:
        letters()(["a"], padding=True, max_length=5)
    assert caught[0].filename == __file__


def test_stored_padding_and_truncation_are_not_applied():
    tok = ours("mpnet")
    assert len(tok("hi").input_ids) == 3
    assert len(tok("word " * 700).input_ids) == 702


@pytest.mark.parametrize("as_rows", [list, np.array])
@pytest.mark.parametrize(
    "options",
    [{}, {"padding": False}, {"padding": "max_length", "max_length": 7}, {"return_tensors": "np"},
     {"pad_to_multiple_of": 8, "padding_side": "left"}],
)  # fmt: skip
def test_pad_agrees_with_transformers(options, as_rows):
    examples = [
        {name: as_rows(row) for name, row in ours("bert")(text, return_special_tokens_mask=True).items()}
        | {"label": 1}
        for text in ["a", "b c d", ""]
    ]
    columns = {"input_ids": [example["input_ids"] for example in examples]}
    for given in [examples, columns, {"input_ids": [5, 6]}]:
        got = ours("bert").pad(given, **options)
        expected = theirs("bert").pad(pickle.loads(pickle.dumps(given)), **options)
        assert {k: (type(v), plain(v)) for k, v in got.items()} == {
            k: (type(v), plain(v)) for k, v in expected.items()
        }
    assert len(examples[0]["input_ids"]) == 3


@pytest.mark.parametrize("offsets", [False, True])
@pytest.mark.parametrize(
    ("texts", "words", "message"),
    [
        ((["a", "b"], ["a", None]), False, "the second text of row 1 is NoneType"),
        (([("a", "b"), ("\ud800", "b")],), False, "the first text of row 1: .*surrogate"),
        (([["a"], [], ["b", 3]],), True, "word 1 of row 2 is int"),
        (([["a"], ["b"]], [["a", "b", None], []]), True, "word 2 of the second text of row 0 is NoneType"),
        (([("a", "b"), "c"],), False, "row 1 .* only texts or only pairs"),
    ],
)
def test_a_bad_text_is_named_by_its_place_in_the_call(texts, words, message, offsets):
    with pytest.raises((TypeError, ValueError), match=message):
        letters()(*texts, is_split_into_words=words, return_offsets_mapping=offsets)


def test_a_target_length_needs_targets():
    assert letters()("a", text_target=None, max_target_length=None).input_ids == [4]
    with pytest.raises(ValueError, match="needs text_target"):
        letters()("a", max_target_length=3)


def test_a_target_length_of_zero_is_a_length():
    inputs = letters()("a b", text_target="c d", truncation=True, max_length=5, max_target_length=0)
    assert (inputs.input_ids, inputs.labels) == ([4, 5], [])


@pytest.mark.parametrize("name", ["attention_mask", "token_type_ids", "special_tokens_mask"])
def test_pad_refuses_a_column_of_another_length_than_its_ids(name):
    with pytest.raises(ValueError, match=f"row 1 has 2 ids, but 1 in '{name}'"):
        fasttok.Tokenizer.from_pretrained("bytes").pad({"input_ids": [[7], [8, 9]], name: [[1], [1]]})
