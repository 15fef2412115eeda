"""polars and DuckDB query a pipeline as they would its table, and the scan does what it can."""

import json
import pickle
import random
from datetime import date, datetime, timezone
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pytest
import tamis.frame as tf
from polars.testing import assert_frame_equal
from tamis import (
    ArrowSource,
    CastTypes,
    CSVSource,
    JSONSink,
    JSONSource,
    MapRows,
    ScanPlan,
    Source,
    XMLSource,
)

UTC = timezone.utc
VALUES = {
    "i": (pa.int64(), [-(2**63), -3, 0, 1, 7, 2**53 + 1]),
    "u": (pa.uint8(), [0, 1, 200]),
    "f": (pa.float64(), [float("nan"), float("inf"), -0.0, 0.0, 1.5, -2.0]),
    "g": (pa.float32(), [float("nan"), 0.1, 1.5]),
    "s": (pa.string(), ["", "a", "A", "ab", "é", "😀", "\uffff", "1"]),
    "a.b": (pa.string(), ["a", "b"]),
    "k": (pa.dictionary(pa.int32(), pa.string()), ["b", "a", "c"]),
    "b": (pa.bool_(), [True, False]),
    "d": (pa.date32(), [date(1960, 1, 1), date(2020, 2, 29), date(2021, 1, 1)]),
    "t": (pa.timestamp("us"), [datetime(1960, 1, 1), datetime(2020, 1, 1, 0, 0, 0, 1)]),
    "z": (
        pa.timestamp("us", "UTC"),
        [datetime(2020, 1, 1, tzinfo=UTC), datetime(2020, 1, 1, 5, tzinfo=UTC)],
    ),
    "m": (pa.decimal128(9, 2), [Decimal("-1.25"), Decimal("0.00"), Decimal("10.50")]),
}


@pytest.fixture(scope="module")
def table():
    rng = random.Random(0)
    columns = {"row": list(range(120))}
    for name, (kind, values) in VALUES.items():
        columns[name] = pa.array(rng.choices([*values, None], k=120), kind)
    columns["n"] = rng.choices([{"x": 1}, {"x": 7}, {"x": None}, None], k=120)
    return pa.table(columns)


@pytest.fixture(scope="module")
def connection():
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        yield connection


def random_filter(rng, depth=2):
    """One condition, for polars and in SQL."""
    if depth and rng.random() < 0.6:
        (one, one_sql), (other, other_sql) = (random_filter(rng, depth - 1) for _ in range(2))
        return rng.choice(
            [
                (one & other, f"({one_sql} AND {other_sql})"),
                (one | other, f"({one_sql} OR {other_sql})"),
                (~one, f"(NOT {one_sql})"),
            ]
        )
    name = rng.choice([*VALUES, "n"])
    column, quoted = pl.col(name), f'"{name}"'
    if name == "n":
        column, quoted = column.struct.field("x"), "n.x"
    value, other = rng.choices(VALUES.get(name, VALUES["i"])[1], k=2)
    text, other_text = f"'{value}'", f"'{other}'"
    constant, other_constant = pl.lit(value), pl.lit(other)
    tests = [
        (column == constant, f"{quoted} = {text}"),
        (column != constant, f"{quoted} != {text}"),
        (column < constant, f"{quoted} < {text}"),
        (column <= constant, f"{quoted} <= {text}"),
        (column > constant, f"{quoted} > {text}"),
        (constant <= column, f"{text} <= {quoted}"),
        (column.is_null(), f"{quoted} IS NULL"),
        (column.is_not_null(), f"{quoted} IS NOT NULL"),
        (column.is_between(constant, other_constant), f"{quoted} BETWEEN {text} AND {other_text}"),
        (column.eq_missing(None), f"{quoted} IS NOT DISTINCT FROM NULL"),
    ]
    if name in ("i", "f", "s", "k", "d"):
        tests.append((column.is_in([value, other]), f"{quoted} IN ({text}, {other_text})"))
        tests.append((column.is_in([value, None]), f"{quoted} IN ({text}, NULL)"))
    if name == "s":
        tests.append((column.str.starts_with(value), f"starts_with(s, {text})"))
        tests.append((column.str.contains(value, literal=True), f"contains(s, {text})"))
    if name == "b":
        tests.append((column, "b"))
    if name == "i":
        tests.append((column > 0.5, "i > 0.5"))
    return rng.choice(tests)


