"""Check an installed fasttok from text to stored ids, with no network and only the core dependencies.

With --reference, the ids are also compared with those of `tokenizers`.
"""

import importlib
import json
import pkgutil
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import fasttok

SYLLABLES = [*"aekmrtTéß12,.   \n", "  ", "'s", "при", "вет", *"世界の😀", "مر", "حبا", "नम", "स्ते"]


def run(*arguments):
    subprocess.run(
        [sys.executable, "-m", "fasttok", *map(str, arguments)], check=True, cwd=arguments[1].parent
    )


def check_model(model, corpus, texts):
    folder, output = corpus.with_name(model), corpus.with_name(f"{model}.npy")
    run("train", corpus, "--model", model, "--vocab-size", 400, "-o", folder)
    run("encode", corpus, "-t", folder, "-o", output)
    run("verify", output)
    tokenizer = fasttok.Tokenizer.from_pretrained(folder)
    rows = [tokenizer.encode(text) for text in texts]
    stored = fasttok.open_corpus(output)
    assert [stored[row].tolist() for row in range(len(stored))] == rows, model
    if model == "bpe":
        assert list(map(tokenizer.decode, rows)) == texts
    if "--reference" in sys.argv:
        reference = importlib.import_module("tokenizers").Tokenizer.from_file(str(folder / "tokenizer.json"))
        assert [encoding.ids for encoding in reference.encode_batch(texts)] == rows, model


def main():
    for module in pkgutil.walk_packages(fasttok.__path__, "fasttok."):
        if module.name.startswith("fasttok._core."):
            importlib.import_module(module.name)
    for name in (
        "py.typed",
        "_core/common/buffer.pyi",
        "analysis/_report/page.jinja",
        "analysis/_report/page.css",
    ):
        assert (Path(fasttok.__file__).parent / name).exists(), f"{name} is not installed"
    rng = random.Random(0)
    texts = ["".join(rng.choices(SYLLABLES, k=rng.randint(1, 300))) for _ in range(300)]
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(scratch, "corpus.jsonl")
        corpus.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        for model in ("bpe", "wordpiece", "unigram", "morfessor"):
            check_model(model, corpus, texts)
    print("fasttok works from", Path(fasttok.__file__).parent)


if __name__ == "__main__":
    main()
