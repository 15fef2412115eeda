"""Numbers with a currency, a sign or a percent sign around them."""

import random
import re
from decimal import Decimal

import pyarrow as pa
import pytest
from tamis import ArrowSource, CastError, CastTypes, CSVSource, FilterRows, PlanError, col


def source(texts, **options):
    lines = ["n\tv", *(f"{n}\t{text}" for n, text in enumerate(texts))]
    return CSVSource("\n".join(lines).encode(), delimiter="\t", **options)


def cast(texts, to=Decimal, **options):
    return (source(texts) | CastTypes({"v": to}, **options)).to_arrow()["v"].to_pylist()


def refusal(texts, to=Decimal, **options):
    with pytest.raises(CastError) as caught:
        cast(texts, to, **options)
    return caught.value


@pytest.mark.parametrize("currency", ["$", "€", "₹", "R$", "zł", "EUR", "IDR"])
@pytest.mark.parametrize(
    ("positive", "negative"),
    [
        ("{c}{n}", "-{c}{n}"),
        ("+ {c}{n}", "- {c}{n}"),
        ("{c} {n}", "{c} -{n}"),
        ("{c}{n}", "({c}{n})"),
        ("{c} {n} ", "{c} ({n})"),
        ("{n}\xa0{c}", "\u2212{n}\u202f{c}"),
        ("{n}{c}", "{n}- {c}"),
        ("\u200e{n} {c}", "\u2013{n} {c}"),
    ],
)
def test_one_currency_is_read_wherever_it_stands(currency, positive, negative):
    rng = random.Random(0)
    numbers = [Decimal(rng.randrange(-(10**n), 10**n)).scaleb(-2) for n in range(1, 19)]
    texts = [(negative if n < 0 else positive).format(c=currency, n=f"{abs(n):,}") for n in numbers]
    assert cast(texts) == cast(texts, decimal=".") == numbers
    assert cast(texts, float) == list(map(float, numbers))


@pytest.mark.parametrize("space", " \xa0\u2002\u2007\u2009\u200a\u202f\u3000")
def test_any_space_groups_thousands(space):
    assert cast([f"1{space}234 567,5"]) == [Decimal("1234567.5")]


@pytest.mark.parametrize("minus", "-\u2010\u2011\u2012\u2013\u2014\u2212\ufe63\uff0d")
def test_any_minus_is_a_sign(minus):
    assert cast([f"{minus}5", f"5{minus}", f"5e{minus}1"], float) == [-5, -5, 0.5]


@pytest.mark.parametrize("options", [{}, {"decimal": "."}])
@pytest.mark.parametrize("to", [int, float, Decimal, pa.decimal128(9, 2)], ids=str)
@pytest.mark.parametrize("other", ["€7", "7 USD", "C$7"])
def test_a_second_currency_is_a_bad_record(every_tuning, options, to, other):
    error = refusal(["$5"] * 300 + [other] * 300, to, **options)
    assert (error.line, error.text) == (302, other)
    assert "another currency" in error.message
    assert "strip=" not in error.hint


def test_a_filter_does_not_choose_the_currency():
    rows = source(["$5", "€7"]) | FilterRows(col("n") > 0) | CastTypes({"v": int})
    for optimize in (True, False):
        with pytest.raises(CastError, match="another currency"):
            rows.to_arrow(optimize=optimize)


def test_the_currency_may_come_after_blanks_and_zeros(every_tuning):
    assert cast([""] * 100 + ["0"] * 100 + ["$5", "7"], int) == [None] * 100 + [0] * 100 + [5, 7]


def test_a_currency_among_bare_numbers_names_a_way_forward():
    sign = re.search(r'strip="(.+)"', refusal(["5", "£7"]).hint)[1]
    assert cast(["5", "£7"], strip=sign) == [5, 7]


def test_a_comparison_reads_a_currency():
    assert (source(["$5.00", "$1,200.00"]) | FilterRows(col("v") > 100)).count() == 1


@pytest.mark.parametrize("text", ["1.234 €", "$1,234"])
def test_a_price_with_two_readings_asks(text):
    assert "decimal=" in refusal([text], errors="null").hint


@pytest.mark.parametrize(
    "text", ["5 M€", "k$5", "5k", "$5€", "(-5)", "-5-", "+-5", "5,-", "5.–", "Rs.50", "5 kg", "$"]
)
def test_what_may_carry_meaning_is_refused_and_never_to_be_stripped(text):
    assert "strip=" not in refusal([text]).hint


def test_percent():
    texts = ["12.5%", "-3 %", "(0.07%)", "0.5", "1e2%"]
    expected = [Decimal(n) for n in ("0.125", "-0.03", "-0.0007", "0.5", "1")]
    assert "percent=True" in refusal(texts).hint
    assert cast(texts, percent=True) == cast(texts, percent=True, strip="%") == expected
    assert cast(texts, float, percent=True) == list(map(float, expected))
    assert "fraction" in refusal(["50%"], int, percent=True).message


def test_a_cast_overrides_its_sources_percent():
    rows = source(["5%"], percent=True)
    assert (rows | CastTypes({"v": float})).collect()[0]["v"] == 0.05
    with pytest.raises(CastError):
        (rows | CastTypes({"v": float}, percent=False)).collect()


def test_a_mark_of_sign():
    texts = ["$7.00 DR", "8.00", "9.50Dr", "DR 1,000.00", "2.00 CR", "$3.00 DR"]
    expected = [Decimal(n) for n in ("-7", "8", "-9.5", "-1000", "2", "-3")]
    assert "negative=" in refusal(texts).hint
    assert "strip=" not in refusal(texts).hint
    assert cast(texts, negative="DR") == cast(texts, negative="DR", strip="DR") == expected
    assert cast(["1 CR", "2 DR"], negative="CR") == [-1, 2]
    assert cast(["▲1", "2"], negative="▲") == [-1, 2]
    assert cast(["5 IDR"], negative="DR") == [5]
    assert refusal(["-7 DR"], negative="DR").text == "-7 DR"


@pytest.mark.parametrize("mark", ["", " ", "1"])
def test_a_mark_that_is_none_is_refused(mark):
    with pytest.raises(PlanError, match="negative="):
        cast(["1"], negative=mark)


def test_amounts_from_arrow():
    rows = ArrowSource(pa.table({"v": ["1.234,50 €", None, "-7 €"]})) | CastTypes({"v": float})
    assert rows.to_arrow()["v"].to_pylist() == [1234.5, None, -7]


def test_each_column_has_its_own_currency():
    data = "a;b;c\n5.000,00\xa0EUR;($1,005.00);12.5%\n-3,10\xa0EUR;$7.00;-3%\n".encode()
    rows = CSVSource(data) | CastTypes(dict.fromkeys("abc", float), percent=True)
    assert rows.to_arrow().to_pydict() == {"a": [5000, -3.1], "b": [-1005, 7], "c": [0.125, -0.03]}
