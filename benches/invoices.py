"""Invoices that have lines, which have taxes: drawn as three tables, and written nested."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inputs import HERE, Input, generated
from job import Kind
from shapes import CITIES, DAYS, WORDS, money, person, split

if TYPE_CHECKING:
    from draw import Column, Draw

#: An Arrow table for each name in COLUMNS.
type Tables = dict[str, Any]

XSD = HERE / "invoices.xsd"

_CHILD_KEYS: dict[str, Kind] = {"_id": "int", "_parent_id": "int", "_index": "int"}
#: Parents come before their children, and no two tables have a data column of the same name.
COLUMNS: dict[str, dict[str, Kind]] = {
    "Invoice": {
        "_id": "int",
        "Number": "int",
        "Currency": "text",
        "Issued": "date",
        "Paid": "bool",
        "Name": "text",
        "City": "text",
        "Note": "text",
        "Total": "float",
    },
    "Line": {
        **_CHILD_KEYS,
        "Product": "text",
        "Description": "text",
        "Quantity": "int",
        "Price": "float",
    },
    "Tax": {**_CHILD_KEYS, "Code": "text", "Rate": "float", "Amount": "float"},
}

_DECLARATION = '<?xml version="1.0" encoding="UTF-8" ?>\n'
_FIRST_NUMBER = 10**8
_MOST_LINES, _MOST_TAXES = 12, 2
# About as many as an invoice has with its lines and taxes.
_CELLS = 100


def data_columns(table: str) -> dict[str, Kind]:
    return {name: kind for name, kind in COLUMNS[table].items() if name not in _CHILD_KEYS}


def _children(parents: Draw, before: int, least: int, most: int) -> tuple[Draw, list[Any]]:
    """A batch with some rows for each of the parents, and its keys."""
    import numpy as np

    from draw import Draw

    counts = parents.numbers("integers", least, most + 1)
    if not parents.before:
        counts[0] = most  # so that even the smallest input shows what repeats
    owner = np.repeat(np.arange(parents.rows), counts)
    row = np.arange(len(owner))
    keys = [before + row + 1, parents.before + owner + 1, row - (counts.cumsum() - counts)[owner]]
    return Draw(parents.rng, before, len(row)), keys


def drawn() -> Iterator[Tables]:
    """Batches without end. Their keys are numbers, and their data is text."""
    import numpy as np
    import pyarrow as pa

    from draw import batches

    lines = taxes = 0
    for invoice in batches("invoices", _CELLS):
        line, line_keys = _children(invoice, lines, 1, _MOST_LINES)
        tax, tax_keys = _children(line, taxes, 0, _MOST_TAXES)
        lines, taxes = lines + line.rows, taxes + tax.rows
        row = invoice.before + np.arange(invoice.rows)
        columns = {
            "Invoice": [
                row + 1,
                invoice.text(row + _FIRST_NUMBER),
                invoice.choice(split("EUR, USD, GBP, NOK, JPY")),
                invoice.choice(DAYS),
                invoice.choice(["true", "false"]),
                person(invoice),
                invoice.choice(CITIES),
                invoice.maybe(0.3, invoice.several(WORDS, 2, 6)),
                money(invoice),
            ],
            "Line": [
                *line_keys,
                line.join("SKU-", line.integer(0, 100_000, width=5)),
                line.several(WORDS, 2, 6),
                line.integer(1, 121),
                money(line),
            ],
            "Tax": [
                *tax_keys,
                tax.choice(split("VAT, GST, Excise, Levy")),
                tax.fixed(tax.numbers("uniform", 0, 28), 2),
                money(tax),
            ],
        }
        yield {name: pa.record_batch(columns[name], list(COLUMNS[name])) for name in COLUMNS}


def _filled(template: str, rows: Any, **others: Column) -> Column:
    """The template for each row, with a value for each `$name`. No value needs an escape."""
    from draw import join

    values = dict(zip(rows.column_names, rows.columns, strict=True)) | others
    parts = re.split(r"\$(\w+)", template)
    return join(*(values[part] if at % 2 else part for at, part in enumerate(parts)))


def _by_parent(items: Column, children: Any, parents: Any, separator: str = "") -> Column:
    """For each parent, the items of its children end to end."""
    import numpy as np

    from draw import runs

    owner = children["_parent_id"].to_numpy() - parents["_id"][0].as_py()
    return runs(items, np.bincount(owner, minlength=len(parents)), separator)


def _xml(tables: Tables) -> Column:
    """Each list has an element of its own, since xml2arrow takes all its children for rows."""
    import pyarrow.compute as pc

    invoice, line, tax = tables.values()
    taxes = _filled("<Tax><Code>$Code</Code><Rate>$Rate</Rate><Amount>$Amount</Amount></Tax>", tax)
    taxes = _by_parent(taxes, tax, line)
    lines = _filled(
        "<Line><Product>$Product</Product><Description>$Description</Description>"
        "<Quantity>$Quantity</Quantity><Price>$Price</Price>$taxes</Line>\n",
        line,
        taxes=pc.if_else(
            pc.equal(taxes, ""), "", _filled("<Taxes>$taxes</Taxes>", line, taxes=taxes)
        ),
    )
    return _filled(
        '<Invoice Number="$Number" Currency="$Currency"><Issued>$Issued</Issued><Paid>$Paid</Paid>'
        "<Customer><Name>$Name</Name><City>$City</City></Customer>$note<Total>$Total</Total>"
        "<Lines>\n$lines</Lines></Invoice>\n",
        invoice,
        note=_filled("<Note>$Note</Note>", invoice).fill_null(""),
        lines=_by_parent(lines, line, invoice),
    )


def _json(tables: Tables) -> Column:
    invoice, line, tax = tables.values()
    taxes = _filled('{"Code":"$Code","Rate":$Rate,"Amount":$Amount}', tax)
    lines = _filled(
        '{"Product":"$Product","Description":"$Description","Quantity":$Quantity,"Price":$Price,'
        '"Taxes":[$taxes]}',
        line,
        taxes=_by_parent(taxes, tax, line, ","),
    )
    return _filled(
        '{"Number":$Number,"Currency":"$Currency","Issued":"$Issued","Paid":$Paid,'
        '"Customer":{"Name":"$Name","City":"$City"},$note"Total":$Total,"Lines":[$lines]}\n',
        invoice,
        note=_filled('"Note":"$Note",', invoice).fill_null(""),
        lines=_by_parent(lines, line, invoice, ","),
    )


def _file(name: str, spell: Callable[[Tables], Column], head: str = "", tail: str = "") -> Input:
    # A function of this module, so that a change here gives the file a new name in the cache.
    def write(path: Path, size: int) -> None:
        generated(name, lambda: map(spell, drawn()), head, tail).write(path, size)

    return Input(name, write)


def _write_zip(path: Path, size: int) -> None:
    """The invoices that one document of this size has, each as a document of its own."""
    invoices = (each for batch in drawn() for each in _xml(batch).cast("binary").to_pylist())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, invoice in enumerate(invoices, _FIRST_NUMBER):
            archive.writestr(f"{number}.xml", _DECLARATION.encode() + invoice)
            if (size := size - len(invoice)) <= 0:
                return


DOCUMENT = _file("invoices.xml", _xml, _DECLARATION + "<Invoices>\n", "</Invoices>\n")
ZIP = Input("invoices.zip", _write_zip)
JSON_LINES = _file("invoices.jsonl", _json)


def _count(path: Path) -> int:
    """The invoices in one of these inputs."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return len(archive.infolist())
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 100_000))
        return int(re.findall(rb"Number\D+(\d+)", file.read())[-1]) - _FIRST_NUMBER + 1


def drawn_for(path: Path) -> Iterator[Tables]:
    """The batches that one of these inputs was written from, up to its last invoice."""
    import pyarrow.compute as pc

    count = _count(path)
    for tables in drawn():
        invoice, line, tax = tables.values()
        invoice = invoice.filter(pc.field("_id") <= count)
        line = line.filter(pc.field("_parent_id") <= count)
        tax = tax.filter(pc.field("_parent_id") <= line["_id"][-1])
        yield dict(zip(tables, (invoice, line, tax), strict=True))
        if invoice["_id"][-1].as_py() == count:
            return
