"""Folders and archives as inputs, against what `zipfile`, `tarfile` and `py7zr` have written."""

import gzip
import io
import json
import os
import random
import re
import resource
import struct
import tarfile
import zipfile
import zlib
from pathlib import Path

import py7zr
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis
import tamis.frame as pd
from tamis import (
    ArrowSource,
    CSVSink,
    CSVSource,
    ExcelSource,
    JSONSink,
    JSONSource,
    ParquetSource,
    ParseError,
    PlanError,
    XMLSource,
    scan,
)


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in members.items():
            with archive.open(name, "w", force_zip64=method == zipfile.ZIP_STORED) as member:
                member.write(content)
    return data.getvalue()


def tarred(members, compression=""):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=f"w:{compression}") as archive:
        for name, content in members.items():
            header = tarfile.TarInfo(f"./{name}")
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return data.getvalue()


def seven_zipped(members, **options):
    data = io.BytesIO()
    with py7zr.SevenZipFile(data, "w", **options) as archive:
        for name, content in members.items():
            archive.writestr(content, name)
    return data.getvalue()


PACKERS = {
    "zip": zipped,
    "stored.zip": lambda members: zipped(members, zipfile.ZIP_STORED),
    "bzip2.zip": lambda members: zipped(members, zipfile.ZIP_BZIP2),
    "lzma.zip": lambda members: zipped(members, zipfile.ZIP_LZMA),
    "tar": tarred,
    "tgz": lambda members: tarred(members, "gz"),
    "tar.bz2": lambda members: tarred(members, "bz2"),
    "tar.xz": lambda members: tarred(members, "xz"),
    "tar.zst": lambda members: pa.compress(tarred(members), "zstd", asbytes=True),
    "7z": seven_zipped,
}
SOME = ["folder", "zip", "tar", "tgz", "7z"]


def saved(kind, members, name="docs"):
    """The input's name, and what its files' names start with."""
    if kind != "folder":
        Path(f"{name}.{kind}").write_bytes(PACKERS[kind](members))
        return f"{name}.{kind}", f"{name}.{kind}#"
    for path, content in members.items():
        Path(name, path).parent.mkdir(parents=True, exist_ok=True)
        Path(name, path).write_bytes(content)
    return name, f"{name}/"


def numbers(*values):
    return "".join(f"{line}\n" for line in ("n", *values)).encode()


def read(path, source=CSVSource, **options):
    return [int(row["n"]) for row in source(path, **options)]


MIXED = {
    "2025/a.CSV": numbers(4),
    "2024/b.csv.gz": gzip.compress(numbers(2)),
    "2024/a.csv": numbers(1),
    "2024-old.csv": numbers(3),
    "README.txt": b"Read me",
    "logo.png": b"\x89PNG\0",
    "__MACOSX/2024/._a.csv": b"\0\5\26\7",
    "2024/.DS_Store": b"\0\0\0\1Bud1",
    "2024/~$a.csv": b"\5owner",
    "_SUCCESS": b"",
}


@pytest.mark.parametrize("kind", ["folder", *PACKERS])
def test_the_files_of_a_format_are_read_in_order_and_the_rest_counted(kind):
    path, start = saved(kind, MIXED)
    names = ["2024/a.csv", "2024/b.csv.gz", "2024-old.csv", "2025/a.CSV"]
    expected = [{"n": str(n), "file": start + name} for n, name in enumerate(names, 1)]
    for source in (CSVSource, scan):
        assert source(path, source_column="file").collect() == expected
    assert pd.read_csv(path)["n"].tolist() == [1, 2, 3, 4]
    assert CSVSource(path).to_csv("out.csv").files_skipped == 2
    assert "files skipped: 2 (README.txt, logo.png)" in str(CSVSource(path).explain())
    assert sorted(os.listdir()) == [path, "out.csv"]


@pytest.mark.parametrize("kind", PACKERS)
def test_an_archive_is_known_by_its_bytes(kind):
    data = PACKERS[kind](MIXED)
    Path("download").write_bytes(data)
    for given in (lambda: data, lambda: io.BytesIO(data), lambda: "download"):
        assert read(given()) == read(given(), scan) == [1, 2, 3, 4]


def table_as(format, values):
    table, data = pa.table({"n": values}), io.BytesIO()
    if format == "xml":
        return f"<rows>{''.join(f'<row><n>{n}</n></row>' for n in values)}</rows>".encode()
    if format == "jsonl":
        return "\n".join(map(json.dumps, table.to_pylist())).encode()
    if format == "parquet":
        pq.write_table(table, data, row_group_size=20_000)
    elif format == "arrow":
        with pa.ipc.new_file(data, table.schema) as writer:
            writer.write(table)
    else:
        table.to_pandas().to_excel(data, index=False)
    return data.getvalue()


