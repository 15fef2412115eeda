"""CSV as it is published, checked against Python's csv module and pandas."""

import csv
import io
import json
import random
import subprocess
import sys

import pandas as pd
import pytest
import tamis
from tamis import CastTypes, CSVSource, FilterRows, ParseError, PlanError, SelectFields, col

TABLE = [["id", "name", "city"], ["1", "Zoë", "Köln"], ["2", "Al", "Nice"], ["3", "Bo", "Rome"]]
ROWS = [dict(zip(TABLE[0], row, strict=True)) for row in TABLE[1:]]


def saved(table=TABLE, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(table)
    return text.getvalue()


def read(text, **options):
    return CSVSource(text.encode() if isinstance(text, str) else text, **options).collect()


def failure(text, **options):
    with pytest.raises(ParseError) as caught:
        read(text, **options)
    return caught.value


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_dialect_is_found(delimiter, end, quoting):
    text = saved(delimiter=delimiter, lineterminator=end, quoting=quoting)
    assert read(text) == read(text.removesuffix(end)) == read("\ufeff" + text) == ROWS


@pytest.mark.parametrize("block_size", [None, 64, 257])
@pytest.mark.parametrize("delimiter", ",;")
def test_random_quoting_across_blocks(tuning, block_size, delimiter):
    tuning(block_size=block_size)
    chance = random.Random(block_size)
    pieces = [",", ";", '"', "\n", "\r\n", "é", " ", "x", "😀", "\t", "\\"]

    def cell():
        return "".join(chance.choices(pieces, k=chance.randint(1, 9)))

    table = [["n", "a", "b"], *([str(n), cell(), cell()] for n in range(400))]
    text = saved(table, delimiter=delimiter, lineterminator="\r\n")
    assert [list(row.values()) for row in read(text)] == table[1:]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a,b\n,""\nx,y\n', [{"a": None, "b": ""}, {"a": "x", "b": "y"}]),
        ('a,b\n5" nail,it"s"\n', [{"a": '5" nail', "b": 'it"s"'}]),
        ("a,b\n x , y \n", [{"a": " x ", "b": " y "}]),
        ("a,b\r\n1,2\n3,4\r5,6", [{"a": x, "b": y} for x, y in ("12", "34", "56")]),
        ("a,b\nNA,null\n", [{"a": "NA", "b": "null"}]),
        ("a;b\n1,5;2,5\n3,5;4,5\n", [{"a": "1,5", "b": "2,5"}, {"a": "3,5", "b": "4,5"}]),
        ('"a,x";b\n1;2\n', [{"a,x": "1", "b": "2"}]),
        (
            "Price, net;Item\n1,5;x\n2;y\n",
            [{"Price, net": p, "Item": i} for p, i in [("1,5", "x"), "2y"]],
        ),
        ("sep=;\na,x;b\n1,2;3\n", [{"a,x": "1,2", "b": "3"}]),
        ("amount\n1,5\n2,5\n", [{"amount": "1,5"}, {"amount": "2,5"}]),
        ("a,b\n#1,2\n", [{"a": "#1", "b": "2"}]),
        ("a,b\nx\0y,2\n", [{"a": "x\0y", "b": "2"}]),
        ("", []),
    ],
)
def test_fields(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("line", "hint"),
    [("4,x,y,z", "delimiter"), ("4,x", "short_rows="), ('4,"x,y', "quote"), ('4,"x"y,z', "quote")],
)
def test_bad_record_names_its_place(write, line, hint):
    path = write("t.csv", saved() + line + "\n")
    for pipeline in (CSVSource(path), CSVSource(path) | SelectFields("id")):
        with pytest.raises(ParseError, match=hint) as caught:
            pipeline.count()
        assert (caught.value.file, caught.value.line) == (str(path), 5)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_line_numbers_count_titles_and_quoted_line_ends(tuning, end):
    tuning(block_size=64)
    text = "Title\n\na,b,c\n" + '1,"x\ny",z\n' * 50 + "1,2,3,4\n"
    assert failure(text.replace("\n", end)).line == 104


