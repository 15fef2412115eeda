"""`tamis peek`, `tamis convert` and `tamis sql`."""

import gzip
import inspect
import json
import re
import shlex
import signal
import subprocess
import sys
import time
from datetime import date
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis
from tamis.cli import main, sources
from tamis.file_sources import TextOptions

TAMIS = [sys.executable, "-m", "tamis"]
ORDERS = """\
Id,Status,Amount,Order date,Code,Goal
1,Active,50,2025-01-05,007,60
2,Active,150.5,2025-11-12,7,100
3,Closed,900,2025-12-01,a=b,900
4,,20,2024-03-04,,10
"""


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path, write):
    """Runs a command line in a folder that holds orders.csv, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    write("orders.csv", ORDERS)

    def cli(line, *more, status=0):
        try:
            got = main([*shlex.split(line), *map(str, more)])
        except SystemExit as stop:
            got = stop.code
        out, err = capsys.readouterr()
        assert got == status, err
        return SimpleNamespace(out=out, err=err)

    return cli


def python_result(peeked):
    return eval(peeked.splitlines()[-1], {"tamis": tamis})


def test_peek(cli, write):
    write("it's.csv", "Sales\n\nid;price;day\n007;1,5;2025-01-31\n008;2;\n")
    out = cli("peek", "it's.csv").out
    assert "CSV, delimiter ';', header on line 3" in out
    assert "3 columns, 2 rows" in out
    assert re.search(r"id +string\n +price +double\n +day +date32", out)
    assert re.search(r"007 +1.5 +2025-01-31\n +008 +2.0 +null", out)
    assert python_result(out).to_pylist()[0] == {
        "id": "007",
        "price": 1.5,
        "day": date(2025, 1, 31),
    }


@pytest.mark.parametrize(
    ("name", "flags", "said", "rows"),
    [
        ("csv/uk-nhs-spend-cp1252.csv", "--encoding cp1252", "header on line 3", 89),
        ("xml/pandas-books.xml", "", "rows bookstore/book", 3),
        ("crystal/logbook-nested-groups.xml", "", "on offer for --groups: EmpNum1", 409),
        ("crystal/legacy-election-small.xml", "--groups --names field", "Crystal", 37),
        ("crystal/cranach-graphics-indented.xml", "--row-tag Group", "list<", 18),
        ("json/jenkins-jobs-wrapped.json", "--records jobs", "JSON", 875),
    ],
)
def test_peek_ends_with_the_line_that_reads_the_file(cli, corpus, name, flags, said, rows):
    out = cli(f"peek {flags}", corpus / name).out
    assert said in out
    assert python_result(out).num_rows == rows


def test_peek_points_out_json_text(cli, write):
    out = cli("peek", write("t.jsonl", '{"a":1,"b":1}\n{"a":[2],"b":2}\n')).out
    assert re.search(r"JSON text.*: a\n", out)


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        (["9", "72", "***"], "a b: numbers, but for '***'; --null-values"),
        (["9", "72", "a b"], "a b: numbers, but for 'a b'"),
        (["£9.50", "£1,200.00"], "a b: numbers; pass --cast 'a b=decimal' to"),
        (["9.5%", "12%"], "a b: numbers; pass --cast 'a b=decimal' --percent"),
        (["9.50 DR", "12.00 CR"], "a b: numbers; pass --cast 'a b=decimal' --negative DR"),
        (["£9.50", "£2.00", "€1.00"], "a b: numbers, but for '€1.00'\n"),
        (["4711", "12E3"], None),
        (["(1.200,50)", "7,25"], "a b: numbers; pass --cast 'a b=decimal'"),
        (["23.02.2025", "01.03.2025"], "a b: dates; pass --cast 'a b=date'"),
        (["02/23/2025 10:30", "03/01/2025 09:00"], "a b: dates; pass --cast 'a b=datetime'"),
        (["23/02/2025", "24/02/2025", "tbc"], "a b: dates, but for 'tbc'"),
        (["007", "12", "13"], None),
        (["+4712345678", "+4787654321"], None),
        (["A1", "B2", "3"], None),
        (["1", "2"], None),
        (["", " "], None),
    ],
)
def test_peek_points_out_text_that_holds_numbers_or_dates(cli, write, cells, said):
    write("t.csv", "id\ta b\n" + "".join(f"1\t{cell}\n" for cell in cells))
    out = cli("peek t.csv").out
    assert said in out if said else "Read as text" not in out
    for flags in re.findall(r"pass (--cast .*) to convert or sql", out):
        cli(f"convert t.csv o.parquet {flags}")
        cli(f"sql \"SELECT * FROM 't.csv'\" -o q.parquet {flags}")
        assert pq.read_table("o.parquet")["a b"] == pq.read_table("q.parquet")["a b"]


def test_peek_parquet(cli):
    pq.write_table(pa.table({"at": pa.array([1], pa.timestamp("ns")), "b": [b"\x1b"]}), "t.parquet")
    out = cli("peek t.parquet").out
    assert "timestamp[ns]" in out
    assert python_result(out) == pq.read_table("t.parquet")


@pytest.mark.parametrize(
    ("name", "start", "row", "end"),
    [
        ("t.csv", "n,s\n", "1,x\n", "1,2,3\n"),
        ("t.jsonl", "", '{"n":1}\n', "{\n"),
        ("t.xml", "<t>", "<r><n>1</n></r>", "<other><n>1</n></other>" * 2 + "</t>"),
    ],
    ids=["csv", "jsonl", "xml"],
)
def test_peek_looks_only_at_the_start_and_says_so(cli, write, name, start, row, end):
    out = cli("peek", write(name, start + row * (5_000_000 // len(row)) + end)).out
    assert "types from the first 1,000 rows only" in out
    assert re.search(r"n +int64", out)
    with pytest.raises(tamis.ParseError):
        python_result(out)


def test_control_characters_never_reach_the_terminal(cli, write):
    write("t.csv", 'a\x1b[2J,b\n"\x1b]0;x\x07\r\n\x9b\u202e",1\n')
    outputs = [
        cli("peek t.csv").out,
        cli("convert t.csv - --explain").out,
        cli("convert t.csv - --select nope", status=1).err,
    ]
    assert all(text.replace("\n", "").isprintable() for text in outputs)
    assert r"\x1b]0;x\x07\r\n\x9b\u202e" in outputs[0]


def test_convert_with_every_stage(cli):
    said = cli(
        "convert orders.csv o.parquet --rename 'Order date=day' --select Id,Amount,day --drop Id"
        " --cast 'Amount=decimal(10,2),day:date' --where 'Goal > 60' --where 'Id != 3'"
    )
    assert pq.read_table("o.parquet").to_pylist() == [
        {"Amount": Decimal("150.50"), "day": date(2025, 11, 12)}
    ]
    assert re.fullmatch(r"4 rows read, 3 filtered out, 1 written to o.parquet in .* s\n", said.err)
    assert said.out == ""


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--select id,lines --explode lines --flatten", "id,lines.n\n1,5\n1,6\n2,\n"),
        ("--explode lines --flatten --where '`lines.n` > 5' --select id,to.city", "1,Oslo\n"),
        ("--select id,to --flatten --drop id", "to.city\nOslo\nLyon\n"),
    ],
)
def test_nested_columns_are_opened(cli, write, flags, expected):
    write(
        "t.jsonl",
        '{"id": 1, "to": {"city": "Oslo"}, "lines": [{"n": 5}, {"n": 6}]}\n'
        '{"id": 2, "to": {"city": "Lyon"}, "lines": []}\n',
    )
    assert cli(f"convert t.jsonl - {flags}").out.removeprefix("id,to.city\n") == expected


@pytest.mark.parametrize(
    ("target", "load", "expected"),
    [
        ("o.csv.gz", gzip.decompress, b"Id,Goal\n1,60\n"),
        ("o.TSV", bytes, b"Id\tGoal\n1\t60\n"),
        ("o.csv --out-delimiter ';' --out-no-header", bytes, b"1;60\n"),
        ("o.json", json.loads, [{"Id": 1, "Goal": 60}]),
        ("o.jsonl", json.loads, {"Id": 1, "Goal": 60}),
        ("o.txt --to jsonl", json.loads, {"Id": 1, "Goal": 60}),
        ("o.arrow --compression lz4", lambda data: pa.ipc.open_file(data).read_all().shape, (1, 2)),
    ],
)
def test_output_formats(cli, target, load, expected):
    assert not cli(
        f"convert orders.csv {target} -q --infer-types --select Id,Goal --where Id=1"
    ).err
    assert load(Path(target.split()[0]).read_bytes()) == expected


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("Amount > 100 and Status == 'Active'", "2"),
        ("Status = Active", "12"),
        ("status != Active", "34"),
        ("Status = Nothing", ""),
        ("Status in (Closed, 'x') or Amount < 30", "34"),
        ("Status not in ['Active']", "34"),
        ("not (50 <= Amount < 900)", "34"),
        ("Amount == Goal", "3"),
        ("Amount == `Goal`", "3"),
        ("`Order date` >= 2025-11-12", "23"),
        ("`Order date` < '2025-01-01'", "4"),
        ("Code = 007", "1"),
        ('Code == "a=b"', "3"),
        ("Status is None", "4"),
        ("Status is not null and Amount > -1", "123"),
        ("'ose' in Status", "3"),
        ("Status.lower().startswith('act')", "12"),
        ("Status.contains('^C.*d$')", "3"),
    ],
)
def test_where(cli, condition, ids):
    out = cli("convert orders.csv - --select Id --out-no-header --where", condition).out
    assert out.replace("\n", "") == ids


@pytest.mark.parametrize("column", ["active", "Active"])
@pytest.mark.parametrize("condition", ["Status = {}", "Status != {}", "Status in (x, {})"])
def test_a_word_that_could_be_text_or_a_column_shows_both_spellings(cli, write, column, condition):
    write("t.csv", f"Id,Status,{column}\n1,Active,yes\n2,no,no\n")
    line = "convert t.csv - --select Id --out-no-header --where"
    err = cli(line, condition.format("Active"), status=1).err
    assert "'Active'" in err
    assert "`Active`" in err
    assert cli(line, "Status = 'Active'").out == "1\n"
    assert cli(line, "Status = `Active`").out == "2\n"


def test_a_word_far_down_a_column_of_numbers_is_a_doubt_too(cli, write):
    write("t.csv", "Score,Absent\n" + "1,0\n" * 5000 + "Absent,1\n")
    assert "`Absent`" in cli("convert t.csv - --where", "Score = Absent", status=1).err


@pytest.mark.parametrize(
    ("written", "iso"),
    [
        ("2025-01-31T10", "2025-01-31T10:00:00"),
        ("2025-01-31T10:00:00.5", "2025-01-31T10:00:00.500000"),
        ("2025-01-31T10:00Z", "2025-01-31T10:00:00Z"),
        ("2025-01-31T10:00:00.25+01", "2025-01-31T09:00:00.25Z"),
        ("2025-01-31T10:00-0130", "2025-01-31T11:30:00Z"),
    ],
)
def test_where_reads_iso_times(cli, write, written, iso):
    write("t.csv", f"n,at\n1,{iso}\n2,{iso.replace('31', '30')}\n")
    assert cli("convert t.csv - --select n --where", f"at = {written}").out == "n\n1\n"


def test_where_keeps_line_breaks_and_backticks_inside_quotes(cli, write):
    write("t.csv", 'n,"a\n`b"\n1,"x\ny"\n2,x y\n')
    condition = "`a\n``b` = 'x\ny'\nand n != ''"
    assert cli("convert t.csv - --select n --where", condition).out == "n\n1\n"


def test_where_refuses_a_time_that_it_would_round(cli):
    condition = "`Order date` > 2025-01-31T10:00:00.1234567"
    assert "cannot read --where" in cli("convert orders.csv - --where", condition, status=1).err


def test_where_with_types_structs_and_a_late_key(cli, write):
    write("t.jsonl", '{"µ":1,"a":{"b":2},"ok":true}\n{"µ":2,"a":{"b":2},"ok":true,"late":2}\n')
    for condition in ("µ * 2 > a.b and ok = true", "µ = late"):
        assert cli("convert t.jsonl - --select µ --where", condition).out == "µ\n2\n"


@pytest.mark.parametrize(
    "condition",
    [
        "open('made', 'w')",
        "Amount >",
        "Amount > 1 & Id < 3",
        "Amount > 1,000",
        "Amount > 1 # or more",
        "Amount > 1) or (Id > 1",
        "`Order date` > 3/4/2025",
        "Status = Not active",
        "",
    ],
)
def test_a_condition_that_is_not_understood_is_refused(cli, condition):
    assert (
        "cannot read --where"
        in cli("convert orders.csv made --to csv --where", condition, status=1).err
    )
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        (
            "x\n1\t'é\t'\n",
            r"--delimiter '\t' --quotechar \' --skip-rows 1 --no-header --names a,b",
            {"a": "1", "b": "é\t"},
        ),
        (
            '#c\na,b,c\n"\\,,-\n',
            r"--comment '#' --quotechar '' --escapechar '\' --short-rows pad --null-values -",
            {"a": '",', "b": None, "c": None},
        ),
        (
            "a;b\n$1,234;03/04/2025\n",
            "--schema a=float,b=date --decimal , --strip $ --monthfirst",
            {"a": 1.234, "b": "2025-03-04"},
        ),
        (
            "a\n03/04/2025\n",
            "--cast a=date --dayfirst --source-column f --row-number-column n",
            {"a": "2025-04-03", "f": "in", "n": 1},
        ),
        (
            "a,b,c\n5%,7 DR,31-OCT-55\n",
            "--cast a=float,b=int,c=date --percent --negative DR --first-year 1950",
            {"a": 0.05, "b": -7, "c": "1955-10-31"},
        ),
        ("a,b\n86400000,x\n", "--cast a=date --unit ms --drop b", {"a": "1970-01-02"}),
        (
            "a\n2022-11-06 01:00\n",
            "--cast a=datetime --time-zone America/Denver --ambiguous latest",
            {"a": "2022-11-06T01:00:00-07:00"},
        ),
        ('"a,b",c\nx,2\n', "--cast '`a,b`=int' --cast-errors null --drop c", {"a,b": None}),
        ("[a],b\n1,2\n", "--from csv", {"[a]": "1", "b": "2"}),
        ('{"d":{"i":[{"a":1}]}}', "--records d.i", {"a": 1}),
        (
            '<t><id>9</id><r><l>&eacute;</l><p k="x" v="y"/></r></t>',
            "--row-tag r,s --tag-column tag --lists l --keyed p=k,v --parents id=t/id"
            " --entities html",
            {"tag": "r", "id": "9", "l": ["é"], "x": "y"},
        ),
    ],
)
def test_source_flags(cli, write, content, flags, expected):
    write("in", content)
    assert json.loads(cli(f"convert in - --to jsonl {flags}").out) == expected


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("v,n\n1.10,1\n1.1,2\n", "--cast v=str"),
        ("v,n\n1.10,1\n1.1,2\n", "--cast v=category"),
        ("V ,n\n1.10,1\n1.1,2\n", "--cast v=string"),
        ("n,v\n1.10,1\n1.1,2\n", "--rename n=v,v=n --cast v=str"),
        ("<t><r v='1.10' n='1'/><r v='1.1' n='2'/></t>", "--cast v=str"),
        (
            "<t><r><a v='1.10'/><n>1</n></r><r><a v='1.1'/><n>2</n></r></t>",
            "--flatten --cast a.v=str",
        ),
    ],
)
def test_a_column_cast_to_text_is_not_inferred_first(cli, write, content, flags):
    write("in", content)
    rows = json.loads(cli(f"convert in - --to json --infer-types {flags}").out)
    assert [list(row.values()) for row in rows] == [["1.10", 1], ["1.1", 2]]


def test_every_source_option_has_a_flag():
    kinds = (tamis.CSVSource, tamis.XMLSource, tamis.CrystalXMLSource, tamis.JSONSource)
    options = {name for kind in kinds for name in inspect.signature(kind).parameters}
    assert (options | set(TextOptions.__annotations__)) - set(sources.OPTIONS) == {
        "path",
        "options",
    }


def test_rejects_and_max_errors(cli):
    line = "convert orders.csv o.csv --cast Amount=int --rejects bad.jsonl"
    assert "--max-errors 0" in cli(line, "--max-errors", 0, status=1).err
    assert not Path("o.csv").exists()
    assert "1 rejected to bad.jsonl, 3 written" in cli(line).err
    assert json.loads(Path("bad.jsonl").read_bytes())["line"] == 3


def test_max_errors_as_a_share(cli):
    line = "convert orders.csv o.csv --cast Amount=int --rejects bad.jsonl --max-errors"
    assert "--max-errors" in cli(line, "0.2", status=1).err
    assert not Path("o.csv").exists()
    assert "1 rejected" in cli(line, "0.3").err
    assert "a share such as" in cli(line, "1.5", status=1).err


def test_other_sheets_are_only_discarded_on_request(cli):
    cli("convert orders.csv o.xlsx --out-sheet Old")
    line = "convert orders.csv o.xlsx --out-sheet New"
    assert "--mode replace" in cli(line, status=1).err
    assert tamis.ExcelSource("o.xlsx", sheet="Old").count() == 4
    cli(line, "--mode", "replace")
    assert tamis.ExcelSource("o.xlsx", sheet="New").count() == 4


def test_explain_writes_nothing(cli):
    assert (
        "columns: 2 of 6"
        in cli("convert orders.csv o.csv --select Id --where 'Goal > 1' --explain").out
    )
    assert not Path("o.csv").exists()


@pytest.mark.parametrize(
    ("content", "line", "said"),
    [
        (b"", "peek absent.csv", "absent.csv: No such file"),
        (b"a\n\xe9\n", "peek in", "such as --encoding cp1252\n"),
        (b"a,b\n1\n", "peek in", "--short-rows pad"),
        (b"1,2\n3,4\n", "peek in --names a,b", "--no-header"),
        (
            b"a\n03/04/2025\n",
            "convert in o.csv --cast a=date",
            "--dayfirst, --monthfirst or --date-format",
        ),
        (b"a\n5%\n", "convert in o.csv --cast a=float", "hint: --percent divides"),
        (b"a\n5 DR\n", "convert in o.csv --cast a=float", "--negative DR"),
        (b"a\n31-OCT-55\n", "convert in o.csv --cast a=date", "--first-year 1950"),
        (b"a\nencoding=x\n", "convert in o.csv --cast a=int", '"encoding=x"'),
        (b"<t><r/></t>", "peek in --delimiter ,", "--delimiter does not apply to XML"),
        (b"a\n1\n", "convert in o.xyz", "--to"),
        (b"a\n1\n", "convert in no/o.csv", "no/o.csv"),
        (b"a\n1\n", "convert in o.csv --compression zstd", "--compression does not apply"),
        (b"a\n1\n", "convert in o.csv --cast a=integr", "integr"),
        (b"a\n1\n", "convert in o.csv --cast 'a=decimal(99,1)'", "decimal"),
        (b"a\n1\n", "convert in o.csv --cast a", "NAME=VALUE"),
        (b"a\n1\n", "convert in o.csv --max-errors 1", "--max-errors needs --rejects"),
        (b"a\n1\n", "convert in o.csv --threads 0", "threads"),
        (b"a\n1\n", "convert in o.csv --where 'b > 1'", 'no column named "b"'),
        (b"a\n1\n", "convert in", "OUT"),
    ],
)
def test_an_error_is_its_message(cli, write, content, line, said):
    write("in", content)
    result = cli(line, status=1)
    assert (result.out, result.err[:7]) == ("", "tamis: ")
    assert said in result.err


@pytest.mark.parametrize("command", ["", "peek", "convert", "sql"])
def test_help_has_examples(cli, command):
    assert f"examples:\n  tamis {command}" in cli(f"{command} --help").out


def test_standard_streams():
    def run(*arguments):
        data = gzip.compress(ORDERS.encode())
        return subprocess.check_output([*TAMIS, *arguments], input=data, timeout=60)

    parquet = run(
        "convert", "-", "-", "--to", "parquet", "--where", "Status=Closed", "--infer-types"
    )
    assert pq.read_table(pa.BufferReader(parquet))["Amount"].to_pylist() == [900]
    assert b"6 columns, 4 rows" in run("peek", "-")


def test_ordering_text_that_spells_numbers_says_which_flags_to_use(cli, write):
    write("t.csv", "a,b\n9,10\n")
    err = cli("convert t.csv - --where", "a > b", status=1).err
    assert "hint: put --cast NAME=TYPE before --where, or pass --infer-types" in err
    assert "cast one to str" in err
    assert cli("convert t.csv - --cast a=int --where", "a > b").out == "a,b\n"
    assert cli("convert t.csv - --infer-types --where", "a > b").out == "a,b\n"
    assert cli("convert t.csv - --where", "a + '' > b").out == "a,b\n9,10\n"


@pytest.mark.parametrize("condition", ["Amount * Goal > 1", "Id.lower() == 'a'"])
def test_a_condition_of_the_wrong_types_points_to_the_cast_flag(cli, condition):
    err = cli("convert orders.csv - --cast Id=int --where", condition, status=1).err
    assert "first, with --cast NAME=TYPE" in err


def test_convert_does_not_import_pyarrow(write, tmp_path):
    script = "import sys, tamis.cli; print(tamis.cli.main(), 'pyarrow' in sys.modules)"
    line = "convert t.csv o.parquet --infer-types --cast Amount=decimal --rejects r.csv --where"
    write("t.csv", ORDERS)
    command = [sys.executable, "-c", script, *line.split(), "Status = Active"]
    assert subprocess.check_output(command, cwd=tmp_path, timeout=60) == b"0 False\n"


@pytest.mark.parametrize("arguments", [["convert", "t.csv", "-"], ["peek", "t.csv", "-n", "30000"]])
def test_a_closed_pipe_ends_quietly(write, tmp_path, arguments):
    write("t.csv", "a,b\n" + "1,2\n" * 200_000)
    pipe = subprocess.PIPE
    with subprocess.Popen([*TAMIS, *arguments], cwd=tmp_path, stdout=pipe, stderr=pipe) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(timeout=60), process.stderr.read()) == (141, b"")


def shell(line, folder):
    command = f"{shlex.join(TAMIS)} {line}"
    return subprocess.run(command, shell=True, cwd=folder, capture_output=True, timeout=60)


@pytest.mark.parametrize(
    ("line", "stream"),
    [
        ("convert - o.csv <&-", "input"),
        ("peek - <&-", "input"),
        ("convert t.csv - >&-", "output"),
        ("convert t.csv o.csv --explain >&-", "output"),
        ("peek t.csv >&-", "output"),
        ("sql \"SELECT * FROM 't.csv'\" >&-", "output"),
    ],
)
def test_a_closed_standard_stream_is_a_message(write, tmp_path, line, stream):
    write("t.csv", "a\n1\n")
    done = shell(line, tmp_path)
    assert done.returncode == 1
    assert done.stderr.decode().startswith(f"tamis: standard {stream} is closed\n")


def test_a_closed_stream_that_is_not_needed_changes_nothing(write, tmp_path):
    write("t.csv", "a\n1\n")
    assert shell("convert t.csv o.csv <&- >&-", tmp_path).returncode == 0
    assert (tmp_path / "o.csv").read_text() == "a\n1\n"
    done = shell("convert t.csv - 2>&-", tmp_path)
    assert (done.returncode, done.stdout) == (0, b"a\n1\n")


def test_ctrl_c_while_input_is_stalled(write):
    out, pipe = write("o.csv", "old"), subprocess.PIPE
    script = (
        "import signal, sys, tamis.cli; signal.signal(signal.SIGINT, signal.default_int_handler);"
        " sys.exit(tamis.cli.main())"
    )
    command = [sys.executable, "-c", script, "convert", "-", out]
    with subprocess.Popen(command, stdin=pipe, stderr=pipe) as process:
        try:
            # More than a pipe holds, so the command is reading by the time this returns.
            process.stdin.write(b"a,b\n" + b"1,2\n" * 500_000)
            process.stdin.flush()
            time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            assert (process.wait(timeout=10), process.stderr.read()) == (130, b"")
        finally:
            process.kill()
    assert (out.read_text(), list(out.parent.iterdir())) == ("old", [out])


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        (b"a\nRen\xe9e\n", "--encoding cp1252", "Renée"),
        (b"a\n9\n72\n***\n", "--null-values '***'", "72"),
        (b"a\n9\n72\n***\n", "--cast a=int --cast-errors null", "72"),
        (b"a\n02/01/2025\n01/02/2025\n", "--cast a=date --dayfirst", "2025-02-01"),
        (b"a\n1.15\n0.2\n", "--cast a=decimal", "1.15"),
        (b"a\n1.10\n1.1\n", "--cast a=str", "1.10"),
        (b"a,b\n9,1\n72,2\n", "--schema a=str", "9"),
        (b'{"x": [{"a": 1}], "y": [{"a": 2}]}', "--records y", "2"),
        (b"<t><x a='9'/><x a='72'/><y a='99'/><y a='1'/></t>", "--row-tag x", "72"),
    ],
)
def test_sql_takes_the_flags_of_an_input(cli, write, content, flags, expected):
    write("in", content)
    assert cli(f"sql \"SELECT max(a) AS m FROM 'in'\" {flags}").out == f"m\n{expected}\n"


def test_sql_flags_keep_a_folders_partitions(cli, write):
    Path("sales/year=2025").mkdir(parents=True)
    write("sales/year=2025/a.csv", b"city\nMalm\xf6\n")
    assert cli("sql \"SELECT * FROM 'sales'\" --encoding cp1252").out == "city,year\nMalmö,2025\n"


def test_sql_flags_reach_only_the_tables_named(cli, write):
    write("old.csv", "id,a\n1,é\n".encode("cp1252"))
    write("new.csv", "id,b\n1,é\n".encode())
    line = "sql \"SELECT a, b FROM 'old.csv' JOIN 'new.csv' USING (id)\" --encoding cp1252"
    assert "--options-for" in cli(line, status=1).err
    assert "'old.csv'" in cli(line, "--options-for", "odd.csv", status=1).err
    assert cli(line, "--options-for", "old.csv").out == "a,b\né,é\n"


def test_sql_flags_show_no_password(cli):
    query = "SELECT * FROM 'postgresql://me:hunter2@localhost/a#t', 'orders.csv'"
    for more in ([], ["--options-for", "postgresql://me:hunter2@localhost/b"]):
        assert "hunter2" not in cli("sql --encoding cp1252", query, *more, status=1).err


def test_sql_names_the_flag_that_an_input_needs(cli, write):
    write("page.json", '{"items": [{"id": 1}, {"id": 2}]}')
    assert "--records items" in cli("sql", "SELECT * FROM 'page.json'", status=1).err


def test_sql_says_where_rejects_go(cli, write):
    write("short.csv", "a,b\n1,2\n3\n4,5\n")
    assert "tamis convert" in cli("sql", "SELECT * FROM 'short.csv'", status=1).err
    assert "tamis convert" not in cli("sql", "SELECT nope FROM 'orders.csv'", status=1).err


MODELS = """\
from pydantic import BaseModel, Field

