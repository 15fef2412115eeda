"""The stage `Validate`."""

import enum
import json
import math
import pickle
import subprocess
import sys
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal
from uuid import UUID

import pyarrow as pa
import pydantic
import pytest
import tamis
from pydantic import (
    AliasChoices,
    AliasPath,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    Json,
    RootModel,
    computed_field,
    field_serializer,
    field_validator,
    model_serializer,
    model_validator,
)
from tamis import (
    ArrowSource,
    CSVSource,
    FilterRows,
    IterSink,
    IterSource,
    JSONSink,
    JSONSource,
    Limit,
    ParseError,
    Pipe,
    TamisError,
    Validate,
    ValidationError,
    XMLSource,
    col,
)


class Role(str, enum.Enum):
    ADMIN = "admin"
    GUEST = "guest"


class User(BaseModel):
    name: str = Field(min_length=2)
    age: int = Field(ge=0)
    role: Role = Role.GUEST
    score: float | None = None


USERS = b"name,age,role,score\nAda,36,admin,1.5\nB,x,,\nCy,7,,\n"
NOT_AN_INT = "Input should be a valid integer, unable to parse string as an integer"


def sifted(source, model):
    rejects = IterSink()
    return (source | Validate(model)).collect(rejects=rejects), list(rejects)


def lines(*rows):
    return JSONSource("\n".join(map(json.dumps, rows)).encode())


def test_the_first_bad_row_stops_the_run(write):
    path = write("users.csv", USERS)
    with pytest.raises(ValidationError, match="at least 2 characters") as caught:
        (CSVSource(path) | Validate(User)).count()
    error = caught.value
    assert (error.file, error.line, error.column) == (str(path), 3, "name")
    assert isinstance(error.__cause__, pydantic.ValidationError)
    assert error.__cause__.error_count() == 2


def test_rejects_have_every_message_and_the_record():
    rows, [reject] = sifted(CSVSource(USERS), User)
    assert rows == [
        {"name": "Ada", "age": 36, "role": "admin", "score": 1.5},
        {"name": "Cy", "age": 7, "role": "guest", "score": None},
    ]
    assert (reject["line"], reject["stage"], reject["raw"]) == (3, "Validate", "B,x,,")
    assert reject["error"] == f"name: String should have at least 2 characters; age: {NOT_AN_INT}"


def test_other_stages_work_on_either_side():
    users = CSVSource(USERS)
    assert (users | Limit(1) | Validate(User) | FilterRows(col("age") > 30)).count() == 1
    assert (users | Validate(User) | Limit(1)).count() == 1


def test_a_header_may_differ_in_case():
    assert sifted(CSVSource(b"Name, AGE\nAda,3\n"), User)[0][0]["age"] == 3


def test_it_is_reusable_and_picklable():
    pipeline = CSVSource(USERS) | FilterRows(col("name") != "B") | Validate(User)
    assert pickle.loads(pickle.dumps(pipeline)).collect() == pipeline.collect()
    assert repr(pipeline).endswith("| Validate(User)")


@pytest.mark.parametrize("given", [dict, User(name="Ab", age=1), "User", None])
def test_it_takes_only_a_model(given):
    with pytest.raises(TypeError, match="BaseModel"):
        Validate(given)


@pytest.mark.parametrize("kind", ["csv", "json", "xml", "arrow", "dicts", "hooked"])
def test_plain_rows_never_reach_pydantic(kind, monkeypatch):
    class Order(BaseModel):
        id: int = Field(gt=0)
        code: str = Field(pattern="^[A-Z]+$", max_length=4, alias="Code")
        price: Decimal = Field(ge=0)
        weight: float
        paid: bool
        day: date
        at: datetime
        role: Role
        size: Literal["S", "M"] = "S"
        note: str | None = None

    good = {"id": "1", "Code": "AB", "price": "1.50", "weight": "2.5", "paid": "true"}
    good |= {"day": "2024-01-05", "at": "2024-01-05T10:20:30", "role": "admin"}
    rows = [good] * 50 + [{**good, "id": "1_0"}, {**good, "id": "0"}]
    table = "\n".join(map(",".join, [good, *(row.values() for row in rows)]))
    elements = "".join(f"<r>{''.join(f'<{k}>{v}</{k}>' for k, v in r.items())}</r>" for r in rows)
    source = {
        "json": lines(*rows),
        "xml": XMLSource(f"<a>{elements}</a>".encode(), "r"),
        "arrow": ArrowSource(pa.Table.from_pylist(rows)),
        "dicts": IterSource(rows),
    }.get(kind, CSVSource(table.encode()))
    real, asked = Order.__pydantic_validator__, []

    class Spy:
        def validate_python(self, row):
            asked.append(row["id"])
            return real.validate_python(row)

    monkeypatch.setattr(Order, "__pydantic_validator__", Spy())
    hooks = [lambda entries: entries] * (kind == "hooked")
    report = Pipe(source, IterSink(), IterSink(), Order, hooks, hooks).run()
    assert (report.success_count, report.error_count, asked) == (51, 1, ["1_0", "0"])


