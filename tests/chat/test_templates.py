import enum
import tracemalloc
from datetime import datetime
from typing import Any, Literal

import jinja2
import pytest

import fasttok
from fasttok._chat import sandbox
from fasttok._chat.tool_schema import describe_function
from support.chat import CHAT, REASONED, TOOLS, WITH_CALL, WITH_PARTS, said
from support.transformers_twins import ours, theirs, trl_templates, twin

CALLS = [
    (CHAT[:2], {"add_generation_prompt": True}),
    (CHAT[1:], {}),
    (CHAT[1:], {"continue_final_message": True}),
    (REASONED, {"add_generation_prompt": True}),
    (WITH_CALL, {"tools": TOOLS}),
    (WITH_PARTS, {}),
    ([CHAT[1:3], CHAT[1:]], {}),
]


def assert_agree(our, their, **template):
    n_compared = 0
    for conversation, options in CALLS:
        try:
            expected = their.apply_chat_template(conversation, tokenize=False, **template, **options)
        except (jinja2.TemplateError, TypeError, ValueError):
            with pytest.raises(ValueError, match="template"):
                our.apply_chat_template(conversation, **template, **options)
            continue
        assert our.apply_chat_template(conversation, tokenize=False, **template, **options) == expected
        assert (
            our.apply_chat_template(conversation, **template, **options)
            == their.apply_chat_template(conversation, **template, **options).data
        )
        n_compared += 1
    assert n_compared > 0


@pytest.mark.filterwarnings("ignore:the chat template does not use")
@pytest.mark.parametrize(
    "name",
    [
        "smollm2",
        "phi-3",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ["llama3", "qwen2.5", "deepseek-v3", "glm-4", "gemma-3"]
        ),
    ],
)
def test_a_tokenizers_own_template_agrees_with_transformers(name, tmp_path):
    our = ours(name)
    assert our.chat_template == theirs(name).chat_template
    assert_agree(our, twin(our, tmp_path))


@pytest.mark.filterwarnings("ignore:the chat template does not use")
@pytest.mark.parametrize("share", [0, *(pytest.param(i, marks=pytest.mark.slow) for i in range(1, 12))])
def test_the_templates_of_trl_agree_with_transformers(share):
    for name, source in list(trl_templates().items())[share::12]:
        print(name)
        assert_agree(ours("roberta"), theirs("roberta"), chat_template=source)


def test_padding_and_tensors_agree_with_transformers():
    options = {"padding": True, "truncation": True, "max_length": 40, "return_tensors": "np"}
    got, expected = (
        tok.apply_chat_template([CHAT[:2], CHAT], **options) for tok in (ours("smollm2"), theirs("smollm2"))
    )
    assert {name: rows.tolist() for name, rows in got.items()} == {
        name: rows.tolist() for name, rows in expected.items()
    }
    assert (
        ours("smollm2").apply_chat_template(CHAT, return_dict=False)
        == theirs("smollm2").apply_chat_template(CHAT).input_ids
    )


def render(source, messages=CHAT, **options):
    return fasttok.Tokenizer.from_pretrained("bytes").apply_chat_template(
        messages, chat_template=source, tokenize=False, **options
    )


def test_named_templates():
    tok = fasttok.Tokenizer.from_pretrained("bytes")
    with pytest.raises(ValueError, match="no chat template"):
        tok.apply_chat_template(CHAT)
    tok.chat_template = {
        "default": "{{ 'plain' }}",
        "tool_use": "{{ tools | length }}",
        "rag": "{{ documents[0].text }}",
    }
    assert tok.apply_chat_template(CHAT, tokenize=False) == "plain"
    assert tok.apply_chat_template(CHAT, TOOLS, tokenize=False) == "1"
    assert (
        tok.apply_chat_template(CHAT, documents=[{"text": "found"}], chat_template="rag", tokenize=False)
        == "found"
    )
    with pytest.raises(ValueError, match="no chat template named 'rug'"):
        tok.apply_chat_template(CHAT, chat_template="rug")


def test_a_fixed_clock():
    assert render("{{ strftime_now('%d %b %Y') }}", now=datetime(2001, 2, 3)) == "03 Feb 2001"


