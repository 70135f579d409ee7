"""Documents, slices, windows and batches."""

import json
import pickle
import random
import socket
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

import fasttok
from fasttok._corpus.read.batches import Permutation
from support import require
from support.layouts import TOK, by_document, ids_of, labels_of, places, positions_of


def test_documents_and_slices_are_those_of_a_list(output):
    corpus, rows = fasttok.open_corpus(output), [*map(ids_of, by_document(places(output)))]
    assert [ids.tolist() for ids in corpus] == rows
    rng = random.Random(0)
    for _ in range(30):
        ends = (rng.choice([None, rng.randint(-100, 100)]) for _ in range(2))
        chosen = slice(*ends, rng.choice([None, None, 2, -1, -3]))
        assert corpus[chosen].tolist() == rows[chosen]
        assert corpus[chosen].ids.dtype == np.uint32


def test_windows_have_the_labels_and_positions_of_their_ids(output):
    found = places(output)
    windows = pickle.loads(pickle.dumps(fasttok.open_corpus(output).windows(45, stride=31, labels=True)))
    expected = [found[start : start + 45] for start in range(0, len(found) - 44, 31)]
    for window, own in zip(windows, expected, strict=True):
        assert {array.dtype for array in window.values()} == {np.dtype(np.int64)}
        assert {name: array.tolist() for name, array in window.items()} == {
            "input_ids": ids_of(own),
            "labels": labels_of(own),
            "position_ids": positions_of(own),
            "loss_mask": [place.mask for place in own],
        }


def test_ranks_share_one_epoch_and_go_on_from_any_step(output):
    corpus, ids = fasttok.open_corpus(output), ids_of(places(output))
    windows = [tuple(ids[start : start + 40]) for start in range(0, len(ids) - 39, 40)]
    seen = Counter()
    for rank in range(3):
        options = {"seed": 5, "rank": rank, "world_size": 3}
        batches = list(corpus.batches(2, 40, **options))
        assert len(batches) == len(windows) // 6 > 2
        assert {(batch.shape, batch.dtype) for batch in batches} == {((2, 40), np.dtype(np.int64))}
        seen.update(tuple(row) for batch in batches for row in batch.tolist())
        for start in (2, len(batches)):
            rest = corpus.batches(2, 40, start=start, labels=True, **options)
            assert len(rest) == len(batches) - start
            assert [batch["input_ids"].tolist() for batch in rest] == [b.tolist() for b in batches[start:]]
    assert seen <= Counter(windows)


@pytest.fixture
def plain(tmp_path):
    fasttok.encode_corpus(TOK, texts=[f"{n:07}" for n in range(50)], output=tmp_path / "out.npy")
    return tmp_path / "out.npy"


def test_a_step_has_the_same_windows_on_any_number_of_ranks(plain):
    corpus = fasttok.open_corpus(plain)
    halves = zip(*(corpus.batches(3, 8, rank=rank, world_size=2) for rank in range(2)), strict=True)
    assert np.array_equal([np.concatenate(step) for step in halves], list(corpus.batches(6, 8)))
    assert not np.array_equal(next(corpus.batches(6, 8)), next(corpus.batches(6, 8, seed=1)))


@pytest.mark.parametrize(
    "wrong", [{"batch_size": 0}, {"rank": 1}, {"world_size": 0}, {"start": 26}, {"start": -1}, {"seed": -1}]
)
def test_batches_refuse_a_wrong_number_at_once(plain, wrong):
    with pytest.raises(ValueError, match=f"{min(wrong)} must be"):
        fasttok.open_corpus(plain).batches(**{"batch_size": 2, "length": 8} | wrong)


def test_a_corpus_without_one_full_step_gets_a_warning(plain):
    with pytest.warns(UserWarning, match="has 50 windows, and a step takes 64"):
        assert list(fasttok.open_corpus(plain).batches(32, 8, world_size=2)) == []


def test_pairs_have_no_windows(pairs):
    corpus = fasttok.open_corpus(pairs[1])
    for call in (corpus.windows, lambda: corpus.batches(1)):
        with pytest.raises(ValueError, match=r"preference pairs.*to_dataset"):
            call()


@pytest.mark.parametrize("n", [1, 2, 3, 255, 256, 257, 512, 1500])
def test_the_order_has_each_window_once(n):
    assert sorted(map(Permutation(n, n).at, range(n))) == list(range(n))


def test_the_order_never_changes():
    assert [*map(Permutation(1000, 0).at, range(5))] == [250, 123, 996, 611, 698]
    assert [*map(Permutation(10**12, 2**64 - 1).at, (0, 10**12 - 1))] == [972124018920, 573023123919]


def test_neighbours_in_the_order_are_unrelated():
    tenths = [number // 10**9 for number in map(Permutation(10**10, 1).at, range(10_001))]
    steps = np.bincount(10 * np.array(tenths[:-1]) + tenths[1:], minlength=100)
    assert ((steps - 100) ** 2 / 100).sum() < 150  # chi-squared, with 99 degrees of freedom


LOOP = """
import json, sys, torch, fasttok
import torch.distributed as dist

path, port, rank = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
listener = {"master_listen_fd": int(sys.argv[4])} if rank == 0 else {}
store = dist.TCPStore("127.0.0.1", port, 2, rank == 0, **listener)
dist.init_process_group("gloo", store=store, rank=rank, world_size=2)

def train(start, stop, weights):
    layer = torch.nn.Embedding.from_pretrained(weights.clone(), freeze=False)
    model, seen = torch.nn.parallel.DistributedDataParallel(layer), []
    batches = fasttok.open_corpus(path).batches(4, 8, seed=3, rank=rank, world_size=2, start=start)
    for batch in map(torch.from_numpy, list(batches)[:stop]):
        torch.nn.functional.cross_entropy(model(batch[:, :-1]).transpose(1, 2), batch[:, 1:]).backward()
        layer.weight.data -= layer.weight.grad
        model.zero_grad()
        seen += batch.tolist()
    return layer.weight.data, seen

whole, seen = train(0, None, torch.zeros(300, 300))
resumed, _ = train(2, None, train(0, 2, torch.zeros(300, 300))[0])
print(json.dumps({"seen": seen, "norm": whole.norm().item(), "resumes": torch.equal(whole, resumed)}))
dist.destroy_process_group()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface as Linux does")
def test_two_pytorch_processes_train_in_step_and_resume(plain, monkeypatch):
    require("torch")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    with socket.create_server(("127.0.0.1", 0)) as server:  # PyTorch's own would listen on every address.
        command, fd = [sys.executable, "-c", LOOP, plain, str(server.getsockname()[1])], server.fileno()
        ranks = [
            subprocess.Popen([*command, rank, str(fd)], stdout=subprocess.PIPE, pass_fds=[fd])
            for rank in "01"
        ]
    try:
        first, second = (json.loads(rank.communicate(timeout=150)[0].splitlines()[-1]) for rank in ranks)
    finally:
        for rank in ranks:
            rank.kill()
    assert first["resumes"] and second["resumes"] and first["norm"] == second["norm"] > 0
    assert len(first["seen"]) == len(second["seen"]) == 24
    assert len(set(map(tuple, first["seen"] + second["seen"]))) == 48
