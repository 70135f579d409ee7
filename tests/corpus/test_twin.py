"""Seeded random combinations of the flags, against what plain Python makes of the same records."""

import gzip
import json
import random

import numpy as np
import pytest

import fasttok
from support.corpus import contents, problems, shuffled, small_blocks, stored  # noqa: F401

pytestmark = [
    pytest.mark.usefixtures("small_blocks", "small_tasks"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]
TOK = fasttok.Tokenizer.from_pretrained("bytes")


def seeds(n_quick, n_all):
    return [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= n_quick)) for seed in range(n_all)]


def write_inputs(rng, folder):
    """Return (file, line, record) for every line that is not blank; a bad record is None."""
    folder.mkdir()
    rows = []
    for number in range(rng.randint(1, 5)):
        path, lines = folder / f"{number}.jsonl{rng.choice(['', '', '.gz'])}", []
        for line in range(1, rng.choice([0, 2, 3, 150]) + 1):
            text = rng.choice(["", "twin", "é" * rng.randint(1, 40), f"{rng.random()} " * rng.randint(1, 9)])
            record = {"id": len(rows), "title": rng.choice("AB"), "text": text, "score": rng.randint(0, 5)}
            lines.append(rng.choices([json.dumps(record), "", "broken"], [30, 1, 1])[0])
            if lines[-1]:
                rows.append((str(path), line, None if lines[-1] == "broken" else record))
        data = "".join(line + "\n" for line in lines).encode()
        path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return rows


def draw_layout(rng):
    options = {"format": rng.choice(["npy", "raw", "llmc", "megatron", "datatrove"])}
    for name, values in {
        "shard_tokens": [700, 5000],
        "val_fraction": [0.3],
        "shuffle": [True],
        "dedup": [True],
    }.items():
        if rng.random() < 0.4:
            options[name] = rng.choice(values)
    if options["format"] in ("npy", "raw", "llmc") and rng.random() < 0.4:
        options |= {"seq_len": rng.choice([1, 50, 64]), "pack": rng.choice(["concat", "best-fit"])}
    return options | ({"seed": rng.randrange(9)} if "shuffle" in options else {})


def draw_options(rng):
    options = draw_layout(rng)
    if rng.random() < 0.2:
        options = {name: options[name] for name in ("format", "val_fraction", "seq_len") if name in options}
        options["shard_per_part"] = True
    choices = {
        "where": [["score>=2"], ["score>=2", "title=A"]],
        "text_template": ["{title}: {text}"],
        "min_tokens": [1, 20],
        "max_tokens": [90],
        "keep": [["id"], ["id", "title"]],
    }
    return options | {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.4}


def twin(rows, options):
    """Return the documents as (ids, file, line, record), and the counts of what was left out."""
    documents, seen, counts = [], set(), dict.fromkeys(["n_skipped", "n_filtered", "n_duplicates"], 0)
    tests = {
        "score>=2": lambda record: record["score"] >= 2,
        "title=A": lambda record: record["title"] == "A",
    }
    for file, line, record in rows:
        ids = record and TOK.encode(
            options.get("text_template", "{text}").format(**record), add_special_tokens=False
        )
        if record is None:
            counts["n_skipped"] += 1
        elif not all(tests[test](record) for test in options.get("where", ())) or not (
            options.get("min_tokens", 0) <= len(ids) <= options.get("max_tokens", 1 << 30)
        ):
            counts["n_filtered"] += 1
        elif options.get("dedup") and tuple(ids) in seen:
            counts["n_duplicates"] += 1
        else:
            seen.add(tuple(ids))
            documents.append((ids, file, line, record))
    return documents, counts


def read_back(path, split, keep):
    corpus = fasttok.open_corpus(path, split=split)
    for index, ids in enumerate(corpus):
        if len(ids):
            assert (
                corpus.locate(corpus.bounds[index])
                == corpus.locate(corpus.bounds[index] + len(ids) - 1)
                == index
            )
        yield ids.tolist(), *corpus.origin(index), corpus.metadata(index) if keep else {}


