"""The picture of `dqn play`: the game, and its keys."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from dqn_cli.viewer import canvas as ink
from dqn_cli.viewer.canvas import MARGIN, TITLE_HEIGHT, Box, Canvas
from dqn_cli.viewer.controls import Controls
from dqn_cli.viewer.window import PAUSE_KEY, QUIT_KEY

KEY_LABELS = {"left": "←", "right": "→", "up": "↑", "down": "↓", "return": "Enter", "escape": "Esc"}
COLUMN_WIDTH, ROW_HEIGHT, MAX_ROWS = 230, 30, 20


@dataclass
class Scene:
    screen: np.ndarray
    allowed: np.ndarray | None  # [actions] bool
    episode: int = 1
    steps: int = 0
    score: float = 0.0
    banner: str = ""


def draw_console(
    env_id: str, controls: Controls, scene: Scene, held: Collection[str]
) -> np.ndarray:
    rows = [
        (controls.chords[i], controls.names[i].lower(), scene.allowed is None or scene.allowed[i])
        for i in controls.legend()
    ]
    rows += [((PAUSE_KEY,), "pause", True), ((QUIT_KEY,), "save and quit", True)]
    screen = Box(MARGIN, MARGIN + TITLE_HEIGHT, *ink.fitted(scene.screen, 800, 630))
    columns, height = -(-len(rows) // MAX_ROWS), min(len(rows), MAX_ROWS) * ROW_HEIGHT + MARGIN
    card = Box(screen.right + MARGIN, screen.top, columns * COLUMN_WIDTH, height)
    canvas = Canvas(card.right + MARGIN, max(screen.bottom, card.bottom) + MARGIN)
    detail = f"recording episode {scene.episode}, step {scene.steps:,}"
    canvas.title(screen._replace(width=card.right - MARGIN), env_id, detail, scene.score)
    canvas.screen(screen, scene.screen, scene.banner)
    canvas.box(card, ink.CARD, radius=6)
    for i, (chord, name, allowed) in enumerate(rows):
        column, row = divmod(i, MAX_ROWS)
        left, top = card.left + column * COLUMN_WIDTH + 10, card.top + row * ROW_HEIGHT + 10
        label = " + ".join(KEY_LABELS.get(key, key.capitalize()) for key in chord)
        cap = Box(left, top, max(56, ink.text_width(label, bold=True) + 12), 24)
        down, colour = set(chord) <= set(held), ink.TEXT if allowed else ink.FAINT
        canvas.box(cap, ink.CHOSEN if down else ink.TRACK, radius=5)
        lettering = ink.BACKGROUND if down else colour
        canvas.text(left + cap.width // 2, top + 12, label, lettering, bold=True, align="centre")
        canvas.text(cap.right + 10, top + 12, name, colour, room=COLUMN_WIDTH - cap.width - 30)
    return np.asarray(canvas.image)
