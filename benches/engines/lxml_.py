"""lxml: iterparse on the row's tag, freeing each row, then Arrow for the casts."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from case import Engine, Timed
from engines.pyarrow_ import finisher
from job import Job

_CRYSTAL = "{urn:crystal-reports:schemas:report-detail}"


def _elements(etree: Any, path: Path, tag: str) -> Iterator[Any]:
    for _, element in etree.iterparse(path, tag=tag, load_dtd=False, no_network=True):
        # A row inside a subreport is read with the row that holds it.
        if element.getparent().tag == f"{_CRYSTAL}Subreport":
            continue
        yield element
        element.clear()
        while element.getprevious() is not None:
            del element.getparent()[0]


def _rows(job: Job, rows: Callable[[Any, Path], Iterable[dict[str, Any]]]) -> Engine:
    def prepare(path: Path) -> Timed:
        import pyarrow as pa
        from lxml import etree

        finish = finisher(Job(job.output))

        def timed() -> Any:
            columns: dict[str, list[Any]] = {name: [] for name in job.kept}
            for row in rows(etree, path):
                if not job.where or row.get(job.where[0]) == job.where[1]:
                    for name, column in columns.items():
                        column.append(row.get(name))
            return finish(pa.table(list(columns.values()), names=list(job.output)))

        return timed

    return Engine(prepare)


def _tagged(job: Job, tag: str, values: Callable[[Any], dict[str, Any]]) -> Engine:
    return _rows(job, lambda etree, path: map(values, _elements(etree, path, tag)))


def _children(row: Any) -> dict[str, Any]:
    return {child.tag: child.text for child in row}


def children(job: Job) -> Engine:
    return _tagged(job, "row", _children)


def documents(job: Job, each: Callable[[Path], Iterable[bytes]]) -> Engine:
    """A tree for each of the small documents that `each` finds."""
    return _rows(
        job,
        lambda etree, path: (_children(r) for text in each(path) for r in etree.fromstring(text)),
    )


def _details(details: Any) -> dict[str, Any]:
    row = {}
    for item in details.iterfind("*/*"):
        if item.tag == f"{_CRYSTAL}Subreport":
            row[item.get("Name")] = list(map(_details, item.iterfind(f"{_CRYSTAL}Details")))
        elif len(item):
            row[item.get("Name")] = item[-1].text or ""
    return row


def crystal(job: Job | None = None) -> Engine:
    """Without a job: every column as text, and subreports as lists of structs."""
    if job:
        return _tagged(job, f"{_CRYSTAL}Details", _details)

    def prepare(path: Path) -> Timed:
        import pyarrow as pa
        from lxml import etree

        rows = map(_details, _elements(etree, path, f"{_CRYSTAL}Details"))
        return lambda: pa.Table.from_struct_array(pa.array(list(rows)))

    return Engine(prepare)


def leaves(tag: str, paths: list[str]) -> Engine:
    """The text or the attribute of every element at each path from the row."""

    def prepare(path: Path) -> Timed:
        import pyarrow as pa
        from lxml import etree

        def query(leaf: str) -> tuple[str, str]:
            inner, _, attribute = leaf.removesuffix("/#text").partition("@")
            steps = ("{*}" + step.rpartition(":")[2] for step in inner.split("/") if step)
            return "/".join(steps), attribute

        def timed() -> dict[str, Any]:
            found: dict[str, Any] = {leaf: (query(leaf), []) for leaf in sorted(paths)}
            for row in _elements(etree, path, "{*}" + tag):
                for (steps, attribute), values in found.values():
                    for element in row.iterfind(steps) if steps else (row,):
                        values.append(element.get(attribute) if attribute else element.text or "")
            return {leaf: pa.chunked_array([values]) for leaf, (_, values) in found.items()}

        return timed

    return Engine(prepare)
