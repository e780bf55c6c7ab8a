"""The keys that `dqn train` takes, and Hydra's flags for some of them."""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from dqn_cli.errors import UsageError
from dqn_cli.experiments.catalogue import GROUPS
from dqn_cli.experiments.overrides import leaf_keys
from dqn_cli.settings import settings
from dqn_cli.training.settings import PART_SECTIONS, TrainConfig


@settings
class TrainOptions:
    """These steer the command, and are no part of the run."""

    format: Literal["text", "json"] = "text"
    dry_run: bool = False
    trust: bool = False


RECORDED_KEYS = ("overrides", "format_version", "parts")  # In a run's config, and nobody's to set.
RUN_KEYS = [key for key in leaf_keys(TrainConfig) if key not in RECORDED_KEYS]
COMMAND_KEYS = ["out", "config", "config_dir", "resume", *leaf_keys(TrainOptions)]
TEXT_KEYS = {
    *("env", "env.id", "init", "demos", "out", "config", "config_dir", "resume", *GROUPS),
    *("network.module", "network.torso", "network.distribution", "agent.name", "exploration.name"),
}
VALUED_FLAGS = {"--config-dir": "config_dir", "-cd": "config_dir", "--cfg": "cfg", "-c": "cfg"}


class TrainKeys(Collection[str]):
    """Any key in a part's section may be one of the user's own, until the parts are chosen."""

    def __init__(self, *more: str) -> None:
        self._known = ["env", *GROUPS, *RUN_KEYS, *more]

    def __contains__(self, key: object) -> bool:
        return key in self._known or str(key).partition(".")[0] in PART_SECTIONS

    def __iter__(self) -> Iterator[str]:
        from dqn_cli.agents.base import Agent  # Only a hint or a completion waits for JAX here.
        from dqn_cli.assembly import all_keys

        return iter(dict.fromkeys([*self._known, *all_keys(Agent)]))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def with_flags_as_keys(words: Sequence[str]) -> list[str]:
    """Turn `--config-dir conf --cfg job hydra.run.dir=x` into the keys that mean the same."""
    result, left = [], iter(words)
    for word in left:
        name, equals, value = word.partition("=")
        if name in VALUED_FLAGS:
            name, value = VALUED_FLAGS[name], value if equals else next(left, "")
            if name == "cfg" and value != "job":
                raise UsageError("--cfg takes job. Hydra's own settings are not in use here.")
            result.append("dry_run=true" if name == "cfg" else f"{name}={value}")
        elif name.lstrip("+") == "hydra.run.dir":
            result.append(f"out={value}")
        elif word != "--resolve":  # Values are always shown resolved.
            result.append(word)
    return result
