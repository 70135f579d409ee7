"""Added tokens that a config lists beside a rank file or a SentencePiece model."""

import json
import pickle

import pytest

from fasttok import Tokenizer, encode_corpus
from fasttok._cli import main
from fasttok._formats import fingerprint, pretrained, sentencepiece
from fasttok._formats.sentencepiece import Kind
from fasttok.errors import TokenizerFileError
from support.formats import rank_file

pytestmark = pytest.mark.filterwarnings("ignore::fasttok.errors.InexactWarning")

PIECES = [("<unk>", 0, Kind.UNKNOWN), ("<s>", 0, Kind.CONTROL), ("</s>", 0, Kind.CONTROL)]
PIECES += [(text, -1, Kind.NORMAL) for text in ("▁", "a", "b", "▁a")] + [("<spare>", 0, Kind.USER_DEFINED)]


@pytest.fixture
def beside(tmp_path):
    def load(kind, listed, older=False, **settings):
        if kind == "ranks":
            data = rank_file([bytes([byte]) for byte in range(256)] + [b"ab", b"ba"])
        else:
            data = sentencepiece.write(sentencepiece.build(PIECES, kind))[0]
        (tmp_path / "tokenizer.model").write_bytes(data)
        if older:
            (tmp_path / "added_tokens.json").write_text(json.dumps({text: id for id, text in listed.items()}))
        else:
            tokens = {
                id: {"content": text, "special": True, "normalized": True} for id, text in listed.items()
            }
            settings["added_tokens_decoder"] = tokens
        (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
        return Tokenizer.from_pretrained(tmp_path, **({"pattern": r"\S+|\s+"} if kind == "ranks" else {}))

    return load


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.parametrize("kind", ["ranks", "bpe", "unigram"])
def test_they_keep_their_ids_match_anywhere_and_decode_to_their_text(beside, kind, older, tmp_path):
    listed = {400: "[PAD]", 300: "<|café|>", 303: "<｜a▁b｜>"}
    tok = beside(kind, listed, older, mask_token="<mask>")
    for id, text in listed.items():
        assert [each for each in tok.encode(f"b{text}b {text}") if each >= 300] == [id, id]
        assert tok.decode([id]) == pickle.loads(pickle.dumps(tok)).decode([id]) == text
    assert tok.mask_token_id == 401
    if kind != "unigram":  # Its tokenizer.json can have no gaps, and saving says so.
        tok.save_pretrained(tmp_path / "saved")
        again = Tokenizer.from_pretrained(tmp_path / "saved")
        assert again.encode("".join(listed.values())) == list(listed) and again.decode([300]) == "<|café|>"


@pytest.mark.parametrize("kind", ["ranks", "bpe"])
def test_so_does_a_token_that_only_a_role_names(beside, kind):
    tok = beside(kind, {}, eos_token={"content": "<é>", "normalized": True})
    assert tok.eos_token_id in tok.encode("a<é>") and tok.decode([tok.eos_token_id]) == "<é>"


def test_a_token_that_is_spelled_like_a_byte_is_not_that_byte(beside):
    tok = beside("ranks", {300: "é"})
    assert tok.encode("é香") == [300, *"香".encode()] and "香".encode()[0] == ord("é")
    assert tok.decode(tok.encode("é香")) == "é香"
    assert tok.decode(tok.encode("é香"), skip_special_tokens=True) == "香"


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_a_renamed_piece_keeps_its_id_and_role(beside, kind, tmp_path):
    tok = beside(kind, {1: "<s>", 2: "<|end|>", 7: "<|a▁b|>"}, tokenizer_class="LlamaTokenizer")
    assert (tok.eos_token, tok.eos_token_id, len(tok), tok.token_to_id("</s>")) == ("<|end|>", 2, 8, None)
    assert tok.encode("a<|end|><|a▁b|>") == [1, 6, 2, 7]
    assert tok.decode([1, 6, 2, 7]) == "<s> a<|end|><|a▁b|>"
    assert tok.decode([1, 6, 2, 7], skip_special_tokens=True) == "a"
    tok.save_pretrained(tmp_path / "saved")
    assert Tokenizer.from_pretrained(tmp_path / "saved").get_vocab() == tok.get_vocab()


def test_a_renamed_rank_is_given_by_its_new_text_only(beside):
    tok = beside("ranks", {256: "<x>"})
    assert tok.encode("ab<x>ba") == [97, 98, 256, 257] and tok.decode([256]) == "<x>"


def test_a_list_in_another_numbering_is_not_applied_and_says_so(beside):
    with pytest.warns(UserWarning, match="numbers the pieces differently.*--via-transformers"):
        tok = beside("unigram", {0: "<s>", 1: "<pad>", 2: "</s>", 3: "<unk>"})
    assert tok.encode("<s>a") == [1, 6]


@pytest.mark.parametrize(
    ("listed", "cause"),
    [({-1: "<x>"}, "the id of '<x>'"), ({2**40: "<x>"}, "the id of '<x>'"), ({8: "x", 9: "x"}, "two ids")],
)
def test_a_list_that_cannot_hold_is_refused(beside, listed, cause):
    with pytest.raises(TokenizerFileError, match=f"tokenizer_config.json: .*{cause}"):
        beside("bpe", listed)


def test_an_id_that_is_listed_twice_or_is_no_number_is_named(beside, tmp_path):
    beside("bpe", {}, older=True)
    (tmp_path / "added_tokens.json").write_text('{"<x>": 9, "<y>": 9}')
    with pytest.warns(UserWarning, match="'<x>' and '<y>' are both listed with the id 9"):
        assert Tokenizer.from_pretrained(tmp_path).encode("<y>") == [9]
    with pytest.raises(
        TokenizerFileError, match=r"added_tokens\.json: the id of '<x>' must be a whole number"
    ):
        beside("bpe", {"nine": "<x>"}, older=True)


def test_a_folder_can_be_read_with_the_ids_and_fingerprint_of_the_first_release(beside, tmp_path):
    assert beside("bpe", {2: "</s>", 300: "<x>"}).encode("a</s><x>") == [6, 2, 300]
    spec, config = pretrained.load_as_first_release(str(tmp_path), None, None)
    assert Tokenizer._from_spec(spec, config).encode("a <x>") == [6, 8]
    assert fingerprint(spec)[:16] == "9c9e537f4ae7e48b"


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_a_token_that_is_added_later_decodes_with_its_spaces(beside, kind):
    tok = beside(kind, {})
    tok.add_tokens(["<new one>"])
    ids = tok.encode("a <new one> a")
    assert (ids, tok.decode(ids)) == ([6, 8, 6], "a <new one> a")


def test_a_corpus_with_those_ids_is_verified_and_decoded_with_the_folder(beside, tmp_path, capsys):
    beside("bpe", {300: "<x>"}, older=True)
    earlier = Tokenizer._from_spec(*pretrained.load_as_first_release(str(tmp_path), None, None))
    (text := tmp_path / "in.txt").write_text("a <x>")
    encode_corpus(earlier, text, corpus := tmp_path / "out.npy")
    for command in ("verify", "decode"):
        assert main([command, str(corpus), "-t", str(tmp_path)]) == 0
    assert capsys.readouterr().out == "a <x>\n"
    beside("bpe", {300: "<y>"}, older=True)
    assert main(["verify", str(corpus), "-t", str(tmp_path)]) == 1
