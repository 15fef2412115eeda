"""What is Azure's own: its addresses, who signs, its secrets, and what Azurite never does."""

import base64
import io
import re
import traceback
from contextlib import nullcontext
from urllib.parse import unquote

import clouds
import pyarrow.parquet as pq
import pytest
from tamis import CSVSink, CSVSource, ParquetSink, ParquetSource, PlanError, SinkError
from tamis.cli import main
from test_clouds import FAILURES, ROWS, SMALL

SECRET = "hush" + "hush"
PRINCIPAL = {"client_id": "app", "client_secret": SECRET, "tenant_id": "tenant"}


@pytest.fixture(autouse=True)
def folder(azure, monkeypatch):
    clouds.use(monkeypatch, azure.environment)
    return clouds.AzureFolder(azure)


class Gate:
    """Stands before Azurite, and gives out and takes tokens. `change` may alter an answer."""

    def __init__(self, azure):
        self._azure, self.signers = azure, set()
        self.change = lambda request, *answer: answer

    def answer(self, request):
        if request.path.startswith("/machine"):
            chosen = re.search(r"client_id=(\w+)", request.path)
            return clouds.token_answer(chosen[1] if chosen else "machine")
        if request.path.startswith("/tenant/"):
            return clouds.token_answer("workload" if b"assertion" in request.body else "principal")
        kind, _, token = request.headers.get("Authorization", "").partition(" ")
        if kind == "Bearer":
            del request.headers["Authorization"]
            request.path += ("&" if "?" in request.path else "?") + self._azure.sas_token()
        self.signers.add(token if kind == "Bearer" else kind or "sig=" in request.path)
        return self.change(request, *request.pass_to(self._azure.port))


@pytest.fixture
def gate(azure, folder, monkeypatch):
    """The machine has an identity, on loopback, which a mistake would fall to."""
    gate = Gate(azure)
    with clouds.front(gate.answer) as address:
        variables = {
            "AZURE_STORAGE_ACCOUNT_NAME": azure.account,
            "AZURE_STORAGE_ENDPOINT": f"{address}/{azure.account}",
            "AZURE_MSI_ENDPOINT": f"{address}/machine",
            "AZURE_AUTHORITY_HOST": address,
        }
        clouds.use(monkeypatch, variables)
        yield gate


@pytest.fixture
def signer(gate, folder, monkeypatch):
    """`signer(options, **variables)` reads and writes an object, and gives who signed."""

    def signer(options=None, **variables):
        gate.signers.clear()
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            source = CSVSource(folder.put("a.csv", SMALL), storage_options=options)
            source.to_csv(folder.put("b.csv", b""), storage_options=options)
        assert folder.get("b.csv") == SMALL
        (only,) = gate.signers
        return "SAS" if only is True else only

    return signer


class TestAddresses:
    @pytest.mark.parametrize(
        "start",
        [
            "azure://tamis",
            "abfs://tamis",
            "abfss://tamis@tamisdata.dfs.core.windows.net",
            "wasbs://tamis@tamisdata.blob.core.windows.net",
        ],
    )
    def test_each_form(self, folder, azure, start):
        base, options = f"{start}/{folder.prefix}", {"storage_options": azure.storage_options}
        CSVSource(SMALL).to_csv(f"{base}a.csv", **options)
        assert folder.get("a.csv") == SMALL
        source = CSVSource(f"{base}*.csv", source_column="file", **options)
        assert {row["file"] for row in source} == {f"{base}a.csv"}
        with pytest.raises(PlanError, match="is an input"):
            source.count(rejects=CSVSink(folder.url("a.csv")))

    @pytest.mark.parametrize(
        ("url", "complaint"),
        [
            ("az://tamisdata.blob.core.windows.net/tamis/a", "names no Azure container"),
            ("abfss://tamis@tamisdata.dfs.localhost/a", "names no Azure container"),
            ("abfss://tamis@other.dfs.core.windows.net/a", "another Azure account"),
            ("az://tamis/a?sv=1&sig=x", "cannot hold a key or a SAS token"),
        ],
    )
    def test_one_that_is_refused(self, azure, url, complaint):
        with pytest.raises(PlanError, match=complaint):
            CSVSource(SMALL).to_csv(url, storage_options=azure.storage_options)

    def test_a_key_in_the_environment_is_kept_for_its_own_account(self, azure):
        options = {"account_name": "other", "endpoint_url": azure.endpoint}
        with pytest.raises(PlanError, match="is for another Azure account"):
            CSVSource("az://tamis/a", storage_options=options).collect()

    def test_a_key_needs_its_account(self, azure, monkeypatch):
        monkeypatch.delenv("AZURE_STORAGE_CONNECTION_STRING")
        with pytest.raises(PlanError, match="name of the Azure account"):
            options = {**azure.storage_options, "account_name": None}
            CSVSource("az://tamis/a", storage_options=options).collect()

    def test_the_emulator(self, folder, azure, monkeypatch):
        monkeypatch.setenv("AZURITE_BLOB_STORAGE_URL", f"http://{azure.host}:{azure.port}")
        monkeypatch.setenv("AZURE_STORAGE_ENDPOINT", f"{azure.endpoint}/wrong")
        options = {**azure.storage_options, "endpoint_url": None, "use_emulator": True}
        assert CSVSource(folder.put("a.csv", SMALL), storage_options=options).collect() == ROWS


