"""A run's results as a bar chart in plain SVG: Tamis beside the fastest peer of each case."""

from html import escape

from inputs import MB
from ratios import Contest, headline, times
from report import Run

# Middle tones on no background, which can be read on a white page and on a black one.
_INK, _OURS, _THEIRS = "#737b85", "#2f7fe0", "#969ea8"
_WIDTH, _TOP, _ROW, _BAR = 760, 52, 42, 14
_LEFT, _LONGEST = 200, 370


def svg(run: Run) -> str:
    """Each case that has a ratio is drawn in the setting where that is lowest."""
    pairs = {name: pair for name, results in run.cases.items() if (pair := headline(results))}
    if not pairs:
        raise ValueError("no case has a time for both Tamis and a peer")
    fastest = max(max(_speeds(pair)) for pair in pairs.values())
    title = "Tamis and the fastest peer, in MB of input a second (longer is faster)"
    shapes = [_text(0, 16, title, weight="bold"), _text(0, 35, run.setting)]
    for row, (name, pair) in enumerate(pairs.items()):
        top = _TOP + row * _ROW
        shapes.append(_text(0, top + _BAR + 5, name))
        bars = zip((pair.ours, pair.rival), _speeds(pair), (_OURS, _THEIRS), strict=True)
        for index, (result, speed, colour) in enumerate(bars):
            y, length = top + index * (_BAR + 2), max(1, round(_LONGEST * speed / fastest))
            shapes.append(
                f'<rect x="{_LEFT}" y="{y}" width="{length}" height="{_BAR}" fill="{colour}"/>'
            )
            x, label = _LEFT + length + 6, f"{result.engine} {speed:,.0f}"
            if result is pair.ours:
                label += f" ({times(pair.ratio)})"
                shapes.append(_text(x, y + _BAR - 2, label, _OURS, "bold"))
            else:
                shapes.append(_text(x, y + _BAR - 2, label))
    height = _TOP + len(pairs) * _ROW
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}"'
            f' viewBox="0 0 {_WIDTH} {height}" role="img" font-family="sans-serif" font-size="13">',
            f"<title>{title}</title>",
            *shapes,
            "</svg>\n",
        ]
    )


def _speeds(pair: Contest) -> tuple[float, float]:
    """Both over Tamis's input, so that the bars have the ratio of the times."""
    size = pair.ours.read / MB
    return size / pair.seconds(pair.ours), size / pair.seconds(pair.rival)


def _text(x: int, y: int, text: str, colour: str = _INK, weight: str = "normal") -> str:
    return f'<text x="{x}" y="{y}" fill="{colour}" font-weight="{weight}">{escape(text)}</text>'
