"""Fitted value iteration: fit the dynamics, fit V(s) by repeated backups, look one step ahead.

All that it knows of the environment comes from the steps in its replay.
"""

from dataclasses import replace
from typing import Annotated, Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from dqn_cli.agents.base import AgentState, LearnsFromRewards, Metrics, Move, greedy, only_allowed
from dqn_cli.agents.classic.local_models import fit_around, predict
from dqn_cli.agents.exploration.discrete import Exploration
from dqn_cli.envs.base import Timestep
from dqn_cli.envs.observations import Observation
from dqn_cli.errors import UsageError
from dqn_cli.networks.torsos.features import FixedFeatures
from dqn_cli.networks.weights import Params, Weights
from dqn_cli.parts import Key, Needs, Part
from dqn_cli.replay.replay import BatchSize
from dqn_cli.replay.sampling import draw_uniform
from dqn_cli.replay.storage import Storage, init_storage, store
from dqn_cli.replay.windows import read_everything, read_transitions
from dqn_cli.settings import Positive, PositiveCount

RIDGE = 1e-3
MAX_FEATURES = 5000
NEEDS_ANCHORS = Needs("agent.model.anchors", "agent.model.anchors above 1", lambda n: n > 1)


class Model(Part):
    prefix = "agent.model."

    anchors: PositiveCount  # Each has a linear model. One alone is fitted to all steps alike.
    width: Annotated[Positive, NEEDS_ANCHORS]  # Of an anchor's weights; states span -1 to 1.
    noise: bool = False  # Average the next value over noise like the model's own errors.
    backups: PositiveCount  # In each update.


