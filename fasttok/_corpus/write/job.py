"""The public entry to corpus jobs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from fasttok._base.files import StrPath
from fasttok._base.urls import StorageOptions
from fasttok._chat.options import CHAT_DATE
from fasttok._corpus.layout.names import guess_format
from fasttok._corpus.options import read_options
from fasttok._corpus.summary import CorpusSummary
from fasttok._corpus.write.encoding import run_job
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
    data_split: str | None = None,
    on_error: str = "fail",
    max_errors: float | None = None,
    where: Iterable[str] = (),
    text_template: str | None = None,
    transform: Callable[[Any], str | None] | str | None = None,
    min_tokens: int | None = None,
    max_tokens: int | None = None,
    dedup: bool = False,
    keep: Iterable[str] = (),
    add_special_tokens: bool = True,
    special_text: str = "text",
    bos: bool = False,
    eos: bool = False,
    eos_token: str | None = None,
    eos_position: str = "after",
    chat: bool = False,
    chat_format: str | None = None,
    chat_template: StrPath | None = None,
    chat_var: Iterable[str] | Mapping[str, Any] | None = None,
    chat_date: str = CHAT_DATE,
    train_on: str = "assistant",
    too_long: str | None = None,
    format: str | None = None,
    dtype: str | None = None,
    shard_tokens: int | None = None,
    shard_per_part: bool = False,
    val_fraction: float = 0.0,
    shuffle: bool = False,
    seed: int = 0,
    seq_len: int | None = None,
    pack: str = "concat",
    threads: int | None = None,
    overwrite: bool = False,
    resume: bool = False,
    dry_run: bool = False,
    progress: bool | None = None,
    storage_options: StorageOptions = None,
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
    output : path or URL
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
    data_split : str, optional
        Which split of a data set's folder to read, such as ``"train"``.
    on_error : {"fail", "skip"}
        Stop at a bad record, or count it and list it in a rejects file.
    max_errors : int or float, optional
        Skip bad records, but stop at more than this count, or this share if it is under 1.
    where : list of str
        Keep the records that pass every test, such as ``"score>=3"`` or ``"meta.lang=en"``.
    text_template : str, optional
        Make each text from fields, as in ``"{title}\\n\\n{text}"``.
    transform : callable or "module:function", optional
        Takes a record, and returns its text, or None to leave it out.
    min_tokens, max_tokens : int, optional
        Keep the documents of at least and at most so many ids, special tokens included.
    dedup : bool
        Keep only the first of documents with equal ids.
    keep : list of str
        Store these fields beside the ids, for `Corpus.metadata`.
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
        Read conversations, and write a loss mask too.
    chat_format : {"auto", "messages", "sharegpt", "alpaca", "prompt-completion", "preference"}, optional
        The shape of the records; implies `chat`.
    chat_template : path or str, optional
        A template's file, or the name of one of the tokenizer's.
    chat_var : dict or list of "NAME=JSON", optional
        Variables for the template.
    chat_date : str
        The date that a chat template sees as today's.
    train_on : {"assistant", "last", "all"}
        The turns that the mask covers.
    too_long : {"drop", "truncate", "split", "error"}, optional
        What becomes of a conversation longer than `seq_len`. By default it runs on into the next row.
    format : {"npy", "raw", "llmc", "megatron", "datatrove"}, optional
        By default ``"npy"``, or ``"datatrove"`` for a ``.ds`` output.
    dtype : str, optional
        By default uint16 if every id fits, else 32 bits.
    shard_tokens : int, optional
        Write files of at most so many ids.
    shard_per_part : bool
        Let each unit of work write a shard of its own, so that nothing is copied.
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
    dry_run : bool
        Print the files that would be read and the first document of each kind, and write nothing.
    progress : bool, optional
        Show a bar. By default, on a terminal.
    storage_options : dict, optional
        For the fsspec file system of URLs.
    scheduler : str, optional
        The address of a Dask scheduler.
    client : distributed.Client, optional
    rank, world_size : int, optional
        Do one share of the job; the ranks that are left at the end finish it.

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
    return run_job(tok, inputs, texts, output, *read_options(locals()))
