"""Taking over what `transformers` built, telling when that is needed, and being loaded by it."""

import json
import shutil

import pytest

import support
from fasttok import Tokenizer, pre_tokenizers
from fasttok._cli import main
from fasttok.errors import TokenizerFileError
from support.formats import hard_texts, quick_and_slow
from support.other_versions import run_with
from support.transformers_twins import folder

DEPARTING = ["smollm2", "llama2", "mistral-v1", "phi-3", "google/flan-t5-small"]
FOLLOWING = ["gpt2", "roberta", "bert", "bert-cased", "t5", "xlmr", "qwen2.5", "deepseek-v3", "llama3"]
MODELS = quick_and_slow(DEPARTING + FOLLOWING, quick=["smollm2", "phi-3", "bert", "t5"])
TEXTS = hard_texts(100, ["</s>", "<|im_end|>", "[SEP]", "<new>", "12"])
LOADING = """
import transformers
result = []
for path in given["paths"]:
    auto = transformers.AutoTokenizer.from_pretrained(path)
    special = sorted(auto.all_special_tokens), auto.eos_token, getattr(auto, "image_token", None)
    result.append([dict(auto(given["texts"])), *special, auto.chat_template])
"""


def auto_tokenizer(path):
    return support.require("transformers").AutoTokenizer.from_pretrained(path)


@pytest.mark.parametrize("name", MODELS)
def test_the_copy_gives_what_auto_tokenizer_gives(name):
    auto = auto_tokenizer(folder(name))
    auto.add_special_tokens({"pad_token": "<new>"})
    auto("left from a call", padding="max_length", truncation=True, max_length=3)
    tok = Tokenizer.from_transformers(auto)
    assert dict(tok(TEXTS, TEXTS[::-1], padding=True)) == dict(auto(TEXTS, TEXTS[::-1], padding=True))
    assert sorted(tok.all_special_tokens) == sorted(auto.all_special_tokens)
    for setting in ("special_tokens_map", "chat_template", "model_max_length"):
        assert getattr(tok, setting) == getattr(auto, setting)
    assert tok._spec.padding is None and len(tok) == len(auto)


def test_unigram_scores_are_copied_to_the_last_bit():
    auto = auto_tokenizer(folder("t5"))
    scores = [score for _, score in json.loads(auto.backend_tokenizer.to_str())["model"]["vocab"]]
    assert Tokenizer.from_transformers(auto).model._scores.tolist() == scores


def test_what_has_no_pipeline_to_copy_is_refused(tmp_path):
    with pytest.raises(TypeError, match="not ByT5Tokenizer"):
        Tokenizer.from_transformers(support.require("transformers").ByT5Tokenizer())
    with pytest.raises(NotADirectoryError, match="via_transformers needs a folder"):
        Tokenizer.from_pretrained(support.tokenizer_path("gpt2"), via_transformers=True)
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "Qwen2Tokenizer"}')
    with pytest.raises(TokenizerFileError, match="found no vocabulary"):
        Tokenizer.from_pretrained(tmp_path, via_transformers=True)


@pytest.mark.parametrize("name", MODELS)
def test_check_says_when_the_flag_is_needed(name, capsys):
    main(["check", str(folder(name))])
    assert ("pass --via-transformers" in capsys.readouterr().out) == (name in DEPARTING)
    main(["check", str(folder(name)), "--via-transformers"])
    assert ("--via-transformers is needed" in capsys.readouterr().err) == (name in DEPARTING)


def test_check_knows_the_classes_that_renumber_a_model_file(tmp_path, capsys):
    shutil.copy(support.hub_file("t5", "spiece.model"), tmp_path / "sentencepiece.bpe.model")
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "XLMRobertaTokenizer"}')
    main(["check", str(tmp_path)])
    assert "numbers the pieces differently" in capsys.readouterr().out


@pytest.mark.parametrize("version", [4, 5])
def test_what_we_save_loads_in_transformers(version, tmp_path):
    toks = [Tokenizer.from_pretrained(folder(name)) for name in ("smollm2", "bert", "t5", "gpt2")]
    toks[0].save_pretrained(tmp_path)
    settings = json.loads((config := tmp_path / "tokenizer_config.json").read_bytes())
    config.write_text(json.dumps(settings | {"image_token": "<new>"}))
    toks[0] = Tokenizer.from_pretrained(tmp_path)
    toks[3].pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    given = {"paths": [str(tmp_path / str(number)) for number in range(len(toks))], "texts": TEXTS}
    for tok, path in zip(toks, given["paths"], strict=True):
        tok.save_pretrained(path)
    names = {"given": given}
    if version == 4:
        names["result"] = run_with("transformers-4", LOADING, **given)
    else:
        exec(LOADING, names)
    for tok, path, loaded in zip(toks, given["paths"], names["result"], strict=True):
        special = sorted(tok.all_special_tokens), tok.eos_token, tok.special_tokens_map.get("image_token")
        assert loaded == [dict(tok(TEXTS)), *special, tok.chat_template]
        assert Tokenizer.from_pretrained(path)._config == tok._config
