"""The shortcuts to offsets give what the plain tracer and a batch give."""

import random

import numpy as np
import pytest

import support
from fasttok import AddedToken, Tokenizer, models, pre_tokenizers, processors
from fasttok._compile.step import compile_steps
from fasttok._core.run.slices import Slices
from fasttok._core.run.tracer import Ruler, Tracer
from fasttok._model_inputs import single

MEASURED = ["gpt2", "roberta", "llama3", "qwen2.5", "deepseek-v3", "llama2", "t5"]


def texts_for(tok, n_texts=150):
    rng = random.Random(0)
    return [support.hard_text(rng, extra=list(tok.get_added_vocab())[:5]) for _ in range(n_texts)]


def as_lists(trace):
    return [values.tolist() for values in trace[:4]], trace[4]


def check_against_plain_tracer(tok, texts):
    pipeline = tok._pipeline
    assert pipeline._tracer.ruler
    plain = Tracer(compile_steps(pipeline.steps), pipeline.segmenter)
    for splits in (False, True):
        expected = plain.trace_slices(Slices.from_strings(texts), 0, len(texts), splits, 0, 0)
        assert as_lists(pipeline.trace_rows(texts, split_special=splits)) == as_lists(expected)
        assert [pipeline.trace(text, splits) for text in texts] == [
            plain.trace(text, splits) for text in texts
        ]


@pytest.mark.parametrize("name", MEASURED)
def test_lengths_give_the_offsets_that_the_model_gives(name):
    tok = support.load(name)
    check_against_plain_tracer(tok, texts_for(tok) + support.corpus_sample("multi", 50_000))


@pytest.mark.parametrize("splitter", [None, pre_tokenizers.ByteLevel(), pre_tokenizers.Whitespace()])
@pytest.mark.parametrize("options", [{}, {"unk_token": "<u>"}, {"unk_token": "<u>", "byte_fallback": True}])
def test_a_text_with_dropped_or_unknown_characters_is_traced_the_plain_way(splitter, options):
    tokens = ["a", "b", "ab", "Ġ", "<u>", "<0xC3>", "<0xA9>", "<0x83>", "<", "u", "<u"]
    model = models.BPE({token: id for id, token in enumerate(tokens)}, [("a", "b"), ("<", "u")], **options)
    tok, rng = Tokenizer(model, pre_tokenizer=splitter), random.Random(0)
    tok.add_tokens([AddedToken("b<", lstrip=True)])
    check_against_plain_tracer(
        tok, ["".join(rng.choices("aab é<u>x", k=rng.randrange(9))) for _ in range(300)]
    )


def test_the_ruler_is_what_answers_for_ids_that_fit():
    pipeline = support.load("gpt2")._pipeline
    tracer = Tracer(compile_steps([]), pipeline.segmenter, Ruler(compile_steps([]), None, np.array([1, 2])))
    assert tracer.trace("abc", False, [1, 0])[:2] == ([1, 0], [(0, 2), (2, 3)])
    for misfit in ([], [1], [1, 1], [1, 0, 0], [1, 7]):
        assert tracer.trace("abc", False, misfit)[0] == pipeline.encode("abc", False)


KEYWORDS = [
    {},
    {"add_special_tokens": False},
    {"split_special_tokens": True},
    {"truncation": True, "max_length": 5},
    {"truncation": "only_first", "max_length": 4, "truncation_side": "left"},
    {"truncation": "only_second", "max_length": 30},
    {"padding": "max_length", "max_length": 24, "padding_side": "left"},
    {"padding": True, "pad_to_multiple_of": 8},
]
OUTPUTS = {
    f"return_{name}": True for name in ("offsets_mapping", "special_tokens_mask", "token_type_ids", "length")
}


def answers(tok, example, keywords):
    try:
        plain, arrays = (
            tok(*example, **keywords),
            tok(*example, **keywords, return_length=True, return_tensors="np"),
        )
        return (
            tok.encode_detailed(*example, **keywords),
            tok.tokenize(*example, **keywords),
            tok.encode(*example, **keywords),
            (list(plain.items()), plain.encodings),
            list(tok(*example, **keywords, **OUTPUTS).items()),
            [(name, array.dtype, array.shape, array.tolist()) for name, array in arrays.items()],
        )
    except ValueError as error:
        return str(error)


@pytest.mark.parametrize("name", ["gpt2", "roberta", "bert", "t5", "llama2", "nested"])
def test_one_example_gets_what_a_batch_would_give_it(name, monkeypatch):
    tok = Tokenizer._from_spec(support.load(name.replace("nested", "gpt2"))._spec)
    if name == "nested":
        template = processors.TemplateProcessing("$A:1 x:2", "x $B:3 $A", special_tokens=[("x", 87)])
        tok.post_processor = processors.Sequence([processors.ByteLevel(), template, processors.ByteLevel()])
    texts, tok.pad_token_id = ["", "é long " * 400, *texts_for(tok, 5)], 0
    examples = [*zip(texts), *zip(texts, reversed(texts), strict=True)]
    cases = [(example, keywords) for example in examples for keywords in KEYWORDS]
    cases += [
        ((text.split(" "),), {**keywords, "is_split_into_words": True})
        for text in texts
        for keywords in KEYWORDS
    ]
    found = [answers(tok, *case) for case in cases]
    assert sum(isinstance(answer, tuple) for answer in found) > len(found) // 2
    monkeypatch.setattr(single.Single, "example", lambda *_: None)
    assert found == [answers(tok, *case) for case in cases]
