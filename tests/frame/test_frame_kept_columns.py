"""A frame keeps the columns that it has parsed twice, and one query reads a shared input once."""

import os
import re

import pandas
import pytest
import tamis
import tamis.frame as pd
from parity import assert_same, each, generated

TABLE = generated(20_000)[["id", "k", "g", "i", "f"]]


def aged(path):
    """A small file that has only just been written would be held in memory."""
    os.utime(path, (0, 0))
    return path


@pytest.fixture
def path(write):
    return aged(write("in.csv", TABLE.to_csv(index=False)))


def totals(frame):
    return frame.groupby("k").i.sum()


def after_two_passes(frame):
    for _ in range(2):
        frame.collect()
    return frame


def is_kept(frame):
    """As a word, since the name of the test is part of the file's path."""
    return re.search(r"\bkept\b", frame.explain()) is not None


@each(
    [
        lambda d: d,
        lambda d: d.groupby("k").agg(total=("i", "sum"), usual=("f", "mean")),
        lambda d: d[d.i > 20],
        lambda d: d.sort_values(["f", "id"]).tail(7),
        lambda d: d.assign(run=d.groupby("g").i.cumsum()).iloc[9_990:10_010],
        lambda d: d.merge(d[["id", "f"]], on="id"),
        lambda d: d.describe(),
        lambda d: d.isna().sum(),
        lambda d: len(d),
    ]
)
def test_every_asking_gives_the_same_answer(body, path, tuning):
    tuning(block_size=4096, run_size=16384)
    frame, expected = pd.read_csv(path), body(pandas.read_csv(path))
    for _ in range(4):
        assert_same(body(frame), expected)


def test_columns_are_kept_from_the_second_pass_on(path):
    frame = pd.read_csv(path)
    totals(frame).collect()
    assert not is_kept(totals(frame))
    totals(frame).collect()
    assert is_kept(totals(frame))
    assert not is_kept(totals(pd.read_csv(path)))


def test_kept_columns_beside_others(path):
    frame = pd.read_csv(path)
    after_two_passes(totals(frame))
    assert_same(frame[frame.i > 3], TABLE[TABLE.i > 3])


@each([lambda d: d.head(3), lambda d: d[d.i > 20].collect(), lambda d: d.iloc[5:9].collect()])
def test_some_rows_are_never_kept_as_all(body, path):
    frame = pd.read_csv(path)
    for _ in range(3):
        body(frame)
    assert_same(frame, TABLE)


def test_nothing_is_kept_without_a_cache(path):
    assert is_kept(totals(after_two_passes(pd.connect().read_csv(path))))
    frame = after_two_passes(pd.connect(cache=False).read_csv(path))
    assert not is_kept(totals(frame))
    assert_same(totals(frame), totals(TABLE))


def test_columns_over_the_limit_are_not_kept(write):
    path = aged(write("in.csv", "text\n" + "".join(f"{n:x>400}\n" for n in range(60_000))))
    frame = after_two_passes(pd.connect(memory_limit="8MB").read_csv(path))
    assert not is_kept(frame.sort_values("text"))


def failure(call):
    with pytest.raises(tamis.TamisError) as raised:
        call()
    return type(raised.value), str(raised.value)


@each([lambda d: d.code.astype(int).sum(), lambda d: (d.n * 2**62).sum()])
def test_an_error_in_kept_columns_names_its_file_and_line(body, write):
    folder = aged(write("t/a.csv", "n,code\n" + "0,1\n" * 5000)).parent
    aged(write("t/b.csv", 'n,code\n0,"1\n"\n' + "0,1\n" * 3000 + "4,oops\n"))
    first = failure(lambda: body(pd.read_csv(folder)))
    assert "b.csv" in first[1]
    assert "3004" in first[1]
    frame = after_two_passes(pd.read_csv(folder))
    assert is_kept(frame.groupby("code").n.sum())
    assert failure(lambda: body(frame)) == first


def test_a_pass_that_fails_keeps_nothing(write):
    frame = pd.read_csv(aged(write("in.csv", "n\n" + "1\n" * 5000 + "oops\n")), dtype={"n": int})
    failures = {failure(frame.n.sum) for _ in range(4)}
    [(_, message)] = failures
    assert "in.csv" in message
    assert "5002" in message


def test_a_changed_file_raises_though_its_columns_are_kept(path):
    frame = after_two_passes(pd.read_csv(path))
    assert is_kept(totals(frame))
    TABLE.head(5).to_csv(path, index=False)
    with pytest.raises(tamis.ParseError, match="changed"):
        totals(frame).collect()
    assert_same(pd.read_csv(path), pandas.read_csv(path))


def chained(frame):
    for _ in range(10):
        frame = frame.assign(f=frame.f - frame.groupby("g").f.transform("mean"))
    return frame


@each([chained, lambda d: d.merge(d.groupby("g", as_index=False).i.sum(), on="g")])
def test_a_shared_input_is_scanned_once(body, path):
    frame = body(pd.connect(cache=False).read_csv(path))
    assert frame.explain("physical").count("in.csv") == 1
    assert_same(frame, body(TABLE))


@pytest.mark.parametrize("passes", range(3))
def test_a_load_of_new_files_neither_uses_nor_keeps_columns(passes, write, tmp_path):
    paths = [aged(write(f"{n}.csv", "id\n" + f"{n}\n" * 1000)) for n in range(3)]
    sink = tamis.ParquetSink(tmp_path / "out", mode="append", skip_loaded=True)
    pd.read_csv(paths[0]).write(sink)
    frame = pd.read_csv(paths)
    for _ in range(passes):
        frame.collect()
    assert frame.write(sink).rows_written == 2000
    assert len(frame) == frame.id.count() == 3000
