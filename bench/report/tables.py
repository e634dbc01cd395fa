"""A run as Markdown, padded so that it also reads well in a terminal."""

from bench.options import BOWLINE, Results
from bench.report import rows
from bench.report.numbers import amount, ratio

VERDICTS = {True: "yes", False: "no", None: ""}
WORDY = ("Work", "Peer", "Further peer", "Bowline alone", "Figure", "Met")


def table(head: list[str], body: list[list[str]]) -> str:
    """Leaves out the columns that are empty."""
    columns = []
    for name, cells in zip(head, zip(*body, strict=True), strict=False):
        if any(cells):
            width = max(3, *map(len, (name, *cells)))
            rule, pad = ("-" * width, str.ljust) if name in WORDY else ("-" * (width - 1) + ":", str.rjust)
            columns.append([pad(cell, width) for cell in (name, rule, *cells)])
    return "".join(f"| {' | '.join(line)} |\n" for line in zip(*columns, strict=True))


def details(results: Results) -> str:
    """Every figure of one part."""
    names = dict.fromkeys(name for figures in results.values() for name in figures)
    body = [[name, *(f"{it[name]:.5g}" if name in it else "" for it in results.values())] for name in names]
    return table(["Figure", *results], body)


def summary(run: rows.Run) -> str:
    judged, further = [], []
    for row in rows.comparisons(run):
        unit = row.goal.unit
        peers = [[it.peer, amount(it.value, unit), ratio(it.ratio)] for it in row.peers]
        goal = "" if row.is_met is None else f"{row.goal.ratio:g}"
        first = peers[0] if peers else ["", "", ""]
        judged.append([row.title, amount(row.value, unit), *first, goal, VERDICTS[row.is_met]])
        further += [[row.title, *cells] for cells in peers[1:]]
    alone = []
    for reading in rows.readings(run):
        unit = reading.limit.unit
        most = "" if reading.limit.most is None else f"{reading.limit.most:g} {unit}".strip()
        alone.append([reading.title, amount(reading.value, unit), most, VERDICTS[reading.is_met]])
    sections = [
        "`{command}`: {bowline}, on {machine}.\n".format(**run),
        table(["Work", BOWLINE, "Peer", "Its figure", "Ratio", "To reach", "Met"], judged),
        table(["Work", "Further peer", "Its figure", "Ratio"], further),
        table(["Bowline alone", "Measured", "At most", "Met"], alone),
    ]
    return "\n".join(filter(None, sections))
