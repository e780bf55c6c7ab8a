"""A whole run's config, and an evaluation's."""

import json
from dataclasses import asdict, field
from typing import Any, Literal

from dqn_cli.agents.schedule import Schedule
from dqn_cli.agents.settings import AgentSettings, OptimizerSettings
from dqn_cli.envs.protocols import ProtocolName, check_protocol
from dqn_cli.envs.settings import EnvSettings
from dqn_cli.networks.settings import NetworkSettings
from dqn_cli.replay.settings import ReplaySettings
from dqn_cli.settings import Count, PositiveCount, Seed, Share, settings
from dqn_cli.training.combinations import check_combination


@settings
class CheckpointSettings:
    every_steps: Count  # 0 leaves only the last.
    keep: Count = 0  # The most files of weights, or 0 for no limit.


@settings
class PeriodicEvalSettings:
    every_steps: Count  # 0 means never.
    episodes: PositiveCount | None  # If set, the run ends with an evaluation of so many.
    protocol: ProtocolName  # Also the default of `dqn eval` for this run.


@settings
class LogSettings:
    every_steps: PositiveCount


@settings
class TrainConfig:
    preset: str
    seed: Seed
    precision: Literal["auto", "float32", "bfloat16"]
    env: EnvSettings
    network: NetworkSettings
    agent: AgentSettings
    schedule: Schedule  # Checked before the sections whose defaults derive from it.
    optimizer: OptimizerSettings
    replay: ReplaySettings
    checkpoint: CheckpointSettings
    eval: PeriodicEvalSettings
    log: LogSettings
    init: str | None = None  # The checkpoint that gave the first weights.
    demos: tuple[str, ...] = ()  # Minari datasets.
    overrides: tuple[str, ...] = field(default=(), compare=False)  # The keys that the user set.
    format_version: Literal[2] = 2

    def __post_init__(self) -> None:
        check_combination(self)
        check_protocol(self.eval.protocol, self.env)

    def to_json(self) -> dict[str, Any]:
        data: dict[str, Any] = json.loads(json.dumps(asdict(self)))
        return data


@settings
class EvalConfig:
    """None leaves a value to the protocol, and the protocol to the run."""

    episodes: PositiveCount | None
    seed: Seed
    protocol: ProtocolName | None
    epsilon: Share | None
    max_steps: PositiveCount | None
    trust: bool
