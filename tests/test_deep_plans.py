"""Whatever a loop builds works, or is refused at a stated limit. A crash would end the tests, so
the deepest run in processes of their own."""

import functools
import operator
import threading

import pytest
from tamis import (
    CastError,
    CSVSource,
    FilterRows,
    MapRows,
    PlanError,
    WithFields,
    col,
    lit,
    when,
)

NUMBERS = CSVSource(b"x\n0\n1\n2\n3000\n", infer_types=True)
X = col("x")


def computed(expression, **options):
    return (NUMBERS | WithFields(y=expression)).to_arrow(**options)["y"].to_pylist()


@pytest.mark.parametrize("optimize", [True, False])
def test_long_chains(optimize):
    any_of = functools.reduce(operator.or_, (n == X for n in range(1, 2000)))
    assert (NUMBERS | FilterRows(any_of)).collect(optimize=optimize) == [{"x": 1}, {"x": 2}]
    total = sum(X * n for n in range(2000))
    assert computed(total, optimize=optimize) == [x * sum(range(2000)) for x in (0, 1, 2, 3000)]
    assert "…" in repr(total)


def test_a_long_when():
    chain = functools.reduce(lambda rest, n: when(n == X).then(-n).otherwise(rest), range(2000), X)
    assert computed(chain) == [0, -1, -2, 3000]


def test_a_result_that_is_used_twice_is_computed_once():
    def root(value):
        for _ in range(200):
            value = (value + 2 / value) / 2
        return value

    assert computed(root(X + 1.0)) == [root(x + 1.0) for x in (0, 1, 2, 3000)]


def test_a_long_branch_fails_only_in_the_rows_that_take_it():
    total = sum(lit(6000) // X for _ in range(150))
    assert computed(when(X != 0).then(total).otherwise(0)) == [0, 900_000, 450_000, 300]
    with pytest.raises(CastError, match="line 2"):
        computed(total)


def test_a_branch_that_can_fail_has_a_limit():
    with pytest.raises(PlanError, match="limit of depth 400"):
        computed(when(X != 0).then(sum(lit(6000) // X for _ in range(1000))))


@pytest.mark.parametrize("stage", ["Limit(9)", "FilterRows(bool)", "FilterRows(col('x') != '')"])
@pytest.mark.parametrize("optimize", [True, False])
def test_thousands_of_stages(printed, stage, optimize):
    said = printed(f"""
        rows = CSVSource(b"x\\n1\\n")
        for _ in range(3000):
            rows |= {stage}
        print(rows.collect(optimize={optimize}))
    """)
    assert said == "[{'x': '1'}]"


def test_functions_have_a_limit():
    rows = functools.reduce(operator.or_, [MapRows(dict)] * 200, NUMBERS)
    assert rows.collect() == NUMBERS.collect()
    with pytest.raises(PlanError, match="limit of 200"):
        (rows | MapRows(dict)).collect()


FRAME = """
import tamis.frame as pd
session = pd.connect()
one = d = session.read_csv(b"k,x\\n1,2\\n")
"""


@pytest.mark.parametrize(
    "step", ["d[d.x != -n]", "pd.concat([d, one])", "d.iloc[0:]", "d.merge(one[['k']], on='k')"]
)
def test_frames_have_a_limit(printed, step):
    said = printed(f"""{FRAME}
try:
    for n in range(5000):
        d = {step}
    d.to_arrow()
except PlanError as error:
    print(error)
""")
    assert "limit of 1000" in said


def test_a_frame_within_the_limit_and_any_number_of_assignments(printed):
    said = printed(f"""{FRAME}
for n in range(990):
    d = d[d.x != -n]
for n in range(5000):
    d["x"] = d.x + 1
print(d.to_arrow().to_pylist())
""")
    assert said == "[{'k': 1, 'x': 5002}]"


@pytest.mark.parametrize(
    ("query", "said"),
    [
        (
            "'SELECT x FROM t WHERE ' + ' OR '.join(f'(x = {n} AND k = 1)' for n in range(2000))",
            "[2]",
        ),
        ("'SELECT ' + ' || '.join(['x'] * 50_000) + ' AS x FROM t'", "limit of 256 operations"),
        ("' UNION ALL '.join(['SELECT x FROM t'] * 5000)", "limit of 256 tables"),
    ],
)
def test_long_queries(printed, query, said):
    assert said in printed(f"""{FRAME}
session.register("t", d)
try:
    print(session.sql({query}).to_arrow()["x"].to_pylist())
except PlanError as error:
    print(error)
""")


@pytest.mark.parametrize("loop", ["row['a'] = row", "row['a'] = []; row['a'].append(row['a'])"])
def test_a_row_that_holds_itself_is_refused(printed, loop):
    assert "nest" in printed(f"""
        row = {{}}
        {loop}
        try:
            IterSource([row]).collect()
        except TamisError as error:
            print(error)
    """)


def test_threads_share_an_iterator_of_rows():
    data = b"a\n" + b"".join(b"%d\n" % n for n in range(30_000))
    rows, taken = iter(CSVSource([data] * 4)), [[] for _ in range(4)]
    threads = [threading.Thread(target=own.extend, args=[rows]) for own in taken]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert sorted(int(row["a"]) for own in taken for row in own) == sorted([*range(30_000)] * 4)
