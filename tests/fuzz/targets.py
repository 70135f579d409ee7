"""Fuzz targets. Each draws one case from `rng`, and may write into `folder`.

A damaged file may be refused with one of `CLEAN`. One that both we and the reference accept must give the
reference's result. A target returns whether it got as far as comparing results.
"""

import contextlib
import csv
import json
import pickle
import random
import warnings

import numpy as np
import sentencepiece
import tokenizers
from fuzz import mutations
from fuzz.mutations import damage_bytes, stretched_text

import fasttok
import support
import support.parity
import support.pieces
import support.splitting
from fasttok._compile.charsmap import compile_rules, parse_rules
from fasttok._compile.step import compile_steps
from fasttok._core.io.json_records import scan_json_array, scan_json_lines
from fasttok._recipes.models import MODELS
from support.corpus import read, stored, write_jsonl
from support.formats import load_bytes, rank_file, read_ranks, tiktoken_encoding
from support.normalizers import TRICKY, charsmap
from support.parity import attempt, coin

CLEAN = (ValueError, TypeError, OSError)
HUB_NAMES = ["gpt2", "bert", "t5", "smollm2"]
REGEX_SPLINTERS = [
    *"()[]{}|*+?^$.\\-,019ab",
    *["(?:", "(?i:", "(?=", "(?<!", "(?>", "[^", "&&", r"\p{", r"\x{", r"\1", "{3}", "{99999}", "[:alpha:]"],
]
TARGETS = {}


def target(function):
    TARGETS[function.__name__] = function
    return function


def run_case(name, seed, folder):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return TARGETS[name](random.Random(f"{name} {seed}"), folder)


def or_refusal(function, *arguments, **options):
    with contextlib.suppress(*CLEAN):
        return function(*arguments, **options)
    return None


def or_failure(function, *arguments, **options):
    """Call a reference, which may fail in any way."""
    with contextlib.suppress(Exception):
        return attempt(function, *arguments, **options)
    return None


def agree(found, expected, *context):
    """Compare, unless the reference had no answer; return whether it had one."""
    assert expected is None or found == expected, ascii((*context, found, expected))[:1500]
    return expected is not None


def exercise(rng, tok, texts):
    """Make the calls that have no reference, or whose reference the ordinary tests compare."""
    options = {"max_length": rng.randint(0, 12), "stride": rng.randint(0, 3), "truncation": True}
    flags = ["return_overflowing_tokens", "return_offsets_mapping", "return_special_tokens_mask"]
    options |= {flag: coin(rng) for flag in flags}
    pairs = [text[:20] for text in texts[::-1]]  # Every window of a text goes with every one of its pair.
    or_refusal(tok, [text[:200] for text in texts], rng.choice([None, pairs]), **options)
    or_refusal(tok.encode_batch, texts, threads=2)
    or_refusal(tok.count_tokens, texts)
    or_refusal(tok.encode_nbest, texts[0], rng.randint(0, 4))
    or_refusal(tok.decode, rng.choices([*range(8), *mutations.ODD_INTEGERS], k=3), errors="ignore")
    variant = rng.choice(
        [
            lambda: tok.with_sampling(dropout=rng.random(), seed=0),
            lambda: tok.with_sampling(alpha=rng.random(), nbest_size=rng.choice([None, 3]), seed=0),
            lambda: tok.with_segmentation(rng.choice(["greedy", "shortest"])),
            lambda: pickle.loads(pickle.dumps(tok)),
        ]
    )
    or_refusal(lambda: variant()(texts, return_offsets_mapping=True))


def draw_record(rng, depth=0):
    def draw_value():
        if depth < 3 and coin(rng, 0.3):
            return rng.choice([lambda: draw_record(rng, depth + 1), lambda: [draw_record(rng, 3), 1]])()
        return stretched_text(rng, ('"', "\\")) if coin(rng, 0.7) else rng.choice([None, True, -1.5e-7, 12])

    return {key: draw_value() for key in rng.sample(["text", "meta", "tex"], rng.randint(0, 3))}


def field_of(line, keys):
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        value = json.loads(line.decode().removeprefix("\ufeff"))
        for key in keys:
            value = value[key]
        return value.encode()
    return None


