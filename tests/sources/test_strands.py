"""Reading side by side gives what reading in order does, and a file is read whole or refused."""

import bz2
import gzip
import io
import json
import lzma
import os
import pickle
import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

import support
from fasttok._base import compression
from fasttok._sources import blocks
from fasttok._sources.blocks import BadFile, BadRecord, ReadOptions
from fasttok._sources.files import find_sources
from fasttok._sources.reader import read_chunks, read_strands
from fasttok.errors import InputError
from support.corpus import documents, read, small_blocks, write_jsonl  # noqa: F401

pytestmark = [pytest.mark.usefixtures("small_blocks"), pytest.mark.filterwarnings("ignore:.*several kinds")]
WIDE = ReadOptions(chunk_blocks=4, batches_files=True)


def write_parquet(path, column, **options):
    support.require("pyarrow.parquet").write_table(
        support.require("pyarrow").table({"text": column}), path, **options
    )
    return path


def placed(chunks):
    """Return each document with its source and line."""
    found, lines = [], {}
    for chunk in chunks:
        block, first = chunk.parse(), lines.get(chunk.source, 0)
        for row, line in enumerate(block.lines.tolist()):
            file = 0 if block.files is None else block.files[row]
            found.append((chunk.source + file, first + line, block.texts[row]))
        lines[chunk.source] = first + block.n_lines
    return found


def test_strands_on_several_threads_give_the_documents_in_their_places(tmp_path):
    lines = write_jsonl(tmp_path / "a.jsonl", [*documents(80), "long " * 2000, "z"]).read_bytes()
    (tmp_path / "b.jsonl").write_bytes(b"\xef\xbb\xbf" + lines.replace(b"\n", b"\r\n\n").rstrip())
    (tmp_path / "c.jsonl.gz").write_bytes(gzip.compress(lines))
    write_parquet(tmp_path / "d.parquet", documents(300), row_group_size=20)
    small = [b"", b"plain", b"\xef\xbb\xbfmarked", "wide".encode("utf-16"), b'{"text": "a"}\n\n{"text": "b"}']
    for number, data in enumerate([*small, gzip.compress(b"packed"), b"[1]"] * 3):
        (tmp_path / f"e{number:02}{'.txt' * (number % 2)}").write_bytes(data)
    sources = pickle.loads(pickle.dumps(find_sources(tmp_path, None)))
    with ThreadPoolExecutor(4) as pool:
        strands = list(pool.map(list, list(read_strands(sources, WIDE))))
    chunks = [chunk for strand in strands for chunk in strand]
    assert placed(chunks) == placed(chunk for one in read_strands(sources, ReadOptions()) for chunk in one)
    assert sum(strand[0].source == 3 for strand in strands) > 2
    assert max(chunk.n_sources for chunk in chunks) > 1
    assert sum(chunk.n_stored_bytes for chunk in chunks) == sum(source.size for source in sources)


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
@pytest.mark.parametrize(("before", "after"), [(ReadOptions(), WIDE), (WIDE, ReadOptions())])
def test_reading_goes_on_from_a_chunk_of_another_size(tmp_path, name, before, after):
    texts = documents(100)
    (write_jsonl if name == "a.jsonl" else write_parquet)(tmp_path / name, texts)
    source = find_sources(tmp_path / name, None)[0]
    chunks = list(read_chunks(source, before))
    for n_done, chunk in enumerate(chunks, 1):
        assert [
            text for *_, text in placed([*chunks[:n_done], *read_chunks(source, after, chunk.end)])
        ] == texts


def test_faults_in_a_batch_name_their_file(tmp_path):
    for name, data in {"a.txt": b"one", "b.txt": b"\n\xff", "c.json": b'["x",\n"y" "z"' + b" " * 20}.items():
        (tmp_path / name).write_bytes(data)
    sources = find_sources(tmp_path, None)
    options = WIDE._replace(chunk_blocks=8)
    [[chunk]] = read_strands(sources, options)
    assert [(reject.file, reject.line) for reject in chunk.parse().rejects] == [(1, 1)]
    [[chunk]] = read_strands(sources, options._replace(on_error="skip"))
    with pytest.raises(BadRecord, match="array is broken") as caught:
        chunk.parse()
    assert (caught.value.file, caught.value.line) == (2, 1)


