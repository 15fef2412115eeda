"""The immutable, checked graph behind every source, flow and sink."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tamis import _arrow
from tamis.stream import _explain
from tamis.stream._checks import Cargo, check
from tamis.stream._wiring import Assembly, Form, Node, Port, Wiring
from tamis.stream.errors import BuildError

if TYPE_CHECKING:
    import pyarrow as pa


class Blueprint:
    """A wiring, or two blueprints end to end, so that adding to a long chain copies nothing."""

    __slots__ = ("_parts", "_takes", "cargo")

    def __init__(
        self, parts: Wiring | tuple[Blueprint, Blueprint], takes: Form | None, cargo: Cargo
    ) -> None:
        self._parts = parts
        self._takes = takes
        #: What leaves it, when nothing is known of what enters.
        self.cargo = cargo

    @staticmethod
    def of(node: Node) -> Blueprint:
        wiring = Wiring.of(node)
        return Blueprint(wiring, node.takes, check(wiring))

    @staticmethod
    def of_graph(wiring: Wiring) -> Blueprint:
        try:
            cargo = check(wiring)
        except BuildError:
            if not _settle_guesses(wiring):
                raise
            cargo = check(wiring)
        return Blueprint(wiring, None, cargo)

    def then(self, after: Blueprint) -> Blueprint:
        """This one's outlet wired to the inlet of `after`."""
        joined = Blueprint((self, after), self._takes, after.cargo)
        if self.cargo.schema is None and after._takes and self.cargo.form == after._takes:
            return joined  # nothing is new to `after`, which has been checked
        try:
            joined.cargo = check(after.wiring(), self.cargo)
        except BuildError:
            if not _settle_guesses(whole := joined.wiring()):
                raise
            joined.cargo = check(whole)
        return joined

    def wiring(self) -> Wiring:
        whole, pending = Assembly(), [self]
        first_inlets: list[Port] | None = None
        open_outlets: list[Port] = []
        while pending:
            parts = pending.pop()._parts
            if not isinstance(parts, Wiring):
                pending += reversed(parts)
                continue
            inlets, outlets = whole.add(parts)
            if first_inlets is None:
                first_inlets = inlets
            else:
                whole.edges += zip(open_outlets, inlets, strict=True)
            open_outlets = outlets
        return Wiring(whole.nodes, whole.edges, first_inlets or [], open_outlets)

    def schema(self) -> pa.Schema:
        """The exact schema of what leaves it, which may take a pass over an input."""
        wiring = self.wiring()
        for node in wiring.nodes:
            if node.kind == "pipeline":
                node.subject.survey()
        if (found := check(wiring).schema) is None:
            raise BuildError(
                "the schema depends on what this stream is given, or on what Python returns",
                hint="give a flow its input_schema, or collect the stream and look at the result",
            )
        return _arrow.schema(found)


def _settle_guesses(wiring: Wiring) -> bool:
    """Whether any input was known only by its start. Its later rows may hold more columns."""
    feeds = [node.subject for node in wiring.nodes if node.kind == "pipeline"]
    guessed = [feed for feed in feeds if feed.is_guess]
    for feed in guessed:
        feed.settle()
    return bool(guessed)


class Described:
    """The base of the public blueprints. Showing one runs nothing."""

    __slots__ = ("_blueprint",)

    def __init__(self, blueprint: Blueprint) -> None:
        if not isinstance(blueprint, Blueprint):
            raise TypeError(f"a {type(self).__name__} is made by its static methods")
        self._blueprint = blueprint

    def explain(self) -> str:
        """Each node, what feeds it, and whether it calls Python."""
        return _explain.text(self._blueprint.wiring())

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {_explain.summary(self._blueprint.wiring())}>"

    def _repr_html_(self) -> str:
        from tamis.stream._diagram import svg

        return svg(self._blueprint.wiring())
