"""Loading from the hub gives the model's tokenizer or an error, in any state of the hub and its cache."""

import os
from pathlib import Path

import huggingface_hub
import pytest
from huggingface_hub import hf_hub_download, snapshot_download

import support
from fasttok import Tokenizer
from support.formats import rank_file, toy_json

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

VOCABULARY = b"[UNK]\na\n##b\n"
FULL = {
    "tokenizer.json": toy_json(),
    "vocab.txt": VOCABULARY,
    "tokenizer_config.json": '{"eos_token": "é"}'.encode(),
    "chat_template.jinja": b"{{ 1 }}",
}
BARE = {"vocab.txt": VOCABULARY, "added_tokens.json": b'{"ab": 3}'}
OUTAGES = [429, 503, None]  # None drops the connection.
IS_VERSION_0 = huggingface_hub.__version__.startswith("0.")


def load(name="org/model", **options):
    tok = Tokenizer.from_pretrained(name, **options)
    return tok.encode("ab"), tok.eos_token, tok.chat_template


def test_a_real_model_loads_with_its_settings_and_then_from_the_cache():
    support.hub_file("gpt2")
    for options in [{}, {"local_files_only": True}]:
        tok = Tokenizer.from_pretrained(support.HUB["gpt2"], **options)
        assert (tok.encode("Hello world"), tok.eos_token_id) == ([15496, 995], 50256)


@pytest.mark.parametrize("is_mirror", [False, True])
@pytest.mark.parametrize(("files", "expected"), [(FULL, ([2], "é", "{{ 1 }}")), (BARE, ([3], None, None))])
def test_a_model_that_has_loaded_loads_in_any_outage(hub, files, expected, is_mirror):
    hub.models["org/model"], hub.is_mirror = files, is_mirror
    assert load() == expected
    for hub.faults[""] in OUTAGES:
        hub.requests.clear()
        assert load() == expected
        assert len(hub.requests) == 1
    assert load(local_files_only=True) == expected
    with pytest.raises(ConnectionError):
        load(force_download=True)


def test_a_file_that_only_the_listing_names_loads_in_an_outage(hub):
    hub.models["org/model"] = {"sub/own.tiktoken": rank_file([b"a", b"b", b"ab"])}
    for hub.faults in [{}, {"": 503}]:
        assert load(subfolder="sub", pattern=".+")[0] == [2]


@pytest.mark.skipif(not hasattr(huggingface_hub, "get_cached_repo_tree"), reason="no list of files is cached")
def test_a_whole_snapshot_loads_in_an_outage(hub):
    hub.models["org/model"] = BARE
    snapshot_download("org/model")
    hub.faults[""] = 503
    assert load()[0] == [3]


@pytest.mark.parametrize("outage", OUTAGES)
@pytest.mark.parametrize(
    ("cached", "missing"), [("vocab.txt", "tokenizer.json"), ("tokenizer.json", "tokenizer_config.json")]
)
def test_a_file_that_the_cache_lacks_is_not_taken_for_absent(hub, cached, missing, outage):
    hub.models["org/model"] = FULL
    hf_hub_download("org/model", cached)
    hub.faults[""] = outage
    with pytest.raises(ConnectionError, match=f"org/model: could not download {missing}"):
        load()
    with pytest.warns(UserWarning, match=f"loaded without {missing}"):
        load(local_files_only=True)


@pytest.mark.parametrize("subfolder", ["snapshots/1", "old_snapshots", "./a/", "a//b", Path("a", "b"), "."])
def test_a_subfolder_may_have_any_name_and_spelling(hub, subfolder):
    hub.models["org/model"] = {Path(subfolder, name).as_posix(): data for name, data in FULL.items()}
    for hub.faults in [{}, {"": 503}]:
        assert load(subfolder=subfolder) == ([2], "é", "{{ 1 }}")


def test_what_an_old_commit_lacks_is_not_taken_for_absent_from_a_new_one(hub):
    hub.models["org/model"] = BARE
    assert load()[0] == [3]
    hub.models["org/model"], hub.faults["tokenizer.json"] = FULL, 400
    assert load()[0] == [3]  # the cached commit's, and not the new one's vocab.txt in place of its JSON


