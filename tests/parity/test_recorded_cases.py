"""Hard inputs with the results that `tokenizers` gave for them."""

import itertools
import json

import msgspec
import pytest

import fasttok
from support import data_path, hub_file, load


def recipe(case):
    return json.dumps([case["tokenizer"], case.get("patch", {}), case.get("add_tokens", [])])


def build(name, patch, added, path):
    if not patch and not added:
        return load(name)
    # Raw values keep the digits of Unigram scores, on which ties depend.
    parts = msgspec.json.decode(hub_file(name).read_bytes(), type=dict[str, msgspec.Raw])
    parts |= {key: msgspec.Raw(msgspec.json.encode(value)) for key, value in patch.items()}
    parts["added_tokens"] = msgspec.json.decode(parts["added_tokens"]) + added
    path.write_bytes(msgspec.json.encode(parts))
    return fasttok.Tokenizer.from_pretrained(path)


@pytest.mark.filterwarnings("ignore::fasttok.errors.SlowPatternWarning")
def test_every_recorded_case_replays(tmp_path):
    cases = [json.loads(line) for line in data_path("cases.jsonl").read_bytes().splitlines()]
    assert cases
    failures = []
    for key, group in itertools.groupby(sorted(cases, key=recipe), recipe):
        tokenizer = build(*json.loads(key), tmp_path / "tokenizer.json")
        for case in group:
            detailed = tokenizer.encode_detailed(case["text"])
            results = [
                ("ids", tokenizer.encode(case["text"])),
                ("ids", tokenizer.encode_batch([case["text"]]).tolist()[0]),
                ("ids", list(detailed.ids)),
                ("offsets", [list(span) for span in detailed.offsets]),
                ("decoded", tokenizer.decode(case["ids"])),
            ]
            failures += [
                (case["id"], name, found, case[name]) for name, found in results if found != case[name]
            ]
    assert failures == []
