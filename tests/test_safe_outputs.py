"""An output destroys nothing that is still wanted, and shows its rows to nobody new."""

import errno
import os
import random
import re
import shutil
import signal
import stat
import struct
import subprocess
import sys
import time
from types import SimpleNamespace

import openpyxl
import pytest
import tamis
import tamis.frame as pd
from tamis import (
    ArrowSource,
    CastError,
    CastTypes,
    CSVSink,
    CSVSource,
    ExcelSink,
    FilterRows,
    IterSource,
    JSONSink,
    MapRows,
    ParseError,
    Pipe,
    PlanError,
    SinkError,
    col,
)

ROWS = IterSource([{"a": 1}])
DAY = "a\n1\nx\n"
ACL = "system.posix_acl_access"
NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


@pytest.fixture(autouse=True)
def in_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def linked(make):
    make("day1.csv", "link.csv")
    return CSVSource("link.csv")


def in_sql():
    return pd.connect().sql("SELECT * FROM 'day*.csv'")


READERS = {
    "path": lambda: CSVSource("./day1.csv"),
    "glob": lambda: CSVSource("day*.csv"),
    "list": lambda: CSVSource(["day2.csv", "day1.csv"]),
    "symbolic link": lambda: linked(os.symlink),
    "hard link": lambda: linked(os.link),
    "file object": lambda: CSVSource(open("day1.csv", "rb")),  # noqa: SIM115
    "frame": lambda: pd.read_csv("day*.csv").drop_duplicates(),
    "sql": in_sql,
    "rows of a pipeline": lambda: IterSource(CSVSource("day*.csv")),
    "batches of a pipeline": lambda: ArrowSource(CSVSource("day*.csv")),
    "a pyarrow reader": lambda: ArrowSource(CSVSource("day*.csv").to_batches()),
    "a generator": lambda: IterSource(row for row in CSVSource("day*.csv")),
    "a generator of runs": lambda: IterSource(
        row for name in ("day2.csv", "day1.csv") for row in CSVSource(name).collect()
    ),
    "batches of a frame": lambda: ArrowSource(pd.read_csv("day*.csv")),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("terminal", ["count", "to_arrow", "to_parquet"])
def test_rejects_never_replace_an_input(write, reader, terminal):
    day, _ = write("day1.csv", DAY), write("day2.csv", DAY)
    run = getattr(READERS[reader]() | CastTypes({"a": int}), terminal)
    with pytest.raises(PlanError, match="which is an input"):
        run(*["out.parquet"][: terminal == "to_parquet"], rejects=CSVSink("day1.csv"))
    assert day.read_text() == DAY


def test_the_output_and_the_rejects_are_two_files(tmp_path):
    os.symlink(tmp_path, "here")
    with pytest.raises(PlanError, match="cannot both"):
        ROWS.to_csv("out.csv", rejects=CSVSink("here/out.csv"))


@pytest.mark.parametrize("rows", [lambda: CSVSource("*.csv"), lambda: pd.read_csv("*.csv")])
def test_an_output_is_not_one_of_several_inputs(write, tmp_path, rows):
    write("day1.csv", "a\n1\n")
    write("all.csv", "a\n1\n")
    once = (tmp_path / "all.csv").read_text()
    with pytest.raises(PlanError, match="is one of the inputs"):
        rows().to_csv("all.csv")
    assert (tmp_path / "all.csv").read_text() == once


MATCHING = {
    "glob": lambda: CSVSource("in/*.csv"),
    "recursive glob": lambda: CSVSource("**/*.csv"),
    "glob through a link": lambda: os.symlink("in", "link") or CSVSource("./link/*.c[s]v"),
    "frame of a glob": lambda: pd.read_csv("in/*.csv"),
    "frame of a folder": lambda: pd.read_csv("in"),
    "sql of a folder": lambda: pd.connect().sql("SELECT * FROM 'in/'"),
    "generator": lambda: IterSource(row for row in CSVSource("in/*.csv")),
    "pipe": lambda: SimpleNamespace(write=lambda sink: Pipe(CSVSource("in/*.csv"), sink).run()),
}


@pytest.mark.parametrize("rows", MATCHING)
def test_the_first_run_refuses_an_output_that_the_next_would_read(write, rows):
    write("in/day1.csv", DAY)
    source = MATCHING[rows]()
    with pytest.raises(PlanError, match="the next run would read the output"):
        source.write(CSVSink("in/all.csv"))
    assert os.listdir("in") == ["day1.csv"]
    source.write(CSVSink("in/.all.csv"))


def test_the_first_run_refuses_rejects_that_the_next_would_read(write):
    write("in/day1.csv", DAY)
    rows = CSVSource("in/*.csv") | CastTypes({"a": int})
    with pytest.raises(PlanError, match="the next run would read the rejects"):
        rows.to_csv("out.csv", rejects=CSVSink("in/bad.csv"))
    assert (os.listdir(), os.listdir("in")) == (["in"], ["day1.csv"])
    os.mkdir("in/done")
    assert rows.to_csv("in/done/out.csv", rejects=JSONSink("in/bad.jsonl")).rows_rejected == 1


def test_a_folder_takes_outputs_under_names_that_its_readers_pass_over(write):
    write("in/day1.csv", DAY)
    os.mkdir("in/_done")
    for name in ("in/_all.csv", "in/_done/all.csv"):
        pd.read_csv("in").to_csv(name)
    assert len(pd.read_csv("in")) == 2


@pytest.mark.parametrize("stage", [MapRows(lambda row: None), FilterRows(col("a") == "none")])
def test_no_rows_do_not_replace_their_input(write, stage):
    day = write("day1.csv", DAY)
    with pytest.raises(SinkError, match="no rows"):
        (CSVSource(day) | stage).to_csv(day)
    assert (day.read_text(), os.listdir()) == (DAY, ["day1.csv"])


def test_a_workbook_keeps_its_other_sheets():
    book = openpyxl.Workbook()
    book.active.title = "Old"
    book.create_sheet("New")
    book.save("b.xlsx")
    with pytest.raises(SinkError, match=r'(?s)"Old".*mode="replace"'):
        ROWS.write(ExcelSink("b.xlsx", sheet="New"))
    assert openpyxl.load_workbook("b.xlsx").sheetnames == ["Old", "New"]
    ROWS.write(ExcelSink("b.xlsx", sheet="New", mode="replace"))
    ROWS.write(ExcelSink("b.xlsx", sheet="New"))
    assert openpyxl.load_workbook("b.xlsx").sheetnames == ["New"]


@pytest.mark.parametrize(("share", "passes"), [(0.01, True), (0.009, False), (0.0, False)])
def test_max_errors_may_be_a_share(tmp_path, share, passes):
    rows = CSVSource(b"a\n" + b"x\n" * 10 + b"1\n" * 990) | CastTypes({"a": int})
    options = {"rejects": JSONSink("bad.jsonl"), "max_errors": share}
    if passes:
        assert rows.to_csv("out.csv", **options).rows_rejected == 10
    else:
        with pytest.raises(CastError, match=r"10 of 1000"):
            rows.to_csv("out.csv", **options)
    assert os.path.exists("out.csv") == passes
    assert len((tmp_path / "bad.jsonl").read_text().splitlines()) == 10


@pytest.mark.parametrize("options", [{"nonsense": 1}, {"max_errors": 1.5}, {"threads": 1.5}])
def test_a_wrong_option_is_a_plan_error(options):
    with pytest.raises(PlanError, match=next(iter(options))):
        ROWS.to_parquet("out.parquet", rejects=JSONSink("bad.jsonl"), **options)


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.mark.parametrize("umask", [0o022, 0o077, 0o002])
def test_a_partial_file_is_private_and_a_new_one_has_the_usual_mode(tmp_path, umask):
    modes = set()

    def look(row):
        modes.update(map(mode_of, tmp_path.glob(".tamis-*")))
        return True

    before = os.umask(umask)
    try:
        (CSVSource(b"a\n1\n") | FilterRows(look)).to_csv("out.csv")
    finally:
        os.umask(before)
    assert (modes, mode_of("out.csv"), os.listdir()) == ({0o600}, 0o666 & ~umask, ["out.csv"])


def acl(*entries):
    """Linux's form of tags (1 owner, 2 user, 4 group, 16 mask, 32 others), rights and ids."""
    packed = (struct.pack("<HHI", tag, rights, who % 2**32) for tag, rights, who in entries)
    return struct.pack("<I", 2) + b"".join(packed)


FOR_NOBODY = acl((1, 6, -1), (2, 6, NOBODY), (4, 0, -1), (16, 6, -1), (32, 0, -1))


def set_acl(path, name):
    try:
        os.setxattr(path, name, FOR_NOBODY)
    except OSError as error:
        assert error.errno == errno.EOPNOTSUPP
        pytest.skip("the file system has no ACLs")


@as_root
def test_a_replaced_file_keeps_its_owner_group_and_mode(write):
    os.chown(path := write("out.csv", ""), NOBODY, NOBODY)
    os.chmod(path, 0o640)
    ROWS.to_csv(path)
    assert (path.stat().st_uid, path.stat().st_gid, mode_of(path)) == (NOBODY, NOBODY, 0o640)


def test_a_replaced_file_keeps_its_acl(write):
    set_acl(path := write("out.csv", ""), ACL)
    ROWS.to_csv(path)
    assert os.getxattr(path, ACL) == FOR_NOBODY


def test_only_a_new_file_gets_the_acl_of_its_folder(write, tmp_path):
    os.chmod(write("old.csv", ""), 0o640)
    set_acl(tmp_path, "system.posix_acl_default")
    write("plain.csv", "")
    ROWS.to_csv("old.csv")
    ROWS.to_csv("new.csv")
    assert ACL not in os.listxattr("old.csv")
    assert os.getxattr("new.csv", ACL) == os.getxattr("plain.csv", ACL)


@as_root
def test_a_group_that_cannot_be_kept_passes_its_rights_to_no_other(write, tmp_path, printed):
    os.chmod(write("out.csv", ""), 0o660)
    printed(f"""
        import os
        rows, sink = CSVSource(b"a\\n1\\n"), CSVSink("out.csv")
        rows.to_csv("warm.csv")
        os.chmod(".", 0o777), os.chroot(".")
        os.setgroups([]), os.setgid({NOBODY}), os.setuid({NOBODY})
        rows.to_csv("/out.csv")
    """)
    assert ((tmp_path / "out.csv").stat().st_gid, mode_of("out.csv")) == (NOBODY, 0o600)


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is absent")
def test_a_file_is_synced_before_it_replaces_another_and_its_folder_after(write, tmp_path):
    write("a.csv", DAY), write("out.parquet", "the last good output")
    trace = ["strace", "-fy", "-o", "trace", "-e", "trace=fsync,rename,renameat,renameat2"]
    subprocess.run(
        [*trace, sys.executable, "-m", "tamis", "convert", "a.csv", "out.parquet"], check=True
    )
    folder = re.escape(str(tmp_path))
    order = rf"(?s)fsync\(\d+<[^>]*\.partial>\).*rename.*out\.parquet.*fsync\(\d+<{folder}>\)"
    assert re.search(order, (tmp_path / "trace").read_text())


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_leaves_the_old_file_and_no_partial_one(write, tmp_path, python, number):
    old = write("out.csv", "old")
    process = python("""
        import time
        slow = FilterRows(lambda row: time.sleep(0.05))
        (CSVSource(b"a\\n" + b"1\\n" * 5000) | slow).to_csv("out.csv")
    """)
    wait_for(lambda: any(tmp_path.glob(".tamis-*")), process)
    process.send_signal(number)
    assert process.wait(30) == -number
    assert (os.listdir(), old.read_text()) == (["out.csv"], "old")


def test_a_handler_of_the_program_and_a_forked_child_are_left_alone(printed):
    said = printed("""
        import os
        def fork(row):
            if (child := os.fork()) == 0:
                os.kill(os.getpid(), signal.SIGTERM)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), end=" ")
            return True
        signal.signal(signal.SIGHUP, lambda *_: print("handled", end=" "))
        hang_up = FilterRows(lambda row: not os.kill(os.getpid(), signal.SIGHUP))
        rows = CSVSource(b"a\\n1\\n") | hang_up
        (rows | FilterRows(fork)).to_csv("out.csv")
        print(*open("out.csv").read().split())
    """)
    assert said == "handled -15 a 1"


def test_ctrl_c_while_a_workbook_is_zipped_leaves_the_old_file(write, tmp_path, python):
    old = write("out.xlsx", "old")
    write("a.csv", "a,b\n" + "".join(f"{n},x{n * 7919}\n" for n in range(40_000)))
    process = python("CSVSource('a.csv').write(ExcelSink('out.xlsx'))")
    wait_for(lambda: any(path.stat().st_size for path in tmp_path.glob(".tamis-*")), process)
    process.send_signal(signal.SIGINT)
    errors = process.communicate(timeout=60)[1]
    assert "KeyboardInterrupt" in errors
    assert "ZipWriter" not in errors
    assert (sorted(os.listdir()), old.read_text()) == (["a.csv", "out.xlsx"], "old")


@pytest.mark.parametrize(
    "work", ["CSVSource('pipe').count()", "rows.to_csv('pipe')", "rows.to_csv('/dev/stdout')"]
)
def test_ctrl_c_ends_a_wait_for_a_pipe(python, work):
    os.mkfifo("pipe")
    process = python(f"rows = CSVSource(b'a\\n' + b'1\\n' * 200_000)\nprint(flush=True)\n{work}")
    process.stdout.readline()
    for _ in range(20):
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
    assert process.poll() == -signal.SIGINT


def test_a_workbook_on_a_full_disk_fails_in_one_message(capfd):
    with pytest.raises(SinkError, match="No space left"):
        CSVSource(b"a\n" + b"".join(b"x%d\n" % n for n in range(9000))).write(
            ExcelSink("/dev/full")
        )
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "work",
    [
        "(CSVSource('a.csv') | MapRows(dict)).to_csv('/dev/null')",
        "CSVSource(open('a.csv', 'rb')).count()",
        "CSVSource('a.csv').write(ExcelSink('/dev/null'))",
        "pd.connect(memory_limit='8MB').read_csv('a.csv').sort_values('b').write_csv('/dev/null')",
    ],
)
def test_a_full_temporary_folder_is_named(write, tmp_path, printed, work):
    write("a.csv", "a,b\n" + "".join(f"{n},{'x' * 200}{n}\n" for n in range(60_000)))
    said = printed(f"""
        import os, resource, tamis.frame as pd
        os.mkdir("scratch")
        os.environ["TMPDIR"] = os.path.abspath("scratch")
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        try:
            {work}
        except OSError as error:
            print(error)
    """)
    assert str(tmp_path / "scratch") in said
    assert "TMPDIR" in said
    assert "a.csv" not in said


