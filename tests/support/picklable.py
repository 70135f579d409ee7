"""One of each public object, other than a tokenizer, that can be pickled. Only released names make them."""

import dataclasses
import pickle
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

import fasttok
from fasttok import Tokenizer, analysis, errors, processors, trainers
from fasttok import decoders as d
from fasttok import normalizers as n
from fasttok import pre_tokenizers as p

COUNTS = {stem + ending: 2 + len(ending) for stem in ("walk", "talk", "jump") for ending in ("", "ed", "ing")}
SEP, CLS = ("[SEP]", 2), ("[CLS]", 1)


def tok():
    return Tokenizer.from_pretrained("bytes")


def summary():
    with tempfile.TemporaryDirectory() as folder:
        made = fasttok.encode_corpus(tok(), texts=["a", "bc"], output=Path(folder, "out.npy"), eos=True)
    return dataclasses.replace(made, files=())


def normalizers():
    forms = [n.NFC(), n.NFD(), n.NFKC(), n.NFKD(), n.Nmt(), n.Lowercase(), n.StripAccents(), n.ByteLevel()]
    edits = [n.BertNormalizer(), n.Prepend("_"), n.Replace(fasttok.Regex(" +"), " "), n.Strip()]
    return [n.Sequence(forms), *edits]


def pre_tokenizers():
    plain = [p.BertPreTokenizer(), p.ByteLevel(), p.Digits(), p.Metaspace(), p.Punctuation(), p.Whitespace()]
    rare = [p.CharDelimiterSplit("-"), p.FixedLength(3), p.UnicodeScripts(), p.WhitespaceSplit()]
    return [p.Sequence(plain), *rare, p.Split(fasttok.Regex(r"\d"), "isolated")]


def post_processors():
    template = processors.TemplateProcessing("[CLS] $A [SEP]", special_tokens=[SEP, CLS])
    both = processors.Sequence([processors.ByteLevel(), template])
    return [both, processors.BertProcessing(SEP, CLS), processors.RobertaProcessing(SEP, CLS)]


def decoders():
    chain = d.Sequence([d.Replace("_", " "), d.ByteFallback(), d.Fuse(), d.Strip(" ", 1, 0)])
    return [chain, d.BPEDecoder(), d.ByteLevel(), d.CTC(), d.Metaspace(), d.WordPiece()]


def measures():
    return [
        analysis.boundary_scores([("un", "kindness")], [("un", "kind", "ness")]),
        analysis.code_stats([4, 2, 1, 1]),
        analysis.rank_frequency({"the": 60, "of": 30, "and": 20, "to": 15}),
        analysis.merge_curve(COUNTS, 3),
        analysis.word_lengths(COUNTS),
        analysis.token_stats(tok(), texts=["día a día"]),
    ]


def all_trainers():
    kinds = trainers.BpeTrainer, trainers.UnigramTrainer, trainers.WordLevelTrainer, trainers.WordPieceTrainer
    return [
        kind(vocab_size=50, special_tokens=["<s>", fasttok.AddedToken("<m>", lstrip=True)]) for kind in kinds
    ]


MAKERS = {
    "ragged": lambda: tok().encode_batch(["a", "bc"]),
    "encoding": lambda: tok().encode_detailed("né", "b"),
    "spans": lambda: [tok()("né").token_to_chars(1), tok()("né").word_to_tokens(0)],
    "batch": lambda: tok()(["a", "bc"], padding=True, return_tensors="np"),
    "summary": summary,
    "corpus": lambda: fasttok.open_corpus("corpora/npy.npy"),
    "windows": lambda: fasttok.open_corpus("corpora/chat.npy").windows(4, details=True),
    "normalizers": normalizers,
    "pre_tokenizers": pre_tokenizers,
    "post_processors": post_processors,
    "decoders": decoders,
    "trainers": all_trainers,
    "measures": measures,
    "morfessor": lambda: analysis.train_morfessor(COUNTS),
    "errors": lambda: [errors.InputError("a"), errors.TokenizerFileError("b"), errors.InexactWarning("c")],
    "transformers": lambda: tok().as_transformers(),
}


class PortablePickler(pickle.Pickler):
    """Stores a corpus's path relative to the current folder, which is that of a release's stored outputs."""

    def reducer_override(self, value):
        if not isinstance(value, fasttok.Corpus):
            return NotImplemented
        make, (path, *others), state = value.__reduce__()
        return make, (Path(path).relative_to(Path.cwd()).as_posix(), *others), state


def store(folder):
    folder.mkdir()
    for name, make in MAKERS.items():
        with (folder / f"{name}.pickle").open("wb") as file:
            PortablePickler(file, 4).dump(make())


def view(value):
    """Return what a user can see of an object, as plain values that compare."""
    kind = type(value)
    if isinstance(value, np.ndarray):
        return value.dtype, view(value.tolist())
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, fasttok.BatchEncoding):
        return view(value.data), view(value.encodings)
    if isinstance(value, Mapping):
        return {key: view(item) for key, item in value.items()}
    if kind in (list, tuple):
        return [view(item) for item in value]
    if kind.__name__ in ("Corpus", "Windows"):
        return kind, [view(value[index]) for index in range(len(value))]
    if isinstance(value, Exception):
        return kind, value.args
    if isinstance(value, analysis.Morfessor):
        return value.segment("walked"), value.segment("jumpeding"), attributes_of(value)
    if hasattr(value, "encode_detailed"):
        return kind, view(value.encode_detailed("né")), value.special_tokens_map
    return (kind, attributes_of(value)) if kind.__module__.startswith("fasttok") else value


def attributes_of(value):
    found = {name: getattr(value, name) for name in dir(value) if not name.startswith("_")}
    return {name: view(item) for name, item in found.items() if not callable(item)}
