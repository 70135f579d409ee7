import gzip
import json
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import fasttok
import support
from fasttok._cli import main
from fasttok._corpus.write import encoding
from fasttok._corpus.write.crews import ranks
from fasttok._corpus.write.second_pass.copy import Copier
from fasttok._corpus.write.work import folder as work_folder
from fasttok._corpus.write.work.folder import WorkFolder
from fasttok._corpus.write.work.ledger import Ledger
from fasttok.errors import InputError
from support.corpus import BLOCK, contents, documents, shrink_tasks, small_blocks, write_jsonl  # noqa: F401

pytestmark = [
    pytest.mark.usefixtures("small_blocks", "small_tasks"),
    pytest.mark.filterwarnings("ignore:over 1%", "ignore:.*several kinds of file"),
]
OPTIONS = {"on_error": "skip", "eos": True, "val_fraction": 0.1, "shuffle": True, "shard_tokens": 9000}


@pytest.fixture
def inputs(tmp_path):
    (folder := tmp_path / "in").mkdir()
    lines = write_jsonl(folder / "a.jsonl", [*documents(100), "long " * 2000]).read_bytes()
    (folder / "b.jsonl").write_bytes(b"\xef\xbb\xbf" + lines + b"broken\n" + lines.rstrip())
    (folder / "c.jsonl.gz").write_bytes(gzip.compress(b"broken\n" + lines))
    (folder / "d.jsonl").write_bytes(b'{"text": "abc"}\n' * BLOCK)  # lines that end where units do
    for number in range(5):
        (folder / f"e{number}.txt").write_text("small " * number)
    return folder


def encode(inputs, folder, tok=None, **options):
    return fasttok.encode_corpus(
        tok or support.load("gpt2"), inputs, inputs.parent / folder / "out.npy", **options
    )


@pytest.mark.parametrize("options", [OPTIONS, {"on_error": "skip"}])
def test_ranks_give_the_one_machine_result(tmp_path, inputs, options):
    tok = support.load("gpt2").with_sampling(dropout=0.1, seed=3)
    alone = encode(inputs, "alone", tok, **options)
    shares = [encode(inputs, "ranks", tok, rank=rank, world_size=3, **options) for rank in (2, 0, 1)]
    assert [share.is_complete for share in shares] == [False, False, True]
    assert all(0 < share.n_documents < alone.n_documents for share in shares[:2])
    assert contents(tmp_path / "ranks") == contents(tmp_path / "alone")


def test_ranks_may_run_at_once_and_outnumber_the_units(tmp_path, inputs):
    encode(inputs / "e1.txt", "alone")
    with ThreadPoolExecutor(4) as pool:
        shares = list(
            pool.map(lambda rank: encode(inputs / "e1.txt", "ranks", rank=rank, world_size=8), range(8))
        )
    assert sum(share.is_complete for share in shares) == 1
    assert contents(inputs / "ranks") == contents(inputs / "alone")


def test_one_machine_can_finish_what_ranks_began(tmp_path, inputs):
    encode(inputs, "alone", **OPTIONS)
    encode(inputs, "ranks", rank=0, world_size=2, **OPTIONS)
    with pytest.raises(ValueError, match="option on_error changed"):
        encode(inputs, "ranks", rank=1, world_size=2)
    encode(inputs, "ranks", resume=True, **OPTIONS)
    assert contents(tmp_path / "ranks") == contents(tmp_path / "alone")


def prepare_workers(client, last_words=None):
    """Give the workers small blocks too. With a path, the first to append a block leaves it and is killed."""

    def prepare(block=BLOCK):
        from fasttok._corpus.write.first_pass.part import PartWriter
        from fasttok._sources import blocks

        def place_and_die(*arguments, place=PartWriter.place):
            placed = place(*arguments)
            try:
                last_words.touch(exist_ok=False)
            except FileExistsError:
                return placed
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

        blocks.BLOCK_BYTES = block
        if last_words:
            PartWriter.place = place_and_die

    client.register_worker_callbacks(prepare)


