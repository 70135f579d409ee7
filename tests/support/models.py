"""Slow, plain definitions that the model kernels are compared with."""

import math
from collections import Counter


def splits(text, is_token):
    """Yield every way to cut `text` into parts for which `is_token(start, end)` holds."""
    pending = [(0, ())]
    while pending:
        start, parts = pending.pop()
        if start == len(text):
            yield parts
        for end in range(start + 1, len(text) + 1):
            if is_token(start, end):
                pending.append((end, (*parts, text[start:end])))


def scored_paths(text, scores):
    """Return the score of each segmentation of `text` into the keys of `scores`, best first."""
    paths = splits(text, lambda start, end: text[start:end] in scores)
    return dict(sorted(((path, sum(map(scores.get, path))) for path in paths), key=lambda item: -item[1]))


def path_probabilities(text, scores, alpha, n_best=None):
    weights = [(path, math.exp(alpha * score)) for path, score in scored_paths(text, scores).items()][:n_best]
    total = sum(weight for _, weight in weights)
    return {path: weight / total for path, weight in weights}


def assert_frequencies(samples, probabilities):
    """Require each outcome's count to be within five standard deviations of its expectation."""
    counts = Counter(samples)
    n = counts.total()
    assert set(counts) <= set(probabilities)
    for outcome, p in probabilities.items():
        assert abs(counts[outcome] - n * p) <= 5 * math.sqrt(n * p * (1 - p)) + 1, (
            outcome,
            counts[outcome],
            n * p,
        )
