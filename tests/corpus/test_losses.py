import gzip
import json

import pytest

import fasttok
from fasttok._cli import main
from fasttok.errors import InputError
from support.corpus import contents, small_blocks  # noqa: F401

pytestmark = pytest.mark.usefixtures("small_blocks")
TOK = fasttok.Tokenizer.from_pretrained("bytes")
GOOD, BAD = '{"text": "fine"}\n', '{"body": "lost"}\n'


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    for name, text in {
        "a": BAD * 2,
        "b": BAD + GOOD * 199,
        "c": GOOD * 97 + BAD * 3,
        "d": GOOD * 698,
    }.items():
        (tmp_path / "data" / f"{name}.jsonl").write_text(text)


@pytest.mark.parametrize(
    "command", ["count data", "encode data -o out.npy", "encode data -o out.npy --rank 0 --world-size 1"]
)
def test_the_files_that_lost_over_one_record_in_a_hundred_are_named(command, capfd):
    assert main([*command.split(), "-t", "bytes", "--on-error", "skip"]) == 0
    said = capfd.readouterr().err
    assert "data/a.jsonl (all 2), data/c.jsonl (3 of 100); the first cause: there is no field 'text'" in said
    assert "b.jsonl" not in said and "records skipped: 6 of 1,000 read" in said


@pytest.mark.filterwarnings("ignore:over 1%")
@pytest.mark.parametrize(("enough", "too_few"), [(6, 5), (0.006, 0.005), (1e6, 0)])
def test_max_errors_is_a_count_or_a_share_of_the_whole_job(tmp_path, enough, too_few):
    with pytest.raises(InputError, match=f"more than --max-errors {too_few} allows.*no field 'text'"):
        fasttok.encode_corpus(TOK, "data", "out.npy", max_errors=too_few)
    assert list(contents(tmp_path)) == ["data"]
    assert fasttok.encode_corpus(TOK, "data", "out.npy", max_errors=enough).n_skipped == 6
    assert json.loads((tmp_path / "out.meta.json").read_text())["by_input"]["n_skipped"] == [2, 1, 3, 0]


def test_ranks_that_each_keep_to_the_limit_may_still_break_it_together():
    job = {"inputs": "data", "output": "out.npy", "world_size": 4, "max_errors": 5}
    with pytest.raises(InputError, match=r"6 bad records.*--resume with a higher limit"):
        for rank in range(4):
            fasttok.encode_corpus(TOK, **job, rank=rank)
    with pytest.warns(UserWarning, match="a.jsonl"):
        assert fasttok.encode_corpus(TOK, **job | {"max_errors": 6}, rank=0).n_documents == 994


def test_a_hopeless_job_stops_early(tmp_path):
    (tmp_path / "bad.jsonl").write_text(BAD * 5000)
    with pytest.raises(InputError, match=r"^\d{2,3} bad records"):
        fasttok.encode_corpus(TOK, "bad.jsonl", "out.npy", max_errors=0.01, threads=1)


@pytest.mark.filterwarnings("ignore:over 1%")
def test_bad_records_at_the_head_of_a_compressed_file_are_a_share_of_all_of_it(tmp_path):
    (tmp_path / "in.jsonl.gz").write_bytes(gzip.compress((BAD * 20 + GOOD * 980).encode()))
    assert fasttok.encode_corpus(TOK, "in.jsonl.gz", "out.npy", max_errors=0.05).n_skipped == 20


def test_a_warning_points_at_the_caller():
    with pytest.warns(UserWarning, match="over 1%") as caught:
        fasttok.encode_corpus(TOK, "data", "out.npy", on_error="skip")
    assert caught[0].filename == __file__


def test_a_dry_run_writes_nothing(tmp_path, capfd):
    assert (
        main(["encode", "data/c.jsonl", "data/d.jsonl", "-t", "bytes", "--dry-run", "-o", "new/out.npy"]) == 0
    )
    assert "d.jsonl" in capfd.readouterr().out and list(contents(tmp_path)) == ["data"]


@pytest.mark.parametrize("dedup", [False, True])
def test_a_long_text_file_is_judged_by_its_whole_length(tmp_path, dedup):
    texts = ["some words " * n for n in (300, 1, 100, 100, 600, 200)]
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.txt").write_text(text)
    summary = fasttok.encode_corpus(TOK, "*.txt", "out.npy", min_tokens=1101, max_tokens=3300, dedup=dedup)
    assert (summary.filters, summary.n_duplicates) == ({"max_tokens": 2, "min_tokens": 1}, int(dedup))
    corpus, kept = fasttok.open_corpus("out.npy"), [2, 5] if dedup else [2, 3, 5]
    assert [ids.tolist() for ids in corpus] == [TOK.encode(texts[number]) for number in kept]
    assert [corpus.origin(i) for i in range(len(kept))] == [(str(tmp_path / f"{n}.txt"), 1) for n in kept]