@pytest.mark.parametrize("options", [ReadOptions(), WIDE])
@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.txt"])
@pytest.mark.parametrize("shrinks", [True, False])
def test_an_input_that_changes_is_refused(tmp_path, options, name, shrinks):
    write = write_parquet if name == "a.parquet" else write_jsonl
    path = write(tmp_path / name, ["a"] if name == "a.txt" else documents(200))
    strands = list(read_strands(find_sources([path, path], None), options))
    if shrinks:
        os.truncate(path, path.stat().st_size // 2)
    else:
        os.utime(path, ns=(0, 0))
    for strand in strands:
        with pytest.raises(BadFile, match="changed while"):
            placed(strand)


@pytest.mark.parametrize(("suffix", "codec"), [("xz", lzma), ("bz2", bz2)])
def test_later_streams_are_read_past_padding_or_reported(tmp_path, suffix, codec):
    one, two = codec.compress(b"one "), bytearray(codec.compress(b"two"))
    (path := tmp_path / f"a.txt.{suffix}").write_bytes(one + bytes(8) + two + bytes(4))
    assert read(path) == ["one two"]
    two[8] ^= 0xFF
    path.write_bytes(one + two + one)
    with pytest.raises(InputError, match="damaged"):
        read(path)


def test_zstd_data_that_is_cut_at_any_byte_is_refused():
    texts = [random.Random(0).randbytes(200), b"word " * 300]  # a raw block, and a compressed one
    first, second = (compression.compress(text, "zstd") for text in texts)
    data, whole = first + second, {len(first): texts[0], len(first + second): b"".join(texts)}
    for end in range(1, len(data) + 1):
        steps = compression.decompress(io.BytesIO(data[:end]), "zstd")
        if end in whole:
            assert b"".join(steps) == whole[end]
        else:
            with pytest.raises(compression.DamagedData, match="cut off"):
                list(steps)


def test_a_parquet_page_is_held_to_its_checksum(tmp_path):
    path = write_parquet(tmp_path / "a.parquet", ["sound"], compression="none", write_page_checksum=True)
    path.write_bytes(path.read_bytes().replace(b"sound", b"wrong"))
    with pytest.raises(InputError, match="damaged"):
        read(path)


def test_a_damaged_parquet_footer_gives_documents_or_an_error(tmp_path):
    path = write_parquet(tmp_path / "a.parquet", ["a", "b"], store_schema=False)
    data, n_refused = path.read_bytes(), 0
    for at in range(len(data) - 8 - int.from_bytes(data[-8:-4], "little"), len(data)):
        path.write_bytes(data[:at] + b"\0" + data[at + 1 :])
        try:
            read(path)
        except InputError:
            n_refused += 1
    assert n_refused > 20


@pytest.mark.parametrize("n_distinct", [1, 30])
@pytest.mark.parametrize("encoding", [{}, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}])
def test_repeated_texts_of_a_small_parquet_file_are_not_all_unpacked(
    tmp_path, monkeypatch, n_distinct, encoding
):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1 << 20)
    arrow = support.require("pyarrow")
    texts = ["word " * 20_000 + str(number) for number in range(n_distinct)]
    column = arrow.DictionaryArray.from_arrays([row % n_distinct for row in range(600)], texts)
    path = write_parquet(tmp_path / "a.parquet", column, store_schema=False, **encoding)
    n_before, n_rows = arrow.total_allocated_bytes(), 0
    for chunk in read_chunks(find_sources(path, None)[0], ReadOptions()):
        assert arrow.total_allocated_bytes() - n_before < 15 << 20
        n_rows += len(chunk.parse().texts)
    assert n_rows == 600


@pytest.mark.parametrize("options", [ReadOptions(), WIDE])
def test_an_overlong_record_is_placed_and_freed(tmp_path, monkeypatch, options):
    monkeypatch.setattr(blocks, "MAX_RECORD_BYTES", 4 << 20)
    source = find_sources(write_jsonl(tmp_path / "a.jsonl", ["a", "b", "c" * (5 << 20)]), None)[0]
    tracemalloc.start()
    try:
        with pytest.raises(BadRecord, match="longer than the limit") as caught:
            placed(read_chunks(source, options))
        assert tracemalloc.get_traced_memory()[0] < 1 << 20
    finally:
        tracemalloc.stop()
    assert caught.value.line == 2


def test_arrow_objects_are_read_as_texts():
    arrow, texts = support.require("pyarrow"), ["a", "long enough to leave its view", "a"]
    array = arrow.array(["skipped", *texts]).slice(1)
    table, views = arrow.table({"text": array}), array.cast(arrow.string_view())
    coded = arrow.DictionaryArray.from_arrays([0, 1, 0], views)
    for data in (array, table["text"], views, coded, table, table.to_reader(), table.to_struct_array()):
        assert read(texts=data) == texts
    with pytest.raises(InputError, match="row 2: the field 'text' is null"):
        read(texts=arrow.array(["a", "b", None]).dictionary_encode().slice(1))


def test_values_of_arrows_json_type_arrive_parsed():
    arrow = support.require("pyarrow")
    table = arrow.table({"tools": arrow.array(['{"a": null}'], arrow.json_())})
    [(*_, text)] = placed(read_chunks(find_sources(None, table)[0], ReadOptions(whole_records=True)))
    assert json.loads(text) == {"tools": {"a": None}}


def test_csv_headers_and_rows_of_spaces(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(b'id,"year of\r\nwriting",text\n1,1999,one\n2,2004\n')
    with pytest.raises(InputError, match="line 4: the row has 2 cells"):
        read(path)
    path.write_bytes(b"text\r\none\r\n \r\n\r\ntwo\r\n")
    assert read(path) == ["one", " ", "two"]
    path.write_bytes(b"A title\n" * 21 + b"id,text\n1,one\n")
    with pytest.raises(InputError, match="at most 20 lines"):
        read(path)
