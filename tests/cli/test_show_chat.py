import io
import json
import sys

import pytest

from fasttok._cli import main
from support.chat import PICKY, said, tokenizer_for

GOOD = {"messages": [said("user", "Q\x1b[2J"), said("assistant", "A")]}
PAIR = {"prompt": "Q", "chosen": "A", "rejected": "B"}


@pytest.fixture
def show(tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FASTTOK_TRACEBACK", raising=False)
    tokenizer_for(PICKY).save_pretrained("tok")

    def show(records, *arguments):
        lines = "".join(json.dumps(record) + "\n" for record in records)
        (tmp_path / "in.jsonl").write_text(lines)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
        return main(["show", "--chat", "-t", "./tok", *arguments]), *capfd.readouterr()

    return show


@pytest.mark.parametrize("source", [["in.jsonl"], [], [json.dumps(GOOD)]])
def test_what_is_learned_is_in_brackets_and_text_stays_text(show, source):
    status, shown, _ = show([GOOD], *source)
    assert status == 0 and "27 tokens, 2 learned" in shown and "read as messages" in shown
    assert "<|start|>user:Q\\x1b[2J<|end|>\n<|start|>assistant:⟦A<|end|>⟧\n" in shown


def test_a_pairs_answers_have_a_colour_each(show):
    shown = show([PAIR], "in.jsonl", "--color", "always")[1]
    assert "assistant:\x1b[30;48;5;157mA<|end|>↵" in shown and "\x1b[30;48;5;217mB<|end|>↵" in shown


def test_ten_records_are_shown_with_the_flags_of_a_job(show):
    assert show([GOOD] * 12, "in.jsonl", "--train-on", "all")[1].count("⟦<|start|>user") == 10
    shown = show([GOOD] * 12, "in.jsonl", "-n", "3", "--seq-len", "9", "--too-long", "drop")[1]
    assert shown.count("too long, and dropped") == 3


def test_a_bad_record_is_named_among_the_good_ones(show):
    status, shown, errors = show([GOOD, {"text": "Q"}, GOOD], "in.jsonl")
    assert status == 1 and shown.count("⟦") == 2 and "in.jsonl, line 2: there is no field" in errors
