"""Inference of numbers: codes stay text, and no amount is rounded."""

import random
from decimal import Decimal

import pyarrow as pa
import pytest
from tamis import CSVSource, JSONSource, XMLSource


def inferred(texts, delimiter=","):
    lines = [f"n{delimiter}v", *(f"{n}{delimiter}{text}" for n, text in enumerate(texts))]
    source = CSVSource("\n".join(lines).encode(), delimiter=delimiter, infer_types=True)
    column = source.to_arrow()["v"]
    assert source.schema().field("v").type == column.type
    return column


def placed(usual, *odd):
    """The odd values early and late, in both orders, with many blocks between them."""
    gap = [usual] * 150
    for values in (odd, odd[::-1]):
        spread = [text for value in values for text in (value, *gap)]
        yield from (spread, spread[::-1])


@pytest.mark.parametrize("code", ["12E3", "32E0134", "912810E10", "1e5", "0E0"])
def test_a_code_among_digits_keeps_its_column_as_text(every_tuning, code):
    for texts in placed("4711", code):
        assert inferred(texts).to_pylist() == texts


@pytest.mark.parametrize("number", ["1.5", "5.", "-7", "1e-5", "1E+5", "-1E5"])
def test_a_point_or_a_sign_makes_a_number_of_a_code(every_tuning, number):
    for texts in placed("4711", "12E3", number):
        assert inferred(texts).to_pylist() == list(map(float, texts))


@pytest.mark.parametrize(
    "amount", ["1234567890123456.78", "-9007199254740993.0", "12345678901234567890.1234"]
)
@pytest.mark.parametrize("other", ["7", "0.12345", "0.123456789", "9007199254740993"])
def test_a_long_amount_makes_a_decimal_with_the_largest_scale(every_tuning, amount, other):
    for texts in placed("1.5", amount, other):
        column, numbers = inferred(texts), list(map(Decimal, texts))
        assert column.type == pa.decimal128(38, max(-n.as_tuple().exponent for n in numbers))
        assert column.to_pylist() == numbers


@pytest.mark.parametrize("other", ["inf", "1e-5", "0." + "1" * 30])
def test_a_long_amount_stays_text_where_no_decimal_holds_the_rest(every_tuning, other):
    for texts in placed("1.5", "1234567890123456.78", other):
        assert inferred(texts).to_pylist() == texts


def test_an_amount_is_a_float_exactly_if_a_float_gives_it_back():
    rng = random.Random(0)
    texts = ["1234567890123456.2", "1234567890123456.3", "1234567890123456.25"]
    for _ in range(300):
        texts.append(str(Decimal(rng.randrange(10**14, 10**17)).scaleb(-rng.randint(1, 4))))
    data = ",".join(f"c{n}" for n in range(len(texts))) + "\n" + ",".join(texts)
    (row,) = CSVSource(data.encode(), infer_types=True).collect()
    for text, value in zip(texts, row.values(), strict=True):
        kind = float if Decimal(repr(float(text))) == Decimal(text) else Decimal
        assert (type(value), value) == (kind, kind(text))


def test_a_long_amount_with_a_decimal_comma_or_in_xml():
    amount = Decimal("1234567890123456.78")
    assert inferred(["1234567890123456,78", "NA", "2"], ";").to_pylist() == [amount, None, 2]
    document = f"<t><r><a><b>{amount}</b></a></r></t>".encode()
    assert XMLSource(document, row_tag="r", infer_types=True).collect() == [{"a": {"b": amount}}]


def test_a_zero_with_any_exponent_is_zero():
    texts = ["0e99999999999", "-0.0e-99999999999999999999999", "1e" + "0" * 30 + "1"]
    expected = list(map(float, texts))
    assert inferred(texts).to_pylist() == expected
    lines = "".join(f'{{"v": {text}}}\n' for text in texts)
    assert JSONSource(lines.encode()).to_arrow()["v"].to_pylist() == expected


def test_whatever_is_inferred_as_a_number_converts_to_that_number():
    rng = random.Random(1)
    pieces = ["", "-", "+", "0", "7", ".", "e", "E", "e-", "00", "400", "9" * 11, "1" * 17, " "]
    texts = ["".join(rng.choices(pieces, k=rng.randint(1, 5))) for _ in range(3000)]
    texts = [text for text in dict.fromkeys(texts) if text.strip()]
    lines = [[f"c{n}" for n in range(len(texts))], ["1.5"] * len(texts), texts]
    data = "\n".join(map(",".join, lines)).encode()
    row = CSVSource(data, delimiter=",", infer_types=True).collect()[1]
    assert {type(value) for value in row.values()} == {str, float, Decimal}
    assert list(row.values()) == [type(v)(t) for t, v in zip(texts, row.values(), strict=True)]
