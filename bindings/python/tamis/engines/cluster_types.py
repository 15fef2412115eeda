"""Arrow's types in the forms that an engine has."""

from __future__ import annotations

from collections.abc import Callable

import pyarrow as pa

from tamis.errors import CastError, PlanError

#: Gives the type that an engine holds a type without members in, or None if it has no such type.
TypeRule = Callable[[pa.DataType], "pa.DataType | None"]


def converted_schema(schema: pa.Schema, engine: str, rule: TypeRule | None = None) -> pa.Schema:
    """Without views and dictionaries, which few engines compute on, and with `rule` applied."""

    def convert(kind: pa.DataType, column: str) -> pa.DataType:
        if pa.types.is_struct(kind):
            return pa.struct([(member.name, convert(member.type, column)) for member in kind])
        if pa.types.is_map(kind):
            return pa.map_(convert(kind.key_type, column), convert(kind.item_type, column))
        if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
            return pa.list_(convert(kind.value_type, column))
        if pa.types.is_dictionary(kind):
            return convert(kind.value_type, column)
        plain = {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}.get(kind, kind)
        if (held := plain if rule is None else rule(plain)) is None:
            raise PlanError(
                f"column {column!r}: {engine} has no type that holds {kind}",
                hint="cast it with CastTypes, or leave it out with DropFields",
            )
        return held

    return pa.schema([(field.name, convert(field.type, field.name)) for field in schema])


def converted_batch(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """The columns of `schema`. A value that would change is an error."""
    if not schema.names:
        return batch.select([])
    columns = [_converted(batch.column(field.name), field) for field in schema]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _converted(column: pa.Array, field: pa.Field) -> pa.Array:
    # A cast would import pyarrow.compute, which a new worker is slow to do.
    if column.type == field.type:
        return column
    try:
        return column.cast(field.type)
    except pa.ArrowInvalid as cause:
        error = CastError(
            f"column {field.name!r}: the engine's {field.type} cannot hold a value: {cause}",
            column=field.name,
            hint="cast it to str with CastTypes, or leave it out with DropFields",
        )
        raise error from None
