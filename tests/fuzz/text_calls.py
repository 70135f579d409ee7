"""Targets that split, encode, decode and train on hard text."""

import functools

import numpy as np
import tokenizers
from fuzz import mutations
from fuzz.checks import agree, cut, exercise, or_failure, or_refusal
from fuzz.mutations import dense_text, rare_words, stretched_text

import fasttok
import support.parity
import support.splitting
from fasttok._compile.step import compile_steps
from fasttok._recipes.models import MODELS
from support.formats import load_bytes
from support.parity import attempt, coin

HUB_NAMES = ["gpt2", "bert", "t5", "smollm2"]
REGEX_SPLINTERS = [
    *"()[]{}|*+?^$.\\-,019ab",
    *["(?:", "(?i:", "(?=", "(?<!", "(?>", "[^", "&&", r"\p{", r"\x{", r"\1", "{3}", "{99999}", "[:alpha:]"],
]


@functools.cache
def published_pattern(name):
    """Return a tokenizer and a reference's pre-tokenizer. The encoder runs these patterns on bit masks."""
    tok = fasttok.Tokenizer(fasttok.models.WordLevel({"?": 0}, "?"))
    tok.pre_tokenizer = support.splitting.REAL[name]
    return tok, support.splitting.twin(tok.pre_tokenizer)


def compare_published_pattern(rng):
    name, text = rng.choice(list(support.splitting.REAL)), rng.choice([dense_text, stretched_text])(rng)
    ours, theirs = published_pattern(name)
    spans = [span for _, span in theirs.pre_tokenize_str(text)]
    agree(list(ours.encode_detailed(text).offsets), spans, name, text)
    agree(len(ours.encode(text)), len(spans), name, text)


def patterns(rng, folder):
    compare_published_pattern(rng)
    draw = rng.choice([support.splitting.random_pattern, support.splitting.backtracking_pattern])
    pattern = draw(rng) if coin(rng, 0.9) else rng.choice(support.parity.PATTERNS)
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
    # The reference may take exponential time on a long text. Ours starts to keep notes there.
    text = "".join(text * rng.choice([1, 1, 9, 60]) for text in texts[:4])
    if (words := or_refusal(stages.apply, text)) is not None:
        agree(len(tok.encode(text)), len(words), pattern, options, text)
    return theirs is not None


def draw_tokenizers(rng, folder):
    """Return ours, the reference and fitting texts: of the model hub, or a random pipeline."""
    if coin(rng):
        name = rng.choice(HUB_NAMES)
        return support.load(name), support.reference(name), ["<|endoftext|>", "[MASK]", "</s>"]
    source, texts = support.parity.draw_pipeline(rng.getrandbits(32))
    return load_bytes(folder, source.encode()), tokenizers.Tokenizer.from_str(source), texts[:-1]


def encode(rng, folder):
    ours, theirs, samples = draw_tokenizers(rng, folder)
    texts = [stretched_text(rng, tuple(rng.sample(samples, 3))) for _ in range(3)]
    texts.append(
        dense_text(rng, sorted({*"".join(samples), " "}) if coin(rng) and len(ours) < 10_000 else None)
    )
    texts += [rare_words(rng)] * coin(rng, 0.03)
    for text in texts:
        if (expected := attempt(theirs.encode, text)) is not None:
            agree(ours.encode(text), expected.ids, text)
            agree(ours.encode_batch([text, text], threads=2).tolist(), [expected.ids] * 2, text)
    for name, found, expected in support.parity.compare(ours, theirs, texts[0][:300], texts[1][:30]):
        agree(found, expected, name, texts[0][:300])
    or_refusal(ours.encode, texts[0] + "\ud800")
    odd = rng.choice([None, 1, b"a", [], [["a"]], ("a", "b"), np.array(["a"]), np.str_("é"), "a"])
    for call in (ours.encode, ours.count_tokens, ours.encode_batch, ours):
        or_refusal(
            call, *rng.choice([(), (odd,), ("a", odd)]), **rng.choice([{}, {"add_special_tokens": odd}])
        )
    or_refusal(ours, texts, padding=True, return_tensors="np")
    if len(ours) < 10_000:  # A variant of a big vocabulary takes too long to build.
        exercise(rng, ours, texts[:4])
    else:
        cut(rng, ours, texts[3])
    return True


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
        or_refusal(ours.decode_bytes, rng.choice([odd, ids, array]))
        or_refusal(ours.token_bytes, odd[-1])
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


def training(rng, folder):
    texts = [stretched_text(rng)[:400] for _ in range(rng.choice([1, 3, 20]))]
    texts += [dense_text(rng)] * coin(rng, 0.2)
    if (tok := or_refusal(train, rng, texts)) is None:
        return False
    exercise(rng, tok, texts)
    path = folder / "trained.json"
    tok.save(path)
    ours, theirs = fasttok.Tokenizer.from_pretrained(path), tokenizers.Tokenizer.from_file(str(path))
    return all(agree(ours.encode(text), theirs.encode(text).ids, text) for text in texts)
