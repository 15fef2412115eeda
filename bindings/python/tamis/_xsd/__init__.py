"""`xsd=`: an XML schema, as the list of element types that the native module takes.

xmlschema is slow to import, so the modules that use it are only imported to read a new schema.
"""

from __future__ import annotations

import importlib.util
from typing import TYPE_CHECKING

from tamis._xsd.files import Document, Reads, Xsd, documents_of
from tamis.errors import Phrase, PlanError, Remedy

if TYPE_CHECKING:
    from tamis._xsd.shapes import ElementType

__all__ = ["Xsd", "native_xsd"]

_MOST_REMEMBERED = 16
#: The types of the latest schemas, with the files that they import and include.
_remembered: dict[tuple[Document, ...], tuple[list[ElementType], Reads]] = {}


def native_xsd(xsd: Xsd) -> list[ElementType]:
    """The first type is the document's. All are plain data, so a worker needs no xmlschema."""
    documents = documents_of(xsd)
    known = _remembered.pop(documents, None)
    if known is None or not known[1].are_unchanged():
        known = _translated(documents)
    _remembered[documents] = known
    for oldest in list(_remembered)[:-_MOST_REMEMBERED]:
        _remembered.pop(oldest, None)
    return known[0]


def _translated(documents: tuple[Document, ...]) -> tuple[list[ElementType], Reads]:
    if importlib.util.find_spec("xmlschema") is None:
        raise PlanError(
            Phrase(Remedy("xsd"), " needs the package xmlschema"), hint='pip install "tamis[xsd]"'
        )
    from tamis._xsd.loading import load
    from tamis._xsd.shapes import element_types

    schema, reads = load(documents)
    return element_types(schema), reads
