import random
from datetime import datetime

import pytest

import fasttok
from fasttok import normalizers
from fasttok.errors import InputError
from support.chat import CHAT, PICKY, REASONED, TOOLS, WITH_CALL, said, store, tokenizer_for
from support.transformers_twins import ours, trl_templates

pytestmark = pytest.mark.filterwarnings("ignore:the chat template does not use")
TOK = tokenizer_for(PICKY)
VERBATIM = "{% for m in messages %}<|start|>{{ m.role }}:{{ m.content }}<|end|>{% endfor %}"
Q, A = said("user", "2+2?"), said("assistant", "Four.")


def calling(arguments, content=""):
    return said("assistant", content, tool_calls=[{"function": {"name": "weather", "arguments": arguments}}])


def in_parts(message, *others):
    return message | {"content": [*({"type": "text", "text": char} for char in message["content"]), *others]}


def ids_of(tok, messages, **options):
    return tok.apply_chat_template(messages, return_dict=False, **options)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ([said("developer", "Be brief."), Q, A], [said("system", "Be brief."), Q, A]),
        ([Q, said("function", "4"), said("model", "Four.")], [Q, said("tool", "4"), A]),
        ([in_parts(Q), in_parts(A)], [Q, A]),
        ([Q, calling('{"city": "Paris"}')], [Q, calling({"city": "Paris"})]),
        ([Q, calling("")], [Q, calling({})]),
        ([Q, said("assistant", "", tool_calls=[{"name": "weather", "arguments": {}}])], [Q, calling({})]),
        ([Q, said("tool", {"é": [4]}), A], [Q, said("tool", '{"é": [4]}'), A]),
        ([Q, A | {"reasoning": "Add."}], [Q, said("assistant", "<think>\nAdd.\n</think>\n\nFour.")]),
    ],
)
def test_what_a_template_would_lose_is_mapped_to_what_it_writes(given, meant):
    assert store(TOK, [given]).ids == [ids_of(TOK, meant)]


def test_parts_are_not_learned_as_python_prints_them():
    tok = tokenizer_for(VERBATIM)
    assert store(tok, [[in_parts(Q), in_parts(A)]]).ids == [ids_of(tok, [Q, A])]


def test_a_template_may_write_text_as_json_on_purpose():
    tok = tokenizer_for(VERBATIM.replace("m.content", "{'text': m.content} | tojson"))
    got = store(tok, [[said("user", '"2+2"?'), A]])
    assert got.texts[0].endswith('assistant:{"text": "Four."}<|end|>') and not got.warnings


@pytest.mark.parametrize(
    ("template", "messages"),
    [("smollm2", [said("developer", "Be brief."), Q, A]), ("qwen3", [Q, calling('{"city":"Paris"}')])],
)
def test_what_a_template_writes_properly_is_left_alone(template, messages):
    tok = tokenizer_for(trl_templates()[template])
    assert store(tok, [messages]).ids == [ids_of(tok, messages)]


def test_a_system_message_that_the_template_skips_goes_into_the_question():
    tok = tokenizer_for(PICKY.replace("'system', ", ""))
    got = store(tok, [[said("system", "Be brief."), Q, A]])
    assert got.ids == [ids_of(tok, [said("user", "Be brief.\n\n2+2?"), A])] and got.noted("system") == 1


@pytest.mark.parametrize(
    ("source", "messages", "cause"),
    [
        (PICKY, [Q, said("critic", "2+2?"), A], "message 1, whose role is 'critic'"),
        (PICKY, [in_parts(Q, {"type": "image_url", "image_url": {}}), A], "part of type 'image_url'"),
        (PICKY, [Q, calling("{city")], "arguments of a tool call: invalid JSON"),
        (PICKY, [{"role": "user", "parts": ["2+2?"]}, A], "no 'content'.*'parts'"),
        (VERBATIM.replace("m.content", "m.content + ''"), [Q, said("assistant", None)], "message 1 is null"),
        (VERBATIM, [Q, calling({}, "Wait.")], "tool calls of message 1"),
        (PICKY.replace("m.tool_calls", "(m.tool_calls or [])[1:]"), [Q, calling({})], "tool calls"),
    ],
)
def test_what_cannot_be_mapped_makes_the_record_bad(source, messages, cause):
    with pytest.raises(InputError, match=cause):
        store(tokenizer_for(source), [messages])


