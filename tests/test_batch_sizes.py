"""Batches are bounded by what they hold, however little input that takes."""

import io
import json

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from tamis import (
    CastTypes,
    CSVSource,
    Explode,
    JSONSink,
    JSONSource,
    Limit,
    MapRows,
    ParquetSource,
    WithFields,
    lit,
)

MB = 1 << 20
PEAK = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) // 1024"


@pytest.mark.parametrize("threads", [1, 4])
def test_sparse_rows(threads):
    data = "".join(f'{{"c{n % 400}":{n}}}\n' for n in range(120_000)).encode()
    largest, rows = 0, []
    for batch in JSONSource(data, row_number_column="row").to_batches(threads=threads):
        largest = max(largest, batch.nbytes)
        values = pc.coalesce(*batch.columns[:400]).to_pylist()
        rows += zip(values, batch["row"].to_pylist(), strict=True)
    assert rows == [(n, n + 1) for n in range(120_000)]
    assert largest < 70 * MB


def test_sparse_members_of_a_list():
    rows = (json.dumps({"l": [{f"c{n % 400}": 1}] * 10}) for n in range(12_000))
    batches = list(JSONSource("\n".join(rows).encode()).to_batches())
    assert sum(map(len, batches)) == 12_000
    assert max(batch.nbytes for batch in batches) < 70 * MB


def test_a_long_constant():
    rows = CSVSource(b"a\n" + b"1\n" * 30_000) | WithFields(note=lit("x" * 10_000))
    sizes = [(len(batch), batch.nbytes) for batch in rows.to_batches()]
    assert sum(rows for rows, _ in sizes) == 30_000
    assert max(size for _, size in sizes) < 70 * MB


def test_explode_repeats_a_long_text_in_pieces():
    text = "word " * 22_000
    data = json.dumps({"text": text, "tokens": list(range(22_000))}) + '\n{"text":"a","tokens":[]}'
    tokens = []
    for batch in (JSONSource(data.encode()) | Explode("tokens")).to_batches():
        assert batch.nbytes < 20 * MB
        assert batch["text"][0].as_py() in (text, "a")
        tokens += batch["tokens"].to_pylist()
    assert tokens == [*range(22_000), None]


def test_pieces_of_an_exploded_row_keep_their_rejects_and_counts(tmp_path):
    rows = [{"text": "x" * MB, "n": ["1"] * 40 + ["bad"]}, {"text": "y", "n": ["2"]}]
    data = f"{json.dumps(rows[0])}\nbroken\n{json.dumps(rows[1])}\n".encode()
    exploded = JSONSource(data) | Explode("n") | CastTypes({"n": int})
    report = exploded.to_parquet(tmp_path / "out", rejects=JSONSink(bad := tmp_path / "bad.jsonl"))
    assert pq.read_table(tmp_path / "out")["n"].to_pylist() == [1] * 40 + [2]
    rejects = [(reject["line"], reject["raw"]) for reject in JSONSource(bad)]
    assert rejects == [(1, json.dumps(rows[0])), (2, "broken")]
    assert (report.rows_read, report.rows_added, report.rows_filtered) == (3, 40, 0)
    assert (JSONSource(data) | Explode("n") | Limit(30)).count() == 30


def repeated_text(path, rows):
    """A small file, of one row group, with 100 KB of text in each row."""
    texts = pa.DictionaryArray.from_arrays(pa.array([0] * rows, pa.int32()), ["x" * 100_000])
    pq.write_table(pa.table({"n": range(rows), "t": texts}), path, store_schema=False)
    return path


def test_a_row_group_of_more_text_than_a_column_holds(tmp_path, printed):
    paths = [str(repeated_text(tmp_path / name, 23_000)) for name in "ab"]
    rows, peak = printed(f"""
        print(sum(map(len, ParquetSource({paths}).to_batches(threads=2))), {PEAK})
    """).split()
    assert int(rows) == 46_000
    assert int(peak) < 700


def test_a_batch_size_yields_to_the_limit_of_a_column(tmp_path):
    source = ParquetSource(repeated_text(tmp_path / "a", 23_000))
    numbers = [batch["n"].to_pylist() for batch in source.to_batches(1_000_000)]
    assert len(numbers) == 3
    assert [number for some in numbers for number in some] == list(range(23_000))


def test_rejects_wait_on_disk_behind_user_code(write, printed):
    write("a.csv", b"a,b\n1,1\n" + (b"x," + b"y" * 2000 + b"\n") * 100_000)
    plain, mapped = printed(f"""
        rows = CSVSource("a.csv") | CastTypes({{"a": int}})
        for each in (rows, rows | MapRows(dict)):
            each.to_parquet("out", rejects=JSONSink("/dev/null"), threads=2)
            print({PEAK})
    """).split()
    assert int(mapped) < int(plain) + 80


def test_rejects_come_back_from_disk_as_they_were():
    rows = CSVSource(b"a,b\n1,1\n" + b"x,y\n1,2,3\n" * 15_000) | CastTypes({"a": int})
    direct, spooled = io.BytesIO(), io.BytesIO()
    rows.count(rejects=JSONSink(direct))
    (rows | MapRows(dict)).count(rejects=JSONSink(spooled))
    assert spooled.getvalue() == direct.getvalue()
    assert direct.getvalue().count(b"\n") == 30_000
