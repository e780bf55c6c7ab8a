"""PQN (Gallici et al., 2025): Q(λ) on the newest rollouts, with no replay or target network."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from dqn_cli.agents.base import AgentState, Metrics
from dqn_cli.agents.exploration import Carry, Explorer, only_allowed
from dqn_cli.agents.losses import scalar_loss
from dqn_cli.agents.optimizers import descend, descent_direction, learning_rate_at
from dqn_cli.agents.players import QPlayer
from dqn_cli.agents.schedule import Schedule
from dqn_cli.agents.settings import AgentSettings, OptimizerSettings
from dqn_cli.agents.targets import lambda_returns
from dqn_cli.envs.base import Timestep
from dqn_cli.envs.observations import Observation
from dqn_cli.envs.spaces import Spaces
from dqn_cli.networks.q_network import Params, QNetwork
from dqn_cli.networks.standardize import calibrated
from dqn_cli.replay.storage import Storage, init_storage, store
from dqn_cli.replay.windows import Transition, read_transitions, starts_a_transition


class Round(NamedTuple):
    """One rollout, made ready to learn from. Its arrays are [time * env]."""

    step: Array  # [] int32; at which it ended.
    rows: Array
    targets: Array
    order: Array  # This epoch's shuffle,
    used: Array  # [] int32; and how much of it has been learnt from.


class Learner(NamedTuple):
    online: Params
    optimizer: optax.OptState
    round: Round


@dataclass(frozen=True)
class RolloutLearner:
    settings: AgentSettings
    optimizer: OptimizerSettings
    schedule: Schedule
    batch_size: int
    spaces: Spaces
    network: QNetwork
    explorer: Explorer

    @property
    def _shape(self) -> tuple[int, int]:
        num_envs = self.explorer.num_envs
        return -(-self.schedule.steps_per_round // num_envs), num_envs

    @property
    def player(self) -> QPlayer:
        return QPlayer(self.network)

    def init_weights(self, key: Array) -> Params:
        return self.network.init_params(key, self.spaces)

    def init(self, weights: Params) -> AgentState:
        length, num_envs = self._shape
        places = jnp.arange(length * num_envs)
        blank = Round(jnp.int32(-1), places, jnp.zeros(len(places)), places, jnp.int32(0))
        learner = Learner(weights, descent_direction(self.optimizer).init(weights), blank)
        # Any step can be truncated, and then takes a second row.
        storage = init_storage(self.spaces, num_envs, 2 * len(places))
        return AgentState(learner, storage, self.explorer.init())

    def observe(self, memory: Storage, action: Array, timestep: Timestep) -> Storage:
        return store(memory, action, timestep, self.spaces.frame_stack)

    def act(
        self, learner: Learner, carry: Carry, timestep: Timestep, step: Array, key: Array
    ) -> tuple[Carry, Array]:
        return self.explorer.act(learner.online, carry, timestep, step, key)

    def learn(
        self, learner: Learner, memory: Storage, step: Array, key: Array
    ) -> tuple[Learner, Storage, Metrics]:
        (online, optimizer, round_), (shuffle_key, noise_key) = learner, jax.random.split(key)
        size = len(round_.order)

        def shuffled() -> Round:
            order = jax.random.permutation(shuffle_key, size)
            return round_._replace(order=order, used=jnp.int32(0))

        # Not a loop of one turn or none: XLA would hoist its body out, and run it at every update.
        round_ = lax.cond(
            round_.step != step, lambda: self._new_round(online, memory, step), lambda: round_
        )
        round_ = lax.cond(round_.used >= size, shuffled, lambda: round_)
        places = round_.order[(round_.used + jnp.arange(self.batch_size)) % size]
        batch = self._read(memory, round_.rows[places], places % self._shape[1])
        online = calibrated(online, batch.observation)
        gradients, metrics = jax.grad(self._loss, has_aux=True)(
            online, batch, round_.targets[places], noise_key
        )
        online, optimizer = descend(self.optimizer, online, gradients, optimizer, step)
        round_ = round_._replace(used=round_.used + self.batch_size)
        return Learner(online, optimizer, round_), memory, metrics

    def _new_round(self, online: Params, storage: Storage, step: Array) -> Round:
        """Value the rollout once, with the weights that played it."""
        length, num_envs = self._shape
        envs = jnp.arange(num_envs)
        recent = storage.written[None] - 2 - jnp.arange(2 * length)[:, None]
        starts = starts_a_transition(storage, recent, envs[None], self.spaces.frame_stack)
        newest_first = jnp.argsort(~starts, axis=0, stable=True)[:length]
        rows, real = (jnp.take_along_axis(x, newest_first, 0)[::-1] for x in (recent, starts))
        rows = jnp.where(real, rows, rows[-1:])  # A run can end before its first full rollout.

        def one_step(rows: Array) -> tuple[Array, Array, Array]:
            batch = self._read(storage, rows, envs)
            best = self._q(calibrated(online, batch.observation), batch.next_observation).max(
                axis=1
            )
            return batch.rewards[:, 0], self.settings.gamma * ~batch.terminated, best

        rewards, discounts, next_values = lax.map(one_step, rows)
        rewards = jnp.clip(rewards, -1, 1) if self.settings.clip_rewards else rewards
        continued = jnp.diff(rows, axis=0, append=rows[-1:]) == 1
        targets = jax.vmap(lambda_returns, in_axes=(1, 1, 1, 1, None), out_axes=1)(
            rewards, discounts, next_values, continued, self.settings.trace_decay
        )
        return Round(
            step, rows.ravel(), targets.ravel(), jnp.arange(rows.size), jnp.int32(rows.size)
        )

    def _read(self, storage: Storage, rows: Array, envs: Array) -> Transition:
        return read_transitions(storage, rows, envs, self.spaces.frame_stack, n_step=1)

    def _q(self, params: Params, observation: Observation, key: Array | None = None) -> Array:
        outputs, _ = self.network.run(params, observation, key)
        return only_allowed(outputs.values[:, 0, :, 0], observation.mask)

    def _loss(
        self, online: Params, batch: Transition, targets: Array, key: Array
    ) -> tuple[Array, Metrics]:
        q = self._q(online, batch.observation, key)
        q_taken = q[jnp.arange(len(q)), batch.action]
        loss = scalar_loss(self.settings, targets - q_taken).mean()
        watched = {"q_mean": q_taken, "q_max": q.max(axis=1), "td_error": abs(targets - q_taken)}
        return loss, {"loss": loss} | {name: value.mean() for name, value in watched.items()}

    def weights(self, learner: Learner) -> Params:
        return learner.online

    def schedules(self, step: Array) -> Metrics:
        rate = learning_rate_at(self.optimizer, step)
        return {"learning_rate": rate} | self.explorer.schedules(step)

    def remarks(self, weights: Params) -> dict[str, str]:
        return {}
