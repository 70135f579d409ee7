import json
import multiprocessing
import os
import pickle
import random
import signal
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

import fasttok
import support
from fasttok._cli import main
from fasttok._corpus.layout.remote import RemoteLocation
from fasttok._corpus.write import execute
from fasttok._corpus.write.second_pass import route
from fasttok._sources import blocks
from fasttok.errors import InputError
from support.corpus import contents, documents, problems, shrink_tasks, stored, write_jsonl
from support.object_store import QUIET, Proxy, minio, options_for

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TOK = fasttok.Tokenizer.from_pretrained("bytes")
BLOCK = 1500
LAYOUTS = {
    "plain": {},
    "shuffled": {"shuffle": True, "val_fraction": 0.2, "shard_tokens": 6000, "dedup": True, "keep": ["id"]},
    "per part": {"shard_per_part": True, "format": "megatron", "val_fraction": 0.2},
}


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in QUIET.items():
            patch.setenv(name, value)
        with minio(tmp_path_factory.mktemp("minio")) as port:
            support.require("s3fs").S3FileSystem(**options_for(port)).mkdir("bucket")
            yield port


@pytest.fixture
def store(port, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", BLOCK)
    shrink_tasks(monkeypatch.setattr)
    with Proxy(port) as proxy:
        yield Store(port, proxy, tmp_path)


class Store:
    def __init__(self, port, proxy, folder):
        self.proxy, self.folder, self.options = proxy, folder, options_for(proxy.port)
        self.url = f"s3://bucket/{uuid.uuid4().hex}"
        self.system = support.require("s3fs").S3FileSystem(**options_for(port), use_listings_cache=False)
        self.input = write_jsonl(folder / "in.jsonl", documents(110))
        self.input.write_bytes(self.input.read_bytes() + b"broken\n")

    def job(self, name, **options):
        output = f"{self.url}/{name}/out"
        return {
            "inputs": self.input,
            "output": output,
            "on_error": "skip",
            "storage_options": self.options,
            **options,
        }

    def encode(self, name, **options):
        return fasttok.encode_corpus(TOK, **self.job(name, **options))

    def contents(self, name):
        prefix = f"{self.url.removeprefix('s3://')}/{name}/"
        return {path.removeprefix(prefix): self.system.cat_file(path) for path in self.system.find(prefix)}

    def on_disk(self, **options):
        fasttok.encode_corpus(
            TOK, self.input, self.folder / "disk/out", on_error="skip", overwrite=True, **options
        )
        return contents(self.folder / "disk")


@pytest.mark.parametrize("name", [pytest.param("plain", marks=pytest.mark.slow), "shuffled", "per part"])
def test_a_url_gets_the_bytes_of_a_disk_from_one_machine_and_from_ranks(store, name):
    layout = LAYOUTS[name]
    summary = store.encode("one", **layout)
    assert summary.files[-1] == f"{store.url}/one/out.meta.json"
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda rank: store.encode("ranks", rank=rank, world_size=3, **layout), range(3)))
    assert store.contents("one") == store.contents("ranks") == store.on_disk(**layout)


def test_dask_writes_to_a_url_and_retries_a_task_whose_storage_failed(store, client):
    def prepare():
        shrink_tasks(setattr)
        blocks.BLOCK_BYTES = BLOCK
        os.environ.update(QUIET)

    client.run(prepare)
    store.options = options_for(store.proxy.port, retries={"total_max_attempts": 1})
    unlucky = {"part-00001/out.00000.bin", "runs/0/0", "out.00001.npy"}

    def judge(request):
        name = next((name for name in unlucky if request.startswith("PUT") and name in request), None)
        return name and (unlucky.discard(name) or "503")

    store.proxy.judge = judge
    store.encode("dask", client=client, **LAYOUTS["shuffled"])
    assert not unlucky and store.contents("dask") == store.on_disk(**LAYOUTS["shuffled"])


def test_dropped_connections_and_503s_change_nothing(store):
    store.proxy.fail_at_random(0.03)
    store.encode("out", shuffle=True, threads=4)
    assert store.proxy.n_faults > 3 and store.contents("out") == store.on_disk(shuffle=True)


