"""fasttok in the place of a `transformers` tokenizer, under the libraries that use one."""

import multiprocessing
import pickle
import warnings

import pytest

import support
from support.chat import CHAT
from support.transformers_twins import folder, ours, theirs, transformers

TEXTS = ["Hello world", "A somewhat longer sentence, with punctuation.", "短", "One more text here"]
needs_fork = pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")


@pytest.fixture(autouse=True)
def torch():
    torch = support.require("torch")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    return torch


def as_lists(batch):
    return {name: (tensor.dtype, tensor.tolist()) for name, tensor in batch.items()}


def tiny_bert(head, **options):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    return getattr(transformers(), head)(transformers().BertConfig(**sizes, **options)).eval()


@pytest.fixture(scope="module")
def smollm2():
    support.require("torch")  # A module's fixture is set up before the `torch` of each test.
    support.hub_file("smollm2", "model.safetensors")
    support.hub_file("smollm2", "generation_config.json")
    return transformers().AutoModelForCausalLM.from_pretrained(folder("smollm2"), dtype="float32")


def test_tensors_are_those_of_transformers(torch):
    options = {"padding": True, "return_tensors": "pt", "return_offsets_mapping": True, "return_length": True}
    got = ours("bert")(TEXTS, **options).to("cpu")
    assert as_lists(got) == as_lists(theirs("bert")(TEXTS, **options))
    assert torch.equal(
        ours("bert").encode("a b", return_tensors="pt"), theirs("bert").encode("a b", return_tensors="pt")
    )
    assert ours("bert").decode(got.input_ids) == theirs("bert").decode(got.input_ids)
    assert (
        ours("bert").decode(got.input_ids[0, 1])
        == ours("bert").decode(list(got.input_ids[0, 1:2]))
        == "hello"
    )
    with pytest.raises(ValueError, match="padding=True"):
        ours("bert")(TEXTS, return_tensors="pt")


@pytest.mark.parametrize(
    ("collator", "options", "extra"),
    [
        ("DataCollatorWithPadding", {"pad_to_multiple_of": 8}, {"label": 0.5}),
        ("DataCollatorForLanguageModeling", {"mlm": False}, {}),
        ("DataCollatorForLanguageModeling", {"mlm_probability": 0.5}, {}),
        ("DataCollatorForSeq2Seq", {}, {"labels": [1, 2]}),
        ("DataCollatorForTokenClassification", {}, {"labels": [1, 2]}),
    ],
)
def test_collators_give_the_same_batches(collator, options, extra, torch):
    batches = []
    for tok in [ours("bert"), ours("bert").as_transformers(), theirs("bert")]:
        torch.manual_seed(0)
        batches.append(
            as_lists(
                getattr(transformers(), collator)(tok, **options)([{**tok(text), **extra} for text in TEXTS])
            )
        )
    assert batches[0] == batches[1] == batches[2]


@needs_fork
def test_datasets_map_in_two_processes(capfd):
    datasets = support.require("datasets")
    tok = ours("bert")
    expected = tok(TEXTS * 2, truncation=True, max_length=6).input_ids
    data = datasets.Dataset.from_dict({"text": TEXTS * 2})
    mapped = data.map(lambda rows: tok(rows["text"], truncation=True, max_length=6), batched=True, num_proc=2)
    assert list(mapped["input_ids"]) == expected == tok(data["text"], truncation=True, max_length=6).input_ids
    assert "fork" not in capfd.readouterr().err


@needs_fork
def test_a_data_loader_forked_after_use_neither_hangs_nor_warns(torch, capfd):
    tok = ours("bert")
    tok.encode_batch([" ".join(TEXTS) * 100] * 400, threads=2)

    def collate(texts):
        return tok(texts, padding=True, return_tensors="pt")

    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*fork.*")
        loader = torch.utils.data.DataLoader(
            TEXTS, 2, collate_fn=collate, num_workers=2, multiprocessing_context="fork", timeout=120
        )
        batches = list(loader)
    assert [as_lists(batch) for batch in batches] == [
        as_lists(collate(TEXTS[:2])),
        as_lists(collate(TEXTS[2:])),
    ]
    assert batches[0].word_ids(0)[:3] == [None, 0, 1]
    assert capfd.readouterr().err == ""


