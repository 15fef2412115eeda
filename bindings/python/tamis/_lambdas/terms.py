"""Expression nodes that know their size, so that none can grow without bound."""

from __future__ import annotations

from typing import Any, NamedTuple

from tamis._lambdas.refusals import too_long
from tamis.expr import Node, lit

_MOST_CALLS = 2000
#: As in `parts.rs`.
_MOST_CALLS_IN_PART = 100


class Term(NamedTuple):
    node: Node
    #: The calls in it. One that is used twice counts twice, since it is evaluated twice.
    calls: int = 0


def literal(value: object) -> Term:
    return Term(lit(value)._node)


def call(function: str, *arguments: object) -> Term:
    """An argument that is no term is a constant."""
    terms = [each if isinstance(each, Term) else literal(each) for each in arguments]
    calls = 1 + sum(term.calls for term in terms)
    if calls > _MOST_CALLS:
        raise too_long()
    return Term((function, *(term.node for term in terms)), calls)


def cast(term: Term, to: str, **options: Any) -> Term:
    """`to` is the native name of a type."""
    return Term(("cast", term.node, to, options), term.calls + 1)


def column(name: str) -> Term:
    return Term(("col", name))


def member(struct: Term, name: str) -> Term:
    return Term(("member", struct.node, name), struct.calls + 1)


def finished(term: Term) -> Node:
    """The node to give to the native module."""
    # Binding computes the parts of a long expression ahead, where a failure would be a bad record
    # and not go to the function. It leaves those in a branch where they are.
    return (call("when", True, term, None) if term.calls > _MOST_CALLS_IN_PART else term).node
