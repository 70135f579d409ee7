import itertools
import random
import warnings

import pytest
import tiktoken
import tokenizers

import support
from fasttok import Regex
from fasttok._compile.patterns import program
from fasttok._compile.patterns.pattern import tree_of
from fasttok._compile.patterns.starts import start_marker
from fasttok._compile.splits import compile_finder, pattern_alphabet
from fasttok._compile.step import compile_steps
from fasttok._core.common.finder import DfaFinder
from fasttok._unicode.charsets import CharSet
from fasttok.errors import SlowPatternWarning
from fasttok.pre_tokenizers import Split
from support.splitting import (
    ATOMS,
    CL100K,
    O200K,
    R50K,
    REAL,
    backtracking_pattern,
    keeping,
    random_pattern,
    small_text,
    twin,
)

pytestmark = pytest.mark.filterwarnings("ignore::fasttok.errors.SlowPatternWarning")


def words_of(pre_tokenizer):
    stages = compile_steps(pre_tokenizer._steps())
    return lambda text: [word for word, _ in stages.apply(text)]


def assert_matches_like_oniguruma(pattern, texts):
    theirs = tokenizers.Regex(pattern)
    for behavior in ("removed", "merged_with_previous"):
        ours = words_of(Split(Regex(pattern), behavior))
        reference = tokenizers.pre_tokenizers.Split(theirs, behavior)
        for text in texts:
            assert ours(text) == [word for word, _ in reference.pre_tokenize_str(text)], (pattern, text)


