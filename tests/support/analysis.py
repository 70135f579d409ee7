"""Gold words for the tests of Morfessor and of the measures."""

import functools
from html.parser import HTMLParser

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


MARKUP = '<script>alert("x")</script><img src=x onerror=a> $x^{$ {{ 7*7 }} &amp;'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data
