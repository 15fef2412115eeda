"""A name such as `a.b.c` reaches into structs, and an element stands for its own text."""

import json
import random
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest
import tamis.frame
import tamis.stream
from lxml import etree
from tamis import (
    ArrowSource,
    CastError,
    CastTypes,
    DropFields,
    Explode,
    FilterRows,
    Flatten,
    JSONSink,
    JSONSource,
    PlanError,
    RenameFields,
    SelectFields,
    WithFields,
    XMLSource,
    col,
)
from tamis.cli import main

PEOPLE = [
    {"id": 1, "who": {"name": "Ann", "at": {"city": "Lyon", "zip": "69"}, "pets": [{"n": "x"}]}},
    {"id": 2, "who": {"name": "Bo", "at": None, "pets": []}},
    {"id": 3, "who": None},
]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def xml(*records, **options):
    body = "".join(f"<r>{record}</r>" for record in records)
    return XMLSource(f"<all>{body}</all>".encode(), "r", **options)


def rows_of(pipeline):
    """The rows, which are the same with a guess, with a survey and without the optimizer."""
    rows = pipeline.to_arrow().to_pylist()
    assert pipeline.to_batches().read_all().to_pylist() == rows
    assert pipeline.to_arrow(optimize=False).to_pylist() == rows
    return rows


def column(pipeline, name):
    return [row[name] for row in rows_of(pipeline | SelectFields(name))]


def at(value, *steps):
    for step in steps:
        value = None if value is None else value.get(step)
    return value


@pytest.fixture(params=["json", "arrow"])
def people(request):
    if request.param == "json":
        return JSONSource(lines(PEOPLE))
    return ArrowSource(pa.Table.from_pylist(PEOPLE))


def test_select_and_filter(people):
    assert column(people, "who.at.city") == ["Lyon", None, None]
    assert column(people | FilterRows(col("who.name") == "Bo"), "id") == [2]
    assert column(people | FilterRows(field="who.at.zip", op=">", value=9), "id") == [1]
    assert column(people | WithFields(c=col("who")["at.city"]), "c") == ["Lyon", None, None]


def test_a_cast_changes_the_member_where_it_is(people):
    rows = rows_of(people | CastTypes({"who.at.zip": int}) | DropFields("who.pets"))
    assert [row["who"] for row in rows] == [
        {"name": "Ann", "at": {"city": "Lyon", "zip": 69}},
        {"name": "Bo", "at": None},
        None,
    ]


def test_a_struct_goes_with_its_last_member(people):
    dropped = people | DropFields(["who.at.city", "who.at.zip", "who.pets"])
    assert column(dropped, "who") == [{"name": "Ann"}, {"name": "Bo"}, None]
    assert (dropped | DropFields("who.name")).schema().names == ["id"]


def test_a_renamed_member_moves_out_unless_it_stays_in_its_struct(people):
    names = {"who.name": "name", "who.at.zip": "who.at.city", "who.at.city": "who.at.zip"}
    assert rows_of(people | DropFields("who.pets") | RenameFields(names))[0] == {
        "id": 1,
        "who": {"at": {"zip": "Lyon", "city": "69"}},
        "name": "Ann",
    }
    with pytest.raises(PlanError, match='two members of "at" would be named "zip"'):
        (people | RenameFields({"who.at.city": "who.at.zip"})).collect()


def test_a_function_renames_flattened_members(people):
    renamed = people | Flatten() | RenameFields(lambda name: name.rpartition(".")[2].upper())
    assert renamed.schema().names == ["ID", "NAME", "CITY", "ZIP", "PETS"]


def test_a_filled_member_shows_though_its_struct_was_null(people):
    filled = people | WithFields({"who.at.city": col("who.at.city").fill_null("?")})
    assert filled.schema().names == ["id", "who"]
    assert [row["who"]["at"]["city"] for row in rows_of(filled)] == ["Lyon", "?", "?"]


def test_a_member_copied_under_its_path_is_a_column(people):
    copied = people | WithFields({"who.name": col("who")["name"]}) | DropFields("who")
    assert rows_of(copied)[0] == {"id": 1, "who.name": "Ann"}


def test_flatten_and_explode_take_paths(people):
    assert rows_of(people | Flatten("who.at", "_") | Explode("who.pets"))[0] == {
        "id": 1,
        "who": {"name": "Ann", "pets": {"n": "x"}},
        "who_at_city": "Lyon",
        "who_at_zip": "69",
    }