def assert_matches_like_tiktoken(pattern, texts):
    ours = words_of(keeping(pattern))
    # Every stretch of the texts is a token, so each match comes out as one id.
    stretches = {text[i:j].encode() for text in texts for j in range(len(text) + 1) for i in range(j)}
    tokens = list(stretches | {bytes([byte]) for byte in range(256)})
    ranks = {token: rank for rank, token in enumerate(tokens)}
    reference = tiktoken.Encoding("test", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    for text in texts:
        assert ours(text) == [tokens[rank].decode() for rank in reference.encode(text)], (pattern, text)


TEXTS = [
    "1234567", "b aab aaab", "one\ntwo\n", "\n\nx\n\n", "fade 0x1F", "'S'ſ K k K", "ß ss SS ſs ẞ",
    "İ i ı I", "a²b ½ \u200d_ⓐ", "A-Z]^&[",
    "ﬆ st test TEST teﬆ", "abab abba", "a{,2} {x}", "$+<.é世カ😀", "a\r\nb\x85\x08",
]  # fmt: skip
SHARED = [
    r"\p{N}{1,3}+", r"a{2}?b", r"^.", r".$", r".\Z", r"\A.|.\z", r"\h+", r"(?m:.)", r"(?i:'s)", r"(?i:k)",
    r"(?i:ss)", r"(?i:ß)", r"(?i:i)", r"(?i)test", r"(?i)[a-z]+", r"(?i)[^s]+", r"(?i)[ßk]", r"(?i)\p{Lu}+",
    r"[a-z&&[^aeiou]]+", r"[[a-c][x-z]]", r"\x{41}|\x62|\u00df", r"\w+", r"[\w]+", r"\W+", r"\b.", r".\B",
    r"[]^-]", r"[^]a]+", r"[[:alpha:]]+", r"[[:^digit:]]+", r"[[:punct:]]", r"a(?i)b|s",
    r"(?x) a b  # both",
    r"(a)(b)\2\1", r"(?<name>a)b", r"(?>a|ab)a", r"a(?=ab)", r"(?<=ab)a", r"\p{Han}|\p{Katakana}", r"\P{Ll}+",
    r"(?i:a(?-i:b))", r"a(?#note)b", r"a+?b", r"\p{Emoji}", r"\R", r"(?m)^.|.$",
    r"\G\d{3}(?=(?:\d{3})*\z)|\A\d{1,2}(?=(?:\d{3})+\z)", r"\Ga|b",
]  # fmt: skip
LOOKING_AHEAD = [
    r"\d{1,3}(?=(?:\d{3})*\b)",
    r"\A\p{Nd}{1,2}(?=\p{Nd}{3}+\z)",
    r"\A\p{Nd}{3}|\G\p{Nd}{3}",
    r"\p{Nd}{1,510}(?=(?>\p{Nd}{510})*(?:\P{Nd}|$))|\G\p{Nd}{510}",
    r"(?:\r?\n)+(?!\r?\n)",
    r"(?=http)[^\s]+",
    r" (?!\h?\p{N})\h?(?:\p{L}\p{M}*)+|\p{N}|\s+(?!\S)|\s+",
]


@pytest.mark.parametrize("pattern", [*SHARED, r"a{,2}", r"{x}", r"\p{^L}", r"[\b\0]", "", "a|", r"(?:a*)*b"])
def test_oniguruma_syntax(pattern):
    assert_matches_like_oniguruma(pattern, TEXTS)


@pytest.mark.parametrize("pattern", [*SHARED, r"(?s:.)", r"\pL+", r"\p{Script=Han}"])
def test_tiktoken_syntax(pattern):
    assert_matches_like_tiktoken(pattern, TEXTS)
    ours, translated = words_of(keeping(pattern)), twin(keeping(pattern))
    for text in TEXTS:
        assert ours(text) == [word for word, _ in translated.pre_tokenize_str(text)]


@pytest.mark.parametrize("n_patterns", [150, pytest.param(1500, marks=pytest.mark.slow)])
def test_random_patterns_match_like_oniguruma(n_patterns):
    rng = random.Random(n_patterns)
    for _ in range(n_patterns):
        assert_matches_like_oniguruma(random_pattern(rng), [small_text(rng, 9) for _ in range(20)])


def test_random_patterns_match_like_tiktoken():
    rng = random.Random(1)
    for _ in range(100):
        # tiktoken cannot take an empty match.
        pattern = f"{rng.choice(ATOMS)}(?:{random_pattern(rng, nested=False)})"
        assert_matches_like_tiktoken(pattern, [small_text(rng) for _ in range(20)])


@pytest.mark.parametrize("pattern", [R50K, CL100K, O200K])
def test_published_tiktoken_patterns(pattern):
    rng = random.Random(2)
    assert_matches_like_tiktoken(pattern, [support.hard_text(rng, 10) for _ in range(300)])
    assert len(Regex(pattern, dialect="tiktoken")._as_oniguruma()) < len(pattern) + 10


@pytest.mark.parametrize("name", REAL)
def test_published_patterns_give_no_warning(name):
    with warnings.catch_warnings(action="error"):
        compile_steps(REAL[name]._steps())


@pytest.mark.parametrize("pattern", LOOKING_AHEAD)
def test_published_patterns_that_look_ahead_match_like_oniguruma_without_a_warning(pattern):
    rng = random.Random(pattern)
    atoms = [*"1١ a.é\n", "\r\n", "http", "www", " f2"]
    lengths = [1, 1, 1, 2, 3, 4, 7, 510, 1021]
    texts = ["".join(rng.choice(atoms) * rng.choice(lengths) for _ in range(n)) for n in [1, 2, 9] * 12]
    with warnings.catch_warnings(action="error"):
        assert_matches_like_oniguruma(pattern, texts)


@pytest.mark.parametrize("n_patterns", [120, pytest.param(3000, marks=pytest.mark.slow)])
def test_random_long_look_arounds_match_like_oniguruma(n_patterns):
    rng = random.Random(n_patterns)
    for _ in range(n_patterns):
        pattern = backtracking_pattern(rng)
        texts = [small_text(rng, 9) for _ in range(12)]
        assert_matches_like_oniguruma(pattern, texts)
        # Texts this short are searched without the marker of starts, so they can check it.
        if marker := start_marker(tree_of(Regex(pattern))):
            finder = compile_finder(Regex(pattern))
            for text in (text[:8] for text in texts):
                cuts = itertools.accumulate((len(word.encode()) for word in marker.split(text)), initial=0)
                assert {start for start, _ in finder.find(text)} <= set(cuts), (pattern, text)


def test_the_backtracker_finds_what_a_dfa_does():
    rng = random.Random(5)
    n_compared = 0
    for _ in range(150):
        pattern = Regex(random_pattern(rng))
        finder = compile_finder(pattern)
        if isinstance(finder, DfaFinder):
            n_compared += 1
            backtracker = program.compile_backtracker(tree_of(pattern), "")
            for text in (small_text(rng, n_chars) for n_chars in [5, 14, 14, 600]):
                assert backtracker.find(text) == finder.find(text), (pattern, text)
    assert n_compared > 75


def test_a_look_ahead_that_ends_within_the_match_has_a_table():
    assert isinstance(compile_finder(Regex(r" (?!\h?\p{N})\h?\p{L}+")), DfaFinder)


def test_notes_keep_a_long_run_of_digits_linear():
    # Without them this takes 1e11 steps.
    matches = compile_finder(Regex(r"\d{1,3}(?=(?:\d{3})*\b)")).find("7" * 600_001)
    assert matches == [(0, 1), *((start, start + 3) for start in range(1, 600_001, 3))]


def test_notes_tame_loops_within_loops():
    assert compile_finder(Regex(r"(?:a+)+(?=bc)")).find("a" * 5000 + "b aabc") == [(5002, 5004)]


@pytest.mark.parametrize("pattern", [r"\Ga*b|a(?=a*c)", r"a(?=a*\Gb|(?:aa)*c)", r"(?>a*b?)c|a(?!(?:aaa)*b)"])
def test_notes_lose_no_match(pattern):
    rng = random.Random(pattern)
    texts = [
        "".join("a" * rng.choice([0, 1, 700, 701]) + rng.choice("bc ") for _ in range(9)) for _ in range(5)
    ]
    assert_matches_like_oniguruma(pattern, texts)


@pytest.mark.parametrize(
    ("pattern", "reason"), [(r"(a)\1", "backreference"), ("[ab]*a[ab]{14}", "limit"), ("(a*)+", "empty")]
)
def test_a_pattern_that_may_be_slow_warns_with_its_reason(pattern, reason):
    with pytest.warns(SlowPatternWarning, match=reason):
        compile_finder(Regex(pattern))


def test_endless_backtracking_is_given_up(monkeypatch):
    monkeypatch.setattr(program, "TIME_LIMIT_SECONDS", 0.05)
    with pytest.raises(TimeoutError, match="backtracks"):
        compile_finder(Regex(r"(a|aa)+\1(?=bc)")).find("a" * 200)


def test_a_stack_of_forks_does_not_grow_without_end():
    with pytest.raises(ValueError, match=r"MB on a text of 20,000 bytes"):
        compile_finder(Regex("(?:" + "(?:|b)" * 150 + "a)+(?=cd)")).find("a" * 20_000)


def test_a_group_that_refers_to_itself_is_refused():
    with pytest.raises(ValueError, match="refers to itself"):
        compile_finder(Regex(r"(a\1?)"))


def test_scans_that_fail_far_ahead_do_not_repeat():
    # Without the finder's checkpoints this takes 4e10 steps.
    assert len(compile_finder(Regex("a*b|a")).find("a" * 300_000)) == 300_000


def test_checkpoints_lose_no_match():
    rng = random.Random(3)
    for pattern in ["a*b|a", "(?:aa)*b|.", r"[aé]+1|é{3}", r"\s*\n|a*"]:
        texts = [
            "".join(rng.choice("aé b1\n") * rng.choice([1, 2, 63, 150]) for _ in range(8)) for _ in range(30)
        ]
        assert_matches_like_oniguruma(pattern, texts)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("(a", "not closed"), ("a)", "closes no group"), ("[a", "ends where ]"), ("*a", "nothing to repeat"),
        ("[z-a]", "range"), (r"\p{Nope}", "Nope"), ("(?s:.)", "option 's'"),
        ("(a?){2}", "can be empty"), ("a\\", "ends where"),
        (r"\X", "not supported"), (r"\xE9", "is a byte"), (r"\x{110000}", "code point"),
        (r"\1", "backreference"),
        ("(" * 5000, "nested"), ("a" + "{1}" * 5000, "nested"), ("[" * 5000, "nested"),
        ("(?i)" * 4000, "nested"),
        ("(?:a{1000}){1000}", "add up"), ("a" * 30_000, "longer than"), (r"\p{=scripts}", "not supported"),
    ],
    ids=lambda value: value[:20],
)  # fmt: skip
def test_bad_pattern_is_refused_with_its_cause(pattern, cause):
    with pytest.raises(ValueError, match="cannot use the regex") as caught:
        Regex(pattern)
    assert cause in str(caught.value)


def test_scrambled_patterns_are_refused_or_run():
    rng = random.Random(4)
    n_run = 0
    for _ in range(800):
        pattern = "".join(rng.choices([*r"ab()[]{}\|?*+^$-,:<=!&1pxi", "(?", r"\p{L}"], k=rng.randint(1, 7)))
        try:
            regex = Regex(pattern, dialect=rng.choice(["oniguruma", "tiktoken"]))
        except ValueError:
            continue
        assert all(0 <= start <= end <= 6 for start, end in compile_finder(regex).find("ab1 é"))
        n_run += 1
    assert n_run > 100


def test_alphabet_of_a_pattern():
    assert pattern_alphabet(Regex("a+|[bc]d")) == CharSet.of("abcd")
    assert pattern_alphabet(".*") == CharSet.of(".*")
    assert pattern_alphabet(Regex("a*")) is None
    assert pattern_alphabet(Regex("a$")) is None
