"""A plan that a loop has made long needs no deep stack of Python's."""

import inspect
import sys

import pytest
from parity import MIXED, assert_same, both, check, each, put
from tamis import PlanError

TURNS = 60


@pytest.fixture
def shallow_stack():
    """Leaves too few calls for a recursion through every turn."""
    check(lambda pd, d: pd.concat([d, d[d.i > 0]]), *both(MIXED))
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack()) + 2 * TURNS)
    yield
    sys.setrecursionlimit(usual)


@each(
    [
        lambda pd, d, n: d[d.i != n],
        lambda pd, d, n: put(d, "i", d.i + n),
        lambda pd, d, n: pd.concat([d, pd.DataFrame({"i": [n]})]),
        lambda pd, d, n: d.iloc[: 100 - n].reset_index(drop=True),
    ]
)
def test_a_loop_of_steps(body, shallow_stack):
    def looped(pd, d):
        for n in range(TURNS):
            d = body(pd, d, n)
        return d

    check(looped, *both(MIXED[["i"]]))


def test_a_loop_past_the_limit_is_refused_unless_it_persists():
    table, frame = both(MIXED[["i"]])
    kept = frame
    for n in range(10, 1100):
        table, frame, kept = (d[d.i != n] for d in (table, frame, kept))
        kept = kept if n % 100 else kept.persist()
    assert_same(kept, table)
    with pytest.raises(PlanError, match="limit of 1000"):
        frame.collect()


def test_a_query_that_nests_too_deeply_is_refused():
    with pytest.raises(PlanError, match="limit"):
        both(MIXED)[1].query(" + ".join(["i"] * 2000) + " > 0")
