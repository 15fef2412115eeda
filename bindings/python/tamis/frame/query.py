"""`DataFrame.query`: pandas' dialect of conditions, which gives a Series."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tamis._conditions import COMPARISONS, ConditionParser
from tamis.errors import PlanError
from tamis.frame._wrapping import as_series, is_lazy
from tamis.frame.errors import UnsupportedOperationError

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series

_BUILT_IN = {"abs": abs, "inf": float("inf"), "Inf": float("inf")}


def evaluate(frame: DataFrame, text: str, variables: Mapping[str, Any]) -> Series:
    """The value of `text` for each row. `@name` is looked up in `variables`."""
    if not isinstance(text, str):
        raise TypeError(f"a query must be text, not {text!r}")
    if not text.strip():
        raise ValueError("a query cannot be empty")
    try:
        # In parentheses, a query may span lines.
        result: Series = _QueryParser(frame, variables).parse(f"({text}\n)")
    except RecursionError:
        raise PlanError(
            f"the query nests past Python's limit of {sys.getrecursionlimit()} calls",
            hint="compute its parts as columns first; sum(axis=1) adds up many columns",
        ) from None
    if not _is_series(result):
        raise ValueError(f"the query {text!r} does not depend on any column")
    return result


def _is_series(value: object) -> bool:
    return is_lazy(value) and value.ndim == 1


def _negated(value: Any) -> Any:
    return ~value if _is_series(value) else not value


def _compare(left: Any, op: ast.cmpop, right: Any) -> Any:
    # As in pandas, equality with a list is membership.
    has_list = isinstance(left, list | tuple) or isinstance(right, list | tuple)
    if isinstance(op, ast.In | ast.NotIn) or (has_list and isinstance(op, ast.Eq | ast.NotEq)):
        if not _is_series(left) and _is_series(right):
            left, right = right, left
        if not _is_series(left):
            found = left in right
        else:
            found = left.isin([right] if isinstance(right, str | int | float) else right)
        return _negated(found) if isinstance(op, ast.NotIn | ast.NotEq) else found
    if type(op) not in COMPARISONS:
        raise UnsupportedOperationError("query does not support `is`", hint="use name.isna()")
    return COMPARISONS[type(op)](left, right)


class _QueryParser(ConditionParser):
    tokens = r"@(?P<variable>\w+) | (?P<and>&) | (?P<or>\|)"

    def __init__(self, frame: DataFrame, variables: Mapping[str, Any]) -> None:
        super().__init__()
        self._frame, self._variables = frame, variables

    def rewrite(self, token: re.Match[str]) -> str:
        variable = token["variable"]
        if variable is None:
            # As in pandas, `&` and `|` have the precedence of the words.
            return f" {token.lastgroup} "
        if variable not in self._variables:
            raise NameError(f"local variable {variable!r} is not defined")
        return self.placeholder(self._variables[variable])

    def quoted_column(self, name: str) -> Any:
        return self._column(name)

    def negate(self, value: Any) -> Any:
        return _negated(value)

    def comparisons(self, operands: Sequence[ast.expr], ops: Sequence[ast.cmpop]) -> Iterable[Any]:
        values = [self.value(operand) for operand in operands]
        return map(_compare, values, ops, values[1:])

    def term(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.placeholders[name] if name in self.placeholders else self._column(name)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return [self.value(item) for item in items]
            case ast.UnaryOp(ast.Invert(), operand):
                return _negated(self.value(operand))
            case ast.UnaryOp(ast.USub(), operand):
                return -self.value(operand)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.value(operand)
            case ast.Attribute(owner, name) if not name.startswith("_"):
                return getattr(self.value(owner), name)
            case ast.Subscript(owner, key):
                return self.value(owner)[self.value(key)]
            case ast.Call(function, arguments, keywords) if all(each.arg for each in keywords):
                named = {str(each.arg): self.value(each.value) for each in keywords}
                return self.value(function)(*map(self.value, arguments), **named)
        raise UnsupportedOperationError(f"query does not support {ast.unparse(node)!r}")

    def _column(self, name: str) -> Any:
        plan = self._frame._plan
        if plan.has(name) or name in self._frame.index_names:
            return as_series(plan, plan.key(name))
        if name == "index" and len(plan.row_labels) == 1:
            return as_series(plan, plan.row_labels[0])
        if name in _BUILT_IN:
            return _BUILT_IN[name]
        raise NameError(f"name {name!r} is not a column; for a variable, write @{name}")
