"""Where a table starts and ends among titles, comments, rules, totals and notes."""

import csv
import gzip
import io
import random

import openpyxl
import pandas as pd
import pytest
from tamis import CSVSource, ExcelSource, JSONSink, Limit, ParseError

HEADER = ["id", "name", "region", "hours"]
DATA = [[7001, "Ann", "North", 4], [7002, "Bob", "South", 6], [7003, "Cy", "East", 5]]


def delimited(rows, **options):
    """Pads each row to the width of the table, as a spreadsheet program does."""
    width, text = max(map(len, rows)), io.StringIO()
    csv.writer(text).writerows([*row, *[None] * (width - len(row))] for row in rows)
    return CSVSource(text.getvalue().encode(), infer_types=True, **options)


def sheet(rows, **options):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return ExcelSource(file.getvalue(), **options)


@pytest.fixture(params=[delimited, sheet])
def source(request):
    return request.param


def values(source):
    return [list(row.values()) for row in source.collect(threads=2)]


def skipped(source):
    return source.write(JSONSink(io.BytesIO())).rows_skipped


def question(source):
    with pytest.raises(ParseError, match="cannot tell") as caught:
        source.collect(threads=2)
    return caught.value


class TestHeader:
    @pytest.mark.parametrize("header", [["Name"], ["Name of customer"], [None, None, "Town"]])
    @pytest.mark.parametrize(
        "last_column", [["red", "blue", "green"], ["n/a", 5, 6], [2019, 2020, 2021], [None, 5, 6]]
    )
    def test_one_that_names_few_columns_is_never_replaced(self, source, header, last_column):
        names = [["Ann", "a", "b", "c"], ["Bob", "d", "e", "f"], ["Cy", "g", "h", "i"]]
        rows = [header, *([*row, last] for row, last in zip(names, last_column, strict=True))]
        assert "skip_rows=0" in question(source(rows)).hint
        assert [row[:4] for row in values(source(rows, skip_rows=0))] == names

    @pytest.mark.parametrize("word", ["n.a.", "N.A.", "#N/A", "Missing", "Pending", "absent"])
    def test_a_word_for_a_missing_number_does_not_make_one(self, source, word):
        data = [["Ann", "Oslo", word, "C", "D"], ["Bob", "E", 5, "G", "H"]]
        assert "skip_rows=0" in question(source([["Full name"], *data])).hint

    def test_one_word_among_gaps_does_not_make_one(self, source):
        data = [["Ann", "Oslo", "Away", None, None], ["Bob", "Rome", 5, 6, 7]]
        assert "skip_rows=0" in question(source([["Pupil"], *data])).hint

    def test_a_value_that_ends_like_a_name_does_not_make_one(self, source):
        data = [["Ann", "Kansas City", "Sales"], ["Bob", "Rome", "Legal"]]
        assert "skip_rows=0" in question(source([["Who"], *data])).hint

    @pytest.mark.parametrize("header", [["key", "value"], ["Setting", "Value"]])
    def test_a_key_such_as_name_does_not_make_one(self, source, header):
        table = source([header, ["name", "Ann"], ["age", 31], ["height", 170]]).to_arrow()
        assert (table.column_names, table.num_rows) == (header, 3)

    @pytest.mark.parametrize("top", ["Staff on duty today", 7])
    def test_a_cell_that_is_set_apart_over_one_column_is_asked_about(self, source, top):
        rows = [[top], [], ["who"], ["Ann"], ["Bob"]]
        assert "skip_rows=2" in question(source(rows)).hint
        assert source(rows, skip_rows=2).collect() == [{"who": "Ann"}, {"who": "Bob"}]

    def test_one_without_rows_is_found_under_a_title(self):
        table = CSVSource(b"Sales report\nid,name\n").to_arrow()
        assert (table.column_names, table.num_rows) == (["id", "name"], 0)

    def test_that_of_a_matrix_may_be_measurements(self):
        rows = [[None, 400.5, 401.5], ["a", 0.1, 0.2], ["b", 0.3, 0.4]]
        assert values(sheet(rows)) == rows[1:]

    def test_double_spacing_does_not_make_it_a_title(self):
        text = "Name,,,,\nAnn,a,b,c,d\nBob,e,f,g,h\nCy,i,j,k,l\n".replace("\n", "\r\r\n")
        assert "skip_rows=0" in question(CSVSource(text.encode())).hint

    @pytest.mark.parametrize(
        "rows",
        [
            [["Staff"], ["who", "where", "years"], ["Ann", "Oslo", 3], ["Bob", "Rome", 4]],
            [["Staff"], ["Name", "Home", "Team"], ["Ann", "Oslo", "a"], ["Bob", "Rome", "b"]],
            [["Staff"], ["First", "Last", "Dept"], ["Ann", "Lee", "HR"], ["Bob", "Ray", "IT"]],
            [["Staff"], ["First Name", "last_name", "Team"], ["A", "B", "C"], ["D", "E", "F"]],
            [["Staff"], [], ["who", "where", "team"], ["Ann", "Oslo", "a"], ["Bob", "Rome", "b"]],
        ],
    )
    def test_one_that_stands_out_is_found_under_a_title(self, source, rows):
        assert source(rows).schema().names == rows[-3]
        assert values(source(rows)) == rows[-2:]

    @pytest.mark.parametrize(
        ("upper", "lower"),
        [
            (["Region", "Plan", *[None] * 3, "Actual"], [None, *"ABCDABCD"]),
            ([None, "Plan", *[None] * 3, "Actual"], ["Region", *"ABCDABCD"]),
            (["Region", "W", None, "X", None, "Y", None, "Z"], [None, *"ABABABAB"]),
        ],
    )
    def test_one_of_two_rows_is_asked_about(self, source, upper, lower):
        data = [["North", *range(8)], ["South", *range(10, 18)]]
        assert "header=False" in question(source([upper, lower, *data])).hint
        assert values(source([upper, lower, *data], skip_rows=2, header=False)) == data

    @pytest.mark.parametrize(
        "top",
        [
            [HEADER, [None, None, None, "(h)"]],
            [HEADER, ["[-]", None, None, "%"]],
            [["some", "words", None, "on top"], ["and", None, None, "more"], HEADER],
        ],
    )
    def test_words_between_it_and_the_values_are_asked_about(self, source, top):
        assert question(source([*top, *DATA])).line == len(top)

    def test_empty_columns_between_the_others_do_not_hide_it(self, source):
        rows = [["Cash"], [None, None, "May", None, "June"], ["In", None, 1, None, 2]]
        found = source([*rows, ["Out", None, 3, None, 4]]).to_arrow()
        assert (found["May"].to_pylist(), found["June"].to_pylist()) == ([1, 3], [2, 4])

    @pytest.mark.parametrize(
        ("text", "names"),
        [
            ("# made today, by Ann\nwho,n\nAnn,1\nBob,2\n", ["who", "n"]),
            ("# a\n#\n# b, c, d\nwho,where\nAnn,x\nBob,y\n", ["who", "where"]),
            ("# made today\nweight\n1.5\n2.5\n", ["weight"]),
            ("#id,who\nA,Ann\nB,Bob\n", ["#id", "who"]),
            ("# made today\n#id,who\nA,Ann\nB,Bob\n", ["#id", "who"]),
            ("#,who\n1,Ann\n2,Bob\n", ["#", "who"]),
            ("# of items,who\n1,Ann\n2,Bob\n", ["# of items", "who"]),
        ],
    )
    def test_comments_are_titles(self, text, names):
        table = CSVSource(text.encode()).to_arrow()
        assert (table.column_names, table.num_rows) == (names, 2)

    @pytest.mark.parametrize(
        "text",
        [
            b"# who, where\nAnn,Oslo\nBob,Rome\n",
            b"# Rank,Player\nDNF,Ann\n6,Bob\n7,Cy\n",
            b"# Rank,Laps,Player\nDNF,DNF,Ann\n6,50,Bob\n7,49,Cy\n",
            b"# Orders,Name\npending,Ann\n6,Bob\n7,Cy\n",
            b"# Rank\nDNF\n6\n7\n",
        ],
    )
    def test_a_comment_that_may_be_it_is_asked_about(self, text):
        error = question(CSVSource(text))
        assert "skip_rows=1" in error.hint
        assert "skip_rows=0" in error.hint


