"""Seeded documents in every text format, and what Python's own parsers read in them."""

import csv
import io
import json
import xml.etree.ElementTree as ET
from collections.abc import Callable
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

from tamis import CrystalXMLSource, CSVSource, JSONSource, TamisError, XMLSource

CRYSTAL = "urn:crystal-reports:schemas:report-detail"
COLUMNS = ("id", "qty", "status", "note", "price")

#: Pieces of text that look like the structure of one format or another.
AWKWARD = (
    *("a", "word", " ", "é", "日本", "😀", ",", '"', '""', "'", "\n", "\t", "\\", "\\n"),
    *("&", "&amp;", "<", ">", "]]>", "<!--", "<row>", "</row>", "<Details>", "</Details>"),
    *("{", "}", '\n{"id":"0"}\n', "\n9,9,a,b,9\n", "x" * 31, "y" * 70),
)


def records(rng, count, bad=0.0):
    """Rows of text or None. A share `bad` of the numbers cannot be read."""

    def number(good):
        return rng.choice(["n/a", "1x", "--2"]) if rng.random() < bad else good

    def note():
        if rng.random() < 0.4:
            return rng.choice(["plain", "words and more words"])
        return "".join(rng.choices(AWKWARD, k=rng.randrange(5)))

    rows = []
    for index in range(count):
        row = {
            "id": str(index + 1),
            "qty": number(str(rng.randint(-9, 99))),
            "status": rng.choice(["Active", "Active", "Closed", "active", "Activé"]),
            "note": note(),
            "price": number(f"{rng.uniform(-50, 500):.2f}"),
        }
        # The first row is complete, so every document has the same columns in the same order.
        absent = [name for name in COLUMNS[1:] if index and rng.random() < 0.15]
        rows.append(row | dict.fromkeys(absent))
    return rows


def write_csv(rng, rows):
    end, always = rng.choice(["\n", "\r\n", "\r"]), rng.choice([0, 0, 0.2, 1])

    def field(value):
        if value is None:
            return ""
        needed = value == "" or any(c in value for c in ',"\r\n')
        return '"' + value.replace('"', '""') + '"' if needed or rng.random() < always else value

    lines = [",".join(COLUMNS), *(",".join(map(field, row.values())) for row in rows)]
    return end.join(lines) + rng.choice([end, end, ""])


def read_csv(text):
    """Python's reader gives "" for both an empty field and empty text."""
    return list(csv.DictReader(io.StringIO(text, newline=""), strict=True))


def _content(rng, value, variety):
    if rng.random() >= variety:
        return escape(value)
    cut = rng.randint(0, len(value))
    return rng.choice(
        [
            "<![CDATA[" + value.replace("]]>", "]]]]><![CDATA[>") + "]]>",
            escape(value[:cut]) + "<!-- </row><row> <Details> -->" + escape(value[cut:]),
            "".join(rng.choice([f"&#{ord(c)};", f"&#x{ord(c):X};"]) for c in value),
            escape(value, {'"': "&quot;", "'": "&apos;", "\n": "\r\n"}),
        ]
    )


def _element(rng, tag, value, variety):
    if value == "" and rng.random() < 0.5:
        return f"<{tag}/>"
    space = " " if rng.random() < variety / 4 else ""
    return f"<{tag}{space}>{_content(rng, value, variety)}</{tag}{space}>"


def _present(row):
    return [(name, value) for name, value in row.items() if value is not None]


def write_xml(rng, rows):
    gap, variety = rng.choice(["", "\n  ", "\r\n\t"]), rng.choice([0, 0.1, 0.5])
    in_tag = COLUMNS[: rng.choice([0, 1, 4, 5])]
    parts = [rng.choice(["", '<?xml version="1.0" encoding="UTF-8"?>\n']), "<rows>"]
    for index, row in enumerate(rows):
        fields = _present(row)
        if index and rng.random() < variety:
            rng.shuffle(fields)
            parts.append(rng.choice(["<!-- <row><id>0</id></row> -->", "<?skip <row>?>", "<o/>"]))
        attributes = "".join(f" {k}={quoteattr(v)}" for k, v in fields if k in in_tag)
        body = "".join(gap + _element(rng, k, v, variety) for k, v in fields if k not in in_tag)
        parts.append(f"\n<row{attributes}>{body}{gap}</row>" if body else f"\n<row{attributes}/>")
    return "".join(parts) + "\n</rows>\n"


def read_xml(text):
    return [
        row.attrib | {child.tag: child.text or "" for child in row}
        for row in ET.fromstring(text).iter("row")
    ]


