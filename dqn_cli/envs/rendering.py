"""Take an environment's picture. MuJoCo draws with OpenGL, which needs some care."""

import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from typing import Any

import gymnasium
import numpy as np

from dqn_cli.errors import UsageError

BACKEND = "MUJOCO_GL"
INSTALL = "On Debian or Ubuntu, run: sudo apt install libosmesa6"
TRIAL = """
import mujoco
context = mujoco.GLContext(16, 16)
context.make_current()
mujoco.MjrContext(mujoco.MjModel.from_xml_string("<mujoco/>"), 50).free()
"""


def prepare_rendering(env: gymnasium.Env[Any, Any], env_id: str) -> None:
    """Refuse an environment that cannot be filmed, and choose MuJoCo's way to OpenGL."""
    if "rgb_array" not in env.metadata.get("render_modes", []):
        raise UsageError(f"{env_id} cannot render to rgb_array, so it has no video.")
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    if sys.platform == "linux" and hasattr(env.unwrapped, "mujoco_renderer"):
        os.environ[BACKEND] = _choose_backend(env_id)


def picture_of(env: gymnasium.Env[Any, Any]) -> np.ndarray:
    """Return [height, width, 3] uint8."""
    # Gymnasium draws in whichever context is current, and that may be another environment's.
    if viewer := getattr(getattr(env.unwrapped, "mujoco_renderer", None), "viewer", None):
        viewer.make_context_current()
    follow_the_body(env.unwrapped)
    frame = env.render()
    picture = np.array(frame)
    if picture.ndim == 2:  # Grey.
        picture = np.dstack([picture] * 3)
    if picture.ndim != 3 or picture.shape[2] not in (3, 4) or picture.dtype != np.uint8:
        found = "None" if frame is None else f"{list(picture.shape)} {picture.dtype}"
        raise ValueError(f"it gave {found}, and rgb_array means [height, width, 3] uint8")
    return picture[..., :3]


def follow_the_body(env: Any) -> None:
    """Gymnasium's default camera stands still, and a good agent is soon out of its sight."""
    chosen = [getattr(env, key, None) for key in ("camera_id", "camera_name")]
    if hasattr(env, "mujoco_renderer") and chosen == [None, None]:
        with suppress(KeyError):  # A model that stays in place has no such camera.
            env.mujoco_renderer.camera_id = env.model.camera("track").id


def _choose_backend(env_id: str) -> str:
    """Left to itself, Gymnasium takes GLFW even with no display, and then fails."""
    if chosen := os.environ.get(BACKEND):
        if _works(chosen):
            return chosen
        raise UsageError(
            f"{env_id} cannot be drawn with {BACKEND}={chosen} here. Unset {BACKEND}, and dqn "
            "looks for an OpenGL library that works."
        )
    on_screen = ["glfw"] if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY") else []
    if found := next(filter(_works, [*on_screen, "egl", "osmesa"]), None):
        return found
    raise UsageError(f"Drawing {env_id} needs an OpenGL library, and none works here. {INSTALL}")


@cache
def _works(backend: str) -> bool:
    """Try it in a child, since a failure may abort, and PyOpenGL keeps to its first platform."""
    command, variables = [sys.executable, "-P", "-c", TRIAL], os.environ | {BACKEND: backend}
    return not subprocess.run(command, env=variables, capture_output=True).returncode
