"""Corpora in seeded random layouts, and what they hold as plain lists."""

import json
import random
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import fasttok
from fasttok._corpus.layout.names import MANIFEST_SUFFIX
from fasttok._corpus.read import split, stats
from support.chat import PICKY, said, tokenizer_for
from support.corpus import shrink_tasks

TOK = tokenizer_for(PICKY)
SOURCES = "ABC"  # The documents of each input hold its letter, and no other's.


@pytest.fixture
def small_reads(monkeypatch, small_blocks):
    """Make a few thousand ids cross many parts and stretches."""
    shrink_tasks(monkeypatch.setattr)
    monkeypatch.setattr(split, "IDS_AT_ONCE", 150)
    for module in (split, stats):
        monkeypatch.setattr(module, "DOCUMENTS_AT_ONCE", 11)


def store_random(folder, seed):
    """Write three inputs, and encode them in a random layout. Return the output."""
    rng = random.Random(seed)
    is_chat, inputs = seed % 2 == 1, [folder / f"{letter}.jsonl" for letter in SOURCES]
    for path in inputs:
        texts = [path.stem + "".join(rng.choices("abc é你", k=int(rng.expovariate(0.04)))) for _ in range(30)]
        records = [
            {"messages": [said("user", "q"), said("assistant", text)]} if is_chat else {"text": text}
            for text in texts
        ]
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    options = {
        "chat": is_chat,
        "val_fraction": rng.choice([0, 0.3]),
        "dtype": rng.choice(["uint16", "uint32"]),
    }
    if rng.random() < 0.6:
        options |= {"seq_len": rng.choice([64, 100]), "pack": rng.choice(["concat", "best-fit"])}
    if seed % 3 == 0 and options.get("pack") != "best-fit":
        options |= {"shard_per_part": True}
    else:
        options |= {"shuffle": rng.random() < 0.5, "shard_tokens": rng.choice([None, 100, 700])}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of conversations that are cut
        fasttok.encode_corpus(TOK, inputs, folder / "out.npy", threads=1, **options)
    return folder / "out.npy"


class Place(NamedTuple):
    """One stored id."""

    id: int
    mask: int
    document: int | None  # None for padding


def places(path, name="train"):
    """Read a split with NumPy alone."""
    folder = Path(path).parent
    manifest = json.loads(Path(path).with_suffix(MANIFEST_SUFFIX).read_text())
    seq_len, entry = manifest["options"]["seq_len"], manifest["splits"][name]
    found, n_before = [], 0
    for section in entry.get("parts") or [entry]:
        ids, mask = [], []
        for shard in section["shards"]:
            own = np.load(folder / shard["ids"]).ravel().tolist()
            mask += np.load(folder / shard["mask"]).ravel().tolist() if shard["mask"] else [1] * len(own)
            ids += own
        bounds = np.load(folder / section["bounds"]).tolist()
        lengths = section["lengths"] and np.load(folder / section["lengths"]).tolist()
        for at, id in enumerate(ids):
            if lengths and at % seq_len >= lengths[at // seq_len]:
                found.append(Place(id, 0, None))
            else:
                found.append(Place(id, mask[at], n_before + sum(bound <= at for bound in bounds[1:-1])))
        n_before += section["n_documents"]
    return found


def by_document(found):
    documents = {}
    for place in found:
        if place.document is not None:
            documents.setdefault(place.document, []).append(place)
    return list(documents.values())


def ids_of(found):
    return [place.id for place in found]


def labels_of(found):
    return [place.id if place.mask else -100 for place in found]


def positions_of(found):
    """Count from 0 at the start, and at each new document. Padding is at 0."""
    positions = []
    for at, place in enumerate(found):
        goes_on = at and place.document is not None and place.document == found[at - 1].document
        positions.append(positions[-1] + 1 if goes_on else 0)
    return positions
