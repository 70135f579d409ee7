import random

import tokenizers

import fasttok
from fasttok import pre_tokenizers
from fasttok._unicode.byte_alphabet import BYTE_CHARS
from fasttok.models import BPE


def learn_at_random(rng, texts):
    """Merge neighbours of the texts in any order, whatever the edges of their characters."""
    rows, merges = [[BYTE_CHARS[byte] for byte in text.encode()] for text in texts], []
    for row in rng.choices(rows, k=60):
        if len(row) > 1:
            at = rng.randrange(len(row) - 1)
            merges.append((row[at], row[at + 1]))
            row[at : at + 2] = [row[at] + row[at + 1]]
    merges = list(dict.fromkeys(merges))
    order = rng.choice([lambda merge: 0, lambda merge: rng.random(), lambda merge: len("".join(merge))])
    return sorted(merges, key=order)


def test_starting_from_whole_characters_never_changes_the_ids():
    rng, characters = random.Random(0), "a миकाि中😀"
    for _ in range(200):
        pairs = ["".join(rng.choices(characters, k=rng.randint(2, 3))) for _ in range(rng.randint(1, 12))]
        merges = learn_at_random(rng, [*characters, *pairs])
        vocab = {token: id for id, token in enumerate(dict.fromkeys([*BYTE_CHARS, *map("".join, merges)]))}
        theirs = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, merges))
        theirs.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(False, use_regex=False)
        as_bytes = pre_tokenizers.ByteLevel(False, use_regex=False)
        ours = fasttok.Tokenizer(BPE(vocab, merges), pre_tokenizer=as_bytes)
        texts = ["".join(rng.choices([*characters, *pairs], k=rng.randint(1, 8))) for _ in range(30)]
        assert ours.encode_batch(texts).tolist() == [theirs.encode(text).ids for text in texts]
