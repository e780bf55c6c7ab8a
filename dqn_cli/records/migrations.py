"""Turn what an earlier release stored into today's form. No other code knows of the past."""

import copy
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from dqn_cli.errors import UsageError
from dqn_cli.settings import lookup, updated

CONFIG_VERSION, STATE_VERSION, SWEEP_VERSION = 4, 3, 2

# What an earlier config meant by lacking a key, where today's default or a preset differs.
V1_ABSENT = {
    "env.action_mask": False,
    "agent.munchausen": False,
    "agent.munchausen_online": False,
    "agent.average_steps": 0,
    "agent.n_step_anneal_steps": 0,
    "agent.clip_weighted_error": False,
    "network.standardize": False,
    "network.standardize_image": False,
    "network.padding": "valid",
    "checkpoint.keep": 0,
}
V2_ABSENT = {
    "env.batched": False,
    "schedule.minutes": None,
    "schedule.overlap": False,
    "eval.finalists": 0,
    "eval.finalist_steps": 10_000,
    "network.units": "raw",
    "network.rms_norm": False,
    "network.own_shape": False,
    "optimizer.decoupled_decay": 0.0,
    "agent.table.centering": False,
    "agent.cut_traces": False,
}
EARLY_V3_ABSENT = {"network.motion_gain": 1.0}  # Only some configs of version 3 lack it.
V3_ABSENT = {"agent.shift_pixels": 0}
V1_AGENTS = {
    "replay": "dqn",
    "rollout": "pqn",
    "actor_critic": "td3",
    "table": "tabular",
    "planner": "value_iteration",
    "fitted": "fitted_vi",
    "lqr": "lqr",
}
V1_TORSOS = {
    "network.module": "module",
    "network.features": "features",
    "network.impala": "impala",
    "network.convolutions": "convolutional",
}
V1_PART_SECTIONS = ("agent", "network", "optimizer", "replay")


def is_whole_config(data: dict[str, Any]) -> bool:
    """Tell a run's config from a file that sets a few keys. The first runs stored no version."""
    shared = {
        "preset",
        "seed",
        "precision",
        "env",
        "agent",
        "schedule",
        "checkpoint",
        "eval",
        "log",
    }
    if data.get("format_version", 1) != 1:
        return data.keys() >= shared
    return data.keys() >= {*shared, *V1_PART_SECTIONS} and not lookup(data, "agent.name")


def upgrade_keys(values: dict[str, Any]) -> dict[str, Any]:
    """Take the values of a command or of a user's file, by dotted key."""
    values = dict(values)
    if learner := values.pop("agent.learner", None):
        values["agent.name"] = V1_AGENTS.get(str(learner), learner)
    return values


def upgrade_config(stored: dict[str, Any]) -> dict[str, Any]:
    """Take a run's config, from config.yaml, a checkpoint or a state."""
    version = check_version(stored.get("format_version", 1), CONFIG_VERSION, "The run's config")
    config = _from_v1(stored) if version == 1 else stored
    config = _from_v2(config) if version <= 2 else config
    return _from_v3(config) if version <= 3 else config


