"""xml2arrow: only the needed fields mapped, and the parser built before the timing."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from case import Engine, Timed
from engines.pyarrow_ import finisher
from job import Job

_TYPES = {"int": "Int64", "float": "Float64", "bool": "Boolean"}


def _field(name: str, path: str, kind: str = "text") -> dict[str, Any]:
    return {"name": name, "xml_path": path, "data_type": _TYPES.get(kind, "Utf8"), "nullable": True}


def _parser(tables: dict[str, list[dict[str, Any]]]) -> Any:
    """`tables` maps an element whose children are rows to the fields of those rows."""
    from xml2arrow import XmlToArrowParser

    config = Path("xml2arrow.yaml")
    listed = [{"name": p, "xml_path": p, "levels": [], "fields": f} for p, f in tables.items()]
    config.write_text(json.dumps({"tables": listed}))  # JSON is YAML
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
