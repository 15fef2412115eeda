"""JSONSource: wildcards in records=, key_column=, parents=, and the hints that name them."""

import json
import random
import re

import pytest
from tamis import (
    FilterRows,
    JSONSink,
    JSONSource,
    ParseError,
    PlanError,
    SelectFields,
    col,
)

KEYS = ["", "a.b", 'q"},"x":{', "é😀", "\\", "line\nbreak", "*"]
PEOPLE = {
    f"{KEYS[n % len(KEYS)]}{n}": {"n": n, "at": {"n": -n, "near": {"n": 0}}, "tags": KEYS[: n % 3]}
    for n in range(30)
}
#: Long enough to take a document past the size that is looked at in one piece.
FILLER = "x" * 70_000


def source(document, indent=None, **options):
    return JSONSource(json.dumps(document, indent=indent).encode(), **options)


def read(document, indent=None, **options):
    table = source(document, indent, **options).to_arrow(threads=2)
    table.validate(full=True)
    return table.to_pylist()


@pytest.fixture(params=[{}, {"filler": FILLER}], ids=["small", "large"])
def filler(request, every_tuning):
    return request.param


@pytest.mark.parametrize("indent", [None, 1])
def test_an_object_s_values_are_rows(indent, every_tuning):
    assert read(PEOPLE, indent, records="*") == list(PEOPLE.values())
    document = {"before": {"k": {"n": 0}}, "people": PEOPLE, "after": {"k": {"n": 0}}}
    rows = read(document, indent, records="people.*", key_column="id")
    assert rows == [{"id": key, **person} for key, person in PEOPLE.items()]
    assert list(rows[0]) == ["id", "n", "at", "tags"]


@pytest.mark.parametrize("values", [[1, 22, None], ["a", '"', ""], [[1], [], [2, 3]]])
def test_plain_values_are_in_one_column(values, every_tuning):
    document = dict(zip("abc", values, strict=True))
    expected = [{"k": key, "value": value} for key, value in document.items()]
    assert read(document, records="*", key_column="k") == expected


def test_stages_see_the_key(every_tuning):
    people = source(PEOPLE, records="*", key_column="id")
    assert (people | FilterRows(col("id") == "é😀3") | SelectFields("n")).collect() == [{"n": 3}]


def test_keys_that_never_repeat_stay_on_the_fast_path_and_on_every_thread(tuning):
    tuning(run_size=50_000)
    inner = {"a": {"n": 1}, "b": {"n": 2}}
    document = {"all": {"events": {f"id{n}": {"n": n, "in": inner} for n in range(30_000)}}}
    events = source(document, records="all.events.*", key_column="id")
    assert events.to_arrow(threads=2)["id"].to_pylist() == list(document["all"]["events"])
    report = events.explain(analyze=True, threads=2)
    assert float(re.search(r"fast path: ([\d.]+)%", report)[1]) > 95
    assert "reparsed: 0 bytes" in report


@pytest.mark.parametrize("size", [1, 3])
def test_records_in_many_small_groups_are_read_on_every_thread(size, tuning):
    tuning(run_size=5_000)
    orders = [{"id": n, "lines": [{"id": k} for k in range(size)]} for n in range(3_000)]
    lines = source({"orders": orders}, records="orders.lines", parents={"order": "orders.id"})
    assert "reparsed: 0 bytes" in lines.explain(analyze=True, threads=2)


SHOPS = {
    "count": 2,
    "north": {"boss": "Ann", "sales": [{"v": 1}, {"v": 2}]},
    "empty": {"sales": []},
    "south": {"sales": [{"v": 3}], "boss": "Bob"},
}


@pytest.mark.parametrize(
    ("document", "records", "values"),
    [
        (SHOPS, "*.sales", [1, 2, 3]),
        (SHOPS, "$.*.sales[*]", [1, 2, 3]),
        (SHOPS, "north/sales", [1, 2]),
        (SHOPS, ".north.sales[]", [1, 2]),
        (SHOPS, "*.sales[1]", [2]),
        ([{"d": [{"v": 1}]}, {}, {"d": {"v": 2}}], "d", [1, 2]),
        ([{"d": [{"v": 1}]}, {"d": None}, {"d": [{"v": 2}]}], "*.d", [1, 2]),
        ([{"page": 1}, [{"v": 1}, {"v": 2}], [{"v": 3}]], "[1]", [1, 2]),
        ({"a": [{"v": 1}], "b": {"x": {"v": 2}}}, "*.*", [1, 2]),
        ({"a.b": {"c/d": [{"v": 1}]}, "a": {}}, "a.b.c/d", [1]),
        ({"a[]": [{"v": 1}], "a.": [{"v": 2}]}, "a[]", [1]),
        ([{"2024": [{"v": 1}]}], "2024", [1]),
    ],
)
def test_paths(document, records, values, every_tuning):
    assert read(document, records=records) == [{"v": value} for value in values]


