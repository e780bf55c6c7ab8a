"""A whole run's config, and an evaluation's. They are data: making one imports nobody's code."""

from dataclasses import asdict, field, fields
from typing import Annotated, Any, Literal

from pydantic import Field

from dqn_cli.envs.protocols import ProtocolName, check_protocol
from dqn_cli.envs.settings import EnvSettings
from dqn_cli.schedule import Schedule
from dqn_cli.settings import Count, PositiveCount, Seed, Share, as_json, check, lookup, settings

PART_SECTIONS = ("agent", "network", "exploration", "schedule", "optimizer", "replay")
TRAINING_EPISODES = 10  # Of an evaluation during training, unless eval.episodes is set.


@settings
class CheckpointSettings:
    every_steps: Count  # 0 leaves only the last.
    keep: Count = 50  # The most files of weights, or 0 for no limit.


@settings
class PeriodicEvalSettings:
    every_steps: Count = 0  # 0 means never.
    episodes: PositiveCount | None = None  # If set, the run ends with an evaluation of so many.
    protocol: ProtocolName = "auto"  # Also the default of `dqn eval` for this run.
    # The run ends by evaluating the best of so many: its last weights, and earlier ones
    finalists: Annotated[Count, Field(le=100)] = 0
    finalist_steps: PositiveCount = 10_000  # from this far apart.


@settings
class LogSettings:
    every_steps: PositiveCount


@settings
class TrainConfig:
    preset: str
    seed: Seed
    precision: Literal["auto", "float32", "bfloat16"]
    env: EnvSettings
    schedule: Schedule  # Checked before the values that derive from it.
    parts: dict[str, Any]  # The nested values of the agent and its parts, which check them.
    checkpoint: CheckpointSettings
    log: LogSettings
    eval: PeriodicEvalSettings = field(default_factory=PeriodicEvalSettings)
    init: str | None = None  # The checkpoint that gave the first weights.
    demos: tuple[str, ...] = ()  # Minari datasets.
    overrides: tuple[str, ...] = field(default=(), compare=False)  # The keys that the user set.
    format_version: Literal[4] = 4

    def __post_init__(self) -> None:
        check_protocol(self.eval.protocol, self.env)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> TrainConfig:
        """Take the nested form of config.yaml, where parts share the section `schedule`."""
        parts = {
            name: dict(check(dict, data[name], name)) for name in PART_SECTIONS if name in data
        }
        timing = parts.get("schedule", {})
        schedule = {f.name: timing.pop(f.name) for f in fields(Schedule) if f.name in timing}
        rest = {key: value for key, value in data.items() if key not in PART_SECTIONS}
        parts = {name: section for name, section in parts.items() if section}
        return check(cls, rest | {"schedule": schedule, "parts": parts})

    def to_json(self) -> dict[str, Any]:
        data = asdict(self)
        parts = data.pop("parts")
        parts["schedule"] = data.pop("schedule") | parts.get("schedule", {})
        head = {key: data.pop(key) for key in ("preset", "seed", "precision", "env")}
        return dict(as_json(head | {n: parts[n] for n in PART_SECTIONS if n in parts} | data))

    def get(self, key: str, default: Any = None) -> Any:
        """Return the value of a part's key, or `default` if no chosen part has it."""
        return lookup(self.parts, key, default)


@settings
class EvalConfig:
    """None leaves a value to the protocol, and the protocol to the run."""

    episodes: PositiveCount | None
    seed: Seed
    protocol: ProtocolName | None
    epsilon: Share | None
    max_steps: PositiveCount | None
    trust: bool
