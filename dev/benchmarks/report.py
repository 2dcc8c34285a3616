"""Saved results as the table and the chart of docs/internals/performance.md."""

from collections.abc import Sequence

from .cycle import OURS, PEERS, SDK
from .results import Result, Row
from .rig.processes import ROOT

PAGE, CHART = ROOT / "docs/internals/performance.md", ROOT / "docs/images/cycle.svg"
BEGIN, END = "<!-- Written by `python -m dev.benchmarks --publish`. -->", "<!-- End of what it writes. -->"

PANEL, LABELS, BAR, LINE, TOP = 220, 112, 160, 26, 68
COLOURS = {OURS: "#0969da", SDK: "#d0d7de"}


def table(results: Sequence[Result]) -> str:
    machines = "; ".join(dict.fromkeys(result.machine for result in results))
    lines = [f"Measured on {machines}, at a load average of up to {max(result.load for result in results):.1f}.", ""]
    lines += ["| Measure | Result |", "| --- | --- |"]
    for row in (row for result in results for row in result.rows):
        lines.append(f"| {row.measure} | {row.figure} |")
    return "\n".join(lines)


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{words}</text>'


def chart(rows: Sequence[Row]) -> str:
    """A panel of bars for each length of history, each on a scale of its own."""
    names, bold = (OURS, *PEERS, SDK), 'font-weight="600"'
    width, height = LABELS + PANEL * len(rows), TOP + LINE * len(names) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        'font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">',
        f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
        _text(12, 25, "CPU milliseconds per approval cycle (less is better)", f'font-size="15" {bold}'),
    ]
    parts += [_text(12, TOP + LINE * n + 13, name, bold if name == OURS else "") for n, name in enumerate(names)]
    for number, row in enumerate(rows):
        left, cpu = LABELS + PANEL * number, row.data["cpu_ms"]
        parts.append(_text(left, TOP - 12, f"{row.data['earlier']} earlier messages", 'fill="#59636e"'))
        for n, name in enumerate(names):
            top, length = TOP + LINE * n, BAR * cpu[name] / max(cpu.values())
            colour = COLOURS.get(name, "#8c959f")
            parts.append(f'<rect x="{left}" y="{top}" width="{length:.1f}" height="17" fill="{colour}"/>')
            parts.append(_text(left + length + 5, top + 13, f"{cpu[name]:.1f}", bold if name == OURS else ""))
    return "\n".join([*parts, "</svg>\n"])


def publish(results: Sequence[Result]) -> str:
    """Write the chart and the table, and give the table."""
    CHART.write_text(chart([row for result in results for row in result.rows if "earlier" in row.data]))
    before, _, rest = PAGE.read_text().partition(BEGIN)
    PAGE.write_text(f"{before}{BEGIN}\n\n{table(results)}\n\n{END}{rest.partition(END)[2]}")
    return table(results)
