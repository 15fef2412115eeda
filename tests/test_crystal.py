"""CrystalXMLSource: both dialects, groups, subreports and edited exports."""

import xml.etree.ElementTree as ET

import pytest
from tamis import CastTypes, CrystalXMLSource, FilterRows, ParseError, PlanError, SelectFields, col

pytestmark = pytest.mark.usefixtures("every_tuning")


class Current:
    """Writes the parts of a report. Headers, footers and details are lists of sections."""

    def field(self, name, value, expression=None):
        return (
            f'<Field Name="{name}" FieldName="{expression or f"{{T.{name}}}"}">'
            f"<FormattedValue>~{value}</FormattedValue><Value>{value}</Value></Field>\n"
        )

    def text(self, name, value):
        return f'<Text Name="{name}"><TextValue>{value}</TextValue>\n</Text>\n'

    def area(self, tag, sections, attributes=""):
        body = "".join(
            f'<Section SectionNumber="{2 * n}">\n{section}</Section>\n'
            for n, section in enumerate(sections)
        )
        return f"<{tag}{attributes}>\n{body}</{tag}>\n"

    def details(self, *sections):
        return self.area("Details", sections, ' Level="1"')

    def framed(self, kind, body, header, footer):
        above = self.area(f"{kind}Header", [header]) if header else ""
        return above + body + (self.area(f"{kind}Footer", [footer]) if footer else "")

    def group(self, body, header="", footer=""):
        return f'<Group Level="1">\n{self.framed("Group", body, header, footer)}</Group>\n'

    def subreport(self, name, body):
        return f'<Subreport Name="{name}">\n{body}</Subreport>\n'

    def report(self, body, header="", footer=""):
        return (
            '<?xml version="1.0" encoding="UTF-8" ?>\n'
            '<CrystalReport xmlns="urn:crystal-reports:schemas:report-detail">\n'
            f"{self.framed('Report', body, header, footer)}</CrystalReport>"
        )


class Legacy(Current):
    def object(self, kind, name, body, attributes=""):
        return (
            f'<FormattedReportObject xsi:type="CTFormatted{kind}"{attributes}>'
            f"<ObjectName>{name}</ObjectName>\n{body}</FormattedReportObject>\n"
        )

    def field(self, name, value, expression=None):
        body = f"<FormattedValue>~{value}</FormattedValue>\n<Value>{value}</Value>\n"
        expression = expression or f"{{T.{name}}}"
        return self.object("Field", name, body, f' Type="xsd:long" FieldName="{expression}"')

    def text(self, name, value):
        return self.object("Text", name, f"<TextValue>{value}</TextValue>\n")

    def area(self, tag, sections):
        body = "".join(
            f'<FormattedSection SectionNumber="{n}"><FormattedReportObjects>\n{section}'
            "</FormattedReportObjects></FormattedSection>\n"
            for n, section in enumerate(sections)
        )
        kind = tag.removeprefix("Group").removeprefix("Report")
        return (
            f'<FormattedArea Type="{kind}"><FormattedSections>{body}'
            "</FormattedSections></FormattedArea>\n"
        )

    def pair(self, kind, body):
        return f'<FormattedAreaPair Level="1" Type="{kind}">\n{body}</FormattedAreaPair>\n'

    def details(self, *sections):
        return self.pair("Details", self.area("Details", sections))

    def group(self, body, header="", footer=""):
        return self.pair("Group", self.framed("Group", body, header, footer))

    def subreport(self, name, body):
        return self.object("Subreport", name, self.pair("Report", body))

    def report(self, body, header="", footer=""):
        return (
            "<FormattedReport xmlns = 'urn:crystal-reports:schemas'"
            " xmlns:xsi = 'http://www.w3.org/2000/10/XMLSchema-instance'\n>"
            f"{self.pair('Report', self.framed('Report', body, header, footer))}</FormattedReport>"
        )


@pytest.fixture(params=[Current(), Legacy()], ids=["current", "legacy"])
def x(request):
    return request.param


def read(document, **options):
    table = CrystalXMLSource(document.encode(), **options).to_arrow(threads=2)
    table.validate(full=True)
    return table.to_pylist()


def test_fields_and_texts_of_every_section_are_columns(x):
    full = x.details(x.field("a", " 1&amp;\r\n2"), "", x.text("t", "T") + x.field("b", ""))
    expected = [
        {"a": " 1&\n2", "t": "T", "b": ""},
        {"a": None, "t": None, "b": "3"},
        {"a": None, "t": None, "b": None},
    ]
    body = (full + x.details(x.field("b", 3)) + x.details()) * 4
    assert read(x.report(body, header=x.field("a", "title"))) == expected * 4


