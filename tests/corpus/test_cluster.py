import gzip
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import fasttok
import support
from fasttok._cli import main
from fasttok._corpus.write.work_folder import WorkFolder
from fasttok.errors import InputError
from support.corpus import BLOCK, contents, documents, small_blocks, write_jsonl  # noqa: F401

pytestmark = pytest.mark.usefixtures("small_blocks", "small_tasks")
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


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    distributed = support.require("distributed")
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    workers = {"n_workers": 2, "threads_per_worker": 1, "worker_dashboard_address": "127.0.0.1:0"}
    scratch = str(tmp_path_factory.mktemp("dask"))
    with (
        distributed.LocalCluster(processes=True, local_directory=scratch, **loopback, **workers) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def prepare_workers(client, last_words=None):
    """Give the workers small blocks too. With a path, the first to append a block leaves it and is killed."""

    def prepare(block=BLOCK):
        from fasttok._corpus.write.part import PartWriter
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
