"""Listings, retries and uploads, on a mock of the stores that differ from MinIO."""

import multiprocessing
import signal
import subprocess
import sys
import threading
import time

import mock_s3
import pytest
import tamis.frame as pd
from mock_s3 import KEYS
from tamis import CSVSource, ParquetSource, ParseError, PlanError, SinkError

SMALL = b"id\n1\n"
MIB = 1 << 20
LARGE = b"text\n" + (b"x" * 1023 + b"\n") * (17 << 10)


@pytest.fixture
def store(monkeypatch, tmp_path):
    with mock_s3.running(monkeypatch, tmp_path) as store:
        for name, value in KEYS.items():
            monkeypatch.setenv(f"AWS_{name.upper()}", value)
        yield store


def matched(pattern):
    source = CSVSource(f"s3://shop/{pattern}", source_column="file")
    return [row["file"].removeprefix("s3://shop/") for row in source]


class TestListing:
    @pytest.mark.parametrize("odd", ["t//x.log", "t/./x.log", "t/../x.log", "t/x\x01.log", "/x"])
    def test_an_odd_key_that_does_not_match(self, store, odd):
        store.objects |= dict.fromkeys([odd, "t/ a&b.csv", "t/c.csv", "t/u/d.csv"], SMALL)
        assert matched("t/*.csv") == ["t/ a&b.csv", "t/c.csv"]
        assert matched("**/*.csv") == ["t/ a&b.csv", "t/c.csv", "t/u/d.csv"]

    @pytest.mark.parametrize("odd", ["t//a.csv", "/a.csv"])
    def test_an_odd_key_that_matches_is_named(self, store, odd):
        store.objects |= dict.fromkeys([odd, "a.csv", "t/a.csv"], SMALL)
        with pytest.raises(PlanError, match=f'"{odd}"'):
            matched("**/*.csv")

    @pytest.mark.parametrize("marker", ["t/", "t/old/", "t/old", "t/old_$folder$"])
    def test_a_folder_marker_is_no_object(self, store, tmp_path, marker):
        CSVSource(SMALL).to_parquet(tmp_path / "a")
        content = (tmp_path / "a").read_bytes()
        store.objects |= {marker: b"", "t/a": content, "t/old.1": content, "t/old/b": content}
        assert ParquetSource("s3://shop/t/*").count() == 2
        assert ParquetSource("s3://shop/t/**").count() == 3

    @pytest.mark.parametrize("end", ["<IsTruncated>true</IsTruncated></ListBucketResult>", ""])
    def test_an_incomplete_listing(self, store, end):
        store.objects["a.csv"] = SMALL
        entry = "<Key>a.csv</Key><Size>5</Size><LastModified>2024-01-01T00:00:00Z</LastModified>"
        page = f"<ListBucketResult><Contents>{entry}</Contents>{end}".encode()
        store.intercept = lambda request: (200, {}, page) if request.query else None
        with pytest.raises(OSError, match="list"):
            matched("*.csv")


class TestReading:
    def test_no_variable_outranks_the_bucket_in_the_url(self, store, monkeypatch):
        store.objects["a.csv"] = SMALL
        monkeypatch.setenv("AWS_BUCKET_NAME", "another")
        assert matched("a.csv") == ["a.csv"]

    @pytest.mark.parametrize("name", ["a.csv", "*.csv"])
    def test_an_object_replaced_in_a_store_that_ignores_if_match(self, store, name):
        def replace(request):
            if not request.headers.get("Range", "bytes=0-").startswith("bytes=0-"):
                store.objects["a.csv"] = changed

        store.objects["a.csv"], changed = LARGE, LARGE.replace(b"x", b"y")
        store.intercept = replace
        with pytest.raises(ParseError, match=r"a\.csv.*replaced"):
            CSVSource(f"s3://shop/{name}").to_arrow()