def test_the_key_of_a_wildcard_in_the_middle(filler):
    rows = read(
        filler | SHOPS,
        records="*.sales",
        key_column="shop",
        parents={"boss": "*.boss", "n": "count"},
    )
    assert rows == [
        {"shop": "north", "boss": "Ann", "n": 2, "v": 1},
        {"shop": "north", "boss": "Ann", "n": 2, "v": 2},
        {"shop": "south", "boss": "Bob", "n": 2, "v": 3},
    ]


def test_the_keys_of_two_wildcards(filler):
    years = {"2023": {"jan": 1, "feb": 2}, "2024": {"jan": 3}, "later": [4]}
    rows = read(filler | {"y": years}, records="y.*.*", key_column="key", parents={"year": "y.*"})
    assert [tuple(row.values()) for row in rows] == [
        ("jan", "2023", 1),
        ("feb", "2023", 2),
        ("jan", "2024", 3),
        ("later", "later", 4),
    ]


@pytest.mark.parametrize("indent", [None, 1])
def test_parents_before_and_after_their_rows(indent, filler):
    rng = random.Random(3)
    orders = []
    for n in range(25):
        members = [
            ("id", n),
            ("lines", [{"sku": k, "id2": "]}"} for k in range(rng.randrange(4))]),
            ("buyer", {"name": KEYS[n % len(KEYS)], "vip": n % 2 == 0}),
            ("tags", KEYS[: n % 3]),
        ]
        orders.append(dict(rng.sample(members, len(members) - (n % 5 == 0))))
    document = {"data": {"orders": orders}, **filler, "id": 0.5}
    parents = {
        "top": "id",
        "order": "data.orders.id",
        "name": "orders/buyer/name",
        "buyer": "orders.buyer",
        "tags": "data.orders.tags",
    }
    expected = [
        {
            "top": 0.5,
            "order": order.get("id"),
            "name": order.get("buyer", {}).get("name"),
            "buyer": order.get("buyer"),
            "tags": order.get("tags"),
            **line,
        }
        for order in orders
        for line in order.get("lines", [])
    ]
    assert read(document, indent, records="data.orders.lines", parents=parents) == expected


def test_each_line_has_parents_of_its_own(filler):
    pages = [{"items": [{"v": n}] * n, "page": [1, 'é"', None, [2]][n]} for n in range(4)]
    text = "\n".join(map(json.dumps, [*pages, filler])).encode()
    rows = JSONSource(text, records="items", parents={"page": "page"}).collect(threads=2)
    assert [json.loads(row["page"] or "null") for row in rows] == [
        page["page"] for page in pages for _ in page["items"]
    ]


def test_a_large_parent_value_reaches_every_row():
    document = {"rows": list(range(300)), "meta": {"notes": ["x" * 1000] * 100}}
    rows = read(document, records="rows", parents={"meta": "meta"})
    assert rows == [{"meta": document["meta"], "value": n} for n in range(300)]


def test_a_model_sees_the_added_columns():
    pydantic = pytest.importorskip("pydantic")
    from tamis import Validate

    class Person(pydantic.BaseModel):
        id: str
        n: int

    rows = (source({"a": {"n": 1}}, records="*", key_column="id") | Validate(Person)).collect()
    assert rows == [{"id": "a", "n": 1}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"records": "d.*", "key_column": "v"}, 'already has a column named "v"'),
        ({"records": "d.*", "parents": {"v": "n"}}, 'already has a column named "v"'),
        ({"records": "list", "parents": {"value": "n"}}, 'already has a column named "value"'),
        ({"records": "d.*", "key_column": "k", "parents": {"k": "n"}}, "both add"),
        ({"records": "d", "key_column": "k"}, r'records="d\.\*"'),
        ({"key_column": "k"}, r'records="\*"'),
        ({"records": "list.*", "key_column": "k"}, "have no keys"),
        ({"parents": {"k": "n"}}, "needs records="),
        ({"records": "d.*", "parents": {"k": "m"}}, 'finds nothing at "m"'),
        ({"records": "d.*", "parents": {"k": "d.a.v"}}, "outside the records"),
        ({"records": "d.*", "parents": {"k": "d"}}, "holds the records"),
    ],
)
def test_options_that_do_not_fit(options, message, filler):
    with pytest.raises(PlanError, match=message):
        read({"d": {"a": {"v": 1}}, "list": [1], "n": 1, **filler}, **options)


