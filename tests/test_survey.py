"""What first shows late in an input gives one schema through every terminal."""

import gzip
import io
import json
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tamis import (
    CastError,
    CrystalXMLSource,
    CSVSource,
    FilterRows,
    Flatten,
    JSONSource,
    Limit,
    MapRows,
    PlanError,
    SelectFields,
    XMLSource,
    col,
    scan,
)

TUNINGS = {
    "default": {},
    "bytewise": {"block_size": 1, "run_size": 1},
    "small": {"block_size": 50, "run_size": 170},
}
EARLY = 40
INT, FLOAT, TEXT = pa.int64(), pa.float64(), pa.string()


@pytest.fixture(autouse=True, params=TUNINGS)
def tuned(request, tuning):
    tuning(**TUNINGS[request.param])


def lines(early, late):
    return "".join(f'{{"v":{value}}}\n' for value in [early] * EARLY + [late]).encode()


def xml(early, late):
    return f"<d>{f'<r>{early}</r>' * EARLY}<r>{late}</r></d>".encode()


def crystal(early, late):
    row = '<Details><Section><Field Name="v"><Value>1</Value></Field>{}</Section></Details>'
    return f"<CrystalReport>{row.format(early) * EARLY}{row.format(late)}</CrystalReport>".encode()


def inferred(data):
    return XMLSource(data, "r", infer_types=True)


def case(opener, data, **columns):
    """Each column is its type, its early value and its last one."""
    schema = pa.schema({name: kind for name, (kind, _, _) in columns.items()})
    values = {name: [early] * EARLY + [late] for name, (_, early, late) in columns.items()}
    return opener, data, pa.table(values, schema)


V = "<v>1</v>"
CASES = {
    "json key": case(JSONSource, lines(1, '2,"w":"x"'), v=(INT, 1, 2), w=(TEXT, None, "x")),
    "json float": case(JSONSource, lines(1, 7.25), v=(FLOAT, 1.0, 7.25)),
    "json value": case(JSONSource, lines("null", "[1]"), v=(pa.list_(INT), None, [1])),
    "json item": case(JSONSource, lines("[1]", "[0.5]"), v=(pa.list_(FLOAT), [1.0], [0.5])),
    "json clash": case(JSONSource, lines('"a"', 1), v=(TEXT, '"a"', "1")),
    "json member": case(
        JSONSource,
        lines("{}", '{"a":1}'),
        v=(pa.struct({"a": INT}), {"a": None}, {"a": 1}),
    ),
    "json member of an item": case(
        JSONSource,
        lines('[{"a":1}]', '[{"b":2}]'),
        v=(pa.list_(pa.struct({"a": INT, "b": INT})), [{"a": 1}], [{"b": 2}]),
    ),
    "xml child": case(XMLSource, xml(V, "<w>2</w>"), v=(TEXT, "1", None), w=(TEXT, None, "2")),
    "xml list": case(XMLSource, xml(V, V * 2), v=(pa.list_(TEXT), ["1"], ["1", "1"])),
    "xml attribute": case(
        XMLSource,
        xml(V, '<v u="m">2</v>'),
        v=(pa.struct({"u": TEXT, "#text": TEXT}), {"#text": "1"}, {"u": "m", "#text": "2"}),
    ),
    "xml own text": case(
        XMLSource,
        xml('<v u="m"/>', '<v u="m">2</v>'),
        v=(
            pa.struct({"u": TEXT, "#text": TEXT}),
            {"u": "m", "#text": ""},
            {"u": "m", "#text": "2"},
        ),
    ),
    "xml mixed": case(XMLSource, xml("<v><b>1</b></v>", "<v>a<b>2</b></v>"), v=(TEXT, "1", "a2")),
    "xml float": case(inferred, xml(V, "<v>7.25</v>"), v=(FLOAT, 1.0, 7.25)),
    "xml zeros": case(inferred, xml(V, "<v>007</v>"), v=(TEXT, "1", "007")),
    "xml typed list": case(inferred, xml(V, V * 2), v=(pa.list_(INT), [1], [1, 1])),
    "xml date": case(
        inferred, xml("<v/>", "<v>2024-02-29</v>"), v=(pa.date32(), None, date(2024, 2, 29))
    ),
    "crystal repeat": case(
        CrystalXMLSource,
        crystal("", '<Field Name="v"><Value>2</Value></Field>'),
        **{"v": (TEXT, "1", "1"), "v.1": (TEXT, None, "2")},
    ),
    "csv float": case(
        lambda data: CSVSource(data, infer_types=True),
        b"v\n" + b"1\n" * EARLY + b"7.25\n",
        v=(FLOAT, 1.0, 7.25),
    ),
}


class Pipe(io.RawIOBase):
    """An input that can be read only once."""

    def __init__(self, data):
        self.readinto = io.BytesIO(data).readinto

    def readable(self):
        return True


