"""Expressions, against Python's own arithmetic, str methods, datetime, re and hashlib."""

import hashlib
import itertools
import math
import operator
import random
import re
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
import tamis
from tamis import (
    ArrowSource,
    CastError,
    CSVSource,
    FilterRows,
    PlanError,
    WithFields,
    col,
    lit,
    when,
)

a, b = col("a"), col("b")
ARITHMETIC = [getattr(operator, name) for name in ("add", "sub", "mul", "floordiv", "mod")]
COMPARISONS = [getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")]
NUMBERS = {
    "int": [-1000003, -7, -1, 1, 2, 3, 7, 2**31],
    "float": [-7.5, -0.1, 0.1, 1.0, 2.5, 3.0, 1e-9, 123456.789],
}
TEXTS = [
    *("", " ", "abc", "  Two  words\t", "they're bill's", "a,b,,c", "ÉCOLE élève", "straße"),
    *("日本語 text", "😀a😀", "\u00a0nbsp\u2003", "x1y22z333", "line\nbreak", "ΟΔΟΣ", "ﬁne", None),
]


def evaluate(expr, **columns):
    return (ArrowSource(pa.table(columns)) | WithFields(out=expr)).to_arrow()["out"].to_pylist()


def pairwise(expr, left, right):
    pairs = list(itertools.product(left, right))
    return pairs, evaluate(expr, a=[x for x, _ in pairs], b=[y for _, y in pairs])


def typed(values):
    return [(type(value), value) for value in values]


@pytest.mark.parametrize("op", [*ARITHMETIC, operator.truediv])
@pytest.mark.parametrize(("left", "right"), list(itertools.product(NUMBERS, repeat=2)))
def test_arithmetic_is_pythons(op, left, right):
    left, right = NUMBERS[left], NUMBERS[right]
    pairs, got = pairwise(op(a, b), left, right)
    assert typed(got) == typed(op(x, y) for x, y in pairs)
    assert evaluate(op(a, right[1]), a=left) == [op(x, right[1]) for x in left]
    assert evaluate(op(left[1], b), b=right) == [op(left[1], y) for y in right]
    assert evaluate(op(lit(left[1]), right[0]), a=[0, 0]) == [op(left[1], right[0])] * 2


@pytest.mark.parametrize("op", [*ARITHMETIC, operator.truediv, operator.pow])
def test_arithmetic_on_null_is_null(op):
    assert evaluate(op(a, b), a=[None, 4, None, 4], b=[0, None, None, 2]) == [None] * 3 + [op(4, 2)]
    assert evaluate(op(a, None), a=[1]) == [None]


def test_power_negation_and_abs():
    values = [-3, 0, 2, 10]
    assert typed(evaluate(a**3, a=values)) == typed(x**3 for x in values)
    assert evaluate(2.0**a, a=values) == [2.0**x for x in values]
    assert evaluate(-a, a=values) == [-x for x in values]
    assert evaluate(abs(a - 0.5), a=values) == [abs(x - 0.5) for x in values]


@pytest.mark.parametrize("digits", [-2, -1, 0, 1, 2, 3, 12])
def test_round_is_pythons(digits):
    rng = random.Random(digits)
    floats = [0.5, 1.5, 2.5, -0.5, 2.675, 1.005, 0.125, 25.0, 1e22, 1e300, 1e-300]
    floats += [rng.randint(-99999, 99999) / 1000 for _ in range(500)]
    ints = [5, 15, 25, -25, 149, 150, 250, 2**62]
    assert evaluate(round(a, digits), a=floats) == [round(x, digits) for x in floats]
    assert typed(evaluate(round(a, digits), a=ints)) == typed(round(x, digits) for x in ints)


@pytest.mark.parametrize("op", [operator.add, operator.sub, operator.mul])
def test_decimal_arithmetic_is_exact(op):
    left = [Decimal("0.10"), Decimal("-19.99"), Decimal("12345678901234567.89")]
    for right in ([Decimal("0.2"), Decimal("-1.005")], [3, -7]):
        pairs, got = pairwise(op(a, b), left, right)
        assert typed(got) == typed(op(x, y) for x, y in pairs)


@pytest.mark.parametrize(
    ("expr", "value"),
    [
        *((a + 1, 2**63 - 1), (a - 1, -(2**63)), (a * a, 2**32), (a**64, 2)),
        *((-a, -(2**63)), (abs(a), -(2**63)), (a // -1, -(2**63)), (1 // a, 0), (1 % a, 0)),
    ],
    ids=repr,
)
def test_integer_overflow_and_division_by_zero_are_errors(expr, value):
    with pytest.raises(CastError, match=r"overflows|divides by zero"):
        evaluate(expr, a=[1, value])


def test_narrow_integers_do_not_wrap():
    assert evaluate(a + a, a=pa.array([127, -128], pa.int8())) == [254, -256]
    assert evaluate(a - 1, a=pa.array([0], pa.uint32())) == [-1]


@pytest.mark.parametrize("op", COMPARISONS)
@pytest.mark.parametrize(
    "values",
    [
        [-1, 0, 2**53, 2**53 + 1],
        [-0.0, 0.0, 1.5, math.inf, math.nan],
        ["", "B", "a", "ab", "é", "x" * 16, "x" * 17],
        [False, True],
        [Decimal("1.10"), Decimal("1.1"), Decimal("-2")],
        [date(1969, 12, 31), date(2024, 2, 29)],
        [datetime(2024, 1, 1), datetime(2024, 1, 1, 0, 0, 0, 1)],
        [time(0), time(23, 59)],
    ],
    ids=lambda values: type(values[0]).__name__,
)
def test_comparisons_and_their_complements(op, values):
    def expected(x, y):
        return op is operator.ne if x is None or y is None else op(x, y)

    column = [*values, None]
    pairs, got = pairwise(op(a, b), column, column)
    assert got == [expected(x, y) for x, y in pairs]
    assert pairwise(~op(a, b), column, column)[1] == [not each for each in got]
    for value in column:
        assert evaluate(op(a, value), a=column) == [expected(x, value) for x in column]
        assert evaluate(op(lit(value), a), a=column) == [expected(value, x) for x in column]


def test_a_large_integer_is_not_equal_to_the_float_it_rounds_to():
    values = [2**53, 2**53 + 1]
    assert evaluate(a == 2.0**53, a=values) == [x == 2.0**53 for x in values]


def test_isin_does_not_round_large_integers_beside_a_float():
    values, wanted = [2**53, 2**53 + 1], [0.5, 2**53 + 1]
    assert evaluate(a.isin(wanted), a=values) == [x in wanted for x in values]


def test_boolean_operators_treat_null_as_false():
    values = [True, False, None]
    pairs, got = pairwise((a & b).fill_null(False), values, values)
    assert got == [bool(x and y) for x, y in pairs]
    assert pairwise((a | b).fill_null(False), values, values)[1] == [any(pair) for pair in pairs]
    source = ArrowSource(pa.table({"a": values}))
    assert (source | FilterRows(~a)).collect() == [{"a": False}, {"a": None}]


def test_a_guard_protects_what_it_guards():
    assert evaluate((a != 0) & (10 // a > 2), a=[0, 2, 5]) == [False, True, False]
    assert evaluate((a == 0) | (10 // a > 2), a=[0, 2, 5]) == [True, True, False]
    assert evaluate(when(a != 0).then(10 // a).otherwise(-1), a=[0, 2]) == [-1, 5]
    assert evaluate(when(a == "n/a").then(0).otherwise(a.cast(int)), a=["n/a", "2"]) == [0, 2]


def test_isin_between_and_nulls():
    values = [1, 2, None, 4]
    assert evaluate(a.isin([1, 4, 9]), a=values) == [True, False, False, True]
    assert evaluate(~a.isin([1, 4.0]), a=values) == [False, True, True, False]
    assert evaluate(a.isin([2, None]), a=values) == [False, True, True, False]
    assert evaluate(a.isin([]), a=values) == [False] * 4
    assert evaluate(a.between(2, 4), a=values) == [False, True, False, True]
    assert evaluate(a.is_null(), a=values) == [False, False, True, False]
    assert evaluate(a.fill_null(0.5), a=values) == [1, 2, 0.5, 4]
    assert evaluate(a.fill_null(b), a=["x", None, None], b=["y", "z", None]) == ["x", "z", None]


def test_when_takes_the_first_branch_that_holds():
    size = when(a > 10).then("big").when(a > 1).then("some")
    assert evaluate(size, a=[20, 5, 0, None]) == ["big", "some", None, None]
    assert evaluate(size.otherwise("few"), a=[20, 5, 0, None]) == ["big", "some", "few", "few"]


def test_the_literal_decides_how_text_compares():
    values = ["9", "100", "100.5", " 200 ", "", None]
    assert evaluate(a > 100, a=values) == [False, False, True, True, False, False]
    assert evaluate(a > "100", a=values) == [x is not None and x > "100" for x in values]
    assert evaluate(a.isin([9, 200]), a=values) == [True, False, False, True, False, False]
    assert evaluate(a >= date(2024, 2, 1), a=["2024-01-31", "2024-02-01"]) == [False, True]
    with pytest.raises(CastError, match="n/a"):
        evaluate(a > 100, a=["1", "n/a"])


def test_long_ids_in_text_compare_exactly():
    source = CSVSource(b"a\n9007199254740992\n9007199254740993\n")
    assert (source | FilterRows(a == 2**53 + 1)).collect() == [{"a": str(2**53 + 1)}]


def test_a_text_literal_is_read_as_the_columns_type():
    assert evaluate(a > "9", a=[9, 10]) == [False, True]
    assert evaluate(a > "9.5", a=[9, 10]) == [False, True]
    assert evaluate(a == "2024-02-29", a=[date(2024, 2, 29), date(2024, 3, 1)]) == [True, False]
    with pytest.raises(PlanError, match="nine"):
        evaluate(a > "nine", a=[9])


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        *((name, ()) for name in ("upper", "lower", "title", "strip", "lstrip", "rstrip", "split")),
        *((name, ("a😀c ",)) for name in ("strip", "lstrip", "rstrip")),
        *(("split", (by,)) for by in (",", " ", "😀")),
        *(("replace", pair) for pair in [("a", "$1"), (".", "!"), ("", "-"), ("é", "")]),
    ],
    ids=str,
)
def test_str_methods_are_pythons(method, arguments):
    expected = [None if text is None else getattr(text, method)(*arguments) for text in TEXTS]
    assert evaluate(getattr(a.str, method)(*arguments), a=TEXTS) == expected


@pytest.mark.parametrize("part", ["", "a", "😀", "c", ".", "words\t"])
def test_text_tests_are_false_for_null(part):
    for expr, test in [
        (a.str.startswith(part), str.startswith),
        (a.str.endswith(part), str.endswith),
        (a.str.contains(part, regex=False), operator.contains),
    ]:
        assert evaluate(expr, a=TEXTS) == [x is not None and test(x, part) for x in TEXTS]


def over_texts(function):
    return [None if text is None else function(text) for text in TEXTS]


def test_length_slices_and_concatenation_count_characters():
    assert evaluate(a.str.len(), a=TEXTS) == over_texts(len)
    assert evaluate("<" + a + a, a=TEXTS) == over_texts(lambda text: "<" + text * 2)
    for start, stop in itertools.product([None, -99, -2, 0, 1, 99], repeat=2):
        expected = over_texts(operator.itemgetter(slice(start, stop)))
        assert evaluate(a.str.slice(start, stop), a=TEXTS) == expected


@pytest.mark.parametrize("pattern", [r"(\d+)", r"^(\w+)", r"(?i)(école)", r"(q)?b", r"(\S+)\s+\S"])
def test_regular_expressions_agree_with_re(pattern):
    found = over_texts(lambda text: re.search(pattern, text))
    assert evaluate(a.str.contains(pattern), a=TEXTS) == [bool(match) for match in found]
    assert evaluate(a.str.extract(pattern), a=TEXTS) == [match and match[1] for match in found]
    for new in (r"<\1>", r"$1\g<0>", "\\\\"):
        expected = over_texts(lambda text, new=new: re.sub(pattern, new, text))
        assert evaluate(a.str.replace(pattern, new, regex=True), a=TEXTS) == expected


def test_sha256():
    expected = over_texts(lambda text: hashlib.sha256(text.encode()).hexdigest())
    assert evaluate(a.str.sha256(), a=TEXTS) == expected


@pytest.mark.parametrize("zone", [None, timezone.utc, ZoneInfo("America/New_York")], ids=str)
def test_parts_of_datetimes(zone):
    rng = random.Random(0)
    start = datetime(1960, 1, 1, tzinfo=timezone.utc)
    moments = [start + timedelta(seconds=rng.randrange(2 * 10**9)) for _ in range(200)]
    moments = [m.astimezone(zone) if zone else m.replace(tzinfo=None) for m in moments]
    for name in ("year", "month", "day", "hour", "minute", "second"):
        assert evaluate(getattr(a.dt, name)(), a=moments) == [getattr(m, name) for m in moments]
    assert evaluate(a.dt.weekday(), a=moments) == [m.weekday() for m in moments]
    assert evaluate(a.dt.quarter(), a=moments) == [(m.month + 2) // 3 for m in moments]
    assert evaluate(a.dt.dayofyear(), a=moments) == [m.timetuple().tm_yday for m in moments]
    assert evaluate(a.dt.date(), a=moments) == [m.date() for m in moments]
    pattern = "%Y/%m/%d %H:%M:%S %j %a %b"
    assert evaluate(a.dt.strftime(pattern), a=moments) == [m.strftime(pattern) for m in moments]


def test_strftime_writes_microseconds_as_python_does():
    moment = datetime(2024, 1, 2, 3, 4, 5, 678)
    assert evaluate(a.dt.strftime("%S.%f"), a=[moment]) == [moment.strftime("%S.%f")]


def test_date_arithmetic():
    day, moment, step = date(2024, 2, 28), datetime(2024, 2, 28, 23), timedelta(days=2)
    assert typed(evaluate(a + step, a=[day])) == typed([day + step])
    assert evaluate(a - step / 4, a=[moment, None]) == [moment - step / 4, None]
    assert evaluate(a - date(2023, 1, 1), a=[day]) == [day - date(2023, 1, 1)]


def test_members_of_structs():
    rows = [{"in": {"n": 1}}, {"in": None}, None]
    assert evaluate(a["in"]["n"] + 1, a=rows) == [2, None, None]
    with pytest.raises(PlanError, match="inn"):
        evaluate(a["inn"], a=rows)


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, -(2**63), 2**70, 1.5, "é", Decimal("1.50"), date(1, 1, 1), time(1, 2, 3, 4)),
        *(datetime(2024, 1, 2, 3), datetime(2024, 1, 2, tzinfo=timezone.utc), timedelta(hours=-1)),
    ],
    ids=repr,
)
def test_constants_come_back(value):
    assert evaluate(lit(value), a=[1, 2]) == [value, value]


@pytest.mark.parametrize(
    "expr",
    [
        *(a + "x", b * 2, a.str.upper(), a.dt.year(), a["x"], a & b, b.str.contains("(")),
        *(b.str.extract("(x)", 2), when(a > 0).then(1).otherwise("x"), b.str.split("")),
        b.str.replace("(x)", r"\2", regex=True),
    ],
    ids=repr,
)
def test_what_cannot_mean_anything_is_a_plan_error(expr):
    with pytest.raises(PlanError):
        evaluate(expr, a=[1], b=["x"])


def test_an_expression_has_no_truth_value():
    with pytest.raises(TypeError, match="&"):
        bool(a > 1)
    with pytest.raises(TypeError):
        _ = 1 < a < 3


def pair(a, b):
    return tamis.CSVSource(f"a|b\nx|y\n{a}|{b}\n".encode(), delimiter="|")


@pytest.mark.parametrize(
    ("a", "b"),
    [("9", "10"), ("-1", "-2"), ("900", "1,200.5"), ("9,5", "10,5"), ("31/01/2014", "01/02/2014")],
)
@pytest.mark.parametrize("compare", [operator.lt, operator.le, operator.gt, operator.ge])
def test_text_columns_are_not_ordered_against_their_values(a, b, compare):
    with pytest.raises(tamis.CastError, match="CastTypes") as refused:
        (pair(a, b) | tamis.FilterRows(compare(col("a"), col("b")))).count()
    assert refused.value.line == 3
    as_text = pair(a, b) | tamis.WithFields(c=compare(col("a").cast(str), col("b")))
    assert as_text.collect()[1]["c"] == compare(a, b)
    declared = pair(a, b) | tamis.CastTypes({"b": str})
    for rows in (declared, tamis.ArrowSource(pair(a, b).to_arrow())):
        compared = rows | tamis.WithFields(c=compare(col("a"), col("b")))
        assert compared.collect()[1]["c"] == compare(a, b)


@pytest.mark.parametrize(
    ("a", "b"), [("007", "010"), ("2024-01-31", "2024-02-01"), ("9", "10a"), ("A9", "A10")]
)
def test_text_columns_are_ordered_where_nothing_else_could_be_meant(a, b):
    assert (pair(a, b) | tamis.WithFields(c=col("a") > col("b"))).collect()[1]["c"] == (a > b)


def test_text_columns_of_numbers_are_not_joined_unasked():
    with pytest.raises(tamis.CastError, match="CastTypes"):
        (pair("9", "10") | tamis.WithFields(c=col("a") + col("b"))).collect()
    joined = pair("9", "10") | tamis.WithFields(c=col("a").cast(str) + col("b"))
    assert [row["c"] for row in joined] == ["xy", "910"]
