"""The report's figures, drawn with Matplotlib."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from statistics import fmean

import matplotlib.style

from dqn_cli.report.analysis import Report
from dqn_cli.report.figures.canvas import COLOURS, STYLE, Palette, Picture
from dqn_cli.report.figures.comparisons import draw_aggregates, draw_improvement, draw_profiles
from dqn_cli.report.figures.curves import draw_curves
from dqn_cli.report.figures.maps import draw_maps
from dqn_cli.report.figures.scores import draw_scores
from dqn_cli.report.runs import EVALUATION, TRAINING


def draw_figures(report: Report, show: Callable[[float, str], None]) -> dict[str, Picture]:
    """Return every figure that has something to show, by the name of its files."""
    palette = dict(zip(_leading_methods(report), COLOURS, strict=False))
    jobs, pictures = list(_jobs(report, palette)), {}
    # The user's own matplotlibrc might turn on TeX, which would read names as commands.
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The SVG still has the character.
        for count, (name, draw) in enumerate(jobs):
            show(count / len(jobs), f"drawing {name}")
            pictures[name] = draw(palette)
            if len(palette) < len(report.methods):
                pictures[name].caption += f" Only the best {len(palette)} methods are drawn."
        for number, env in enumerate(dict.fromkeys(one.group.env for one in report.maps), 1):
            maps = [one for one in report.maps if one.group.env == env]
            pictures["maps" if number == 1 else f"maps_{number}"] = draw_maps(maps)
    return pictures


def _leading_methods(report: Report) -> list[str]:
    """Keep a method for each colour, by mean rank. A search's hundred trials would be a blur."""
    contests = defaultdict(list)
    for result in report.results:
        if result.mean:
            contests[result.group.env, result.measure].append(result)
    ranks = defaultdict(list)
    for results in contests.values():
        results.sort(key=lambda result: (not result.group.finished, -result.scores.mean()))
        for rank, result in enumerate(results):
            ranks[result.group.method].append(rank)
    ranked = sorted(report.methods, key=lambda m: fmean(ranks[m] or [len(report.methods)]))
    return [method for method in report.methods if method in ranked[: len(COLOURS)]]


def _curve_figures(report: Report) -> dict[str, tuple[str, str]]:
    """Return each figure's kind of measure and its axis, by the name of its files."""
    figures = {
        f"{kind}_{name}": (kind, axis)
        for kind in (EVALUATION, TRAINING)
        for axis, name in (("steps", "steps"), ("wall_s", "time"))
    }
    for tag in sorted({one.measure.kind for one in report.curves if not one.measure.is_return}):
        # A tag is the user's text, and some file systems ignore case.
        name = "metric_" + re.sub("[^a-z0-9]+", "_", tag.lower())[:80]
        figures[f"{name}-{len(figures)}" if name in figures else name] = tag, "steps"
    return figures


def _jobs(report: Report, shown: Palette) -> Iterator[tuple[str, Callable[[Palette], Picture]]]:
    if results := [one for one in report.results if one.mean and one.group.method in shown]:
        yield "scores", partial(draw_scores, results)
    for name, (kind, axis) in _curve_figures(report).items():
        curves = [one for one in report.curves if (one.measure.kind, one.axis) == (kind, axis)]
        if curves := [one for one in curves if one.group.method in shown]:
            yield name, partial(draw_curves, curves)
    for number, whole in enumerate(report.comparisons, 1):
        suffix = "" if number == 1 else f"_{number}"
        comparison = replace(
            whole,
            aggregates=[one for one in whole.aggregates if one.method in shown],
            improvements=[i for i in whole.improvements if i.method in shown and i.over in shown],
        )
        if comparison.aggregates:
            yield f"aggregates{suffix}", partial(draw_aggregates, comparison)
            yield f"profiles{suffix}", partial(draw_profiles, comparison)
        if comparison.improvements:
            yield f"improvement{suffix}", partial(draw_improvement, comparison)