def test_a_job_on_dask_goes_on_past_a_bad_record(tmp_path, inputs, client, monkeypatch):
    monkeypatch.setattr(WorkFolder, "is_worth_keeping", lambda _: True)
    prepare_workers(client)
    encode(inputs, tmp_path / "alone", on_error="skip")
    with pytest.raises(InputError, match="work so far is kept"):
        encode(inputs, tmp_path / "dask", on_error="fail", client=client)
    encode(inputs, tmp_path / "dask", on_error="skip", resume=True, client=client)
    assert contents(tmp_path / "dask") == contents(tmp_path / "alone")


def test_dask_gives_the_one_machine_result(tmp_path, inputs, client):
    prepare_workers(client)
    command = ["encode", str(inputs), "-t", str(support.tokenizer_path("gpt2")), "--on-error", "skip"]
    assert main([*command, "-o", str(tmp_path / "alone/out.npy")]) == 0
    assert (
        main([*command, "-o", str(tmp_path / "dask/out.npy"), "--scheduler", client.scheduler.address]) == 0
    )
    assert contents(tmp_path / "dask") == contents(tmp_path / "alone")
    assert all(client.run(lambda dask_worker: dask_worker.state.executed_count > 2).values())


def test_a_bad_line_in_a_byte_range_has_its_true_number(inputs, client):
    prepare_workers(client)
    with pytest.raises(InputError, match=r"b\.jsonl, line 102: invalid JSON"):
        encode(inputs / "b.jsonl", "dask", client=client)


def test_a_killed_worker_costs_only_its_task(tmp_path, inputs, client):
    prepare_workers(client, tmp_path / "killed")
    encode(inputs, "alone", **OPTIONS)
    encode(inputs, "dask", client=client, **OPTIONS)
    assert (tmp_path / "killed").exists()
    assert contents(tmp_path / "dask") == contents(tmp_path / "alone")


def test_a_mix_on_dask_gives_the_one_machine_result(tmp_path, inputs, client):
    encode(inputs, "corpus", **OPTIONS)
    job = {"corpora": tmp_path / "corpus/out.npy", "tokens": 60_000, "shuffle": True, "dedup": True}
    client.run(shrink_tasks, setattr)
    fasttok.mix_corpora(**job, output=tmp_path / "alone/out.npy")
    fasttok.mix_corpora(**job, output=tmp_path / "dask/out.npy", client=client)
    assert contents(tmp_path / "dask") == contents(tmp_path / "alone")


def test_a_transform_reaches_the_workers(tmp_path, inputs, client):
    prepare_workers(client)
    options = {"transform": lambda record: record["text"].upper() or None, "on_error": "skip"}
    encode(inputs / "*.jsonl", tmp_path / "alone", **options)
    assert encode(inputs / "*.jsonl", tmp_path / "dask", client=client, **options).filters["transform"]
    assert contents(tmp_path / "dask") == contents(tmp_path / "alone")


def test_ranks_that_run_together_share_the_second_pass(tmp_path, inputs, monkeypatch):
    encode(inputs, "alone", **OPTIONS)
    start, gatherers, encode_units, gather = threading.Barrier(3), set(), encoding.encode_units, Copier.gather
    monkeypatch.setattr(encoding, "encode_units", lambda *given: (start.wait(), encode_units(*given)))
    monkeypatch.setattr(
        Copier, "gather", lambda *given: gatherers.add(threading.get_ident()) or gather(*given)
    )
    with ThreadPoolExecutor(3) as pool:
        shares = pool.map(
            lambda rank: encode(inputs, "ranks", rank=rank, world_size=3, threads=1, **OPTIONS), range(3)
        )
    assert sum(share.is_complete for share in shares) == 1 and len(gatherers) == 3
    assert contents(tmp_path / "ranks") == contents(tmp_path / "alone")


def test_ranks_take_over_from_one_that_falls_silent(tmp_path, inputs, monkeypatch):
    encode(inputs, "alone", **OPTIONS)
    encode(inputs, "ranks", rank=0, world_size=2, **OPTIONS)
    monkeypatch.setattr(ranks, "SILENCE_SECONDS", 0.5)
    (tmp_path / f"ranks/.out.partial/presence/0-ready-{time.time_ns() + 10**9}").touch()
    assert encode(inputs, "ranks", rank=1, world_size=2, **OPTIONS).is_complete
    assert contents(tmp_path / "ranks") == contents(tmp_path / "alone")


