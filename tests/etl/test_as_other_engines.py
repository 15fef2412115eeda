"""Dask, Ray Data and Spark, each on a real cluster of two workers, give one process's rows."""

import csv
import io
import json
import os
import sys
import zipfile
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import local_clusters
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis
import tamis.frame as tf
from tamis import (
    ArrowSource,
    CastTypes,
    CrystalXMLSource,
    CSVSource,
    FilterRows,
    IterSource,
    JSONSource,
    Limit,
    MapRows,
    ParquetSource,
    PlanError,
    TamisError,
    XMLSource,
)

sys.path.append(str(Path(__file__).parents[1] / "connectors"))

IDS = range(600)
PUSHDOWN = "spark.sql.python.filterPushdown.enabled"


class OnDask:
    def read(self, rows, **options):
        return rows.to_dask(**options)

    def table(self, frame):
        """Each partition has the dtypes that the frame declares."""
        import dask

        partitions = dask.compute(*frame.to_delayed())
        assert all(partition.dtypes.equals(frame.dtypes) for partition in partitions)
        tables = (pa.Table.from_pandas(one, preserve_index=False) for one in partitions)
        return pa.concat_tables(tables)

    def parts(self, frame):
        return frame.npartitions

    def select(self, frame, names):
        return frame[names]

    def count(self, frame):
        return len(frame)

    def shown(self, frame):
        return f"{frame!r} {frame.expr.tree_repr()} {dict(frame.optimize().dask)}"


class OnRay:
    def read(self, rows, **options):
        return rows.to_ray(**options)

    def table(self, dataset):
        return pa.concat_tables(dataset.iter_batches(batch_size=None, batch_format="pyarrow"))

    def parts(self, dataset):
        return dataset.materialize().num_blocks()

    def select(self, dataset, names):
        return dataset.select_columns(names)

    def count(self, dataset):
        return dataset.count()

    def shown(self, dataset):
        dataset.explain()
        return f"{dataset!r} {dataset.materialize().stats()}"


class OnSpark:
    def __init__(self, spark):
        self.spark = spark

    def read(self, rows, **options):
        return rows.to_spark(self.spark, **options)

    def table(self, frame):
        return frame.toArrow()

    def parts(self, frame):
        return frame.rdd.getNumPartitions()

    def count(self, frame):
        return frame.count()

    def shown(self, frame):
        frame.explain(extended=True)
        frame.explain("formatted")
        return repr(frame)


def on_dask(environment):
    from distributed import Client

    with local_clusters.dask_cluster(environment) as cluster, Client(cluster):
        yield OnDask()


def on_ray(environment):
    with local_clusters.ray_cluster(environment):
        from ray.data import DataContext

        context = DataContext.get_current()
        context.execution_options.preserve_order = True
        context.enable_progress_bars = False
        yield OnRay()


@pytest.fixture(scope="module")
def spark(environment):
    if not local_clusters.has_java():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Spark needs Java")
    # The second compiler of each JVM would take longer than the tests do.
    quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        "spark.task.maxFailures": "2",
        "spark.driver.extraJavaOptions": quick,
        "spark.executor.extraJavaOptions": quick,
        PUSHDOWN: "true",
    }
    with local_clusters.spark_session(environment, settings) as spark:
        tamis.register_spark(spark)
        yield spark


@pytest.fixture(scope="module")
def environment(scratch_home):
    """Small morsels give each task many batches."""
    return {**scratch_home, "TAMIS_RUN_SIZE": "4096", "TAMIS_BLOCK_SIZE": "1024"}


@pytest.fixture(scope="module", params=["dask", "ray", "spark"])
def on(request, environment):
    if request.param == "spark":
        yield OnSpark(request.getfixturevalue("spark"))
    else:
        yield from (on_dask if request.param == "dask" else on_ray)(environment)


@pytest.fixture(scope="module")
def s3():
    import servers

    yield from servers.running(servers.S3())


def orders_xml(ids):
    """Only the last order has a `late` element, and only it repeats `item`."""
    last = "<item><sku>z</sku></item><late>yes</late>"
    orders = (
        f'<order id="{n}"><!-- <order id="no"> --><item><sku>s{n}</sku></item>'
        f"{last if n == IDS[-1] else ''}</order>\n"
        for n in ids
    )
    return f"<orders>\n{''.join(orders)}</orders>"


