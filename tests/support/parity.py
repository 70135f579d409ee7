"""Random whole pipelines, built with `tokenizers`, and what is compared between it and fasttok."""

import functools
import random

import numpy as np
import sentencepiece
import tokenizers
from sentencepiece.sentencepiece_model_pb2 import NormalizerSpec
from tokenizers import AddedToken, Regex, decoders, models, normalizers, pre_tokenizers, processors

from support import FRAGMENTS, hard_text

BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
SCHEMES = ["always", "first", "never"]
PATTERNS = [
    r"\s+", r" {2,}", r"\d{1,3}", r"\p{L}+", r"[ab]|\p{P}", r"\s+(?!\S)|\s+", r" ?\w+",
    r"a*", r"\n", r"^ ", r"\s$",
    r"(?i:'s|'ll)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
]  # fmt: skip
LITERALS = [" ", " ", "a", "ab", "  ", "▁", "\n", "é", "-"]
ADDED = [
    "<s>",
    "</s>",
    "[MASK]",
    "<s> a",
    "ab",
    "a",
    " ",
    "  ",
    "\n",
    "Hello",
    "ing",
    "É",
    "你",
    " the",
    "▁",
    "ﬁ",
]
FIELDS = ["ids", "tokens", "offsets", "word_ids", "type_ids", "sequence_ids", "special_tokens_mask"]


def coin(rng, chance=0.5):
    return rng.random() < chance


@functools.cache
def charsmap():
    spec = sentencepiece.SentencePieceNormalizer(rule_name="nmt_nfkc").serialized_normalizer_spec()
    return NormalizerSpec.FromString(spec).precompiled_charsmap


def draw_pattern(rng):
    return Regex(rng.choice(PATTERNS)) if coin(rng) else rng.choice(LITERALS)


def draw_sequence(rng, module, makers):
    """Return nothing, one component, or a sequence of them."""
    parts = [rng.choice(makers)() for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3]))]
    return None if not parts else parts[0] if len(parts) == 1 else module.Sequence(parts)


def draw_normalizer(rng):
    n = normalizers
    makers = [
        *[n.NFC, n.NFD, n.NFKC, n.NFKD, n.Lowercase, n.StripAccents, n.Nmt, n.ByteLevel],
        lambda: n.BertNormalizer(coin(rng), coin(rng), rng.choice([None, True, False]), coin(rng)),
        lambda: n.BertNormalizer(),
        lambda: n.Strip(coin(rng), coin(rng)),
        lambda: n.Prepend(rng.choice(["▁", " ", "ab"])),
        lambda: n.Replace(draw_pattern(rng), rng.choice(["", " ", "▁", "xy"])),
        lambda: n.Replace(" ", "▁"),
        lambda: n.Sequence([n.Prepend("▁"), n.Replace(" ", "▁")]),
        lambda: n.Precompiled(charsmap()),
    ]
    return draw_sequence(rng, n, makers) if coin(rng, 0.8) else None


def draw_pre_tokenizer(rng):
    p = pre_tokenizers
    makers = [
        *[p.BertPreTokenizer, p.Whitespace, p.WhitespaceSplit, p.UnicodeScripts],
        *2 * [lambda: p.ByteLevel(add_prefix_space=coin(rng), trim_offsets=coin(rng), use_regex=coin(rng))],
        *2 * [lambda: p.Metaspace(rng.choice("▁▁▁_"), rng.choice(SCHEMES), coin(rng, 0.7))],
        *2 * [lambda: p.Split(draw_pattern(rng), rng.choice(BEHAVIORS), coin(rng, 0.3))],
        lambda: p.Punctuation(rng.choice(BEHAVIORS)),
        lambda: p.Digits(coin(rng)),
        lambda: p.CharDelimiterSplit(rng.choice(" a▁")),
        lambda: p.FixedLength(rng.randint(1, 5)),
    ]
    return draw_sequence(rng, p, makers)


