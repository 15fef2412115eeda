"""A shape as an input, in each format of text."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from inputs import Input, generated
from shapes import Shape

_DECLARATION = '<?xml version="1.0" encoding="UTF-8" ?>\n'
#: In a grouped input, the title of the whole and the rows in each group.
TITLE, GROUP = "All orders", 20


def _spelt(shape: Shape, format: str, *options: Any) -> Iterator[Any]:
    """Batches of records, from the function of records.py that is named."""
    import records  # It loads pyarrow, which a measured process must not do unasked.

    return (getattr(records, format)(cells, *options) for cells in shape.batches())


def csv(shape: Shape, *, quote_text: bool = False) -> Input:
    return generated(
        f"{shape.name}{'-all-text' if quote_text else ''}.csv",
        lambda: _spelt(shape, "csv", quote_text),
        head=",".join(shape.job.columns) + "\n",
    )


def crystal(shape: Shape, *, indent: bool = False) -> Input:
    """As the exporter writes it, with a field on each line; or as an editor re-indents it."""
    return generated(
        f"{shape.name}{'-indented' if indent else ''}-crystal.xml",
        lambda: _spelt(shape, "crystal", indent),
        head=_DECLARATION + '<CrystalReport xmlns="urn:crystal-reports:schemas:report-detail">\n',
        tail="</CrystalReport>\n",
    )


def xml(shape: Shape, *, attributes: bool = False, shuffle: bool = False) -> Input:
    return generated(
        f"{shape.name}{'-shuffled' if shuffle else ''}{'-attributes' if attributes else ''}.xml",
        lambda: _spelt(shape, "xml_attributes" if attributes else "xml_elements", shuffle),
        head=_DECLARATION + "<rows>\n",
        tail="</rows>\n",
    )


def xml_groups(shape: Shape) -> Input:
    """Under a title, in groups that each start with the id of their first row."""
    return generated(
        f"{shape.name}-groups.xml",
        lambda: _spelt(shape, "xml_group", GROUP),
        head=f"{_DECLARATION}<report><title>{TITLE}</title>\n",
        tail="</report>\n",
    )


def xml_documents(shape: Shape, *, document_bytes: int = 1000, most: int = 30_000) -> Input:
    """A zip of small documents, no two of which have a row in common."""

    def document(rows: Iterator[str]) -> str:
        text = _DECLARATION + "<rows>\n"
        while len(text) < 0.85 * document_bytes:
            text += next(rows)
        return text + "</rows>\n"

    def write(path: Path, size: int) -> None:
        rows = (row for batch in _spelt(shape, "xml_elements") for row in batch.to_pylist())
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for number in range(max(2, min(most, size // document_bytes))):
                archive.writestr(f"{number:05}.xml", document(rows))

    return Input(f"{shape.name}-documents.zip", write)


def jsonl(shape: Shape, *, shuffle: bool = False, late_key: str = "") -> Input:
    """`late_key` names a text column that only the last row has."""
    first = next(iter(shape.job.columns))
    return generated(
        f"{shape.name}{'-shuffled' if shuffle else ''}{'-late' if late_key else ''}.jsonl",
        lambda: _spelt(shape, "json_line", shuffle),
        tail=f'{{"{first}":1,"{late_key}":"at last"}}\n' if late_key else "",
    )


def json_array(shape: Shape) -> Input:
    """All on one line, as an API returns it."""
    return generated(f"{shape.name}.json", lambda: _spelt(shape, "json_object"), "[", "]", ",")


def json_groups(shape: Shape) -> Input:
    """As `xml_groups`."""
    return generated(
        f"{shape.name}-groups.json",
        lambda: _spelt(shape, "json_group", GROUP),
        head=f'{{"title":"{TITLE}","groups":[',
        tail="]}",
        separator=",",
    )
