"""A function of a cell or of a row as an expression, with Python's answers and errors.

One native pass at the call finds the rows on which the expression could differ from the function.
The function is called for those, so it raises at the call, and later changes to its variables
cannot reach the plan.
"""

from __future__ import annotations

import datetime
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis._lambdas import cells
from tamis._lambdas.refusals import NotCompiled
from tamis.errors import TamisError
from tamis.expr import Expr, when
from tamis.frame import _in_memory, _kinds, _run
from tamis.frame._calls.batches import inferred
from tamis.frame._calls.call import Call, name_of
from tamis.frame._constants import DATE_OBJECTS, is_missing
from tamis.frame._plan import INTS_AS_FLOATS, OBJECT, Column, Plan, labels, values

if TYPE_CHECKING:
    import pandas as pd

#: The compiler's names for the types whose values it knows as pandas gives them.
_TYPE_NAMES = {
    **{name: name for name in ("bool", "string", "timestamp[us]", "duration[us]")},
    **{f"{u}int{bits}": f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)},
    "double": "float64",
    "float": "float32",
    "large_string": "largeutf8",
    "string_view": "utf8view",
    "list<item: string>": "list<string>",
}
_RESULTS = (bool, int, float, str, list, datetime.date, datetime.datetime, datetime.timedelta)


class Cells(NamedTuple):
    """What a function is given: one cell, or a row that has these cells."""

    columns: Sequence[Column]
    #: Calls the function on each row of a batch of these columns.
    run: Callable[[pd.DataFrame], list[Any]]
    is_row: bool = False
    has_numpy_scalars: bool = False


def compiled(plan: Plan, call: Call, given: Cells) -> Column:
    """The function's result for each row. It raises `NotCompiled` if that takes Python."""
    if not given.columns:
        raise NotCompiled("it reads no column")
    if (guessed := [one.type for one in given.columns]) and None not in guessed:
        # Most refusals need no look at the data.
        _translate(call, given, guessed)
    types = _run.types(plan, given.columns)
    is_float = [one.dtype == INTS_AS_FLOATS for one in given.columns]
    if any(is_float[at] and _kinds.of_type(of) == "int" for at, of in enumerate(types)):
        return compiled(plan, call, _with_floats(plan, given, types, is_float))

    translation = _translate(call, given, types)
    in_doubt, result = (
        Column(None, plan.rows.apply(node, values(given.columns), str(name_of(call.function))))
        for node in (translation.is_in_doubt, translation.result)
    )
    whole = plan.group()
    counts = [whole.aggregate("count", one) for one in (result, *given.columns)]
    try:
        size, doubts, answers, *present = _run.scalars(
            whole, [whole.aggregate("size"), whole.aggregate("sum", in_doubt), *counts]
        )
    except TamisError:
        raise NotCompiled("its expression fails on some row") from None
    if not answers:
        raise NotCompiled("its expression gives no row a value")
    has_gaps = [
        _kinds.of_type(of) == "int" and n < size for of, n in zip(types, present, strict=True)
    ]
    if any(has_gaps):
        return compiled(plan, call, _with_floats(plan, given, types, has_gaps))

    if doubts:
        result = _with_doubts_settled(plan, given, in_doubt, result, translation.python)
    if translation.python is int and answers + doubts < size:
        result = result._replace(dtype=INTS_AS_FLOATS)
    elif translation.python is datetime.date:
        result = result._replace(dtype=DATE_OBJECTS)
    elif translation.python is list:
        result = result._replace(dtype=OBJECT)
    result = call.compiled(plan, result)
    has_none = translation.python in (bool, list)
    return result._replace(read_with_none=result.value) if has_none else result


def _translate(call: Call, given: Cells, types: Sequence[Any]) -> cells.Translation:
    for column, of in zip(given.columns, types, strict=True):
        is_text_or_list = column.dtype == OBJECT and "string" in str(of)
        is_plain = column.dtype in (None, INTS_AS_FLOATS) or is_text_or_list
        if str(of) not in _TYPE_NAMES or not is_plain:
            raise NotCompiled(f"no expression stands for the values of {column.label!r}")
    found = cells.translate(
        call.function,
        call.args,
        call.kwargs,
        [_TYPE_NAMES[str(of)] for of in types],
        list(map(str, labels(given.columns))) if given.is_row else None,
        given.has_numpy_scalars,
        _null_tests(),
    )
    if found.python not in _RESULTS:
        raise NotCompiled(f"it returns a {found.python.__name__}")
    return found


def _null_tests() -> list[tuple[object, bool]]:
    """Ours and pandas' own. They are looked up by name, since ours are defined above this."""
    answers = {"isna": True, "isnull": True, "notna": False, "notnull": False}
    modules = filter(None, map(sys.modules.get, ("tamis.frame", "pandas")))
    return [(getattr(one, name), answer) for one in modules for name, answer in answers.items()]


def _with_floats(plan: Plan, given: Cells, types: Sequence[Any], chosen: Sequence[bool]) -> Cells:
    """With floats in place of the chosen integers, as pandas holds those that have nulls."""
    return given._replace(
        columns=[
            plan.apply(lambda x: x.cast(float), one)
            if wanted and _kinds.of_type(of) == "int"
            else one
            for one, of, wanted in zip(given.columns, types, chosen, strict=True)
        ]
    )


def _with_doubts_settled(
    plan: Plan, given: Cells, in_doubt: Column, result: Column, python: type
) -> Column:
    """A compiled function has no side effects, so one call serves all rows with equal cells."""
    distinct = plan.filter(in_doubt).group(given.columns)
    inputs = _run.table(distinct, distinct.index)
    answers = given.run(_run.wrap(inputs, distinct.index))
    if not all(_is_of_class(answer, python) for answer in answers):
        raise NotCompiled("the type of its result depends on the rows")
    if all(map(is_missing, answers)):
        return result._replace(dtype=INTS_AS_FLOATS) if python is int else result
    if len(answers) == 1 and python in (bool, int, float, str):
        return plan.apply(_either, result, in_doubt, answers[0])
    known = _in_memory.of_lists(plan.session, [*inputs.columns, inferred(answers)])
    *keys, answer = known.columns
    found = plan.lookup(given.columns, known.replace(index=keys), answer)
    return plan.apply(_either, result, in_doubt, found)


def _either(result: Expr, in_doubt: Expr, answer: Expr) -> Expr:
    return when(in_doubt).then(answer).otherwise(result)


def _is_of_class(answer: Any, python: type) -> bool:
    """Whether it fits in a column of other results, and leaves the dtype as it is."""
    if answer is None:
        return True
    if is_missing(answer):
        is_time = python in (datetime.datetime, datetime.timedelta)
        return python in (int, float, str) if isinstance(answer, float) else is_time
    if isinstance(answer, int) and abs(answer) >= 2**63:
        return False
    return _kinds.of_scalar(answer) == {bool: "bool", int: "int", float: "float", str: "text"}.get(
        python
    )
