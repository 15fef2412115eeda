"""Fields whose values need not share a type, which are written as text.

The model decides which they are, so the result never depends on where a batch or a shard ends.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from tamis.validation.plain import plain

#: One of `_native.Records`, or `MIXED`, or ("dict", shape). None is whatever the values are.
Shape = Any
MIXED = "mixed"


def common(shapes: Iterable[Shape]) -> Shape:
    """The shape of a value that has any one of these."""
    each = list(shapes)
    if all(shape == each[0] for shape in each):
        return each[0] if each else None
    clash = any(_clash(one, other) for at, one in enumerate(each) for other in each[:at])
    return MIXED if clash or any(map(has_mixed, each)) else None


def container(kind: str, item: Shape) -> Shape:
    """A list or a dict of mixed values is one text, not many."""
    return MIXED if item == MIXED or (kind == "dict" and has_mixed(item)) else (kind, item)


def _clash(one: Shape, other: Shape) -> bool:
    if one is None or other is None or one == other:
        return False
    if isinstance(one, str) and isinstance(other, str):
        kinds = {shape.partition("128")[0].lower() for shape in (one, other)}
        return not (kinds <= {"int64", "float64"} or kinds <= {"int64", "decimal"})
    if isinstance(one, str) or isinstance(other, str) or one[0] != other[0]:
        return True
    if one[0] == "struct":
        return any(_clash(shape, dict(other[1]).get(name)) for name, shape in one[1])
    return _clash(one[1], other[1])


def has_mixed(shape: Shape) -> bool:
    if not isinstance(shape, tuple):
        return bool(shape == MIXED)
    kind, inner = shape
    return any(has_mixed(member) for _, member in inner) if kind == "struct" else has_mixed(inner)


def native(shape: Shape) -> Shape:
    if not isinstance(shape, tuple):
        return "Utf8" if shape == MIXED else shape
    kind, inner = shape
    if kind == "struct":
        return kind, [(name, native(member)) for name, member in inner]
    return (kind, native(inner)) if kind == "list" else None


def with_texts(value: Any, shape: Shape) -> Any:
    """A copy of a plain value, with text wherever its shape is mixed."""
    if value is None or not isinstance(shape, tuple):
        return _text(value) if shape == MIXED else value
    kind, inner = shape
    if kind == "list" and isinstance(value, list):
        return [with_texts(item, inner) for item in value]
    if kind == "struct" and isinstance(value, dict):
        return value | {name: with_texts(value[name], of) for name, of in inner if name in value}
    return value


def row_with_texts(row: Any, columns: list[tuple[str, Shape]]) -> Any:
    if not isinstance(row, dict):
        return row
    return row | {name: _column_value(row[name], of) for name, of in columns if name in row}


def _column_value(value: Any, shape: Shape) -> Any:
    try:
        return with_texts(plain(value), shape)
    except ValueError:
        return value  # for its column to refuse


def _text(value: Any) -> Any:
    """What has no JSON is left, for its column to refuse."""
    from pydantic_core import to_jsonable_python

    try:
        value = to_jsonable_python(value)
    except ValueError:
        return value
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
