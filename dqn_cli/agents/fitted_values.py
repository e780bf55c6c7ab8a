"""Fitted value iteration: fit the dynamics, fit V(s) by repeated backups, look one step ahead.

All that it knows of the environment comes from the steps in its replay.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array, lax

from dqn_cli.agents.base import AgentState, Metrics, Move
from dqn_cli.agents.exploration import GREEDY, epsilon_at, epsilon_greedy, only_allowed
from dqn_cli.agents.local_models import fit_around, predict
from dqn_cli.agents.players import greedy
from dqn_cli.agents.schedule import Schedule
from dqn_cli.agents.settings import AgentSettings, ModelSettings
from dqn_cli.agents.targets import discounted
from dqn_cli.envs.base import Timestep
from dqn_cli.envs.observations import Observation
from dqn_cli.networks.features import features
from dqn_cli.networks.q_network import Params
from dqn_cli.networks.settings import NetworkSettings
from dqn_cli.networks.standardize import calibrated, from_bounds, scaled
from dqn_cli.replay.sampling import Memory, Replay
from dqn_cli.replay.windows import read_everything, read_transitions

RIDGE = 1e-3


@dataclass(frozen=True)
class Lookahead:
    network: NetworkSettings
    gamma: float
    state_size = 0

    def play(self, weights: Params, observation: Observation, state: Array) -> Move:
        rewards, futures = self.backups(weights, scaled(weights["input"], observation.vector))
        return greedy(rewards + futures @ weights["values"], observation.mask, state)

    def backups(self, weights: Params, states: Array) -> tuple[Array, Array]:
        """Return [batch, actions] rewards, and the discounted features of where each leads."""

        def from_one(state: Array) -> tuple[Array, Array]:
            reached = state[None] + predict(weights["anchors"], weights["changes"], state)
            reward, ending = predict(weights["anchors"], weights["outcomes"], state).T
            noisy = reached[:, None] + weights["noise"][None]
            later = features(self.network, noisy.reshape(-1, len(state)))
            later = later.reshape(*noisy.shape[:2], -1).mean(axis=1)
            return reward, self.gamma * (1 - jnp.clip(ending, 0, 1))[:, None] * later

        return jax.vmap(from_one)(states)


@dataclass(frozen=True)
class FittedValueIteration:
    """Its learner is just its weights. One update refits the model, and then the values."""

    settings: AgentSettings
    model: ModelSettings
    schedule: Schedule
    replay: Replay
    player: Lookahead

    def init_weights(self, key: Array) -> Params:
        spaces, anchors = self.replay.spaces, self.model.anchors
        size, actions = spaces.blank.vector.shape[1], spaces.actions.count
        shapes = {
            "anchors": (anchors, size),
            "changes": (anchors, actions, size + 1, size),
            "outcomes": (anchors, actions, size + 1, 2),  # The reward, and the chance of the end.
            "noise": (2 * size if self.model.noise else 1, size),
            "values": (self.player.network.feature_count(size),),
        }
        return {"input": from_bounds(spaces)} | {k: jnp.zeros(shape) for k, shape in shapes.items()}

    def init(self, weights: Params) -> AgentState:
        held = jnp.full(self.replay.num_envs, GREEDY, jnp.int32)
        return AgentState(weights, self.replay.init(), held)

    def observe(self, memory: Memory, action: Array, timestep: Timestep) -> Memory:
        return self.replay.add(memory, action, timestep)

    def act(
        self, learner: Params, carry: Array, timestep: Timestep, step: Array, key: Array
    ) -> tuple[Array, Array]:
        q, mask = (
            self.player.play(learner, timestep.observation, carry).q,
            timestep.observation.mask,
        )
        epsilon, hold_steps = epsilon_at(self.schedule, step), self.schedule.epsilon.hold_steps
        return epsilon_greedy(q, mask, carry, timestep.first, epsilon, hold_steps, key)

    def learn(
        self, learner: Params, memory: Memory, step: Array, key: Array
    ) -> tuple[Params, Memory, Metrics]:
        rows, envs, _ = self.replay.draw(memory, step, key)
        sample = read_transitions(memory.storage, rows, envs, 1, 1).observation
        weights = calibrated(learner, sample)
        states = scaled(weights["input"], sample.vector)
        weights, model_error = self._fit_model(weights, memory, states)
        values, change = self._fit_values(weights, states, sample.mask)
        mean = (features(self.player.network, states) @ values).mean()
        metrics = {"model_error": model_error, "td_error": change, "q_max": mean}
        return weights | {"values": values}, memory, metrics

    def _fit_model(self, weights: Params, memory: Memory, sample: Array) -> tuple[Params, Array]:
        steps = read_everything(memory.storage)
        states = scaled(weights["input"], steps.observation.vector)
        changes = scaled(weights["input"], steps.next_observation.vector) - states
        rewards, _ = jax.vmap(lambda each: discounted(self.settings, each))(steps)
        outcomes, real = jnp.column_stack([rewards, steps.terminated]), steps.steps > 0
        moved = real & ~steps.terminated  # A terminal state is not stored.
        anchors = _spread_out(sample, self.model.anchors)
        width = jnp.float32(self.model.width if self.model.anchors > 1 else jnp.inf)

        def fit(targets: Array, usable: Array) -> Array:
            def for_action(action: Array) -> Array:
                return fit_around(
                    anchors, states, targets, usable & (steps.action == action), width
                )

            return lax.map(for_action, jnp.arange(self.replay.spaces.actions.count)).swapaxes(0, 1)

        model = {
            "anchors": anchors,
            "changes": fit(changes, moved),
            "outcomes": fit(outcomes, real),
        }
        predicted = lax.map(
            lambda x: predict(anchors, model["changes"], x), states, batch_size=1024
        )
        misses = changes - predicted[jnp.arange(len(states)), steps.action]
        misses = jnp.where(moved[:, None], misses, 0)
        covariance = misses.T @ misses / jnp.maximum(moved.sum(), 1)
        if (
            self.model.noise
        ):  # These few points have the misses' mean of zero, and their covariance.
            variances, axes = jnp.linalg.eigh(covariance)
            reach = (axes * jnp.sqrt(len(axes) * jnp.maximum(variances, 0))[None]).T
            model["noise"] = jnp.concatenate([reach, -reach])
        return weights | model, jnp.sqrt(jnp.trace(covariance))

    def _fit_values(
        self, weights: Params, states: Array, mask: Array | None
    ) -> tuple[Array, Array]:
        """Return the weights of V, and how far the last backup was from it."""
        rewards, futures = self.player.backups(weights, states)
        inputs = features(self.player.network, states)
        regression = jnp.linalg.solve(
            inputs.T @ inputs + RIDGE * jnp.eye(inputs.shape[1]), inputs.T
        )
        # A least-squares fit can overshoot and feed on itself, but no return lies outside these.
        horizon = 1 / max(1 - self.settings.gamma, 1e-3)
        low, high = horizon * jnp.minimum(rewards.min(), 0), horizon * jnp.maximum(rewards.max(), 0)

        def backup(values: Array, _: None) -> tuple[Array, Array]:
            targets = jnp.clip(
                only_allowed(rewards + futures @ values, mask).max(axis=1), low, high
            )
            return regression @ targets, jnp.abs(targets - inputs @ values).mean()

        values, changes = lax.scan(backup, weights["values"], length=self.model.backups)
        return values, changes[-1]

    def weights(self, learner: Params) -> Params:
        return learner

    def schedules(self, step: Array) -> Metrics:
        return {"epsilon": epsilon_at(self.schedule, step)}

    def remarks(self, weights: Params) -> dict[str, str]:
        return {}


def _spread_out(states: Array, count: int) -> Array:
    """Choose states one by one, each as far as possible from those before."""

    def choose(distances: Array, _: None) -> tuple[Array, Array]:
        state = states[distances.argmax()]
        return jnp.minimum(distances, ((states - state[None]) ** 2).sum(axis=1)), state

    return lax.scan(choose, jnp.full(len(states), jnp.inf), length=count)[1]
