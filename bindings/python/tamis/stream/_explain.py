"""A graph as text."""

from __future__ import annotations

from tamis.stream._wiring import Node, Port, Wiring

_MOST_IN_SUMMARY = 8


def with_open_ends(wiring: Wiring) -> Wiring:
    """A node stands for each open port."""
    inlet = Node("inlet", None, shown="(inlet)", inlets=0)
    outlet = Node("ignore", None, shown="(outlet)", outlets=0)
    return wiring.closed([inlet] * len(wiring.inlets), [outlet] * len(wiring.outlets))


def summary(wiring: Wiring) -> str:
    shown = [node.shown for node in wiring.nodes]
    if len(shown) > _MOST_IN_SUMMARY:
        shown[_MOST_IN_SUMMARY - 2 : -1] = [f"{len(shown) - _MOST_IN_SUMMARY + 1} more"]
    return ", ".join(shown)


def text(wiring: Wiring) -> str:
    # Imported here, since the translator is slow to import.
    from tamis.stream._compiled import notes

    whole = with_open_ends(wiring)
    compiled = notes(whole)
    width = len(str(len(wiring.nodes) - 1))

    def origin(port: Port) -> str:
        at, outlet = port
        if at >= len(wiring.nodes):
            return "inlet" if len(wiring.inlets) == 1 else f"inlet {at - len(wiring.nodes)}"
        return f"{at}.{outlet}" if wiring.nodes[at].outlets > 1 else str(at)

    lines = []
    for at, (node, ports) in enumerate(zip(wiring.nodes, whole.upstream(), strict=False)):
        fed = f" <- {', '.join(map(origin, ports))}" if ports else ""
        note = f" ({compiled.get(at, 'Python')})" if node.calls_python else ""
        lines.append(f"{at:>{width}}: {node.shown}{fed}{note}")
    if wiring.outlets:
        lines.append(f"outlet <- {', '.join(map(origin, wiring.outlets))}")
    return "\n".join(lines)
