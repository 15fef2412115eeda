"""A cast sees a value as it was written, at any depth, whatever type the source would give it."""

import json
import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from tamis import (
    CastTypes,
    CSVSource,
    Explode,
    FilterRows,
    Flatten,
    IterSource,
    JSONSource,
    PlanError,
    RenameFields,
    WithFields,
    XMLSource,
    col,
)

NUMBERS = ["1234567.89", "1.10", "0.12345678901234567", "7"]
EXACT = pa.decimal128(38, 18)


def nested_json(**options):
    lines = "".join(f'{{"p": {{"a": {n}}}, "l": [{n}]}}\n' for n in NUMBERS)
    return JSONSource(lines.encode(), **options)


def nested_xml(**options):
    rows = "".join(f"<r><p><a>{n}</a></p><l>{n}</l></r>" for n in NUMBERS)
    document = f"<t>{rows}</t>".encode()
    return XMLSource(document, row_tag="r", lists=["l"], infer_types=True, **options)


def column(pipeline, name):
    values = pipeline.to_arrow()[name].to_pylist()
    assert pipeline.to_arrow(optimize=False)[name].to_pylist() == values
    assert [row[name] for row in pipeline] == values
    return values


@pytest.mark.parametrize("source", [nested_json, nested_xml])
@pytest.mark.parametrize(("to", "kind"), [(EXACT, Decimal), (pa.string(), str)], ids=str)
def test_a_nested_number_keeps_its_digits(every_tuning, source, to, kind):
    expected = list(map(kind, NUMBERS))
    declared = source(schema={"p": pa.struct([("a", to)]), "l": pa.list_(to)})
    assert column(declared, "p") == [{"a": value} for value in expected]
    assert column(declared, "l") == [[value] for value in expected]
    assert column(source(schema={"p.a": to}), "p.a") == expected
    assert column(source() | Flatten() | CastTypes({"p.a": kind}), "p.a") == expected
    assert column(source() | Explode("l") | CastTypes({"l": kind}), "l") == expected
    assert column(source() | WithFields(a=col("p")["a"].cast(kind)), "a") == expected
    renamed = source() | Flatten() | RenameFields("new {}".format)
    assert column(renamed | CastTypes({"new p.a": kind}), "new p.a") == expected


@pytest.mark.parametrize("source", [nested_json, nested_xml])
@pytest.mark.parametrize("kind", [Decimal, str])
def test_other_uses_of_a_cast_value_see_its_own_type(source, kind):
    member = col("p")["a"]
    kept = [text for text in NUMBERS if float(text) > 1]
    cast, test = WithFields(a=member.cast(kind), b=member * 2), FilterRows(member > 1)
    for rows in (source() | test | cast, source() | cast | test):
        assert column(rows, "a") == list(map(kind, kept))
        assert column(rows, "b") == [float(text) * 2 for text in kept]
        assert column(rows, "p") == [{"a": float(text)} for text in kept]


@pytest.mark.parametrize(
    ("texts", "to", "options"),
    [
        (["0.12345678901234567", "1.10"], Decimal, {}),
        (["1.234", "12.500"], float, {"decimal": ","}),
        (["1.234", "12.500"], int, {"decimal": ","}),
        (["2025-01-01T23:30:00-05:00"], date, {}),
        (["2025-01-02"], date, {"date_format": "%Y-%d-%m"}),
    ],
    ids=str,
)
def test_inference_does_not_change_what_a_cast_gives(texts, to, options):
    data, cast = "\n".join(["v", *texts]).encode(), CastTypes({"v": to}, **options)
    inferred = CSVSource(data + b"\nNA\n", infer_types=True)
    assert column(inferred | cast, "v") == [*column(CSVSource(data) | cast, "v"), None]


def test_a_nested_word_for_null_is_null_as_a_decimal_and_a_word_as_text():
    document = b"<t><r><p a='1.10' b='1.10'/></r><r><p a='NA' b='NA'/></r></t>"
    to = pa.struct([("a", EXACT), ("b", pa.string())])
    rows = XMLSource(document, infer_types=True) | CastTypes({"p": to})
    assert column(rows, "p") == [{"a": Decimal("1.1"), "b": "1.10"}, {"a": None, "b": "NA"}]


