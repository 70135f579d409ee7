"""Each command answers an ordinary mistake with one line and a non-zero exit status."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import fasttok
from fasttok._cli import COMMANDS, main

USES = {
    "encode": "encode {input} -t {tokenizer} -o {output}.npy",
    "mix": "mix {stored} -o {output}.npy",
    "decode": "decode {stored} -t {tokenizer}",
    "count": "count {input} -t {tokenizer}",
    "show": "show a -t {tokenizer}",
    "stats": "stats {stored} -t {tokenizer} --html {output}",
    "verify": "verify {stored} -t {tokenizer}",
    "train": "train {input} --vocab-size 258 -o {output}",
    "extend": "extend {input} -t {tokenizer} --add 1 -o {output}",
    "prune": "prune {input} -t {tokenizer} -o {output}",
    "convert": "convert {tokenizer} -o {output}.json",
    "check": "check {tokenizer}",
    "report": "report {input} -t {tokenizer} --json {output}.json",
}
RIGHT = {"input": "in.txt", "stored": "ids.npy", "tokenizer": "tok", "output": "new"}
MISTAKES = [
    ("input", "none.txt", "none.txt: No such file"),
    ("input", "in.parquet", "pip install pyarrow"),
    ("input", "null.jsonl", "null.jsonl, line 2: the field 'text' is null"),
    ("stored", "none.npy", "none.npy: No such file"),
    ("tokenizer", "./none", "./none: no such file"),
    ("output", "in.txt/new", "in.txt"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mistakes")
    (folder / "in.txt").write_text("low lower lowest\n" * 5)
    (folder / "in.parquet").write_bytes(b"PAR1....PAR1")
    (folder / "null.jsonl").write_text('{"text": "a"}\n{"text": null}\n')
    tok = fasttok.train(folder / "in.txt", vocab_size=258, output=folder / "tok")
    fasttok.encode_corpus(tok, folder / "in.txt", folder / "ids.npy")
    return folder


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.delenv("FASTTOK_TRACEBACK", raising=False)


def one_line_from(command, **options):
    command = [sys.executable, "-m", "fasttok", *command.split()]
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True, **options)
    assert result.returncode != 0 and len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_missing_files_missing_packages_nulls_and_unwritable_outputs(command, monkeypatch, capfd):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    for slot, value, message in MISTAKES:
        if f"{{{slot}}}" in USES[command]:
            assert main(USES[command].format(**{**RIGHT, slot: value}).split()) == 1
            (line,) = capfd.readouterr().err.splitlines()
            assert message in line and ".partial" not in line


@pytest.mark.parametrize("command", [command for command in USES if "{output}" in USES[command]])
def test_a_missing_output_folder_is_made(command, tmp_path):
    output = tmp_path / "not" / "yet" / "new"
    assert main([word.format(**{**RIGHT, "output": output}) for word in USES[command].split()]) == 0
    assert list(output.parent.glob("new*"))


@pytest.mark.parametrize("id", [258, -1, 10**30])
def test_an_id_out_of_range(id):
    line = one_line_from("decode -t tok", input=f"1\n{id}\n", stdout=subprocess.DEVNULL)
    assert f"line 2: id {id} " in line and "errors=" not in line


@pytest.mark.skipif(os.name == "nt", reason="Windows reports a closed pipe as an invalid argument")
@pytest.mark.parametrize("command", ["count", "decode"])
def test_a_closed_pipe(command):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        assert "pipe was closed" in one_line_from(USES[command].format(**RIGHT), stdout=pipe)


class GatedHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        if "broken" in self.path:
            self.send_response(500)
        else:
            self.send_response(403)
            self.send_header("X-Error-Code", "GatedRepo")
        self.end_headers()

    def log_message(self, *arguments):
        pass


def test_a_gated_model_a_broken_hub_and_no_network(tmp_path):
    env = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    with HTTPServer(("127.0.0.1", 0), GatedHub) as server:
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        env |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            line = one_line_from("show a -t org/model", env=env)
            assert "org/model: this model is gated" in line and "HF_TOKEN" in line
            assert "500" in one_line_from("show a -t org/broken", env=env)
        finally:
            server.shutdown()
    assert "could not be reached" in one_line_from("show a -t org/model", env=env)


def test_none_in_a_batch_is_named_by_its_index():
    tok = fasttok.Tokenizer.from_pretrained("tok")
    for call in (tok, tok.encode_batch, tok.count_tokens):
        with pytest.raises(TypeError, match="text 1 of the batch is NoneType"):
            call(["a", None])
    with pytest.raises(TypeError, match="second text of row 1 is NoneType"):
        tok(["a", "b"], ["c", None])
    with pytest.raises(TypeError, match=r"row 1 of the batch: .*NoneType"):
        tok.batch_decode([[1], None])
    with pytest.raises(ValueError, match="row 1 of the batch: id 99999 "):
        tok.batch_decode([[1], [2, 99999]])
