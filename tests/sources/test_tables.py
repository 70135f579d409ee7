"""Parquet and Arrow files that are cut off, damaged or swell, and filters on their own types."""

import gzip
import io
import struct
from datetime import datetime

import pytest

import support
from fasttok._sources import tables
from fasttok._sources.blocks import ReadOptions
from fasttok._sources.files import find_sources
from fasttok._sources.reader import read_blocks, read_chunks
from fasttok.errors import InputError
from support.corpus import read


@pytest.fixture
def arrow():
    support.require("pyarrow.parquet")
    return support.require("pyarrow")


@pytest.fixture(params=["a.arrow", "a.arrow.gz"])
def stored(request, tmp_path):
    def store(data):
        (tmp_path / request.param).write_bytes(gzip.compress(data) if "gz" in request.param else data)
        return tmp_path / request.param

    return store


def stream(arrow, *texts):
    table, file = arrow.table({"text": texts}), io.BytesIO()
    with arrow.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table, max_chunksize=1)
    return file.getvalue()


def test_every_stream_of_an_arrow_file_is_read(arrow, stored):
    assert read(stored(stream(arrow, "a", "b") + stream(arrow, "c"))) == ["a", "b", "c"]


def test_an_arrow_stream_is_refused_wherever_it_is_cut(arrow, stored):
    data = stream(arrow, "a", "b")
    for n_bytes in range(8, len(data), 4):
        with pytest.raises(InputError, match="cut off"):
            read(stored(data[:n_bytes]))


def test_an_arrow_stream_without_its_end_mark_is_read_on_request(arrow, stored):
    assert read(stored(stream(arrow, "a", "b")[:-8]), input_format="arrow") == ["a", "b"]


def test_a_damaged_length_is_an_error_that_names_the_file(arrow, stored):
    data = stream(arrow, "x" * 992).replace(struct.pack("<q", 1000), struct.pack("<q", 1 << 50))
    with pytest.raises(InputError, match=r"a\.arrow.*damaged"):
        read(stored(data))


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_repeated_text_among_plain_pages_is_not_unpacked_at_once(arrow, tmp_path, monkeypatch, is_nested):
    monkeypatch.setattr(tables, "_MAX_SWOLLEN_BYTES", 4 << 20)
    texts = ["a" * 50_000] * 1000 + [f"{row:0100}" for row in range(30_000)]
    table = arrow.table({"m": [{"text": text} for text in texts]} if is_nested else {"text": texts})
    arrow.parquet.write_table(table, tmp_path / "a.parquet", dictionary_pagesize_limit=100_000)
    source, options = find_sources(tmp_path / "a.parquet", None)[0], ReadOptions("m." * is_nested + "text")
    n_before, n_rows = arrow.total_allocated_bytes(), 0
    for chunk in read_chunks(source, options):
        assert arrow.total_allocated_bytes() - n_before < 20 << 20
        n_rows += len(chunk.parse().texts)
    assert n_rows == len(texts)


@pytest.mark.parametrize(("unit", "zone"), [("s", None), ("ns", None), ("us", "UTC")])
def test_a_timestamp_is_compared_as_a_moment(arrow, unit, zone):
    moments = arrow.array(
        [datetime(2024, 1, 31), datetime(2024, 1, 31, 12), None], arrow.timestamp(unit, zone)
    )
    sources = find_sources(None, arrow.table({"text": ["night", "noon", "never"], "at": moments}))

    def passing(test):
        blocks = read_blocks(sources, ReadOptions(where=(test,)), False)
        return [block.texts[row] for block in blocks for row in range(len(block.texts))]

    assert passing("at>2024-01-31T06:00") == passing("at=2024-01-31T14:00:00+02:00") == ["noon"]
    assert passing("at=2024-01-31") == passing("at<=2024-01-31") == ["night"]
    assert passing("at=null") == ["never"]
    with pytest.raises(InputError, match="write a moment as"):
        passing("at>31/01/2024")
