"""Q-learning from replay (Mnih et al. 2013 and 2015), and all the parts that combine with it."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from dqn_cli.agents.base import AgentState, Metrics, merge_metrics
from dqn_cli.agents.batches import Sequences, Transitions
from dqn_cli.agents.exploration import Carry, Explorer, only_allowed
from dqn_cli.agents.losses import Miss, margin_loss, miss, scalar_loss
from dqn_cli.agents.optimizers import descend, descent_direction, learning_rate_at
from dqn_cli.agents.players import QPlayer
from dqn_cli.agents.schedule import Schedule
from dqn_cli.agents.settings import AgentSettings, OptimizerSettings
from dqn_cli.agents.target_network import Target, calibrate, follow, init_target
from dqn_cli.agents.targets import backup, n_step_at
from dqn_cli.envs.base import Timestep
from dqn_cli.networks.q_network import Params, QNetwork
from dqn_cli.replay.mixture import Mixture
from dqn_cli.replay.sampling import Memory, Replay
from dqn_cli.replay.windows import Transition

AVERAGE_MOVES = 32  # In each time constant. A move takes a pass over all the weights.
UNTRAINED = ("input", "image_input", "prior")


class Learner(NamedTuple):
    online: Params
    target: Target | None
    optimizer: optax.OptState
    average: Target | None


@dataclass(frozen=True)
class QLearner:
    settings: AgentSettings
    optimizer: OptimizerSettings
    schedule: Schedule
    replay: Replay
    network: QNetwork
    explorer: Explorer
    seed: int

    @property
    def player(self) -> QPlayer:
        return QPlayer(self.network)

    @property
    def _average_period(self) -> int:
        return -(-self.settings.average_steps // AVERAGE_MOVES)

    def init_weights(self, key: Array) -> Params:
        return self.network.init_params(key, self.replay.spaces)

    def init(self, weights: Params) -> AgentState:
        # A soft update's small moves would be lost to rounding.
        copy = self.network.rounded(weights) if self.settings.target_tau == 1 else weights
        optimizer = descent_direction(self.optimizer).init(weights)
        target = init_target(copy, self.schedule.first_step, self.schedule.target_period_steps)
        zeros = optax.tree.zeros_like(weights)
        average = init_target(zeros, self.schedule.first_step, self._average_period)
        learner = Learner(weights, target, optimizer, average)
        return AgentState(learner, Mixture(self.replay).init(), self.explorer.init())

    def observe(self, memory: Memory, action: Array, timestep: Timestep) -> Memory:
        return self.replay.add(memory, action, timestep)

    def demonstrate(self, memory: Memory, action: Array, timestep: Timestep) -> Memory:
        return Mixture(self.replay).add_demo(memory, action, timestep)

    def act(
        self, learner: Learner, carry: Carry, timestep: Timestep, step: Array, key: Array
    ) -> tuple[Carry, Array]:
        return self.explorer.act(learner.online, carry, timestep, step, key)

    def learn(
        self, learner: Learner, memory: Memory, step: Array, key: Array
    ) -> tuple[Learner, Memory, Metrics]:
        online, target, optimizer, average = learner
        period, tau = self.schedule.target_period_steps, self.settings.target_tau
        target = follow(target, online, step, period, tau, copy=self.network.rounded)
        average = follow(average, online, step, self._average_period, 1 / AVERAGE_MOVES)
        mixture, kind = (
            Mixture(self.replay),
            Sequences if self.network.settings.lstm else Transitions,
        )
        parts = mixture.draw(memory, step, key)
        limit = n_step_at(self.settings, step) if self.settings.n_step_anneal_steps else None
        batches = [kind(self.replay, part, self.settings.n_step, limit) for part in parts]
        online, target = calibrate(online, target, batches[-1].transitions)
        valuer, key = target.weights if target else None, jax.random.fold_in(key, 2**31 - 1)

        def loss(online: Params) -> tuple[Array, tuple[list[Array], Metrics]]:
            results = [self.loss(online, valuer, batch, key) for batch in batches]
            metrics = merge_metrics([metrics for _, metrics in results], step)
            return metrics["loss"], ([priorities for priorities, _ in results], metrics)

        gradients, (priorities, metrics) = jax.grad(loss, has_aux=True)(online)
        online, optimizer = descend(self.optimizer, online, gradients, optimizer, step)
        memory = mixture.reprioritize(memory, parts, priorities)
        return Learner(online, target, optimizer, average), memory, metrics

    def loss(
        self, online: Params, target: Params | None, batch: Transitions, key: Array
    ) -> tuple[Array, Metrics]:
        """Return the new priorities, and the metrics, of which the loss is one."""
        network, (online_key, target_key) = self.network, jax.random.split(key)
        online_tm1, online_t = batch.outputs(network, online, online_key)
        valuer_tm1, valuer_t = lax.stop_gradient(online_tm1), online_t
        if target:
            valuer_tm1, valuer_t = batch.outputs(network, target, target_key)
        if self.settings.munchausen_online:
            valuer_tm1 = lax.stop_gradient(online_tm1)
        chooser_t = online_t if self.settings.double else valuer_t
        for_each_head = jax.vmap(self._miss, in_axes=(None, None, 0, 0, 0, 0))
        values = (each.values for each in (online_tm1, valuer_tm1, valuer_t, chooser_t))
        misses, q = jax.vmap(for_each_head)(batch.transitions, online_tm1.fractions, *values)
        weights = batch.weights[:, None] * self._bootstrap_weights(batch)
        losses = weights * misses.loss
        if self.settings.clip_weighted_error and network.settings.distribution == "none":
            # Its gradient is that of dqn_zoo: the error times its weight, and then clipped.
            weighted = scalar_loss(self.settings, weights * misses.td_error)
            losses = weighted / jnp.where(weights > 0, weights, 1)
        loss = losses.mean()
        real = (batch.transitions.steps > 0)[:, None]
        watched = {"q_mean": q[0], "q_max": q[1], "td_error": jnp.abs(misses.td_error)}
        metrics = {name: value.mean(where=real) for name, value in watched.items()}
        if batch.demonstrated and self.settings.demo_margin:
            shortfalls = jax.vmap(margin_loss, in_axes=(0, 0, None))(
                network.means(online_tm1.values), batch.transitions, self.settings.demo_margin
            )
            metrics["margin_loss"] = shortfalls.mean(where=real)
            loss += self.settings.demo_margin_weight * (weights * shortfalls).mean()
        return batch.priorities(misses.priority.mean(axis=1)), {"loss": loss} | metrics

    def _miss(
        self,
        transition: Transition,
        fractions: Array,
        online_tm1: Array,  # [actions, atoms], like the next three.
        valuer_tm1: Array,
        valuer_t: Array,
        chooser_t: Array,
    ) -> tuple[Miss, tuple[Array, Array]]:
        """Judge one head on one transition. Also return the taken and the best action's value."""
        means, action = self.network.means, transition.action
        target = backup(self.settings, transition, means(valuer_tm1), means(chooser_t))
        result = miss(self.settings, self.network, online_tm1[action], fractions, target, valuer_t)
        q = means(online_tm1)
        return result, (q[action], only_allowed(q, transition.observation.mask).max())

    def _bootstrap_weights(self, batch: Transitions) -> Array | float:
        """Which heads learn from a step follows from its place, so nothing has to be stored."""
        share, heads = self.settings.bootstrap_share, self.network.settings.heads
        if share == 1 or heads == 1:
            return 1.0

        def chosen(row: Array, env: Array) -> Array:
            key = jax.random.fold_in(jax.random.fold_in(jax.random.key(self.seed), env), row)
            return jax.random.bernoulli(key, share, (heads,))

        return jax.vmap(chosen)(batch.rows, batch.envs) / share

    def weights(self, learner: Learner) -> Params:
        """The mean takes in the newest weights here, so that a NaN in them cannot go unseen."""
        online, average = learner.online, learner.average
        if average is None:
            return online
        # As Adam's moments do, it started from zero, so it is divided by the share that is filled.
        moves = 1 + average.periods - self.schedule.first_step // self._average_period
        partial = optax.incremental_update(online, average.weights, 1 / AVERAGE_MOVES)
        mean: Params = optax.tree.scale(1 / (1 - (1 - 1 / AVERAGE_MOVES) ** moves), partial)
        return mean | {name: online[name] for name in UNTRAINED if name in online}

    def schedules(self, step: Array) -> Metrics:
        values = {"learning_rate": learning_rate_at(self.optimizer, step)}
        if self.settings.n_step_anneal_steps:
            values["n_step"] = n_step_at(self.settings, step)
        if self.replay.settings.prioritized:
            values["importance"] = self.replay.importance_at(step)
        return values | self.explorer.schedules(step)

    def remarks(self, weights: Params) -> dict[str, str]:
        return {}
