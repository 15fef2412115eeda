"""Puts the rows of several plans end to end, and finds the dtype that holds their columns."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

from tamis import _native
from tamis.frame import _dtypes, _kinds, _levels, _objects, _run
from tamis.frame._arguments import unsupported
from tamis.frame._categories import Categories, decoded
from tamis.frame._plan import INTS_AS_FLOATS, NULLABLE, OBJECT, Column, Plan, labels
from tamis.frame._wrapping import is_lazy, lazy

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

#: A column, and the plan whose rows it has.
Part = tuple[Plan, Column]


def lazy_frames(given: Sequence[Any]) -> list[Any]:
    """All as lazy frames of one session."""
    session = next((one._plan.session for one in given if is_lazy(one)), None)
    frames = [lazy(one, session) for one in given]
    for frame in frames:
        if not is_lazy(frame):
            raise TypeError(f"expected a DataFrame or a Series, not {type(frame).__name__}")
        frames[0]._plan.require_session_of(frame._plan)
    return frames


def common_dtype(parts: Sequence[Column]) -> str | Categories | None:
    """The `Column.dtype` of a column that has the values of all these."""
    dtypes = [part.dtype for part in parts]
    if (first := parts[0].categories) is not None:
        return first if all(map(first.same_as, dtypes)) else None
    if len(set(dtypes)) == 1:
        return dtypes[0]
    return next((dtype for dtype in (OBJECT, NULLABLE, INTS_AS_FLOATS) if dtype in dtypes), None)


def _family(column: Column, own: pa.DataType | None) -> str | None:
    """What columns must share for pandas not to make objects of them. None suits any."""
    if own is None or (kind := _kinds.of_type(own)) == "null":
        return None
    if column.categories and column.categories.is_spelt and not column.period:
        return f"categories {id(column.categories)}"
    if kind == "datetime":
        return "zoned" if getattr(own, "tz", None) else kind
    return column.period or {"int": "number", "float": "number", "text": "str"}.get(kind, kind)


def _have_no_one_type(parts: Sequence[Part]) -> bool:
    if len({_family(column, column.type) for _, column in parts} - {None}) < 2:
        return False
    by_rows: dict[_native.Rows, list[Part]] = {}
    for part in parts:
        by_rows.setdefault(part[0].rows, []).append(part)
    families: set[str | None] = set()
    for some in by_rows.values():
        columns = [column for _, column in some]
        families.update(map(_family, columns, _run.types(some[0][0], columns)))
    return len(families - {None}) > 1


def of_one_type(parts: Sequence[Part]) -> list[Column]:
    """The columns, so that they can give their values to one. If need be they become objects."""
    columns = [column for _, column in parts]
    if isinstance(common_dtype(columns), Categories):
        return columns
    if any(one.mixed for one in columns) or _have_no_one_type(parts):
        return _objects.unified(parts)
    return [decoded(plan, one) if one.categories else one for plan, one in parts]


def with_gaps(column: Column) -> Column:
    """In the dtype that pandas needs for NaN: floats for integers, and objects for booleans."""
    if column.dtype is not None:
        return column
    dtype = {"int": INTS_AS_FLOATS, "bool": OBJECT}.get(_kinds.guessed_kind(column) or "")
    return column._replace(dtype=dtype, read_with_none=None) if dtype else column


class EndToEnd:
    """The rows of each plan in turn."""

    def __init__(self, plans: Sequence[Plan]) -> None:
        self._plans = plans
        self._whole = plans[0].with_new_rows(_native.Rows.concat([plan.rows for plan in plans]))

    def column(self, parts: Sequence[Column | None]) -> Column:
        """A column from one of each plan. None stands for nulls."""
        pairs = zip(self._plans, parts, strict=True)
        given = of_one_type([(plan, part) for plan, part in pairs if part is not None])
        label = given[0].label if len(set(labels(given))) == 1 else None
        dtype, each = common_dtype(given), iter(given)
        value = self._whole.rows.stack([part and next(each).value for part in parts])
        if given[0].mixed:
            return Column(label, value, dtype)
        result = self._whole.checked(Column(label, value))
        result = _dtypes.promote_dtype(self._whole, result, *given)._replace(dtype=dtype)
        return result if len(given) == len(parts) else with_gaps(result)

    def keys(self, header: pd.Index) -> list[Column]:
        """In the rows of each plan its label in `header`, a column for each level."""
        levels = _levels.split(header)
        if any(str(level.dtype) not in ("str", "int64") or level.hasnans for level in levels):
            [numbers] = self.keys(_run.pandas_index(range(len(header))))
            return _levels.labels_at(self._whole, numbers, header)
        return [
            self.column(list(map(Plan.literal, self._plans, level))).named(level.name)
            for level in levels
        ]

    def levels(self) -> list[Column]:
        """The labels that the rows had."""
        if len({len(plan.row_labels) for plan in self._plans}) > 1:
            unsupported("concat of indexes with different levels", "pass ignore_index=True")
        return list(map(self.column, zip(*(p.row_labels for p in self._plans), strict=True)))

    def plan(self, columns: Sequence[Column], ignore_index: bool = True) -> Plan:
        whole = self._whole
        if not ignore_index:
            if any(plan.index for plan in self._plans):
                whole = whole.replace(index=self.levels())
            else:
                whole = whole.with_new_rows(whole.rows, lambda: self.levels()[0])
        return whole.replace(columns=columns)

    def by_label(self, wanted: Sequence[Hashable]) -> list[Column]:
        """The columns with these labels, which are null in the rows of a plan that lacks them."""
        known = [{one.label: one for one in plan.columns} for plan in self._plans]
        if all(len(a) == len(b.columns) for a, b in zip(known, self._plans, strict=True)):
            return [self.column([some.get(label) for some in known]) for label in wanted]
        if any(labels(plan.columns) != labels(self._plans[0].columns) for plan in self._plans):
            raise ValueError("frames with repeated column labels must all have the same columns")
        return list(map(self.column, zip(*(plan.columns for plan in self._plans), strict=True)))


def stack(plans: Sequence[Plan], wanted: Sequence[Hashable], ignore_index: bool) -> Plan:
    """The rows of each plan in turn, with the columns that have these labels."""
    rows = EndToEnd(plans)
    return rows.plan(rows.by_label(wanted), ignore_index)
