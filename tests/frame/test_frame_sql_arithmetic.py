"""Integer operations on one another's results are each checked for overflow."""

import pyarrow as pa
import pytest
import tamis.frame as pd
from tamis import CastError

MOST = 2**63 - 1
TABLE = pa.table(
    {
        "a": [7, -3, None],
        "b": [2, 5, 1],
        "c": [0.5, 1.5, 2.5],
        "large": [0, MOST, 0],
        "tiny": pa.array([1, 100, 1], pa.int8()),
    }
)


def computed(expression, table=TABLE):
    with pd.connect() as session:
        session.register("t", session.from_arrow(table))
        return session.sql(f"SELECT {expression} FROM t").to_arrow().column(0).to_pylist()


@pytest.mark.parametrize(
    "expression",
    [
        "a - b - 1",
        "a - (b - 1)",
        "(a - b) * (b - a * 3) - -(a + tiny)",
        "abs(a - b * 2) - a + (1 + 2 * 3)",
        "(a + b) * c - (b - a)",
        "((b + 1) << 2) - a",
    ],
)
def test_the_answers_are_those_of_python(expression):
    expected = [eval(expression, row) for row in TABLE.to_pylist()[:2]]
    assert computed(expression) == [*expected, None]


def test_a_sum_of_many_columns():
    table = pa.table({f"c{n}": [n, -2 * n] for n in range(100)})
    assert computed(" + ".join(table.column_names), table) == [4950, -9900]


@pytest.mark.parametrize(
    ("expression", "column"),
    [("large + 1 - b", "large"), ("a + large * 2", "large"), ("tiny + tiny - tiny + b", "tiny")],
)
def test_an_overflow_on_the_way_is_an_error(expression, column):
    with pytest.raises(CastError, match=f'column "{column}"'):
        computed(expression)
