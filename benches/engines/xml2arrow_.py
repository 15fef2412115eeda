"""xml2arrow: only the needed fields mapped, and the parser built before the timing."""

import json
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from itertools import batched
from pathlib import Path
from typing import Any

import invoices
from case import Engine, Timed
from engines import members
from engines.pyarrow_ import finisher
from job import Job

_TYPES = {"int": "Int64", "float": "Float64", "bool": "Boolean"}

_INVOICE_ROWS = {
    "Invoice": "/Invoices/Invoice",
    "Line": "/Invoices/Invoice/Lines/Line",
    "Tax": "/Invoices/Invoice/Lines/Line/Taxes/Tax",
}
# The columns that are not children of their row.
_INVOICE_PATHS = {
    "Number": "@Number",
    "Currency": "@Currency",
    "Name": "Customer/Name",
    "City": "Customer/City",
}
_JOINED_DOCUMENTS = 500


def _field(name: str, path: str, kind: str = "text") -> dict[str, Any]:
    return {"name": name, "xml_path": path, "data_type": _TYPES.get(kind, "Utf8"), "nullable": True}


def _parser(tables: dict[str, list[dict[str, Any]]]) -> Any:
    """`tables` maps an element whose children are rows to the fields of those rows."""
    listed = [{"name": p, "xml_path": p, "levels": [], "fields": f} for p, f in tables.items()]
    return _configured(tables=listed)


def _configured(**settings: Any) -> Any:
    from xml2arrow import XmlToArrowParser

    config = Path("xml2arrow.yaml")
    config.write_text(json.dumps(settings))  # JSON is YAML
    return XmlToArrowParser(config)


def read(job: Job, row: str = "/rows/row", *, attributes: bool = False) -> Engine:
    def prepare(path: Path) -> Timed:
        import pyarrow as pa

        root, mark = row.rpartition("/")[0], "@" if attributes else ""
        fields = [_field(name, f"{row}/{mark}{name}", kind) for name, kind in job.needed.items()]
        parser, finish = _parser({root: fields}), finisher(job)
        return lambda: finish(pa.table(parser.parse(path)[root]))

    return Engine(prepare)


def documents(job: Job, each: Callable[[Path], Iterable[bytes]]) -> Engine:
    """One parser for all the documents that `each` finds."""

    def prepare(path: Path) -> Timed:
        import pyarrow as pa

        fields = [_field(name, f"/rows/row/{name}", kind) for name, kind in job.needed.items()]
        parse, finish = _parser({"/rows": fields}).parse, finisher(job)
        return lambda: finish(
            pa.Table.from_batches([parse(text)["/rows"] for text in each(path)]).combine_chunks()
        )

    return Engine(prepare)


def leaves(row: str, tables: dict[str, list[str]]) -> Engine:
    """`tables` maps an element whose children repeat to leaves, which are paths from `row`."""

    def prepare(path: Path) -> Timed:
        import pyarrow as pa

        def field(leaf: str) -> dict[str, Any]:
            # It matches local names only.
            steps = [step.rpartition(":")[2] for step in leaf.removesuffix("/#text").split("/")]
            return _field(leaf, "/".join([row, *steps]))

        parser = _parser({parent: list(map(field, names)) for parent, names in tables.items()})
        return lambda: [pa.table(batch) for batch in parser.parse(path).values()]

    def view(results: list[Any]) -> dict[str, Any]:
        found = {name: table[name] for table in results for name in table.column_names}
        return dict(sorted(found.items()))

    return Engine(prepare, view)


def _invoice_parser(typed: bool) -> Any:
    tables = [
        {
            "name": table,
            "xml_path": row.rpartition("/")[0],
            "levels": list(_INVOICE_ROWS)[: depth + 1],
            "fields": [
                _field(name, f"{row}/{_INVOICE_PATHS.get(name, name)}", kind if typed else "text")
                for name, kind in invoices.data_columns(table).items()
            ],
        }
        for depth, (table, row) in enumerate(_INVOICE_ROWS.items())
    ]
    unchecked = {"validate_closing_tags": False, "validate_attributes": False}
    return _configured(parser_options=unchecked, tables=tables)


def invoice_tables(*, typed: bool) -> Engine:
    """A document is read whole, which is faster than giving its path.

    A zip's documents are joined into larger ones, which are parsed on every core. That is several
    times as fast as a call for each.
    """

    def prepare(path: Path) -> Timed:
        import_module("pyarrow")
        parse = _invoice_parser(typed).parse

        def parse_joined(documents: Iterable[bytes]) -> Any:
            bodies = [each.partition(b"?>")[2] for each in documents]
            return parse(b"".join([b"<Invoices>", *bodies, b"</Invoices>"]))

        def parse_zip() -> list[Any]:
            groups = batched(members(path), _JOINED_DOCUMENTS, strict=False)
            with ThreadPoolExecutor(os.cpu_count()) as threads:
                return list(threads.map(parse_joined, groups))

        return parse_zip if path.suffix == ".zip" else lambda: [parse(path.read_bytes())]

    return Engine(prepare, _with_keys)


def _with_keys(parts: list[dict[str, Any]]) -> invoices.Tables:
    """Makes keys of each row's place in its parent, and of its ancestors' places in theirs."""
    import pyarrow as pa
    import pyarrow.compute as pc

    tables, parent_places = {}, None
    for depth, name in enumerate(_INVOICE_ROWS):
        table = pa.Table.from_batches([part[name] for part in parts])
        steps = [pa.chunked_array(pa.repeat(at, len(part[name])) for at, part in enumerate(parts))]
        steps += table.columns[: depth + 1]
        steps = [step.cast(pa.string()) for step in steps]
        table = table.append_column("_id", pa.arange(1, len(table) + 1))
        if depth:
            parent = pc.index_in(pc.binary_join_element_wise(*steps[:-1], "/"), parent_places)
            table = table.append_column("_parent_id", pc.add(parent, 1))
            table = table.append_column("_index", table[depth])
        tables[name], parent_places = table, pc.binary_join_element_wise(*steps, "/")
    return tables