@target
def jsonl(rng, folder):
    lines = [json.dumps(draw_record(rng), ensure_ascii=coin(rng)).encode() for _ in range(rng.randint(1, 6))]
    lines = [damage_bytes(rng, line, mutations.JSON_SPLINTERS) if coin(rng) else line for line in lines]
    data, keys = b"\n".join(lines), rng.choice([["text"], ["text"], ["meta", "text"]])
    # An array of its own has no spare byte at its end, so a sanitizer sees the first one past it.
    text, bounds, numbers, _ = scan_json_lines(np.frombuffer(data, np.uint8).copy(), keys).take()
    found = {line: text[bounds[i] : bounds[i + 1]].tobytes() for i, line in enumerate(numbers.tolist())}
    fields = enumerate(field_of(line, keys) for line in data.split(b"\n"))
    agree(found, {number: field for number, field in fields if field is not None}, data)
    scan_json_array(np.frombuffer(b",".join(lines), np.uint8).copy(), keys)
    (folder / "a.jsonl").write_bytes(data)
    or_refusal(read, folder / "a.jsonl", field=".".join(keys), on_error=rng.choice(["fail", "skip"]))
    return True


@target
def text_files(rng, folder):
    texts = ["x" + stretched_text(rng, ('"', ",")).replace("\0", "") for _ in range(rng.randint(1, 5))]
    path = folder / "a.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["id", "text"], *enumerate(texts)])
    compared = agree(texts, or_refusal(read, path))
    data = damage_bytes(rng, path.read_bytes(), [b'"', b",", b"\r\n", b"\n\n"])
    splits = [{"split": "line"}, {"split": "paragraph"}, {"separator": rng.choice([",", "\n\n", "aa"])}]
    for name, options in [("a.csv", {}), ("a.tsv", {}), ("a.txt", rng.choice(splits))]:
        (folder / name).write_bytes(data)
        or_refusal(read, folder / name, on_error=rng.choice(["fail", "skip"]), **options)
    return compared


@target
def character_maps(rng, folder):
    letters = rng.sample([*TRICKY, *"abc "], 6)

    def spell(least, most):
        return "".join(rng.choices(letters, k=rng.randint(least, most)))

    rules = {spell(1, 3): spell(0, rng.choice([3, 40])) for _ in range(rng.randint(1, 12))}
    table = "\n".join(
        "\t".join(" ".join(f"{ord(c):X}" for c in part) for part in rule) for rule in rules.items()
    )
    or_refusal(lambda: compile_rules(parse_rules(damage_bytes(rng, table.encode(), [b"\t", b"D800", b"-"]))))
    data = whole = compile_rules(rules)
    if coin(rng, 0.7):
        data = rng.choice([mutations.damage_charsmap] * 2 + [damage_bytes])(rng, whole)
    ours = or_refusal(fasttok.normalizers.Precompiled, data)
    if ours is None or or_refusal(ours.normalize_str, "") is None:
        assert data != whole
        return False
    texts = [spell(0, 12) + stretched_text(rng, tuple(letters)) * coin(rng, 0.2) for _ in range(8)]
    theirs = or_failure(tokenizers.normalizers.Precompiled, data)
    stages = compile_steps(ours._steps() + fasttok.pre_tokenizers.FixedLength(1)._steps())
    for text in texts:
        found = "".join(character for character, _ in stages.apply(text))
        agree(ours.normalize_str(text), found, text)
        agree(found, theirs and or_failure(theirs.normalize_str, text), text)
    message = support.pieces.message_of(
        [("<unk>", 0, 2), *((letter, -1, 1) for letter in sorted({*letters}))]
    )
    message.normalizer_spec.precompiled_charsmap = data
    return compare_model_file(rng, folder, message.SerializeToString(), texts)


def compare_model_file(rng, folder, data, texts):
    if (ours := or_refusal(load_bytes, folder, data, "a.model")) is None:
        return False
    rows = [or_refusal(ours.encode, text) for text in texts]
    exercise(rng, ours, texts)
    if (theirs := or_failure(sentencepiece.SentencePieceProcessor, model_proto=data)) is None:
        return False
    for text, ids in zip(texts, rows, strict=True):
        if ids is not None and agree(ids, or_failure(theirs.encode, text), text):
            agree(ours.decode(ids), or_failure(theirs.decode, ids), ids)
    return True


@target
def model_files(rng, folder):
    message = support.pieces.message_of([])
    message.ParseFromString(support.pieces.draw_model(rng, rng.randint(1, 4)))
    for part in (message.normalizer_spec, message.denormalizer_spec):
        if part.precompiled_charsmap and coin(rng, 0.95):  # The big map would take most of the damage.
            part.precompiled_charsmap = charsmap("odd")
    for piece in rng.choices(message.pieces, k=rng.randint(0, 3)):
        field, values = rng.choice(
            [
                ("piece", [*mutations.ODD_TEXTS[:-1], rng.choice(message.pieces).piece]),
                ("score", [*mutations.ODD_FLOATS, float("nan"), float("inf"), -float("inf")]),
                ("type", range(1, 7)),
            ]
        )
        setattr(piece, field, rng.choice(values))
    data = damage_bytes(rng, message.SerializeToString()) if coin(rng, 0.3) else message.SerializeToString()
    texts = [*(support.pieces.draw_text(rng) for _ in range(6)), stretched_text(rng, ("ab", "e"))]
    return compare_model_file(rng, folder, data, texts)