@pytest.mark.usefixtures("every_tuning")
class TestRowsThatAreNoData:
    def test_a_rule_and_repeats_of_the_header_are_skipped_and_counted(self, source):
        page = [HEADER, ["--", "----", "------", "-----"], *DATA]
        assert values(source(page * 3)) == DATA * 3
        assert skipped(source(page * 3)) == 5

    def test_joined_files_lose_their_later_headers(self):
        joined = CSVSource("\ufeffa,b\r\n1,2\r\n".encode() * 3)
        assert joined.collect() == [{"a": "1", "b": "2"}] * 3

    def test_dashes_and_names_may_be_values(self):
        assert values(CSVSource(b"one,two\n-,-\n--,--\n")) == [["-", "-"], ["--", "--"]]
        assert values(CSVSource(b"word\nword\n")) == [["word"]]

    @pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
    @pytest.mark.parametrize("after", ["", "\n", "\n\n"])
    def test_notes_after_an_empty_row_are_skipped_and_counted(self, end, after):
        text = "id,name\n" + "1,Ann\n" * 40 + "\n(40 rows affected)\n\nDone." + after
        data = text.replace("\n", end).encode()
        for source in (CSVSource(data), CSVSource(gzip.compress(data), short_rows="pad")):
            assert values(source) == [["1", "Ann"]] * 40
            assert skipped(source) == len(text.splitlines()) - 41

    @pytest.mark.parametrize(
        "note",
        [
            "Completion time: 2024-03-01T10:00:00.1234567+01:00",
            "Printed 01/02/2024 10:00",
            "As of 2024-01-01",
            "Run:2024-01-01",
            "(120345 rows)",
        ],
    )
    def test_a_note_may_hold_a_date_or_a_count(self, note):
        text = f"who,hours\nAnn,4\nBob,6\n\n(2 rows affected)\n\n{note}\n"
        assert values(CSVSource(text.encode())) == [["Ann", "4"], ["Bob", "6"]]
        assert values(sheet([HEADER, *DATA, [], [note]])) == DATA

    def test_a_row_may_equal_a_header_of_numbers(self):
        frame = pd.DataFrame([[1, 0], [0, 1], [1, 1]])
        source = CSVSource(frame.to_csv(index=False).encode(), infer_types=True)
        assert values(source) == frame.to_numpy().tolist()

    def test_a_note_with_rows_after_it_is_a_bad_record(self):
        with pytest.raises(ParseError, match="expected 2 fields") as caught:
            CSVSource(b"id,name\n1,Ann\n\nsee below\n2,Bob\n").collect()
        assert caught.value.line == 4

    def test_a_note_that_does_not_fit_its_column_of_a_sheet_is_skipped(self):
        rows = [HEADER, *DATA, [], ["Source: the time clock"]]
        assert (values(sheet(rows)), skipped(sheet(rows))) == (DATA, 2)

    @pytest.mark.parametrize(
        "footer",
        [
            [["Total", None, None, 15]],
            [[None, "Total hours", None, 15]],
            [[], ["Grand Total: 3", None, None, 15], ["Page 1 of 1"]],
            [["SUMME", None, None, 15], [7004, "Di", "West", 1], [7005, "Ed", "West", 2]],
            [["TOTAL", "-", "-", 15]],
            [["Total", None, None, "15 hours"]],
            [["Total", None, None, "EUR 15"]],
            [[7004, "Total for May", None, 15]],
            [["Page 1 of 1"]],
            [[], [None, "Checked"]],
            [[None, "These hours are not final yet"]],
            [["Total"]],
            [["---", "---", "---", "---"]],
            [["____", "____", "____", "____"], ["Total", None, None, 15]],
        ],
    )
    def test_a_doubtful_ending_is_asked_about(self, source, footer):
        rows, count = [HEADER, *DATA * 9, *footer], len(list(filter(None, footer)))
        error = question(source(rows))
        assert f"skip_footer={count} " in error.hint
        assert error.line == len(rows) - count + 1
        assert values(source(rows, skip_footer=count)) == DATA * 9
        assert source(rows, skip_footer=0).count() == 27 + count
        assert (source(rows) | Limit(2)).count() == 2

    @pytest.mark.parametrize(
        "last",
        [
            [[7004, "Total", "West", 1]],
            [[7004, "Total Wine", None, 1]],
            [[7004, "TOTAL WINE 123", None, 1]],
            [[7004, None, None, None]],
            [[None, "Di", None, None]],
            [[], [7004, "Di", "West", 1]],
            [[None, "Total", None, 15], *DATA],
        ],
    )
    def test_an_ordinary_ending_is_data(self, source, last):
        assert values(source([HEADER, *DATA, *last])) == DATA + list(filter(None, last))

    @pytest.mark.parametrize(
        "label",
        [
            *("Total hours", "Total Hours", "Total (EUR)", "Team total", "GrandTotal"),
            *("ИТОГО", "итого:", "Gesamtergebnis", "Totaux", "Suma", "总计", "総計"),
        ],
    )
    def test_a_total_under_the_only_column_of_text_is_asked_about(self, source, label):
        rows = [["who", "hours"], ["Ann", 4], ["Bob", 6], [label, 10]]
        assert "skip_footer=1 " in question(source(rows)).hint

    @pytest.mark.parametrize(
        "name", ["SUM100", "SUM-100", "The Total Package", "Summer", "total_users"]
    )
    def test_a_name_that_holds_such_a_word_is_data(self, source, name):
        data = [["Bolt", 5], ["Nut", 6], [name, 7]]
        assert values(source([["item", "price"], *data])) == data

    def test_a_total_that_is_one_of_the_categories_is_data(self, source):
        data = [[year, sex, 5] for year in (2020, 2021) for sex in ("Men", "Women", "Total")]
        assert values(source([["year", "sex", "n"], *data])) == data
        assert "skip_footer=1 " in question(source([["year", "sex", "n"], *data[:3]])).hint

    def test_the_rule_under_the_header_may_close_the_table(self, source):
        rule = ["---"] * 4
        assert values(source([HEADER, rule, *DATA, rule])) == DATA

    @pytest.mark.parametrize("count", [1, 50])
    def test_a_stray_number_under_a_sheet_is_no_row(self, count):
        rows, outside = [HEADER, *DATA * count, []], [None] * 6 + [42]
        assert (values(sheet([*rows, outside])), skipped(sheet([*rows, outside]))) == (
            DATA * count,
            2,
        )
        for ending in ([[None, 42]], [outside, outside]):
            assert f"skip_footer={len(ending)} " in question(sheet(rows + ending)).hint
            assert values(sheet(rows + ending, skip_footer=len(ending))) == DATA * count

    def test_a_value_of_several_lines_is_no_footer(self):
        text = 'n,text\n1,a\n2,"b\nTotal,3\n\nthe end"\n'
        assert values(CSVSource(text.encode())) == list(csv.reader(io.StringIO(text)))[1:]

    @pytest.mark.parametrize("count", [1, 2, 7, 150])
    def test_skip_footer_counts_rows_as_pandas_does(self, count):
        chance = random.Random(count)
        cells = ["a", '"b\nc"', '"d,\n\ne"']
        lines = [f"{n},{chance.choice(cells)}\n" + "\n" * (n % 5 == 4) for n in range(160)]
        data = ("n,text\n" + "".join(lines)).encode()
        expected = pd.read_csv(io.BytesIO(data), skipfooter=count, engine="python", dtype=str)
        assert CSVSource(data, skip_footer=count).collect(threads=2) == expected.to_dict("records")


