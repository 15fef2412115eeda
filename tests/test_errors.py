"""Errors say where, what and how to go on, and never turn into fewer rows or a null."""

import pickle
import random
import time

import pytest
import tamis
from generators import FORMATS, records
from tamis import (
    CastError,
    CastTypes,
    CSVSource,
    FilterRows,
    JSONSource,
    Limit,
    MapBatches,
    MapRows,
    ParseError,
    PlanError,
    RenameFields,
    SelectFields,
    TamisError,
    WithFields,
    XMLSource,
    col,
)

TERMINALS = {
    "to_arrow": lambda pipeline: pipeline.to_arrow(),
    "as written": lambda pipeline: pipeline.to_arrow(optimize=False),
    "collect": lambda pipeline: pipeline.collect(),
    "iteration": list,
    "count": lambda pipeline: pipeline.count(),
    "to_batches": lambda pipeline: pipeline.to_batches().read_all(),
    "analyze": lambda pipeline: pipeline.explain(analyze=True),
}
every_terminal = pytest.mark.parametrize("terminal", TERMINALS.values(), ids=TERMINALS)


def failure(kind, pipeline, terminal=TERMINALS["to_arrow"]):
    with pytest.raises(kind) as raised:
        terminal(pipeline)
    return raised.value


def test_one_root():
    for name in ("PlanError", "ParseError", "CastError", "ValidationError", "SinkError"):
        assert issubclass(getattr(tamis, name), TamisError)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_missing_file_is_file_not_found(kind, tmp_path):
    with pytest.raises(FileNotFoundError) as raised:
        FORMATS[kind].source(tmp_path / "absent").collect()
    assert raised.value.filename == str(tmp_path / "absent")


@every_terminal
def test_a_bad_cast_gives_file_line_column_text_and_hint(write, terminal):
    path = write("a.csv", 'note,n\n"two\nlines",1\n\nx,oops\ny,worse\n')
    error = failure(CastError, CSVSource(path) | CastTypes({"n": int}), terminal)
    assert (error.file, error.line, error.column, error.text) == (str(path), 5, "n", "oops")
    assert 'errors="null"' in error.hint
    assert str(error) == f'{path}, line 5, column "n": {error.message}\nhint: {error.hint}'
    assert "oops" in error.message


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("seed", range(6))
def test_the_line_is_where_the_record_starts(kind, seed, write, tuning):
    rng, form = random.Random(seed), FORMATS[kind]
    rows = records(rng, 120)
    rows[rng.randrange(60, 120)] |= {"id": "MARK", "qty": "oops"}
    for row in rows:
        row["note"] = "two\nlines"
    # Character references and comments would hide the mark.
    while "MARK" not in (text := form.write(rng, rows)):
        pass
    before = text[: text.index("MARK")]
    if opening := {"xml": "\n<row", "crystal": "\n<Details"}.get(kind):
        before = before[: before.rindex(opening) + 1]
    line = len((before + ".").splitlines())
    pipeline = form.source(write(f"a.{form.suffix}", text)) | CastTypes({"qty": int})
    for knobs in ({}, {"block_size": 61, "run_size": 500}, {"plain": True}):
        tuning(**knobs)
        assert failure(CastError, pipeline).line == line, knobs


@pytest.mark.parametrize(
    "before",
    [
        FilterRows(col("k") != "b"),
        FilterRows(lambda row: row["k"] != "b"),
        FilterRows(lambda row: "b" not in row.values()),
        Limit(9, offset=1),
    ],
    ids=repr,
)
@pytest.mark.parametrize("mapped", [False, True])
def test_the_line_survives_earlier_stages(before, mapped):
    pipeline = CSVSource(b"k,n\na,1\nb,2\nc,x\n") | before
    pipeline = pipeline | MapRows(dict) if mapped else pipeline
    error = failure(CastError, pipeline | RenameFields({"n": "m"}) | CastTypes({"m": int}))
    assert (error.line, error.text) == (4, "x")


