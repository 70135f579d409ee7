import base64
import gzip
import json
import random
import signal
from collections import deque
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import tokenizers

import fasttok
from fasttok._cli import main
from fasttok._cli.train import MODEL_FLAGS
from fasttok._recipes import models as recipes
from fasttok._sources import blocks
from fasttok._training.alphabet import Characters
from fasttok._training.bpe.run import MergeRun
from fasttok._training.unigram import em as unigram
from fasttok._training.words import WordCounts
from support.training import CYRILLIC, LATIN, prose, stored

LINES = list(prose(600, (LATIN, CYRILLIC)))
MODELS = [
    {"model": "bpe"},
    {"model": "char-bpe"},
    {"model": "sentencepiece-bpe"},
    {"model": "wordpiece"},
    {"model": "wordpiece", "criterion": "likelihood"},
    {"model": "unigram"},
]
each_model = pytest.mark.parametrize("options", MODELS, ids=lambda options: "-".join(options.values()))


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.txt").write_text("\n".join(LINES), "utf-8")
    return "text.txt"


@each_model
def test_threads_and_the_order_of_lines_change_nothing(options, monkeypatch):
    expected = stored(fasttok.train(texts=LINES, vocab_size=700, threads=1, **options))
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(unigram, "_CELLS_PER_TASK", 500)
    assert stored(fasttok.train(texts=LINES[::-1], vocab_size=700, threads=4, **options)) == expected


@each_model
def test_the_folder_holds_the_tokenizer_that_is_returned(options, corpus):
    tok = fasttok.train(corpus, vocab_size=700, output="out", **options)
    ids = tok.encode_batch(LINES).tolist()
    assert len(tok) == 700
    assert fasttok.Tokenizer.from_pretrained("out").encode_batch(LINES).tolist() == ids
    assert [
        row.ids for row in tokenizers.Tokenizer.from_file("out/tokenizer.json").encode_batch(LINES)
    ] == ids


@each_model
def test_sizes_out_of_range_give_an_error_or_a_warning(options):
    with pytest.raises(ValueError, match="corpus is empty"):
        fasttok.train(texts=["", ""], **options)
    with pytest.raises(ValueError, match=r"too small .* from \d+ to at most \d+") as refusal:
        fasttok.train(texts=LINES[:20], vocab_size=5, **options)
    smallest, largest = (int(word) for word in str(refusal.value).split()[-5::4])
    assert len(fasttok.train(texts=LINES[:20], vocab_size=smallest, **options)) == smallest
    with pytest.warns(UserWarning, match="yields only") as caught:
        tok = fasttok.train(texts=LINES[:20], vocab_size=10**12, **options)
    assert smallest < len(tok) <= largest
    assert str(len(tok)) in str(caught[0].message)


@each_model
@pytest.mark.filterwarnings("ignore:the text yields only")
@pytest.mark.parametrize("n_bytes", [30_000, pytest.param(3_000_000, marks=pytest.mark.slow)])
def test_giant_words_train(options, n_bytes):
    for text in (
        "a" * n_bytes,
        base64.b64encode(random.Random(0).randbytes(n_bytes)).decode().replace("/", ""),
    ):
        tok = fasttok.train(texts=[text, text[:64]], vocab_size=600, **options)
        assert len(tok.encode(text[:6400], add_special_tokens=False)) < 6400
        assert (
            tok.decode(tok.encode(text[:64], add_special_tokens=False)).lower().replace(" ", "")
            == text[:64].lower()
        )


def test_the_command_trains_from_compressed_jsonl(corpus, capsys):
    with gzip.open("text.jsonl.gz", "wt") as file:
        file.writelines(json.dumps({"body": line}) + "\n" for line in LINES)
    command = "train text.jsonl.gz --field body --model wordpiece --vocab-size 500 --no-lowercase -o out"
    assert main(command.split()) == 0
    expected = fasttok.train(texts=LINES, model="wordpiece", vocab_size=500, lowercase=False)
    with open("out/vocab.txt", encoding="utf-8") as file:
        assert file.read().splitlines() == [expected.id_to_token(id) for id in range(500)]
    tok = fasttok.Tokenizer.from_pretrained("out")
    assert (tok.pad_token_id, tok.encode("")) == (0, [2, 3])
    assert capsys.readouterr() == ("", "wrote a wordpiece tokenizer of 500 tokens to out\n")


