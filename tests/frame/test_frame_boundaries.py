"""What runs a frame, what does not, and what reaches the scan."""

import json
import re
import time

import pandas
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis.frame as pd
from parity import MIXED, assert_same, both, check, each, generated
from tamis import ArrowSink, ArrowSource, MapBatches, ParseError, Source, _native

TOTALS = MIXED.groupby("k")[["i", "f"]].sum()


@pytest.fixture
def totals():
    return pd.from_pandas(MIXED).groupby("k")[["i", "f"]].sum()


@pytest.fixture
def orders(write):
    return write("orders.csv", generated(300)[["id", "k", "g", "i", "f"]].to_csv(index=False))


def test_collect(totals):
    assert_same(totals.collect(), TOTALS)
    assert_same(totals.f.collect(), TOTALS.f)
    assert type(totals.head(2)) is pandas.DataFrame


def test_arrow_holds_the_index(totals):
    expected = TOTALS.reset_index().to_dict("records")
    assert totals.to_arrow().to_pylist() == expected
    assert totals.to_arrow_batches().read_all().to_pylist() == expected
    assert pa.table(totals).to_pylist() == expected
    assert pl.DataFrame(totals).to_dicts() == expected


def test_batches_are_bounded_and_in_order():
    table, frame = both(generated(300))
    batches = list(frame.sort_values("g").to_arrow_batches(batch_size=64))
    assert max(batch.num_rows for batch in batches) <= 64
    ids = pa.Table.from_batches(batches)["id"].to_pylist()
    assert ids == table.sort_values("g", kind="stable").id.tolist()


def test_write_parquet(totals, tmp_path):
    path = tmp_path / "out.parquet"
    totals.write_parquet(path, compression="zstd")
    assert_same(pq.read_table(path).to_pandas(), TOTALS.reset_index())
    assert pq.read_metadata(path).row_group(0).column(0).compression == "ZSTD"


def test_write_parquet_replaces_a_file_only_when_told(totals, write):
    path = write("out.parquet", "precious")
    with pytest.raises(FileExistsError):
        totals.write_parquet(path)
    assert path.read_text() == "precious"
    totals.write_parquet(path, overwrite=True)
    assert pq.read_table(path).num_rows == len(TOTALS)


@pytest.mark.parametrize("method", ["write_csv", "to_csv"])
@pytest.mark.parametrize("options", [{}, {"sep": ";"}, {"header": False}], ids=str)
def test_write_csv(totals, tmp_path, method, options):
    getattr(totals, method)(tmp_path / "out.csv", **options)
    assert (tmp_path / "out.csv").read_text() == TOTALS.to_csv(**options)


def test_to_csv_without_the_index(totals, tmp_path):
    totals.to_csv(tmp_path / "out.csv", index=False)
    assert (tmp_path / "out.csv").read_text() == TOTALS.to_csv(index=False)


@pytest.mark.parametrize(
    "options",
    [{}, {"index": False}, {"index_label": "row"}, {"header": False, "columns": ["t", "b"]}],
    ids=str,
)
def test_to_csv_gives_the_text_of_pandas(options):
    def body(d):
        return d.assign(gap=d.i.shift(), span=d.t.diff())[d.g > 1].to_csv(**options)

    check(body, *both(MIXED))


def test_to_json(totals):
    text = totals.reset_index().to_json(orient="records", lines=True)
    assert [json.loads(line) for line in text.splitlines()] == TOTALS.reset_index().to_dict(
        "records"
    )


def test_write_takes_any_sink(totals, tmp_path):
    assert totals.write(ArrowSink(tmp_path / "out.arrow")).rows_written == len(TOTALS)
    assert_same(pandas.read_feather(tmp_path / "out.arrow"), TOTALS.reset_index())


def test_a_frame_may_replace_its_input(orders):
    expected = pandas.read_csv(orders).sort_values("id", ignore_index=True)
    pd.read_csv(orders).sort_values("id").write_csv(orders)
    assert_same(pandas.read_csv(orders), expected)


def test_a_failed_write_leaves_nothing(write, tmp_path):
    path = write("in.csv", "a,b\n" + "1,2\n" * 5000 + "3,4,5\n")
    with pytest.raises(ParseError, match="line 5002"):
        pd.read_csv(path).sort_values("a").write_parquet(tmp_path / "out.parquet")
    assert list(tmp_path.iterdir()) == [path]


def test_persist_keeps_index_and_order_without_the_file(orders):
    expected = pandas.read_csv(orders).sort_values("id").set_index("k")
    kept = pd.read_csv(orders).sort_values("id").set_index("k").persist()
    orders.unlink()
    assert_same(kept, expected)
    assert_same(kept.i.cumsum(), expected.i.cumsum())


