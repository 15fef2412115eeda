"""What each stage means, optimized and as written."""

import pickle

import pyarrow as pa
import pytest
from tamis import (
    CastError,
    CastTypes,
    CSVSource,
    DropFields,
    FilterRows,
    JSONSource,
    Limit,
    MapBatches,
    MapRows,
    ParseError,
    PlanError,
    RenameFields,
    SelectFields,
    Stage,
    TamisError,
    WithFields,
    XMLSource,
    col,
)

PEOPLE = CSVSource(b"id,name,age,limit\n1,Ann,30,40\n2,Bob,9,9\n3,,100,20\n4,Dee,,5\n")
NUMBERS = CSVSource(b"n\n" + b"".join(b"%d\n" % n for n in range(200)))


@pytest.fixture(params=[True, False], ids=["optimized", "as written"])
def run(request):
    """The columns of a result, as a dict of lists."""
    return lambda pipeline: pipeline.to_arrow(optimize=request.param).to_pydict()


def test_a_function_renames_every_column(run):
    renamed = PEOPLE | RenameFields(str.upper)
    assert run(renamed) == {name.upper(): values for name, values in run(PEOPLE).items()}
    assert run(renamed | FilterRows(col("AGE") > 50) | SelectFields("ID")) == {"ID": ["3"]}
    assert run(pickle.loads(pickle.dumps(renamed))) == run(renamed)
    assert "RenameFields(upper)" in renamed.explain()


def test_a_function_renames_a_column_that_comes_late(run, tuning):
    tuning(block_size=64)
    source = JSONSource(b'{"A": 1}\n' * 5000 + b'{"B": 2}\n')
    assert run(source | RenameFields(str.lower))["b"] == [None] * 5000 + [2]


def test_text_stays_as_written_through_a_renaming_function(run):
    source = CSVSource(b"V,N\n1.10,1\n", infer_types=True)
    rows = source | RenameFields(str.lower) | CastTypes({"v": str})
    assert run(rows) == {"v": ["1.10"], "n": [1]}


@pytest.mark.parametrize(
    ("function", "said"),
    [(len, "not text"), (int, "ValueError"), (lambda name: "a", "two columns")],
)
def test_a_renaming_function_that_gives_no_names_is_a_plan_error(function, said):
    with pytest.raises(PlanError, match=said):
        (PEOPLE | RenameFields(function)).collect()


def test_renames_happen_all_at_once(run):
    before, after = run(PEOPLE), run(PEOPLE | RenameFields({"id": "name", "name": "id"}))
    assert list(after) == ["name", "id", "age", "limit"]
    assert list(after.values()) == list(before.values())


def test_a_name_is_free_once_dropped(run):
    got = run(PEOPLE | DropFields(["id", "limit"]) | RenameFields({"age": "id"}))
    assert got == {"name": ["Ann", "Bob", None, "Dee"], "id": ["30", "9", "100", None]}


@pytest.mark.parametrize(
    "make",
    [
        lambda: RenameFields({"id": "name"}),
        lambda: RenameFields({"id": "x", "age": "x"}),
        lambda: SelectFields(["id", "id"]),
        lambda: RenameFields({"id": "name"}) | SelectFields(["age"]),
    ],
)
def test_two_columns_with_one_name_are_refused(run, make):
    with pytest.raises(PlanError):
        run(PEOPLE | make())


def test_select_sets_the_order_and_drop_keeps_it(run):
    assert list(run(PEOPLE | SelectFields(["age", "id"]))) == ["age", "id"]
    assert list(run(PEOPLE | DropFields("name"))) == ["id", "age", "limit"]


def test_rows_outlive_their_columns():
    nothing = PEOPLE | DropFields(["id", "name", "age", "limit"])
    assert (nothing.count(), nothing.collect()) == (4, [{}] * 4)
    assert (nothing | WithFields(one=1)).collect() == [{"one": 1}] * 4


@pytest.mark.parametrize(
    ("stage", "ids"),
    [
        (FilterRows(field="name", op="==", value="Ann"), "1"),
        (FilterRows(field="name", op="!=", value="Ann"), "234"),
        (FilterRows(field="age", op="<", value=30), "2"),
        (FilterRows(field="age", op="<=", value=30), "12"),
        (FilterRows(field="age", op=">", value=30.0), "3"),
        (FilterRows(field="age", op=">=", value=30), "13"),
        (FilterRows(field="name", op="in", value=["Dee", "Bob"]), "24"),
        (FilterRows(field="age", op="in", value={9, 100}), "23"),
        (FilterRows(field="name", op="regex", value="^A|e$"), "14"),
        (FilterRows(field_a="age", op="==", field_b="limit"), "2"),
        (FilterRows(field_a="age", op="!=", field_b="limit"), "134"),
        (CastTypes({"age": int}) | FilterRows(field_a="age", op=">", field_b="limit"), "3"),
        (CastTypes({"age": int}) | FilterRows(field="age", op=">", value="10"), "13"),
        (FilterRows(~(col("age") > 10)), "24"),
        (FilterRows((col("age") > 50) | (col("name") == "Dee")), "34"),
        (FilterRows(lambda row: row["name"]), "124"),
    ],
    ids=repr,
)
def test_filters(run, stage, ids):
    assert run(PEOPLE | stage)["id"] == list(ids)


