"""What the fuzzers found. Some of these fail only under `.ci/sanitize`."""

from fasttok import Tokenizer, models


def test_offsets_of_a_text_whose_every_character_is_dropped():
    encoding = Tokenizer(models.BPE({"a": 0}, [])).encode_detailed("z")
    assert (encoding.ids, encoding.offsets) == ([], [])