def earlier_forms(config: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield what an upgraded config may have been stored as, back to version 2."""
    for absent in (V3_ABSENT, EARLY_V3_ABSENT, V2_ABSENT):
        config = copy.deepcopy(config)
        for key, value in absent.items():
            if lookup(config, key, ...) == value:
                section, _, name = key.rpartition(".")
                del lookup(config, section)[name]
        yield config


def _from_v3(stored: dict[str, Any]) -> dict[str, Any]:
    def has(*keys: str) -> bool:
        return all(lookup(stored, key) is not None for key in keys)

    applies = {
        "agent.shift_pixels": has("agent.munchausen") and not lookup(stored, "network.lstm"),
        "network.motion_gain": has("network.convolutions", "network.padding"),
    }
    absent = V3_ABSENT | EARLY_V3_ABSENT
    values = {key: lookup(stored, key, value) for key, value in absent.items() if applies[key]}
    return updated(stored, values | {"format_version": CONFIG_VERSION})


def _from_v2(stored: dict[str, Any]) -> dict[str, Any]:
    """Its parts may be the user's, which are not imported, so their keys show what it has."""
    ours = ("agent.munchausen", "agent.trace_decay", "agent.actor")  # DQN, PQN and TD3.
    has_layers = bool(lookup(stored, "network.hidden"))
    is_dqn = lookup(stored, "agent.munchausen") is not None
    applies = {
        "network.units": any(lookup(stored, key) is not None for key in ours),
        "network.rms_norm": has_layers and lookup(stored, "network.heads") is not None,
        "network.own_shape": lookup(stored, "network.torso") == "module",
        "optimizer.decoupled_decay": has_layers and lookup(stored, "optimizer.name"),
        "agent.table.centering": lookup(stored, "agent.table") is not None,
        "agent.cut_traces": is_dqn and lookup(stored, "agent.n_step", 1) > 1,
    }
    return updated(stored, {k: value for k, value in V2_ABSENT.items() if applies.get(k, True)})


def _from_v1(stored: dict[str, Any]) -> dict[str, Any]:
    absent = {key: value for key, value in V1_ABSENT.items() if lookup(stored, key) is None}
    config = updated(stored, absent | _v1_choices(stored))
    config["agent"].pop("learner", None)
    if lookup(config, "eval.episodes") == 10:  # It was the default, and asked for no evaluation.
        config["eval"]["episodes"] = None
    config["demos"] = [config["demos"]] if config.get("demos") else []
    with suppress(UsageError):  # Whoever needs a whole config says what this one lacks.
        config = _only_keys_in_use(config)
    return config


def _v1_choices(stored: dict[str, Any]) -> dict[str, str]:
    """Version 1 had every part's keys, and their values implied which parts were in use."""
    agent = V1_AGENTS.get(lookup(stored, "agent.learner", "replay"), "dqn")
    in_use = (
        name for key, name in V1_TORSOS.items() if lookup(stored, key) not in (None, [], "none")
    )
    is_soft = any(lookup(stored, f"schedule.temperature.{end}") for end in ("start", "end"))
    exploration = "boltzmann" if is_soft else "epsilon"
    if agent in ("td3", "lqr"):
        drifts = lookup(stored, "schedule.action_noise.reversion") != 1
        exploration = "ornstein_uhlenbeck" if drifts else "gaussian"
    torso = next(in_use, "flatten")
    if torso == "module" and "features" in in_use:
        torso = "module_on_features"
    return {"agent.name": agent, "network.torso": torso, "exploration.name": exploration}


def _only_keys_in_use(config: dict[str, Any]) -> dict[str, Any]:
    """Version 1 could name no class of the user's, so this imports only ours."""
    from dqn_cli.agents.base import Agent  # Only an old run makes a report wait for JAX.
    from dqn_cli.assembly import Assembly

    if ":" in str(lookup(config, "network.distribution")):
        raise UsageError("network.distribution is not one of version 1.")
    values = Assembly(Agent, config, None).values
    timing = config.get("schedule", {})
    shared = ("target_period_steps", "epsilon", "temperature", "action_noise")
    rest = {
        key: value for key, value in config.items() if key not in (*V1_PART_SECTIONS, "exploration")
    }
    return updated(rest | {"schedule": {k: timing[k] for k in timing if k not in shared}}, values)


def upgrade_spaces(stored: dict[str, Any]) -> dict[str, Any]:
    """Version 1 stored every bounded image as bytes, and checked no cast."""
    return {"lossless": False} | stored


def upgrade_sweep(stored: Any) -> Any:
    """Take the JSON of a sweep's definition. Its configs have versions of their own."""
    if not isinstance(stored, list):
        return stored
    axes, configs = stored
    return {"format_version": 1, "axes": axes, "configs": map(json.loads, configs), "code": None}


def upgrade_state(
    description: dict[str, Any], arrays: dict[str, np.ndarray], source: str
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Take the content of a state's newest.zst."""
    config = upgrade_config(description["config"])
    renames = {}
    if check_version(description.get("format_version"), STATE_VERSION, source) == 1:
        is_dqn = config["agent"]["name"] == "dqn"
        renames = {
            "agent/carry/held": "agent/carry/exploration" if is_dqn else "agent/carry",
            "agent/learner/hopes": "agent/learner/optimistic_q",
        }
        if config["demos"]:
            renames["agent/memory/priorities"] = "agent/memory/own/priorities"
    for old, new in renames.items():
        arrays = {re.sub(f"^{old}", new, name): array for name, array in arrays.items()}
    unknown = {"extremes": {"lowest_reward": -math.inf}}  # So no sick sign rests on them.
    description = description | {"tally": unknown | description["tally"]}
    return description | {"config": config, "spaces": upgrade_spaces(description["spaces"])}, arrays


def check_version(version: Any, newest: int, what: str) -> int:
    if str(version) not in map(str, range(1, newest + 1)):
        raise UsageError(
            f"{what} has format version {version}, and this dqn reads up to version {newest}. "
            "Upgrade dqn."
        )
    return int(version)
