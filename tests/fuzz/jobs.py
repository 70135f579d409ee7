"""Targets that run corpus jobs, and damage what those stored."""

import functools
import json

from fuzz import mutations
from fuzz.checks import agree, or_refusal
from fuzz.mutations import damage_bytes, damage_value, stretched_text

import fasttok
import support
from fasttok._corpus.layout.manifest import find_manifest
from fasttok._corpus.read.stats import measure
from fasttok._corpus.read.stored import StoredFiles
from support import chat
from support.corpus import problems, stored, write_jsonl
from support.parity import coin


@functools.cache
def byte_tokenizer():
    return fasttok.Tokenizer.from_pretrained("bytes")


def draw_layout(rng):
    layout = {"shuffle": coin(rng), "shard_tokens": rng.choice([None, None, 2000]), "overwrite": True}
    if coin(rng):
        return layout | {"format": rng.choice(["raw", "llmc", "megatron", "datatrove"])}
    rows = {"seq_len": rng.choice([2, 63, 64, 65, 999]), "pack": rng.choice(["concat", "best-fit"])}
    return layout | {"dtype": rng.choice(["uint16", "uint32", "int64"])} | (rows if coin(rng) else {})


def documents_in(path):
    splits = fasttok.open_corpus(path).manifest["splits"]
    rows = [row for split in splits for row in stored(path, split=split)]
    return sorted(byte_tokenizer().batch_decode(rows, skip_special_tokens=True))


def damage_file(rng, path):
    if path.suffix == ".json" and coin(rng, 0.9):
        path.write_text(json.dumps(damage_value(rng, json.loads(path.read_bytes()))))
    elif path.suffix == ".npy" and path.stat().st_size > 136:  # A file of another size is refused at once.
        data, number = bytearray(path.read_bytes()), rng.choice(mutations.ODD_INTEGERS) % 2**64
        at = rng.randrange(128, len(data) - 7, 8)
        data[at : at + 8] = number.to_bytes(8, "little")
        path.write_bytes(data)
    else:
        path.write_bytes(damage_bytes(rng, path.read_bytes()))


def read_in_every_way(rng, path):
    or_refusal(problems, path)
    or_refusal(
        lambda: measure(StoredFiles(find_manifest(path)[0], streams=True), ["train"], byte_tokenizer())
    )
    or_refusal(fasttok.mix_corpora, path, path.with_name("c.npy"), dedup=coin(rng), **draw_layout(rng))
    if not (corpus := or_refusal(fasttok.open_corpus, path)):
        return
    for read in (corpus.__getitem__, corpus.origin, corpus.metadata):
        or_refusal(read, rng.randrange(len(corpus)))
    or_refusal(corpus.__getitem__, slice(30))
    if windows := or_refusal(corpus.windows, 7, details=True):
        or_refusal(windows.__getitem__, rng.randrange(len(windows)))
        or_refusal(lambda: next(iter(corpus.batches(2, 7)), None))
        or_refusal(corpus.locate, rng.randrange(7))


def corpus_jobs(rng, folder):
    texts = rng.choices(["x" + stretched_text(rng) for _ in range(12)], k=rng.randint(1, 20))
    source, dedup = write_jsonl(folder / "source.jsonl", texts), coin(rng)
    options = {"val_fraction": rng.choice([0, 0.3]), "keep": ["id"] * coin(rng), "eos": True, "dedup": dedup}
    fasttok.encode_corpus(byte_tokenizer(), source, folder / "a", **draw_layout(rng), **options)
    first, mixed = folder / "a.meta.json", folder / "b.meta.json"
    expected = sorted({*texts} if dedup else texts)
    agree(documents_in(first), expected)
    fasttok.mix_corpora([first, first], folder / "b", dedup=dedup, **draw_layout(rng))
    agree(documents_in(mixed), expected if dedup else sorted(expected * 2))
    if coin(rng, 0.3):
        weighing = {"weights": [rng.random(), 1], "tokens": rng.choice([1, 100, 9999])}
        or_refusal(fasttok.mix_corpora, [first, first], folder / "b", **weighing, **draw_layout(rng))
    for stem in "ab":
        manifest = folder / f"{stem}.meta.json"
        names = list(json.loads(manifest.read_bytes())["files"])
        damage_file(rng, manifest if coin(rng, 0.6) else folder / rng.choice(names))
        read_in_every_way(rng, manifest)
    return True


@functools.cache
def chat_tokenizer():
    return chat.tokenizer_for(chat.PICKY)


def draw_chat_record(rng, is_pair):
    question, answer, other = (
        support.hard_text(rng, 5, ("<|end|>", "<think>", "</tool_call>")) for _ in range(3)
    )
    messages = rng.choice([chat.CHAT, chat.REASONED, chat.WITH_PARTS, chat.WITH_CALL])
    if is_pair:
        sides = {"chosen": messages, "rejected": [*messages[:-1], chat.said("assistant", other)]}
        return rng.choice([sides, {"prompt": question, "chosen": answer, "rejected": other}])
    shapes = [
        {"messages": [*messages, chat.said("user", question), chat.said("assistant", answer, weight=1)]},
        {"messages": json.dumps(messages), "tools": chat.TOOLS, "chat_template_kwargs": {"a": 1}},
        {"conversations": [{"from": "human", "value": question}, {"from": "gpt", "value": answer}]},
        {"instruction": question, "input": other, "output": answer, "history": [[question, other]]},
        {"system": other, "prompt": messages[:-1], "completion": messages[-1:]},
    ]
    return rng.choice(shapes)


def chat_records(rng, folder):
    tok, is_pair = chat_tokenizer(), coin(rng, 0.3)
    lines = []
    for _ in range(12):
        line = json.dumps(damage_value(rng, draw_chat_record(rng, is_pair))).encode()
        lines.append(damage_bytes(rng, line, mutations.JSON_SPLINTERS) if coin(rng, 0.2) else line)
    (folder / "a.jsonl").write_bytes(b"\n".join(lines))
    options = {
        "train_on": rng.choice(["assistant", "last", "all"]),
        "special_text": rng.choice(["text", "match", "error"]),
    }
    if coin(rng):
        options |= {
            "seq_len": rng.choice([1, 40, 90]),
            "too_long": rng.choice(["drop", "truncate", "split", "error"]),
        }
    options |= {"chat": True, "on_error": "skip", "threads": 1, "overwrite": True}
    if or_refusal(fasttok.encode_corpus, tok, folder / "a.jsonl", folder / "a.npy", **options) is not None:
        agree(problems(folder / "a.npy"), [], options)
    question, answer = ("x" + stretched_text(rng, ("<|end|>", "<|start|>")) for _ in range(2))
    messages = [chat.said("user", question), chat.said("assistant", answer)]
    found = chat.store(tok, [{"messages": messages}])
    agree(found.texts, [tok.apply_chat_template(messages, tokenize=False)])
    agree(found.ids[0].count(tok.token_to_id("<|end|>")), 2, messages)
    return agree(found.learned, [[answer + "<|end|>"]])