class FittedValueIteration(LearnsFromRewards):
    """Its learner is just its weights. One update refits the model, and then the values."""

    default_preset = "fitted_vi"

    model: Model
    basis: FixedFeatures
    capacity: Annotated[PositiveCount, Key("replay.capacity")]
    fitted_states: BatchSize
    exploration: Exploration

    def check(self) -> None:
        self.basis.check()
        if self.basis.count > MAX_FEATURES:
            raise UsageError(
                "preset=fitted_vi solves for all its weights at once, and takes up to "
                f"{MAX_FEATURES:,} features. Lower network.feature_size."
            )

    def init_weights(self, key: Array) -> Weights:
        spaces, anchors = self.run.spaces, self.model.anchors
        size, actions = spaces.blank.vector.shape[1], spaces.actions.count
        shapes = {
            "anchors": (anchors, size),
            "changes": (anchors, actions, size + 1, size),
            "outcomes": (anchors, actions, size + 1, 2),  # The reward, and P(terminal).
            "noise": (2 * size if self.model.noise else 1, size),
            "values": (self.basis.count,),
        }
        return Weights(
            {k: jnp.zeros(shape) for k, shape in shapes.items()}, self.basis.scaling.init()
        )

    def init(self, weights: Weights) -> AgentState:
        storage = init_storage(self.run.spaces, self.run.num_envs, self.capacity)
        return AgentState(weights, storage, self.exploration.init())

    def act(
        self, learner: Weights, carry: Any, timestep: Timestep, step: Array, key: Array
    ) -> tuple[Any, Array]:
        q = only_allowed(self._q(learner, timestep.observation), timestep.observation.mask)
        return self.exploration.act(q, carry, timestep, step, key)

    def observe(self, memory: Storage, action: Array, timestep: Timestep) -> Storage:
        return store(memory, action, timestep, frame_stack=1)

    def learn(
        self, learner: Weights, memory: Storage, step: Array, key: Array
    ) -> tuple[Weights, Storage, Metrics]:
        rows, envs, _ = draw_uniform(memory, key, self.fitted_states, 1)
        sample = read_transitions(memory, rows, envs, 1, 1).observation
        weights = self.basis.scaling.calibrate(learner, sample)
        states = self._states(weights, sample)
        params, model_error = self._fit_model(weights, memory, states)
        values, change = self._fit_values(params, states, sample.mask)
        mean = (self._features(states) @ values).mean()
        metrics = {"model_error": model_error, "td_error": change, "q_max": mean}
        return replace(weights, trained=params | {"values": values}), memory, metrics

    def play(self, weights: Weights, observation: Observation, state: Array) -> Move:
        return greedy(self._q(weights, observation), observation, state)

    def schedules(self, step: Array) -> Metrics:
        return self.exploration.schedules(step)

    def _states(self, weights: Weights, observation: Observation) -> Array:
        return jnp.asarray(self.basis.scaling.apply(weights.fixed, observation).vector)

    def _features(self, states: Array) -> Array:
        return self.basis.features(Observation(vector=states))

    def _q(self, weights: Weights, observation: Observation) -> Array:
        rewards, next_features = self._look_ahead(
            weights.trained, self._states(weights, observation)
        )
        return rewards + next_features @ jnp.asarray(weights.trained["values"])

    def _look_ahead(self, params: Params, states: Array) -> tuple[Array, Array]:
        """Return [batch, actions] rewards, and the discounted features of where each leads."""

        def from_one(state: Array) -> tuple[Array, Array]:
            next_states = state[None] + predict(params["anchors"], params["changes"], state)
            reward, terminal_prob = predict(params["anchors"], params["outcomes"], state).T
            noisy = next_states[:, None] + params["noise"][None]
            features = self._features(noisy.reshape(-1, len(state)))
            features = features.reshape(*noisy.shape[:2], -1).mean(axis=1)
            return reward, self.gamma * (1 - jnp.clip(terminal_prob, 0, 1))[:, None] * features

        return jax.vmap(from_one)(states)

    def _fit_model(self, weights: Weights, memory: Storage, sample: Array) -> tuple[Params, Array]:
        steps = read_everything(memory)
        states = self._states(weights, steps.observation)
        changes = self._states(weights, steps.next_observation) - states
        rewards, _ = jax.vmap(self.n_step_return)(steps)
        outcomes, real = jnp.column_stack([rewards, steps.terminated]), steps.steps > 0
        has_next = real & ~steps.terminated  # A terminal state is not stored.
        anchors = _farthest_points(sample, self.model.anchors)
        width = jnp.float32(self.model.width if self.model.anchors > 1 else jnp.inf)

        def fit(targets: Array, usable: Array) -> Array:
            def for_action(action: Array) -> Array:
                return fit_around(
                    anchors, states, targets, usable & (steps.action == action), width
                )

            return lax.map(for_action, jnp.arange(self.run.spaces.actions.count)).swapaxes(0, 1)

        model = {
            "anchors": anchors,
            "changes": fit(changes, has_next),
            "outcomes": fit(outcomes, real),
        }
        predicted = lax.map(
            lambda x: predict(anchors, model["changes"], x), states, batch_size=1024
        )
        errors = changes - predicted[jnp.arange(len(states)), steps.action]
        errors = jnp.where(has_next[:, None], errors, 0)
        covariance = errors.T @ errors / jnp.maximum(has_next.sum(), 1)
        if self.model.noise:  # These sigma points have the errors' zero mean and covariance.
            variances, axes = jnp.linalg.eigh(covariance)
            points = (axes * jnp.sqrt(len(axes) * jnp.maximum(variances, 0))[None]).T
            model["noise"] = jnp.concatenate([points, -points])
        return weights.trained | model, jnp.sqrt(jnp.trace(covariance))

    def _fit_values(self, params: Params, states: Array, mask: Array | None) -> tuple[Array, Array]:
        """Return the weights of V, and how far the last backup was from it."""
        rewards, next_features = self._look_ahead(params, states)
        inputs = self._features(states)
        regression = jnp.linalg.solve(
            inputs.T @ inputs + RIDGE * jnp.eye(inputs.shape[1]), inputs.T
        )
        # A least-squares fit can overshoot and diverge, but no return lies outside these.
        horizon = 1 / max(1 - self.gamma, 1e-3)
        low, high = horizon * jnp.minimum(rewards.min(), 0), horizon * jnp.maximum(rewards.max(), 0)

        def backup(values: Array, _: None) -> tuple[Array, Array]:
            targets = jnp.clip(
                only_allowed(rewards + next_features @ values, mask).max(axis=1), low, high
            )
            return regression @ targets, jnp.abs(targets - inputs @ values).mean()

        values, changes = lax.scan(backup, params["values"], length=self.model.backups)
        return values, changes[-1]


def _farthest_points(states: Array, count: int) -> Array:
    """Choose states one by one, each as far as possible from those before."""

    def choose(distances: Array, _: None) -> tuple[Array, Array]:
        state = states[distances.argmax()]
        return jnp.minimum(distances, ((states - state[None]) ** 2).sum(axis=1)), state

    return lax.scan(choose, jnp.full(len(states), jnp.inf), length=count)[1]
