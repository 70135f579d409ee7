import collections
import math
import random

import pytest
import tokenizers

import fasttok
from fasttok._training.alphabet import Characters
from fasttok._training.bpe.curve import trace_merges
from fasttok._training.bpe.run import MergeRun
from fasttok._training.words import WordCounts
from support import data_path, hard_text
from support.training import (
    CYRILLIC,
    KANA,
    LATIN,
    PlainMerger,
    count_tokens,
    log_likelihood,
    prose,
    stored,
    stored_model,
    tiny_counts,
)

pytestmark = pytest.mark.filterwarnings("ignore:the text yields only")

MIXED = prose(1200, (LATIN, CYRILLIC, KANA))


def start_run(counts, prefix="", suffix="", **options):
    characters = Characters(WordCounts.from_dict(counts), prefix, suffix)
    ids = {token: id for id, token in enumerate(characters.choose())}
    return MergeRun(characters.spell(ids.get), list(ids), prefix=prefix, **options)


@pytest.mark.parametrize("letters", ["ab#", "#ab"])  # Words rich in "#" spell one token in several ways.
@pytest.mark.parametrize(("prefix", "suffix"), [("", ""), ("##", ""), ("", "#"), ("#", "a")])
def test_incremental_counts_equal_a_recount_after_every_merge(prefix, suffix, letters):
    rng = random.Random(prefix + suffix)
    for _ in range(150):
        counts = tiny_counts(rng, letters)
        run, plain = start_run(counts, prefix, suffix), PlainMerger(counts, prefix, suffix)
        # Expecting one merge sets the floor high, so that it must be lowered on the way.
        for merge in run.steps(rng.choice([1, 1000])):
            pairs, n_before = plain.pair_counts(), plain.token_counts().total()
            best = min(pairs, key=lambda pair: (-pairs[pair], [run.tokens.index(part) for part in pair]))
            assert (run.tokens[merge.left], run.tokens[merge.right]) == best
            plain.merge(*best)
            assert merge.n_replaced == n_before - plain.token_counts().total()
        assert not plain.pair_counts()


def gain(tokens, pair, n_pairs):
    if pair[0] == pair[1]:
        n_pairs = min(n_pairs, tokens[pair[0]] / 2)
    after = {**tokens, pair: n_pairs}
    for part in pair:
        after[part] -= n_pairs
    return log_likelihood(after) - log_likelihood(tokens)


def test_the_likelihood_criterion_takes_the_greatest_gain_while_there_is_one():
    rng = random.Random(3)
    for _ in range(60):
        counts = tiny_counts(rng, "abcdef", 20)
        run, plain = start_run(counts, "##", order="likelihood"), PlainMerger(counts, "##")

        def gains(plain=plain):
            tokens = plain.token_counts()
            return {pair: gain(tokens, pair, count) for pair, count in plain.pair_counts().items()}

        for merge in run.steps(100):
            pair, offered = (run.tokens[merge.left], run.tokens[merge.right]), gains()
            assert offered[pair] == pytest.approx(max(offered.values()), abs=1e-6)
            plain.merge(*pair)
        assert max(gains().values(), default=0) < 1e-6


def test_counts_past_32_bits_are_exact():
    trace = trace_merges(WordCounts.from_dict({"ab": 2**40, "cd": 2**40 + 1, "ef": 2**31}), 3)
    assert trace.merges == [("c", "d</w>"), ("a", "b</w>"), ("e", "f</w>")]
    assert trace.n_replaced.tolist() == [2**40 + 1, 2**40, 2**31]


def trained(library, model, splitter, texts, added=(), **options):
    """Train with either library: their interfaces are the same."""
    tok = library.Tokenizer(getattr(library.models, model)())
    tok.pre_tokenizer = splitter(library.pre_tokenizers)
    if added:
        tok.add_special_tokens(list(added))
    trainer = getattr(library.trainers, model.replace("BPE", "Bpe") + "Trainer")(
        show_progress=False, **options
    )
    if isinstance(texts, str):
        tok.train([texts], trainer)
    else:
        tok.train_from_iterator(texts, trainer)
    return tok


@pytest.mark.parametrize(
    ("splitter", "options"),
    [
        (lambda p: p.ByteLevel(), {"initial_alphabet": fasttok.pre_tokenizers.ByteLevel.alphabet()}),
        (lambda p: p.ByteLevel(use_regex=False), {}),
        (lambda p: p.Whitespace(), {"special_tokens": ["<s>", "e", "th", "<s>"], "initial_alphabet": ["Ω!"]}),
        (lambda p: p.Metaspace(), {"min_frequency": 9}),
        (lambda p: None, {"max_token_length": 5}),
        (lambda p: p.Whitespace(), {"max_token_length": 1}),
        (lambda p: p.Whitespace(), {"added": ["'s"], "special_tokens": ["'s"]}),
    ],
)
def test_bpe_equals_the_reference(splitter, options):
    rng = random.Random(4)
    texts = [*MIXED, *(hard_text(rng) for _ in range(300))]
    ours, theirs = (
        trained(lib, "BPE", splitter, texts, vocab_size=2500, **options) for lib in (fasttok, tokenizers)
    )
    assert stored_model(ours) == stored_model(theirs)
    assert ours.encode(texts[0]) == theirs.encode(texts[0]).ids


