import math
import pickle
import random

import numpy as np
import pytest

import fasttok
from fasttok import analysis
from fasttok._training.morfessor.forest import MAX_WORD_CHARS, SplitForest
from support import hard_text, require
from support.analysis import czech, invented_words

MODIFIERS = {"ones": lambda count: 1, "log": lambda count: round(math.log(count + 1, 2)), "none": None}


def train_package(word_counts, seed=0, weight=1.0, dampening="ones"):
    morfessor = require("morfessor")
    morfessor.utils.show_progress_bar = False
    model = morfessor.BaselineModel(corpusweight=weight)
    model.load_data([(count, word) for word, count in sorted(word_counts.items())], 1, MODIFIERS[dampening])
    random.seed(seed)
    return model, *model.train_batch()


def package_cost(segmentations):
    """Cost these analyses with the package's own codes."""
    model = require("morfessor").BaselineModel()
    for pieces in segmentations:
        model._corpus_coding.boundaries += 1
        for piece in pieces:
            model._modify_construction_count(piece, 1)
    return model.get_cost()


@pytest.mark.parametrize(("dampening", "weight", "seed"), [("ones", 1, 0), ("log", 0.5, 1), ("none", 0.1, 2)])
def test_takes_the_same_steps_as_the_package(dampening, weight, seed):
    words = invented_words(random.Random(seed))
    expected, n_epochs, cost = train_package(words, seed, weight, dampening)
    model = analysis.train_morfessor(words, corpus_weight=weight, dampening=dampening, seed=seed)
    assert model.segmentations == {word: tuple(expected.segment(word)) for word in words}
    assert model.morphs == dict(expected.get_constructions())
    assert (model.n_epochs, model.cost) == (n_epochs, pytest.approx(cost, rel=1e-9))


def test_cost_is_that_of_the_analyses_on_repetitive_words():
    rng = random.Random(3)
    for _ in range(40):
        words = {"".join(rng.choices(["a", "ab", "😀", "aa"], k=rng.randint(1, 12))): 1 for _ in range(30)}
        model = analysis.train_morfessor(words)
        assert all("".join(pieces) == word for word, pieces in model.segmentations.items())
        assert model.cost == pytest.approx(package_cost(model.segmentations.values()), rel=1e-9)


def test_unseen_words_get_the_packages_viterbi_path():
    words = list(czech())[5000:5600]
    seen, unseen = dict.fromkeys(words[::2], 1), words[1::2]
    expected, model = train_package(seen)[0], analysis.train_morfessor(seen)
    alphabet = set("".join(seen))
    for word in filter(alphabet.issuperset, unseen):
        theirs, ours = expected.viterbi_segment(word, addcount=0)[0], model.segment(word)
        # Paths of equal cost may differ.
        counts = [sorted(model.morphs.get(piece, 0) for piece in path) for path in (theirs, ours)]
        assert "".join(ours) == word
        assert (len(ours), math.prod(filter(None, counts[1]))) == (
            len(theirs),
            math.prod(filter(None, counts[0])),
        )


def test_reaches_the_packages_figures_on_czech():
    # Morfessor 2.0.6 with its defaults gave a cost of 801,159 and an F1 of 0.463.
    model = analysis.train_morfessor(dict.fromkeys(czech(), 1))
    assert model.cost == pytest.approx(801_159, rel=0.01)
    scores = analysis.boundary_scores(model.segmentations.values(), czech().values())
    assert scores.f1 == pytest.approx(0.463, abs=0.01)


def test_weight_sets_the_granularity_and_can_be_tuned():
    words = dict.fromkeys(list(czech())[::8], 1)
    sizes = [len(analysis.train_morfessor(words, corpus_weight=weight).morphs) for weight in (0.4, 1, 2)]
    assert sizes[0] < sizes[1] < sizes[2]
    for target in (300, 3000):
        assert target <= len(analysis.train_morfessor(words, n_morphs=target).morphs) <= 1.01 * target


def test_a_size_out_of_reach_warns():
    with pytest.warns(UserWarning, match="2 morphs"):
        analysis.train_morfessor({"walk": 1, "talked": 1}, n_morphs=100)


def test_result_ignores_the_order_of_the_words_and_survives_pickling():
    words = invented_words(random.Random(4))
    model = analysis.train_morfessor(words)
    other = pickle.loads(pickle.dumps(analysis.train_morfessor(dict(reversed(words.items())))))
    assert (model.segmentations, model.segment("reinged")) == (other.segmentations, other.segment("reinged"))


def test_any_word_is_cut_into_its_own_text():
    model = analysis.train_morfessor({"a" * (50 * MAX_WORD_CHARS + 1): 1, "<unk>": 1, "ab": 2})
    assert max(map(len, model.morphs)) <= MAX_WORD_CHARS
    rng = random.Random(5)
    for word in ["a" * 1000, "<unk>s", *(hard_text(rng) for _ in range(200))]:
        assert "".join(model.segment(word)) == word


@pytest.mark.parametrize(
    ("words", "options", "message"),
    [
        ({}, {}, "nothing to measure"),
        ({"a": -1}, {}, "not negative"),
        ({"ab": 2**60}, {"dampening": "none"}, r"2\*\*53"),
        ({"a": 1}, {"corpus_weight": math.nan}, "corpus_weight"),
        ({"a": 1}, {"dampening": "sqrt"}, "dampening"),
        ({"a": 1}, {"n_morphs": 0}, "n_morphs"),
    ],
)
def test_refuses_what_it_cannot_train_on(words, options, message):
    with pytest.raises(ValueError, match=message):
        analysis.train_morfessor(words, **options)


@pytest.mark.parametrize(
    ("letters", "bounds", "counts"),
    [([1], [0, 2], [1]), ([1, 2], [0, 2, 1], [1, 1]), ([1], [0, 1], [1, 1]), ([1] * 101, [0, 101], [1])],
)
def test_kernel_checks_its_tables(letters, bounds, counts):
    with pytest.raises(ValueError, match="word"):
        SplitForest(letters, bounds, counts)


def test_tokenizer_cuts_words_as_the_viterbi_search_does():
    words = list(czech())[::10]
    tokenizer = fasttok.train(texts=[" ".join(words)], model="morfessor")
    model = analysis.train_morfessor(dict.fromkeys(words, 1))
    cut = analysis.segment_words(tokenizer, words)
    assert sum(pieces == model._viterbi.segment("".join(pieces)) for pieces in cut) >= 0.995 * len(words)


def test_tokenizer_has_the_size_asked_for_and_loads_in_tokenizers(tmp_path):
    text = " ".join(invented_words(random.Random(6), 200)) + ", and 12 more.\n  Done"
    tokenizer = fasttok.train(texts=[text], model="morfessor", vocab_size=500)
    tokenizer.save(tmp_path / "tokenizer.json")
    reference = require("tokenizers").Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert len(tokenizer) == reference.get_vocab_size() == 500
    assert tokenizer.decode(tokenizer.encode(text)) == text
    rng = random.Random(7)
    for sample in [text, *(hard_text(rng, extra=text.split()[:20]) for _ in range(200))]:
        assert tokenizer.encode(sample) == reference.encode(sample).ids


def test_a_numpy_seed_is_the_number_that_it_holds():
    words = ["walked", "walking", "talked", "talking"]
    first, second = (fasttok.train(texts=words, model="morfessor", seed=seed) for seed in (3, np.int64(3)))
    assert first.model == second.model
