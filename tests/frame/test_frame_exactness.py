"""Frames and SQL give the right number, or an error."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest
import tamis.frame as pd
from tamis import ArrowSource, CastError


def query(text, table):
    session = pd.connect()
    session.register("t", table(session))
    return session.sql(text).to_arrow().column(0).to_pylist()


def integers(kind, *values):
    return ArrowSource(pa.table({"a": pa.array(values, kind)})).to_frame


def csv(text, **options):
    return lambda session: session.read_csv(text.encode(), **options)


@pytest.mark.parametrize(
    ("select", "kind", "values"),
    [
        ("a * a", pa.int32(), [100_000]),
        ("a + a", pa.int8(), [100]),
        ("a - a - a", pa.uint32(), [1]),
        ("a + a", pa.uint64(), [2**63]),
        ("-a", pa.int64(), [-(2**63)]),
        ("9223372036854775807 + 1", pa.int64(), [1]),
        ("sum(a)", pa.uint64(), [2**63] * 2),
        ("sum(a) OVER ()", pa.int64(), [2**62] * 2),
        ("sum(a) OVER (ORDER BY a ROWS 1 PRECEDING)", pa.int64(), [2**62] * 2),
    ],
)
def test_sql_never_wraps(select, kind, values):
    with pytest.raises(CastError):
        query(f"SELECT {select} FROM t", integers(kind, *values))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SELECT a * a FROM t ORDER BY a", [9, 25]),
        ("SELECT -a + 1 FROM t ORDER BY a LIMIT 3 - 2", [-2]),
        ("SELECT sum(a * 1) OVER (ORDER BY a) FROM t ORDER BY a", [3, 8]),
        ("SELECT sum(a + 1) FROM t GROUP BY a + 1 ORDER BY a + 1", [4, 6]),
    ],
)
@pytest.mark.parametrize("kind", [pa.int8(), pa.int64()])
def test_sql_within_its_types(text, expected, kind):
    assert query(text, integers(kind, 5, 3)) == expected


ORDERINGS = {
    "max": lambda frame: frame.v.max(),
    "min by group": lambda frame: frame.groupby("k").v.min().collect(),
    "sort": lambda frame: frame.sort_values("v").to_arrow(),
    "top": lambda frame: frame.sort_values("v").head(1).to_arrow(),
    "rank": lambda frame: frame.v.rank().collect(),
    "after a merge": lambda frame: frame.merge(frame[["k"]]).sort_values("v").to_arrow(),
}


@pytest.mark.parametrize(
    "values", [["+7", "-3", "+12"], ["9", "010", "100"], ["9"] * 70_000 + ["010"]]
)
@pytest.mark.parametrize("ordering", ORDERINGS)
def test_a_frame_does_not_order_numbers_as_text(values, ordering):
    data = ("k,v\n" + "".join(f"{n},{value}\n" for n, value in enumerate(values))).encode()
    with pytest.raises(CastError, match="another as numbers"):
        ORDERINGS[ordering](pd.read_csv(data))


@pytest.mark.parametrize(
    "values", [["0150", "9000", "0042"], ["9", "010", "x"], ["31/01/2024", "01/02/2024"]]
)
def test_a_frame_orders_other_text_as_text(values):
    frame = pd.read_csv("\n".join(["v", *values]).encode())
    assert frame.sort_values("v").v.tolist() == sorted(values)


def test_text_that_is_said_to_be_text_is_ordered_so():
    data, ordered = b"v\n9\n010\n100\n", ["010", "100", "9"]
    assert pd.read_csv(data, dtype=str).v.sort_values().tolist() == ordered
    assert pd.read_csv(data).v.astype(str).sort_values().tolist() == ordered
    assert query("SELECT v FROM t ORDER BY CAST(v AS TEXT)", csv(data.decode())) == ordered


@pytest.mark.parametrize(
    "text",
    [
        "SELECT max(v) FROM t",
        "SELECT v FROM t ORDER BY 1",
        "SELECT min(w) OVER () FROM (SELECT x.v AS w FROM t AS x JOIN t AS y ON x.k = y.k)",
        "SELECT rank() OVER (ORDER BY v) FROM t",
    ],
)
@pytest.mark.parametrize("values", [["950.00", '"1,200.50"'], ["31/01/2024", "01/02/2024"]])
def test_sql_does_not_order_values_as_text(text, values):
    with pytest.raises(CastError, match="one result as text"):
        query(text, csv("k,v\n" + "".join(f"{n},{value}\n" for n, value in enumerate(values))))


LONG_ROWS = 2200


@pytest.fixture(scope="module")
def long_text():
    """Over 2 GiB of text, whose batches share their memory."""
    texts = pa.array([f"{n:04}" + "x" * 1_000_000 for n in range(100)])
    batches = [
        pa.record_batch({"id": range(start, start + 100), "t": texts})
        for start in range(0, LONG_ROWS, 100)
    ]
    return ArrowSource(pa.Table.from_batches(batches)).to_frame()


@pytest.mark.parametrize(
    "work",
    [
        lambda frame: frame.assign(t=frame.t.bfill()),
        lambda frame: frame.drop_duplicates(),
        lambda frame: frame[["id"]].merge(frame, on="id"),
        lambda frame: frame.groupby(["id", "t"], as_index=False, sort=False).size(),
    ],
)
def test_a_column_may_hold_over_2_gib(long_text, work):
    starts = []
    for batch in work(long_text).to_arrow_batches():
        starts += pc.utf8_slice_codeunits(batch["t"], 0, 4).to_pylist()
    assert starts == [f"{n % 100:04}" for n in range(LONG_ROWS)]
