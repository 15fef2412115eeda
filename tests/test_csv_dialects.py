"""Delimiters of any text, runs of spaces, patterns, and the escapes of database dumps."""

import csv
import io
import pickle
import random
import re
import subprocess
import sys

import pandas
import pytest
import tamis.frame as pd
from tamis import CSVSource, FilterRows, ParseError, PlanError, SelectFields, col
from test_table_edges import question, skipped, values

PIECES = ["a", "é", " ", '"', "\n", "\r\n", ",", "\\", "\t", "#"]


def read(text, **options):
    return values(CSVSource(text.encode(), **options))


def failure(text, **options):
    with pytest.raises(ParseError) as caught:
        read(text, **options)
    return caught.value


def random_table(pieces, rows=120):
    chance = random.Random(len(pieces))

    def cell():
        return "".join(chance.choices(pieces, k=chance.randrange(5))) or None

    return [[str(row), cell(), cell()] for row in range(rows)]


def quoted(cell):
    is_plain = cell is None or cell.isalnum()
    return (cell or "") if is_plain else '"' + cell.replace('"', '""') + '"'


@pytest.mark.usefixtures("every_tuning")
class TestAnyText:
    @pytest.mark.parametrize("mark", ["::", "~|~", "¦", "→←", ", ", "\0", "<SEP>", "\t\t"])
    @pytest.mark.parametrize("end", ["\n", "\r\n"])
    def test_values_come_back_as_written(self, mark, end):
        table = random_table([*PIECES, mark, mark[0]])
        text = end.join(mark.join(map(quoted, row)) for row in [["n", "a", "b"], *table])
        assert read(text, delimiter=mark) == read(text + end, delimiter=mark) == table

    def test_it_splits_as_str_does(self):
        lines = ["1::a:b::c", "2:::a::", "3::::", "4::a::b:"]
        rows = read("\n".join(["n::a::b", *lines]), delimiter="::")
        assert rows == [[cell or None for cell in line.split("::")] for line in lines]

    def test_escapes_agree_with_python(self):
        table, text = random_table([*PIECES, "§"]), io.StringIO()
        csv.writer(text, delimiter="§", escapechar="\\", quoting=csv.QUOTE_NONE).writerows(table)
        assert read(text.getvalue(), delimiter="§", escapechar="\\", header=False) == table

    def test_titles_rules_repeats_and_notes_are_skipped(self):
        page = "id::name::n\n--::----::-\n1::Ann::5\n::::\n2::Bob::6\n"
        source = CSVSource(f"Staff list\n\n{page}{page}\nPrinted today\n".encode(), delimiter="::")
        assert (values(source), skipped(source)) == ([["1", "Ann", "5"], ["2", "Bob", "6"]] * 2, 9)

    def test_a_total_is_asked_about(self):
        source = CSVSource(b"who::team::n\nAnn::a::4\nBob::b::6\nTotal::::10\n", delimiter="::")
        assert "skip_footer=1 " in question(source).hint

    def test_rows_of_other_widths(self):
        text = "a||b||c\n1||2||3\n4\n5||6\n7||8||9\n"
        assert failure(text, delimiter="||").line == 3
        source = CSVSource(text.encode(), delimiter="||", short_rows="pad")
        assert values(source)[1:] == [["4", None, None], ["5", "6", None], ["7", "8", "9"]]
        assert values(source | FilterRows(col("a") == "5") | SelectFields("b")) == [["6"]]
        assert read("a||b\n1||2||\n3||4||\n", delimiter="||") == [["1", "2"], ["3", "4"]]
        assert failure("a||b\n1||2||\n3||4||5\n", delimiter="||").line == 3


@pytest.mark.usefixtures("every_tuning")
class TestWhitespace:
    def test_it_agrees_with_pandas(self):
        chance = random.Random(5)

        def gap(least):
            return "".join(chance.choices(" \t", k=chance.randint(least, 3)))

        cells = ["x", "1.50", '"a b"', '"q ""r"""', '5"', '"two\nlines"', "é"]
        rows = [["n", "a", "b"], *([str(n), *chance.choices(cells, k=2)] for n in range(200))]
        lines = [gap(0) + "".join(cell + gap(1) for cell in row[:2]) + row[2] for row in rows]
        text = "".join(line + gap(0) + chance.choice(["\n", "\r\n", "\n \n"]) for line in lines)
        expected = pandas.read_csv(io.StringIO(text), sep=r"\s+", dtype=str)
        assert read(text, delimiter="whitespace") == expected.to_numpy().tolist()

    @pytest.mark.parametrize(
        "top", ["", "# monthly means, ppm\n", "# monthly means\n#\n", "Means\n\n", "# in ppm\n"]
    )
    def test_the_header_is_found_and_its_repeats_skipped(self, top):
        text = (
            f"{top}year month mean\n---- ----- ----\n1990 1 3.5\n year  month mean \n1991 2 4.5\n"
        )
        source = CSVSource(f"{text}\n(2 rows affected)\n".encode(), delimiter="whitespace")
        assert source.collect() == [
            {"year": "1990", "month": "1", "mean": "3.5"},
            {"year": "1991", "month": "2", "mean": "4.5"},
        ]

    @pytest.mark.parametrize(
        ("header", "names"), [("# x y", ["# x", "y"]), ("#x y", ["#x", "y"]), ("# y", ["#", "y"])]
    )
    def test_a_header_may_start_with_a_hash(self, header, names):
        table = CSVSource(f"{header}\n1 2\n3 4\n".encode(), delimiter="whitespace").to_arrow()
        assert (table.column_names, table.num_rows) == (names, 2)

    def test_a_note_of_as_many_words_is_asked_about(self):
        source = CSVSource(b"x y z\n1 2 3\n4 5 6\n\nMeasured by Ann\n", delimiter="whitespace")
        assert "skip_footer=1 " in question(source).hint


