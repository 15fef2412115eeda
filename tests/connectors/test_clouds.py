"""What holds in every cloud, checked by another client."""

import bz2
import gzip
import io
import lzma
import multiprocessing
import pickle
import random

import openpyxl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import tamis
import tamis.frame as pd
from tamis import (
    ArrowSink,
    ArrowSource,
    CSVSink,
    CSVSource,
    ExcelSink,
    FilterRows,
    JSONSink,
    JSONSource,
    MapBatches,
    MultiProcessEngine,
    ParquetSink,
    ParquetSource,
    ParseError,
    Pipe,
    PipeManager,
    PlanError,
    SelectFields,
    SinkError,
    Source,
    TamisError,
    XMLSource,
    col,
)
from tamis.cli import main
from test_docs import ROOT, blocks
from test_kafka_sink import EVERY_TYPE
from test_remote_archives import packed

SMALL = b"id,name\n1,Ann\n2,Bo\n"
ROWS = [{"id": "1", "name": "Ann"}, {"id": "2", "name": "Bo"}]
FAILURES = (TamisError, OSError)
ALIASES = {"s3": "s3a", "gs": "gcs", "az": "abfs"}


class Noise(Source):
    """A megabyte in each batch, which does not compress. `at_end` is called after the last."""

    def __init__(self, megabytes, at_end=lambda: None):
        self._megabytes, self._at_end = megabytes, at_end

    def columns(self):
        return {"n": int, "text": str}

    def read(self, plan):
        rng = random.Random(5)
        for first in range(0, self._megabytes * 1000, 1000):
            texts = [rng.randbytes(500).hex() for _ in range(1000)]
            yield pa.table({"n": range(first, first + 1000), "text": texts})
        self._at_end()


@pytest.fixture(scope="module")
def large():
    """About 50 MB of CSV, with line breaks inside quotes."""
    filler = "x" * 100 + "\n" + "y" * 100
    return b"n,text\n" + "".join(f'{n},"{filler}"\n' for n in range(240_000)).encode()


def parquet_of(table, **options):
    pq.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


