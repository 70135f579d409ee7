"""Inputs in an object store or an archive."""

import io
import json
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import support
from fasttok._sources import retries
from fasttok._sources.blocks import BadFile, ReadOptions
from fasttok._sources.files import find_sources
from fasttok._sources.reader import read_chunks
from support import object_store
from support.corpus import read


def lines(*texts):
    return "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with object_store.minio(tmp_path_factory.mktemp("minio")) as port:
        system = support.require("s3fs").S3FileSystem(**object_store.options_for(port))
        system.mkdir("inputs")
        yield system, port


def test_a_bucket_is_listed_like_a_folder(store):
    system, port = store
    names = ["web/a.jsonl", "web-extra/a #1.jsonl", "web.jsonl"]
    system.pipe({f"inputs/set/{name}": lines(name) for name in [*names, ".old/a.jsonl"]})
    system.pipe("inputs/set-two/a.jsonl", lines("next door"))
    for marker in ("set/", "set/web/", "set/empty/"):
        system.call_s3("put_object", Bucket="inputs", Key=marker)
    for url in ("s3://inputs/set", "s3://inputs/set/", "s3://inputs/set/*"):
        assert read(url, storage_options=object_store.options_for(port)) == names


def test_an_object_is_read_through_failures(store, monkeypatch):
    system, port = store
    monkeypatch.setattr(retries, "RETRY_SECONDS", (0,) * 6)
    texts, faults = [f"{row:01000}" for row in range(3000)], ["503", "cut", None, "drop", "cut"]
    system.pipe("inputs/long.jsonl", lines(*texts))
    with object_store.Proxy(port) as proxy:
        proxy.judge = lambda request: faults.pop() if faults and request.startswith("GET") else None
        options = object_store.options_for(proxy.port, retries={"total_max_attempts": 1})
        assert read("s3://inputs/long.jsonl", storage_options=options) == texts
    assert not faults


def test_a_replaced_object_is_noticed(store):
    system, port = store
    system.pipe("inputs/a.jsonl", lines("old"))
    (source,) = find_sources("s3://inputs/a.jsonl", None, storage_options=object_store.options_for(port))
    system.pipe("inputs/a.jsonl", lines("new"))
    with pytest.raises(BadFile, match="changed"):
        next(read_chunks(source, ReadOptions())).parse()


def test_threads_read_their_own_members_of_a_tar_archive(tmp_path):
    support.require("fsspec")
    contents = [letter.encode() * 300_000 for letter in "abcdefgh"]
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for number, data in enumerate(contents):
            member = tarfile.TarInfo(f"{number}.txt")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))

    def content(source):
        with source.open() as file:
            return b"".join(iter(lambda: file.read(10_000), b""))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(content, find_sources(f"tar://*.txt::{tmp_path / 'a.tar'}", None))) == contents
