"""Corpus jobs that filter rows, fill a template or keep fields, beside the plain job."""

import json

import pyarrow
import pyarrow.parquet

import fasttok

from . import common
from .corpus import N_BYTES, _Job

CHOICES = {
    "plain": {},
    "where": {"where": ["score>=0", "lang=en"]},  # every row passes, so that the work is the same
    "template": {"text_template": "{title}\n\n{text}"},
    "keep": {"keep": ["id", "title"]},
}


class Selection(_Job):
    params = (["rows.jsonl", "rows.parquet"], list(CHOICES))
    param_names = ("input", "choice")

    def setup_cache(self):
        fasttok.Tokenizer.from_pretrained(common.HUB["byte-bpe"]).save("byte-bpe.json")
        rows = [
            {"id": number, "title": f"Page {number}", "text": text, "score": number % 50 / 10, "lang": "en"}
            for number, text in enumerate(common.documents("latin", N_BYTES))
        ]
        with open("rows.jsonl", "w") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), "rows.parquet")

    def time_job(self, source, choice):
        self.encode(source, threads=1, **CHOICES[choice])