def test_ordering_text_against_a_number_in_text_is_ambiguous(run):
    with pytest.raises(PlanError, match=r"value=100|> 100") as raised:
        run(PEOPLE | FilterRows(field="age", op=">", value="100"))
    assert '"100"' in str(raised.value)


@pytest.mark.parametrize(
    "make",
    [
        lambda: FilterRows(),
        lambda: FilterRows(field="id", op="=="),
        lambda: FilterRows(field="id", op="=", value=1),
        lambda: FilterRows(col("id") > 1, field="id"),
        lambda: FilterRows(col("name")),
        lambda: CastTypes({"id": int}, errors="ignore"),
        lambda: DropFields(["id"], missing="skip"),
        lambda: Limit(-1),
    ],
)
def test_meaningless_arguments_are_refused(make):
    with pytest.raises(PlanError):
        (PEOPLE | make()).collect()


def test_computed_fields_see_the_columns_from_before_the_stage(run):
    stage = WithFields(id=col("age"), age=col("id"), twice=col("id").cast(int) * 2)
    got, before = run(PEOPLE | stage), run(PEOPLE)
    assert list(got) == [*before, "twice"]
    assert (got["id"], got["age"], got["twice"]) == (before["age"], before["id"], [2, 4, 6, 8])


def test_a_result_with_no_rows_keeps_its_columns():
    functions = FilterRows(lambda row: False), FilterRows(callable)
    for stage in (FilterRows(col("id") == "none"), Limit(0), *functions):
        table = (PEOPLE | stage | CastTypes({"age": int}) | SelectFields(["age", "id"])).to_arrow()
        assert table.num_rows == 0
        assert table.schema == pa.schema({"age": pa.int64(), "id": pa.string()})


def test_a_cast_checks_exactly_the_rows_that_reach_it(run):
    source = CSVSource(b"ok,n\ny,1\nn,oops\n")
    keep, cast = FilterRows(col("ok") == "y"), CastTypes({"n": int})
    assert run(source | keep | cast) == {"ok": ["y"], "n": [1]}
    for later in (keep, DropFields(["n"]), WithFields(n=0)):
        with pytest.raises(CastError, match="oops"):
            run(source | cast | later)


@pytest.mark.parametrize(("n", "offset"), [(0, 0), (1, 0), (5, 37), (500, 190), (3, 200), (0, 9)])
def test_limit_is_a_slice(run, tuning, n, offset):
    tuning(block_size=16, run_size=64)
    numbers, limit = NUMBERS | CastTypes({"n": int}), Limit(n, offset)
    odd, all_ = FilterRows(col("n") % 2 == 1), list(range(200))
    assert run(numbers | limit)["n"] == all_[offset:][:n]
    assert run(numbers | odd | limit)["n"] == all_[1::2][offset:][:n]
    assert run(numbers | limit | odd)["n"] == [x for x in all_[offset:][:n] if x % 2]
    assert run(numbers | Limit(50, 2) | limit)["n"] == all_[2:52][offset:][:n]


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        (CSVSource, b'n\n1\n2\n"never closed\n'),
        (CSVSource, b"n\n1\n2\n\xff\n"),
        (lambda data: XMLSource(data, "i"), b"<r><i><n>1</n></i><i><n>2</n></i><i><n>3</x>"),
        (JSONSource, b'{"n":"1"}\n{"n":"2"}\n{"n":'),
    ],
)
def test_what_lies_beyond_a_limit_is_not_checked(run, kind, data):
    assert run(kind(data) | CastTypes({"n": int}) | Limit(2)) == {"n": [1, 2]}
    with pytest.raises(ParseError):
        run(kind(data) | Limit(3))


def test_what_lies_beyond_a_limit_is_not_used_for_inference(run):
    assert run(CSVSource(b"n\n1\n2\nx\n", infer_types=True) | Limit(2)) == {"n": [1, 2]}
    assert run(JSONSource(b'{"n":1}\n{"n":"x","late":1}\n') | Limit(1)) == {"n": [1]}


