"""What is Google Cloud Storage's own: who signs, and its secrets."""

import json
import sys
import traceback

import clouds
import pytest
from tamis import CSVSink, CSVSource, PlanError
from tamis.cli import main
from test_clouds import FAILURES, ROWS, SMALL

SECRET = "hush" + "hush"


@pytest.fixture(autouse=True)
def folder(google, monkeypatch, tmp_path):
    """The machine has an identity, on loopback, which a mistake would fall to."""
    clouds.use(monkeypatch, {**google.addresses, "HOME": str(tmp_path)})
    google.signers.clear()
    return clouds.Folder(google)


@pytest.fixture
def signer(folder, google, monkeypatch):
    """`signer(options, **variables)` reads and writes an object, and gives who signed."""

    def signer(options=None, **variables):
        google.signers.clear()
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, str(value))
            source = CSVSource(folder.put("a.csv", SMALL), storage_options=options)
            source.to_csv(folder.put("b.csv", b""), storage_options=options)
        assert folder.get("b.csv") == SMALL
        (only,) = google.signers
        return only

    return signer


@pytest.fixture
def key_file(google, write):
    return write("key.json", json.dumps(google.service_account))


def test_the_machine_signs_when_nothing_else_is_named(signer):
    assert signer() == signer({"token": "google_default", "project": "p"}) == "machine"


def test_each_spelling_of_a_service_account(signer, google, key_file):
    key = google.service_account
    for options in (
        {"service_account": key_file},
        {"service_account_key": json.dumps(key)},
        {"service_account_key": key},
        {"GOOGLE_APPLICATION_CREDENTIALS": key_file},
        {"token": key_file},
        {"token": key},
    ):
        assert signer(options) == google.email
    assert signer(GOOGLE_APPLICATION_CREDENTIALS=key_file) == google.email


def test_the_file_of_default_credentials(signer, google, write):
    default = ".config/gcloud/application_default_credentials.json"
    assert signer() == "machine"
    write(default, json.dumps(google.service_account))
    assert signer() == google.email
    write(default, "damaged")
    assert signer({"anon": True}) == signer({"token": "anon"}) == "anonymous"
    with pytest.raises(PlanError, match="not valid"):
        signer()


def test_the_options_outrank_the_environment(signer, google, key_file):
    assert signer({"service_account": key_file}, GOOGLE_BEARER_TOKEN="wrong") == google.email
    assert signer({"token": google.token}, GOOGLE_SERVICE_ACCOUNT=key_file) == google.token
    assert signer({"token": google.token}, GOOGLE_SKIP_SIGNATURE="true") == google.token


def test_the_emulator_variable_of_googles_clients(signer, google):
    host = google.endpoint.removeprefix("http://")
    wrong = f"{google.endpoint}/wrong"
    assert signer({"anon": True}, STORAGE_EMULATOR_HOST=host, GOOGLE_BASE_URL=wrong) == "anonymous"


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"bearer_token": ""}, "empty GOOGLE_BEARER_TOKEN"),
        ({"service_account": "absent.json"}, "No such file"),
        ({"application_credentials": "absent.json"}, "No such file"),
        ({"service_account_key": {"client_email": "a@b"}}, "private_key"),
        ({"bearer_token": "a", "service_account": "a.json"}, "more than one identity"),
        ({"token": "browser"}, "cannot sign in"),
        ({"anon": "maybe"}, "true or false"),
        ({"access_key_id": "a"}, "for Google Cloud Storage"),
    ],
)
def test_a_faulty_identity_is_never_another(signer, google, options, complaint):
    with pytest.raises(PlanError, match=complaint):
        signer(options)
    assert google.signers == set()


def test_a_refused_token(folder):
    with pytest.raises(PermissionError, match=r"a\.csv"):
        CSVSource(folder.put("a.csv", SMALL), storage_options={"token": "wrong"}).collect()


def test_a_web_address_among_the_objects(folder, google):
    urls = [folder.put("a.csv", SMALL), f"{google.endpoint}/{google.bucket}/{folder.prefix}a.csv"]
    assert CSVSource(urls, storage_options=google.storage_options).collect() == ROWS * 2


def test_no_secret_is_shown(folder, google, capsys):
    folder.put("a.csv", SMALL)
    key = {**google.service_account, "private_key": SECRET}
    text, shown = json.dumps(key), []
    for url, options in (
        (folder.url("a*"), {"bearer_token": SECRET}),
        (folder.url("a"), {"bearer_token": f"{SECRET}\n"}),
        (folder.url("a"), {"service_account_key": text}),
        (folder.url("a"), {"service_account_key": text[:-2]}),
        (folder.url("a"), {"service_account_key": json.dumps(text)}),
        (folder.url("a"), {"service_account": text}),
        (folder.url("a"), {"application_credentials": text}),
        (folder.url("a"), {text: "x"}),
        (folder.url("a").replace("//", f"//{SECRET}@"), google.storage_options),
        (folder.url("a").replace("//", f"//ann:a/{SECRET}@"), google.storage_options),
    ):
        source, sink = (kind(url, storage_options=options) for kind in (CSVSource, CSVSink))
        with pytest.raises(FAILURES) as reading:
            source.collect()
        with pytest.raises(FAILURES) as writing:
            CSVSource(SMALL).write(sink)
        for caught in (reading, writing):
            assert "internal" not in str(caught.value)
            shown += traceback.format_exception(caught.value)
        shown += [repr(source), repr(sink)]
    with pytest.raises(FAILURES) as misplaced:
        CSVSource(text).collect()
    for flag in (f"service_account_key={text}", text, f"bearer_token {SECRET}"):
        with pytest.raises(SystemExit, match="1"):
            sys.exit(main(["peek", folder.url("a.csv"), "--storage-options", flag]))
    shown += [str(misplaced.value), *capsys.readouterr()]
    assert [each for each in shown if SECRET in each] == []
