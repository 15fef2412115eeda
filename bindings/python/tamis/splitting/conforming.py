"""One schema for parts whose columns are made by user code, and so found from their own rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tamis.errors import CastError, ParseError, ValidationError
from tamis.pipeline import Pipeline, RunOptions
from tamis.splitting.cutting import Tasks
from tamis.splitting.state import code_among, watched
from tamis.stages import MapBatches

if TYPE_CHECKING:
    import pyarrow as pa


class _Found(NamedTuple):
    schema: pa.Schema
    #: A part without any has at most a guess at its columns.
    has_rows: bool


def conformed(parts: list[Pipeline], tasks: Tasks) -> list[Pipeline] | None:
    """The parts with the schema that one process would find; None unless that is certain."""
    found: list[_Found | None] = tasks.run(_look_at, parts)
    known = [each for each in found if each is not None]
    filled = [each.schema for each in known if each.has_rows]
    if len(known) < len(found) or not filled or (schema := _merged(filled)) is None:
        return None
    conform = MapBatches(_Conform(schema), schema)
    return [
        part if own.schema == schema else part | conform
        for part, own in zip(parts, known, strict=True)
    ]


def _look_at(options: RunOptions, part: Pipeline) -> _Found | None:
    """None at a bad record, which one run over the whole will meet in its place."""
    try:
        with (
            watched(code_among(subject for _, subject, _ in part._stages._specs)),
            part.to_batches(**options) as batches,
        ):
            return _Found(batches.schema, any(batch.num_rows for batch in batches))
    except (CastError, ParseError, ValidationError):
        return None


def _merged(schemas: list[pa.Schema]) -> pa.Schema | None:
    """None if a column has two types, since one process might then have changed or refused a value.

    A column that is missing, or holds only nulls, says nothing of its type.
    """
    import pyarrow as pa

    fields: dict[str, pa.Field] = {}
    for field in (field for schema in schemas for field in schema):
        known = fields.setdefault(field.name, field)
        if pa.types.is_null(known.type):
            fields[field.name] = field
        elif field.type != known.type and not pa.types.is_null(field.type):
            return None
    return pa.schema(fields.values())


class _Conform:
    """Adds the columns of nulls that only other parts have values in."""

    __name__ = "conform"

    def __init__(self, schema: pa.Schema) -> None:
        self._schema = schema

    def __call__(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        import pyarrow as pa

        own = {field.name for field in batch.schema if not pa.types.is_null(field.type)}
        columns = [
            batch[field.name] if field.name in own else pa.nulls(batch.num_rows, field.type)
            for field in self._schema
        ]
        return pa.RecordBatch.from_arrays(columns, schema=self._schema)
