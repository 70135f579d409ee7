import json

import pytest

import support
from fasttok.errors import InputError
from support.chat import PICKY, TOOLS, said, store, tokenizer_for
from support.transformers_twins import ours, theirs

TOK = tokenizer_for(PICKY)
S, Q, A, B = said("system", "S"), said("user", "Q"), said("assistant", "A"), said("assistant", "B")
CALL = {"name": "weather", "arguments": {"city": "Paris"}}
CALLING = said("assistant", "", tool_calls=[{"type": "function", "function": CALL}])


def shared(*turns):
    return [{"from": who, "value": text} for who, text in turns]


def text_of(messages, **options):
    return TOK.apply_chat_template(messages, tokenize=False, **options)


@pytest.mark.parametrize(
    ("shape", "record", "messages"),
    [
        ("messages", [Q, A], [Q, A]),
        ("messages", {"Messages": json.dumps([Q, A])}, [Q, A]),
        ("messages", {"messages": [json.dumps(Q), json.dumps(A)], "system": "S"}, [S, Q, A]),
        ("messages", {"messages": [S, Q, A], "system": "S", "chosen": [Q, A], "rejected": [Q, A]}, [S, Q, A]),
        ("messages", {"messages": [said("Human", "Q"), said("assistant", None, refusal="A")]}, [Q, A]),
        ("messages", {"messages": [Q, said("assistant", "", function_call=CALL)]}, [Q, CALLING]),
        ("sharegpt", {"system": "S", "conversations": shared(("human", "Q"), ("gpt", "A"))}, [S, Q, A]),
        ("sharegpt", {"messages": shared(("user", "Q"), ("gpt", "A"))}, [Q, A]),
        (
            "sharegpt",
            {
                "conversations": shared(
                    ("human", "Q"), ("function_call", json.dumps(CALL)), ("observation", "T")
                )
            },
            [Q, CALLING, said("tool", "T")],
        ),
        ("alpaca", {"instruction": "Add", "input": "2, 2", "output": "A"}, [said("user", "Add\n2, 2"), A]),
        ("alpaca", {"instruction": "Q", "input": "", "output": "A", "history": [["Q", "B"]]}, [Q, B, Q, A]),
        ("alpaca", {"instruction": "Q", "context": None, "response": "[1]"}, [Q, said("assistant", "[1]")]),
        ("alpaca", {"instruction": "Q", "output": json.dumps(A)}, [Q, said("assistant", json.dumps(A))]),
        ("prompt-completion", {"prompt": "Q", "completion": 4}, [Q, said("assistant", "4")]),
        ("prompt-completion", {"prompt": "Q", "completion": "A", "messages": None}, [Q, A]),
        ("prompt-completion", {"prompt": json.dumps([S, Q]), "completion": json.dumps([A])}, [S, Q, A]),
    ],
)
def test_each_shape_is_recognised_and_named(shape, record, messages):
    got = store(TOK, [record])
    assert got.texts == [text_of(messages)]
    assert got.summary.notes == {f"records read as {shape}": 1}
    assert store(TOK, [record], chat=False, chat_format=shape).ids == got.ids


@pytest.mark.parametrize(
    "record",
    [
        {"prompt": [Q], "chosen": [A], "rejected": [B]},
        {"prompt": "Q", "chosen": "A", "rejected": "B"},
        {"chosen": [Q, A], "rejected": [Q, B]},
        {"prompt": "Q", "chosen": [Q, A], "rejected": [Q, B]},
        {"prompt": "Q\n", "chosen": [Q, A], "rejected": [Q, B]},
        {"prompt": "\n\nHuman: Q\n\nAssistant: ", "chosen": "A", "rejected": "B"},
        {"instruction": "Q", "input": "", "chosen": "A", "rejected": "B"},
        {"conversations": shared(("human", "Q")), "chosen": shared(("gpt", "A"))[0], "rejected": B},
        {"chosen": "\n\nHuman: Q\n\nAssistant: A", "rejected": "\n\nHuman: Q\n\nAssistant: B"},
    ],
)
def test_a_pair_is_its_prompt_and_both_answers(record):
    got = store(TOK, [record])
    assert got.texts == [text_of([Q], add_generation_prompt=True) + "A<|end|>\nB<|end|>\n"]
    assert got.learned == [["A<|end|>\n", "B<|end|>\n"]] and sorted(set(got.masks[0])) == [0, 1, 2]


