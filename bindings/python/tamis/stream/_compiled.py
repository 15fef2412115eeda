"""What `explain` says of each function of a `map` or a `filter`."""

from __future__ import annotations

from tamis._lambdas.elements import translate_element
from tamis.stream._checks import schemas_of
from tamis.stream._wiring import Wiring


def notes(whole: Wiring) -> dict[int, str]:
    """By the node's number, in a graph without open ports."""
    calls = [at for at in whole.downstream_order() if whole.nodes[at].kind in ("map", "filter")]
    if not calls:
        return {}
    schemas, upstream = schemas_of(whole), whole.upstream()
    found: dict[int, str] = {}
    types: dict[int, str] = {}
    for at in calls:
        node, before = whole.nodes[at], upstream[at][0].node
        schema = schemas[before]
        given = types.get(before) or (schema and schema.type_names()[0])
        # Elements pass from one function to the next as objects.
        if whole.nodes[before].kind == "flat_map" or "not compiled" in found.get(before, ""):
            found[at] = "Python; not compiled: it follows a function that is not"
        elif given is None:
            found[at] = "Python, unless it compiles for the elements that it is given"
        elif isinstance(
            result := translate_element(node.subject, given, node.kind == "filter"), str
        ):
            found[at] = f"Python; not compiled: {result}"
        else:
            found[at], types[at] = "compiled", result[2]
    return found
