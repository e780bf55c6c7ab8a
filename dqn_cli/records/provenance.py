"""Whether a dataset was played in the environment that is to be trained on.

The metadata is only compared, as text. Nothing that it names is imported or created.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import asdict
from typing import Any

from dqn_cli.envs.gym_factory import make_gym_env
from dqn_cli.envs.settings import EnvSettings
from dqn_cli.records.recordings import OUR_KEY
from dqn_cli.settings import flatten_config

# These change no transition. A time limit or an idle start only moves an episode's ends, and the
# reader itself applies the stack, the lost lives and the masks.
FREE_KEYS = {
    "env.num_envs",
    "env.workers",
    "env.action_mask",
    "env.kwargs.max_episode_steps",
    "env.kwargs.render_mode",
    "env.atari.frame_stack",
    "env.atari.life_loss_terminal",
    "env.atari.max_frames",
    "env.atari.noop_max",
}
PASSIVE_WRAPPERS = {
    "HumanRendering",
    "Monitor",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
}


def mismatch(metadata: Mapping[str, Any], env: EnvSettings) -> str | None:
    """Return the rest of a sentence about the dataset that names the difference, if any."""
    if OUR_KEY in metadata:
        recorded = EnvSettings(**metadata[OUR_KEY]["env"])  # Fills in keys newer than the data.
        theirs, ours = _as_json(asdict(recorded)), _as_json(asdict(env))
    elif env.atari:
        return (
            f"was not recorded by dqn, so it does not have the preprocessing of env={env.id}. "
            "Record with dqn play or dqn eval"
        )
    elif not metadata.get("env_spec"):
        return f"does not say which environment it is from, so it may not be for {env.id}"
    else:
        theirs, ours = _from_spec(json.loads(metadata["env_spec"])), _from_spec(_spec(env))
    if theirs["id"] != ours["id"]:
        return f"was recorded in {theirs['id']}, and this run is for {ours['id']}"
    differences = list(_differences(theirs, ours))
    if not differences:
        return None
    return f"was recorded with {'; '.join(differences)}. Use the same settings for both"


def _differences(theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> Iterator[str]:
    then, now = (
        {key: value for key, value in flatten_config(each, "env.").items() if value != {}}
        for each in (theirs, ours)
    )
    for key in sorted((then.keys() | now.keys()) - FREE_KEYS):
        if then.get(key) != now.get(key):
            was, is_now = (
                json.dumps(each[key]) if key in each else "unset" for each in (then, now)
            )
            yield f"{key}={was}, where this run has {is_now}"


def _spec(env: EnvSettings) -> dict[str, Any]:
    with closing(make_gym_env(env.gym)) as one:
        return _as_json(asdict(one.spec)) if one.spec else {"id": env.id}


def _from_spec(spec: Mapping[str, Any]) -> dict[str, Any]:
    """Put a Gymnasium `EnvSpec` in the terms of our settings."""
    wrappers = [
        {wrapper["name"]: wrapper["kwargs"]}
        for wrapper in spec.get("additional_wrappers") or []
        if wrapper["name"] not in PASSIVE_WRAPPERS
    ]
    return {"id": spec["id"], "kwargs": spec.get("kwargs") or {}, "wrappers": wrappers}


def _as_json(data: dict[str, Any]) -> dict[str, Any]:
    return dict(json.loads(json.dumps(data, default=repr)))
