"""Character maps: the named ones, those compiled from rules, and broken ones."""

import random

import numpy as np
import pytest
import sentencepiece
import tokenizers

from fasttok import normalizers
from fasttok._compile.charsmap import builtin_map, compile_rules, parse_rules
from fasttok._formats.sentencepiece import Kind, text_normalizer
from support import unpacked
from support.normalizers import ODD_RULES, TRICKY
from support.pieces import message_of

RULES = b"30A6 309B 30A7\t30F4 30A7\t# U, a spacing voiced mark and small E\n7F\t\n41\t61 61\n"


def their_normalizer(charsmap):
    message = message_of([("<unk>", 0, Kind.UNKNOWN), ("a", 0, Kind.NORMAL)])
    message.normalizer_spec.precompiled_charsmap = charsmap
    message.normalizer_spec.add_dummy_prefix = False
    return sentencepiece.SentencePieceNormalizer(model_proto=message.SerializeToString())


def normalize(charsmap, text):
    flags = dict.fromkeys(["add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces"], False)
    return text_normalizer(charsmap, **flags).normalize_str(text)


@pytest.mark.parametrize(
    "name",
    ["nmt_nfkc", *(pytest.param(n, marks=pytest.mark.slow) for n in ["nfkc", "nfkc_cf", "nmt_nfkc_cf"])],
)
def test_a_named_map_has_the_rules_of_the_reference(name):
    expected = sentencepiece.SentencePieceNormalizer(rule_name=name).decompile()
    assert their_normalizer(builtin_map(name)).decompile() == expected
    assert normalize(builtin_map(name), "|".join(old for old, _ in expected)) == "|".join(
        new for _, new in expected
    )


def test_nfkc_makes_variants_plain():
    text, expected = "ＡＢＣ ① ㊤ Ⅲ ㌶ ﾊﾝｶｸｶﾅ", "ABC 1 上 III ヘクタール ハンカクカナ"
    assert normalize(builtin_map("nfkc"), text) == normalizers.NFKC().normalize_str(text) == expected


def test_an_unknown_name_is_refused_with_the_choices():
    with pytest.raises(ValueError, match="nmt_nfkc_cf"):
        builtin_map("nfkd")


def test_custom_rules_give_what_nfkc_does_not():
    charsmap = compile_rules(parse_rules(RULES))
    assert (
        normalize(charsmap, "ウ゛ェ\x7fA") == their_normalizer(charsmap).normalize("ウ゛ェ\x7fA") == "ヴェaa"
    )
    assert normalize(builtin_map("nfkc"), "ウ゛ェ") != "ヴェ"


def test_both_libraries_read_compiled_rules():
    charsmap = compile_rules(ODD_RULES)
    assert dict(their_normalizer(charsmap).decompile()) == ODD_RULES
    assert tokenizers.normalizers.Precompiled(charsmap).normalize_str("a™") == "TM"


@pytest.mark.slow
def test_sentencepieces_own_rule_file_compiles_to_the_same_rules():
    path = unpacked("sentencepiece/nmt_nfkc.tsv")
    expected = sentencepiece.SentencePieceNormalizer(rule_tsv=str(path)).decompile()
    assert their_normalizer(compile_rules(parse_rules(path.read_bytes()))).decompile() == expected


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + RULES,
        RULES.replace(b"\n", b"\r\n"),
        RULES.replace(b"\n", b"\r"),
        RULES.decode().encode("utf-16"),
        b"# rules\n\n" + RULES.replace(b"30A6", b"U+30a6").rstrip() + b"\t# \xe9",
    ],
    ids=["BOM", "CRLF", "CR", "UTF-16", "remarks"],
)
def test_rules_are_read_however_the_file_was_saved(data):
    assert parse_rules(data) == {"ウ゛ェ": "ヴェ", "\x7f": "", "A": "aa"}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ウ\tヴ", "'ウ' is not a character's code"),
        ("D800\t41", "'D800' is not a character's code"),
        ("110000\t41", "'110000' is not a character's code"),
        ("41 42    43", "no tab"),
        ("\t41", "1 to 256 characters, not 0"),
        ("41 " * 257 + "\t41", "1 to 256 characters, not 257"),
        ("41\t0", r"U\+0000"),
    ],
)
def test_a_bad_rule_is_refused_with_its_line(line, cause):
    with pytest.raises(ValueError, match=f"my.tsv, line 4: .*{cause}"):
        parse_rules(RULES + line.encode(), "my.tsv")


def test_a_map_with_a_cycle_is_refused():
    units = np.full(256, 1 << 31, "<u4")
    units[0] = 1 << 10
    units[1 ^ ord("a")] = ord("a") << 10 | ord("a")  # leads back to the root's base
    with pytest.raises(ValueError, match="longer than 256 characters"):
        normalizers.Precompiled((1024).to_bytes(4, "little") + units.tobytes() + b"\0")


def test_a_damaged_map_is_refused_or_gives_text():
    rng = random.Random(0)
    clean, text = compile_rules(ODD_RULES), "".join([*ODD_RULES, *TRICKY])
    n_refused = 0
    for _ in range(1000):
        data = bytearray(clean[: rng.choice([len(clean)] * 9 + [rng.randrange(1, len(clean))])])
        for _ in range(rng.randint(1, 30)):
            data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            normalizer = normalizers.Precompiled(bytes(data))
        except ValueError as error:
            assert "character map is broken" in str(error)
            n_refused += 1
        else:
            assert normalizer.normalize_str(text) and normalize(bytes(data), text)
    assert 100 < n_refused < 900
