"""The configs of `dqn watch` and `dqn play`."""

from typing import Annotated, Literal

from pydantic import Field

from dqn_cli.settings import Positive, PositiveCount, Seed, settings
from dqn_cli.training.settings import EvalConfig

MAX_PANELS = 5

Speed = Annotated[Positive, Field(ge=0.01, le=1000)]  # 1 is the environment's own pace.


@settings
class WatchConfig(EvalConfig):
    stages: Annotated[PositiveCount, Field(le=MAX_PANELS)]
    speed: Speed
    fps: Annotated[Positive, Field(ge=1, le=50)]  # A GIF cannot go faster.


@settings
class PlayConfig:
    episodes: PositiveCount | None
    seed: Seed | None
    speed: Speed
    player: Literal["person", "scripted"]
