"""Q-learning from replay, with a target network (Mnih et al. 2013 and 2015)."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from dqn_cli.agents.base import AgentState, Metrics
from dqn_cli.agents.exploration import GREEDY, epsilon_at, epsilon_greedy
from dqn_cli.agents.optimizers import descent_direction, learning_rate_at
from dqn_cli.agents.schedule import Schedule
from dqn_cli.agents.settings import AgentSettings, OptimizerSettings
from dqn_cli.agents.targets import td_target
from dqn_cli.envs.base import Timestep
from dqn_cli.envs.spaces import Spaces
from dqn_cli.networks.q_network import Params, QNetwork
from dqn_cli.replay.sampling import Transition, sample
from dqn_cli.replay.settings import ReplaySettings
from dqn_cli.replay.storage import Storage, init_storage, store

LOSSES = {"huber": optax.huber_loss, "squared": optax.l2_loss}


class Learner(NamedTuple):
    online: Params
    target: Params
    target_periods: Array  # [] int32; whole periods that had passed when the target was copied.
    optimizer: optax.OptState


@dataclass(frozen=True)
class QLearner:
    settings: AgentSettings
    optimizer: OptimizerSettings
    schedule: Schedule
    replay: ReplaySettings
    network: QNetwork
    spaces: Spaces
    num_envs: int

    def init(self, key: Array) -> AgentState:
        online = self.network.init_params(key, self.spaces)
        optimizer = descent_direction(self.optimizer).init(online)
        learner = Learner(online, self.network.rounded(online), jnp.int32(0), optimizer)
        memory = init_storage(self.spaces, self.num_envs, self.replay.capacity)
        return AgentState(learner, memory, carry=jnp.full(self.num_envs, GREEDY, jnp.int32))

    def observe(self, memory: Storage, action: Array, timestep: Timestep) -> Storage:
        return store(memory, action, timestep)

    def act(
        self, learner: Learner, carry: Array, timestep: Timestep, step: Array, key: Array
    ) -> tuple[Array, Array]:
        q = self.network.q_values(learner.online, timestep.observation)
        epsilon, hold_steps = epsilon_at(self.schedule, step), self.schedule.epsilon.hold_steps
        return epsilon_greedy(q, carry, timestep.episode_over, epsilon, hold_steps, key)

    def learn(
        self, learner: Learner, memory: Storage, step: Array, key: Array
    ) -> tuple[Learner, Storage, Metrics]:
        learner = self._refresh_target(learner, step)
        size, n_step = self.replay.batch_size, self.settings.n_step
        batch = sample(memory, key, size, self.spaces.frame_stack, n_step)
        gradients, metrics = jax.grad(self.loss, has_aux=True)(
            learner.online, batch, self.targets(learner, batch)
        )
        direction, optimizer = descent_direction(self.optimizer).update(
            gradients, learner.optimizer
        )
        rate = learning_rate_at(self.optimizer, step)
        online = jax.tree.map(lambda weight, d: weight - rate * d, learner.online, direction)
        return learner._replace(online=online, optimizer=optimizer), memory, metrics

    def targets(self, learner: Learner, batch: Transition) -> Array:
        valuer = learner.target if self.schedule.target_period_steps else learner.online
        q_valuer = q_chooser = self.network.q_values(valuer, batch.next_observation)
        if self.settings.double:
            q_chooser = self.network.q_values(learner.online, batch.next_observation)
        rewards = jnp.clip(batch.rewards, -1, 1) if self.settings.clip_rewards else batch.rewards
        return jax.vmap(td_target, in_axes=(0, 0, 0, 0, 0, None))(
            rewards, batch.steps, batch.terminated, q_chooser, q_valuer, self.settings.gamma
        )

    def loss(self, online: Params, batch: Transition, targets: Array) -> tuple[Array, Metrics]:
        q = self.network.q_values(online, batch.observation)
        q_taken = q[jnp.arange(len(q)), batch.action]
        loss = LOSSES[self.settings.loss](q_taken, targets).mean()
        metrics = {
            "loss": loss,
            "q_mean": q_taken.mean(),
            "q_max": q.max(axis=1).mean(),
            "td_error": jnp.abs(targets - q_taken).mean(),
        }
        return loss, metrics

    def _refresh_target(self, learner: Learner, step: Array) -> Learner:
        if not self.schedule.target_period_steps:
            return learner
        periods = step // self.schedule.target_period_steps
        # A loop of one turn or none. Unlike `cond` and `where`, it costs nothing when not due.
        target, periods = lax.while_loop(
            lambda state: state[1] < periods,
            lambda _: (self.network.rounded(learner.online), periods),
            (learner.target, learner.target_periods),
        )
        return learner._replace(target=target, target_periods=periods)

    def weights(self, learner: Learner) -> Params:
        return learner.online

    def schedules(self, step: int) -> dict[str, float]:
        return {
            "epsilon": float(epsilon_at(self.schedule, step)),
            "learning_rate": float(learning_rate_at(self.optimizer, step)),
        }
