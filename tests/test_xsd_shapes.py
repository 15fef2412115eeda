"""What `xsd=` makes of each part of the schema language."""

import random
import re
from datetime import date, datetime, time, timezone
from decimal import Decimal

import pyarrow as pa
import pytest
import xmlschema
from tamis import CastError, ParseError, XMLSource
from xsd_tools import (
    XSI,
    attribute,
    choice,
    complex_type,
    derived,
    element,
    ref,
    restricted,
    root,
    schema,
    sequence,
)


def read(xsd, inner, attributes=""):
    """The table of one `r`, which xmlschema has found valid."""
    document = f"<r {XSI} {attributes}>{inner}</r>"
    xmlschema.XMLSchema11(xsd.decode()).validate(document)
    return XMLSource(document.encode(), "r", xsd=xsd).to_arrow()


def row(xsd, inner, attributes=""):
    (only,) = read(xsd, inner, attributes).to_pylist()
    return only


def lists_in(table):
    return {field.name for field in table.schema if pa.types.is_list(field.type)}


A, B, C = element("a"), element("b"), element("c")
GROUP = f'<xs:group name="g"><xs:sequence>{A}{B}</xs:sequence></xs:group>'
REQUIRED = '<xs:element name="{}" type="xs:string"/>'.format


@pytest.mark.parametrize(
    ("content", "lists"),
    [
        (sequence(A, B), ""),
        (sequence(element("a", most=2), B), "a"),
        (sequence(A, element("b", most="unbounded")), "b"),
        (sequence(A, B, most=3), "ab"),
        (choice(A, B, most="unbounded"), "ab"),
        (sequence(A, choice(sequence(B), most=2)), "b"),
        (sequence(REQUIRED("a"), B, A), "a"),
        (choice(sequence(REQUIRED("a"), B), sequence(REQUIRED("b"), A)), ""),
        ('<xs:group ref="g"/>', ""),
        ('<xs:group ref="g" maxOccurs="2"/>', "ab"),
        (f"<xs:all>{A}{B}</xs:all>", ""),
        (f"<xs:all>{A}{element('b', most=5)}</xs:all>", "b"),
        (sequence(A, B, element("c", most=0), sequence(element("d"), most=0)), ""),
    ],
)
def test_a_child_is_a_list_if_it_may_repeat(content, lists):
    table = read(schema(root(content) + GROUP), "<a>1</a>")
    assert lists_in(table) == set(lists)
    assert table.column_names == ["a", "b"]
    assert table["a"].to_pylist() == [["1"] if "a" in lists else "1"]


def random_model(rng, depth):
    """A content model, and the regular expression for the children that it allows."""
    most = rng.choice([1, 1, 1, 1, 1, 1, 2, "unbounded"])
    times = "*" if most == "unbounded" else f"{{0,{most}}}"
    if depth == 0:
        name = rng.choice("abcdef")
        return element(name, most=most), name + times
    count = rng.randint(1, 3)
    parts, patterns = zip(
        *(random_model(rng, rng.randrange(depth)) for _ in range(count)), strict=True
    )
    group, between = rng.choice([(sequence, ""), (choice, "|")])
    return group(*parts, most=most), f"(?:{between.join(patterns)}){times}"


def test_lists_in_random_content_models():
    rng = random.Random(19)
    models = {f"m{n}": random_model(rng, 3) for n in range(150)}
    types = "".join(complex_type(name, content) for name, (content, _) in models.items())
    xsd = schema(root(sequence(*(element(name, name) for name in models))) + types)
    columns = XMLSource(b"<r/>", "r", xsd=xsd).schema()
    for name, (_, pattern) in models.items():
        found = {field.name: pa.types.is_list(field.type) for field in columns.field(name).type}
        allowed = [child for child in "abcdef" if re.fullmatch(pattern, child)]
        assert found == {child: bool(re.fullmatch(pattern, child * 2)) for child in allowed}


def decimals(scale):
    return pa.decimal128(38, scale)


