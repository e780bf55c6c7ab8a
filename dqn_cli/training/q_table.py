"""Any policy's values and choices over all discrete states, and the exact return of those."""

import csv
import io
from typing import Any, NamedTuple

import numpy as np

from dqn_cli.envs.action_names import action_names
from dqn_cli.envs.observations import Observation
from dqn_cli.envs.protocols import Protocol
from dqn_cli.envs.worlds import World
from dqn_cli.training.policy import Policy, Trained

BATCH_NUMBERS = 2**22  # One-hot states are as wide as they are many, so they go in batches.


class QTable(NamedTuple):
    q: np.ndarray  # [states, actions]; NaN for one that is forbidden, or that a table never tried.
    best: np.ndarray  # [states]; the action that the policy takes.


def consult(policy: Policy, observation: Observation) -> tuple[np.ndarray, np.ndarray]:
    """Return the Q-values and the actions for a batch, as if each opened an episode."""
    state = policy.blank_state().repeat(len(observation.vector), axis=0)
    return policy.batch_q_values(observation, state)[0], policy.batch_act(observation, state)[0]


def read_q_table(policy: Policy, trained: Trained, world: World) -> QTable:
    sizes = np.array(trained.spaces.encoder.state_sizes)
    choices = _choices(trained) + sizes.cumsum() - sizes
    step, parts = max(BATCH_NUMBERS // sizes.sum(), 1), []
    for start in range(0, len(choices), step):
        rows = slice(start, start + step)
        vector = np.zeros((len(choices[rows]), sizes.sum()), bool)
        np.put_along_axis(vector, choices[rows], True, axis=1)
        mask = None if world.allowed is None else world.allowed[rows]
        parts.append(consult(policy, Observation(vector=vector, mask=mask)))
    q, best = map(np.concatenate, zip(*parts, strict=True))
    if world.allowed is not None:
        q[~world.allowed] = np.nan
    if "visits" in trained.arrays:  # An initial value would read as something learnt.
        q[trained.arrays["visits"] == 0] = np.nan
    return QTable(q, best)


def exact_returns(
    policy: Policy, trained: Trained, world: World | None, protocol: Protocol
) -> dict[str, float | None]:
    """Return the optimum and this policy's expected return, where they can be known."""
    if not world or not world.model or world.allowed is None:
        return {"optimal_return": None, "exact_return": None}
    steps, exact = min(protocol.max_steps, world.time_limit or protocol.max_steps), None
    if not policy.blank_state().size:  # With a memory, its action depends on more than the state.
        best = np.eye(world.allowed.shape[1])[read_q_table(policy, trained, world).best]
        random = world.allowed / world.allowed.sum(axis=1, keepdims=True)
        exact = world.model.expected_return(best + protocol.epsilon * (random - best), steps)
    return {"optimal_return": world.model.optimum(world.allowed, steps), "exact_return": exact}


def describe_q_table(table: QTable, trained: Trained) -> dict[str, Any]:
    """Return JSON data, with states as the environment numbers them and actions by name."""
    names = action_names(trained.config.env, trained.spaces)
    states = _choices(trained) + np.array(trained.spaces.encoder.state_starts)[None]
    return {
        "actions": names,
        "states": (states[:, 0] if states.shape[1] == 1 else states).tolist(),
        # By way of text, a float32 keeps its short form: 0.1, and not 0.10000000149.
        "q": [[None if np.isnan(x) else float(str(x)) for x in row] for row in table.q],
        "best": [
            None if np.isnan(row[action]) else names[action]
            for row, action in zip(table.q, table.best, strict=True)
        ],
    }


def q_table_rows(described: dict[str, Any]) -> list[list[Any]]:
    """Return a header and a row for each state. Each of a state's choices has a column."""
    states = np.array(described["states"]).reshape(len(described["q"]), -1).tolist()
    parts = [f"state[{i}]" for i in range(len(states[0]))] if len(states[0]) > 1 else ["state"]
    rows = zip(states, described["q"], described["best"], strict=True)
    return [[*parts, *described["actions"], "best"], *([*s, *q, best] for s, q, best in rows)]


def q_table_csv(described: dict[str, Any]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(q_table_rows(described))
    return text.getvalue().encode()


def _choices(trained: Trained) -> np.ndarray:
    """Return [states, choices], each counted from 0."""
    sizes = trained.spaces.encoder.state_sizes or ()
    return np.indices(sizes).reshape(len(sizes), -1).T
