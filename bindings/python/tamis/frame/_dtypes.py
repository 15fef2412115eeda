"""The dtypes that pandas gives results, where the engine's 64-bit types do not say."""

from __future__ import annotations

import decimal
import functools
import itertools
import re
from collections.abc import Sequence
from typing import Any

from tamis.expr import Expr, when
from tamis.frame import _gaps, _kinds, _run
from tamis.frame._categories import Categories, decoded
from tamis.frame._constants import constant, is_missing, python_scalar
from tamis.frame._plan import ARROW, INTS_AS_FLOATS, MIXED, NULLABLE, OBJECT, Column, Plan

_NULLABLE_NAME = re.compile(r"(U?Int|Float)\d+|boolean|string")
#: numpy's types for numbers, but for the two that the engine computes in.
_NARROW = {"float32", "uint64", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32))}


def with_pandas_dtype(plan: Plan, column: Column, dtype: Any) -> Column:
    """The column with what its Arrow type does not say of a dtype of pandas, or of its name."""
    if hasattr(dtype, "pyarrow_dtype"):
        return column._replace(dtype=ARROW)
    if str(dtype) != "category":
        return column._replace(dtype=NULLABLE if _NULLABLE_NAME.fullmatch(str(dtype)) else None)
    ordered = bool(getattr(dtype, "ordered", False))
    if (categories := getattr(dtype, "categories", None)) is not None:
        return column._replace(dtype=Categories.declared(categories, ordered))
    if isinstance(column.dtype, Categories) and not ordered:
        return column
    return column._replace(dtype=Categories.found_in(plan, column, ordered))


def conform_to_dtype(plan: Plan, column: Column, dtype: Any) -> Column:
    """As `with_pandas_dtype`, and a value that is not among given categories becomes null."""
    if (given := getattr(dtype, "categories", None)) is not None:
        column = plan.apply(lambda x: when(x.isin(map(constant, given))).then(x), column)
    return with_pandas_dtype(plan, column, dtype)


def is_nullable(*operands: Any) -> bool:
    return any(isinstance(one, Column) and one.dtype == NULLABLE for one in operands)


def nullable(*operands: Any) -> str | None:
    """The dtype that these pass on to a result if one has `pd.NA` for null, and else None."""
    if any(isinstance(one, Column) and one.dtype is ARROW for one in operands):
        return ARROW
    return NULLABLE if is_nullable(*operands) else None


def holds_objects(*operands: Any) -> bool:
    return any(isinstance(one, Column) and one.dtype in (OBJECT, MIXED) for one in operands)


def is_plain_integer(column: Column) -> bool:
    """Whether it shows as integers, unless it turns out to have a null."""
    return column.dtype is None and _kinds.guessed_kind(column) == "int"


def dtype_for_gaps(column: Column) -> str | None:
    """The dtype that a null would force on plain integers or booleans. None for anything else."""
    if column.dtype is not None:
        return None
    return {"int": INTS_AS_FLOATS, "bool": OBJECT}.get(_kinds.guessed_kind(column) or "")


def with_floats_for_gaps(plan: Plan, columns: Sequence[Column]) -> list[Column]:
    """Before nulls are filled or dropped: integers that have any stay floats, as in pandas.

    So do booleans stay objects. It takes a pass, if there are any of the two.
    """
    columns = [_gaps.settled(_gaps.beyond(plan, one)) for one in columns]
    unsure = {one.value: one for one in columns if dtype_for_gaps(one)}
    found = any_true(plan, [plan.apply(Expr.is_null, one) for one in unsure.values()])
    gapped = set(itertools.compress(unsure, found))
    return [
        one._replace(dtype=dtype_for_gaps(one)) if one.value in gapped else one for one in columns
    ]


def any_true(plan: Plan, tests: Sequence[Column]) -> list[bool]:
    """Whether each of these holds in some row, all in one pass."""
    whole = plan.group()
    return list(map(bool, _run.scalars(whole, [whole.aggregate("any", one) for one in tests])))


def is_boolean(operand: Any) -> bool:
    if isinstance(operand, Column):
        return numpy_name(operand) == "bool"
    return isinstance(python_scalar(operand), bool)


@functools.cache
def _numpy_names() -> dict[Any, str]:
    import pyarrow as pa

    return {pa.type_for_alias(name): name for name in (*_NARROW, "bool", "int64", "float64")}


def numpy_name(column: Column) -> str | None:
    """What numpy calls the likely type of a column of numbers or booleans."""
    return _numpy_names().get(column.type)


def narrow_type(*operands: Any) -> str | None:
    """numpy's type for these columns and scalars together, unless it is int64 or float64."""
    names = [numpy_name(one) for one in operands if isinstance(one, Column)]
    if not names or not {*_NARROW, "bool"}.issuperset(names):
        return None
    scalars = [one for one in operands if not isinstance(one, Column) and not is_missing(one)]
    if not all(isinstance(python_scalar(one), int | float) for one in scalars):
        return None
    import numpy as np

    found = np.result_type(*set(names), *scalars)
    if found.kind in "iu" and any(
        not np.iinfo(found).min <= v <= np.iinfo(found).max for v in scalars
    ):
        return None
    return found.name if found.name in _NARROW else None