def test_one_stage_cannot_change_a_struct_and_its_member(people):
    with pytest.raises(PlanError, match='both "who" and a member'):
        (people | CastTypes({"who": str, "who.at.zip": int})).collect()


def test_the_longest_name_wins():
    record = {"a": {"b": 1, "c.d": {"e": 2}, "c": {"d": {"e": 3, "f": 4}}}, "a.b": 5}
    picked = JSONSource(lines([record])) | SelectFields(["a.b", "a.c.d.e", "a.c.d.f"])
    assert rows_of(picked) == [{"a.b": 5, "a.c.d.e": 2, "a.c.d.f": 4}]


@pytest.mark.parametrize(
    "stages",
    [
        FilterRows(col("who.at.zip") != "0"),
        CastTypes({"who.at.zip": int}),
        DropFields("who.name") | RenameFields({"who.at.city": "city"}),
    ],
    ids=repr,
)
def test_only_the_path_is_assembled(stages):
    plan = (JSONSource(lines(PEOPLE)) | stages | SelectFields("who.at.zip")).explain()
    assert "columns: 1 of 2 (who.at.zip)" in plan
    assert "Outside the scan: nothing" in plan


def test_a_dropped_member_is_not_assembled():
    plan = (JSONSource(lines(PEOPLE)) | DropFields(["who.at.zip", "who.pets"])).explain()
    assert "who.at.city" in plan
    assert "who.at.zip" not in plan.partition("Fused scan")[2]


def test_a_quoted_number_is_refused_under_its_path():
    with pytest.raises(PlanError, match=r'col\("who.at.zip"\) > "7"'):
        (JSONSource(lines(PEOPLE)) | FilterRows(field="who.at.zip", op=">", value="7")).collect()


def test_a_path_into_values_of_several_kinds():
    source = JSONSource(lines([{"a": {"b": 1}}, {"a": "x"}]))
    with pytest.raises(PlanError, match="cast to a struct type"):
        (source | SelectFields("a.b")).collect()
    objects = CastTypes({"a": pa.struct({"b": pa.int64()})}, errors="null")
    assert column(source | objects, "a.b") == [1, None]


@pytest.mark.parametrize(
    "stage",
    [
        SelectFields("c.b", missing="ignore"),
        DropFields("c.b", missing="ignore"),
        FilterRows(col("c")["b"] == 1, missing="ignore"),
    ],
    ids=repr,
)
def test_such_a_path_is_not_taken_for_a_missing_one(stage):
    source = JSONSource(lines([{"a": {"b": 1}}, {"a": "x"}])) | RenameFields({"a": "c"})
    with pytest.raises(PlanError, match="values of several kinds"):
        (source | stage).collect()


def test_a_declared_path_reads_the_objects_among_such_values(tuning, tmp_path):
    tuning(block_size=100, run_size=300)
    data = b'{"a": {"b": {"c": 1.10}, "d": [2]}}\n' * 50 + b'{"a": [{"b": {"c": 3}}]}\n{}\n'
    source = JSONSource(data, schema={"a.b.c": Decimal, "a.d": pa.list_(pa.int64())})
    with pytest.raises(CastError) as caught:
        source.collect()
    assert caught.value.line == 51
    assert source.collect(rejects=JSONSink(tmp_path / "rejects.jsonl")) == [
        *[{"a.b.c": Decimal("1.10"), "a.d": [2]}] * 50,
        {"a.b.c": None, "a.d": None},
    ]
    in_list = lines([{"l": [{"a": {"b": 1}}, {"a": "x"}]}])
    with pytest.raises(PlanError, match="values of several kinds"):
        JSONSource(in_list, records=".", schema={"l.a.b": pa.list_(pa.int64())}).collect()


def test_a_declared_path_reads_json_within_a_string():
    assert rows_of(JSONSource(lines([{"a": '{"b": 1}'}]), schema={"a.b": int})) == [{"a.b": 1}]
    both = JSONSource(lines([{"a": "x"}]), schema={"a": str, "a.b": int})
    assert rows_of(both) == [{"a": "x", "a.b": None}]


@pytest.mark.parametrize("stage", [Explode("a"), WithFields(n=col("a").list.len())], ids=repr)
def test_lists_among_values_of_several_kinds(stage):
    data = lines([{"a": [1, 2]}, {"a": 3}])
    with pytest.raises(PlanError, match="give it a list type in schema="):
        (JSONSource(data) | stage).collect()
    lists = {"a": pa.list_(pa.int64())}
    assert column(JSONSource(data, schema=lists), "a") == [[1, 2], [3]]
    assert column(JSONSource(data) | CastTypes(lists), "a") == [[1, 2], [3]]


