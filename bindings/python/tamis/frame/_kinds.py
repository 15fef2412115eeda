"""The families of types, for the few methods whose meaning depends on them."""

from __future__ import annotations

import contextlib
import datetime
import decimal
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from tamis.errors import CastError
from tamis.expr import Expr
from tamis.frame import _run
from tamis.frame._constants import ARROW_DATES, DATE_OBJECTS, is_missing, python_scalar
from tamis.frame._plan import OBJECT, Column, Plan
from tamis.frame.errors import UnsupportedTypeError

Kind = Literal["null", "bool", "int", "float", "text", "datetime", "timedelta", "other"]
NUMBERS = ("int", "float")


@functools.lru_cache(maxsize=256)
def of_type(given: Any) -> Kind:
    from pyarrow import types

    if types.is_dictionary(given):
        return of_type(given.value_type)
    tests: dict[Kind, tuple[Any, ...]] = {
        "null": (types.is_null,),
        "bool": (types.is_boolean,),
        "int": (types.is_integer,),
        "float": (types.is_floating, types.is_decimal),
        "text": (types.is_string, types.is_large_string, types.is_string_view),
        "datetime": (types.is_timestamp, types.is_date),
        "timedelta": (types.is_duration,),
    }
    return next((kind for kind, some in tests.items() if any(t(given) for t in some)), "other")


def has_own_text(given: Any) -> bool:
    """Whether it is the type of an XML element with attributes, whose text a cast reads."""
    from pyarrow import types

    return bool(types.is_struct(given) and given.get_field_index("#text") >= 0)


def of_scalar(value: Any) -> Kind:
    classes: dict[Kind, Any] = {
        "bool": bool,
        "int": int,
        "float": float | decimal.Decimal,
        "text": str,
        "datetime": datetime.date,
        "timedelta": datetime.timedelta,
    }
    if is_missing(value):
        return "null"
    return next(
        (kind for kind, base in classes.items() if isinstance(python_scalar(value), base)), "other"
    )


def of_columns(plan: Plan, columns: Sequence[Column]) -> list[Kind]:
    found = zip(columns, _run.types(plan, columns), strict=True)
    return ["other" if column.mixed else of_type(own) for column, own in found]


def guessed_kind(operand: Any) -> Kind | None:
    """The kind of a scalar, or that which the start of the input suggests for a column."""
    if not isinstance(operand, Column):
        return of_scalar(operand)
    if operand.mixed:
        return "other"
    own = operand.type
    return None if own is None else of_type(own)


def exact_kind(plan: Plan, operand: Any) -> Kind:
    """The kind of a scalar or of a column, for which it can take a pass."""
    return of_columns(plan, [operand])[0] if isinstance(operand, Column) else of_scalar(operand)


def is_timestamp(column: Column) -> bool:
    from pyarrow import TimestampType

    return isinstance(column.type, TimestampType)


def is_dictionary(column: Column) -> bool:
    from pyarrow import DictionaryType

    return isinstance(column.type, DictionaryType)


def is_list(column: Column) -> bool:
    import pyarrow as pa

    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _are_unlike(kinds: Iterable[Kind | None]) -> bool:
    families = {"number" if are_numbers(kind) else kind for kind in kinds}
    return "number" in families and not families.isdisjoint(("text", "datetime", "timedelta"))


def are_never_equal(plan: Plan, *operands: Any) -> bool:
    """Whether one is a number and another text or a time, so that they are never equal."""
    if not _are_unlike(map(guessed_kind, operands)):
        return False
    kinds = [exact_kind(plan, one) for one in operands]
    if not _are_unlike(kinds):
        return False
    for one, kind in zip(operands, kinds, strict=True):
        if kind == "text" and isinstance(one, Column) and _spells_numbers(plan, one):
            raise UnsupportedTypeError(
                f"the column {one.label!r} holds numbers as text, and text equals no number",
                hint='compare it with text such as "007", or convert it with to_numeric',
            )
    return True


def _spells_numbers(plan: Plan, text: Column) -> bool:
    """Whether pandas might have read it as numbers. It stops at the first other value."""
    present = plan.where(Expr.is_not_null, text)
    others = present.where(lambda x: ~x.str.contains(r"^\s*[-+]?[0-9.]+\s*$"), text)
    return not _run.count(others.slice(0, 1)) and bool(_run.count(present.slice(0, 1)))


def _refuse_as_text(plan: Plan, text: Column, what: str, differs: Callable[[Expr], Expr]) -> None:
    """Raises if pandas would have read the text as numbers, and `differs` holds in some row."""
    if text.value.spells_numbers() and _run.count(plan.where(differs, text).slice(0, 1)):
        raise CastError(
            f"{what} gives one result for {text.label!r} as text, and another as numbers",
            hint="convert it with to_numeric; if text is meant, read it with dtype=str",
        )


def require_one_order(plan: Plan, text: Column) -> None:
    """Raises, as a sort does, if uncast text would be in another order as numbers."""
    if text.value.spells_numbers():
        groups = plan.group([text], sort=True)
        _run.table(groups, groups.index)


