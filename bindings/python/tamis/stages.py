"""Stages: what a pipeline does to its rows, in the order written."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from tamis import _arrow, _native
from tamis._types import (
    Missing,
    SchemaLike,
    Spelling,
    TypeLike,
    check_count,
    check_keywords,
    name_list,
    native_schema,
)
from tamis.errors import PlanError
from tamis.expr import Expr, col, lit

if TYPE_CHECKING:
    from typing_extensions import Unpack

#: A stage's kind, its subject and its options, as the native module reads them.
Spec = tuple[str, Any, dict[str, Any]]
Row = dict[str, Any]

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_NOT_GIVEN: Any = object()


class Stage:
    """One stage or a chain of them: `stage | stage` is a stage. It is immutable and reusable."""

    _specs: tuple[Spec, ...] = ()
    _shown: tuple[str, ...] = ()

    def _define(self, kind: str, subject: Any, shown: str, **options: Any) -> None:
        _native.Pipeline.check_stage((kind, subject, options))
        self._specs = ((kind, subject, options),)
        self._shown = (f"{type(self).__name__}({shown})",)

    def __or__(self, other: Stage) -> Stage:
        if not isinstance(other, Stage):
            return NotImplemented
        chain = Stage()
        chain._specs, chain._shown = self._specs + other._specs, self._shown + other._shown
        return chain

    def __repr__(self) -> str:
        return " | ".join(self._shown)


def _name_of(function: Callable[..., Any]) -> str:
    if not callable(function):
        raise TypeError(f"expected a function, not {function!r}")
    return getattr(function, "__name__", type(function).__name__)


class RenameFields(Stage):
    """Renames columns all at once, so swaps work.

    A function, such as `str.lower`, is given the name of each column and returns its new one.
    """

    def __init__(
        self, mapping: Mapping[str, str] | Callable[[str], str], *, missing: Missing = "raise"
    ) -> None:
        if callable(mapping):
            name = _name_of(mapping)
            self._define("rename_with", mapping, name, name=name, missing=missing)
        elif hasattr(mapping, "items"):
            self._define("rename", list(mapping.items()), repr(dict(mapping)), missing=missing)
        else:
            raise TypeError(f"expected a dict of old and new names, or a function, not {mapping!r}")


class DropFields(Stage):
    """Removes columns. They are checked for syntax, and otherwise never touched."""

    def __init__(self, names: str | Iterable[str], *, missing: Missing = "raise") -> None:
        names = name_list(names)
        self._define("drop", names, repr(names), missing=missing)


class SelectFields(Stage):
    """Keeps these columns, in this order."""

    def __init__(self, names: str | Iterable[str], *, missing: Missing = "raise") -> None:
        names = name_list(names)
        self._define("select", names, repr(names), missing=missing)


class FilterRows(Stage):
    """Keeps the rows that pass a test, given in one of four ways.

    `FilterRows(col("n") > 1)`, `FilterRows(field="n", op=">", value=1)`,
    `FilterRows(field_a="n", op=">", field_b="m")`, or `FilterRows(function)`, which gets each row
    as a dict. A simple function is compiled and fused, and `explain()` says whether it was. With
    `missing="ignore"`, a column that does not exist is null.
    """

    def __init__(
        self,
        condition: Expr | Callable[[Row], object] | None = None,
        *,
        field: str | None = None,
        op: Literal["==", "!=", "<", "<=", ">", ">=", "in", "regex"] | None = None,
        value: Any = _NOT_GIVEN,
        field_a: str | None = None,
        field_b: str | None = None,
        missing: Missing = "raise",
    ) -> None:
        given = (condition is not None, field is not None, value is not _NOT_GIVEN)
        given_pair = (field_a is not None, field_b is not None)
        if condition is not None and not any((op, *given[1:], *given_pair)):
            if isinstance(condition, Expr):
                self._define("filter", condition._node, repr(condition), missing=missing)
            else:
                self._define("filter_with", condition, _name_of(condition))
        elif op and field is not None and given == (False, True, True) and not any(given_pair):
            test = _compare(col(field), op, value)
            self._define("filter_field", test._node, repr(test), missing=missing)
        elif op in _COMPARISONS and field_a is not None and field_b is not None and not any(given):
            test = _compare(col(field_a), op, col(field_b))
            self._define("filter", test._node, repr(test), missing=missing)
        else:
            raise PlanError(
                "FilterRows takes an expression, a function, field= with op= and value=,"
                " or field_a= with a comparison op= and field_b="
            )


def _compare(column: Expr, op: str, value: Any) -> Expr:
    if op == "in":
        return column.isin(value)
    if op == "regex":
        return column.str.contains(value)
    if op not in _COMPARISONS:
        raise PlanError(f"op={op!r} must be one of {', '.join(_COMPARISONS)}, in, regex")
    return Expr((op, column._node, lit(value)._node))


class CastTypes(Stage):
    """Converts columns. Blank text is null, and a value that would change is a bad record.

    `errors="null"` makes such a value null instead. The other options say how numbers and dates
    are spelled, and are only needed where the column's values cannot tell.
    """

    def __init__(
        self,
        types: Mapping[str, TypeLike],
        errors: Literal["raise", "null"] = "raise",
        *,
        missing: Missing = "raise",
        **spelling: Unpack[Spelling],
    ) -> None:
        check_keywords("CastTypes", spelling, Spelling.__annotations__)
        casts = native_schema(types)
        shown = ", ".join(f"{name!r}: {to}" for name, to in casts)
        self._define("cast", casts, f"{{{shown}}}", errors=errors, missing=missing, **spelling)


class WithFields(Stage):
    """Adds or replaces columns. Every expression sees the columns from before the stage."""

    def __init__(self, mapping: Mapping[str, Any] | None = None, /, **fields: Any) -> None:
        computed = {name: lit(value) for name, value in {**(mapping or {}), **fields}.items()}
        shown = ", ".join(f"{name}={expr!r}" for name, expr in computed.items())
        self._define("with", [(name, expr._node) for name, expr in computed.items()], shown)


class Limit(Stage):
    """Keeps `n` rows after `offset`. What lies beyond is neither checked nor surveyed."""

    def __init__(self, n: int, offset: int = 0) -> None:
        check_count("n", n)
        check_count("offset", offset)
        self._define("limit", n, f"{n}, offset={offset}" if offset else f"{n}", offset=offset)


class Flatten(Stage):
    """Turns structs into columns, recursively; all of them unless named. Lists are left alone."""

    def __init__(
        self,
        names: str | Iterable[str] | None = None,
        separator: str = ".",
        *,
        missing: Missing = "raise",
    ) -> None:
        names = None if names is None else name_list(names)
        shown = "" if names is None else repr(names)
        self._define("flatten", names, shown, separator=separator, missing=missing)


class Explode(Stage):
    """Makes a row of each item of a list. The item takes the list's place.

    `index` names a new column with each item's position in its list, from 0. An empty or null list
    gives one row, with a null, or none with `keep_empty=False`.
    """

    def __init__(
        self,
        name: str,
        *,
        index: str | None = None,
        keep_empty: bool = True,
        missing: Missing = "raise",
    ) -> None:
        if not isinstance(index, str | None):
            raise TypeError(f"index= takes the name of a new column, not {index!r}")
        shown = repr(name) if index is None else f"{name!r}, index={index!r}"
        if not keep_empty:
            shown += ", keep_empty=False"
        self._define("explode", name, shown, index=index, keep_empty=keep_empty, missing=missing)


class MapRows(Stage):
    """Calls `fn` on each row as a dict. It returns the new row, or None to drop it.

    A simple function is compiled and fused, and `explain()` says whether it was.
    """

    def __init__(self, fn: Callable[[Row], Mapping[str, Any] | None]) -> None:
        self._define("map_rows", fn, _name_of(fn))


class MapBatches(Stage):
    """Calls `fn` on each `pyarrow.RecordBatch`. It returns any Arrow batch or table.

    With `output_schema`, a streaming terminal need not see every result before it starts.
    """

    def __init__(self, fn: Callable[[Any], Any], output_schema: SchemaLike | None = None) -> None:
        if output_schema is not None:
            output_schema = _arrow.schema(output_schema)
        self._define("map_batches", fn, _name_of(fn), output_schema=output_schema)
