"""Web servers that fail, change or compress, and a stand-in for the hub."""

import gzip
import http.server
import io
import json
import os
import re
import subprocess
import sys
import threading
import zlib
from urllib.parse import parse_qs, unquote

import pytest

import support
from fasttok._sources import retries
from fasttok._sources.blocks import BadFile, ReadOptions
from fasttok._sources.files import find_sources
from fasttok._sources.reader import read_chunks
from fasttok.errors import InputError
from support.corpus import read

TEXTS = [f"{number} " + "x" * 1000 for number in range(1500)]
LINES = "".join(json.dumps({"text": text}) + "\n" for text in TEXTS).encode()


class Request(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.answer(self)

    do_HEAD = do_POST = do_GET

    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", headers=(), n_sent=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body[:n_sent])

    def send_file(self, data, n_sent=None):
        headers = {"ETag": f'"{zlib.crc32(data)}"', "X-Repo-Commit": "1" * 40}
        if not self.headers["Range"]:
            return self.reply(200, data, headers, n_sent)
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        headers["Content-Range"] = f"bytes {first}-{last}/{len(data)}"
        return self.reply(206 if first < len(data) else 416, data[first : last + 1], headers, n_sent)


@pytest.fixture
def serve(monkeypatch):
    support.require("aiohttp")
    monkeypatch.setattr(retries, "RETRY_SECONDS", (0, 0, 0))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Request) as server:
        server.handle_error = lambda *_: None  # a client may hang up early
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()

        def start(answer):
            server.answer = answer
            return f"http://127.0.0.1:{server.server_port}"

        yield start
        server.shutdown()


def parquet(texts):
    table, file = support.require("pyarrow").table({"text": texts}), io.BytesIO()
    support.require("pyarrow.parquet").write_table(table, file, compression="none", row_group_size=500)
    return file.getvalue()


def test_failures_in_passing_are_retried_from_the_byte_reached(serve):
    ranges = []

    def answer(request):
        ranges.append(request.headers["Range"])
        if len(ranges) % 3 == 1:
            return request.reply(429 if len(ranges) % 2 else 503)
        return request.send_file(LINES, n_sent=100_000)

    assert read(f"{serve(answer)}/a.jsonl") == TEXTS
    assert len(set(ranges)) > 10


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.parquet"])
def test_a_lasting_failure_is_a_network_error_without_the_signature(serve, name):
    data = parquet(TEXTS) if "parquet" in name else gzip.compress(LINES, 0) if "gz" in name else LINES

    def answer(request):
        first = int(re.search(r"\d+", request.headers["Range"])[0])
        return request.reply(500) if 0 < first < len(data) - 100_000 else request.send_file(data)

    with pytest.raises(ConnectionError, match=rf"network error after 4 tries: .* 500: '.*/{name}'$"):
        read(f"{serve(answer)}/{name}?signature=secret")


def test_every_range_notices_another_version(serve):
    versions = [LINES]
    source = find_sources(serve(lambda request: request.send_file(versions[-1])) + "/a.jsonl", None)[0]
    first, second = read_chunks(source, ReadOptions(batches_files=True))
    assert len(first.parse().texts) + len(second.parse().texts) == len(TEXTS)
    versions.append(LINES.replace(b"x", b"y"))
    for chunk in (first, second):
        with pytest.raises(BadFile, match="changed"):
            chunk.parse()


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz"])
def test_a_server_that_always_compresses_gives_the_same_text(serve, name):
    site = serve(lambda request: request.reply(200, gzip.compress(LINES), {"Content-Encoding": "gzip"}))
    assert read(f"{site}/{name}") == TEXTS


def test_an_empty_file_has_no_range_to_ask_for(serve):
    assert read(serve(lambda request: request.send_file(b"")) + "/a.txt") == [""]


def test_an_index_page_is_no_document(serve):
    site = serve(lambda request: request.reply(200, b"<html>Index", {"Content-Type": "text/html"}))
    assert read(f"{site}/page.html") == ["<html>Index"]
    with pytest.raises(InputError, match="gives a web page"):
        read(f"{site}/data/")


def test_a_data_set_is_read_from_the_hub(serve, tmp_path):
    files = {"README.md": b"---\nlicense: mit\n---\n# A card", ".gitattributes": b"*.parquet filter=lfs"}
    files |= {
        "data/train-00000-of-00001.parquet": parquet(TEXTS),
        "data/test-00000-of-00001.parquet": parquet(["a"]),
    }
    entries = [
        {"type": "file", "path": name, "size": len(data), "oid": "2" * 40} for name, data in files.items()
    ]
    entries.append({"type": "directory", "path": "data", "oid": "3" * 40})

    def answer(request):
        path, _, query = unquote(request.path).partition("?")
        if "/resolve/main/" in path:
            return request.send_file(files[path.partition("/resolve/main/")[2]])
        found = {"id": "owner/name", "sha": "1" * 40}
        if "/paths-info/" in path:
            asked = parse_qs(request.rfile.read(int(request.headers["Content-Length"])).decode())["paths"]
            found = [entry for entry in entries if entry["path"] in asked]
        elif "/tree/main" in path:
            folder, is_deep = path.partition("/tree/main")[2].strip("/"), "recursive=true" in query.lower()
            found = [
                one for one in entries if os.path.dirname(one["path"]) == folder or (is_deep and not folder)
            ]
        return request.reply(200, json.dumps(found).encode(), {"Content-Type": "application/json"})

    env = {
        "HF_ENDPOINT": serve(answer),
        "HF_HOME": str(tmp_path),
        "HF_HUB_OFFLINE": "0",
        "no_proxy": "127.0.0.1",
    }
    env |= {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_XET": "1"}
    inputs = ["hf://datasets/owner/name", "hf://datasets/owner/name/data/*.parquet"]
    flags = ["-t", "bytes", "--no-special-tokens", "--data-split", "train", "--field", "a", "--field", "text"]
    command = [sys.executable, "-m", "fasttok", "count", *inputs, *flags]
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
    assert done.stdout == f"{2 * sum(map(len, TEXTS))}\n", done.stderr
    assert "only the last counts" in done.stderr
