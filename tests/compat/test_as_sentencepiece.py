"""``fasttok.compat.sentencepiece`` against `sentencepiece`."""

import io
import pickle
import random

import numpy as np
import pytest
import sentencepiece as reference

import support
from fasttok.compat import sentencepiece
from support.training import CYRILLIC, LATIN, prose

LINES = [line.strip() for line in prose(200, (LATIN, CYRILLIC))]
CODE = [f"{' ' * (i % 9)}{line}{' ' * (i % 3)}{i}" for i, line in enumerate(LINES)]
MODELS = {
    "unigram": {"vocab_size": 120, "user_defined_symbols": ["…", "<x>"], "pad_id": 3},
    "bpe": {"vocab_size": 400, "model_type": "bpe", "byte_fallback": True, "remove_extra_whitespaces": False},
    "bpe-with-unknown": {"vocab_size": 90, "model_type": "bpe", "add_dummy_prefix": False},
}


def train(library, lines=LINES, **options):
    model = io.BytesIO()
    library.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=model, minloglevel=2, **options
    )
    return model.getvalue()


@pytest.fixture(scope="module", params=MODELS)
def both(request):
    model = train(reference, **MODELS[request.param])
    return [library.SentencePieceProcessor(model_proto=model) for library in (sentencepiece, reference)]


def hard_texts():
    rng = random.Random(0)
    texts = [support.hard_text(rng, 12, extra=("…", "<x>", "㍻", "▁", LINES[0][:9])) for _ in range(400)]
    return [*texts, LINES[1].encode()]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"out_type": str},
        {"return_type": bytes, "add_bos": True, "reverse": True},
        {"out_type": str, "emit_unk_piece": True, "add_eos": True},
        {"return_type": "offset_mapping"},
    ],
    ids=str,
)
def test_encoding_equals_the_reference(both, options):
    ours, theirs = both
    texts = hard_texts()
    for text, in_batch in zip(texts, ours.encode(texts, **options), strict=True):
        assert ours.encode(text, **options) == in_batch == theirs.encode(text, **options), text


def test_a_message_has_the_pieces_and_places_of_the_reference(both):
    def fields(message):
        return message.text, [(p.piece, p.id, p.surface, p.begin, p.end) for p in message.pieces]

    ours, theirs = both
    for text in hard_texts():
        expected = theirs.EncodeAsProto(text)
        parsed = expected.FromString(ours.encode(text, out_type="serialized_proto"))
        assert fields(ours.EncodeAsProto(text)) == fields(parsed) == fields(expected)


def test_normalizing_equals_the_reference(both):
    ours, theirs = both
    assert ours.normalize(hard_texts()) == theirs.normalize(hard_texts())
    for text in filter(theirs.normalize, hard_texts()):
        assert ours.Normalize(text, with_offsets=True) == theirs.Normalize(text, with_offsets=True), text


def test_decoding_equals_the_reference(both):
    ours, theirs = both
    rows = theirs.encode(hard_texts(), add_bos=True)
    pieces = [*theirs.encode(hard_texts(), out_type=str), ["▁no such", "▁", "<unk>", "</s>"]]
    for input in (rows, pieces, rows[3], np.array(rows[3]), 7, "▁", [], [[], rows[3]]):
        assert ours.decode(input) == theirs.decode(input)
    assert ours.decode(rows, return_type="offset_mapping") == theirs.decode(
        rows, return_type="offset_mapping"
    )
    with pytest.raises(IndexError):
        ours.DecodeIds([len(ours)])


def test_the_vocabulary_equals_the_reference(both):
    ours, theirs = both
    ids = list(range(len(theirs)))
    for name in ("IdToPiece", "get_score", "IsUnknown", "is_control", "is_unused", "IsByte"):
        assert getattr(ours, name)(ids) == getattr(theirs, name)(ids)
    for name in (
        "GetPieceSize",
        "vocab_size",
        "unk_id",
        "bos_id",
        "eos_id",
        "pad_id",
        "serialized_model_proto",
    ):
        assert getattr(pickle.loads(pickle.dumps(ours)), name)() == getattr(theirs, name)()
    assert ours.PieceToId(["</s>", "no such"]) == [2, 0] and ours["<s>"] == 1
    with pytest.raises(IndexError):
        ours.id_to_piece(-1)


def test_samples_vary_spell_the_text_and_follow_the_seed(both, monkeypatch):
    ours, _ = both
    monkeypatch.setattr(sentencepiece._processor, "_seeds", [])
    runs, text = [], " ".join(LINES[:9])
    for _ in range(2):
        sentencepiece.set_random_generator_seed(5)
        runs.append([tuple(ours.SampleEncodeAsIds(text, -1, 0.3)) for _ in range(9)])
    assert runs[0] == runs[1] and len(set(runs[0])) > 1
    assert set(ours.decode(runs[0])) == {ours.decode(ours.encode(text))}


def test_the_best_segmentations_equal_the_reference():
    model = train(reference, **MODELS["unigram"])
    ours, theirs = (
        library.SentencePieceProcessor(model_proto=model) for library in (sentencepiece, reference)
    )
    text = LINES[0] + " 猫"
    assert ours.NBestEncodeAsPieces(text, 3) == theirs.NBestEncodeAsPieces(text, 3)