def test_a_template_in_doubt_is_named(hub):
    hub.models["org/model"] = FULL
    for name in ("tokenizer.json", "tokenizer_config.json"):
        hf_hub_download("org/model", name)
    hub.faults[""] = 503
    with pytest.warns(UserWarning, match=r"loaded without .*chat_template\.jinja.*HTTP 503"):
        assert load() == ([2], "é", None)


def test_templates_that_cannot_be_listed_are_named(hub):
    hub.models["org/model"] = FULL | {"additional_chat_templates/rag.jinja": b"{{ 2 }}"}
    hub.faults["additional_chat_templates"] = 500
    with pytest.warns(UserWarning, match="loaded without additional_chat_templates/"):
        assert load()[2] == "{{ 1 }}"
    hub.faults.clear()
    assert load()[2] == {"default": "{{ 1 }}", "rag": "{{ 2 }}"}


@pytest.mark.parametrize("status", [400, 403, 500, None])
@pytest.mark.parametrize("name", ["tokenizer_config.json", "chat_template.jinja"])
def test_a_failed_request_for_one_file_is_an_error(hub, name, status):
    hub.models["org/model"], hub.faults[name] = FULL, status
    with pytest.raises(ConnectionError, match=f"could not download {name}"):
        load()


@pytest.mark.skipif(IS_VERSION_0, reason="this huggingface_hub does not wait")
def test_a_passing_rate_limit_is_waited_out(hub, monkeypatch):
    hub.models["org/model"], answer = FULL, hub.answer
    monkeypatch.setattr(hub, "answer", lambda *asked: answer(*asked) if hub.requests[3:] else (429, {}, b""))
    assert load() == ([2], "é", "{{ 1 }}")


@pytest.mark.parametrize(
    ("fault", "error", "cause"),
    [
        (403, PermissionError, "the model hub denies access"),
        ((403, "GatedRepo"), PermissionError, "this model is gated; ask"),
        ((401, "RepoNotFound"), FileNotFoundError, "no such model on the hub"),
        ((404, "EntryNotFound"), FileNotFoundError, "the hub has no tokenizer file"),
        ((404, "RevisionNotFound"), FileNotFoundError, "no revision 'v2'"),
        (None, ConnectionError, "no such file or folder, nothing in the cache"),
    ],
)
def test_each_failure_of_the_hub_gets_one_line(hub, fault, error, cause):
    hub.faults[""] = fault
    with pytest.raises(error, match=rf"\Aorg/model: .*{cause}.*\Z"):
        load(revision="v2")


def test_saving_leaves_the_cache_as_it_is(hub, tmp_path):
    hub.models["org/model"] = FULL
    cached = Path(hf_hub_download("org/model", "tokenizer.json"))
    tok = Tokenizer.from_pretrained(cached)
    tok.add_tokens(["<new>"])
    for number, target in enumerate([cached, cached.resolve()]):
        os.symlink(target, link := tmp_path / f"{number}.json")
        tok.save(link)
        assert b"<new>" in link.read_bytes()
    os.symlink(cached.parent, folder := tmp_path / "folder")
    for save, path in [(tok.save, cached), (tok.save, folder / cached.name), (tok.save_pretrained, folder)]:
        with pytest.raises(PermissionError, match="in the hub's cache"):
            save(path)
    assert cached.read_bytes() == toy_json()


def test_saving_leaves_the_store_that_models_share_as_it_is(tmp_path):
    (tmp_path / "models--org--model").mkdir()
    (blob := tmp_path / "blobs" / "0f" / ("0f" * 32)).parent.mkdir(parents=True)
    blob.write_bytes(toy_json())
    os.symlink(blob, link := tmp_path / "tokenizer.json")
    Tokenizer.from_pretrained("bytes").save(link)
    assert blob.read_bytes() == toy_json() != link.read_bytes()
