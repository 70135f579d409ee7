"""What a job is, and what is settled when it begins, so that any machine can go on with it."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from fasttok._corpus.options import JobOptions
from fasttok._corpus.write.first_pass.units import Unit

WORK_VERSION = 2
_BRIEF_BYTES = 128 << 20
Job = dict[str, Any]  # the manifest's "output", "tokenizer", "options" and "inputs", and for a mix "mix"


class Plan(Struct):
    units: list[Unit]
    is_shared: bool  # whether other machines may take some
    is_direct: bool  # whether the units write the result itself, and no second pass follows
    part_shard_tokens: int = 0
    # At a URL a move is a copy, so files get their own names at once if no finished output has them.
    is_in_place: bool = False
    key: str = ""  # a digest of the job and its units
    job: Job = {}
    version: int = WORK_VERSION

    @property
    def is_lone(self) -> bool:
        """Whether the whole job is one unit in one process."""
        return self.is_direct and not self.is_shared

    @property
    def is_brief(self) -> bool:
        """Whether starting again after a loss of power costs less than syncing the folder's notes would."""
        return self.is_lone and 0 < self.units[0].size < _BRIEF_BYTES


def difference(stored: Job, job: Job) -> str | None:
    """Say how a job differs from the one that began the output, which may be of an earlier release."""
    earlier = JobOptions().as_json() | stored["options"]
    for name, value in job["options"].items():
        if earlier[name] != value:
            return f"the option {name} changed from {earlier[name]!r} to {value!r}"
    if stored["output"] != job["output"]:
        return f"the output's name changed from {stored['output']}"
    if any(job["tokenizer"].get(name) != value for name, value in stored["tokenizer"].items()):
        return "the tokenizer changed"
    if stored.get("mix") != job.get("mix"):
        return "the corpora, the weights or the number of tokens changed"
    for old, new in zip(stored["inputs"], job["inputs"], strict=False):
        if old != new:
            is_same_file = old["path"] == new["path"]
            return f"the input {old['path']} changed" if is_same_file else "the list of inputs changed"
    return None if len(stored["inputs"]) == len(job["inputs"]) else "the list of inputs changed"