def test_a_pair_is_cut_where_the_prompt_ends_even_if_its_answers_begin_alike():
    prompt = [Q, A, said("user", "Capital of France?")]
    answers = [[said("assistant", f"It is {city}.")] for city in ("Paris", "Rome")]
    got = store(ours("smollm2"), [{"chosen": prompt + answers[0], "rejected": prompt + answers[1]}])
    start = theirs("smollm2").apply_chat_template(prompt, add_generation_prompt=True).input_ids
    chosen, rejected = (
        theirs("smollm2").apply_chat_template(prompt + side).input_ids[len(start) :] for side in answers
    )
    assert got.ids == [start + chosen + rejected]
    assert got.masks == [[0] * len(start) + [1] * len(chosen) + [2] * len(rejected)]


def test_pairs_stay_whole_when_shuffled_and_never_mix_with_conversations():
    pairs = [{"prompt": f"Q{i}", "chosen": f"A{i}", "rejected": f"B{i}"} for i in range(20)]
    got, plain = store(TOK, pairs, shuffle=True), store(TOK, pairs)
    assert got.learned != plain.learned and sorted(got.learned) == sorted(plain.learned)
    with pytest.raises(InputError, match="mixes preference pairs"):
        store(TOK, [*pairs, *pairs, [Q, A]], dedup=True)


def test_an_answer_in_the_prompt_is_not_learned():
    assert store(TOK, [{"prompt": [Q, B, Q], "completion": [A]}]).learned == [["A<|end|>"]]


@pytest.mark.parametrize("chosen", [[A], "A", [Q, A]])
def test_a_named_field_keeps_the_prompt_beside_it(chosen):
    record = {"prompt": [Q], "chosen": chosen, "rejected": [B]}
    assert store(TOK, [record], field="chosen").texts == [text_of([Q, A])]


@pytest.mark.parametrize(
    ("record", "options", "cause"),
    [
        (
            {"instruction": "Q", "output": "A", "prompt": "Q", "completion": "B"},
            {},
            "ambiguous.*--chat-format",
        ),
        ({"instruction": "Q", "output": "A", "response": "B"}, {}, "ambiguous.*'output' and 'response'"),
        ({"system": "Other", "messages": [S, Q, A]}, {}, "ambiguous.*'system'"),
        ({"messages": [Q, A, Q], "chosen": A, "rejected": B}, {}, "ambiguous.*pair's prompt"),
        ({"conversations": [Q, A], "chosen": A, "rejected": B}, {}, "ambiguous.*sharegpt or preference"),
        ({"text": "Q"}, {}, "no field 'messages'.*'text'"),
        ({"messages": [Q, A]}, {"chat_format": "alpaca"}, "needs 'instruction' and 'output'"),
        ({"chosen": "A", "rejected": "B"}, {}, "no 'prompt'"),
        ({"prompt": "Other", "chosen": [Q, A], "rejected": [Q, B]}, {}, "ambiguous.*another prompt"),
        ({"prompt": "Write a message.", "completion": json.dumps(A)}, {}, "ambiguous.*'completion'"),
        ({"prompt": "Q", "completion": "A", "label": False}, {}, "'label' is false"),
        ({"messages": [Q, A | {"weight": 0.5}]}, {}, "weight of message 1"),
        ({"messages": [Q, A | {"weight": 0}]}, {}, "weight 0"),
        ({"messages": [Q, A | {"tool_calls": [{"id": "1"}]}]}, {}, "'name'"),
        ({"messages": [Q, A], "chat_template_kwargs": {"messages": []}}, {}, "cannot set messages"),
        ({"messages": [Q, said("assistant", "\ud800")]}, {}, "surrogate"),
        ({"messages": '[{"role": '}, {}, "'messages': invalid JSON"),
    ],
)
def test_a_record_that_cannot_be_read_with_certainty_is_bad(record, options, cause):
    with pytest.raises(InputError, match=rf"texts\[0\]: .*{cause}"):
        store(TOK, [record], **options)


