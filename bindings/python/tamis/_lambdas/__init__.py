"""Compiles a user's function into expressions that give exactly what Python would.

`bytecode` turns the function into steps, and `execution` follows them down every branch, with
`values` in place of objects. Each operation gives an expression, and defers the rows in which
Python would raise or a kernel would differ. Those go to the function itself. `results` puts the
branches together. Anything that is not understood raises `NotCompiled`.
"""

from __future__ import annotations

from collections.abc import Sequence

from tamis._lambdas import results
from tamis._lambdas.execution import outcomes
from tamis._lambdas.path import Findings, Path
from tamis._lambdas.refusals import NotCompiled, too_long
from tamis._lambdas.values import Column, ColumnType, Record
from tamis.expr import Node

#: The columns that the function can read; its verdict on each row, which is null where the
#: function must be called; and the names and values of the new columns, if it makes rows.
Translation = tuple[list[str], Node, list[tuple[str, Node]] | None]


def translate(
    function: object, columns: Sequence[tuple[str, ColumnType]], makes_rows: bool
) -> Translation | str:
    """The function of a `FilterRows` or a `MapRows` as expressions, or the reason why not.

    The native module calls this each time that it binds the stage to a schema.
    """
    findings = Findings()
    row = Record({name: Column(name, of) for name, of in columns})
    try:
        returned = outcomes(function, Path(findings), row)
        kept, fields = (
            results.new_rows(returned) if makes_rows else (results.true_rows(returned), None)
        )
        verdict = results.verdict(findings, kept)
    except NotCompiled as reason:
        return str(reason)
    except RecursionError:
        return str(too_long())
    return [name for name in row.entries if name in findings.reads], verdict, fields
