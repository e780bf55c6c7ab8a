"""What a method has learnt, over a grid or over a state of two numbers."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Box

from dqn_cli.envs.action_names import action_names
from dqn_cli.envs.spaces import Spaces
from dqn_cli.envs.worlds import can_list_states, read_world
from dqn_cli.errors import UsageError
from dqn_cli.records import trust
from dqn_cli.records.checkpoint import list_checkpoints, read_checkpoint
from dqn_cli.report.groups import Group, Result
from dqn_cli.report.runs import Run
from dqn_cli.training.settings import TrainConfig

MAX_METHODS = 6  # On each environment. Each costs a compilation.
POINTS = 80  # Along each axis of a continuous state.


class Axis(NamedTuple):
    name: str
    points: np.ndarray


@dataclass(frozen=True, eq=False)
class ValueMap:
    group: Group
    run: Run
    values: np.ndarray  # [rows, columns]; of the action taken. NaN where there is nothing to show.
    actions: np.ndarray  # [rows, columns]; an index, or a continuous action's first dimension.
    names: list[str]
    continuous: bool
    axes: tuple[Axis, Axis] | None  # Across, then up. A grid has none, and its first row on top.
    note: str = ""


def value_maps(
    results: Sequence[Result], show: Callable[[float, str], None]
) -> tuple[list[ValueMap], list[str]]:
    """Return the maps, and why each missing one is missing."""
    maps, problems, chosen = [], [], list(_representatives(results))
    for count, (group, run) in enumerate(chosen):
        show(count / len(chosen), f"looking for maps of {group.env}")
        try:
            if found := _value_map(group, run):
                maps.append(found)
        except (ValueError, TypeError, KeyError, OSError) as error:  # UsageError is a ValueError.
            problems.append(f"{run.folder}: {str(error).rstrip('.')}")
    return maps, problems


def _representatives(results: Sequence[Result]) -> Iterator[tuple[Group, Run]]:
    """Yield the best methods' median runs. An average of policies is one that nobody learnt."""
    by_env: dict[str, dict[Group, Result]] = defaultdict(dict)
    for result in results:
        if result.runs and "env.atari.frame_skip" not in result.runs[0].settings:
            by_env[result.group.env].setdefault(result.group, result)
    for contest in by_env.values():
        best = sorted(contest, key=lambda group: -contest[group].scores.mean())[:MAX_METHODS]
        for group, result in contest.items():
            if group in best:
                ranked = result.scores.argsort(kind="stable")
                yield group, result.runs[ranked[(len(ranked) - 1) // 2]]


def _value_map(group: Group, run: Run) -> ValueMap | None:
    if not (saved := list_checkpoints(run.folder)):
        return None
    checkpoint = read_checkpoint(saved[-1])
    spaces = Spaces.from_json(checkpoint.spaces)
    axes = _plane(spaces, group.env)
    if not (axes or (can_list_states(spaces) and len(spaces.encoder.state_sizes or ()) <= 2)):
        return None
    config = TrainConfig.from_json(checkpoint.config)
    try:
        trust.require(config.to_json(), saved[-1], trusted=False)
    except UsageError:  # Its advice is trust=true, and a report has no such key.
        raise UsageError("it names code to import, and was not trained from this account") from None
    world = None if axes else read_world(config.env, spaces)
    if world and not world.grid:
        return None
    # Only now is there something to draw, and so a reason to wait for JAX.
    from dqn_cli.training.policy import Trained, open_policy
    from dqn_cli.training.q_table import consult, read_q_table

    trained = Trained(saved[-1], checkpoint.steps, config, spaces, checkpoint.weights)
    policy, names = open_policy(trained, trusted=False), action_names(config.env, spaces)
    if world and world.grid:
        q, best = read_q_table(policy, trained, world)
        values, (cells, note) = q[np.arange(len(q)), best], world.grid
        if world.model:
            values[~world.model.reachable()] = np.nan
        return ValueMap(group, run, values[cells], best[cells], names, False, None, note)
    assert axes
    points = np.stack(np.meshgrid(*(axis.points for axis in axes)), axis=-1)
    q, best = consult(policy, spaces.encoder.encode(list(points.reshape(-1, 2))))
    if spaces.continuous:
        best = np.array([np.ravel(spaces.actions.decode(action))[0] for action in best])
    values, best = (each.reshape(points.shape[:2]) for each in (q.max(axis=1), best))
    return ValueMap(group, run, values, best, names, spaces.continuous, axes)


def _plane(spaces: Spaces, env: str) -> tuple[Axis, Axis] | None:
    space = spaces.observation
    if not isinstance(space, Box) or space.shape != (2,):
        return None
    low, high = np.add(spaces.encoder.bounds(), spaces.encoder.origin, dtype=np.float64)
    if not (low < high).all():
        return None
    points = np.linspace(low, high, POINTS).astype(space.dtype).T
    known = env.startswith("MountainCar")
    across, up = ("position", "velocity") if known else ("observation[0]", "observation[1]")
    return Axis(across, np.unique(points[0])), Axis(up, np.unique(points[1]))
