"""A run's ratios as an SVG chart, on a card of its own so that it reads on any page."""

import math
from html import escape

from bench.report import numbers
from bench.report.rows import Comparison

WIDTH, LEFT, RIGHT, TOP = 860, 310, 700, 84
BAR, LINE, GAP = 13, 16, 10
INK, FAINT, GRID = "#1f2328", "#59636e", "#d1d9e0"
MET, SHORT, FURTHER = "#0b6bcb", "#d97706", "#afb8c1"
TITLE = "How many times better Bowline does than its peers"


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def goal_mark(x: float, y: float) -> str:
    # The white edge keeps it plain to see on a bar.
    return box(x - 2, y, 4, BAR, "#fff") + box(x - 1, y - 2, 2, BAR + 4, INK)


def legend() -> list[str]:
    shapes = [goal_mark(24, 46), text(34, 57, "Ratio to reach")]
    for x, colour, meaning in ((150, MET, "Met"), (220, SHORT, "Not met"), (316, FURTHER, "Further peer")):
        shapes += [box(x, 46, BAR, BAR, colour), text(x + 19, 57, meaning)]
    return shapes


def draw(rows: list[Comparison]) -> str:
    """Bars start at a ratio of 1, on a logarithmic scale, so a loss points left."""
    ratios = [it.ratio for row in rows for it in row.peers if 0 < it.ratio < math.inf]
    ratios += [row.goal.ratio for row in rows if row.goal.ratio]
    least, most = min([1, *ratios]), max([10, *ratios])

    def place(ratio: float) -> float:
        within = min(max(ratio, least), most)
        return LEFT + (RIGHT - LEFT) * math.log(within / least) / math.log(most / least)

    bars, y = [], TOP
    for row in rows:
        bars.append(text(LEFT - 12, y + 11, row.title, 'text-anchor="end"'))
        for rank, versus in enumerate(row.peers):
            colour = FURTHER if rank else SHORT if row.is_met is False else MET
            start, end = sorted((place(1), place(versus.ratio)))
            bars.append(box(start, y, max(end - start, 1), BAR, colour))
            if rank == 0 and row.goal.ratio:
                bars.append(goal_mark(place(row.goal.ratio), y))
                end = max(end, place(row.goal.ratio))
            weight = 400 if rank else 700
            figure = f'<tspan font-weight="{weight}" fill="{INK}">{numbers.ratio(versus.ratio)}</tspan>'
            style = f'font-size="11.5" fill="{FAINT}"'
            bars.append(f'<text x="{end + 7:.1f}" y="{y + 11}" {style}>{figure} {escape(versus.peer)}</text>')
            y += LINE
        y += GAP

    grid = []
    for tick in (10.0**power for power in range(-3, 7)):
        if least <= tick <= most:
            grid.append(box(place(tick) - 0.5, TOP - 8, 1, y - TOP + 6, FAINT if tick == 1 else GRID))
            grid.append(text(place(tick), y + 13, f"{tick:,g}", f'text-anchor="middle" fill="{FAINT}"'))
    height = y + 28
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" role="img"'
        f' viewBox="0 0 {WIDTH} {height}" font-family="Helvetica, Arial, DejaVu Sans, sans-serif"'
        f' font-size="13" fill="{INK}">',
        f"<title>{TITLE}</title>",
        f'<rect x="0.5" y="0.5" width="{WIDTH - 1}" height="{height - 1}" rx="8"'
        f' fill="#fff" stroke="{GRID}"/>',
        text(22, 31, TITLE, 'font-size="16" font-weight="700"'),
        text(WIDTH - 22, y + 13, "logarithmic scale", f'text-anchor="end" font-size="11.5" fill="{FAINT}"'),
        *legend(),
        *grid,
        *bars,
        "</svg>\n",
    ]
    return "\n".join(lines)