@pytest.mark.parametrize("mark", ["::", "||", "~~", "~|~", "^^^"])
@pytest.mark.parametrize("header", [True, False])
def test_a_delimiter_of_several_characters_is_named(mark, header):
    lines = [mark.join(row) for row in TABLE]
    text = "\n".join(lines)
    error = failure(text, header=header)
    assert f'separated by "{mark}"' in error.message
    assert "delimiter=" in error.hint
    assert read(text, delimiter=",", header=False) == [{"0": line} for line in lines]
    split = read(text, delimiter=mark[0], header=False)
    assert [row["0"] for row in split] == [row[0] for row in TABLE]


@pytest.mark.parametrize(
    "lines",
    [
        ["path", "std::vec", "std::fmt"],
        ["std::vec", "std::fmt::Write"],
        ["https://a.example", "https://b.example"],
        ["**one**", "**two**"],
        ["first name", "Ann Lee"],
    ],
)
def test_one_column_may_hold_such_marks(lines):
    assert read("\n".join(lines)) == [{lines[0]: line} for line in lines[1:]]


def test_a_long_delimiter_is_named_though_values_hold_a_usual_one():
    assert '"::"' in failure("1::Up::Fun|Kids\n2::Heat::Crime\n3::Big::Fun|Love\n").message
    assert read("a::b,n\nc::d,1\n") == [{"a::b": "c::d", "n": "1"}]


def test_a_tie_between_delimiters_is_an_error():
    assert "delimiter=" in failure("a,b;c\n1,2;3\n").hint


@pytest.mark.parametrize(
    "titles",
    ["Sales\n", "Sales\n\n", "Sales,,\n,,\n", "\n\n", "Sales\nMarch 2025\n\n", '"Sales, net"\n'],
)
@pytest.mark.parametrize("delimiter", ",;")
def test_titles_are_passed_over(titles, delimiter):
    source = CSVSource((titles + saved()).replace(",", delimiter).encode())
    assert source.collect() == ROWS
    assert f"header on line {titles.count(chr(10)) + 1}" in source.explain()


@pytest.mark.parametrize(
    "text",
    [
        "a,b\nx,y,z\nu,v,w\n",
        "name\nx,y,z\nu,v,w\np,q,r\n",
        "Name\nAnn,x,y,z,u\nBob,p,q,r,s\nCy,k,l,m,n\n",
        "a,,,,\nx,y,z,u,v\np,q,r,s,t\n",
        ",,,total,\n1,2,3,4,5\n6,7,8,9,0\n",
        "Name,Qty,\nAnn,1,\nBob,2,\n,,\nDee,none,note\nCy,4,\nEd,5,\n",
        "Account,Main,\n,,\nfirst,last,city\nA,B,C\nE,F,G\n",
        "name,\nAnn,x\nBob,1\nCy,2\n",
        ",,Value\na,x,high\nb,y,low\nc,z,low\n",
        "tags\na|b|c\nd|e|f\ng|h|i\n",
        "Place\nLeeds, Yorks, UK\nYork, Yorks, UK\nHull, Yorks, UK\n",
    ],
)
def test_a_guess_never_costs_a_row_that_holds_values(text):
    assert "skip_rows=" in failure(text).hint


@pytest.mark.parametrize("pad", ["", ","])
def test_labels_with_values_are_passed_over(pad):
    assert read(f"Account,Main{pad}\nDate,2025-01-02{pad}\n{pad * 2}\n" + saved()) == ROWS


def test_a_padded_title_over_no_rows_leaves_the_columns():
    assert CSVSource(b"Sales,,\n,,\nid,name,city\n").schema().names == TABLE[0]


def test_empty_rows_are_skipped_and_counted(tmp_path):
    source = CSVSource(b"a,b\n\n1,2\n,\n3,4\n\n\n")
    report = source.to_csv(tmp_path / "out.csv")
    assert source.collect() == [{"a": "1", "b": "2"}, {"a": "3", "b": "4"}]
    assert (report.rows_read, report.rows_skipped, report.rows_written) == (6, 4, 2)


