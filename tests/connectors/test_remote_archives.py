"""Folders in a store, and archives there and on the web, on servers of the test's own."""

import io
import random
import tarfile
import zipfile

import mock_s3
import py7zr
import pytest
import tamis
from mock_s3 import KEYS
from tamis import CSVSource, PlanError
from test_s3_http import serving

MEMBERS = {f"k={n % 2}/{n:02}.csv": b"n\n%d\n" % n for n in range(40)}
ROWS = [{"n": str(n), "k": k} for k in (0, 1) for n in range(k, 40, 2)]


def packed(kind, members):
    data = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(data, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)
    elif kind == "7z":
        with py7zr.SevenZipFile(data, "w") as archive:
            for name, content in members.items():
                archive.writestr(content, name)
    else:
        with tarfile.open(fileobj=data, mode="w:gz" if kind == "tgz" else "w") as archive:
            for name, content in members.items():
                header = tarfile.TarInfo(name)
                header.size = len(content)
                archive.addfile(header, io.BytesIO(content))
    return data.getvalue()


@pytest.fixture
def store(monkeypatch, tmp_path):
    with mock_s3.running(monkeypatch, tmp_path) as store:
        for name, value in KEYS.items():
            monkeypatch.setenv(f"AWS_{name.upper()}", value)
        yield store


def test_a_folder_in_a_store(store):
    others = {"t/_SUCCESS": b"", "t/k=0/": b"", "t/notes.txt": b"x", "t2/a.csv": b"n\n99\n"}
    store.objects |= {f"t/{name}": content for name, content in MEMBERS.items()} | others
    for key in ("t", "t/", "t/*/*.csv"):
        assert tamis.scan(f"s3://shop/{key}").collect() == ROWS
    assert CSVSource("s3://shop/t").to_csv(io.BytesIO()).files_skipped == 1
    with pytest.raises(PlanError, match="the next run would read the output"):
        CSVSource("s3://shop/t").to_csv("s3://shop/t/all.csv")


@pytest.mark.parametrize("kind", ["zip", "tar", "tgz", "7z"])
def test_an_archive_in_a_store(store, kind):
    store.objects[f"docs.{kind}"] = packed(kind, MEMBERS)
    for key in (f"docs.{kind}", f"*.{kind}", f"docs.{kind}#*/*.csv"):
        assert tamis.scan(f"s3://shop/{key}").collect() == ROWS
    assert CSVSource(f"s3://shop/*.{kind}#k=1/07.csv").collect() == [{"n": "7"}]


@pytest.mark.parametrize("answers", ["ranges", "whole", "no length"])
@pytest.mark.parametrize("kind", ["zip", "tar", "tgz", "7z"])
def test_an_archive_on_the_web(kind, answers):
    with serving(answers) as site:
        site.files["/export"] = packed(kind, MEMBERS)
        assert tamis.scan(f"{site.url}/export").collect() == ROWS
        rows = CSVSource(f"{site.url}/export?key=secret#k=1/07.csv", source_column="file").collect()
        assert rows == [{"n": "7", "file": f"{site.url}/export#k=1/07.csv"}]


def test_one_member_of_a_zip_is_fetched_without_the_rest():
    large = b"n\n" + b"1234567\n" * 100_000
    members = {"a.bin": random.Random(0).randbytes(32 << 20), "b.csv": large}
    with serving("ranges") as site:
        site.files["/docs.zip"] = packed("zip", members)
        assert CSVSource(f"{site.url}/docs.zip").count() == 100_000
        assert site.sent < 24 << 20