def test_names_and_values(x):
    row = x.field("a", 1) + x.field("b", 2, "Sum ({@A}, &quot;d&quot;)") + x.text("t", "T")
    document = x.report(x.details(row) * 4)
    assert read(document, names="field") == [{"T.a": "1", 'Sum ({@A}, "d")': "2", "t": "T"}] * 4
    assert read(document, values="formatted") == [{"a": "~1", "b": "~2", "t": "T"}] * 4


def test_a_repeated_name_gets_a_suffix(x):
    thrice = x.details(x.field("a", 1) + x.field("a", 2), x.text("a", 3))
    document = x.report((x.details(x.field("a", 0)) + thrice) * 4)
    expected = [{"a": "0", "a.1": None, "a.2": None}, {"a": "1", "a.1": "2", "a.2": "3"}]
    assert read(document) == expected * 4
    assert read(document, schema={"a.1": str}) == [{"a.1": None}, {"a.1": "2"}] * 4


def test_a_suffix_does_not_take_the_place_of_a_field(x):
    row = x.details(x.field("a", 1) + x.field("a", 2) + x.field("a.1", 3))
    assert [sorted(row.values()) for row in read(x.report(row * 3))] == [["1", "2", "3"]] * 3


def grouped(x):
    def month(y, m):
        rows = "".join(x.details(x.field("n", n)) for n in range(m))
        return x.group(rows, footer=x.field("sum", f"{y}-{m}") + x.text("month", f"M{m}"))

    years = (
        x.group("".join(month(y, m) for m in range(3)), header=x.field("year", y)) for y in range(4)
    )
    return x.report("".join(years), header=x.text("title", "Log"), footer=x.field("all", 9))


KEYS = [(y, m, n) for y in range(4) for m in range(3) for n in range(m)]


def test_groups_adds_the_fields_of_headers_and_footers(x):
    assert read(grouped(x)) == [{"n": f"{n}"} for _, _, n in KEYS]
    assert read(grouped(x), groups=True) == [
        {"year": f"{y}", "sum": f"{y}-{m}", "n": f"{n}"} for y, m, n in KEYS
    ]


def test_named_groups_reach_texts_and_the_report(x):
    assert read(grouped(x), groups=["month", "title", "all"]) == [
        {"month": f"M{m}", "title": "Log", "all": "9", "n": f"{n}"} for _, m, n in KEYS
    ]


def test_group_values_can_be_filtered_and_cast(x):
    source = CrystalXMLSource(grouped(x).encode(), groups=True) | CastTypes({"year": int})
    rows = (source | FilterRows(col("year") > 1) | SelectFields("year")).collect(threads=2)
    assert rows == [{"year": y} for y, _, _ in KEYS if y > 1]


def test_group_values_on_offer_are_listed(x):
    plan = CrystalXMLSource(grouped(x).encode()).explain()
    offer = next(line for line in plan.splitlines() if "groups=" in line)
    assert all(name in offer for name in ("year", "sum", "month", "title", "all"))
    with pytest.raises(PlanError, match='"month"'):
        read(grouped(x), groups=["mnth"])


def test_a_group_value_does_not_leak_into_the_next_group(x):
    row = x.details(x.field("k", "row"))
    rows = read(x.report((x.group(row, x.field("k", "g")) + x.group(row)) * 3), groups=True)
    assert rows == [{"k": "row", "k.1": "g"}, {"k": "row", "k.1": None}] * 3


def test_outermost_groups_as_rows(x):
    months = [
        {"sum": f"2-{m}", "month": f"M{m}", "Details": [{"n": f"{n}"} for n in range(m)] or None}
        for m in range(3)
    ]
    rows = read(grouped(x), row_tag="Group")
    assert [row["year"] for row in rows] == ["0", "1", "2", "3"]
    assert rows[2] == {"year": "2", "Group": months}


def with_subreports(x):
    def row(n):
        items = "".join(x.details(x.field("id", f"{n}.{k}")) for k in range(n % 3))
        body = x.group(items, x.field("g", n)) if items else ""
        return x.details(x.field("id", n) + x.subreport("Sub", body), x.field("after", n))

    return x.report("".join(map(row, range(9))))


def items_of(n):
    return [{"g": f"{n}", "id": f"{n}.{k}"} for k in range(n % 3)]


def test_a_subreport_is_a_list_column(x):
    assert read(with_subreports(x)) == [
        {"id": f"{n}", "Sub": items_of(n), "after": f"{n}"} for n in range(9)
    ]
    assert read(with_subreports(x), schema={"id": int}) == [{"id": n} for n in range(9)]


