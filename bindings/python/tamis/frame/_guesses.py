"""The likely type of each column, known at the call without a pass over the input.

It comes from the start of the input. A later value can widen integers to floats and anything to
text, so a guess may rule something out only once the exact types confirm it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tamis import _arrow, _native
from tamis.errors import TamisError
from tamis.file_sources import ArrowSource
from tamis.pipeline import running

if TYPE_CHECKING:
    import pyarrow as pa

#: Gives an Arrow type, or None if there is no telling.
Guess = Callable[[], Any]
#: Does an operation on some rows and their values, and gives the rows and value that result.
Operation = Callable[[_native.Rows, list[_native.Value]], tuple[_native.Rows, _native.Value]]

_NUMBERS = {"int64", "double"}
_PLAIN = {*_NUMBERS, "string", "bool"}
_LITERALS = {bool: "bool", int: "int64", float: "double", str: "string"}
_MOST_REMEMBERED = 4096
_results: dict[tuple[str, tuple[Any, ...]], Any] = {}


def unknown() -> None:
    return None


def integers() -> pa.DataType:
    import pyarrow as pa

    return pa.int64()


def of_scan(pipeline: _native.Pipeline) -> Callable[[str], Any]:
    """The type of a column by name. Nothing is read until one is asked for."""

    @functools.cache
    def types() -> dict[str, pa.DataType]:
        try:
            with running({"progress": False}) as run:
                schema = _arrow.schema(pipeline.guess(run))
        except TamisError:
            # The run reports it.
            return {}
        return {field.name: field.type for field in schema}

    return lambda name: types().get(name)


def _evident(described: Any, types: Sequence[str]) -> str | None:
    """What the commonest operations give for plain types, or None if it takes planning."""
    match described:
        case ("col", number):
            return types[int(number)]
        case ("lit", value):
            return (
                None
                if isinstance(value, int) and abs(value) >= 2**63
                else _LITERALS.get(type(value))
            )
        case "key" | "stack" | ("aggregate", "min" | "max" | "first" | "last", _):
            return types[0] if len(set(types)) == 1 else None
        case ("aggregate", "count" | "nunique", _):
            return "int64"
        case ("aggregate", "sum" | "mean" as function, _) if types[0] in _NUMBERS:
            return types[0] if function == "sum" else "double"
        case ("aggregate", "quantile" | "median" | "var" | "std", _) if types[0] in _NUMBERS:
            return "double"
        case ("<" | "<=" | ">" | ">=" | "==" | "!=", *sides):
            found = {_evident(side, types) for side in sides}
            return "bool" if found <= _NUMBERS or found == {"string"} else None
        case ("&" | "|" | "not", *sides):
            return "bool" if {_evident(side, types) for side in sides} == {"bool"} else None
        case ("+" | "-" | "*" | "/" as sign, *sides):
            if (found := {_evident(side, types) for side in sides}) <= _NUMBERS:
                return "double" if sign == "/" or "double" in found else "int64"
    return None


def of_result(described: object, operation: Operation, types: Sequence[Any]) -> Any:
    """The type that an operation gives for these, if need be by planning it over no rows.

    It raises `PlanError` if the operation does not take them.
    """
    import pyarrow as pa

    if any(one is None for one in types):
        return None
    names = [str(one) for one in types]
    if _PLAIN.issuperset(names) and (name := _evident(described, names)):
        return pa.type_for_alias(name)
    key = repr(described), tuple(types)
    if (found := _results.get(key)) is None:
        fields = [(str(number), one) for number, one in enumerate([*types, pa.null()])]
        empty = ArrowSource(pa.schema(fields).empty_table())
        rows, columns, _ = _native.Rows.start(empty._to_native(), True)
        rows, value = operation(rows, [value for _, value in columns[:-1]])
        source = _native.Frame(rows, [("result", value)], {}).source()
        with running({"threads": 1, "progress": False}) as run:
            found = pa.schema(_native.Pipeline(source, []).schema(run)).types[0]
        if len(_results) >= _MOST_REMEMBERED:
            _results.clear()
        _results[key] = found
    return found


def joined_key(rows: _native.Rows, keys: list[_native.Value]) -> tuple[_native.Rows, _native.Value]:
    joined = rows.join(rows, "inner", keys[:1], keys[1:], False, None)
    return joined, joined.key(0)


def stacked(rows: _native.Rows, parts: list[_native.Value]) -> tuple[_native.Rows, _native.Value]:
    joined = _native.Rows.concat([rows] * len(parts))
    return joined, joined.stack(parts)


def exploded(rows: _native.Rows, lists: list[_native.Value]) -> tuple[_native.Rows, _native.Value]:
    return rows.explode(lists[0])