def test_a_lasting_failure_is_named_and_leaves_no_manifest(store):
    store.options = options_for(store.proxy.port, retries={"total_max_attempts": 1})
    store.proxy.judge = lambda request: (
        "503" if request.startswith("PUT") and "/out.npy " in request else None
    )
    with pytest.raises(ConnectionError, match=r"s3://bucket/.*out\.npy: the storage failed"):
        store.encode("out")
    assert "out.meta.json" not in store.contents("out")
    store.proxy.judge = lambda _: None
    with pytest.raises(FileExistsError, match="unfinished; pass --resume"):
        store.encode("out")
    store.encode("out", resume=True)
    assert store.contents("out") == store.on_disk()


def test_twenty_seeded_kills_resume_to_the_same_bytes(store):
    """Each run is killed at a write of some step, and the next goes on from what that left."""
    processes, rng = multiprocessing.get_context("forkserver"), random.Random(0)
    processes.set_forkserver_preload(["s3fs", "support.corpus"])
    expected = store.on_disk(**LAYOUTS["shuffled"])
    job = store.job("out", resume=True, threads=1, **LAYOUTS["shuffled"])
    for step, n_skipped in KILLS:
        child = processes.Process(target=exec, args=(CHILD, {"job": job, "block": BLOCK}))
        countdown = [rng.randint(0, n_skipped)]

        def judge(request, child=child, step=step, countdown=countdown):
            if request.startswith(("PUT", "POST", "DELETE")) and step in request:
                countdown[0] -= 1
                if countdown[0] < 0:
                    os.kill(child.pid, signal.SIGKILL)
                    return "drop"
            return None

        store.proxy.judge = judge
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL, step
        if store.system.exists(f"{store.url}/out/out.meta.json"):
            assert expected.items() <= store.contents("out").items()
    store.proxy.judge = lambda _: None
    fasttok.encode_corpus(TOK, **job)
    assert store.contents("out") == expected


# A part of the names that a step writes, and how many of its writes may pass before the kill.
KILLS = [
    *[("/part-00000/", 3), ("/encode/", 0), ("/part-00001/", 3), ("/encode/", 0), ("/part-00002/", 3)],
    *[("/out.fields", 1), ("/tracing/", 0), ("/digests/", 1), ("/hashing/", 1), ("/route/", 1)],
    *[("/planning/", 0), ("/runs/", 2), ("/sorting/", 1), ("/writing/", 1), ("/out/out.0", 0)],
    *[("/manifest.json", 0), ("/moves.json", 0), ("/out.meta.json", 0), ("?delete", 1), ("/plan.json", 0)],
]
CHILD = """
import warnings, fasttok
from fasttok._sources import blocks
from support.corpus import shrink_tasks
warnings.simplefilter("ignore")
blocks.BLOCK_BYTES = block
shrink_tasks(setattr)
fasttok.encode_corpus(fasttok.Tokenizer.from_pretrained("bytes"), **job)
"""


def test_the_store_joins_large_slabs_by_itself_and_readers_take_only_their_ranges(store, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1 << 20)
    monkeypatch.setattr("fasttok._corpus.write.encoding.MIN_PART_SHARD_TOKENS", 1 << 22)
    monkeypatch.setattr("fasttok._corpus.write.second_pass.pool._PAGE_DOCUMENTS", 1 << 18)
    monkeypatch.setattr(route, "MIN_REMOTE_TASK_IDS", 1 << 20)
    texts, requests = [f"{number:05} " * 100 for number in range(2600)], []
    store.proxy.judge = requests.append
    fasttok.encode_corpus(
        TOK, texts=texts, output=f"{store.url}/out.npy", dtype="int64", storage_options=store.options
    )
    assert sum("partNumber" in request for request in requests) == 2
    assert problems(f"{store.url}/out.npy", storage_options=store.options) == []
    store.proxy.n_bytes_down = 0
    corpus = pickle.loads(
        pickle.dumps(fasttok.open_corpus(f"{store.url}/out.npy", storage_options=store.options))
    )
    assert corpus[2000].tolist() == TOK.encode(texts[2000]) and corpus.origin(7) == ("texts", 8)
    assert corpus.locate(601 * 5) == 5 and len(corpus.windows(16, details=True)[900]["input_ids"]) == 16
    assert store.proxy.n_bytes_down < 100_000


