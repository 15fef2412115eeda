"""Zones, repeated hours, epoch numbers and two-digit years, against `zoneinfo` and `strptime`."""

import random
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from tamis import ArrowSource, CastError, CastTypes, CSVSource, PlanError, WithFields, lit

UTC = timezone.utc
EPOCH = datetime(1970, 1, 1)
NAMED = "%Y-%m-%d %H:%M:%S %Z"
with_and_without_a_pattern = pytest.mark.parametrize("pattern", [None, NAMED])


def cast(values, to=datetime, **options):
    rows = ArrowSource(pa.table({"v": values})) | CastTypes({"v": to}, **options)
    return rows.to_arrow()["v"].to_pylist()


def in_utc(moments):
    """Python never takes a time in a repeated hour for equal to one in another zone."""
    return [moment.astimezone(UTC) for moment in moments]


@with_and_without_a_pattern
@pytest.mark.parametrize("time_zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize(
    "name", ["UTC", "GMT", "Z", "Europe/Paris", "America/Port-au-Prince", "Etc/GMT+5", "Japan"]
)
def test_a_zone_that_a_value_names_is_used(pattern, time_zone, name):
    zone = UTC if name == "Z" else ZoneInfo(name)
    moments = [datetime(2020, month, 1, 16, tzinfo=zone) for month in (1, 7)]
    texts = [f"{moment:%Y-%m-%d %H:%M:%S} {name}" for moment in moments]
    assert cast(texts, date_format=pattern, time_zone=time_zone) == moments


@with_and_without_a_pattern
@pytest.mark.parametrize("name", ["America/Chicago", "Asia/Shanghai", "Europe/Berlin"])
def test_an_abbreviation_is_that_of_the_time_zone(pattern, name):
    start = datetime(2022, 10, 29, tzinfo=UTC)
    moments = [start + timedelta(hours=hours) for hours in range(24 * 10)]
    texts = [moment.astimezone(ZoneInfo(name)).strftime(NAMED) for moment in moments]
    assert in_utc(cast(texts, date_format=pattern, time_zone=name)) == moments


@with_and_without_a_pattern
@pytest.mark.parametrize("to", [datetime, date, pa.timestamp("s")], ids=str)
@pytest.mark.parametrize(
    ("name", "time_zone"),
    [
        ("EST", None),
        ("CET", None),
        ("EST", "Europe/Paris"),
        ("EDT", "America/New_York"),
        ("Europe/Pariss", "UTC"),
    ],
)
def test_a_zone_that_is_not_known_is_refused(pattern, to, name, time_zone):
    with pytest.raises(CastError, match=name):
        cast([f"2020-01-01 16:00:00 {name}"], to, date_format=pattern, time_zone=time_zone)


def test_an_offset_beside_a_name():
    noon = [datetime(2025, 1, 1, 11, tzinfo=UTC)]
    assert cast(["2025-01-01T12:00:00+01:00[Europe/Paris]"]) == noon
    assert cast(["Wed, 1 Jan 2025 12:00:00 +0100 (CET)"]) == noon
    assert cast(["2025-01-01 12:00 +0100 CET"], date_format="%Y-%m-%d %H:%M %z %Z") == noon
    with pytest.raises(CastError, match="another offset"):
        cast(["2025-01-01T12:00:00+05:00[Europe/Paris]"])


@pytest.mark.parametrize("ending", ["Z", " UTC", " GMT", "+00:00", ".000Z"])
def test_a_zone_that_the_pattern_spells_out_is_used(ending):
    texts, pattern = [f"2020-03-01T16:00:00{ending}"], f"%Y-%m-%dT%H:%M:%S{ending}"
    expected = [datetime(2020, 3, 1, 16, tzinfo=UTC)]
    assert cast(texts, date_format=pattern, time_zone="Asia/Tokyo") == expected


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("2020-03-01 16:00:00,123", "%Y-%m-%d %H:%M:%S,%f"),
        ("2020-03-01 16:00:00:123000", "%Y-%m-%d %H:%M:%S:%f"),
        ("2020-03-01 16:00:00Z", "%Y-%m-%d %H:%M:%S%z"),
        ("2020-03-01", "%Y-%m-01"),
    ],
)
def test_a_pattern_means_what_it_does_in_python(text, pattern):
    assert cast([text], date_format=pattern) == [datetime.strptime(text, pattern)]