@pytest.mark.parametrize(
    ("base", "facets", "text", "arrow_type"),
    [
        ("integer", {}, "-9223372036854775808", pa.int64()),
        ("integer", {}, " +007\n", pa.int64()),
        ("long", {}, "9223372036854775807", pa.int64()),
        ("unsignedInt", {}, "4294967295", pa.int64()),
        ("byte", {}, "-128", pa.int64()),
        ("nonNegativeInteger", {}, "0", pa.int64()),
        ("integer", {"totalDigits": 18}, "9" * 18, pa.int64()),
        ("integer", {"maxExclusive": 2**63}, str(2**63 - 1), pa.int64()),
        ("long", {"totalDigits": 19}, "12", pa.int64()),
        ("unsignedLong", {"maxInclusive": 1000}, "12", pa.int64()),
        ("unsignedLong", {}, str(2**64 - 1), decimals(0)),
        ("integer", {"totalDigits": 19}, "9" * 19, decimals(0)),
        ("positiveInteger", {"totalDigits": 38}, "9" * 38, decimals(0)),
        ("integer", {"maxInclusive": 2**63}, str(2**63), decimals(0)),
        ("integer", {"minInclusive": -(10**20)}, str(-(10**20)), decimals(0)),
        ("integer", {"enumeration": 10**20}, str(10**20), decimals(0)),
        ("decimal", {"fractionDigits": 2}, "1234.5", decimals(2)),
        ("decimal", {"fractionDigits": 2}, "1.500", decimals(2)),
        ("decimal", {"fractionDigits": 3}, "1.234", decimals(3)),
        ("decimal", {"fractionDigits": 0}, "12.", decimals(0)),
        ("decimal", {"totalDigits": 18, "fractionDigits": 5}, "9" * 18, decimals(5)),
        ("decimal", {}, "-.123456789012345678", decimals(18)),
        ("double", {}, "12E3", pa.float64()),
        ("double", {}, "-INF", pa.float64()),
        ("float", {}, "0.1", pa.float64()),
        ("boolean", {}, "true", pa.bool_()),
        ("boolean", {}, "0", pa.bool_()),
    ],
)
def test_numbers_are_those_that_xmlschema_decodes(base, facets, text, arrow_type):
    content = sequence(element("e", "T"), element("again", "Again")) + attribute("a", "T")
    xsd = schema(root(content) + restricted("T", f"xs:{base}", **facets) + restricted("Again", "T"))
    table = read(xsd, f"<e>{text}</e><again>{text}</again>", f'a="{text}"')
    expected = xmlschema.XMLSchema(xsd.decode()).types["T"].decode(text)
    assert table.schema.types == [arrow_type] * 3
    assert table.to_pylist() == [dict.fromkeys(("a", "e", "again"), expected)]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("date", "2024-02-29", date(2024, 2, 29)),
        ("time", "13:20:00.25", time(13, 20, 0, 250_000)),
        ("dateTime", "2024-02-29T13:20:00", datetime(2024, 2, 29, 13, 20)),
        (
            "dateTime",
            "2024-02-29T13:20:00+02:00",
            datetime(2024, 2, 29, 11, 20, 0, 0, timezone.utc),
        ),
        (
            "dateTimeStamp",
            "2024-02-29T13:20:00Z",
            datetime(2024, 2, 29, 13, 20, 0, 0, timezone.utc),
        ),
    ],
)
def test_dates_and_times(name, text, expected):
    xsd = schema(root(sequence(element("e", f"xs:{name}"))))
    assert row(xsd, f"<e>{text}</e>") == {"e": expected}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("xs:string", "007"),
        ("xs:string", "12"),
        ("xs:token", "2024-01-01"),
        ("xs:anySimpleType", "12"),
        ("xs:duration", "P1DT2H"),
        ("xs:gYear", "2024"),
        ("xs:gYearMonth", "2024-02"),
        ("xs:gDay", "---05"),
        ("xs:hexBinary", "1234"),
        ("xs:base64Binary", "1234"),
        ("xs:NMTOKENS", "1 2"),
        ("Digits", "12345"),
        ("Union", "12"),
        ("FromUnion", "12"),
        ("List", "12"),
        ("FromList", "1 2"),
        ("LongInteger", "9" * 40),
        ("LongDecimal", "0." + "9" * 40),
    ],
)
@pytest.mark.parametrize("infer_types", [False, True])
def test_what_stays_text(name, text, infer_types):
    xsd = schema(
        root(sequence(element("e", name)))
        + restricted("Digits", "xs:string", pattern="[0-9]{5}")
        + '<xs:simpleType name="Union"><xs:union memberTypes="xs:int xs:date"/></xs:simpleType>'
        + '<xs:simpleType name="List"><xs:list itemType="xs:int"/></xs:simpleType>'
        + restricted("FromUnion", "Union", pattern="1.*")
        + restricted("FromList", "List", maxLength=2)
        + restricted("LongInteger", "xs:integer", totalDigits=40)
        + restricted("LongDecimal", "xs:decimal", fractionDigits=40)
    )
    source = XMLSource(f"<r><e>{text}</e></r>".encode(), "r", xsd=xsd, infer_types=infer_types)
    assert source.collect() == [{"e": text}]


