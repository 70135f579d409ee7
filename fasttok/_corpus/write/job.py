"""The public entry to corpus jobs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from fasttok._base.files import StrPath
from fasttok._corpus.layout.names import guess_format
from fasttok._corpus.options import CHAT_DATE, JobOptions
from fasttok._corpus.summary import CorpusSummary
from fasttok._corpus.write.execute import RunOptions, run_job
from fasttok._sources import Inputs

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer


def encode_corpus(
    tok: Tokenizer,
    inputs: Inputs | None = None,
    output: StrPath | None = None,
    *,
    texts: Iterable[Any] | None = None,
    field: str = "text",
    split: str | None = None,
    separator: str | None = None,
    input_format: str | None = None,
    on_error: str = "fail",
    add_special_tokens: bool = True,
    special_text: str = "text",
    bos: bool = False,
    eos: bool = False,
    eos_token: str | None = None,
    eos_position: str = "after",
    chat: bool = False,
    chat_date: str = CHAT_DATE,
    format: str | None = None,
    dtype: str | None = None,
    shard_tokens: int | None = None,
    val_fraction: float = 0.0,
    shuffle: bool = False,
    seed: int = 0,
    seq_len: int | None = None,
    pack: str = "concat",
    threads: int | None = None,
    overwrite: bool = False,
    resume: bool = False,
    progress: bool | None = None,
    scheduler: str | None = None,
    client: Any = None,
    rank: int | None = None,
    world_size: int | None = None,
) -> CorpusSummary:
    """Encode a corpus to files of training ids, which appear whole or not at all.

    The bytes do not depend on the number of threads or machines, or on interruptions.

    Parameters
    ----------
    tok : Tokenizer
    inputs : path or list of paths, optional
        Files, folders, globs or fsspec URLs; ``"-"`` is standard input.
    output : path
        The file of ids. The other files take their names from it.
    texts : iterable, optional
        Strings, records or a ``datasets.Dataset``, in place of `inputs`.
    field : str
        The column or key of the text; ``"a.b"`` if it is nested.
    split : {"file", "line", "paragraph"}, optional
        What one document of a text file is. By default, the file.
    separator : str, optional
        The text between the documents of a text file.
    input_format : {"text", "jsonl", "json", "csv", "tsv", "parquet", "arrow"}, optional
        By default, each file's name decides, else its content.
    on_error : {"fail", "skip"}
        Stop at a bad record, or count it and list it in a rejects file.
    add_special_tokens : bool
        Apply the post-processor.
    special_text : {"text", "match", "error"}
        Keep a special token's text in a document as text, match it, or refuse the document.
    bos, eos : bool
        Add the begin or end token, unless the post-processor does.
    eos_token : str, optional
        The end token; implies `eos`.
    eos_position : {"after", "before"}
    chat : bool
        Read conversations from the field ``messages``, and write a loss mask too.
    chat_date : str
        The date that a chat template sees as today's.
    format : {"npy", "raw", "llmc", "megatron", "datatrove"}, optional
        By default ``"npy"``, or ``"datatrove"`` for a ``.ds`` output.
    dtype : str, optional
        By default uint16 if every id fits, else 32 bits.
    shard_tokens : int, optional
        Write files of at most so many ids.
    val_fraction : float
        The share of documents that go to a validation split, by a hash of their text.
    shuffle : bool
        Store the documents in a random order, which `seed` fixes.
    seed : int
    seq_len : int, optional
        Store rows of this length.
    pack : {"concat", "best-fit"}
        Fill rows by cutting the stream, or by fitting whole documents.
    threads : int, optional
        By default, the cores that the process may use.
    overwrite : bool
        Replace an existing output.
    resume : bool
        Go on from the last checkpoint, start, or find nothing left to do.
    progress : bool, optional
        Show a bar. By default, on a terminal.
    scheduler : str, optional
        The address of a Dask scheduler.
    client : distributed.Client, optional
    rank, world_size : int, optional
        Do one share of the job; the last rank to end lays out the result.

    Returns
    -------
    CorpusSummary

    Examples
    --------
    >>> import fasttok, tempfile
    >>> tok = fasttok.Tokenizer.from_pretrained("bytes")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     out = f"{folder}/out.npy"
    ...     summary = fasttok.encode_corpus(tok, texts=["ab", "c"], output=out, add_special_tokens=False)
    >>> summary.n_documents, summary.n_tokens
    (2, 3)
    """
    if output is None:
        raise TypeError("encode_corpus needs an output path")
    if not hasattr(tok, "_pipeline"):
        raise TypeError(f"tok must be a fasttok.Tokenizer, not {type(tok).__name__}")
    format = format or guess_format(output)
    given = locals()
    options = JobOptions(**{name: given[name] for name in JobOptions._fields}).checked()
    run = RunOptions(**{name: given[name] for name in RunOptions._fields})
    return run_job(tok, inputs, texts, output, options, run)
