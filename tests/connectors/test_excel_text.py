"""Text that is named as a workbook: HTML tables, Excel 2003 XML and delimited text."""

import csv
import html
import io
import random
from datetime import date, datetime, time, timedelta

import lxml.html
import pytest
import tamis
import tamis.frame as pd
from tamis import ExcelSource, ParseError, SelectFields

ROWS = [{"id": "007", "name": "Zoë"}, {"id": "8", "name": "A & B"}]
TABLE = "<table><tr><th>id<th>name<tr><td>007<td>Zoë<tr><td>8<td>A &amp; B</table>"


def values(source):
    return [list(row.values()) for row in source.collect()]


def cells(page, **options):
    return values(ExcelSource(page.encode(), header=False, **options))


class TestHtml:
    @pytest.mark.parametrize(
        "page",
        [
            TABLE.encode(),
            TABLE.encode("utf-16"),
            f"List of staff\n<br>{TABLE}".encode(),
            f"\ufeff\r\n<!DOCTYPE html><BODY><h1>Staff</h1>{TABLE}".encode(),
            f"<meta charset='windows-1252'>{TABLE}".encode("cp1252"),
            f'<meta http-equiv=Content-Type content="text/html; charset=cp1252">{TABLE}'.encode(
                "cp1252"
            ),
            f"<script>w('<table><td>a<td>b</table>')</script><!-- <table> -->{TABLE}".encode(),
            f"<table><tr><td>Staff<tr><td>May</table>{TABLE}<table></table>".encode(),
            f"<table><tr><td>Staff<tr><td>{TABLE}</table>".encode(),
            TABLE.replace("<td>8", "<td><table><tr><td><b>8</b></table>").encode(),
            TABLE.replace("</table>", "</body></html>").encode(),
            TABLE.replace("<table>", "<table><tr><td colspan=2>List of staff<tr>").encode(),
        ],
    )
    def test_as_programs_write_it(self, page, write):
        path = write("export.xls", page)
        assert ExcelSource(path).collect() == tamis.scan(path).collect() == ROWS
        assert pd.read_excel(path).to_pandas().to_dict("records") == ROWS

    def test_text_is_what_a_browser_shows(self):
        row = "<td>\n a\n <b>b</b>c <td>x<br> y<td>&nbsp;<td><p>1</p><p>2</p>"
        row += "<td>&euro;&#53;<style>p{}</style>"
        assert cells(f"<table><tr>{row}</table>") == [["a bc", "x\ny", None, "1\n2", "€5"]]

    def test_random_cells_agree_with_lxml(self):
        rng = random.Random(1)

        def cell():
            text = html.escape("".join(rng.choices("ab<>&\"'é🙂0\\", k=rng.randrange(1, 9))))
            return rng.choice(["<td>{}", "<TD a='>'>{}</TD>", "<th><i>{}</i></th>"]).format(text)

        page = "<table>" + "".join(f"<tr>{cell()}{cell()}</tr>" for _ in range(200)) + "</table>"
        rows = lxml.html.fromstring(page).iter("tr")
        assert cells(page) == [[cell.text_content() for cell in row] for row in rows]

    def test_spans_are_merged_cells(self):
        page = """<table><tfoot><tr><td>x<td>y<td>z</tfoot>
            <tr><td rowspan=2>a<td colspan="2">b<tr><td>c<td>d</table>"""
        assert cells(page) == [["a", "b", None], [None, "c", "d"], ["x", "y", "z"]]
        assert cells(page, merged="fill")[:2] == [["a", "b", "b"], ["a", "c", "d"]]

    def test_several_tables_are_sheets(self):
        second = "<table><caption>New</caption><tr><th>id<th>name<tr><td>9<td>Cy</table>"
        page = (TABLE + second).encode()
        for read in (ExcelSource, pd.read_excel):
            with pytest.raises(ParseError, match=r'2 tables\nhint: .*"Table1", "New"'):
                read(page).collect()
        assert ExcelSource(page, "Table1").collect() == ROWS
        assert pd.read_excel(page, 0).to_pandas().to_dict("records") == ROWS
        assert values(ExcelSource(page, "*", sheet_column="table"))[1:] == [
            ["8", "A & B", "Table1"],
            ["9", "Cy", "New"],
        ]

    def test_an_encoding_that_is_not_declared(self):
        with pytest.raises(ParseError, match='encoding="cp1252"'):
            ExcelSource(TABLE.encode("cp1252")).collect()
        assert ExcelSource(TABLE.encode("cp1252"), encoding="cp1252").collect() == ROWS

    @pytest.mark.parametrize(
        ("page", "said"),
        [
            (TABLE[:-12], "cut off"),
            ("<html><body>Please log in</body></html>", "without a table"),
            ("<table><td>" * 500, "limit"),
            ("<table><tr>" + "<td colspan=1000>x" * 20 + "</table>", "limit"),
        ],
    )
    def test_what_is_refused(self, page, said):
        with pytest.raises(ParseError, match=said):
            cells(page)


STYLES = {
    "zip": "00000",
    "day": "Short Date",
    "span": "[h]:mm",
    "usd": "0.00 USD",
    "money": '#,##0.00\\ "days"',
}


def cell(kind, text, attributes=""):
    return f'<Cell {attributes}><Data ss:Type="{kind}">{text}</Data></Cell>'


def sheet(name, *rows, options=""):
    rows = "\n".join(row if row.startswith("<Row") else f"<Row>{row}</Row>" for row in rows)
    return f'<Worksheet ss:Name="{name}"><Table>{rows}</Table>{options}</Worksheet>'


