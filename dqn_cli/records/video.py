"""An episode as a GIF."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from dqn_cli.records.atomic import write_atomically

MAX_FRAMES = 2000  # Bounds the memory and the file. It is over two minutes of Atari.
MIN_FRAME_MS = 20  # Browsers slow anything shorter down to 100 ms.


class Gif:
    def __init__(self) -> None:
        self._frames: list[Image.Image] = []
        self._previous: np.ndarray | None = None

    @property
    def full(self) -> bool:
        return len(self._frames) >= MAX_FRAMES

    def add(self, screen: np.ndarray) -> None:
        """Add a [height, width, 3] uint8 frame, unless nothing has moved."""
        if self._previous is None or not np.array_equal(screen, self._previous):
            self._frames.append(Image.fromarray(screen).quantize(method=Image.Quantize.FASTOCTREE))
            self._previous = screen

    def save(self, path: Path, frames_per_second: float) -> None:
        first, *rest = self._frames
        duration_ms = max(MIN_FRAME_MS, round(1000 / frames_per_second, -1))
        data = io.BytesIO()
        first.save(data, "GIF", save_all=True, append_images=rest, duration=duration_ms, loop=0)
        write_atomically(path, data.getvalue())
