"""Stand-ins on loopback for Google Cloud Storage and Azure, and a folder in any cloud's bucket."""

import base64
import datetime
import http.client
import json
import os
import socket
import threading
import uuid
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from servers import HOST, Server, from_npm, installed_program

CLOUDS = ["s3", "google", "azure"]
VARIABLES = ("AWS_", "GOOGLE_", "GCE_", "STORAGE_EMULATOR_", "AZURE_", "AZURITE_", "IDENTITY_")


def use(monkeypatch, variables):
    """This process and its children then have no other variable of any cloud."""
    for name in [name for name in os.environ if name.startswith(VARIABLES)]:
        monkeypatch.delenv(name)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


class _Request(BaseHTTPRequestHandler):
    def serve(self):
        with suppress(OSError):
            length = int(self.headers.get("Content-Length", 0))
            self.body = self.rfile.read(length)
            if len(self.body) < length:
                return
            status, headers, body = self.server.answer(self)
            self.send_response_only(status)
            for name, value in {"content-length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def pass_to(self, port):
        with closing(http.client.HTTPConnection(HOST, port)) as store:
            store.request(self.command, self.path, self.body, dict(self.headers))
            response = store.getresponse()
            headers = {name.lower(): value for name, value in response.getheaders()}
            for name in ("connection", "keep-alive", "transfer-encoding"):
                headers.pop(name, None)
            return response.status, headers, response.read()


class _Front(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def front(answer):
    """The address of a server. `answer(request)` gives a status, headers and a body."""
    with _Front((HOST, 0), _Request) as server:
        server.answer = answer
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}"
        finally:
            server.shutdown()


def token_answer(token):
    """As any of the servers of credentials gives one."""
    fields = {"access_token": token, "expires_in": 3600, "expires_on": "32503680000"}
    return 200, {}, json.dumps(fields).encode()


class Google:
    """Google's XML API is S3's with another login, so this is a bucket of MinIO behind a front.

    The front checks tokens, notes them in `signers`, and is the machine's metadata server too.
    """

    scheme = "gs"
    bucket = "tamis-google"
    token = "ya29.s3cret-token"
    email = "loader@tamis.example"

    def __init__(self, s3):
        self._s3, self.client, self.signers = s3, s3.client, set()
        self._key = rsa.generate_private_key(65537, 2048)

    def __enter__(self):
        everything = [f"arn:aws:s3:::{self.bucket}", f"arn:aws:s3:::{self.bucket}/*"]
        rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": everything}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
        self.client().create_bucket(Bucket=self.bucket)
        self.client().put_bucket_policy(Bucket=self.bucket, Policy=policy)
        self._front = front(self._answer)
        self.endpoint = self._front.__enter__()
        return self

    def __exit__(self, *exception):
        self._front.__exit__(*exception)

    @property
    def storage_options(self):
        return {"endpoint_url": self.endpoint, "bearer_token": self.token}

    @property
    def addresses(self):
        """Variables that send every request here, those for the machine's identity too."""
        own = self.endpoint.removeprefix("http://")
        return {"GOOGLE_BASE_URL": self.endpoint, "GCE_METADATA_HOST": own, "GCE_METADATA_IP": own}

    @property
    def environment(self):
        return {**self.addresses, "GOOGLE_BEARER_TOKEN": self.token}

    @property
    def service_account(self):
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        key = self._key.private_bytes(*form, serialization.NoEncryption()).decode()
        names = {"type": "service_account", "client_email": self.email, "private_key_id": "1"}
        return {**names, "private_key": key}

    def _signer(self, token):
        if token in (self.token, "machine", "anonymous"):
            return token
        with suppress(ValueError, InvalidSignature):
            head, claims, signature = token.split(".")
            signed = base64.urlsafe_b64decode(f"{signature}=="), f"{head}.{claims}".encode()
            self._key.public_key().verify(*signed, padding.PKCS1v15(), hashes.SHA256())
            return json.loads(base64.urlsafe_b64decode(f"{claims}=="))["iss"]
        return None

    def _answer(self, request):
        if request.path.startswith("/computeMetadata/"):
            return token_answer("machine")
        token = request.headers.get("Authorization", "anonymous").removeprefix("Bearer ")
        self.signers.add(signer := self._signer(token))
        if signer is None:
            error = f"<Error><Code>Unauthorized</Code><Message>Not {token}</Message></Error>"
            return 401, {}, error.encode()
        path, mark, query = request.path.partition("?")
        request.path = quote(unquote(path)) + mark + query
        if not request.path.startswith(f"/{self.bucket}"):
            return 404, {}, b"<Error><Code>NoSuchBucket</Code></Error>"
        del request.headers["Authorization"]
        if source := request.headers["x-goog-copy-source"]:
            request.headers["x-amz-copy-source"] = quote(unquote(source))
        return request.pass_to(self._s3.port)


class Azure(Server):
    """Azurite, with one container."""

    scheme = "az"
    bucket = "tamis"
    account = "tamisdata"
    account_key = base64.b64encode(b"s3cret-key?>" * 5 + b"~").decode()

    @property
    def endpoint(self):
        return f"http://{HOST}:{self.port}/{self.account}"

    @property
    def storage_options(self):
        login = {"account_name": self.account, "account_key": self.account_key}
        return {"endpoint_url": self.endpoint, **login}

    @property
    def connection_string(self):
        login = f"AccountName={self.account};AccountKey={self.account_key}"
        return f"DefaultEndpointsProtocol=http;{login};BlobEndpoint={self.endpoint};"

    @property
    def environment(self):
        """Were a token ever asked for, it would be asked for here."""
        elsewhere = dict.fromkeys(("AZURE_MSI_ENDPOINT", "AZURE_AUTHORITY_HOST"), self.endpoint)
        return {"AZURE_STORAGE_CONNECTION_STRING": self.connection_string, **elsewhere}

    def sas_token(self, permission="racwdl"):
        from azure.storage.blob import generate_container_sas

        expiry = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(hours=1)
        return generate_container_sas(
            self.account, self.bucket, self.account_key, permission=permission, expiry=expiry
        )

    def client(self):
        from azure.storage.blob import ContainerClient

        return ContainerClient.from_connection_string(
            self.connection_string, self.bucket, retry_total=0
        )

    def _prepare(self):
        # Later versions need Node.js 22.
        program = installed_program("azurite-blob", "azurite@3.35.0", from_npm)
        accounts = f"{self.account}:{self.account_key}"
        self._options["env"] = {"PATH": os.environ["PATH"], "AZURITE_ACCOUNTS": accounts}
        quiet = ["--disableTelemetry", "--silent", "--skipApiVersionCheck"]
        return [program, *quiet, "--blobHost", HOST, "--blobPort", str(self.port)]

    def _probe(self):
        socket.create_connection((HOST, self.port)).close()
        if not self.client().exists():
            self.client().create_container()


class Folder:
    """A new prefix in a server's bucket, seen through boto3."""

    def __init__(self, server):
        self.server, self.client, self.bucket = server, server.client(), server.bucket
        self.prefix = f"{uuid.uuid4().hex}/"

    @staticmethod
    def on(server):
        return (AzureFolder if isinstance(server, Azure) else Folder)(server)

    def url(self, name):
        return f"{self.server.scheme}://{self.bucket}/{self.prefix}{name}"

    def put(self, name, content):
        self.client.put_object(Bucket=self.bucket, Key=self.prefix + name, Body=content)
        return self.url(name)

    def get(self, name):
        return self.client.get_object(Bucket=self.bucket, Key=self.prefix + name)["Body"].read()

    def names(self):
        found = self.client.list_objects_v2(Bucket=self.bucket, Prefix=self.prefix)
        return [each["Key"].removeprefix(self.prefix) for each in found.get("Contents", ())]

    def uploads(self):
        """The names of the objects whose parts wait to be joined."""
        found = self.client.list_multipart_uploads(Bucket=self.bucket).get("Uploads", ())
        keys = [each["Key"] for each in found if each["Key"].startswith(self.prefix)]
        return [key.removeprefix(self.prefix) for key in keys]


class AzureFolder(Folder):
    """The same, through Azure's client."""

    def put(self, name, content):
        self.client.upload_blob(self.prefix + name, content, overwrite=True)
        return self.url(name)

    def get(self, name):
        return self.client.download_blob(self.prefix + name).readall()

    def names(self, **options):
        found = self.client.list_blobs(self.prefix, **options)
        return [each.name.removeprefix(self.prefix) for each in found]

    def uploads(self):
        def has_parts(name):
            return self.client.get_blob_client(self.prefix + name).get_block_list("uncommitted")[1]

        return list(filter(has_parts, self.names(include=["uncommittedblobs"])))
