"""The immutable, checked graph behind every source, flow and sink."""

from __future__ import annotations

from itertools import starmap
from typing import TYPE_CHECKING

from tamis import _arrow
from tamis.stream import _explain
from tamis.stream._checks import EdgeType, check_wiring
from tamis.stream._wiring import Edge, Form, Node, Port, Wiring, WiringBuilder
from tamis.stream.errors import BuildError

if TYPE_CHECKING:
    import pyarrow as pa


class Blueprint:
    """A wiring, or two blueprints end to end, so that adding to a long chain copies nothing."""

    __slots__ = ("_parts", "_takes", "output_type")

    def __init__(
        self, parts: Wiring | tuple[Blueprint, Blueprint], takes: Form | None, output_type: EdgeType
    ) -> None:
        self._parts = parts
        self._takes = takes
        #: The type of its outlet, as far as that is known without knowing its input.
        self.output_type = output_type

    @staticmethod
    def of(node: Node) -> Blueprint:
        wiring = Wiring.of(node)
        return Blueprint(wiring, node.takes, check_wiring(wiring))

    @staticmethod
    def of_graph(wiring: Wiring) -> Blueprint:
        try:
            output_type = check_wiring(wiring)
        except BuildError:
            if not _survey_guessed_inputs(wiring):
                raise
            output_type = check_wiring(wiring)
        return Blueprint(wiring, None, output_type)

    def then(self, after: Blueprint) -> Blueprint:
        """This one's outlet wired to the inlet of `after`."""
        joined = Blueprint((self, after), self._takes, after.output_type)
        if (
            self.output_type.schema is None
            and after._takes
            and self.output_type.form == after._takes
        ):
            return joined  # `after` has been checked for such an input already
        try:
            joined.output_type = check_wiring(after.wiring(), self.output_type)
        except BuildError:
            if not _survey_guessed_inputs(whole := joined.wiring()):
                raise
            joined.output_type = check_wiring(whole)
        return joined

    def wiring(self) -> Wiring:
        whole, pending = WiringBuilder(), [self]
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
                whole.edges += starmap(Edge, zip(open_outlets, inlets, strict=True))
            open_outlets = outlets
        return Wiring(whole.nodes, whole.edges, first_inlets or [], open_outlets)

    def schema(self) -> pa.Schema:
        """The exact schema of what leaves it, which may take a pass over an input."""
        wiring = self.wiring()
        for node in wiring.nodes:
            if node.kind == "pipeline":
                node.subject.survey()
        if (found := check_wiring(wiring).schema) is None:
            raise BuildError(
                "the schema depends on what this stream is given, or on what Python returns",
                hint="give a flow its input_schema, or collect the stream and look at the result",
            )
        return _arrow.schema(found)


def _survey_guessed_inputs(wiring: Wiring) -> bool:
    """Surveys each input whose schema was guessed from its start. Returns whether there were any.

    A check that failed on a guess may pass now, since later rows can hold more columns.
    """
    inputs = [node.subject for node in wiring.nodes if node.kind == "pipeline"]
    guessed = [each for each in inputs if each.is_guess]
    for each in guessed:
        each.try_survey()
    return bool(guessed)


class BlueprintOwner:
    """The base of sources, flows, sinks and graphs. Showing one runs nothing."""

    __slots__ = ("_blueprint",)

    def __init__(self, blueprint: Blueprint) -> None:
        if not isinstance(blueprint, Blueprint):
            raise TypeError(f"a {type(self).__name__} is made by its static methods")
        self._blueprint = blueprint

    def _as_flow(self) -> Blueprint | None:
        """Its blueprint, if it has one inlet and one outlet and so can be passed to `via`."""
        return None

    def explain(self) -> str:
        """Each node, what feeds it, and whether it calls Python."""
        return _explain.text(self._blueprint.wiring())

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {_explain.summary(self._blueprint.wiring())}>"

    def _repr_html_(self) -> str:
        from tamis.stream._diagram import svg

        return svg(self._blueprint.wiring())
