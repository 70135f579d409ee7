import io
import json
import os
import signal
import subprocess
import sys

import pytest

import support
from fasttok._cli import main
from support.corpus import documents, expected_ids, flat, write_jsonl

TEXTS = documents(40)


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run a command in a folder with in.jsonl; GPT2 and BERT stand for those tokenizers."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FASTTOK_TRACEBACK", raising=False)
    write_jsonl(tmp_path / "in.jsonl", TEXTS)

    def run(command, *more, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        words = [
            str(support.tokenizer_path(word.lower())) if word in ("GPT2", "BERT") else word
            for word in command.split()
        ]
        return main([*words, *more]), *capfd.readouterr()

    return run


def test_encode_count_verify_and_decode_agree(run):
    n_tokens = len(flat(expected_ids("gpt2", TEXTS))) + 40
    status, out, err = run("encode in.jsonl -t GPT2 -o out.npy --eos")
    assert (status, out) == (0, "")
    assert f"40 documents, {n_tokens:,} tokens" in err and "MB/s" in err and "<|endoftext|>" in err
    assert run("count in.jsonl -t GPT2 --eos")[:2] == (0, f"{n_tokens}\n")
    assert run("verify out.npy -t GPT2")[0] == 0
    out = run("decode out.npy -t GPT2 --jsonl --skip-special-tokens --documents 3:")[1]
    assert [json.loads(line)["text"] for line in out.split("\n")[:-1]] == TEXTS[3:]


def test_verify_finds_a_flipped_bit_a_cut_and_a_missing_file(run, tmp_path):
    run("encode in.jsonl -t GPT2 -o out.npy --shard-tokens 300")
    data = (tmp_path / "out.00000.npy").read_bytes()
    (tmp_path / "out.00000.npy").write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    os.truncate(tmp_path / "out.00001.npy", 200)
    (tmp_path / "out.bounds.npy").unlink()
    status, _, err = run("verify out.npy")
    assert status == 1 and len(err.splitlines()) == 3
    assert "00000.npy has the wrong checksum" in err and "has 200 bytes" in err and "is missing" in err


@pytest.mark.parametrize(("form", "first"), [("--ids", "15496 995"), ("--pieces", "Hello Ġworld")])
def test_show_and_decode_work_line_by_line(run, form, first):
    out = run(f"show -t GPT2 {form}", stdin="\ufeffHello world\r\n\n你好".encode())[1]
    assert out.split("\n")[:2] == [first, ""]
    assert (
        run(f"decode -t GPT2 {form.replace('--ids', '')}", stdin=out.encode())[1] == "Hello world\n\n你好\n"
    )


def test_show_colours_tokens_and_spells_out_controls(run):
    assert run("show -t GPT2", "Hello world\x1b\n")[1] == "Hello| world|\\x1b|\\n\n"
    assert run("show -t GPT2 --color always", "Hello world")[1].count("\x1b[0m") == 2


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("encode none.jsonl -t GPT2 -o x.npy", 1, "none.jsonl: No such file"),
        ("encode in.jsonl -t ./none.json -o x.npy", 1, "none.json"),
        ("encode in.jsonl -t GPT2 -o in.jsonl/x.npy", 1, "in.jsonl/x.npy: Not a directory"),
        ("encode in.jsonl -t GPT2 -o .", 1, "is a folder"),
        ("encode in.jsonl -t GPT2 -o out.npy", 1, "--overwrite"),
        (
            "encode in.jsonl -t GPT2 -o x.npy --field body",
            1,
            "line 1: there is no field 'body'; the fields are 'id', 'text'",
        ),
        ("encode - -t GPT2 -o x.npy --resume", 1, "standard input cannot be read twice"),
        ("encode in.jsonl -t GPT2 -o x.npy --input-format parquet", 1, "pip install pyarrow"),
        ("encode in.jsonl -t GPT2 -o x.bin", 2, "--format"),
        ("encode in.jsonl -t GPT2 -o x.npy --threads 0", 2, "at least 1"),
        ("encode in.jsonl -t GPT2 -o x.npy --rank 1", 2, "go together"),
        ("encode in.jsonl", 2, "required"),
        ("frobnicate", 2, "invalid choice"),
        ("decode -t GPT2", 1, "standard input, line 2: "),
        ("decode out.npy -t BERT", 1, "another tokenizer"),
        ("decode out.npy -t GPT2 --documents 40", 1, "out of range"),
        ("verify in.jsonl", 1, "not the output of a finished job"),
    ],
)
def test_ordinary_mistakes_get_one_line(run, monkeypatch, command, status, message):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    run("encode in.jsonl -t GPT2 -o out.npy")
    found, _, err = run(command, stdin=b"1 2\n999999\n")
    assert found == status and message in err and len(err.splitlines()) == 1


def start(*arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-m", "fasttok", *arguments, "-t", "bytes"], **pipes)


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar(run, monkeypatch):
    screen, terminal = os.openpty()
    with (
        open(screen, "rb", buffering=0) as shown,
        open(terminal, "w") as stderr,
        monkeypatch.context() as patch,
    ):
        patch.setattr(sys, "stderr", stderr)
        assert run("encode in.jsonl -t GPT2 -o out.npy")[0] == 0
        assert b"encoding:" in shown.read(1 << 16)


def test_a_closed_pipe_gives_no_traceback():
    with start("show", "--ids") as process:
        process.stdout.close()
        _, err = process.communicate(b"text\n")
    assert process.returncode != 0 and len(err.splitlines()) == 1


@pytest.mark.skipif(os.name == "nt", reason="needs SIGINT")
def test_ctrl_c_stops_a_job_and_leaves_nothing(tmp_path):
    # A shell ignores the signal in its background jobs, and a child would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = start("encode", "-", "--split", "line", "--threads", "2", "-o", tmp_path / "out.npy")
    signal.signal(signal.SIGINT, before)
    with process:
        process.stdin.write(b"a line of text\n" * 100_000)  # more than a pipe holds, so the job is reading
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert process.stderr.read() == b"fasttok: interrupted\n"
    assert not list(tmp_path.iterdir())


def test_one_of_a_kind_is_not_a_plural(run, tmp_path):
    (tmp_path / "a.txt").write_text("a")
    for command, start in [
        ("encode a.txt -t bytes --no-special-tokens -o a.npy", "1 document, 1 token, "),
        ("count a.txt -t bytes", "1 document, 2 tokens, "),
        ("verify a.npy", "ok: 2 files, 1 document, 1 token\n"),
        ("show a -t bytes --no-special-tokens", "1 token, 1 character\n"),
        ("extend in.jsonl -t bytes --add 1 -o more", "added 1 token, "),
    ]:
        status, _, summary = run(command)
        assert status == 0 and summary.startswith(start), summary
