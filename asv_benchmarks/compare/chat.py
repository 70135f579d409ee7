"""Time a chat job against the batched `apply_chat_template` of `transformers`, masks included, in one run.

    python asv_benchmarks/compare/chat.py [--conversations N] [--texts FILE.jsonl] [TOKENIZER ...]

fasttok reads a JSONL file, uses the unchanged template, and writes ids and masks to disk. `transformers` gets
the parsed records and TRL's variant of the template, since its masks need ``{% generation %}``. The ids must
be those that `transformers` makes with the unchanged template. Each tokenizer is loaded before the clock
starts, each timing is a process of its own, and the median counts. A missed target gives exit status 1.
"""

import argparse
import importlib.util
import json
import os
import pydoc_data.topics
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TOKENIZERS = [
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "Qwen/Qwen2.5-0.5B-Instruct",
    "unsloth/llama-3-8b-Instruct",
]
# By a word in the tokenizer's name: TRL's templates for plain chat and for tools. Only Qwen3's has reasoning.
TEMPLATES = {"smollm2": ("smollm2", "qwen3"), "qwen": ("qwen2_5", "qwen3"), "llama": ("llama3", "llama3_1")}
TARGETS = {"plain": 5, "tools": 4}
TWO_CORES_TARGET, MAX_MEGABYTES, BATCH_SIZE = 1.7, 500, 1000


def tool(name, *parameters):
    properties = {key: {"type": "string", "description": f"The {key} to look for."} for key in parameters}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    return {
        "type": "function",
        "function": {"name": name, "description": f"Run a {name}.", "parameters": schema},
    }


TOOLS = [tool("search", "query", "site"), tool("forecast", "city", "day")]


def make_records(n_records, words, has_tools, has_reasoning):
    """Make conversations of one to four exchanges from real prose."""
    rng = random.Random(0)

    def say(role, least, most):
        start = rng.randrange(len(words) - most)
        return {"role": role, "content": " ".join(words[start : start + rng.randint(least, most)])}

    for _ in range(n_records):
        messages = [say("system", 5, 30)] if rng.random() < 0.3 else []
        for _ in range(rng.randint(1, 4)):
            messages.append(say("user", 5, 60))
            if has_tools and rng.random() < 0.5:
                function = {
                    "name": "search",
                    "arguments": {"query": say("user", 2, 6)["content"], "site": "all"},
                }
                calls = [{"type": "function", "function": function}]
                messages += [{"role": "assistant", "content": "", "tool_calls": calls}, say("tool", 10, 80)]
            messages.append(say("assistant", 20, 160))
            if has_reasoning:
                messages[-1]["reasoning_content"] = say("assistant", 20, 160)["content"]
        yield {"messages": messages, "tools": TOOLS} if has_tools else {"messages": messages}


def read_words(path):
    """Return the words of real prose; by default, those of Python's own reference manual."""
    if path is None:
        return " ".join(pydoc_data.topics.topics.values()).split()
    with open(path, encoding="utf-8") as lines:
        return [word for line in lines.readlines(1 << 24) for word in json.loads(line)["text"].split()]


def trl_template(name):
    return Path(importlib.util.find_spec("trl").origin).parent / "chat_templates" / f"{name}.jinja"


def time_fasttok(name, template, folder, n_cores):
    import fasttok

    tok = fasttok.Tokenizer.from_pretrained(name)
    tok.encode("Build the tables.")
    options = {
        "chat_template": trl_template(template),
        "threads": n_cores,
        "overwrite": True,
        "progress": False,
    }
    start = time.perf_counter()
    fasttok.encode_corpus(tok, folder / "in.jsonl", folder / "out.npy", chat=True, **options)
    return time.perf_counter() - start


def time_transformers(name, template, folder, n_cores):
    import transformers

    import fasttok

    fasttok.Tokenizer.from_pretrained(name).save_pretrained(folder / "tokenizer")
    tok = transformers.AutoTokenizer.from_pretrained(folder / "tokenizer")
    with open(folder / "in.jsonl", encoding="utf-8") as lines:
        records = [json.loads(line) for line in lines]
    conversations, tools = [record["messages"] for record in records], records[0].get("tools")
    source = trl_template(template).read_text(encoding="utf-8")
    expected = tok.apply_chat_template(conversations[:BATCH_SIZE], tools, chat_template=source).input_ids
    corpus = fasttok.open_corpus(folder / "out.npy")
    if any(corpus[number].tolist() != ids for number, ids in enumerate(expected)):
        sys.exit(f"{name}: the ids differ")
    source = trl_template(f"{template}_training").read_text(encoding="utf-8")
    start = time.perf_counter()
    for first in range(0, len(records), BATCH_SIZE):
        batch = conversations[first : first + BATCH_SIZE]
        tok.apply_chat_template(batch, tools, chat_template=source, return_assistant_tokens_mask=True)
    return time.perf_counter() - start


def measure_here(library, name, template, folder, n_cores):
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-n_cores:])
    run = time_fasttok if library == "fasttok" else time_transformers
    seconds = run(name, template, Path(folder), n_cores)
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(json.dumps([seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)]))


def measure(*arguments):
    """Return the seconds, and the megabytes of the largest process."""
    command = [sys.executable, __file__, "--measure", json.dumps(arguments)]
    environment = os.environ | {"TOKENIZERS_PARALLELISM": "false", "TRANSFORMERS_VERBOSITY": "error"}
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, env=environment).stdout)


def compare(name, case, words, args):
    """Print a row of the table, and tell whether it meets its targets."""
    plain, with_tools = next(names for word, names in TEMPLATES.items() if word in name.lower())
    template = plain if case == "plain" else with_tools
    with tempfile.TemporaryDirectory() as folder:
        with open(Path(folder, "in.jsonl"), "w", encoding="utf-8") as file:
            for record in make_records(args.conversations, words, case == "tools", template == "qwen3"):
                print(json.dumps(record), file=file)
        rounds = [[measure("fasttok", name, template, folder, n) for n in (1, 2)] for _ in range(args.rounds)]
        theirs = measure("transformers", name, template, folder, 1)[0]
    one, two = (statistics.median(seconds for seconds, _ in column) for column in zip(*rounds, strict=True))
    megabytes = max(peak for both in rounds for _, peak in both)
    cells = (
        f"{theirs:.1f} | {one:.2f} | {theirs / one:.1f}× ({TARGETS[case]}×) | {two:.2f} | {one / two:.2f}×"
    )
    print(f"| {name} | {template}, {case} | {cells} | {megabytes:.0f} |", flush=True)
    return theirs / one >= TARGETS[case] and one / two >= TWO_CORES_TARGET and megabytes < MAX_MEGABYTES


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "tokenizers", nargs="*", default=TOKENIZERS, help="SmolLM2's, Qwen 2.5's or Llama 3's"
    )
    parser.add_argument("--conversations", type=int, default=20_000)
    parser.add_argument("--cases", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--rounds", type=int, default=3, help="of fasttok; transformers, being slow, has one")
    parser.add_argument("--texts", help="a JSONL file with a `text` field")
    parser.add_argument("--measure", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        return measure_here(*args.measure)
    words = read_words(args.texts)
    header = "| Tokenizer | Template | transformers, s | fasttok, s | Ratio (target) | Two cores, s"
    print(f"{header} | Gain ({TWO_CORES_TARGET}×) | MB ({MAX_MEGABYTES}) |", "|---" * 8 + "|", sep="\n")
    is_met = [compare(name, case, words, args) for name in args.tokenizers for case in args.cases]
    return 0 if all(is_met) else 1


if __name__ == "__main__":
    sys.exit(main())
