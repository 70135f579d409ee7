import json
import pickle
import random
import struct
from itertools import pairwise

import numpy as np
import pytest

import fasttok
import support
from fasttok._core.io.digests import hash_rows
from fasttok._core.io.rows import best_fit
from fasttok._corpus.write.second_pass.arrange import permutation
from fasttok.errors import InputError
from support.corpus import END, documents, expected_ids, flat, problems, stored

TEXTS = ["", *documents(200), "long " * 300, ""]
pytestmark = pytest.mark.usefixtures("small_tasks")


@pytest.fixture(scope="module")
def rows():
    return expected_ids("gpt2", TEXTS)


def encode(path, texts=TEXTS, name="gpt2", **options):
    summary = fasttok.encode_corpus(support.load(name), texts=texts, output=path, **options)
    assert problems(path) == []
    return summary


@pytest.mark.parametrize("shard_tokens", [None, 1000])
@pytest.mark.parametrize("format", ["npy", "raw", "llmc", "megatron", "datatrove"])
def test_every_layout_reads_back(tmp_path, rows, format, shard_tokens):
    encode(tmp_path / "out", format=format, shard_tokens=shard_tokens)
    assert stored(tmp_path / "out") == rows
    windows = fasttok.open_corpus(tmp_path / "out").windows(65, stride=64)
    assert [window.tolist() for window in windows] == [
        flat(rows)[at : at + 65] for at in range(0, len(flat(rows)) - 64, 64)
    ]


def test_shards_hold_exactly_so_many_ids(tmp_path, rows):
    encode(tmp_path / "out.npy", shard_tokens=100)
    shards = [np.load(path) for path in sorted(tmp_path.glob("out.0*.npy"))]
    assert {len(shard) for shard in shards[:-1]} == {100} and flat(shards) == flat(rows)
    assert stored(tmp_path / "out.00001.npy") == rows


def test_raw_ids_have_no_header(tmp_path, rows):
    encode(tmp_path / "train.bin", format="raw")
    assert np.fromfile(tmp_path / "train.bin", "<u2").tolist() == flat(rows)


@pytest.mark.parametrize(("dtype", "magic"), [("uint16", (20240520, 1)), ("uint32", (20240801, 7))])
def test_llmc_header(tmp_path, rows, dtype, magic):
    encode(tmp_path / "out.bin", format="llmc", dtype=dtype)
    data = (tmp_path / "out.bin").read_bytes()
    assert struct.unpack("<256i", data[:1024]) == (*magic, len(flat(rows)), *[0] * 253)
    assert np.frombuffer(data[1024:], dtype).tolist() == flat(rows)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "dtype"), [("gpt2", np.uint16), ("xlmr", np.int32)])
def test_megatrons_own_reader(tmp_path, name, dtype):
    reader = support.require("megatron.core.datasets.indexed_dataset")
    encode(tmp_path / "out", name=name, format="megatron", shard_tokens=2000, add_special_tokens=False)
    found = []
    for index in sorted(tmp_path.glob("*.idx")):
        dataset = reader.IndexedDataset(str(index.with_suffix("")))
        edges = dataset.document_indices
        found += [[id for i in range(a, b) for id in dataset[i].tolist()] for a, b in pairwise(edges)]
        assert dataset.index.dtype == dtype and dataset.sequence_lengths.sum() <= 2000
    assert found == expected_ids(name, TEXTS, add_special_tokens=False)


def test_datatroves_own_reader(tmp_path, rows):
    reader = support.require("datatrove.utils.dataset")
    n_tokens = encode(tmp_path / "out.ds", eos=True).n_tokens
    ids = flat([*row, END] for row in rows)
    by_index = reader.DatatroveFileDataset(str(tmp_path / "out.ds"), 63, return_positions=True)
    ours = fasttok.open_corpus(tmp_path / "out.ds").windows(64, details=True)
    assert len(by_index) == len(ours) == len(ids) // 64
    for number, window in enumerate(ours):
        theirs = by_index[number]
        assert theirs["input_ids"].tolist() == ids[64 * number : 64 * number + 64]
        assert theirs["positions"].tolist() == window["position_ids"].tolist()
    first, count, _ = (tmp_path / "out.ds.metadata").read_text().splitlines()
    assert first.endswith("|2") and int(count) == n_tokens


def test_the_shuffle_is_seeded_and_its_order_is_stored(tmp_path, rows):
    orders = []
    for number, seed in enumerate([5, 5, 6]):
        encode(tmp_path / f"s{number}.npy", shuffle=True, seed=seed)
        orders.append(np.load(tmp_path / f"s{number}.order.npy").tolist())
        assert stored(tmp_path / f"s{number}.npy") == [rows[i] for i in orders[-1]]
    assert orders[0] == orders[1] != orders[2] != sorted(orders[2]) == list(range(len(rows)))


