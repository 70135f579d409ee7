import numpy as np
import pytest

import support
from fasttok._base.ragged import PackedTexts
from fasttok._model_inputs.columns import as_texts
from support.transformers_twins import ours

TEXTS = ["Hello world", "", "naïve 你好 😀", "a text that is longer than twelve bytes"]
COLUMNS = {
    "string": lambda pa: pa.array(TEXTS),
    "large": lambda pa: pa.array(TEXTS, pa.large_string()),
    "view": lambda pa: pa.array(TEXTS, pa.string_view()),
    "slice": lambda pa: pa.array([None, "x", *TEXTS, "y"])[2:-1],
    "chunked": lambda pa: pa.chunked_array([TEXTS[:1], [], TEXTS[1:]], pa.string()),
    "dictionary": lambda pa: pa.array(TEXTS).dictionary_encode(),
    "pandas": lambda pa: support.require("pandas").Series(TEXTS, dtype="string[pyarrow]"),
    "pandas arrow": lambda pa: (pd := support.require("pandas")).Series(
        TEXTS, dtype=pd.ArrowDtype(pa.string())
    ),
    "polars": lambda pa: support.require("polars").Series(TEXTS),
    "polars categorical": lambda pa: (pl := support.require("polars")).Series(TEXTS, dtype=pl.Categorical),
}


@pytest.fixture
def pa():
    return support.require("pyarrow")


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_gives_the_ids_of_its_texts_without_strings(kind, pa):
    tok, column = ours("bert"), COLUMNS[kind](pa)
    expected = [tok.encode(text) for text in TEXTS]
    assert isinstance(as_texts(column), PackedTexts)
    assert tok.encode_batch(column).tolist() == expected
    assert tok.count_tokens(column).tolist() == [len(ids) for ids in expected]
    options = {"padding": True, "return_offsets_mapping": True}
    assert tok(column, column, **options) == tok(column, TEXTS, **options) == tok(TEXTS, TEXTS, **options)


def test_other_collections_of_strings():
    tok = ours("bert")
    for texts in [
        np.array(TEXTS),
        iter(TEXTS),
        support.require("pandas").Series(TEXTS, [3, 2, 1, 0], object),
    ]:
        assert tok.encode_batch(texts).tolist() == tok(TEXTS).input_ids
    assert tok.count_tokens("Hello world") == 4


def test_empty_columns(pa):
    for column in [pa.array([]), pa.chunked_array([], pa.string())]:
        assert ours("bert").encode_batch(column).tolist() == []
    assert ours("bert").encode_batch(pa.array(["", ""])).tolist() == [[101, 102]] * 2


def test_a_bad_column_is_refused_with_its_row(pa):
    def unchecked(data, bounds):
        buffers = [None, pa.py_buffer(np.array(bounds, np.int32)), pa.py_buffer(data)]
        return pa.Array.from_buffers(pa.string(), len(bounds) - 1, buffers)

    for column, error, message in [
        (pa.array(["a", "b", None]), ValueError, "row 2 is null"),
        (unchecked(b"abc\xff", [0, 2, 4]), ValueError, "row 1 is not valid UTF-8 at byte 1"),
        (unchecked("aé".encode(), [0, 2, 3]), ValueError, "row 0 is not valid UTF-8"),
        (unchecked(b"abcd", [0, 3, 1, 4]), ValueError, "out of order"),
        (pa.array([1]), TypeError, "int64"),
        (pa.table({"text": TEXTS}), TypeError, "one column"),
    ]:
        with pytest.raises(error, match=message):
            ours("bert").encode_batch(column)


def test_to_arrow_copies_nothing(pa):
    rows = ours("bert").encode_batch(TEXTS)
    column = rows.to_arrow()
    assert column.to_pylist() == rows.tolist()
    assert column.values.buffers()[1].address == rows.ids.ctypes.data
    assert column.buffers()[1].address == rows.bounds.ctypes.data