@pytest.mark.parametrize("kind", [bytes, gzip.compress, Pipe], ids=["bytes", "gzip", "pipe"])
@pytest.mark.parametrize("name", CASES)
def test_every_terminal_agrees(name, kind, tmp_path):
    opener, data, expected = CASES[name]
    rows = expected.to_pylist()

    def fresh():
        """A source keeps its survey, which would hide a terminal that does not take one."""
        return opener(kind(data))

    assert fresh().schema(threads=2) == expected.schema
    assert fresh().to_arrow(threads=2).equals(expected)
    assert fresh().to_arrow(threads=1, optimize=False).equals(expected)
    assert fresh().to_batches(7, threads=2).read_all().equals(expected)
    assert fresh().head(2).equals(expected.slice(0, 2))
    assert fresh().count() == len(rows)
    assert fresh().collect() == list(fresh()) == rows
    fresh().to_parquet(tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").equals(expected)
    out = io.BytesIO()
    fresh().to_json(out, "lines")
    as_json = (
        [{"v": "a"} if row["v"] == '"a"' else {"v": 1} for row in rows]
        if name == "json clash"
        else rows
    )
    assert out.getvalue().decode().splitlines() == [
        json.dumps(row, default=str, separators=(",", ":")) for row in as_json
    ]
    seen = []
    (fresh() | MapRows(lambda row: seen.append(dict(row)))).count()
    assert seen == rows


@pytest.mark.parametrize("name", CASES)
def test_the_schema_does_not_depend_on_the_rows_kept(name):
    opener, data, expected = CASES[name]
    nothing = FilterRows(col("v").is_null() & col("v").is_not_null())
    assert (opener(data) | nothing).to_arrow(threads=2).equals(expected.slice(0, 0))
    last = expected.column_names[-1:]
    assert (opener(data) | SelectFields(last)).to_arrow(threads=2).equals(expected.select(last))


def test_a_late_member_can_be_filtered_on():
    source = JSONSource(lines('{"a":1}', '{"b":2}'))
    assert (source | Flatten() | FilterRows(col("v.b") == 2)).collect() == [{"v.a": None, "v.b": 2}]


def test_limit_does_not_look_beyond_its_rows():
    for late in ("7.25", '1,"w":2', "oops"):
        assert (JSONSource(lines(1, late)) | Limit(2)).to_arrow().equals(pa.table({"v": [1, 1]}))


def test_files_line_up_by_name_and_widen(write):
    paths = [write("1.jsonl", '{"a":1,"b":[]}'), write("2.jsonl", '{"c":1,"b":["x"],"a":0.5}')]
    expected = pa.table({"a": [1.0, 0.5], "b": [[], ["x"]], "c": [None, 1]})
    assert JSONSource(paths).to_arrow().equals(expected)
    assert JSONSource(paths).to_batches().read_all().equals(expected)


def test_a_changed_file_is_surveyed_again(write):
    source = JSONSource(write("a.jsonl", '{"a":1}'))
    assert source.schema().names == ["a"]
    write("a.jsonl", '{"a":1.5,"b":2}')
    assert list(source) == [{"a": 1.5, "b": 2}]


@pytest.mark.parametrize(
    ("opener", "data"),
    [
        (JSONSource, b'{"x":0,"n":1,"s":{"a":2,"z":0},"l":[3]}\n{"n":4}'),
        (XMLSource, b'<d><r x="0" n="1"><s a="2" z="0"/><l>3</l></r><r n="4"/></d>'),
    ],
    ids=["json", "xml"],
)
def test_a_given_schema_fixes_columns_and_types(opener, data):
    struct = pa.struct({"absent": TEXT, "a": FLOAT})
    schema = pa.schema({"l": pa.list_(pa.int32()), "s": struct, "n": pa.int8(), "absent": INT})
    expected = pa.Table.from_pylist([{"l": [3], "s": {"a": 2}, "n": 1}, {"n": 4}], schema)
    assert opener(data, schema=schema).to_arrow(threads=2).equals(expected)


@pytest.mark.parametrize("late", ["7.25", '"x"', "[1]", '{"a":1}', str(2**63)])
def test_a_value_outside_the_given_schema_is_an_error(late):
    with pytest.raises(CastError) as caught:
        JSONSource(lines(1, late), schema={"v": int}).to_arrow(threads=2)
    assert (caught.value.line, caught.value.column) == (EARLY + 1, "v")


def test_a_repeat_is_not_squeezed_into_a_given_scalar():
    data = xml(V, V + "<v>2</v>")
    with pytest.raises((CastError, PlanError), match='"v"'):
        XMLSource(data, "r", schema={"v": int}).collect()
    rows = XMLSource(data, "r", schema={"v": str}).collect()
    assert json.loads(rows[-1]["v"]) == ["1", "2"]


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1", "", "NA"], [1, None, None]),
        (["true", "false"], [True, False]),
        (["x", "NA", ""], ["x", "NA", ""]),
        (["1", "+44"], ["1", "+44"]),
        (["1", "7" * 20], ["1", "7" * 20]),
        (["0.5", "9007199254740993"], ["0.5", "9007199254740993"]),
        (["2024-01-01", "2024-02-30"], ["2024-01-01", "2024-02-30"]),
    ],
)
def test_inference_loses_nothing(texts, values):
    data = "<d>" + "".join(f'<r><s v="{text}"/></r>' for text in texts) + "</d>"
    assert [row["s"]["v"] for row in inferred(data.encode()).collect()] == values


@pytest.mark.parametrize(
    ("kind", "extension", "data"),
    [
        (JSONSource, "jsonl", lines(1, 1)),
        (XMLSource, "xml", xml(V, V)),
        (CrystalXMLSource, "xml", crystal("", "")),
    ],
    ids=["json", "xml", "crystal"],
)
def test_scan_picks_the_source(kind, extension, data, write):
    for given in (
        write(f"a.{extension}", data),
        write(f"a.{extension}.gz", gzip.compress(data)),
        write("a.dat", b"\xef\xbb\xbf" + data),
        write("wide.dat", data.decode().encode("utf-16")),
        data,
        Pipe(data),
    ):
        source = scan(given, infer_types=True)
        assert type(source) is kind
        assert source.collect() == [{"v": 1}] * (EARLY + 1)


def test_the_row_tag_is_found_anew_when_the_file_changes(tmp_path):
    path = tmp_path / "a.xml"
    path.write_text('<d><a n="1"/><a n="2"/></d>')
    source = XMLSource(path)
    assert source.count() == 2
    path.write_text('<d><b n="1"/><b n="2"/><b n="3"/></d>')
    assert source.count() == 3
