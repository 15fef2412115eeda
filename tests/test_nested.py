"""Flatten, Explode, struct members, and pruning inside structs."""

import json

import pytest
from tamis import (
    CastError,
    CastTypes,
    DropFields,
    Explode,
    FilterRows,
    Flatten,
    JSONSource,
    Limit,
    PlanError,
    RenameFields,
    SelectFields,
    WithFields,
    XMLSource,
    col,
)

ROWS = [
    {
        "id": f"{n}",
        "who": {"name": f"n{n}", "at": {"city": "AB"[n % 2], "zip": f"{n}"} if n % 3 else None}
        if n % 5
        else None,
        "line": [{"sku": f"s{k}", "qty": f"{n}"} for k in range(n % 4)] or None,
    }
    for n in range(30)
]


def as_xml(tag, value):
    if isinstance(value, list):
        return "".join(as_xml(tag, item) for item in value)
    if isinstance(value, dict):
        value = "".join(as_xml(*member) for member in value.items())
    return "" if value is None else f"<{tag}>{value}</{tag}>"


def at(value, *path):
    for key in path:
        value = value and value[key]
    return value


@pytest.fixture(autouse=True, params=[{}, {"block_size": 7, "run_size": 100}], ids=["big", "tiny"])
def tuned(request, tuning):
    tuning(**request.param)


@pytest.fixture(params=["json", "xml"])
def source(request):
    if request.param == "json":
        return JSONSource("\n".join(map(json.dumps, ROWS)).encode())
    return XMLSource(as_xml("d", {"r": ROWS}).encode(), "r")


def rows_of(pipeline):
    table = pipeline.to_arrow(threads=2)
    table.validate(full=True)
    assert table.equals(pipeline.to_arrow(optimize=False))
    assert table.schema == pipeline.schema()
    assert pipeline.count() == table.num_rows
    return table.to_pylist()


@pytest.mark.parametrize("separator", [".", "__"])
def test_flatten_is_recursive_and_leaves_lists(source, separator):
    paths = [("id",), ("who", "name"), ("who", "at", "city"), ("who", "at", "zip"), ("line",)]
    expected = [[(separator.join(path), at(row, *path)) for path in paths] for row in ROWS]
    rows = rows_of(source | Flatten(separator=separator))
    assert [list(row.items()) for row in rows] == expected


def test_flatten_by_name():
    source = JSONSource(b'{"a":{"x":1},"b":{"x":2}}')
    assert rows_of(source | Flatten("b")) == [{"a": {"x": 1}, "b.x": 2}]


def test_flatten_refuses_to_overwrite_a_column():
    with pytest.raises(PlanError, match=r"a\.b"):
        (JSONSource(b'{"a":{"b":1},"a.b":2}') | Flatten()).collect()


def test_a_dotted_key_is_not_a_member():
    source = JSONSource(b'{"a":{"b":1,"c":3},"a.b":2}')
    assert rows_of(source | WithFields(m=col("a")["b"]) | DropFields("a")) == [{"a.b": 2, "m": 1}]


def test_explode(source):
    expected = [row | {"line": item} for row in ROWS for item in row["line"] or [None]]
    assert rows_of(source | Explode("line")) == expected
    assert rows_of(source | Explode("line") | Limit(5, offset=2)) == expected[2:7]
    assert len(rows_of(source | Explode("line") | SelectFields("id"))) == len(expected)


def test_explode_keeps_empty_lists_and_goes_one_level():
    source = JSONSource(b'{"l":[[1,2],[]]}\n{"l":[]}\n{"l":null}\n{"l":[null,[3]]}')
    once = source | Explode("l")
    assert [row["l"] for row in rows_of(once)] == [[1, 2], [], None, None, None, [3]]
    assert [row["l"] for row in rows_of(once | Explode("l"))] == [1, 2, None, None, None, None, 3]


def test_stages_after_explode_and_flatten(source):
    pipeline = (
        source
        | FilterRows(col("id") > 9)
        | Explode("line")
        | Flatten()
        | FilterRows(col("line.sku") == "s1")
        | CastTypes({"line.qty": int})
        | SelectFields(["line.qty", "who.name"])
    )
    assert rows_of(pipeline) == [
        {"line.qty": int(row["id"]), "who.name": at(row, "who", "name")}
        for row in ROWS[10:]
        if len(row["line"] or []) > 1
    ]


def test_members_in_expressions(source):
    where = col("who")["at"]
    kept = [row for row in ROWS if at(row, "who", "at", "city") == "A"]
    assert rows_of(source | FilterRows(where["city"] == "A")) == kept
    pipeline = source | WithFields(z=where["zip"].cast(int), none=where.is_null())
    assert rows_of(pipeline | SelectFields(["z", "none"])) == [
        {"z": n if n % 3 and n % 5 else None, "none": not (n % 3 and n % 5)} for n in range(30)
    ]


@pytest.mark.parametrize(
    "stages",
    [
        WithFields(c=col("who")["at"]["city"]),
        Flatten() | RenameFields({"who.at.city": "c"}),
        RenameFields({"who": "w"}) | WithFields(a=col("w")["at"]) | WithFields(c=col("a")["city"]),
    ],
    ids=["member", "flatten", "steps"],
)
def test_only_the_selected_member_is_read(source, stages):
    pipeline = source | stages | SelectFields("c")
    assert rows_of(pipeline) == [{"c": at(row, "who", "at", "city")} for row in ROWS]
    assert "(who.at.city)" in pipeline.explain()
    assert "Outside the scan: nothing" in pipeline.explain()


@pytest.mark.parametrize(
    ("stage", "named"),
    [
        (WithFields(x=col("who")["nmae"]), '"name"'),
        (WithFields(x=col("id")["name"]), "id"),
        (WithFields(x=col("line")["sku"]), "line"),
        (Explode("lines"), '"line"'),
        (Flatten("woh"), '"who"'),
    ],
    ids=repr,
)
def test_wrong_names_and_shapes_are_plan_errors(source, stage, named):
    with pytest.raises(PlanError, match=named):
        (source | stage).collect()


def test_a_bad_cast_of_a_member_gives_its_line():
    source = JSONSource(b'{"a":{"n":"1"}}\n' * 9 + b'{"a":{"n":"x"}}\n')
    with pytest.raises(CastError) as caught:
        (source | Flatten() | CastTypes({"a.n": int})).collect(threads=2)
    assert (caught.value.line, caught.value.column, caught.value.text) == (10, "a.n", "x")
