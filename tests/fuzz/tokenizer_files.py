"""Targets that damage a tokenizer's file."""

import json

import sentencepiece
import tokenizers
from fuzz import mutations
from fuzz.checks import agree, exercise, or_failure, or_refusal
from fuzz.mutations import damage_bytes, dense_text, stretched_text

import fasttok
import support.parity
import support.pieces
import support.splitting
from fasttok._compile.charsmap import compile_rules, parse_rules
from fasttok._compile.step import compile_steps
from support.formats import load_bytes, rank_file, read_ranks, tiktoken_encoding
from support.normalizers import TRICKY, charsmap
from support.parity import SCHEMES, coin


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
    texts += [dense_text(rng, letters)] * coin(rng, 0.1)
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
    texts += [dense_text(rng, support.pieces.FRAGMENTS)] * coin(rng, 0.3)
    return compare_model_file(rng, folder, data, texts)


def rank_files(rng, folder):
    texts = [*(stretched_text(rng) for _ in range(4)), dense_text(rng)]
    tokens, joined = [bytes([byte]) for byte in range(256)], "".join(texts).encode()
    for start in rng.choices(range(len(joined) + 1), k=rng.choice([5, 80, 300])):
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


def as_version_2(rng, file):
    """Give a file the parts that only version 2.0 has. The pinned reference refuses it."""
    regex = {
        "pattern": rng.choice(support.parity.PATTERNS),
        "syntax": rng.choice(["fancy_regex", "oniguruma"]),
    }
    splits = [
        {"type": "Split", "pattern": {"Regex": regex}},
        {"type": "Split", "pattern": {"String": "▁"}, "behavior": "MergedWithNext"},
    ]
    metaspace = {"type": "Metaspace", "replacement": "▁", "prepend": rng.choice(SCHEMES)}
    metaspace["whitespace_match"] = rng.choice(["only_space", "only_space", "any_unicode"])
    single = [{"ids": [1, 2]}, {"seq": "A"}]
    return file | {
        "version": "2.0",
        "added_tokens": [token | {"control": coin(rng)} for token in file["added_tokens"]],
        "role_to_token": {"eos_token": "</s>"},
        "piece_normalizer": rng.choice([None, metaspace, {"type": "PrefixSpace"}]),
        "pre_tokenizer": rng.choice([None, *splits]),
        "model": file["model"] | {"byte_level": coin(rng, 0.3)},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": single,
            "pair": [*single, {"seq": "B", "type_id": 1}],
        },
    }


def tokenizer_json(rng, folder):
    source, texts = support.parity.draw_pipeline(rng.getrandbits(32))
    texts[0] = dense_text(rng, sorted({*texts[-1], " "}))
    compared = False
    for _ in range(4):  # Drawing a pipeline costs more than damaging it.
        value = as_version_2(rng, json.loads(source)) if coin(rng, 0.25) else json.loads(source)
        for _ in range(n_changes := rng.choice([0, 1, 1, 2, 3])):
            value = mutations.damage_value(rng, value)
        data = json.dumps(value, ensure_ascii=coin(rng)).encode(errors="surrogatepass")
        data = data if n_changes else damage_bytes(rng, data, mutations.JSON_SPLINTERS)
        if (ours := or_refusal(load_bytes, folder, data)) is None:
            continue
        exercise(rng, ours, texts[2::-1])
        theirs = or_failure(tokenizers.Tokenizer.from_buffer, data)
        if theirs and getattr(theirs.model, "dropout", None):  # Its ids are random.
            continue
        for text in texts[-4:]:
            ids = or_refusal(ours.encode, text)
            if theirs and ids is not None and (expected := or_failure(theirs.encode, text)) is not None:
                compared = agree(ids, expected.ids, text)
                if not shares_ids(theirs) and (decoded := or_refusal(ours.decode, ids)) is not None:
                    agree(decoded, or_failure(theirs.decode, ids, skip_special_tokens=False), ids)
    return compared
