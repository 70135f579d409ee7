"""Decoders against `tokenizers`: alone, in any order, through the tables and as streams."""

import pickle
import random

import numpy as np
import pytest
import tokenizers

import support
from fasttok import AddedToken, Regex, Tokenizer, decoders, models, normalizers
from fasttok._compile import decode_steps

TOKENS = [
    *["a", "b", "ab", "é", "aa", "", " ", "  a ", "▁", "▁a", "a▁b", "▁▁", "##", "##a", "####b", "a##"],
    *[".", "?", "'", "' ", "n't", "'s", "do not", " ,", "</w>", "a</w>", "a</w>b", "<pad>", "|", "a<pad>|"],
    *["Ġ", "Ġa", "Ã", "©", "ÿ", "ð", "Ł", "ĺ", "Ģ", "Ã©世", "č", "\ufffd", "世", "a" * 40, "Ġ" * 17, "\0"],
    *["<0x41>", "<0x20>", "<0xC3>", "<0xA9>", "<0xa9>", "<0xE2>", "<0x96>", "<0x81>", "<0xFF>", "<0x+a>"],
    *["<0x4", "1>", "<0x41>a", "<0xZZ>", "<0xF0>", "<0xED>", "▁<0x41>"],
]
RECIPES = [
    ("ByteLevel",),
    ("WordPiece",),
    ("WordPiece", "a", False),
    ("WordPiece", "", True),
    ("Metaspace",),
    ("Metaspace", "a", "never"),
    ("Metaspace", " ", "first"),
    ("BPEDecoder",),
    ("BPEDecoder", "a"),
    ("BPEDecoder", ""),
    ("ByteFallback",),
    ("ByteFallback",),
    ("Fuse",),
    ("Fuse",),
    ("Strip", " ", 1, 0),
    ("Strip", "▁", 2, 0),
    ("Replace", "▁", " "),
    ("Replace", "aa", "é"),
    ("Replace", "a", ""),
    ("Replace", "", "x"),
    ("Replace", ["a+|^ "], "$0"),
    ("Replace", ["b*"], "-"),
    ("CTC",),
    ("CTC", "a", "b", False),
]
REAL = ["gpt2", "bert", "t5", "llama2"]


def build(module, regex, recipes):
    parts = []
    for name, *arguments in recipes:
        parts.append(getattr(module, name)(*(regex(a[0]) if isinstance(a, list) else a for a in arguments)))
    return module.Sequence(parts)


def toy(decoder):
    return Tokenizer(models.WordLevel({token: id for id, token in enumerate(TOKENS)}, "a"), decoder=decoder)


def ids_of(*tokens):
    return [TOKENS.index(token) for token in tokens]


def draw_ids(rng):
    pool = range(len(TOKENS)) if rng.random() < 0.5 else rng.sample(range(len(TOKENS)), 5)
    return rng.choices(pool, k=rng.randint(0, 8))


def streamed(tok, ids, **options):
    stream = tok.decode_stream(**options)
    return "".join(map(stream.step, ids)) + stream.flush()


def test_random_chains_match_the_reference_whole_and_streamed():
    rng = random.Random(0)
    for _ in range(600):
        recipes = rng.choices(RECIPES, k=rng.randint(0, 4))
        ours, theirs = build(decoders, Regex, recipes), build(tokenizers.decoders, tokenizers.Regex, recipes)
        tok = toy(ours)
        for _ in range(12):
            ids = draw_ids(rng)
            tokens = [TOKENS[id] for id in ids]
            expected = theirs.decode(tokens)
            assert (ours.decode(tokens), tok.decode(ids)) == (expected, expected), (recipes, tokens)
            if not (("ByteFallback",) in recipes and "\ufffd" in expected):
                assert streamed(tok, ids) == expected, (recipes, tokens)


@pytest.mark.parametrize("fused", [False, True])
def test_strip_takes_from_both_ends_also_where_the_reference_panics(fused):
    rng = random.Random(1)
    for _ in range(200):
        left, right = rng.randint(0, 3), rng.randint(0, 3)
        tokens = rng.choices(["▁", "▁▁", "▁a", "a▁b", "", "a"], k=rng.randint(0, 5))
        expected = ""
        for text in ["".join(tokens)] if fused else tokens:
            for _ in range(left):
                text = text.removeprefix("▁")
            for _ in range(right):
                text = text.removesuffix("▁")
            expected += text
        tok = toy(decoders.Sequence([decoders.Fuse()] * fused + [decoders.Strip("▁", left, right)]))
        assert tok.decode(ids_of(*tokens)) == streamed(tok, ids_of(*tokens)) == expected