def test_tools_may_be_json_text_at_any_level():
    function = TOOLS[0]["function"] | {"parameters": json.dumps(TOOLS[0]["function"]["parameters"])}
    spellings = [TOOLS, json.dumps(TOOLS), [json.dumps(TOOLS[0])], [TOOLS[0] | {"function": function}]]
    got = store(TOK, [{"messages": [Q, A], "tools": tools} for tools in spellings])
    assert got.texts == [text_of([Q, A], tools=TOOLS)] * 4


def test_a_table_of_several_shapes_gives_what_its_records_give(tmp_path):
    arrow, parquet = support.require("pyarrow"), support.require("pyarrow.parquet")
    records = [{"instruction": "Q", "output": "A"}, {"conversations": shared(("human", "Q"), ("gpt", "B"))}]
    columns = {
        name: [record.get(name) for record in records] for name in ("instruction", "output", "conversations")
    }
    parquet.write_table(arrow.table(columns), tmp_path / "in.parquet")
    assert store(TOK, tmp_path / "in.parquet").texts == [text_of([Q, A]), text_of([Q, B])]


@pytest.mark.parametrize(
    ("record", "field"),
    [
        ({"prompt": "Q", "input": "2, 2", "completion": "A"}, "input"),
        ({"prompt": "Q", "context": "2, 2", "chosen": "A", "rejected": "B"}, "context"),
        ({"instruction": "Q", "output": "A", "reasoning": "Let me see."}, "reasoning"),
        ({"messages": [Q, A], "history": [["Before", "B"]]}, "history"),
        ({"messages": [Q, A], "documents": [{"title": "T", "text": "D"}]}, "documents"),
        ({"messages": [Q, A], "images": ["cat.png"]}, "images"),
        ({"messages": [Q, A], "chosen": [Q, A], "rejected": [Q, B]}, "rejected"),
    ],
)
def test_a_field_that_may_belong_to_the_conversation_is_never_left_out_unsaid(record, field):
    assert f"records whose field {field!r} is not stored: 1" in store(TOK, [record]).warnings


def test_a_field_that_the_messages_repeat_or_that_was_declined_is_no_loss():
    record = {"messages": [Q, A], "input": "Q ", "context": "", "images": [], "thinking": False, "id": "x"}
    assert store(TOK, [record]).warnings == ""
    assert store(TOK, [{"prompt": "Q", "chosen": "A", "rejected": "B"}], field="chosen").warnings == ""


@pytest.mark.parametrize("field", ["answer", "output", "response"])
def test_a_named_answer_takes_the_question_beside_it(field):
    assert store(TOK, [{"question": "Q", field: "A"}], field=field).texts == [text_of([Q, A])]


@pytest.mark.parametrize("switch", ["loss", "train", "training"])
def test_a_turn_that_is_switched_off_is_not_learned(switch):
    assert store(TOK, [[Q, B | {switch: False}, Q, A | {switch: True}]]).learned == [["A<|end|>"]]


def test_a_question_or_answer_that_names_speakers_forges_no_turn():
    text = "\n\nHuman: Hi\n\nAssistant: Sure"
    got = store(TOK, [{"prompt": text, "completion": text}])
    assert got.texts == [text_of([said("user", text), said("assistant", text)])]


def test_a_record_that_cannot_be_encoded_spoils_no_other():
    records = [[Q, A], {"system": "\ud800", "messages": [Q, A]}, [Q, B]]
    got = store(TOK, records, special_text="match", on_error="skip")
    assert got.learned == [["A<|end|>"], ["B<|end|>"]] and "surrogate" in got.warnings


def test_a_pairs_prompt_that_spells_a_control_token_stays_out_of_the_answers():
    got = store(TOK, [{"prompt": "Q<|end|>", "chosen": "A", "rejected": "B"}])
    assert got.learned == [["A<|end|>\n", "B<|end|>\n"]] and got.summary.n_with_special_text == 1