@pytest.mark.parametrize("seed", range(4))
def test_polars_filters_as_it_does_its_own_frame(seed, table):
    rng, lazy, own = (
        random.Random(seed),
        ArrowSource(table).to_polars(lazy=True),
        pl.DataFrame(table),
    )
    for _ in range(80):
        condition, _ = random_filter(rng)
        found = lazy.filter(condition).select("row").collect()["row"].to_list()
        assert found == own.filter(condition)["row"].to_list(), condition


@pytest.mark.parametrize("seed", range(4))
def test_duckdb_filters_as_it_does_its_own_table(seed, table, connection):
    rng, relation = random.Random(seed), ArrowSource(table).to_duckdb(connection)
    connection.from_arrow(table).create(f"own{seed}")
    for _ in range(60):
        _, condition = random_filter(rng)
        expected = connection.table(f"own{seed}").filter(condition).select('"row"').fetchall()
        assert relation.filter(condition).select('"row"').fetchall() == expected, condition


def test_long_filters(table, connection):
    source, rows = ArrowSource(table), range(0, 200, 2)
    condition = " OR ".join(f'"row" = {row}' for row in rows)
    assert len(source.to_duckdb(connection).filter(condition).fetchall()) == 60
    for test in (
        pl.any_horizontal(pl.col("row") == row for row in rows),
        pl.col("row").is_in(list(range(0, 30_000, 2))),
    ):
        assert source.to_polars(lazy=True).filter(test).collect().height == 60


class Offered(Source):
    """Notes the plans that its runs are offered."""

    def __init__(self, table):
        self.table, self.plans = table, []

    def columns(self):
        return self.table.schema

    def accept(self, plan):
        self.plans.append(plan)
        return ScanPlan()

    def read(self, plan):
        yield self.table


@pytest.mark.parametrize(
    ("condition", "sql", "offered"),
    [
        (pl.col("i") > 1, "i > 1", ("i", ">", 1)),
        (pl.lit(-3) < pl.col("i"), "-3 < i", ("i", ">", -3)),
        (pl.col("f") < 1.5, "f < 1.5", ("f", "<", 1.5)),
        (pl.col("s") == "é", "s = 'é'", ("s", "==", "é")),
        (pl.col("d") < date(1961, 1, 1), "d < '1961-01-01'", ("d", "<", date(1961, 1, 1))),
        (pl.col("t") < datetime(1961, 1, 1), "t < '1961-01-01'", ("t", "<", datetime(1961, 1, 1))),
    ],
)
def test_columns_and_filters_reach_the_source(condition, sql, offered, table, connection):
    for query in (
        lambda source: source.to_polars(lazy=True).filter(condition).select("row").collect(),
        lambda source: source.to_duckdb(connection).filter(sql).select('"row"').fetchall(),
    ):
        source = Offered(table)
        query(source)
        assert source.plans[-1] == ScanPlan(["row", offered[0]], (offered,))


def test_sets_members_and_alternatives_are_filtered_by_the_scan(table, connection):
    def rows_given(query):
        batches = []
        with pytest.MonkeyPatch.context() as patch:
            own = type(ArrowSource(table)).to_batches

            def noting(self, **options):
                batches.append(self.count())
                return own(self, **options)

            patch.setattr("tamis.Pipeline.to_batches", noting)
            kept = len(query())
        return batches, [kept]

    lazy, relation = (
        ArrowSource(table).to_polars(lazy=True),
        ArrowSource(table).to_duckdb(connection),
    )
    for condition, sql in (
        (pl.col("i").is_in([-3, 1, 7]), "i IN (-3, 1, 7)"),
        (pl.col("n").struct.field("x") == 7, "n.x = 7"),
        ((pl.col("i") == 1) | pl.col("s").is_null(), "i = 1 OR s IS NULL"),
        (pl.col("m") < Decimal("-0.5"), "m < -0.5"),
        (pl.col("z") > VALUES["z"][1][0], "z > '2020-01-01 00:00:00+00'"),
        (pl.col("u").is_between(1, 9), "i BETWEEN 1 AND 9"),
    ):
        for query in (lazy.filter(condition).collect, relation.filter(sql).fetchall):
            given, kept = rows_given(query)
            assert given == kept, (sql, query)


def test_a_limit_ends_the_scan_before_a_bad_record(write):
    path = write("late.csv", "n\n" + "1\n" * 5000 + "x\n")
    lazy = (CSVSource(path) | CastTypes({"n": int})).to_polars(lazy=True)
    assert lazy.head(3).collect()["n"].to_list() == [1, 1, 1]