def test_a_dead_rank_whose_clock_was_ahead_holds_nobody_up(tmp_path, inputs):
    encode(inputs, "ranks", rank=0, world_size=2, **OPTIONS)
    (tmp_path / f"ranks/.out.partial/presence/0-ready-{time.time_ns() + 3600 * 10**9}").touch()
    assert encode(inputs, "ranks", rank=1, world_size=2, **OPTIONS).is_complete


def test_the_first_rank_of_a_mix_works_at_once_and_the_last_publishes(tmp_path, inputs, monkeypatch):
    encode(inputs, "corpus", **OPTIONS)
    job = {"corpora": tmp_path / "corpus/out.npy", "shuffle": True}
    fasttok.mix_corpora(**job, output=tmp_path / "alone/out.npy")
    job |= {"output": tmp_path / "ranks/out.npy", "world_size": 2}
    assert not fasttok.mix_corpora(**job, rank=1).is_complete
    monkeypatch.setattr(Copier, "gather", None)
    assert fasttok.mix_corpora(**job, rank=0).is_complete
    assert contents(tmp_path / "ranks") == contents(tmp_path / "alone")


def test_a_shard_that_vanished_from_a_finished_part_is_noticed(tmp_path, inputs):
    job = {"shard_per_part": True, "on_error": "skip", "world_size": 2}
    encode(inputs, "ranks", rank=0, **job)
    min((tmp_path / "ranks").glob("*/part-*/out.?????.npy")).unlink()
    with pytest.raises(FileNotFoundError, match=r"out\.\d+\.npy is gone"):
        encode(inputs, "ranks", rank=1, **job)
    assert list(contents(tmp_path / "ranks")) == [".out.partial"]


def test_a_rank_that_is_run_again_finds_that_another_has_ended_the_job(tmp_path, inputs, monkeypatch):
    job, encode_units = {"world_size": 2, "resume": True, **OPTIONS}, encoding.encode_units
    encode(inputs, "ranks", rank=0, **job)

    def let_the_other_finish(*given):
        monkeypatch.setattr(encoding, "encode_units", encode_units)
        encode(inputs, "ranks", rank=1, **job)

    monkeypatch.setattr(encoding, "encode_units", let_the_other_finish)
    encode(inputs, "ranks", rank=0, **job)
    encode(inputs, "alone", **OPTIONS)
    assert contents(tmp_path / "ranks") == contents(tmp_path / "alone")


def test_compressed_files_are_read_side_by_side_with_the_same_bytes(tmp_path, monkeypatch):
    (inputs := tmp_path / "in").mkdir()
    for number in range(4):
        lines = write_jsonl(inputs / f"{number}.jsonl.gz", documents(150, number)).read_bytes()
        (inputs / f"{number}.jsonl.gz").write_bytes(gzip.compress(lines + b"broken" * (number == 2)))
    monkeypatch.setattr(work_folder, "MIN_KEPT_BYTES", 0)
    with pytest.raises(InputError, match=r"2\.jsonl\.gz, line 151"):
        encode(inputs, "many", threads=8)
    assert len(json.loads((tmp_path / "many/.out.partial/plan.json").read_text())["units"]) == 4
    (inputs / "2.jsonl.gz").write_bytes(gzip.compress(b'{"text": "mended"}'))
    encode(inputs, "many", threads=8, resume=True)
    encode(inputs, "one", threads=1)
    assert contents(tmp_path / "many") == contents(tmp_path / "one")


def test_the_second_pass_frees_what_it_has_used(tmp_path, monkeypatch):
    source, sizes, note = write_jsonl(tmp_path / "in.jsonl", ["word " * 2000] * 160), [], Ledger.note

    def size():
        return sum(path.stat().st_size for path in (tmp_path / "out").rglob("*") if path.is_file())

    monkeypatch.setattr(Ledger, "note", lambda *given: (sizes.append(size()), note(*given)))
    monkeypatch.setattr(encoding, "MIN_PART_SHARD_TOKENS", 10_000)
    encode(source, "out", shuffle=True, shard_tokens=10_000, threads=1)
    assert len(sizes) > 60 and max(sizes) < 1.3 * size()