@target
def rank_files(rng, folder):
    texts = [stretched_text(rng) for _ in range(5)]
    tokens, joined = [bytes([byte]) for byte in range(256)], "".join(texts).encode()
    for start in rng.choices(range(len(joined) + 1), k=rng.choice([5, 80])):
        tokens += [joined[start : start + size] for size in range(2, rng.choice([3, 5, 20]))]
    tokens = [token for token in dict.fromkeys(tokens) if token]
    if coin(rng):
        rng.shuffle(tokens)
    data = whole = rank_file(tokens)
    if coin(rng, 0.3):
        data = damage_bytes(rng, whole, [b"=", b"-", b"9", b"AA"])
    elif coin(rng):
        data += rng.choice([b"YWFh", b"YQ==", b"=", b"ICAg"]) + b" %d\n" % rng.choice(mutations.ODD_INTEGERS)
    pattern = rng.choice(
        [support.splitting.R50K, support.splitting.CL100K, support.splitting.O200K, "(?s).+"]
    )
    if (ours := or_refusal(load_bytes, folder, data, "a.tiktoken", pattern=pattern)) is None:
        assert data != whole
        return False
    exercise(rng, ours, texts)
    theirs = or_failure(lambda: tiktoken_encoding(read_ranks(folder / "a.tiktoken"), pattern, {}))
    for text in texts:
        ids = ours.encode(text) if data == whole else or_refusal(ours.encode, text)
        if theirs and ids is not None and agree(ids, or_failure(theirs.encode, text), text):
            agree(ours.decode(ids[1:]), theirs.decode(ids[1:]), ids)
    return theirs is not None


def shares_ids(reference):
    """Tell whether two tokens have one id. The reference then decodes it to either, at random."""
    ids = reference.get_vocab().values()
    return len(set(ids)) < len(ids)


@target
def tokenizer_json(rng, folder):
    source, texts = support.parity.draw_pipeline(rng.getrandbits(32))
    compared = False
    for _ in range(4):  # Drawing a pipeline costs more than damaging it.
        value = json.loads(source)
        for _ in range(n_changes := rng.choice([0, 1, 1, 2, 3])):
            value = mutations.damage_value(rng, value)
        data = json.dumps(value, ensure_ascii=coin(rng)).encode(errors="surrogatepass")
        data = data if n_changes else damage_bytes(rng, data, mutations.JSON_SPLINTERS)
        if (ours := or_refusal(load_bytes, folder, data)) is None:
            continue
        exercise(rng, ours, texts[:3])
        theirs = or_failure(tokenizers.Tokenizer.from_buffer, data)
        for text in texts[-4:]:
            ids = or_refusal(ours.encode, text)
            if theirs and ids is not None and (expected := or_failure(theirs.encode, text)) is not None:
                compared = agree(ids, expected.ids, text)
                if not shares_ids(theirs) and (decoded := or_refusal(ours.decode, ids)) is not None:
                    agree(decoded, or_failure(theirs.decode, ids, skip_special_tokens=False), ids)
    return compared


@target
def patterns(rng, folder):
    pattern = support.splitting.random_pattern(rng) if coin(rng, 0.9) else rng.choice(support.parity.PATTERNS)
    for _ in range(rng.choice([0, 1, 1, 2])):
        pattern = mutations.splice(rng, pattern, REGEX_SPLINTERS)
    texts = [support.splitting.small_text(rng, 9) for _ in range(12)]
    or_refusal(lambda: support.splitting.keeping(pattern).pre_tokenize_str(texts[0]))
    options = rng.choice(support.splitting.BEHAVIORS), coin(rng, 0.3)
    ours = or_refusal(lambda: fasttok.pre_tokenizers.Split(fasttok.Regex(pattern), *options))
    if ours is None or (stages := or_refusal(lambda: compile_steps(ours._steps()))) is None:
        return False
    theirs = or_failure(lambda: tokenizers.pre_tokenizers.Split(tokenizers.Regex(pattern), *options))
    tok = fasttok.Tokenizer(fasttok.models.WordLevel({"?": 0}, "?"))
    tok.pre_tokenizer = ours
    for text in texts:
        words = [word for word, _ in stages.apply(text)]
        agree(len(tok.encode(text)), len(words), pattern, options, text)
        if theirs and (expected := or_failure(theirs.pre_tokenize_str, text)) is not None:
            agree(words, [word for word, _ in expected], pattern, options, text)
    return theirs is not None


