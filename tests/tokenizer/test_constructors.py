"""`from_file`, `from_str` and `from_transformers`, and the view's way to the hub."""

import base64
import json

import pytest

import support
from fasttok import Tokenizer
from support.hub import Hub
from support.transformers_twins import theirs, transformers

TEXT = "Héllo, wor[MASK]ld"


def test_a_file_its_text_and_a_transformers_tokenizer_give_the_same_ids():
    path, expected = support.tokenizer_path("bert"), theirs("bert")(TEXT).input_ids
    with open(path, encoding="utf-8") as file:
        made = (
            Tokenizer.from_file(path),
            Tokenizer.from_str(file.read()),
            Tokenizer.from_transformers(theirs("bert")),
        )
    assert [tok.encode(TEXT) for tok in made] == [expected] * 3
    assert [tok.name_or_path for tok in made] == [str(path), "", theirs("bert").name_or_path]


def test_taking_over_the_view_copies_its_tokenizer():
    transformers()
    tok = Tokenizer.from_pretrained("bytes", padding_side="left")
    twin = Tokenizer.from_transformers(tok.as_transformers())
    twin.add_tokens("<x>")
    assert (twin.padding_side, twin.name_or_path, len(twin)) == ("left", "bytes", len(tok) + 1)


class WritableHub(Hub):
    def answer(self, method, path, body):
        if method != "POST":
            return super().answer(method, path, body)
        reply = {}
        if path == "/api/repos/create":
            asked = json.loads(body)
            self.created = f"{asked['organization']}/{asked['name']}"
            self.models[self.created] = {}
            reply = {"url": f"{self.url}/{self.created}"}
        elif "/preupload/" in path:
            plain = {"uploadMode": "regular", "shouldIgnore": False}
            reply = {"files": [{"path": file["path"], **plain} for file in json.loads(body)["files"]]}
        elif "/commit/" in path:
            files = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
            self.models[self.created] |= {file["path"]: base64.b64decode(file["content"]) for file in files}
            commit = self.commit(self.created)
            reply = {"commitUrl": f"{self.url}/{self.created}/commit/{commit}", "commitOid": commit}
        return 200, {}, json.dumps(reply).encode()


@pytest.mark.parametrize("while_saving", [False, True])
def test_what_the_view_pushes_loads_from_the_hub(while_saving, monkeypatch, tmp_path):
    transformers()
    tok = Tokenizer.from_pretrained("bytes", chat_template="{{ messages }}")
    with WritableHub().serving() as hub:
        hub.receive_clients(monkeypatch, tmp_path / "cache")
        monkeypatch.setattr("transformers.utils.hub._hf_api", None)  # It is made anew, for the stand-in.
        if while_saving:
            tok.as_transformers().save_pretrained(
                tmp_path, push_to_hub=True, repo_id="me/mine", token="dummy"
            )
        else:
            tok.as_transformers().push_to_hub("me/mine", token="dummy")
        loaded = Tokenizer.from_pretrained("me/mine")
    assert (loaded(TEXT), loaded.chat_template) == (tok(TEXT), tok.chat_template)
