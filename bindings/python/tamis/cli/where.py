"""`--where`: a Python-like condition, parsed into an expression and never evaluated."""

from __future__ import annotations

import ast
import datetime
import functools
import operator
import re

from tamis import (
    Expr,
    FilterRows,
    Limit,
    Pipeline,
    PlanError,
    SelectFields,
    Stage,
    TamisError,
    col,
    lit,
)
from tamis._syntax import OPERATORS

_TOKEN = re.compile(
    r"""(?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
    | `(?P<column>[^`]*)`
    | (?<![\w.])(?P<date>\d{4}-\d\d-\d\d(?:T[\d:.+-]+Z?)?)(?![\w.])
    | (?<![\w.])(?P<code>0\d+)(?![\w.])
    | (?<![\w.])(?P<doubtful>\d+(?:/\d+/|-\d+-)\d+)(?![\w.])
    | (?P<equals>(?<![=!<>])=(?!=))
    | (?P<comment>\#)""",
    re.VERBOSE,
)
_DATETIME = re.compile(r".+T\d+(:\d+)?(:\d+)?(\.\d+)?([Z+-].*)?")
_WORDS = {"true": True, "false": False, "null": None}
# Each with its number of arguments.
_METHODS = {"lower": 0, "upper": 0, "strip": 0, "startswith": 1, "endswith": 1, "contains": 1}
_HINT = (
    "write a condition such as \"Amount > 100 and Status == 'Active'\", with text in quotes,"
    " odd names in `backticks`, and conditions joined by and, or, not"
)


def parse(condition: str, rows: Pipeline) -> Expr:
    """The `rows` that it is to filter tell whether a bare word is text or a column."""
    try:
        return _Condition(condition, rows).whole()
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error)
        raise PlanError(f'cannot read --where "{condition}": {cause}', hint=_HINT) from None


def _date(text: str) -> datetime.date:
    """Reads alike on every version of Python, which `datetime.fromisoformat` does not."""
    if not (found := _DATETIME.fullmatch(text)):
        return datetime.date.fromisoformat(text)
    parts = zip((":%M", ":%S", ".%f", "%z"), found.groups(), strict=True)
    pattern = "%Y-%m-%dT%H" + "".join(directive for directive, part in parts if part)
    minutes = "00" if len(found[4] or "") == len("+01") else ""
    return datetime.datetime.strptime(text + minutes, pattern)


def _binds(rows: Pipeline, stage: Stage) -> bool:
    try:
        (rows | stage).explain()
    except PlanError:
        return False
    return True


def _may_hold_words(rows: Pipeline, value: Expr) -> bool:
    """False for a value that is not text, or whose text is all such as numbers and dates."""
    words = FilterRows(value.str.contains(r"^[\p{L}_]"))
    try:
        return _binds(rows, words) and (rows | words | Limit(1)).count(progress=False) > 0
    except TamisError:
        # A bad record, which the run may set aside, hides the rest.
        return True


class _Condition:
    def __init__(self, condition: str, rows: Pipeline) -> None:
        self._rows = rows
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
                self._dates[stand_in] = _date(token[0])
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
                return self._expr(left) == self._value(left, right)
            case ast.In(), ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return self._expr(left).isin(self._value(left, item) for item in items)
            case ast.In(), _ if isinstance(left, ast.Constant) and isinstance(left.value, str):
                return self._expr(right).str.contains(left.value, regex=False)
            case ast.In(), _:
                return self._expr(left).isin([self._value(left, right)])
        return lit(OPERATORS[type(op)](self._expr(left), self._expr(right)))

    def _value(self, left: ast.expr, node: ast.expr) -> Expr:
        """What `left` is to equal. A bare word is text or a column, if only one makes sense."""
        if not isinstance(node, ast.Name) or node.id in {*self._columns, *self._dates, *_WORDS}:
            return self._expr(node)
        word = self._written(node)
        if not _binds(self._rows, SelectFields(word)):
            return lit(word)
        if _may_hold_words(self._rows, self._expr(left)):
            raise PlanError(
                f"in --where, {word} could be text or a column",
                hint=f"write '{word}' for the text, or `{word}` for the column",
            )
        return col(word)
