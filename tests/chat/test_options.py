import json

import pytest

from fasttok.errors import InputError
from support.chat import PICKY, said, store, tokenizer_for
from support.corpus import flat
from support.transformers_twins import trl_templates

TOK = tokenizer_for(PICKY)
Q, A, B = said("user", "Q"), said("assistant", "A"), said("assistant", "B")
VARIED = "{% for m in messages %}{{ mood }}{{ m.content }}<|end|>{% endfor %}"
SHORT, LONG = [Q, A], [Q, A, Q, B, Q, said("assistant", "C" * 40)]  # of 23 and 108 tokens
PACKED = {"seq_len": 50, "pack": "best-fit"}


@pytest.mark.parametrize("template", ["smollm2", "smollm2_training"])
@pytest.mark.parametrize(
    ("messages", "train_on", "learned"),
    [
        ([Q, A, Q, B], "assistant", "AB"),
        ([Q, A, Q, B], "last", "B"),
        ([Q, A | {"weight": 0}, Q, B | {"weight": 1}], "assistant", "B"),
        ([Q, A, Q, B | {"weight": 0}], "last", "A"),
    ],
)
def test_the_turns_that_are_learned(template, messages, train_on, learned):
    got = store(tokenizer_for(trl_templates()[template]), [messages], train_on=train_on)
    assert [run.strip() for run in got.learned[0]] == [f"{answer}<|im_end|>" for answer in learned]


def test_training_on_all_needs_no_assistant():
    got = store(TOK, [[Q, A], [Q]], train_on="all", eos=True)
    assert got.learned == [[text] for text in got.texts]


@pytest.mark.parametrize("record", [[Q, A], {"prompt": "Q", "chosen": "A", "rejected": "B"}])
def test_the_end_token_is_added_unless_the_template_wrote_it(record):
    assert store(TOK, [record], eos_token="<|end|>").ids == store(TOK, [record]).ids
    assert store(TOK, [record], eos_token="</s>").texts[0].count("<|end|>\n</s>") == 1 + ("chosen" in record)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_template_comes_from_a_file_or_by_name(tmp_path, encoding):
    (tmp_path / "t.jinja").write_text(VARIED + "\r\n", encoding=encoding, newline="")
    (tmp_path / "t.json").write_text(json.dumps({"chat_template": VARIED}), encoding=encoding)
    tok = tokenizer_for(PICKY)
    tok.chat_template = {"varied": VARIED}
    for chosen in [tmp_path / "t.jinja", tmp_path / "t.json", "varied"]:
        assert store(tok, [[Q, A]], chat_template=chosen, train_on="all").texts == ["Q<|end|>A<|end|>"]
    with pytest.raises(ValueError, match=r"'varid' is no file.*'varied'"):
        store(tok, [[Q, A]], chat_template="varid")


def test_a_records_own_variables_win_over_the_jobs():
    records = [[Q], {"messages": [Q], "chat_template_kwargs": '{"mood": "<|end|>"}'}]
    tok = tokenizer_for(VARIED)
    for chat_var in [['mood="calm "', "idle=1"], {"mood": "calm ", "idle": 1}]:
        got = store(tok, records, chat_var=chat_var, train_on="all")
        assert got.texts == ["calm Q<|end|>", "<|end|>Q<|end|>"] and "does not use idle" in got.warnings
        assert got.ids[1].count(tok.token_to_id("<|end|>")) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chat_var": ["thinking=False"]}, "no JSON value"),
        ({"chat_var": ["thinking"]}, "NAME=JSON"),
        ({"chat_var": ["messages=[]"]}, "cannot set messages"),
        ({"too_long": "drop"}, "needs seq_len"),
        ({"train_on": "user"}, "train_on"),
        ({"train_on": "last", "chat": False}, "needs chat"),
    ],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        store(TOK, [[Q, A]], **options)


def test_by_default_a_long_conversation_is_kept_with_a_warning():
    got = store(TOK, [SHORT, LONG], **PACKED)
    assert sorted(got.ids) == sorted(store(TOK, [SHORT, LONG]).ids)
    assert got.noted("longer") == 1 and "are cut" in got.warnings
    assert "best-fit" in store(TOK, [SHORT] * 3, seq_len=50).warnings
    assert store(TOK, [SHORT] * 3, **PACKED).warnings == ""


def test_a_long_conversation_is_dropped_or_refused():
    got = store(TOK, [SHORT, LONG], too_long="drop", **PACKED)
    assert (len(got.ids), got.summary.n_read, got.summary.n_filtered) == (1, 2, 1)
    with pytest.raises(InputError, match=r"texts\[1\]: .*108 tokens"):
        store(TOK, [SHORT, LONG], too_long="error", **PACKED)
    assert len(store(TOK, [LONG], too_long="error", seq_len=108).ids) == 1


def test_truncation_drops_what_it_leaves_nothing_to_learn_from():
    got = store(TOK, [LONG, [said("user", "?" * 50), A]], too_long="truncate", **PACKED)
    assert got.ids == [store(TOK, [LONG]).ids[0][:50]]
    assert (got.noted("truncated"), got.summary.n_filtered) == (1, 1)


def test_splitting_loses_nothing_and_cuts_before_a_question_if_it_can():
    got, whole = store(TOK, [LONG], too_long="split", **PACKED), store(TOK, [LONG])
    assert (flat(got.ids), flat(got.masks)) == (whole.ids[0], whole.masks[0])
    assert list(map(len, got.ids)) == [46, 50, 12] and got.texts[1].startswith("<|start|>user:")
    assert (got.summary.n_read, got.summary.n_documents, got.noted("split")) == (1, 3, 1)


def test_a_pairs_length_is_that_of_its_longer_side():
    pairs = [{"prompt": "Q", "chosen": "A" * 28, "rejected": "B" * n} for n in (28, 40)]
    assert store(TOK, pairs, too_long="drop", **PACKED).summary.n_filtered == 1
    assert store(TOK, pairs, too_long="truncate", **PACKED).learned[1] == ["A" * 28 + "<|end|>\n", "B" * 30]
    with pytest.raises(InputError, match="cannot be split"):
        store(TOK, pairs, too_long="split", **PACKED)


def test_packing_end_to_end_warns_even_if_each_conversation_fits_a_row():
    records = [[said("user", "Q"), said("assistant", "A")]] * 5
    options = {"seq_len": 40, "too_long": "drop"}
    assert "cut where rows end" in store(tokenizer_for(PICKY), records, **options).warnings
    assert store(tokenizer_for(PICKY), records, pack="best-fit", **options).warnings == ""


def test_a_long_pair_is_said_to_stay_whole():
    got = store(tokenizer_for(PICKY), [{"prompt": "Q", "chosen": "A" * 50, "rejected": "B"}], seq_len=40)
    assert "kept whole" in got.warnings and got.learned == [["A" * 50 + "<|end|>\n", "B<|end|>\n"]]


@pytest.mark.parametrize(("question", "n_idle"), [("Q", 0), ("Q" * 60, 1)])
def test_a_split_that_leaves_a_document_with_nothing_to_learn_warns(question, n_idle):
    records = [[said("user", question), said("assistant", "A" * 30)]]
    got = store(tokenizer_for(PICKY), records, seq_len=40, too_long="split", pack="best-fit")
    assert got.learned.count([]) == got.warnings.count("nothing to learn: 1") == n_idle
