"""The model-based baseline: fit linear dynamics to experience, control them optimally, refit."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from dqn_cli.agents.action_noise import explore
from dqn_cli.agents.base import AgentState, Metrics, Move
from dqn_cli.agents.riccati import controller, fit_model
from dqn_cli.agents.schedule import Schedule
from dqn_cli.agents.settings import LqrSettings
from dqn_cli.envs.base import Timestep
from dqn_cli.envs.observations import Observation
from dqn_cli.networks.q_network import Params
from dqn_cli.replay.sampling import Memory, Replay
from dqn_cli.replay.windows import Transition, read_everything

HELD_OUT_EVERY = 5


@dataclass(frozen=True)
class LinearPlayer:
    """The weights are in the environment's own units, and an agent's actions from -1 to 1."""

    middle: tuple[float, ...]
    reach: tuple[float, ...]
    state_size = 0

    def play(self, weights: Params, observation: Observation, state: Array) -> Move:
        action = weights["offset"][None] - observation.vector @ weights["gain"].T
        action = (action - np.array([self.middle])) / np.array([self.reach])
        return Move(jnp.clip(action, -1, 1), jnp.full((len(action), 1), jnp.nan), state)


@dataclass(frozen=True)
class Lqr:
    """Its learner is just its weights. One update is one refit to the whole replay."""

    settings: LqrSettings
    schedule: Schedule
    replay: Replay
    player: LinearPlayer

    def init_weights(self, key: Array) -> Params:
        n, m = self.replay.spaces.blank.vector.shape[1], len(self.player.middle)
        shapes = {"a": (n, n), "b": (n, m), "c": (n,), "gain": (m, n), "offset": (m,)}
        shapes |= dict.fromkeys(("held_out_r2", "held_out_error", "stabilised", "fitted"), ())
        return {name: jnp.zeros(shape) for name, shape in shapes.items()}

    def init(self, weights: Params) -> AgentState:
        noise = jnp.zeros((self.replay.num_envs, len(self.player.middle)))
        return AgentState(weights, self.replay.init(), noise)

    def observe(self, memory: Memory, action: Array, timestep: Timestep) -> Memory:
        return self.replay.add(memory, action, timestep)

    def act(
        self, learner: Params, carry: Array, timestep: Timestep, step: Array, key: Array
    ) -> tuple[Array, Array]:
        action = self.player.play(learner, timestep.observation, carry).action
        return explore(self.schedule, action, carry, timestep.first, step, key)

    def learn(
        self, learner: Params, memory: Memory, step: Array, key: Array
    ) -> tuple[Params, Memory, Metrics]:
        shapes = jax.eval_shape(lambda: learner)
        learner = jax.pure_callback(self._refit, shapes, learner, read_everything(memory.storage))
        metrics = {name: learner[name] for name in ("held_out_r2", "held_out_error", "stabilised")}
        return learner, memory, metrics

    def _refit(self, weights: Params, everything: Transition) -> dict[str, Any]:
        steps: Transition = jax.tree.map(np.asarray, everything)
        usable = (steps.steps > 0) & ~steps.terminated  # A terminal state is not stored.
        states, nexts = (
            each.vector[usable].astype(float)
            for each in (steps.observation, steps.next_observation)
        )
        if len(states) < 2 * HELD_OUT_EVERY:
            return weights
        actions = np.array(self.player.middle) + np.array(self.player.reach) * steps.action[usable]
        held = np.random.default_rng(0).permutation(len(states)) % HELD_OUT_EVERY == 0
        model = fit_model(states[~held], actions[~held], nexts[~held])
        misses = ((model.predict(states[held], actions[held]) - nexts[held]) ** 2).mean(axis=0)
        # A state is nearly the last one, so the test is how much of each change is predicted.
        changes = (nexts - states)[held].var(axis=0)
        shares = misses[changes > 0] / changes[changes > 0]
        n, m = model.b.shape
        found = controller(
            model,
            np.broadcast_to(self.settings.goal, n),
            np.diag(np.broadcast_to(self.settings.state_cost, n)),
            np.diag(np.broadcast_to(self.settings.action_cost, m)),
        )
        new = model._asdict() | {"stabilised": found is not None, "fitted": 1}
        new["held_out_r2"] = 1 - shares.sum() / max(len(shares), 1)
        new["held_out_error"] = np.sqrt(misses.mean())
        new |= dict(zip(("gain", "offset"), found or (), strict=False))
        return {name: np.asarray(value, np.float32) for name, value in (weights | new).items()}

    def weights(self, learner: Params) -> Params:
        return learner

    def schedules(self, step: Array) -> Metrics:
        return {}

    def remarks(self, weights: Params) -> dict[str, str]:
        if not weights["fitted"]:
            return {"Model": "not fitted yet"}
        remarks = {
            "Model": f"predicts {weights['held_out_r2']:.1%} of the variance of held-out changes "
            f"of state, with a root mean square error of {weights['held_out_error']:.2g}"
        }
        if not weights["stabilised"]:
            kept = "the last one that worked" if weights["gain"].any() else "zero"
            remarks["Warning"] = (
                "The fitted system cannot be stabilised: some motion that does not die down is "
                f"beyond the actions' reach, or costs nothing. The controller's gain is {kept}."
            )
        return remarks
