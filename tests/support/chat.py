"""Conversations of every shape."""


def said(role, content, **fields):
    return {"role": role, "content": content, **fields}


CHAT = [
    said("system", "Be brief."),
    said("user", "First question, 你好?"),
    said("assistant", "First answer."),
    said("user", "Second question?"),
    said("assistant", "Second answer. "),
]
REASONED = [
    message | {"reasoning_content": "Let me see."} if i % 2 else message for i, message in enumerate(CHAT[1:])
]
WITH_PARTS = [message | {"content": [{"type": "text", "text": message["content"]}]} for message in CHAT[1:]]
_ARGUMENTS = {
    "type": "object",
    "properties": {"city": {"type": "string", "description": "é"}},
    "required": ["city"],
}
TOOLS = [
    {"type": "function", "function": {"name": "weather", "description": "Rain?", "parameters": _ARGUMENTS}}
]
_CALL = {
    "id": "abcdefghi",
    "type": "function",
    "function": {"name": "weather", "arguments": {"city": "Paris"}},
}
WITH_CALL = [
    CHAT[1],
    said("assistant", "", tool_calls=[_CALL]),
    said("tool", "Tool output.", name="weather", tool_call_id="abcdefghi"),
    CHAT[4],
]