@pytest.mark.parametrize(
    "make",
    [
        lambda **options: RenameFields({"nmae": "x"}, **options),
        lambda **options: DropFields(["nmae"], **options),
        lambda **options: SelectFields(["id", "name", "nmae", "age", "limit"], **options),
        lambda **options: CastTypes({"nmae": int}, **options),
        lambda **options: FilterRows(col("nmae").is_null(), **options),
    ],
)
def test_an_unknown_name_is_refused_unless_ignored(run, make):
    with pytest.raises(PlanError, match=r'(?s)"nmae".*"name"'):
        run(PEOPLE | make())
    assert run(PEOPLE | make(missing="ignore")) == run(PEOPLE)


def test_csv_headers_match_loosely_when_one_column_fits(run):
    source = CSVSource(b"Total , ab,AB\n1,2,3\n")
    assert [1] in run(source | CastTypes({"total": int})).values()
    assert run(source | SelectFields(["AB"])) == {"AB": ["3"]}
    with pytest.raises(PlanError):
        run(source | SelectFields(["Ab"]))
    with pytest.raises(PlanError):
        run(JSONSource(b'{"Total":1}\n{"Total":2}\n') | SelectFields(["total"]))


def test_map_rows_changes_adds_and_drops(run):
    def grown(row):
        return {"who": row["name"], "next": row["age"] + 1} if row["age"] else None

    pipeline = PEOPLE | CastTypes({"age": int}) | MapRows(grown) | FilterRows(col("next") > 10)
    assert run(pipeline) == {"who": ["Ann", None], "next": [31, 101]}


def test_map_rows_sees_each_row_once_and_in_order(run, tuning):
    tuning(block_size=16, run_size=64)
    seen = []
    run(NUMBERS | MapRows(lambda row: seen.append(row["n"]) or row))
    assert seen == [str(n) for n in range(200)]


def test_late_keys_and_types_from_map_rows_are_kept(tuning):
    tuning(block_size=16, run_size=64)
    late = NUMBERS | MapRows(lambda row: {"x": 0.5, "y": "!"} if row["n"] == "199" else {"x": 1})
    expected = [{"x": 1, "y": None}] * 199 + [{"x": 0.5, "y": "!"}]
    assert late.collect() == expected
    assert late.to_batches().read_all().to_pylist() == expected


def test_map_batches_may_change_rows_and_columns(run, tuning):
    tuning(block_size=16, run_size=64)

    def twice(batch):
        return pa.table({"m": [n for n in batch["n"].to_pylist() for _ in range(2)]})

    for schema in (None, {"m": int}):
        pipeline = NUMBERS | CastTypes({"n": int}) | MapBatches(twice, schema) | Limit(301)
        assert run(pipeline) == {"m": [n // 2 for n in range(301)]}


def test_stages_compose_and_are_reusable():
    first = RenameFields({"name": "who"})
    chain = first | SelectFields(["who"]) | Limit(1)
    assert isinstance(chain, Stage)
    assert (PEOPLE | chain).collect() == (PEOPLE | chain).collect() == [{"who": "Ann"}]
    assert (PEOPLE | first).count() == 4


def test_a_stage_keeps_its_own_copy_of_its_arguments():
    names, mapping = ["id"], {"id": "key"}
    pipeline = PEOPLE | SelectFields(names) | RenameFields(mapping) | Limit(1)
    names.append("age")
    mapping["id"] = "other"
    assert pipeline.collect() == [{"key": "1"}]


def test_pipelines_pickle_even_after_a_run(write):
    source = CSVSource(write("a.csv", "n\n1\n2\n"))
    pipeline = source | CastTypes({"n": pa.int8()}) | FilterRows(col("n") > 1) | MapRows(dict)
    assert pipeline.collect() == [{"n": 2}]
    assert pickle.loads(pickle.dumps(pipeline)).collect() == [{"n": 2}]


def test_each_run_reads_the_file_as_it_is_then(write):
    pipeline = CSVSource(write("a.csv", "n\n1\n"), infer_types=True) | Limit(5)
    assert list(pipeline) == [{"n": 1}]
    write("a.csv", "m,n\nx,2.5\n")
    assert list(pipeline) == [{"m": "x", "n": 2.5}]


def test_hundreds_of_stages_fuse():
    pipeline = NUMBERS | CastTypes({"n": int})
    for _ in range(300):
        pipeline |= WithFields(n=col("n") + 1)
    assert pipeline.to_arrow()["n"].to_pylist() == list(range(300, 500))
    assert "Outside the scan: nothing" in pipeline.explain()


def test_a_batch_function_that_returns_nothing_does_not_drop_the_rows():
    with pytest.raises(TamisError, match="NoneType"):
        (NUMBERS | MapBatches(lambda batch: None)).collect()
