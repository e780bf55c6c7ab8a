"""The keys that `dqn train` takes, and Hydra's flags for some of them."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches
from typing import Any, Literal

from dqn_cli.assembly import key_types
from dqn_cli.errors import UsageError
from dqn_cli.experiments.catalogue import GROUPS
from dqn_cli.experiments.overrides import is_key, keys_named, leaf_keys, leaf_types, split_overrides
from dqn_cli.settings import settings
from dqn_cli.training.settings import PART_SECTIONS, TrainConfig


@settings
class TrainOptions:
    """These steer the command, and are no part of the run."""

    format: Literal["text", "json"] = "text"
    dry_run: bool = False
    trust: bool = False
    cfg: Literal["job"] | None = None  # From --cfg job.


RECORDED_KEYS = ("overrides", "format_version", "parts")  # In a run's config, and nobody's to set.
RUN_KEYS = [key for key in leaf_keys(TrainConfig) if key not in RECORDED_KEYS]
FILE_KEYS = ("out", "config", "config_dir", "config_name", "resume")
KEYS = {  # Those that need no part, with their types.
    **dict.fromkeys(["env", *GROUPS, *FILE_KEYS], str),
    **{key: kind for key, kind in leaf_types(TrainConfig).items() if key in RUN_KEYS},
    **leaf_types(TrainOptions),
}
TEXT_KEYS = {
    *("env", "env.id", "init", "demos", *FILE_KEYS, *GROUPS),
    *("network.module", "network.torso", "network.distribution", "agent.name", "exploration.name"),
}
PART_PREFIXES = tuple(f"{section}." for section in PART_SECTIONS)
RUN_DIR, SWEEP_DIR = "hydra.run.dir", "hydra.sweep.dir"
VALUED_FLAGS = {
    **dict.fromkeys(["--config-dir", "-cd", "--config-path", "-cp"], "config_dir"),
    **dict.fromkeys(["--config-name", "-cn"], "config_name"),
    **dict.fromkeys(["--cfg", "-c"], "cfg"),
}
IDLE_FLAGS = ("--resolve", "--run", "-r")  # They ask for what happens anyway.
MISSING_FLAGS = ("--package", "-p", "--info", "-i", "--hydra-help", "--experimental-rerun")


def part_types() -> dict[str, Any]:
    """Return the type of each key of all our parts. This waits for JAX."""
    from dqn_cli.agents.base import Agent

    return key_types(Agent)


def split_train_words(words: Sequence[str], *more_keys: str) -> dict[str, str]:
    names = [word.lstrip("+").partition("=")[0] for word in words]
    return split_overrides(words, possible_keys(names, [*KEYS, *more_keys]))


def possible_keys(names: Collection[str], keys: Sequence[str]) -> list[str]:
    """Any name in a part's section may be a key of the user's own, until the parts are chosen.

    The keys of our parts are added only if a wrong name has no other hint.
    """
    keys = [*keys, *(name for name in names if name.startswith(PART_PREFIXES))]
    wrong = next((name.lstrip("-") for name in names if not is_key(name, keys)), None)
    if wrong is None or wrong.startswith(("hydra", "~")):
        return keys
    if keys_named(wrong, keys) or get_close_matches(wrong, keys, cutoff=0.8):
        return keys
    return list(dict.fromkeys([*keys, *part_types()]))


def with_flags_as_keys(words: Sequence[str]) -> list[str]:
    """Turn `--config-dir conf --cfg job` into the keys that mean the same."""
    result, left = [], iter(words)
    for word in left:
        flag, equals, value = word.partition("=")
        if flag in MISSING_FLAGS:
            raise UsageError(
                f"dqn does not have Hydra's {flag}. --cfg job prints the config, and dry_run=true "
                "also says where each value comes from."
            )
        if flag in VALUED_FLAGS:
            key, value = VALUED_FLAGS[flag], value if equals else next(left, "")
            if key == "cfg" and value != "job":
                raise UsageError(f"{flag} takes job. Hydra's own settings are not in use here.")
            if not value:
                raise UsageError(f"{flag} needs a value after it.")
            result.append(f"{key}={value}")
        elif word not in IDLE_FLAGS:
            result.append(word)
    return result