@every_terminal
def test_the_first_error_is_the_least_by_record_then_stage(terminal):
    casts = CastTypes({"b": int}) | CastTypes({"a": int})
    for rows, text in [(b"x,1\n1,y\n", "x"), (b"x,y\n", "y"), (b"x,1\n1,2,3\n", "x")]:
        assert failure(CastError, CSVSource(b"a,b\n" + rows) | casts, terminal).text == text
    assert failure(ParseError, CSVSource(b"a,b\n1,1\n1,2,3\nx,1\n") | casts, terminal).line == 3


def test_the_error_names_the_file_among_several(write):
    paths = [write("a.csv", "n\n1\n2\n3\n"), write("b.csv", "n\nx\n")]
    error = failure(CastError, CSVSource(paths) | CastTypes({"n": int}))
    assert (error.file, error.line) == (str(paths[1]), 2)


def test_overflow_names_its_row():
    source = CSVSource(b"n\n1\n9223372036854775807\n")
    error = failure(CastError, source | WithFields(m=col("n").cast(int) + 1))
    assert (error.line, error.column, error.text) == (3, "m", "9223372036854775807 + 1")


@pytest.mark.parametrize("kind", FORMATS)
@every_terminal
def test_a_misspelt_column_gets_the_nearest_name(kind, terminal, write):
    rng, form = random.Random(0), FORMATS[kind]
    path = write(f"a.{form.suffix}", form.write(rng, records(rng, 5)))
    error = failure(PlanError, form.source(path) | FilterRows(col("staus") == "x"), terminal)
    assert (error.file, error.column) == (str(path), "staus")
    assert '"status"' in error.hint


def xml(path):
    return XMLSource(path, row_tag="i")


@pytest.mark.parametrize(
    ("source", "data", "line", "text"),
    [
        (CSVSource, b"a,b\n1,2\n3,4,5\n", 3, "3,4,5"),
        (CSVSource, b"a,b\r\n1,2\r\n3\r\n", 3, "3"),
        (CSVSource, b'a,b\n1,2\n3,"open\n5,6\n', 3, "open"),
        (CSVSource, b'a,b\n1,2\n3,"x"y\n', 3, '"x"y'),
        (xml, b"<r>\n<i><a>1</a></i>\n<i><a>1</b></i></r>", 3, "</b>"),
        (xml, b"<r>\n<i><a>1</a></i>\n<i><a>&nope;</a></i></r>", 3, "&nope;"),
        (xml, b"<r>\n<i><a>1</a></i>\n<i><a>x & y</a></i></r>", 3, "&"),
        (xml, b'<r>\n<i a="1"/>\n<i a="1" a="2"/></r>', 3, "a="),
        (xml, b'<r>\n<i a="1"/></r>\n<s/>', 3, "<s/>"),
        (JSONSource, b'{"a":1}\n{"a":oops}\n', 2, "oops"),
        (JSONSource, b'[{"a":1},\n{"a":2},\n{"a":"\\q"}]', 3, "q"),
    ],
)
def test_ill_formed_input_is_located(write, source, data, line, text):
    path = write("input", data)
    for terminal in TERMINALS.values():
        error = failure(ParseError, source(path) | SelectFields(["a"]), terminal)
        assert (error.file, error.line) == (str(path), line)
        assert error.column is not None
        assert text in error.text
        assert str(error).startswith(f"{path}, line {line}, column ")


@pytest.mark.parametrize("kind", ["xml", "crystal"])
def test_xml_cut_anywhere_is_an_error(kind):
    rng, form = random.Random(0), FORMATS[kind]
    data = form.write(rng, records(rng, 2)).encode().rstrip()
    for size in range(1, len(data)):
        assert failure(ParseError, form.source(data[:size])).line, size


