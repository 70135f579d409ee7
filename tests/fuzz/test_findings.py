"""What the fuzzers found. Some of these fail only under `.ci/sanitize`."""

import json
import tracemalloc

import numpy as np
import pytest
import tokenizers

import fasttok
from fasttok import Regex, Tokenizer, models, pre_tokenizers, processors
from fasttok._corpus.layout.manifest import find_manifest
from fasttok._corpus.read.stats import measure
from fasttok._corpus.read.stored import StoredFiles
from fasttok.errors import InputError
from support.corpus import read
from support.parity import attempt


def peak_memory(call, expected):
    tracemalloc.start()
    try:
        assert call() == expected
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_offsets_of_a_text_whose_every_character_is_dropped():
    encoding = Tokenizer(models.BPE({"a": 0}, [])).encode_detailed("z")
    assert (encoding.ids, encoding.offsets) == ([], [])


def test_a_huge_id_in_a_template_costs_no_memory():
    tok = Tokenizer(models.WordLevel({"a": 0}, "a"))
    tok.post_processor = processors.TemplateProcessing("$A end", special_tokens=[("end", 2**24)])
    assert peak_memory(lambda: tok.encode("a"), [0, 2**24]) < 2**24


@pytest.mark.filterwarnings("ignore::fasttok.errors.SlowPatternWarning")
@pytest.mark.parametrize("pattern", [r"\w{99999}", "(" * 14 + r"\w" + "+)" * 14 + r"\1"])
def test_a_large_class_is_not_copied_without_end(pattern):
    assert pre_tokenizers.Split(Regex(pattern), "removed").pre_tokenize_str("a") == [("a", (0, 1))]


def test_a_replacement_at_an_empty_start_is_written_once():
    def build(library):
        tok = library.Tokenizer(library.models.BPE({"x": 0, "a": 1, "Ġ": 2}, []))
        tok.normalizer = library.normalizers.Replace(library.Regex("^"), "x")
        tok.pre_tokenizer = library.pre_tokenizers.ByteLevel(add_prefix_space=False)
        return tok

    ours, theirs = build(fasttok), build(tokenizers)
    assert (ours.encode("aa"), ours.encode(" a")) == ([0, 1, 1], [0, 2, 1])
    assert (attempt(theirs.encode, "aa"), theirs.encode(" a").ids) == (None, [0, 0, 2, 1])


@pytest.mark.parametrize("number", [-1, 2])
def test_a_document_whose_stored_number_is_damaged_has_no_origin(tmp_path, number):
    records, output = [{"text": "a"}, {"text": "b"}], tmp_path / "a.npy"
    fasttok.encode_corpus(
        Tokenizer.from_pretrained("bytes"), None, output, texts=records, keep=["text"], shuffle=True
    )
    np.load(tmp_path / "a.order.npy", mmap_mode="r+")[0] = number
    corpus = fasttok.open_corpus(output)
    for look_up in (corpus.origin, corpus.metadata):
        with pytest.raises(InputError, match=r"a\.meta\.json is damaged"):
            look_up(0)


def damaged_manifest(folder, damage):
    fasttok.encode_corpus(Tokenizer.from_pretrained("bytes"), texts=["a"], output=folder / "a.npy")
    manifest = json.loads((path := folder / "a.meta.json").read_text())
    damage(manifest)
    path.write_text(json.dumps(manifest))
    return path


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda m: m["defaults"].update(pad_id=70_000), "the id 70000 .* is not in its vocabulary"),
        (lambda m: m["tokenizer"].update(pad_id=70_000), "the id 70000 .* is not in its vocabulary"),
        (lambda m: m["tokenizer"].update(eos_id=70_000), "the id 70000 .* is not in its vocabulary"),
        (lambda m: m["splits"].update(other=m["splits"]["train"]), "split must be one of .*'other'"),
    ],
)
def test_a_mix_refuses_a_damaged_manifest(tmp_path, damage, message):
    with pytest.raises(InputError, match=rf"a\.meta\.json: {message}"):
        fasttok.mix_corpora(damaged_manifest(tmp_path, damage), tmp_path / "b.npy", seq_len=4)


def test_statistics_refuse_a_vocabulary_past_the_limit(tmp_path):
    path = damaged_manifest(tmp_path, lambda m: m["tokenizer"].update(n_ids=2**50))
    with pytest.raises(InputError, match="the limit is 16,777,215"):
        measure(StoredFiles(find_manifest(path)[0]), ["train"], None)


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.jsonl", '{"text": "a"}', {}),
        ("a.json", '["a"]', {}),
        ("a.csv", "text\na", {}),
        ("a.txt", "a", {}),
        ("a.txt", "a", {"split": "line"}),
        ("a.txt", "a", {"split": "paragraph"}),
    ],
)
def test_a_small_file_without_a_last_newline_costs_little_memory(tmp_path, name, content, options):
    (tmp_path / name).write_text(content)
    assert peak_memory(lambda: read(tmp_path / name, **options), ["a"]) < 2**24


def test_another_segmentation_takes_any_limit_on_the_length_of_words():
    model = models.WordPiece({"?": 0, "a": 1}, unk_token="?", max_input_chars_per_word=2**64)
    assert Tokenizer(model).with_segmentation("shortest").encode("a") == [1]