class Order(BaseModel):
    Id: int
    Amount: float = Field(lt=500)

LIMIT = 500
"""


@pytest.fixture
def models(write, monkeypatch):
    """The module `shop_models`, in the working folder and nowhere on Python's path."""
    write("shop_models.py", MODELS)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
    yield
    sys.modules.pop("shop_models", None)


def test_a_model_validates_in_its_place_among_the_stages(cli, models):
    convert = "convert orders.csv - -q --to jsonl --model shop_models:Order"
    assert "line 4" in cli(convert, status=1).err
    out = cli(f"{convert} --rename Id=id --where 'Amount > 30' --rejects bad.jsonl").out
    assert list(map(json.loads, out.splitlines())) == [
        {"id": 1, "Amount": 50.0},
        {"id": 2, "Amount": 150.5},
    ]
    reject = json.loads(Path("bad.jsonl").read_text())
    assert (reject["line"], reject["stage"], reject["column"]) == (4, "Validate", "Amount")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("shop_models", "takes MODULE:CLASS"),
        ("shop_models.py:Order", "takes MODULE:CLASS"),
        ("absent_models:Order", "No module named 'absent_models'"),
        ("broken_models:Order", "ZeroDivisionError"),
        ("shop_models:Invoice", "has no 'Invoice'"),
        ("shop_models:LIMIT", "not a subclass of pydantic.BaseModel"),
    ],
)
def test_a_model_that_cannot_be_had(cli, models, write, name, message):
    write("broken_models.py", "1 / 0")
    assert message in cli(f"convert orders.csv out.csv --model {name}", status=1).err
    assert not Path("out.csv").exists()


