"""The tokenizers without a file, against their classes in `transformers`."""

import functools
import random

import pytest
import tokenizers

from fasttok import Tokenizer
from support import every_character, hard_text, require

CLASSES = {"bytes": "ByT5Tokenizer", "chars": "CanineTokenizer"}
SPECIAL = {
    "bytes": ["<pad>", "<unk>", "<extra_id_0>", "<extra_id_124>", "</s>."],
    "chars": [*"\ue000\ue001\ue002\ue003"],
}
builtin = functools.cache(Tokenizer.from_pretrained)


@pytest.mark.parametrize("name", CLASSES)
def test_ids_and_special_tokens_are_those_of_transformers(name):
    ours, theirs, rng = builtin(name), getattr(require("transformers"), CLASSES[name])(), random.Random(0)
    assert len(ours) == {"bytes": 384, "chars": 0x110000}[name]
    for role in ["pad", "eos", "bos", "unk", "cls", "sep", "mask"]:
        assert getattr(ours, f"{role}_token_id") == getattr(theirs, f"{role}_token_id")
    for _ in range(300):
        # Python takes 1C to 1F for whitespace beside a special token; `tokenizers` and we do not.
        text, pair = (hard_text(rng, extra=SPECIAL[name]).replace("\x1c", "") + end for end in ("", "b"))
        assert ours.encode(text) == theirs.encode(text)
        assert dict(ours(text, pair)) == dict(theirs(text, pair))


@pytest.mark.parametrize("name", CLASSES)
def test_decoding_gives_the_text_back(name):
    text = "".join(every_character()[::97])
    ids = builtin(name).encode(text, add_special_tokens=False)
    assert ids == ([byte + 3 for byte in text.encode()] if name == "bytes" else list(map(ord, text)))
    assert builtin(name).decode(ids) == text


def test_bytes_saves_as_a_file_for_tokenizers(tmp_path):
    builtin("bytes").save(tmp_path / "tokenizer.json")
    saved = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert saved.encode("é<extra_id_1>").ids == builtin("bytes").encode("é<extra_id_1>") == [198, 172, 260, 1]
