"""http and https URLs, on a server of the test's own."""

import gzip
import io
import os
import re
import shutil
import signal
import ssl
import subprocess
import sys
import threading
import time
import traceback
import zlib
from base64 import b64encode
from contextlib import contextmanager, suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis
import tamis.frame as pd
from tamis import CSVSource, Limit, ParquetSource, SelectFields, SinkError, TamisError

SMALL = b"id\n1\n2\n"
ROWS = [{"id": "1"}, {"id": "2"}]
FAILURES = (TamisError, OSError)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        if site.kind == "chunked":
            self.protocol_version = "HTTP/1.1"
        site.requests.append((self.path, self.headers))
        content = site.files.get(self.path.partition("?")[0], 404)
        content = content() if callable(content) else content
        if isinstance(content, int):
            return self.answer(content, {})
        if isinstance(content, tuple):
            return self.answer(*content)
        if isinstance(content, str):
            return self.answer(302, {"Location": content})
        headers = {"ETag": f'"{zlib.crc32(content[-100:])}"', **site.headers}
        if site.heeds_if_match and self.headers["If-Match"] not in (None, headers["ETag"]):
            return self.answer(412, {})
        wanted = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        if not wanted or site.kind != "ranges":
            return self.answer(200, headers, content)
        size = len(content)
        first = int(wanted[1]) if wanted[1] else max(size - int(wanted[2]), 0)
        last = min(int(wanted[2]), size - 1) if wanted[1] and wanted[2] else size - 1
        if first >= size:
            return self.answer(416, {"Content-Range": f"bytes */{size}"})
        headers["Content-Range"] = f"bytes {first}-{last}/{size}"
        return self.answer(206, headers, content[first : last + 1])

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        if self.server.kind == "chunked":
            headers["Transfer-Encoding"] = "chunked"
            body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
        elif self.server.kind != "no length":
            headers["Content-Length"] = len(body)
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.server.sent += len(body)
        with suppress(OSError):
            self.wfile.write(body[: self.server.cut_at])

    def log_message(self, *_):
        pass


