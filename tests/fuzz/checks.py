"""What all targets do with a call, a reference, and a tokenizer that has loaded."""

import contextlib
import pickle

from fuzz import mutations

from support.parity import attempt, coin

CLEAN = (ValueError, TypeError, OSError)


def or_refusal(function, *arguments, **options):
    with contextlib.suppress(*CLEAN):
        return function(*arguments, **options)
    return None


def or_failure(function, *arguments, **options):
    """Call a reference, which may fail in any way."""
    with contextlib.suppress(Exception):
        return attempt(function, *arguments, **options)
    return None


def agree(found, expected, *context):
    """Compare, unless the reference had no answer; return whether it had one."""
    assert expected is None or found == expected, ascii((*context, found, expected))[:1500]
    return expected is not None


def cut(rng, tok, text):
    max_tokens = rng.choice([1, 4, 5, 17, 40, 2**62])
    if (chunks := or_refusal(tok.chunk, text, max_tokens)) is not None:
        agree("".join(chunks), text, max_tokens)
        assert all(len(tok.encode(chunk, add_special_tokens=False)) <= max_tokens for chunk in chunks)
    assert text.startswith(or_refusal(tok.truncate, text, max_tokens) or "")
    or_refusal(tok.chunk, text, max_tokens, overlap=rng.randint(0, 4))


def exercise(rng, tok, texts):
    """Make the calls that have no reference, or whose reference the ordinary tests compare."""
    options = {"max_length": rng.randint(0, 12), "stride": rng.randint(0, 3), "truncation": True}
    flags = ["return_overflowing_tokens", "return_offsets_mapping", "return_special_tokens_mask"]
    options |= {flag: coin(rng) for flag in flags}
    pairs = [text[:20] for text in texts[::-1]]  # Every window of a text goes with every one of its pair.
    or_refusal(tok, [text[:200] for text in texts], rng.choice([None, pairs]), **options)
    or_refusal(tok.encode_batch, texts, threads=2)
    or_refusal(tok.count_tokens, texts)
    or_refusal(tok.encode_nbest, texts[0], rng.randint(0, 4))
    or_refusal(tok.decode, rng.choices([*range(8), *mutations.ODD_INTEGERS], k=3), errors="ignore")
    or_refusal(tok.decode_bytes, rng.choices([*range(8), len(tok) - 1, len(tok)], k=3))
    or_refusal(tok.encode_to_numpy, texts[-1])
    cut(rng, tok, rng.choice(texts)[:300])
    variant = rng.choice(
        [
            lambda: tok.with_sampling(dropout=rng.random(), seed=0),
            lambda: tok.with_sampling(alpha=rng.random(), nbest_size=rng.choice([None, 3]), seed=0),
            lambda: tok.with_segmentation(rng.choice(["greedy", "shortest"])),
            lambda: pickle.loads(pickle.dumps(tok)),
        ]
    )
    or_refusal(lambda: variant()(texts, return_offsets_mapping=True))