def test_explain_says_what_is_compiled_and_why_not():
    class Partly(User):
        tags: list[str] | None = None

    class Checked(User):
        @field_validator("age")
        @classmethod
        def same(cls, age):
            return age

    class Whole(User):
        @model_validator(mode="after")
        def same(self):
            return self

    explain = lambda model: (CSVSource(USERS) | Validate(model)).explain()  # noqa: E731
    assert "compiled: name, age, role, score" in explain(Partly)
    assert "left to Pydantic: tags, which is not of a plain type" in explain(Partly)
    assert "left to Pydantic: age, which has a validator" in explain(Checked)
    assert "compiled: nothing, since the model has a validator" in explain(Whole)


class Address(BaseModel):
    city: str
    floor: int = 0


class Rich(BaseModel):
    id: UUID
    url: HttpUrl
    path: Path
    ip: IPv4Address
    home: Address | None
    past: list[Address]
    tags: set[str]
    pair: tuple[int, int]
    sequence: Sequence[int]
    packed: Json[list[int]]
    money: Annotated[Decimal, Field(decimal_places=2)]
    at: AwareDatetime
    clock: time
    span: timedelta
    blob: bytes


RICH = {
    "id": "12345678123456781234567812345678",
    "url": "http://example.com",
    "path": "a",
    "ip": "10.0.0.1",
    "home": {"city": "Oslo"},
    "past": [{"city": "Rome", "floor": "2"}],
    "tags": ["b", "a", "b"],
    "pair": [1, "2"],
    "sequence": [4],
    "packed": "[1]",
    "money": "1.5",
    "at": "2024-01-05T10:00:00+02:00",
    "clock": "10:20",
    "span": "PT1M",
    "blob": "ab",
}


def test_rich_types_become_plain_columns():
    pipeline = JSONSource(json.dumps([RICH]).encode()) | Validate(Rich)
    assert pipeline.collect() == [
        {
            **RICH,
            "id": "12345678-1234-5678-1234-567812345678",
            "url": "http://example.com/",
            "home": {"city": "Oslo", "floor": 0},
            "past": [{"city": "Rome", "floor": 2}],
            "tags": ["a", "b"],
            "pair": [1, 2],
            "packed": [1],
            "money": Decimal("1.50"),
            "at": datetime(2024, 1, 5, 8, tzinfo=timezone.utc),
            "clock": time(10, 20),
            "span": timedelta(minutes=1),
            "blob": b"ab",
        }
    ]
    assert (IterSource([]) | Validate(Rich)).schema() == pipeline.schema()
    assert pipeline.schema().field("home").type == pa.struct({"city": "string", "floor": "int64"})


def test_a_nested_error_names_its_path():
    _, [reject] = sifted(lines(RICH, {**RICH, "past": [{"city": "A", "floor": "x"}]}), Rich)
    assert (reject["column"], reject["error"]) == ("past.0.floor", NOT_AN_INT)


class Tree(BaseModel):
    model_config = ConfigDict(extra="forbid")
    name: str
    size: int = 1
    child: "Tree | None" = None


def test_absent_elements_take_defaults_at_any_depth():
    text = b"""<all><t><name>a</name><size>5</size><child><name>b</name><size>6</size></child></t>
    <t><name>c</name><child><name>d</name></child></t><t><name>e</name><odd>1</odd></t></all>"""
    rows, [reject] = sifted(XMLSource(text, "t"), Tree)
    assert [(row["size"], row["child"]["size"]) for row in rows] == [(5, 6), (1, 1)]
    assert (reject["column"], reject["error"]) == ("odd", "Extra inputs are not permitted")


def test_alias_paths_and_choices():
    class Place(BaseModel):
        city: str = Field("none", validation_alias=AliasPath("home", "city"))
        zip: int = Field(validation_alias=AliasChoices("zip", "postcode"))

    text = b"""<all><p><home><city>Oslo</city></home><zip>1</zip></p>
    <p><home><street>High</street></home><postcode>2</postcode></p></all>"""
    assert sifted(XMLSource(text, "p"), Place) == (
        [{"city": "Oslo", "zip": 1}, {"city": "none", "zip": 2}],
        [],
    )


