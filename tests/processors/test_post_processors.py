import pickle
import random

import pytest
import tokenizers

import fasttok
import support
from fasttok import processors

FIELDS = ["ids", "tokens", "offsets", "word_ids", "type_ids", "special_tokens_mask", "attention_mask"]
FIELDS += ["sequence_ids", "n_sequences"]
CLS, SEP = ("<s>", 256), ("</s>", 257)


def assert_same(ours, theirs, context):
    for name in FIELDS:
        assert getattr(ours, name) == getattr(theirs, name), (name, context)


def random_template(rng, texts):
    items = [*texts, *rng.choices(["<s>", "</s>", "both"], k=rng.randint(0, 3))]
    rng.shuffle(items)
    return " ".join(item + rng.choice(["", ":0", ":1", ":2"]) for item in items)


def random_processor(rng, module):
    def trimming():
        return {"trim_offsets": rng.random() < 0.8, "add_prefix_space": rng.random() < 0.5}

    both = {"id": "both", "ids": [256, 257], "tokens": ["<s>", "</s>"]}
    single, pair = random_template(rng, ["$A"] * rng.choice([1, 1, 2])), random_template(rng, ["$A", "$B"])
    template = module.TemplateProcessing(single, pair, [CLS, SEP, both])
    bert, roberta = module.BertProcessing(SEP, CLS), module.RobertaProcessing(SEP, CLS, **trimming())
    byte_level = module.ByteLevel(**trimming())
    chains = [
        [byte_level, template],
        [template, byte_level],
        [bert, byte_level],
        [roberta, template],
        [template, bert],
        [],
    ]
    return rng.choice([None, template, bert, roberta, byte_level, *map(module.Sequence, chains)])


def byte_tokenizer(library, processor, add_prefix_space):
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    merges = [("Ġ", "a"), ("Ġ", "Ġ"), ("Ġ", "t"), ("Ġt", "h")]
    vocab = {token: id for id, token in enumerate([*alphabet, "<s>", "</s>", *map("".join, merges)])}
    tok = library.Tokenizer(library.models.BPE(vocab, merges))
    tok.pre_tokenizer = library.pre_tokenizers.ByteLevel(add_prefix_space=add_prefix_space)
    if processor is not None:
        tok.post_processor = processor
    tok.add_tokens([library.AddedToken("<m>", lstrip=True, rstrip=True)])
    return tok


@pytest.mark.parametrize("seed", range(60))
def test_random_post_processors_agree_with_the_reference(seed):
    ours, theirs = (
        byte_tokenizer(library, random_processor(random.Random(seed), library.processors), seed % 2 == 0)
        for library in (fasttok, tokenizers)
    )
    rng = random.Random(seed)
    for _ in range(12):
        texts = [support.hard_text(rng, 8, ["<m>", " a", " "]) for _ in range(rng.randint(1, 2))]
        adds = rng.random() < 0.8
        expected = theirs.encode(*texts, add_special_tokens=adds)
        assert_same(
            ours.encode_detailed(*texts, add_special_tokens=adds),
            expected,
            (ours.post_processor, texts, adds),
        )
        assert ours.encode(*texts, add_special_tokens=adds) == expected.ids
        assert (
            ours(texts[0], add_special_tokens=adds).input_ids
            == theirs.encode(texts[0], add_special_tokens=adds).ids
        )


@pytest.mark.parametrize("name", ["bert", "roberta", "gpt2", "t5", "llama2", "phi-3"])
def test_details_of_real_tokenizers_agree_with_the_reference(name):
    ours, theirs = support.load(name), support.reference(name)
    rng = random.Random(name)
    added = list(ours.get_added_vocab())[:5]
    for _ in range(120):
        texts = [support.hard_text(rng, extra=added) for _ in range(rng.randint(1, 2))]
        assert_same(ours.encode_detailed(*texts), theirs.encode(*texts), texts)


@pytest.mark.parametrize("name", ["bert", "roberta", "gpt2"])
def test_look_ups_agree_with_the_reference(name):
    rng = random.Random(name)
    for _ in range(20):
        texts = [support.hard_text(rng, 8) for _ in range(rng.randint(1, 2))]
        ours, theirs = support.load(name).encode_detailed(*texts), support.reference(name).encode(*texts)
        for index in range(len(theirs)):
            for method in ["token_to_sequence", "token_to_chars", "token_to_word"]:
                assert getattr(ours, method)(index) == getattr(theirs, method)(index), (method, texts)
        for index in range(20):
            for method in ["word_to_tokens", "word_to_chars", "char_to_token", "char_to_word"]:
                for sequence in range(len(texts)):
                    assert getattr(ours, method)(index, sequence) == getattr(theirs, method)(index, sequence)


def test_processors_are_values():
    written = processors.TemplateProcessing("<s> $0", "$a <s>:1 $B:1", [(256, "<s>")])
    listed = processors.TemplateProcessing(["<s>:0", "$A"], ["$", "<s>:1", "$b:1"], [CLS])
    assert written == listed
    chain = processors.Sequence([written, processors.RobertaProcessing(SEP, CLS)])
    assert pickle.loads(pickle.dumps(chain)) == chain


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["[CLS] $A"], "special_tokens does not list"),
        (["$C"], "not an item"),
        (["$A:x"], "not an item"),
        (["$A $B"], "cannot hold"),
        (["$A", None, [("x", -1)]], "whole number"),
        (["$A", None, [{"id": "x", "ids": [1, 2], "tokens": ["x"]}]], "for each of"),
    ],
)
def test_a_broken_template_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        processors.TemplateProcessing(*arguments)


def test_a_template_that_multiplies_its_text_is_refused():
    with pytest.raises(ValueError, match="4,096"):
        processors.TemplateProcessing(["$A"] * 5000).num_special_tokens_to_add(False)


def test_none_stands_for_the_default_of_byte_level():
    assert processors.ByteLevel(None, None, None) == processors.ByteLevel(True, True, True)
