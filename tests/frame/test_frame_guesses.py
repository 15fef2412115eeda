"""The types that are known without planning are those that a run gives."""

import itertools
import operator

import pyarrow as pa
import pytest
import tamis.frame as pd

PLAIN = pa.table({"i": [1, 2], "f": [0.5, 1.5], "s": ["a", "b"], "b": [True, False]})


def assert_guessed(series):
    assert series._column.type == series.to_arrow().schema.types[-1]


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "lt", "eq"])
def test_operators_on_numbers(name):
    frame = pd.from_arrow(PLAIN)
    for left, right in itertools.product([frame.i, frame.f], [frame.i, frame.f, 2, 2.5]):
        assert_guessed(getattr(operator, name)(left, right))


@pytest.mark.parametrize("name", ["sum", "mean", "min", "last", "count", "nunique"])
def test_aggregates(name):
    groups = pd.from_arrow(PLAIN).groupby("s")
    for label in "ifb":
        assert_guessed(groups[label].agg(name))


def test_a_wrong_guess_is_corrected_for_later_steps():
    late = pd.read_csv(b"late\n" + b"1\n" * 500_000 + b"two words\n").late
    assert late.str.split().str[1].dropna().tolist() == ["words"]
    with pytest.raises(pd.UnsupportedTypeError):
        late.str.upper() - 1
