"""Runs one body on pandas and on Tamis, and compares what comes out.

A body's parameters say what it needs: ``pd`` is the library, ``d`` the table under test, and
``e`` a small second table to join with.
"""

import functools
import inspect
import io
import linecache
import random

import numpy as np
import pandas
import pytest
import tamis.frame

WORDS = ["Apple", " pear\t", "a.b", "", "ÉCLAIR", "fig tree", "12", "a-b-c", "Zoë", None]

MIXED = pandas.DataFrame(
    {
        "id": [7, 3, 11, 0, 5, 9, 1, 10, 4, 8, 2, 6],
        "k": ["b", "a", None, "b", "c", "a", "b", None, "a", "b", "Z", "a"],
        "g": [2, 1, 1, 3, 2, 2, 1, 3, 1, 2, 3, 1],
        "i": [3, -7, 0, 3, 12, -1, 5, 3, -7, 25, 8, 1],
        "f": [None, 2.5, -0.5, 2.5, None, 0.0, 1.5, 10.25, None, -3.75, 2.5, 0.125],
        "b": [True, False, False, True, True, False, True, False, False, True, True, False],
        "s": [*WORDS, "Apple", "banana\n"],
        "t": pandas.to_datetime(
            [
                "2024-02-29 13:45:10",
                "1969-12-31 23:59:59",
                None,
                "2023-01-01 00:00:00",
                "2021-01-03 06:00:00",
                "2024-02-29 13:45:10",
                "2020-12-31 12:30:00",
                "1999-07-04 01:02:03",
                "2024-03-31 00:00:00",
                None,
                "2024-10-01 18:00:59",
                "2025-06-15 09:15:00",
            ]
        ),
    }
)
OTHER = pandas.DataFrame(
    {
        "k": ["c", "a", None, "q", "a", "b"],
        "g": [3, 1, 1, 9, 2, 1],
        "f": [2.5, None, 1.0, 7.0, 2.5, 0.0],
        "n": [10, 20, 30, 40, 50, 60],
    }
)


@functools.cache
def generated(count):
    """A table with the columns of `MIXED`, and as many ties and nulls."""
    rng = random.Random(count)

    def draw(values):
        return rng.choices(values, k=count)

    days = pandas.date_range("2023-11-20 01:02:03", periods=40, freq="101h")
    return pandas.DataFrame(
        {
            "id": rng.sample(range(count), count),
            "k": draw(["a", "b", "c", "Z", None]),
            "g": draw([1, 2, 3]),
            "i": draw(range(-9, 30)),
            "f": draw([n / 4 for n in range(-8, 12)] + [None] * 4),
            "b": draw([True, False]),
            "s": draw([word for word in WORDS if word != ""]),
            "t": draw([*days, None, None]),
        }
    ).astype(MIXED.dtypes)


def both(table):
    """A pandas table, and the same as a lazy frame."""
    return table, tamis.frame.from_pandas(table)


@functools.cache
def _csv():
    text = generated(300).to_csv(index=False)
    return text, pandas.read_csv(io.StringIO(text), parse_dates=["t"])


def load(name, request):
    if name == "csv":
        request.getfixturevalue("tuning")(block_size=1024, run_size=2048)
        text, table = _csv()
        return table, tamis.frame.read_csv(text.encode(), parse_dates=["t"])
    if name == "large":
        return both(generated(50_000))
    return both({"mixed": MIXED, "empty": MIXED.iloc[:0]}[name])


def _source(body):
    code = body.__code__
    line = linecache.getline(code.co_filename, code.co_firstlineno)
    return line.partition(": ")[2].strip().rstrip(",") or body.__name__


def cases(bodies, tables=("mixed", "empty", "csv")):
    """A test of each body over each of the named tables."""

    @pytest.mark.parametrize("table", tables)
    @pytest.mark.parametrize("body", bodies, ids=_source)
    def test(body, table, request):
        check(body, *load(table, request))

    return test


def each(bodies):
    """Parametrizes ``body``, with each one's text as its name."""
    return pytest.mark.parametrize("body", bodies, ids=_source)


def call(body, library, table):
    given = {"pd": library, "d": table.copy()}
    names = inspect.signature(body).parameters
    if "e" in names:
        given["e"] = OTHER.copy() if library is pandas else library.from_pandas(OTHER)
    return body(**{name: given[name] for name in names if name in given})


def check(body, table, frame):
    assert_same(call(body, tamis.frame, frame), call(body, pandas, table))


def computed(value):
    lazy = isinstance(value, tamis.frame.DataFrame | tamis.frame.Series)
    return value.to_pandas() if lazy else value


def assert_same(actual, expected):
    actual = computed(actual)
    close = {"check_exact": False, "rtol": 1e-9, "atol": 1e-7, "check_freq": False}
    if isinstance(expected, pandas.DataFrame):
        pandas.testing.assert_frame_equal(actual, expected, **close)
    elif isinstance(expected, pandas.Series):
        pandas.testing.assert_series_equal(actual, expected, **close)
    elif isinstance(expected, pandas.Index):
        pandas.testing.assert_index_equal(actual, expected)
    elif isinstance(expected, np.ndarray | pandas.api.extensions.ExtensionArray):
        pandas.testing.assert_series_equal(pandas.Series(actual), pandas.Series(expected), **close)
    elif isinstance(expected, tuple | list):
        assert len(actual) == len(expected)
        for left, right in zip(actual, expected, strict=True):
            assert_same(left, right)
    elif pandas.isna(expected) is True:
        assert pandas.isna(actual)
    elif isinstance(expected, float | int | np.number | np.bool_):
        assert actual == pytest.approx(expected, rel=1e-9)
        assert np.asarray(actual).dtype.kind == np.asarray(expected).dtype.kind
    else:
        assert actual == expected


def put(frame, name, value):
    """``frame[name] = value``, as an expression."""
    frame[name] = value
    return frame


def put_where(frame, mask, name, value):
    """``frame.loc[mask, name] = value``, as an expression."""
    frame.loc[mask, name] = value
    return frame
