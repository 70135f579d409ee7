"""A trained tokenizer has its roles, keeps its text's words, and says how to start new embeddings."""

import json
import warnings

import pytest
import sentencepiece
import tokenizers

import fasttok
from fasttok import Tokenizer, models, pre_tokenizers
from fasttok._cli import main
from fasttok._formats.known_ranks import PATTERNS
from fasttok._recipes.models import MODELS
from support.training import CYRILLIC, LATIN, prose

LINES = list(prose(120, (LATIN,)))
ROLES = {"unk_token": "<?>", "bos_token": "<|go|>", "eos_token": "<|end|>", "pad_token": "<|fill|>"}
HINDI, THAI = "अपने घर में हिन्दी", "สวัสดี ที่นี่"


def train(model, **options):
    size = {"bpe": 300, "morfessor": None, "char": None}.get(model, 90)
    return fasttok.train(texts=LINES, model=model, vocab_size=size, **options)


@pytest.mark.parametrize("model", MODELS)
def test_each_role_is_a_special_token_in_the_saved_config(model, tmp_path):
    n_tokens = len(train(model, output=tmp_path, **ROLES))
    tok = Tokenizer.from_pretrained(tmp_path)
    assert ROLES.items() <= json.loads((tmp_path / "tokenizer_config.json").read_bytes()).items()
    ids = [getattr(tok, f"{role}_id") for role in ROLES]
    assert len(set(ids)) == 4 and max(ids) < n_tokens == len(tok)
    assert tok.encode("".join(ROLES.values()), add_special_tokens=False) == ids
    assert tok.decode(ids, skip_special_tokens=True) == ""
    assert not {"<unk>", "[UNK]", "[PAD]", "<s>", "</s>"} & tok.get_vocab().keys()
    assert (tok.unk_token_id in tok.encode("猫")) == (model != "bpe")


@pytest.mark.parametrize("model", ["bpe", "wordpiece", "unigram", "sentencepiece-bpe", "word"])
def test_roles_may_share_a_token(model):
    tok = train(model, bos_token="<|end|>", eos_token="<|end|>", pad_token="<|end|>")
    assert tok.bos_token_id == tok.eos_token_id == tok.pad_token_id == tok.token_to_id("<|end|>") < 6


def test_sentencepiece_finds_the_roles_in_the_model_file(tmp_path):
    train("unigram", output=tmp_path, **ROLES)
    theirs = sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer.model"))
    ids = [theirs.unk_id(), theirs.bos_id(), theirs.eos_id(), theirs.pad_id()]
    assert ids == [0, 1, 2, 3] and theirs.id_to_piece(ids) == list(ROLES.values())


