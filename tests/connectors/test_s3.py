"""S3, against MinIO and checked by boto3."""

import bz2
import gzip
import io
import lzma
import multiprocessing
import os
import pickle
import random
import socket
import socketserver
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Thread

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
    ParquetSink,
    ParquetSource,
    ParseError,
    PlanError,
    SelectFields,
    SinkError,
    Source,
    TamisError,
    XMLSource,
    col,
)
from test_docs import ROOT, blocks
from test_kafka_sink import EVERY_TYPE

SMALL = b"id,name\n1,Ann\n2,Bo\n"
ROWS = [{"id": "1", "name": "Ann"}, {"id": "2", "name": "Bo"}]
FAILURES = (TamisError, OSError)


class Folder:
    """A new prefix in the bucket, seen through boto3."""

    def __init__(self, server):
        self.client, self.bucket = server.client(), server.bucket
        self.prefix = f"{uuid.uuid4().hex}/"

    def url(self, name):
        return f"s3://{self.bucket}/{self.prefix}{name}"

    def put(self, name, content):
        self.client.put_object(Bucket=self.bucket, Key=self.prefix + name, Body=content)
        return self.url(name)

    def get(self, name):
        return self.client.get_object(Bucket=self.bucket, Key=self.prefix + name)["Body"].read()

    def names(self):
        found = self.client.list_objects_v2(Bucket=self.bucket, Prefix=self.prefix)
        return [each["Key"].removeprefix(self.prefix) for each in found.get("Contents", ())]

    def uploads(self):
        found = self.client.list_multipart_uploads(Bucket=self.bucket).get("Uploads", ())
        return [each["Key"] for each in found if each["Key"].startswith(self.prefix)]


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


