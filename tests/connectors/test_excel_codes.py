"""A number that is shown with leading zeros is that text, in xls, xlsb and ods as in xlsx."""

import io
import struct
import zipfile
from itertools import chain

import pytest
import xlwt
from odf import number, office, opendocument, table, text
from tamis import ExcelSource

# For each column: its format, and each number with what that shows.
COLUMNS = {
    "plain": ("0", {7: "7", 12345: "12345", 0: "0"}),
    "zip": ("00000", {2035: "02035", 90210: "90210", 0: "00000"}),
    "long": ("00000\\-0000", {902101234: "90210-1234", 20351234: "02035-1234", 5: "00000-0005"}),
    "named": ('"№ "000', {7: "№ 007", 8: "№ 008", 123: "№ 123"}),
    "amount": ("0.00", {0: "0.00", 7: "7.00", 90210: "90210.00"}),
}
EXPECTED = {
    name: list(cells if name in ("plain", "amount") else cells.values())
    for name, (_, cells) in COLUMNS.items()
}
ROWS = list(zip(*(cells.items() for _, cells in COLUMNS.values()), strict=True))


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def xls():
    book = xlwt.Workbook()
    book.add_sheet("Other").write(2, 1, 5, xlwt.easyxf(num_format_str="000"))
    sheet = book.add_sheet("Codes")
    for x, (name, (code, cells)) in enumerate(COLUMNS.items(), 1):
        sheet.write(1, x, name)
        for y, value in enumerate(cells, 2):
            sheet.write(y, x, value, xlwt.easyxf(num_format_str=code))
    return saved(book)


def ods():
    def cell(shown, **attributes):
        made = table.TableCell(**attributes)
        made.addElement(comment := office.Annotation())
        comment.addElement(text.P(text="checked in 2024"))
        made.addElement(text.P(text=shown))
        return made

    def row(cells):
        made = table.TableRow()
        for one in chain([table.TableCell(numbercolumnsrepeated=2)], cells):
            made.addElement(one)
        return made

    book, style = opendocument.OpenDocumentSpreadsheet(), number.NumberStyle(name="Padded")
    style.addElement(number.Number(minintegerdigits=5))
    book.styles.addElement(style)
    book.spreadsheet.addElement(other := table.Table(name="Other"))
    other.addElement(row([cell("005", valuetype="float", value=5)]))
    book.spreadsheet.addElement(sheet := table.Table(name="Codes"))
    sheet.addElement(empty := table.TableRow(numberrowsrepeated=3))
    empty.addElement(table.TableCell())
    sheet.addElement(row(cell(name, valuetype="string") for name in COLUMNS))
    for cells in ROWS:
        sheet.addElement(row(cell(shown, valuetype="float", value=n) for n, shown in cells))
    return saved(book)


def xlsb():
    """The fewest records of [MS-XLSB] that make a workbook, as no library writes one."""

    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    def record(kind, data=b""):
        return varint(kind) + varint(len(data)) + data

    def words(*numbers):
        return struct.pack(f"<{len(numbers)}I", *numbers)

    def wide(string):
        return words(len(string)) + string.encode("utf-16-le")

    def sheet(rows):
        start = record(0x81) + record(0x94, words(0, 9, 0, 9)) + record(0x91)
        lines = (record(0, words(y) + bytes(13)) + b"".join(row) for y, row in enumerate(rows))
        return start + b"".join(lines) + record(0x92) + record(0x82)

    def cell(x, value):
        # Every other cell is a short one, which has no column. A column's style is its number.
        real = words(x) + struct.pack("<d", value)
        return record(0x10, real) if x % 2 else record(0x05, words(x) + real)

    codes = list(enumerate((code for code, _ in COLUMNS.values()), 164))
    styles = [record(0x267, words(len(codes)))]
    styles += [record(0x2C, struct.pack("<H", n) + wide(code)) for n, code in codes]
    styles += [record(0x272, words(1)), record(0x2F, bytes(16)), record(0x269, words(len(codes)))]
    styles += [record(0x2F, struct.pack("<HH", 0, n) + bytes(12)) for n, _ in codes]
    names = ["Other", "Codes"]
    sheets = [record(0x9C, words(0, n) + wide(name) + wide(name)) for n, name in enumerate(names)]
    links = "".join(f'<Relationship Id="{n}" Target="worksheets/{n}.bin"/>' for n in names)
    header = [record(0x06, words(x, 0) + wide(name)) for x, name in enumerate(COLUMNS)]
    body = [[cell(x, value) for x, (value, _) in enumerate(row)] for row in ROWS]
    with zipfile.ZipFile(file := io.BytesIO(), "w") as book:
        book.writestr("xl/_rels/workbook.bin.rels", f"<Relationships>{links}</Relationships>")
        book.writestr("xl/workbook.bin", b"".join([*sheets, record(0x90), record(0x84)]))
        book.writestr("xl/styles.bin", b"".join(styles))
        book.writestr("xl/worksheets/Other.bin", sheet([]))
        book.writestr("xl/worksheets/Codes.bin", sheet([header, *body]))
    return file.getvalue()


@pytest.mark.parametrize("workbook", [xls, xlsb, ods])
def test_codes_keep_their_zeros(workbook):
    assert ExcelSource(workbook(), sheet="Codes").to_arrow().to_pydict() == EXPECTED
