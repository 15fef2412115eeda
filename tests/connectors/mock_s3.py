"""A store on loopback that does what MinIO will not, and stands in for AWS's credential servers."""

import hashlib
import json
import os
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

KEYS = {"access_key_id": "option-id", "secret_access_key": "option-secret"}
NEVER = "2999-01-01T00:00:00Z"


def _tag(content):
    return f'"{hashlib.md5(content).hexdigest()}"'


def _role(name):
    return {"AccessKeyId": name, "SecretAccessKey": "s", "Token": "t", "Expiration": NEVER}


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        store, url = self.server, urlsplit(self.path)
        self.query = dict(parse_qsl(url.query, keep_blank_values=True))
        if (answer := store.intercept(self)) is not None:
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            return self.answer(*answer)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        bucket, _, key = unquote(url.path)[1:].partition("/")
        if bucket in ("latest", "container", "sts"):
            store.asked_for_keys.append(bucket)
            return self.answer(200, {}, self.credentials(bucket, key).encode())
        if bucket != "shop":
            return self.answer(404)
        signed = re.search(r"Credential=([^/]*)/\d+/([^/]*)/", self.headers["Authorization"] or "")
        store.signers.add(signed and signed[1])
        store.regions.add(signed and signed[2])
        if not key:
            return self.answer(200, {}, self.listing().encode())
        return self.read(key) if self.command in ("GET", "HEAD") else self.write(key, body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def credentials(self, service, path):
        if service == "sts":
            keys = _role("assumed-id")
            keys["SessionToken"] = keys.pop("Token")
            fields = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
            result = f"<AssumeRoleResult><Credentials>{fields}</Credentials></AssumeRoleResult>"
            return f"<AssumeRoleResponse>{result}</AssumeRoleResponse>"
        if service == "container":
            return json.dumps(_role("container-id"))
        return json.dumps(_role("instance-id")) if path.endswith("/role") else "role"

    def listing(self):
        """Two entries to a page."""
        store, prefix, entries = self.server, self.query.get("prefix", ""), {}
        for key, content in sorted(store.objects.items()):
            name, slash, _ = key.removeprefix(prefix).partition("/")
            if not key.startswith(prefix):
                continue
            if slash and "delimiter" in self.query:
                folder = escape(prefix + name + slash)
                entries[folder] = f"<CommonPrefixes><Prefix>{folder}</Prefix></CommonPrefixes>"
            else:
                entries[key] = (
                    f"<Contents><Key>{escape(key, {chr(1): '&#x1;'})}</Key>"
                    f"<Size>{len(content)}</Size><ETag>{_tag(content)}</ETag>"
                    "<LastModified>2024-01-01T00:00:00.5Z</LastModified></Contents>"
                )
        start = int(self.query.get("continuation-token", 0))
        page = "".join(list(entries.values())[start : start + 2])
        if start + 2 < len(entries):
            page += "<IsTruncated>true</IsTruncated>"
            page += f"<NextContinuationToken>{start + 2}</NextContinuationToken>"
        return f"<ListBucketResult><Prefix>{escape(prefix)}</Prefix>{page}</ListBucketResult>"

    def read(self, key):
        """It takes no notice of If-Match."""
        if (content := self.server.objects.get(key)) is None:
            return self.answer(404)
        headers = {"ETag": _tag(content)}
        if not (wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")):
            return self.answer(200, headers, content)
        headers["Content-Range"] = f"bytes {wanted[1]}-{wanted[2]}/{len(content)}"
        return self.answer(206, headers, content[int(wanted[1]) : int(wanted[2]) + 1])

    def write(self, key, body):
        store, result = self.server, ""
        if "uploads" in self.query:
            store.uploads[key], result = {}, "<UploadId>1</UploadId>"
        elif "partNumber" in self.query:
            store.uploads.get(key, {})[int(self.query["partNumber"])] = body
        elif self.command == "DELETE":
            del store.uploads[key]
        elif self.command == "POST":
            parts = [part for _, part in sorted(store.uploads.pop(key).items())]
            store.part_sizes = list(map(len, parts))
            store.objects[key], result = b"".join(parts), "<ETag>1</ETag>"
        else:
            store.objects[key] = body
        return self.answer(200, {"ETag": '"1"'}, f"<Result>{result}</Result>".encode())

    def answer(self, status, headers=(), body=b""):
        with suppress(OSError):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **dict(headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass


@contextmanager
def running(monkeypatch, home):
    """Serves the bucket `shop`, with every address that a client could ask set to it.

    `intercept` sees each request before its body is read, and may give a status, headers and a
    body in place of the usual answer.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as store:
        store.url = f"http://127.0.0.1:{store.server_port}"
        store.objects, store.uploads, store.intercept = {}, {}, lambda request: None
        store.signers, store.regions, store.asked_for_keys = set(), set(), []
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in {
            "HOME": str(home),
            "AWS_ENDPOINT_URL": store.url,
            "AWS_PROXY_URL": store.url,
            "AWS_ENDPOINT_URL_STS": f"{store.url}/sts",
            "AWS_METADATA_ENDPOINT": store.url,
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": store.url,
            "AWS_EC2_METADATA_DISABLED": "true",
        }.items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=store.serve_forever, args=[0.01], daemon=True).start()
        yield store
        store.shutdown()