class TestFrames:
    """A frame keeps the objects that it first saw."""

    CONTENT = LARGE[: 5 + 700 * 1024]

    def test_a_replaced_object(self, store):
        store.objects["a.csv"] = self.CONTENT
        frame = pd.read_csv("s3://shop/a.csv")
        store.objects["a.csv"] = self.CONTENT.replace(b"xx", b"yy")
        with pytest.raises(ParseError, match="replaced"):
            frame.text.tolist()

    def test_a_failure_is_not_kept(self, store):
        store.objects |= dict.fromkeys(["a.jsonl", "b.jsonl"], b'{"a": 1}\n')
        store.intercept = lambda request: (403,) if "b.jsonl" in request.path else None
        frame = pd.read_json("s3://shop/*.jsonl", lines=True)
        with pytest.raises(PermissionError):
            frame.collect()
        store.intercept = lambda request: None
        assert len(frame.collect()) == 2

    @pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
    def test_a_forked_child(self, store):
        store.objects["a.csv"] = self.CONTENT
        frame = pd.read_csv("s3://shop/a.csv")
        child = multiprocessing.get_context("fork").Process(
            target=frame.write_csv, args=["s3://shop/copy.csv"], daemon=True
        )
        child.start()
        child.join(60)
        assert (child.exitcode, store.objects["copy.csv"] == self.CONTENT) == (0, True)


class TestRetries:
    def test_throttling_that_lasts_seven_requests(self, store):
        store.objects["a.csv"], answers = SMALL, iter([(503,), (429,), (500,)] * 2 + [(503,)])
        store.intercept = lambda request: next(answers, None)
        assert matched("a.csv") == ["a.csv"]

    def test_a_wait_that_is_too_long_is_not_begun(self, store):
        requests = []
        store.intercept = lambda request: requests.append(1) or (503, {"Retry-After": 3600})
        with pytest.raises(OSError, match=r"a\.csv.*503.*3600 s"):
            matched("a.csv")
        assert len(requests) == 1

    def test_each_request_of_an_upload_is_retried(self, store):
        seen = set()

        def refuse_once(request):
            is_new = request.path not in seen
            seen.add(request.path)
            return (503, {"Retry-After": 0}) if is_new else None

        store.intercept = refuse_once
        CSVSource(LARGE).to_csv("s3://shop/a.csv")
        assert (store.objects["a.csv"] == LARGE, len(seen)) == (True, 5)


class TestUploads:
    @pytest.mark.parametrize(
        ("options", "sizes"), [({}, [8, 8, 1]), ({"part_size": 5 * MIB}, [5, 5, 5, 2])]
    )
    def test_parts_are_equal(self, store, options, sizes):
        CSVSource(LARGE).to_csv("s3://shop/a.csv", storage_options=options)
        assert store.part_sizes[:-1] == [size * MIB for size in sizes[:-1]]
        assert store.objects["a.csv"] == LARGE

    @pytest.mark.parametrize("size", [MIB, "large", 6 << 30])
    def test_a_part_size_that_no_store_takes(self, store, size):
        with pytest.raises(PlanError, match="5 MiB to 5 GiB"):
            CSVSource(SMALL).to_csv("s3://shop/a.csv", storage_options={"part_size": size})

    def test_a_part_may_take_longer_than_a_silence(self, store):
        parts = []

        def dawdle(request):
            if "partNumber" in request.query:
                parts.append(request.query["partNumber"])
                time.sleep(3)

        store.intercept = dawdle
        CSVSource(LARGE).to_csv("s3://shop/a.csv", storage_options={"read_timeout": "2s"})
        assert (store.objects["a.csv"] == LARGE, sorted(parts)) == (True, ["1", "2", "3"])

    @pytest.mark.parametrize("step", ["partNumber=2", "a.csv?uploadId"])
    def test_a_refused_step_aborts_the_upload(self, store, step):
        def refuse(request):
            return (400,) if step in request.path and request.command != "DELETE" else None

        store.intercept = refuse
        with pytest.raises(SinkError, match=r"a\.csv.*400"):
            CSVSource(LARGE).to_csv("s3://shop/a.csv")
        assert (store.objects, store.uploads) == ({}, {})

    @pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
    @pytest.mark.parametrize("step", ["partNumber", "a.csv?uploadId"])
    def test_a_signal_aborts_the_upload(self, store, write, step, sent):
        reached = threading.Event()

        def put_off(request):
            if step in request.path and request.command != "DELETE":
                reached.set()
                return (503, {"Retry-After": 200})
            return None

        store.intercept = put_off
        code = "import sys, tamis; tamis.CSVSource(sys.argv[1]).to_csv('s3://shop/a.csv')"
        command = [sys.executable, "-c", code, write("a.csv", LARGE)]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as child:
            try:
                assert reached.wait(60)
                child.send_signal(sent)
                assert child.wait(60) != 0
            finally:
                child.kill()
        assert (store.objects, store.uploads) == ({}, {})