@pytest.mark.parametrize("extension", ["zst", "gz", "bz2", "xz"])
def test_a_flipped_bit_in_compressed_output_changes_no_value_unseen(tmp_path, extension):
    chance, path = random.Random(1), tmp_path / f"my token=1.csv.{extension}"
    rows = [{"a": str(chance.random())} for _ in range(2000)]
    IterSource(rows).to_csv(path)
    data, refused = path.read_bytes(), 0
    assert len(data) < 30_000
    for at in chance.sample(range(100, len(data) - 100), 30):
        try:
            assert CSVSource(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]).collect() == rows
        except ParseError:
            refused += 1
    assert refused > 25


def test_rejects_never_replace_redirected_standard_input(write, tmp_path):
    day = write("day.csv", DAY)
    command = "-m tamis convert - out.csv --cast a=int --rejects day.csv"
    with open(day, "rb") as stdin:
        done = subprocess.run(
            [sys.executable, *command.split()], stdin=stdin, cwd=tmp_path, capture_output=True
        )
    assert done.returncode != 0
    assert b"which is an input" in done.stderr
    assert day.read_text() == DAY


def test_rows_without_columns_do_not_replace_their_input(write):
    day = write("day.csv", DAY)
    with pytest.raises(SinkError, match="its own input"):
        (CSVSource(day) | MapRows(lambda row: {})).to_csv(day)
    assert day.read_text() == DAY


def test_a_table_as_text_does_not_replace_its_database_or_workbook(tmp_path):
    ROWS.write(tamis.SQLSink(database := tmp_path / "shop.db", "t"))
    ROWS.write(ExcelSink(workbook := tmp_path / "shop.xlsx"))
    with pytest.raises(PlanError, match="would replace the database"):
        tamis.SQLSource(database, table="t").to_csv(database)
    with pytest.raises(SinkError, match="cannot hold CSV"):
        tamis.ExcelSource(workbook).to_csv(workbook)
    assert tamis.scan(database).collect() == tamis.scan(workbook).collect() == ROWS.collect()
