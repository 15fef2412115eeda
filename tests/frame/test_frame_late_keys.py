"""Keys of JSON and XML that first appear near the end, and the pass that it takes to find them."""

import json

import pandas
import pytest
import tamis.frame as pd
from parity import assert_same, put, put_where
from tamis import _native

COUNT = 6000
RECORDS = [{"id": n, "k": "abc"[n % 3], "x": n / 4, "day": "2024-02-29"} for n in range(COUNT)]
RECORDS[-2] |= {"late": 1.5, "zone": "far", "when": "2025-01-31"}
ZONES = pandas.DataFrame({"k": ["a", "b", "c"], "zone": ["n", "s", "n"], "size": [1, 2, 3]})


@pytest.fixture(scope="module", params=["json", "xml"])
def file(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("late") / f"in.{request.param}"
    if request.param == "json":
        path.write_text("".join(json.dumps(record) + "\n" for record in RECORDS))
    else:
        rows = ("".join(f"<{k}>{v}</{k}>" for k, v in one.items()) for one in RECORDS)
        path.write_text("<all>\n" + "".join(f"<row>{row}</row>\n" for row in rows) + "</all>")
    return path


@pytest.fixture
def read(file, tuning):
    tuning(block_size=1024, run_size=2048)
    return lambda **options: getattr(pd, f"read_{file.suffix[1:]}")(file, **options)


@pytest.fixture
def passes(monkeypatch):
    """One item for each search of a whole input for its columns."""
    made, search = [], _native.Rows.all_columns
    monkeypatch.setattr(_native.Rows, "all_columns", lambda rows: made.append(1) or search(rows))
    return made


@pytest.fixture(scope="module")
def table():
    return pandas.DataFrame(RECORDS)


def totals(frame, keys):
    return frame.groupby(keys, as_index=False).agg(total=("x", "sum"), n=("id", "count"))


@pytest.mark.parametrize(
    "body",
    [
        lambda d: d["x"],
        lambda d: d.x,
        lambda d: totals(d[d["id"] > 30], "k"),
        lambda d: d[["id", "x"]].sort_values(["x", "id"], ascending=[False, True]).iloc[:100],
        lambda d: totals(d.merge(ZONES, on="k"), ["size", "k"]),
        lambda d: d.merge(d, on="id")[["x_x", "k_y"]],
        lambda d: d.sort_values("x", ascending=False).groupby("k").x.first(),
        lambda d: d.assign(y=d.x * 2, x=lambda e: e.y + 1)[["x", "y"]],
        lambda d: d.loc[d.k == "a", ["id"]],
        lambda d: d.drop(columns="day").set_index("id").x,
    ],
)
def test_known_labels_take_no_extra_pass(body, read, passes, table):
    assert_same(body(read()), body(table))
    assert not passes


@pytest.mark.parametrize(
    "body",
    [
        lambda d: d,
        lambda d: d.columns,
        lambda d: [str(dtype) for dtype in d.dtypes],
        lambda d: d.shape,
        lambda d: ["late" in d, "none" in d],
        lambda d: d.late,
        lambda d: d[["late", "id"]],
        lambda d: d[d.id > 9].sort_values("late", kind="stable"),
        lambda d: d.drop(columns="x"),
        lambda d: d.drop(columns="late"),
        lambda d: d.rename(columns={"late": "early"}),
        lambda d: d.rename(columns={"late": "x"})["x"],
        lambda d: d.assign(new=1),
        lambda d: d.assign(zone=d.x, new=1),
        lambda d: d.set_index("id", drop=False),
        lambda d: d.loc[:, "x":],
        lambda d: d.iloc[:, -1],
        lambda d: d.dropna(),
        lambda d: d.groupby("k").count(),
        lambda d: d.groupby(d.k).last(),
        lambda d: d.groupby("k").agg(n=("late", "sum")),
        lambda d: d.merge(ZONES, how="left"),
        lambda d: d.merge(ZONES, on="k"),
        lambda d: d.merge(ZONES, on="k")["zone_y"],
        lambda d: d.merge(ZONES, on="k").groupby("size").count(),
        lambda d: d.merge(ZONES, on="k", suffixes=("", "_r"))["zone"],
        lambda d: d.merge(d, on="id"),
        lambda d: "zone" in d.merge(ZONES, on="k"),
        lambda d: put_where(m := d.merge(ZONES, on="k"), m.id > 5, "zone", "new"),
    ],
)
def test_late_keys_are_found_by_one_pass(body, read, passes, table):
    frame = read()
    assert_same(body(frame), body(table))
    assert list(frame) == list(table)
    assert len(passes) == 1


def test_options_that_name_known_columns_take_no_extra_pass(read, passes, table):
    frame = read(
        usecols=["x", "day", "id"],
        dtype={"x": "float32"},
        parse_dates=["day"],
        index_col="id",
    )
    expected = table.set_index("id")[["x", "day"]].astype({"x": "float32", "day": "datetime64[us]"})
    assert_same(frame, expected)
    assert_same(read(dtype={"x": "float32"}, parse_dates=["day"]).x, table.x.astype("float32"))
    assert not passes


def test_options_name_late_columns(read, table):
    assert_same(read(usecols=["late", "id"]), table[["id", "late"]])
    assert_same(read(usecols=lambda name: "e" in name), table[["late", "zone", "when"]])
    assert_same(read(dtype={"late": "Float64"}), table.astype({"late": "Float64"}))
    assert_same(read(parse_dates=["when"]), table.astype({"when": "datetime64[us]"}))
    assert_same(read(index_col="late"), table.set_index("late"))
    assert read(na_values={"zone": ["far"]}).zone.count() == 0
    with pytest.raises(ValueError, match=r"none.*late"):
        read(usecols=["none"])


def test_a_late_clash_without_suffixes_is_refused(read):
    with pytest.raises(ValueError, match=r"overlap.*zone"):
        read().join(ZONES.set_index("k"), on="k")


def test_a_label_that_a_late_clash_renames_is_not_dropped_silently(read):
    with pytest.raises(KeyError, match="zone"):
        read().merge(ZONES, on="k").drop(columns="zone").collect()


def test_repr_shows_that_there_may_be_more(read, passes):
    frame = read()
    assert "columns=['id', 'k', 'x', 'day', ...]" in repr(frame)
    assert not passes
    assert f"columns={list(frame)}" in repr(frame)


def test_a_long_chain_of_assignments_is_completed(read, table):
    frame = read()
    for number in range(1500):
        put(frame, "new", number)
    assert_same(frame, table.assign(new=1499))
