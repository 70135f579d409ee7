"""Each model's kernel against the same model of `tokenizers`, word by word."""

import json
import pickle
import random

import pytest
import sentencepiece
import tokenizers

from fasttok import Tokenizer, models
from support import hub_file

LETTERS = "abé你😀"


def draw_word(rng, max_chars):
    return "".join(rng.choices(LETTERS[: rng.randint(1, 5)], k=rng.randint(1, max_chars)))


def assert_same_tokens(name, arguments, words):
    ours, theirs = (
        getattr(models, name)(**arguments)._segmenter(),
        getattr(tokenizers.models, name)(**arguments),
    )
    for word in words:
        try:
            expected = [(token.id, token.offsets) for token in theirs.tokenize(word)]
        except Exception:
            with pytest.raises(ValueError, match="unk_"):
                ours.tokenize(word)
        else:
            assert ours.tokenize(word) == expected, (arguments, word)


def test_wordpiece_and_wordlevel_agree_with_tokenizers():
    for seed in range(200):
        rng = random.Random(seed)
        prefix = rng.choice(["##", "", "a", "▁"])
        tokens = [
            "?",
            prefix,
            *(rng.choice(["", prefix]) + draw_word(rng, 3) for _ in range(rng.randint(0, 60))),
        ]
        shared = {
            "vocab": {token: 2 * id for id, token in enumerate(tokens)},
            "unk_token": rng.choice("???!"),
        }
        options = {"continuing_subword_prefix": prefix, "max_input_chars_per_word": rng.choice([0, 4, 100])}
        words = [draw_word(rng, 7) for _ in range(20)]
        assert_same_tokens("WordPiece", shared | options, words)
        assert_same_tokens("WordLevel", shared, words)


def test_unigram_agrees_with_tokenizers():
    for seed in range(400):
        rng = random.Random(seed)
        pieces = ["", "<unk>", *(draw_word(rng, 3) for _ in range(rng.randint(0, 20)))]
        pieces += [f"<0x{byte:02X}>" for byte in (LETTERS + "<unk>").encode() if rng.random() < 0.9]
        scores = rng.choice([[-1.0, -2.0, -3.0], [-0.1, -0.2, -0.3, -0.7], [30.0, 31.0], [-1e280, -1.0]])
        arguments = {
            "vocab": [(piece, rng.choice(scores)) for piece in pieces],
            "unk_id": rng.choice([None, 1, 1, rng.randrange(len(pieces))]),
            "byte_fallback": rng.random() < 0.5,
        }
        words = [draw_word(rng, 5) + rng.choice(["", "<unk>"]) + draw_word(rng, 5) for _ in range(20)]
        assert_same_tokens("Unigram", arguments, [*words, "<unk>", draw_word(rng, 900)])


@pytest.mark.parametrize(
    "make",
    [
        lambda: models.WordPiece({"a": 0}, "a", 5, "@"),
        lambda: models.WordLevel({"a": 0}),
        lambda: models.Unigram([("a", -1.0)], 0, True),
    ],
)
def test_models_are_values(make):
    assert pickle.loads(pickle.dumps(make())) == make() != type(make())()
    assert hash(make()) == hash(make())
    assert (make().token_to_id("a"), make().id_to_token(0)) == (0, "a")


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: models.WordPiece(["a"]), TypeError, "must map tokens to ids"),
        (lambda: models.WordPiece(unk_token=0), TypeError, "unk_token"),
        (lambda: models.WordPiece(max_input_chars_per_word=-1), ValueError, "negative"),
        (lambda: models.Unigram(["abc"]), TypeError, "pairs"),
        (lambda: models.Unigram([("a", float("nan"))]), ValueError, "score of 'a'"),
        (lambda: models.Unigram([("a", 0.0)], unk_id=1), ValueError, "unk_id 1"),
    ],
)
def test_bad_arguments_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_models_are_read_from_their_files(tmp_path, encoding, newline):
    vocab = {"a": 0, "é": 1, "aé": 2}
    files = {
        "vocab.txt": "a\né\naé\n\n",
        "vocab.json": json.dumps(vocab),
        "merges.txt": "#version: 0.2\na é\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding, newline=newline)
    lines, mapping, merges = (tmp_path / name for name in files)
    assert models.WordPiece.from_file(lines, unk_token="a") == models.WordPiece(vocab, "a")
    assert models.WordLevel.from_file(mapping, "a") == models.WordLevel(vocab, "a")
    assert models.BPE.from_file(mapping, merges, fuse_unk=True) == models.BPE(
        vocab, [("a", "é")], fuse_unk=True
    )
    assert models.BPE(str(mapping), str(merges)) == models.BPE(vocab, [("a", "é")])
    assert (models.WordPiece(lines), models.WordLevel(mapping)) == (
        models.WordPiece(vocab),
        models.WordLevel(vocab),
    )
    with pytest.raises(ValueError, match=r"vocab\.txt"):
        models.WordLevel.from_file(lines)


def test_sentencepiece_ties_follow_the_rounding_and_rescaling_of_a_long_text():
    path, rng = hub_file("t5", "spiece.model"), random.Random(0)
    ours, theirs = Tokenizer.from_pretrained(path), sentencepiece.SentencePieceProcessor(model_file=str(path))
    words = [
        rng.choice(["the", "a", "你好"]) + rng.choice("-.*0") * rng.randint(0, 20) for _ in range(20_000)
    ]
    ids = theirs.encode(" ".join(words))
    assert ids != [id for row in theirs.encode(words) for id in row]
    assert sum(map(theirs.get_score, ids)) < -300_000
    assert ours.encode(" ".join(words)) == ids
