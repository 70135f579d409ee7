"""The shapes in which fine-tuning data comes, each read into messages with a role and a content."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from fasttok._chat.messages import plain, read_message, read_tools
from fasttok._chat.notes import UNREAD
from fasttok._chat.template import Message
from fasttok._sources.blocks import BadRecord
from fasttok._sources.fields import describe_type, encode_text, find_keys, list_names, pick
from fasttok._sources.json_records import parse_record

Record = dict[str, Any]

USUAL_ROLES = ("user", "assistant", "system", "tool")
# No template means anything else by these. Names that some templates do know are left to `fitting`.
_ROLES = {role: role for role in USUAL_ROLES} | {"human": "user"}
_ROLES |= dict.fromkeys(["gpt", "chatgpt", "bing", "bard", "bot", "ai", "function_call"], "assistant")
_SHAREGPT_ROLES = _ROLES | {"observation": "tool", "function_response": "tool", "function-response": "tool"}
_SPEAKER = re.compile(r"\n\n(Human|Assistant): ?")
_OPEN_TURN = re.compile(r"\n\nAssistant:\s*\Z")
_SWITCHES = ("loss", "train", "training")  # what other tools call a message's weight


class Example(NamedTuple):
    """One record. The model is to learn from the answer alone, or to prefer the first of two."""

    shape: str
    prompt: list[Message]
    answers: list[list[Message]]
    tools: Any  # for `read_tool_list`
    variables: dict[str, Any]
    identity: Any  # what decides whether it is held out for validation
    unread: Sequence[str] = ()  # the fields that look like a part of it, but are in none of its messages


class _Turns(NamedTuple):
    prompt: list[Message]
    answers: list[list[Message]]
    as_given: list[Any] | None = None


def parse_json(data: bytes | memoryview) -> Any:
    try:
        return msgspec.json.decode(data)
    except (ValueError, RecursionError):  # The slower parser takes NaN, and words the errors.
        return parse_record(bytes(data))


def read_record(record: Any, shape: str | None, field: str | None) -> Example:
    """Read a record in `shape`, or else in the one shape that it has. `field` is where its messages are."""
    asked = shape or field
    if not isinstance(record, dict):
        record, field = {"messages": _as_list(record, "the record")}, None
    if field is not None and shape in (None, "messages", "sharegpt"):
        shape, turns = "messages", _read_field(record, field)
    else:
        record = record if field is None else _as_object(pick(record, find_keys(record, field)), field)
        if record.get("messages") is None or shape not in (None, "messages"):
            record = {name.strip().casefold(): value for name, value in record.items()} | record
            record = {name: value for name, value in record.items() if value is not None}
            shape = _find_shape(record, shape)
        shape = shape or "messages"
        turns = _SHAPES[shape].read(record)
    prompt, answers, as_given = turns
    if shape == "messages" and as_given and isinstance(as_given[0], dict) and "from" in as_given[0]:
        shape = "sharegpt"
    if asked is None and as_given and answers[0][-1]["role"] == "user" and _has_pair(record):
        raise BadRecord(
            "the record is ambiguous: its messages may be a pair's prompt; choose with --chat-format"
        )
    identity = as_given or (prompt if len(answers) == 2 else prompt + answers[0])
    if len(record) == 1:
        return Example(shape, prompt, answers, None, {}, identity)
    prompt = _system_beside(record, (prompt or answers[0])[0]) + prompt
    variables = _as_object(record.get("chat_template_kwargs") or {}, "chat_template_kwargs")
    tools = record.get("tools") or record.get("functions")
    names = record.keys() & UNREAD.keys() - {field, "rejected" if asked or len(answers) == 2 else None}
    unread = [name for name in names if not _is_held(record, name, [prompt, *answers])]
    return Example(shape, prompt, answers, tools, variables, identity, unread)


def _is_held(record: Record, name: str, conversations: list[list[Message]]) -> bool:
    """Tell whether the messages have all that a field says. Many data sets give a text twice."""
    value = record[name]
    if not isinstance(value, str | list | dict) or value in ("", [], "[]"):
        return True
    held = [
        str(message.get(key, ""))
        for messages in conversations
        for message in messages
        for key in ("content", "reasoning_content")
    ]

    def holds(said: Any) -> bool:
        return any(str(said).strip() in text for text in held)

    if isinstance(value, str) and holds(value):
        return True
    try:
        given = _history(record) if name == "history" else _turns(record, name, "user")
    except (TypeError, ValueError):  # It is neither text nor messages.
        return False
    return all(holds(message.get("content", "")) for message in given)


def _has_pair(record: Record) -> bool:
    return bool(record.get("chosen") and record.get("rejected"))


def _find_shape(record: Record, asked: str | None) -> str:
    found = [name for name, shape in _SHAPES.items() if all(record.keys() & names for names in shape.needs)]
    if asked in found or (asked is None and "messages" in found):
        return asked or "messages"
    if found == ["sharegpt", "preference"] and _prompt_of(record)[-1]["role"] != "assistant":
        found = ["preference"]  # The conversation is the pair's prompt.
    if asked is None and len(found) == 1:
        return found[0]
    fields = f"its fields are {list_names(list(record))}"
    if asked is not None:
        needs = " and ".join(repr(names[0]) for names in _SHAPES[asked].needs)
        raise BadRecord(f"a record of the shape {asked} needs {needs}; {fields}")
    if found:
        raise BadRecord(f"the record is ambiguous: it may be {' or '.join(found)}; choose with --chat-format")
    raise BadRecord(
        f"there is no field 'messages', nor any other known shape; {fields} (choose with --field)"
    )


def _one_of(record: Record, names: tuple[str, ...]) -> str | None:
    """Return which of several names for one thing the record uses."""
    used = [name for name in names if record.get(name) not in (None, "", [])]
    if any(record[name] != record[used[0]] for name in used):
        raise BadRecord(f"the record is ambiguous: it has both {used[0]!r} and {used[-1]!r}")
    return used[0] if used else next((name for name in names if record.get(name) is not None), None)


def _read_messages(record: Record, name: str = "messages") -> _Turns:
    given = _as_list(record[name], f"the field {name!r}")
    return _Turns([], [_conversation(given)], given)


def _read_sharegpt(record: Record) -> _Turns:
    return _read_messages(record, _one_of(record, _SHAREGPT) or "messages")


def _read_field(record: Record, field: str) -> _Turns:
    """Read the field that the user named. If it holds only an answer, the question is beside it."""
    value = pick(record, find_keys(record, field))
    if field in ("chosen", "rejected", "answer", *_OUTPUT, *_COMPLETION) and (prompt := _prompt_of(record)):
        answer = _turns({field: value}, field, "assistant")
        if not _holds(answer, prompt):
            return _Turns(prompt, [answer])
    return _read_messages({field: value}, field)


def _read_alpaca(record: Record) -> _Turns:
    """The earlier exchanges of `history` are learned too, as in LLaMA-Factory."""
    answer = {"role": "assistant", "content": _text(record, _one_of(record, _OUTPUT) or "output")}
    return _Turns([], [[*_instruction(record), answer]])


def _instruction(record: Record) -> list[Message]:
    names = ["instruction", *filter(None, [_one_of(record, ("input", "context"))])]
    question = "\n".join(filter(None, (_text(record, name) for name in names)))
    return [*_history(record), {"role": "user", "content": question}]


def _text(record: Record, name: str) -> str:
    """A table may have made a number of an answer such as "4"."""
    if type(value := record[name]) not in (str, int, float):
        raise BadRecord(f"the field {name!r} is {describe_type(value)}, not a string")
    return str(value)


def _history(record: Record) -> list[Message]:
    history = _as_list(record.get("history") or [], "the field 'history'")
    if all(isinstance(exchange, list) and len(exchange) == 2 for exchange in history):
        history = [
            {"role": role, "content": text}
            for exchange in history
            for role, text in zip(("user", "assistant"), exchange, strict=True)
        ]
    return _conversation(history) if history else []


def _read_completion(record: Record) -> _Turns:
    if record.get("label") is False:
        raise BadRecord("its 'label' is false, so its completion is not to be learned; filter with --where")
    name = _one_of(record, _COMPLETION) or "completion"
    answer = _turns(record, name, "assistant")
    texts = record["prompt"], record[name]
    if all(isinstance(text, str) for text in texts) and _messages_in(texts[1]) and not _messages_in(texts[0]):
        raise BadRecord(
            f"the record is ambiguous: its {name!r} may be messages as JSON, or an answer that spells them; "
            "give it as a list of messages"
        )
    return _Turns(_prompt_of(record), [answer])


def _read_preference(record: Record) -> _Turns:
    chosen, rejected = (_turns(record, name, "assistant") for name in ("chosen", "rejected"))
    n_shared = 0
    while n_shared < min(len(chosen), len(rejected)) - 1 and chosen[n_shared] == rejected[n_shared]:
        n_shared += 1
    prompt, shared = _prompt_of(record), chosen[:n_shared]
    if prompt and shared[: len(prompt)] == prompt:
        n_shared = len(prompt)
    elif not prompt or _holds(shared, prompt):
        prompt = shared
    elif prompt[-1]["role"] == "user" and shared and shared[0]["role"] in ("system", "user"):
        raise BadRecord(
            "the record is ambiguous: 'chosen' and 'rejected' begin with another prompt than its own"
        )
    else:
        n_shared = 0
    if not prompt:
        raise BadRecord("the pair has no 'prompt', and 'chosen' and 'rejected' begin with no common message")
    return _Turns(prompt, [chosen[n_shared:], rejected[n_shared:]])


def _prompt_of(record: Record) -> list[Message]:
    name = _one_of(record, ("prompt",)) or _one_of(record, (*_SHAREGPT, "instruction", "question"))
    name = name or _one_of(record, ("input", "messages"))
    if name == "instruction":
        return _instruction(record)
    return [] if name is None else _history(record) + _turns(record, name, "user")


def _holds(messages: list[Message], prompt: list[Message]) -> bool:
    """Tell whether messages repeat a prompt. Some data sets give it twice, once with a system message."""
    return _questions(prompt) <= _questions(messages)


def _questions(messages: list[Message]) -> set[str]:
    return {str(message.get("content")).strip() for message in messages if message["role"] != "assistant"}


def _system_beside(record: Record, first: Message) -> list[Message]:
    name = _one_of(record, ("system", "system_prompt", "system_message"))
    if name is None or not record[name]:
        return []
    if first["role"] not in ("system", "developer"):
        return [{"role": "system", "content": plain(record[name])}]
    if first.get("content") != record[name]:
        raise BadRecord(f"the record is ambiguous: its field {name!r} differs from its system message")
    return []


def _turns(record: Record, name: str, role: str) -> list[Message]:
    """Read a field that holds messages, one message, or the text of one that `role` says."""
    value = record[name]
    if not isinstance(value, list | dict):
        value = _text(record, name)
        # Anthropic's preference data has transcripts. Any other text that names speakers is only text.
        if _SPEAKER.match(value) and (name in ("chosen", "rejected") or _OPEN_TURN.search(value)):
            _, *parts = _SPEAKER.split(_OPEN_TURN.sub("", value))
            value = [
                {"role": who, "content": text} for who, text in zip(parts[::2], parts[1::2], strict=True)
            ]
        else:
            value = _messages_in(value) or {"role": role, "content": value}
    return _conversation(_as_list([value] if isinstance(value, dict) else value, f"the field {name!r}"))


def _messages_in(text: str) -> Any:
    """Return the messages that a text spells in JSON, if it does. An answer may well be some other JSON."""
    if not text.lstrip().startswith(("[", "{")):
        return None
    try:
        value = _parsed(text, "the text")
    except BadRecord:
        return None
    items = value if isinstance(value, list) else [value]
    needs = ({"role", "content"}, {"role", "tool_calls"}, {"from", "value"})
    is_messages = all(isinstance(item, dict) and any(keys <= item.keys() for keys in needs) for item in items)
    return items if is_messages else None


def _conversation(given: list[Any]) -> list[Message]:
    if not given:
        raise BadRecord("the conversation has no messages")
    return [
        item
        if type(item) is dict
        and len(item) == 2
        and type(item.get("content")) is str
        and item.get("role") in USUAL_ROLES
        else _message(item, number)
        for number, item in enumerate(given)
    ]


def _message(given: Any, number: int) -> Message:
    if isinstance(given, str) and given.lstrip().startswith("{"):
        given = _parsed(given, f"message {number}")
    roles = _ROLES
    if isinstance(given, dict) and given.get("role") is None and "from" in given:
        names, roles = {"from": "role", "value": "content"}, _SHAREGPT_ROLES
        given = {names.get(key, key): value for key, value in given.items() if value is not None}
    message = read_message(given, number)
    role = message["role"]
    if not isinstance(role, str):
        raise BadRecord(f"the role of message {number} is {describe_type(role)}, not a string")
    message["role"] = roles.get(role.casefold(), role)
    if role == "function_call" and "content" in message:
        message["function_call"], message["content"] = message["content"], ""
    if "function_call" in message and not message.get("tool_calls"):
        calls = _parsed(message.pop("function_call"), f"the function call of message {number}")
        calls = calls if isinstance(calls, list) else [calls]
        message["tool_calls"] = [{"type": "function", "function": call} for call in calls]
    if "refusal" in message and not message.get("content"):
        message["content"] = message.pop("refusal")
    if message.get("tool_calls"):
        what = f"the tool calls of message {number}"
        message["tool_calls"] = [_parsed(call, what) for call in _as_list(message["tool_calls"], what)]
    for switch in _SWITCHES:
        if type(message.get(switch)) is bool:
            message["weight"] = message.pop(switch) and message.get("weight", 1)
    if message.get("weight", 1) not in (0, 1):
        raise BadRecord(
            f"the weight of message {number} is {message['weight']!r:.40}; a mask holds only 0 and 1"
        )
    return message


def read_tool_list(tools: Any) -> list[Any]:
    """Copy a record's tools, and parse the JSON text that a table keeps their schemas in."""
    listed = enumerate(_as_list(tools, "the field 'tools'"))
    schemas = read_tools([_parsed(tool, f"tool {number}") for number, tool in listed]) or []
    for number, schema in enumerate(schemas):
        function = schema.get("function", schema)
        if isinstance(function, dict) and isinstance(text := function.get("parameters"), str) and text:
            function["parameters"] = _parsed(text, f"the parameters of tool {number}")
    return schemas


