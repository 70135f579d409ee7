import inspect
import pickle
import random

import pytest
import tokenizers

import support
from fasttok import Regex
from fasttok import pre_tokenizers as pre
from fasttok._compile.step import compile_steps
from support.splitting import BEHAVIORS, REAL, twin

FLAGS = (False, True)
SIMPLE = [
    pre.BertPreTokenizer(), pre.Whitespace(), pre.WhitespaceSplit(), pre.UnicodeScripts(), pre.Digits(),
    pre.Digits(True), pre.CharDelimiterSplit("-"), pre.FixedLength(), pre.FixedLength(1),
    *map(pre.Punctuation, BEHAVIORS),
    *(pre.ByteLevel(prefix, use_regex=split) for prefix in FLAGS for split in FLAGS),
    *(pre.Metaspace("▁", scheme, split) for scheme in ("always", "first", "never") for split in FLAGS),
    *(
        pre.Split(pattern, behavior, invert)
        for pattern in (" ", "--", "", Regex(r"\s+|\d"), Regex("e*"))
        for behavior in BEHAVIORS
        for invert in FLAGS
    ),
]  # fmt: skip


def assert_like_reference(ours, texts):
    stages, theirs = compile_steps(ours._steps()), twin(ours)
    for text in texts:
        expected = theirs.pre_tokenize_str(text)
        in_bytes = [(word, tuple(len(text[:edge].encode()) for edge in span)) for word, span in expected]
        assert stages.apply(text) == in_bytes, (ours, text)


@pytest.mark.parametrize("ours", [*SIMPLE, *REAL.values()], ids=lambda ours: repr(ours)[:70])
def test_words_and_offsets_equal_the_reference(ours):
    rng = random.Random(0)
    texts = [support.hard_text(rng) for _ in range(150)]
    assert_like_reference(ours, texts)
    assert ours.pre_tokenize_str(" é世 -- x1") == twin(ours).pre_tokenize_str(" é世 -- x1")
    assert pickle.loads(pickle.dumps(ours)) == ours


def test_random_sequences_equal_the_reference():
    rng = random.Random(1)
    for _ in range(150):
        members = [rng.choice(SIMPLE[: rng.choice([24, None])]) for _ in range(rng.randint(1, 3))]
        assert_like_reference(pre.Sequence(members), [support.hard_text(rng) for _ in range(20)])


def test_byte_alphabet_equals_the_reference():
    assert sorted(pre.ByteLevel.alphabet()) == sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())


@pytest.mark.parametrize("name", sorted(set(pre.__all__) - {"PreTokenizer"}))
def test_arguments_have_the_names_of_the_reference(name):
    theirs = inspect.signature(getattr(tokenizers.pre_tokenizers, name)).parameters
    assert list(inspect.signature(getattr(pre, name)).parameters) == [key for key in theirs if key != "self"]


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: pre.Split("a", "Isolate"), ValueError, "behavior must be one of"),
        (lambda: pre.Split(tokenizers.Regex("a"), "isolated"), TypeError, "fasttok.Regex"),
        (lambda: pre.Metaspace("ab"), ValueError, "one character"),
        (lambda: pre.Metaspace(prepend_scheme="sometimes"), ValueError, "prepend_scheme"),
        (lambda: pre.CharDelimiterSplit(""), ValueError, "one character"),
        (lambda: pre.FixedLength(0), ValueError, "positive"),
        (lambda: pre.Digits("no"), TypeError, "individual_digits"),
        (lambda: pre.Sequence(["a"]), TypeError, "pre-tokenizers"),
        (lambda: Regex("a", dialect="perl"), ValueError, "dialect"),
    ],
)
def test_bad_arguments_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        make()
