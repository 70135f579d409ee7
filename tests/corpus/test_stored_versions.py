"""Outputs as each format version stored them. Every later release must open them: never regenerate one."""

from pathlib import Path

import fasttok
from fasttok._cli import main

HERE = Path(__file__).parent


def test_version_1_still_opens_and_verifies():
    path, tok = HERE / "version_1" / "out.npy", fasttok.Tokenizer.from_pretrained("bytes")
    texts = [tok.decode(ids) for ids in fasttok.open_corpus(path)]
    assert texts == ["longer than a row", "héllo", "", "one", "two"]
    assert main(["verify", str(path), "-t", "bytes"]) == 0