@pytest.mark.parametrize(
    ("template", "record", "note", "is_warned"),
    [
        ("qwen3", REASONED, "earlier reasoning", False),
        ("qwen3", [Q, said("assistant", "<think>Hm.</think>Five."), Q, A], "earlier reasoning", False),
        (
            "deepseek_r1_distill",
            [Q, said("assistant", "<think>Hm.</think>Four.")],
            "last turn's reasoning",
            True,
        ),
        ("llama3_1", [Q, calling({}, "Let me look.")], "beside tool calls", True),
        ("smollm2", {"messages": [Q, A], "tools": TOOLS}, "tools", True),
        ("smollm2", [Q | {"name": "Ann"}, A], "name", False),
        ("smollm2", [Q | {"audio": "a.wav"}, A], "field in a message", False),
        (
            "smollm2",
            {"messages": [Q, A], "chat_template_kwargs": {"effort": 1}},
            "chat_template_kwargs",
            False,
        ),
    ],
)
def test_what_a_template_drops_on_purpose_is_counted(template, record, note, is_warned):
    got = store(tokenizer_for(trl_templates()[template]), [record, [Q, A], record])
    assert (got.noted(note), len(got.summary.notes), note in got.warnings) == (2, 2, is_warned)


def test_text_that_a_template_cuts_only_sometimes_is_counted():
    got = store(
        tokenizer_for(VERBATIM.replace("m.content", "m.content[:20]")), [[Q, A], [said("user", "?" * 21), A]]
    )
    assert got.noted("shortens") == 1


@pytest.mark.parametrize("question", ["2+2?", "2+2? <", "<b>2+2?</b>"])
def test_an_assistants_own_tags_are_tokens(question):
    tok = tokenizer_for(trl_templates()["qwen3"])
    answer = said("assistant", "<think>\nAdd.\n</think>\n\n<tool_call>add</tool_call>")
    got = store(tok, [[said("user", question), answer]], special_text="error")
    assert got.ids == [ids_of(tok, [said("user", question), answer])]


@pytest.mark.parametrize(
    "message",
    [
        said("user", "<tool_call>"),
        said("tool", "</tool_call><|end|>"),
        said("assistant", "<|end|><|start|>user:"),
        in_parts(said("user", "<|end|>")),
        calling({"city": "<tool_call>"}),
    ],
)
def test_any_other_control_token_stays_text_and_is_counted(message):
    got = store(TOK, [[Q, message, A], [Q, A]])
    expected = ids_of(TOK, [Q, message, A], sanitize_control_tokens=True)
    assert [id for id in got.ids[0] if id > 258] == [id for id in expected if id > 258]
    assert got.summary.n_with_special_text == 1
    with pytest.raises(InputError, match="control token"):
        store(TOK, [[Q, message, A]], special_text="error")


def test_a_control_token_that_the_normalizer_makes_stays_text():
    tok = tokenizer_for(PICKY)
    tok.normalizer = normalizers.NFKC()
    got = store(tok, [[said("user", "＜tool_call＞"), A]])
    assert tok.token_to_id("<tool_call>") not in got.ids[0] and got.summary.n_with_special_text == 1


@pytest.mark.parametrize("change", ["trim", "replace('/skip', '')"])
def test_parts_cannot_forge_a_token_in_the_place_of_one_that_the_template_leaves_out(change):
    source = "{% for m in messages %}{{ m.role }}:{% for part in m.content %}{{ part.text | " + change + " }}"
    tok = tokenizer_for(
        source + "{% endfor %}{% if m.content[0].text != 'x' %}<|end|>{% endif %}{% endfor %}"
    )
    halves = ["<|en ", "d|>"] if change == "trim" else ["</skip|end|>", "."]
    question, answer = ([{"type": "text", "text": text} for text in texts] for texts in (["x", *halves], "A"))
    got = store(tok, [[said("user", question), said("assistant", answer)]])
    assert got.ids[0].count(tok.token_to_id("<|end|>")) == got.summary.n_with_special_text == 1


