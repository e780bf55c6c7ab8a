"""The colours, the type and the drawing that every picture shares."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

BACKGROUND, CARD, TRACK = "#12151c", "#1b202b", "#2a3140"
TEXT, MUTED, FAINT = "#e8ecf4", "#aab3c5", "#76809a"
BAR, CHOSEN, LINE, GAIN, LOSS = "#4c7bd0", "#ffc247", "#63d2ff", "#5fd68b", "#ff6b6b"
MARGIN = 14
TITLE_SIZE, TEXT_SIZE, SMALL_SIZE = 15, 12, 11
TITLE_HEIGHT = 46


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def bottom(self) -> int:
        return self.top + self.height


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.image = Image.new("RGB", (width, height), BACKGROUND)
        self._draw = ImageDraw.Draw(self.image)

    def box(self, box: Box, colour: str, radius: int = 0) -> None:
        if box.width > 0 and box.height > 0:
            corners = box.left, box.top, box.right - 1, box.bottom - 1
            self._draw.rounded_rectangle(corners, radius, colour)

    def text(
        self,
        x: int,
        middle: int,
        text: str,
        colour: str = TEXT,
        size: int = TEXT_SIZE,
        bold: bool = False,
        align: Literal["left", "centre", "right"] = "left",
        room: int = 10_000,  # Longer text loses its middle.
    ) -> None:
        mask = _lettering(text, size, bold, room)
        left = x - {"left": 0, "centre": mask.width // 2, "right": mask.width}[align]
        self.image.paste(colour, (left, middle - mask.height // 2), mask)

    def title(self, box: Box, title: str, detail: str, score: float) -> None:
        """Fill the `TITLE_HEIGHT` above a game's screen."""
        top, points = box.top - TITLE_HEIGHT, f"return {number(score, trim=True)}"
        room = box.width - text_width(points, TITLE_SIZE, bold=True) - 10
        self.text(box.left, top + 10, title, TEXT, TITLE_SIZE, bold=True, room=room)
        self.text(box.right, top + 10, points, CHOSEN, TITLE_SIZE, bold=True, align="right")
        self.text(box.left, top + 30, detail, MUTED, room=box.width)

    def screen(self, box: Box, screen: np.ndarray, banner: str = "") -> None:
        """Show a game's [height, width, 3] screen. Enlarged pixels stay sharp."""
        enlarged = box.width >= screen.shape[1]
        method = Image.Resampling.NEAREST if enlarged else Image.Resampling.BOX
        self.image.paste(Image.fromarray(screen).resize((box.width, box.height), method), box[:2])
        if banner:
            width = min(box.width, text_width(banner, TEXT_SIZE, bold=True) + 28)
            label = Box(box.left + (box.width - width) // 2, box.top + box.height // 2, width, 28)
            self.box(label, BACKGROUND, radius=6)
            centre = box.left + box.width // 2
            self.text(centre, label.top + 14, banner, bold=True, align="centre", room=box.width)

    def curve(self, box: Box, points: np.ndarray, colour: str) -> None:
        """Join [count, 2] shares of the box's width and height, from its bottom left corner."""
        mask = Image.new("L", (2 * box.width, 2 * box.height))  # Shrinking it smooths the line.
        places = 2 + np.abs(points - [[0, 1]]) * [[mask.width - 5, mask.height - 5]]
        ImageDraw.Draw(mask).line(places.ravel().tolist(), 255, width=3)
        self.image.paste(colour, box[:2], mask.reduce(2))


def fitted(screen: np.ndarray, width: int, height: int) -> tuple[int, int]:
    """Return the screen's size within these bounds. It grows only by a whole factor."""
    scale = min(width / screen.shape[1], height / screen.shape[0])
    scale = int(scale) or scale
    return max(1, round(screen.shape[1] * scale)), max(1, round(screen.shape[0] * scale))


def number(value: float, trim: bool = False) -> str:
    """Write a value in a few characters, with decimals that do not come and go."""
    if abs(value) >= 1e6:
        return f"{value:.1e}"
    decimals = 0 if abs(value) >= 1000 or (trim and value == round(value, 0)) else 2
    return f"{value:z,.{decimals}f}"


def text_width(text: str, size: int = TEXT_SIZE, bold: bool = False) -> int:
    return _lettering(text, size, bold, 10_000).width


@lru_cache(maxsize=2048)  # Setting type is the slowest part of a picture, and most text stays.
def _lettering(text: str, size: int, bold: bool, room: int) -> Image.Image:
    font, shown, kept = _font(size, bold), text, min(len(text) // 2, 100)
    while (width := font.getlength(shown)) > room and kept > 1:
        kept -= 1
        shown = f"{text[:kept]}…{text[-kept:]}"
    mask = Image.new("L", (int(width) + 1, 2 * size))
    ImageDraw.Draw(mask).text((0, size), " ".join(shown.splitlines()), 255, font, anchor="lm")
    return mask


@cache
def _font(size: int, bold: bool) -> ImageFont.FreeTypeFont:
    """Matplotlib carries this one, so that a picture is the same on every machine."""
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", name)
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)
