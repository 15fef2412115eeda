"""`--where`: a Python-like condition, parsed into an expression and never evaluated."""

from __future__ import annotations

import ast
import datetime
import functools
import operator
import re
from collections.abc import Callable

from tamis import Expr, PlanError, col, lit
from tamis._syntax import OPERATORS

_TOKEN = re.compile(
    r"""(?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
    | `(?P<column>[^`]*)`
    | (?<![\w.])(?P<date>\d{4}-\d\d-\d\d(?:T[\d:.+-]+)?)(?![\w.])
    | (?<![\w.])(?P<code>0\d+)(?![\w.])
    | (?<![\w.])(?P<doubtful>\d+(?:/\d+/|-\d+-)\d+)(?![\w.])
    | (?P<equals>(?<![=!<>])=(?!=))
    | (?P<comment>\#)""",
    re.VERBOSE,
)
_WORDS = {"true": True, "false": False, "null": None}
# Each with its number of arguments.
_METHODS = {"lower": 0, "upper": 0, "strip": 0, "startswith": 1, "endswith": 1, "contains": 1}
_HINT = (
    "write a condition such as \"Amount > 100 and Status == 'Active'\", with text in quotes,"
    " odd names in `backticks`, and conditions joined by and, or, not"
)


def parse(condition: str, is_column: Callable[[str], bool]) -> Expr:
    """`is_column` is asked about each bare word that may instead be a value."""
    try:
        return _Condition(condition, is_column).whole()
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error)
        raise PlanError(f'cannot read --where "{condition}": {cause}', hint=_HINT) from None


class _Condition:
    def __init__(self, condition: str, is_column: Callable[[str], bool]) -> None:
        self._is_column = is_column
        #: What Python cannot parse, by the names that stand in for it.
        self._columns: dict[str, str] = {}
        self._dates: dict[str, datetime.date] = {}
        self._python = _TOKEN.sub(self._as_python, condition).replace("\n", " ").strip()

    def _as_python(self, token: re.Match[str]) -> str:
        stand_in = f"_tamis_{token.start()}_"
        match token.lastgroup:
            case "column":
                self._columns[stand_in] = token["column"]
            case "date":
                kind = datetime.datetime if "T" in token[0] else datetime.date
                self._dates[stand_in] = kind.fromisoformat(token[0])
            case "code":
                return repr(token[0])
            case "equals":
                return "=="
            case "doubtful":
                raise ValueError(f"write a date as 2025-04-03, and put spaces in a sum: {token[0]}")
            case "comment":
                raise ValueError("# must be in quotes or backticks")
            case _:
                return token[0]
        return f" {stand_in} "

    def whole(self) -> Expr:
        return self._expr(ast.parse(self._python, mode="eval").body)

    def _written(self, node: ast.expr) -> str:
        """Python normalizes names, so that `µ` would become another letter."""
        return ast.get_source_segment(self._python, node) or ""

    def _expr(self, node: ast.expr) -> Expr:
        match node:
            case ast.Constant(str() | int() | float() | None as value):
                return lit(value)
            case ast.Name(name) if name in self._dates or name in _WORDS:
                return lit({**_WORDS, **self._dates}[name])
            case ast.Name(name):
                return col(self._columns.get(name, self._written(node)))
            case ast.Attribute(owner, member):
                return self._expr(owner)[self._columns.get(member, member)]
            case ast.UnaryOp(ast.Not(), operand):
                return ~self._expr(operand)
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return lit(-number)
            case ast.UnaryOp(ast.USub(), operand):
                return -self._expr(operand)
            case ast.BoolOp(op, operands):
                return functools.reduce(OPERATORS[type(op)], map(self._expr, operands))
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                return lit(OPERATORS[type(op)](self._expr(left), self._expr(right)))
            case ast.Compare(left, ops, rights):
                return functools.reduce(
                    operator.and_, map(self._compare, [left, *rights], ops, rights)
                )
            case ast.Call(ast.Attribute(owner, method), arguments, []) if len(
                arguments
            ) == _METHODS.get(method):
                call = getattr(self._expr(owner).str, method)
                return lit(call(*map(self._expr, arguments)))
        raise ValueError(f"{self._written(node)} is not supported")

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Expr:
        match op, right:
            case ast.NotEq(), _:
                return ~self._compare(left, ast.Eq(), right)
            case ast.IsNot(), _:
                return ~self._compare(left, ast.Is(), right)
            case ast.NotIn(), _:
                return ~self._compare(left, ast.In(), right)
            case ast.Eq() | ast.Is(), ast.Constant(None) | ast.Name("null"):
                return self._expr(left).is_null()
            case ast.Eq() | ast.Is(), _:
                return self._expr(left) == self._value(right)
            case ast.In(), ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return self._expr(left).isin(map(self._value, items))
            case ast.In(), _ if isinstance(left, ast.Constant) and isinstance(left.value, str):
                return self._expr(right).str.contains(left.value, regex=False)
            case ast.In(), _:
                return self._expr(left).isin([self._value(right)])
        return lit(OPERATORS[type(op)](self._expr(left), self._expr(right)))

    def _value(self, node: ast.expr) -> Expr:
        """What something is to equal: here a bare word is text, unless it names a column."""
        if isinstance(node, ast.Name) and node.id not in {*self._columns, *self._dates, *_WORDS}:
            word = self._written(node)
            return col(word) if self._is_column(word) else lit(word)
        return self._expr(node)
