"""The agents whose values are a table: Q-learning, Dyna-Q, and planning on a counted model."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from dqn_cli.agents.base import AgentState, Metrics
from dqn_cli.agents.exploration import GREEDY, epsilon_at, epsilon_greedy, only_allowed
from dqn_cli.agents.optimizers import learning_rate_at
from dqn_cli.agents.schedule import Schedule
from dqn_cli.agents.settings import AgentSettings, OptimizerSettings, TableSettings
from dqn_cli.agents.tables import Counts, TablePlayer, imagine, init_counts, value_iteration
from dqn_cli.agents.targets import discounted
from dqn_cli.envs.base import Timestep
from dqn_cli.networks.q_network import Params
from dqn_cli.replay.sampling import Memory, Replay
from dqn_cli.replay.windows import read_transitions


class Table(NamedTuple):
    q: Array  # [states, actions]
    visits: Array
    hopes: Array | None  # A planner acts on these optimistic values, and is judged on `q`.


class Experience(NamedTuple):
    recent: Memory
    counts: Counts | None


@dataclass(frozen=True)
class _TableAgent:
    settings: AgentSettings
    table: TableSettings
    optimizer: OptimizerSettings
    schedule: Schedule
    replay: Replay
    player: TablePlayer

    def init_weights(self, key: Array) -> Params:
        shape = (self.player.states, self.replay.spaces.actions.count)
        return {"q": jnp.full(shape, self.table.initial_value, float), "visits": jnp.zeros(shape)}

    def _init(self, table: Table, counting: bool) -> AgentState:
        counts = init_counts(*table.q.shape) if counting else None
        held = jnp.full(self.replay.num_envs, GREEDY, jnp.int32)
        return AgentState(table, Experience(self.replay.init(), counts), held)

    def observe(self, memory: Experience, action: Array, timestep: Timestep) -> Experience:
        (recent, counts), envs = memory, jnp.arange(self.replay.num_envs)
        rows, recent = recent.storage.written - 1, self.replay.add(recent, action, timestep)
        if counts is None:
            return Experience(recent, None)
        step, number = read_transitions(recent.storage, rows, envs, 1, 1), self.player.number
        pair, real = (number(step.observation), step.action), (step.steps > 0) & (rows >= 0)
        outcome = jnp.where(step.terminated, self.player.states, number(step.next_observation))
        reward, _ = jax.vmap(lambda each: discounted(self.settings, each))(step)
        allowed, mask = counts.allowed, timestep.observation.mask
        counts = Counts(
            counts.outcomes.at[*pair, outcome].add(real.astype(float)),
            counts.rewards.at[pair].add(real * reward),
            allowed if mask is None else allowed.at[number(timestep.observation)].set(mask),
        )
        return Experience(recent, counts)

    def act(
        self, learner: Table, carry: Array, timestep: Timestep, step: Array, key: Array
    ) -> tuple[Array, Array]:
        q = learner.q if learner.hopes is None else learner.hopes
        q = only_allowed(q[self.player.number(timestep.observation)], timestep.observation.mask)
        # A fresh table is all ties, and always taking the first would explore nothing.
        luck = jax.random.uniform(jax.random.fold_in(key, 0), q.shape)
        q = jnp.where(q == q.max(axis=1, keepdims=True), luck, -1)
        epsilon, hold_steps = epsilon_at(self.schedule, step), self.schedule.epsilon.hold_steps
        mask, first = timestep.observation.mask, timestep.first
        return epsilon_greedy(q, mask, carry, first, epsilon, hold_steps, key)

    def weights(self, learner: Table) -> Params:
        return {"q": learner.q, "visits": learner.visits}

    def schedules(self, step: Array) -> Metrics:
        return {"epsilon": epsilon_at(self.schedule, step)}

    def remarks(self, weights: Params) -> dict[str, str]:
        seen = (weights["visits"] > 0).any(axis=1).sum()
        return {"Table": f"{seen:,} of {self.player.states:,} states visited"}


class TableLearner(_TableAgent):
    """Q-learning (Watkins, 1989), and with imagined updates, Dyna-Q (Sutton, 1990)."""

    def init(self, weights: Params) -> AgentState:
        return self._init(Table(**weights, hopes=None), counting=self.table.imagined_updates > 0)

    def learn(
        self, learner: Table, memory: Experience, step: Array, key: Array
    ) -> tuple[Table, Experience, Metrics]:
        draw, number = self.replay.draw(memory.recent, step, key), self.player.number
        real = read_transitions(memory.recent.storage, draw.rows, draw.envs, 1, 1)
        pair = number(real.observation)[0], real.action[0]
        reward, discount = discounted(self.settings, jax.tree.map(lambda x: x[0], real))
        next_q = only_allowed(learner.q[number(real.next_observation)], real.next_observation.mask)
        visits, rate = learner.visits.at[pair].add(1), learning_rate_at(self.optimizer, step)

        def move(q: Array, pair: tuple[Array, Array], target: Array) -> Array:
            step_size = rate / jnp.maximum(visits[pair], 1) ** self.table.visit_decay
            return q.at[pair].add(step_size * (target - q[pair]))

        target = reward + discount * next_q.max()
        metrics = {"q_mean": learner.q[pair], "td_error": jnp.abs(target - learner.q[pair])}
        q, counts = move(learner.q, pair, target), memory.counts
        if counts is not None:

            def dream(q: Array, imagined: tuple[Array, ...]) -> tuple[Array, None]:
                state, action, reward, outcome = imagined
                best = only_allowed(q[outcome], counts.allowed[outcome]).max()
                later = jnp.where(outcome < len(q), self.settings.gamma * best, 0)
                return move(q, (state, action), reward + later), None

            q, _ = lax.scan(dream, q, imagine(counts, visits > 0, key, self.table.imagined_updates))
        return Table(q, visits, None), memory, metrics


class Planner(_TableAgent):
    """Each update solves the counted model twice: with a bonus for rare pairs, and as it is.

    The bonus is that of MBIE-EB (Strehl and Littman, 2008).
    """

    def init(self, weights: Params) -> AgentState:
        return self._init(Table(**weights, hopes=weights["q"]), counting=True)

    def learn(
        self, learner: Table, memory: Experience, step: Array, key: Array
    ) -> tuple[Table, Experience, Metrics]:
        counts, gamma = memory.counts, self.settings.gamma
        assert counts is not None and learner.hopes is not None
        visits = counts.outcomes.sum(axis=2)
        rewards = counts.rewards / jnp.maximum(visits, 1)
        horizon = 1 / max(1 - gamma, 1e-3)
        # The bonus is in units of the rewards seen, so that it suits any environment.
        spread = rewards.max() - rewards.min()
        bonus = self.table.bonus * jnp.where(spread > 0, spread, 1)
        best, worst = horizon * (rewards.max() + bonus), horizon * rewards.min()
        bonuses = bonus / jnp.sqrt(jnp.maximum(visits, 1))
        hopes = value_iteration(counts, learner.hopes, gamma, bonuses, untried=best)
        q = value_iteration(counts, learner.q, gamma, 0.0, untried=worst)
        return Table(q, visits, hopes), memory, {"q_mean": q.mean(where=visits > 0)}
