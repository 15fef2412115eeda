"""What is S3's own, against MinIO and checked by boto3."""

import gzip
import io
import os
import socket
import socketserver
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Thread

import clouds
import pyarrow.parquet as pq
import pytest
import tamis
from tamis import (
    CSVSink,
    CSVSource,
    PlanError,
    SinkError,
)
from test_clouds import FAILURES, ROWS, SMALL, Noise, large  # noqa: F401
from test_docs import ROOT, blocks

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def folder(s3, monkeypatch):
    """Every test has an endpoint and keys, so that no request can go anywhere else."""
    clouds.use(monkeypatch, s3.environment)
    return clouds.Folder(s3)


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


class TestServer:
    def test_a_server_that_stops_during_a_read(self, folder, large, s3):  # noqa: F811
        batches = CSVSource(folder.put("a.csv", large)).to_batches(threads=1)
        batches.read_next_batch()
        with s3.restarted_after(), pytest.raises(FAILURES, match=r"a\.csv"):
            s3.stop()
            batches.read_all()

    def test_a_server_that_stops_during_a_write(self, folder, s3):
        url = folder.put("a.csv", SMALL)
        with s3.restarted_after(), pytest.raises((SinkError, OSError), match=r"a\.csv"):
            Noise(30, s3.stop).to_csv(url)
        assert folder.get("a.csv") == SMALL

    def test_a_listing_of_several_pages(self, folder):
        names = ["a.csv", *(f"b{number}.txt" for number in range(1000)), "c.csv"]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda name: folder.put(name, SMALL), names))
        assert CSVSource(folder.url("*.csv")).collect() == ROWS * 2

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


class TestGuards:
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
        if language == "py" and "s3://" in code:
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