def test_a_limit_keeps_the_types_of_the_whole_input_and_its_place(write):
    rows = [{"n": n} for n in range(3000)] + [{"n": 0.5, "late": "x"}]
    source = JSONSource(write("rows.jsonl", "\n".join(map(json.dumps, rows))))
    lazy, own = source.to_polars(lazy=True), source.to_polars().lazy()
    for query in (
        lambda frame: frame.head(2),
        lambda frame: frame.head(0),
        lambda frame: frame.head(5).filter(pl.col("n") > 2),
        lambda frame: frame.filter(pl.col("n") > 2).head(5),
        lambda frame: frame.filter(pl.col("n") < 0).select("late"),
        lambda frame: frame.slice(7, 2).select("late", "n"),
        lambda frame: frame.select(pl.len()),
        lambda frame: frame.join(frame, on="n", maintain_order="left"),
    ):
        for engine in ("in-memory", "streaming"):
            assert_frame_equal(query(lazy).collect(engine=engine), query(own).collect())


def test_a_relation_can_be_queried_again_and_joined_to_itself(write, connection):
    path = write("rows.xml", "<rows>" + "<row><a>1</a><b>x</b></row>" * 3 + "</rows>")
    relation = (XMLSource(path) | MapRows(lambda row: {**row, "c": [1]})).to_duckdb(connection)
    assert relation.fetchall() == relation.fetchall() == [("1", "x", [1])] * 3
    assert relation.limit(1).fetchall() == [("1", "x", [1])]
    assert relation.count("*").fetchall() == [(3,)]
    assert relation.query("t", "SELECT count(*) FROM t JOIN t u USING (a)").fetchall() == [(9,)]
    assert XMLSource(path).to_duckdb().shape == (3, 2)
    with pytest.raises(TypeError, match="connection"):
        XMLSource(path).to_duckdb("shop.duckdb")


@pytest.fixture(params=["polars", "duckdb"])
def total_of(request, connection):
    """``total_of(pipeline, **options)`` gives a function that has the engine sum the column n."""

    def total_of(pipeline, **options):
        if request.param == "polars":
            lazy = pipeline.to_polars(lazy=True, **options)
            return lambda: lazy.select(pl.col("n").sum()).collect().item()
        relation = pipeline.to_duckdb(connection, **options)
        return lambda: relation.sum("n").fetchall()[0][0]

    return total_of


def test_a_bad_record_names_its_file_and_line(total_of, write, tmp_path):
    pipeline = CSVSource(write("bad.csv", "n\n1\n2\nx\n")) | CastTypes({"n": int})
    with pytest.raises(Exception, match=r"bad\.csv.*line 4"):
        total_of(pipeline)()
    assert total_of(pipeline, rejects=JSONSink(tmp_path / "rejects.jsonl"))() == 3
    assert [reject["line"] for reject in JSONSource(tmp_path / "rejects.jsonl")] == [4]


def test_each_query_reads_the_file_anew_but_in_the_same_types(total_of, write):
    total = total_of(JSONSource(write("n.jsonl", '{"n": 1}\n')))
    assert total() == 1
    write("n.jsonl", '{"n": 1}\n{"n": 2}\n')
    assert total() == 3
    write("n.jsonl", '{"n": 1.5}\n')
    with pytest.raises(Exception, match="have changed"):
        total()


def test_frames_reach_both_engines(write, connection):
    frame = tf.read_csv(write("n.csv", "k,n\na,1\nb,2\na,3\n"))
    for rows, large in ((frame[frame["n"] != 2], 3), (frame.groupby("k").sum(), 4)):
        lazy = rows.to_polars(lazy=True).filter(pl.col("n") > 2)
        assert lazy.collect().rows() == lazy.collect().rows() == [("a", large)]
        assert rows.to_duckdb(connection).filter("n > 2").fetchall() == [("a", large)]
        (part,) = pickle.loads(pickle.dumps(rows.split(1)))
        assert part.to_arrow().equals(rows.to_arrow())


@pytest.mark.parametrize("text", ["1", '"1"', "a", '"a"'])
def test_json_text_is_filtered_with_its_quotes(text, write, connection):
    lines = (json.dumps({"v": value, "o": {"v": value}}) for value in (1, "1", "a", [1], None))
    source = JSONSource(write("mixed.jsonl", "\n".join(lines)))
    lazy, own = source.to_polars(lazy=True), source.to_polars()
    for column in (pl.col("v"), pl.col("o").struct.field("v")):
        for test in (
            column == text,
            column != text,
            column < text,
            column.is_in([text, "b"]),
            column.str.starts_with(text),
        ):
            assert_frame_equal(lazy.filter(test).collect(), own.filter(test))
    found = source.to_duckdb(connection).filter(f"v = '{text}'").fetchall()
    assert found == own.filter(v=text).rows()