def test_a_decimal_comma_is_for_jsons_strings_and_not_its_numbers():
    to = pa.struct([("n", EXACT), ("s", EXACT)])
    line = b'{"n": 1.500, "p": {"n": 1.500, "s": "1.500"}}'
    assert JSONSource(line, decimal=",", schema={"n": Decimal, "p": to}).collect() == [
        {"n": Decimal("1.5"), "p": {"n": Decimal("1.5"), "s": Decimal(1500)}}
    ]


def test_a_json_amount_is_a_float_exactly_if_a_float_gives_it_back(every_tuning):
    rng = random.Random(0)
    texts = ["1234567890123456.2", "1234567890123456.3"]
    for _ in range(100):
        texts.append(str(Decimal(rng.randrange(10**14, 10**18)).scaleb(-rng.randint(1, 4))))

    def line(values):
        return "{" + ",".join(f'"c{n}":{value}' for n, value in enumerate(values)) + "}\n"

    # The first lines teach the parser's quick path.
    row = JSONSource((line(["1.5"] * len(texts)) * 3 + line(texts)).encode()).collect()[-1]
    for text, value in zip(texts, row.values(), strict=True):
        kind = float if Decimal(repr(float(text))) == Decimal(text) else Decimal
        assert (type(value), value) == (kind, kind(text))


@pytest.mark.parametrize("other", ["0.12345", "1e-7"])
def test_a_long_json_amount_beside_a_finer_number_stays_exact(other):
    texts = ["1.5", "1.5", other, "1234567890123456.78"]
    source = JSONSource("".join(f'{{"v": {text}}}\n' for text in texts).encode())
    assert column(source, "v") == texts
    assert column(source | CastTypes({"v": Decimal}), "v") == list(map(Decimal, texts))


def test_large_nested_integers_reach_pandas_exactly():
    large = 2**53 + 1
    rows = [{"l": [large, None], "p": {"a": large}}, {"l": None, "p": {"a": None}}]
    frame = JSONSource(json.dumps(rows).encode()).to_pandas()
    assert [int(frame["l"][0][0]), int(frame["p"][0]["a"])] == [large, large]


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_constant_of_pandas_or_numpy_means_the_same_in_any_unit(unit):
    start, hour = datetime(2025, 1, 1), timedelta(hours=1)
    rows = IterSource([{"t": start}])
    for span in (pd.Timedelta(hour).as_unit(unit), np.timedelta64(hour).astype(f"m8[{unit}]")):
        assert column(rows | WithFields(t=col("t") + span), "t") == [start + hour]
    for moment in (pd.Timestamp(start).as_unit(unit), np.datetime64(start, unit)):
        assert (rows | FilterRows(col("t") == moment)).count() == 1


def test_a_constant_keeps_its_nanoseconds():
    start = pd.Timestamp(2025, 1, 1)
    rows = IterSource([{"t": start.to_pydatetime()}])
    assert (rows | FilterRows(col("t") < start + pd.Timedelta(1, "ns"))).count() == 1


@pytest.mark.parametrize(
    "source",
    [
        lambda schema: JSONSource(b'{"amount": 1, "p": {"price": 2}}', schema=schema),
        lambda schema: XMLSource(
            b"<t><r><amount>1</amount><p><price>2</price></p></r></t>", row_tag="r", schema=schema
        ),
    ],
    ids=["json", "xml"],
)
def test_a_declared_name_that_no_record_has(source):
    for schema, meant in [
        ({"amuont": float}, "amount"),
        ({"p.prcie": float}, "p.price"),
        ({"p": pa.struct([("prcie", pa.float64())])}, "p.price"),
    ]:
        with pytest.raises(PlanError, match=f'did you mean "{meant}"'):
            source(schema).collect()
    assert source({"p.price": int, "note": str}).collect() == [{"p.price": 2, "note": None}]


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
@pytest.mark.parametrize("to", [float, int, Decimal])
def test_a_cast_may_name_a_point_where_a_comma_was_inferred(to, options):
    source = CSVSource(b"a;b\n1,234;x\nNA;y\n22,500;z\n", infer_types=True, **options)
    assert [row["a"] for row in source.collect()] == [1.234, None, 22.5]
    rows = (source | CastTypes({"a": to}, decimal=".")).collect()
    assert [row["a"] for row in rows] == [1234, None, 22500]
