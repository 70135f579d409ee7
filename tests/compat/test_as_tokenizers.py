"""``fasttok.compat.tokenizers`` against `tokenizers`. Most tests run one script with each."""

import asyncio
import copy
import json
import pickle
import random
from pathlib import Path

import pytest
import tokenizers as reference

import support
from fasttok.compat import tokenizers
from fasttok.compat.tokenizers.models import BPE
from support.training import LATIN, prose

LINES = list(prose(150, (LATIN,)))
COLUMNS = (
    "ids",
    "attention_mask",
    "tokens",
    "offsets",
    "type_ids",
    "word_ids",
    "sequence_ids",
    "special_tokens_mask",
)


def shown(encoding):
    return [[getattr(window, name) for name in COLUMNS] for window in (encoding, *encoding.overflowing)]


def assert_same(script):
    assert script(tokenizers) == script(reference)


def small(library):
    tok = library.Tokenizer(library.models.WordLevel({c: i for i, c in enumerate("?[]abcdefg")}, "?"))
    tok.pre_tokenizer = library.pre_tokenizers.Whitespace()
    tok.post_processor = library.processors.BertProcessing(("]", 2), ("[", 1))
    return tok


@pytest.mark.parametrize("name", ["bert", "roberta", "t5"])
@pytest.mark.parametrize(
    ("truncation", "padding"),
    [
        (None, None),
        ({"max_length": 16, "stride": 2}, {"pad_type_id": 1, "pad_to_multiple_of": 5}),
        ({"max_length": 12, "direction": "left"}, {"length": 14, "direction": "left", "pad_id": 3}),
    ],
)
def test_encodings_equal_the_reference(name, truncation, padding):
    def script(library):
        rng = random.Random(0)
        texts = [support.hard_text(rng, 10) for _ in range(40)]
        tok = library.Tokenizer.from_file(str(support.tokenizer_path(name)))
        if truncation:
            tok.enable_truncation(**truncation)
            tok.enable_padding(**padding)
        found = tok.encode_batch([*texts, *zip(texts[:9], texts[9:], strict=False)])
        found += tok.encode_batch(texts)
        found += [tok.encode(text, add_special_tokens=False) for text in texts]
        found += tok.encode_batch([texts[:3], (texts[3:5], texts[5:6])], is_pretokenized=True)
        decoded = tok.decode_batch([encoding.ids for encoding in found])
        return list(map(shown, found)), decoded, tok.padding, tok.truncation, tok.get_vocab_size()

    assert_same(script)


def test_an_encoding_keeps_the_settings_that_made_it():
    tok = small(tokenizers)
    encoding = tok.encode("a b")
    tok.post_processor = None
    assert pickle.loads(pickle.dumps(encoding)).tokens == ["[", "a", "b", "]"]
    assert tok.encode("a b").tokens == ["a", "b"]


@pytest.mark.parametrize("direction", ["left", "right"])
@pytest.mark.parametrize(("length", "stride"), [(0, 0), (3, 0), (4, 2), (20, 0)])
def test_an_encoding_is_truncated_and_padded_in_place(direction, length, stride):
    def script(library):
        encoding = small(library).encode("a b c d e f", "g")
        encoding.truncate(length, stride, direction)
        encoding.pad(12, direction=direction, pad_id=9)
        return shown(encoding)

    assert_same(script)


def test_post_processing_and_merging_equal_the_reference():
    def script(library):
        tok = small(library)
        first, second = (tok.encode(text, add_special_tokens=False) for text in ("a b c d", "e f"))
        tok.enable_truncation(7)
        merged = library.Encoding.merge([first, second])
        return shown(tok.post_process(first, second)), merged.ids, merged.offsets

    assert_same(script)


def test_a_change_to_a_component_shows_in_its_tokenizer():
    def script(library):
        tok, steps = small(library), library.normalizers
        tok.normalizer = steps.Sequence([steps.Prepend("a "), steps.Strip()])
        found = [tok.encode("B c").tokens]
        tok.normalizer[0].prepend = "d "
        tok.normalizer[1] = steps.Lowercase()
        tok.model.unk_token = "g"
        return found, tok.encode("B x").tokens, json.loads(tok.normalizer.__getstate__())

    assert_same(script)


def test_added_tokens_equal_the_reference():
    def script(library):
        tok, mask = small(library), library.AddedToken("<m>", lstrip=True)
        counts = [tok.add_tokens(["x", "x", "a"]), tok.add_tokens(["x"]), tok.add_special_tokens([mask, "x"])]
        ids = tok.encode("a <m>x").ids
        tok.encode_special_tokens = True
        listed = {id: repr(token) for id, token in tok.get_added_tokens_decoder().items()}
        return counts, ids, tok.decode([*ids, 99]), tok.encode("<m>").ids, listed, tok.get_vocab_size()

    assert_same(script)