def crystal_xml():
    field = '<Field Name="{0}" FieldName="{{t.{0}}}"><Value>{1}</Value></Field>'
    details = (
        f'<Details Level="1"><Section SectionNumber="0">{field.format("id", n)}'
        f"{field.format('name', f'a &amp; {n}') if n % 3 else ''}</Section></Details>\n"
        for n in IDS
    )
    return f"<CrystalReport>\n{''.join(details)}</CrystalReport>"


def json_lines():
    """The last record makes `n` a float, and only the first part has nulls in `k` and `ok`."""
    rows = [
        {"id": n, "n": n, "k": 2**60 + n if n else None, "ok": n > 9 or None, "tags": ["a", str(n)]}
        for n in IDS
    ]
    rows[-1] |= {"n": 0.5, "late": {"x": 1}}
    return "".join(json.dumps(row) + "\n" for row in rows)


def quoted_csv():
    """Each line inside a note looks like a record."""
    text = io.StringIO()
    rows = ([n, f'said "{n}"\n{n},no\n{n},record'] for n in IDS)
    csv.writer(text, lineterminator="\n").writerows([["id", "note"], *rows])
    return text.getvalue()


def zip_of_documents():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for first in IDS[::20]:
            archive.writestr(f"{first:03}.xml", orders_xml(range(first, first + 20)))
    return packed.getvalue()


INPUTS = {
    "orders.xml": (lambda: orders_xml(IDS), XMLSource),
    "report.xml": (crystal_xml, CrystalXMLSource),
    "events.jsonl": (json_lines, JSONSource),
    "notes.csv": (quoted_csv, CSVSource),
    "orders.zip": (zip_of_documents, XMLSource),
}


@pytest.mark.parametrize("place", ["disk", "s3"])
@pytest.mark.parametrize("name", INPUTS)
def test_rows_of_one_process(on, name, place, write, request):
    content, source = INPUTS[name]
    path, options = write(name, content()), {}
    if place == "s3":
        s3 = request.getfixturevalue("s3")
        s3.client().upload_file(str(path), s3.bucket, name)
        path, options = f"s3://{s3.bucket}/{name}", {"storage_options": s3.storage_options}
    rows = source(path, row_number_column="row", **options) | CastTypes({"id": int})
    read = on.read(rows, parts=3)
    assert on.table(read).to_pylist() == rows.collect()
    assert rows.count() == len(IDS)
    if place == "disk":
        assert on.parts(read) == 3


def test_one_of_the_related_tables(on, write):
    items = XMLSource(write("orders.xml", orders_xml(IDS))).tables()["orders_order_item"]
    read = on.read(items, parts=3)
    assert on.table(read).to_pylist() == items.collect()
    assert on.parts(read) > 1


def test_each_slot_gets_a_part_and_the_driver_reads_little(on, write):
    path = write("in.csv", "id,note\n" + "".join(f"{n},{'x' * 2000}\n" for n in range(4000)))
    on.read(CSVSource(write("first.csv", "id\n1\n")))  # Imports read files too.
    driver = psutil.Process()
    before = driver.io_counters().read_chars
    read = on.read(CSVSource(path, infer_types=True))
    assert driver.io_counters().read_chars - before < path.stat().st_size / 2
    assert (on.parts(read), on.count(read)) == (2, 4000)


def test_stages_run_in_the_tasks(on, write):
    source = CSVSource(write("in.csv", quoted_csv()))
    marked = source | MapRows(lambda row: {"id": int(row["id"]), "process": os.getpid()})
    table = on.table(on.read(marked, parts=2))
    assert table["id"].to_pylist() == list(IDS)
    assert os.getpid() not in table["process"].to_pylist()


def test_what_cannot_be_cut_or_sent(on, write):
    path = write("in.csv", quoted_csv())
    frame = tf.read_csv(path)
    for rows, ids in (
        (CSVSource(path, infer_types=True) | Limit(3), [0, 1, 2]),
        (IterSource({"id": n} for n in range(3)), [0, 1, 2]),
        (frame[frame["id"] < 3].sort_values("id", ascending=False), [2, 1, 0]),
    ):
        assert on.table(on.read(rows, parts=2))["id"].to_pylist() == ids
    assert on.count(on.read(CSVSource(write("empty.csv", "id\n")))) == 0