class TestReading:
    def test_text_formats(self, folder):
        assert CSVSource(folder.put("a.csv", SMALL)).collect() == ROWS
        assert JSONSource(folder.put("a.json", b'[{"a": 1}]')).collect() == [{"a": 1}]
        xml = folder.put("a.xml", b'<r><row a="1"/><row a="2"/></r>')
        assert XMLSource(xml).collect() == [{"a": "1"}, {"a": "2"}]
        assert JSONSource(folder.put("empty.jsonl", b"")).collect() == []

    @pytest.mark.parametrize("packer", [gzip, bz2, lzma])
    def test_compressed_objects(self, folder, packer):
        assert tamis.scan(folder.put("unnamed", packer.compress(SMALL))).collect() == ROWS

    @pytest.mark.parametrize("threads", [1, 4])
    def test_a_large_object_in_ranges(self, folder, large, threads):
        found = CSVSource(folder.put("large.csv", large)).to_arrow(threads=threads)
        assert found["n"].to_pylist() == list(map(str, range(240_000)))
        assert len(found["text"].unique()) == 1

    def test_parquet_with_pruning(self, folder):
        table = Noise(12).to_arrow()
        source = ParquetSource(folder.put("a.parquet", parquet_of(table, row_group_size=1000)))
        assert source.to_arrow() == table
        some = source | FilterRows(col("n") >= 11_998) | SelectFields(["n"])
        assert some.collect() == [{"n": 11_998}, {"n": 11_999}]

    def test_globs(self, folder):
        for name in ("b.csv", "a.csv", "a.txt", "2024/c.csv", "2024/01/d.csv", "2024/"):
            folder.put(name, b"" if name.endswith("/") else f"name\n{name}\n".encode())

        def matched(pattern):
            rows = CSVSource(folder.url(pattern), source_column="file").collect()
            assert [row["file"] for row in rows] == [folder.url(row["name"]) for row in rows]
            return [row["name"] for row in rows]

        assert matched("*.csv") == ["a.csv", "b.csv"]
        assert matched("[ac].*") == ["a.csv", "a.txt"]
        assert matched("?.txt") == ["a.txt"]
        assert matched("20*/*") == ["2024/c.csv"]
        assert matched("**/*.csv") == ["2024/01/d.csv", "2024/c.csv", "a.csv", "b.csv"]

    def test_a_folder_marker(self, folder):
        folder.put("t/old/", b"")
        folder.put("t/a.parquet", parquet_of(pa.Table.from_pylist(ROWS)))
        assert ParquetSource(folder.url("t/*")).collect() == ROWS
        assert pd.read_parquet(folder.url("t"))["name"].tolist() == ["Ann", "Bo"]

    @pytest.mark.parametrize("name", ["a b+c.csv", "50%25é#1.csv", "k=v&[1].csv", "what?.csv"])
    def test_odd_keys(self, folder, name):
        assert CSVSource(folder.put(name, SMALL)).collect() == ROWS
        assert CSVSource(folder.url("*")).collect() == ROWS
        CSVSource(SMALL).to_csv(folder.url(f"new {name}"))
        assert folder.get(f"new {name}") == SMALL

    def test_what_is_absent(self, folder):
        no_bucket = f"{folder.server.scheme}://no-such-bucket/a.csv"
        for url in (folder.url("absent.csv"), folder.url("*.csv"), no_bucket):
            with pytest.raises(FileNotFoundError) as caught:
                CSVSource(url).collect()
            assert url in str(caught.value)

    def test_an_error_names_the_object_and_line(self, folder):
        url = folder.put("bad.csv", SMALL + b"3,Cy,extra\n")
        with pytest.raises(ParseError) as caught:
            CSVSource(url).collect()
        assert (caught.value.file, caught.value.line) == (url, 4)

    def test_a_source_sees_a_new_version(self, folder):
        source = JSONSource(folder.put("a.jsonl", b'{"a": 1}\n'))
        assert list(source) == [{"a": 1}]
        folder.put("a.jsonl", b'{"b": 2}\n')
        assert list(source) == [{"b": 2}]

    def test_an_object_replaced_during_a_read(self, folder, large):
        batches = CSVSource(folder.put("a.csv", large)).to_batches(threads=1)
        batches.read_next_batch()
        folder.put("a.csv", large.replace(b"y", b"z"))
        with pytest.raises(FAILURES, match=r"a\.csv.*(changed|replaced)"):
            batches.read_all()

    def test_frames(self, folder):
        url = folder.put("a.csv", SMALL)
        frame = pd.read_csv(url, storage_options=folder.server.storage_options)
        frame[frame["id"] > 1].to_parquet(folder.url("b.parquet"))
        assert pq.read_table(io.BytesIO(folder.get("b.parquet")))["name"].to_pylist() == ["Bo"]
        assert pd.read_parquet(folder.url("*.parquet"))["id"].sum() == 2
        with pytest.raises(FileExistsError):
            frame.write_parquet(folder.url("b.parquet"))

    @pytest.mark.parametrize("kind", ["zip", "tgz"])
    def test_a_folder_and_an_archive(self, folder, kind):
        members = {"k=1/a.csv": b"n\n1\n", "k=2/b.csv": b"n\n2\n"}
        for name, content in members.items():
            folder.put(f"t/{name}", content)
        archive = folder.put(f"t.{kind}", packed(kind, members))
        for url in (folder.url("t"), folder.url("t/"), archive):
            assert tamis.scan(url).collect() == [{"n": "1", "k": 1}, {"n": "2", "k": 2}]
        member = f"{archive}#k=2/b.csv"
        assert CSVSource(member, source_column="file").collect() == [{"n": "2", "file": member}]

    def test_the_parts_of_a_split(self, folder):
        content = b"n\n" + b"".join(b"%099d\n" % n for n in range(100_000))
        source = CSVSource(folder.put("a.csv", content))
        parts = [pickle.loads(pickle.dumps(part)).to_arrow() for part in source.split(2)]
        assert (len(parts), pa.concat_tables(parts)) == (2, CSVSource(content).to_arrow())

    @pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
    def test_a_forked_child(self, folder):
        source = CSVSource(folder.put("a.csv", SMALL))
        assert source.collect() == pickle.loads(pickle.dumps(source)).collect() == ROWS
        child = multiprocessing.get_context("fork").Process(
            target=source.to_csv, args=[folder.url("copy.csv")], daemon=True
        )
        child.start()
        child.join(30)
        assert (child.exitcode, folder.get("copy.csv")) == (0, SMALL)
        assert source.collect() == ROWS