def test_a_path_into_a_maps_values_of_several_kinds_is_not_taken_for_a_key():
    source = JSONSource(lines([{"m": {"k": {"x": 1}, "a.b": 2}}, {}]), maps="m")
    with pytest.raises(PlanError, match="several kinds"):
        (source | SelectFields("m.k.x")).collect()
    objects = col("m.k").cast(pa.struct({"x": pa.int64()}))
    assert column(source | WithFields(k=objects), "k.x") == [1, None]
    assert column(source | WithFields(v=col("m")["a.b"].cast(int)), "v") == [2, None]


@pytest.mark.parametrize("value", ["<v>5</v>", '<v unit="kg">5</v>'])
def test_the_text_of_a_maps_value(value):
    source = xml(f"<tag><k>w</k>{value}</tag>", keyed={"tag": ("k", "v")}, maps="tag")
    assert column(source, "tag.w.#text") == ["5"]


def test_a_lone_value_among_lists_is_a_list_of_one():
    texts = lines([{"a": ["x", "y"]}, {"a": "[z]"}, {"a": None}])
    source = JSONSource(texts, schema={"a": pa.list_(pa.string())})
    assert column(source, "a") == [["x", "y"], ["[z]"], None]
    objects = JSONSource(lines([{"p": {"a": [{"n": 1}, {"n": 2}]}}, {"p": {"a": {"n": 3}}}]))
    cast = CastTypes({"p.a": pa.list_(pa.struct({"n": pa.int64()}))})
    assert column(objects | cast | Explode("p.a"), "p.a.n") == [1, 2, 3]


STAGES = [
    SelectFields,
    DropFields,
    Flatten,
    Explode,
    lambda name: RenameFields({name: "x"}),
    lambda name: CastTypes({name: str}),
    lambda name: FilterRows(col(name).is_null()),
]


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("who.at.ctiy", 'did you mean "who.at.city"'),
        ("woh.at.city", 'did you mean "who.at.city"'),
        ("city", 'did you mean "who.at.city"'),
        ("who.name.first", '"who.name" is a string'),
        ("who.pets.n", 'Explode makes a row of each item of "who.pets"'),
        ("who.pets.0", ".list has get"),
        ("who.pets[0].n", ".list has get"),
    ],
)
def test_a_wrong_path_gets_advice(stage, name, advice):
    with pytest.raises(PlanError) as caught:
        (JSONSource(lines(PEOPLE)) | stage(name)).collect()
    assert advice in caught.value.hint


def test_a_bad_value_is_reported_under_its_path():
    with pytest.raises(CastError) as caught:
        (JSONSource(lines(PEOPLE)) | CastTypes({"who.name": int})).collect()
    assert (caught.value.line, caught.value.column) == (1, "who.name")


EARLY = {"i": 0, "a": {"b": 1}}
LATE = {
    "a member": ({"a": {"c": 2}}, SelectFields("a.c"), {"a.c": None}, {"a.c": 2}),
    "an optional member": (
        {"i": 1, "a": {"c": 2}},
        SelectFields(["i", "a.c"], missing="ignore"),
        {"i": 0, "a.c": None},
        {"i": 1, "a.c": 2},
    ),
    "a column of that name": ({"a.b": 7}, SelectFields("a.b"), {"a.b": None}, {"a.b": 7}),
    "beside a dropped one": (
        {"i": 1, "a": {"c": 2}},
        DropFields("a.b"),
        {"i": 0, "a": {"c": None}},
        {"i": 1, "a": {"c": 2}},
    ),
    "beside a cast one": (
        {"a": {"c": 2}},
        CastTypes({"a.b": str}) | SelectFields("a"),
        {"a": {"b": "1", "c": None}},
        {"a": {"b": None, "c": 2}},
    ),
}


@pytest.mark.parametrize(("late", "stages", "first", "last"), LATE.values(), ids=LATE)
def test_what_first_shows_late_or_in_another_file(tuning, write, late, stages, first, last):
    tuning(block_size=200, run_size=500)
    files = [write("a.jsonl", lines([EARLY] * 200)), write("b.jsonl", lines([late]))]
    for given in (lines([EARLY] * 200 + [late]), files):
        assert rows_of(JSONSource(given) | stages) == [first] * 200 + [last]


