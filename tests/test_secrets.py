"""No message and no repr shows a password, wherever it was given. Nothing here connects."""

from pathlib import Path

import pytest
import tamis
import tamis.frame as pd
from tamis import CSVSink, CSVSource, JSONSink, Pipe, SQLSink
from tamis.cli import main

ROWS = CSVSource(b"a\n1\n")
PASSWORDS = [
    "Hunter2",
    "ab/Hunter2",
    "Hunter2/ab",
    "Hunter2?x",
    "a#Hunter2",
    "a@b/Hunter2",
    "12:Hunter2",
    "a Hunter2",
]
MISPLACED = [
    *(f"postgresql://u:{password}@127.0.0.1/d" for password in PASSWORDS),
    "mysql+pymysql://u:12/Hunter2@127.0.0.1/d",
    "postgresql://u:Hunter2/d",
    "postgresql:/u:Hunter2@127.0.0.1/d",
    "jdbc:postgresql://127.0.0.1/d?user=u&password=Hunter2",
    "postgresql://127.0.0.1:5432/d?password=a@Hunter2",
    "host=127.0.0.1 password=Hunter2",
    "host=127.0.0.1 password = 'a Hunter2'",
    "Server=127.0.0.1;UID=u;PWD={a;Hunter2};",
    "ftp://u:Hunter2@127.0.0.1/a.csv",
]
CALLS = {
    "write": ROWS.write,
    "rejects": lambda location: ROWS.count(rejects=location),
    "Pipe": lambda location: Pipe(ROWS, location),
    "source": lambda location: CSVSource(location).count(),
    "path": lambda location: CSVSource(Path(location)).count(),
    "sink": lambda location: repr(CSVSink(location)),
    "sink in no folder": lambda location: ROWS.to_csv(Path("absent", location)),
    "frame": lambda location: pd.read_csv(location),
    "table": lambda location: repr(SQLSink("t", location)),
}


def said_by(call, *arguments):
    try:
        return str(call(*arguments))
    except (tamis.TamisError, TypeError, OSError) as error:
        return f"{error} {error!r} {vars(error)}"


@pytest.mark.parametrize("location", MISPLACED)
@pytest.mark.parametrize("call", CALLS)
def test_a_database_in_the_wrong_place(tmp_path, monkeypatch, call, location):
    monkeypatch.chdir(tmp_path)
    assert "Hunter2" not in said_by(CALLS[call], location)


@pytest.mark.parametrize("password", PASSWORDS)
@pytest.mark.parametrize("form", ["s3://AK:{}@bucket/a.csv", "https://u:{}@127.0.0.1/a.csv"])
def test_a_login_is_left_out_and_the_file_is_not(form, password):
    for kind in (CSVSource, CSVSink):
        shown = repr(kind(form.format(password)))
        assert shown == f"{kind.__name__}({without_login(form)!r})"


def without_login(form):
    return form.replace("AK:{}@", "").replace("u:{}@", "")


def test_a_signed_query_is_left_out():
    source = CSVSource("https://127.0.0.1:8080/a@b.csv?X-Amz-Signature=Hunter2&x=1")
    assert repr(source) == "CSVSource('https://127.0.0.1:8080/a@b.csv')"


def test_one_object_for_the_output_and_the_rejects():
    options = {"endpoint_url": "http://127.0.0.1:1", "region": "us-east-1"}
    sinks = [
        kind("s3://AK:Hunter2@bucket/a", storage_options=options) for kind in (CSVSink, JSONSink)
    ]
    with pytest.raises(tamis.PlanError, match="cannot both go to 's3://bucket/a'"):
        ROWS.write(sinks[0], rejects=sinks[1])


@pytest.mark.parametrize("name", ["a:b@c.csv", "my token=1.csv", "secret=1/a.csv"])
def test_a_file_keeps_its_name_in_the_data(write, name):
    path = write(name, "a\n1\n")
    assert CSVSource(path, source_column="file").collect() == [{"a": "1", "file": str(path)}]


@pytest.mark.parametrize("call", ["write", "source", "sink", "table"])
def test_a_login_without_its_scheme(call):
    assert "Hunter2" not in said_by(CALLS[call], "u:Hunter2@127.0.0.1/d")


def test_a_database_as_the_name_of_a_column():
    dropped = ROWS | tamis.DropFields(["postgresql://u:Hunter2@127.0.0.1/d"])
    assert "Hunter2" not in said_by(dropped.count)


LINK = "https://shop.example/p?id=7#top"


@pytest.mark.parametrize("row", [f"{LINK},x", f"1,x,{LINK}"], ids=["a cast", "a long row"])
def test_a_link_in_the_data_is_quoted_whole(write, capsys, row):
    path = write("links.csv", f"a,b\n1,x\n2,y\n{row}\n3,z\n")
    with pytest.raises(tamis.TamisError) as raised:
        CSVSource(path, schema={"a": int}).collect()
    assert LINK in str(raised.value)
    assert LINK in raised.value.message
    assert main(["convert", str(path), str(path.with_suffix(".jsonl")), "--cast", "a=int"]) == 1
    assert LINK in capsys.readouterr().err


@pytest.mark.parametrize("link", ["https://u:Hunter2@a.example/", "https://a.example/?sig=Hunter2"])
def test_a_link_in_the_data_shows_no_secret(link):
    with pytest.raises(tamis.CastError) as raised:
        CSVSource(f"a\n{link}\n".encode(), schema={"a": int}).collect()
    assert "Hunter2" not in str(raised.value)
