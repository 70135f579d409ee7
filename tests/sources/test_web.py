import gzip
import http.server
import threading

import pytest

import support
from support.corpus import read

LINES = b'{"text": "%s"}\n' % (b"a" * 1000) * 6000  # more than one of fsspec's blocks
FILES = {"/big.jsonl": LINES, "/small.jsonl.gz": gzip.compress(LINES), "/one.txt": b"a", "/empty.txt": b""}


@pytest.fixture(params=["ranges", "whole files", "no length"])
def site(request):
    support.require("aiohttp")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if (data := FILES.get(self.path.partition("?")[0])) is None:
                return self.send_error(403)
            if request.param == "ranges" and (wanted := self.headers["Range"]):
                first, last = map(int, wanted.removeprefix("bytes=").split("-"))
                self.send_response(206)
                self.send_header("Content-Range", f"bytes {first}-{last}/{len(data)}")
                data = data[first : last + 1]
            else:
                self.send_response(200)
            if request.param != "no length":
                self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            return self.wfile.write(data if self.command == "GET" else b"")

        def do_HEAD(self):
            self.do_GET()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # a client may hang up early
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_any_web_server_gives_the_whole_file(site):
    assert read(f"{site}/big.jsonl?key=1") == read(f"{site}/small.jsonl.gz") == ["a" * 1000] * 6000
    assert read([f"{site}/one.txt", f"{site}/empty.txt"]) == ["a", ""]


def test_a_refusal_is_reported_without_the_signature(site):
    with pytest.raises(FileNotFoundError, match=r"status 403.*/other\.jsonl'$"):
        read(f"{site}/other.jsonl?signature=secret")
