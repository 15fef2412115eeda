"""Casts in their plain and ISO spellings, against Python's own constructors."""

import math
import random
import struct
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
import tamis
from tamis import ArrowSource, CastError, CastTypes, CSVSource, PlanError

UTC = timezone.utc


def cast_arrow(values, to, **options):
    return (ArrowSource(pa.table({"v": values})) | CastTypes({"v": to}, **options)).to_arrow()["v"]


def cast_csv(values, to, **options):
    lines = (f"{i}\t{value}\n" for i, value in enumerate(values))
    source = CSVSource(("id\tv\n" + "".join(lines)).encode(), delimiter="\t")
    return (source | CastTypes({"v": to}, **options)).to_arrow()["v"]


@pytest.fixture(params=[cast_csv, cast_arrow])
def cast(request):
    """Text is converted both inside the fused scan and from Arrow arrays."""
    return request.param


def test_integers_of_every_length(cast):
    rng = random.Random(0)
    numbers = [rng.randrange(10**digits) for digits in range(1, 19) for _ in range(20)]
    texts = [rng.choice(["", "-", "+", "0", " "]) + str(number) for number in numbers]
    texts += [str(2**63 - 1), str(-(2**63)), "-0", "0" * 30 + "7", "12 "]
    column = cast(texts, int)
    assert column.type == pa.int64()
    assert column.to_pylist() == [int(text) for text in texts]


def test_a_whole_number_with_a_fraction_is_an_integer(cast):
    assert cast(["24.00", "-3.0", "9007199254740993.0"], int).to_pylist() == [24, -3, 2**53 + 1]


def test_floats_are_correctly_rounded(cast):
    rng = random.Random(0)
    texts = [repr(struct.unpack("d", rng.randbytes(8))[0]) for _ in range(2000)]
    texts = [text for text in texts if text != "nan"]
    for _ in range(4000):
        digits = "".join(rng.choices("0123456789", k=rng.randint(1, 24)))
        cut = rng.randint(0, len(digits))
        texts.append(f"{rng.choice(['', '-'])}{digits[:cut]}.{digits[cut:]}")
    texts += ["9007199254740993", "2.2250738585072011e-308", "5e-324", "1.7976931348623157E+308"]
    texts += ["-0.0", "-0", "+1.5", "1e5", "inf", "-Infinity", "0.1" + "0" * 400 + "1"]
    assert [x.hex() for x in cast(texts, float).to_pylist()] == [float(x).hex() for x in texts]
    assert math.isnan(cast(["NaN"], float)[0].as_py())


def test_decimal_takes_the_largest_scale(cast):
    texts = ["1", "-0.5", "19.99", "12345678901234567890.12345", ".25"]
    column = cast(texts, Decimal)
    assert column.type.scale == 5
    assert column.to_pylist() == [Decimal(text) for text in texts]


def test_a_late_scale_widens_the_whole_column(tuning):
    tuning(block_size=64, run_size=256)
    texts = ["1.5"] * 300 + ["0.0625"]
    assert cast_csv(texts, Decimal).to_pylist() == [Decimal(text) for text in texts]


def test_booleans(cast):
    for true, false in [("true", "false"), ("yes", "no"), ("y", "n"), ("t", "f"), ("1", "0")]:
        texts = [true, false, true.upper(), f" {false.title()} "]
        assert cast(texts, bool).to_pylist() == [True, False, True, False]


def test_iso_dates_datetimes_and_times(cast):
    rng = random.Random(0)
    moments = [datetime.min + timedelta(microseconds=rng.randrange(3 * 10**17)) for _ in range(500)]
    moments += [datetime.min, datetime.max, datetime(2000, 2, 29), datetime(1969, 12, 31, 23, 59)]
    days, times = [m.date() for m in moments], [m.time() for m in moments]
    assert cast([day.isoformat() for day in days], date).to_pylist() == days
    assert cast([each.isoformat() for each in times], time).to_pylist() == times
    for separator in "T ":
        assert cast([m.isoformat(separator) for m in moments], datetime).to_pylist() == moments
    short = ["2024-01-02", "2024-01-02T03:04", "2024-01-02T03:04:05.600"]
    assert cast(short, datetime).to_pylist() == [datetime.fromisoformat(text) for text in short]


def test_an_offset_makes_an_instant_and_a_date_keeps_the_day_written(cast):
    texts = ["2024-01-01T00:30:00+02:00", "2024-06-30T23:30:00-05:30", "2024-03-01T12:00:00Z"]
    moments = [datetime.fromisoformat(text.replace("Z", "+00:00")) for text in texts]
    column = cast(texts, datetime)
    assert column.type == pa.timestamp("us", "UTC")
    assert column.to_pylist() == moments
    assert cast(texts, date).to_pylist() == [moment.date() for moment in moments]