@pytest.fixture(autouse=True)
def aws_variables(s3, monkeypatch):
    """Every test has an endpoint and keys, so that no request can go anywhere else."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def folder(s3):
    return Folder(s3)


@pytest.fixture(scope="module")
def large():
    """About 50 MB of CSV, with line breaks inside quotes."""
    filler = "x" * 100 + "\n" + "y" * 100
    return b"n,text\n" + "".join(f'{n},"{filler}"\n' for n in range(240_000)).encode()


@contextmanager
def relay(port, change):
    """An endpoint that passes connections on to `port`, with `change` made to what is sent."""

    def pump(source, target, change):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(change(data))
            target.shutdown(socket.SHUT_WR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as store:
                Thread(target=pump, args=[self.request, store, change], daemon=True).start()
                pump(store, self.request, bytes)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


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

    def test_a_listing_of_several_pages(self, folder):
        names = ["a.csv", *(f"b{number}.txt" for number in range(1000)), "c.csv"]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda name: folder.put(name, SMALL), names))
        assert CSVSource(folder.url("*.csv")).collect() == ROWS * 2

    @pytest.mark.parametrize("name", ["a b+c.csv", "50%25é#1.csv", "k=v&[1].csv", "what?.csv"])
    def test_odd_keys(self, folder, name):
        assert CSVSource(folder.put(name, SMALL)).collect() == ROWS
        assert CSVSource(folder.url("*")).collect() == ROWS
        CSVSource(SMALL).to_csv(folder.url(f"new {name}"))
        assert folder.get(f"new {name}") == SMALL

    def test_what_is_absent(self, folder):
        for url in (folder.url("absent.csv"), folder.url("*.csv"), "s3://no-such-bucket/a.csv"):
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

    def test_a_server_that_stops_during_a_read(self, folder, large, s3):
        batches = CSVSource(folder.put("a.csv", large)).to_batches(threads=1)
        batches.read_next_batch()
        with s3.restarted_after(), pytest.raises(FAILURES, match=r"a\.csv"):
            s3.stop()
            batches.read_all()

    def test_frames(self, folder, s3):
        url = folder.put("a.csv", SMALL)
        frame = pd.read_csv(url, storage_options=s3.storage_options)
        frame[frame["id"] > 1].to_parquet(folder.url("b.parquet"))
        assert pq.read_table(io.BytesIO(folder.get("b.parquet")))["name"].to_pylist() == ["Bo"]
        assert pd.read_parquet(folder.url("*.parquet"))["id"].sum() == 2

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
        assert seen[-1] == ([], [f"{folder.prefix}a"])
        assert pyarrow.csv.read_csv(io.BytesIO(folder.get("a"))) == Noise(60).to_arrow()
        assert folder.uploads() == []

    @pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
    @pytest.mark.parametrize("megabytes", [1, 60])
    def test_a_failed_run_leaves_nothing(self, folder, megabytes, failure):
        def fail():
            raise failure

        with pytest.raises((TamisError, KeyboardInterrupt)):
            Noise(megabytes, fail).to_csv(folder.put("a.csv", SMALL))
        assert (folder.names(), folder.get("a.csv"), folder.uploads()) == (["a.csv"], SMALL, [])

    def test_a_run_that_starts_over_leaves_one_upload(self, folder):
        lines = b'{"a": "%b"}\n' % (b"x" * 1000) * 40_000 + b'{"late": 1}\n'
        JSONSource(lines).to_csv(folder.url("a.csv"))
        written = folder.get("a.csv")
        assert (written[:7], written.count(b"\n"), folder.uploads()) == (b"a,late\n", 40_002, [])

    def test_a_server_that_stops_during_a_write(self, folder, s3):
        url = folder.put("a.csv", SMALL)
        with s3.restarted_after(), pytest.raises((SinkError, OSError), match=r"a\.csv"):
            Noise(30, s3.stop).to_csv(url)
        assert folder.get("a.csv") == SMALL

    def test_an_object_may_replace_its_input(self, folder, large):
        url = folder.put("a.csv", large)
        (CSVSource(url) | MapBatches(lambda batch: batch)).to_csv(url)
        assert folder.get("a.csv") == large

    @pytest.mark.parametrize("unsigned", [False, True])
    @pytest.mark.parametrize("rows", [1, 10_000])
    def test_the_store_notices_a_damaged_upload(self, folder, s3, rows, unsigned):
        content = b"text\n" + (b"~" * 1000 + b"\n") * rows
        with relay(s3.port, bytes) as endpoint:
            options = {"endpoint_url": endpoint, "unsigned_payload": unsigned}
            CSVSource(content).to_csv(folder.url("whole.csv"), storage_options=options)
        with relay(s3.port, lambda sent: sent.replace(b"~~~", b"~!~")) as endpoint:
            options["endpoint_url"] = endpoint
            with pytest.raises(SinkError, match="Mismatch"):
                CSVSource(content).to_csv(folder.url("damaged.csv"), storage_options=options)
        assert (folder.names(), folder.uploads()) == (["whole.csv"], [])
        assert folder.get("whole.csv") == content

    def test_a_missing_bucket(self):
        with pytest.raises(FAILURES, match="no-such-bucket"):
            CSVSource(SMALL).to_csv("s3://no-such-bucket/a.csv")


class TestGuards:
    @pytest.mark.parametrize("name", ["a.csv", "*.csv"])
    @pytest.mark.parametrize("scheme", ["s3:", "s3a:"])
    def test_rejects_do_not_replace_an_input(self, folder, name, scheme):
        rejects = CSVSink(folder.put("a.csv", SMALL).replace("s3:", scheme))
        with pytest.raises(PlanError, match="is an input"):
            CSVSource(folder.url(name)).count(rejects=rejects)
        assert folder.get("a.csv") == SMALL

    def test_nor_one_that_is_read_through_a_signed_link(self, folder):
        rejects = CSVSink(folder.put("a b.csv", SMALL))
        key = {"Bucket": folder.bucket, "Key": f"{folder.prefix}a b.csv"}
        link = folder.client.generate_presigned_url("get_object", key)
        with pytest.raises(PlanError, match="is an input"):
            CSVSource(link).count(rejects=rejects)

    def test_the_same_key_at_another_endpoint_is_another_object(self, folder, s3):
        url = folder.put("a.csv", SMALL)
        with relay(s3.port, bytes) as endpoint:
            rejects = CSVSink(url, storage_options={"endpoint_url": endpoint})
            assert CSVSource(url).count(rejects=rejects) == 2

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


SPELLINGS = {
    "own": ("endpoint_url", "region", "access_key_id", "secret_access_key"),
    "boto": ("endpoint_url", "region_name", "aws_access_key_id", "aws_secret_access_key"),
    "fsspec": ("endpoint_url", "region_name", "key", "secret"),
    "polars": ("aws_endpoint_url", "aws_region", "aws_access_key_id", "aws_secret_access_key"),
    "deltalake": ("AWS_ENDPOINT_URL", "AWS_REGION", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
}


class TestSettings:
    @pytest.fixture
    def wrong_variables(self, s3, monkeypatch):
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"{s3.endpoint}/wrong")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "wrong")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
        monkeypatch.setenv("AWS_SESSION_TOKEN", "wrong")

    @pytest.mark.parametrize("spelling", SPELLINGS)
    def test_options_outrank_variables(self, folder, s3, wrong_variables, spelling):
        options = dict(zip(SPELLINGS[spelling], s3.storage_options.values(), strict=True))
        CSVSource(SMALL).write(CSVSink(folder.url("a.csv"), storage_options=options))
        assert tamis.scan(folder.url("a.csv"), storage_options=options).collect() == ROWS

    def test_fsspecs_nested_options(self, folder, s3, wrong_variables):
        nested = {"endpoint_url": s3.endpoint, "region_name": s3.region}
        options = {"key": s3.user, "secret": s3.password, "anon": False, "client_kwargs": nested}
        assert CSVSource(folder.put("a.csv", SMALL), storage_options=options).collect() == ROWS

    def test_a_changed_variable_is_noticed(self, folder, monkeypatch):
        url = folder.put("a.csv", SMALL)
        assert CSVSource(url).collect() == ROWS
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
        with pytest.raises(PermissionError, match=r"a\.csv"):
            CSVSource(url).collect()

    def test_an_unknown_option(self, folder, s3):
        options = {**s3.storage_options, "endpoint_ulr": "x"}
        with pytest.raises(PlanError, match="endpoint_ulr"):
            CSVSource(folder.put("a.csv", SMALL), storage_options=options).collect()

    def test_no_secret_is_shown(self, folder, s3):
        url, secret = folder.put("a.csv", SMALL), "hush" + "hush"
        source = CSVSource(url, storage_options=s3.storage_options)
        shown = [
            repr(source),
            source.explain(),
            repr(CSVSink(url, storage_options=s3.storage_options)),
        ]
        for wrong in (
            {"secret_access_key": secret},
            {"session_token": secret},
            {"session_token": f"{secret}\n"},
            {"secret_acess_key": secret},
            {"endpoint_url": s3.endpoint.replace("//", f"//ann:{secret}@"), "access_key_id": "x"},
        ):
            options = {**s3.storage_options, **wrong}
            with pytest.raises(FAILURES) as reading:
                CSVSource(url, storage_options=options).collect()
            with pytest.raises(FAILURES) as writing:
                source.write(CSVSink(url, storage_options=options))
            for caught in (reading, writing):
                assert "internal" not in str(caught.value)
                shown += traceback.format_exception(caught.value)
        assert [text for text in shown if secret in text or s3.password in text] == []

    def test_a_presigned_url(self, folder):
        folder.put("a b.csv", SMALL)
        key = {"Bucket": folder.bucket, "Key": f"{folder.prefix}a b.csv"}
        url = folder.client.generate_presigned_url("get_object", key)
        source = tamis.scan(url, source_column="file")
        assert [row["name"] for row in source] == ["Ann", "Bo"]
        assert "Signature" not in f"{source!r} {source.explain()} {source.collect()}"


def test_the_manual(folder, s3):
    folder.put("exports/1.csv.gz", gzip.compress(SMALL))
    namespace = {"os": os}
    for language, code, _ in blocks(ROOT / "docs/storage.md"):
        if language == "py":
            code = code.replace("s3://shop/", folder.url(""))
            exec(code.replace("http://localhost:9000", s3.endpoint), namespace)
    assert pq.read_table(io.BytesIO(folder.get("orders.parquet"))).to_pylist() == ROWS
    assert namespace["rows"] == 2


@pytest.mark.parametrize("kind", ["parquet", "csv", "json"])
def test_the_writing_terminals_take_storage_options(folder, s3, kind):
    write = getattr(CSVSource(SMALL), f"to_{kind}")
    write(folder.url(f"a.{kind}"), storage_options={**s3.storage_options})
    assert b"Ann" in folder.get(f"a.{kind}")
    with pytest.raises(FAILURES):
        write(
            folder.url(f"b.{kind}"),
            storage_options={**s3.storage_options, "secret_access_key": "wrong"},
        )


@pytest.mark.parametrize("make", [CSVSource, CSVSink, tamis.scan])
def test_another_scheme_is_refused_without_its_password(make):
    with pytest.raises(tamis.PlanError, match="ftp://") as caught:
        make("ftp://ann:hidden-word@127.0.0.1/a.csv")
    assert "hidden-word" not in str(caught.value)


def test_an_output_that_the_next_run_would_read_is_refused(folder):
    folder.put("in/a.csv", SMALL)
    for rows in (CSVSource(folder.url("in/*.csv")), pd.read_csv(folder.url("in/"))):
        with pytest.raises(PlanError, match="the next run would read the output"):
            rows.write(CSVSink(folder.url("in/all.csv")))
        rows.write(CSVSink(folder.url("all.csv")))
    assert folder.names() == ["all.csv", "in/a.csv"]
