"""Conversations of every shape, and small chat jobs."""

import itertools
import re
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import fasttok

CONTROL_TOKEN = re.compile(r"<[|｜][^<>]*>|<\w+\|>|<\w+_of_\w+>|\[/?[A-Z_]+\]")
# Like Qwen's, this skips unknown roles and content that is no string, and prints arguments as JSON.
PICKY = r"""
{%- for tool in tools or [] %}{{ tool | tojson }}{% endfor %}
{%- for m in messages if m.role in ['system', 'user', 'assistant', 'tool'] %}
    {{- '<|start|>' + m.role + ':' + (m.content if m.content is string else '') }}
    {%- for call in m.tool_calls %}
        {{- '<tool_call>' + call.function.name + call.function.arguments | tojson + '</tool_call>' }}
    {%- endfor %}
    {{- '<|end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|start|>assistant:' }}{% endif %}
""".strip()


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


def tokenizer_for(source):
    """Return a byte tokenizer in which the template's control tokens are special, but for the tags."""
    tok = fasttok.Tokenizer.from_pretrained("bytes", bos_token="<s>", chat_template=source)
    tok.add_special_tokens(sorted(set(CONTROL_TOKEN.findall(source))))
    tok.add_tokens(["<think>", "</think>", "<tool_call>", "</tool_call>"])
    return tok


class Stored(NamedTuple):
    ids: list[list[int]]
    masks: list[list[int]]
    texts: list[str]
    learned: list[list[str]]  # the text of each run of one value in the mask, but for the zeros
    summary: fasttok.CorpusSummary
    warnings: str

    def noted(self, words):
        return sum(count for note, count in self.summary.notes.items() if words in note)


def store(tok, records, **options):
    """Run a chat job on records, or on a file."""
    source = {"inputs": records} if isinstance(records, Path) else {"texts": records}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        output = Path(folder, "out.npy")
        summary = fasttok.encode_corpus(
            tok, **source, output=output, **{"chat": True, "threads": 1} | options
        )
        corpus = fasttok.open_corpus(output)
        ids, masks = (
            [read(i).tolist() for i in range(len(corpus))] for read in (corpus.__getitem__, corpus.mask)
        )
        del corpus
    runs = (
        itertools.groupby(zip(*row, strict=True), key=lambda pair: pair[1])
        for row in zip(ids, masks, strict=True)
    )
    learned = [[tok.decode([id for id, _ in run]) for value, run in row if value] for row in runs]
    warned = "\n".join(str(warning.message) for warning in caught)
    return Stored(ids, masks, [tok.decode(row) for row in ids], learned, summary, warned)
