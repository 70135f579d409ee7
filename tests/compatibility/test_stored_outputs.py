"""What any release stored still opens. tools/make_stored_outputs.py adds a folder; none is ever changed."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import fasttok
from fasttok import Tokenizer, _formats
from fasttok._cli import main
from fasttok._corpus.layout.formats import FORMATS
from fasttok._corpus.layout.manifest import VERSIONS
from fasttok._tokenizer.tokenizer import PICKLE_VERSION
from fasttok.models import Model
from support import picklable

STORED = Path(__file__).with_name("stored")


def each(pattern):
    paths = sorted(STORED.glob(pattern))
    assert paths, f"nothing stored matches {pattern}"
    return pytest.mark.parametrize("path", paths, ids=[path.relative_to(STORED).as_posix() for path in paths])


def release_of(path):
    return STORED / path.relative_to(STORED).parts[0]


def expected_for(path):
    return json.loads((release_of(path) / "expected.json").read_text())


def check_tokenizer(tok, path, name):
    expected = expected_for(path)
    ids, known = tok.encode(expected["probe"]), expected["tokenizers"][name]
    found = {"n_ids": len(tok), "text": tok.decode(ids), "special_tokens": tok.special_tokens_map, "ids": ids}
    found["fingerprint"] = _formats.fingerprint(tok._spec)
    assert {key: found[key] for key in known} == known


@each("*/pickles/*.pickle")
def test_a_pickle_encodes_as_it_did(path):
    check_tokenizer(pickle.loads(path.read_bytes()), path, path.stem)


@each("*/pickles/others/*.pickle")
def test_any_other_pickled_object_is_like_one_made_today(path, monkeypatch):
    monkeypatch.chdir(release_of(path))
    if path.stem == "transformers":
        pytest.importorskip("transformers")
    loaded, made = pickle.loads(path.read_bytes()), picklable.MAKERS[path.stem]()
    assert picklable.view(loaded) == picklable.view(made)


@each("*/*/tokenizer.json")
def test_a_saved_folder_encodes_as_it_did(path):
    check_tokenizer(Tokenizer.from_pretrained(path.parent), path, path.parent.name)


@each("*/unigram/tokenizer.model")
def test_a_saved_sentencepiece_model_encodes_as_it_did(path):
    check_tokenizer(Tokenizer.from_pretrained(path), path, "piece-unigram")


@each("*/pruned/id_map.npy")
def test_an_id_map_leads_from_old_ids_to_new(path):
    old, new = (Tokenizer.from_pretrained(release_of(path) / name) for name in ("bpe", "pruned"))
    id_map = np.load(path)
    assert len(new) < len(old)
    assert id_map.tolist() == [new.get_vocab().get(old.id_to_token(id), -1) for id in range(len(old))]


@each("*/corpora")
def test_each_layout_holds_its_documents(path):
    tok, expected = Tokenizer.from_pretrained(release_of(path) / "bpe"), expected_for(path)
    for name in expected["corpora"]:
        assert main(["verify", str(path / name), "-t", str(release_of(path) / "bpe")]) == 0
        documents = {}
        for split, entry in fasttok.open_corpus(path / name).manifest["splits"].items():
            corpus = fasttok.open_corpus(path / name, split=split)
            order = np.load(path / entry["order"]).tolist() if entry["order"] else range(len(corpus))
            documents |= dict(zip(order, map(tok.decode, corpus), strict=True))
            assert corpus.n_tokens == sum(map(len, corpus)) <= corpus.bounds[-1]
        assert documents == {row: text + tok.eos_token for row, text in enumerate(expected["texts"])}, name


@each("*/corpora/parts.meta.json")
def test_documents_keep_their_origins_and_fields(path):
    tok, expected = Tokenizer.from_pretrained(release_of(path) / "bpe"), expected_for(path)
    for name in expected["traced"]:
        assert main(["verify", str(path.parent / name)]) == 0
        found = {}
        for split in fasttok.open_corpus(path.parent / name).manifest["splits"]:
            corpus = fasttok.open_corpus(path.parent / name, split=split)
            found |= {
                corpus.metadata(i)["row"]: (tok.decode(ids), corpus.origin(i)) for i, ids in enumerate(corpus)
            }
        assert found == {row: (text, ("texts", 7 - row)) for row, text in enumerate(expected["texts"])}, name


@each("*/corpora/chat.npy")
def test_a_chat_corpus_keeps_its_mask_and_the_folder_its_template(path):
    tok, corpus = Tokenizer.from_pretrained(release_of(path) / "bpe"), fasttok.open_corpus(path)
    messages = [{"role": "user", "content": "the mill"}, {"role": "assistant", "content": "still"}]
    assert tok.decode(corpus[0]) == tok.apply_chat_template(messages, tokenize=False)
    assert tok.decode(corpus[0][corpus.mask(0) == 1]).endswith("still<|endoftext|>")
    assert corpus.mask(0).argmax() > 0


def leaves(cls):
    """Return the classes of fasttok below `cls` that have no subclass."""
    below = [child for child in cls.__subclasses__() if child.__module__.startswith("fasttok")]
    return set().union(*map(leaves, below)) if below else {cls}


def test_the_present_versions_layouts_and_models_all_have_an_example():
    manifests = [json.loads(path.read_bytes()) for path in STORED.glob("*/corpora/*.meta.json")]
    assert {one["options"]["format"] for one in manifests if one["version"] == VERSIONS[0]} == set(FORMATS)
    assert {one["version"] for one in manifests} == set(VERSIONS)
    pickles = [path.read_bytes() for path in STORED.glob("*/pickles/*.pickle")]
    assert {type(pickle.loads(data).model) for data in pickles} >= leaves(Model)
    assert any(b"version\x94K%c" % PICKLE_VERSION in data for data in pickles)