def test_a_path_into_nulls(tuning):
    tuning(block_size=200, run_size=500)
    nulls = [{"a": None}] * 200
    assert column(JSONSource(lines(nulls)), "a.b.c") == [None] * 200
    assert column(JSONSource(lines([{"a": {}}] * 2)), "a.b") == [None] * 2
    found = JSONSource(lines([*nulls, {"a": {"b": 1}}])) | FilterRows(col("a.b") == 1)
    assert found.count() == 1


def test_members_keep_their_digits_and_their_json(tmp_path):
    data = (
        b'{"p": {"x": 1.10, "y": 0.10000000000000000001, "z": 2.50, "m": [1]}}\n{"p": {"m": "a"}}'
    )
    edited = JSONSource(data) | CastTypes({"p.x": str}) | CastTypes({"p.y": Decimal})
    assert rows_of(edited | WithFields(z=col("p.z").cast(str)))[0] == {
        "p": {"x": "1.10", "y": Decimal("0.10000000000000000001"), "z": 2.5, "m": "[1]"},
        "z": "2.50",
    }
    (JSONSource(data) | DropFields("p.y")).to_json(tmp_path / "out.jsonl")
    written = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [row["p"]["m"] for row in written] == [[1], "a"]


AMOUNTS = {
    "plain": ["<Amt>5.10</Amt>", "<Amt>12.00</Amt>"],
    "attributes": ['<Amt Ccy="EUR">5.10</Amt>', '<Amt Ccy="GBP">12.00</Amt>'],
    "late attributes": ["<Amt>5.10</Amt>", "<x>" + "y" * 900 + '</x><Amt Ccy="GBP">12.00</Amt>'],
}
EXACT = [Decimal("5.10"), Decimal("12.00")]


@pytest.mark.parametrize("infer_types", [False, True])
@pytest.mark.parametrize("records", AMOUNTS.values(), ids=AMOUNTS)
def test_one_pipeline_fits_elements_with_and_without_attributes(tuning, records, infer_types):
    tuning(block_size=10, run_size=10)

    def source(**options):
        return xml(*records, infer_types=infer_types, **options)

    for name in ("Amt", "Amt.#text"):
        assert column(source() | CastTypes({name: Decimal}), name) == EXACT
        assert column(source() | CastTypes({name: str}), name) == ["5.10", "12.00"]
        assert column(source(schema={name: Decimal}), name) == EXACT
        assert column(source(schema={name: pa.list_(pa.string())}), name) == [["5.10"], ["12.00"]]
        assert column(source() | WithFields(big=col(name) > 9), "big") == [False, True]
        assert column(source() | WithFields(a=col(name).isin([12])), "a") == [False, True]
    assert column(source() | WithFields(a=col("Amt")["#text"].cast(float)), "a") == [5.1, 12]
    element = pa.struct({"Ccy": pa.string(), "#text": pa.decimal128(9, 2)})
    assert [each["#text"] for each in column(source(schema={"Amt": element}), "Amt")] == EXACT


@pytest.mark.parametrize("name", ["<n>Ann</n>", '<n lang="en">Ann</n>'])
def test_text_functions_and_nested_types_read_an_elements_text(name):
    texts = WithFields(up=col("p.n").str.upper(), filled=col("p.n").fill_null("-"))
    assert rows_of(xml(f"<p>{name}</p>", "") | texts | DropFields("p")) == [
        {"up": "ANN", "filled": "Ann"},
        {"up": None, "filled": "-"},
    ]
    declared = xml(f"<p>{name}</p>", schema={"p": pa.struct({"n": pa.string()})})
    assert rows_of(declared) == [{"p": {"n": "Ann"}}]


def test_a_struct_without_text_is_not_cast():
    with pytest.raises(PlanError, match=r'such as "p\.n"'):
        (xml("<p><n>1</n></p>") | CastTypes({"p": int})).collect()


def test_streams_take_paths():
    batches = tamis.stream.Source.from_arrow(pa.Table.from_pylist(PEOPLE))
    named = batches.filter(col("who.name") != "Ann").select(["id", "who.name"])
    assert named.run_collect().to_pydict() == {"id": [2, 3], "who.name": ["Bo", None]}


