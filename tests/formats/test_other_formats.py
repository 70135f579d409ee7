"""Rank files, tekken.json, bare vocabularies, and conversion between formats."""

import base64
import io
import itertools
import json
import random
import shutil

import pytest
import tokenizers

import support
from fasttok import Tokenizer, models
from fasttok._cli import main
from fasttok.errors import InexactWarning, TokenizerFileError
from support.formats import (
    assert_same,
    assert_same_as_tiktoken,
    hard_texts,
    load_bytes,
    open_reference,
    rank_file,
    read_ranks,
    tiktoken_encoding,
    toy_json,
)

BYTES = [bytes([byte]) for byte in range(256)]
pytestmark = pytest.mark.filterwarnings("error::fasttok.errors.InexactWarning")


@pytest.fixture(scope="module")
def r50k(tmp_path_factory):
    """OpenAI's r50k_base is GPT-2's vocabulary; it is recognised only if every byte is right."""
    path = tmp_path_factory.mktemp("r50k") / "gpt2.tiktoken"
    support.load("gpt2").save(path)
    return path


@pytest.mark.parametrize("name", ["r50k_base", "p50k_base"])
def test_the_first_encodings_of_tiktoken_are_recognised(name, r50k, tmp_path, monkeypatch):
    from tiktoken_ext import openai_public

    spaces = [b"%s %d\n" % (base64.b64encode(b" " * n), 50255 + n) for n in range(2, 26)]
    data = r50k.read_bytes() + b"".join(spaces * (name == "p50k_base"))
    tok = load_bytes(tmp_path, data.replace(b"\n", b"\r\n"), "ranks")
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: read_ranks(tmp_path / "ranks"))
    made = getattr(openai_public, name)()
    encoding = tiktoken_encoding(made["mergeable_ranks"], made["pat_str"], made["special_tokens"])
    texts = hard_texts(extra=["<|endoftext|>"])
    assert_same_as_tiktoken(tok, encoding, texts)
    tok.save(tmp_path / "converted.json")
    assert_same(tok, open_reference(tmp_path / "converted.json"), texts)


def test_random_ranks_match_tiktoken_before_and_after_conversion(tmp_path):
    rng = random.Random(0)
    words = [bytes(word) for length in range(2, 6) for word in itertools.product(b"ab", repeat=length)]
    for _ in range(40):
        tokens = BYTES + rng.sample(words, rng.randint(1, 25))
        pattern = rng.choice([r"[ab]+", r"\S+|\s+$", r"a{1,3}+b*|."])  # tiktoken drops unmatched text
        tok = load_bytes(tmp_path, rank_file(tokens), pattern=pattern)
        texts = ["".join(rng.choices("aaaabbbb \né", k=rng.randint(0, 20))) for _ in range(40)]
        encoding = tiktoken_encoding(read_ranks(tmp_path / "tokenizer.json"), pattern, {})
        assert_same_as_tiktoken(tok, encoding, texts)
        tok.save(tmp_path / "converted.json")
        assert_same(tok, open_reference(tmp_path / "converted.json"), texts)


