"""A pipeline in a notebook: its stages, and which of them the scan will take. It reads nothing."""

from __future__ import annotations

from html import escape

from tamis.stages import Stage

#: Why each kind of stage is left outside the scan.
_OUTSIDE = {
    "filter_with": "calls Python",
    "map_rows": "calls Python",
    "map_batches": "calls Python",
    "process": "checks a model, or calls Python",
    "explode": "makes several rows of one",
}


def pipeline_html(source: str, stages: Stage) -> str:
    rows = [(source, "fused scan")]
    for (kind, _, _), shown in zip(stages._specs, stages._shown, strict=True):
        is_fused = rows[-1][1] == "fused scan"
        rows.append((f"| {shown}", _OUTSIDE.get(kind, "fused scan" if is_fused else "native")))
    cells = "".join(
        f'<tr><td style="text-align:left"><code>{escape(stage)}</code></td>'
        f'<td style="text-align:left">{where}</td></tr>'
        for stage, where in rows
    )
    head = '<tr><th style="text-align:left">Pipeline</th><th style="text-align:left">Plan</th></tr>'
    return f"<table><thead>{head}</thead><tbody>{cells}</tbody></table>"