@pytest.mark.parametrize("kind", SOME)
@pytest.mark.parametrize(
    ("format", "source"),
    [
        ("xml", XMLSource),
        ("jsonl", JSONSource),
        ("parquet", ParquetSource),
        ("arrow", ArrowSource),
        ("xlsx", ExcelSource),
    ],
)
def test_every_format_with_small_and_large_members(kind, format, source):
    many = random.Random(1).sample(range(10**14), 300 if format == "xlsx" else 60_000)
    members = {f"a.{format}": table_as(format, [1, 2]), f"b/c.{format}": table_as(format, many)}
    path, _ = saved(kind, members)
    assert type(scan(path)) is source
    assert source(path).to_arrow()["n"].cast("int64").to_pylist() == [1, 2, *many]


@pytest.mark.parametrize("kind", PACKERS)
def test_a_large_sole_member_is_read_whatever_its_name(tuning, kind):
    tuning(block_size=4096, run_size=65536)
    path, _ = saved(kind, {"dump/EXPORT.DAT": numbers(*range(70_000)), "__MACOSX/._x": b"\0"})
    assert read(path) == list(range(70_000))
    assert read(path, scan) == list(range(70_000))


@pytest.mark.parametrize("kind", SOME)
@pytest.mark.parametrize(
    ("part", "expected"),
    [
        ("2024/*.csv", [1]),
        ("2024/a.csv", [1]),
        ("2024", [1, 2]),
        ("2024/", [1, 2]),
        ("2024/*", [1, 2]),
        ("**/a.*", [1, 4]),
        ("*.csv", [3]),
    ],
)
def test_members_are_picked(kind, part, expected):
    path, _ = saved(kind, MIXED)
    assert read(f"{path}#{part}") == read(f"{path}#{part}", scan) == expected


def test_a_path_that_exists_wins_over_a_mark():
    saved("zip", {"a.csv": numbers(1), "b#1.csv": numbers(3)})
    saved("zip", {"a.csv": numbers(4)}, "docs.zip#2")
    Path("docs.zip#a.csv").write_bytes(numbers(2))
    assert [read(f"docs.zip#{part}") for part in ("a.csv", "b#1.csv", "2.zip#a.csv")] == [
        [2],
        [3],
        [4],
    ]


@pytest.mark.parametrize("kind", SOME)
def test_no_match_shows_what_is_there_and_a_pattern_that_works(kind):
    path, _ = saved(kind, {"in/a.txt": numbers(1), "in/b.txt": numbers(2)})
    for given in [path] if kind == "folder" else [path, f"{path}#*.txt"]:
        with pytest.raises(PlanError, match=r"in/a\.txt, in/b\.txt") as caught:
            CSVSource(given).count()
        assert read(re.search('"(.*)"', str(caught.value.hint))[1]) == [1, 2]


def test_scan_does_not_pick_among_formats():
    path, _ = saved("zip", {"a.csv": numbers(1), "b.json": b'{"n":2}'})
    with pytest.raises(PlanError, match=r'(?s)1 csv, 1 json.*format="csv"'):
        scan(path)
    assert read(path, scan, format="json") == [2]
    path, _ = saved("zip", {"a.json": b"{}"} | {f"d{n}.csv": numbers(n) for n in range(10)})
    assert read(path, scan) == list(range(10))


def test_archives_in_globs_folders_and_archives():
    os.mkdir("in")
    for n, kind in enumerate(SOME[1:]):
        saved(kind, {"a.csv": numbers(n), "b.txt": numbers(9)}, f"in/{n}")
    saved("zip", {"none.json": b"{}", "more.json": b"{}"}, "in/8")
    saved("tar", {name: Path("in", name).read_bytes() for name in os.listdir("in")}, "all")
    for path in ("in", "in/*", "in/*#a.csv", "all.tar", "all.tar#*#*.csv"):
        assert read(path) == [0, 1, 2, 3]
    assert CSVSource("in").to_csv("out.csv").files_skipped == 5


def test_an_archive_beside_what_was_extracted_from_it_is_not_read_too():
    saved("folder", {"a.csv": numbers(1), "all.zip": zipped({"a.csv": numbers(1)})})
    assert read("docs") == [1]


