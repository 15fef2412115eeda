"""Related tables keep their names and types from night to night, while the input's shape varies."""

import hashlib

import pytest
from each_database import MYSQL, SERVERS, SQL, only
from orders import load, rebuilt, refused, tables_of
from tamis import XMLSource

LONG = "a_name_that_goes_on_" * 3 + "and_on"


def xml(*rows):
    text = "".join(f"<t>{row}</t>" for row in rows)
    return XMLSource(f"<all>{text}</all>".encode(), row_tag="t").tables()


def data_of(db, table="t"):
    """The rows without their keys and nulls, in the order of their ids."""
    rows = sorted(db.dicts(table), key=lambda row: row["_id"])
    keys = ("_id", "_parent_id", "_index")
    return [{k: v for k, v in row.items() if k not in keys and v is not None} for row in rows]


def mark(name):
    return hashlib.sha256(name.encode()).hexdigest()[:8]


def shortened(db, name):
    return f"{name[:26]}_{mark(name)}_{name[-26:]}" if db.kind in SERVERS else name


def test_long_names_are_shortened_alike_every_night(db):
    one, other = f"{LONG}1{LONG}", f"{LONG}2{LONG}"
    load(db, [{"n": 1, one: "a", other: "b", f"{one}s": ["c"], f"{other}s": ["d"]}], key=one)
    load(db, [{f"{other}s": ["e"], other: "f", one: "a", "n": 2}], "upsert", key=one)
    load(db, [{other: "g", one: "h", f"{one}s": ["i"]}], "append")
    first, second = shortened(db, one), shortened(db, other)
    assert data_of(db) == [{"n": 2, first: "a", second: "f"}, {first: "h", second: "g"}]
    assert data_of(db, shortened(db, f"t_{one}s")) == [{"value": "i"}]
    assert data_of(db, shortened(db, f"t_{other}s")) == [{"value": "e"}]


@only(*SERVERS)
def test_a_long_root_is_shortened_too(db):
    for mode in ("fail", "append", "replace", "append"):
        source = XMLSource(f"<all><{LONG}><a>1</a><a>2</a></{LONG}></all>".encode(), row_tag=LONG)
        source.tables().write(db.sink(mode, table=None))
    assert db.tables() == sorted([shortened(db, LONG), shortened(db, f"{LONG}_a")])
    assert db.rows("_parent_id", shortened(db, f"{LONG}_a")) == [(1,), (1,), (2,), (2,)]


def test_columns_that_differ_in_case_stay_apart(db):
    load(db, [{"name": "a", "Name": "b"}])
    load(db, [{"name": "d"}], "append")
    load(db, [{"Name": "e", "NAME": "f"}], "append", new_columns="add")
    load(db, [{"NAME": "g"}], "append")
    name, upper = (
        each if db.kind == "postgres" else f"{each}_{mark(each)}" for each in ("name", "NAME")
    )
    assert data_of(db) == [
        {name: "a", "Name": "b"},
        {name: "d"},
        {"Name": "e", upper: "f"},
        {upper: "g"},
    ]


@only("sqlite")
def test_a_column_in_another_case_is_a_new_one(db):
    load(db, [{"Name": "a"}])
    refused(db, tables_of({"name": "b"}), db.sink("append"), "no column named 'name'")


def test_any_key_of_an_object_gets_a_column(db):
    names = [
        "",
        " ",
        "end ",
        "xmin",
        "DB_ROW_ID",
        "😀",
        "😁",
        "É",
        "é",
        "e",
        "я" * 40,
        "a\"b`c'%s?",
    ]
    record = {name: str(at) for at, name in enumerate(names)}
    for mode in ("fail", "append"):
        load(db, [{**record, "😀 list ": ["x"], "語" * 60: ["y"]}], mode)
    first, second = data_of(db)
    assert first == second
    assert sorted(first.values()) == sorted(record.values())
    assert [len(db.rows(table=name)) for name in db.tables()] == [2, 2, 2]
    if db.kind in ("sqlite", *MYSQL):
        assert "я" * 40 in first


