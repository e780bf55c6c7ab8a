"""How to get an environment back to where it is: repeat a reset and the actions since.

Neither ALE's vector environment nor Box2D can save its state, and a pickle would run code.
"""

import zlib
from dataclasses import dataclass, field
from typing import Any

from dqn_cli.envs.observations import Observation


@dataclass
class Trail:
    seed: int  # Of the last seeded reset.
    generator: dict[str, Any] | None = None  # Gymnasium's `np_random`, before a later reset.
    actions: list[Any] = field(default_factory=list)
    earned: float = 0.0  # By those actions, in Gymnasium. Rewards can betray a hidden difference.
    episode: int = 0  # Since the seeded reset. With the seed, it seeds the global generators.


def fingerprint(observation: Observation, env: int) -> int:
    """A checksum of what one environment shows, which tells whether it was truly restored."""
    return zlib.crc32(b"".join(part[env].tobytes() for part in observation if part is not None))


def save_trails(trails: list[Trail], observation: Observation) -> dict[str, Any]:
    return {
        "trails": [vars(trail) | {"actions": trail.actions.copy()} for trail in trails],
        "fingerprints": [fingerprint(observation, env) for env in range(len(trails))],
    }


def load_trails(saved: dict[str, Any]) -> list[Trail]:
    return [Trail(**trail | {"actions": list(trail["actions"])}) for trail in saved["trails"]]


def arrived(saved: dict[str, Any], observation: Observation) -> bool:
    expected = enumerate(saved["fingerprints"])
    return all(fingerprint(observation, env) == checksum for env, checksum in expected)
