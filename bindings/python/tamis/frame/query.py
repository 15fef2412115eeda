"""`query` and `eval`: pandas' dialect of expressions, whose values are Series and frames."""

from __future__ import annotations

import ast
import datetime
import importlib
import re
import sys
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis._conditions import COMPARISONS, ConditionParser
from tamis.errors import PlanError
from tamis.frame._arguments import callers_frame, check_choice, refuse
from tamis.frame._wrapping import as_series, is_lazy
from tamis.frame.errors import UnsupportedOperationError

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame

_BUILT_IN = {
    "inf": float("inf"),
    "Inf": float("inf"),
    "abs": abs,
    "list": list,
    "tuple": tuple,
    "datetime": datetime.datetime,
}
#: The functions of numpy that an expression can call by name.
_FUNCTIONS = (
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "expm1", "log", "log1p", "log10"),
    *("arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh", "arctan2"),
    *("sqrt", "floor", "ceil"),
)
_ASSIGNMENT = re.compile(
    r"\s*(?:(?P<name>\w+)|`(?P<quoted>[^`]*)`)\s*=(?!=)(?P<value>.*)", re.DOTALL
)


class Scope(NamedTuple):
    """Where an expression finds what is no column."""

    variables: Mapping[str, Any]
    #: Names that need no `@`, and come before the columns.
    resolvers: Sequence[Mapping[str, Any]]

    @classmethod
    def of_caller(
        cls,
        level: int,
        parser: str,
        engine: str | None,
        local_dict: Mapping[str, Any] | None,
        global_dict: Mapping[str, Any] | None,
        resolvers: Sequence[Mapping[str, Any]] | None,
    ) -> Scope:
        """The variables of the user's code, or of the function that is `level` calls above it."""
        check_choice("engine", engine, None, "python", "numexpr")
        refuse("an expression", parser=parser != "pandas")
        caller = callers_frame(level)
        own = caller.f_locals if local_dict is None else local_dict
        shared = caller.f_globals if global_dict is None else global_dict
        return cls(ChainMap(dict(own), dict(shared)), resolvers or ())


def eval(
    expr: str,
    parser: str = "pandas",
    engine: str | None = None,
    local_dict: Mapping[str, Any] | None = None,
    global_dict: Mapping[str, Any] | None = None,
    resolvers: Sequence[Mapping[str, Any]] = (),
    level: int = 0,
    target: Any = None,
    inplace: bool = False,
) -> Any:
    """An expression over the caller's variables, or lines that assign to a copy of `target`."""
    scope = Scope.of_caller(level, parser, engine, local_dict, global_dict, resolvers)
    return evaluated(expr, scope, None, target, inplace)


def evaluated(text: str, scope: Scope, frame: DataFrame | None, target: Any, inplace: bool) -> Any:
    """The value of `text`, or `target` after its assignments. Names are the columns of `frame`."""
    _require_text(text)
    lines = [_ASSIGNMENT.fullmatch(line) for line in text.splitlines() if line.strip()]
    if not any(lines):
        if inplace:
            raise ValueError("Cannot operate inplace if there is no assignment")
        return _value(text, scope, frame)
    if not all(lines):
        raise ValueError(
            "Multi-line expressions are only valid if all expressions contain an assignment"
        )
    if target is None:
        raise ValueError("cannot assign without a target object")
    result = target if inplace else target.copy()
    assigned: dict[str, Any] = {}
    scope = scope._replace(resolvers=[assigned, *scope.resolvers])
    for line in filter(None, lines):
        name = line["name"] or line["quoted"]
        result[name] = assigned[name] = _value(line["value"], scope, frame)
    return None if inplace else result


def selection(frame: DataFrame, text: str, scope: Scope) -> DataFrame:
    """The rows for which `text` holds."""
    _require_text(text)
    mask = _value(text, scope, frame)
    if not _is_series(mask):
        raise ValueError(f"the query {text!r} does not depend on any column")
    found: DataFrame = frame[mask]
    return found


def _require_text(text: Any) -> None:
    if not isinstance(text, str):
        raise TypeError(f"a query must be text, not {text!r}")
    if not text.strip():
        raise ValueError("a query cannot be empty")


def _value(text: str, scope: Scope, frame: DataFrame | None) -> Any:
    try:
        # In parentheses, an expression may span lines.
        return _QueryParser(frame, scope).parse(f"({text}\n)")
    except RecursionError:
        raise PlanError(
            f"the query nests past Python's limit of {sys.getrecursionlimit()} calls",
            hint="compute its parts as columns first; sum(axis=1) adds up many columns",
        ) from None


def _is_series(value: Any) -> bool:
    return (is_lazy(value) or hasattr(value, "iloc")) and value.ndim == 1


def _negated(value: Any) -> Any:
    return ~value if getattr(value, "ndim", 0) else not value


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

    def __init__(self, frame: DataFrame | None, scope: Scope) -> None:
        super().__init__()
        self._frame, self._scope = frame, scope

    def rewrite(self, token: re.Match[str]) -> str:
        variable = token["variable"]
        if variable is None:
            # As in pandas, `&` and `|` have the precedence of the words.
            return f" {token.lastgroup} "
        if self._frame is None:
            raise SyntaxError("outside DataFrame.eval and query, a variable is named without @")
        if variable not in self._scope.variables:
            raise NameError(f"local variable {variable!r} is not defined")
        return self.placeholder(self._scope.variables[variable])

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
            case ast.Slice(start, stop, step):
                return slice(*(bound and self.value(bound) for bound in (start, stop, step)))
            case ast.Call(function, arguments, keywords) if all(each.arg for each in keywords):
                named = {str(each.arg): self.value(each.value) for each in keywords}
                return self.value(function)(*map(self.value, arguments), **named)
        raise UnsupportedOperationError(f"query does not support {ast.unparse(node)!r}")

    def _column(self, name: str) -> Any:
        """What a name without `@` stands for."""
        for names in self._scope.resolvers:
            if name in names:
                return names[name]
        if self._frame is not None and (found := _of_frame(self._frame, name)) is not None:
            return found
        if self._frame is None and name in self._scope.variables:
            return self._scope.variables[name]
        if (known := _built_in(name)) is not None:
            return known
        if self._frame is None:
            raise NameError(f"name {name!r} is not defined")
        raise NameError(f"name {name!r} is not a column; for a variable, write @{name}")


def _of_frame(frame: DataFrame, name: str) -> Any:
    plan = frame._plan
    if plan.has(name) or name in frame.index_names:
        return as_series(plan, plan.key(name))
    if name == "index" and len(plan.row_labels) == 1:
        return as_series(plan, plan.row_labels[0])
    if unnamed := re.fullmatch(r"ilevel_(\d+)", name):
        return as_series(plan, plan.row_labels[int(unnamed[1])])
    return None


def _built_in(name: str) -> Any:
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    library = "numpy" if name in _FUNCTIONS else "pandas" if name == "Timestamp" else None
    return library and getattr(importlib.import_module(library), name)