def test_time_zone_places_times_that_name_none(cast):
    paris = ZoneInfo("Europe/Paris")
    texts = ["2024-01-15 12:00:00", "2024-07-15 12:00:00", "2024-07-15T12:00:00Z"]
    column = cast(texts, datetime, time_zone="Europe/Paris")
    assert column.type.tz == "Europe/Paris"
    assert column.to_pylist() == [
        datetime(2024, 1, 15, 12, tzinfo=paris),
        datetime(2024, 7, 15, 12, tzinfo=paris),
        datetime(2024, 7, 15, 12, tzinfo=UTC),
    ]
    with pytest.raises(CastError, match="02:30"):
        cast(["2024-03-31 02:30:00"], datetime, time_zone="Europe/Paris")
    with pytest.raises(PlanError, match="Europe/Pariss"):
        cast(texts, datetime, time_zone="Europe/Pariss")


@pytest.mark.parametrize("step", [1, -1])
def test_times_with_and_without_an_offset_do_not_mix(cast, step):
    with pytest.raises(CastError):
        cast(["2024-01-01T00:00:00", "2024-01-01T00:00:00+02:00"][::step], datetime)


@pytest.mark.parametrize("to", [int, float, bool, Decimal, date, datetime, time])
def test_blank_text_is_null(cast, to):
    assert cast(["", "   "], to).to_pylist() == [None, None]


BAD = {
    int: ("1", ["24.5", "x", "1x", "-", "--1", "0x10", "1_000", str(2**63), str(-(2**63) - 1)]),
    float: ("1.5", ["x", ".", "1e", "1.5.2", "- 1x", "1e999", "0x1p3"]),
    Decimal: ("1.5", ["x", "nan", "inf", "1" * 39]),
    bool: ("true", ["2", "maybe", "tru"]),
    date: ("2024-01-31", ["2023-02-29", "1900-02-29", "2024-13-01", "2024-04-31", "2024-01-00"]),
    datetime: (
        "2024-01-31T00:00:00",
        ["2024-01-01T25:00:00", "2024-01-01T00:60:00", "2024-01-01T00:00:00x"],
    ),
    time: ("01:02:03", ["25:00:00", "12:60", "noon"]),
    pa.int8(): ("127", ["128", "-129"]),
    pa.uint8(): ("255", ["256", "-1"]),
    pa.int32(): ("-2147483648", ["2147483648"]),
    pa.uint64(): (str(2**64 - 1), [str(2**64), "-1"]),
    pa.float32(): ("1.5", ["1e39"]),
    pa.decimal128(5, 2): ("999.99", ["1000.00", "1.2345"]),
    pa.timestamp("s"): ("2024-01-01T00:00:00", ["2024-01-01T00:00:00.5"]),
    pa.timestamp("ns"): ("2024-01-01T00:00:00", ["2300-01-01T00:00:00"]),
}


@pytest.mark.parametrize(
    ("to", "good", "bad"),
    [(to, good, bad) for to, (good, values) in BAD.items() for bad in values],
    ids=str,
)
def test_what_does_not_fit_raises_or_is_null_on_request(cast, to, good, bad):
    with pytest.raises(CastError) as raised:
        cast([good, bad, good], to)
    assert (raised.value.column, raised.value.text) == ("v", bad)
    nulls = cast([good, bad, good], to, errors="null").is_null()
    assert nulls.to_pylist() == [False, True, False]


@pytest.mark.parametrize(
    ("to", "text", "value"),
    [
        *((pa.type_for_alias(f"int{bits}"), "-12", -12) for bits in (8, 16, 32, 64)),
        *((pa.type_for_alias(f"uint{bits}"), "200", 200) for bits in (8, 16, 32, 64)),
        (pa.float32(), "0.1", struct.unpack("f", struct.pack("f", 0.1))[0]),
        (pa.decimal128(9, 3), "1.5", Decimal("1.500")),
        (pa.large_string(), "é", "é"),
        (pa.date64(), "2024-02-29", date(2024, 2, 29)),
        (pa.timestamp("ms"), "2024-02-29 01:02:03.5", datetime(2024, 2, 29, 1, 2, 3, 500000)),
        (pa.timestamp("s", "UTC"), "2024-02-29T01:00:00+01:00", datetime(2024, 2, 29, tzinfo=UTC)),
        (pa.time32("s"), "01:02:03", time(1, 2, 3)),
    ],
    ids=str,
)
def test_pyarrow_types_and_their_names(cast, to, text, value):
    # pyarrow prints float32 as "float", which here means Python's float.
    for given in (to, "float32" if to == pa.float32() else str(to)):
        column = cast([text], given)
        assert (column.type, column.to_pylist()) == (to, [value])