def test_a_header_alone_keeps_its_columns():
    assert CSVSource(b"a,b\n").to_arrow().to_pydict() == {"a": [], "b": []}


@pytest.mark.parametrize("header", ["a,a,a,b", "a,,b,", "a,a.1,a,b", "a,A,b,c", ",a,b,c"])
def test_repeated_and_blank_headers_get_the_names_of_pandas(header):
    data = f"{header}\n1,2,3,4\n".encode()
    assert CSVSource(data).schema().names == list(pd.read_csv(io.BytesIO(data)).columns)


def test_typed_headers_match_loosely_when_one_fits():
    source = CSVSource(b" Amount ,STATUS\n5,ok\n6,no\n")
    pipeline = source | CastTypes({"amount": int}) | FilterRows(col("Status") == "ok")
    assert [list(row.values()) for row in pipeline] == [[5, "ok"]]
    twins = CSVSource(b"Id,ID\n1,2\n")
    assert (twins | SelectFields("ID")).collect() == [{"ID": "2"}]
    with pytest.raises(PlanError):
        (twins | SelectFields("id")).collect()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_decides(encoding):
    data = ("\ufeff" + saved()).encode(encoding)
    assert read(data) == read(data, encoding="cp1252") == ROWS


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("cp1252", "€ œ"),
        ("latin-1", "Köln"),
        ("iso-8859-15", "€"),
        ("cp1251", "Фонд"),
        ("cp1250", "Łódź"),
        ("mac-roman", "Köln"),
        ("shift_jis", "東京ソ"),
        ("gbk", "北京"),
        ("utf-16-le", "😀"),
        ("utf-16-be", "😀"),
    ],
)
def test_named_encodings(tuning, encoding, word):
    tuning(block_size=64)
    data = ("a,b\n" + f"{word},x\n" * 50).encode(encoding)
    assert read(data, encoding=encoding) == [{"a": word, "b": "x"}] * 50
    assert "encoding=" in str(failure(data))


def test_a_late_byte_in_another_encoding_names_its_line():
    error = failure(b"a,b\n" + b"1,x\n" * 9000 + b"2,\xe9\n")
    assert error.line == 9002
    assert 'encoding="cp1252"' in error.hint


def test_a_dos_code_page_is_said_to_be_unsupported():
    with pytest.raises(PlanError, match=r"cp850.*not supported"):
        read(saved().encode("cp850"), encoding="cp850")


def test_utf32_is_named():
    assert "UTF-32" in failure(saved().encode("utf-32")).message


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a:b\n1:2\n", {"delimiter": ":"}, [{"a": "1", "b": "2"}]),
        ("a,b\n'1,''',\"\n", {"quotechar": "'"}, [{"a": "1,'", "b": '"'}]),
        ('a,b\n"1,2"\n', {"quotechar": None}, [{"a": '"1', "b": '2"'}]),
        ('a,b\n1\\,2,"x\\"\\\\"\n', {"escapechar": "\\"}, [{"a": "1,2", "b": 'x"\\'}]),
        ("1,2\n3,4\n", {"header": False}, [{"0": "1", "1": "2"}, {"0": "3", "1": "4"}]),
        ("1,2\n", {"header": False, "names": ["x", "y"]}, [{"x": "1", "y": "2"}]),
        ("a,b\n1,2\n", {"names": ["x", "y"]}, [{"x": "1", "y": "2"}]),
        ("x,y\n\na,b\n1,2\n", {"skip_rows": 2}, [{"a": "1", "b": "2"}]),
        ('#"x\na,b\n#y,z\n1,#2\n', {"comment": "#"}, [{"a": "1", "b": "#2"}]),
        ("a,b,c\n1\n", {"short_rows": "pad"}, [{"a": "1", "b": None, "c": None}]),
        ("a,b\n-,x\n", {"null_values": ["-"]}, [{"a": None, "b": "x"}]),
        ("a,b,c\n1,2,3\n", {"schema": {"c": int, "a": str}}, [{"c": 3, "a": "1"}]),
    ],
)
def test_options(text, options, expected):
    assert read(text, **options) == expected


