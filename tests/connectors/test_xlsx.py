"""The XML inside an xlsx file, as programs other than Excel write it."""

import io
import random
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
from python_calamine import CalamineWorkbook
from tamis import ExcelSink, ExcelSource, IterSource, ParseError

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def links(*targets):
    each = (
        f'<Relationship Id="{kind}" Type="{LINKS}/{kind}" Target="{to}"/>' for kind, to in targets
    )
    return f"<Relationships>{''.join(each)}</Relationships>"


def workbook(rows, strings="", encoding="utf-8", sheet="worksheets/sheet1.xml"):
    parts = {
        "_rels/.rels": links(("officeDocument", "xl/workbook.xml")),
        "xl/workbook.xml": f'<workbook xmlns="{MAIN}" xmlns:r="{LINKS}"><sheets>'
        '<sheet name="S" sheetId="1" r:id="worksheet"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": links(
            ("worksheet", sheet), ("sharedStrings", "sharedStrings.xml")
        ),
        "xl/sharedStrings.xml": f'<sst xmlns="{MAIN}">{strings}</sst>',
        "xl/worksheets/sheet1.xml": f'<worksheet xmlns="{MAIN}" xmlns:x="{MAIN}">'
        f"<sheetData>{rows}</sheetData></worksheet>",
    }
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text.encode(encoding))
    return out.getvalue()


def cells(data, **options):
    source = ExcelSource(data, header=False, skip_rows=0, skip_footer=0)
    return [list(row.values()) for row in source.collect(**options)]


def by_calamine(data):
    rows = (
        CalamineWorkbook.from_filelike(io.BytesIO(data))
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    return [
        [None if cell == "" else cell for cell in row] for row in rows if any(c != "" for c in row)
    ]


STRINGS = {
    "<t>a &amp; b</t>": "a & b",
    '<t xml:space="preserve"> a\tb\\n </t>': " a\tb\\n ",
    "<t>\n  indented\n</t>": "indented",
    "<t><![CDATA[<b>]]></t>": "<b>",
    '<r><rPr><b/></rPr><t>bold</t></r><r><t xml:space="preserve"> plain</t></r>': "bold plain",
    "<r><t>Hello</t></r><r><t> </t></r><r><t>World</t></r>": "Hello World",
    '<t>東京</t><rPh sb="0" eb="2"><t>トウキョウ</t></rPh>': "東京",
    "<t>a_x000D_b_x005F_x0041_ _x12_</t>": "a\rb_x0041_ _x12_",
    "<t>_xD83D__xDE42_</t>": "🙂",
}


@pytest.mark.usefixtures("every_tuning")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_strings_read_alike_whether_shared_or_inline(encoding):
    row = '<row><c t="s"><v>{}</v></c><c t="inlineStr"><is>{}</is></c></row>'
    rows = "".join(row.format(*pair) for pair in enumerate(STRINGS, 1))
    data = workbook(rows, "<si/>" + "".join(f"<si>{text}</si>" for text in STRINGS), encoding)
    assert cells(data) == [[text, text] for text in STRINGS.values()]


def random_rows(rng, count):
    """Some rows and cells say where they are, and the others follow the last that did."""
    written, number = [], 0
    for _ in range(count):
        is_placed = rng.random() < 0.1
        number += rng.choice([1, 1, 4]) if is_placed else 1
        prefix, column, row = rng.choice(["", "", "x:"]), 0, []
        while column < 4:
            gap = rng.choice([0, 1]) if rng.random() < 0.2 else None
            column += (gap or 0) + 1
            address = "" if gap is None else f" r='{'ABCDE'[column - 1]}{number}'"
            value = rng.choice([rng.randrange(1, 999), rng.random(), f"{rng.random():.3E}", None])
            inside = "" if value is None else f"<{prefix}v>{value}</{prefix}v>"
            formula = rng.choice(["", "<f>A1&amp;B1</f>"]) if inside else ""
            row.append(f"<{prefix}c{address}>{formula}{inside}</{prefix}c>")
        start = f'<{prefix}row r="{number}">' if is_placed else f"<{prefix}row>"
        written.append(start + rng.choice(["", "\n  "]).join(row) + f"</{prefix}row>")
    return "".join(written)


@pytest.mark.usefixtures("every_tuning")
@pytest.mark.parametrize("seed", range(4))
def test_cells_with_and_without_addresses_agree_with_calamine(seed):
    full = "<row>" + "<c><v>0.5</v></c>" * 5 + "</row>"
    data = workbook(random_rows(random.Random(seed), 150) + full)
    assert cells(data, threads=3) == by_calamine(data)


@pytest.mark.parametrize("target", ["/xl/worksheets/sheet1.xml", "../xl/./Worksheets/Sheet1.xml"])
def test_a_link_to_a_sheet_may_take_any_way(target):
    assert cells(workbook("<row><c><v>1</v></c></row>", sheet=target)) == [[1]]


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ('<c t="s"><v>7</v></c>', 'no shared string "7"'),
        ('<c t="s"><v>x</v></c>', 'no shared string "x"'),
        ('<c t="n"><v>1,5</v></c>', 'no number "1,5"'),
        ('<c t="b"><v>2</v></c>', 'no boolean "2"'),
        ('<c r="7"><v>1</v></c>', 'no cell "7"'),
        ('<c r="ZZZZ1"><v>1</v></c>', "past the limit"),
        ('<c r="B1"><v>1</v></c><c r="A1"><v>1</v></c>', "out of order"),
        ("<c><v>1</c>", r"expected </v>, found </c>.*, in xl/worksheets/sheet1\.xml"),
    ],
)
def test_a_cell_that_makes_no_sense_is_refused(row, said, write):
    with pytest.raises(ParseError, match=said) as caught:
        ExcelSource(write("in.xlsx", workbook(f"<row>{row}</row>", "<si><t>a</t></si>"))).collect()
    assert "in.xlsx" in str(caught.value)


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("dd/mm/yyyy", date(2024, 3, 1)),
        ("[$-409]mmmm\\ d\\,\\ yyyy;@", date(2024, 3, 1)),
        ('[$-411]ggge"年"', date(2024, 3, 1)),
        ("yyyy-mm-dd hh:mm:ss.000", datetime(2024, 3, 1, 1, 2, 3, 450_000)),
        ("mm:ss.0", time(0, 1, 30)),
        ("[h]:mm", timedelta(hours=30)),
        ("[Red][mm]:ss", timedelta(minutes=90)),
        *((code, 45352) for code in ("General", "0.00E+00", '0 "days"', "0\\d", "#,##0 EUR")),
        *((code, 45352) for code in ("[Red]0;[Blue]-0", "[$USD] #,##0.00", "_-* #,##0_-", "@")),
    ],
)
def test_a_number_format_says_what_a_number_is(shown, expected):
    book = openpyxl.Workbook()
    book.active["A1"] = expected
    book.active["A1"].number_format = shown
    book.save(out := io.BytesIO())
    assert cells(out.getvalue()) == [[expected]]


@pytest.mark.parametrize("header", [True, False])
def test_a_written_sheet_fits_its_columns_and_keeps_its_header_in_view(tmp_path, header):
    rows = [{"n": n, "name": "x" * (20 + n), "note": "y" * 500} for n in range(5)]
    IterSource(rows).write(ExcelSink(tmp_path / "out.xlsx", header=header))
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == (
        ("A2", "A1:C6") if header else (None, None)
    )
    assert [int(sheet.column_dimensions[letter].width) for letter in "ABC"] == [10, 26, 62]