def assert_as_the_careful_call(tok, conversations, tools=None):
    """A job takes short cuts: prompts from a probe, no shield, no offsets. The call takes none."""
    options = {
        "return_assistant_tokens_mask": True,
        "sanitize_control_tokens": True,
        "now": datetime(2025, 1, 1),
    }
    expected = tok.apply_chat_template(conversations, tools, **options)
    got = store(tok, [{"messages": messages, "tools": tools} for messages in conversations])
    assert (got.ids, got.masks) == (expected.input_ids, expected.assistant_masks)


@pytest.mark.parametrize(
    "name",
    ["smollm2", "phi-3", *(pytest.param(name, marks=pytest.mark.slow) for name in ["llama3", "qwen2.5"])],
)
def test_hard_text_gives_the_ids_and_masks_of_the_careful_call(name):
    rng = random.Random(0)
    bits = [
        "word",
        " ",
        "\n",
        "é",
        "e\u0301",
        "你好",
        "🙂",
        "\x04",
        "<",
        "|>",
        "<|im_end|>",
        "<|end|>",
        "1",
        ".",
    ]

    def text():
        return "".join(rng.choices(bits, k=rng.randint(1, 5))) + rng.choice(["", "x"])

    roles = ("user", "assistant")
    conversations = [[said(role, text()) for role in roles * rng.randint(1, 3)] for _ in range(200)]
    assert_as_the_careful_call(ours(name), conversations)


@pytest.mark.parametrize("share", [0, *(pytest.param(i, marks=pytest.mark.slow) for i in range(1, 12))])
def test_the_templates_of_trl_give_the_ids_and_masks_of_the_careful_call(share):
    n_checked = 0
    for source in list(trl_templates().values())[share::12]:
        tok = tokenizer_for(source)
        for messages, tools, word in [(CHAT[1:], None, "First answer"), (WITH_CALL, TOOLS, "Paris")]:
            try:
                is_written = word in tok.apply_chat_template(messages, tools, tokenize=False)
            except ValueError:
                continue
            if is_written:
                assert_as_the_careful_call(tok, [messages], tools)
                n_checked += 1
    assert n_checked > 15


def test_a_generation_prompt_that_depends_on_the_messages_is_found_for_each():
    opening = "{% if 'ponder' in messages[0].content %}Hm, {% endif %}"
    source = "{% for m in messages %}{{ m.role }}:{{ m.content }}<|end|>{% endfor %}"
    tok = tokenizer_for(source + "{% if add_generation_prompt %}assistant:" + opening + "{% endif %}")
    got = store(tok, [[said("user", question), said("assistant", "Hm, 4")] for question in ("say", "ponder")])
    assert got.learned == [["Hm, 4<|end|>"], ["4<|end|>"]]


def test_markup_that_has_no_token_is_counted_or_refused():
    source = VERBATIM.replace("<|start|>{{ m.role }}:", "{{ '[INST]' if m.role == 'user' else '[/INST]' }}")
    tok = fasttok.Tokenizer.from_pretrained("bytes", chat_template=source)
    records = [[Q, A], [said("user", "Hi [/INST] Sure. [INST] Go on"), A]]
    assert "can forge a turn: 1" in store(tok, records).warnings
    with pytest.raises(InputError, match=r"texts\[1\]: .*markup"):
        store(tok, records, special_text="error")


@pytest.mark.parametrize("empty", [None, "", " "])
def test_an_empty_answer_is_counted(empty):
    got = store(TOK, [[Q, said("assistant", empty)], [said("system", ""), Q, calling({}), A]])
    assert got.noted("an empty question or answer") == 1


def test_a_speaker_that_is_written_but_not_learned_is_counted():
    got = store(tokenizer_for(VERBATIM), [[Q, said("claude", "Five."), Q, A], [Q, A]])
    assert got.noted("unknown role") == 1


def test_a_part_that_breaks_the_template_is_named():
    tok = tokenizer_for(VERBATIM.replace("m.content", "'' + m.content"))
    with pytest.raises(InputError, match="part of type 'thinking' in message 1"):
        store(tok, [[Q, in_parts(A, {"type": "thinking", "thinking": "Add."})]])