def test_a_file_keeps_its_padding_and_truncation(tmp_path):
    ours = small(tokenizers)
    ours.enable_truncation(4, direction="left")
    ours.enable_padding(length=6)
    ours.save(tmp_path / "tokenizer.json")
    theirs = reference.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert json.loads(ours.to_str()) == json.loads(theirs.to_str())
    for tok in (
        tokenizers.Tokenizer.from_str(theirs.to_str()),
        pickle.loads(pickle.dumps(ours)),
        copy.deepcopy(ours),
    ):
        assert shown(tok.encode("a b c")) == shown(theirs.encode("a b c"))


@pytest.mark.parametrize("vocab_size", [10, 120, 30000])
def test_training_equals_the_reference_at_any_size(vocab_size, tmp_path, recwarn):
    (path := tmp_path / "text.json").write_text("\r\n".join(LINES), "utf-8")

    def script(library):
        tok = library.Tokenizer(model := library.models.BPE(unk_token="[UNK]"))
        tok.pre_tokenizer = library.pre_tokenizers.ByteLevel()
        tok.train([str(path)], library.trainers.BpeTrainer(vocab_size=vocab_size, special_tokens=["[UNK]"]))
        assert tok.model.token_to_id("[UNK]") == 0 == model.token_to_id("[UNK]")
        return json.loads(tok.to_str())

    assert_same(script)
    assert not recwarn.list


@pytest.mark.parametrize("name", ["ByteLevelBPETokenizer", "SentencePieceBPETokenizer"])
def test_a_ready_made_pipeline_trains_and_saves_as_in_the_reference(name, tmp_path):
    def script(library):
        tok = getattr(library, name)()
        tok.train_from_iterator(LINES, vocab_size=300, special_tokens=["<unk>"])
        files = tok.save_model(str(tmp_path), "own")
        again = getattr(library, name).from_file(*files)
        return (
            [Path(file).read_bytes() for file in files],
            json.loads(again.to_str()),
            again.encode(LINES[0]).ids,
        )

    assert_same(script)


@pytest.mark.parametrize(
    "name", ["BertWordPieceTokenizer", "CharBPETokenizer", "SentencePieceUnigramTokenizer"]
)
def test_a_ready_made_pipeline_has_the_components_of_the_reference(name):
    assert_same(lambda library: json.loads(getattr(library, name)().to_str()))


def test_a_decode_stream_equals_the_reference():
    def script(library):
        tok = library.Tokenizer.from_file(str(support.tokenizer_path("gpt2")))
        ids = tok.encode("a cat อั 猫 😊 sat").ids
        streams = [library.decoders.DecodeStream(ids[:n]) for n in range(5)]
        return [[stream.step(tok, id) for id in ids[n:]] for n, stream in enumerate(streams)]

    assert_same(script)


def test_a_batch_can_be_awaited():
    assert asyncio.run(small(tokenizers).async_encode_batch(["a"]))[0].ids == [1, 3, 2]


def test_transformers_takes_a_tokenizer_object(tmp_path):
    transformers = support.require("transformers")

    def script(library):
        tok = transformers.PreTrainedTokenizerFast(tokenizer_object=small(library), pad_token="<p>")
        tok.save_pretrained(tmp_path)
        inputs = tok(
            ["a b c d", "e"], padding=True, truncation=True, max_length=5, return_offsets_mapping=True
        )
        return (
            dict(inputs),
            tok.decode(inputs["input_ids"][1]),
            json.loads((tmp_path / "tokenizer.json").read_bytes()),
        )

    assert_same(script)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda tok: BPE(colour=1), TypeError, "colour"),
        (lambda tok: tok.encode(["a"]), TypeError, "must be str"),
        (lambda tok: tok.encode_batch("a"), TypeError, "not one str"),
        (lambda tok: tok.enable_padding(direction="up"), ValueError, "direction"),
        (lambda tok: tok.enable_truncation(4, stride=3), ValueError, "stride"),
        (lambda tok: setattr(tok, "decoder", tok.pre_tokenizer), TypeError, "expected a decoder"),
        (lambda tok: setattr(tok.model, "colour", 1), AttributeError, "colour"),
        (lambda tok: tok.train([], tokenizers.trainers.BpeTrainer()), TypeError, "can only train a BPE"),
        (lambda tok: tokenizers.normalizers.Normalizer.custom(tok), NotImplementedError, "Normalizer.custom"),
    ],
)
def test_what_is_wrong_or_unsupported_is_named(call, kind, message):
    with pytest.raises(kind, match=message):
        call(small(tokenizers))
