"""Which environment to run, and how."""

from dataclasses import field
from typing import Annotated

import gymnasium
from pydantic import AfterValidator, Field

from dqn_cli.errors import UsageError
from dqn_cli.settings import Arguments, Count, PositiveCount, Share, settings

WRAPPER_KEY = "_target_"  # Hydra's word for what to call.


def _refuse_one(levels: int) -> int:
    if levels == 1:
        raise ValueError("should be 2 or more, since one level leaves nothing to choose")
    return levels


Levels = Annotated[Count, Field(le=10_000), AfterValidator(_refuse_one)]


@settings
class AtariSettings:
    frame_skip: PositiveCount = 4
    max_pool: bool = True  # Take the brighter of a step's last two frames, against flicker.
    crop: bool = False  # Shrink to 110 x 84 and cut out the playing area, instead of squeezing.
    noop_max: Count = 30  # An episode starts with up to this many idle frames.
    max_frames: PositiveCount = 108_000  # 30 minutes of play.
    life_loss_terminal: bool = True  # A lost life ends the return. The game goes on.
    frame_stack: Annotated[PositiveCount, Field(le=32)] = 4
    full_action_space: bool = False  # All 18 actions, and not only those that the game uses.

    @property
    def max_steps(self) -> int:
        return -(-self.max_frames // self.frame_skip)


@settings
class GymSettings:
    """All that decides what a Gymnasium environment is."""

    id: str
    kwargs: Arguments = field(default_factory=dict)
    wrappers: tuple[str | Arguments, ...] = ()  # Innermost first.
    action_mask: bool = True  # Honour the environment's, if it has one.
    discretize: Levels = 0
    batched: bool = False  # Take its vector_entry_point, where it has both kinds.

    def __post_init__(self) -> None:
        for wrapper in self.wrappers:
            if isinstance(wrapper, dict) and not isinstance(wrapper.get(WRAPPER_KEY), str):
                raise UsageError(
                    f"{wrapper} in env.wrappers does not say which wrapper it is. Write it as "
                    f"{{{WRAPPER_KEY}: gymnasium.wrappers.TimeLimit, max_episode_steps: 100}}."
                )

    @property
    def names_only_gymnasium(self) -> bool:
        """Whether the environment and its wrappers are all Gymnasium's own code."""
        spec = gymnasium.registry.get(self.id)
        if spec is None or spec.additional_wrappers:
            return False
        wrappers = (each if isinstance(each, str) else each[WRAPPER_KEY] for each in self.wrappers)
        return all(str(name).startswith("gymnasium.") for name in (spec.entry_point, *wrappers))


@settings
class EnvSettings:
    id: str  # A ROM id if `atari` is set, and a Gymnasium id if not.
    num_envs: Annotated[PositiveCount, Field(le=4096)]
    kwargs: Arguments = field(default_factory=dict)
    sticky: Annotated[Share, Field(lt=1)] = 0.0
    atari: AtariSettings | None = None
    wrappers: tuple[str | Arguments, ...] = ()
    action_mask: bool = GymSettings.action_mask
    workers: Annotated[Count, Field(le=512)] = 0  # Processes. 0 runs the environments in ours.
    discretize: Levels = 0  # Values for each dimension of a continuous action.
    flicker: Annotated[Share, Field(lt=1)] = 0.0
    batched: bool = False

    def __post_init__(self) -> None:
        for key in ("kwargs", "wrappers", "workers", "discretize", "batched") if self.atari else ():
            if getattr(self, key):
                raise UsageError(
                    f"env.{key} is for Gymnasium environments, and {self.id} is an Atari game. "
                    "Use env.sticky and the keys under env.atari."
                )
        for key in () if self.atari else ("sticky", "flicker"):
            if getattr(self, key):
                raise UsageError(
                    f"env.{key}={getattr(self, key)} is for Atari games, and {self.id} is not "
                    "one. Leave it out."
                )

    @property
    def gym(self) -> GymSettings:
        return GymSettings(
            self.id, self.kwargs, self.wrappers, self.action_mask, self.discretize, self.batched
        )
