"""Explode and the stages after it run on the workers, and nothing but the time shows it."""

import bisect
import json
import sys
import threading
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis.frame as pd
from tamis import (
    ArrowSource,
    CastError,
    CastTypes,
    Explode,
    FilterRows,
    IterSource,
    JSONSink,
    JSONSource,
    Limit,
    col,
)

any_threads = pytest.mark.parametrize("threads", [1, 2, 16])


def orders(count=20_000):
    """Lists of every kind. One is too large for a batch once its note is repeated."""
    rows = [
        {"id": n, "note": "x" * (n % 300), "n": [str(n + item) for item in range(n % 7)]}
        for n in range(count)
    ]
    rows[5]["n"] = None
    rows[count // 2] |= {"note": "y" * 10_000, "n": [str(item) for item in range(3000)]}
    return rows


def as_lines(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def exploded(rows):
    return [(row["id"], item) for row in rows for item in row["n"] or [None]]


def as_numbers(pairs):
    return [(key, item and int(item)) for key, item in pairs]


def pairs_in(table):
    return list(zip(table["id"].to_pylist(), table["n"].to_pylist(), strict=True))


@any_threads
@pytest.mark.parametrize("optimize", [True, False])
def test_rows_rejects_and_counts(threads, optimize, tmp_path):
    rows = orders()
    for row in rows[3::500]:
        row["n"] = ["1", f"bad {row['id']}", "2"]
    rows[10_000]["n"][1500] = "bad in the large one"
    pipeline = (
        JSONSource(as_lines(rows) + b"broken\n")
        | Explode("n")
        | CastTypes({"n": int})
        | FilterRows(col("n") > 1)
    )
    report = pipeline.to_parquet(
        tmp_path / "out", rejects=JSONSink(tmp_path / "bad"), threads=threads, optimize=optimize
    )

    made = exploded(rows)
    bad = [key for key, item in made if item and item.startswith("bad")]
    kept = [(key, int(item)) for key, item in made if item and item.isdigit() and int(item) > 1]
    assert pairs_in(pq.read_table(tmp_path / "out")) == kept
    rejects = map(json.loads, (tmp_path / "bad").read_text().splitlines())
    assert [(reject["line"], reject["raw"]) for reject in rejects] == [
        *((key + 1, json.dumps(rows[key])) for key in bad),
        (len(rows) + 1, "broken"),
    ]
    assert (report.rows_read, report.rows_added) == (len(rows) + 1, len(made) - len(rows))
    assert report.rows_filtered == len(made) - len(kept) - len(bad)


@any_threads
def test_the_first_error_is_the_first_in_the_file(threads):
    rows = orders()
    for row in rows[12_345::100]:
        row["n"] = ["1", "bad"]
    pipeline = JSONSource(as_lines(rows) + b"broken\n") | Explode("n") | CastTypes({"n": int})
    with pytest.raises(CastError) as raised:
        pipeline.to_arrow(threads=threads)
    assert raised.value.line == 12_346

    # Workers that are ahead meet the errors, but a limit that ends before them does not.
    before = as_numbers(exploded(rows[:12_345]))
    assert pairs_in((pipeline | Limit(len(before))).to_arrow(threads=threads)) == before


def test_the_limit_that_meets_an_error_is_the_same_wherever_chunks_start(tuning):
    rows = orders(2000)
    rows[1000]["n"][2500] = "bad"
    pipeline = JSONSource(as_lines(rows)) | Explode("n") | CastTypes({"n": int})

    def fails(limit):
        try:
            (pipeline | Limit(limit)).to_arrow(threads=4)
        except CastError:
            return True
        return False

    least = set()
    for run_size in [None, 70_000, 110_000]:
        tuning(run_size=run_size)
        least.add(bisect.bisect_left(range(8000), True, key=fails))
    [limit] = least
    assert 0 < limit - len(exploded(rows[:1000])) <= 2501


@any_threads
def test_a_limit_counts_the_added_rows_of_the_records_that_it_reads(threads, tmp_path):
    rows = orders()
    pipeline = JSONSource(as_lines(rows)) | Explode("n") | Limit(50_000)
    report = pipeline.to_csv(tmp_path / "out.csv", threads=threads)
    read = exploded(rows)[50_000 - 1][0] + 1
    made = len(exploded(rows[:read]))
    assert (report.rows_read, report.rows_added) == (read, made - read)
    assert (report.rows_written, report.rows_filtered) == (50_000, made - 50_000)


@any_threads
def test_two_explodes_between_limits(threads):
    rows = [{"id": n, "n": [[str(n), "1"], [], ["2"] * (n % 9)]} for n in range(30_000)]
    pipeline = (
        JSONSource(as_lines(rows))
        | Limit(25_000, offset=10)
        | Explode("n")
        | Explode("n")
        | Limit(100_000, offset=3)
        | CastTypes({"n": int})
    )
    inner = [{"id": key, "n": items} for key, items in exploded(rows[10:25_010])]
    assert pairs_in(pipeline.to_arrow(threads=threads)) == as_numbers(exploded(inner)[3:100_003])


@any_threads
def test_every_worker_may_wait_for_the_spelling_of_the_items(threads, tuning):
    tuning(run_size=40_000)
    # Only the last item tells that the commas are decimal marks.
    rows = [{"n": ["1", "2"]}] * 100 + [{"n": ["1,234"] * 5}] * 30_000 + [{"n": ["1,5"]}]
    pipeline = JSONSource(as_lines(rows)) | Explode("n") | CastTypes({"n": float})
    expected = [1, 2] * 100 + [1.234] * 150_000 + [1.5]
    assert pipeline.to_arrow(threads=threads)["n"].to_pylist() == expected


@any_threads
def test_a_frame_sums_exploded_rows(threads, write):
    rows = [{"key": n % 3, "n": list(range(n % 7))} for n in range(100_000)]
    with pd.connect(threads=threads) as session:
        frame = session.read_json(write("rows.jsonl", as_lines(rows)), lines=True)
        sums = frame.explode("n").groupby("key")["n"].sum().tolist()
    assert sums == [sum(sum(row["n"]) for row in rows[key::3]) for key in range(3)]


@pytest.mark.parametrize("items", [4, 2_000_000])
def test_the_consuming_thread_does_little_of_the_work(items):
    texts = pa.repeat("2024-03-01 12:30:45", 2_000_000)
    lists = pa.ListArray.from_arrays(range(0, len(texts) + 1, items), texts)
    pipeline = ArrowSource(pa.table({"n": lists})) | Explode("n")
    pipeline |= CastTypes({"n": pa.timestamp("s")})
    own, everyone = time.thread_time(), time.process_time()
    rows = sum(batch.num_rows for batch in pipeline.to_batches(threads=2))
    own, everyone = time.thread_time() - own, time.process_time() - everyone
    assert rows == len(texts)
    assert own < everyone / 2


def test_a_source_in_python_is_read_in_step_and_on_the_consuming_thread():
    readers = []

    def batches():
        for text in ["1"] + ["1,234"] * 20 + ["1,5"]:
            readers.append(threading.get_ident())
            yield pa.record_batch({"n": [[text] * 10] * 2000})

    rows = iter(IterSource(batches()) | Explode("n") | CastTypes({"n": float}))
    assert next(rows) == {"n": 1}
    assert len(readers) == 1
    assert list(rows)[-1] == {"n": 1.5}
    assert set(readers) == {threading.get_ident()}


def test_a_predicate_is_not_called_ahead():
    def calls(threads):
        seen = []
        pipeline = (
            JSONSource(as_lines(orders()))
            | FilterRows(lambda row: seen.append(row) is None)
            | Explode("n")
            | Limit(10)
        )
        assert pipeline.to_arrow(threads=threads).num_rows == 10
        return len(seen)

    assert calls(16) == calls(1)


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_memory_stays_flat_while_the_consumer_is_slow(printed, write):
    write("rows.jsonl", as_lines([{"text": "x" * 50_000, "n": [1] * 4000}] * 10))
    script = """
    import time
    total = 0
    for batch in (JSONSource("rows.jsonl") | Explode("n")).to_batches(threads=4):
        time.sleep(0 if total else 1)
        total += batch.nbytes
    print(total >> 20, int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10)
    """
    made, peak = map(int, printed(script).split())
    assert made > 1900
    assert peak < 400
