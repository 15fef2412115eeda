"""Real exports against Python's csv module, and the lines around a table that may pass for rows."""

import csv
import random
from pathlib import Path

import pytest
import tamis.frame as pd
from tamis import CastTypes, CSVSource, ParseError
from test_table_edges import DATA, HEADER, delimited, question, sheet, skipped, values

FOLDER = Path(__file__).resolve().parents[2] / "shared/exports/csv"
needs_exports = pytest.mark.skipif(not FOLDER.is_dir(), reason=f"{FOLDER} is absent")

# Each with its delimiter, the rows above its header, and the options that its errors ask for.
EXPORTS = {
    "br-oil-price-decimal-comma.csv": (";", 0, {}),
    "il-budget-hebrew-multiline.csv": (",", 0, {}),
    "jp-holidays-shift-jis.csv": (",", 0, {"encoding": "cp932"}),
    "mx-budget-cp1252.csv": (",", 0, {"encoding": "cp1252", "skip_footer": 1}),
    "uk-card-spend-title-rows.csv": (",", 4, {}),
    "uk-hmrc-spend.csv": (",", 0, {}),
    "us-census-cr-multiline.csv": (",", 0, {}),
    "worldbank-population-preamble.csv": (",", 4, {}),
}


@needs_exports
def test_every_export_is_listed():
    assert {path.name for path in FOLDER.iterdir()} == set(EXPORTS)


@needs_exports
@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_is_read_as_python_reads_it(name):
    (delimiter, titles, needed), path, options = EXPORTS[name], FOLDER / name, {}
    for option, value in needed.items():
        with pytest.raises(ParseError, match=f"{option}="):
            CSVSource(path, **options).count()
        options[option] = value
    with path.open(encoding=options.get("encoding", "utf-8-sig"), newline="") as file:
        header, *rows = list(csv.reader(file, delimiter=delimiter))[titles:]
    rows = rows[: len(rows) - options.get("skip_footer", 0)]
    filled = [row for row in rows if any(row)]

    source = CSVSource(path, **options)
    names = [cell or f"Unnamed: {at}" for at, cell in enumerate(header)]
    assert source.schema().names == names
    assert [[cell or "" for cell in row] for row in values(source)] == filled
    assert skipped(source) == titles + len(rows) - len(filled) + options.get("skip_footer", 0)

    frame = pd.read_csv(path, dtype=str, keep_default_na=False, **options).to_pandas()
    assert (list(frame.columns), frame.fillna("").to_numpy().tolist()) == (names, rows)


def test_the_advice_for_a_published_header_of_three_rows_works(corpus):
    path = corpus / "csv/uk-workforce-multirow-header.csv"
    assert "header=[0, 1, 2]" in question(CSVSource(path)).hint
    names = CSVSource(path, header=[0, 1, 2]).schema().names
    assert (names[0], names[3], names[5]) == (
        "Organisation name",
        "Payroll staff AO/AA Headcount",
        "Payroll staff EO Headcount",
    )


@pytest.mark.parametrize(
    "top",
    [
        "#made today,Ann\n",
        "Report, by Ann, May\n",
        "Report date,2024-01-01\n\n",
        "Account:,Main\nFrom:,May\n\n",
    ],
)
def test_a_title_with_delimiters_is_not_taken_for_the_header(top):
    data, above = f"{top}who,n\nAnn,1\nBob,2\n".encode(), top.count("\n")
    assert f"skip_rows={above} if" in question(CSVSource(data)).hint
    assert values(CSVSource(data, skip_rows=above)) == [["Ann", "1"], ["Bob", "2"]]
    with pytest.raises(ParseError, match="cannot tell"):
        pd.read_csv(data).collect()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Monthly mean values\nyear month mean\n1990 1 3.5\n", {"delimiter": "whitespace"}),
        ("Staff\n\nname\nAnn\nBob\n", {}),
        ("# made today, by Ann\n1,2\n3,4\n", {}),
    ],
)
def test_a_title_of_the_tables_width_is_asked_about(text, options):
    assert "skip_rows=0" in question(CSVSource(text.encode(), **options)).hint


@pytest.mark.parametrize("top", ["#made today, by Ann\n", "#v1,a,b\n", "#Version: 1\n#a,b,c\n"])
def test_a_comment_needs_no_space_after_its_mark(top):
    source = CSVSource(f"{top}who,n\nAnn,1\n".encode())
    assert (source.collect(), skipped(source)) == ([{"who": "Ann", "n": "1"}], top.count("\n"))


def test_values_may_start_with_a_hash():
    assert values(CSVSource(b"#hex,name\n#fff,white\n#000,black\n"))[0] == ["#fff", "white"]
    assert values(CSVSource(b"# 1,a\n# 2,b\n3,c\n", header=False))[0] == ["# 1", "a"]


