"""A bar chart in SVG of how many times faster than its peer streamsim is."""

from html import escape
from pathlib import Path

from benchmarks.report import Result, figure, note

WIDTH, MARGIN, ROW = 800, 20, 28
BARS_LEFT, LONGEST_BAR = 230, 320
# The chart has a background of its own, since a page's theme may differ from the system's.
STYLE = """
text { font: 14px system-ui, sans-serif; fill: #1f2933 }
.strong { font-weight: 600 } .small { font-size: 12px }
.paper { fill: #fff } .bar { fill: #3b82c4 }
@media (prefers-color-scheme: dark) { text { fill: #e4e9ee } .paper { fill: #14181d } }
"""
TITLE = "How many times faster streamsim is"


def write(path: Path, groups: dict[str, list[Result]], machine: str) -> None:
    """Draw each rate that has a peer, under its group's heading."""
    bars = {
        heading: [(r, r.ratio) for r in results if r.ratio and r.unit.endswith("/s")]
        for heading, results in groups.items()
    }
    if not (ratios := [ratio for group in bars.values() for _, ratio in group]):
        note(f"Not writing {path}: no rate was measured beside a peer's.")
        return
    y = MARGIN + 12
    shapes = [_text(MARGIN, y, TITLE, "strong")]
    for heading, group in bars.items():
        if group:
            shapes.append(_text(MARGIN, y := y + ROW + 8, heading, "strong small"))
        for result, ratio in group:
            shapes += _bar(y := y + ROW, result, max(1, round(LONGEST_BAR * ratio / max(ratios))))
    shapes.append(_text(MARGIN, y := y + ROW + 8, machine, "small"))
    size = f'width="{WIDTH}" height="{y + MARGIN}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {y + MARGIN}">',
        f"<title>{TITLE}</title><style>{STYLE}</style>",
        f'<rect class="paper" {size} rx="6"/>',
        *shapes,
        "</svg>\n",
    ]
    path.write_text("\n".join(lines), encoding="utf-8")


def _bar(y: int, result: Result, length: int) -> list[str]:
    label = f"{figure(result.ratio, '×')} {result.peer} ({figure(result.ours, ' ' + result.unit)})"
    return [
        _text(MARGIN, y, result.what),
        f'<rect class="bar" x="{BARS_LEFT}" y="{y - 14}" width="{length}" height="18"/>',
        _text(BARS_LEFT + length + 8, y, label, "small"),
    ]


def _text(x: int, y: int, text: str, classes: str = "") -> str:
    return f'<text class="{classes}" x="{x}" y="{y}">{escape(text)}</text>'
