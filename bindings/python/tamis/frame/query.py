"""The language of `DataFrame.query`. It is parsed, and never given to `eval`."""

from __future__ import annotations

import ast
import functools
import operator
import re
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from tamis._syntax import OPERATORS
from tamis.errors import PlanError
from tamis.frame._base import Labelled, as_series
from tamis.frame.errors import UnsupportedOperationError

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series

# Strings are matched too, so that what they hold is passed over.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`((?:[^`]|``)*)`|@(\w+)|[&|]""")
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    **OPERATORS,
    ast.USub: operator.neg,
    ast.UAdd: lambda value: value,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_BUILT_IN = {"abs": abs, "inf": float("inf"), "Inf": float("inf")}


def evaluate(frame: DataFrame, text: str, variables: Mapping[str, Any]) -> Series:
    """The value of `text` for each row. `@name` is looked up in `variables`."""
    if not isinstance(text, str):
        raise TypeError(f"a query must be text, not {text!r}")
    if not text.strip():
        raise ValueError("a query cannot be empty")
    query = _Query(frame, variables)
    try:
        result: Series = query.value(ast.parse(query.as_python(text), "<query>", "eval").body)
    except RecursionError:
        raise PlanError(
            f"the query nests past Python's limit of {sys.getrecursionlimit()} calls",
            hint="compute its parts as columns first; sum(axis=1) adds up many columns",
        ) from None
    if not _is_series(result):
        raise ValueError(f"the query {text!r} does not depend on any column")
    return result


def _is_series(value: object) -> bool:
    return isinstance(value, Labelled) and value.ndim == 1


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
    if type(op) not in _OPERATORS:
        raise UnsupportedOperationError("query does not support `is`", hint="use name.isna()")
    return _OPERATORS[type(op)](left, right)


class _Query:
    def __init__(self, frame: DataFrame, variables: Mapping[str, Any]) -> None:
        self._frame, self._variables = frame, variables
        self._stand_ins: dict[str, Any] = {}

    def as_python(self, text: str) -> str:
        """Gives names to backticks and variables, and `&` and `|` the precedence of words."""

        def replace(token: re.Match[str]) -> str:
            column, variable = token.groups()
            if column is None and variable is None:
                return {"&": " and ", "|": " or "}.get(token[0], token[0])
            if variable is not None and variable not in self._variables:
                raise NameError(f"local variable {variable!r} is not defined")
            name = f"_tamis_{len(self._stand_ins)}_"
            self._stand_ins[name] = (
                self._variables[variable] if variable else self._column(column.replace("``", "`"))
            )
            return f" {name} "

        return f"({_TOKEN.sub(replace, text)}\n)"

    def _column(self, name: str) -> Any:
        plan = self._frame._plan
        if plan.has(name) or name in self._frame.index_names:
            return as_series(plan, plan.key(name))
        if name == "index" and len(plan.row_labels) == 1:
            return as_series(plan, plan.row_labels[0])
        if name in _BUILT_IN:
            return _BUILT_IN[name]
        raise NameError(f"name {name!r} is not a column; for a variable, write @{name}")

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self._stand_ins[name] if name in self._stand_ins else self._column(name)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return [self.value(item) for item in items]
            case ast.BoolOp(word, parts):
                return functools.reduce(_OPERATORS[type(word)], map(self.value, parts))
            case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
                return _negated(self.value(operand))
            case ast.UnaryOp(sign, operand):
                return _OPERATORS[type(sign)](self.value(operand))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self.value(left), self.value(right))
            case ast.Compare(first, ops, others):
                values = [self.value(each) for each in (first, *others)]
                return functools.reduce(operator.and_, map(_compare, values, ops, values[1:]))
            case ast.Attribute(owner, name) if not name.startswith("_"):
                return getattr(self.value(owner), name)
            case ast.Subscript(owner, key):
                return self.value(owner)[self.value(key)]
            case ast.Call(function, arguments, keywords) if all(each.arg for each in keywords):
                named = {str(each.arg): self.value(each.value) for each in keywords}
                return self.value(function)(*map(self.value, arguments), **named)
        raise UnsupportedOperationError(f"query does not support {ast.unparse(node)!r}")