def test_a_workbook_is_no_archive_and_its_sheet_follows_a_mark():
    import pandas

    with pandas.ExcelWriter("book.xlsx") as book:
        for n, sheet in enumerate(["April", "May #2"]):
            pandas.DataFrame({"n": [n]}).to_excel(book, sheet_name=sheet, index=False)
    data = Path("book.xlsx").read_bytes()
    saved("zip", {"book.xlsx": data, "~$book.xlsx": b"\5owner"})
    for source in (ExcelSource, scan):
        assert read(data, source) == read("docs.zip", source) == [0]
        assert read("book.xlsx#May #2", source) == read("docs.zip#book.xlsx#May #2", source) == [1]
    assert read(["book.xlsx#May #2", "*.xlsx#April"], ExcelSource) == [1, 0]
    assert pd.read_excel("book.xlsx#May #2")["n"].tolist() == [1]
    with pytest.raises(ParseError, match="is a workbook"):
        XMLSource("book.xlsx").count()


def test_deflate64():
    # Without a match of the greatest length, the two methods write the same bytes.
    for count in (10, 70_000):
        data = bytearray(zipped({"a.csv": numbers(*range(count))}))
        struct.pack_into("<H", data, 8, 9)
        struct.pack_into("<H", data, data.rindex(b"PK\1\2") + 10, 9)
        assert read(data) == list(range(count))


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_no_member_is_written_under_its_name(kind):
    os.mkdir("in")
    path, _ = saved(kind, {"../up.csv": numbers(1), "a\\b.csv": numbers(2)}, "in/docs")
    assert read(path) == [1, 2]
    assert [str(path) for path in Path().rglob("*")] == ["in", path]


@pytest.mark.parametrize("name", ["docs.csv", "docs.csv.gz", "docs.csv.zip"])
@pytest.mark.parametrize("kind", ["zip", "tgz"])
def test_an_archive_under_the_name_of_its_member(name, kind):
    for start in "ab":
        Path(start + name).write_bytes(PACKERS[kind]({"docs.csv": numbers(1)}))
    assert (read(f"a{name}"), read(f"?{name}")) == ([1], [1, 1])


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_members_of_one_name_are_not_lost_silently():
    with zipfile.ZipFile("docs.zip", "w") as archive:
        archive.writestr("a.csv", numbers(1))
        archive.writestr("a.csv", numbers(2))
    assert read("docs.zip") == [1, 2]
    updated = tarred({"a.csv": numbers(1)}) + tarred({"a.csv": numbers(2)})
    assert read(updated) == [2]
    assert CSVSource(updated).to_csv("out.csv").files_skipped == 1


def test_links():
    saved("folder", {"2024/a.csv": numbers(1)})
    saved("folder", {"b.csv": numbers(2)}, "elsewhere")
    for link, target in [("latest", "2024"), ("2024/up", ".."), ("more", "../elsewhere")]:
        os.symlink(target, f"docs/{link}")
    assert read("docs") == [1, 2]
    os.link("elsewhere/b.csv", "elsewhere/c.csv")
    os.symlink("../docs/2024/a.csv", "elsewhere/d.csv")
    with tarfile.open("links.tgz", "w:gz") as archive:
        archive.add("elsewhere")
    assert read("links.tgz") == [2, 2]
    assert CSVSource("links.tgz").to_csv("out.csv").files_skipped == 1


@pytest.mark.parametrize("count", [3, 70_000])
def test_a_damaged_member_is_one_reject(count):
    members = {"a.csv": numbers(1), "b.csv": numbers(777777, *range(count)), "c.csv": numbers(3)}
    Path("docs.zip").write_bytes(PACKERS["stored.zip"](members).replace(b"777777", b"777778"))
    with pytest.raises(ParseError, match="checksum") as caught:
        CSVSource("docs.zip").count()
    assert caught.value.file == "docs.zip#b.csv"
    report = CSVSource("docs.zip").to_csv("out.csv", rejects=JSONSink("bad.jsonl"))
    assert (read("out.csv"), report.rows_rejected) == ([1, 3], 1)