def test_a_json_array_cut_anywhere_is_an_error():
    data = '[{"a": 12, "b": ["é\\n", null]},\n {"a": 34, "b": []}]'.encode()
    for size in range(1, len(data)):
        assert failure(ParseError, JSONSource(data[:size])).line, size


@pytest.mark.parametrize("kind", FORMATS)
def test_bytes_that_are_not_utf8_suggest_an_encoding(kind):
    rng, form = random.Random(0), FORMATS[kind]
    data = form.write(rng, records(rng, 30)).encode().replace("é".encode(), b"\xe9")
    assert 'encoding="cp1252"' in failure(ParseError, form.source(data) | SelectFields(["id"])).hint


@every_terminal
@pytest.mark.parametrize("stage", [MapRows, FilterRows, MapBatches])
def test_a_users_exception_is_the_cause(stage, terminal):
    mistake = KeyError("mine")

    def broken(_):
        raise mistake

    error = failure(TamisError, CSVSource(b"a\n1\n") | stage(broken), terminal)
    assert error.__cause__ is mistake
    assert "KeyError" in str(error)


@pytest.mark.parametrize("stage", [MapRows, FilterRows, MapBatches])
def test_a_failing_function_is_named(stage):
    def broken(_):
        raise KeyError

    assert "broken" in str(failure(TamisError, CSVSource(b"a\n1\n") | stage(broken)))


def test_a_stray_delimiter_is_an_error_even_when_the_last_field_is_empty():
    source = CSVSource(b"id,name,city,note\n1,Ann,Nice,x\n2,Smith, Bob,Paris,\n")
    assert failure(ParseError, source).line == 3


def test_a_failing_function_is_given_the_line_of_its_row():
    error = failure(TamisError, CSVSource(b"a\n1\nx\n") | MapRows(lambda r: {"a": int(r["a"])}))
    assert (error.line, type(error.__cause__)) == (3, ValueError)


def test_an_interrupt_in_user_code_is_not_wrapped():
    def interrupted(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        (CSVSource(b"a\n1\n") | MapRows(interrupted)).collect()


@pytest.mark.parametrize("stage", [MapRows, MapBatches])
def test_a_function_that_returns_the_wrong_thing_is_an_error(stage):
    assert "int" in str(failure(TamisError, CSVSource(b"a\n1\n") | stage(lambda _: 5)))


def test_errors_pickle_with_their_attributes():
    error = failure(CastError, CSVSource(b"n\nx\n") | CastTypes({"n": int}))
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), copy.line, copy.text) == (CastError, str(error), 2, "x")


def test_a_long_value_does_not_flood_the_message():
    source = CSVSource(b"n\n" + "é".encode() * 100_000 + b"\n")
    assert len(str(failure(CastError, source | CastTypes({"n": int})))) < 1000


@pytest.mark.parametrize(
    ("source", "data", "limit"),
    [
        (xml, b"<r><i>" + b"<a>" * 5000 + b"</a>" * 5000 + b"</i></r>", "200"),
        (JSONSource, b'{"a":' + b"[" * 5000 + b"]" * 5000 + b"}\n", "200"),
        (CSVSource, b",".join(b"c%d" % i for i in range(20_001)) + b"\n", "20,?000"),
        (JSONSource, b"".join(b'{"c%d":1}\n' % i for i in range(20_001)), "20,?000"),
    ],
    ids=["xml depth", "json depth", "csv columns", "json columns"],
)
def test_a_refusal_is_quick_and_names_the_limit(source, data, limit):
    started = time.process_time()
    with pytest.raises(ParseError, match=limit):
        source(data).to_arrow()
    assert time.process_time() - started < 3


def test_a_keyword_of_frames_or_pipes_points_to_that_of_pipelines():
    with pytest.raises(TypeError, match="delimiter="):
        CSVSource(b"a\n1\n", sep=";")
    with pytest.raises(TypeError, match="rejects="):
        CSVSource(b"a\n1\n").count(error_output=None)