@pytest.mark.parametrize(
    ("text", "delimiter"),
    [
        ("a::b\n1::2\n3::4\n", "::"),
        ("a¦b\n1¦2\n3¦4\n", "¦"),
        ("a~b\n1~2\n3~4\n", "~"),
        ("a    b\n1    2\n3    4\n", "whitespace"),
    ],
)
def test_an_unusual_delimiter_is_named_and_works(text, delimiter):
    assert f'delimiter="{delimiter}"' in failure(text).hint
    assert read(text, delimiter=delimiter) == [["1", "2"], ["3", "4"]]
    assert read(text, delimiter=",") == [[line] for line in text.splitlines()[1:]]


@pytest.mark.usefixtures("every_tuning")
@pytest.mark.parametrize("keyword", ["sep", "delimiter"])
@pytest.mark.parametrize(
    ("sep", "text"),
    [
        (r"\s+", " a  b\tc\n 1  x  2.5 \n2 y\n"),
        ("::", "a::b\n1::x\n2::\n"),
        (r"\|\|", "a||b\n1||x|y\n"),
        (r"\t", "a\tb\n1\tx y\n"),
        (", ", "a, b\n1, x,y\n"),
        (r"\s*,\s*", " a , b\n1,  x y \n2 ,z\n"),
        ("[,;]", "a,b;c\n1;x,2\n"),
        (";|,", "a,b;c\n1;x,2\n"),
        (r"\s{2,}", "a b   c\nNew York  1\nRome      2\n"),
        (r"\t+", "a\t\tb\n1\tx\n"),
    ],
)
def test_a_frame_reads_a_separator_as_pandas_does(keyword, sep, text):
    expected = pandas.read_csv(io.StringIO(text), sep=sep, engine="python")
    found = pd.read_csv(text.encode(), engine="python", **{keyword: sep}).to_pandas()
    pandas.testing.assert_frame_equal(found, expected, check_dtype=False)


@pytest.mark.parametrize("sep", ["||", "|~|", "**", "$$"])
def test_a_separator_that_is_no_use_as_a_pattern_is_text(sep):
    frame = pd.read_csv(f"a{sep}b\n1{sep}2\n".encode(), sep=sep)
    assert frame.to_pandas().to_dict("list") == {"a": [1], "b": [2]}


def test_a_frame_takes_comments_after_aligned_values():
    text = "# made today\na  b # names\n1  2   # one\n3  4# two\n"
    expected = pandas.read_csv(io.StringIO(text), sep=r"\s+", comment="#")
    found = pd.read_csv(text.encode(), sep=r"\s+", comment="#").to_pandas()
    pandas.testing.assert_frame_equal(found, expected)


def test_a_source_with_a_pattern_can_be_pickled(write):
    source = CSVSource(write("in.txt", 'a ; b\n1;  "x ; y"\n'), delimiter=re.compile(" *; *"))
    assert pickle.loads(pickle.dumps(source)).collect() == [{"a": "1", "b": "x ; y"}]


@pytest.mark.parametrize(
    "pattern", [re.compile(" *"), re.compile("(?<=a),"), re.compile("x", re.IGNORECASE)], ids=str
)
def test_a_pattern_that_cannot_be_used_is_refused(pattern):
    with pytest.raises(PlanError, match="delimiter"):
        read("a,b\n1,2\n", delimiter=pattern)


@pytest.mark.usefixtures("every_tuning")
class TestDumps:
    def test_postgresql_text_format(self):
        table = random_table([*PIECES, "\b", "\f", "\v", "N", "n"])
        escapes = str.maketrans(
            {a: f"\\{b}" for a, b in zip("\\\n\r\t\b\f\v", "\\nrtbfv", strict=True)}
        )
        lines = ("\t".join(c.translate(escapes) if c else r"\N" for c in row) for row in table)
        text = "\n".join([*lines, "\\.\n"])
        assert read(text, escapes="c", header=False, delimiter="\t") == table

    @pytest.mark.parametrize("delimiter", ",\t")
    def test_mysql_outfile_with_quotes(self, delimiter):
        table = random_table([*PIECES, "\0", "1", "N"])
        escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\0": "\\0"})
        rows = ([n, *(f'"{c.translate(escapes)}"' if c else r"\N" for c in r)] for n, *r in table)
        text = "".join(delimiter.join(row) + "\n" for row in rows)
        assert read(text, escapes="c", header=False, delimiter=delimiter) == table

    def test_numbered_escapes(self):
        text = "a,b\n\\101\\x42\\Z,\\xyz\\303\\251\n"
        assert read(text, escapes="c") == [["AB\x1a", "xyz\\303\\251"]]
        assert read(text, escapechar="\\") == [["101x42Z", "xyz303251"]]


def test_an_escaped_delimiter_is_named_and_the_advice_works():
    text = "id,name\n1,Ann\n2,Lee\\, Bo\n3,Cy\n"
    assert 'escapechar="\\\\"' in failure(text).hint
    assert read(text, escapechar="\\")[1] == ["2", "Lee, Bo"]


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("a::b\n1::x\\ty\n", ["--delimiter", "::", "--escapes", "c"]),
        ('a  b\n1  "x\ty"\n', ["--delimiter", "whitespace"]),
    ],
)
def test_flags(write, text, flags):
    command = [sys.executable, "-m", "tamis", "convert", write("in.csv", text), "-", "--to", "csv"]
    done = subprocess.run([*command, *flags], capture_output=True, text=True)
    assert done.stdout == "a,b\n1,x\ty\n"
