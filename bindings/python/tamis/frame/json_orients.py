"""pandas' layouts of JSON other than records. Each is one document, turned into records here."""

from __future__ import annotations

import dataclasses
import itertools
import json
import re
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

from tamis.errors import ParseError
from tamis.file_sources import JSONSource
from tamis.frame._arguments import unsupported
from tamis.frame.input_files import Files
from tamis.frame.text_columns import names_of

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame

#: Text that reads as an integer and back again.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
#: The key of each row's label in the records.
LABEL = "__tamis_label__"
_AS_RECORDS = 'pass records="." to read an object as one row, or records= with the key of the rows'

_DTYPES = {"integer": "int64", "number": "float64", "boolean": "bool"}


@dataclasses.dataclass(frozen=True)
class TableSchema:
    """What `orient="table"` says of its columns, some of which are the index."""

    fields: Sequence[dict[str, Any]]
    key: Sequence[Any]

    @property
    def times(self) -> list[str]:
        return [str(field["name"]) for field in self.fields if field.get("type") == "datetime"]

    def applied(self, frame: DataFrame) -> DataFrame:
        """`frame` has the fields as its columns, with the times parsed."""
        dtypes = {field["name"]: _dtype_of(field) for field in self.fields}
        frame = frame.astype({name: dtype for name, dtype in dtypes.items() if dtype is not None})
        if not self.key:
            return frame
        # These are the names that pandas writes for levels that have none.
        unnamed = "index" if len(self.key) == 1 else r"level_\d+"
        names = [None if re.fullmatch(unnamed, str(name)) else name for name in self.key]
        return frame.set_index(list(self.key)).rename_axis(names)


def _dtype_of(field: dict[str, Any]) -> Any:
    import pandas

    kind = field.get("type", "any")
    if kind == "duration" or (kind == "datetime" and "freq" in field):
        unsupported('orient="table" with durations or periods', 'records="data" reads them as text')
    if kind == "datetime":
        return f"datetime64[ns, {field['tz']}]" if "tz" in field else "datetime64[ns]"
    if "enum" in field.get("constraints", ()):
        return pandas.CategoricalDtype(field["constraints"]["enum"], field.get("ordered", False))
    return field.get("extDtype") or _DTYPES.get(kind)


@dataclasses.dataclass(frozen=True)
class Grid:
    columns: Sequence[Any]
    rows: Sequence[Sequence[Any]]
    #: None if the rows are only numbered.
    index: Sequence[Any] | None = None
    #: The types and the key of the columns, if the document has them.
    schema: TableSchema | None = None

    def with_converted_axes(self) -> Grid:
        """JSON's keys are text, so labels that all spell numbers become those."""
        index = None if self.index is None else as_numbers(self.index)
        is_numbered = index == list(range(len(self.rows)))
        return Grid(as_numbers(self.columns), self.rows, None if is_numbered else index)

    def with_several_types(self) -> list[int]:
        """The places of the columns that mix text, numbers, booleans, lists or objects."""
        kinds = (set(map(type, one)) - {type(None)} for one in itertools.zip_longest(*self.rows))
        return [at for at, own in enumerate(kinds) if len(own) > 1 and own != {int, float}]

    def as_lines(self) -> bytes:
        """JSON Lines, whose keys are the text of the columns' labels."""
        keys, rows = list(map(str, self.columns)), self.rows
        if len(set(keys)) < len(keys) or any(isinstance(one, list) for one in self.columns):
            unsupported("read_json of columns whose labels repeat, or have several levels")
        if self.index is not None:
            keys = [LABEL, *keys]
            rows = [[label, *row] for label, row in zip(self.index, rows, strict=True)]
        records = (dict(itertools.zip_longest(keys, row)) for row in rows)
        return "".join(json.dumps(record) + "\n" for record in records).encode()


def as_numbers(labels: Sequence[Hashable]) -> list[Any]:
    texts = [label for label in labels if isinstance(label, str)]
    if len(texts) == len(labels):
        if all(map(_INTEGER.fullmatch, texts)):
            return list(map(int, texts))
        if all(re.fullmatch(r"-?\d+\.\d+", text) and repr(float(text)) == text for text in texts):
            return list(map(float, texts))
    return list(labels)


def _sole_document(files: Files, encoding: str | None) -> Any:
    """The first file's value, unless more follow it or it is malformed: those are the source's."""
    size = 1 << 14
    while True:
        head = files.text(size, encoding)
        text = head.decode(errors="surrogateescape").strip()
        try:
            value, end = json.JSONDecoder().raw_decode(text)
        except json.JSONDecodeError as error:
            # A value that is only cut short fails on the last line that was read.
            if len(head) < size or text.find("\n", error.pos) >= 0:
                return None
        except RecursionError:
            return None
        else:
            if end < len(text):
                return None
            if len(head) < size:
                return value
        size *= 8


