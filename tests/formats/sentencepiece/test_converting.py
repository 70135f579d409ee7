"""Writing ``.model`` files, and converting between them and ``tokenizer.json``."""

import random
from dataclasses import replace

import pytest
import sentencepiece
import tokenizers

import fasttok
from fasttok import models, normalizers, pre_tokenizers
from fasttok._formats import tokenizer_json
from fasttok._formats.sentencepiece import Kind, build, portable, read, to_portable, write
from fasttok._spec.added_tokens import AddedToken
from fasttok._spec.spec import Spec
from fasttok.errors import InexactWarning
from support import CORPORA, corpus_sample, load, reference
from support.pieces import REAL, draw_model, draw_text, message_of, real

PIECES = [
    ("<unk>", 0, Kind.UNKNOWN),
    ("<s>", 0, Kind.CONTROL),
    *((t, -1, Kind.NORMAL) for t in ["▁", "a", "▁a"]),
]


def processor(spec):
    return sentencepiece.SentencePieceProcessor(model_proto=write(spec)[0])


def as_json(spec):
    return tokenizers.Tokenizer.from_str(tokenizer_json.write(to_portable(spec)[0]).decode())


def lines(corpora=CORPORA):
    documents = [text for name in corpora for text in corpus_sample(name, 15_000, 1500)]
    return [line for text in documents for line in text.split("\n") if "<" not in line]


@pytest.mark.parametrize("name", ["t5", "llama2", "mistral-v3", "japanese"])
def test_a_file_is_saved_byte_for_byte(name, tmp_path):
    real(name)[0].save(tmp_path / "saved.model")
    saved = (tmp_path / "saved.model").read_bytes()
    assert saved == REAL[name]().read_bytes()


def test_unknown_fields_outlive_a_change():
    message = message_of(PIECES)
    message.trainer_spec.input.append("corpus.txt")
    spec = read(message.SerializeToString() + b"\xc2\x0c\x04note")
    data, _ = write(spec.with_added([AddedToken("<tag>"), AddedToken("<end>", special=True)]))
    assert b"corpus.txt" in data and b"\xc2\x0c\x04note" in data
    theirs = sentencepiece.SentencePieceProcessor(model_proto=data)
    assert theirs.encode("a<tag>") == [4, 5] and theirs.is_control(6)


@pytest.mark.parametrize("model_type", ["unigram", "bpe", "word", "char"])
def test_a_built_model_loads_in_the_reference(model_type):
    spec = build([*PIECES, ("[PAD]", 0, Kind.CONTROL)], model_type, roles={"pad": "[PAD]"})
    theirs = processor(spec)
    assert write(spec)[1] == []
    assert (theirs.unk_id(), theirs.bos_id(), theirs.eos_id(), theirs.pad_id()) == (0, 1, -1, 5)
    assert fasttok.Tokenizer._from_spec(spec).encode(" a  ba") == theirs.encode(" a  ba")


@pytest.mark.parametrize("name", ["llama2", "mistral-v3", "t5", "english"])
def test_a_converted_model_agrees_on_ordinary_text(name):
    ours, theirs = real(name)
    converted = as_json(ours._spec)
    # Unigram ties fall differently in runs of one character, which code is full of.
    texts = lines(CORPORA if name in ("llama2", "mistral-v3") else ["en"])
    for text, ids in zip(texts, theirs.encode(texts, num_threads=1), strict=True):
        assert converted.encode(text).ids == ids, ascii(text)
        assert theirs.unk_id() in ids or converted.decode(ids) == theirs.decode(ids)


@pytest.mark.filterwarnings("error::fasttok.errors.SlowPatternWarning")
@pytest.mark.parametrize("model_type", [2, 4], ids=["bpe", "char"])
def test_random_models_convert_exactly_where_no_difference_is_named(model_type):
    rng = random.Random(model_type)
    n_exact = 0
    for _ in range(200):
        spec = read(draw_model(rng, model_type))
        # The texts below steer clear of these two differences.
        problems = set(to_portable(spec)[1]) - {portable.SPECIAL_DIFFERS, portable.SPACES_DIFFER}
        if problems or spec.decoder.control != ("<s>",):
            continue
        converted = as_json(spec)
        reloaded = fasttok.Tokenizer._from_spec(tokenizer_json.read(converted.to_str().encode()))
        n_exact += 1
        theirs = processor(spec)
        for text in (draw_text(rng) for _ in range(30)):
            if "<" not in text and "▁" not in text:
                assert converted.encode(text).ids == reloaded.encode(text) == theirs.encode(text), ascii(text)
    assert n_exact >= 3


@pytest.mark.parametrize("name", ["llama2", "t5"])
def test_a_tokenizer_json_becomes_a_model_that_agrees_on_ordinary_text(name, tmp_path):
    with pytest.warns(InexactWarning, match="special tokens"):
        load(name).save(tmp_path / "saved.model")
    theirs = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "saved.model"))
    for text in lines(CORPORA if name == "llama2" else ["en"]):
        assert theirs.encode(text) == reference(name).encode(text, add_special_tokens=False).ids, ascii(text)


@pytest.mark.parametrize(("name", "cause"), [("gpt2", "byte-level"), ("bert", "start or end of a word")])
def test_what_no_model_comes_near_is_refused(name, cause):
    with pytest.raises(ValueError, match=cause):
        write(load(name)._spec)


def test_each_lost_part_is_named():
    vocab = {"<unk>": 0, "a": 1, "b": 2, "c": 3, "ab": 4, "bc": 5, "abc": 6}
    spec = Spec(models.BPE(vocab, [("a", "b"), ("b", "c"), ("ab", "c")], unk_token="<unk>", fuse_unk=True))
    always = set(write(spec)[1])
    assert always == {"ids are decoded by SentencePiece's rule, and not by its decoder"}
    for change, cause in [
        ({"normalizer": normalizers.Lowercase()}, "Lowercase is left out"),
        ({"pre_tokenizer": pre_tokenizers.Digits()}, "Digits is left out"),
        ({"model": models.BPE(vocab, ["a b", "b c", "a bc"], unk_token="<unk>", fuse_unk=True)}, "any two"),
    ]:
        (problem,) = set(write(replace(spec, **change))[1]) - always
        assert cause in problem
