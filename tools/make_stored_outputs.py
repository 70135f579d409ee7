"""Write one tiny example of everything that fasttok stores, for later releases to open.

Usage: python tools/make_stored_outputs.py tests/compatibility/stored/NAME

Run it when a format gets a new version. The folders of earlier versions are never written again.
"""

import json
import os
import pickle
import sys
from pathlib import Path

import fasttok
from fasttok import Tokenizer, _formats
from fasttok._formats import sentencepiece
from fasttok.models._pieces import Kind

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support import picklable

TEXTS = [
    "the miller mills the meal",
    "a tall mill, a small hill",
    "",
    "the café sells the miller's meal",
    "all is still at the mill",
    "the hill is taller than the mill",
]
PROBE = "the small café mills"
CHAT = [{"role": "user", "content": "the mill"}, {"role": "assistant", "content": "still"}]
TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}"
LAYOUTS = {
    "npy.npy": {},
    "raw.bin": {"format": "raw", "dtype": "uint32"},
    "llmc.bin": {"format": "llmc"},
    "megatron.bin": {"format": "megatron"},
    "datatrove.ds": {"format": "datatrove"},
    "shards.npy": {"shard_tokens": 40, "val_fraction": 0.3, "shuffle": True},
    "rows.npy": {"seq_len": 32, "pack": "best-fit"},
}
# With origins and kept fields.
TRACED = {
    "parts.npy": {"shard_per_part": True, "val_fraction": 0.3, "seq_len": 32},
    "traced.npy": {"shuffle": True, "dedup": True},
}


def train(model, vocab_size=None, **options):
    return fasttok.train(texts=TEXTS, model=model, vocab_size=vocab_size, **options)


def from_pieces(model_type, *pieces):
    rows = [("<unk>", 0.0, Kind.UNKNOWN), *((piece, -1.0, Kind.NORMAL) for piece in pieces)]
    return Tokenizer._from_spec(sentencepiece.build(rows, model_type))


def one_of_each_model(bpe):
    plain = {"normalization_rule_name": "identity", "byte_fallback": False}
    unigram = train("unigram", 28, output="unigram", **plain)
    return {
        "bpe": bpe,
        "wordpiece": train("wordpiece", 50, output="wordpiece"),
        "unigram": unigram,
        "wordlevel": train("word"),
        "piece-unigram": Tokenizer.from_pretrained("unigram/tokenizer.model"),
        "piece-bpe": from_pieces("bpe", *"▁thesmalcféi", "ll", "th", "the"),
        "piece-bpe-respelled": from_pieces("bpe", *"▁esmalcféi", "th", "the"),
        "piece-words": from_pieces("word", "▁the", "▁small"),
        "greedy": unigram.with_segmentation("greedy"),
        "sampled": unigram.with_sampling(alpha=0.5, seed=1),
        "dropout": bpe.with_sampling(dropout=0.5, seed=1),
    }


def describe(tok, is_random=False):
    ids = tok.encode(PROBE)
    known = {"n_ids": len(tok), "text": tok.decode(ids), "special_tokens": tok.special_tokens_map}
    return known if is_random else {**known, "ids": ids, "fingerprint": _formats.fingerprint(tok._spec)}


def main():
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True)
    os.chdir(folder)
    bpe = train("bpe", 270, special_tokens=["<|endoftext|>"])
    bpe.eos_token, bpe.chat_template = "<|endoftext|>", TEMPLATE
    bpe.save_pretrained("bpe")
    pruned, _ = fasttok.prune(bpe, texts=[PROBE], output="pruned")
    models = one_of_each_model(bpe)
    Path("pickles").mkdir()
    for name, tok in models.items():
        Path("pickles", f"{name}.pickle").write_bytes(pickle.dumps(tok, 4))
    saved = Tokenizer.from_pretrained("bpe")
    for name, options in LAYOUTS.items():
        fasttok.encode_corpus(saved, texts=TEXTS, output=f"corpora/{name}", eos=True, **options)
    fasttok.encode_corpus(saved, texts=[{"messages": CHAT}], output="corpora/chat.npy", chat=True)
    records = [{"text": text, "row": row} for row, text in enumerate([*TEXTS, None])][::-1]
    for name, options in TRACED.items():
        job = {"texts": records, "output": f"corpora/{name}", "on_error": "skip", "keep": ["row"]}
        fasttok.encode_corpus(saved, **job, **options)
    picklable.store(Path("pickles", "others"))
    expected = {
        "texts": TEXTS,
        "probe": PROBE,
        "corpora": list(LAYOUTS),
        "traced": list(TRACED),
        "tokenizers": {name: describe(tok, name in ("sampled", "dropout")) for name, tok in models.items()},
    }
    expected["tokenizers"]["pruned"] = describe(pruned)
    Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