@pytest.mark.parametrize(
    ("data", "pattern", "cause"),
    [
        (rank_file(BYTES), None, "pattern="),
        (rank_file(BYTES), "(", r"\("),
        (b"YQ== 0\nYg=\n", ".", "line 2 is not"),
        (b"YQ== 0\n\nY*g== 1\n", ".", "line 3 is not"),
        (rank_file([b"a", b"a" * 4097]), ".", "the limit is 4,096"),
        (b"YQ== 0\nYg== 0\n", ".", "lines 1 and 2 both have the rank 0"),
        (b"YQ== 0\nYg== 99999999999\n", ".", "token id 99999999999"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_rank_file_is_refused(data, pattern, cause, tmp_path):
    with pytest.raises(TokenizerFileError, match=f"toy.tiktoken: .*{cause}"):
        load_bytes(tmp_path, data, "toy.tiktoken", pattern=pattern)


def test_a_byte_without_a_rank_is_an_error_and_is_not_dropped(tmp_path):
    with pytest.raises(ValueError, match="no rank"):
        load_bytes(tmp_path, rank_file([b"a"]), pattern=".").encode("ab")


def tekken_json(**changes):
    tokens = [*BYTES, b"ab", b"abab"]
    vocab = [{"rank": i, "token_bytes": base64.b64encode(token).decode()} for i, token in enumerate(tokens)]
    config = {"pattern": r"\w+|.", "default_vocab_size": 260, "default_num_special_tokens": 3} | changes
    special = [{"rank": 1, "token_str": "<s>", "is_control": True}]
    return json.dumps({"special_tokens": special, "vocab": vocab, "config": config}).encode()


def test_tekken_puts_special_tokens_first_and_cuts_the_vocabulary(tmp_path):
    tok = load_bytes(tmp_path, tekken_json())
    assert (tok.encode("<s>abab!<SPECIAL_2>"), tok.bos_token_id) == ([1, 259, 259, 36, 2], 1)
    tok.save(tmp_path / "converted.json")
    assert_same(tok, open_reference(tmp_path / "converted.json"), ["<s>abab!<SPECIAL_2>"])


@pytest.mark.parametrize("key", ["default_vocab_size", "default_num_special_tokens"])
def test_tekken_with_impossible_counts_is_refused(key, tmp_path):
    with pytest.raises(TokenizerFileError, match=f"{key} is 1,000,000,000"):
        load_bytes(tmp_path, tekken_json(**{key: 10**9}))


def copy_from_hub(name, folder, *filenames):
    for filename in filenames:
        shutil.copyfile(support.hub_file(name, filename), folder / filename)


@pytest.mark.parametrize(("name", "entry"), [("gpt2", "vocab.json"), ("gpt2", "merges.txt"), ("roberta", "")])
def test_vocab_and_merges_give_the_tokenizer_of_their_model(name, entry, tmp_path):
    copy_from_hub(name, tmp_path, "vocab.json", "merges.txt", "config.json")
    texts = hard_texts(extra=["<|endoftext|>", "<mask>", "</s>"])
    assert_same(Tokenizer.from_pretrained(tmp_path / entry), support.reference(name), texts)


@pytest.mark.slow
def test_a_folder_that_names_qwen_gets_its_pipeline(tmp_path):
    file = json.loads(support.tokenizer_path("qwen2.5").read_bytes())
    (tmp_path / "vocab.json").write_text(json.dumps(file["model"]["vocab"]))
    (tmp_path / "merges.txt").write_bytes("\n".join(file["model"]["merges"]).encode())
    shutil.copy(support.data_path("tokenizers/qwen2.5/tokenizer_config.json"), tmp_path)
    texts = hard_texts(extra=["<|im_end|>", "<tool_call>"])
    assert_same(Tokenizer.from_pretrained(tmp_path), support.reference("qwen2.5"), texts)


@pytest.mark.slow
@pytest.mark.parametrize(
    "file", ["cl100k_base/cl100k_base.tiktoken", "llama3/tokenizer.model", "tekken/tekken.json"]
)
def test_real_ranks_keep_their_ids_as_tokenizer_json(file, tmp_path):
    tok = Tokenizer.from_pretrained(support.data_path(f"tokenizers/{file}.zst"))
    tok.save(tmp_path / "converted.json")
    texts = [text for name in support.CORPORA for text in support.corpus_sample(name, 100_000, 3000)]
    texts += hard_texts(1000, ["<|endofprompt|>", "<|eot_id|>", "[INST]"])
    assert_same(tok, open_reference(tmp_path / "converted.json"), texts)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "vocab.json: this file needs its merges.txt"),
        ({"merges.txt": "#version: 0.2\na zebra\n"}, "merges.txt: .*zebra"),
        ({"merges.txt": "a b\nab\n"}, "merges.txt: line 2"),
        ({"merges.txt": "a b\n"}, "not byte-level"),
        ({"merges.txt": "a b\n", "config.json": '{"model_type": "xlm"}'}, "how 'xlm' splits text"),
    ],
)
def test_vocab_and_merges_are_refused_rather_than_guessed_at(files, cause, tmp_path):
    for name, text in {"vocab.json": '{"a": 0, "b": 1, "ab": 2, "model": 3}', **files}.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(TokenizerFileError, match=cause):
        Tokenizer.from_pretrained(tmp_path)


@pytest.mark.parametrize("name", ["bert", "bert-cased", "mbert"])
def test_vocab_txt_gives_its_bert_and_is_written_back_unchanged(name, tmp_path):
    path = support.hub_file(name, "vocab.txt")
    assert_same(Tokenizer.from_pretrained(path), support.reference(name), hard_texts(extra=["[MASK]"]))
    support.load(name).save(tmp_path / "vocab.txt")
    assert (tmp_path / "vocab.txt").read_bytes() == path.read_bytes()