def test_an_output_at_a_url_is_replaced_whole_and_an_open_corpus_notices(store):
    store.encode("out", shard_tokens=3000)
    corpus = fasttok.open_corpus(f"{store.url}/out/out.npy", storage_options=store.options)
    with pytest.raises(FileExistsError, match="--overwrite"):
        store.encode("out")
    store.encode("out", shuffle=True, overwrite=True)
    assert store.contents("out") == store.on_disk(shuffle=True)
    with pytest.raises(InputError, match="written again"):
        corpus[0]


def test_the_commands_take_urls(store, monkeypatch, capfd):
    monkeypatch.setitem(support.require("fsspec").config.conf, "s3", store.options)
    store.system.put_file(str(store.input), f"{store.url}/in.jsonl")
    out, mixed = f"{store.url}/out.npy", f"{store.url}/mix.npy"
    assert main(["encode", f"{store.url}/in.jsonl", "-t", "bytes", "-o", out, "--on-error", "skip"]) == 0
    assert main(["mix", out, out, "-o", mixed, "--shuffle"]) == main(["verify", mixed, "-t", "bytes"]) == 0
    once, twice = ([ids.tolist() for ids in fasttok.open_corpus(url)[:]] for url in (out, mixed))
    assert len(once) == 110 and sorted(twice) == sorted(once * 2)
    capfd.readouterr()
    assert main(["decode", out, "-t", "bytes", "--documents", "3", "--jsonl", "--skip-special-tokens"]) == 0
    assert json.loads(capfd.readouterr().out) == {"text": documents(110)[3]}
    assert main(["encode", str(store.input), "-t", "bytes", "-o", "s3://misspelled/out.npy"]) == 1
    assert "s3://misspelled" in capfd.readouterr().err and not store.system.exists("misspelled")


def test_one_machine_finishes_what_ranks_began_at_a_url(store):
    assert not store.encode("out", rank=1, world_size=3, shuffle=True).is_complete
    store.encode("out", resume=True, shuffle=True)
    assert store.contents("out") == store.on_disk(shuffle=True)


@pytest.fixture
def in_memory():
    """Give a job's URL, and a function that lists the files beside it."""
    system, folder = support.require("fsspec").filesystem("memory"), uuid.uuid4().hex
    return f"memory://{folder}/out.npy", lambda: sorted(map(os.path.basename, system.find(folder)))


def test_no_shard_of_an_abandoned_job_stays_among_those_that_replace_it(in_memory, monkeypatch):
    url, list_files = in_memory
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(execute, "stage", lambda *_: 1 / 0)
        fasttok.encode_corpus(TOK, texts=["text"] * 20, output=url, shard_tokens=10)
    assert "out.00005.npy" in list_files()
    fasttok.encode_corpus(TOK, texts=["text"] * 20, output=url, shard_tokens=60, overwrite=True)
    assert list_files() == ["out.00000.npy", "out.00001.npy", "out.bounds.npy", "out.meta.json"]


def test_two_processes_may_publish_at_once(in_memory, monkeypatch):
    url, works, remove, publish = in_memory[0], [], RemoteLocation.remove, execute.publish
    fasttok.encode_corpus(TOK, texts=["old"], output=url)

    def let_the_other_overtake(location):
        if works and location.name == "out.meta.json":
            publish(works.pop())
        remove(location)

    monkeypatch.setattr(execute, "publish", lambda work: works.append(work) or publish(work))
    monkeypatch.setattr(RemoteLocation, "remove", let_the_other_overtake)
    fasttok.encode_corpus(TOK, texts=["new"], output=url, overwrite=True)
    assert not works and stored(url) == [TOK.encode("new")] and problems(url) == []


def test_any_file_system_that_can_be_written_will_do(tmp_path, small_tasks):
    support.require("fsspec")
    url, texts = f"memory://{uuid.uuid4().hex}/a[1]/out.npy", documents(200)
    fasttok.encode_corpus(TOK, texts=texts, output=url, shuffle=True)
    fasttok.encode_corpus(TOK, texts=texts, output=f"file://{tmp_path}/out.npy", shuffle=True)
    assert stored(url) == stored(tmp_path / "out.npy") and problems(url) == []
