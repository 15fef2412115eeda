"""Numbers and dates as people write them: one spelling a column, and no silent guess."""

import random
from datetime import date, datetime, time, timezone
from decimal import Decimal

import pyarrow as pa
import pytest
from tamis import CastError, CastTypes, CSVSource, FilterRows, col

UTC = timezone.utc


def source(texts, delimiter=",", **options):
    lines = [f"n{delimiter}v", *(f'{n}{delimiter}"{text}"' for n, text in enumerate(texts))]
    return CSVSource("\n".join(lines).encode(), **options)


def values(pipeline):
    return pipeline.to_arrow()["v"].to_pylist()


def cast(texts, to, **options):
    return values(source(texts) | CastTypes({"v": to}, **options))


@pytest.mark.parametrize(
    ("texts", "to", "expected"),
    [
        ([" 1 ", "+2", "-3", "007", "24.00", "", " "], int, [1, 2, -3, 7, 24, None, None]),
        (["9223372036854775807", "-9223372036854775808"], int, [2**63 - 1, -(2**63)]),
        (["9007199254740993.0"], int, [2**53 + 1]),
        (["1,234", "1,234,567"], int, [1234, 1234567]),
        (["1.234", "1.234.567"], int, [1234, 1234567]),
        (["1,234", "1,234.5"], float, [1234, 1234.5]),
        (["1,234", "2,5"], float, [1.234, 2.5]),
        (["1.234", "1.234,5"], float, [1234, 1234.5]),
        (["1.234", "2.5"], float, [1.234, 2.5]),
        (["0,123"], float, [0.123]),
        (["1234,567"], float, [1234.567]),
        (["1 234,5", "1\xa0234,5", "1\u202f234,5"], float, [1234.5] * 3),
        (["1'234.5", "1’234.5"], float, [1234.5] * 2),
        (["12,34,567.5"], float, [1234567.5]),
        (["1e3", "1.5E-2", ".5", "5.", "−2.5"], float, [1000, 0.015, 0.5, 5, -2.5]),
        (["1.5", "2.125", "3"], Decimal, [Decimal("1.5"), Decimal("2.125"), Decimal(3)]),
        (["1.234,50"], Decimal, [Decimal("1234.50")]),
        (["TRUE", "Yes", "y", "t", "1"], bool, [True] * 5),
        (["False", "NO", "n", "F", "0"], bool, [False] * 5),
        (
            ["09:05", "23:59:59.5", "1:05 PM"],
            time,
            [time(9, 5), time(23, 59, 59, 500000), time(13, 5)],
        ),
    ],
    ids=str,
)
def test_spellings(texts, to, expected):
    assert cast(texts, to) == expected


def test_a_point_that_may_mark_thousands_is_named_in_the_hint():
    with pytest.raises(CastError, match='decimal=","'):
        cast(["3", "1.200"], int)


def test_floats_are_correctly_rounded():
    chance = random.Random(1)
    texts = [f"0.{chance.getrandbits(80)}e{chance.randint(-320, 300)}" for _ in range(1000)]
    texts += [f"{chance.getrandbits(40)}.{chance.getrandbits(20)}" for _ in range(1000)]
    assert cast(texts, float) == list(map(float, texts))


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y"),
        *("%d %B %Y", "%d-%b-%Y", "%B %d, %Y", "%b %d %Y", "%a, %d %b %Y", "%d-%b-%y"),
    ],
)
def test_dates(pattern):
    moments = [datetime(2025, 4, 3, 0, 5, 6), datetime(2024, 2, 29, 13, 0, 59)]
    assert cast([m.strftime(pattern) for m in moments], date) == [m.date() for m in moments]
    for clock in (" %H:%M:%S", " %I:%M:%S %p"):
        assert cast([m.strftime(pattern + clock) for m in moments], datetime) == moments


@pytest.mark.parametrize(
    ("texts", "to"),
    [
        (["1", "24.5"], int),
        (["1", "9223372036854775808"], int),
        (["1", "n/a"], int),
        (["1", "1 2"], int),
        (["1", "1_000"], int),
        (["1.5", "1,23,4.5"], float),
        (["1.5", "2,5"], float),
        (["1,5", "2.5"], float),
        (["1.5", "1e999"], float),
        (["1.5", "£2"], float),
        (["yes", "2"], bool),
        (["2025-01-01", "2025-02-29"], date),
        (["13/01/2025", "01/13/2025"], date),
        (["03/25/2024", "03.04.2024"], date),
        (["25.03.2024", "03/04/2024"], date),
        (["2025-01-01T00:00:00Z", "2025-01-01T00:00:00"], datetime),
        (["10:00", "25:00"], time),
    ],
    ids=str,
)
def test_a_value_that_does_not_fit_is_a_bad_record(texts, to):
    with pytest.raises(CastError) as caught:
        cast(texts, to)
    assert (caught.value.line, caught.value.column, caught.value.text) == (3, "v", texts[1])
    assert cast(texts, to, errors="null") == [*cast(texts[:1], to), None]


