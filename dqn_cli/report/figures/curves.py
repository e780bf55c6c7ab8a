"""Learning curves, with a panel for each environment."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from dqn_cli.report.figures import canvas
from dqn_cli.report.figures.canvas import Palette, Picture
from dqn_cli.report.learning_curves import WINDOWS, LearningCurve
from dqn_cli.report.published import published_curves
from dqn_cli.report.runs import EVALUATION, TRAINING
from dqn_cli.report.wording import printable, span

PROTOCOL_STYLES = ["-", "--", "-.", (0, (6, 1, 1, 1, 1, 1))]
# Two of Dopamine's agents are enough for a landmark. The others are in the CSV file.
LANDMARKS = {
    ("dopamine_2024", "dqn"): ("Dopamine's DQN", "0.6"),
    ("dopamine_2024", "rainbow_compact"): ("Dopamine's compact Rainbow", "0.2"),
}


def draw_curves(curves: Sequence[LearningCurve], palette: Palette) -> Picture:
    """Draw curves that share an axis and a kind of measure."""
    kind, by_steps = curves[0].measure.kind, curves[0].axis == "steps"
    envs = list(dict.fromkeys(curve.group.env for curve in curves))
    columns = canvas.columns_for(len(envs))
    width_in = {1: 4.2, 2: 2.9}.get(columns, 1.9)
    heights_in = [0.68 * width_in] * math.ceil(len(envs) / columns)
    figure, panels = canvas.grid(len(envs), columns, width_in, heights_in)
    unit, x_label = (1, "Steps") if by_steps else _time_unit(max(c.band.x[-1] for c in curves))
    protocols = sorted({curve.measure.protocol for curve in curves})
    labels = _labels(curves, name_protocol=len(protocols) > 1)
    name = f"{kind.capitalize()} return" if curves[0].measure.is_return else printable(kind)
    y_label = canvas.wrap(name, 26)
    if len(protocols) == 1 and protocols[0]:
        y_label += f"\n({canvas.wrap(protocols[0], 26)})"
    ours: dict[str, Artist] = {}
    published: dict[str, Artist] = {}
    for index, (env, axes) in enumerate(zip(envs, panels, strict=True)):
        here = [curve for curve in curves if curve.group.env == env]
        for curve in here:
            style = PROTOCOL_STYLES[protocols.index(curve.measure.protocol) % len(PROTOCOL_STYLES)]
            band, group = curve.band._replace(x=curve.band.x / unit), curve.group
            line = canvas.draw_band(
                axes, band, palette[group.method], style if group.finished else ":"
            )
            if len(band.x) > 1 or labels[curve] not in ours:
                ours[labels[curve]] = line
        if kind == TRAINING and by_steps:
            published |= _draw_published(axes, env, max(curve.band.x[-1] for curve in here))
        axes.set_title(canvas.wrap(env, int(13 * width_in)))
        axes.update_datalim([(0, here[0].band.value[0])])  # A lone point needs a margin too.
        axes.autoscale_view()
        axes.set_xlim(left=0)
        axes.grid()
        if index >= len(envs) - columns:
            axes.set_xlabel(x_label)
        if index % columns == 0:
            axes.set_ylabel(y_label)
    canvas.add_legend(figure, ours | published)
    caption = "The mean over seeds with its 95% band, "
    caption += (
        "for as long as every seed has data. If they share no span, each keeps its last value."
        if by_steps
        else "until the slowest ends. A seed that has ended keeps its last return."
    )
    if any(len(curve.band.x) == 1 for curve in curves):
        caption += " A dot stands for seeds that have only one point."
    if kind != EVALUATION:
        points = "episodes, which explore," if kind == TRAINING else "logged values"
        caption += f" Each run's {points} are averaged within {WINDOWS} windows."
    if published:
        caption += " Grey curves are published ones, cut at the length of our runs."
    against = "steps" if by_steps else "wall time"
    return canvas.finish(figure, f"{name} against {against}", caption)


def _time_unit(longest_s: float) -> tuple[int, str]:
    if longest_s > 3 * 3600:
        return 3600, "Wall time (hours)"
    return (60, "Wall time (minutes)") if longest_s > 180 else (1, "Wall time (seconds)")


def _labels(curves: Sequence[LearningCurve], name_protocol: bool) -> dict[LearningCurve, str]:
    """Name each curve for the legend, where a method has one entry for all its environments."""
    entries = defaultdict(list)
    for curve in curves:
        entries[curve.group.method, curve.measure.protocol, curve.group.finished].append(curve)
    labels: dict[LearningCurve, str] = {}
    for (method, protocol, finished), members in entries.items():
        seeds = span([curve.seeds for curve in members])
        parts = [protocol] if name_protocol and protocol else []
        parts.append("1 seed" if seeds == "1" else f"{seeds} seeds")
        parts += [] if finished else ["unfinished"]
        labels |= dict.fromkeys(members, f"{method} ({', '.join(parts)})")
    return labels


def _draw_published(axes: Axes, game: str, end: float) -> dict[str, Artist]:
    entries: dict[str, Artist] = {}
    for curve in published_curves([game]):
        if (curve.source, curve.agent) in LANDMARKS and end > curve.steps[0]:
            name, colour = LANDMARKS[curve.source, curve.agent]
            steps = np.unique(np.minimum(curve.steps, end))
            returns = np.interp(steps, curve.steps, curve.mean_return)
            (line,) = axes.plot(steps, returns, color=colour, lw=1, dashes=(2, 1.2), zorder=1.5)
            entries[f"{name} ({curve.protocol}, {curve.seeds} seeds, 50M steps)"] = line
    return entries
