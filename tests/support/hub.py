"""A stand-in for the model hub on 127.0.0.1. It can stand in for any server of files."""

import contextlib
import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class Hub:
    """Serves `models`, each a mapping of file names to content. Override `answer` to serve more."""

    def __init__(self):
        self.models = {}
        self.faults = {}  # the end of a path, or "" for all -> status, or (status, the hub's error code)
        self.is_mirror = False  # A mirror answers with a bare 404, and lists no files.
        self.requests = []
        self.url = None

    def commit(self, model):
        return hashlib.sha1(repr(sorted(self.models[model].items())).encode()).hexdigest()

    def answer(self, method, path, body):
        """Return the status, headers and body of the reply."""
        for end, fault in self.faults.items():
            if path.endswith(end):
                return self._error(*fault) if isinstance(fault, tuple) else (fault, {}, b"")
        is_listing = path.startswith("/api/models/")
        model, _, rest = path.removeprefix("/api/models")[1:].partition(
            "/tree/" if is_listing else "/resolve/"
        )
        revision, _, name = rest.partition("/")
        if model.removesuffix("/revision/main") in self.models.keys() - {model}:
            model = model.removesuffix("/revision/main")
            return 200, {}, json.dumps({"id": model, "sha": self.commit(model)}).encode()
        if model not in self.models:
            return self._error(401, "RepoNotFound")
        files, commit = self.models[model], self.commit(model)
        if revision not in ("main", commit):
            return self._error(404, "RevisionNotFound")
        if is_listing and not self.is_mirror and (inside := [n for n in files if n.startswith(name)]):
            entries = [{"type": "file", "path": n, "size": len(files[n]), "oid": commit} for n in inside]
            return 200, {}, json.dumps(entries).encode()
        if is_listing or name not in files:
            return self._error(404, "EntryNotFound", commit)
        return 200, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(files[name]).hexdigest()}, files[name]

    def _error(self, status, code, commit=None):
        if self.is_mirror:
            return 404, {}, b""
        return status, {"X-Error-Code": code, **({"X-Repo-Commit": commit} if commit else {})}, b""

    @contextlib.contextmanager
    def serving(self):
        with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
            server.hub, self.url = self, f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()

    def receive_clients(self, monkeypatch, cache):
        """Send this process's requests here, with `cache` as their cache, no token and no waits."""
        from huggingface_hub import HfApi, constants, file_download

        monkeypatch.setattr(constants, "ENDPOINT", self.url)
        template = self.url + "/{repo_id}/resolve/{revision}/{filename}"
        for module in (constants, file_download):  # Older versions copy it.
            monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", self.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr("huggingface_hub.utils._http.time", _Impatient())
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        addresses = file_download.hf_hub_url("org/model", "file"), HfApi().endpoint
        assert all(address.startswith(self.url) for address in addresses), "requests would pass the stand-in"


class _Impatient:
    def sleep(self, seconds):
        pass

    def __getattr__(self, name):
        return getattr(time, name)


class _Handler(BaseHTTPRequestHandler):
    def reply(self):
        path = unquote(urlsplit(self.path).path)
        self.server.hub.requests.append((self.command, path))
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, body = self.server.hub.answer(self.command, path, sent)
        if status is None:  # The connection drops.
            return
        self.send_response(status)
        for key, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_GET = do_POST = do_PUT = reply

    def log_message(self, *arguments):
        pass