def test_bad_record_has_its_file_and_line(on, write):
    path = write("bad.csv", quoted_csv() + "many,x\n")
    read = on.read(CSVSource(path) | CastTypes({"id": int}), parts=3)
    with pytest.raises(Exception, match=rf"bad\.csv.*\b{3 * len(IDS) + 2}\b.*many") as caught:
        on.table(read)
    assert isinstance(caught.value, tamis.CastError) or isinstance(on, OnSpark)

    broken = write("broken.xml", orders_xml(IDS).replace("s400</sku>", "s400</oops>"))
    with pytest.raises(tamis.ParseError) as caught:
        on.read(XMLSource(broken, "order"), parts=3)
    assert (caught.value.file, caught.value.line) == (str(broken), 402)


def test_retried_task_repeats_no_rows(on, write, tmp_path):
    fuse = tmp_path / "fuse"

    def dies_once(row):
        if row["id"] == "590" and fuse.exists():
            fuse.unlink()
            os._exit(1)
        return True

    read = on.read(CSVSource(write("in.csv", quoted_csv())) | FilterRows(dies_once), parts=2)
    if isinstance(on, OnRay):
        # Some blocks have then left the task before it dies.
        read.context.target_max_block_size = 1000
    fuse.touch()
    assert on.table(read)["id"].to_pylist() == [str(n) for n in IDS]
    assert not fuse.exists()


def test_secrets_are_not_shown(on, s3, capfd, caplog):
    s3.client().put_object(Bucket=s3.bucket, Key="bad.csv", Body=b"id\n1\nx\n")
    url, options = f"s3://{s3.bucket}/bad.csv", s3.storage_options
    source = CSVSource(url, storage_options=options)
    shown = on.shown(on.read(source))
    if isinstance(on, OnSpark):
        reader = on.spark.read.format("tamis").option("storage_options", json.dumps(options))
        shown += on.shown(reader.load(url))
    with pytest.raises(Exception, match=r"bad\.csv") as caught:
        on.table(on.read(source | CastTypes({"id": int})))
    shown += f"{caught.value} {capfd.readouterr()} {caplog.text}"
    assert "tamis" in shown.lower()
    assert s3.secret_access_key not in shown


def test_types_lose_nothing(on, tmp_path):
    moment = datetime(2024, 2, 29, 1, 2, 3, 4)
    values = {
        "unsigned": (2**64 - 1, pa.uint64()),
        "small": (255, pa.uint8()),
        "exact": (Decimal("1.50"), pa.decimal128(38, 2)),
        "day": (date(1, 1, 1), pa.date32()),
        "naive": (moment, pa.timestamp("ns")),
        "zoned": (moment.replace(tzinfo=timezone.utc), pa.timestamp("us", "Europe/Oslo")),
        "span": (timedelta(days=1, seconds=1), pa.duration("s")),
        "clock": (time(1, 2, 3, 4), pa.time64("us")),
        "bytes": (b"\xff", pa.binary()),
        "view": ("text", pa.string_view()),
        "coded": ("text", pa.dictionary(pa.int8(), pa.string())),
        "nothing": (None, pa.null()),
        "pairs": ([("a", 1)], pa.map_(pa.string(), pa.uint32())),
        "nested": ([{"n": 2**60 + 1}, None], pa.list_(pa.struct({"n": pa.uint64()}))),
    }
    table = pa.table({name: pa.array([one, None], kind) for name, (one, kind) in values.items()})
    expected = {name: [one, None] for name, (one, _) in values.items()}
    if isinstance(on, OnSpark):
        expected["clock"][0] = "01:02:03.000004"
    if isinstance(on, OnDask):
        expected["day"][0] = datetime(1, 1, 1)
    assert on.table(on.read(ArrowSource(table))).to_pydict() == expected


