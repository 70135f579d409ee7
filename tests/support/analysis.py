"""Gold words for the tests of Morfessor and of the measures."""

import functools

from fasttok import analysis
from support import data_path


@functools.cache
def czech():
    """Return 36,241 Czech words with their morphs, sorted."""
    gold = analysis.read_gold(data_path("morphology/surface/ces.tsv.zst"))
    return dict(sorted(("".join(pieces), pieces) for pieces in gold))


def invented_words(rng, n_stems=40):
    """Return counts of words made of a random stem and real affixes."""
    stems = ["".join(rng.choices("bcdfgklmnprstaeiouáž", k=rng.randint(3, 7))) for _ in range(n_stems)]
    forms = [
        start + stem + end for stem in stems for start in ("", "re") for end in ("", "ing", "ed", "ness")
    ]
    return {word: rng.randint(1, 30) for word in sorted(set(forms)) if rng.random() < 0.7}
