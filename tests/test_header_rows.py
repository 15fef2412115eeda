"""Headers of several rows, the question about them, and the count of what lies above them."""

import io
import subprocess
import sys

import pytest
import tamis.frame as pd
from tamis import CSVSource, JSONSink, ParseError, PlanError
from test_table_edges import delimited, question, sheet, skipped, values

TITLES = [["Sales by quarter"], [], []]
UPPER = ["Region", "Plan", None, "Actual", None]
LOWER = [None, "Q1", "Q2", "Q1", "Q2"]
NAMES = ["Region", "Plan Q1", "Plan Q2", "Actual Q1", "Actual Q2"]
DATA = [["North", 1, 2, 3, 4], ["South", 5, 6, 7, 8]]
REPORT = [*TITLES, UPPER, LOWER, *DATA]
TEXT = "Sales\n\n\nRegion,Plan,,Actual,\n,Q1,Q2,Q1,Q2\nNorth,1,2,3,4\nSouth,5,6,7,8\n"


@pytest.fixture(params=[delimited, sheet])
def source(request):
    return request.param


@pytest.mark.parametrize("options", [{"header": [3, 4]}, {"skip_rows": 2, "header": (1, 2)}])
def test_rows_are_joined_and_labels_spread(source, options):
    table = source(REPORT, **options)
    assert (table.schema().names, values(table), skipped(table)) == (NAMES, DATA, 3)


@pytest.mark.parametrize(
    ("top", "names"),
    [
        (
            [["In", None, None, "Out"], ["a", None, "b", None], ["x", "y", "x", "y"]],
            ["In a x", "In a y", "In b x", "Out y"],
        ),
        (
            [["who", "mass", "age", "note"], [None, "(kg)", None, None]],
            ["who", "mass (kg)", "age", "note"],
        ),
        (
            [[None, 2023, None, 2024], ["who", " a ", "b", "a"]],
            ["who", "2023 a", "2023 b", "2024 a"],
        ),
        ([["who", "In", "In", "n"], ["who", "a", "a", None]], ["who", "In a", "In a.1", "n"]),
    ],
)
def test_a_label_holds_until_the_next_in_its_row_or_above(source, top, names):
    table = source([*top, ["Ann", 1, 2, 3]], header=list(range(len(top))))
    assert (table.schema().names, values(table)) == (names, [["Ann", 1, 2, 3]])


def test_rows_between_those_given_are_skipped_and_counted(source):
    table = source([UPPER, ["in", "units"], LOWER, *DATA], header=[0, 2])
    assert (table.schema().names, values(table), skipped(table)) == (NAMES, DATA, 1)


@pytest.mark.parametrize("header", [4, [4]])
def test_one_row_may_be_numbered(source, header):
    assert source(REPORT, header=header).schema().names[1:] == ["Q1", "Q2", "Q1.1", "Q2.1"]


@pytest.mark.usefixtures("every_tuning")
def test_repeats_of_all_its_rows_are_skipped(source):
    table = source([UPPER, LOWER, *DATA] * 3, header=[0, 1])
    assert (values(table), skipped(table)) == (DATA * 3, 4)


def test_an_upper_row_may_end_early():
    table = CSVSource(b"Region;Plan;;Actual\n;Q1;Q2;Q1;Q2\nNorth;1,5;2;3;4\n", header=[0, 1])
    assert table.collect() == [dict(zip(NAMES, ["North", "1,5", "2", "3", "4"], strict=True))]


@pytest.mark.parametrize("delimiter", [",", "::"])
def test_bad_quotes_in_an_upper_row_are_named(delimiter):
    data = b'"Plan"x,\na,b\n1,2\n'.replace(b",", delimiter.encode())
    with pytest.raises(ParseError, match="line 1: the header has a quote"):
        CSVSource(data, delimiter=delimiter, header=[0, 1]).collect()


def test_the_question_shows_the_rows_and_the_choices(source):
    error = question(source(REPORT))
    assert 'row 3 is "Region' in error.message
    assert "row 4 is" in error.message
    for choice in ("skip_rows=3", "skip_rows=4", "header=[3, 4]", "header=False"):
        assert choice in error.hint


@pytest.mark.parametrize("header", [[2, 3], [4, 9], [90, 91], 2**63])
def test_a_row_that_is_not_there_is_named(source, header):
    with pytest.raises(ParseError, match="empty or past the end"):
        source(REPORT, header=header).collect()


@pytest.mark.parametrize("header", [[], [1, 0], [1, 1], [-1], [0, 500], "0", [0.5]], ids=str)
def test_bad_numbers_are_refused(source, header):
    with pytest.raises(PlanError, match="header="):
        source(REPORT, header=header).collect()


@pytest.mark.usefixtures("every_tuning")
def test_titles_are_counted_once_for_each_file():
    titled = b"Sales\n\nid,name\n" + b"1,Ann\n" * 30
    report = CSVSource([titled, titled]).write(JSONSink(io.BytesIO()))
    assert (report.rows_read, report.rows_skipped, report.rows_written) == (64, 4, 60)
    assert skipped(CSVSource(b"Sales\n\nid,name\n")) == 2


def test_a_frame_counts_rows_as_pandas_does_and_its_hint_works():
    with pytest.raises(ParseError, match=r"skiprows=3 with header=\[0, 1\]"):
        pd.read_csv(TEXT.encode()).collect()
    for options in ({"skiprows": 3, "header": [0, 1]}, {"header": [1, 2]}):
        frame = pd.read_csv(TEXT.encode(), **options).to_pandas()
        assert (list(frame.columns), frame.to_numpy().tolist()) == (NAMES, DATA)


def test_the_command_line_advises_a_flag_that_works(write):
    command = [sys.executable, "-m", "tamis", "convert", write("in.csv", TEXT), "-", "--to", "csv"]
    assert "--header 3,4 " in subprocess.run(command, capture_output=True, text=True).stderr
    done = subprocess.run([*command, "--header", "3,4"], capture_output=True, text=True)
    assert done.stdout.splitlines()[0] == ",".join(NAMES)