def test_without_a_decoder_tokens_are_joined_by_spaces():
    assert toy(None).decode(ids_of("a", "", "##a")) == "a  ##a"


@pytest.mark.parametrize(
    ("decoder", "tokens", "text"),
    [
        (decoders.ByteLevel(), ["a", "ð", "Ł", "ĺ"], "a\ufffd"),
        (decoders.ByteLevel(), ["č", "Ã©世"], "\rÃ©世"),
        (decoders.ByteFallback(), ["<0x41>", "<0xE2>", "<0x96>"], "\ufffd" * 3),
        (decoders.ByteFallback(), ["<0xC3>", "", "<0xA9>"], "\ufffd" * 2),
        (decoders.ByteFallback(), ["<0x+a>"], "\n"),
        (decoders.Metaspace(), ["a▁b", "a▁b"], "aba b"),
        (decoders.WordPiece(), ["##a", "do not"], "##a don't"),
    ],
)
def test_quirks_of_the_reference_are_kept(decoder, tokens, text):
    theirs = getattr(tokenizers.decoders, type(decoder).__name__)()
    assert toy(decoder).decode(ids_of(*tokens)) == theirs.decode(tokens) == text


@pytest.mark.parametrize("name", [*REAL, "whisper", "phi-3"])
def test_random_ids_of_real_tokenizers_match_the_reference(name):
    tok, reference, rng = support.load(name), support.reference(name), random.Random(2)
    pools = [range(len(tok)), range(300), [*range(3), *range(len(tok) - 70, len(tok))]]
    assert tok.decode(range(len(tok))) == reference.decode(list(range(len(tok))), False)
    for _ in range(300):
        ids = [rng.choice(rng.choice(pools)) for _ in range(rng.randint(0, 9))]
        for skip in (False, True):
            assert tok.decode(ids, skip_special_tokens=skip) == reference.decode(ids, skip), ids


@pytest.mark.parametrize("name", REAL)
def test_real_decoders_run_from_a_table(name):
    plan = support.load(name)._decoder._plan
    assert plan is not None and not plan.tail


def test_a_normalized_added_token_decodes_in_its_normalized_form():
    ours = Tokenizer(models.WordLevel({"a": 0}, "a"), normalizer=normalizers.Lowercase())
    theirs = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0}, "a"))
    theirs.normalizer = tokenizers.normalizers.Lowercase()
    for tok, added in [(ours, AddedToken), (theirs, tokenizers.AddedToken)]:
        tok.add_tokens(
            [added("Big"), added("<S>", normalized=True, special=True), added("<T>", special=True)]
        )
    for skip in (False, True):
        assert ours.decode([1, 2, 3, 0], skip_special_tokens=skip) == theirs.decode([1, 2, 3, 0], skip)
    assert ours.decode([1]) == "big"


@pytest.mark.parametrize(
    "convert",
    [tuple, iter, np.array, lambda ids: list(np.array(ids)), lambda ids: np.repeat(ids, 2)[::2]]
    + [lambda ids, dtype=dtype: np.array(ids, dtype) for dtype in ("u1", "u2", ">i4", "u8")],
)
def test_ids_may_come_in_any_container(convert):
    assert toy(decoders.Fuse()).decode(convert(ids_of("a", "b", "世"))) == "ab世"


def test_long_input_with_long_tokens():
    ids = random.Random(3).choices(range(len(TOKENS)), k=20_000)
    assert toy(decoders.Fuse()).decode(ids) == "".join(TOKENS[id] for id in ids)


@pytest.mark.parametrize("decoder", [decoders.WordPiece(), decoders.BPEDecoder()])
@pytest.mark.parametrize("bad", [-1, -100, len(TOKENS), 2**32, 2**32 + 1, 2**80])
def test_an_id_outside_the_vocabulary_is_refused_or_ignored(decoder, bad):
    tok = toy(decoder)
    for ids in [[bad, 0, 1], [0, 1, bad], np.array([0, bad, 1])]:
        with pytest.raises(ValueError, match=f"id {bad} at position {list(ids).index(bad)} is not in"):
            tok.decode(ids)
        assert tok.decode(ids, errors="ignore") == tok.decode([0, 1])


