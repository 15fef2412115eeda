"""A function of a cell or of a row as an expression, with Python's answers and errors.

One native pass at the call finds the rows on which the expression could differ from the function.
The function is called for those, so it raises at the call, and later changes to its variables
cannot reach the plan.
"""

from __future__ import annotations

import datetime
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis._lambdas import cells
from tamis._lambdas.refusals import NotCompiled
from tamis.errors import TamisError
from tamis.expr import Expr, when
from tamis.frame import _gaps, _in_memory, _kinds, _run
from tamis.frame._calls.batches import inferred
from tamis.frame._calls.call import Call, name_of
from tamis.frame._changes import Watch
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


class _Draft(NamedTuple):
    """A translation, which is yet to be tried on the rows."""

    given: Cells
    types: Sequence[Any]
    in_doubt: Column
    result: Column
    #: The class of the results that are not None.
    python: type


def compiled(plan: Plan, call: Call, inputs: Sequence[Cells]) -> list[Column | str]:
    """For each input, the function's results, or the reason why those take Python."""
    exact = _run.types_on_demand(plan, [one for given in inputs for one in given.columns])
    drafts = [_drafted(plan, call, given, exact) for given in inputs]
    whole = plan.group()
    asked = [fact for draft in drafts if isinstance(draft, _Draft) for fact in _facts(whole, draft)]
    try:
        watches = iter([_watched(plan, one) for one in drafts if isinstance(one, _Draft)])
        facts = iter(_run.scalars(whole, asked))
    except TamisError:
        return ["its expression fails on some row"] * len(inputs)
    return [
        one if isinstance(one, str) else _finished(plan, call, one, facts, next(watches))
        for one in drafts
    ]


def _drafted(plan: Plan, call: Call, given: Cells, exact: Callable[[Column], Any]) -> _Draft | str:
    try:
        if None not in (guessed := [one.type for one in given.columns]):
            # Most refusals need no look at the data.
            _translate(call, given, guessed)
        types = list(map(exact, given.columns))
        as_floats = [_gaps.settled(one).dtype == INTS_AS_FLOATS for one in given.columns]
        given, types = _with_floats(plan, given, types, as_floats)
        translation = _translate(call, given, types)
    except NotCompiled as reason:
        return str(reason)
    label = str(name_of(call.function))
    in_doubt, result = (
        Column(None, plan.rows.apply(node, values(given.columns), label))
        for node in (translation.is_in_doubt, translation.result)
    )
    return _Draft(given, types, in_doubt, result, translation.python)


def _watched(plan: Plan, draft: _Draft) -> Watch:
    """The expression serves any other rows that a source may come to have."""
    distinct = plan.filter(draft.in_doubt).group(draft.given.columns)
    return Watch(distinct, distinct.index, in_order=False)


def _facts(whole: Plan, draft: _Draft) -> list[Column]:
    """How many rows there are, how many are in doubt, have a result, and have each cell."""
    counts = [whole.aggregate("count", one) for one in (draft.result, *draft.given.columns)]
    return [whole.aggregate("size"), whole.aggregate("sum", draft.in_doubt), *counts]


def _finished(
    plan: Plan, call: Call, draft: _Draft, facts: Iterator[int], in_doubt: Watch
) -> Column | str:
    size, doubts, answers, *present = itertools.islice(facts, 3 + len(draft.types))
    if not answers:
        return "its expression gives no row a value"
    given, types = _with_floats(plan, draft.given, draft.types, [n < size for n in present])
    if types != draft.types:
        return compiled(plan, call, [given])[0]
    result, python = draft.result, draft.python
    if doubts:
        try:
            result = _with_doubts_settled(plan, given, draft.in_doubt, result, python)
        except NotCompiled as reason:
            return str(reason)
    if python is int and answers + doubts < size:
        result = result._replace(dtype=INTS_AS_FLOATS)
    elif python in (datetime.date, list):
        result = result._replace(dtype=OBJECT if python is list else DATE_OBJECTS)
    result = call.compiled(plan, *in_doubt.guarded(plan, [result]))
    return result._replace(read_with_none=result.value) if python in (bool, list) else result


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


def _with_floats(
    plan: Plan, given: Cells, types: Sequence[Any], chosen: Sequence[bool]
) -> tuple[Cells, list[Any]]:
    """With floats in place of the chosen integers, as pandas holds those that have nulls."""
    columns, types = list(given.columns), list(types)
    for at, of in enumerate(types):
        if chosen[at] and str(of).startswith(("int", "uint")):
            columns[at], types[at] = plan.apply(lambda x: x.cast(float), columns[at]), "double"
    return given._replace(columns=columns), types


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