class TestWriting:
    def test_every_type_there_and_back(self, folder):
        for name, sink, read in (
            ("a.parquet", ParquetSink, pq.read_table),
            ("a.arrow", ArrowSink, lambda file: pa.ipc.open_file(file).read_all()),
        ):
            ArrowSource(EVERY_TYPE).write(sink(folder.url(name)))
            assert read(io.BytesIO(folder.get(name))).to_pylist() == EVERY_TYPE.to_pylist()
            assert tamis.scan(folder.url(name)).to_arrow() == EVERY_TYPE

    def test_other_formats(self, folder):
        CSVSource(SMALL).to_csv(folder.url("a.csv.gz"))
        assert gzip.decompress(folder.get("a.csv.gz")) == SMALL
        CSVSource(SMALL).write(ExcelSink(folder.url("a.xlsx")))
        assert openpyxl.load_workbook(io.BytesIO(folder.get("a.xlsx"))).active["B3"].value == "Bo"
        assert tamis.scan(folder.url("a.xlsx")).collect() == ROWS

    def test_rejects_and_an_empty_object(self, folder):
        CSVSource(SMALL).to_json(folder.url("a.jsonl"), rejects=JSONSink(folder.url("bad.jsonl")))
        assert (folder.get("a.jsonl").count(b"\n"), folder.get("bad.jsonl")) == (2, b"")

    def test_a_large_object_appears_only_when_it_is_whole(self, folder):
        seen = []
        Noise(60, lambda: seen.append((folder.names(), folder.uploads()))).to_csv(folder.url("a"))
        assert seen[-1] == ([], ["a"])
        assert pyarrow.csv.read_csv(io.BytesIO(folder.get("a"))) == Noise(60).to_arrow()
        assert folder.uploads() == []

    @pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
    @pytest.mark.parametrize("megabytes", [1, 60])
    def test_a_failed_run_leaves_nothing(self, folder, megabytes, failure):
        def fail():
            raise failure

        with pytest.raises((TamisError, KeyboardInterrupt)):
            Noise(megabytes, fail).to_csv(folder.put("a.csv", SMALL))
        assert (folder.names(), folder.get("a.csv")) == (["a.csv"], SMALL)
        # Azure has no request that discards parts.
        assert folder.server.scheme == "az" or folder.uploads() == []

    def test_a_run_that_starts_over_leaves_one_upload(self, folder):
        lines = b'{"a": "%b"}\n' % (b"x" * 1000) * 40_000 + b'{"late": 1}\n'
        JSONSource(lines).to_csv(folder.url("a.csv"))
        written = folder.get("a.csv")
        assert (written[:7], written.count(b"\n"), folder.uploads()) == (b"a,late\n", 40_002, [])

    def test_an_object_may_replace_its_input(self, folder, large):
        url = folder.put("a.csv", large)
        (CSVSource(url) | MapBatches(lambda batch: batch)).to_csv(url)
        assert folder.get("a.csv") == large

    def test_a_missing_bucket(self, folder):
        with pytest.raises(FAILURES, match="no-such-bucket"):
            CSVSource(SMALL).to_csv(f"{folder.server.scheme}://no-such-bucket/a.csv")