def test_the_command_shows_each_phase_and_round(corpus, capsys):
    assert main(f"train {corpus} --model unigram --vocab-size 0.2x --progress -o out".split()) == 0
    shown = capsys.readouterr().err
    assert all(word in shown for word in ("reading", "seeding", "pruning", "EM round 2: objective"))
    assert main(f"train {corpus} --vocab-size min-redundancy --progress -o other".split()) == 0
    assert "merging" in capsys.readouterr().err


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize("command", ["train --n-merges 9", "extend -t old --add 9", "prune -t old"])
def test_a_tokenizer_is_replaced_only_when_asked_and_then_wholly(corpus, capsys, command):
    fasttok.train(corpus, model="sentencepiece-bpe", vocab_size=300, output="old")
    for name in ("merges.txt", "added_tokens.json", "model.safetensors"):
        Path("old", name).write_text("{}")
    before = contents("old")
    assert main(f"{command} {corpus} -o new".split()) == 0
    assert main(f"{command} {corpus} -o old".split()) == 1
    assert "(tokenizer.json, tokenizer.model, " in capsys.readouterr().err
    assert contents("old") == before
    assert main(f"{command} {corpus} -o old --overwrite".split()) == 0
    assert contents("old") == contents("new") | {"model.safetensors": b"{}"}


@pytest.mark.parametrize(("fault", "status"), [(KeyboardInterrupt(), 130), (OSError(28, "disk full"), 1)])
def test_a_failure_while_saving_leaves_the_old_tokenizer(corpus, monkeypatch, fault, status):
    fasttok.train(corpus, model="wordpiece", vocab_size=300, output="out")
    before = contents("out")
    monkeypatch.setattr("fasttok._formats.config_files.write", Mock(side_effect=fault))
    assert main(f"train {corpus} --model wordpiece --vocab-size 400 -o out --overwrite".split()) == status
    assert contents("out") == before


def test_eos_says_how_to_train_a_tokenizer_that_has_one(corpus, capsys):
    assert main(f"train {corpus} --n-merges 9 -o bare".split()) == 0
    assert main(f"encode {corpus} -t bare --eos -o ids.npy".split()) == 1
    assert "train it with --" in capsys.readouterr().err
    assert main(f"train {corpus} --n-merges 9 --eos-token <|endoftext|> -o ended".split()) == 0
    assert main(f"encode {corpus} -t ended --eos -o ids.npy".split()) == 0
    assert np.load("ids.npy")[-1] == 0


def test_the_commands_read_only_the_split_that_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    Path("data/train.txt").write_text("ab cd\nab\n")
    Path("data/test.txt").write_text("xy xy xy xy\n")
    for command in ("train data --n-merges 1 -o first", "extend data -t first --add 1 -o second"):
        assert main([*command.split(), "--data-split", "train"]) == 0
    vocab = fasttok.Tokenizer.from_pretrained("second").get_vocab()
    assert "ab" in vocab and "xy" not in vocab


def test_any_iterable_may_hold_batches():
    batches = [LINES[:20], LINES[20:40]]
    expected = stored(fasttok.train(texts=LINES[:40], n_merges=50))
    for texts in (deque(batches), np.array(batches), dict(enumerate(batches)).values()):
        assert stored(fasttok.train(texts=texts, n_merges=50)) == expected