@pytest.mark.parametrize(
    ("name", "text"), [("integer", str(2**63)), ("decimal", "0." + "1" * 19), ("decimal", "1" * 21)]
)
def test_a_valid_number_that_its_column_cannot_hold_is_an_error(name, text):
    with pytest.raises(CastError, match=text):
        read(schema(root(sequence(element("e", f"xs:{name}")))), f"<e>{text}</e>")


def test_simple_content_with_attributes():
    xsd = schema(
        root(sequence(element("price", "Price"), element("cents", "Cents"), element("n", "Few")))
        + derived("Price", "extension", "xs:decimal", attribute("unit"), "simpleContent")
        + derived(
            "Cents", "restriction", "Price", '<xs:fractionDigits value="2"/>', "simpleContent"
        )
        + derived("Count", "extension", "xs:int", attribute("exact", "xs:boolean"), "simpleContent")
        + derived("Few", "restriction", "Count", '<xs:maxInclusive value="9"/>', "simpleContent")
    )
    table = read(xsd, '<price unit="EUR">1.125</price><cents>2.5</cents><n exact="1">3</n>')
    assert [each.field("#text").type for each in table.schema.types] == [
        decimals(18),
        decimals(2),
        pa.int64(),
    ]
    assert table.to_pylist() == [
        {
            "price": {"xsi:type": None, "unit": "EUR", "#text": Decimal("1.125")},
            "cents": {"unit": None, "#text": Decimal("2.5")},
            "n": {"exact": True, "#text": 3},
        }
    ]


BASE = complex_type(
    "Base", sequence(element("a", most=9), B) + attribute("x") + attribute("y", "xs:int")
)


def test_an_extension_has_the_members_of_its_base_first():
    more = derived("More", "extension", "Base", sequence(C) + attribute("z"))
    found = row(schema('<xs:element name="r" type="More"/>' + BASE + more), "<c>3</c>", 'y="2"')
    assert list(found) == ["x", "y", "z", "a", "b", "c"]
    assert (found["y"], found["c"]) == (2, "3")


def test_a_restriction_has_only_what_it_keeps():
    kept = sequence(A) + '<xs:attribute name="x" use="prohibited"/>'
    xsd = schema(
        '<xs:element name="r" type="Less"/>' + BASE + derived("Less", "restriction", "Base", kept)
    )
    assert row(xsd, "<a>1</a>", 'y="2"') == {"y": 2, "a": "1"}


def test_a_restriction_does_not_inherit_a_wildcard():
    xsd = schema(
        '<xs:element name="r" type="Closed"/>'
        + complex_type("Open", sequence(A) + '<xs:anyAttribute processContents="lax"/>')
        + derived("Closed", "restriction", "Open", sequence(A))
    )
    with pytest.raises(ParseError, match="stray"):
        XMLSource(b'<r stray="1"><a/></r>', "r", xsd=xsd).collect()


def shapes(block=""):
    return schema(
        root(sequence(f'<xs:element name="shape" type="Shape" maxOccurs="9" {block}/>'))
        + complex_type("Shape", sequence(element("name")))
        + derived("Circle", "extension", "Shape", sequence(element("size", "xs:int")))
        + derived("Ring", "extension", "Circle", attribute("hole", "xs:int"))
        + derived("Path", "extension", "Shape", sequence(element("size", "xs:decimal", 2)))
    )


