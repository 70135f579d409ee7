"""Targets that run corpus jobs."""

from fuzz.checks import agree, or_refusal
from fuzz.mutations import stretched_text

import fasttok
from support.corpus import stored, write_jsonl
from support.parity import coin


def corpus_jobs(rng, folder):
    texts = ["x" + stretched_text(rng) for _ in range(rng.randint(1, 20))]
    tok, source = fasttok.Tokenizer.from_pretrained("bytes"), write_jsonl(folder / "a.jsonl", texts)
    packing = {"seq_len": rng.choice([1, 2, 63, 64, 65, 999]), "pack": "best-fit", "eos": True}
    options = {"val_fraction": rng.choice([0, 0.3]), "shuffle": coin(rng), "overwrite": True}
    or_refusal(fasttok.encode_corpus, tok, source, folder / "packed.npy", **packing, **options)
    fasttok.encode_corpus(tok, source, folder / "a.npy", shuffle=coin(rng), overwrite=True)
    return agree(sorted(tok.batch_decode(stored(folder / "a.npy"), skip_special_tokens=True)), sorted(texts))