class Base(BaseModel):
    a: int
    b: int = 2


class Computed(Base):
    @computed_field
    def total(self) -> int:
        return self.a + self.b


class Excluded(Base):
    b: int = Field(2, exclude=True)


class Serialized(Base):
    c: int | None = None

    @field_serializer("a", "c")
    def tagged(self, value) -> str:
        return f"#{value}"


class Reshaped(Base):
    @model_serializer
    def reshaped(self):
        return {"sum": self.a + self.b}


class Initialised(Base):
    def __init__(self, **given):
        super().__init__(**{**given, "b": 9})


class PostInitialised(Base):
    def model_post_init(self, context):
        self.b = self.a * 10


class OwnDump(Base):
    def model_dump(self, **options):
        return {"own": self.a}


class Derived(Base):
    c: int = Field(default_factory=lambda data: data["b"] + 1)


class OddDefault(Base):
    c: int = "none"


class Retyped(Base):
    @field_validator("a")
    @classmethod
    def padded(cls, a):
        return f"{a:03}"


class Open(Base):
    model_config = ConfigDict(extra="allow")


@pytest.mark.parametrize(
    "model",
    [
        *(Computed, Excluded, Serialized, Reshaped, Initialised, PostInitialised, OwnDump, Derived),
        *(OddDefault, Retyped, Open, RootModel[Base], RootModel[dict[str, int]]),
    ],
)
def test_the_values_are_those_of_model_dump(model):
    rows = [{"a": "1", "b": "5", "z": "1"}, {"a": "2", "b": "6", "z": "2"}]
    expected = [model.model_validate(row).model_dump(warnings=False) for row in rows]
    assert (CSVSource(b"a,b,z\n1,5,1\n2,6,2\n") | Validate(model)).collect() == expected


def test_a_validator_that_crashes_makes_a_bad_record():
    class Fragile(Base):
        @model_validator(mode="after")
        def divide(self):
            self.b //= self.a
            return self

    rows, [reject] = sifted(lines({"a": 1}, {"a": 0}), Fragile)
    assert (len(rows), reject["line"]) == (1, 2)
    assert "ZeroDivisionError" in reject["error"]


@pytest.mark.parametrize(
    ("annotation", "held", "other"),
    [
        (int, 1, 10**30),
        (time, "10:00", "10:00+01:00"),
        (datetime, "2024-01-05T10:00", "2024-01-05T10:00+01:00"),
    ],
)
def test_a_valid_value_that_its_column_cannot_hold_is_a_bad_record(annotation, held, other):
    model = pydantic.create_model("Model", a=(annotation, ...))
    rows, [reject] = sifted(IterSource([{"a": held}, {"a": other}]), model)
    assert rows == [model(a=held).model_dump()]
    assert (reject["line"], reject["column"], json.loads(reject["raw"])) == (2, "a", {"a": other})


class Tagged(BaseModel):
    tag: int | str = 0


@pytest.mark.parametrize(
    ("annotation", "given", "written"),
    [
        (tuple[int, str], [["1", "é"]], ['[1,"é"]']),
        (int | str | None, [1, "x", None], ["1", "x", None]),
        (Literal[1, "a"], [1, "a"], ["1", "a"]),
        (dict[str, Any], [{"a": 1}, {"a": "y"}, {}], ['{"a":1}', '{"a":"y"}', "{}"]),
        (list, [[1, "a", None]], ['[1,"a",null]']),
        (Any, [True, date(2024, 1, 5), [math.inf]], ["true", "2024-01-05", "[Infinity]"]),
        (pydantic.Json, ['{"a": 1}', "2"], ['{"a":1}', "2"]),
        (list[Tagged], [[{}, {"tag": "x"}]], [[{"tag": "0"}, {"tag": "x"}]]),
        (Tagged | list[int], [{}, [1]], ['{"tag":0}', "[1]"]),
        (int | float, [1, 2.5], [1.0, 2.5]),
    ],
)
def test_valid_values_of_mixed_types_are_written(annotation, given, written):
    model = pydantic.create_model("Model", a=(annotation, ...))
    source, expected = IterSource([{"a": a} for a in given]), [{"a": a} for a in written]
    assert sifted(source, model) == (expected, [])
    seen = []

    def look(entries):
        seen.extend(entry["validated_data"] for entry in entries)
        return entries

    for hooks in ({"pre_validation_hooks": [lambda e: e]}, {"post_validation_hooks": [look]}):
        rows = IterSink()
        Pipe(source, rows, schema_model=model, batch_size=1, **hooks).run()
        assert list(rows) == expected
    assert seen == [model(a=a).model_dump() for a in given]