@pytest.mark.parametrize("tuning", [{}, {"TAMIS_RUN_SIZE": "97"}, {"TAMIS_PLAIN_PARSER": "1"}])
def test_spaces_before_values_are_skipped_as_python_does(tuning, monkeypatch):
    for name, value in tuning.items():
        monkeypatch.setenv(name, value)
    draws = random.Random(3)
    values = ["1", "a b ", "", '"x, y"', '" q ""r"""', '"two\nlines"', '5" nail']
    rows = [[str(row), *draws.choices(values, k=2)] for row in range(2000)]
    spaced = (",".join(" " * draws.randrange(3) + value for value in row) for row in rows)
    text = "\n".join(['id, "b, c",  d', *spaced])
    expected = csv.DictReader(io.StringIO(text), skipinitialspace=True)
    assert read(text, skipinitialspace=True) == [
        {name: value or None for name, value in row.items()} for row in expected
    ]


def read_with_escapes(text):
    """The rows as Tamis and as Python read them. To Python an empty field is empty text."""
    rows = read(text, delimiter=",", escapechar="\\", header=False)
    expected = csv.reader(io.StringIO(text, newline=""), escapechar="\\", strict=True)
    return [[cell or "" for cell in row.values()] for row in rows], list(expected)


@pytest.mark.usefixtures("every_tuning")
@pytest.mark.parametrize(
    "value", ['a\\,"b', "a\\\n", "a\\\r", "\\\n\\\n", '\\"a', "a\\\\", '"a\\"\\\\"', 'a\\\n"b']
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_an_escape_makes_any_character_text(value, end):
    rows, expected = read_with_escapes(f"1,{value}{end}{value},c{end}3,d{end}")
    assert len(expected) == 3
    assert rows == expected


@pytest.mark.usefixtures("every_tuning")
@pytest.mark.parametrize("seed", range(3))
def test_random_escapes_agree_with_python(seed):
    chance = random.Random(seed)
    escaped = ["\\" + character for character in ',"\\\n\rx é']

    def field():
        if chance.random() < 0.4:
            pieces = chance.choices([*escaped, '""', ",", "\n", "\r\n", "a"], k=chance.randrange(5))
            return '"' + "".join(pieces) + '"'
        pieces = chance.choices([*escaped, '"', "a", " "], k=chance.randrange(5))
        return "".join(pieces).lstrip('"')

    lines = (f"{n},{field()},{field()}" + chance.choice(["\n", "\r\n"]) for n in range(300))
    rows, expected = read_with_escapes("".join(lines))
    assert len(expected) == 300
    assert rows == expected


def test_an_escape_at_the_end_of_the_file_is_a_bad_record():
    assert "escape" in failure("a,b\n1,x\\", escapechar="\\").message


@pytest.mark.usefixtures("every_tuning")
def test_only_a_bare_escaped_n_is_null():
    text = 'id,v\n1,\\N\n2,"\\N"\n3,\\\\N\n4,\\Nx\n5,N\n\\N,x\n'
    rows = read(text, escapechar="\\")
    assert [row["v"] for row in rows] == [None, "N", "\\N", "Nx", "N", "x"]
    assert rows[-1]["id"] is None
    assert read(text)[0]["v"] == "\\N"
    numbers = read("a,b\n1,\\N\n2,5\n", escapechar="\\", infer_types=True)
    assert numbers == [{"a": 1, "b": None}, {"a": 2, "b": 5}]


@pytest.mark.parametrize(
    "options",
    [
        {"skip_footer": -1},
        {"delimiter": ""},
        {"delimiter": '|"|'},
        {"escapes": "java"},
        {"delimiter": '"'},
        {"delimiter": "\n"},
        {"short_rows": "skip"},
        {"skip_rows": -1},
        {"encoding": "klingon"},
    ],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises(PlanError, match=next(iter(options))):
        read(saved(), **options)


def test_names_never_swallow_a_data_row():
    assert "header=False" in failure("1,2\n3,4\n", names=["x", "y"]).hint


def test_too_many_columns_names_the_limit():
    assert "20000" in str(failure(",".join(f"c{n}" for n in range(20_001)))).replace(",", "")


@pytest.mark.skipif(sys.platform != "linux", reason="it measures memory as Linux does")
def test_padding_short_rows_of_a_wide_table_takes_little_memory(write):
    header = ",".join(f"c{n}" for n in range(1000))
    path = write("wide.csv", header + "".join(f"\n{n}" for n in range(200_000)))
    script = """if True:
        import pathlib, sys, tamis
        rows = tamis.CSVSource(sys.argv[1], short_rows="pad") | tamis.SelectFields(["c0", "c999"])
        found = rows.to_arrow(threads=2).to_pydict()
        assert found == {"c0": list(map(str, range(200_000))), "c999": [None] * 200_000}
        status = pathlib.Path("/proc/self/status").read_text()
        assert int(status.split("VmHWM:")[1].split()[0]) < 300_000
    """
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_csv_spectrum(corpus):
    suite = corpus / "suites/csv-spectrum"
    paths = sorted((suite / "csvs").glob("*.csv"))
    expected = {p.stem: json.loads((suite / "json" / f"{p.stem}.json").read_bytes()) for p in paths}
    assert len(paths) == 11
    assert {path.stem: CSVSource(path).collect() for path in paths} == expected


# Each with its encoding, its delimiter, the rows above its header and the option that it needs.
PUBLISHED = {
    "ca-cities-comments-bom.csv": ("utf-8-sig", ",", 9, None),
    "de-election-2025-semicolon.csv": ("utf-8-sig", ";", 9, None),
    "de-research-budget-cp1252.csv": ("cp1252", ",", 0, "encoding"),
    "kz-funds-cp1251-semicolon.csv": ("cp1251", ";", 0, "encoding"),
    "nasa-temperature-cr-only.csv": ("ascii", ",", 3, None),
    "uk-nhs-spend-cp1252.csv": ("cp1252", ",", 2, "encoding"),
    "uk-nhs-utf16le.csv": ("utf-16", ",", 0, None),
    "uk-workforce-multirow-header.csv": ("utf-8", ",", 2, "skip_rows"),
}


def test_every_published_file_is_listed(corpus):
    assert {path.name for path in (corpus / "csv").iterdir()} == set(PUBLISHED)


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_file(corpus, name):
    encoding, delimiter, titles, needs = PUBLISHED[name]
    path, options = corpus / "csv" / name, {}
    if needs:
        with pytest.raises(ParseError, match=f"{needs}="):
            CSVSource(path).count()
        options[needs] = {"encoding": encoding, "skip_rows": titles}[needs]
    with path.open(encoding=encoding, newline="") as file:
        header, *rows = list(csv.reader(file, delimiter=delimiter))[titles:]
    got = CSVSource(path, **options).collect()
    assert [[cell or "" for cell in row.values()] for row in got] == [r for r in rows if any(r)]
    assert all(name.startswith(cell) for name, cell in zip(got[0], header, strict=True))


@pytest.mark.parametrize("infer_types", [False, True])
def test_recorded_cases(cases, infer_types):
    def as_text(value):
        if isinstance(value, list):
            return list(map(as_text, value))
        return value if value is None else str(value).removesuffix(".0")

    for case in json.loads((cases / "cases.json").read_bytes()):
        options = {"row_tag": case["row_tag"]} if "row_tag" in case else {}
        source = tamis.scan(cases / case["file"], infer_types=infer_types, **options)
        if case.get("error"):
            with pytest.raises(ParseError):
                source.collect()
            continue
        assert [{k: as_text(v) for k, v in row.items()} for row in source] == case["rows"], case
        for name in case["rows"][0]:
            assert (source | SelectFields(name)).count() == len(case["rows"]), case