class TestIdentities:
    def test_each_of_them(self, signer, azure, write):
        workload = {**PRINCIPAL, "client_secret": None, "federated_token_file": write("token", "t")}
        assert signer() == "machine"
        assert signer({"client_id": "assigned"}) == "assigned"
        assert signer({"account_key": azure.account_key}) == "SharedKey"
        assert signer({"sas_token": f"?{azure.sas_token()}"}) == "SAS"
        assert signer({"bearer_token": "given"}) == "given"
        assert signer(PRINCIPAL) == "principal"
        assert signer(workload) == "workload"

    def test_the_variables(self, signer, azure):
        principal = {f"AZURE_{name.upper()}": value for name, value in PRINCIPAL.items()}
        assert signer(**principal) == "principal"
        assert signer(**principal, AZURE_STORAGE_KEY=azure.account_key) == "SharedKey"
        assert signer(PRINCIPAL, AZURE_STORAGE_KEY=azure.account_key) == "principal"
        sas = {"sas_token": azure.sas_token()}
        assert signer(sas, **principal, AZURE_STORAGE_TOKEN="t") == "SAS"

    def test_a_dataset_by_a_connection_string_with_a_sas_token(self, folder, azure, gate):
        text = f"BlobEndpoint={azure.endpoint}/;SharedAccessSignature={azure.sas_token()}"
        for _ in range(2):
            options = {"mode": "replace", "storage_options": {"connection_string": text}}
            CSVSource(SMALL).write(ParquetSink(folder.url(""), **options))
        (name,) = folder.names()
        assert pq.read_table(io.BytesIO(folder.get(name))).to_pylist() == ROWS

    @pytest.mark.parametrize("as_option", [False, True])
    @pytest.mark.parametrize(
        ("given", "complaint"),
        [
            (["CLIENT_SECRET"], "no AZURE_STORAGE_TENANT_ID"),
            (["CLIENT_SECRET", "TENANT_ID"], "no AZURE_STORAGE_CLIENT_ID"),
            (["CLIENT_ID", "TENANT_ID"], "no AZURE_STORAGE_CLIENT_SECRET"),
            (["CLIENT_ID", "FEDERATED_TOKEN_FILE"], "no AZURE_STORAGE_TENANT_ID"),
            (["STORAGE_CONNECTION_STRING"], "connection string"),
        ],
    )
    def test_half_an_identity_is_an_error(self, gate, signer, given, complaint, as_option):
        half = {f"AZURE_{name}": "AccountName=tamisdata" for name in given}
        with pytest.raises(PlanError, match=complaint):
            signer(half) if as_option else signer(**half)
        assert gate.signers == set()

    def test_two_identities_in_the_options(self, signer, azure):
        with pytest.raises(PlanError, match="more than one identity"):
            signer({**PRINCIPAL, "account_key": azure.account_key})

    def test_refusals(self, folder, azure):
        url, reader = folder.put("a.csv", SMALL), {"sas_token": azure.sas_token("r")}
        assert CSVSource(url, storage_options=reader).collect() == ROWS
        with pytest.raises(SinkError, match="denied"):
            CSVSource(SMALL).to_csv(url, storage_options=reader)
        for options in ({"anon": True}, {"account_key": "d3Jvbmc="}):
            with pytest.raises(PermissionError, match=r"a\.csv"):
                CSVSource(url, storage_options=options).collect()