@pytest.mark.parametrize(
    ("text", "to", "option", "expected"),
    [
        ("1,234", float, {"decimal": ","}, 1.234),
        ("1,234", int, {"decimal": "."}, 1234),
        ("03/04/2025", date, {"dayfirst": True}, date(2025, 4, 3)),
        ("03/04/2025", date, {"dayfirst": False}, date(2025, 3, 4)),
        ("03/04/2025", date, {"date_format": "%d/%m/%Y"}, date(2025, 4, 3)),
        ("12.5%", float, {"percent": True}, 0.125),
        ("7.00 DR", float, {"negative": "DR"}, -7),
        ("31-OCT-55", date, {"first_year": 1950}, date(1955, 10, 31)),
        ("1728000000", date, {"unit": "s"}, date(2024, 10, 4)),
    ],
)
def test_the_error_names_the_option_that_settles_it(text, to, option, expected):
    with pytest.raises(CastError, match=f"{next(iter(option))}="):
        cast([text], to)
    assert cast([text], to, **option) == [expected]
    assert values(source([text], **option) | CastTypes({"v": to})) == [expected]


def test_ambiguity_is_not_made_null():
    with pytest.raises(CastError, match="dayfirst="):
        cast(["03/04/2025"], date, errors="null")


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(
    ("early", "late", "to", "expected"),
    [("1,234", "2,5", float, 1.234), ("03/04/2025", "12/31/2025", date, date(2025, 3, 4))],
)
def test_a_late_value_settles_it_even_if_filtered(tuning, optimize, early, late, to, expected):
    tuning(block_size=256)
    pipeline = source([early] * 500 + [late]) | FilterRows(col("n") < 400) | CastTypes({"v": to})
    assert pipeline.to_arrow(optimize=optimize)["v"].to_pylist() == [expected] * 400


def test_each_column_has_its_own_spelling():
    data = b"a;b\n1,234;1,234\n2,5;1,000.5\n"
    assert (CSVSource(data) | CastTypes({"a": float, "b": float})).to_arrow().to_pydict() == {
        "a": [1.234, 2.5],
        "b": [1234, 1000.5],
    }


def test_decimals_take_the_largest_scale(tuning):
    tuning(block_size=128)
    pipeline = source(["1.5"] * 200 + ["0.00001"]) | CastTypes({"v": Decimal})
    assert pipeline.schema().field("v").type.scale == 5
    assert values(pipeline)[-2:] == [Decimal("1.5"), Decimal("0.00001")]


def test_offsets():
    late = ["2025-01-01T23:30:00-05:00"]
    assert cast(late, datetime) == [datetime(2025, 1, 2, 4, 30, tzinfo=UTC)]
    assert cast(late, date) == [date(2025, 1, 1)]
    summer = cast(["2025-07-01 12:00"], datetime, time_zone="Europe/Paris")
    assert summer == [datetime(2025, 7, 1, 10, tzinfo=UTC)]
    with pytest.raises(CastError, match="clock change"):
        cast(["2025-03-30 02:30"], datetime, time_zone="Europe/Paris")


@pytest.mark.parametrize(
    ("texts", "kind", "expected"),
    [
        (["1", "", "-2", "NA", "NULL"], pa.int64(), [1, None, -2, None, None]),
        (["true", "FALSE"], pa.bool_(), [True, False]),
        (["1"] * 300 + ["7.25"], pa.float64(), [1] * 300 + [7.25]),
        (["2025-01-31"], pa.date32(), [date(2025, 1, 31)]),
        (["2025-01-31 10:00:00"], pa.timestamp("us"), [datetime(2025, 1, 31, 10)]),
        (["10:00:01"], pa.time64("us"), [time(10, 0, 1)]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_inference(tuning, texts, kind, expected):
    tuning(block_size=128)
    inferred = source(texts, infer_types=True)
    assert inferred.schema().field("v").type == kind
    assert values(inferred) == expected


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ("1", "007"),
        ("1", "+44"),
        ("1", "73105528460019283741"),
        ("1", "1,234"),
        ("1", "true"),
        ("1.5", "9007199254740993"),
        ("1.5", "0.12345678901234567890123"),
        ("1.5", "1e999"),
        ("1.5", "00.5"),
        ("NA", "Namibia"),
        ("yes", "no"),
        ("2025-01-31", "2025-02-30"),
        ("2025-01-31", "03/04/2025"),
        ("2025-01-31T10:00:00", "2025-01-31T10:00:00Z"),
    ],
)
def test_inference_keeps_text_that_a_type_would_change(tuning, usual, odd):
    tuning(block_size=128)
    for texts in ([usual] * 100 + [odd], [odd] + [usual] * 100):
        assert values(source(texts, infer_types=True)) == texts


def test_inference_keeps_nanoseconds():
    text = "2025-01-31T10:00:00.123456789"
    inferred = source([text], infer_types=True).to_arrow()["v"]
    assert inferred.cast(pa.string())[0].as_py().replace(" ", "T") == text


def test_inference_takes_the_decimal_comma_of_a_semicolon_file():
    assert values(source(["1,5", "2"], ";", infer_types=True)) == [1.5, 2]
    assert values(source(["1.5", "2"], ";", infer_types=True)) == [1.5, 2]
    assert values(source(["1,5", "2.5"], ";", infer_types=True)) == ["1,5", "2.5"]


def test_a_thousands_dot_beside_decimal_commas_is_not_inferred_as_a_fraction():
    data = b"price;count\n1,5;1.234\n2,5;12.500\n"
    counts = CSVSource(data, infer_types=True).to_arrow()["count"].to_pylist()
    assert counts in (["1.234", "12.500"], [1234, 12500])


@pytest.mark.parametrize("text", ["(19.99)", "19.99-"])
def test_an_accounting_negative_never_becomes_positive(text):
    assert cast([text], float) == [-19.99]