def test_listed_special_tokens_keep_their_ids_beside_roles():
    tok = train("bpe", special_tokens=["<a>", "<b>"], eos_token="<b>", pad_token="<c>")
    assert (tok.token_to_id("<a>"), tok.eos_token_id, tok.pad_token_id) == (0, 1, 2)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("bpe", {"eos_token": ""}, "eos_token cannot be empty"),
        ("word", {"pad_token": 3}, "pad_token must be a str"),
        ("unigram", {"eos_token": "<a>", "eos_piece": "<b>"}, "eos_token or eos_piece"),
        ("unigram", {"bos_token": "<a>", "bos_id": -1}, "bos_id is -1"),
    ],
)
def test_a_role_that_cannot_hold_is_refused(model, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        train(model, **options)


def test_the_command_takes_roles_and_the_name_of_a_pattern(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.txt").write_text("the road is 1234567\n" * 20)
    flags = ["--pattern", "o200k", "--n-merges", "12", "--eos-token", "<e>"]
    assert main(["train", "text.txt", *flags, "-o", "out"]) == 0
    tok = Tokenizer.from_pretrained("out")
    assert tok.tokenize("the road is 1234567<e>") == ["the", "Ġroad", "Ġis", "Ġ", "123", "456", "7", "<e>"]
    assert tok.eos_token == "<e>"


@pytest.mark.parametrize("name", PATTERNS)
def test_a_named_pattern_means_the_same_in_the_saved_file(name, tmp_path):
    text = f"I'LL say 1234567 helloWorld  \n\n {HINDI}/ \n"
    tok = fasttok.train(texts=[text] * 3, n_merges=25, pattern=name, output=tmp_path)
    assert tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode(text).ids == tok.encode(
        text
    )


def test_a_misspelled_name_of_a_pattern_is_pointed_out():
    with pytest.warns(UserWarning, match="'o200' is taken as a regex.*o200k"):
        train("bpe", pattern="o200")


@pytest.mark.parametrize("text", [HINDI, THAI], ids=["hindi", "thai"])
@pytest.mark.parametrize(
    ("model", "remedy", "message"),
    [
        ("bpe", {"pattern": "o200k"}, "--pattern o200k"),
        ("wordpiece", {"strip_accents": False}, "--no-strip-acc"),
    ],
)
def test_a_default_that_harms_marks_warns_and_its_remedy_works(text, model, remedy, message):
    with pytest.warns(UserWarning, match=message):
        fasttok.train(texts=LINES * 20 + [text] * 200, model=model, n_merges=2)
    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", "the text yields only")
        tok = fasttok.train(texts=[text] * 9, model=model, vocab_size=400, **remedy)
    ids = tok.encode(text, add_special_tokens=False)
    assert len(ids) == len(text.split()) and tok.decode(ids) == text


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("café ❤️ naïve", {"model": "bpe"}),
        ("café ❤️ naïve й", {"model": "wordpiece"}),
        (HINDI, {"pattern": "gpt2"}),
        (HINDI, {"model": "wordpiece", "strip_accents": True}),
        (HINDI, {"model": "wordpiece", "lowercase": False}),
    ],
)
def test_accents_emoji_and_a_choice_of_ones_own_give_no_warning(text, options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        fasttok.train(texts=[text] * 9, n_merges=2, **options)
    assert caught == []


@pytest.mark.parametrize("symbol", ["…", "\n", "<ＡＢ>", "\u3000", "½"])
def test_a_user_defined_symbol_survives_normalization(symbol, tmp_path):
    tok = train("unigram", user_defined_symbols=[symbol, "<x>"], output=tmp_path)
    text = f"{LINES[0].strip()}{symbol}{LINES[1].strip()} {symbol}{symbol}<x>"
    expected = sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer.model")).encode(text)
    assert tok.encode(text) == expected and expected.count(tok.token_to_id(symbol)) == 3
    assert tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode(text).ids == expected
    assert tok.decode(expected) == text


def test_a_user_defined_symbol_survives_normalization_in_bpe():
    tok = train("sentencepiece-bpe", user_defined_symbols=["…"])
    assert tok.tokenize("a…a…").count("…") == 2


@pytest.mark.parametrize(
    ("model", "options"), [("bpe", {}), ("sentencepiece-bpe", {"byte_fallback": True}), ("char-bpe", {})]
)
def test_extending_writes_the_old_ids_that_spell_each_new_one(model, options, tmp_path):
    old = fasttok.train(texts=LINES, model=model, n_merges=30, **options)
    new = fasttok.extend(old, texts=prose(60, (LATIN, CYRILLIC)), vocab_size=len(old) + 120, output=tmp_path)
    spellings = {
        int(id): ids for id, ids in json.loads((tmp_path / "id_spellings.json").read_bytes()).items()
    }
    assert list(spellings) == list(range(len(old), len(new)))
    for text in prose(10, (LATIN, CYRILLIC)):
        assert [id for new_id in new.encode(text) for id in spellings.get(new_id, [new_id])] == old.encode(
            text
        )


def test_a_character_that_was_dropped_is_spelled_by_nothing(tmp_path):
    old = Tokenizer(models.BPE({"a": 0}, []), pre_tokenizer=pre_tokenizers.Whitespace())
    fasttok.extend(old, texts=["ab ab"], vocab_size=3, output=tmp_path)
    assert json.loads((tmp_path / "id_spellings.json").read_bytes()) == {"1": [], "2": [0]}
