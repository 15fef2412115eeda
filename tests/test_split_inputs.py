"""The parts of any input give the rows, the rejects and the errors of one run over it."""

import gzip
import json
import multiprocessing
import os
import pickle
import random
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor

import pytest
from generators import FORMATS, damage, nested_records, records, write_nested_xml
from tamis import (
    CastTypes,
    CrystalXMLSource,
    CSVSource,
    JSONSink,
    JSONSource,
    Pipe,
    PipeManager,
    Sink,
    TamisError,
    XMLSource,
    scan,
)

SEEDS = range(4)
SIZES = [(None, None), (1, 1), (23, 61), (64, 150), (301, 997)]
NUMBERED = {"row_number_column": "number", "source_column": "file"}


class Kept(Sink):
    def __init__(self):
        self.rows = []

    def open(self, schema):
        self.written = []
        return self

    def write(self, batch):
        self.written += batch.to_pylist()

    def commit(self):
        self.rows += self.written

    def abort(self):
        pass


def outcome(get_parts, rejecting):
    """The schemas, rows and rejects of the parts in turn, or the first error."""
    schemas, rows, rejects = set(), [], Kept()
    try:
        for part in get_parts():
            table = part.to_arrow(rejects=rejects if rejecting else None)
            schemas.add(table.schema)
            rows += table.to_pylist()
    except TamisError as error:
        return type(error), str(error)
    return schemas, rows, rejects.rows


def assert_same_in_parts(pipeline, counts, rejecting=False):
    """Gives the most parts that it was cut into."""
    expected, most = outcome(lambda: [pickle.loads(pickle.dumps(pipeline))], rejecting), 0

    def parts_of(n):
        nonlocal most
        parts = pipeline.split(n, rejects=rejecting)
        assert 1 <= len(parts) <= n
        most = max(most, len(parts))
        return pickle.loads(pickle.dumps(parts))

    for n in counts:
        assert outcome(lambda n=n: parts_of(n), rejecting) == expected, f"{n} parts"
    return most


@pytest.fixture(params=SEEDS)
def rng(request, tuning):
    rng = random.Random(request.param)
    tuning(*rng.choice(SIZES))
    return rng