def _parsed(value: Any, what: str) -> Any:
    """Tables often hold JSON as text."""
    try:
        return parse_json(encode_text(value, what)) if isinstance(value, str) else value
    except BadRecord as error:
        raise BadRecord(f"{what}: {error}") from None


def _as_list(value: Any, what: str) -> list[Any]:
    if isinstance(value, str) and value.lstrip().startswith("["):
        value = _parsed(value, what)
    if not isinstance(value, list):
        raise BadRecord(f"{what} is {describe_type(value)}, not a list")
    return value


def _as_object(value: Any, name: str) -> Record:
    value = _parsed(value, f"the field {name!r}")
    if not isinstance(value, dict):
        raise BadRecord(f"the field {name!r} is {describe_type(value)}, not an object")
    return value


class _Shape(NamedTuple):
    read: Callable[[Record], _Turns]
    needs: list[tuple[str, ...]]  # a field by one of its names, for each that it needs


_SHAREGPT = ("conversations", "conversation")
_OUTPUT = ("output", "response")
_COMPLETION = ("completion", "response")
_SHAPES: Mapping[str, _Shape] = {
    "messages": _Shape(_read_messages, [("messages",)]),
    "sharegpt": _Shape(_read_sharegpt, [(*_SHAREGPT, "messages")]),
    "alpaca": _Shape(_read_alpaca, [("instruction",), _OUTPUT]),
    "prompt-completion": _Shape(_read_completion, [("prompt",), _COMPLETION]),
    "preference": _Shape(_read_preference, [("chosen",), ("rejected",)]),
}
