"""Input that would give a wrong result without a word is refused, or brings a warning."""

import io
import json
import sys
import tarfile
from pathlib import Path

import pytest

import fasttok
import support
from fasttok import analysis
from fasttok._cli import main
from fasttok.errors import InputError


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FASTTOK_TRACEBACK", raising=False)
    Path("in").mkdir()
    Path("in/c.jsonl").write_text('{"id": 1, "text": "a"}\n{"id": 2, "text": "b"}\n')


@pytest.fixture
def run(capfd, monkeypatch):
    def run(command, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return main(command.split()), *capfd.readouterr()

    return run


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
def test_a_tar_archive_is_refused(format, compression, run):
    with tarfile.open("corpus", f"w:{compression}", format=format) as archive:
        archive.add("in")
    status, _, said = run("count corpus -t bytes --on-error skip")
    assert status == 1 and "corpus: this is a tar archive" in said


def test_text_that_resembles_a_tar_header_is_read(run):
    Path("a.txt").write_text(("a" * 148 + "0001234 ").ljust(257) + "ustar" + " " * 300)
    assert run("count a.txt -t bytes --no-special-tokens")[:2] == (0, "562\n")


@pytest.mark.parametrize("output", ["a.npy", "a.bin --format raw"])
def test_the_output_of_an_earlier_job_is_no_input(output, run):
    assert run(f"encode in -t bytes -o in/{output}")[0] == 0
    assert run(f"encode in -t bytes -o in/{output} --overwrite")[0] == 0
    assert "in holds the output of an earlier job" in run("encode in -t bytes -o in/b.npy")[2]
    Path("in/a.rejects.jsonl").write_text('{"line": 1}\n')
    assert "holds the output of an earlier job" in run("count in/*.jsonl -t bytes --on-error skip")[2]
    assert "this is a NumPy array" in run("count in/a.bounds.npy -t bytes")[2]


@pytest.mark.parametrize("command", ["count - -t bytes", "encode - -t bytes -o out.npy --overwrite"])
def test_a_job_without_documents_warns(command, run):
    command += " --input-format jsonl --on-error skip"
    status, _, said = run(command, b'{"body": "a"}\n{"text": null}\n')
    assert status == 0
    assert "warning: every record was skipped (2 in all); the first: there is no field 'text'" in said
    status, _, said = run(command, b"\n")
    assert status == 0 and "warning: the input holds no documents" in said
    assert "skipped in standard input (1 of 2)" in run(command, b'{"text": "a"}\n{"text": null}\n')[2]


def test_conversations_suggest_the_chat_flag(run):
    assert "--chat" in run("count - -t bytes", b'{"messages": []}\n')[2]
    assert "--chat" not in run("count - -t bytes", b'{"body": []}\n')[2]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.csv", 'lang,text\neng,"a\nb"\ndeu,\n', "p.csv, line 4: the translation is empty"),
        ("p.tsv", "lang\ttext\neng\ta\n\tb\n", "p.tsv, line 3: the language is empty"),
        ("p.jsonl", '{"lang": "eng", "text": " "}\n', "p.jsonl, line 1: the translation is empty"),
        ("p/eng.csv", "id,text\n1,a\n2,\n", "eng.csv, line 3: the translation is empty"),
        ("p.csv", "lang,body\neng,a\n", r"'body' \(in translations, the field must be named 'text'\)$"),
    ],
)
def test_a_gap_in_a_table_of_translations(name, content, message):
    Path("p").mkdir()
    Path(name).write_text(content)
    with pytest.raises(InputError, match=message):
        analysis.read_parallel(Path(name).parts[0])


@pytest.mark.parametrize("measure", [analysis.token_stats, analysis.segment_words, analysis.language_costs])
def test_a_measure_names_a_swapped_argument(measure):
    with pytest.raises(TypeError, match=r"first argument, tokenizer, must be .* not str"):
        measure("in/c.jsonl", fasttok.Tokenizer.from_pretrained("bytes"))


def write_pair(n_merges=None, **changes):
    """Write the first 5,000 merges of GPT-2 and their vocabulary, and cut the merges to `n_merges`."""
    model = json.loads(Path(support.hub_file("gpt2")).read_bytes())["model"]
    vocab = {token: id for token, id in model["vocab"].items() if id < 5256}
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in model["merges"][:5000]]
    reserved = {f"<|reserved_{number}|>": 5256 + number for number in range(1000)}
    Path("in/vocab.json").write_text(json.dumps(vocab | reserved | changes))
    Path("in/merges.txt").write_text("\n".join(merges[:n_merges]), encoding="utf-8")


@pytest.mark.parametrize(
    ("n_merges", "status", "message"),
    [(0, 1, "merges.txt: there are no merges"), (4500, 0, "merges.txt may be cut off"), (None, 0, "")],
)
def test_lost_merges(n_merges, status, message, run):
    write_pair(n_merges)
    found, _, said = run("show a --ids -t in")
    assert found == status and (message in said if message else not said)


@pytest.mark.parametrize("name", ["gpt2", "roberta", "smollm2"])
def test_a_published_list_of_merges_is_whole(name, run):
    model = json.loads(Path(support.hub_file(name)).read_bytes())["model"]
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in model["merges"]]
    Path("in/vocab.json").write_text(json.dumps(model["vocab"]))
    Path("in/merges.txt").write_text("\n".join(merges), encoding="utf-8")
    assert run("show a --ids -t in")[::2] == (0, "")


@pytest.mark.parametrize("id", ["0", None])
def test_a_vocabulary_whose_first_id_is_no_number(id, run):
    write_pair(**{"!": id})
    status, _, said = run("show a -t in")
    assert status == 1 and f"vocab.json: token id {id!r} is not a whole number" in said


@pytest.mark.parametrize("lines", [b"100 101\r102\r", b"100 101\r102\n", b"100 101\r\n102"])
def test_every_line_end_parts_ids(lines, run):
    assert run("decode -t bytes", lines)[:2] == (0, "ab\nc\n")


def test_a_return_inside_a_text_is_text(run):
    command = "show --ids --no-special-tokens -t bytes"
    assert run(command, b"a\rb\n")[1] == "100 16 101\n"
    assert run(command, b"a\rb")[1] == "100 16 101\n"


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("encode tok -t in/c.jsonl -o out.npy", 1, "c.jsonl: this is JSON Lines, like a corpus"),
        ("count in -t bytes --chat", 1, "put a chat_template.jinja in its folder"),
        ("decode in/c.jsonl -t bytes", 1, "write `< in/c.jsonl`"),
        ("train in -o out --seed -1", 2, "--seed must be a whole number of at least 0"),
    ],
)
def test_the_remedy_fits_the_command_line(command, status, message, run):
    found, _, said = run(command)
    assert found == status and message in said


def test_a_message_without_content_is_named():
    template = "{% for m in messages %}{% if not m.tool_calls %}{{ '>' + m.content }}{% endif %}{% endfor %}"
    messages = [{"role": "assistant", "tool_calls": [1]}, {"role": "user", "content": None}]
    with pytest.raises(ValueError, match="'content' of message 1 is null or missing"):
        fasttok.Tokenizer.from_pretrained("bytes").apply_chat_template(messages, chat_template=template)
