"""What the figures share: their style, a grid of panels, bands, and rows of intervals."""

import io
import itertools
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from dqn_cli.report.estimates import Band, Estimate
from dqn_cli.report.wording import printable

STYLE: dict[str, Any] = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # Left to itself, Matplotlib measures every tick to place a title.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "grid.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.4,
    "legend.frameon": False,
    "text.parse_math": False,  # A `$` in a name is only a `$`.
    "svg.fonttype": "none",  # Text stays text, to be searched and edited.
    "svg.hashsalt": "dqn",  # The same runs give the same file.
}
# Okabe and Ito's colours, which the colour-blind can tell apart, then four of Paul Tol's.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]
COLOURS += ["#332288", "#999933", "#882255", "#44aa99"]
GREY = "0.4"
ROW_IN = 0.19  # The height of one line of text in a figure of intervals.
GAP_IN = 0.6
MAX_PIXELS = 8_000_000

Palette = Mapping[str, str]  # The colour of each method that is drawn.


@dataclass
class Picture:
    title: str
    caption: str
    width_in: float
    svg: bytes
    png: bytes


class Mark(NamedTuple):
    """One row of a figure of intervals."""

    label: str
    estimate: Estimate
    colour: str
    marker: str = "o"
    hollow: bool = False
    points: Sequence[float] = ()


def columns_for(panels: int) -> int:
    return 2 if panels == 4 else min(panels, max(3, min(6, math.ceil(math.sqrt(panels)))))


def grid(
    panels: int, columns: int, width_in: float, heights_in: Sequence[float], gap_in: float = GAP_IN
) -> tuple[Figure, list[Axes]]:
    """Lay panels out in inches, with a height for each row. Labels spill over the figure's edge.

    A layout engine would take longer than the drawing does, over 57 games.
    """
    width = columns * (width_in + gap_in) - gap_in
    height = sum(heights_in) + GAP_IN * (len(heights_in) - 1)
    figure, axes = Figure((width, height)), []
    for row, column in (divmod(index, columns) for index in range(panels)):
        left = column * (width_in + gap_in)
        bottom = height - sum(heights_in[: row + 1]) - GAP_IN * row
        box = left / width, bottom / height, width_in / width, heights_in[row] / height
        axes.append(figure.add_axes(box))
        for axis in axes[-1].xaxis, axes[-1].yaxis:
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3))
            axis.set_major_formatter(FuncFormatter(_tick))
    return figure, axes


def _tick(value: float, _position: int) -> str:
    size = abs(value)
    unit, suffix = (1e6, "M") if size >= 1e6 else (1e3, "k") if size >= 1e3 else (1, "")
    return f"{round(value, 12) / unit + 0:g}{suffix}".replace("-", "\N{MINUS SIGN}")


def wrap(label: str, width: int = 52) -> str:
    """Break long lines, and keep the breaks that the label has."""
    lines = [printable(line) for line in label.split("\n")]
    return "\n".join(
        textwrap.fill(line, width, max_lines=4, break_on_hyphens=False) for line in lines
    )


def draw_band(axes: Axes, band: Band, colour: str, style: Any = "-") -> Artist:
    if len(band.x) == 1:
        if band.low is not None and band.high is not None:
            axes.vlines(band.x, band.low, band.high, color=colour, alpha=0.35, linewidth=3)
        return axes.plot(band.x, band.value, "o", color=colour, markersize=4, clip_on=False)[0]
    if band.low is not None and band.high is not None:
        axes.fill_between(band.x, band.low, band.high, color=colour, alpha=0.18, linewidth=0)
    return axes.plot(band.x, band.value, color=colour, linestyle=style)[0]


def rows_height_in(labels: Sequence[str]) -> float:
    return ROW_IN * (sum(map(_row_height, labels)) + 0.4)


def _row_height(label: str) -> float:
    return 1 + 0.9 * wrap(label).count("\n")


def draw_marks(axes: Axes, marks: Sequence[Mark], labels: Sequence[str], named: bool) -> None:
    """Put each mark in the row of its label. Panels side by side share rows, named in the first."""
    edges = list(itertools.accumulate(map(_row_height, labels), initial=0.0))
    rows = {label: (edges[index] + edges[index + 1]) / 2 for index, label in enumerate(labels)}
    for label, (value, low, high), colour, marker, hollow, points in marks:
        y = rows[label]
        if low is not None and high is not None:
            axes.plot([low, high], [y, y], color=colour, alpha=0.35, lw=6, solid_capstyle="butt")
        if len(points) > 1:
            axes.plot(points, [y] * len(points), "|", color=colour, markersize=5, mew=0.7)
        face = "white" if hollow else colour
        axes.plot(value, y, marker, color=colour, markerfacecolor=face, markersize=4.5)
    axes.set_ylim(edges[-1] + 0.2, -0.2)
    axes.set_yticks(list(rows.values()) if named else [], map(wrap, labels) if named else [])
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    axes.margins(x=0.08)


def add_legend(figure: Figure, entries: Mapping[str, Artist]) -> None:
    """Put the legend under the panels, where it can hide no data."""
    width_in, height_in = figure.get_size_inches()
    labels = [wrap(label, 110) for label in entries]
    entry_in = 0.6 + 0.062 * max(len(line) for label in labels for line in label.splitlines())
    figure.legend(
        list(entries.values()),
        labels,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.42 / height_in),
        ncols=max(1, int((width_in + 0.6) / entry_in)),
    )


def finish(figure: Figure, title: str, caption: str) -> Picture:
    extent = figure.get_tightbbox()
    assert extent
    box = extent.padded(0.06)
    dpi = min(300, int(math.sqrt(MAX_PIXELS / (box.width * box.height))))
    svg, png = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", bbox_inches=box, metadata={"Date": None})
    figure.savefig(png, format="png", bbox_inches=box, dpi=dpi, pil_kwargs={"compress_level": 3})
    return Picture(title, caption, box.width, svg.getvalue(), png.getvalue())
