"""The picture of `dqn watch`: for each checkpoint, the game, its actions, and its value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dqn_cli.viewer import canvas as ink
from dqn_cli.viewer.canvas import MARGIN, SMALL_SIZE, TITLE_HEIGHT, Box, Canvas, number
from dqn_cli.viewer.performance import Performance

MIN_CHART_STEPS = 32
MAX_ROWS = 18  # All of Atari's actions.
CAPTION_HEIGHT, PADDING, CHART_HEIGHT = 26, 10, 112
MIN_WIDTH, NUMBER_WIDTH = 320, 52


class Panel(NamedTuple):
    title: str
    detail: str
    names: list[str]  # Of the actions.
    performance: Performance


class _Places(NamedTuple):
    screen: Box
    title: Box  # The title goes above this.
    bars: Box
    chart: Box


class Layout:
    """One panel has its readings beside the game. Several have them below, in columns."""

    def __init__(self, panels: Sequence[Panel]) -> None:
        rows = min(MAX_ROWS, max(len(panel.names) for panel in panels))
        bars = CAPTION_HEIGHT + rows * (20 if rows <= 9 else 14) + PADDING
        screens = [panel.performance.screen for panel in panels]
        top = MARGIN + TITLE_HEIGHT
        if len(panels) == 1:
            width, height = ink.fitted(screens[0], 640, 480)
            screen = Box(MARGIN, top, width, height)
            side = Box(screen.right + MARGIN, top, MIN_WIDTH + 20, bars)
            rest = max(CHART_HEIGHT, height - bars - PADDING)
            chart = side._replace(top=side.bottom + PADDING, height=rest)
            title = screen._replace(width=side.right - MARGIN)
            self._places = [_Places(screen, title, side, chart)]
        else:
            sizes = [ink.fitted(screen, 400, 420) for screen in screens]
            column = max(MIN_WIDTH, *(width for width, _ in sizes))
            below = top + max(height for _, height in sizes) + PADDING
            self._places = []
            for i, (width, height) in enumerate(sizes):
                side = Box(MARGIN + i * (column + MARGIN), below, column, bars)
                screen = Box(side.left + (column - width) // 2, top, width, height)
                chart = side._replace(top=side.bottom + PADDING, height=CHART_HEIGHT)
                self._places.append(_Places(screen, side._replace(top=top), side, chart))
        last = self._places[-1]
        self._size = last.chart.right + MARGIN, max(last.chart.bottom, last.screen.bottom) + MARGIN

    def draw(self, panels: Sequence[Panel]) -> np.ndarray:
        canvas = Canvas(*self._size)
        for panel, places in zip(panels, self._places, strict=True):
            played = panel.performance
            ending = "Cut short" if played.capped else "Episode over"
            canvas.title(places.title, panel.title, panel.detail, played.score)
            canvas.screen(places.screen, played.screen, ending if played.over else "")
            _bars(canvas, places.bars, panel)
            _chart(canvas, places.chart, played)
        return np.asarray(canvas.image)


class _Row(NamedTuple):
    name: str
    start: float  # The ends of the bar, as shares of its track.
    end: float
    reading: str
    colour: str


def _bars(canvas: Canvas, box: Box, panel: Panel) -> None:
    played, count = panel.performance, len(panel.names)
    if played.continuous:
        caption, note, rows = "Action", "from -1 to 1", _dimension_rows(panel)
    else:
        caption, note, rows = "Q-values", "longer is closer to the best", _value_rows(panel)
    if count > MAX_ROWS:
        note = f"the {'first' if played.continuous else 'best'} {MAX_ROWS} of {count:,}"
    inner = _card(canvas, box, caption, note)
    names = panel.names[:: max(1, count // 100)]  # A sample, which does not change with the ranks.
    name_width = min(inner.width // 3, max(ink.text_width(name, SMALL_SIZE) for name in names) + 6)
    left, height = inner.left + name_width + 6, min(20, inner.height // len(rows))
    width = inner.right - NUMBER_WIDTH - left
    for i, row in enumerate(rows):
        middle = inner.top + i * height + height // 2
        track = Box(left, middle - height // 2 + 3, width, height - 6)
        start, end = round(row.start * width), round(row.end * width)
        canvas.box(track, ink.TRACK)
        canvas.box(track._replace(left=left + start, width=end - start), row.colour)
        colour = ink.MUTED if row.colour == ink.BAR else row.colour
        canvas.text(inner.left, middle, row.name, colour, SMALL_SIZE, room=name_width)
        canvas.text(inner.right, middle, row.reading, colour, SMALL_SIZE, align="right")


def _value_rows(panel: Panel) -> list[_Row]:
    """Q-values differ far less than they measure, so a bar shows the gap to the best."""
    played, chosen = panel.performance, int(panel.performance.action[0])
    q = np.where(played.allowed, played.q, -np.inf)
    shown = list(range(len(q)))
    if len(q) > MAX_ROWS:
        shown = np.argsort(-q, kind="stable")[:MAX_ROWS].tolist()
        if chosen not in shown:
            shown[-1] = chosen
    rows = []
    for action in shown:
        if played.allowed[action]:
            gap = np.nan_to_num((q.max() - q[action]) / (played.spread or 1))
            colour = ink.CHOSEN if action == chosen else ink.BAR
            rows.append(_Row(panel.names[action], 0, 1 - 0.95 * gap, number(q[action]), colour))
        else:
            rows.append(_Row(panel.names[action], 0, 0, "masked", ink.FAINT))
    return rows


def _dimension_rows(panel: Panel) -> list[_Row]:
    rows = []
    for name, value in zip(panel.names[:MAX_ROWS], panel.performance.action[0], strict=False):
        start, end = sorted([0.5, 0.5 + float(value) / 2])
        rows.append(_Row(name, start, max(end, start + 0.01), number(value), ink.CHOSEN))
    return rows


def _chart(canvas: Canvas, box: Box, played: Performance) -> None:
    values, rewards = np.array(played.values), np.array(played.rewards)
    known = bool(np.isfinite(values).all())
    inner = _card(canvas, box, "Value" if known else "Rewards", f"step {played.steps:,}")
    plot = Box(inner.left, inner.top, inner.width - NUMBER_WIDTH, inner.height - 8)
    span = max(MIN_CHART_STEPS, 1 << (len(values) - 1).bit_length())  # It doubles when it is full.
    times = np.arange(len(values)) / (span - 1)
    canvas.box(Box(plot.left, plot.bottom + 1, plot.width, 1), ink.TRACK)
    for t in rewards.nonzero()[0]:
        tick = Box(plot.left + round(times[t] * (plot.width - 2)), plot.bottom + 3, 2, 5)
        canvas.box(tick, ink.GAIN if rewards[t] > 0 else ink.LOSS)
    if not known:
        canvas.text(plot.left, plot.top + 10, "This agent has no value.", ink.FAINT, SMALL_SIZE)
        return
    # Bounds in round steps stay put, and a level line does not become a mountain range.
    unit = 10 ** np.floor(np.log10(max(np.ptp(values), 0.02 * np.abs(values).max(), 0.01))) / 2
    low, high = unit * np.floor(values.min() / unit), unit * (np.floor(values.max() / unit) + 1)
    canvas.curve(plot, np.column_stack([times, (values - low) / (high - low)]), ink.LINE)
    canvas.text(inner.right, plot.top + 5, number(high), ink.FAINT, SMALL_SIZE, align="right")
    canvas.text(inner.right, plot.bottom - 4, number(low), ink.FAINT, SMALL_SIZE, align="right")
    canvas.text(inner.left + 46, box.top + 14, number(values[-1]), ink.LINE, bold=True)


def _card(canvas: Canvas, box: Box, caption: str, note: str) -> Box:
    """Return the room that is left under the caption."""
    canvas.box(box, ink.CARD, radius=6)
    left, width = box.left + PADDING, box.width - 2 * PADDING
    canvas.text(left, box.top + 14, caption, bold=True)
    canvas.text(left + width, box.top + 14, note, ink.FAINT, SMALL_SIZE, align="right")
    return Box(left, box.top + CAPTION_HEIGHT, width, box.height - CAPTION_HEIGHT - PADDING)