def test_time_zone_places_local_times_whatever_the_zone_of_the_type():
    noon = datetime(2025, 7, 1, 12)
    expected = [noon.replace(tzinfo=ZoneInfo("Europe/Paris"))]
    for value in (noon, noon.isoformat()):
        assert cast([value], pa.timestamp("ms", "UTC"), time_zone="Europe/Paris") == expected


def test_a_date_is_the_day_in_the_time_zone():
    late = datetime(2025, 1, 1, 23, 30, tzinfo=UTC)
    for value in (late, late.isoformat()):
        assert cast([value], date) == [late.date()]
        assert cast([value], date, time_zone="Asia/Tokyo") == [date(2025, 1, 2)]


@pytest.mark.parametrize("written", [str, lambda moment: moment], ids=["text", "typed"])
def test_a_repeated_hour(written):
    denver = ZoneInfo("America/Denver")
    walls = [datetime(2022, 11, 6, hour, 30) for hour in range(3)]
    values = list(map(written, walls))
    with pytest.raises(CastError, match="ambiguous="):
        cast(values, time_zone=denver.key)
    for fold, ambiguous in enumerate(["earliest", "latest"]):
        expected = in_utc(wall.replace(tzinfo=denver, fold=fold) for wall in walls)
        assert in_utc(cast(values, time_zone=denver.key, ambiguous=ambiguous)) == expected
        with pytest.raises(CastError, match="skips"):
            cast([written(datetime(2022, 3, 13, 2, 30))], time_zone=denver.key, ambiguous=ambiguous)


def test_a_repeated_hour_in_a_zone_that_the_value_names():
    texts = ["2022-11-06 01:30 America/Denver"]
    with pytest.raises(CastError, match="ambiguous="):
        cast(texts)
    assert cast(texts, ambiguous="latest") == [datetime(2022, 11, 6, 8, 30, tzinfo=UTC)]


