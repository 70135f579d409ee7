"""A folder means what its owner meant, on the disk and behind a URL."""

import json
import zipfile

import pytest

import support
from fasttok._base.urls import without_secrets
from fasttok._sources.blocks import ReadOptions
from fasttok._sources.files import find_sources
from fasttok._sources.preview import describe_preview, preview
from fasttok.errors import InputError
from support.corpus import read

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
CARD = """---
configs:
- config_name: default
  data_files:
  - {split: train, path: data/a-*}
  - {split: held, path: [data/b-*]}
---
"""


@pytest.fixture(params=["disk", "url"])
def folder(request, tmp_path):
    """Store files, of which a ``.jsonl`` one holds its own name, and return where they are."""
    memory = support.require("fsspec").filesystem("memory")

    def put(*names, **others):
        for name, text in ({name: json.dumps({"text": name}) for name in names} | others).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
            memory.pipe(f"/set/{name}", text.encode())
        return str(tmp_path) if request.param == "disk" else "memory://set"

    yield put
    memory.rm("/set", recursive=True)


def test_one_rule_orders_and_hides_files(folder):
    names = ["web/a.jsonl", "web-extra/a.jsonl", "web.jsonl"]
    place = folder(*names, ".cache/a.jsonl", "web/.old/a.jsonl", "_SUCCESS")
    assert read(place) == read(f"{place}/*") == names
    assert sorted(read(f"{place}/**")) == sorted(names)
    assert read(f"{place}/.cache/*") == [".cache/a.jsonl"]


def test_a_card_says_which_files_are_data_and_of_which_split(folder):
    place = folder(
        "data/a-0.jsonl", "data/b-0.jsonl", "sample/a-0.jsonl", **{"README.md": CARD, "load.py": ""}
    )
    assert read(place, data_split="train") == ["data/a-0.jsonl"]
    assert read(place, data_split="held") == ["data/b-0.jsonl"]
    with pytest.warns(UserWarning, match="the splits 'held', 'train'"):
        assert len(read(place)) == 2
    with pytest.raises(InputError, match=r"no split 'test' .*; the splits are 'held', 'train'"):
        read(place, data_split="test")


def test_splits_are_known_by_their_names(folder):
    place = folder("train/0.jsonl", "x.valid.jsonl", "test_sft-00000-of-00001.jsonl")
    assert (
        read(place, data_split="train")
        == read(f"{place}/**/*.jsonl", data_split="train")
        == ["train/0.jsonl"]
    )
    assert read(place, data_split="validation") == ["x.valid.jsonl"]
    assert read([f"{place}/train/0.jsonl", f"{place}/x.valid.jsonl"], data_split="val") == ["x.valid.jsonl"]
    with pytest.warns(UserWarning, match="'test_sft', 'train', 'validation'"):
        read(f"{place}/*")


def test_a_saved_data_set_gives_its_rows_once(folder):
    state = json.dumps({"_data_files": [{"filename": "0.jsonl"}]})
    papers = {f"{split}/{name}.json": state for split in ("a", "b") for name in ("state", "dataset_info")}
    place = folder("a/0.jsonl", "b/0.jsonl", "a/cache-1.arrow", **papers, **{"dataset_dict.json": "{}"})
    assert read(place, data_split="a") == read(f"{place}/a") == ["a/0.jsonl"]


def test_other_folders_say_what_they_read(folder):
    place = folder("rows/a.jsonl", **{"rows/README.md": "rows", "docs/README.md": "one", "docs/b.md": "two"})
    assert read(f"{place}/docs") == ["one", "two"]
    with pytest.warns(UserWarning, match=r"left out README\.md"):
        assert read(f"{place}/rows") == ["rows/a.jsonl"]
    with pytest.warns(UserWarning, match="3 text files, 1 jsonl file"):
        read(place)


def test_a_preview_shows_each_file_and_the_first_document_of_each_kind(folder):
    place = folder("a.jsonl", "b.jsonl", **{"c.txt": "\x1b" + "x" * 400})
    files = preview(find_sources([f"{place}/*.jsonl", f"{place}/c.txt"], None), ReadOptions())
    assert [file[1:] for file in files[:2]] == [("jsonl", 19, "a.jsonl"), ("jsonl", 19, None)]
    assert describe_preview(files)[3] == "3 inputs, 439 bytes"
    assert describe_preview(files)[-1].endswith("c.txt: '\\x1b" + "x" * 299 + "'...")