def check(path, documents, options, keep):
    expected = [
        (ids, file, line, {name: record[name] for name in keep}) for ids, file, line, record in documents
    ]
    splits = fasttok.open_corpus(path).manifest["splits"]
    found = {split: list(read_back(path, split, keep)) for split in splits}
    assert problems(path) == []
    assert sorted((one for split in found.values() for one in split), key=lambda one: one[1:3]) == sorted(
        expected, key=lambda one: one[1:3]
    )
    for split in found.values() if options.get("pack") != "best-fit" else ():
        places = {one[1:3] for one in split}
        in_order = [one for one in expected if one[1:3] in places]
        assert split == (shuffled(in_order, options["seed"]) if options.get("shuffle") else in_order)
    return found


@pytest.mark.parametrize("seed", seeds(16, 40))
def test_a_job_stores_what_plain_python_would_on_any_engine(tmp_path, seed):
    rng = random.Random(seed)
    rows, options = write_inputs(rng, tmp_path / "in"), draw_options(rng)
    documents, counts = twin(rows, options)

    def encode(folder, **how):
        output, fixed = tmp_path / folder / "out", {"add_special_tokens": False, "on_error": "skip"}
        return fasttok.encode_corpus(TOK, tmp_path / "in", output, **fixed, **options, **how)

    summary = encode("one", threads=1)
    assert {name: getattr(summary, name) for name in counts} == counts
    assert (summary.n_read, summary.n_documents) == (len(rows), len(documents))
    assert sum(summary.filters.values()) == summary.n_filtered
    check(tmp_path / "one" / "out", documents, options, options.get("keep", ()))
    encode("threads", threads=4)
    for rank in (1, 0):
        encode("ranks", rank=rank, world_size=2, threads=2)
    assert contents(tmp_path / "one") == contents(tmp_path / "threads") == contents(tmp_path / "ranks")


@pytest.mark.parametrize("seed", seeds(10, 25))
def test_a_mix_without_weights_is_its_corpora_end_to_end(tmp_path, seed):
    rng, documents, held_out, paths = random.Random(f"mix {seed}"), [], set(), []
    for number in range(rng.randint(1, 3)):
        rows, path = write_inputs(rng, tmp_path / f"in{number}"), tmp_path / str(number)
        options = draw_options(rng) | {"keep": ["id"], "dtype": None if number else "uint16"}
        fasttok.encode_corpus(
            TOK, tmp_path / f"in{number}", path, add_special_tokens=False, on_error="skip", **options
        )
        for split, found in check(path, twin(rows, options)[0], options, ["id"]).items():
            documents += found
            held_out |= {one[1:3] for one in found if split == "val"}
        paths.append(path)
    options = draw_layout(rng) | {"dtype": rng.choice([None, "uint16"])}
    options["dtype"] = "uint32" if options["format"] in ("npy", "llmc") else options["dtype"]
    summary = fasttok.mix_corpora(paths, tmp_path / "mix" / "out", threads=3, **options)
    if options.get("dedup"):
        firsts = {
            tuple(one[0]): one for one in sorted(documents, key=lambda one: one[1:3] not in held_out)[::-1]
        }
        assert summary.n_duplicates == len(documents) - len(firsts)
        documents = [one for one in documents if firsts[tuple(one[0])] is one]
    moves_to_val = (
        {"pack": "best-fit"} if "val_fraction" in options else {}
    )  # which leaves the order unchecked
    found = check(tmp_path / "mix" / "out", documents, options | moves_to_val, ["id"])
    assert not held_out & {one[1:3] for one in found["train"]}


def test_a_layout_made_by_mixing_has_the_bytes_of_encoding_to_it(tmp_path):
    texts = [f"{number} " * (number % 50) for number in range(300)]
    options = {"shuffle": True, "seed": 4, "seq_len": 64, "pack": "best-fit", "shard_tokens": 5000}
    fasttok.encode_corpus(TOK, texts=texts, output=tmp_path / "plain.npy")
    fasttok.encode_corpus(TOK, texts=texts, output=tmp_path / "encoded" / "out.npy", **options)
    fasttok.mix_corpora(tmp_path / "plain.npy", tmp_path / "mixed" / "out.npy", **options)
    encoded, mixed = contents(tmp_path / "encoded"), contents(tmp_path / "mixed")
    assert encoded | {"out.meta.json": b""} == mixed | {"out.meta.json": b""}
    assert np.load(tmp_path / "mixed" / "out.00000.npy").shape == (78, 64)