def test_building_and_showing_run_nothing():
    seen = []
    table = pa.table({"k": ["a", "b", "a"], "i": [1, 2, 3]})
    watch = MapBatches(lambda batch: seen.append(batch) or batch, output_schema=table.schema)
    frame = (ArrowSource(table) | watch).to_frame()
    grouped = frame[frame.i > 1].assign(j=frame.i.cumsum()).merge(frame).groupby("k")
    result = grouped.j.sum().reset_index().sort_values("j")
    shown = [repr(value) for value in (frame, frame.i, grouped, result)]
    assert "k" in shown[0]
    assert "j" in shown[-1]
    assert not seen
    assert result.j.tolist() == [3, 6]
    assert seen


def test_progress_is_reported_and_can_stop_a_sort():
    class Slow(Source):
        def columns(self):
            return {"n": int}

        def read(self, plan):
            for n in range(1000):
                time.sleep(0.01)
                yield pa.record_batch({"n": [n]})

    def interrupt(*counts):
        raise KeyboardInterrupt

    frame, start = Slow().to_frame().sort_values("n"), time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        frame.collect(progress=interrupt)
    assert time.monotonic() - start < 5


@pytest.mark.parametrize("mode", ["all", "logical", "optimized", "physical", "analyze"])
def test_explain_names_the_work(orders, mode):
    text = pd.read_csv(orders).groupby("k").i.sum().reset_index().explain(mode)
    assert re.search("aggregate|group", text, re.IGNORECASE)


def test_explain_write_writes_nothing(totals, tmp_path):
    assert "out.parquet" in totals.explain_write(tmp_path / "out.parquet")
    assert not list(tmp_path.iterdir())


def test_profile(orders):
    profile = pd.read_csv(orders).groupby("g")[["i"]].sum().profile()
    assert profile.rows_returned == 3
    assert profile.latency > 0


@each(
    [
        lambda d: d[d.i > 5][["k"]],
        lambda d: d[d.i > 5].groupby("k").size(),
        lambda d: d.assign(unused=d.f * 2)[lambda x: x.i > 5].k.sort_values(),
        lambda d: d.sort_values("k")[lambda x: x.i > 5][["k"]],
        lambda d: d.rename(columns={"i": "n"}).query("n > 5").k.drop_duplicates(),
    ]
)
def test_columns_and_filters_reach_the_scan(orders, body):
    text = body(pd.read_csv(orders)).explain()
    assert "columns: 2 of 5 (k, i)" in text
    assert re.search(r"filter: .*i > 5", text)


@each(
    [
        lambda d: d.collect(),
        lambda d: d.iloc[3:].head(),
        lambda d: d.loc[3],
        lambda d: d[d.i > 5].reset_index(drop=True).collect(),
        lambda d: (d[d.i > 5].to_arrow(), d[d.i > 5].to_numpy(), d[d.i > 5].i.tolist()),
        lambda d: (
            d[d.i > 5].i.sum(),
            d[d.i > 5].to_csv(index=False),
            d[d.i > 5].to_parquet(index=False),
        ),
    ]
)
def test_rows_are_numbered_only_for_labels_that_have_moved(orders, body, monkeypatch):
    windows, window = [], _native.Rows.window
    monkeypatch.setattr(_native.Rows, "window", lambda *given: windows.append(1) or window(*given))
    frame = pd.read_csv(orders)
    body(frame)
    assert not windows
    frame[frame.i > 5].collect()
    assert windows


def test_a_limit_stops_the_scan(write):
    path = write("in.csv", "a,b\n" + "1,2\n" * 5000 + "3,4,5\n")
    assert pd.read_csv(path, dtype={"a": int, "b": int}).head(2).b.tolist() == [2, 2]


@each(
    [
        lambda d: d.sort_values(["k", "f"]),
        lambda d: d.groupby("id").agg(total=("i", "sum"), s=("s", "max")),
        lambda d: d.merge(d[["id", "s"]], on="id"),
        lambda d: d.drop_duplicates(["k", "i"]),
        lambda d: d.assign(before=d.groupby("k").f.shift(), run=d.groupby("k").i.cumsum()),
    ]
)
def test_a_small_memory_limit(body, tmp_path):
    table = generated(50_000)[["id", "k", "i", "f", "s"]]
    table = table.assign(s=table.s + "." * 200)
    with pd.connect(memory_limit="16MB", threads=2, temp_directory=tmp_path) as session:
        check(body, table, session.from_pandas(table))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@each(
    [
        lambda d: d.f.rolling(7, min_periods=2).agg("mean"),
        lambda d: d.i.rolling(300).count(),
        lambda d: d[["i", "f"]].cumsum(),
        lambda d: d[["f", "s"]].shift(3),
        lambda d: d.f.cummax(),
        lambda d: d.s.where(d.id % 9000 == 5).ffill(),
    ]
)
def test_windows_carry_over_from_batch_to_batch(body, tmp_path):
    generated(40_000)[["id", "i", "f", "s"]].to_parquet(path := tmp_path / "in", row_group_size=999)
    check(body, pandas.read_parquet(path), pd.read_parquet(path))
