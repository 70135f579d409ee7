"""Each way of splitting, under one vocabulary and with a warm cache, so that splitting is what differs."""

import fasttok
from fasttok import Regex, pre_tokenizers
from fasttok._compile.patterns.pattern import GPT2_PATTERN

from .common import HUB, SCRIPTS, documents

# The same words for ordinary text: a mask kernel, the two tables, the DFA that may drop text, and the
# backtracker, which an atomic group calls for.
SPLITS = {
    "masks": (GPT2_PATTERN, "isolated", False),
    "tables": (GPT2_PATTERN.replace("'d", "'d|'em"), "isolated", False),
    "dfa": (GPT2_PATTERN.replace(r"[^\s", r"[^\x00\s"), "removed", True),
    "search": (f"(?>{GPT2_PATTERN})", "isolated", False),
}


def with_split(tokenizer, method):
    pattern, behavior, invert = SPLITS[method]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(pattern), behavior, invert),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    return tokenizer


class Splitting:
    params, param_names = [list(SPLITS), list(SCRIPTS)], ["method", "script"]

    def setup(self, method, script):
        self.texts = documents(script, 2_000_000)
        self.tokenizer = with_split(fasttok.Tokenizer.from_pretrained(HUB["byte-bpe"]), method)
        self.time_encode(method, script)

    def time_encode(self, method, script):
        self.tokenizer.encode_batch(self.texts, threads=1)


class Compiling:
    """In a new process each time, since parsed patterns and their tables are cached."""

    params, param_names = [list(SPLITS)], ["method"]

    def timeraw_compile(self, method):
        pattern, *rule = SPLITS[method]
        return (
            f"compile_marker(pre_tokenizers.Split(Regex({pattern!r}), *{rule})._steps())",
            "from fasttok import Regex, pre_tokenizers; from fasttok._compile.splits import compile_marker",
        )
