"""Patterns and their twins in the reference libraries."""

import tokenizers

from fasttok import Regex, pre_tokenizers

CONTRACTIONS = "'s|'t|'re|'ve|'m|'ll|'d"
BLANKS = r"\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
PREFIX = r"[^\r\n\p{L}\p{N}]?"
GPT2 = CONTRACTIONS + r"| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
LLAMA3 = rf"(?i:{CONTRACTIONS})|{PREFIX}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{BLANKS}"
QWEN = LLAMA3.replace("{1,3}", "")
QWEN35 = QWEN.replace(r"?\p{L}+", r"?[\p{L}\p{M}]+").replace(r"\s\p{L}", r"\s\p{L}\p{M}")
TEKKEN = rf"{PREFIX}{UPPER}*{LOWER}+|{PREFIX}{UPPER}+{LOWER}*|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{BLANKS}"
O200K = (
    rf"{PREFIX}{UPPER}*{LOWER}+(?i:{CONTRACTIONS})?|{PREFIX}{UPPER}+{LOWER}*(?i:{CONTRACTIONS})?"
    rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{BLANKS}"
)
R50K = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
DEEPSEEK = [
    r"\p{N}{1,3}",
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+"
    "| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
]
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]


def isolating(*patterns):
    return pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in patterns])


def keeping(pattern):
    """Return tiktoken's rule: the words are the matches."""
    return pre_tokenizers.Split(Regex(pattern, dialect="tiktoken"), "removed", invert=True)


REAL = {
    "gpt2": isolating(GPT2),
    "llama3": isolating(LLAMA3),
    "qwen": isolating(QWEN),
    "qwen3.5": isolating(QWEN35),
    "deepseek": isolating(*DEEPSEEK),
    "tekken": isolating(TEKKEN),
    "smollm2": pre_tokenizers.Sequence([pre_tokenizers.Digits(individual_digits=True), isolating(GPT2)]),
    "r50k": keeping(R50K),
    "cl100k": keeping(CL100K),
    "o200k": keeping(O200K),
}


def twin(ours):
    """Return the same pre-tokenizer in `tokenizers`."""
    if isinstance(ours, Regex):
        return tokenizers.Regex(ours._as_oniguruma())
    if isinstance(ours, tuple):
        return list(map(twin, ours))
    if not isinstance(ours, pre_tokenizers.PreTokenizer):
        return ours
    arguments = [twin(getattr(ours, name)) for name in ours.__dataclass_fields__]
    return getattr(tokenizers.pre_tokenizers, type(ours).__name__)(*arguments)


ATOMS = [*"ab1 .", r"\n", r"\s", r"\S", r"\d", r"\p{L}", r"\P{L}", "[ab]", "[^a]", "[a-z&&[^b]]", "é", "世"]
ZERO_WIDTH = ["^", "$", r"\A", r"\z", r"\b", r"\B", r"(?!\S)", "(?=a)", "(?<=b)", r"(?<!\s)"]
REPEATS = ["?", "*", "+", "+", "??", "*?", "+?", "{2}", "{1,3}", "{2,}", "{0,2}?", "?+", "*+", "++", "{1,2}+"]


def random_pattern(rng, zero_width=ZERO_WIDTH, nested=True):
    def item():
        if rng.random() < 0.12:
            return rng.choice(zero_width)
        if nested and rng.random() < 0.2:
            group = f"({random_pattern(rng, zero_width, nested=False)})"
            # A group that can be empty takes no counts.
            counted = f"(?:{group}{rng.choice(ATOMS)}){rng.choice(REPEATS)}"
            return rng.choice([group, group + "?", group + "*", group + "+?", group + "++", counted])
        return rng.choice(ATOMS) + (rng.choice(REPEATS) if rng.random() < 0.5 else "")

    return "|".join("".join(item() for _ in range(rng.randint(1, 3))) for _ in range(rng.randint(1, 3)))


def backtracking_pattern(rng):
    """Draw a pattern with what no DFA can do: long look-arounds, atomic groups, backreferences."""
    ahead = [f"(?{rng.choice('=!>')}{random_pattern(rng, nested=False)})" for _ in range(3)]
    behind = f"(?<{rng.choice('=!')}{rng.choice(ATOMS)}{rng.choice(ATOMS)})"
    pattern = random_pattern(rng, [*ahead, behind, r"\G"])
    return rng.choice([pattern, f"{ahead[0]}(?:{pattern})", rf"({rng.choice(ATOMS)}+)(?:{pattern})\1"])


def small_text(rng, n_chars=14):
    """Draw a text over the few characters that random patterns tell apart."""
    return "".join(rng.choices(rng.sample("aaabb12  \n.é世😀", rng.randint(1, 9)), k=rng.randint(0, n_chars)))
