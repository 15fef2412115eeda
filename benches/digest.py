"""A result's fingerprint: column names and order, types, row order, values and nulls.

It ignores only representation: chunking, offset width, views, and the order of a struct's members.
"""

import hashlib
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_TEXT = (pa.string(), pa.large_string(), pa.string_view())


def digest(result: Any) -> dict[str, str]:
    """Describes each column of a table, or of a dict of arrays."""
    if not isinstance(result, dict):
        table = pa.table(result)
        result = dict(zip(table.column_names, table.columns, strict=True))
    described = {}
    for name, column in result.items():
        state = hashlib.sha256()
        for part in _parts(column):
            state.update(part)
        kind = "text" if column.type in _TEXT else str(column.type).split("<")[0]
        described[name] = f"{len(column)} x {kind.removeprefix('large_')} {state.hexdigest()[:16]}"
    return described


def leaves(result: Any) -> dict[str, Any]:
    """Flat columns whole, and the non-null values of each nested leaf, by sorted path."""
    table = pa.table(result)
    found = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        found.update(_leaves(name, column) if pa.types.is_nested(column.type) else {name: column})
    return dict(sorted(found.items()))


def _leaves(path: str, column: Any) -> Iterator[tuple[str, Any]]:
    if pa.types.is_struct(column.type):
        for index, member in enumerate(column.type):
            yield from _leaves(f"{path}/{member.name}", pc.struct_field(column, index))
    elif pa.types.is_nested(column.type):
        yield from _leaves(path, pc.list_flatten(column))
    elif column.null_count < len(column):
        yield path, column.drop_null()


def _parts(column: Any) -> Iterator[Any]:
    if column.type in _TEXT:
        column = column.cast(pa.large_string())
    yield _fixed(column.is_valid().cast(pa.uint8()))
    if pa.types.is_struct(column.type):
        for name in sorted(member.name for member in column.type):
            yield name.encode()
            yield from _parts(pc.struct_field(column, name))
    elif pa.types.is_nested(column.type):
        yield _fixed(pc.list_value_length(column).drop_null().cast(pa.int64()))
        yield from _parts(pc.list_flatten(column))
    elif column.type == pa.large_string():
        values = column.drop_null()
        yield _fixed(pc.binary_length(values))
        for chunk in filter(len, values.chunks):
            _, offsets, data = chunk.buffers()
            ends = memoryview(offsets).cast("q")
            yield data[ends[chunk.offset] : ends[chunk.offset + len(chunk)]] if data else b""
    elif column.type != pa.null():
        yield str(column.type).encode()
        values = column.drop_null()
        yield _fixed(values.cast(pa.uint8()) if values.type == pa.bool_() else values)


def _fixed(column: Any) -> Any:
    """The bytes of a fixed-width column that has no nulls."""
    if not len(column):
        return b""
    array, width = column.combine_chunks(), column.type.byte_width
    return array.buffers()[1].slice(array.offset * width, len(array) * width)