def test_a_parent_with_several_values():
    document = {"tags": [{"name": "a"}, {"name": "b"}], "rows": [1]}
    with pytest.raises(ParseError, match="several values"):
        read(document, records="rows", parents={"tag": "tags.name"})
    assert read(document, records="rows", parents={"tag": "tags[1].name"})[0]["tag"] == "b"


def test_the_hint_gives_a_parent_s_whole_path():
    document = {"message": {"items": [1], "total": 7}}
    with pytest.raises(PlanError, match=r'as in "message\.total"'):
        read(document, records="message.items", parents={"total": "total"})


def offered(error):
    return re.findall(r'records="(.*?)"', error.hint)


@pytest.mark.parametrize(
    ("document", "records", "paths"),
    [
        ({"e": [{}], "d": {"items": [{"v": 1}] * 3}}, None, ["d.items", "e"]),
        ({f"u{n}": {"rows": [{"v": n}]} for n in range(3)}, None, ["*", "*.rows"]),
        ({f"name {chr(0x4E00 + n)}": {"v": n} for n in range(1000)}, None, ["*"]),
        ({"events": {"e1": {"v": 1}, "e2": {"v": 2}}}, "event.*", ["events.*"]),
        ({"a\tb": {"x.y": [1, 2]}}, "x", ["a\tb.x.y"]),
        ({"pages": [{"items": []}, {"items": [1]}]}, "pages.itmes", ["pages"]),
        ({"a": 1, "b": None}, "*.items", []),
        ([{"v": 1}], "data", []),
    ],
)
def test_every_records_in_a_hint_gives_rows(document, records, paths):
    with pytest.raises(ParseError) as caught:
        read(document, records=records)
    offers = [json.loads(f'"{path}"') for path in offered(caught.value)]
    assert offers == [*paths, "."]
    assert all(read(document, records=path) for path in offers)


WIDE = {f"k{n}": n for n in range(20_001)}


@pytest.mark.parametrize(
    ("document", "records"),
    [(WIDE, None), ([WIDE], None), ({"d": WIDE}, "d"), ({"d": [WIDE]}, "d"), ({"d": WIDE}, "*")],
)
def test_records_with_too_many_keys_name_the_path_of_their_values(document, records):
    with pytest.raises(ParseError, match="20,000 columns") as caught:
        read(document, records=records)
    rows = read(document, records=offered(caught.value)[0], key_column="key")
    assert {row["key"]: row["value"] for row in rows} == WIDE


@pytest.mark.parametrize(
    ("document", "records"),
    [({"d": {}}, "d.*"), ({"d": []}, "d.*"), ({"d": []}, "d.items"), ({}, "*"), ([], "items")],
)
def test_an_empty_object_or_array_has_no_rows(document, records):
    assert read(document, records=records) == []


def test_a_wildcard_needs_an_object_or_an_array():
    with pytest.raises(ParseError, match="must name an array or an object"):
        read([{"d": {"a": 1}}, {"d": "none"}], records="d.*")


def test_every_truncation_of_keyed_records_is_an_error(every_tuning):
    text = '{"d": {"a": {"v": 1}, "b" : 2, "c":"x"}, "n": 1}'
    for end in range(1, len(text)):
        with pytest.raises(ParseError):
            JSONSource(text[:end].encode(), records="d.*", key_column="k").collect()


@pytest.mark.parametrize("text", ['{"a":1,}', '{"a" 1}', "{a:1}", '{"a":1 "b":2}', '{"\\x":1}'])
def test_the_syntax_around_keys_is_checked(text, every_tuning):
    with pytest.raises(ParseError):
        JSONSource(text.encode(), records="*").collect()


def test_a_reject_holds_the_value_without_its_key(tmp_path):
    text = b'{"a": {"v": "1"},\n"b": {"v": "x"}}'
    rows = JSONSource(text, records="*", schema={"v": int}).collect(
        rejects=JSONSink(tmp_path / "bad.jsonl")
    )
    reject = json.loads((tmp_path / "bad.jsonl").read_text())
    assert (rows, reject["line"], reject["raw"]) == ([{"v": 1}], 2, '{"v": "x"}')
