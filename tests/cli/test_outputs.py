"""What each writer does with a link, a pipe or a stranger's file in its output's place."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import fasttok
import support
from fasttok._cli import main

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs named pipes and symbolic links")

ONE_FILE = ["convert tok -o out.json", "report in.txt -t tok --json out.json"]
TRAIN = "train in.txt --vocab-size 258 -o out"
ENCODE = "encode in.txt -t tok -o out.npy"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FASTTOK_TRACEBACK", raising=False)
    Path("in.txt").write_text("low lower lowest\n" * 5)
    fasttok.train("in.txt", vocab_size=258, output="tok")


def link(name):
    target = Path("elsewhere", Path(name).name).absolute()
    for path in (target, Path(name)):
        path.parent.mkdir(exist_ok=True)
    target.touch()
    os.symlink(target, name)
    return target


@pytest.mark.parametrize("command", [f"{ONE_FILE[0]} --overwrite", ONE_FILE[1]])
def test_one_file_goes_through_a_link(command):
    target = link("out.json")
    assert main(command.split()) == 0
    assert os.path.islink("out.json") and target.stat().st_size > 0
    assert os.listdir("elsewhere") == [target.name]


@pytest.mark.parametrize(
    ("command", "name"), [(TRAIN, "out/tokenizer.json"), (ENCODE, "out.npy"), (ENCODE, "out.meta.json")]
)
def test_an_output_of_several_files_leaves_what_a_link_led_to(command, name):
    target = link(name)
    assert main([*command.split(), "--overwrite"]) == 0
    assert not os.path.islink(name) and os.path.getsize(name) > 0 and target.stat().st_size == 0


@pytest.mark.parametrize("command", ONE_FILE)
def test_one_file_goes_through_a_pipe(command):
    os.mkfifo("out.json")
    with subprocess.Popen(["cat", "out.json"], stdout=subprocess.PIPE) as reader:
        try:
            assert main(command.split()) == 0
            assert "version" in json.loads(reader.communicate(timeout=10)[0])
        finally:
            reader.kill()
    assert Path("out.json").is_fifo()


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (TRAIN, "out"),
        (TRAIN, "out/tokenizer.json"),
        (ENCODE, "out.npy"),
        (ENCODE, "out.bounds.npy"),
        (ENCODE.removesuffix(".npy"), "out"),
    ],
)
def test_an_output_of_several_files_refuses_a_pipe(command, name, capfd):
    Path(name).parent.mkdir(exist_ok=True)
    os.mkfifo(name)
    before = sorted(Path().rglob("*"))
    assert main([*command.split(), "--overwrite"]) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert f"{name}: this is a pipe" in line
    assert sorted(Path().rglob("*")) == before and Path(name).is_fifo()


def test_save_pretrained_replaces_links_and_refuses_pipes():
    tok, target = fasttok.Tokenizer.from_pretrained("tok"), link("out/tokenizer.json")
    os.mkfifo("out/tokenizer_config.json")
    with pytest.raises(OSError, match="this is a pipe"):
        tok.save_pretrained("out")
    assert os.path.islink("out/tokenizer.json")
    os.unlink("out/tokenizer_config.json")
    tok.save_pretrained("out")
    assert len(fasttok.Tokenizer.from_pretrained("out")) == 258 and target.stat().st_size == 0


def test_a_failed_write_names_the_folder_that_was_given():
    command = ["sh", "-c", f'ulimit -f 2; exec "$0" -B -m fasttok {TRAIN}', sys.executable]
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True)
    assert result.stderr == f"fasttok: out: {os.strerror(errno.EFBIG)}\n"


def test_a_page_replaces_only_an_earlier_report(capfd):
    support.require("matplotlib")
    command = ["report", "in.txt", "-t", "tok", "-o", "page.txt"]
    Path("page.txt").write_text("<!DOCTYPE html><title>Notes</title>")
    assert main(command) == 2
    assert "page.txt, which is not a report" in capfd.readouterr().err
    assert "Notes" in Path("page.txt").read_text()
    os.unlink("page.txt")
    assert main(command) == 0 and main(command) == 0
