"""`as_transformers()` gives each library what a `transformers` tokenizer gives it."""

import functools
import re

import pytest

import support
from fasttok import Tokenizer
from support.transformers_twins import ours, theirs, transformers

TEXT = "The café opens at 9. Nobody comes before noon!\n\nThe owner reads, and the cat sleeps. 下雨了。\n" * 6
PATTERN = " ?(yes|né), [0-9]{2}"


def both(name):
    return ours(name).as_transformers(), theirs(name)


@functools.cache
def tiny_model(name):
    torch = support.require("torch")
    torch.manual_seed(0)
    eos, sizes = theirs(name).eos_token_id, {"n_embd": 8, "n_layer": 1, "n_head": 1, "n_positions": 64}
    config = transformers().GPT2Config(
        vocab_size=len(ours(name)), bos_token_id=eos, eos_token_id=eos, **sizes
    )
    return transformers().GPT2LMHeadModel(config).eval()


@pytest.mark.parametrize("name", ["gpt2", "t5"])
def test_xgrammar_reads_the_same_vocabulary(name):
    xgrammar = support.require("xgrammar")
    got, expected = map(xgrammar.TokenizerInfo.from_huggingface, both(name))
    assert (got.dump_metadata(), got.decoded_vocab) == (expected.dump_metadata(), expected.decoded_vocab)


def test_llguidance_allows_the_same_tokens():
    llguidance, from_tokenizer = (
        support.require("llguidance"),
        support.require("llguidance.hf").from_tokenizer,
    )
    grammar = llguidance.LLMatcher.grammar_from_regex(PATTERN)
    got, expected = (
        llguidance.LLMatcher(from_tokenizer(tok, slices=[]), grammar).compute_bitmask()
        for tok in both("gpt2")
    )
    assert got == expected
    assert any(got)


@pytest.mark.parametrize(
    "backend", ["llguidance", "xgrammar", pytest.param("outlines_core", marks=pytest.mark.slow)]
)
def test_outlines_generates_text_that_matches(backend, monkeypatch, tmp_path):
    monkeypatch.setenv("OUTLINES_CACHE_DIR", str(tmp_path))
    outlines = support.require("outlines")
    support.require(backend)
    with support.require("torch").compiler.set_stance("force_eager"):
        model = outlines.from_transformers(tiny_model("gpt2"), ours("gpt2").as_transformers())
        answers = model.batch(
            ["Well?", "And then?"], outlines.types.Regex(PATTERN), backend=backend, max_new_tokens=12
        )
    assert [bool(re.fullmatch(PATTERN, answer)) for answer in answers] == [True, True]


def test_the_evaluation_harness_scores_and_generates_the_same():
    harness, instance = support.require("lm_eval.models.huggingface"), support.require("lm_eval.api.instance")

    def run(tok, kind, *requests):
        model = harness.HFLM(tiny_model("gpt2"), tokenizer=tok, batch_size=2, device="cpu")
        return getattr(model, kind)(
            [instance.Instance(kind, {}, one, 0) for one in requests], disable_tqdm=True
        )

    until = {"until": ["\n"], "max_gen_toks": 3}
    view, reference = (
        ours("gpt2").as_transformers(),
        transformers().AutoTokenizer.from_pretrained(theirs("gpt2").name_or_path),
    )
    for call in [
        ("loglikelihood", ("The café", " opens"), ("", "Nobody")),
        ("loglikelihood_rolling", (TEXT,)),
        ("generate_until", ("The café", until), ("Nobody comes before", until)),
    ]:
        assert run(view, *call) == run(reference, *call)


@pytest.mark.parametrize("name", ["gpt2", "bert"])
def test_langchain_splits_the_same(name):
    make = support.require(
        "langchain_text_splitters"
    ).RecursiveCharacterTextSplitter.from_huggingface_tokenizer
    got, expected = (make(tok, chunk_size=16, chunk_overlap=4).split_text(TEXT) for tok in both(name))
    assert got == expected
    assert len(got) > 6


@pytest.mark.parametrize("name", ["gpt2", "bert"])
@pytest.mark.parametrize("kind", ["TokenChunker", "SentenceChunker", "RecursiveChunker"])
def test_chonkie_chunks_the_same(name, kind):
    make = getattr(support.require("chonkie"), kind)
    got, expected = (
        [(c.text, c.token_count) for c in make(tok, chunk_size=16).chunk(TEXT)] for tok in both(name)
    )
    assert got == expected
    assert len(got) > 6


def test_the_view_answers_for_what_the_fast_class_defines():
    view = Tokenizer.from_pretrained("bytes").as_transformers()
    view.add_tokens("<x>")
    view.add_eos_token = False
    assert view.added_tokens_encoder["<x>"] == view.vocab["<x>"] == view.backend_tokenizer.token_to_id("<x>")
    assert (view.encode("a"), view.count_tokens("a"), view.add_eos_token) == ([100], 1, False)
    assert (view.model, view.decoder) == (view.fasttok.model, view.fasttok.decoder)
    assert type(view).from_pretrained("chars").tokenize("é") == Tokenizer.from_pretrained("chars").tokenize(
        "é"
    )