def draw_post_processor(rng):
    p = processors
    special = [("<s>", 1), ("</s>", 2)]
    trimming = p.ByteLevel(add_prefix_space=coin(rng), trim_offsets=coin(rng))
    framing = rng.choice(
        [
            p.BertProcessing(special[1], special[0]),
            p.RobertaProcessing(special[1], special[0], coin(rng), coin(rng)),
            p.TemplateProcessing("<s> $A </s>", "<s> $A </s> $B:1 </s>:1", special),
            p.TemplateProcessing("$A:1 </s> </s>:2", "$B <s>:3 $A:1", special),
        ]
    )
    return rng.choice([None, trimming, framing, framing, p.Sequence([trimming, framing])])


def draw_decoder(rng):
    d = decoders
    makers = [
        *[d.ByteLevel, d.ByteFallback, d.Fuse, d.BPEDecoder],
        lambda: d.WordPiece("##", coin(rng)),
        lambda: d.Metaspace("▁", rng.choice(SCHEMES)),
        lambda: d.Strip(rng.choice(" ▁a"), rng.randint(0, 2), rng.choice([0, 0, 1])),
        lambda: d.Replace(draw_pattern(rng), rng.choice(["", " ", "xy"])),
        lambda: d.CTC("<s>", "▁", coin(rng)),
    ]
    return draw_sequence(rng, d, makers)


def draw_parts(rng, words, n):
    """Return most characters of `words`, and `n` longer parts of them."""
    share = rng.choice([1, 1, 0.9, 0.5])
    parts = [char for char in sorted(set("".join(words))) if coin(rng, share)]
    for word in rng.choices(words, k=n):
        start = rng.choice([0, rng.randrange(len(word))])
        parts.append(word[start : start + rng.randint(2, 6)])
    return parts


def draw_byte_tokens(rng):
    share = rng.choice([0, 0.95, 1])
    return [f"<0x{byte:02X}>" for byte in range(256) if coin(rng, share)]


def number(tokens):
    return {token: id for id, token in enumerate(dict.fromkeys(["<unk>", "<s>", "</s>", *tokens]))}


def draw_bpe(rng, words):
    prefix, suffix = rng.choice([("", "")] * 5 + [("##", ""), ("", "</w>"), ("##", "</w>")])
    spelled = [[prefix * (i > 0) + c + suffix * (i == len(w) - 1) for i, c in enumerate(w)] for w in words]
    share = rng.choice([1, 1, 0.9])
    tokens = [symbol for symbol in sorted({s for word in spelled for s in word}) if coin(rng, share)]
    merges = []
    for word in rng.choices(spelled, k=rng.choice([0, 20, 150])):
        at = rng.randrange(len(word))
        if len(pair := word[at : at + 2]) == 2 and set(pair) <= set(tokens):
            word[at : at + 2] = [pair[0] + pair[1][len(prefix) :]]
            tokens.append(word[at])
            merges.append(tuple(pair))
    if coin(rng, 0.3):
        rng.shuffle(merges)
    options = {name: coin(rng, 0.4) for name in ["fuse_unk", "byte_fallback", "ignore_merges"]}
    texts = {
        "unk_token": rng.choice(["<unk>", ""]),
        "continuing_subword_prefix": prefix,
        "end_of_word_suffix": suffix,
    }
    options |= {name: text for name, text in texts.items() if text}
    return models.BPE(number([*tokens, *draw_byte_tokens(rng), *rng.choices(words, k=3)]), merges, **options)


def draw_wordpiece(rng, words):
    prefix = rng.choice(["##", "##", "", "▁"])
    tokens = [*draw_parts(rng, words, 30), *(prefix + part for part in draw_parts(rng, words, 30))]
    options = {"max_input_chars_per_word": rng.choice([3, 10, 100, 100]), "continuing_subword_prefix": prefix}
    return models.WordPiece(number(tokens), unk_token="<unk>", **options)


def draw_unigram(rng, words):
    pieces = number([*draw_parts(rng, words, 60), *draw_byte_tokens(rng)])
    scores = [-rng.choice([1, 2, 3, rng.randint(1, 999) / 100]) for _ in pieces]
    return models.Unigram(list(zip(pieces, map(float, scores), strict=True)), 0, coin(rng))


def draw_wordlevel(rng, words):
    return models.WordLevel(number(word for word in words if coin(rng, 0.7)), "<unk>")


def draw_added_tokens(rng):
    contents = rng.sample(ADDED, rng.choice([0, 1, 2, 5]))
    flags = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    return [AddedToken(content, **{flag: coin(rng, 0.35) for flag in flags}) for content in contents]


