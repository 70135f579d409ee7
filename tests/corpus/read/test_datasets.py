"""`to_dataset`, against plain lists and against the trainers' own preparation."""

import pickle
from itertools import groupby

import pytest

import fasttok
from fasttok._corpus.read import datasets
from support import require
from support.chat import PICKY, said
from support.layouts import TOK, by_document, ids_of, labels_of, places, positions_of


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(require("datasets").config, "HF_DATASETS_CACHE", tmp_path / "cache")
    return tmp_path / "cache"


def test_rows_are_the_documents_or_the_stored_rows(output, tmp_path):
    corpus, found = fasttok.open_corpus(output), places(output)
    rows = [{"input_ids": ids_of(own), "labels": labels_of(own)} for own in by_document(found)]
    assert corpus.to_dataset(packed=False).to_list() == rows
    if seq_len := corpus.manifest["options"]["seq_len"]:
        stored = (found[start : start + seq_len] for start in range(0, len(found), seq_len))
        rows = [
            {
                "input_ids": ids_of(own),
                "labels": labels_of(own),
                "seq_lengths": [len([*run]) for _, run in groupby(place.document for place in own)],
                "position_ids": positions_of(own),
            }
            for own in ([place for place in row if place.document is not None] for row in stored)
        ]
    assert corpus.to_dataset().to_list() == rows
    assert corpus.to_dataset(cache_dir=tmp_path / "own").to_list() == rows


def test_a_large_data_set_is_mapped_from_a_file_that_follows_the_corpus(tmp_path, cache, monkeypatch):
    monkeypatch.setattr(datasets, "MAX_IDS_IN_MEMORY", 100)
    for text in ("a" * 5000, "b" * 5000, "b" * 5000):
        fasttok.encode_corpus(TOK, texts=[text], output=tmp_path / "out.npy", overwrite=True)
        pickled = pickle.dumps(fasttok.open_corpus(tmp_path / "out.npy").to_dataset())
        assert len(pickled) < 5000
        assert pickle.loads(pickled)[0]["input_ids"] == TOK.encode(text)
    assert len(list(cache.rglob("*.arrow"))) == 2


@pytest.mark.parametrize("options", [{}, {"seq_len": 4}])
def test_empty_splits_and_documents_give_no_empty_sequences(tmp_path, options):
    options = options | {"add_special_tokens": False, "val_fraction": 1e-9}
    fasttok.encode_corpus(TOK, texts=["", "ab", "", "", "cde", ""], output=tmp_path / "out.npy", **options)
    train, val = (
        fasttok.open_corpus(tmp_path / "out.npy", split=name).to_dataset() for name in ("train", "val")
    )
    assert len(val) == 0 and val.features == train.features
    if "seq_len" in options:
        assert list(train["seq_lengths"]) == [[2, 2], [1]]
    else:
        assert [*map(len, train["input_ids"])] == [0, 2, 0, 0, 3, 0]
        with pytest.raises(ValueError, match="stored without seq_len"):
            fasttok.open_corpus(tmp_path / "out.npy").to_dataset(packed=True)


def test_pairs_come_in_three_columns(pairs):
    records, output = pairs
    texts = [
        {name: TOK.decode(ids) for name, ids in row.items()}
        for row in fasttok.open_corpus(output).to_dataset()
    ]
    assert sorted(texts, key=lambda row: len(row["prompt_ids"])) == [
        {
            "prompt_ids": f"<|start|>user:{record['prompt'][0]['content']}<|end|>\n<|start|>assistant:",
            "chosen_ids": record["chosen"][0]["content"] + "<|end|>\n",
            "rejected_ids": record["rejected"][0]["content"] + "<|end|>\n",
        }
        for record in records
    ]


