"""Runs with chosen results, written by the product's own writers."""

from contextlib import closing
from copy import deepcopy
from pathlib import Path

from dqn_cli.records.events import EventLog
from dqn_cli.records.run_folder import read_config, write_config, write_summary

BASE = read_config(Path(__file__).parent / "fixtures/v1_cartpole")


def write_run(
    folder,
    settings=None,
    *,
    env="CartPole-v1",
    seed=0,
    score=1.0,
    protocol="greedy",
    scalars=(),
    **summary,
):
    """`settings` has dotted keys, and `scalars` has a step and its values for each event."""
    config, folder = deepcopy(BASE), Path(folder)
    for key, value in ({"env.id": env, "seed": seed} | (settings or {})).items():
        *sections, name = key.split(".")
        section = config
        for part in sections:
            section = section.setdefault(part, {})
        section[name] = value
    folder.mkdir(parents=True, exist_ok=True)
    write_config(folder, config)
    steps = summary.pop("steps", config["schedule"]["total_steps"])
    final = {"steps": steps, "mean_return": score, "episodes": 10, "protocol": protocol}
    defaults = {"status": "finished", "steps": steps, "eval": final if protocol else None}
    write_summary(folder, defaults | summary)
    if scalars:
        write_events(folder, scalars)
    return folder


def write_events(folder, scalars):
    folder.mkdir(parents=True, exist_ok=True)
    with closing(EventLog(folder)) as events:
        for step, values in scalars:
            events.scalars(step, values)