@pytest.mark.parametrize(
    ("annotation", "value", "text"),
    [
        (Any, 1, "1"),
        (Any, Decimal("2.5"), "7"),
        (Any, True, "true"),
        (Any, [1], "[1]"),
        (int | str, 1, "1"),
        (Any, date(2024, 1, 2), "2024-01-02"),
        (Any, datetime(2024, 1, 2, 3, 4, 5, 6), "2024-01-02T03:04:05.000006"),
        (Any, time(3, 4), "03:04:00"),
        (Any, timedelta(days=400, seconds=90.5), "P1Y35DT1M30.5S"),
        (date | str, date(2024, 1, 2), "2024-01-02"),
        (list[Tagged], [{"tag": 1}], [{"tag": "1"}]),
    ],
)
def test_a_value_and_a_string_that_looks_like_it_are_not_written_alike(annotation, value, text):
    model = pydantic.create_model("Model", a=(annotation, ...))
    stage, both = Validate(model), IterSource([{"a": value}, {"a": text}])
    with pytest.raises(tamis.CastError, match="could not be told apart"):
        (both | stage).collect()
    with pytest.raises(tamis.CastError, match="could not be told apart"):
        Pipe(both, IterSink(), schema_model=model, batch_size=1).run()
    for alone in (value, text):
        assert (IterSource([{"a": alone}]) | stage).count() == 1


def test_a_serializer_keeps_a_number_from_its_text():
    class Model(BaseModel):
        a: Annotated[Any, pydantic.PlainSerializer(json.dumps, return_type=str)]

    rows = JSONSource(b'{"a": 1}\n{"a": "1"}\n') | Validate(Model)
    assert [json.loads(row["a"]) for row in rows] == [1, "1"]


@pytest.mark.parametrize("given", [[{}, {}], [{}, None], [None, {}]])
def test_a_dict_that_is_always_empty_stays_a_dict(given, tmp_path):
    class Tagged(BaseModel):
        tags: dict[str, int] | None
        history: list[dict[str, int]] = [{}]

    rows = [{"tags": tags} for tags in given]
    expected = [Tagged(**row).model_dump() for row in rows]
    pipeline = IterSource(rows) | Validate(Tagged)
    assert pipeline.collect() == pipeline.to_arrow().to_pylist() == expected
    pipeline.to_json(out := tmp_path / "out.json")
    assert json.loads(out.read_text()) == expected
    assert pipeline.to_parquet(tmp_path / "out.parquet").rows_written == 2


@pytest.mark.parametrize("batch_size", [1, 2])
def test_an_empty_dict_beside_others_is_not_null_wherever_a_batch_ends(batch_size):
    class Tagged(BaseModel):
        tags: dict[str, int]

    source, rows = IterSource([{"tags": {}}, {"tags": {"a": 1}}]), IterSink()
    Pipe(source, rows, schema_model=Tagged, batch_size=batch_size).run()
    assert [row["tags"] for row in rows] == [{"a": None}, {"a": 1}]


@pytest.mark.parametrize("annotation", [dict[int | str, int], dict[int | str, Any], Any])
def test_keys_that_are_the_same_as_text_make_a_bad_record(annotation):
    model = pydantic.create_model("Keyed", a=(annotation, ...))
    rows, [reject] = sifted(IterSource([{"a": {1: 1, "1": 2}}, {"a": {2: 3}}]), model)
    assert (len(rows), reject["line"], reject["column"]) == (1, 1, "a")


@pytest.mark.parametrize("given", [[], [{"a": 1}]])
def test_an_empty_model_has_no_columns(given):
    rows = IterSource(given) | Validate(pydantic.create_model("Empty"))
    assert rows.collect() == [{}] * len(given)
    assert rows.to_arrow().column_names == []


def test_the_keys_of_a_dict_become_text():
    model = pydantic.create_model("Model", a=(dict[int, int], ...))
    assert sifted(IterSource([{"a": {1: "2"}}]), model) == ([{"a": {"1": 2}}], [])


DIRTY = [{"a": 1}, {"a": "x"}, {}, {"a": "2", "b": None}, {"a": 3.0, "b": True}]


@pytest.mark.parametrize("given", [list, iter])
def test_dicts_are_seen_as_given(given):
    source = IterSource(given(DIRTY))
    for _ in range(2):
        rows, rejects = sifted(source, Base)
        assert rows == [{"a": 1, "b": 2}, {"a": 3, "b": 1}]
        assert [json.loads(reject["raw"]) for reject in rejects] == DIRTY[1:4]
        assert [(reject["line"], reject["error"]) for reject in rejects] == [
            (2, NOT_AN_INT),
            (3, "Field required"),
            (4, "Input should be a valid integer"),
        ]


