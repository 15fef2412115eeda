"""An element stands for its own text in casts, models and frames, and nothing in it is lost."""

import io
from decimal import Decimal

import pyarrow as pa
import pydantic
import pytest
import tamis.frame as pd
from tamis import (
    CastError,
    CastTypes,
    Explode,
    IterSink,
    JSONSink,
    JSONSource,
    Pipe,
    PlanError,
    RenameFields,
    SelectFields,
    Validate,
    ValidationError,
    WithFields,
    XMLSource,
    col,
)

NIL = '<A c="E" xsi:nil="true"/>'


def document(*records):
    names = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xmlns:a="urn:a" xmlns:b="urn:b"'
    body = "".join(f"<r>{record}</r>\n" for record in records)
    return f"<all {names}>{body}</all>".encode()


def xml(*records, **options):
    return XMLSource(document(*records), "r", **options)


def column(pipeline, name, **options):
    return (pipeline | SelectFields(name)).to_arrow(**options).column(0).to_pylist()


@pytest.mark.parametrize("infer_types", [False, True])
@pytest.mark.parametrize(
    ("to", "value"), [(float, 5.1), (Decimal, Decimal("5.10")), (str, "5.10")], ids=repr
)
def test_children_in_place_of_text_are_a_bad_record(tuning, infer_types, to, value):
    tuning(block_size=100, run_size=300)
    records = ['<A c="E">5.10</A>'] * 50 + ["<A><B>7</B></A>", NIL, ""]
    source = xml(*records, infer_types=infer_types)
    for cast in (
        source | CastTypes({"A": to}),
        source | RenameFields({"A.c": "c"}) | CastTypes({"A": to}),
        xml(*records, infer_types=infer_types, schema={"A": to}),
    ):
        with pytest.raises(CastError, match='has the child "B"') as caught:
            cast.to_arrow()
        assert (caught.value.line, caught.value.column) == (51, "A")
    rejects = io.BytesIO()
    kept = column(source | CastTypes({"A": to}), "A", rejects=JSONSink(rejects))
    assert kept == [value] * 50 + [None] * 2
    assert [reject["line"] for reject in JSONSource(rejects.getvalue())] == [51]

    with_null = [value] * 50 + [None] * 3
    assert column(source | CastTypes({"A": to}, errors="null"), "A") == with_null
    assert column(source | CastTypes({"A.#text": to}), "A.#text") == with_null


@pytest.mark.parametrize("to", [pa.list_(pa.int64()), pa.list_(pa.string())], ids=str)
def test_so_they_are_within_a_list(to):
    with pytest.raises(CastError, match='has the child "B"') as caught:
        xml("<A>1</A>", "<A>2</A><A><B>7</B></A>", schema={"A": to}).collect()
    assert caught.value.line == 2


@pytest.mark.parametrize("element", ['<A c="E"/>', NIL, "<A><B>1</B></A>"])
def test_the_text_of_an_element_that_never_has_any_is_null(element):
    assert column(xml(element) | CastTypes({"A.#text": float}), "A.#text") == [None]
    assert column(xml(element) | WithFields(t=col("A")["#text"].cast(float) > 1), "t") == [False]


def test_text_that_shows_late_is_read(tuning):
    tuning(block_size=100, run_size=300)
    source = xml(*['<A c="E"/>'] * 50, '<A c="E">5</A>') | CastTypes({"A.#text": int})
    assert column(source, "A.#text") == [None] * 50 + [5]


def test_a_value_in_an_attribute_is_not_cast_to_null():
    with pytest.raises(PlanError, match=r'such as "A\.value", or "A\.#text"'):
        (xml('<A value="5"/>') | CastTypes({"A": int})).collect()


@pytest.mark.parametrize("other", ["<L><s>1</s></L>", "<L><s>1</s><s>2</s></L>"])
def test_a_count_does_not_depend_on_repeats_elsewhere(other):
    source = xml("<L><s>1</s></L><L><q/></L><L><s>2</s></L>", other)
    assert column(source | WithFields(n=col("L.s").list.len()), "n")[0] == 2


def test_each_step_of_a_path_is_found_without_its_prefix():
    source = xml('<a:p><b:q b:c="E">1</b:q><b:q>2</b:q></a:p>')
    joined = source | Explode("p") | WithFields(q=col("p.q").list.join("+"))
    assert column(joined, "q") == ["1+2"]
    assert column(source | Explode("p.q") | CastTypes({"p.q": int}), "p.q") == [1, 2]
    assert column(source | Explode("p.q"), "p.q.c") == ["E", None]
    with pytest.raises(PlanError, match=r"a:p\.a:q"):
        column(xml("<a:p><a:q>1</a:q><b:q>2</b:q></a:p>"), "p.q")


class Line(pydantic.BaseModel):
    n: int | float


class Payment(pydantic.BaseModel):
    A: Decimal | None = None
    line: list[Line] = []
    tag: list[str] = []


@pytest.mark.parametrize("attribute", ["", ' c="E"'])
def test_a_plain_field_is_given_the_text(attribute):
    line, tag = f"<line><n{attribute}>2</n></line>", f"<tag{attribute}>x</tag>"
    source = xml(f"<A{attribute}>5.10</A>{line * 2}{tag * 2}", NIL if attribute else "")
    expected = [
        {"A": Decimal("5.10"), "line": [{"n": 2}] * 2, "tag": ["x"] * 2},
        {"A": None, "line": [], "tag": []},
    ]
    assert (source | Validate(Payment)).collect() == expected
    rows = IterSink()
    with Pipe(source, rows, schema_model=Payment, pre_validation_hooks=[lambda entries: entries]):
        assert list(rows) == expected


def test_a_plain_field_refuses_children():
    with pytest.raises(ValidationError) as caught:
        (xml("<A>5</A>", "<A><B>7</B></A>") | Validate(Payment)).collect()
    assert (caught.value.line, caught.value.column) == (2, "A")


def test_a_model_that_wants_the_element_gets_it_whole():
    class Amount(pydantic.BaseModel):
        c: str
        value: int = pydantic.Field(alias="#text")

    class Whole(pydantic.BaseModel):
        A: Amount
        B: str

        @pydantic.field_validator("B", mode="before")
        @classmethod
        def with_unit(cls, element):
            return element["#text"] + element["unit"]

    rows = (xml('<A c="E">5</A><B unit="kg">7</B>') | Validate(Whole)).collect()
    assert rows == [{"A": {"c": "E", "value": 5}, "B": "7kg"}]


def test_a_frame_converts_the_text():
    frame = pd.read_xml(io.BytesIO(document('<A c="E">5</A>', '<A c="G">16</A>')))
    assert pd.to_numeric(frame["A"]).sum() == frame["A"].astype(int).sum() == 21


def test_lists_takes_a_path():
    source = xml("<p><z>7</z></p><z>8</z><a.b>9</a.b><bs/>", lists=["p.z", "a.b"])
    assert source.collect() == [{"p": {"z": ["7"]}, "z": "8", "a.b": ["9"], "bs": ""}]
    with pytest.raises(PlanError, match='did you mean "item"'):
        xml("<p><item>7</item></p>", lists="p.itme").collect()