class TestGuards:
    @pytest.mark.parametrize("name", ["a.csv", "*.csv"])
    @pytest.mark.parametrize("is_alias", [False, True])
    def test_rejects_do_not_replace_an_input(self, folder, name, is_alias):
        scheme = folder.server.scheme
        spelt = ALIASES[scheme] if is_alias else scheme
        rejects = CSVSink(folder.put("a.csv", SMALL).replace(scheme, spelt, 1))
        with pytest.raises(PlanError, match="is an input"):
            CSVSource(folder.url(name)).count(rejects=rejects)
        assert folder.get("a.csv") == SMALL

    def test_an_output_among_several_inputs(self, folder):
        folder.put("a.csv", SMALL)
        source = CSVSource(folder.url("*.csv"))
        CSVSource(SMALL).to_csv(folder.url("all.csv"))
        with pytest.raises(PlanError, match="one of the inputs"):
            source.to_csv(folder.url("all.csv"))
        assert folder.get("all.csv") == SMALL

    def test_an_empty_output_over_its_input(self, folder):
        url = folder.put("a.csv", SMALL)
        with pytest.raises(SinkError, match="no rows"):
            (CSVSource(url) | FilterRows(col("id") == "3")).to_csv(url)
        assert folder.get("a.csv") == SMALL

    def test_a_workbook_with_other_sheets(self, folder):
        url = folder.url("a.xlsx")
        CSVSource(SMALL).write(ExcelSink(url, sheet="Old"))
        with pytest.raises(SinkError, match="Old"):
            CSVSource(SMALL).write(ExcelSink(url, sheet="New"))
        assert openpyxl.load_workbook(io.BytesIO(folder.get("a.xlsx"))).sheetnames == ["Old"]


def test_an_output_that_the_next_run_would_read_is_refused(folder):
    folder.put("in/a.csv", SMALL)
    for rows in (CSVSource(folder.url("in/*.csv")), pd.read_csv(folder.url("in/"))):
        with pytest.raises(PlanError, match="the next run would read the output"):
            rows.write(CSVSink(folder.url("in/all.csv")))
        rows.write(CSVSink(folder.url("all.csv")))
    assert folder.names() == ["all.csv", "in/a.csv"]


def test_the_command_line(folder, capsys):
    source, target = folder.put("a.csv", SMALL), folder.url("b.csv")
    options = ",".join(f"{name}={value}" for name, value in folder.server.storage_options.items())
    assert main(["convert", source, target, "--storage-options", options]) == 0
    assert folder.get("b.csv") == SMALL
    capsys.readouterr()
    assert main(["sql", f"SELECT max(id) AS n FROM '{target}'"]) == 0
    assert capsys.readouterr().out == "n\n2\n"


def test_a_manager_keeps_its_parts_in_the_store(folder):
    options = {"storage_options": folder.server.storage_options}
    for name in ("in/a.csv", "in/b.csv"):
        folder.put(name, SMALL)
    source = CSVSource(folder.url("in/*.csv"), **options)
    pipe = Pipe(source, CSVSink(folder.url("out.csv"), **options))
    engine = MultiProcessEngine(storage=folder.url("parts"), **options)
    manager = PipeManager.parallelize_pipe(pipe, 2, engine)
    manager.run()
    assert len(manager.worker_reports) == 2
    assert CSVSource(folder.get("out.csv")).collect() == ROWS * 2
    assert folder.names() == ["in/a.csv", "in/b.csv", "out.csv"]


def test_the_manual(folder):
    folder.put("exports/1.csv.gz", gzip.compress(SMALL))
    shop, namespace = f"{folder.server.scheme}://shop/", {"CSVSource": CSVSource}
    examples = (code for _, code, _ in blocks(ROOT / "docs/storage.md"))
    exec(next(code for code in examples if shop in code).replace(shop, folder.url("")), namespace)
    assert pq.read_table(io.BytesIO(folder.get("orders.parquet"))).to_pylist() == ROWS


def test_an_unknown_option(folder):
    options = {**folder.server.storage_options, "endpoint_ulr": "x"}
    with pytest.raises(PlanError, match="endpoint_ulr"):
        CSVSource(folder.put("a.csv", SMALL), storage_options=options).collect()