def test_columns_that_are_not_wanted_are_not_read(on, tmp_path):
    path = tmp_path / "torn.parquet"
    pq.write_table(pa.table({"id": IDS, "torn": IDS, "n": IDS}), path, use_dictionary=False)
    with path.open("r+b") as file:
        file.seek(pq.read_metadata(path).row_group(0).column(1).data_page_offset)
        file.write(b"\xff" * 40)
    with pytest.raises(TamisError):
        ParquetSource(path).to_arrow()
    if isinstance(on, OnSpark):
        read = on.spark.read.format("tamis").option("columns", '["n", "id"]').load(str(path))
    else:
        read = on.select(on.read(ParquetSource(path)), ["n", "id"])
    table = on.table(read)
    assert (table.column_names, table["id"].to_pylist()) == (["n", "id"], list(IDS))


def test_spark_refuses_what_it_cannot_hold(spark):
    with pytest.raises(PlanError, match="column 'wide': Spark has no type that holds decimal256"):
        ArrowSource(pa.table({"wide": pa.array([1], pa.decimal256(50, 0))})).to_spark(spark)
    fine = ArrowSource(pa.table({"at": pa.array([1001], pa.timestamp("ns"))})).to_spark(spark)
    with pytest.raises(Exception, match=r"column 'at'.*cannot hold"):
        fine.collect()


def test_spark_format_takes_the_options_of_a_source(spark, write):
    def reader():
        return spark.read.format("tamis")

    path = write("orders.xml", orders_xml(IDS))
    options = {"rowTag": "order", "infer_types": True, "lists": '["late"]', "parts": 3}
    frame = reader().options(**options).load(path.as_uri())
    expected = XMLSource(path, "order", infer_types=True, lists=["late"])
    assert frame.toArrow().to_pylist() == expected.collect()
    assert frame.rdd.getNumPartitions() == 3

    paths = [str(write(f"{n}.txt", f"title\na;b\n{n};0\n")) for n in (1, 2)]
    typed = reader().schema("b string, a int").options(format="csv", skip_rows=1, null_values=0)
    assert [tuple(row) for row in typed.load(paths).collect()] == [(None, 1), (None, 2)]
    with pytest.raises(Exception, match="unexpected keyword argument 'sep'"):
        reader().option("sep", ",").load(str(path))


def test_spark_filters_keep_the_rows_that_spark_would(spark, write, capfd):
    lines = [
        "n,x,s,d",
        "1,nan,a.b,2024-01-01",
        "2,1.5,Z,2024-01-02",
        ",3,,",
        "4,-0.0,é😀,2024-01-04",
    ]
    source = CSVSource(write("in.csv", "\n".join(lines)))
    rows = source | CastTypes({"n": int, "x": float, "d": date})
    kept_by_spark = rows.to_spark(spark)
    for test, pushed in {
        "n != 1 and d <= date'2024-01-04' and s > 'a'": ["Not(EqualTo(n,1))", "LessThanOrEqual(d"],
        "n in (1, 4) and s like '%.%' and x > 100": ["In(n", "StringContains(s"],
        "n not in (1, 2) and x = 0": ["Not(In(n", "IsNotNull(x)"],
        "n not in (1, 2)": ["Not(In(n"],
        "s is null": ["IsNull(s)"],
    }.items():
        frame = rows.to_spark(spark, push_filters=True).where(test)
        frame.explain("formatted")
        plan = capfd.readouterr().out.partition("PushedFilters")[2].splitlines()[0]
        assert all(one in plan for one in pushed), plan
        found, expected = (one.select("n").collect() for one in (frame, kept_by_spark.where(test)))
        assert found == expected != [], test


def test_spark_frame_can_be_used_again_after_a_filter(spark, write):
    frame = CSVSource(write("in.csv", "n\n1\n2\n3\n"), infer_types=True).to_spark(spark)
    both = frame.where("n = 1").union(frame.where("n = 3"))
    assert [row.n for row in both.collect()] == [1, 3]
    assert frame.count() == 3


def test_ray_is_not_started_unasked(printed, monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    script = """
        import ray
        ray.init = None
        try:
            CSVSource(b"a\\n1\\n").to_ray()
        except PlanError as error:
            print(error.hint)
    """
    assert "ray.init()" in printed(script)
