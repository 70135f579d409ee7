import functools
import random

import numpy as np
import pytest
import tokenizers

import fasttok
from support import load, unpacked
from support.training import CYRILLIC, LATIN, count_tokens, prose, stored, tiny_counts

OLD, NEW = list(prose(800)), list(prose(500, (LATIN, CYRILLIC), seed=1))
OPTIONS = {
    "bpe": {"special_tokens": ["<end>"]},
    "char-bpe": {},
    "sentencepiece-bpe": {"byte_fallback": True},
    "wordpiece": {},
    "unigram": {"byte_fallback": True},
}
BPE_MODELS = [model for model in OPTIONS if "bpe" in model]


@functools.cache
def base(model):
    tok = fasttok.train(texts=OLD, model=model, vocab_size=900, **OPTIONS[model])
    tok.add_tokens(["<late>"])  # Its id lies past the model's own.
    return tok


def unreachable(tok):
    """Return the tokens that their own text does not give, leaving out added tokens and bytes."""
    segmenter = tok.model._segmenter()
    prefix = getattr(tok.model, "continuing_subword_prefix", None)
    suffix = getattr(tok.model, "end_of_word_suffix", None)
    added, lost = {id for id, _ in tok._spec.added_tokens}, set()
    for token, id in tok.get_vocab().items():
        word = token
        if prefix and token.startswith(prefix):
            continue
        if suffix:  # A character that merges with nothing ends the word.
            word = token.removesuffix(suffix) if token.endswith(suffix) else token + "☃"
        if id not in added and not token.startswith("<0x") and segmenter.tokenize(word)[0][0] != id:
            lost.add(token)
    return lost


def assert_the_reference_agrees(tok, texts):
    reference = tokenizers.Tokenizer.from_str(stored(tok).decode())
    reference.no_padding()
    reference.no_truncation()
    assert reference.get_vocab() == tok.get_vocab()
    assert [row.ids for row in reference.encode_batch(texts)] == tok.encode_batch(texts).tolist()


@pytest.mark.parametrize("model", BPE_MODELS)
def test_extending_keeps_every_id_and_adds_only_reachable_tokens(model):
    old = base(model)
    new = fasttok.extend(old, texts=NEW, vocab_size=1400)
    assert sorted(new.get_vocab().values()) == list(range(1400))
    assert old.get_vocab().items() <= new.get_vocab().items()
    assert unreachable(new) == set()
    assert "я" in new.decode(new.encode("я"))
    assert count_tokens(new, NEW) < 0.7 * count_tokens(old, NEW)
    assert_the_reference_agrees(new, [*NEW[:50], "a <late> b"])


def test_extending_on_the_same_text_equals_training_further():
    further = fasttok.extend(fasttok.train(texts=OLD, vocab_size=400), texts=OLD, vocab_size=800)
    assert stored(further) == stored(fasttok.train(texts=OLD, vocab_size=800))


def test_only_bpe_extends_and_only_upwards():
    with pytest.raises(ValueError, match="only a BPE tokenizer"):
        fasttok.extend(base("wordpiece"), texts=NEW, vocab_size=2000)
    with pytest.raises(ValueError, match="at least 902"):
        fasttok.extend(base("bpe"), texts=NEW, vocab_size=100)


@pytest.mark.parametrize("model", OPTIONS)
def test_pruning_to_the_used_tokens_cuts_the_corpus_as_before(model):
    old, texts = base(model), [*OLD[:30], "<late>"]
    new, id_map = fasttok.prune(old, texts=texts)
    assert len(new) < 0.8 * len(old)
    assert new.encode_batch(texts).ids.tolist() == id_map[old.encode_batch(texts).ids].tolist()
    assert new.get_vocab() == {token: id_map[id] for token, id in old.get_vocab().items() if id_map[id] >= 0}
    assert id_map[id_map >= 0].tolist() == list(range(len(new)))
    assert_the_reference_agrees(new, [*NEW[:50], "a <late> b"])


@pytest.mark.parametrize("model", OPTIONS)
def test_pruning_to_a_size_loses_no_text_and_strands_no_token(model):
    old = base(model)
    new, _ = fasttok.prune(old, texts=OLD, vocab_size=450)
    assert len(new) == 450
    assert unreachable(new) <= unreachable(old)
    assert [new.decode(new.encode(line)) for line in OLD[:200]] == [
        old.decode(old.encode(line)) for line in OLD[:200]
    ]