def test_without_a_header_a_title_never_makes_one_column():
    assert values(CSVSource(b"# made today\n1,a\n2,b\n", header=False)) == [["1", "a"], ["2", "b"]]
    with pytest.raises(ParseError, match="skip_rows="):
        CSVSource(b"Sales\n1,a\n2,b\n", header=False).collect()


@pytest.mark.usefixtures("every_tuning")
class TestLinesThatAreNoRows:
    @pytest.mark.parametrize("line", ["---+-----", "--------", ":--|:---", "==|===="])
    def test_rules(self, line):
        source = CSVSource(f"id|name\n{line}\n1|Ann\n2|Bob\n".encode())
        assert (values(source), skipped(source)) == ([["1", "Ann"], ["2", "Bob"]], 1)

    def test_a_repeated_header_may_be_quoted_otherwise(self):
        for one, other in (("a,b", '"a","b"'), ('"a","b"', "a,b")):
            assert values(CSVSource(f"{one}\n1,2\n{other}\n1,2\n".encode())) == [["1", "2"]] * 2

    def test_a_count_of_rows_under_one_column(self):
        source = CSVSource(b"name\n----\nAnn\nBob\n\n(2 rows affected)\n")
        assert (values(source), skipped(source)) == ([["Ann"], ["Bob"]], 3)

    @pytest.mark.parametrize("source", [delimited, sheet])
    @pytest.mark.parametrize(
        "footer",
        [
            [["Average", None, None, 5]],
            [[], ["Opening balance", None, None, 1], ["Closing balance", None, None, 16]],
            [[], [None, None, None, 15]],
            [[], [None, "Source: the clock", "May", None]],
        ],
    )
    def test_a_summary_is_asked_about(self, source, footer):
        rows, count = [HEADER, *DATA, *footer], len(list(filter(None, footer)))
        assert f"skip_footer={count} " in question(source(rows)).hint
        assert values(source(rows, skip_footer=count)) == DATA


@pytest.mark.parametrize("last", ["Total,3", "End of report", "(2 rows)"])
def test_a_short_last_line_names_the_footer(last):
    data = f"who,team,n\nAnn,a,1\nBob,b,2\n{last}\n".encode()
    for read in (CSVSource, pd.read_csv):
        with pytest.raises(ParseError, match="skip_footer="):
            read(data).collect()
    assert CSVSource(data, skip_footer=1).count() == 2


@pytest.mark.parametrize("text", ["n,who\n1,a\n2,b\nEOF\n", "who,n\na,1\nb,2\n```\n"])
def test_a_frame_does_not_pad_a_closing_mark_into_a_row(text):
    with pytest.raises(ParseError, match="skip_footer=1 "):
        pd.read_csv(text.encode()).collect()
    assert len(pd.read_csv(text.encode(), skip_footer=1)) == 2


@pytest.mark.parametrize("delimiter", [",", "::"])
def test_blocks_never_change_how_a_summary_is_judged(tuning, delimiter):
    def outcome(data):
        source = CSVSource(data, delimiter=delimiter)
        try:
            return values(source), skipped(source)
        except ParseError as error:
            return str(error)

    chance = random.Random(4)
    lines = ["1,a,2", "1,a,2", "", "", ",,", "Mean,,2", "x,a,2", ",,9", "(3 rows)", '2,"\n\nx,a",3']
    for _ in range(80):
        ending = chance.choices(lines, k=chance.randrange(8))
        data = "\n".join(["id,name,n", *["1,a,2"] * 12, *ending]).replace(",", delimiter).encode()
        tuning()
        expected = outcome(data)
        for size in (1, 7, 30):
            tuning(block_size=size, run_size=2 * size)
            assert outcome(data) == expected, data


@pytest.mark.parametrize(
    ("other", "rows"),
    [
        ("", []),
        ("\ufeff\n", []),
        ("a,b", []),
        ("a\n5\n", [{"a": 5, "b": None}]),
        ("b;a\n3;4\n", [{"a": 4, "b": 3}]),
    ],
)
@pytest.mark.parametrize("is_first", [True, False])
def test_a_file_among_several_may_lack_rows_or_columns(other, rows, is_first):
    files, whole = [other.encode(), b"a,b\n1,2\n"], [{"a": 1, "b": 2}]
    files, expected = (files, rows + whole) if is_first else (files[::-1], whole + rows)
    types = {"a": int, "b": int}
    assert CSVSource(files, infer_types=True).collect() == expected
    assert CSVSource(files, schema=types).collect() == expected
    assert (CSVSource(files) | CastTypes(types)).collect() == expected
    assert pd.read_csv(files).to_arrow().to_pylist() == expected


def test_the_hint_for_another_encoding_warns_of_a_wrong_one(exports):
    path = exports / "csv/jp-holidays-shift-jis.csv"
    with pytest.raises(ParseError, match="a wrong one garbles letters: shift_jis for Japanese"):
        CSVSource(path).collect()
    expected = csv.DictReader(path.read_text(encoding="shift_jis").splitlines())
    assert CSVSource(path, encoding="shift_jis").collect() == list(expected)