@pytest.mark.parametrize("plain_first", [True, False])
@only("sqlite")
def test_text_keeps_its_column_when_attributes_come_and_go(db, plain_first):
    plain = "<id>1</id><sum>5</sum><tag>a</tag><tag>b</tag>"
    marked = '<id k="x">2</id><sum in="EUR">6</sum><tag k="y">c</tag><tag>d</tag>'
    nights = [plain, marked] if plain_first else [marked, plain]
    options = {"key": "id", "new_columns": "add"}
    for row in nights * 2:
        xml(row).write(db.sink("upsert", **options))
    text, item = ("", "value") if plain_first else (".#text", "#text")
    assert sorted(db.columns()) == sorted(["_id", f"id{text}", "id.k", f"sum{text}", "sum.in"])
    assert db.rows(db.quote(f"sum{text}")) == [("5",), ("6",)]
    assert db.rows(db.quote(item), "t_tag") == [("a",), ("b",), ("c",), ("d",)]


@pytest.mark.parametrize("tag", ["line", LONG])
def test_an_element_stays_a_table_on_a_night_when_it_does_not_repeat(db, tag):
    line = f"<{tag}><item>{{}}</item></{tag}>"
    xml(f"<n>1</n>{line.format('a')}{line.format('b')}").write(db.sink())
    xml(f"<n>2</n>{line.format('c')}").write(db.sink("append"))
    assert list(db.columns()) == ["_id", "n"]
    child = next(name for name in db.tables() if name != "t")
    assert db.rows("_parent_id, item", child) == [(1, "a"), (1, "b"), (2, "c")]
    xml(f"<n>3</n>{line.format('d')}").write(db.sink("replace"))
    assert db.tables() == ["t"]


@only("sqlite", "postgres")
@pytest.mark.parametrize(
    ("around", "element"),
    [
        ("{}", "<tag>a</tag>"),
        ("{}", "<line><item>a</item></line>"),
        ("<all_of>{}</all_of>", "<line><item>a</item></line>"),
        (f"<{LONG}>{{}}</{LONG}>", "<line><item>a</item></line>"),
        ("{}", "<line><tax>1</tax><tax>2</tax></line>"),
    ],
)
def test_an_element_that_was_flattened_cannot_become_a_table(db, around, element):
    xml(f"<n>1</n>{around.format(element)}").write(db.sink())
    tonight = xml(f"<n>2</n>{around.format(element * 2)}")
    error = refused(db, tonight, db.sink("append", new_columns="add"), "earlier loads")
    assert "lists=" in error.hint
    assert "xsd=" in error.hint
    tonight.write(db.sink("replace"))


@only(*SQL)
def test_a_table_of_too_many_columns_advises_a_map(db):
    wide = tables_of({"prices": {f"item {n}": n for n in range(2000)}})
    assert "maps=" in refused(db, wide, db.sink(), "would have 2,001 columns").hint


def test_a_column_of_nulls_takes_the_type_of_its_first_values(db):
    nights = [
        {"n": 1, "count": None, "tags": [], "address": None, "notes": None},
        {"n": 2, "count": 7, "tags": [1.5], "notes": ["a"], "unseen": None},
        {"n": 3, "count": None, "tags": [], "notes": None},
    ]
    for record in nights:
        load(db, [record], "append")
    assert rebuilt(db) == [{"n": 1}, {"n": 2, "count": 7, "tags": [1.5], "notes": ["a"]}, {"n": 3}]
    assert "int" in db.columns()["count"]


@only("sqlite")
def test_a_column_of_text_with_values_keeps_its_type(db):
    load(db, [{"code": "007"}])
    load(db, [{"code": 8}], "append")
    assert rebuilt(db) == [{"code": "007"}, {"code": "8"}]
