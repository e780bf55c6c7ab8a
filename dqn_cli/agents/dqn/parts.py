"""DQN's config, which is mostly its parts, and the plumbing between those parts."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from pydantic import Field

from dqn_cli.agents.base import LearnsFromDemos, Metrics, Move, greedy
from dqn_cli.agents.dqn.demo_margin import DemoMargin
from dqn_cli.agents.dqn.munchausen import Munchausen
from dqn_cli.agents.dqn.novelty import Novelty, Visits
from dqn_cli.agents.dqn.shifts import Shifts
from dqn_cli.agents.dqn.traces import Traces
from dqn_cli.agents.exploration.discrete import Exploration
from dqn_cli.agents.optimizers import Optimizer
from dqn_cli.agents.target_network import (
    NEEDS_TARGET,
    TargetNetwork,
    Trailing,
    WeightAverage,
    map_trailing,
)
from dqn_cli.agents.units import NEEDS_UNITS, Units
from dqn_cli.envs.base import Timestep
from dqn_cli.envs.observations import Observation
from dqn_cli.networks.q_network import Past, QNetwork
from dqn_cli.networks.weights import Weights
from dqn_cli.parts import Needs
from dqn_cli.replay.notes import Notes
from dqn_cli.replay.replay import Batch
from dqn_cli.settings import Share

NEEDS_HEADS = Needs("network.heads", "network.heads above 1", lambda count: count > 1)


class Learner(NamedTuple):
    online: Weights
    target: Trailing | None
    optimizer: optax.OptState
    average: Trailing | None
    state: Any = None  # A subclass's own.
    greedy: Notes | None = None  # For cut traces.
    visits: Visits | None = None  # For the novelty bonus.


class Findings(NamedTuple):
    priorities: Array  # [batch]
    metrics: Metrics
    td_targets: Array  # [batch, heads]
    mean_td_error: Array  # []; with its sign.
    best_actions: Array  # [batch]; by the online network, at each transition's first state.


class Carry(NamedTuple):
    exploration: Any
    head: Array | None  # [env] int32; the bootstrapped head that plays this episode.
    state: Array | None  # [env, 2 * lstm]


class DQNParts(LearnsFromDemos):
    default_preset = "fast"

    double: Annotated[bool, NEEDS_TARGET] = False
    munchausen: Munchausen | None = None
    # The share of the transitions that each head learns from (Osband et al., 2016).
    bootstrap_share: Annotated[Share, Field(gt=0), NEEDS_HEADS] = 1.0
    # Reward centering (Naik et al., 2024): all values move by this share of the mean TD error.
    centering_rate: Annotated[Share, NEEDS_UNITS] = 0.0
    network: QNetwork
    units: Units
    traces: Traces
    shifts: Shifts
    target_network: TargetNetwork
    averaging: WeightAverage
    optimizer: Optimizer
    exploration: Exploration
    novelty: Novelty
    demo_margin: DemoMargin

    def init_weights(self, key: Array) -> Weights:
        return self.units.init(self.network.init(key))

    def init_state(self) -> Any:
        """Return a pytree that a subclass wants in each sample, as `sample.state`."""
        return None

    def update_state(self, state: Any, metrics: Metrics) -> Any:
        """Return it after an update, given the batch's means of `metrics`."""
        return state

    def init_carry(self) -> Carry:
        network, num_envs = self.network, self.run.num_envs
        head = jnp.zeros(num_envs, jnp.int32) if network.head.count > 1 else None
        state = network.no_past(num_envs).state if network.lstm else None
        return Carry(self.exploration.init(), head, state)

    def acting_q_values(
        self, online: Weights, carry: Carry, timestep: Timestep, key: Array
    ) -> tuple[Carry, Array]:
        """Each environment has its own noise, and keeps one of the heads for a whole episode."""
        noise_key, head_key = jax.random.fold_in(key, 0), jax.random.fold_in(key, 1)
        past = None if carry.state is None else Past(carry.state, timestep.first[None])
        outputs, state = self.network.apply(
            online, timestep.observation, noise_key, past, noise_draws=self.run.num_envs
        )
        q = self.network.output.mean(outputs.values) * self.units.unit(online)
        carry = carry._replace(state=state if past else None)
        if carry.head is None:
            return carry, q[:, 0]
        sampled = jax.random.randint(head_key, carry.head.shape, 0, q.shape[1])
        head = jnp.where(timestep.first, sampled, carry.head)
        return carry._replace(head=head), q[jnp.arange(len(head)), head]

    def with_novelty(self, learner: Learner, q: Array, observation: Observation) -> Array:
        if not learner.visits:
            return q
        scaled = self.network.torso.scaling.apply(learner.online.fixed, observation).vector
        bonus = self.novelty.for_actions(learner.visits, observation.vector, scaled, q.shape[1])
        return q + self.units.unit(learner.online) * bonus

    def update_target(self, learner: Learner, step: Array) -> Learner:
        online, rounded = learner.online, self.network.rounded
        target = self.target_network.update_target(learner.target, online, step, rounded)
        average = self.averaging.update(learner.average, online, step)
        return learner._replace(target=target, average=average)

    def sample_batch(
        self, learner: Learner, memory: Any, step: Array, key: Array
    ) -> tuple[Learner, Batch]:
        """Fit the scales of inputs and of values to a batch, and return it in those units."""
        cut = self.traces.cut(learner.greedy, self.own_replay.n_step)
        batch = self.shifts.apply(self.replay.sample(memory, step, key, cut), key)
        transitions, scaling = batch.transitions, self.network.torso.scaling
        online = scaling.calibrate(learner.online, transitions.observation, batch.real)
        learner = self._rescaled(learner, *self.units.fit(online, transitions, batch.real))
        batch = batch._replace(transitions=self.units.convert(learner.online, transitions))
        if not learner.visits:
            return learner, batch
        scaled = scaling.apply(online.fixed, transitions.observation).vector
        unit = self.units.unit(learner.online)
        visits, batch = self.novelty.add_bonus(learner.visits, batch, scaled, unit, step)
        return learner._replace(visits=visits), batch

    def take_note(self, learner: Learner, batch: Batch, found: Findings, step: Array) -> Learner:
        if self.centering_rate:
            rate = self.centering_rate * self.optimizer.rate_at(step) / self.optimizer.learning_rate
            online = self.units.recentre(learner.online, rate * found.mean_td_error)
            learner = learner._replace(online=online)
        targets = jnp.where(batch.real[:, None], found.td_targets, 0)
        if (overflow := self.network.output.overflow(targets)) is not None:
            learner = self._rescaled(learner, *self.units.widen(learner.online, overflow))
        greedy = self.traces.update(learner.greedy, batch, found.best_actions)
        return learner._replace(
            greedy=greedy, state=self.update_state(learner.state, found.metrics)
        )

    def _rescaled(self, learner: Learner, online: Weights, ratio: Array | None) -> Learner:
        if ratio is None:
            return learner._replace(online=online)
        rescaled = partial(self.network.rescaled, ratio=ratio)
        return learner._replace(
            online=replace(online, trained=rescaled(online.trained)),
            target=map_trailing(rescaled, learner.target),
            average=map_trailing(rescaled, learner.average),
        )

    def next_action_probs(self, q_selector: Array) -> Array:
        if self.munchausen:
            return self.munchausen.policy(q_selector)
        return jax.nn.one_hot(jnp.argmax(q_selector), len(q_selector))

    def loss_weights(self, batch: Batch) -> Array:
        """Return [batch, heads]. A bootstrap mask follows from where its transition is stored."""
        share, heads = self.bootstrap_share, self.network.head.count
        if share == 1:
            return batch.weights[:, None]

        def bootstrap_mask(row: Array, env: Array) -> Array:
            key = jax.random.fold_in(jax.random.fold_in(jax.random.key(self.run.seed), env), row)
            return jax.random.bernoulli(key, share, (heads,))

        return batch.weights[:, None] * (jax.vmap(bootstrap_mask)(batch.rows, batch.envs) / share)

    def play(self, weights: Weights, observation: Observation, state: Array) -> Move:
        past = Past(state, jnp.zeros((1, len(state)), bool))
        outputs, state = self.network.apply(weights, observation, past=past)
        q = self.network.output.mean(outputs.values).mean(axis=1)
        return greedy(q, observation, state)._replace(q=self.units.to_env(weights, q))

    def weights(self, learner: Any) -> Weights:
        return self.averaging.weights(learner.average, learner.online)

    def schedules(self, step: Array) -> Metrics:
        parts = self.optimizer, self.own_replay, self.exploration, self.novelty
        return {name: value for part in parts for name, value in part.schedules(step).items()}

    @property
    def state_size(self) -> int:
        return 2 * self.network.lstm

    @property
    def gains_from_bfloat16(self) -> bool:
        return self.network.torso.large