def test_a_folder_states_the_case_and_the_special_tokens_of_its_vocab_txt(tmp_path):
    copy_from_hub("mpnet", tmp_path, "vocab.txt", "tokenizer_config.json")
    assert_same(Tokenizer.from_pretrained(tmp_path), support.reference("mpnet"), hard_texts(extra=["<mask>"]))
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    assert Tokenizer.from_pretrained(tmp_path).tokenize("The the") == ["[UNK]", "the"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_codes_that_subword_nmt_learned_segment_as_it_does(tmp_path):
    learn, apply = (support.require(f"subword_nmt.{name}_bpe") for name in ("learn", "apply"))
    rng = random.Random(1)
    lines = ["".join(rng.choices("aaabbcé世\xa0   ", k=40)) for _ in range(400)]
    codes = io.StringIO()
    learn.learn_bpe(io.StringIO("\n".join(lines[:200])), codes, 150)
    tok, reference = load_bytes(tmp_path, codes.getvalue().encode(), "bpe.codes"), apply.BPE(codes)
    for line in lines:
        pieces = [t.removesuffix("</w>") if t.endswith("</w>") else t + "@@" for t in tok.tokenize(line)]
        assert " ".join(pieces) == reference.segment(line)


def test_subword_nmt_codes_of_each_version(tmp_path):
    codes = b"#version: 0.2\nl o\no w\nlo w</w>\ne r</w>\nlo w\nl o\n"
    tok = load_bytes(tmp_path, codes, "bpe.codes")
    assert tok.tokenize("low  lower\nowl ?") == ["low</w>", "low", "er</w>", "ow", "l</w>", "<unk>"]
    assert tok.decode(tok.encode("lower low")) == "lower low"
    assert load_bytes(tmp_path, b"l o 9\nlo w</w> 4\n", "codes").tokenize("low") == ["low</w>"]
    with pytest.raises(TokenizerFileError, match=r"version 0\.1"):
        load_bytes(tmp_path, b"l o\nlo </w>\n", "bpe.codes")


@pytest.mark.parametrize("name", ["t5", "llama2"])
def test_a_sentencepiece_model_converts_to_tokenizer_json_and_to_itself(name, tmp_path):
    is_local = name in support.LOCAL
    path = (
        support.unpacked(f"tokenizers/{name}/tokenizer.model")
        if is_local
        else support.hub_file(name, "spiece.model")
    )
    tok = Tokenizer.from_pretrained(path)
    tok.save(tmp_path / "again.model")
    assert Tokenizer.from_pretrained(tmp_path / "again.model")._spec == tok._spec
    with pytest.warns(InexactWarning):
        tok.save(tmp_path / "converted.json")
    assert_same(tok, open_reference(tmp_path / "converted.json"), ["Plain text, with 12 digits and ümlauts."])


def test_a_rank_file_says_what_it_cannot_hold(tmp_path):
    with pytest.warns(InexactWarning) as caught:
        support.load("roberta").save(tmp_path / "roberta.tiktoken")
    for loss in ["around a text", "'<s>' and 4 more", "pattern=", "order of the ids"]:
        assert loss in str(caught[0].message)


def test_vocab_txt_says_what_it_cannot_hold(tmp_path):
    model = tokenizers.models.WordPiece({"?": 0, "@a": 1}, unk_token="?", continuing_subword_prefix="@")
    with pytest.warns(InexactWarning, match="normalizer is not stored.*prefix"):
        load_bytes(tmp_path, tokenizers.Tokenizer(model).to_str().encode()).save(tmp_path / "vocab.txt")


@pytest.mark.parametrize(
    ("name", "cause"), [("a.tiktoken", "byte-level BPE only"), ("a.txt", "WordPiece only"), ("a", "format")]
)
def test_a_format_that_cannot_hold_the_model_is_refused(name, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        load_bytes(tmp_path, toy_json()).save(tmp_path / name)
    assert not (tmp_path / name).exists()


def test_convert_writes_warns_and_keeps_what_exists(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").write_bytes(rank_file([*BYTES, b"ab"]))
    convert = ["convert", "in", "--pattern", r"\w+", "-o"]
    assert main([*convert, "out.json.zst"]) == 0
    assert Tokenizer.from_pretrained("out.json.zst").encode("ab a") == [256, 97]
    assert main([*convert, "out.json.zst"]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert main([*convert, "ranks", "--format", "tiktoken", "--exact"]) == 1
    assert not (tmp_path / "ranks").exists()
    capsys.readouterr()
    assert main([*convert, "ranks", "--format", "tiktoken"]) == 0
    assert "warning: ranks does not hold the tokenizer exactly: its pattern" in capsys.readouterr().err
    assert (tmp_path / "ranks").read_bytes() == (tmp_path / "in").read_bytes()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("prefix", ["", "##"])
def test_a_model_that_is_given_paths_notices_lost_merges(prefix, tmp_path):
    tokens = ["a", f"{prefix}b", "ab", "abb"]
    (vocab := tmp_path / "vocab.json").write_text(json.dumps({token: id for id, token in enumerate(tokens)}))
    (merges := tmp_path / "merges.txt").write_text(f"a {prefix}b\nab {prefix}b\n")
    assert Tokenizer(models.BPE(vocab, merges, continuing_subword_prefix=prefix)).encode("abb") == [3]
    merges.write_text(f"a {prefix}b\n")
    with pytest.warns(UserWarning, match=r"merges\.txt may be cut off"):
        models.BPE(vocab, merges, continuing_subword_prefix=prefix)
    merges.write_text("#version: 0.2\n")
    with pytest.raises(TokenizerFileError, match=r"merges\.txt: there are no merges"):
        models.BPE(vocab, merges, continuing_subword_prefix=prefix)