def test_a_file_is_read_with_its_line_ends_as_in_the_reference(tmp_path):
    path = tmp_path / "text.txt"
    path.write_bytes(
        "".join(line + ["\n", " \r\n", "\n\n"][i % 3] for i, line in enumerate(prose(300))).encode()
    )
    ours, theirs = (
        trained(lib, "BPE", lambda p: p.ByteLevel(), str(path), vocab_size=600)
        for lib in (fasttok, tokenizers)
    )
    assert stored_model(ours) == stored_model(theirs)


def test_the_default_model_equals_the_reference_on_real_text():
    path = data_path("sentencepiece/botchan.txt")
    theirs = tokenizers.ByteLevelBPETokenizer()
    theirs.train([str(path)], 4000, min_frequency=0, show_progress=False)
    assert stored_model(fasttok.train(path, vocab_size=4000))["merges"] == stored_model(theirs)["merges"]


@pytest.mark.parametrize(
    ("model", "options"),
    [("BPE", {"end_of_word_suffix": "</w>"}), ("WordPiece", {"special_tokens": ["[UNK]"]})],
)
def test_marked_tokens_compress_as_well_as_the_reference_whose_ties_are_random(model, options):
    ours, theirs = (
        trained(lib, model, lambda p: p.Whitespace(), MIXED, vocab_size=1500, **options)
        for lib in (fasttok, tokenizers)
    )
    assert len(ours.get_vocab().keys() & theirs.get_vocab().keys()) > 0.93 * 1500
    assert count_tokens(ours, MIXED) <= 1.005 * sum(len(row.ids) for row in theirs.encode_batch(list(MIXED)))


def test_word_level_equals_the_reference():
    options = {"vocab_size": 700, "min_frequency": 2, "special_tokens": ["<unk>"]}
    ours, theirs = (
        trained(lib, "WordLevel", lambda p: p.Whitespace(), MIXED, **options) for lib in (fasttok, tokenizers)
    )
    assert ours.get_vocab() == theirs.get_vocab()


def test_a_limited_alphabet_keeps_the_required_then_the_frequent_then_the_low_characters():
    tok = trained(
        fasttok, "BPE", lambda p: None, ["zzz", "cba"], n_merges=0, limit_alphabet=3, initial_alphabet=["q"]
    )
    assert tok.get_vocab() == {"a": 0, "q": 1, "z": 2}


def test_training_keeps_the_models_options_and_the_added_tokens():
    tok = fasttok.Tokenizer(fasttok.models.BPE(unk_token="?", fuse_unk=True))
    tok.add_tokens(["<x>"])
    tok.train_from_iterator(
        [["ab", "ab"], ["ba"]], fasttok.trainers.BpeTrainer(vocab_size=4, special_tokens=["?"])
    )
    assert tok.encode("abzz<x>") == [3, 0, 4]


def test_each_stop_gives_a_prefix_of_the_same_merges():
    def merges(**stop):
        return stored_model(fasttok.train(texts=prose(), model="char-bpe", **stop))

    words = WordCounts.from_dict(collections.Counter(" ".join(prose()).split()))
    full, trace = merges(n_merges=900)["merges"], trace_merges(words, 900)
    assert full == [list(pair) for pair in trace.merges]
    assert 0 < trace.turning_point < 900
    assert merges(vocab_size="min-redundancy")["merges"] == full[: trace.turning_point]
    share = merges(vocab_size="0.25x")
    assert len(share["vocab"]) == round(len(words) / 4 + 1e-9)
    assert share["merges"] == full[: len(share["merges"])]


def test_the_curve_equals_its_definition():
    counts = tiny_counts(random.Random(5), "abcd", 30)
    trace, plain = trace_merges(WordCounts.from_dict(counts), 20), PlainMerger(counts, suffix="</w>")
    for n_done, pair in enumerate(trace.merges):
        tokens = plain.token_counts()
        entropy = -log_likelihood(tokens) / tokens.total() / math.log(2)
        assert (trace.n_types[n_done], trace.n_tokens[n_done]) == (len(tokens), tokens.total())
        assert trace.entropy[n_done] == pytest.approx(entropy)
        assert trace.redundancy[n_done] == pytest.approx(1 - entropy / math.log2(len(tokens)))
        plain.merge(*pair)
    assert len(trace.merges) == 20


def test_a_split_pattern_bounds_the_tokens():
    tok = fasttok.train(texts=prose(), vocab_size=1500, pattern=r"\p{N}|\p{L}+|\s+")
    learned = [tok.decode([id]) for id in range(256, len(tok))]
    assert not [text for text in learned if " " in text or any(map(str.isdigit, text))]
    assert tok.decode(tok.encode(MIXED[0])) == MIXED[0]
    assert tokenizers.Tokenizer.from_str(stored(tok).decode()).encode(MIXED[0]).ids == tok.encode(MIXED[0])
