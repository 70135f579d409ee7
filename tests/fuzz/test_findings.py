"""What the fuzzers found. Some of these fail only under `.ci/sanitize`."""

import tracemalloc

from fasttok import Tokenizer, models, processors


def test_offsets_of_a_text_whose_every_character_is_dropped():
    encoding = Tokenizer(models.BPE({"a": 0}, [])).encode_detailed("z")
    assert (encoding.ids, encoding.offsets) == ([], [])


def test_a_huge_id_in_a_template_costs_no_memory():
    tok = Tokenizer(models.WordLevel({"a": 0}, "a"))
    tok.post_processor = processors.TemplateProcessing("$A end", special_tokens=[("end", 2**24)])
    tracemalloc.start()
    try:
        assert tok.encode("a") == [0, 2**24]
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()