def test_the_report_as_json(cli):
    def report():
        return json.loads(Path("report.json").read_text())

    convert = "convert orders.csv out.csv --cast Code=int"
    cli(f"{convert} --rejects bad.jsonl --report report.json")
    counts = {"rows_read": 4, "rows_rejected": 1, "rows_written": 3, "bytes_read": len(ORDERS)}
    assert report().items() >= {"status": "completed", "error": None, **counts}.items()
    assert report()["start_time"] < report()["end_time"]
    assert (
        json.loads(cli(f"{convert} --rejects bad.jsonl --report -").out).keys() == report().keys()
    )

    for failing in (convert, "convert absent.csv out.csv"):
        said = cli(f"{failing} --report report.json", status=1).err
        assert (report()["status"], f"tamis: {report()['error']}\n") == ("failed", said)
        assert "rows_written" not in report()


@pytest.mark.parametrize(
    "line",
    [
        "orders.csv out.csv --report ./orders.csv",
        "orders.csv out.json --report out.json",
        "orders.csv sqlite:///out.db --out-table t --report out.db",
        "orders.csv out.csv --rejects bad.json --report bad.json",
        "'in/*.json' out.csv --report in/a.json",
        "'in/*.json' out.csv --report in/report.json",
        "in out.csv --report in/report.json",
        "orders.csv out.csv --report absent/report.json",
        "orders.csv out.csv --report orders.csv/report.json",
        "orders.csv out.csv --report in",
        "orders.csv - --report -",
    ],
)
def test_a_report_that_has_no_place_stops_the_run_before_it_starts(cli, write, line):
    def files():
        return {path: path.read_bytes() for path in Path().rglob("*.*")}

    write("in/a.json", '[{"a": 1}]')
    before = files()
    assert "the report" in cli(f"convert {line}", status=1).err
    assert files() == before
