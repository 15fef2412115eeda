"""JSON as APIs and tools leave it: several pages, failed downloads, and real exports."""

import json
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import tamis.frame as pd
from tamis import JSONSink, JSONSource, ParseError, PlanError

EXPORTS = Path(__file__).resolve().parents[2] / "shared/exports/json"
needs_exports = pytest.mark.skipif(not EXPORTS.is_dir(), reason=f"{EXPORTS} is absent")


def page(*values, **others):
    return json.dumps({"status": "ok", "items": [{"v": v} for v in values], **others})


@pytest.fixture
def files(write):
    return lambda *texts: [write(f"{number}.json", text) for number, text in enumerate(texts)]


def with_rejects(source, tmp_path):
    rows = source.collect(rejects=JSONSink(tmp_path / "bad.jsonl"), threads=2)
    lines = (tmp_path / "bad.jsonl").read_text().splitlines()
    return rows, [Path(json.loads(line)["source"]).name for line in lines]


@pytest.mark.parametrize("without", ["", "[]", "{}", page(), '{"items": null}', '{"status": "x"}'])
@pytest.mark.parametrize("first", [True, False])
def test_a_file_without_rows_is_no_error_among_others(without, first, files, every_tuning):
    texts = [without, page(1, 2)] if first else [page(1, 2), without]
    assert JSONSource(files(*texts), records="items").collect(threads=2) == [{"v": 1}, {"v": 2}]


def test_a_path_that_no_file_has_is_an_error(files):
    with pytest.raises(ParseError, match='pass records="items"'):
        JSONSource(files("", page(1), page(2)), records="itmes").collect()


def test_files_of_any_layout_and_columns_make_one_table(files, every_tuning):
    paths = files("", '[{"a": 1}]', "[]", '{"b": 2}\n{"a": 3}\n', '{\n"c": 4\n}')
    assert JSONSource(paths).to_arrow(threads=2).to_pydict() == {
        "a": [1, None, 3, None],
        "b": [None, 2, None, None],
        "c": [None, None, None, 4],
    }


def test_each_file_has_parents_of_its_own_or_none(files, every_tuning):
    metas = [None, {"n": 1, "next": 'é"'}, None, *({"n": n, "next": None} for n in range(40))]
    paths = files(*(page(n, n, **({"meta": m} if m else {})) for n, m in enumerate(metas)))
    source = JSONSource(paths, records="items", parents={"meta": "meta", "next": "meta.next"})
    assert source.to_arrow(threads=2).to_pylist() == [
        {"meta": meta, "next": meta and meta["next"], "v": n}
        for n, meta in enumerate(metas)
        for _ in range(2)
    ]


def test_a_parent_that_no_file_has_is_an_error(files):
    paths = files(page(), page(1, meta={"n": 1}), page(2))
    with pytest.raises(PlanError, match=r'finds nothing at "meta\.m"'):
        JSONSource(paths, records="items", parents={"n": "meta.n", "m": "meta.m"}).collect()


def test_keyed_records_of_many_files(files, every_tuning):
    paths = files(*(json.dumps({f"k{n}": {"v": n}}) for n in range(50)))
    rows = JSONSource(paths, records="*", key_column="k").collect(threads=2)
    assert rows == [{"k": f"k{n}", "v": n} for n in range(50)]


WEB_PAGE = "<html>\n<style>p\n{ color: red }\n</style>\n404\n</html>\n"


@pytest.mark.parametrize("bad", [WEB_PAGE, page(7, 8)[:-5], '{"error": {"code": 429}}'])
def test_a_failed_download_is_one_reject(bad, files, tmp_path):
    source = JSONSource(files(page(1), bad, page(), '{"status": "ok"}', page(2)), records="items")
    assert with_rejects(source, tmp_path) == ([{"v": 1}, {"v": 2}], ["1.json"])


@pytest.mark.parametrize("bad", [WEB_PAGE, "Not Found\n", "id,v\n1,2\n"])
def test_a_file_of_another_kind_is_one_reject(bad, files, tmp_path):
    source = JSONSource(files('{"v": 1}\n', bad, '[{"v": 2}]'))
    assert with_rejects(source, tmp_path) == ([{"v": 1}, {"v": 2}], ["1.json"])


def test_a_broken_first_line_leaves_the_others(files, tmp_path):
    source = JSONSource(files('{"v": 1}\n', ': 0}\n{"v": 2}\n'))
    assert with_rejects(source, tmp_path) == ([{"v": 1}, {"v": 2}], ["1.json"])


def test_rejects_do_not_hide_that_records_is_needed(files, tmp_path):
    with pytest.raises(ParseError, match='records="items"'):
        with_rejects(JSONSource(files(page(1), page(2))), tmp_path)


def load(name):
    return json.loads((EXPORTS / name).read_text(encoding="utf-8"))


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(one) for key, one in value.items() if one is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def written(source, tmp_path):
    """Its rows by way of the writer, which gives values whose types clash as they were."""
    source.to_json(tmp_path / "out.json")
    return without_nulls(json.loads((tmp_path / "out.json").read_text(encoding="utf-8")))


def advised(read):
    with pytest.raises(ParseError) as caught:
        read().collect()
    return re.findall(r'records="(.*?)"', caught.value.hint)


@needs_exports
def test_crossref_s_pages_make_one_table(tmp_path):
    pages = EXPORTS / "crossref/*.json"
    records = advised(lambda: JSONSource(pages))[0]
    parents = {"total": "message.total-results", "cursor": "message.next-cursor"}
    messages = [load(f"crossref/page{number}.json")["message"] for number in range(5)]
    assert written(JSONSource(pages, records, parents=parents), tmp_path) == without_nulls(
        [
            {"total": message["total-results"], "cursor": message["next-cursor"], **item}
            for message in messages
            for item in message["items"]
        ]
    )


@needs_exports
def test_mime_db_has_a_row_for_each_type():
    path = EXPORTS / "mime-db.json"
    rows = JSONSource(path, advised(lambda: JSONSource(path))[0], key_column="type").collect()
    expected = [{"type": key, **value} for key, value in load("mime-db.json").items()]
    assert without_nulls(rows) == expected


@needs_exports
@pytest.mark.parametrize(
    "read", [JSONSource, partial(pd.read_json, dtype=False)], ids=["source", "frame"]
)
def test_a_catalog_s_hint_names_its_events(read):
    path = EXPORTS / "citm-catalog.json"
    assert advised(lambda: read(path)) == ["performances", "events.*", "."]
    rows = read(path, records="events.*", key_column="key").to_arrow().to_pylist()
    assert rows == [{"key": key, **event} for key, event in load(path)["events"].items()]


@needs_exports
def test_a_profiler_s_lines(tmp_path):
    path = EXPORTS / "mongo-profiler.jsonl"
    expected = list(map(json.loads, path.read_text(encoding="utf-8").splitlines()))
    assert written(JSONSource(path), tmp_path) == without_nulls(expected)


def test_the_command_line_spells_the_options_as_flags(write):
    path = write("in.json", json.dumps({"n": 1, "users": {"u1": {"v": [{}]}, "u2": {"v": []}}}))

    def convert(*flags):
        command = [sys.executable, "-m", "tamis", "convert", path, "-", "--to", "jsonl", *flags]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert "--records 'users.*'" in convert().stderr
    done = convert("--records", "users.*", "--key-column", "id", "--parents", "n=n")
    assert list(map(json.loads, done.stdout.splitlines())) == [
        {"id": "u1", "n": 1, "v": [{}]},
        {"id": "u2", "n": 1, "v": []},
    ]
