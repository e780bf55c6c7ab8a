"""A window that shows pictures and reports keys."""

import os
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from dqn_cli.errors import UsageError

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

import pygame

QUIT_KEY, PAUSE_KEY = "escape", "p"
POLL_S = 0.01
DESKTOP_SHARE = 0.9


class Keys(NamedTuple):
    held: list[str]  # By pygame's names, in the order in which they went down.
    pressed: list[str]  # Since the last look, even if they are up again.


def require_display(otherwise: str) -> None:
    """Call this before any environment renders, or it will tell SDL that there is no screen."""
    # With neither of these SDL would print its own complaints, or take over the console.
    if sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        with suppress(pygame.error):
            pygame.display.init()
            if (driver := pygame.display.get_driver()) not in ("dummy", "offscreen"):
                os.environ["SDL_VIDEODRIVER"] = driver
                return
    raise UsageError(f"There is no display to open a window on. {otherwise}")


class Window:
    """It is not pygame's main display, which some environments take over when they render."""

    def __init__(self, title: str, picture: np.ndarray) -> None:
        pygame.display.init()  # An environment may have shut pygame down as it closed.
        if pygame.display.get_driver() == "x11":
            # SDL would paint with OpenGL, and freeze once MuJoCo had made its own context current.
            os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")
        height, width = picture.shape[:2]
        room = pygame.display.get_desktop_sizes()[0]
        scale = min(1, DESKTOP_SHARE * room[0] / width, DESKTOP_SHARE * room[1] / height)
        self._window = pygame.Window(title, (width * scale, height * scale), resizable=True)
        self._held: list[str] = []
        self._pressed: list[str] = []
        self._due = time.perf_counter()
        self.closed = self.paused = False
        self.show(picture)

    def show(self, picture: np.ndarray) -> None:
        self._picture = pygame.image.frombuffer(picture.tobytes(), picture.shape[1::-1], "RGB")
        self._paint()

    def wait(self, period_s: float) -> None:
        """Handle events until a period after the last wait ended, so that work takes no time."""
        self._due = max(self._due + period_s, time.perf_counter())
        self._handle_events()
        while not self.closed and (left_s := self._due - time.perf_counter()) > 0:
            time.sleep(min(left_s, POLL_S))
            self._handle_events()

    def take_keys(self) -> Keys:
        keys, self._pressed = Keys(self._held.copy(), self._pressed), []
        return keys

    def close(self) -> None:
        self._window.destroy()

    def _handle_events(self) -> None:
        for event in pygame.event.get():
            if event.type in (pygame.QUIT, pygame.WINDOWCLOSE):
                self.closed = True
            elif event.type in (pygame.WINDOWEXPOSED, pygame.WINDOWSIZECHANGED):
                self._paint()
            elif event.type in (pygame.KEYDOWN, pygame.KEYUP):
                self._note_key(pygame.key.name(event.key), event.type == pygame.KEYDOWN)

    def _note_key(self, key: str, down: bool) -> None:
        if (key in self._held) == down:  # The keyboard's own repeats.
            return
        if not down:
            self._held.remove(key)
            return
        self._held.append(key)
        if key == QUIT_KEY:
            self.closed = True
        elif key == PAUSE_KEY:
            self.paused = not self.paused
        else:
            self._pressed.append(key)

    def _paint(self) -> None:
        surface, picture = self._window.get_surface(), self._picture
        place = picture.get_rect().fit(surface.get_rect())
        if place.size != picture.get_size():
            picture = pygame.transform.smoothscale(picture, place.size)
        surface.fill(self._picture.get_at((0, 0)))
        surface.blit(picture, place)
        self._window.flip()