def test_category(cast, tuning):
    tuning(block_size=64, run_size=256)
    texts = [f"kind {index // 3}" for index in range(900)]
    column = cast(texts, "category")
    assert pa.types.is_dictionary(column.type)
    assert column.to_pylist() == texts


def test_strip_ignores_the_characters_given(cast):
    assert cast(["£12.50", "7%", " £ 3 "], float, strip="£%").to_pylist() == [12.5, 7, 3]


def test_a_cast_to_text_changes_nothing(cast):
    assert cast([" 007 ", "x"], str).to_pylist() == [" 007 ", "x"]


@pytest.mark.parametrize(
    ("value", "to", "expected"),
    [
        (24.0, int, 24),
        (3, float, 3.0),
        (True, int, 1),
        (0, bool, False),
        (-12, str, "-12"),
        (0.1, str, "0.1"),
        (0.1, Decimal, Decimal("0.1")),
        (Decimal("2.00"), int, 2),
        (Decimal("0.10"), float, 0.1),
        (Decimal("0.10"), str, "0.10"),
        (date(2024, 2, 29), str, "2024-02-29"),
        (date(2024, 2, 29), datetime, datetime(2024, 2, 29)),
        (datetime(1969, 12, 31, 23), date, date(1969, 12, 31)),
    ],
    ids=str,
)
def test_casts_between_types(value, to, expected):
    got, null = cast_arrow([value, None], to).to_pylist()
    assert (type(got), got, null) == (to, expected, None)


@pytest.mark.parametrize(
    ("value", "to"),
    [
        *((24.5, int), (math.nan, int), (1e19, int), (Decimal("2.50"), int), (2, bool)),
        *((300, pa.int8()), (-1, pa.uint64()), (Decimal("1.25"), pa.decimal128(5, 1))),
        (datetime(2024, 1, 1, 0, 0, 0, 5), pa.timestamp("s")),
    ],
    ids=str,
)
def test_a_typed_value_that_would_change_is_an_error(value, to):
    with pytest.raises(CastError):
        cast_arrow([value], to)


@pytest.mark.parametrize("to", ["integer!", list, len])
def test_an_unknown_type_is_a_plan_error(to):
    with pytest.raises(PlanError):
        CastTypes({"v": to})


def test_decimals_of_mixed_lengths_and_scales(cast):
    rng = random.Random(2)
    numbers = [
        Decimal(rng.randrange(-(10**digits), 10**digits)).scaleb(-rng.randint(0, 9))
        for digits in range(1, 20)
        for _ in range(300)
    ]
    assert cast([f"{number:f}" for number in numbers], Decimal).to_pylist() == numbers


def test_a_decimal_that_its_type_cannot_hold_fails_among_plain_ones(cast):
    texts = ["1.25"] * 70 + ["1.255", "123456.5", "-99.9"]
    column = cast(texts, pa.decimal128(5, 2), errors="null")
    assert column.to_pylist()[69:] == [Decimal("1.25"), None, None, Decimal("-99.90")]


def test_booleans_and_times_with_one_character_changed(cast):
    def changed(*words):
        return [
            w[:at] + c + w[at + 1 :] for w in words for at in range(len(w)) for c in "01269:;/Ae"
        ]

    def clock(text):
        try:
            return datetime.strptime(text, "%H:%M:%S.%f" if "." in text else "%H:%M:%S").time()
        except ValueError:
            return None

    truths = {"true": True, "false": False, "1": True, "0": False}
    texts = changed("true", "FALSE", "1")
    assert cast(texts, bool, errors="null").to_pylist() == [truths.get(t.lower()) for t in texts]
    texts = changed("23:59:58", "14:05:09.125")
    assert cast(texts, time, errors="null").to_pylist() == list(map(clock, texts))


def test_categories_are_distinct_and_in_order_of_appearance(cast):
    rng = random.Random(3)
    names = ["a" * length + tail for length in range(1, 20) for tail in ("", "é", "\x01")]
    texts = rng.choices(names, k=30_000)
    column = cast(texts, "category")
    assert column.to_pylist() == texts
    for chunk in column.chunks:
        assert chunk.dictionary.to_pylist() == list(dict.fromkeys(chunk.to_pylist()))


