"""The function of a stream's `map` or `filter`, which is given one value in place of a row."""

from __future__ import annotations

from tamis._lambdas import results, terms
from tamis._lambdas.columns import value_of
from tamis._lambdas.conditions import TRUE
from tamis._lambdas.execution import outcomes
from tamis._lambdas.path import Findings, Path
from tamis._lambdas.refusals import NotCompiled, too_long
from tamis._lambdas.values import described, is_none, type_of
from tamis.expr import Node

_TYPE_NAMES: dict[type, str] = {bool: "bool", int: "int64", float: "float64", str: "string"}


def translate_element(function: object, of: str, is_filter: bool) -> tuple[Node, Node, str] | str:
    """The verdict on each element, its new value and that one's type; or the reason why not.

    The elements are the column "value", of the type `of`. The verdict is null where the function
    must be called.
    """
    if of not in _TYPE_NAMES.values():
        return "its elements are not ints, floats, bools or text"
    findings, element = Findings(), terms.column("value")
    start = Path(findings)
    try:
        returned = outcomes(function, start, value_of(start, element, of))
        # A stream raises for None, and for a filter's result that is no bool.
        for path, value in returned:
            path.defer(is_none(value))
            if type_of(value) not in (type(None), *([bool] if is_filter else _TYPE_NAMES)):
                raise NotCompiled(f"it returns {described(value)}")
        if findings.deferred is TRUE:
            raise NotCompiled("it returns None")
        if is_filter:
            return results.verdict(findings, results.true_rows(returned)), element.node, of
        node = results.one_column("value", returned)
        names = (_TYPE_NAMES.get(type_of(value)) for _, value in returned)
        return results.verdict(findings, TRUE), node, next(filter(None, names))
    except NotCompiled as reason:
        return str(reason)
    except RecursionError:
        return str(too_long())