def test_no_secret_is_shown(folder, azure, capsys):
    url, key = folder.put("a.csv", SMALL), base64.b64encode(SECRET.encode() * 8).decode()
    sas = re.sub(r"sig=[^&]*", f"sig={SECRET}", azure.sas_token())
    text, shown = azure.connection_string.replace(azure.account_key, key), []
    for place, options in (
        (url, {"account_key": key}),
        (url, {"account_key": f"{key}\n"}),
        (url, {"sas_token": sas}),
        (url, {"sas_token": SECRET}),
        (url, {"connection_string": text}),
        (url, {"connection_string": text.replace("AccountKey=", "")}),
        (url, {"connection_string": text.replace("AccountKey", "AcountKey")}),
        (url, {"account_key": text}),
        (url, {"endpoint_url": f"{azure.endpoint}?{sas}", "anon": True}),
        (url, {key: "x"}),
        (f"{url}?{sas}", {}),
        (url.replace("//", f"//{azure.account}:a/{key}@"), {}),
    ):
        source, sink = (kind(place, storage_options=options) for kind in (CSVSource, CSVSink))
        with pytest.raises(FAILURES) as reading:
            source.collect()
        with pytest.raises(FAILURES) as writing:
            CSVSource(SMALL).write(sink)
        for caught in (reading, writing):
            assert "internal" not in str(caught.value)
            shown += traceback.format_exception(caught.value)
        shown += [repr(source), repr(sink)]
    with pytest.raises(FAILURES) as misplaced:
        CSVSource(f"AccountName=a;AccountKey={key}").collect()
    for flag in (f"connection_string={text}", key, f"account_key {key}"):
        assert main(["peek", url, "--storage-options", flag]) == 1
    shown += [str(misplaced.value), *capsys.readouterr()]
    assert [each for each in shown if SECRET in each or key[:40] in unquote(each)] == []


class TestWhatAzuriteNeverDoes:
    """Its answers are changed to those that Azure documents."""

    @pytest.fixture(autouse=True)
    def key(self, gate, azure, monkeypatch):
        monkeypatch.setenv("AZURE_STORAGE_KEY", azure.account_key)

    def test_a_listing_of_several_pages(self, folder, gate, azure):
        def in_pages(request, *answer):
            if "comp=list" not in request.path:
                return answer
            del request.headers["Authorization"]
            request.path += f"&maxresults=2&{azure.sas_token()}"
            return request.pass_to(azure.port)

        for name in "abcde":
            folder.put(f"{name}.csv", SMALL)
        gate.change = in_pages
        assert CSVSource(folder.url("*.csv")).collect() == ROWS * 5

    def test_an_empty_directory_is_no_file(self, folder, gate):
        empty = b"<Content-Length>0</Content-Length>"

        def with_directories(request, status, headers, body):
            if "comp=list" in request.path:
                body = body.replace(empty, b"<ResourceType>directory</ResourceType>" + empty)
                headers.pop("content-length", None)
            return status, headers, body

        CSVSource(SMALL).to_parquet(folder.url("a.parquet"))
        folder.put("old", b"")
        gate.change = with_directories
        assert ParquetSource(folder.url("*")).collect() == ROWS

    @pytest.mark.parametrize("outcome", ["success", "failed"])
    def test_a_copy_that_takes_a_while(self, folder, gate, outcome):
        statuses, removed_early = ["pending", "pending", outcome], []

        def slowly(request, status, headers, body):
            if request.command == "HEAD" and "x-ms-copy-status" in headers and statuses:
                headers["x-ms-copy-status"] = statuses.pop(0)
            elif request.command == "POST" and statuses:
                removed_early.append(b"new-0" in request.body)
            return status, headers, body

        gate.change = slowly
        with pytest.raises(SinkError, match="failed") if outcome == "failed" else nullcontext():
            CSVSource(SMALL).write(ParquetSink(folder.url("")))
        assert (statuses, any(removed_early)) == ([], False)
        assert len(folder.names()) == (outcome == "success")