@contextmanager
def serving(kind, tls=None):
    """`files` maps a path to bytes, a status, (status, headers), a redirection or a function."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        if tls:
            site.socket = tls.wrap_socket(site.socket, server_side=True)
        site.kind, site.files, site.headers, site.requests = kind, {"/a.csv": SMALL}, {}, []
        site.sent, site.cut_at, site.heeds_if_match = 0, None, True
        site.url = f"http{'s' * bool(tls)}://127.0.0.1:{site.server_port}"
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield site
        site.shutdown()


@pytest.fixture(params=["ranges", "whole", "no length"])
def site(request):
    with serving(request.param) as site:
        yield site


@pytest.fixture
def ranged():
    with serving("ranges") as site:
        yield site


@pytest.fixture
def lengthless():
    with serving("no length") as site:
        yield site


@pytest.fixture(scope="module")
def large():
    return b"n,text\n" + b"".join(b"%d,%b\n" % (n, b"x" * 1000) for n in range(100_000))


def test_formats(site):
    table = pa.table({"n": range(1000)})
    pq.write_table(table, file := io.BytesIO())
    site.files |= {"/a.parquet": file.getvalue(), "/a.gz": gzip.compress(SMALL), "/empty": b""}
    assert tamis.scan(f"{site.url}/a.csv").collect() == ROWS
    assert tamis.scan(f"{site.url}/a.gz").collect() == ROWS
    assert tamis.scan(f"{site.url}/a.parquet").to_arrow() == table
    assert tamis.JSONSource(f"{site.url}/empty").collect() == []


def test_a_large_file(site, large):
    site.files["/large.csv"] = large
    found = CSVSource(f"{site.url}/large.csv", schema={"n": int}).to_arrow()
    assert found["n"].to_pylist() == list(range(100_000))
    assert site.sent < 2.2 * len(large)


def test_only_what_is_needed_is_fetched(ranged, large):
    table = CSVSource(large).to_arrow()
    pq.write_table(table, file := io.BytesIO(), compression=None, use_dictionary=False)
    ranged.files |= {"/a.csv": large, "/a.parquet": file.getvalue()}
    assert (CSVSource(f"{ranged.url}/a.csv") | Limit(2)).count(threads=1) == 2
    assert ranged.sent < len(large) / 2
    ranged.sent = 0
    numbers = ParquetSource(f"{ranged.url}/a.parquet") | SelectFields(["n"])
    assert numbers.to_arrow() == table.select(["n"])
    assert ranged.sent < len(large) / 5


def test_a_url_is_sent_as_it_was_written(site):
    site.files["/a%20b%2Fc/"] = SMALL
    assert CSVSource(f"{site.url}/a%20b%2Fc/?q=*&x=a%2Bb").collect() == ROWS
    assert {path for path, _ in site.requests} == {"/a%20b%2Fc/?q=*&x=a%2Bb"}


def test_a_redirection(site):
    site.files["/latest"] = "/a.csv"
    assert CSVSource(f"{site.url}/latest").collect() == ROWS


def test_a_body_that_the_server_compressed(site):
    site.files["/a.csv"], site.headers = gzip.compress(SMALL), {"Content-Encoding": "gzip"}
    assert CSVSource(f"{site.url}/a.csv").collect() == ROWS


def test_a_weak_etag(ranged, large):
    ranged.files["/a.csv"], ranged.headers = large, {"ETag": 'W/"1"'}
    assert CSVSource(f"{ranged.url}/a.csv").count() == 100_000
    assert not any("If-Match" in headers for _, headers in ranged.requests)


def test_statuses(site):
    site.files |= {"/private": 403, "/gone": 404}
    with pytest.raises(FileNotFoundError, match="/gone"):
        CSVSource(f"{site.url}/gone").collect()
    with pytest.raises(PermissionError, match="/private"):
        CSVSource(f"{site.url}/private").collect()


def test_a_passing_failure_is_retried(site):
    answers = iter([503, 503])
    site.files["/a.csv"] = lambda: next(answers, SMALL)
    assert CSVSource(f"{site.url}/a.csv").collect() == ROWS


@pytest.mark.parametrize("kind", ["ranges", "whole", "chunked"])
def test_a_body_that_breaks_off_is_never_taken_for_the_whole(kind):
    with serving(kind) as site:
        site.files["/a.csv"], site.cut_at = b"id\n" + b"1\n" * 1000, 103
        with pytest.raises(FAILURES, match=r"a\.csv"):
            assert CSVSource(f"{site.url}/a.csv").count() == 1000


def test_a_file_that_changes_during_a_read(ranged, large):
    versions = iter([large])
    changed = large.replace(b"x", b"y")
    ranged.files["/a.csv"] = lambda: next(versions, changed)
    with pytest.raises(FAILURES, match=r"changed|replaced"):
        CSVSource(f"{ranged.url}/a.csv").count()


OLD, NEW = formatdate(1e9, usegmt=True), formatdate(1.1e9, usegmt=True)
FUTURE = formatdate(4e9, usegmt=True)


@pytest.mark.parametrize(
    ("before", "after"),
    [({}, {}), ({"ETag": None, "Last-Modified": OLD}, {"Last-Modified": NEW})],
    ids=["tag", "date"],
)
def test_a_change_on_a_server_that_ignores_conditions(ranged, large, before, after):
    def content():
        if len(ranged.requests) == 1:
            return large[:2_000_000]
        ranged.headers |= after
        return large[:2_000_000].replace(b"x", b"y")

    ranged.files["/a.csv"], ranged.headers, ranged.heeds_if_match = content, dict(before), False
    with pytest.raises(FAILURES, match="replaced"):
        CSVSource(f"{ranged.url}/a.csv").count()


@pytest.mark.parametrize(
    "headers", [{"ETag": None}, {"ETag": 'W/"1"'}, {"ETag": None, "Last-Modified": FUTURE}]
)
def test_a_file_whose_changes_would_not_show_is_read_in_one_request(ranged, headers):
    def content():
        return b"version\n" + (b"%04d" % len(ranged.requests) * 250 + b"\n") * 6000

    ranged.files["/a.csv"], ranged.headers = content, headers
    versions = CSVSource(f"{ranged.url}/a.csv").to_arrow()["version"]
    assert (len(versions), len(versions.unique())) == (6000, 1)


def test_a_range_that_breaks_off_is_resumed(ranged):
    ranged.files["/a.csv"], ranged.cut_at = b"id\n" + b"".join(b"%d\n" % n for n in range(99)), 103
    assert [int(row["id"]) for row in CSVSource(f"{ranged.url}/a.csv")] == list(range(99))


READERS = {
    "source": lambda url: CSVSource(url).collect(),
    "inferred": lambda url: list(CSVSource(url, infer_types=True)),
    "scan": lambda url: tamis.scan(url).collect(),
    "frame": lambda url: pd.read_csv(url).sort_values("id").id.tolist(),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("kind", ["whole", "no length", "chunked"])
def test_a_link_that_works_once(kind, reader):
    with serving(kind) as site:
        answers = iter([SMALL])
        site.files["/a.csv"] = lambda: next(answers, 410)
        assert len(READERS[reader](f"{site.url}/a.csv")) == 2
        assert len(site.requests) == 1


@pytest.mark.parametrize("make", [CSVSource, tamis.scan])
def test_each_run_asks_anew(site, make):
    source = make(f"{site.url}/a.csv")
    assert source.collect() == ROWS
    site.files["/a.csv"] = b"other\n3\n"
    assert source.collect() == [{"other": "3"}]


def test_a_server_that_refuses_a_range(ranged):
    ranged.files["/a.csv"] = lambda: 400 if ranged.requests[-1][1]["Range"] else SMALL
    assert CSVSource(f"{ranged.url}/a.csv").collect() == ROWS


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after(site, as_date):
    """The server refuses for good a client that comes back early."""
    ready = []

    def content():
        if ready:
            return SMALL if time.time() >= ready[0] else 403
        ready.append(int(time.time()) + 2)
        return 429, {"Retry-After": formatdate(ready[0], usegmt=True) if as_date else 2}

    site.files["/a.csv"] = content
    assert CSVSource(f"{site.url}/a.csv").collect() == ROWS


def arrow_stream():
    table = pa.table({"n": [1, 2]})
    with pa.ipc.new_stream(file := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    return file.getvalue()


class TestWithoutALength:
    """Such a server ends a whole body and a broken one alike, by closing the connection."""

    @pytest.mark.parametrize(
        ("source", "content", "lost"),
        [
            (CSVSource, b"amount\n7\n1250\n", 3),
            (tamis.scan, b"amount\n" + b"7\n" * 500_000 + b"1250\n", 3),
            (CSVSource, "amount\n7\n1250\n".encode("utf-16"), 6),
            (tamis.JSONSource, b"7\n1250\n", 3),
            (tamis.JSONSource, b'{"a": 7}\n{"a": 8}\n{"a": 1250}\n', 4),
            (tamis.ArrowSource, arrow_stream(), 8),
        ],
        ids=["csv", "long csv", "utf-16", "json numbers", "json lines", "arrow"],
    )
    def test_a_cut_that_the_format_would_hide(self, lengthless, source, content, lost):
        lengthless.files["/a"] = content
        assert source(f"{lengthless.url}/a").to_arrow() == source(content).to_arrow()
        lengthless.cut_at = -lost
        with pytest.raises(OSError, match=r"/a.*broken off"):
            source(f"{lengthless.url}/a").to_arrow(rejects=tamis.JSONSink(io.BytesIO()))

    @pytest.mark.parametrize(
        "content",
        [
            b'[{"id": "1"}, {"id": "2"}] ',
            b"<r><o id='1'/><o id='2'/></r>",
            gzip.compress(SMALL[:-1]),
        ],
        ids=["json", "xml", "gzip"],
    )
    def test_a_format_that_shows_a_cut_needs_no_line_end(self, lengthless, content):
        lengthless.files["/a"] = content
        assert tamis.scan(f"{lengthless.url}/a").collect() == ROWS
        lengthless.cut_at = -2
        with pytest.raises(tamis.ParseError):
            tamis.scan(f"{lengthless.url}/a").collect()

    @pytest.mark.parametrize("kind", ["ranges", "whole", "chunked"])
    def test_other_servers_need_no_line_end(self, kind):
        with serving(kind) as site:
            site.files["/a.csv"] = SMALL[:-1]
            assert CSVSource(f"{site.url}/a.csv").collect() == ROWS


@pytest.mark.parametrize("password", ["ab/{}", "{}?x", "a/b@c/{}", "/{}"])
def test_a_password_that_spoils_the_address_is_not_shown(ranged, password):
    secret = "hush" + "hush"
    source = CSVSource(ranged.url.replace("//", f"//ann:{password.format(secret)}@") + "/a.csv")
    with pytest.raises(tamis.PlanError, match="%2F") as caught:
        source.collect()
    assert secret not in "".join([repr(source), *traceback.format_exception(caught.value)])


def test_an_at_sign_in_a_query_shows_none_of_it(ranged):
    url = ranged.url.replace("//", "//ann:word@") + "/a.csv?mail=a@b.example&key=hush"
    source = CSVSource(url, source_column="file")
    assert {row["file"] for row in source} == {f"{ranged.url}/a.csv"}
    assert "hush" not in repr(source)


def test_addresses_that_differ_in_their_query_are_different_files(ranged):
    ranged.files["/a.csv"] = lambda: f"page\n{ranged.requests[-1][0][-1]}\n".encode()
    source = CSVSource([f"{ranged.url}/a.csv?page={page}" for page in (1, 2)])
    assert source.collect() == [{"page": "1"}, {"page": "2"}]


def test_a_login_is_sent_and_never_shown(site):
    secret = "hush" + "hush"
    base = site.url.replace("//", f"//ann:{secret}@")
    site.files |= {"/bad.csv": b"a,b\n1,2\n1,2,3\n", "/refused": 400}
    source = CSVSource(f"{base}/a.csv?token={secret}", source_column="file")
    shown = [repr(source), source.explain(), str(source.collect())]
    login = b64encode(f"ann:{secret}".encode()).decode()
    assert site.requests[-1][1]["Authorization"] == f"Basic {login}"
    for name in ("absent.csv", "bad.csv", "refused"):
        with pytest.raises(FAILURES) as caught:
            tamis.scan(f"{base}/{name}?token={secret}").collect()
        shown += traceback.format_exception(caught.value)
    assert [text for text in shown if secret in text] == []


def test_a_url_cannot_be_written(site):
    with pytest.raises(SinkError, match="can only be read"):
        CSVSource(SMALL).to_csv(f"{site.url}/out.csv")
    assert site.requests == []


def test_ctrl_c_while_a_server_is_silent(ranged):
    released = threading.Event()
    ranged.files["/a.csv"] = lambda: released.wait() and SMALL
    code = "import sys, tamis; tamis.CSVSource(sys.argv[1]).count()"
    command = [sys.executable, "-c", code, f"{ranged.url}/a.csv"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as child:
        while not ranged.requests and child.poll() is None:
            time.sleep(0.01)
        child.send_signal(signal.SIGINT)
        try:
            assert b"KeyboardInterrupt" in child.communicate(timeout=25)[1]
        finally:
            released.set()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_https_checks_the_certificate(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serving("ranges", tls) as site:
        with pytest.raises(FAILURES, match="certificate"):
            CSVSource(f"{site.url}/a.csv").collect()
        code = f"import tamis; print(tamis.CSVSource('{site.url}/a.csv').count())"
        trusting = {**os.environ, "SSL_CERT_FILE": str(certificate)}
        assert subprocess.check_output([sys.executable, "-c", code], env=trusting) == b"2\n"
