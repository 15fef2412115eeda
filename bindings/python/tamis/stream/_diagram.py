"""A graph in a notebook: boxes in rows, flowing downwards."""

from __future__ import annotations

from html import escape
from statistics import fmean

from tamis.stream._explain import with_open_ends
from tamis.stream._wiring import Node, Port, Wiring

_LONGEST_LABEL = 44
_LETTER, _PADDING, _GAP = 7.3, 20, 16
_BOX_HEIGHT, _ROW_HEIGHT = 28, 58

#: What takes room in a row: a node, by its number, or a passing edge, by the outlet it leaves.
Slot = int | Port


def svg(wiring: Wiring) -> str:
    whole = with_open_ends(wiring)
    depths = _depths(whole)
    centres, width = _lay_out(whole, depths)
    height = max(depths.values()) * _ROW_HEIGHT + _BOX_HEIGHT + 2

    def across(at: int, port: int, count: int) -> float:
        return centres[depths[at]][at] + _width(whole.nodes[at]) * ((port + 1) / (count + 1) - 0.5)

    shapes = []
    for (start, outlet), (end, inlet) in whole.edges:
        top = depths[start] * _ROW_HEIGHT + _BOX_HEIGHT
        path = f"M{across(start, outlet, whole.nodes[start].outlets):.0f} {top}"
        for row in range(depths[start] + 1, depths[end]):
            path += f"L{centres[row][Port(start, outlet)]:.0f} {row * _ROW_HEIGHT}v{_BOX_HEIGHT}"
        arrival = across(end, inlet, whole.nodes[end].inlets)
        path += f"L{arrival:.0f} {depths[end] * _ROW_HEIGHT - 9}"
        shapes.append(f'<path d="{path}v9m-4 -5l4 5l4 -5" fill="none" stroke="#888"/>')
    for at, node in enumerate(whole.nodes):
        shapes.append(_box(node, centres[depths[at]][at], depths[at] * _ROW_HEIGHT))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width + 2:.0f}" height="{height}"'
        f' viewBox="-1 -1 {width + 2:.0f} {height}" font-family="monospace" font-size="12"'
        f' text-anchor="middle">{"".join(shapes)}</svg>'
    )


def _depths(whole: Wiring) -> dict[int, int]:
    upstream = whole.upstream()
    depths: dict[int, int] = {}
    for at in whole.downstream_order():
        depths[at] = max((depths[before] + 1 for before, _ in upstream[at]), default=0)
    return depths


def _lay_out(whole: Wiring, depths: dict[int, int]) -> tuple[list[dict[Slot, float]], float]:
    """The centre of each slot in each row, and the width of the widest row."""
    # Each slot, with the slots in the row above that lead to it and by which outlet.
    rows: list[dict[Slot, list[tuple[Slot, int]]]] = [{} for _ in range(max(depths.values()) + 1)]
    for at in sorted(depths):
        rows[depths[at]][at] = []
    for port, (end, _) in whole.edges:
        above: tuple[Slot, int] = port
        for row in rows[depths[port.node] + 1 : depths[end]]:
            row[port], above = [above], (port, 0)
        rows[depths[end]][end].append(above)

    def room(slot: Slot) -> float:
        return _GAP + (_width(whole.nodes[slot]) if isinstance(slot, int) else 0)

    width = max(sum(map(room, row)) for row in rows)
    centres: list[dict[Slot, float]] = []
    for row in rows:
        # Staying under what feeds it keeps edges from crossing.
        wanted = {
            slot: fmean([centres[-1][one] + outlet for one, outlet in upstream] or [0])
            for slot, upstream in row.items()
        }
        left = (width - sum(map(room, row))) / 2
        centres.append({})
        for slot in sorted(row, key=wanted.__getitem__):
            centres[-1][slot] = left + room(slot) / 2
            left += room(slot)
    return centres, width


def _label(node: Node) -> str:
    fits = len(node.shown) <= _LONGEST_LABEL
    return node.shown if fits else node.shown[: _LONGEST_LABEL - 1] + "…"


def _width(node: Node) -> float:
    return len(_label(node)) * _LETTER + _PADDING


def _box(node: Node, centre: float, top: int) -> str:
    is_end = not node.inlets or not node.outlets
    fill = "#fde9c8" if node.calls_python else "#dcebf7" if is_end else "#f3f3f3"
    return (
        f"<g><title>{escape(node.shown)}</title>"
        f'<rect x="{centre - _width(node) / 2:.0f}" y="{top}" width="{_width(node):.0f}"'
        f' height="{_BOX_HEIGHT}" rx="{14 if is_end else 4}" fill="{fill}" stroke="#888"/>'
        f'<text x="{centre:.0f}" y="{top + 18}" fill="#111">{escape(_label(node))}</text></g>'
    )