def test_an_iterator_serves_runs_with_and_without_a_model():
    source = IterSource({"a": n} if n % 2 else {"a": n, "b": 0} for n in range(5000))
    assert source.count() == 5000
    assert [row["b"] for row in source | Validate(Base)] == [0, 2] * 2500
    assert source.count() == 5000


def test_an_iterator_that_failed_is_not_taken_for_a_short_one():
    source = IterSource({"a": 10 // (3000 - n)} for n in range(5000))
    for _ in range(2):
        with pytest.raises(TamisError, match="ZeroDivisionError"):
            (source | Validate(Base)).count()


def test_dicts_may_hold_any_object():
    class Local(enum.Enum):
        A = "a"

    class Holder(BaseModel):
        local: Local
        base: Base
        anything: Any = None

    given = iter([{"local": Local.A, "base": Base(a=1)}, ParseError("torn"), {"local": object()}])
    rows, rejects = sifted(IterSource(given), Holder)
    assert rows == [{"local": "a", "base": {"a": 1, "b": 2}, "anything": None}]
    assert [(reject["line"], reject["stage"]) for reject in rejects] == [
        (2, "parse"),
        (3, "Validate"),
    ]


def test_pyarrow_is_not_imported(tmp_path):
    script = """if True:
        import datetime, decimal, sys, pydantic, tamis
        class Inner(pydantic.BaseModel):
            n: int
        class Model(pydantic.BaseModel):
            at: datetime.datetime
            price: decimal.Decimal
            inner: list[Inner] = [Inner(n=1)]
        def stamp(entries):
            for entry in entries:
                entry["validated_data"]["seen"] = datetime.datetime.now()
            return entries
        row = {"at": "2024-01-05T10:00:00", "price": "1.5"}
        for source in tamis.IterSource([row]), tamis.CSVSource(b"at,price\\n2024-01-05,2"):
            (source | tamis.Validate(Model)).to_parquet("a.parquet")
            tamis.Pipe(source, tamis.IterSink(), tamis.JSONSink("e"), Model, [], [stamp]).run()
        assert "pyarrow" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


def test_an_integer_among_floats_is_never_rounded(tmp_path):
    class Reading(BaseModel):
        value: int | float

    rows = [{"value": 2**53 + 1}, {"value": 0.5}]
    kept = (IterSource(rows) | Validate(Reading)).collect(rejects=JSONSink(tmp_path / "bad.jsonl"))
    assert kept == [{"value": 0.5}]
    assert str(2**53 + 1) in (tmp_path / "bad.jsonl").read_text()


def test_a_model_without_fields_gives_rows_without_columns():
    class Nothing(BaseModel):
        pass

    assert (CSVSource(b"a\n1\n2\n") | Validate(Nothing)).collect() == [{}, {}]


LARGE, FINE = "1" + "0" * 30, "0.000000000001"


@pytest.mark.parametrize("gap", [0, 5000])
@pytest.mark.parametrize(("first", "late"), [(LARGE, FINE), (FINE, LARGE)])
@pytest.mark.parametrize("nested", [False, True])
def test_only_the_decimal_that_does_not_fit_is_rejected(first, late, gap, nested):
    model = pydantic.create_model("Model", a=(list[Decimal] if nested else Decimal, ...))
    given = [{"a": [a] if nested else a} for a in (first, *["5"] * gap, late, "2.5")]
    rows, [reject] = sifted(IterSource(given), model)
    assert (reject["line"], reject["column"]) == (gap + 2, "a")
    del given[-2]
    assert rows == [model(**row).model_dump() for row in given]


@pytest.mark.parametrize("zeros", [37, 45])
def test_trailing_zeros_give_way_to_other_decimals(zeros):
    model = pydantic.create_model("Model", a=(Decimal, ...))
    given = [{"a": "1." + "0" * zeros}, {"a": "500"}]
    assert sifted(IterSource(given), model) == ([model(**row).model_dump() for row in given], [])


def test_a_date_that_the_model_cannot_read_points_to_a_cast():
    model = pydantic.create_model("Model", day=(date, ...))
    source = CSVSource(b"day\n31/01/2014\n")
    with pytest.raises(tamis.TamisError) as refused:
        (source | Validate(model)).collect()
    assert "CastTypes" in refused.value.hint
    cast = source | tamis.CastTypes({"day": date}) | Validate(model)
    assert cast.collect() == [{"day": date(2014, 1, 31)}]