@pytest.mark.parametrize(
    "flags",
    [
        "--model_type=bpe --vocab_size=150 --control_symbols=<a>,<b> --max_sentence_length=70 --split_digits",
        "--model_type=bpe --vocab_size=500 --byte_fallback=true --character_coverage=1.0 --unk_surface=? "
        "--allow_whitespace_only_pieces --remove_extra_whitespaces=false --normalization_rule_name=identity "
        "--seed_sentencepiece_size=1000 --input_format=text --split_by_whitespace=true",
        "--model_type=bpe --vocab_size=90 --input_sentence_size=101 --shuffle_input_sentence=false",
        "--model_type=word --vocab_size=80 --user_defined_symbols=<x>",
        "--model_type=char --vocab_size=500",
    ],
    ids=["bpe", "for-code", "first-lines", "word", "char"],
)
def test_a_training_script_gives_the_vocabulary_of_the_reference(flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.txt").write_text("\n".join(CODE), "utf-8")
    results = []
    for library in (sentencepiece, reference):
        library.SentencePieceTrainer.Train(f"--input=text.txt --model_prefix=m --minloglevel=2 {flags}")
        entries = [line.split("\t") for line in (tmp_path / "m.vocab").read_text("utf-8").splitlines()]
        processor = library.SentencePieceProcessor("m.model")
        results.append(
            ([piece for piece, _ in entries], processor.encode(CODE, out_type=str), processor.decode(0))
        )
        results.append([float(score) for _, score in entries])
    assert results[0] == results[2] and results[1] == pytest.approx(results[3], abs=1e-4)


def test_unigram_learns_runs_of_spaces_only_as_whole_pieces():
    options = {"vocab_size": 110, "allow_whitespace_only_pieces": True, "remove_extra_whitespaces": False}
    theirs = reference.SentencePieceProcessor(model_proto=train(sentencepiece, CODE, **options))
    runs = [piece for piece in theirs.id_to_piece(list(range(110))) if "▁▁" in piece]
    assert runs and not "".join(runs).strip("▁")


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"vocab_size": 90000}, RuntimeError, r"too high \(90000\)"),
        ({"vocab_size": 5}, RuntimeError, "too small"),
        ({"vocab_size": "many"}, RuntimeError, "vocab_size must be of type int"),
        ({"treat_whitespace_as_suffix": True}, NotImplementedError, "treat_whitespace_as_suffix=True"),
        ({"pretokenizer": str.split}, NotImplementedError, "pretokenizer"),
    ],
)
def test_training_names_what_it_cannot_do(options, kind, message):
    with pytest.raises(kind, match=message):
        train(sentencepiece, **options)


def test_a_missing_or_damaged_model_is_a_runtime_error(tmp_path):
    for arguments in ({"model_file": tmp_path / "none.model"}, {"model_proto": b"xx"}, {}):
        with pytest.raises(RuntimeError):
            sentencepiece.SentencePieceProcessor(**arguments).encode("a")


@pytest.mark.parametrize(
    "options", [{"rule_name": "nmt_nfkc_cf"}, {"norm_map": [("a", "bc")], "add_dummy_prefix": False}], ids=str
)
def test_a_normalizer_alone_equals_the_reference(options):
    ours, theirs = (library.SentencePieceNormalizer(**options) for library in (sentencepiece, reference))
    assert ours.normalize(" Ａ  a ㍻", with_offsets=True) == theirs.normalize(" Ａ  a ㍻", with_offsets=True)


@pytest.mark.parametrize(
    "source",
    [
        pytest.param({"rule_name": "nfkc"}, marks=pytest.mark.slow),
        {"norm_map": [("ab", "é"), ("a", ""), ("…", "x")]},
    ],
)
def test_a_normalizer_passes_between_the_libraries_and_into_training(source):
    ours, theirs = (
        library.SentencePieceNormalizer(**source, add_dummy_prefix=False)
        for library in (sentencepiece, reference)
    )
    text = " ab a…  Ａ"
    copies = [
        sentencepiece.SentencePieceNormalizer(normalizer_spec=theirs.serialized_normalizer_spec()),
        reference.SentencePieceNormalizer(normalizer_spec=ours.serialized_normalizer_spec()),
        reference.SentencePieceProcessor(model_proto=train(sentencepiece, vocab_size=90, normalizer=ours)),
    ]
    assert {copy.normalize(text) for copy in copies} == {theirs.normalize(text)}
    assert copies[0].decompile() == theirs.decompile()
    with pytest.raises(ValueError, match="give add_dummy_prefix to the normalizer"):
        train(sentencepiece, normalizer=ours, add_dummy_prefix=True)


def test_a_return_type_in_the_place_of_a_flag_is_refused(both):
    for processor in both:
        with pytest.raises(TypeError):
            processor.encode("a", str)


def test_a_state_may_be_the_model_alone(both):
    processor = sentencepiece.SentencePieceProcessor.__new__(sentencepiece.SentencePieceProcessor)
    processor.__setstate__(both[1].serialized_model_proto())
    assert processor.encode(LINES[0]) == both[1].encode(LINES[0])
