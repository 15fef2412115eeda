"""Whether the parts of a graph fit together, as far as that is known before it runs."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import permutations
from typing import Any, NamedTuple

from tamis import _arrow, _native
from tamis.errors import PlanError
from tamis.sinks import Sink
from tamis.stream._wiring import Form, Node, Wiring
from tamis.stream.errors import BuildError, building

_CONVERSIONS = {
    "elements": "elements(name, type) makes elements of a column",
    "batches": "to_column(name) makes batches of elements",
}


class EdgeType(NamedTuple):
    """What an edge carries: elements or batches, and their schema. Each is None until known."""

    form: Form | None = None
    schema: Any = None


def check_wiring(wiring: Wiring, given: EdgeType | None = None) -> EdgeType:
    """Raises unless the graph can take `given`. Returns the type of its first open outlet."""
    form, schema = given or EdgeType()
    inlets = [
        Node("inlet", wiring.nodes[at].input_schema if schema is None else schema, gives=form)
        for at, _ in wiring.inlets
    ]
    whole = wiring.closed(inlets, [Node("ignore", None)] * len(wiring.outlets))
    upstream = [[port.node for port in ports] for ports in whole.upstream()]
    forms = _forms(whole, upstream)
    schemas = schemas_of(whole)
    for node, before in zip(whole.nodes, upstream, strict=True):
        if before and schemas[before[0]] is not None:
            _check_columns(node, schemas[before[0]])
    if not wiring.outlets:
        return EdgeType()
    last = wiring.outlets[0].node
    return EdgeType(forms[last], schemas[last])


def schemas_of(whole: Wiring) -> Sequence[Any]:
    """What leaves each node of a graph without open ports, or None where only a run can tell."""
    with building():
        graph = _native.Graph(list(map(_placeholder_node, whole.nodes)), whole.native_edges())
    return graph.schemas()


def check_targets(nodes: Sequence[Node]) -> None:
    """Raises if one sink would replace what another wrote."""
    for one, other in permutations([node for node in nodes if node.kind == "write"], 2):
        try:
            one.subject._check_distinct_from(other.subject)
        except PlanError:
            raise BuildError(f"{one.shown} and {other.shown} write to the same place") from None


def check_rejects(nodes: Sequence[Node], rejects: Sink) -> None:
    """Raises if the rejects would replace an input or an output."""
    for node in nodes:
        if node.kind == "write":
            node.subject._check_distinct_from(rejects)
        elif node.kind == "pipeline":
            rejects._check_not_an_input(node.subject.pipeline._source._paths())


def _placeholder_node(node: Node) -> tuple[str, Any, dict[str, Any]]:
    """The node for a graph that is only checked, and so must open no input and no output."""
    if node.kind == "pipeline":
        return "inlet", node.subject.schema, {}
    if node.kind == "write":
        return "ignore", None, {}
    return node.kind, node.subject, dict(node.options)


def _forms(whole: Wiring, upstream: list[list[int]]) -> dict[int, Form | None]:
    forms: dict[int, Form | None] = {}
    for at in whole.downstream_order():
        node = whole.nodes[at]
        given = {form for before in upstream[at] if (form := forms[before])}
        if node.takes and given - {node.takes}:
            raise BuildError(
                f"{node.shown} takes {node.takes}, but is given {min(given - {node.takes})}",
                hint=_CONVERSIONS[node.takes],
            )
        if len(given) > 1:
            raise BuildError(
                f"{node.shown} is given both elements and batches",
                hint="; ".join(_CONVERSIONS.values()),
            )
        forms[at] = node.gives or node.takes or next(iter(given), None)
    return forms


def _check_columns(node: Node, schema: Any) -> None:
    if node.input_schema is None:
        return
    found = _arrow.schema(schema)
    if columns_of(found) != columns_of(node.input_schema):
        raise BuildError(
            f"{node.shown} was declared for ({columns_of(node.input_schema)}),"
            f" but is given ({columns_of(found)})"
        )


def columns_of(schema: Any) -> str:
    """Names and types, without the layouts of text, which mean the same."""
    layouts = {"large_string": "string", "string_view": "string"}
    return ", ".join(f"{one.name}: {layouts.get(str(one.type), one.type)}" for one in schema)
