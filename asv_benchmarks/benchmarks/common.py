"""Tokenizers from the hub, and seeded text, so that the suite needs no data of its own."""

import functools
import itertools
import json
import random
from pathlib import Path

import fasttok

HUB = {
    "byte-bpe": "openai-community/gpt2",
    "wordpiece": "google-bert/bert-base-multilingual-cased",
    "unigram": "FacebookAI/xlm-roberta-base",
}
MODELS = [*HUB, "char-bpe", "word"]

# The first and last letter of each class of script, and what stands between its words.
SCRIPTS = {
    "latin": ("a", "z", [" "] * 12 + [", ", ". ", ".\n"]),
    "code": ("a", "z", [" ", "_", ".", "(", ", ", ")\n    ", " = ", ":\n        ", "[0]"]),
    "cyrillic": ("а", "я", [" "] * 12 + [", ", ". ", ".\n"]),
    "cjk": ("一", "龥", [""] * 12 + ["，", "。", "。\n"]),
}


@functools.cache
def documents(script, n_bytes, seed=0):
    """Return documents of about 5 kB, whose words and letters both follow Zipf's law."""
    rng = random.Random(seed)
    first, last, gaps = SCRIPTS[script]
    letters = [chr(code) for code in range(ord(first), ord(last) + 1)][:4000]
    letter_weights = _zipf(len(letters))
    longest = 3 if script == "cjk" else 10
    words = [
        "".join(rng.choices(letters, cum_weights=letter_weights, k=rng.randint(1, longest)))
        for _ in range(100_000)
    ]
    word_weights = _zipf(len(words))
    texts = []
    while n_bytes > 0:
        pairs = zip(
            rng.choices(words, cum_weights=word_weights, k=700), rng.choices(gaps, k=700), strict=True
        )
        texts.append("".join(itertools.chain.from_iterable(pairs)))
        n_bytes -= len(texts[-1].encode())
    return texts


def _zipf(n):
    return list(itertools.accumulate(1 / rank for rank in range(1, n + 1)))


def write_jsonl(path, texts):
    with Path(path).open("w", encoding="utf-8") as file:
        file.writelines(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts)


def save_tokenizers():
    """Write one tokenizer per model into the current folder; for `setup_cache`."""
    for model, name in HUB.items():
        fasttok.Tokenizer.from_pretrained(name).save(f"{model}.json")
    texts = [text for script in SCRIPTS for text in documents(script, 500_000, seed=1)]
    # As Llama 2 has it: no pre-tokenizer, and bytes for unknown characters.
    llama = fasttok.Tokenizer(fasttok.models.BPE(byte_fallback=True))
    llama.pre_tokenizer = fasttok.pre_tokenizers.Metaspace()
    byte_tokens = [f"<0x{byte:02X}>" for byte in range(256)]
    llama.train_from_iterator(texts, fasttok.trainers.BpeTrainer(vocab_size=16_000, show_progress=False))
    vocab = llama.get_vocab() | {token: len(llama) + i for i, token in enumerate(byte_tokens)}
    fasttok.Tokenizer(
        fasttok.models.BPE(vocab, llama.model._merge_pairs(), byte_fallback=True),
        normalizer=fasttok.normalizers.Replace(" ", "▁"),
    ).save("char-bpe.json")
    fasttok.train(texts=texts, model="word", vocab_size=30_000).save("word.json")


def load(model):
    """Load a tokenizer that `save_tokenizers` wrote, with its tables built and its cache cold."""
    tokenizer = fasttok.Tokenizer.from_pretrained(f"{model}.json")
    tokenizer.encode("")
    return tokenizer