def _transposed(nested: dict[str, dict[str, Any]]) -> tuple[list[str], list[list[Any]]]:
    """The inner keys in their order of appearance, and for each the values under every outer."""
    keys = list(dict.fromkeys(key for inner in nested.values() for key in inner))
    return keys, [[inner.get(key) for inner in nested.values()] for key in keys]


def _of_values(rows: list[Any]) -> Grid | None:
    if not all(isinstance(row, list) for row in rows):
        if any(isinstance(row, list | dict) for row in rows):
            return None
        rows = [[value] for value in rows]
    return Grid(range(max(map(len, rows), default=0)), rows)


def _of_split(document: dict[str, Any]) -> Grid | None:
    data = document.get("data")
    if set(document) - {"columns", "index", "data"} or not isinstance(data, list):
        return None
    if (values := _of_values(data)) is None:
        return None
    columns, index = document.get("columns", values.columns), document.get("index")
    if (data and len(columns) != len(values.columns)) or len(index or data) != len(data):
        return None
    return Grid(columns, values.rows, index)


def _of_table(document: dict[str, Any]) -> Grid | None:
    try:
        fields, key = document["schema"]["fields"], document["schema"].get("primaryKey", [])
        columns = [field["name"] for field in fields]
        keys = dict.fromkeys(map(str, columns))
        if not all(record.keys() <= keys.keys() for record in document["data"]):
            return None
    except (AttributeError, KeyError, TypeError):
        return None
    rows = [list(map(record.get, keys)) for record in document["data"]]
    return Grid(columns, rows, schema=TableSchema(fields, [key] if isinstance(key, str) else key))


def _of_object(document: dict[str, Any], by_row: bool) -> Grid | None:
    """The table in a JSON object whose members are its columns, or else its rows."""
    members, outer = list(document.values()), list(document)
    if all(isinstance(member, dict) for member in members):
        inner, rows = _transposed(document)
        if by_row:
            return Grid(inner, [list(map(member.get, inner)) for member in members], outer)
        return Grid(outer, rows, inner)
    lengths = {len(member) for member in members if isinstance(member, list)}
    if any(isinstance(member, dict) for member in members):
        return None
    if by_row:
        if lengths and not all(isinstance(member, list) for member in members):
            return None
        rows = members if lengths else [[member] for member in members]
        return Grid(range(max(map(len, rows))), rows, outer)
    if len(lengths) != 1:
        return None
    # A plain value stands in every row.
    columns = (one if isinstance(one, list) else [one] * max(lengths) for one in members)
    return Grid(outer, list(zip(*columns, strict=True)))


def read_grid(files: Files, orient: str | None, encoding: str | None) -> Grid | None:
    """The table in an input; None if the input is records, which a source streams."""
    may_be_records = orient in (None, "records")
    names, start = files.names(), re.sub(rb"\s", b"", files.head())
    is_lines = re.search(r"\.(jsonl|ndjson)(\.\w+)?$", names[0].lower())
    if may_be_records and (is_lines or not re.match(rb"\{|\[(?!(null,)*[{\]])", start)):
        return None
    document = _sole_document(files, encoding)
    if isinstance(document, list):
        grid = None if orient in ("split", "index", "table") else _of_values(document)
    elif isinstance(document, dict) and orient == "table":
        grid = _of_table(document)
    elif isinstance(document, dict):
        grid = _of_split(document) if orient == "split" else _of_object(document, orient == "index")
    else:
        grid = None
    if grid is not None:
        if len(names) > 1:
            unsupported("read_json of several files that are not records", _AS_RECORDS)
        return grid
    # pandas would spread the keys of a nested object over many rows.
    is_nested = isinstance(document, dict) and any(
        isinstance(member, list | dict) for member in document.values()
    )
    if orient == "columns" and isinstance(document, list):
        return None
    if may_be_records and not (is_nested and len(names) == 1):
        return None
    raise ParseError(
        f"{names[0]}: the JSON is not a table with orient={orient or 'columns'!r}",
        hint=f"orient= names another layout; or {_choices_of_records(files, encoding)}",
    )


def read_series(files: Files, orient: str | None, encoding: str | None) -> tuple[Grid, Hashable]:
    """A document's values as the one column 0, and the name that it gives them."""
    document, name = _sole_document(files, encoding), None
    if len(files.names()) > 1 or orient == "table":
        unsupported('read_json with typ="series" of several files, or with orient="table"')
    if isinstance(document, list):
        index, values = None, document
    elif isinstance(document, dict) and orient == "split":
        index, values, name = document.get("index"), document["data"], document.get("name")
    elif isinstance(document, dict):
        index, values = list(document), list(document.values())
    else:
        raise ParseError(f"{files.names()[0]}: the JSON is not one array or object")
    return Grid([0], [[value] for value in values], index), name


def _choices_of_records(files: Files, encoding: str | None) -> str:
    """The source knows where a document's records may be."""
    try:
        names_of(files.source(JSONSource, {"encoding": encoding}))
    except ParseError as error:
        if any(remedy.option == "records" for remedy in error.remedies):
            return str(error.hint)
    return _AS_RECORDS