def test_a_subreport_as_the_rows(x):
    assert read(with_subreports(x), subreport="Sub") == [i for n in range(9) for i in items_of(n)]
    with pytest.raises((ParseError, PlanError), match='"Sub"'):
        read(with_subreports(x), subreport="Sob")


def test_a_subreport_without_details_gives_its_innermost_groups(x):
    inner = x.group("", x.field("k", 1)) + x.group("", x.field("k", 2))
    document = x.report(x.details(x.subreport("Sub", x.group(inner, x.field("g", 0)))) * 4)
    items = [{"g": "0", "k": "1"}, {"g": "0", "k": "2"}]
    assert read(document) == [{"Sub": items}] * 4
    assert read(document, subreport="Sub") == items * 4


def test_details_only_in_subreports_suggest_groups(x):
    header = x.field("k", 1) + x.subreport("Sub", x.details(x.field("a", 2)) * 2)
    document = x.report(x.group("", header) * 4)
    with pytest.raises(ParseError, match='row_tag="Group"'):
        read(document)
    assert read(document, row_tag="Group") == [{"k": "1", "Sub": [{"a": "2"}] * 2}] * 4


def test_an_empty_report_has_no_rows(x):
    assert read(x.report("")) == []


def test_a_truncated_report_is_an_error(x):
    document = with_subreports(x)
    for end in range(0, len(document), 397):
        with pytest.raises(ParseError):
            read(document[:end])


def test_a_cross_tab_is_read_as_nested_values():
    x = Current()
    cells = "".join(
        f'<Cell RowNumber="{n}"><CellValue Index="0"><Value>{n}.5</Value></CellValue></Cell>'
        for n in range(2)
    )
    table = f'<CrossTab Name="X"><Cells>{cells}</Cells></CrossTab>'
    expected = [
        {"RowNumber": f"{n}", "CellValue": {"Index": "0", "Value": f"{n}.5"}} for n in range(2)
    ]
    assert read(x.report(x.details(table) * 4)) == [{"X": {"Cells": {"Cell": expected}}}] * 4
    with pytest.raises(ParseError, match='row_tag="CrystalReport"'):
        read(x.report("", header=table))
    rows = read(x.report("", header=table), row_tag="CrystalReport")
    assert rows == [{"X": {"Cells": {"Cell": expected}}}]


EDITS = {
    "indented": ("\n<", "\n\t  <"),
    "crlf": ("\n", "\r\n"),
    "self-closing": ("<Value></Value>", "<Value/>"),
    "wrapped attributes": ('" FieldName=', '"\n    FieldName = '),
    "single quotes": ('"', "'"),
    "no namespace": (' xmlns="urn:crystal-reports:schemas:report-detail"', ""),
    "stylesheet": ("?>", '?><?xml-stylesheet href="a.xsl"?>'),
    "comments": ("</Field>", "<!-- <Details/> --></Field>"),
    "picture": ("</Section>", '<Picture Name="p" GraphicType="BolbField"/></Section>'),
    "reordered attributes": ('Name="a" FieldName="{T.a}"', 'FieldName="{T.a}" Name="a"'),
}


@pytest.mark.parametrize("edit", EDITS)
def test_edited_exports(edit):
    x = Current()
    document = x.report("".join(x.details(x.field("a", n) + x.field("b", "")) for n in range(6)))
    edited = document.replace(*EDITS[edit])
    assert edited != document
    assert read(edited) == [{"a": f"{n}", "b": ""} for n in range(6)]


def main_details(element):
    for child in element:
        if child.tag.endswith("}Details"):
            yield child
        elif child.tag.endswith("}Group"):
            yield from main_details(child)


def objects_of(details):
    row = {}
    for item in details.iterfind("{*}Section/*"):
        if item.tag.endswith(("}Field", "}Text")):
            value = "{*}Value" if item.tag.endswith("}Field") else "{*}TextValue"
            row[item.get("Name")] = item.findtext(value)
        elif item.tag.endswith("}Subreport"):
            row[item.get("Name")] = [objects_of(inner) for inner in main_details(item)]
    return row


def without_nulls(row):
    return {
        name: list(map(without_nulls, value)) if isinstance(value, list) else value
        for name, value in (row or {}).items()
        if value is not None
    }


@pytest.mark.parametrize("name", ["logbook-nested-groups.xml", "cranach-restoration-raw.xml"])
def test_real_details_equal_element_tree(name, corpus):
    path = corpus / "crystal" / name
    expected = [objects_of(details) for details in main_details(ET.parse(path).getroot())]
    assert list(map(without_nulls, CrystalXMLSource(path).collect(threads=2))) == expected
