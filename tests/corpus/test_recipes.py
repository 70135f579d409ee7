"""The trainers' recipes of docs/reference/stored-files.md, on an output with every kind of side file."""

import json
import os
import re
import subprocess

import pytest

import fasttok
import support
from fasttok._cli import main

PAGE = (support.ROOT / "docs" / "reference" / "stored-files.md").read_text(encoding="utf-8")
RECIPES = {
    row[0]: row[1:] for row in re.findall(r"^\| ([^|`]+) \| `(-o [^`]+)` \| `(.+)` \| `(.+)` \|$", PAGE, re.M)
}
pytestmark = pytest.mark.filterwarnings("ignore:over 1%")


def shards_of(trainer, tmp_path, monkeypatch):
    """Run a recipe, and return the names of each split's shards."""
    monkeypatch.chdir(tmp_path)
    tok = fasttok.Tokenizer.from_pretrained("bytes")
    tok.chat_template = "{% for m in messages %}<{{ m.role }}>{{ m.content }}</s>{% endfor %}"
    tok.save_pretrained("tok")
    turns = [[{"role": "user", "content": str(n)}, {"role": "assistant", "content": "a"}] for n in range(60)]
    (tmp_path / "in.jsonl").write_text(
        "broken\n" + "".join(json.dumps({"messages": one}) + "\n" for one in turns)
    )
    flags = re.sub(r"1e\d", "300", RECIPES[trainer][0])
    extras = "--chat --val-fraction 0.3 --on-error skip --keep messages"
    assert main(f"encode in.jsonl -t tok {flags} {extras}".split()) == 0
    splits = fasttok.open_corpus(".").manifest["splits"]
    return [[shard["ids"] for shard in splits[name]["shards"]] for name in ("train", "val")]


@pytest.mark.parametrize(
    "trainer", ["nanoGPT", "build-nanogpt", "llm.c, modded-nanogpt", "OLMo", "Megatron", "nanotron"]
)
def test_a_recipes_globs_catch_its_shards_and_nothing_else(trainer, tmp_path, monkeypatch):
    expected = shards_of(trainer, tmp_path, monkeypatch)
    assert [sorted(path.name for path in tmp_path.glob(glob)) for glob in RECIPES[trainer][1:]] == expected


@pytest.mark.skipif(os.name == "nt", reason="the recipe is for a POSIX shell")
@pytest.mark.parametrize(("trainer", "its_glob"), [("build-nanogpt", "*train*"), ("nanotron", "*.ds")])
def test_a_folder_of_links_holds_only_the_training_shards(trainer, its_glob, tmp_path, monkeypatch):
    train, _ = shards_of(trainer, tmp_path, monkeypatch)
    subprocess.run(["sh", "-c", re.search(rf"^mkdir.*# {trainer}$", PAGE, re.M)[0]], check=True)
    assert sorted(path.resolve().name for path in (tmp_path / "shards").glob(its_glob)) == train