def test_a_gap_in_the_ids_is_outside_the_vocabulary():
    with pytest.raises(ValueError, match="id 1 at position 1"):
        Tokenizer(models.WordLevel({"a": 0, "b": 2}, "a")).decode([0, 1])


@pytest.mark.parametrize("ids", [[0, None], [0, 1.0], ["a"], "ab", np.array([0.5])])
def test_what_is_not_an_id_is_refused(ids):
    with pytest.raises(TypeError, match="integer"):
        toy(None).decode(ids)


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="'strict' or 'ignore'"):
        toy(None).decode([0], errors="replace")
    with pytest.raises(ValueError, match="one character"):
        decoders.Strip("ab")
    for decoder in (decoders.Strip, decoders.Metaspace):
        with pytest.raises(ValueError, match="one character"):
            decoder("\ud800")
    with pytest.raises(ValueError, match="prepend_scheme"):
        decoders.Metaspace(prepend_scheme="sometimes")
    with pytest.raises(TypeError, match="prefix must be a str"):
        decoders.WordPiece(None)
    with pytest.raises(TypeError, match="takes decoders"):
        decoders.Sequence([normalizers.NFC()])


@pytest.mark.parametrize(
    ("steps", "n_ids"),
    [
        ([("a", "aa")] * 60, 1),
        ([("a", "a" * 1000), *[("a", "a" + "b" * 900)] * 40], 1),  # Each step stays under the limit.
        ([(Regex("[a]"), "a" * 1000)], 2000),
    ],
)
def test_a_decoder_that_multiplies_the_text_is_stopped(steps, n_ids, monkeypatch):
    monkeypatch.setattr(decode_steps, "MAX_GROWTH_BYTES", 10**6)
    with pytest.raises(ValueError, match="adds more than 1 MB"):
        toy(decoders.Sequence([decoders.Replace(*step) for step in steps])).decode([0] * n_ids)


def test_decoders_pickle_by_value():
    decoder = build(decoders, Regex, RECIPES)
    assert pickle.loads(pickle.dumps(decoder)) == decoder


@pytest.mark.parametrize("name", REAL)
def test_a_stream_adds_up_after_any_prompt_without_a_flush(name):
    tok, rng = support.load(name), random.Random(4)
    for _ in range(60):
        ids = tok.encode(support.hard_text(rng))
        cut = rng.randint(0, len(ids))
        for skip in (False, True):
            before = tok.decode_stream(skip_special_tokens=skip).step(ids[:cut])
            stream = tok.decode_stream(ids[:cut], skip_special_tokens=skip)
            assert before + "".join(map(stream.step, ids[cut:])) == tok.decode(ids, skip_special_tokens=skip)
            assert stream.flush() == ""


@pytest.mark.parametrize(
    ("decoder", "tokens", "parts"),
    [
        (decoders.ByteLevel(), ["ð", "Ł", "ĺ", "Ģ", "Ã"], ["", "", "", "😀", "", "\ufffd"]),
        (decoders.ByteLevel(), ["\ufffd", "ÿ"], ["\ufffd", "\ufffd", ""]),
        (decoders.ByteFallback(), ["<0xC3>", "<0xA9>", "<0x41>", "b"], ["", "é", "A", "b", ""]),
        (decoders.ByteFallback(), ["<0xFF>", "<0x41>", "b", "<0x41>"], ["\ufffd", "\ufffd", "b", "A", ""]),
        (decoders.BPEDecoder(), ["a</w>", "b", "a</w>"], ["a", " b", "a", ""]),
        # `decode` gives three U+FFFD, but the A has been sent before the run breaks.
        (decoders.ByteFallback(), ["<0x41>", "<0xE2>", "<0x96>"], ["A", "", "", "\ufffd" * 2]),
    ],
)
def test_a_stream_sends_each_character_once_it_is_whole(decoder, tokens, parts):
    stream = toy(decoder).decode_stream()
    assert [*map(stream.step, ids_of(*tokens)), stream.flush()] == parts
    with pytest.raises(ValueError, match="flushed"):
        stream.step(0)


def test_a_stream_goes_on_after_a_refused_id():
    stream = toy(decoders.ByteLevel()).decode_stream(ids_of("a", "Ã"))
    with pytest.raises(ValueError, match="not in the vocabulary"):
        stream.step(10**6)
    assert stream.step(np.int64(TOKENS.index("©"))) == "é"
