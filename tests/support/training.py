"""Seeded text for the trainers, and slow, plain twins of their algorithms."""

import collections
import functools
import itertools
import json
import math
import random

import fasttok
from fasttok._formats import tokenizer_json

LATIN, CYRILLIC, KANA = "etaoinshrdlucmfwyp", "оеаинтсрвлкмдпуя", "のにはをたがでてとしれさ日本語東京カタナー"


@functools.cache
def prose(n_lines=1500, alphabets=(LATIN,), seed=0, space=" "):
    """Return lines whose words follow Zipf's law and are made of recurring syllables."""
    rng = random.Random(seed)
    words = []
    for letters in alphabets:
        syllables = ["".join(rng.choices(letters, k=rng.randint(1, 3))) for _ in range(120)]
        words += ["".join(rng.choices(syllables, k=rng.randint(1, 4))) for _ in range(2500)]
    words += [word.title() for word in words[:200]] + [str(rng.randrange(3000)) for _ in range(100)]
    rng.shuffle(words)
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    ends = [""] * 12 + [",", ".", "'s", "!?"]
    return tuple(
        space.join(
            word + rng.choice(ends) for word in rng.choices(words, cum_weights=weights, k=rng.randint(1, 14))
        )
        for _ in range(n_lines)
    )


def tiny_counts(rng, letters="ab#", most_words=12):
    """Draw word counts rich in runs, ties and overlaps."""
    letters = letters[: rng.randint(1, len(letters))]
    words = ("".join(rng.choices(letters, k=rng.randint(1, 12))) for _ in range(rng.randint(1, most_words)))
    return {word: rng.choice([1, 1, 2, 3, 50, 4000]) for word in words}


def stored(tok):
    """Return the content of a tokenizer's `tokenizer.json`, ours or that of `tokenizers`."""
    return tokenizer_json.write(tok._spec) if isinstance(tok, fasttok.Tokenizer) else tok.to_str()


def stored_model(tok):
    return json.loads(stored(tok))["model"]


def count_tokens(tok, lines):
    return len(tok.encode_batch(list(lines), add_special_tokens=False).ids)


def log_likelihood(counts):
    total = sum(counts.values())
    return math.fsum(count * math.log(count / total) for count in counts.values() if count)


class PlainMerger:
    """Words as lists of tokens, recounted from scratch for every question."""

    def __init__(self, counts, prefix="", suffix=""):
        self.prefix, self.words = prefix, []
        for word, count in counts.items():
            tokens = [prefix * (i > 0) + character for i, character in enumerate(word)]
            tokens[-1] += suffix
            self.words.append((tokens, count))

    def token_counts(self):
        counts = collections.Counter()
        for tokens, count in self.words:
            for token in tokens:
                counts[token] += count
        return counts

    def pair_counts(self):
        counts = collections.Counter()
        for tokens, count in self.words:
            for pair in itertools.pairwise(tokens):
                counts[pair] += count
        return counts

    def merge(self, left, right):
        for tokens, _ in self.words:
            i = 0
            while i + 1 < len(tokens):
                if tokens[i] == left and tokens[i + 1] == right:
                    tokens[i : i + 2] = [left + right.removeprefix(self.prefix)]
                i += 1


def segmentations(word, pieces):
    """Yield every way to write the word in the pieces."""
    if not word:
        yield ()
    for end in range(1, len(word) + 1):
        if word[:end] in pieces:
            yield from ((word[:end], *rest) for rest in segmentations(word[end:], pieces))