@pytest.mark.parametrize("kind", PACKERS)
def test_an_archive_that_is_cut_is_an_error_or_one_reject(kind):
    members = {f"{n}.csv": numbers(*range(n, 2000)) for n in range(4)}
    data = PACKERS[kind](members)
    Path(f"a.{kind}").write_bytes(data[: len(data) // 2])
    saved(kind, {"a.csv": numbers(1)}, "b")
    with pytest.raises(ParseError, match="damaged") as caught:
        CSVSource(f"a.{kind}").count()
    assert caught.value.file == f"a.{kind}"
    report = scan(f"?.{kind}").to_csv("out.csv", rejects=JSONSink("bad.jsonl"))
    assert (read("out.csv"), report.rows_rejected) == ([1], 1)


def test_a_tar_that_is_cut_between_two_members():
    with pytest.raises(ParseError, match="ends early"):
        CSVSource(tarred({"a.csv": numbers(1), "b.csv": numbers(2)})[:1024]).count()


@pytest.mark.parametrize("kind", ["zip", "tar", "tgz", "7z"])
def test_any_changed_byte_gives_the_same_rows_or_a_clear_error(kind):
    data, chance = PACKERS[kind]({"a.csv": numbers(1), "b.csv": numbers(2)}), random.Random(2)
    # A plain tar has checksums only for its headers.
    for at in chance.sample(range(512 if kind == "tar" else len(data)), 60):
        changed = bytearray(data)
        changed[at] ^= 1 << chance.randrange(8)
        Path(f"docs.{kind}").write_bytes(changed)
        try:
            assert sorted(read(f"docs.{kind}#**/*")) == [1, 2]
        except (ParseError, PlanError):
            continue


def test_encrypted_archives():
    locked = bytearray(zipped({"a.csv": numbers(1)}))
    locked[6] |= 1
    locked[locked.rindex(b"PK\1\2") + 8] |= 1
    members = {"a.csv": numbers(1), "b.csv": numbers(2)}
    hidden = seven_zipped(members, password="x", header_encryption=True)
    for data in (locked, seven_zipped(members, password="x"), hidden):
        with pytest.raises(ParseError, match="it is encrypted"):
            CSVSource(data).count()


def test_an_archive_that_expands_too_far_is_refused_unread():
    # Each only states its size, so reading it would be another error.
    stated = bytearray(zipped({"a.csv": numbers(1)}))
    struct.pack_into("<I", stated, stated.rindex(b"PK\1\2") + 24, 1 << 30)
    header = tarfile.TarInfo("a.csv")
    header.size = 1 << 30
    for data in (stated, gzip.compress(header.tobuf() + bytes(4096)), zipped({"a.zip": stated})):
        with pytest.raises(ParseError, match="limit of 1000 times its size"):
            CSVSource(data).count()


def test_a_very_repetitive_export_is_read():
    text = b"n\n" + b"1\n" * 4_000_000
    assert len(text) > 1000 * len(zlib.compress(text))
    assert CSVSource(zipped({"a.csv": text})).count() == 4_000_000


def test_archives_that_are_nested_too_deeply():
    data = zipped({"a.csv": numbers(1)})
    for _ in range(4):
        assert read(data) == [1]
        data = zipped({"a.zip": data})
    with pytest.raises(ParseError, match="limit of 4 levels"):
        read(data)


@pytest.mark.parametrize("kind", ["zip", "tgz"])
def test_more_archives_than_can_be_open(kind):
    data = PACKERS[kind]({f"{n}.csv": numbers(n) for n in range(20)})
    for n in range(200):
        Path(f"{n}.{kind}").write_bytes(data)
        os.utime(f"{n}.{kind}", (0, 0))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 60, limits[1]))
    try:
        assert CSVSource(f"*.{kind}").count() == 4000
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize("kind", SOME)
def test_each_run_reads_the_input_as_it_is(kind):
    source = CSVSource(saved(kind, {"a.csv": numbers(1)})[0])
    assert source.count() == 1
    saved(kind, {"a.csv": numbers(1), "b.csv": numbers(2, 3)})
    assert source.count() == 3


def test_a_large_folder_is_read_in_order():
    saved("folder", {f"{n:04}.csv": numbers(n) for n in range(4100)})
    assert read("docs") == list(range(4100))


def test_outputs_stay_out_of_the_input():
    saved("folder", {"a.csv": numbers(1), "b/c.csv": numbers(2)})
    source = CSVSource("docs")
    with pytest.raises(PlanError, match="the next run would read the output"):
        source.to_csv("docs/b/all.csv.gz")
    with pytest.raises(PlanError, match="one of the inputs"):
        source.to_csv("docs/a.csv")
    with pytest.raises(PlanError, match="the next run would read the rejects"):
        source.to_csv("out.csv", rejects=CSVSink("docs/bad.csv"))
    assert source.to_parquet("docs/all.parquet").rows_written == 2
    Path("download").write_bytes(zipped({"a.csv": numbers(1)}))
    with pytest.raises(PlanError, match="which is an input"):
        CSVSource("download").to_csv("out.csv", rejects=CSVSink("download"))


def test_the_command_line(capsys):
    from tamis.cli import main

    saved("tgz", MIXED)
    main(["peek", "docs.tgz"])
    assert "files skipped: 2" in capsys.readouterr().out
    main(["convert", "docs.tgz#2024/*", "out.csv"])
    assert read("out.csv") == [1, 2]
    assert tamis.frame.connect().sql("SELECT sum(n) AS n FROM 'docs.tgz'")["n"].tolist() == [10]