def test_xsi_type_chooses_among_the_members_of_all_derived_types():
    found = row(
        shapes(),
        '<shape><name>dot</name></shape><shape xsi:type="Ring" hole="1"><size>2</size></shape>'
        '<shape xsi:type="Path"><size>0.5</size><size>3</size></shape>',
    )
    assert [{k: v for k, v in each.items() if v} for each in found["shape"]] == [
        {"name": "dot"},
        {"xsi:type": "Ring", "hole": 1, "size": [Decimal(2)]},
        {"xsi:type": "Path", "size": [Decimal("0.5"), Decimal(3)]},
    ]


def test_blocked_types_add_no_columns():
    found = row(shapes('block="extension"'), "<shape><name>dot</name></shape>")
    assert found == {"shape": [{"name": "dot"}]}


def test_members_whose_types_clash_are_text():
    xsd = schema(
        '<xs:element name="r" type="Any"/>'
        + complex_type("Any", "", 'abstract="true"')
        + derived("Day", "extension", "Any", sequence(element("v", "xs:date")))
        + derived("Count", "extension", "Any", sequence(element("v", "xs:int")))
    )
    assert row(xsd, "<v>07</v>", 'xsi:type="Count"') == {"xsi:type": "Count", "v": "07"}


def test_a_string_stays_plain_although_types_derive_from_it():
    noted = derived("Noted", "extension", "xs:string", attribute("note"), "simpleContent")
    assert row(schema(root(sequence(A)) + noted), "<a>1</a>") == {"a": "1"}


@pytest.mark.parametrize("most", [1, 2])
def test_substitution_groups(most):
    xsd = schema(
        root(sequence(ref("head", most)))
        + '<xs:element name="head" type="xs:decimal" abstract="true"/>'
        + '<xs:element name="zed" type="xs:int" substitutionGroup="head"/>'
        + '<xs:element name="middle" substitutionGroup="head" abstract="true"/>'
        + '<xs:element name="leaf" type="xs:decimal" substitutionGroup="middle"/>'
    )
    table = read(xsd, "<leaf>1.5</leaf>")
    assert table.column_names == ["zed", "leaf"]
    assert lists_in(table) == ({"zed", "leaf"} if most > 1 else set())
    assert table["leaf"].to_pylist() == [[Decimal("1.5")] if most > 1 else Decimal("1.5")]


def test_an_abstract_element_is_no_root():
    xsd = schema(root(sequence(A)) + '<xs:element name="head" type="xs:int" abstract="true"/>')
    with pytest.raises(ParseError, match="head"):
        XMLSource(b"<head>1</head>", xsd=xsd).tables().to_arrow()


def test_any_type_is_read_as_without_a_schema():
    untyped = '<xs:element name="plain"/>' + element("free", "xs:anyType")
    xsd = schema(root(sequence(untyped, element("n", "xs:int"))))
    inner = '<plain>007</plain><free k="v"><x>1</x><x>2</x></free><n>3</n>'
    found = row(xsd, inner)
    found["free"].pop("#text", None)
    assert found == {"plain": "007", "free": {"k": "v", "x": ["1", "2"]}, "n": 3}


def test_wildcards_take_what_is_not_declared():
    other = '<xs:any namespace="##other" processContents="skip" maxOccurs="9"/>'
    content = sequence(element("n", "xs:int"), other) + '<xs:anyAttribute processContents="skip"/>'
    found = row(schema(root(content)), '<n>1</n><o:x xmlns:o="urn:o">2</o:x>', 'k="v"')
    assert found == {"k": "v", "n": 1, "o:x": "2"}


def test_mixed_content_keeps_its_text_and_its_children():
    xsd = schema(
        root(sequence(element("p", "P"), element("q", "OnlyText")))
        + complex_type("P", sequence(element("n", "xs:int", 9)), 'mixed="true"')
        + complex_type("OnlyText", "", 'mixed="true"')
    )
    found = row(xsd, "<p>from <n>1</n> to <n>2</n>.</p><q>words</q>")
    assert found == {"p": {"n": [1, 2], "#text": "from 1 to 2."}, "q": "words"}