def require_no_spelling_of(plan: Plan, text: Column, given: Iterable[Any], what: str) -> None:
    """Refuses to pass over uncast text that spells one of the `given` numbers."""
    if numbers := [float(one) for one in given if of_scalar(one) in NUMBERS]:
        _refuse_as_text(
            plan, text, what, lambda x: x.cast(float, errors="null", decimal=".").isin(numbers)
        )


def require_no_numbers_as_text(plan: Plan, text: Column, what: str) -> None:
    """Refuses uncast text that pandas would have read as numbers."""
    _refuse_as_text(plan, text, what, Expr.is_not_null)


def _time_form(operand: Any) -> str | None:
    """Which of the ways to hold a time it has, among those that pandas tells apart."""
    if isinstance(operand, Column):
        if operand.categories is not None or operand.dtype is ARROW_DATES:
            return None
        if operand.period or operand.dtype == DATE_OBJECTS:
            return "period" if operand.period else "date"
        # A pipeline's dates show as datetimes, and so stand for both.
        if is_timestamp(operand):
            return "datetime"
        return "text" if guessed_kind(operand) == "text" else None
    forms = {"text": str, "datetime": datetime.datetime, "date": datetime.date}
    return next(
        (form for form, base in forms.items() if isinstance(python_scalar(operand), base)), None
    )


def require_one_time_form(column: Column, others: Iterable[Any], *allowed: set[str]) -> None:
    """Refuses to match a time with its text or its date, which in pandas it never equals.

    `allowed` has the pairs of forms that this operation of pandas does convert.
    """
    if (own := _time_form(column)) is None:
        return
    for other in others:
        form = _time_form(other)
        is_period = type(other).__name__ == "Period"
        if form not in (None, own) and not is_period and {own, form} not in allowed:
            raise UnsupportedTypeError(
                f"the column {column.label!r} holds {own} values, which equal no {form} value",
                hint="give both one type, with Timestamp, Period, to_datetime or .dt.date",
            )


def as_period(column: Column, value: Any) -> Any:
    """Among periods, "2024-2" as the "2024-02" that they hold. Anything else stays as it is."""
    if column.period and isinstance(value, str):
        import pandas as pd

        with contextlib.suppress(ValueError):
            return str(pd.Period(value))
    return value


def coerce_literal(plan: Plan, column: Column, value: Any) -> Any:
    """Beside times, text stands for the time that it spells. Anything else stays as it is."""
    if not isinstance(value, str) or _time_form(column) == "date" or column.categories:
        return as_period(column, value)
    import pandas as pd

    kind = guessed_kind(column)
    with contextlib.suppress(ValueError):
        if column.period:
            # Even "2024-02-15" stands for a month here, though not among categories.
            return pd.Period(value, pd.PeriodDtype(column.period).freq)
        if kind == "timedelta":
            return pd.Timedelta(value)
        if kind == "datetime":
            moment = pd.Timestamp(value)
            # A zone can come from the values, so a guess does not show it.
            zone = getattr(_run.types(plan, [column])[0], "tz", None)
            return moment if moment.tzinfo else moment.tz_localize(zone)
    return value


def are_numbers(*kinds: Kind | None) -> bool:
    """Whether all are numbers or booleans, among which 1 equals True."""
    return all(kind in (*NUMBERS, "bool") for kind in kinds)


def can_hold(kind: Kind, value: Any) -> bool:
    """Whether a column of this kind can hold the scalar, if need be as floats."""
    return share_a_type(kind, of_scalar(value))


def share_a_type(one: Kind | None, other: Kind | None) -> bool:
    """Whether values of two kinds can be in one column without becoming objects."""
    return one == other or "null" in (one, other) or (one in NUMBERS and other in NUMBERS)


def columns_of_kinds(plan: Plan, *kinds: str) -> Plan:
    """The plan with just its columns of these kinds."""
    found = zip(plan.columns, of_columns(plan, plan.columns), strict=True)
    return plan.with_columns(column for column, kind in found if kind in kinds)


def _is_no_code(text: Expr) -> Expr:
    return text.str.contains(r"[-+.]")


def numeric_columns(plan: Plan, wanted: bool = True, across: bool = False) -> Plan:
    """What `numeric_only=` leaves, which is neither categories nor booleans with nulls.

    Codes such as 007 are left out as text, unless that changes a result `across` the columns.
    """
    if not wanted:
        return plan
    kinds = list(zip(plan.columns, of_columns(plan, plan.columns), strict=True))
    for text in (one for one, kind in kinds if kind == "text"):
        _refuse_as_text(
            plan, text, "numeric_only=True", Expr.is_not_null if across else _is_no_code
        )
    whole = plan.group()
    flags = [one for one, kind in kinds if kind == "bool" and one.dtype is None]
    asked = [whole.aggregate("any", plan.apply(Expr.is_null, one)) for one in flags]
    objects = {one.value for one in itertools.compress(flags, _run.scalars(whole, asked))}
    return plan.with_columns(
        one
        for one, kind in kinds
        if are_numbers(kind)
        and one.categories is None
        and one.dtype != OBJECT
        and one.value not in objects
    )
