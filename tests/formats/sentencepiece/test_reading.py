"""A ``.model`` file gives the ids and the text of `sentencepiece`."""

import pickle
import random

import pytest
import sentencepiece

import fasttok
from fasttok._formats import fingerprint
from fasttok._formats.sentencepiece import Kind, build, read
from fasttok.errors import TokenizerFileError
from support import CORPORA, corpus_sample, hard_text
from support.normalizers import TRICKY
from support.pieces import REAL, both, draw_model, draw_text, message_of, real

MODEL_TYPES = {"unigram": 1, "bpe": 2, "word": 3, "char": 4}
PLAIN = [("<unk>", 0, Kind.UNKNOWN), ("<s>", 0, Kind.CONTROL), ("▁", -1, Kind.NORMAL), ("a", -1, Kind.NORMAL)]


def assert_same(ours, theirs, texts):
    rows = ours.encode_batch(texts, threads=1).tolist()
    for text, ids, expected in zip(texts, rows, theirs.encode(texts, num_threads=1), strict=True):
        assert ids == expected, ascii(text[:200])
        assert ours.decode(ids) == theirs.decode(ids), ascii(text[:200])


@pytest.mark.parametrize("n_bytes", [60_000, pytest.param(10_000_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", REAL)
def test_real_models_match_on_the_corpora(name, n_bytes):
    for corpus in CORPORA:
        assert_same(*real(name), corpus_sample(corpus, n_bytes, n_bytes // 20))


@pytest.mark.parametrize("name", REAL)
def test_real_models_match_on_hard_text(name):
    rng = random.Random(name)
    extra = [*TRICKY, "<s>", "</s>", "<unk>", "[REFERENCE_DOC_1]", "[REFERENCE_DOC_12]", "[INST]"]
    assert_same(*real(name), [hard_text(rng, extra=extra) for _ in range(1500)])


@pytest.mark.parametrize("name", ["t5", "llama2", "mistral-v3"])
def test_a_long_text_matches_on_any_number_of_threads(name):
    ours, theirs = real(name)
    rng = random.Random(0)
    text = "".join(hard_text(rng, extra=["[REFERENCE_DOC_1]"]) for _ in range(30_000))
    assert ours.encode_batch([text], threads=2).tolist() == [theirs.encode(text)]


@pytest.mark.parametrize("n_models", [60, pytest.param(1500, marks=pytest.mark.slow)])
@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_random_models_match(model_type, n_models):
    rng = random.Random(f"{model_type} {n_models}")
    for _ in range(n_models):
        ours, theirs = both(draw_model(rng, MODEL_TYPES[model_type]))
        texts = [draw_text(rng) for _ in range(40)]
        assert list(map(ours.normalizer.normalize_str, texts)) == list(map(theirs.normalize, texts))
        assert_same(ours, theirs, texts)
        for text in texts[:5]:
            assert ours.encode_detailed(text).ids == theirs.encode(text)
        for _ in range(20):
            ids = rng.choices(range(len(theirs)), k=4)
            assert ours.decode(ids) == theirs.decode(ids), ascii(theirs.id_to_piece(ids))


@pytest.mark.parametrize("name", ["t5", "llama2", "japanese"])
def test_decoding_gives_the_normalized_text_where_no_piece_is_unknown(name):
    ours, theirs = real(name)
    rng = random.Random(1)
    known = [t for t in (hard_text(rng, 6) for _ in range(2000)) if theirs.unk_id() not in ours.encode(t)]
    assert len(known) > 200
    for text in known:
        normalized = ours.normalizer.normalize_str(text).replace("▁", " ").removeprefix(" ")
        assert ours.decode(ours.encode(text)) == normalized, ascii(text)


def test_offsets_point_into_the_original_text():
    encoding = real("t5")[0].encode_detailed("  Ｈello \x01  world ")
    assert (encoding.tokens, encoding.offsets) == (["▁Hello", "▁world"], [(0, 7), (7, 16)])


@pytest.mark.parametrize("model_type", MODEL_TYPES)
@pytest.mark.parametrize("kind", [Kind.NORMAL, Kind.UNUSED])
def test_models_survive_pickling_and_differ_in_their_fingerprints(model_type, kind):
    spec = build([*PLAIN, ("▁a", -1, kind)], model_type)
    tokenizer = fasttok.Tokenizer._from_spec(spec)
    copy = pickle.loads(pickle.dumps(tokenizer))
    assert copy.encode("a b a") == tokenizer.encode("a b a")
    other = build([*PLAIN, ("▁a", -3, kind)], model_type)
    assert fingerprint(copy._spec) == fingerprint(spec) != fingerprint(other)


@pytest.mark.parametrize("kind", [Kind.NORMAL, Kind.UNUSED])
def test_bpe_dropout_keeps_the_text(kind):
    pieces = [*PLAIN, ("aa", -1, kind), ("aaa", -2, Kind.NORMAL), ("▁aa", -3, Kind.NORMAL)]
    tokenizer = fasttok.Tokenizer._from_spec(build(pieces, "bpe"))
    rows = tokenizer.with_sampling(dropout=0.3, seed=0).encode_batch(["aaaaa aa"] * 50).tolist()
    assert len(set(map(tuple, rows))) > 3
    assert set(map(tokenizer.decode, rows)) == {"aaaaa aa"}


@pytest.mark.parametrize(
    ("pieces", "cause"),
    [
        (PLAIN[1:], "needs one unknown piece, and this has 0"),
        ([*PLAIN, ("?", 0, Kind.UNKNOWN)], "this has 2"),
        ([*PLAIN, PLAIN[-1]], "'a' is listed twice"),
        ([*PLAIN, ("", 0, Kind.NORMAL)], "piece 4 must have 1 to 7,999 bytes"),
        ([*PLAIN, ("a" * 8000, 0, Kind.NORMAL)], "piece 4 must have 1 to 7,999 bytes"),
        ([*PLAIN, ("a\0", 0, Kind.NORMAL)], "none of them zero"),
        ([*PLAIN, ("<0x41>", 0, Kind.BYTE)], "byte pieces"),
    ],
)
def test_what_the_reference_refuses_is_refused_by_name(tmp_path, pieces, cause):
    path = tmp_path / "broken.model"
    path.write_bytes(message_of(pieces).SerializeToString())
    with pytest.raises((RuntimeError, OSError)):
        sentencepiece.SentencePieceProcessor(model_file=str(path))
    with pytest.raises(TokenizerFileError, match=f"broken.model.*{cause}"):
        fasttok.Tokenizer.from_pretrained(path)


def test_a_file_that_is_cut_short_is_refused():
    message = message_of(PLAIN)
    message.trainer_spec.vocab_size = len(PLAIN)
    data = message.SerializeToString()
    for length in range(len(data)):
        with pytest.raises(ValueError, match="cut short"):
            read(data[:length])


def test_a_damaged_file_is_refused_or_works():
    rng = random.Random(2)
    n_refused = 0
    for _ in range(300):
        data = bytearray(draw_model(rng, rng.randint(1, 4)))
        for _ in range(3):
            data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            tokenizer = fasttok.Tokenizer._from_spec(read(bytes(data)))
        except ValueError:
            n_refused += 1
        else:
            assert max(tokenizer.encode("".join(TRICKY) + draw_text(rng)), default=0) < len(tokenizer)
    assert 30 < n_refused < 290