# The same text as PICKY's, with the blocks from which TRL takes its mask.
MARKED = (
    "{% for m in messages %}<|start|>{{ m.role }}:{% if m.role == 'assistant' %}"
    "{% generation %}{{ m.content }}<|end|>{% endgeneration %}{% else %}{{ m.content }}<|end|>{% endif %}"
    "{{ '\\n' }}{% endfor %}"
)
CHATS = [
    {"messages": [said("user", "Why?" * n), said("assistant", "So" * (7 - n))] * (1 + n % 2)}
    for n in range(4)
]


@pytest.fixture
def first_loss(tmp_path):
    """Train a tiny random model for one step, on all rows, and return what the trainer logs."""
    transformers, torch = require("transformers"), require("torch")
    TOK.save(tmp_path / "tokenizer.json")

    def first_loss(trainer_class, config_class, dataset, template=MARKED, collator=None, **options):
        tok = transformers.PreTrainedTokenizerFast(
            tokenizer_file=str(tmp_path / "tokenizer.json"),
            eos_token="<|end|>",
            pad_token="<s>",
            chat_template=template,
        )
        torch.manual_seed(0)
        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = transformers.LlamaConfig(
            vocab_size=len(tok), initializer_range=0.5, use_cache=False, **sizes
        )
        model, others = transformers.LlamaForCausalLM(config), {"data_collator": collator}
        if "DPO" in config_class.__name__:  # Against itself, a model's loss is ln 2 on any data.
            others["ref_model"] = transformers.LlamaForCausalLM(config)
        quiet = {
            "report_to": "none",
            "save_strategy": "no",
            "disable_tqdm": True,
            "use_cpu": True,
            "bf16": False,
        }
        args = config_class(
            str(tmp_path), max_steps=1, per_device_train_batch_size=len(dataset), **quiet, **options
        )
        trainer = trainer_class(model, args=args, train_dataset=dataset, processing_class=tok, **others)
        return trainer.train().training_loss

    return first_loss


def test_trainers_have_the_loss_of_trls_own_preparation(tmp_path, first_loss):
    trl, transformers = require("trl"), require("transformers")
    sft, plain = (trl.SFTTrainer, trl.SFTConfig), (transformers.Trainer, transformers.TrainingArguments)
    loss = pytest.approx(
        first_loss(*sft, require("datasets").Dataset.from_list(CHATS), assistant_only_loss=True), 1e-5
    )
    options = {"chat": True, "seq_len": 160, "pack": "best-fit", "threads": 1}
    fasttok.encode_corpus(TOK, texts=CHATS, output=tmp_path / "out.npy", **options)
    corpus = fasttok.open_corpus(tmp_path / "out.npy")
    single, packed = corpus.to_dataset(packed=False), corpus.to_dataset()
    assert 1 < len(packed) < len(single)
    assert first_loss(*sft, single) == loss
    assert first_loss(*sft, packed) == loss
    assert first_loss(*sft, packed.remove_columns("seq_lengths")) != loss
    assert first_loss(*plain, single, collator=transformers.DataCollatorWithFlattening()) == loss
    collator = require("trl.trainer.sft_trainer").DataCollatorForLanguageModeling(pad_token_id=0)
    assert first_loss(*plain, packed, collator=collator, remove_unused_columns=False) == loss
    assert (
        first_loss(*plain, corpus.windows(labels=True), collator=transformers.default_data_collator) == loss
    )


def test_the_recipe_for_dpo_has_the_loss_of_trls_own_preparation(pairs, first_loss):
    trl, (records, output) = require("trl"), pairs

    class TokenizedDPOTrainer(trl.DPOTrainer):
        def _prepare_dataset(self, dataset, *args, **kwargs):
            return dataset

    loss = first_loss(trl.DPOTrainer, trl.DPOConfig, require("datasets").Dataset.from_list(records), PICKY)
    ours = first_loss(TokenizedDPOTrainer, trl.DPOConfig, fasttok.open_corpus(output).to_dataset(), PICKY)
    assert ours == pytest.approx(loss, 1e-5)
    assert abs(loss - 0.693) > 0.01
