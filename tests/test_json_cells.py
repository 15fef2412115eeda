"""Lists and structs that a flat file holds as JSON text, against Python's `json`."""

import csv
import io
import json
import random
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest
from tamis import CastError, CastTypes, CSVSource

INTS, TEXTS, FLOATS = pa.list_(pa.int64()), pa.list_(pa.string()), pa.list_(pa.float64())
POINT = pa.struct([("a", pa.int64())])


def cast(cells, to, delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("n", "v"), *enumerate(cells)])
    source = CSVSource(text.getvalue().encode(), delimiter=delimiter)
    return (source | CastTypes({"v": to}, **options)).to_arrow()["v"].to_pylist()


@pytest.mark.parametrize(
    ("to", "cell"),
    [
        *(
            (INTS, cell)
            for cell in ["[1 2,,3]", "[1,]", "[,1]", "[01]", "[1] [2]", "[1", "1", "{}"]
        ),
        *(
            (POINT, cell)
            for cell in ['{"a":1,}', '{"a":1 "b":2}', "{a:1}", '{"a":1,"b":[,]}', "[]"]
        ),
        *((TEXTS, cell) for cell in ["['a']", "[1.]", "[--1]", '["a\nb"]', r'["\ud800"]']),
        (pa.list_(INTS), "[[1],2]"),
        *((TEXTS, cell) for cell in ["[1e999, 01]", "[1e999, 1e]", "[1e999 1]", "[1e999, 1é]"]),
        (POINT, r'{"a":1,"b":"\ud800"}'),
    ],
    ids=str,
)
def test_a_cell_that_is_not_json_of_the_shape_is_a_bad_record(to, cell):
    with pytest.raises(CastError) as caught:
        cast(["null", cell, ""], to)
    assert (caught.value.line, caught.value.text) == (3, cell)
    assert cast(["null", cell, ""], to, errors="null") == [None] * 3


def test_cells_read_as_python_reads_them():
    rng = random.Random(0)

    def maybe(value):
        return None if rng.random() < 0.2 else value

    def text():
        return "".join(rng.choices('a ,:[]{}"\\\né😀', k=rng.randrange(6)))

    def item():
        return {'k",': maybe(text()), "n": maybe([maybe(n) for n in range(rng.randrange(3))])}

    values = [maybe([maybe(item()) for _ in range(rng.randrange(4))]) for _ in range(500)]
    cells = [
        json.dumps(value, indent=rng.choice([None, 1]), ensure_ascii=rng.random() < 0.5)
        for value in values
    ]
    assert cast(cells, pa.list_(pa.struct([('k",', pa.string()), ("n", INTS)]))) == values


def test_numbers_keep_their_digits():
    cell = "[1.10, 12345678901234567.89, 1E2, -0]"
    assert cast([cell], TEXTS) == [json.loads(cell, parse_float=str, parse_int=str)]
    exact = json.loads(cell, parse_float=Decimal)
    assert cast([cell], pa.list_(pa.decimal128(38, 10))) == [exact]
    with pytest.raises(CastError, match="fraction"):
        cast(["[1.5]"], INTS)


def test_numbers_that_no_float_holds_keep_their_digits():
    numbers = [str(2**64 + 1), str(-(2**63) - 1), "9" * 400, "1e999", "-1.5E+400", "1e-999", "7"]
    cell = f'[{" , ".join(numbers)}, "1e999\\n"]'
    assert cast([cell, "[1]"], TEXTS) == [[*numbers, "1e999\n"], ["1"]]
    assert cast([f"[{10**37 + 1}]"], pa.list_(pa.decimal128(38, 0))) == [[10**37 + 1]]
    assert cast(['{"b": 1e999, "a": 1}'], POINT) == [{"a": 1}]


def test_nested_values_that_are_cast_to_text_stay_as_written():
    items = ['{ "k" : [1.0, "\\u00e9"] }', "[ ]", "true", "[" * 5000 + "]" * 5000]
    assert cast([f"[ {' , '.join(items)} ]"], TEXTS) == [items]


def test_a_repeated_key_keeps_its_last_value():
    cells = ['{"a": 1, "\\u0061": 2}', '{"a": 1, "a": null}']
    assert cast(cells, POINT) == [json.loads(cell) for cell in cells]


def test_nested_text_follows_the_options_of_the_cast():
    assert cast(['["1.234", 1.234, "2,5"]'], FLOATS, decimal=",") == [[1234, 1.234, 2.5]]
    assert cast(["[1.234]"], FLOATS, ";") == [[1.234]]
    assert cast(['["5%"]'], FLOATS, percent=True) == [[0.05]]
    days = [[date(2025, 4, 3)] * 3]
    cell = '["03/04/2025", "2025-04-03", "3 April 2025"]'
    assert cast([cell], pa.list_(pa.date32()), dayfirst=True) == days


@pytest.mark.parametrize(
    ("cell", "to", "option"),
    [('["1,234"]', FLOATS, "decimal="), ('["03/04/2025"]', pa.list_(pa.date32()), "dayfirst=")],
)
def test_nested_text_with_two_readings_asks(cell, to, option):
    with pytest.raises(CastError, match=option):
        cast([cell], to, errors="null")
