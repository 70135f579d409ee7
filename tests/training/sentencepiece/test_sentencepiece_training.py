import io

import pytest
import sentencepiece
import tokenizers

import fasttok
from fasttok.errors import InexactWarning
from support import data_path
from support.training import CYRILLIC, KANA, LATIN, count_tokens, prose

MIXED = [
    *prose(900, (LATIN, CYRILLIC, KANA)),
    "ＡＢＣ ﬁne <2ja> x<2ja>y <sep> </s> a1b22 Ω",
    "  wide\u3000space\t",
] * 2
MODELS = {"unigram": "unigram", "sentencepiece-bpe": "bpe"}


def ours(folder, model, lines, **options):
    tok = fasttok.train(texts=lines, model=model, output=folder, **options)
    return tok, sentencepiece.SentencePieceProcessor(model_file=str(folder / "tokenizer.model"))


def theirs(model, lines, **options):
    stored = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=stored,
        model_type=MODELS[model],
        num_threads=1,
        minloglevel=2,
        **options,
    )
    return sentencepiece.SentencePieceProcessor(model_proto=stored.getvalue())


def pieces(processor):
    kinds = (processor.is_control, processor.is_unknown, processor.is_byte)
    return [
        (processor.id_to_piece(id), processor.get_score(id), *(test(id) for test in kinds))
        for id in range(len(processor))
    ]


def real_lines(name, n_lines=None):
    return data_path(f"sentencepiece/{name}.txt").read_text("utf-8").split("\n")[:n_lines]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"split_digits": True, "byte_fallback": True, "character_coverage": 0.98},
        {"split_by_number": False, "max_sentencepiece_length": 4, "normalization_rule_name": "nfkc_cf"},
        {"split_by_unicode_script": False, "add_dummy_prefix": False, "character_coverage": 1.0},
        {"remove_extra_whitespaces": False, "normalization_rule_name": "identity", "required_chars": "Ω"},
        {"unk_id": 3, "bos_id": -1, "eos_id": 1, "pad_id": 0, "pad_piece": "[PAD]"},
        {"control_symbols": ["<sep>"], "user_defined_symbols": ["<2ja>", "</s>", "."], "eos_id": 40},
    ],
    ids=lambda options: "-".join(options),
)
@pytest.mark.filterwarnings("ignore::fasttok.errors.InexactWarning")
def test_bpe_gives_the_pieces_and_ids_of_the_reference(tmp_path, options):
    _, processor = ours(tmp_path, "sentencepiece-bpe", MIXED, vocab_size=1500, **options)
    reference = theirs("sentencepiece-bpe", MIXED, vocab_size=1500, **options)
    assert pieces(processor) == pieces(reference)
    assert processor.encode(MIXED) == reference.encode(MIXED)
    for role in ("unk_id", "bos_id", "eos_id", "pad_id"):
        assert getattr(processor, role)() == getattr(reference, role)()


@pytest.mark.parametrize(("name", "n_lines"), [("botchan", None), ("wagahaiwa_nekodearu", 300)])
def test_bpe_equals_the_reference_on_real_text(tmp_path, name, n_lines):
    lines = [line for line in real_lines(name, n_lines) if len(line.encode()) <= 4192]
    _, processor = ours(tmp_path, "sentencepiece-bpe", lines, vocab_size=4000)
    assert pieces(processor) == pieces(theirs("sentencepiece-bpe", lines, vocab_size=4000))


@pytest.mark.parametrize(("source", "size"), [(None, 600), ("botchan", 2000), ("wagahaiwa_nekodearu", 3000)])
def test_unigram_compresses_held_out_text_as_well_as_the_reference(tmp_path, source, size):
    lines = (
        real_lines(source, 3000 if source == "botchan" else 300) if source else prose(3000, (KANA,), space="")
    )
    held_out, lines = list(lines[::4]), [line for number, line in enumerate(lines) if number % 4]
    tok, _ = ours(tmp_path, "unigram", lines, vocab_size=size)
    assert len(tok) == size
    assert count_tokens(tok, held_out) <= 1.005 * sum(
        map(len, theirs("unigram", lines, vocab_size=size).encode(held_out))
    )


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("unigram", {}),
        ("unigram", {"byte_fallback": True, "user_defined_symbols": ["<2ja>"], "pad_id": 5}),
        ("sentencepiece-bpe", {}),
        ("sentencepiece-bpe", {"byte_fallback": True, "pad_id": 5}),
    ],
)
def test_both_files_give_the_same_ids_in_their_own_libraries(tmp_path, model, options):
    tok, processor = ours(tmp_path, model, MIXED, vocab_size=900, **options)
    texts = [*prose(150, (LATIN, CYRILLIC, KANA), seed=1), "<2ja> ＡＢ  ☃☃ x<2ja>y", " a ", ""]
    texts.append(" ".join(letter * n for n in range(30) for letter in LATIN + KANA))  # Ties, far into a text.
    expected = processor.encode(texts)
    assert (
        fasttok.Tokenizer.from_pretrained(tmp_path / "tokenizer.model").encode_batch(texts).tolist()
        == expected
    )
    assert tok.encode_batch(texts).tolist() == expected
    assert [
        row.ids
        for row in tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode_batch(texts)
    ] == expected
    assert tok.decode(expected[0]) == processor.decode(expected[0])


def test_thousands_of_symbols_are_kept_out_of_the_pieces(tmp_path):
    symbols = [f"<extra_id_{number}>" for number in range(3000)]
    lines = [line + symbol for line, symbol in zip(prose(300), symbols, strict=False)]
    _, processor = ours(tmp_path, "unigram", lines, vocab_size=3200, user_defined_symbols=symbols)
    assert processor.encode("<extra_id_2999>")[-1] == 3002
    assert not [id for id in range(3003, 3200) if "_" in processor.id_to_piece(id)]


def test_custom_rules_are_applied_and_stored(tmp_path):
    (tmp_path / "rules.tsv").write_text("65\t33\t# e to 3\n74 61\t58\n")
    with pytest.warns(InexactWarning, match="spans several graphemes"):
        tok, processor = ours(
            tmp_path, "unigram", prose(300), vocab_size=200, normalization_rule_tsv=tmp_path / "rules.tsv"
        )
    assert not [token for token in tok.get_vocab() if "e" in token]
    assert processor.decode(processor.encode("tea tale")) == "t3a Xl3"
    assert tok.decode(tok.encode("tea")) == "t3a"
    with pytest.warns(InexactWarning, match="what train returns.*spans several graphemes"):
        fasttok.train(
            texts=prose(300), model="unigram", vocab_size=200, normalization_rule_tsv=tmp_path / "rules.tsv"
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bos_id": 0}, "bos_id is 0, which is the id of '<unk>' too"),
        ({"unk_id": -1}, "unk_id must be a whole number of at least 0"),
        ({"pad_id": 100}, "there are only 100 pieces"),
        ({"control_symbols": ["<a>"], "user_defined_symbols": ["<a>"]}, "'<a>' is defined twice"),
        ({"user_defined_symbols": [""]}, "not empty"),
        ({"character_coverage": 1.5}, "character_coverage"),
        ({"shrinking_factor": 1}, "shrinking_factor"),
        ({"max_sentencepiece_length": 10**6}, "from 1 to 512"),
        ({"normalization_rule_name": "nfkc", "normalization_rule_tsv": "rules.tsv"}, "not both"),
    ],
)
def test_impossible_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fasttok.train(texts=prose(100), model="unigram", vocab_size=100, **options)
