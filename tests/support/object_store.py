"""A real MinIO server on 127.0.0.1, behind a proxy that can fail."""

import contextlib
import os
import random
import select
import shutil
import socket
import socketserver
import subprocess
import threading
import time
import urllib.request

import support

KEYS = {"key": "dummy-user", "secret": "dummy-secret"}
QUIET = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "AWS_EC2_METADATA_DISABLED": "true"}
_UNAVAILABLE = b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


@contextlib.contextmanager
def minio(folder):
    """Yield the port of a server that stores in `folder`."""
    support.require("s3fs")
    if not shutil.which("minio"):
        support.unavailable("minio is not on the PATH; conda-forge has it as minio-server")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = QUIET | {
        "MINIO_ROOT_USER": KEYS["key"],
        "MINIO_ROOT_PASSWORD": KEYS["secret"],
        "MINIO_API_ODIRECT": "off",  # The tests need no durability.
        "HOME": str(folder),
    }
    command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", str(folder / "data")]
    with subprocess.Popen(
        command, env=os.environ | settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            _wait_until_ready(server, port)
            yield port
        finally:
            server.kill()


def _wait_until_ready(server, port):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(1200):
        assert server.poll() is None, "minio did not start"
        with contextlib.suppress(OSError), direct.open(f"http://127.0.0.1:{port}/minio/health/cluster"):
            return
        time.sleep(0.05)
    raise TimeoutError("minio did not get ready")


def options_for(port, **config):
    return {**KEYS, "endpoint_url": f"http://127.0.0.1:{port}", "config_kwargs": {"proxies": {}, **config}}


class Proxy(socketserver.ThreadingTCPServer):
    """Relays to a port. `judge` sees each request's first line, and may answer "503", "drop" or "cut"."""

    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target_port, self.port = target_port, self.server_address[1]
        self.judge, self.n_faults, self.n_bytes_down = lambda request: None, 0, 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def fail_at_random(self, share, seed=0):
        rng = random.Random(seed)
        self.judge = lambda request: rng.choice(["503", "drop", "cut"]) if rng.random() < share else None

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        proxy, client, fault = self.server, self.request, None
        with (
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", proxy.target_port)) as server,
        ):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 20):
                if source is client and data.startswith(
                    (b"GET /", b"PUT /", b"HEAD /", b"POST /", b"DELETE /")
                ):
                    fault = proxy.judge(data.partition(b"\r")[0].decode())
                    proxy.n_faults += fault is not None
                if fault in ("503", "drop"):
                    return client.sendall(_UNAVAILABLE if fault == "503" else b"")
                if source is server:
                    proxy.n_bytes_down += len(data)
                    if fault == "cut":  # The server has acted, and its answer is lost.
                        return client.sendall(data[: len(data) * 9 // 10])
                (server if source is client else client).sendall(data)
