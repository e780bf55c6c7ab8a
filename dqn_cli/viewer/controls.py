"""Which keys give which action, and what happens while none is down."""

import re
import string
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dqn_cli.errors import UsageError
from dqn_cli.viewer.window import PAUSE_KEY, Keys

# By an action's name. The empty one is what a game does while no key is down.
NAMED_KEYS = {
    "": ["noop", "coast", "no torque"],
    "left": ["west", "push left", "torque left", "steer left", "left engine", "stick"],
    "right": ["east", "push right", "torque right", "steer right", "right engine", "hit"],
    "up": ["north", "forward", "gas", "main engine"],
    "down": ["south", "brake"],
    "space": ["pick up", "pickup"],
    "return": ["drop off", "drop"],
}
JOYSTICK = {"up": "up", "down": "down", "left": "left", "right": "right", "fire": "space"}
# The console's paddle turns left and right, while the bat on the screen goes down and up.
GAME_JOYSTICKS = {"pong": JOYSTICK | {"right": "up", "left": "down"}}
SPARE_KEYS = [key for key in f"1234567890{string.ascii_lowercase}" if key != PAUSE_KEY]
CARTPOLE = ["push left", "push right"]  # It has no idle action, and yet does not wait.


@dataclass(frozen=True)
class Controls:
    names: Sequence[str]
    chords: list[tuple[str, ...]]  # For each action, the keys to hold together.

    @property
    def idle(self) -> int | None:
        return self.chords.index(()) if () in self.chords else None

    @property
    def turn_based(self) -> bool:
        """Whether the game waits, and takes one step for each press."""
        return self.idle is None and self.names != CARTPOLE

    def choose(self, keys: Sequence[str], allowed: np.ndarray | None) -> int | None:
        """Return the action that uses the most of these keys, and of equals the latest."""
        order = {key: place for place, key in enumerate(keys)}
        fitting = [
            (len(chord), sorted((order[key] for key in chord), reverse=True), action)
            for action, chord in enumerate(self.chords)
            if order.keys() >= set(chord) and (allowed is None or allowed[action])
        ]
        return max(fitting)[-1] if fitting else None

    def live_action(self, keys: Keys, allowed: np.ndarray | None, last: int | None) -> int | None:
        """A tap that was over between two steps still counts."""
        action = self.choose([*keys.held, *keys.pressed], allowed)
        return last if action is None and allowed is None else action

    def legend(self) -> list[int]:
        """Return the actions worth listing, which leaves out chords of keys that are listed."""
        singles = {chord[0] for chord in self.chords if len(chord) == 1}
        chords = enumerate(self.chords)
        return [i for i, chord in chords if len(chord) == 1 or not singles >= set(chord)]


def make_controls(env_id: str, names: Sequence[str]) -> Controls:
    chords: list[tuple[str, ...]] = []
    spare = iter(SPARE_KEYS)
    for name in names:
        chord = _chord(name.lower(), GAME_JOYSTICKS.get(env_id, JOYSTICK))
        chords.append((next(spare, ""),) if chord is None or chord in chords else chord)
    if ("",) in chords:
        raise UsageError(
            f"{env_id} has {len(names):,} actions, and the keyboard has keys for "
            f"{len(SPARE_KEYS)}. Add one of env.wrappers to offer fewer."
        )
    return Controls(names, chords)


def _chord(name: str, joystick: dict[str, str]) -> tuple[str, ...] | None:
    for key, names in NAMED_KEYS.items():
        if name in names:
            return (key,) if key else ()
    words = re.findall("|".join(joystick), name)  # As in ALE's UPLEFTFIRE.
    return tuple(joystick[word] for word in words) if words and "".join(words) == name else None