def test_long_floats_are_correctly_rounded(cast):
    rng = random.Random(5)
    texts = ["0.5", "0.00000000", "-0.000000000", "9999999.999999999999", "1.0000000000000001"]
    for _ in range(4000):
        fraction = "".join(rng.choices("0123456789", k=rng.randint(7, 18)))
        texts.append(f"{rng.choice(['', '-'])}{rng.randrange(10 ** rng.randint(0, 8))}.{fraction}")
        # As near as the digits allow to halfway between two floats.
        low = rng.uniform(1, 10 ** rng.randint(1, 7))
        halfway = (Decimal(low) + Decimal(math.nextafter(low, math.inf))) / 2
        texts.append(f"{halfway:.{min(16, 18 - halfway.adjusted())}f}")
    assert list(map(repr, cast(texts, float).to_pylist())) == [repr(float(t)) for t in texts]


@pytest.mark.parametrize(("marks", "decimal"), [(",.", "."), (".,", ",")])
def test_grouped_numbers(cast, marks, decimal):
    rng = random.Random(6)
    numbers = [Decimal(rng.randrange(-(10**n), 10**n)) / 100 for n in range(1, 19) for _ in "abcd"]
    texts = [f" £{number:,.2f}".translate(str.maketrans(",.", marks)) for number in numbers]
    assert cast(texts, Decimal, strip="£", decimal=decimal).to_pylist() == numbers
    assert cast(texts, float, strip="£", decimal=decimal).to_pylist() == list(map(float, numbers))
    wrong = ["1,23,4.5", ",123.5", "0,123.5", "1,2345.5", "1,234,.5", "1,234.5,6", "1,2x4.5"]
    wrong = [text.translate(str.maketrans(",.", marks)) for text in wrong]
    assert cast(wrong, float, errors="null", decimal=decimal).null_count == len(wrong)


def damaged(rng, text):
    """Often with one character changed."""
    at = rng.randrange(len(text))
    return rng.choice(
        [text, text[:at] + rng.choice("094x" if text[at].isdigit() else "x") + text[at + 1 :]]
    )


def moments(rng, count):
    return [datetime(1600, 1, 1) + timedelta(days=rng.uniform(0, 300_000)) for _ in range(count)]


@pytest.mark.parametrize("pattern", ["%d/%m/%Y", "%m.%d.%Y %H:%M", "%Y-%m-%dT%H:%M:%S", "%Y/%m"])
def test_a_date_format_reads_what_strptime_does(cast, pattern):
    rng = random.Random(7)
    texts = [damaged(rng, moment.strftime(pattern)) for moment in moments(rng, 600)]

    def expected(text):
        try:
            moment = datetime.strptime(text, pattern)
        except ValueError:
            return None
        return moment if moment.year >= 100 else None

    assert cast(texts, datetime, date_format=pattern, errors="null").to_pylist() == list(
        map(expected, texts)
    )


def test_iso_times_with_any_fraction(cast):
    rng = random.Random(8)
    stamps = [
        moment.isoformat(rng.choice("T "), "microseconds")[: rng.choice([19, *range(21, 27)])]
        for moment in moments(rng, 600)
    ]
    expected = [datetime.fromisoformat(f"{s[:19]}.{s[20:]:0<6}") for s in stamps]
    assert cast(stamps, datetime).to_pylist() == expected
    assert cast([s[11:] for s in stamps], time).to_pylist() == [m.time() for m in expected]
    wrong = ["24:00:00", "10:60:00", "10:00:60", "10-00:00", "10:00:00.", "10:00:00:5", "1x:00:00"]
    assert cast(wrong * 3, time, errors="null").null_count == len(wrong) * 3
    wrong = [f"2025-01-01 {text}" for text in wrong] + ["2025-02-30 10:00:00"]
    assert cast(["2025-01-01 10:00:00", *wrong], datetime, errors="null").null_count == len(wrong)


def test_a_column_cast_to_text_is_not_inferred_first():
    source = tamis.CSVSource(b"v,n\n1.10,1.10\n1.1,2\n", infer_types=True)
    rows = source | tamis.RenameFields({"v": "version"}) | tamis.CastTypes({"version": str})
    assert rows.collect() == [{"version": "1.10", "n": 1.1}, {"version": "1.1", "n": 2.0}]


@pytest.mark.parametrize("to", [str, "category", "large_string"])
@pytest.mark.parametrize("name", ["Version", "version", " VERSION"])
def test_text_is_kept_by_any_name_and_type_that_a_cast_takes(name, to):
    source = tamis.CSVSource(b"Version,n\n1.10,1.10\n1.1,2\n", infer_types=True)
    rows = (source | tamis.CastTypes({name: to})).collect()
    assert rows == [{"Version": "1.10", "n": 1.1}, {"Version": "1.1", "n": 2.0}]


def test_an_exact_name_keeps_only_its_own_column_as_text():
    source = tamis.CSVSource(b"v,V\n1.10,1.10\n", infer_types=True)
    assert (source | tamis.CastTypes({"v": str})).collect() == [{"v": "1.10", "V": 1.1}]
