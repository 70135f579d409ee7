import json
import shutil
from collections import Counter

import pytest

import fasttok
import support
from fasttok._cli import main
from support.corpus import contents, problems, stored

pytestmark = pytest.mark.usefixtures("small_tasks")
TOK = fasttok.Tokenizer.from_pretrained("bytes")
LARGE = [f"large {number} " * (1 + number % 9) for number in range(400)]
SMALL = [f"small {number} " * (1 + number % 5) for number in range(30)]


@pytest.fixture(autouse=True)
def two_corpora(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fasttok.encode_corpus(TOK, texts=LARGE, output="large.npy", val_fraction=0.1, shard_tokens=3000)
    fasttok.encode_corpus(TOK, texts=[{"text": text} for text in SMALL], output="small.npy", keep="text")


def texts(path, **options):
    return TOK.batch_decode(stored(path, **options), skip_special_tokens=True)


@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"seq_len": 128, "pack": "best-fit"}])
def test_each_source_gives_its_share_in_whole_documents_and_whole_epochs(options):
    summary = fasttok.mix_corpora(
        ["large.npy", "small.npy"], "mix.npy", weights=[7, 3], tokens=12_000, **options
    )
    found, corpus = Counter(texts("mix.npy")), fasttok.open_corpus("mix.npy")
    for source, (own, share) in zip(summary.sources, [(LARGE, 8400), (SMALL, 3600)], strict=True):
        n_tokens = sum((len(text) + 1) * found[text] for text in own)
        assert source["n_tokens"] == n_tokens and abs(n_tokens - share) <= max(map(len, own)) / 2 + 1
    assert summary.sources[1]["epochs"] == pytest.approx(
        3600 / sum(len(text) + 1 for text in SMALL), abs=0.05
    )
    assert {found[text] for text in SMALL} == {4, 5} and {found[text] for text in LARGE} == {0, 1}
    assert sorted(texts("mix.npy", split="val")) == sorted(texts("large.val.npy"))
    assert not set(found) & set(texts("large.val.npy")) and problems("mix.npy") == []
    for index, text in enumerate(texts("mix.npy")):
        assert (LARGE if text in LARGE else SMALL)[corpus.origin(index).line - 1] == text
        assert corpus.metadata(index) == ({"text": text} if text in SMALL else {})


def test_the_draw_follows_the_seed_and_nothing_else(tmp_path):
    job = {"corpora": ["large.npy", "small.npy"], "weights": [1, 1], "tokens": 9000, "shuffle": True}
    fasttok.mix_corpora(**job, output="one/mix.npy", threads=1)
    fasttok.mix_corpora(**job, output="other/mix.npy", seed=1)
    shares = [fasttok.mix_corpora(**job, output="ranks/mix.npy", rank=rank, world_size=2) for rank in (0, 1)]
    assert [share.is_complete for share in shares] == [False, True]
    assert contents(tmp_path / "one") == contents(tmp_path / "ranks")
    assert set(texts("one/mix.npy")) != set(texts("other/mix.npy"))
    with pytest.raises(ValueError, match="the weights"):
        fasttok.mix_corpora(**job | {"weights": [1, 2]}, output="one/mix.npy", resume=True)


def test_a_mix_outlives_its_sources_and_mixes_again(tmp_path):
    fasttok.mix_corpora(["small.npy", "large.npy"], "a/mix.npy", tokens=5000, shuffle=True)
    for path in [*tmp_path.glob("small*"), *tmp_path.glob("large*")]:
        path.unlink()
    fasttok.mix_corpora(["a/mix.npy", "a/mix.npy"], "b/mix", format="megatron", shuffle=True)
    corpus = fasttok.open_corpus("b/mix")
    assert sorted(texts("b/mix")) == sorted(texts("a/mix.npy") * 2)
    assert all(text.split()[1] == str(corpus.origin(i).line - 1) for i, text in enumerate(texts("b/mix")))


def test_masks_follow_their_documents():
    tok = fasttok.Tokenizer.from_pretrained("bytes")
    tok.chat_template = "{% for m in messages %}<{{ m.role }}>{{ m.content }}</s>{% endfor %}"
    turns = [
        [{"role": "user", "content": "q" * n}, {"role": "assistant", "content": "a" * n}]
        for n in range(1, 90)
    ]
    fasttok.encode_corpus(tok, texts=[{"messages": one} for one in turns], output="chat.npy", chat=True)
    fasttok.mix_corpora("chat.npy", "mix.ds", tokens=30_000, shuffle=True, shard_tokens=4000)
    old, new = fasttok.open_corpus("chat.npy"), fasttok.open_corpus("mix.ds")
    assert all(new.mask(i).tolist() == old.mask(new.origin(i).line - 1).tolist() for i in range(len(new)))
    with pytest.raises(
        ValueError, match=r"chat\.meta\.json holds conversations.*small\.meta\.json holds text"
    ):
        fasttok.mix_corpora(["chat.npy", "small.npy"], "no.npy")


def test_corpora_of_the_first_release_mix(tmp_path):
    shutil.copytree(support.ROOT / "tests/compatibility/stored/1/corpora", "old")
    names = [f"old/{name}.meta.json" for name in ("rows", "shards", "megatron")]
    fasttok.mix_corpora(names, "mix.npy")
    assert stored("mix.npy") == [ids for name in names for ids in stored(name)]
    assert stored("mix.val.npy") == stored(names[1], split="val") and problems("mix.npy") == []


@pytest.mark.parametrize(
    ("corpora", "options", "message"),
    [
        (["large.npy", "other.npy"], {}, "different tokenizers"),
        (["large.val.npy"], {}, "is a validation split"),
        (["large.npy", "mix.npy"], {"overwrite": True}, "both an input and the output"),
        (["large.npy", "small.npy"], {"weights": [1]}, "one weight for each of the 2"),
        (["large.npy", "small.npy"], {"weights": [1, -1]}, "at least 0"),
        (["large.npy"], {"weights": [float("nan")]}, "at least 0"),
        (["large.npy"], {"tokens": 0}, "tokens must be"),
    ],
)
def test_a_wrong_mix_is_refused_with_its_cause(corpora, options, message):
    fasttok.encode_corpus(fasttok.Tokenizer.from_pretrained("chars"), texts=["a"], output="other.npy")
    fasttok.mix_corpora("small.npy", "mix.npy")
    with pytest.raises(ValueError, match=message):
        fasttok.mix_corpora(corpora, "mix.npy", **options)


def test_a_shard_per_part_gives_numbered_shards_also_with_a_shuffle(tmp_path):
    assert main(["mix", "small.npy", "-o", "mix.npy", "--shard-per-part", "--shuffle"]) == 0
    assert (tmp_path / "mix.00000.npy").exists() and sorted(texts("mix.npy")) == sorted(SMALL)


def test_the_command_reports_each_source(capsys, tmp_path):
    assert (
        main(
            [
                "mix",
                "large.npy",
                "small.npy",
                "-o",
                "mix.npy",
                "--weights",
                "0.5,0.5",
                "--tokens",
                "4e3",
                "--seed",
                "2",
            ]
        )
        == 0
    )
    said, mixed = capsys.readouterr().err, json.loads((tmp_path / "mix.meta.json").read_text())["mixed"]
    assert (
        f"from small.npy: {mixed[1]['n_tokens']:,} tokens" in said
        and f"{mixed[1]['epochs']:.2f} epochs" in said
    )
