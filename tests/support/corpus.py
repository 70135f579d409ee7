"""Small corpora, and ways to look at what a job stored."""

import json
import random

import numpy as np
import pytest

import fasttok
import support
from fasttok._corpus.layout.manifest import find_manifest
from fasttok._corpus.read.stored import StoredFiles
from fasttok._corpus.read.verify import find_problems
from fasttok._corpus.write import encoding
from fasttok._corpus.write.second_pass import arrange, pool, route
from fasttok._sources import blocks, read_texts

BLOCK = 512
END = 50256  # GPT-2's end token


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a few kilobytes cross many block and unit boundaries."""
    monkeypatch.setattr(blocks, "BLOCK_BYTES", BLOCK)


def shrink_tasks(set_value):
    """Make a few thousand ids cross many pages, windows, cells and shares of a second pass."""
    for module, name, value in [
        (encoding, "MIN_PART_SHARD_TOKENS", 900),
        (pool, "_PAGE_DOCUMENTS", 37),
        (arrange, "_WINDOW_DOCUMENTS", 50),
        (route, "MIN_TASK_IDS", 2500),
        (route, "MIN_REMOTE_TASK_IDS", 5000),
    ]:
        set_value(module, name, value)


def problems(path, **options):
    return find_problems(StoredFiles(find_manifest(path, **options)[0]))


def documents(n, seed=0, max_fragments=60):
    rng = random.Random(seed)
    return [support.hard_text(rng, max_fragments) for _ in range(n)]


def write_jsonl(path, texts, field="text"):
    rows = (json.dumps({"id": i, field: text}, ensure_ascii=i % 2 == 0) for i, text in enumerate(texts))
    path.write_bytes("".join(row + "\n" for row in rows).encode())
    return path


def read(inputs=None, **options):
    return [block[row] for block in read_texts(inputs, **options) for row in range(len(block))]


def expected_ids(name, texts, **options):
    """Encode with `tokenizers`, special-token text staying text."""
    reference = support.reference(name)
    reference.encode_special_tokens = True
    try:
        return [encoding.ids for encoding in reference.encode_batch(texts, **options)]
    finally:
        reference.encode_special_tokens = False


def stored(path, **options):
    return [ids.tolist() for ids in fasttok.open_corpus(path, **options)]


def flat(rows):
    return np.concatenate([np.array(row, np.int64) for row in rows]).tolist()


def contents(folder):
    """Map every name in a folder to its bytes; a leftover work folder shows as None."""
    return {path.name: path.read_bytes() if path.is_file() else None for path in folder.iterdir()}


def shuffled(items, seed):
    """Fisher-Yates on SplitMix64: the order that a seed gives in every release."""
    items, mask = list(items), 2**64 - 1
    for i in range(len(items)):
        seed = z = seed + 0x9E3779B97F4A7C15 & mask
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & mask
        z = (z ^ z >> 27) * 0x94D049BB133111EB & mask
        j = (z ^ z >> 31) % (i + 1)
        items[i], items[j] = items[j], items[i]
    return items
