import itertools
import random

import pytest

import support
from fasttok import Regex
from fasttok import pre_tokenizers as pre
from fasttok._compile.patterns.dfa import classes_of
from fasttok._compile.splits import compile_marker, table_marker
from fasttok._compile.step import compile_steps
from support.splitting import BEHAVIORS, GPT2, LLAMA3, REAL, isolating, random_pattern, small_text

pytestmark = pytest.mark.filterwarnings("ignore::fasttok.errors.SlowPatternWarning")

KERNELS = {
    "gpt2": "Gpt2Marker", "r50k": "Gpt2Marker", "llama3": "Llama3Marker", "qwen": "Llama3Marker",
    "cl100k": "Llama3Marker", "deepseek": "DeepSeekMarker", "tekken": "O200kMarker", "o200k": "O200kMarker",
    "qwen3.5": "Llama3Marker", "smollm2": "TableMarker",
}  # fmt: skip
PORTABLE = ("deepseek", "smollm2")  # between them, they use every vector routine
# One character of each class that some family tells apart.
ALPHABET = [*"sSſrelxXǅʰé  \n\r\t\u3000''!/—1½\x01\u0301世゠\u3040\u3099𠀀😀", "'s", "'re", "'ll", "'VE"]


def texts_across_blocks(rng, n_texts):
    for _ in range(n_texts):
        pool = rng.sample(ALPHABET, rng.randint(2, 12))
        lengths = rng.choice([[1], [1, 1, 1, 2, 3, 5], [1, 1, 2, 31, 64, 130]])
        yield "".join(
            rng.choice(pool) * rng.choice(lengths) for _ in range(rng.choice([3, 40, 64, 128, 300]))
        )


def assert_marks_like_stages(marker, steps, texts):
    stages = compile_steps(steps)
    for text in texts:
        assert marker.split(text) == [word for word, _ in stages.apply(text, False)], (steps, text)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.portable] * (name in PORTABLE)) for name in REAL]
)
@pytest.mark.parametrize("n_texts", [250, pytest.param(5000, marks=pytest.mark.slow)])
def test_published_patterns_get_their_kernel_and_the_words_of_the_stages(name, n_texts):
    steps = REAL[name]._steps()
    marker, n_steps = compile_marker(steps)
    assert (type(marker).__name__, n_steps) == (KERNELS[name], len(steps))
    rng = random.Random(n_texts)
    texts = [*texts_across_blocks(rng, n_texts), *(support.hard_text(rng, 80) for _ in range(n_texts))]
    assert_marks_like_stages(marker, steps, texts)
    assert_marks_like_stages(table_marker(steps), steps, texts[::3])


@pytest.mark.parametrize("name", ["gpt2", "llama3", "deepseek", "o200k", "qwen3.5"])
def test_markers_class_every_character_like_the_stages(name):
    steps = REAL[name]._steps()
    # Both tables are constant between the edges of the pattern's sets.
    classes = classes_of(step.tree for step in steps)
    edges = {
        edge + offset for chars in classes.members for edge in chars.edges.tolist() for offset in (-1, 0)
    }
    characters = [chr(code) for code in sorted(edges) if 0 <= code < 0xD800 or 0xE000 <= code < 0x110000]
    text = "".join(
        f"a{c}a!{c}!1{c}1 {c}\n'{c}a'{c}ea'r{c}a'l{c}a世{c}.{c}{c}a世{c}.a{c}A!!{c}a" for c in characters
    )
    assert_marks_like_stages(compile_marker(steps)[0], steps, [text])


@pytest.mark.parametrize("name", ["o200k", "tekken", "qwen3.5"])
def test_marks_cases_and_contractions_meet_in_every_order_and_at_every_edge_of_a_block(name):
    steps = REAL[name]._steps()
    rng = random.Random(name)
    kinds = [*"aA世\u0301!/\n 1", "'s", "'LL"]
    orders = ["".join(order) for order in itertools.product(kinds, repeat=4)]
    texts = ["".join(rng.sample(orders, len(orders))), "1".join(orders)]
    for pool in ("\u0301!/\n ", "aA世\u0301.", ["a", "A", "世", "'s", "'re", "'"]):
        texts.append("".join(rng.choices(pool, k=30_000)))
    assert_marks_like_stages(compile_marker(steps)[0], steps, texts)


@pytest.mark.parametrize("n_chains", [250, pytest.param(2500, marks=pytest.mark.slow)])
def test_random_chains_mark_like_the_stages(n_chains):
    rng = random.Random(n_chains)
    n_compiled = 0
    for _ in range(n_chains):
        patterns = [random_pattern(rng) for _ in range(rng.randint(1, 3))]
        splits = [pre.Split(Regex(p), rng.choice(BEHAVIORS), rng.random() < 0.3) for p in patterns]
        steps = pre.Sequence(splits)._steps()
        marker, n_steps = compile_marker(steps)
        if marker:
            n_compiled += 1
            texts = [small_text(rng, n_chars) for n_chars in [5, 14, 14, 600] * 3]
            assert_marks_like_stages(marker, steps[-n_steps:], texts)
    assert n_compiled > n_chains / 3


@pytest.mark.parametrize("pattern", [r"\d{1,3}(?=(?:\d{3})*\b)", r"(?=ab)\S+|\G", r"\s{200}|a*b?"])
@pytest.mark.parametrize("behavior", BEHAVIORS[1:])
@pytest.mark.parametrize("later", [[], [GPT2]])
def test_a_split_without_tables_hands_its_cuts_to_the_later_ones(pattern, behavior, later):
    steps = pre.Sequence([pre.Split(Regex(pattern), behavior), isolating(*later)])._steps()
    marker, n_steps = compile_marker(steps)
    assert (type(marker).__name__, n_steps) == ("MatchMarker", len(steps))
    rng = random.Random(pattern)
    assert_marks_like_stages(marker, steps, [small_text(rng, n_chars) for n_chars in [5, 64, 600] * 15])


def test_a_family_is_known_by_its_tree_and_rule():
    def kernel(pre_tokenizer):
        return type(compile_marker(pre_tokenizer._steps())[0]).__name__

    assert (
        kernel(isolating(GPT2.replace(r"\p{L}", r"\p{Letter}").replace(" ?", r"\x20{0,1}"))) == "Gpt2Marker"
    )
    assert kernel(isolating(LLAMA3.replace("{1,3}", "{1,3}+"))) == "TableMarker"
    assert kernel(pre.Split(Regex(GPT2), "contiguous")) == "TableMarker"


def test_a_marker_takes_only_the_last_steps_that_drop_nothing():
    assert compile_marker(pre.BertPreTokenizer()._steps())[1] == 1
    assert compile_marker(pre.Whitespace()._steps()) == (None, 0)
    assert compile_marker(pre.FixedLength()._steps()) == (None, 0)
    assert compile_marker(()) == (None, 0)