def test_a_frames_label_is_no_path():
    frame = JSONSource(lines([{"a": {"b": 1}}])).to_frame().assign(**{"a.b": 2})
    assert frame.to_arrow().to_pylist() == [{"a": {"b": 1}, "a.b": 2}]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--where", "p.Amt.#text > 6", "--select", "p.from"], "p.from\nb\n"),
        (["--flatten", "--where", "p.from = a", "--select", "p.Amt.c"], "p.Amt.c\nE\n"),
        (["--select", "p.Amt", "--cast", "p.Amt=float"], "p.Amt\n5.0\n7.0\n"),
        (["--where", "t.list.len() > 1", "--drop", "p.Amt,t", "--rename", "p.from=f"], "f\na\n"),
        (["--where", "t.list.get(-1) = y", "--select", "p.from"], "p.from\na\n"),
        (
            ["--explode", "t", "--explode-index", "i", "--explode-drop-empty", "--drop", "p"],
            "t,i\nx,0\ny,1\n",
        ),
    ],
)
def test_flags_take_paths(write, capsys, flags, expected):
    path = write(
        "in.xml",
        '<all><r><p from="a"><Amt c="E">5</Amt></p><t>x</t><t>y</t></r>'
        '<r><p from="b"><Amt>7</Amt></p></r></all>',
    )
    assert main(["convert", str(path), "-", "--row-tag", "r", "-q", *flags]) == 0
    assert capsys.readouterr().out == expected


def test_the_entries_of_bank_statements(corpus):
    files = [
        path
        for path in sorted((corpus.parent / "exports/camt").glob("*.xml"))
        if etree.parse(path).find(".//{*}Ntry") is not None
    ]
    assert len(files) > 5
    stages = (
        Explode("NtryDtls")
        | Explode("NtryDtls.TxDtls")
        | RenameFields({"Amt.Ccy": "currency"})
        | CastTypes({"Amt": Decimal, "BookgDt.Dt": date})
        | SelectFields(["Amt", "currency", "BookgDt.Dt"])
    )

    def expected(path):
        return [
            {
                "Amt": Decimal(entry.findtext("{*}Amt")),
                "currency": entry.find("{*}Amt").get("Ccy"),
                "BookgDt.Dt": (day := entry.findtext("{*}BookgDt/{*}Dt"))
                and date.fromisoformat(day),
            }
            for entry in etree.parse(path).iter("{*}Ntry")
            for _ in entry.findall("{*}NtryDtls/{*}TxDtls") or [None]
        ]

    assert rows_of(XMLSource(files, "Ntry") | stages) == [r for f in files for r in expected(f)]
    for path in (path for path in files if expected(path)[0]["BookgDt.Dt"]):
        assert rows_of(XMLSource(path, "Ntry") | stages) == expected(path)


def random_shape(rng, depth=0):
    if depth == 3 or (depth and rng.random() < 0.5):
        return rng.choice([int, str])
    names = rng.sample(["a", "b", "c d", "x.y", "é"], rng.randint(2, 4))
    return {name: random_shape(rng, depth + 1) for name in names}


def random_value(rng, shape):
    if not isinstance(shape, dict):
        return shape(rng.randint(1, 4))
    return {name: random_value(rng, own) for name, own in shape.items() if rng.random() < 0.7}


def leaves(shape, above=()):
    if not isinstance(shape, dict):
        return [above]
    return [leaf for name, own in shape.items() for leaf in leaves(own, (*above, name))]


@pytest.mark.parametrize("seed", range(25))
def test_a_path_is_the_flat_name_after_flatten(tuning, seed):
    rng = random.Random(seed)
    tuning(block_size=rng.choice([40, 300]), run_size=rng.choice([100, 5000]))
    shape = random_shape(rng)
    records = [{"n": n, **random_value(rng, shape)} for n in range(80)]
    paths = [path for path in leaves(shape) if any(at(each, *path) for each in records)]
    path = rng.choice(paths)
    assert column(JSONSource(lines(records)), ".".join(path)) == [at(r, *path) for r in records]

    kinds = [
        lambda name: DropFields(name),
        lambda name: CastTypes({name: float}),
        lambda name: RenameFields({name: name.replace(".", "/") + "!"}),
        lambda name: FilterRows(col(name) != 2),
        lambda name: WithFields({name: col(name).cast(int).fill_null(0) + 1}),
    ]
    nested, flat = JSONSource(lines(records)), JSONSource(lines(records)) | Flatten()
    for path in rng.sample(paths, min(len(paths), 4)):
        stage = rng.choice(kinds)(".".join(path))
        nested, flat = nested | stage, flat | stage
    assert rows_of(nested | Flatten()) == rows_of(flat)
    assert rows_of(ArrowSource(nested.to_arrow()) | Flatten()) == rows_of(flat)