def write_crystal(rng, rows):
    gap, variety = rng.choice(["", "\n", "\r\n  "]), rng.choice([0, 0.1, 0.5])
    grouped = rng.random() < 0.5

    def field(name, value):
        return (
            f'{gap}<Field Name="{name}" FieldName="{{t.{name}}}">'
            f"{gap}<FormattedValue>{escape(value[:9].upper())}</FormattedValue>"
            f"{gap}{_element(rng, 'Value', value, variety)}{gap}</Field>"
        )

    def area(tag, fields):
        body = "".join(field(*pair) for pair in fields)
        return f'\n<{tag} Level="1">{gap}<Section SectionNumber="0">{body}</Section></{tag}>'

    def group():
        return '\n<Group Level="1">' + area("GroupHeader", [("heading", "h")])

    decoys = "".join(area("Details", [("id", "decoy")]) for _ in range(rng.randrange(4)))
    parts = [
        f'<?xml version="1.0" encoding="UTF-8" ?>\n<CrystalReport xmlns="{CRYSTAL}">',
        f'<ReportHeader><Section SectionNumber="0"><Subreport Name="Sub">{decoys}</Subreport>',
        "</Section></ReportHeader>",
        group() if grouped else "",
    ]
    for index, row in enumerate(rows):
        if grouped and index and rng.random() < 0.2:
            parts.append(
                f'<GroupFooter><Section SectionNumber="0"><Subreport Name="Sub">{decoys}'
                f"</Subreport></Section></GroupFooter></Group>{group()}"
            )
        parts.append(area("Details", _present(row)))
    return "".join(parts) + ("</Group>" if grouped else "") + "\n</CrystalReport>\n"


def read_crystal(text):
    def details(parent):
        for child in parent:
            if child.tag == f"{{{CRYSTAL}}}Details":
                yield child
            elif child.tag != f"{{{CRYSTAL}}}Subreport":
                yield from details(child)

    return [
        {field.get("Name"): field.findtext("{*}Value") for field in row.iterfind(".//{*}Field")}
        for row in details(ET.fromstring(text))
    ]


def write_json(rng, rows):
    end, variety = rng.choice(["\n", "\r\n"]), rng.choice([0, 0.1, 0.5])
    lines = []
    for index, row in enumerate(rows):
        odd = index > 0 and rng.random() < variety
        fields = list(row.items()) if odd else _present(row)
        if odd:
            rng.shuffle(fields)
        separators = (" , ", " : ") if odd else (",", ":")
        lines.append(json.dumps(dict(fields), ensure_ascii=odd, separators=separators))
    return end.join(lines) + rng.choice([end, ""])


def read_json(text):
    return [json.loads(line) for line in text.split("\n") if line.strip()]


class Format(NamedTuple):
    suffix: str
    write: Callable
    #: Python's own parser.
    read: Callable
    source: Callable


FORMATS = {
    "csv": Format("csv", write_csv, read_csv, lambda path: CSVSource(path, delimiter=",")),
    "crystal": Format("xml", write_crystal, read_crystal, CrystalXMLSource),
    "xml": Format("xml", write_xml, read_xml, lambda path: XMLSource(path, row_tag="row")),
    "json": Format("jsonl", write_json, read_json, JSONSource),
}


def nested_records(rng, count):
    """Rows with a struct, a list of text and a list of structs, and a column that comes late."""
    rows = []
    for index, row in enumerate(records(rng, count)):
        full = index == count // 2
        items = [
            {"sku": f"s{rng.randrange(99)}", "size": rng.choice(["S", None]) if not full else "M"}
            for _ in range(2 if full else rng.randrange(3))
        ]
        tags = rng.choices(["x", "y & z", "é"], k=2 if full else rng.randrange(4))
        home = {"city": row["status"] or "Nice", "street": row["note"] or "Rue"}
        rows.append(
            {
                "id": row["id"],
                "home": home if full or rng.random() < 0.7 else None,
                "tag": tags or None,
                "item": items or None,
                "late": "yes" if index == count - 1 else None,
            }
        )
    return rows


def write_nested_xml(rows):
    def element(tag, value):
        if isinstance(value, list):
            return "".join(element(tag, item) for item in value)
        if isinstance(value, dict):
            return f"<{tag}>{''.join(element(*pair) for pair in _present(value))}</{tag}>"
        return f"<{tag}>{escape(value)}</{tag}>"

    return "<rows>\n" + "".join(element("row", row) + "\n" for row in rows) + "</rows>\n"


def damage(rng, data):
    """The bytes with one cut, deletion, insertion or replacement in their last three quarters."""
    at = rng.randrange(len(data) // 4, len(data))
    byte = bytes([rng.choice(b"\"<>&,\n{}\\/:=x \x00\x01\xff\xc3'")])
    head, tail = data[:at], data[at + 1 :]
    return rng.choice([head, head + tail, head + byte + data[at:], head + byte + tail])


def outcome(pipeline, **options):
    """What a run gives, in a form that compares: its schema and rows, or its error."""
    try:
        table = pipeline.to_arrow(**options)
    except TamisError as error:
        return type(error).__name__, str(error)
    table.validate(full=True)
    return table.schema, table.to_pylist()