def test_retraining_takes_the_positional_arguments_of_transformers():
    old = fasttok.train(texts=LINES, n_merges=9, special_tokens=["<a>"])
    new = old.train_new_from_iterator(LINES, 270, len(LINES), ["<c>"], {"<a>": "<b>"})
    assert new.encode("<b><c>") == [0, 1]
    with pytest.raises(ValueError, match="renames '<z>', which is not a special token"):
        old.train_new_from_iterator(LINES, 270, special_tokens_map={"<z>": "<b>"})
    with pytest.raises(TypeError, match="add some with new_special_tokens"):
        old.train_new_from_iterator(LINES, 270, special_tokens=["<b>"])


@pytest.mark.parametrize("adapt", [fasttok.extend, fasttok.prune])
def test_adapting_names_a_wrong_argument(adapt):
    with pytest.raises(TypeError, match=r"takes a fasttok\.Tokenizer, not str"):
        adapt("gpt2", texts=LINES, vocab_size=300)
    with pytest.raises(TypeError, match=rf"{adapt.__name__}\(\) got an unexpected keyword argument 'add'"):
        adapt(fasttok.train(texts=LINES, n_merges=9), texts=LINES, vocab_size=300, add=3)


def test_the_commands_extend_and_prune(corpus):
    assert main(f"train {corpus} --n-merges 100 -o small".split()) == 0
    assert main(f"extend {corpus} -t small --add 200 -o large".split()) == 0
    assert main(f"prune {corpus} -t large --vocab-size 300 -o pruned".split()) == 0
    small, large, pruned = map(fasttok.Tokenizer.from_pretrained, ("small", "large", "pruned"))
    assert (len(small), len(large), len(pruned)) == (356, 556, 300)
    kept = np.flatnonzero(np.load("pruned/id_map.npy") >= 0)
    assert [large.id_to_token(id) for id in kept.tolist()] == [pruned.id_to_token(id) for id in range(300)]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--byte-fallback -o out", 2, "--byte-fallback does not apply to --model bpe"),
        ("--vocab-size 300 --n-merges 5 -o out", 2, "not both"),
        ("--vocab-size box -o out", 2, "a share such as '0.4x'"),
        ("--model unigram --vocab-size min-redundancy -o out", 2, "got 'min-redundancy'"),
        ("--pattern ( -o out", 2, "("),
        ("--vocab-size 100 -o out", 1, "from 256 to at most"),
        ("-o text.txt/out", 1, "must be a folder"),
        ("--model unigram --normalization-rule-tsv none.tsv -o out", 1, "none.tsv"),
    ],
)
def test_a_bad_command_gets_one_line_and_writes_nothing(corpus, tmp_path, capsys, flags, status, message):
    assert main(["train", corpus, *flags.split()]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.name for path in tmp_path.iterdir()] == [corpus]


def test_every_option_of_every_model_has_a_flag():
    assert {option for model in recipes.MODELS for option in recipes.options_of(model)} == {
        *MODEL_FLAGS,
        "seed",
    }


def test_wrong_arguments_are_named():
    with pytest.raises(TypeError, match=r"one of fasttok\.trainers, not tokenizers"):
        fasttok.Tokenizer(fasttok.models.BPE()).train_from_iterator(LINES, tokenizers.trainers.BpeTrainer())
    with pytest.raises(TypeError, match="'bpe' has no option 'byte_fallback'"):
        fasttok.train(texts=LINES, byte_fallback=True)
    with pytest.raises(TypeError, match="special_tokens must be a list"):
        fasttok.train(texts=LINES, special_tokens="<s>")
    with pytest.raises(TypeError, match="UnigramTrainer trains a Unigram model, not BPE"):
        fasttok.Tokenizer(fasttok.models.BPE()).train_from_iterator(LINES, fasttok.trainers.UnigramTrainer())


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that sends signals")
def test_a_signal_is_handled_while_pairs_are_counted():
    words = WordCounts.from_dict({"ab" * 6_000_000: 1})
    merger = MergeRun(Characters(words).spell("ab".index), ["a", "b"]).merger
    handled = []
    previous = signal.signal(signal.SIGPROF, lambda *_: handled.append(True))
    signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
    try:
        merger.start(1)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
    assert len(handled) > 3  # Signals that wait for the kernel's end are handled as one.