def well_defined(added, normalizer):
    """Drop the tokens for which the reference has no one answer.

    One that normalizes to nothing matches inside characters, and of two that normalize alike, either may win.
    """
    by_text = {}
    for token in added:
        text = (
            attempt(normalizer.normalize_str, token.content)
            if normalizer and token.normalized
            else token.content
        )
        if text:
            by_text[text, token.normalized] = token
    return list(by_text.values())


def draw_pipeline(seed):
    """Return the JSON of a random tokenizer, and texts from which its vocabulary was drawn."""
    rng = random.Random(seed)
    added = draw_added_tokens(rng)
    extra = [*(token.content for token in added), " ", " ", *rng.sample(FRAGMENTS, 3)]
    texts = [hard_text(rng, 14, extra) for _ in range(12)]
    normalizer, pre_tokenizer = draw_normalizer(rng), draw_pre_tokenizer(rng)
    words = ["a"]
    for text in texts:
        text = attempt(normalizer.normalize_str, text) if normalizer else text
        pieces = attempt(pre_tokenizer.pre_tokenize_str, text or "") if pre_tokenizer else [(text, None)]
        words += [word for word, _ in pieces or [] if word]
    draw_model = rng.choice(
        [draw_bpe, draw_bpe, draw_bpe, draw_unigram, draw_unigram, draw_wordpiece, draw_wordlevel]
    )
    tokenizer = tokenizers.Tokenizer(draw_model(rng, words))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    tokenizer.post_processor, tokenizer.decoder = draw_post_processor(rng), draw_decoder(rng)
    tokenizer.add_tokens(well_defined(added, normalizer))
    return tokenizer.to_str(), [*texts, " ".join(texts) + rng.choice(extra) * rng.choice([0, 90])]


def attempt(function, *arguments, **options):
    """Call `tokenizers`, and return None where it panics: there is no answer to match."""
    try:
        return function(*arguments, **options)
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        return None


def encode_in_parts(tokenizer, text, split_special):
    """Encode as a huge document is: apart at every place where the pipeline says that it may cut."""
    data, start, context, ids = np.frombuffer(text.encode(), np.uint8), 0, 0, []
    while start < len(data):
        end = tokenizer._pipeline.find_cut(data, start + 1) or len(data)
        part = data[start - context : end]
        ids += tokenizer._pipeline.encode_slice(part, continues=start > 0, split_special=split_special)[
            0
        ].tolist()
        start, context = end, len(part.tobytes().decode()[-1].encode())
    return ids


def compare(ours, theirs, text, pair):
    """Yield the name, our result and the reference's for everything that both compute from the texts."""
    for split_special in (True, False):
        theirs.encode_special_tokens = split_special
        if (expected := attempt(theirs.encode, text, add_special_tokens=False)) is not None:
            yield f"parts with {split_special=}", encode_in_parts(ours, text, split_special), expected.ids
    for framed in (True, False):
        if (expected := attempt(theirs.encode, text, add_special_tokens=framed)) is None:
            return
        yield "encode", ours.encode(text, add_special_tokens=framed), expected.ids
        yield (
            "encode_batch",
            ours.encode_batch([text] * 2, add_special_tokens=framed).tolist(),
            [expected.ids] * 2,
        )
        found = ours.encode_detailed(text, add_special_tokens=framed)
        for field in FIELDS:
            yield field, list(getattr(found, field)), getattr(expected, field)
        if (decoded := attempt(theirs.decode, expected.ids, skip_special_tokens=framed)) is not None:
            yield "decode", ours.decode(expected.ids, skip_special_tokens=framed), decoded
            stream = ours.decode_stream(skip_special_tokens=framed)
            yield "decode_stream", "".join(map(stream.step, expected.ids)) + stream.flush(), decoded
        if (expected := attempt(theirs.encode, text, pair, add_special_tokens=framed)) is not None:
            yield "encode of a pair", ours.encode(text, pair, add_special_tokens=framed), expected.ids
            found = ours.encode_detailed(text, pair, add_special_tokens=framed)
            for field in FIELDS:
                yield f"{field} of a pair", list(getattr(found, field)), getattr(expected, field)