def _is_decimal(operand: Any) -> bool:
    from pyarrow import types

    if isinstance(operand, Column):
        return operand.type is not None and types.is_decimal(operand.type)
    return isinstance(operand, decimal.Decimal)


def _is_widened_uint64(result: Column, operands: Sequence[Any]) -> bool:
    """The engine computes with uint64 as a decimal."""
    import pyarrow as pa

    return result.type == pa.decimal128(38, 0) and not any(map(_is_decimal, operands))


def promote_dtype(plan: Plan, result: Column, *operands: Any, is_total: bool = False) -> Column:
    """A result of arithmetic on these operands, or a choice among them, in pandas' dtype."""
    if result.mixed:
        return result
    narrow, own = narrow_type(*operands), numpy_name(result)
    if is_total and narrow not in (None, "float32"):
        narrow = "uint64" if str(narrow).startswith("uint") else None
    if narrow and own == ("float64" if narrow == "float32" else "int64"):
        result = plan.apply(lambda x: x.cast(narrow), result)
    elif own is None and _is_widened_uint64(result, operands):
        result = plan.apply(lambda x: x.cast(narrow or float), result)
    if holds_objects(*operands):
        return result._replace(dtype=OBJECT)
    if is_nullable(*operands):
        return result._replace(dtype=nullable(*operands))
    as_floats = any(isinstance(one, Column) and one.dtype == INTS_AS_FLOATS for one in operands)
    if _kinds.guessed_kind(result) == "int":
        result = _gaps.inherited(result, *operands)
    return result._replace(dtype=INTS_AS_FLOATS if as_floats else None)


def of_statistic(plan: Plan, result: Column, column: Column) -> Column:
    """A mean or the like, which keeps single precision, `pd.NA` and objects."""
    if holds_objects(column) and not result.mixed:
        return result._replace(dtype=OBJECT)
    if narrow_type(column) == "float32":
        return promote_dtype(plan, result, column)
    return result._replace(dtype=column.dtype) if is_nullable(column) else result


def of_total(plan: Plan, result: Column, column: Column, in_groups: bool) -> Column:
    """A sum or a product. In groups, narrow integers stay so if the results fit."""
    narrow = narrow_type(column)
    if narrow and narrow.startswith("uint"):
        result = plan.apply(lambda x: x.cast("uint64"), result)
    if _kinds.guessed_kind(column) == "int":
        result = _gaps.inherited(result, column)
    if column.dtype is None and narrow not in (None, "float32"):
        return result._replace(dtype=narrow if in_groups else None)
    if column.dtype == INTS_AS_FLOATS:
        return result._replace(dtype=INTS_AS_FLOATS)
    return of_statistic(plan, result, column)


def after_replacement(plan: Plan, result: Column, old: Column, *new: Any) -> Column:
    """A column in which some values of `old` gave way to `new` ones."""
    if result.mixed:
        return result.named(old.label)
    is_widened = _kinds.guessed_kind(old) == "int" and numpy_name(result) == "float64"
    if is_widened and old.dtype is None and not any(isinstance(one, Column) for one in new):
        # Floats would round large integers, so a pass tells whether any row takes the fraction.
        changed = plan.where(
            lambda x, y: (x != y * 1.0) & (x.is_not_null() | y.is_not_null()), result, old
        )
        if not _run.count(changed.slice(0, 1)):
            return old
    result = promote_dtype(plan, result, old, *new).named(old.label)
    if _kinds.guessed_kind(old) == "text" and old.dtype != OBJECT and result.dtype == OBJECT:
        result = result._replace(dtype=nullable(old))
    if old.dtype == OBJECT and old.read_with_none and not any(map(is_missing, new)):
        result = result._replace(read_with_none=result.value)
    if old.categories is not None:
        result = _within_categories(plan, result, old.categories, new)
    keeps = isinstance(old.dtype, Categories) or str(old.dtype).startswith(("date", "period"))
    return result._replace(dtype=old.dtype) if keeps else result


def _within_categories(
    plan: Plan, result: Column, categories: Categories, new: Sequence[Any]
) -> Column:
    """`result`, unless a new value is no category: a scalar fails now, and a column in the run."""
    for one in new:
        if not (
            isinstance(one, Column) or is_missing(one) or python_scalar(one) in categories.held
        ):
            raise TypeError(f"Cannot setitem on a Categorical with a new category ({one})")
    if not any(isinstance(one, Column) and not categories.same_as(one.dtype) for one in new):
        return result
    strays = plan.where(
        lambda x, code: x.is_not_null() & code.is_null(), result, categories.codes(plan, result)
    )
    message = f"cannot put a value that is no category in the categorical {result.label!r}"
    # Taken from the rows that carry the check, the column brings it wherever it goes.
    table = categories.listing(plan).raise_if_any(strays, "ValueError", message)
    return plan.lookup([decoded(plan, result)], table, table.index[0]).named(result.label)
