"""Reading and writing tokenizer.json."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest
import tokenizers
from tokenizers import decoders, normalizers, pre_tokenizers, processors

import fasttok
import support
from fasttok import Tokenizer, models
from fasttok._core.io.json_tables import Tables
from fasttok._formats import fingerprint, json_components, scores, tokenizer_json
from fasttok._parsing import json_values
from fasttok.errors import InexactWarning, TokenizerFileError
from support.formats import TOY, assert_same, hard_texts, load_bytes, open_reference, toy_json

PREFIX = "continuing_subword_prefix"
SEP, CLS = ("b", 1), ("a", 0)
COMPONENTS = {
    "normalizer": [
        normalizers.BertNormalizer(False, True, True, False),
        *(getattr(normalizers, name)() for name in ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "Nmt"]),
        normalizers.StripAccents(),
        normalizers.ByteLevel(),
        normalizers.Strip(True, False),
        normalizers.Prepend("▁"),
        normalizers.Sequence(
            [normalizers.Replace("a+", "b"), normalizers.Replace(tokenizers.Regex("a+"), "")]
        ),
    ],
    "pre_tokenizer": [
        pre_tokenizers.ByteLevel(add_prefix_space=False, trim_offsets=True, use_regex=False),
        pre_tokenizers.Metaspace("_", "first", False),
        pre_tokenizers.Split(tokenizers.Regex(r"\s"), "merged_with_next", True),
        pre_tokenizers.Punctuation("merged_with_previous"),
        pre_tokenizers.Digits(True),
        pre_tokenizers.CharDelimiterSplit("b"),
        pre_tokenizers.FixedLength(3),
        pre_tokenizers.BertPreTokenizer(),
        pre_tokenizers.UnicodeScripts(),
        pre_tokenizers.Sequence([pre_tokenizers.Whitespace(), pre_tokenizers.WhitespaceSplit()]),
    ],
    "post_processor": [
        processors.BertProcessing(SEP, CLS),
        processors.RobertaProcessing(SEP, CLS, False, True),
        processors.TemplateProcessing(
            "a $A:1", "$A x $B:2", [CLS, {"id": "x", "ids": [1, 2], "tokens": ["b", "ab"]}]
        ),
        processors.Sequence([processors.ByteLevel(trim_offsets=False)]),
    ],
    "decoder": [
        decoders.ByteLevel(),
        decoders.WordPiece("@", False),
        decoders.Metaspace("_", "never", False),
        decoders.BPEDecoder("b"),
        decoders.CTC("a", "b", False),
        decoders.Strip("c", 1, 2),
        decoders.Sequence([decoders.Replace("a", "b"), decoders.ByteFallback(), decoders.Fuse()]),
    ],
}


def rewritten_by_reference(data):
    return json.loads(tokenizers.Tokenizer.from_str(data.decode()).to_str())


def rewritten(data):
    return json.loads(tokenizer_json.write(tokenizer_json.read(data)))


@pytest.mark.parametrize(("key", "component"), [(key, c) for key, row in COMPONENTS.items() for c in row])
def test_every_component_is_written_as_the_reference_writes_it(key, component):
    data = toy_json(**{key: json.loads(component.__getstate__())})
    assert rewritten(data) == rewritten_by_reference(data)


@pytest.mark.parametrize("key", COMPONENTS)
def test_no_component_of_the_reference_is_missing(key):
    module = getattr(tokenizers, json_components.KINDS[key].module.partition(".")[2])
    base = type(COMPONENTS[key][0]).__base__
    theirs = {name for name, cls in vars(module).items() if isinstance(cls, type) and cls.__base__ is base}
    assert set(json_components.KINDS[key].types) == theirs


@pytest.mark.parametrize(
    "changes",
    [
        {
            "pre_tokenizer": {
                "type": "Metaspace",
                "replacement": "▁",
                "str_rep": "▁",
                "add_prefix_space": True,
            }
        },
        {"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}},
        {"pre_tokenizer": {"type": "Punctuation"}},
        {"normalizer": {"normalizers": [{"strip_left": True, "strip_right": False}, {"prepend": "a"}]}},
        {"normalizer": {"type": "Bert", "clean_text": True, "handle_chinese_chars": True, "lowercase": True}},
        {"post_processor": {"sep": SEP, "cls": CLS}},
        {"post_processor": {"type": "RobertaProcessing", "sep": SEP, "cls": CLS}},
        {"decoder": {"suffix": "b"}},
        {"model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["#version: 0.2", "a b"]}},
        {"model": {"vocab": {"a": 0, " ": 1, "a ": 2}, "merges": [["a", " "]], "dropout": 0.5}},
        {"model": {"vocab": {"a": 0}, "merges": []}},
        {"model": {"vocab": {"a": 0}, "unk_token": "a"}},
        {"model": {"vocab": [["a", -1], ['1"\\', -2.5]], "unk_id": 0}},
        {
            "model": {
                "vocab": {"a": 0},
                "unk_token": "a",
                "continuing_subword_prefix": "@",
                "max_input_chars_per_word": 7,
            }
        },
    ],
)
def test_older_spellings_mean_what_they_do_to_the_reference(changes):
    assert rewritten(toy_json(**changes)) == rewritten_by_reference(toy_json(**changes))


def test_an_old_metaspace_without_a_prefix_space_loads_though_the_reference_refuses_it():
    data = toy_json(pre_tokenizer={"type": "Metaspace", "replacement": "▁", "add_prefix_space": False})
    assert tokenizer_json.read(data).pre_tokenizer.prepend_scheme == "never"


def test_the_ids_written_beside_added_tokens_are_ignored():
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    data = toy_json(added_tokens=[{"id": 90, "content": "x", **flags}, {"id": 91, "content": "ab", **flags}])
    assert [token["id"] for token in rewritten(data)["added_tokens"]] == [2, 5]
    assert rewritten(data) == rewritten_by_reference(data)


@pytest.mark.parametrize("name", ["gpt2", "mpnet", "t5", "llama2"])
def test_a_saved_file_is_the_same_tokenizer_to_both_libraries(name, tmp_path):
    tok, path = support.load(name), tmp_path / "saved.json"
    tok.save(path)
    assert rewritten_by_reference(path.read_bytes()) == rewritten_by_reference(
        support.tokenizer_path(name).read_bytes()
    )
    again = Tokenizer.from_pretrained(path)
    assert again._spec == tok._spec
    assert_same(again, open_reference(path), hard_texts(30))


def read_by_reference(texts):
    pieces = ",".join(f'["{index}",{text}]' for index, text in enumerate(texts))
    data = toy_json(model="MODEL").replace(b'"MODEL"', b'{"type":"Unigram","vocab":[%s]}' % pieces.encode())
    return [score for _, score in rewritten_by_reference(data)["model"]["vocab"]], data


def test_scores_are_read_with_the_rounding_of_the_reference():
    rng = random.Random(0)
    texts = ["0", "-0.0", "1E+2", "1e-320", "1e-400", "0e99999999999999999999", "18446744073709551615.5"]
    for _ in range(3000):
        whole, fraction = (rng.randrange(10 ** rng.choice([1, 2, 15, 17, 19, 25])) for _ in range(2))
        texts.append(f"-{whole}.{fraction}" + rng.choice(["", "", f"e{rng.randint(-40, 40)}"]))
    expected, data = read_by_reference(texts)
    assert tokenizer_json.read(data).model._scores.tolist() == expected
    assert expected != list(map(float, texts))


def test_scores_are_written_so_that_the_reference_reads_them_back():
    rng = np.random.default_rng(0)
    values = np.concatenate([-rng.uniform(0, 20, 2000), rng.normal(size=500) * 1e-7, [0.0, -1e30, 5e-324]])
    stored = scores.storable(values)
    assert read_by_reference(scores.spell(values))[0] == stored.tolist()
    assert (abs(stored - values) <= abs(np.spacing(values))).all()
    assert (stored == values).mean() > 0.995
    assert scores.storable(stored).tolist() == stored.tolist()


def model_with(**changes):
    return toy_json(model=TOY["model"] | changes)


def nested(depth):
    return toy_json(decoder="HERE").replace(
        b'"HERE"', b'{"type":"Sequence","decoders":[' * depth + b"]}" * depth
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (toy_json()[:-30], "cut off"),
        (toy_json()[:8], "cut off"),
        (toy_json().replace(b'"merges"', b"merges"), "line 13, column 3 is not JSON"),
        (toy_json().replace("é".encode(), b"\xe9"), "UTF-8"),
        (b'{"bos_token": "<s>"}', "no tokenizer.json"),
        (toy_json(version="3.0"), "version '3.0'"),
        (toy_json(normalizer={"type": "Soundex"}), r"\$.normalizer: unknown type 'Soundex'"),
        (
            toy_json(decoder={"type": "Sequence", "decoders": [{"type": []}]}),
            r"decoders\[0\]: `type` must be a string",
        ),
        (toy_json(decoder={"type": "Sequence", "decoders": [3]}), "expected an object"),
        (toy_json(decoder={}), "no `type`"),
        (toy_json(pre_tokenizer={"type": "Digits"}), "`individual_digits` is missing"),
        (toy_json(pre_tokenizer={"type": "Digits", "individual_digits": "no"}), "must be true or false"),
        (toy_json(pre_tokenizer={"type": "Punctuation", "behavior": "Odd"}), "'Odd', not one of"),
        (
            toy_json(normalizer={"type": "Replace", "pattern": {"Regex": "(a"}, "content": ""}),
            r"Replace.*\(a",
        ),
        (toy_json(normalizer={"type": "Precompiled", "precompiled_charsmap": "?"}), "not base64"),
        (toy_json(added_tokens=[{"content": 5}]), r"added_tokens\[0\]: `content` must be a string"),
        (model_with(type="Morfessor"), "unknown type 'Morfessor'"),
        (model_with(merges=["a zebra"]), "zebra"),
        (model_with(merges=[["a", "b", "c"]]), "merge 1 .* is not a pair"),
        (model_with(vocab={"a": "0"}), "token id '0'"),
        (model_with(vocab={"a": -1}), "token id -1"),
        (model_with(vocab={"a": 2**40}), "16,777,215"),
        (model_with(type="Unigram", vocab=[["a", 0, 1]]), "item 0 is"),
        (model_with(type="Unigram", vocab=[["a", 0]], unk_id=4), "unk_id 4"),
        (model_with(type="WordPiece"), "`unk_token` is missing"),
        (toy_json().replace("é".encode(), rb"\ud83d"), "half of a surrogate pair"),
        (model_with(dropout=float("nan")), "NaN"),
        (toy_json(normalizer={"type": "Precompiled", "precompiled_charsmap": "/////w=="}), "Precompiled"),
        (toy_json(decoder={"type": "Sequence", "decoders": [{"type": "Fuse"}] * 4096}), "4,096 components"),
        (nested(70), "128 levels"),
        (nested(100_000), "128 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_refused_with_its_name_and_the_cause(data, cause, tmp_path):
    with pytest.raises(TokenizerFileError, match=cause) as caught:
        load_bytes(tmp_path, data)
    assert str(caught.value).startswith(str(tmp_path / "tokenizer.json"))
    assert "\n" not in str(caught.value)


def test_lifted_tables_do_not_count_towards_the_limit_on_json(tmp_path, monkeypatch):
    monkeypatch.setattr(json_values, "MAX_JSON_BYTES", 10**6)
    assert len(load_bytes(tmp_path, model_with(vocab={"a" * 10**6: 0}, merges=[]))) == 1
    with pytest.raises(TokenizerFileError, match="more than 1 MB"):
        load_bytes(tmp_path, toy_json(comment="a" * 10**6))


def test_any_value_of_the_wrong_type_is_refused_or_harmless(tmp_path):
    rng = random.Random(1)
    n_refused = 0
    for _ in range(200):
        file = json.loads(
            toy_json(**{key: json.loads(rng.choice(row).__getstate__()) for key, row in COMPONENTS.items()})
        )
        holder, key = file, rng.choice(list(file))
        while isinstance(value := holder[key], dict | list) and value and rng.random() < 0.85:
            holder, key = value, rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        holder[key] = rng.choice([None, True, -1, 2**70, 0.5, "", "x y", [], [[]], {}, {"type": None}])
        try:
            tokenizer_json.write(load_bytes(tmp_path, json.dumps(file).encode())._spec)
        except TokenizerFileError:
            n_refused += 1
    assert n_refused > 150


def read_plainly(data):
    """Return the model of a file as `json` reads it, or None."""
    try:
        stored = json.loads(data)["model"]
        return models.BPE(stored["vocab"], stored["merges"], continuing_subword_prefix=stored.get(PREFIX))
    except (ValueError, TypeError, KeyError):
        return None


@pytest.mark.parametrize("merges", [["a 😀", "\n \\"], [["a", "😀"], ["\n", "\\"]]])
def test_the_kernel_reads_damaged_tables_as_json_does(merges):
    rng = random.Random(2)
    vocab = {token: id * 5 for id, token in enumerate(["a", "😀", "a😀", "\n", "\\", "\n\\", 'é"/\b\f\r\t'])}
    n_lifted = 0
    for _ in range(3000):
        data = bytearray(json.dumps(vocab, ensure_ascii=rng.random() < 0.5).encode())
        data += b',"merges":' + json.dumps(merges, ensure_ascii=rng.random() < 0.5).encode()
        for _ in range(rng.randint(0, 2)):
            at = rng.randrange(len(data))
            data[at : at + rng.randint(0, 2)] = rng.choices(
                b'"\\,:[]{} \n\0u0aDe.-\xff\xc3', k=rng.randint(0, 2)
            )
        data = b'{"model":{"vocab":%s}}' % data
        if (expected := read_plainly(data)) is None:
            with pytest.raises((ValueError, TypeError)):
                tokenizer_json.read(data)
        else:
            assert tokenizer_json.read(data).model == expected, data
            n_lifted += Tables(data).merges is not None
    assert n_lifted > 1000


@pytest.mark.parametrize(
    "model",
    [
        '"merges": ["a b"], "vocab": {"a": 0, "b": 1, "ab": 2}',
        '"vocab": {"a": 0, "b": 1, "ab": 2, "a": 3}, "merges": ["a b"]',
        '"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"], "vocab": {"b": 0, "a": 1, "ab": 2}',
        '"vocab": {"a": 0, "#b": 1, "ab": 2, "a#b": 3}, "merges": ["a #b"], "continuing_subword_prefix": "#"',
    ],
)
def test_unusual_tables_mean_what_they_do_to_the_reference(model):
    data = b'{"version": "1.0", "model": {%s}}' % model.encode()
    assert tokenizer_json.read(data).model == read_plainly(data)
    assert rewritten(data) == rewritten_by_reference(data)


def test_saving_warns_that_a_rule_of_segmentation_is_lost(tmp_path):
    with pytest.warns(InexactWarning, match="rule of segmentation"):
        load_bytes(tmp_path, toy_json()).with_segmentation("greedy").save(tmp_path / "greedy.json")


def test_fingerprints_never_change():
    """Manifests of finished corpora hold these."""
    names = ["gpt2", "bert", "t5"]
    assert [fingerprint(support.load(name)._spec)[:16] for name in names] == [
        "b5ab2632db2441df",
        "366d3cc6106ce9ce",
        "3f39081728c1434e",
    ]
    assert fingerprint(Tokenizer.from_pretrained("bytes")._spec)[:16] == "c806f4e000e0862d"
    pieces = Tokenizer.from_pretrained(support.hub_file("t5", "spiece.model"))
    assert fingerprint(pieces._spec)[:16] == "deeb364249cb6405"


def test_a_fingerprint_follows_behaviour_and_not_spelling(tmp_path):
    tok = load_bytes(tmp_path, toy_json())
    shuffled = dict(reversed(TOY["model"]["vocab"].items()))
    respelled = tokenizer_json.read(model_with(vocab=shuffled, merges=[["a", "b"]], end_of_word_suffix=""))
    assert fingerprint(replace(respelled, padding={"pad_id": 0})) == fingerprint(tok._spec)
    files = [model_with(merges=[]), model_with(ignore_merges=True), model_with(vocab=shuffled | {"é": 9})]
    files += [toy_json(added_tokens=[{"content": "x", "lstrip": flag}]) for flag in (False, True)]
    files += [toy_json(**{key: json.loads(c.__getstate__())}) for key, row in COMPONENTS.items() for c in row]
    others = [tok, tok.with_segmentation("greedy"), tok.with_segmentation("shortest")]
    others += [tok.with_sampling(dropout=0.1, seed=seed) for seed in (0, 1)]
    others += [Tokenizer(models.Unigram([("a", score)], 0)) for score in (-1.0, -2.0)]
    others += [others[-1].with_sampling(alpha=0.5, seed=1), Tokenizer(models.WordLevel({"a": 0}, "a"))]
    specs = [*map(tokenizer_json.read, files), *(other._spec for other in others)]
    assert len(set(map(fingerprint, specs))) == len(specs)


@pytest.mark.parametrize(
    ("key", "given", "meant"),
    [
        ("decoder", fasttok.decoders.WordPiece(cleanup=1), fasttok.decoders.WordPiece(cleanup=True)),
        ("decoder", fasttok.decoders.CTC(cleanup=None), fasttok.decoders.CTC(cleanup=False)),
        ("decoder", fasttok.decoders.Metaspace(split=np.False_), fasttok.decoders.Metaspace(split=False)),
        ("decoder", fasttok.decoders.Strip(left=True), fasttok.decoders.Strip(left=1)),
        ("post_processor", fasttok.processors.ByteLevel(0, 0), fasttok.processors.ByteLevel(False, False)),
        ("pre_tokenizer", fasttok.pre_tokenizers.FixedLength(True), fasttok.pre_tokenizers.FixedLength(1)),
    ],
)
def test_a_flag_of_another_type_is_saved_as_what_it_means(key, given, meant, tmp_path):
    path = tmp_path / "tokenizer.json"
    Tokenizer(models.BPE({"a": 0}, []), **{key: given}).save(path)
    open_reference(path)
    assert getattr(Tokenizer.from_pretrained(path), key) == meant