def counts(rng, rows=60):
    return [2, rng.randrange(3, 12), rng.choice([1, rows // 2, 2 * rows])]


def source_of(name, path, rng):
    if name == "xml":
        return XMLSource(path, rng.choice(["row", None]), **NUMBERED)
    if name == "csv":
        return CSVSource(path, ",", infer_types=rng.random() < 0.5, **NUMBERED)
    return {"crystal": CrystalXMLSource, "json": JSONSource}[name](path, **NUMBERED)


@pytest.mark.parametrize("name", FORMATS)
def test_one_file(name, rng, write):
    path = write(f"in.{FORMATS[name].suffix}", FORMATS[name].write(rng, records(rng, 60)))
    assert assert_same_in_parts(source_of(name, path, rng), counts(rng)) > 1


@pytest.mark.parametrize("name", FORMATS)
def test_bad_records_and_damage(name, rng, write):
    data = FORMATS[name].write(rng, records(rng, 60, bad=0.04)).encode()
    for content in (data, damage(rng, data)):
        source = source_of(name, write(f"in.{FORMATS[name].suffix}", content), rng)
        for rejecting in (False, True):
            assert_same_in_parts(source | CastTypes({"qty": int}), counts(rng)[:2], rejecting)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("is_damaged", [False, True])
def test_many_files(name, is_damaged, rng, write, tmp_path):
    files = {}
    for number in range(rng.choice([2, 5, 20])):
        rows = records(rng, rng.choice([0, 1, 3, 10, 40]) if number else 5, bad=0.03 * is_damaged)
        data = FORMATS[name].write(rng, rows).encode()
        if is_damaged and rng.random() < 0.3:
            data = rng.choice([b"", data and damage(rng, data)])
        is_packed = rng.random() < 0.25
        file = f"day={number % 3}/{number:02}.{FORMATS[name].suffix}{'.gz' * is_packed}"
        files[file] = gzip.compress(data) if is_packed else data
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        for file, data in files.items():
            write(f"in/{file}", data)
            archive.writestr(file, data, rng.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]))
    source = source_of(name, tmp_path / rng.choice(["in", "in.zip"]), rng)
    for rejecting in (False, True):
        assert_same_in_parts(source | CastTypes({"qty": int}), counts(rng, 20), rejecting)


def test_headers_that_differ(rng, write, tmp_path):
    for number in range(30):
        names = rng.choice([["Id", "Total Due"]] * 5 + [["total_due", "ID"], ["Id", f"c{number}"]])
        write(f"in/{number:02}.csv", ",".join(names) + "\n" + "1,2\n" * rng.randrange(5))
    assert_same_in_parts(CSVSource(tmp_path / "in"), counts(rng))


def test_titles_and_footers(rng, write):
    lines = "".join(f'{n},"a\n{n},b",{n}.5\n' + "\n" * (n % 17 == 0) for n in range(60))
    footer = rng.choice(["", "\nMade by hand\n", "Total,,1800\n", "\n\nNote\nAnother note"])
    path = write("in.csv", f"Report\nOf May\n\nid,text,amount\n{lines}{footer}")
    for skip_footer in (None, 0, 1, 7):
        source = CSVSource(path, skip_footer=skip_footer, **NUMBERED)
        assert_same_in_parts(source, counts(rng), rng.random() < 0.5)


def test_spellings_and_types_are_those_of_the_whole(rng, write):
    rows = [f'"1,{100 + n}",01/02/2020,1,1.5\n' for n in range(90)]
    rows[rng.randrange(90)] = '"1,5",13/02/2020,0.5,1.125\n'
    path = write("in.csv", "a,b,c,d\n" + "".join(rows))
    casts = CastTypes({"a": float, "b": "date", "d": "decimal"})
    assert assert_same_in_parts(CSVSource(path) | casts, counts(rng)) > 1
    assert assert_same_in_parts(CSVSource(path, infer_types=True), counts(rng)) > 1


def test_json_arrays_and_records(rng, write):
    rows, indent = nested_records(rng, 50), rng.choice([None, 1])
    pages = [{"page": at, "rows": rows[at::3], "after": -at} for at in range(3)]
    for document, options in (
        (rows, {}),
        ({"meta": {"day": 1}, "rows": rows}, {}),
        ({"rows": rows, "day": 1}, {"records": "rows", "parents": {"day": "day"}}),
        ({"pages": pages}, {"records": "pages.rows", "parents": {"page": "pages.page"}}),
        ({"by": {f"k{row['id']}": row for row in rows}}, {"records": "by.*", "key_column": "key"}),
    ):
        path = write("in.json", json.dumps(document, indent=indent))
        assert_same_in_parts(JSONSource(path, **options, **NUMBERED), counts(rng)[:2])


def test_xml_with_parents_and_namespaces(rng, write):
    def group(number):
        prefix = rng.choice("ab")
        rows = "".join(
            f'<row><{prefix}:v>{n}</{prefix}:v><w xmlns="urn:{rng.choice("vw")}">1</w></row>\n'
            for n in range(rng.randrange(25))
        )
        declared = f'xmlns:{prefix}="urn:{rng.choice("xy")}"'
        return f"<group {declared}><name>g{number}</name>{rows}<sum>{number}</sum></group>"

    path = write("in.xml", f"<all>{''.join(map(group, range(6)))}</all>")
    parents = {"name": "group/name", "sum": "group/sum"}
    for options in ({}, {"parents": parents}, {"namespaces": "strip"}):
        assert_same_in_parts(XMLSource(path, "row", **options, **NUMBERED), counts(rng)[:2])


def rows_of(tag, count):
    return f"<{tag}><a>1</a><b>{'x' * 300}</b></{tag}>\n" * count


@pytest.mark.parametrize("files", [1, 4, 600])
@pytest.mark.parametrize("place", ["middle", "end"])
def test_a_late_element_overturns_the_detected_rows(files, place, write, tmp_path):
    each = 8000 // files
    for number in range(files):
        body = rows_of("row", each)
        if number == (files - 1 if place == "end" else files // 2):
            body += rows_of("other", 4000) + rows_of("row", each * (place == "middle"))
        write(f"in/{number:03}.xml", f"<all>{body}</all>")
    source = XMLSource(tmp_path / "in")
    with pytest.raises(TamisError, match="which element"):
        source.count()
    assert_same_in_parts(source, [4])


def test_every_table(rng, write):
    rows = nested_records(rng, 30)
    document = {"day": 1, "orders": rows, "more": {"others": rows[:9]}, "last": "x"}
    for source in (
        XMLSource(write("in.xml", write_nested_xml(rows))),
        XMLSource(write("in.xml", write_nested_xml(rows)), "row"),
        XMLSource([write(f"{at}.xml", write_nested_xml(rows[at::3])) for at in range(3)]),
        JSONSource(write("in.json", json.dumps(document, indent=rng.choice([None, 1])))),
        JSONSource(write("in.jsonl", "\n".join(map(json.dumps, rows)))),
    ):
        for table in source.tables().values():
            assert_same_in_parts(table, [rng.choice([2, 3, 7, 40])])


@pytest.mark.parametrize("folder", ["camt", "crystal", "csv", "json", "xml"])
def test_real_exports(folder, exports):
    for path in sorted((exports / folder).iterdir()):
        if path.suffix != ".xsd":
            assert_same_in_parts(scan(path), [3], rejecting=True)


def bytes_read():
    with open("/proc/self/io") as counters:
        return int(counters.readline().split()[1])


@pytest.fixture(scope="module")
def pool():
    # A process is charged with what its children have read once it has waited for them.
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(abs, range(9)))
        yield pool


LARGE = {
    "csv": lambda rows: "a,b\n" + f'1,"{"x" * 300}\n"\n' * rows,
    "json": lambda rows: json.dumps({"rows": [{"a": 1, "b": "x" * 300}] * rows}),
    "xml": lambda rows: f"<all><title>t</title>{rows_of('row', rows)}</all>",
}


@pytest.mark.skipif(not os.path.exists("/proc/self/io"), reason="it counts Linux's reads")
@pytest.mark.parametrize("suffix", LARGE)
@pytest.mark.parametrize("files", [1, 3, 400])
@pytest.mark.parametrize("rejects", [False, True])
def test_no_process_reads_all_of_the_input(suffix, files, rejects, pool, write, tmp_path):
    rows, text = 48_000, LARGE[suffix](48_000 // files)
    for number in range(files):
        write(f"in/{number:03}.{suffix}", text)
    # Small files that are too new for their times to show a change are read when they are listed.
    time.sleep(0.1)
    source = scan(tmp_path / "in", **({"records": "rows"} if suffix == "json" else {}))
    before = bytes_read()
    parts = source.split(8, map=pool.map, rejects=rejects)
    by_driver = bytes_read() - before
    count = parts[3].count(rejects=Kept() if rejects else None)
    by_part = bytes_read() - before - by_driver
    assert len(parts) == 8
    assert 0 < count < rows / 4
    assert by_driver < files * len(text) / 4
    assert by_part < files * len(text) / 2


@pytest.mark.skipif(not os.path.exists("/proc/self/io"), reason="it counts Linux's reads")
def test_the_driver_does_not_read_a_document_to_cut_one_of_its_tables(pool, write):
    path = write("in.xml", LARGE["xml"](48_000))
    before = bytes_read()
    assert len(XMLSource(path).tables()["all_row"].split(4, map=pool.map)) > 2
    assert bytes_read() - before < path.stat().st_size / 2


def test_a_manager_has_its_workers_survey_a_large_input(write, tmp_path, monkeypatch):
    def note(entries):
        with open(tmp_path / "seen", "a") as seen:
            seen.write("." * len(entries))
        return entries

    def not_here(*_):
        raise AssertionError("the driver has surveyed a share")

    source = JSONSource(write("in.jsonl", '{"a": 1}\n' * 999 + '{"b": 2}\n'))
    pipe = Pipe(source, JSONSink(tmp_path / "out.jsonl"), pre_validation_hooks=[note])
    monkeypatch.setattr("tamis.etl.sharding._LARGE_BYTES", 9000)
    monkeypatch.setattr("tamis.splitting.cutting.running", not_here)
    manager = PipeManager.parallelize_pipe(pipe, workers=2)
    manager.run()
    assert len(manager.worker_reports) == 2
    assert JSONSource(tmp_path / "out.jsonl").collect() == source.collect()
    assert (tmp_path / "seen").read_text() == "." * 1000