def test_each_of_several_files_has_its_own_footer(write, tmp_path):
    for number in range(3):
        write(f"{number}.csv", f"who,n\nAnn,{number}\nTotal,{number}\n")
    assert question(CSVSource(tmp_path / "*.csv")).file.endswith("0.csv")
    assert values(CSVSource(tmp_path / "*.csv", skip_footer=1)) == [["Ann", n] for n in "012"]


@pytest.mark.parametrize("options", [{}, {"short_rows": "pad"}, {"skip_footer": 2}], ids=str)
def test_blocks_never_change_how_an_ending_is_judged(tuning, options):
    def outcome(data):
        source = CSVSource(data, **options)
        try:
            return values(source), skipped(source)
        except ParseError as error:
            return str(error)

    chance = random.Random(11)
    lines = ["1,a,2", "", "", ",,", "a note", "a note,,", "Total,,9", "id,name,n", '2,"b\n\nc",3']
    for _ in range(80):
        ending = chance.choices(lines, k=chance.randrange(7))
        text = "\n".join(["id,name,n", *["1,a,2"] * 12, *ending]) + chance.choice(["", "\n"])
        tuning()
        expected = outcome(text.encode())
        for size in (1, 7, 30):
            tuning(block_size=size, run_size=2 * size)
            assert outcome(text.encode()) == expected, text