def test_the_shuffle_and_the_hash_never_change():
    assert permutation(8, 1).tolist() == [6, 4, 5, 3, 1, 7, 2, 0]
    assert hash_rows(np.frombuffer(b"a short document", np.uint8), np.array([0, 16])).tolist() == [
        9650801271135280946
    ]


def test_the_validation_split_depends_on_each_text_alone(tmp_path):
    texts = [f"document {i}" for i in range(4000)]
    summary = encode(tmp_path / "a.npy", texts, val_fraction=0.1)
    encode(tmp_path / "b.npy", ["new", *reversed(texts)], "bert", val_fraction=0.1)
    held_out = np.load(tmp_path / "a.val.order.npy").tolist()
    assert set(held_out) == set((4000 - np.load(tmp_path / "b.val.order.npy")).tolist()) - {4000}
    assert 330 < summary.n_val_documents == len(held_out) < 470
    rows = expected_ids("gpt2", texts)
    assert (
        stored(tmp_path / "a.val.npy")
        == stored(tmp_path / "a.npy", split="val")
        == [rows[i] for i in held_out]
    )
    assert stored(tmp_path / "a.npy") == [rows[i] for i in sorted(set(range(4000)) - set(held_out))]


def test_concatenated_rows_pad_only_the_last(tmp_path, rows):
    summary = encode(tmp_path / "out.npy", seq_len=64)
    ids, n_padding = np.load(tmp_path / "out.npy"), -len(flat(rows)) % 64
    assert ids.shape[1] == 64 and ids.ravel().tolist() == flat(rows) + [END] * n_padding
    assert summary.n_padding == n_padding > 0 and stored(tmp_path / "out.npy") == rows


@pytest.mark.parametrize("options", [{}, {"shuffle": True, "shard_tokens": 1000}])
def test_best_fit_keeps_documents_whole(tmp_path, rows, options):
    summary = encode(tmp_path / "out.npy", seq_len=128, pack="best-fit", **options)
    corpus, order = fasttok.open_corpus(tmp_path / "out.npy"), np.load(tmp_path / "out.order.npy")
    assert sorted(order) == list(range(len(rows))) and stored(tmp_path / "out.npy") == [
        rows[i] for i in order
    ]
    for start, ids in zip(corpus.bounds, corpus, strict=False):
        assert start % 128 == 0 or start % 128 + len(ids) <= 128
    assert summary.n_padding < 0.03 * summary.n_tokens
    real = [row["input_ids"][row["loss_mask"] == 1] for row in corpus.windows(details=True)]
    assert (
        flat(real) == flat(corpus) and list(map(len, real)) == np.load(tmp_path / "out.lengths.npy").tolist()
    )


def test_best_fit_picks_the_tightest_bin():
    rng = random.Random(0)
    lengths, rooms = [rng.randint(1, 260) for _ in range(500)], []
    for length, chosen in zip(lengths, best_fit(np.array(lengths), 200), strict=True):
        if fitting := [room for room in rooms if room >= length]:
            assert rooms[chosen] == min(fitting)
            rooms[chosen] -= length
        else:
            assert chosen == len(rooms)
            rooms.append(-length % 200)


def test_windows_feed_a_data_loader_with_workers(tmp_path, rows):
    data = support.require("torch.utils.data")
    encode(tmp_path / "out.npy", shard_tokens=1000)
    windows = fasttok.open_corpus(tmp_path / "out.npy").windows(32)
    assert len(pickle.dumps(windows)) < 1000
    batches = list(data.DataLoader(pickle.loads(pickle.dumps(windows)), batch_size=8, num_workers=1))
    assert str(batches[0].dtype) == "torch.int64"
    assert flat(batch.ravel().tolist() for batch in batches) == flat(rows)[: 32 * len(windows)]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda m: m.update(version=3), "format version is 3"),
        (lambda m: m.pop("counts"), "missing required field `counts`"),
        (lambda m: m.update(dtype="object"), "dtype must be one of .*'object'"),
        (lambda m: m["splits"]["train"].update(bounds="../other.npy"), "not a file's name"),
        (lambda m: m["files"].update({"/absolute": {"size": 1, "crc32": 1}}), "not a file's name"),
        (lambda m: m["splits"]["train"]["shards"][0].update(n_ids=-1), ">= 0 .*n_ids"),
        (lambda m: m["splits"]["train"]["shards"][0].update(n_ids=9), "the manifest says"),
    ],
)
def test_a_damaged_manifest_is_refused(tmp_path, damage, message):
    encode(tmp_path / "out.npy", ["a"])
    manifest = json.loads((tmp_path / "out.meta.json").read_text())
    damage(manifest)
    (tmp_path / "out.meta.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match=message):
        fasttok.open_corpus(tmp_path / "out.npy")