@pytest.mark.filterwarnings("ignore:the text yields only")
def test_pruning_copes_with_tokens_that_are_their_own_parts():
    rng = random.Random(1)  # With the prefix "##", merging "##" and "##a" gives "##a" again.
    for _ in range(25):
        texts = list(tiny_counts(rng, "#ab"))
        old = fasttok.Tokenizer(fasttok.models.BPE())
        old.train_from_iterator(
            texts, fasttok.trainers.BpeTrainer(vocab_size=40, continuing_subword_prefix="##")
        )
        new, id_map = fasttok.prune(old, texts=texts[:3])
        assert new.encode_batch(texts[:3]).ids.tolist() == id_map[old.encode_batch(texts[:3]).ids].tolist()


def test_pruning_a_bpe_on_its_own_text_does_as_well_as_stopping_early():
    pruned, _ = fasttok.prune(fasttok.train(texts=OLD, vocab_size=900), texts=OLD, vocab_size=500)
    assert count_tokens(pruned, OLD) <= 1.005 * count_tokens(fasttok.train(texts=OLD, vocab_size=500), OLD)


@pytest.mark.parametrize("size", [10, 5000])
def test_pruning_to_an_impossible_size_gives_the_range(size):
    with pytest.raises(ValueError, match="from 258 to at most 901"):
        fasttok.prune(base("bpe"), texts=OLD, vocab_size=size)


@pytest.mark.parametrize("name", ["gpt2", "llama2", pytest.param("llama3", marks=pytest.mark.slow)])
def test_real_tokenizers_extend(name):
    old = load(name)
    new = fasttok.extend(old, texts=NEW, vocab_size=len(old) + 300)
    assert old.get_vocab().items() <= new.get_vocab().items()
    learned = [new.id_to_token(id) for id in range(len(old), len(new))]
    assert len(learned) == 300
    assert not unreachable(new) & set(learned)
    assert not [token for token in learned if "▁" in token.lstrip("▁")]
    assert_the_reference_agrees(new, NEW[:50])


@pytest.mark.parametrize("name", ["roberta", "mpnet", "t5", "llama2"])
def test_real_tokenizers_prune_with_their_special_ids(name):
    old = load(name)
    new, id_map = fasttok.prune(old, texts=OLD[:100])
    assert new.encode(OLD[0], OLD[1]) == id_map[old.encode(OLD[0], OLD[1])].tolist()
    assert_the_reference_agrees(new, NEW[:50])


def test_a_sentencepiece_file_extends_and_prunes():
    old = fasttok.Tokenizer.from_pretrained(unpacked("tokenizers/mistral-v1/tokenizer.model"))
    new = fasttok.extend(old, texts=NEW, vocab_size=len(old) + 200)
    assert old.get_vocab().items() <= new.get_vocab().items()
    assert count_tokens(new, NEW) < 0.8 * count_tokens(old, NEW)
    pruned, id_map = fasttok.prune(old, texts=NEW)
    assert np.array_equal(pruned.encode_batch(NEW).ids, id_map[old.encode_batch(NEW).ids])


@pytest.mark.parametrize("name", ["roberta", "bert", "t5", "llama2"])
def test_retraining_keeps_the_pipeline_and_the_special_tokens(name):
    old = load(name)
    new = old.train_new_from_iterator([NEW[:250], NEW[250:]], 1000, new_special_tokens=["<new>"])
    assert len(new) == 1000
    assert new.encode_detailed("").tokens == old.encode_detailed("").tokens
    assert list(map(new.id_to_token, new.encode(""))) == list(map(old.id_to_token, old.encode("")))
    assert new.token_to_id("<new>") in new.encode("a<new>b")
    assert count_tokens(new, NEW) < count_tokens(old, NEW)
    if name in ("roberta", "llama2"):
        assert new.decode(new.encode("a ☃", add_special_tokens=False)) == "a ☃"
    assert_the_reference_agrees(new, NEW[:50])


def test_retraining_renames_special_tokens():
    names = {"[CLS]": "<s>", "[UNK]": "<unk>"}
    new = base("wordpiece").train_new_from_iterator(NEW, 500, special_tokens_map=names)
    assert new.encode_detailed("☃").tokens == ["<s>", "<unk>", "[SEP]"]
    assert (new.cls_token, new.token_to_id("[CLS]")) == ("<s>", None)


def test_pruning_keeps_extra_special_tokens_of_the_models_own(tmp_path):
    old = fasttok.train(texts=["low lower"], vocab_size=258)
    old.extra_special_tokens = ["low"]
    new, id_map = fasttok.prune(old, texts=["z"], output=tmp_path)
    assert id_map[old.token_to_id("low")] == new.token_to_id("low") == 257
    assert len(fasttok.Tokenizer.from_pretrained(tmp_path)) == len(new) == 258
