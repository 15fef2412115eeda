"""A survey looks only at the columns that a pipeline reads, and `schema=` can spare it."""

import json

import pyarrow as pa
import pytest
from tamis import (
    CastError,
    CastTypes,
    DropFields,
    Explode,
    Flatten,
    JSONSource,
    SelectFields,
    XMLSource,
)


@pytest.fixture(autouse=True)
def small_morsels(tuning):
    tuning(block_size=500, run_size=2000)


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def test_the_keys_of_a_column_that_is_not_read_are_not_counted():
    records = [{"n": n, "by_id": {f"id{n}": 1}} for n in range(70_000)]
    data = json_lines(records)
    table = (JSONSource(data) | SelectFields("n")).to_batches().read_all()
    assert table["n"].to_pylist() == list(range(70_000))


def test_a_survey_of_some_columns_does_not_stand_for_the_others(tmp_path):
    records = [{"a": 1, "b": 1, "c": {"x": 1}}] * 1000 + [{"a": 1.5, "b": 2.5, "c": {"y": 1}}]
    path = tmp_path / "late.jsonl"
    path.write_bytes(json_lines(records))
    expected = pa.Table.from_pylist(records)
    source = JSONSource(path)
    for names in (["a"], ["b"], ["a", "c"], ["a", "b", "c"]):
        assert (source | SelectFields(names)).to_batches().read_all() == expected.select(names)


DECLARED = {
    "json": lambda late, **options: JSONSource(
        json_lines([{"n": n} for n in range(1000)] + [{"n": late, "other": 1}]), **options
    ),
    "xml": lambda late, **options: XMLSource(
        "<d>{}<r><n>{}</n><other/></r></d>".format(
            "".join(f"<r><n>{n}</n></r>" for n in range(1000)), late
        ).encode(),
        "r",
        **options,
    ),
}


@pytest.mark.parametrize("source", DECLARED.values(), ids=DECLARED)
def test_a_declared_schema_holds_whatever_comes_late(source):
    table = source("1000", schema={"n": int}).to_batches().read_all()
    assert table == pa.table({"n": range(1001)})
    with pytest.raises(CastError, match="many"):
        source("many", schema={"n": int}).to_batches().read_all()


def late_json(early, late, **options):
    return JSONSource(json_lines([early] * 500 + [late]), **options)


def late_xml(early, late, **options):
    return XMLSource(f"<d>{early * 500}{late}</d>".encode(), "r", **options)


TERMINALS = {
    "table": lambda rows: rows.to_arrow().to_pylist(),
    "batches": lambda rows: rows.to_batches().read_all().to_pylist(),
}
P, PQ = {"i": 1, "b": {"p": 1}}, {"i": 2, "b": {"p": 1, "q": 5}}
LATE_MEMBERS = {
    "of an empty object": lambda: late_json({"i": 1, "b": {}}, {"i": 2, "b": {"q": 5}}) | Flatten(),
    "beside a dropped one": lambda: late_json(P, PQ) | Flatten() | DropFields(["b.p"]),
    "of a dropped null": lambda: (
        late_json({"i": 1, "b": None}, {"i": 2, "b": {"q": 5}})
        | Flatten()
        | DropFields(["b"], missing="ignore")
    ),
    "that may be missing": lambda: (
        late_json(P, PQ) | Flatten() | SelectFields(["i", "b.q"], missing="ignore")
    ),
    "that is declared": lambda: late_json(P, PQ, schema={"i": int, "b.q": int}),
    "that is an attribute": lambda: late_xml(
        "<r><i>1</i><b>x</b></r>", '<r><i>2</i><b q="5">x</b></r>', schema={"i": int, "b.q": int}
    ),
}


@pytest.mark.parametrize("terminal", TERMINALS.values(), ids=TERMINALS)
@pytest.mark.parametrize("rows", LATE_MEMBERS.values(), ids=LATE_MEMBERS)
def test_a_late_member_of_a_column_that_gave_nothing_so_far(rows, terminal):
    assert terminal(rows()) == [{"i": 1, "b.q": None}] * 500 + [{"i": 2, "b.q": 5}]


@pytest.mark.parametrize("terminal", TERMINALS.values(), ids=TERMINALS)
def test_a_late_list_is_exploded_though_its_items_are_not_read(terminal):
    source = late_json({"i": 1, "b": None}, {"i": 2, "b": [7, 8, 9]})
    assert terminal(source | Explode("b") | SelectFields("i"))[-4:] == [{"i": 1}] + [{"i": 2}] * 3


@pytest.mark.parametrize("terminal", TERMINALS.values(), ids=TERMINALS)
@pytest.mark.parametrize(
    ("source", "early", "late"),
    [
        (lambda: late_json({"a": 1}, {"a": 2.5}, schema={"a": float}), 1.0, 2.5),
        (lambda: late_json({"a": "x"}, {"a": 7}, schema={"a": str}), "x", "7"),
        (lambda: late_json({"a": None}, {"a": [7]}, schema={"a": str}), None, "[7]"),
        (lambda: late_xml("<r><a>3</a></r>", "<r><b/><a>4</a></r>", schema={"a": int}), 3, 4),
    ],
)
def test_declared_values_that_a_late_record_leaves_as_they_were(source, early, late, terminal):
    assert terminal(source()) == [{"a": early}] * 500 + [{"a": late}]


def test_batches_fail_where_a_late_record_changes_those_already_given():
    def source(**options):
        return late_xml("<r><a>x</a></r>", "<r><a>y</a><a>z</a></r>", **options)

    with pytest.raises(CastError, match='"a" repeats') as caught:
        list(source(schema={"a": str}))
    assert [remedy.option for remedy in caught.value.remedies] == ["schema"]
    lists = [{"a": ["x"]}] * 500 + [{"a": ["y", "z"]}]
    assert list(source()) == list(source(schema={"a": pa.list_(pa.string())})) == lists


@pytest.mark.parametrize("terminal", [*TERMINALS.values(), lambda rows: rows.count()])
def test_a_late_value_fails_its_cast_though_its_column_is_dropped(terminal):
    source = late_json({"i": 1, "b": True}, {"i": 2, "b": "perhaps"})
    with pytest.raises(CastError, match="perhaps"):
        terminal(source | CastTypes({"b": bool}) | SelectFields("i"))


def test_the_head_of_a_declared_schema_is_that_of_the_table():
    def source():
        return late_xml("<r><a>x</a></r>", "<r><a>y</a><a>z</a></r>", schema={"a": str})

    assert source().head(1) == source().to_arrow().slice(0, 1)
