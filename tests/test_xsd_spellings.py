"""Values that an XML schema allows and a column's type cannot hold as they are."""

from datetime import date, datetime, time, timezone

import pyarrow as pa
import pytest
import tamis.frame as pd
from tamis import CastError, XMLSource
from xsd_tools import XSI, element, root, schema, sequence


def source(kind, *texts, most=1, **options):
    rows = "".join(f"<r><e>{text}</e></r>" for text in texts)
    row = f"<xs:complexType>{sequence(element('e', kind, most))}</xs:complexType>"
    xsd = schema(root(sequence(f'<xs:element name="r">{row}</xs:element>', most=9), "all"))
    return XMLSource(f"<all>{rows}</all>".encode(), "r", xsd=xsd, **options)


def values(rows):
    return rows.to_arrow()["e"].to_pylist()


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("xs:date", "2024-01-02Z", date(2024, 1, 2)),
        ("xs:date", " 2024-01-02+14:00 ", date(2024, 1, 2)),
        ("xs:date", "2024-01-02-05:00", date(2024, 1, 2)),
        ("xs:time", "13:00:00Z", time(13)),
        ("xs:time", "13:00:00.1234560+00:00", time(13, 0, 0, 123456)),
        ("xs:time", "24:00:00", time(0)),
        ("xs:dateTime", "2024-02-28T24:00:00", datetime(2024, 2, 29)),
        (
            "xs:dateTime",
            "2024-01-02T03:04:05.123456000000+01:00",
            datetime(2024, 1, 2, 2, 4, 5, 123456, timezone.utc),
        ),
    ],
)
def test_a_valid_date_or_time_is_read(kind, text, expected):
    assert values(source(kind, text, "")) == [expected, None]


@pytest.mark.parametrize(
    ("kind", "text"),
    [("xs:date", "Z"), ("xs:date", "2024-02-30Z"), ("xs:time", "24:00:01"), ("xs:int", "x")],
)
def test_an_invalid_value_is_still_an_error(kind, text):
    with pytest.raises(CastError, match="schema="):
        source(kind, text).to_arrow()


@pytest.mark.parametrize(
    ("kind", "text"),
    [("xs:time", "13:00:00+02:00"), ("xs:dateTime", "2024-01-02T03:04:05.1234567Z")],
)
def test_a_value_that_its_type_cannot_hold_is_an_error(kind, text):
    with pytest.raises(CastError, match="schema="):
        source(kind, text).to_arrow()


def test_a_text_type_replaces_that_of_the_schema():
    texts = ["2024-01-02+02:00", "soon"]
    assert values(source("xs:date", *texts, schema={"e": str})) == texts
    listed = source("xs:date", *texts, most=2, schema={"e": pa.list_(pa.string())})
    assert values(listed) == [[text] for text in texts]


def test_a_frame_parses_a_date_that_the_schema_has_typed():
    xsd = schema(root(sequence(element("e", "xs:date"))))
    frame = pd.read_xml(b"<r><e>2024-01-02</e></r>", row_tag="r", xsd=xsd, parse_dates=["e"])
    assert frame["e"].tolist() == [datetime(2024, 1, 2)]


def test_an_untyped_element_keeps_the_type_that_it_names():
    document = f'<r {XSI}><e xsi:type="xs:int">1</e></r>'.encode()
    xsd = schema(root(sequence(element("e", "xs:anyType"))))
    assert values(XMLSource(document, "r", xsd=xsd)) == [{"xsi:type": "xs:int", "#text": "1"}]
