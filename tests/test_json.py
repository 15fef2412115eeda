"""JSONSource: layouts, records=, types, and the JSON test suite."""

import json

import pyarrow as pa
import pytest
from tamis import JSONSink, JSONSource, ParseError, SelectFields, TamisError

TUNINGS = {
    "default": {},
    "bytewise": {"block_size": 1, "run_size": 1},
    "small": {"block_size": 23, "run_size": 61},
    "plain": {"block_size": 64, "run_size": 150, "plain": True},
}
TEXTS = ["", 'a"},{"id":0}', "\\", "line\nbreak", "é😀\0", "],[", '\\"']
RECORDS = [
    {
        "id": n,
        "text": TEXTS[n % len(TEXTS)],
        "ok": [True, False, None][n % 3],
        "at": {"x": n / 4, "tags": TEXTS[: n % 3]} if n % 5 else None,
        "kids": [{"id": k, "grid": [[k], [], None]} for k in range(n % 3)],
    }
    for n in range(24)
]


@pytest.fixture(autouse=True, params=TUNINGS)
def tuned(request, tuning):
    tuning(**TUNINGS[request.param])


def read(text, **options):
    table = JSONSource(text.encode(), **options).to_arrow(threads=2)
    table.validate(full=True)
    return table


def column(values):
    return read("".join(f'{{"v":{value}}}\n' for value in values))["v"]


LAYOUTS = {
    "lines": "\n".join(map(json.dumps, RECORDS)),
    "crlf and blanks": "\r\n \r\n".join(map(json.dumps, RECORDS)) + "\r\n\r\n",
    "pretty records": "\n".join(json.dumps(record, indent=0) for record in RECORDS),
    "array": json.dumps(RECORDS, separators=(",", ":"), ensure_ascii=False),
    "pretty array": json.dumps(RECORDS, indent=2),
    "leading commas": "\ufeff[" + "\n,".join(map(json.dumps, RECORDS)) + "\n]\n",
    "changing key order": "\n".join(json.dumps(r, sort_keys=r["id"] % 2) for r in RECORDS),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    assert read(LAYOUTS[layout]).to_pylist() == RECORDS


@pytest.mark.parametrize("indent", [None, 1])
def test_records_at_a_path_among_decoys(indent):
    decoy = {"items": RECORDS[:3]}
    document = {"a": {"data": decoy}, "data": {"n": '"items":[', "items": RECORDS, "z": decoy}}
    text = json.dumps(document | decoy, indent=indent)
    assert read(text, records="data.items").to_pylist() == RECORDS


@pytest.mark.parametrize("records", [None, "data.item"])
def test_a_wrapped_array_lists_the_paths(records):
    with pytest.raises(ParseError, match="records=") as caught:
        read('{"data":{"items":[{"a":1}]},"errors":[{"b":2}]}', records=records)
    assert '"data.items"' in caught.value.hint
    assert '"errors"' in caught.value.hint


def test_a_lone_object_is_one_row():
    assert read('{"a":[{"b":1}]}', records=".").to_pylist() == [{"a": [{"b": 1}]}]
    assert read('{\n"a":[1]\n}').to_pylist() == [{"a": [1]}]


@pytest.mark.parametrize(
    "text", ['{"a":\n{"b":1}\n}', '{"a":\n{"b":1}\n,"c":2}', '{"a":[{"b":0},\n{"b":1}\n]}']
)
def test_an_inner_object_on_a_line_of_its_own_does_not_make_json_lines(text):
    assert read(text, records=".").to_pylist() == [json.loads(text)]


@pytest.mark.parametrize("text", ['{"x":tru,"d":[{"a":1}]}', '{"d":[{"a":1}],"x":[1,]}'])
def test_what_surrounds_the_records_is_validated(text):
    with pytest.raises(ParseError):
        read(text, records="d")


@pytest.mark.parametrize(
    ("text", "values"),
    [("[1,22,null]", [1, 22, None]), ('"a"\n"b"', ["a", "b"]), ("[1,2]\n[]\n", [[1, 2], []])],
)
def test_records_that_are_not_objects(text, values):
    assert read(text).to_pydict() == {"value": values}


@pytest.mark.parametrize(
    ("text", "count"), [("", 0), (" \n", 0), ("[ ]", 0), ("{}\n{}", 2), ("[{},{},{}]", 3)]
)
def test_inputs_without_values(text, count):
    assert read(text).num_rows == count


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1", "null"], pa.int64()),
        (["1", "2.5"], pa.float64()),
        (["true", "false"], pa.bool_()),
        (['"1"', '"2020-01-01"'], pa.string()),
        (["null", "null"], pa.null()),
        (["{}", "{}"], pa.struct([])),
        (["[]", "[1]", "[2.5]"], pa.list_(pa.float64())),
        (['{"a":1}', '{"b":[]}'], pa.struct({"a": pa.int64(), "b": pa.list_(pa.null())})),
    ],
)
def test_types(values, expected):
    assert column(values).type == expected


@pytest.mark.parametrize("big", [2**53 + 1, 2**63 - 1, -(2**63), 2**63, 2**64, 10**38, -(10**90)])
@pytest.mark.parametrize("other", ["-1", "0.5"])
def test_integers_stay_exact(big, other):
    values = column([other] * 5 + [big]).to_pylist()
    assert int(values[-1]) == big
    assert float(values[0]) == float(other)


def test_floats_are_correctly_rounded():
    values = ["0.1", "-0.0", "1E+2", "5e-324", "1.7976931348623157e308", "2.2250738585072011e-308"]
    assert list(map(repr, column(values).to_pylist())) == [repr(float(v)) for v in values]


