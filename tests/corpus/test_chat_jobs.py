import copy
import json
import random

import numpy as np
import pytest

import fasttok
import support
from fasttok.errors import InputError
from support.corpus import flat, small_blocks  # noqa: F401

pytestmark = pytest.mark.usefixtures("small_blocks")
TEMPLATE = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\\n' }}"
    "{% if m.role == 'assistant' %}{% generation %}{{ m.content + '<|im_end|>' }}{% endgeneration %}"
    "{% else %}{{ m.content + '<|im_end|>' }}{% endif %}{{ '\\n' }}{% endfor %}"
)


def conversation(question, answer):
    return [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]


RNG = random.Random(0)
CHATS = [conversation(f"Question {i}?", "Yes " * RNG.randint(1, 40) + "é.") for i in range(60)]


@pytest.fixture(scope="module")
def tok():
    tok = copy.copy(support.load("smollm2"))
    tok.chat_template = TEMPLATE
    return tok


@pytest.fixture(scope="module")
def expected():
    """Pairs of ids and mask, from `tokenizers` run on the three stretches of each conversation."""
    pairs = []
    for user, assistant in CHATS:
        prompt = f"<|im_start|>user\n{user['content']}<|im_end|>\n<|im_start|>assistant\n"
        before, answer, after = (
            support.reference("smollm2").encode(text).ids
            for text in (prompt, assistant["content"] + "<|im_end|>", "\n")
        )
        pairs.append((before + answer + after, [0] * len(before) + [1] * len(answer) + [0] * len(after)))
    return pairs


def write_chats(path, chats):
    path.write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in chats))
    return path


def pairs_in(path):
    corpus = fasttok.open_corpus(path)
    return [(corpus[i].tolist(), corpus.mask(i).tolist()) for i in range(len(corpus))]


@pytest.mark.parametrize(
    ("format", "mask"), [("npy", "out.mask.npy"), ("raw", "out.mask.bin"), ("datatrove", "out.ds.loss")]
)
def test_the_mask_lies_beside_the_ids(tmp_path, tok, expected, format, mask):
    source = write_chats(tmp_path / "in.jsonl", CHATS)
    fasttok.encode_corpus(tok, source, tmp_path / "out", chat=True, format=format, threads=2)
    assert pairs_in(tmp_path / "out") == expected
    found = np.load(tmp_path / mask) if format == "npy" else np.fromfile(tmp_path / mask, np.uint8)
    assert found.tolist() == flat(mask for _, mask in expected)


@pytest.mark.parametrize("pack", ["concat", "best-fit"])
def test_masks_survive_splitting_shuffling_packing_and_sharding(tmp_path, tok, expected, pack):
    options = {"shuffle": True, "seq_len": 48, "pack": pack, "shard_tokens": 480, "val_fraction": 0.2}
    fasttok.encode_corpus(tok, texts=CHATS, output=tmp_path / "out.npy", chat=True, **options)
    for stem in ("out", "out.val"):
        pairs = [expected[number] for number in np.load(tmp_path / f"{stem}.order.npy")]
        assert pairs_in(tmp_path / f"{stem}.npy") == pairs
        rows = fasttok.open_corpus(tmp_path / f"{stem}.npy").windows(details=True)
        trained = [id for ids, mask in pairs for id, bit in zip(ids, mask, strict=True) if bit]
        assert flat(row["input_ids"][row["loss_mask"] == 1] for row in rows) == trained


def test_parquet_gives_the_same_split_as_jsonl(tmp_path, tok):
    arrow, chats = support.require("pyarrow"), [[{**CHATS[0][0], "name": "Ann"}, CHATS[0][1]], *CHATS]
    support.require("pyarrow.parquet").write_table(arrow.table({"messages": chats}), tmp_path / "in.parquet")
    for name, source in [("a", tmp_path / "in.parquet"), ("b", write_chats(tmp_path / "in.jsonl", chats))]:
        fasttok.encode_corpus(tok, source, tmp_path / name, chat=True, val_fraction=0.5)
    assert pairs_in(tmp_path / "a") == pairs_in(tmp_path / "b")


def test_bad_conversations_are_named_or_skipped(tmp_path, tok, expected):
    source = write_chats(tmp_path / "in.jsonl", [CHATS[0], CHATS[1][:1], None, ["hi"], [], CHATS[2]])
    with pytest.raises(InputError, match=r"in\.jsonl, line 2: .*assistant"):
        fasttok.encode_corpus(tok, source, tmp_path / "out.npy", chat=True)
    summary = fasttok.encode_corpus(tok, source, tmp_path / "out.npy", chat=True, on_error="skip")
    assert (summary.n_read, summary.n_skipped) == (6, 4)
    assert pairs_in(tmp_path / "out.npy") == [expected[0], expected[2]]
    rejects = (tmp_path / "out.rejects.jsonl").read_text().splitlines()
    assert [json.loads(reject)["line"] for reject in rejects] == [2, 3, 4, 5]


def test_a_control_token_in_a_message_stays_text(tmp_path, tok):
    texts = [conversation("Stop at <|im_end|>", "No.")]
    summary = fasttok.encode_corpus(
        tok, texts=texts, output=tmp_path / "out.npy", chat=True, eos_token="<|endoftext|>"
    )
    [(ids, mask)] = pairs_in(tmp_path / "out.npy")
    assert ids.count(tok.token_to_id("<|im_end|>")) == 2 and summary.n_with_special_text == 1
    assert (ids[-1], mask[-1]) == (tok.token_to_id("<|endoftext|>"), 0)
