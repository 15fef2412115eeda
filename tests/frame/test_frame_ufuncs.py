"""numpy's functions of frames, and operators between unlike operands."""

import numpy as np
import pandas
import pytest
import tamis.frame as pd
from parity import MIXED, assert_same, cases, each

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NUMBERS = ["i", "f"]
OF_ONE = """sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh
tanh arcsinh arccosh arctanh rint degrees radians deg2rad rad2deg fabs floor ceil trunc sign square
absolute negative positive isnan isinf isfinite signbit logical_not modf"""
OF_TWO = """add subtract multiply divide floor_divide remainder divmod arctan2 hypot logaddexp
float_power heaviside fmod maximum minimum fmax fmin logical_and logical_or logical_xor
less equal"""
EDGES = MIXED[["i", "g", "f"]].assign(
    edge=[np.inf, -np.inf, 1e300, -0.0, *[0.5] * 8],
    single=MIXED.f.astype("float32"),
    short=MIXED.g.astype("int16"),
    masked=MIXED.i.where(MIXED.b).astype("Int64"),
)


@pytest.mark.parametrize("name", OF_ONE.split())
def test_a_function_of_one(name):
    function = getattr(np, name)
    table = EDGES.drop(columns=["single", "short", *["masked"] * (name == "modf")])
    assert_same(function(pd.from_pandas(table)), function(table))


@pytest.mark.parametrize("name", ["log", "sqrt", "floor", "sign", "rint"])
def test_narrow_numbers_give_numpys_dtypes(name):
    function, table = getattr(np, name), EDGES[["single", "short"]]
    pandas.testing.assert_frame_equal(function(pd.from_pandas(table)).collect(), function(table))


@pytest.mark.parametrize("name", OF_TWO.split())
def test_a_function_of_two(name):
    function = getattr(np, name)

    def body(d):
        return [function(d.i, d.g), function(d.f, d.i), function(2, d.g), function(d[NUMBERS], 1.5)]

    assert_same(body(pd.from_pandas(MIXED)), body(MIXED))


test_functions = cases(
    [
        lambda d: [np.gcd(d.i, d.id), np.lcm(d.i, d.id), np.left_shift(d.i, d.g)],
        lambda d: [np.right_shift(d.i, 1), np.invert(d.i), np.ldexp(d.f, d.g)],
        lambda d: [np.reciprocal(d.f), np.reciprocal(d.g), np.copysign(d.g, d.i)],
        lambda d: [np.add.reduce(d.f), np.add.reduce(d[NUMBERS]), np.logical_or.reduce(d.b)],
        lambda d: [np.maximum.accumulate(d.i), np.add.accumulate(d[["i", "g"]])],
        lambda d: [np.ptp(d.i), np.argmax(d.f), np.mean(d[NUMBERS]), np.max(d[NUMBERS])],
        lambda d: [np.nextafter(d.f, d.i), np.spacing(d[["f"]])],
        lambda d: np.log(d.g, where=d.b.to_numpy(), out=np.zeros(12)),
        lambda d: np.log(d.b),
        lambda d: np.isfinite(d.t),
        lambda d: np.maximum(np.arange(len(d)), d.i),
    ],
    ["mixed"],
)

test_operators = cases(
    [
        lambda d: [d.i & d.id, d.i | 6, 5 ^ d.i, ~d.i, d.i & d.b, d.b | d.i, -d.b, abs(d.b)],
        lambda d: [~d.g.astype("uint8"), d.i.astype("Int64") & 3],
        lambda d: [d.k * 2, 2 * d.k, d.k * d.g],
        lambda d: [d.g // d.i, d.i // d.g, 7 // d.i, d.g % d.i, divmod(d.i, 4), d.i.divmod(d.g)],
        lambda d: d.g.astype("Int64") // d.i,
        lambda d: d[["i", "f"]] + d[["g", "f"]],
        lambda d: d[["i", "k"]] * d[["i"]],
        lambda d: d[["i", "f"]].add(d[["g", "f"]], fill_value=0),
        lambda d: d[["i", "f"]].lt(d[["g", "f"]]),
        lambda pd, d: d[NUMBERS] - pd.Series({"i": 1, "z": 2}),
        lambda pd, d: pd.Series({"f": 1, "i": 2}) / d[NUMBERS],
        lambda pd, d: pd.Series({"i": 1, "f": 2}) < d[NUMBERS],
        lambda d: d[NUMBERS] * (2, 3),
        lambda d: d[NUMBERS] + np.array([[1, 2]]),
        lambda d: d[NUMBERS] @ np.array([2, 3]),
        lambda pd, d: d[NUMBERS].dot(pd.DataFrame({"x": [1.0, 2], "y": [0.5, 4]}, ["f", "i"])),
        lambda d: [d.i @ d.g, d.i.dot(d.f), d.i @ d[["g", "id"]]],
    ]
)

test_operators_that_need_rows = cases(
    [
        lambda d: d[NUMBERS] * np.arange(24).reshape(12, 2),
        lambda d: np.arange(12).reshape(12, 1) - d[NUMBERS],
        lambda d: d[NUMBERS].sub(list(range(12)), axis=0),
        lambda d: [np.arange(12) @ d.i, np.arange(12) @ d[["i", "g"]]],
        lambda d: np.arange(24).reshape(2, 12) @ d[["i", "g"]],
        lambda d: d.set_index(["g", "id"]).i.div(d.groupby("g").i.sum(), level="g"),
        lambda pd, d: [
            d.t + pd.DateOffset(months=1),
            d.t - pd.offsets.MonthEnd(),
            pd.offsets.Day(2) + d.t,
        ],
        lambda d: [d.t.dt.to_period("M") + 1, d.t.astype("period[Q-DEC]") - d.g],
        lambda d: [
            (d.t - d.t.min()) / d.i,
            d[["k", "t", "i"]] == "a",
            d.g.astype("Int64") == np.nan,
        ],
        lambda pd, d: d.i + pd.Index(range(12)),
        lambda d: d.t.dt.to_period("M") - d.t.shift().dt.to_period("M"),
        lambda pd, d: pd.Period("2024-01") - d.t.dt.to_period("M"),
        lambda d: d.t.dropna().dt.to_period("M").astype(int),
        lambda d: (d.t - d.t.min()) % pandas.Timedelta("7D"),
        lambda pd, d: d.k.astype(pd.CategoricalDtype(["c", "a", "Z", "b"], ordered=True)) > "a",
    ],
    ["mixed"],
)


def test_adding_in_place_keeps_the_columns():
    def body(d):
        own = d[["i", "f"]].copy()
        own += d[["g", "f"]]
        return own

    assert_same(body(pd.from_pandas(MIXED)), body(MIXED))


def test_an_array_takes_a_series_in_place():
    array = np.ones(12)
    array += pd.from_pandas(MIXED).i
    assert array.tolist() == (MIXED.i + 1).tolist()


@each(
    [
        lambda d: d[["i", "f"]] == d[["f", "i"]],
        lambda d: d[NUMBERS] + [1, 2, 3],
        lambda d: d[NUMBERS] @ d.i,
        lambda d: d.i @ d.i[d.b],
    ]
)
def test_operands_that_do_not_fit(body):
    for table in (MIXED, pd.from_pandas(MIXED)):
        with pytest.raises(ValueError):
            body(table)