def test_clashing_types_hold_json_text():
    values = [1, "1", 'é"\n', True, 2.5, [1, {"a": None}], {"b": "}"}, {}] * 3
    assert [json.loads(text) for text in column(map(json.dumps, values)).to_pylist()] == values
    assert "clash: v" in JSONSource(b'{"v":1}\n{"v":"1"}').explain()


def test_a_clash_stays_in_its_member():
    assert column(['{"a":1,"b":1}', '{"a":2,"b":[1]}']).to_pylist() == [
        {"a": 1, "b": "1"},
        {"a": 2, "b": "[1]"},
    ]


def test_keys_are_unescaped_and_the_last_duplicate_wins():
    lines = [
        r'{"a":1,"":2,"@a":3,"^a":4,"#text":5,"a.b":6,"[]":7,"s":{"x":1,"y":1},"l":[1,2]}',
        r'{"\u0061":0,"":2,"@a":3,"^a":4,"#text":5,"a.b":6,"[]":7,"s":{"x":9,"y":9},"l":[9],'
        r'"a":8,"s":{"x":2,"y":3},"l":[4]}',
    ] * 4
    assert read("\n".join(lines)).to_pylist() == [json.loads(line) for line in lines]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"a":1},\n]', "remove the comma"),
        ('{"a":1,}', "remove the comma"),
        ('// note\n[{"a":1}]', "remove the comment"),
        ('[{"a":1 /* note */}]', "remove the comment"),
        ('```json\n[{"a":1}]\n```', "Markdown"),
        ("{'a': 1}", "json.dumps"),
        ('{"a":1},\n{"a":2}', r"need \[ and \]"),
        ('{"a":1}{"a":2}', "on a new line"),
    ],
)
def test_a_usual_slip_is_named(text, cause):
    with pytest.raises(ParseError, match=cause):
        read(text)


def test_arrays_one_after_another():
    text = "\n".join(json.dumps(part, indent=1) for part in (RECORDS[:5], RECORDS[5:]))
    with pytest.raises(ParseError, match=r'records="\*"'):
        read(text)
    assert read(text, records="*").to_pylist() == RECORDS


def test_an_error_gives_the_file_and_line(write):
    path = write("bad.jsonl", '{"a":1}\n' * 20 + '{"a":01}\n' + '{"a":,}\n' * 20)
    with pytest.raises(ParseError) as caught:
        JSONSource(path).to_arrow(threads=2)
    assert (caught.value.file, caught.value.line) == (str(path), 21)


@pytest.mark.parametrize("bad", ['{"a":tru,"b":1}', '{"a":1,"b":"open', '{"a":1,"b":', '{"a":[1'])
def test_a_bad_line_is_rejected_alone(bad, tmp_path):
    source = JSONSource(('{"a":1}\n' * 6 + bad + "\n" + '{"a":2}\n' * 6).encode())
    rows = source.collect(rejects=JSONSink(tmp_path / "bad.jsonl"), threads=2)
    assert rows == [{"a": 1}] * 6 + [{"a": 2}] * 6
    reject = json.loads((tmp_path / "bad.jsonl").read_text())
    assert (reject["line"], reject["raw"].strip()) == (7, bad)


@pytest.mark.parametrize(("around", "records"), [("%s", None), ('{"d":%s,"n":1}', "d")])
def test_every_truncation_is_an_error(around, records):
    text = around % '[{"a":"x\\n","b":[1.5,true]},\n{"a":null,"b":[]}]'
    for end in range(1, len(text)):
        with pytest.raises(ParseError):
            read(text[:end], records=records)


def suite(corpus, prefix):
    """Each document of the suite as a field's value, after records that teach a template."""
    paths = sorted((corpus / "suites" / "jsontestsuite").glob(f"{prefix}_*.json"))
    assert len(paths) > 90
    for path in paths:
        value = path.read_bytes()
        records = [b'{"id":0,"v":null}'] * 3 + [b'{"id":1,"v":' + value + b"}"]
        yield path.name, value, JSONSource(b"[" + b",".join(records) + b"]")
        if b"\n" not in value:
            yield path.name, value, JSONSource(b"\n".join(records))


def holds(got, expected):
    if isinstance(expected, dict) and not isinstance(got, str):
        return all(holds(got[key], value) for key, value in expected.items())
    if isinstance(expected, list) and isinstance(got, list):
        return len(got) == len(expected) and all(map(holds, got, expected))
    return got == expected or (isinstance(got, str) and json.loads(got) == expected)


def test_the_suite_s_valid_documents_are_accepted(corpus):
    for name, value, source in suite(corpus, "y"):
        assert (source | SelectFields("id")).collect(threads=2)[3:] == [{"id": 1}], name
        assert holds(source.collect(threads=2)[3]["v"], json.loads(value)), name


def test_the_suite_s_invalid_documents_are_refused(corpus):
    accepted = []
    for name, _, source in suite(corpus, "n"):
        for pipeline in (source | SelectFields("id"), source):
            try:
                pipeline.to_arrow(threads=2)
                accepted.append(name)
            except ParseError:
                pass
    as_in_python = {f"n_number_{word}.json" for word in ("NaN", "infinity", "minus_infinity")}
    assert set(accepted) == as_in_python


def test_a_key_holding_a_nul_gives_dicts_and_is_refused_for_pyarrow():
    source = JSONSource(b'{"a\\u0000b":1}')
    assert source.collect() == [{"a\0b": 1}]
    with pytest.raises(TamisError, match="NUL in a name"):
        source.to_arrow()


def test_an_empty_object_is_not_null(tmp_path):
    rows = [{"a": {}, "b": [{}]}, {"a": None, "b": []}]
    source = JSONSource("\n".join(map(json.dumps, rows)).encode())
    assert source.collect() == source.to_arrow().to_pylist() == rows
    source.to_json(tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == rows