def xml2003(*sheets, encoding="utf-8"):
    styles = "".join(
        f'<Style ss:ID="{name}"><NumberFormat ss:Format="{html.escape(code)}"/></Style>'
        for name, code in STYLES.items()
    )
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    return f"""<?xml version="1.0" encoding="{encoding}"?><?mso-application progid="Excel.Sheet"?>
        <Workbook xmlns="{space}" xmlns:ss="{space}">
        <Styles>{styles}<Style ss:ID="heir" ss:Parent="zip"/></Styles>{"".join(sheets)}
        </Workbook>""".encode(encoding)


class TestXml2003:
    @pytest.mark.parametrize(
        ("kind", "text", "style", "expected"),
        [
            ("String", " 007 &amp;&#10;<B>é</B><![CDATA[<]]>", "", " 007 &\né<"),
            ("Number", "12", "", 12),
            ("Number", "1.0000000000000001E-2", "", 0.01),
            ("Number", "2.5", "money", 2.5),
            ("Number", "2.5", "usd", 2.5),
            ("Number", "9007199254740993", "", 9007199254740993),
            ("Number", "123456789012345678901", "", "123456789012345678901"),
            ("Number", "n/a", "", "n/a"),
            ("Number", "2035", "zip", "02035"),
            ("Number", "2035", "heir", "02035"),
            ("Number", "45355", "day", date(2024, 3, 4)),
            ("Boolean", "1", "", True),
            ("DateTime", "2024-03-04T00:00:00.000", "day", date(2024, 3, 4)),
            ("DateTime", "2024-03-04T05:06:07.000", "", datetime(2024, 3, 4, 5, 6, 7)),
            ("DateTime", "1899-12-31T08:30:00.000", "", time(8, 30)),
            ("DateTime", "1900-01-01T06:00:00.000", "span", timedelta(hours=30)),
        ],
    )
    def test_cells_keep_their_types(self, kind, text, style, expected):
        data = xml2003(sheet("s", cell("String", "v"), cell(kind, text, f'ss:StyleID="{style}"')))
        ((found,),) = values(ExcelSource(data))
        assert (found, type(found)) == (expected, type(expected))

    def test_indexes_merges_and_comments(self):
        comment = "<Cell><Comment><ss:Data>look</ss:Data></Comment></Cell>"
        first = cell("Number", 1, 'ss:MergeAcross="1" ss:MergeDown="1"') + cell("Number", 2)
        third = cell("Number", 3, 'ss:Index="3"')
        last = f'<Row ss:Index="9">{cell("Number", 4)}{comment}{cell("Number", 5)}</Row>'
        data = xml2003(sheet("s", first, third, last))
        assert values(ExcelSource(data, header=False)) == [
            [1, None, 2],
            [None, None, 3],
            [4, None, 5],
        ]
        assert values(ExcelSource(data, header=False, merged="fill"))[:2] == [[1, 1, 2], [1, 1, 3]]
        assert values(ExcelSource(data, header=False, range="C9")) == [[5]]

    @pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1"])
    def test_sheets(self, encoding, write):
        hidden = "<WorksheetOptions><Visible>SheetHidden</Visible></WorksheetOptions>"
        first = sheet("a", cell("String", "v"), cell("String", "x"), options=hidden)
        second = sheet("Été", cell("String", "v"), cell("String", "é"))
        path = write("export.xls", xml2003(first, second, sheet("none"), encoding=encoding))
        assert tamis.scan(path).collect() == [{"v": "é"}]
        assert values(ExcelSource(path, "*", sheet_column="s")) == [["x", "a"], ["é", "Été"]]

    @pytest.mark.parametrize(
        ("bad", "said"), [(cell("Error", "#REF!"), "#REF!"), ('<Cell ss:Formula="=1"/>', "formula")]
    )
    def test_error_cells(self, bad, said):
        header = cell("String", "a") + cell("String", "b")
        source = ExcelSource(xml2003(sheet("s", header, cell("Number", 1) + bad)))
        with pytest.raises(ParseError, match=f"line 2.*{said}"):
            source.collect()
        assert values(source | SelectFields(["a"])) == [[1]]

    def test_a_file_that_is_cut_is_refused(self):
        whole = xml2003(sheet("s", *(cell("Number", n) for n in range(9))))
        for end in range(len(whole) - 400, len(whole), 7):
            with pytest.raises(ParseError):
                ExcelSource(whole[:end]).collect()


class TestDelimited:
    @pytest.mark.parametrize("delimiter", "\t,;")
    @pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
    def test_it_agrees_with_csv(self, delimiter, encoding, write):
        rows = [["id", "name"], ["007", 'Zoë "Z"\nNy'], ["8", f"a{delimiter}b"]]
        csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(
            [["List of staff"], [], *rows]
        )
        path = write("export.xls", text.getvalue().encode(encoding))
        assert values(ExcelSource(path)) == rows[1:]
        assert ExcelSource(path, range="B3:B4").collect() == [{"name": rows[1][1]}]

    @pytest.mark.parametrize(
        ("text", "said"),
        [
            ('a\tb\n1\t"x\n2\ty\n', "line 2.*quote"),
            ("a\tb\tc\n1\t2\t3\n4\t5", "line 3.*cut off"),
            ("Access denied\n", "not an xlsx"),
            ('{"error": 1, "why": "x"}', "not an xlsx"),
        ],
    )
    def test_what_is_refused(self, text, said, write):
        with pytest.raises(ParseError, match=said):
            ExcelSource(write("export.xls", text)).collect()


def test_files_of_every_kind_line_up(write, tmp_path):
    write("1.xls", TABLE)
    write("2.xls", "name\tid\nCy\t9\n")
    write("3.xls", xml2003(sheet("s", cell("String", "id"), cell("Number", 10))))
    assert values(ExcelSource(tmp_path / "*.xls"))[1:] == [
        ["8", "A & B"],
        ["9", "Cy"],
        ["10", None],
    ]