@pytest.mark.parametrize("written", [str, int])
@pytest.mark.parametrize(("unit", "nanos"), [("s", 10**9), ("ms", 10**6), ("us", 1000), ("ns", 1)])
def test_epoch_numbers(written, unit, nanos):
    rng = random.Random(0)
    step = max(nanos, 1000)
    counts = [rng.randrange(-(10**18), 4 * 10**18) // step * step // nanos for _ in range(200)]
    spans = [timedelta(microseconds=count * nanos // 1000) for count in counts]
    values, moments = list(map(written, counts)), [EPOCH + span for span in spans]
    assert cast(values, unit=unit) == moments
    assert cast(values, date, unit=unit) == [moment.date() for moment in moments]
    assert cast(values, pa.duration("us"), unit=unit) == spans
    instants = [moment.replace(tzinfo=UTC) for moment in moments]
    assert in_utc(cast(values, unit=unit, time_zone="Asia/Tokyo")) == instants
    days = [instant.astimezone(ZoneInfo("Asia/Tokyo")).date() for instant in instants]
    assert cast(values, date, unit=unit, time_zone="Asia/Tokyo") == days


@pytest.mark.parametrize("written", [str, float, Decimal])
def test_an_epoch_with_a_fraction(written):
    texts = ["1700000000.25", "-0.5", "20250304"]
    expected = [EPOCH + timedelta(seconds=float(text)) for text in texts]
    assert cast(list(map(written, texts)), unit="s") == expected


def test_epochs_name_unit():
    for options in ({}, {"unit": "s"}):
        with pytest.raises(CastError, match="unit="):
            cast(["1700000000000"], **options)
    with pytest.raises(CastError, match="fraction"):
        cast(["1700000000000000001"], unit="ns")


def test_a_casts_pattern_overrides_its_sources_unit():
    source = CSVSource(b"a,b\n86400,02.01.1970\n", unit="s")
    rows = source | CastTypes({"a": date}) | CastTypes({"b": date}, date_format="%d.%m.%Y")
    assert rows.collect() == [dict.fromkeys("ab", date(1970, 1, 2))]


def test_a_constant_follows_the_options_of_its_own_cast():
    fields = WithFields(a=lit(86400).cast(date, unit="s"), b=lit("1,234").cast(float, decimal=","))
    assert (CSVSource(b"a\n1\n") | fields).collect() == [{"a": date(1970, 1, 2), "b": 1.234}]


@pytest.mark.parametrize(
    "options",
    [
        {"unit": "days"},
        {"ambiguous": "first"},
        {"first_year": 50},
        {"unit": "s", "date_format": "%Y"},
    ],
)
def test_an_option_that_means_nothing_is_refused(options):
    with pytest.raises(PlanError, match=f"{next(iter(options))}="):
        cast(["1"], **options)


@pytest.mark.parametrize("pattern", ["%d-%b-%y", "%d/%m/%y", "%m/%d/%y", "%b %d, %y"])
def test_two_digit_years(pattern):
    def written(years):
        return [date(year, 10, 31).strftime(pattern) for year in years]

    def years(texts, **options):
        return [day.year for day in cast(texts, date, **options)]

    agreed, python = range(1969, 2050), range(1969, 2069)
    assert years(written(agreed)) == list(agreed)
    assert years(written(python), date_format=pattern) == list(python)
    for disputed in (1950, 1955, 1968):
        with pytest.raises(CastError, match="first_year="):
            years(written([1999, disputed]), errors="null")
    for first in (1900, 1930, 2000):
        century = range(first, first + 100)
        for options in ({}, {"date_format": pattern}):
            assert years(written(century), first_year=first, **options) == list(century)


@pytest.mark.parametrize("separator", "/.")
def test_a_short_year_is_not_taken_to_come_last(separator):
    days = [date(2024, 3, 25), date(2024, 4, 1)]
    pattern = separator.join(["%y", "%m", "%d"])
    texts = [day.strftime(pattern) for day in days]
    with pytest.raises(CastError, match=r"year is first or last(.|\n)*dayfirst=.*date_format="):
        cast(texts, date, errors="null")
    assert cast(texts, date, date_format=pattern) == days
    year_last = [date(2025, 3, 24), date(2001, 4, 24)]
    assert cast(texts, date, dayfirst=True) == year_last
    assert cast([*texts, separator.join(["31", "12", "99"])], date)[:2] == year_last


@pytest.mark.parametrize("count", [1, 2, 30, 900])
def test_a_short_year_is_last_unless_that_number_varies_as_days_do(count):
    days = [date(2025, 3, 24) + timedelta(days=n) for n in range(count)]
    for pattern in ["%d/%m/%y", "%m/%d/%y"]:
        assert cast([day.strftime(pattern) for day in days], date) == days
    if count > 1:
        with pytest.raises(CastError, match="year is first or last"):
            cast([day.strftime("%y/%m/%d") for day in days], date)


@pytest.mark.parametrize(("text", "pattern"), [("12:30", "%M:%S"), ("0130 PM", "%I%M %p")])
def test_a_time_of_day_follows_its_pattern(text, pattern):
    expected = [datetime.strptime(text, pattern).time()] * 100
    assert cast([text] * 100, time, date_format=pattern) == expected


def test_a_sources_pattern_for_dates_leaves_times_of_day_alone():
    source = CSVSource(b"a\n12:30\n", schema={"a": time}, date_format="%d.%m.%Y")
    assert source.collect() == [{"a": time(12, 30)}]


@pytest.mark.parametrize("pattern", [None, "%H:%M %Z"])
def test_a_time_of_day_does_not_drop_its_zone(pattern):
    with pytest.raises(CastError, match="offset"):
        cast(["12:30 UTC"], time, date_format=pattern)


def test_a_leap_second_does_not_become_the_next_day():
    with pytest.raises(CastError):
        cast(["2016-12-31 23:59:60"], date_format="%Y-%m-%d %H:%M:%S")


@pytest.mark.parametrize("pattern", ["%Q", "%Y%"])
def test_a_bad_pattern_does_not_make_every_value_null(pattern):
    with pytest.raises(PlanError, match="date_format="):
        cast(["2016"], date_format=pattern, errors="null")


def test_a_date_starts_at_midnight_in_the_time_zone():
    midnight = datetime(2025, 1, 1, tzinfo=ZoneInfo("Asia/Tokyo"))
    assert cast([midnight.date()], pa.timestamp("s", "UTC"), time_zone="Asia/Tokyo") == [midnight]