def test_the_files_of_a_chained_url_keep_the_chain(tmp_path):
    support.require("fsspec")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("b.txt", "two")
        archive.writestr("a/a.txt", "one")
    for inside in ("", "*", "**/*.txt"):
        assert read(f"zip://{inside}::{(tmp_path / 'a.zip').as_uri()}") == ["one", "two"]


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://token@host?sig=1", "https://host"),
        ("zip://a::sftp://me:word@host/b?.zip", "zip://a::sftp://host/b?.zip"),
        ("abfs://container@account/a?sv=1&sig=2", "abfs://container@account/a"),
        ("s3://key:se/cret@bucket/a", "s3://bucket/a"),
        ("http://host:80/a@b", "http://host:80/a@b"),
        ("hf://datasets/a/b@main/c", "hf://datasets/a/b@main/c"),
    ],
)
def test_urls_are_shown_without_secrets(url, shown):
    assert without_secrets(url) == shown


def test_a_glob_over_a_data_set_gives_what_its_folder_does(folder):
    state = json.dumps({"_data_files": [{"filename": "0.jsonl"}]})
    papers = {"hub/README.md": CARD, "saved/state.json": state, "saved/dataset_info.json": "{}"}
    place = folder("hub/data/a-0.jsonl", "saved/0.jsonl", **papers)
    assert read(f"{place}/hub/*") == read(f"{place}/hub/**") == ["hub/data/a-0.jsonl"]
    assert read(f"{place}/saved/*") == ["saved/0.jsonl"]
    assert read(place) == read(f"{place}/*") == ["hub/data/a-0.jsonl", "saved/0.jsonl"]


@pytest.mark.parametrize("readme", ["---\nlicense: mit\n---\n", "---\nlanguage: [en]\n---\n"])
def test_records_are_data_whatever_their_name(folder, readme):
    names = ["citation.jsonl", "license.jsonl", "notice.jsonl", "z.jsonl"]
    assert read(folder(*names, **{"README.md": readme})) == names


def test_a_readme_is_a_card_only_in_a_data_set(folder):
    post = "---\ntitle: Home\nlicense: mit\n---\n"
    files = {"blog/README.md": post, "blog/a.md": "a", "blog/b.rst": "b"}
    place = folder(**files, **{"set/README.md": "About", "set/train.txt": "rows"})
    assert read(f"{place}/blog") == [post, "a", "b"]
    assert read(f"{place}/set") == ["rows"]


def test_copies_that_tools_leave_behind_are_not_read(folder):
    files = {"refs/main": "new", "blobs/1": "{}", "snapshots/new/README.md": CARD, "_started_1": ""}
    place = folder("snapshots/new/data/a-0.jsonl", "snapshots/old/a.jsonl", "_temporary/0.jsonl", **files)
    assert read(place) == ["snapshots/new/data/a-0.jsonl"]


def test_a_cache_that_the_shell_names_is_left_out(folder):
    cache = "cache-0123456789abcdef.arrow"
    place = folder("data.arrow", cache)
    assert len(find_sources(f"{place}/{cache}", None)) == 1
    with pytest.warns(UserWarning, match="left out 1 cache file"):
        (source,) = find_sources([f"{place}/{cache}", f"{place}/data.arrow"], None)
    assert source.path.endswith("data.arrow")


def test_a_card_or_several_splits_that_the_shell_names_bring_a_warning(folder):
    shards = ["test-00000-of-00001.jsonl", "train-00000-of-00001.jsonl"]
    place = folder(*shards, **{"README.md": CARD})
    with pytest.warns(UserWarning, match="the splits 'test', 'train'"):
        assert read([f"{place}/{name}" for name in shards]) == shards
    with pytest.warns(UserWarning, match="is a data set's card"):
        assert read([f"{place}/README.md", f"{place}/{shards[1]}"]) == [CARD, shards[1]]


def test_a_collection_of_cards_or_projects_keeps_every_file(folder):
    licensed = "---\nlicense: mit\n---\n"
    place = folder(
        **{"a/README.md": CARD, "b/README.md": licensed, "b/guide.md": "guide", "b/run.py": "code"}
    )
    assert read(place) == [CARD, licensed, "guide", "code"]
    assert read(f"{place}/**/README.md") == [CARD, licensed]