def draw_tokenizers(rng, folder):
    """Return ours, the reference and fitting texts: of the model hub, or a random pipeline."""
    if coin(rng):
        name = rng.choice(HUB_NAMES)
        return support.load(name), support.reference(name), ["<|endoftext|>", "[MASK]", "</s>"]
    source, texts = support.parity.draw_pipeline(rng.getrandbits(32))
    return load_bytes(folder, source.encode()), tokenizers.Tokenizer.from_str(source), texts[:-1]


@target
def encode(rng, folder):
    ours, theirs, samples = draw_tokenizers(rng, folder)
    texts = [stretched_text(rng, tuple(rng.sample(samples, 3))) for _ in range(4)]
    for text in texts:
        if (expected := attempt(theirs.encode, text)) is not None:
            agree(ours.encode(text), expected.ids, text)
            agree(ours.encode_batch([text, text], threads=2).tolist(), [expected.ids] * 2, text)
    for name, found, expected in support.parity.compare(ours, theirs, texts[0][:300], texts[1][:30]):
        agree(found, expected, name, texts[0][:300])
    or_refusal(ours.encode, texts[0] + "\ud800")
    or_refusal(ours, texts, padding=True, return_tensors="np")
    if len(ours) < 10_000:  # A variant of a big vocabulary takes too long to build.
        exercise(rng, ours, texts)
    return True


@target
def decode(rng, folder):
    ours, theirs, _ = draw_tokenizers(rng, folder)
    for _ in range(20):
        pool = rng.choice([range(len(ours)), range(min(len(ours), 300)), rng.choices(range(len(ours)), k=3)])
        ids, skip = rng.choices(pool, k=rng.choice([0, 1, 2, 5, 17, 200])), coin(rng)
        found = ours.decode(ids, skip)
        agree(found, attempt(theirs.decode, ids, skip_special_tokens=skip), ids)
        array = np.array(ids, rng.choice(["i4", "u4", "i8", ">i8", "u2"]))
        agree(ours.batch_decode([array.repeat(2)[::2], ids], skip), [found] * 2, ids)
        stream = ours.decode_stream(skip_special_tokens=skip)
        for id in ids[:17]:
            stream.step(id)
        odd = [*ids[:3], rng.choice([*mutations.ODD_INTEGERS, len(ours), -(2**63), None, 1.5, "a", [1]])]
        or_refusal(ours.decode, odd, errors=rng.choice(["strict", "ignore"]))
        or_refusal(ours.batch_decode, [odd, ids])
        or_refusal(stream.step, odd[-1])
    return True


def train(rng, texts):
    model = rng.choice([*MODELS, "unigram", "likelihood"])
    size, threads = rng.choice([1, 10, 40, 100, 270, 400]), rng.randint(1, 2)
    if model != "likelihood":
        return fasttok.train(texts=texts, model=model, vocab_size=size, threads=threads)
    tok = fasttok.Tokenizer(fasttok.models.WordPiece({"?": 0}, unk_token="?"))
    tok.pre_tokenizer = fasttok.pre_tokenizers.Whitespace()
    trainer = fasttok.trainers.WordPieceTrainer(vocab_size=size, special_tokens=["?"], criterion=model)
    tok.train_from_iterator(texts, trainer, threads=threads)
    return tok


@target
def training(rng, folder):
    texts = [stretched_text(rng)[:400] for _ in range(rng.choice([1, 3, 20]))]
    if (tok := or_refusal(train, rng, texts)) is None:
        return False
    exercise(rng, tok, texts)
    path = folder / "trained.json"
    tok.save(path)
    ours, theirs = fasttok.Tokenizer.from_pretrained(path), tokenizers.Tokenizer.from_file(str(path))
    return all(agree(ours.encode(text), theirs.encode(text).ids, text) for text in texts)


@target
def corpus_jobs(rng, folder):
    texts = ["x" + stretched_text(rng) for _ in range(rng.randint(1, 20))]
    tok, source = fasttok.Tokenizer.from_pretrained("bytes"), write_jsonl(folder / "a.jsonl", texts)
    packing = {"seq_len": rng.choice([1, 2, 63, 64, 65, 999]), "pack": "best-fit", "eos": True}
    options = {"val_fraction": rng.choice([0, 0.3]), "shuffle": coin(rng), "overwrite": True}
    or_refusal(fasttok.encode_corpus, tok, source, folder / "packed.npy", **packing, **options)
    fasttok.encode_corpus(tok, source, folder / "a.npy", shuffle=coin(rng), overwrite=True)
    return agree(sorted(tok.batch_decode(stored(folder / "a.npy"), skip_special_tokens=True)), sorted(texts))
