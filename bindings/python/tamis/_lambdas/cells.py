"""The function of a frame's `apply` or `map`, which is given one cell or one row."""

from __future__ import annotations

import dis
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any, NamedTuple

from tamis._lambdas import calls, results, terms
from tamis._lambdas.columns import read
from tamis._lambdas.conditions import TRUE
from tamis._lambdas.execution import Outcome, outcomes, with_defaults
from tamis._lambdas.path import Findings, Path
from tamis._lambdas.refusals import NotCompiled, Raises, too_long
from tamis._lambdas.values import Column, Constant, FrameRow, Value, null_where, type_of
from tamis.expr import Node


class Translation(NamedTuple):
    """Expressions over `col("0")`, `col("1")` and so on."""

    #: Whether the function itself must be called. That is so wherever an input is null.
    is_in_doubt: Node
    #: Its result, which is null in those rows.
    result: Node
    #: The class of its results that are not None.
    python: type


def translate(
    function: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    types: Sequence[str],
    names: Sequence[str] | None = None,
    has_numpy_scalars: bool = False,
    null_tests: Sequence[tuple[object, bool]] = (),
) -> Translation:
    """A function of one cell, or of a row whose cells have these `names`."""
    findings = Findings(has_numpy_scalars=has_numpy_scalars, null_tests=null_tests)
    start = Path(findings)
    cells = [Column(str(at), of) for at, of in enumerate(types)]
    for cell in cells:
        # pandas gives NaN or NaT for a null, and the compiler knows only None.
        start.defer(start.test("is_null", terms.column(cell.name)))
    try:
        if names is None:
            argument = read(start, cells[0])
        else:
            argument = FrameRow(dict(zip(names, cells, strict=True)))
        returned = _outcomes(function, args, kwargs, start, argument)
        classes = [type_of(value) for _, value in returned if type_of(value) is not type(None)]
        if not classes or findings.deferred is TRUE:
            raise NotCompiled("it returns None")
        node = results.one_column("the result", returned)
        in_doubt = findings.deferred
        result = null_where(in_doubt, terms.Term(node))
        return Translation(terms.finished(in_doubt.term()), result.node, classes[0])
    except Raises as error:
        raise NotCompiled(f"it would raise for every row: {error}") from None
    except RecursionError:
        raise too_long() from None


def _outcomes(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], start: Path, argument: Value
) -> list[Outcome]:
    if isinstance(function, FunctionType):
        return outcomes(with_defaults(function, args, kwargs), start, argument)
    keywords = {name: Constant(value) for name, value in kwargs.items()}
    result = calls.call(start, Constant(function), [argument, *map(Constant, args)], keywords)
    return [Outcome(start, result)]


class Uses(NamedTuple):
    """The names that a function looks up in its argument."""

    keys: list[str]
    attributes: list[str]


_PEEKS = frozenset(("locals", "vars", "eval", "exec", "_getframe", "currentframe", "query"))


def uses_of_row(function: Any) -> Uses | None:
    """None unless its only uses of its first argument are such as `row["a"]` and `row.a`."""
    if not isinstance(function, FunctionType) or not function.__code__.co_argcount:
        return None
    code, found = function.__code__, Uses([], [])
    row = code.co_varnames[0]
    if row in code.co_cellvars or _PEEKS.intersection(code.co_names):
        return None
    listed = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for at, each in enumerate(listed):
        # Some instructions stand for two, and name two variables.
        variables = each.argval if isinstance(each.argval, tuple) else (each.argval,)
        if "FAST" not in each.opname or row not in variables:
            continue
        is_load = each.opname.rpartition("_FAST")[0].endswith("LOAD")
        if not is_load or row in variables[:-1]:
            return None
        after = listed[at + 1]
        if after.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            found.attributes.append(after.argval)
        elif after.opname == "LOAD_CONST" and _is_key(after, listed[at + 2]):
            found.keys.append(after.argval)
        else:
            return None
    return found


def _is_key(constant: dis.Instruction, after: dis.Instruction) -> bool:
    is_subscript = after.opname == "BINARY_SUBSCR" or after.argrepr == "[]"
    return is_subscript and type(constant.argval) is str
