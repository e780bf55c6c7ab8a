"""Which environment to run, and how."""

from typing import Annotated, Any

from pydantic import Field

from dqn_cli.errors import UsageError
from dqn_cli.settings import Count, PositiveCount, Share, settings


@settings
class AtariSettings:
    frame_skip: PositiveCount
    max_pool: bool  # Take the brighter of a step's last two frames, against flicker.
    crop: bool  # Shrink to 110 x 84 and cut out the playing area, instead of squeezing.
    noop_max: Count  # An episode starts with up to this many idle frames.
    max_frames: PositiveCount
    life_loss_terminal: bool  # A lost life ends the return. The game goes on.

    @property
    def max_steps(self) -> int:
        return -(-self.max_frames // self.frame_skip)


@settings
class EnvSettings:
    id: str  # A ROM id if `atari` is set, and a Gymnasium id if not.
    num_envs: Annotated[PositiveCount, Field(le=4096)]
    kwargs: dict[str, Any]
    sticky: Annotated[Share, Field(lt=1)]
    atari: AtariSettings | None

    def __post_init__(self) -> None:
        if self.atari and self.kwargs:
            raise UsageError(
                f"env.kwargs is for Gymnasium environments, and {self.id} is an Atari game. "
                "Use env.sticky and the keys under env.atari."
            )
        if self.sticky and not self.atari:
            raise UsageError(
                f"env.sticky={self.sticky} is for Atari games, and {self.id} is not one. "
                "Leave it out."
            )
