"""DDPG (Lillicrap et al., 2016), with TD3's three changes as switches (Fujimoto et al., 2018)."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from dqn_cli.agents.action_noise import explore
from dqn_cli.agents.base import AgentState, Metrics, Move
from dqn_cli.agents.losses import scalar_loss
from dqn_cli.agents.optimizers import descend, descent_direction, learning_rate_at
from dqn_cli.agents.schedule import Schedule
from dqn_cli.agents.settings import ActorSettings, AgentSettings, OptimizerSettings
from dqn_cli.agents.target_network import Target, calibrate, follow, init_target
from dqn_cli.agents.targets import discounted
from dqn_cli.envs.base import Timestep
from dqn_cli.envs.observations import Observation
from dqn_cli.networks.actor_critic import ActorCriticNetwork
from dqn_cli.networks.q_network import Params
from dqn_cli.replay.mixture import Mixture
from dqn_cli.replay.sampling import Memory, Replay
from dqn_cli.replay.windows import Transition, read_transitions


class Learner(NamedTuple):
    online: Params
    target: Target | None
    critic_optimizer: optax.OptState
    actor_optimizer: optax.OptState
    waited: Array  # [] int32; updates of the critics since the actor's last.


@dataclass(frozen=True)
class ActorPlayer:
    network: ActorCriticNetwork
    state_size = 0

    def play(self, weights: Params, observation: Observation, state: Array) -> Move:
        action = self.network.choose(weights, observation)
        return Move(action, self.network.values(weights, observation, action)[0][:, None], state)


@dataclass(frozen=True)
class ActorCritic:
    settings: AgentSettings
    actor: ActorSettings
    optimizer: OptimizerSettings
    schedule: Schedule
    replay: Replay
    network: ActorCriticNetwork

    @property
    def player(self) -> ActorPlayer:
        return ActorPlayer(replace(self.network, precision="float32"))

    @property
    def _actor_optimizer(self) -> OptimizerSettings:
        rate = self.optimizer.learning_rate * self.actor.rate_share
        return replace(self.optimizer, learning_rate=rate, weight_decay=0.0)

    def init_weights(self, key: Array) -> Params:
        return self.network.init_params(key, self.replay.spaces)

    def init(self, weights: Params) -> AgentState:
        learner = Learner(
            weights,
            init_target(weights, self.schedule.first_step, self.schedule.target_period_steps),
            descent_direction(self.optimizer).init(weights["critics"]),
            descent_direction(self._actor_optimizer).init(weights["actor"]),
            jnp.int32(0),
        )
        noise = jnp.zeros((self.replay.num_envs, self.network.dimensions))
        return AgentState(learner, Mixture(self.replay).init(), noise)

    def observe(self, memory: Memory, action: Array, timestep: Timestep) -> Memory:
        return self.replay.add(memory, action, timestep)

    def demonstrate(self, memory: Memory, action: Array, timestep: Timestep) -> Memory:
        return Mixture(self.replay).add_demo(memory, action, timestep)

    def act(
        self, learner: Learner, carry: Array, timestep: Timestep, step: Array, key: Array
    ) -> tuple[Array, Array]:
        action = self.network.choose(learner.online, timestep.observation)
        return explore(self.schedule, action, carry, timestep.first, step, key)

    def learn(
        self, learner: Learner, memory: Memory, step: Array, key: Array
    ) -> tuple[Learner, Memory, Metrics]:
        tau, mixture = self.settings.target_tau, Mixture(self.replay)
        target = follow(
            learner.target, learner.online, step, self.schedule.target_period_steps, tau
        )
        parts, stack = mixture.draw(memory, step, key), self.replay.spaces.frame_stack
        batches = [
            read_transitions(storage, draw.rows, draw.envs, stack, self.settings.n_step)
            for storage, draw, _ in parts
        ]
        online, target = calibrate(learner.online, target, batches[-1])
        batch = jax.tree.map(lambda *each: jnp.concatenate(each), *batches)
        weights = jnp.concatenate([part.draw.weights / len(part.draw.rows) for part in parts])
        real = weights > 0  # In pre-training, the agent's own part of the batch is filler.
        smoothing_key = jax.random.fold_in(key, 2**31 - 1)
        goals = self.goals(target.weights if target else online, batch, smoothing_key)

        def critic_loss(critics: Params) -> tuple[Array, Array]:
            values = self.network.values(online | {"critics": critics}, *batch[:2])
            losses = [weights * scalar_loss(self.settings, goals - q) for q in values]
            return reduce(jnp.add, losses).sum(), values[0]

        (loss, q), gradients = jax.value_and_grad(critic_loss, has_aux=True)(online["critics"])
        critics, optimizer = descend(
            self.optimizer, online["critics"], gradients, learner.critic_optimizer, step
        )
        online = online | {"critics": critics}
        actor, actor_optimizer, waited = self._improve_actor(online, learner, batch, real, step)
        learner = Learner(online | {"actor": actor}, target, optimizer, actor_optimizer, waited)
        errors = jnp.abs(goals - q)
        memory = mixture.reprioritize(memory, parts, jnp.split(errors, [len(parts[0].draw.rows)]))
        metrics = {"loss": loss, "q_mean": q.mean(where=real), "td_error": errors.mean(where=real)}
        return learner, memory, metrics

    def goals(self, valuer: Params, batch: Transition, key: Array) -> Array:
        action = self.network.choose(valuer, batch.next_observation)
        if self.actor.smoothing:
            noise = self.actor.smoothing * jax.random.normal(key, action.shape)
            limit = self.actor.smoothing_clip
            action = jnp.clip(action + jnp.clip(noise, -limit, limit), -1, 1)
        future = reduce(jnp.minimum, self.network.values(valuer, batch.next_observation, action))
        rewards, discounts = jax.vmap(lambda each: discounted(self.settings, each))(batch)
        return rewards + discounts * future

    def _improve_actor(
        self, online: Params, learner: Learner, batch: Transition, real: Array, step: Array
    ) -> tuple[Params, optax.OptState, Array]:
        def loss(actor: Params) -> Array:
            action = self.network.choose(online | {"actor": actor}, batch.observation)
            return -self.network.values(online, batch.observation, action)[0].mean(where=real)

        def improve(
            state: tuple[Params, optax.OptState, Array],
        ) -> tuple[Params, optax.OptState, Array]:
            actor, optimizer, _ = state
            moved = descend(self._actor_optimizer, actor, jax.grad(loss)(actor), optimizer, step)
            return *moved, jnp.int32(0)

        state = online["actor"], learner.actor_optimizer, learner.waited + 1
        return lax.while_loop(lambda state: state[2] >= self.actor.delay, improve, state)

    def weights(self, learner: Learner) -> Params:
        return learner.online

    def schedules(self, step: Array) -> Metrics:
        return {"learning_rate": learning_rate_at(self.optimizer, step)}

    def remarks(self, weights: Params) -> dict[str, str]:
        return {}
