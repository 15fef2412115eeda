"""One odd value, column or file must not change how the rest is read."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tamis import (
    CastError,
    CastTypes,
    CSVSink,
    CSVSource,
    Explode,
    FilterRows,
    Flatten,
    IterSource,
    JSONSource,
    ParquetSource,
    ParseError,
    PlanError,
    RenameFields,
    SelectFields,
    WithFields,
    XMLSource,
    col,
)


def column(pipeline, name):
    return pipeline.to_arrow()[name].to_pylist()


def test_a_filter_sees_the_strings_of_a_clashing_json_column():
    source = JSONSource(b'{"s":"Activ\\u0065"}\n{"s":"Closed"}\n{"s":0}')
    assert (source | FilterRows(field="s", op="==", value="Active")).count() == 1
    assert column(source | FilterRows(col("s") != "Active"), "s") == ['"Closed"', "0"]


def test_a_cast_reads_quoted_and_bare_json_numbers_alike():
    lines = b'{"a":"1.5","s":{"b":"1"},"l":["1",2]}\n{"a":2,"s":{"b":2},"l":[3]}'
    source = JSONSource(lines)
    assert column(source | CastTypes({"a": float}), "a") == [1.5, 2.0]
    assert column(JSONSource(lines, schema={"a": str}), "a") == ["1.5", "2"]
    assert column(source | WithFields(b=col("s")["b"].cast(int)), "b") == [1, 2]
    assert column(source | Flatten() | CastTypes({"s.b": int}), "s.b") == [1, 2]
    assert column(source | Explode("l") | CastTypes({"l": int}), "l") == [1, 2, 3]


def test_a_json_number_keeps_its_digits_as_a_decimal():
    line, exact = b'{"a":12345678901234567.89}', [Decimal("12345678901234567.89")]
    assert column(JSONSource(line, schema={"a": pa.decimal128(20, 2)}), "a") == exact
    renamed = JSONSource(line) | RenameFields({"a": "b"}) | CastTypes({"b": Decimal})
    assert column(renamed, "b") == exact


@pytest.mark.parametrize(
    "source",
    [
        CSVSource(b"n\tp\n1.000\t2,50\n25\t3,75\n"),
        CSVSource(b"n\tp\n1.000\t2,5\n25\t3\n"),
        CSVSource(b"n\tp\n1.000\t2,50 EUR\n25\t3 EUR\n"),
        XMLSource(b"<d><r><n>1.000</n><p>2,50</p></r><r><n>25</n><p>3,75</p></r></d>"),
    ],
)
def test_a_decimal_comma_nearby_puts_a_point_in_doubt(source):
    with pytest.raises(CastError, match="decimal="):
        (source | CastTypes({"n": int})).collect()
    assert column(source | CastTypes({"n": int}, decimal=","), "n") == [1000, 25]


def test_a_decimal_point_nearby_puts_a_comma_in_doubt():
    assert column(CSVSource(b"n;p\n1,000;2.50\n25;3\n", infer_types=True), "n") == ["1,000", "25"]
    assert column(CSVSource(b"n;p\n1,000;2,50\n25;3\n", infer_types=True), "n") == [1.0, 25.0]


@pytest.mark.parametrize(
    "document",
    [
        b'<e><columns><col n="id"/><col n="a"/></columns><rows><row id="1" a="5"/></rows></e>',
        b'<e><columns><col n="id"/><col n="a"/></columns><rows/></e>',
        b"<e><channel><tag>a</tag><tag>b</tag><item><title>t</title></item></channel></e>",
    ],
)
def test_a_lone_record_is_not_passed_over_for_what_describes_it(document):
    with pytest.raises(ParseError, match="row_tag="):
        XMLSource(document).collect()


def test_floats_in_one_file_do_not_round_the_integers_of_another(tmp_path):
    pq.write_table(pa.table({"a": [2**53 + 1]}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"a": [1.5]}), tmp_path / "2.parquet")
    with pytest.raises(CastError, match="would round"):
        ParquetSource(tmp_path / "*.parquet").collect()


def test_a_row_of_null_text_survives_csv(tmp_path):
    (CSVSource(b"id,mail\n1,a\n2,\n3,c\n") | SelectFields(["mail"])).to_csv(tmp_path / "out.csv")
    assert column(CSVSource(tmp_path / "out.csv"), "mail") == ["a", "", "c"]


def test_rejects_do_not_replace_the_input(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("a\n1\n")
    with pytest.raises(PlanError, match="an input"):
        CSVSource(path).count(rejects=CSVSink(path))
    assert path.read_text() == "a\n1\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [(b'a, b, c\n1, "x, y", 3\n', "space before"), (b"a,b\n1,2\n# note\n3,4\n", "comment=")],
)
def test_a_bad_row_names_its_cause(text, cause):
    with pytest.raises(ParseError, match=cause):
        CSVSource(text).collect()


def test_a_dos_end_of_file_mark_is_no_row():
    assert CSVSource(b"a,b\r\n1,2\r\n\x1a").collect() == [{"a": "1", "b": "2"}]


def test_inference_takes_an_empty_text_among_numbers():
    """Found by fuzzing."""
    text = b"a,b\n" + b"1.5,x\n" * 200 + b'"",x\n-,x\n'
    assert column(CSVSource(text, infer_types=True), "a")[-2:] == ["", "-"]


def test_durations_scale_as_in_python():
    span, day = timedelta(hours=-36), timedelta(days=1)
    fields = WithFields(a=col("d") * 2, b=col("d") / 4, c=col("d") / day, e=col("d").abs())
    expected = {"d": span, "a": span * 2, "b": span / 4, "c": span / day, "e": abs(span)}
    assert (IterSource([{"d": span}]) | fields).collect() == [expected]


@pytest.mark.parametrize(
    "values",
    [
        [date(2020, 1, 1), 1],
        [datetime(2020, 1, 1), 1],
        [time(1), 1],
        [timedelta(1), 1],
        [1, 1.5, True],
    ],
)
def test_python_values_of_different_kinds_never_become_one(values):
    with pytest.raises(CastError, match="do not share a type"):
        IterSource([{"k": value} for value in values]).collect()
