"""Has xmlschema read a schema, from local files only."""

from __future__ import annotations

import io
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit
from urllib.request import OpenerDirector, url2pathname

import xmlschema

from tamis._native import Location
from tamis._xsd.files import Document, Reads
from tamis._xsd.shapes import global_elements
from tamis.errors import Phrase, PlanError, Remedy

_SCHEMA_TAG = "{http://www.w3.org/2001/XMLSchema}schema"


def _local_path(url: str) -> Path | None:
    """None for anything remote, such as a file on another host."""
    parts = urlsplit(url)
    path = url2pathname(parts.path)
    is_local = parts.scheme == "file" and parts.netloc in ("", "localhost")
    return Path(path) if is_local and not path.startswith(("//", "\\\\")) else None


def _shown(url: str) -> str:
    return str(_local_path(url) or Location(url))


class _LocalOpener(OpenerDirector):
    """xmlschema opens every location through this, which has no way to reach a network."""

    def __init__(self, documents: Sequence[Document]) -> None:
        super().__init__()
        self._given = dict(documents)
        self.reads = Reads()

    def open(self, fullurl: Any, data: Any = None, timeout: float | None = None) -> io.BytesIO:
        path = _local_path(fullurl)
        if path is None:
            raise OSError(f"{_shown(fullurl)} is not a local file")
        content = self._given[path] if path in self._given else self.reads.read(path)
        if content is None:
            raise OSError(f"{path} cannot be read")
        return io.BytesIO(content)


def load(documents: Sequence[Document]) -> tuple[xmlschema.XMLSchemaBase, Reads]:
    """The schema, and the other files that it was read from."""
    opener = _LocalOpener(documents)
    with warnings.catch_warnings():
        # xmlschema warns of each location that it cannot open, needed or not.
        warnings.simplefilter("ignore")
        # XSD 1.1 takes all but a few of the schemas that 1.0 does.
        for version in (xmlschema.XMLSchema11, xmlschema.XMLSchema10):
            with suppress(PlanError):
                return _loaded(version, documents, opener, "skip"), opener.reads
        # Validating the files themselves takes several times as long, but best says what is wrong.
        return _loaded(xmlschema.XMLSchema11, documents, opener, "lax"), opener.reads


def _loaded(
    version: type[xmlschema.XMLSchemaBase],
    documents: Sequence[Document],
    opener: _LocalOpener,
    validation: Literal["skip", "lax"],
) -> xmlschema.XMLSchemaBase:
    first = str(documents[0].path)
    namespaces = {each.path.as_uri(): _namespace_of(each, opener) for each in documents}
    try:
        schema = version(
            list(namespaces),
            # Where an import's own location fails, these come before xmlschema's copies.
            locations=[(namespace, url) for url, namespace in namespaces.items()],
            opener=opener,
            # The default loader would pass over a second file of one namespace.
            loader_class=xmlschema.SafeSchemaLoader,
            validation=validation,
            build=False,
        )
        faults = _build(schema)
    except Exception as error:  # Some invalid schemas trip xmlschema's own code.
        raise _invalid(first, error) from error

    if not faults and global_elements(schema):
        return schema
    if unread := _unread_locations(schema):
        raise _incomplete(first, unread, faults[0].message if faults else "it has no element")
    if faults:
        raise _invalid(_shown(faults[0].schema_url) if faults[0].schema_url else first, faults[0])
    raise PlanError(
        f"{first} declares no element that could be a document's root",
        file=first,
        hint=Phrase("pass ", Remedy("xsd"), " the schema that imports or includes this one"),
    )


def _build(schema: xmlschema.XMLSchemaBase) -> list[xmlschema.XMLSchemaParseError]:
    """Resolves the schema's references, if its files are sound. Gives the faults of either step."""
    documents = _own_documents(schema)
    if faults := [fault for document in documents for fault in document.errors]:
        return faults
    for document in documents:
        # Under "skip", an unknown type would silently be xs:anyType.
        document.validation = "lax"
    schema.build()
    # A content model that is ambiguous to a validator still has one shape.
    faults = schema.maps.all_errors
    return [fault for fault in faults if not isinstance(fault, xmlschema.XMLSchemaModelError)]


def _namespace_of(document: Document, opener: _LocalOpener) -> str:
    name = str(document.path)
    try:
        root = xmlschema.XMLResource(document.path.as_uri(), opener=opener).root
    except (xmlschema.XMLSchemaException, LookupError, ValueError) as error:
        raise _invalid(name, error) from error
    if root.tag != _SCHEMA_TAG:
        raise PlanError(f"{name} is not an XSD: its root is {root.tag}, not xs:schema", file=name)
    return root.get("targetNamespace", "")


def _own_documents(schema: xmlschema.XMLSchemaBase) -> list[xmlschema.XMLSchemaBase]:
    """Without those that xmlschema shares between all schemas."""
    by_namespace = schema.maps.namespaces.values()
    return [each for documents in by_namespace for each in documents if each.maps is schema.maps]


def _unread_locations(schema: xmlschema.XMLSchemaBase) -> list[str]:
    """The imports and includes that could not be opened, and that nothing has stood in for."""
    unread = {}
    for document in _own_documents(schema):
        for statement in document.root:
            location = statement.get("schemaLocation")
            if str(statement.tag).endswith("}import"):
                namespace = statement.get("namespace", "")
                if namespace not in schema.maps.namespaces:
                    unread[location or f'the namespace "{namespace}"'] = True
            elif location and location not in document.includes:
                unread[location] = True
    return [str(Location(location)) for location in unread]


def _incomplete(file: str, unread: list[str], reason: str) -> PlanError:
    return PlanError(
        f"{file} needs {' or '.join(unread)}, which is not among the local files: {reason}",
        file=file,
        hint=Phrase(
            "nothing remote is opened, so save a copy, and add it to ",
            Remedy("xsd"),
            " or name it in schemaLocation",
        ),
    )


def _invalid(file: str, error: Exception) -> PlanError:
    reason = getattr(error, "message", error)
    place = f" (at {path})" if (path := getattr(error, "path", None)) else ""
    return PlanError(f"{file} is not a valid XSD: {reason}{place}", file=file)
