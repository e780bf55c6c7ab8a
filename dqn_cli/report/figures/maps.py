"""One environment's maps: a row for each method, with its values beside its policy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.patches import Patch

from dqn_cli.report.figures import canvas
from dqn_cli.report.figures.canvas import COLOURS, Picture
from dqn_cli.report.maps import MAX_METHODS, ValueMap
from dqn_cli.report.wording import printable

ARROWS = dict(zip(("left", "right", "up", "down"), "←→↑↓", strict=True))
ARROWS |= dict(zip(("west", "east", "north", "south"), "←→↑↓", strict=True))
MAX_ARROW_CELLS = 20  # Along a side. More would not be legible.
TINTS = [tuple(0.45 + 0.55 * np.array(to_rgb(colour))) for colour in COLOURS]


def draw_maps(maps: Sequence[ValueMap]) -> Picture:
    first = maps[0]
    rows, columns = first.values.shape
    aspect = 0.72 if first.axes else float(np.clip(rows / columns, 0.2, 2))
    width_in = min(2.9, 1.5 / aspect)
    heights_in = [width_in * aspect] * len(maps)
    figure, panels = canvas.grid(2 * len(maps), 2, width_in, heights_in, gap_in=0.95)
    legend: dict[str, Any] = {}
    for one, left, right in zip(maps, panels[::2], panels[1::2], strict=True):
        _add_scale(left, _paint(left, one, one.values, cmap="viridis"))
        actions = np.where(np.isnan(one.values), np.nan, one.actions)
        if one.continuous or len(one.names) > len(TINTS):
            _add_scale(right, _paint(right, one, actions, cmap="coolwarm"))
        else:
            _paint(
                right, one, actions, cmap=ListedColormap(TINTS), vmin=-0.5, vmax=len(TINTS) - 0.5
            )
            legend |= {name: Patch(color=TINTS[i]) for i, name in enumerate(one.names)}
            _draw_arrows(right, one)
        label = canvas.wrap(f"{one.group.method}, seed {one.run.seed}", int(15 * width_in) + 10)
        left.set_title(f"Value: {label}", loc="left", fontsize=8)
        policy = f"Policy: {printable(one.names[0])}" if one.continuous else "Policy"
        right.set_title(policy, loc="left", fontsize=8)
        if one.axes:
            right.tick_params(labelleft=False)
            left.set_ylabel(one.axes[1].name)
            for axes in (left, right) if one is maps[-1] else ():
                axes.set_xlabel(one.axes[0].name)
    if legend:
        canvas.add_legend(figure, legend)
    caption = (
        f"One run stands for each method, up to the best {MAX_METHODS}: the last checkpoint of the "
        "seed with the median final score. A value is the agent's own estimate, which means "
        "little in states that it never met."
    )
    if any(np.isnan(one.values).any() for one in maps):
        caption += " It never acted in the grey cells."
    title = f"Values and policy on {printable(first.group.env)} {first.note}".strip()
    return canvas.finish(figure, title, caption)


def _paint(axes: Axes, one: ValueMap, cells: np.ndarray, **colours: Any) -> QuadMesh:
    axes.set_facecolor("0.85")
    if one.axes:  # As vectors, these thousands of cells would swell the page.
        across, up = (axis.points for axis in one.axes)
        return axes.pcolormesh(across, up, cells, shading="nearest", rasterized=True, **colours)
    axes.set(xticks=[], yticks=[], ylim=(len(cells), 0))
    axes.spines[:].set_visible(False)
    if max(cells.shape) > MAX_ARROW_CELLS:
        return axes.pcolormesh(cells, rasterized=True, **colours)
    return axes.pcolormesh(cells, edgecolors="white", linewidth=0.4, **colours)


def _add_scale(axes: Axes, mesh: QuadMesh) -> None:
    axes.figure.colorbar(mesh, cax=axes.inset_axes((1.03, 0, 0.035, 1))).outline.set_visible(False)


def _draw_arrows(axes: Axes, one: ValueMap) -> None:
    if not one.axes and max(one.values.shape) <= MAX_ARROW_CELLS:
        for row, column in np.argwhere(~np.isnan(one.values)):
            arrow = ARROWS.get(one.names[one.actions[row, column]].lower(), "")
            axes.text(column + 0.5, row + 0.5, arrow, ha="center", va="center", fontsize=10)
