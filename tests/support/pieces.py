"""SentencePiece models, real and random, loaded both here and in `sentencepiece`."""

import functools

import sentencepiece
from sentencepiece import sentencepiece_model_pb2

import fasttok
from fasttok._formats import sentencepiece as model_files
from fasttok._formats.sentencepiece import Kind
from support import data_path, hub_file, unpacked
from support.normalizers import charsmap

REAL = {
    "t5": lambda: hub_file("t5", "spiece.model"),
    "xlmr": lambda: hub_file("xlmr", "sentencepiece.bpe.model"),
    "llama2": lambda: unpacked("tokenizers/llama2/tokenizer.model"),
    "mistral-v1": lambda: unpacked("tokenizers/mistral-v1/tokenizer.model"),
    "mistral-v3": lambda: unpacked("tokenizers/mistral-v3/tokenizer.model"),
    "english": lambda: data_path("sentencepiece/test_model.model"),
    "japanese": lambda: data_path("sentencepiece/test_ja_model.model"),
}
LETTERS = "abe▁é中§"
FRAGMENTS = [*LETTERS, *"   \t\n\x01\xa0¨Ａz😀\u0301", "<s>", "<unk>", "<0x41>", "ab", "  "]


def both(data):
    return (
        fasttok.Tokenizer._from_spec(model_files.read(data)),
        sentencepiece.SentencePieceProcessor(model_proto=data),
    )


@functools.cache
def real(name):
    return both(REAL[name]().read_bytes())


def message_of(pieces, model_type=1):
    message = sentencepiece_model_pb2.ModelProto()
    message.trainer_spec.model_type = model_type
    message.normalizer_spec.SetInParent()
    for text, score, kind in pieces:
        message.pieces.add(piece=text, score=score, type=int(kind))
    return message


def draw_model(rng, model_type):
    """Return a small file with tied scores, and now and then each oddity that the format allows."""
    is_odd = rng.random() < 0.6
    kinds = (
        [Kind.NORMAL] * 12 + [Kind.USER_DEFINED] * (rng.random() < 0.6) + [Kind.UNUSED, Kind.CONTROL] * is_odd
    )
    texts = {"".join(rng.choices(LETTERS[:5] + " " * is_odd, k=rng.randint(2, 4))) for _ in range(60)}
    texts |= {letter for letter in LETTERS if not is_odd or rng.random() < 0.85}
    n_scores = rng.choice([30, 10**6])
    pieces = [(text, -4 * rng.randint(0, n_scores) / n_scores, rng.choice(kinds)) for text in sorted(texts)]
    pieces += [("<unk>", 0, Kind.UNKNOWN), ("<s>", 0, Kind.CONTROL)]
    byte_fallback = rng.random() < 0.4
    pieces += [(f"<0x{byte:02X}>", 0, Kind.BYTE) for byte in range(256 * byte_fallback)]
    rng.shuffle(pieces)

    message = message_of(pieces, model_type)
    message.trainer_spec.byte_fallback = byte_fallback
    message.trainer_spec.treat_whitespace_as_suffix = rng.random() < 0.2
    message.trainer_spec.unk_surface = rng.choice([" ⁇ ", " ⁇ ", "▁?", ""])
    parts = [message.normalizer_spec] + [message.denormalizer_spec] * (rng.random() < 0.15)
    for part in parts:
        part.precompiled_charsmap = charsmap(rng.choice(["identity", "odd", "nmt_nfkc"]))
        for name in ("add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces"):
            setattr(part, name, rng.random() < 0.7)
    return message.SerializeToString()


def draw_text(rng):
    return "".join(rng.choices(rng.sample(FRAGMENTS, rng.randint(2, 10)), k=rng.randint(0, 20)))