def test_an_element_without_content_tells_whether_it_is_there():
    xsd = schema(
        root(sequence(element("a", "Flag"), element("b", "Flag"))) + complex_type("Flag", "")
    )
    assert row(xsd, "<a/>") == {"a": "", "b": None}


def test_a_recursive_type_is_as_deep_as_the_input():
    part = complex_type("Part", sequence(element("part", "Part", 9)) + attribute("n", "xs:int"))
    xsd = schema('<xs:element name="r" type="Part"/>' + part)
    found = row(xsd, '<part n="2"><part n="3"><part n="4"/></part></part>', 'n="1"')
    numbers = [found["n"]]
    while found.get("part"):
        (found,) = found["part"]
        numbers.append(found["n"])
    assert numbers == [1, 2, 3, 4]


def test_a_schema_with_more_paths_than_could_be_listed():
    levels = [
        complex_type(f"T{n}", sequence(*(element(name, f"T{n + 1}") for name in "abc")))
        for n in range(30)
    ]
    xsd = schema('<xs:element name="r" type="T0"/>' + "".join(levels) + restricted("T30", "xs:int"))
    found = XMLSource(f"<r>{'<b>' * 30}7{'</b>' * 30}</r>".encode(), "r", xsd=xsd).collect()[0]
    for _ in range(30):
        found = found["b"]
    assert found == 7


def test_default_and_fixed_values_are_not_filled_in():
    content = sequence('<xs:element name="e" type="xs:string" default="x"/>')
    content += '<xs:attribute name="a" type="xs:int" default="1"/>'
    content += '<xs:attribute name="b" type="xs:int" fixed="2"/>'
    assert row(schema(root(content)), "<e/>") == {"a": None, "b": None, "e": ""}


def test_nil_is_null():
    xsd = schema(root(sequence('<xs:element name="e" type="xs:int" nillable="true"/>')))
    assert row(xsd, '<e xsi:nil="true"/>') == {"e": None}


def test_namesakes_get_columns_of_their_own():
    other = schema('<xs:element name="a" type="xs:int"/>' + attribute("k", "xs:int"), "urn:o")
    content = sequence(A, ref("o:a"), element("a.1")) + attribute("k") + attribute("a")
    main = schema(
        '<xs:import namespace="urn:o"/>' + root(content + '<xs:attribute ref="o:k"/>'),
        more='xmlns:o="urn:o"',
    )
    document = b'<r xmlns:p="urn:o" k="1" p:k="2" a="3"><a>4</a><p:a>5</p:a><a.1>6</a.1></r>'
    assert XMLSource(document, "r", xsd=[main, other]).collect() == [
        {"k": "1", "k.1": 2, "@a": "3", "a": "4", "a.2": 5, "a.1": "6"}
    ]


def test_xsd_11_alternatives_open_content_and_assertions():
    xsd = schema(
        '<xs:element name="r" type="Plain">'
        '<xs:alternative test="@kind = \'open\'" type="Open"/></xs:element>'
        + complex_type("Plain", attribute("kind"), 'block="#all"')
        + derived(
            "Open",
            "extension",
            "Plain",
            '<xs:openContent><xs:any processContents="skip"/></xs:openContent>'
            + sequence(element("n", "xs:int"))
            + '<xs:assert test="n > 0"/>',
        )
    )
    found = XMLSource(b'<r kind="open"><x>1</x><n>2</n></r>', "r", xsd=xsd).collect()
    assert found == [{"kind": "open", "n": 2, "x": "1"}]


def test_a_schema_that_only_xsd_10_takes():
    content = f'<xs:complexContent mixed="true"><xs:restriction base="xs:anyType">{sequence(A)}'
    content += "</xs:restriction></xs:complexContent>"
    xsd = schema('<xs:element name="r" type="T"/>' + complex_type("T", content, 'mixed="false"'))
    with pytest.raises(xmlschema.XMLSchemaParseError):
        xmlschema.XMLSchema11(xsd.decode())
    assert XMLSource(b"<r>x<a>1</a></r>", "r", xsd=xsd).collect() == [{"a": "1", "#text": "x1"}]