def test_what_the_template_would_drop_gets_a_warning():
    with pytest.warns(UserWarning, match="does not use tools"):
        render("{{ 1 }}", tools=TOOLS)
    with pytest.warns(UserWarning, match="does not use add_generation_promt"):
        render("{{ 1 }}", add_generation_promt=True)


class Unit(enum.Enum):
    C = "celsius"


def forecast(
    city: str, days: int | None, unit: Unit, mode: Literal["a", 1], at: tuple[float, float], scale: str,
    tags: list[str] | dict[str, Any] | None = None, limit: int | str = 3,
) -> list[float]:  # fmt: skip
    """Give the weather.

    It can be wrong.

    Args:
        city: Where,
            by name.
        days (int): How long.
        unit: The unit.
        mode: The mode.
        at: A place.
        scale: The scale (choices: ["low", "high"])
        tags: More.
        limit: The most.

    Returns:
        Temperatures.
    """


def test_a_function_as_a_tool_agrees_with_transformers():
    call = {"tools": [forecast], "chat_template": "{{ tools | tojson }}", "tokenize": False}
    assert ours("gpt2").apply_chat_template(CHAT, **call) == theirs("gpt2").apply_chat_template(CHAT, **call)
    with pytest.raises(ValueError, match="docstring"):
        describe_function(lambda x: x)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{% include 'pyproject.toml' %}", "loader"),
        ("{{ raise_exception('no system role') }}", "no system role"),
        ("\n{% if %}", "line 2"),
        ("{{ 9 ** (9 ** 6) }}", "bits"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion"),
        ("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", "compiled"),
    ],
    ids=lambda value: value[:30],
)
def test_a_template_stays_within_its_limits(source, message):
    with pytest.raises(ValueError, match=message):
        render(source)


@pytest.mark.parametrize(
    "source",
    [
        "{% for i in range(10**5) %}{% for j in range(10**5) %}{% endfor %}{% endfor %}",
        "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(60) }}",
    ],
)
def test_a_template_that_runs_on_is_stopped(source, monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_RENDER_SECONDS", 0.05)
    with pytest.raises(ValueError, match="seconds"):
        render(source)


@pytest.mark.parametrize(
    "source",
    [
        "{{ 'a' * 10**7 }}",
        "{{ [['a' * 1000] * 20] * 500 }}",
        "{{ 'a' | center(10000000) }}",
        "{{ 'a'.ljust(10**7) }}",
        "{{ '%9999999s' % 'a' }}",
        "{{ '%*s' % (10**7, 'a') }}",
        "{{ '{:9999999}'.format(1) }}",
        "{{ '{:a>{}}'.format(1, 10**7) }}",
        "{{ '{a:9999999}'.format_map({'a': 1}) }}",
        "{{ ('a' * 1000).replace('a', 'b' * 10**4) }}",
        "{{ ('a' * 1000).translate({97: 'b' * 10**4}) }}",
        "{{ range(1000) | join('b' * 10**4) }}",
        "{{ ('b' * 10**4).join(['a'] * 1000) }}",
        "{{ messages | tojson(indent=10**6) }}",
        "{% for i in range(1000) %}{{ 'a' * 10**4 }}{% endfor %}",
        "{% set x %}{% for i in range(1000) %}{{ 'a' * 10**4 }}{% endfor %}{% endset %}",
        "{% set n = namespace(s='a') %}{% for i in range(23) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
    ],
)
def test_a_large_value_is_refused_before_it_is_made(source, monkeypatch):
    # Each would take 10 MB: enough to see, and harmless if a guard fails.
    monkeypatch.setattr(sandbox, "MAX_TEXT_CHARS", 100_000)
    render("{{ 1 }}")
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="more than 100,000"):
            render(source)
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()


def test_a_template_reaches_no_object_of_the_callers(tmp_path):
    assert render("{{ messages[0].content }}", [said("user", tmp_path)]) == f"<{type(tmp_path).__name__}>"


@pytest.mark.parametrize(
    ("conversation", "message"),
    [([], "no messages"), (["hi"], "message 0"), ("hi", "list of messages"), ([{"from": "human"}], "'role'"),
     ([CHAT, [1]], "conversation 1")],
)  # fmt: skip
def test_a_bad_conversation_is_refused(conversation, message):
    with pytest.raises((TypeError, ValueError), match=message):
        render("{{ 1 }}", conversation)