@pytest.mark.filterwarnings("ignore:Tokenizer does not support real words")
@pytest.mark.parametrize(
    ("task", "head", "texts", "options"),
    [
        ("text-classification", "BertForSequenceClassification", TEXTS, {"batch_size": 2}),
        ("feature-extraction", "BertModel", TEXTS[0], {}),
        ("fill-mask", "BertForMaskedLM", "Paris is the [MASK] of France.", {}),
        ("token-classification", "BertForTokenClassification", TEXTS[1], {"aggregation_strategy": "simple"}),
    ],
)
def test_pipelines_give_the_same_results(task, head, texts, options):
    model = tiny_bert(head)
    results = [
        transformers().pipeline(task, model=model, tokenizer=tok, device="cpu")(texts, **options)
        for tok in [ours("bert"), ours("bert").as_transformers(), theirs("bert")]
    ]
    assert results[0] == results[1] == results[2]
    assert results[0]


def test_smollm2_answers_through_generate_a_streamer_and_a_pipeline(smollm2, capsys):
    tok = ours("smollm2")
    chat = [CHAT[0], {"role": "user", "content": "What is the capital of France?"}]
    inputs = tok.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    streamer = transformers().TextStreamer(tok, skip_prompt=True, skip_special_tokens=True)
    output = smollm2.generate(**inputs, max_new_tokens=8, do_sample=False, streamer=streamer)
    answer = tok.decode(output[0, inputs.input_ids.shape[1] :], skip_special_tokens=True)
    assert "Paris" in answer
    assert capsys.readouterr().out == answer + "\n"
    generator = transformers().pipeline("text-generation", model=smollm2, tokenizer=tok, device="cpu")
    assert generator(chat, max_new_tokens=8, do_sample=False)[0]["generated_text"][-1]["content"] == answer


@pytest.mark.slow
def test_generate_stops_at_a_string(smollm2):
    tok = ours("smollm2")
    output = smollm2.generate(
        **tok("1, 2, 3,", return_tensors="pt"), max_new_tokens=12, stop_strings=["5"], tokenizer=tok
    )
    assert tok.decode(output[0]) == "1, 2, 3, 4, 5"


def test_a_trainer_pads_trains_and_saves_with_the_adapter(tmp_path, torch):
    support.require("accelerate")
    tok, model = ours("bert").as_transformers(), tiny_bert("BertForSequenceClassification")
    before = model.classifier.weight.clone()
    settings = {
        "max_steps": 3,
        "per_device_train_batch_size": 2,
        "report_to": [],
        "use_cpu": True,
        "disable_tqdm": True,
    }
    trainer = transformers().Trainer(
        model,
        transformers().TrainingArguments(tmp_path, **settings),
        train_dataset=[{**tok(text), "label": i % 2} for i, text in enumerate(TEXTS)],
        processing_class=tok,
    )
    assert trainer.train().global_step == 3
    assert not torch.equal(model.classifier.weight, before)
    assert transformers().AutoTokenizer.from_pretrained(tmp_path / "checkpoint-3")(TEXTS) == tok(TEXTS)


def test_the_adapter_is_a_view_of_its_tokenizer():
    tok = ours("gpt2")
    view = tok.as_transformers()
    assert isinstance(view, transformers().PreTrainedTokenizerBase)
    view.pad_token, view.padding_side, view.chat_template = (
        view.eos_token,
        "left",
        "{{ messages[0].content }}",
    )
    assert view.add_tokens([transformers().AddedToken("<new>")]) == 1
    assert (tok.pad_token_id, tok.padding_side, len(tok), len(view)) == (50256, "left", 50258, 50258)
    for each in [view, pickle.loads(pickle.dumps(view))]:
        batch = each(["a <new>", "b"], padding=True)
        assert isinstance(batch, transformers().BatchEncoding)
        assert (batch.input_ids[1], batch.word_ids(1), batch.char_to_token(0, 3)) == (
            [50256, 50256, 65],
            [None, None, 0],
            2,
        )
        assert pickle.loads(pickle.dumps(batch)).tokens(0) == ["a", "Ġ", "<new>"]
        assert each.apply_chat_template(CHAT, tokenize=False) == "Be brief."
