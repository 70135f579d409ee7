"""The fuzz targets. Each draws one case from `rng`, and may write into `folder`.

A damaged file may be refused with one of `checks.CLEAN`. One that both we and the reference accept must give
the reference's result. A target returns whether it got as far as comparing results.
"""

import random
import warnings
from unittest import mock

from fuzz.jobs import chat_records, corpus_jobs
from fuzz.records import jsonl, selection, text_files
from fuzz.text_calls import decode, encode, patterns, training
from fuzz.tokenizer_files import character_maps, model_files, rank_files, tokenizer_json

from fasttok._sources import blocks

# Small files then cross the edges of blocks. A sanitizer also takes milliseconds to allocate a usual block.
BLOCK_SIZES = [512, 4096, 32768]
TARGETS = {
    target.__name__: target
    for target in [
        *(jsonl, text_files, selection),
        *(character_maps, model_files, rank_files, tokenizer_json),
        *(patterns, encode, decode, training),
        *(corpus_jobs, chat_records),
    ]
}


def run_case(name, seed, folder):
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),
        mock.patch.object(blocks, "BLOCK_BYTES", BLOCK_SIZES[seed % len(BLOCK_SIZES)]),
    ):
        return TARGETS[name](random.Random(f"{name} {seed}"), folder)
