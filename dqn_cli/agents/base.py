"""What the training loop needs from an agent."""

from functools import cached_property
from typing import Annotated, Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from dqn_cli.envs.base import Timestep
from dqn_cli.envs.observations import Observation
from dqn_cli.errors import UsageError
from dqn_cli.parts import Needs, Part
from dqn_cli.replay.demos import Demos, ReplayWithDemos
from dqn_cli.replay.replay import Replay
from dqn_cli.replay.windows import Transition
from dqn_cli.settings import Share

Metrics = dict[str, Array]

LOSS_KEY = 2**31 - 1  # Folded into an update's key, to keep the loss's noise apart from sampling.


class AgentState(NamedTuple):
    """Everything about an agent that changes. Each field is a pytree of arrays."""

    learner: Any  # Small: weights and the optimiser.
    memory: Any  # Large: the experience that it learns from.
    carry: Any  # What acting remembers from step to step, for each environment.


class Move(NamedTuple):
    action: Array  # [batch], or [batch, dimensions] if actions are continuous.
    q: Array  # [batch, actions], or [batch, 1] for that action alone.
    state: Array  # [batch, state_size]


class Agent(Part):
    """Pure functions, for the loop to compile. A `step` is the run's count of steps, [] int32."""

    prefix = "agent."
    choice_key = "agent.name"
    kind = "an agent"
    choices: ClassVar = {
        "dqn": "dqn_cli.agents.dqn.agent:DQN",
        "pqn": "dqn_cli.agents.pqn.agent:PQN",
        "td3": "dqn_cli.agents.td3.agent:TD3",
        "tabular": "dqn_cli.agents.classic.table_agents:QTable",
        "value_iteration": "dqn_cli.agents.classic.table_agents:ValueIteration",
        "fitted_vi": "dqn_cli.agents.classic.fitted_values:FittedValueIteration",
        "lqr": "dqn_cli.agents.control.lqr:LQR",
    }

    own_code_implies: ClassVar = {"network.units": "raw"}  # Its maths may depend on them.
    continuous: ClassVar[bool] = False  # Whether its actions are.
    default_preset: ClassVar[str | None] = None  # None is the default for its kind of actions.

    def init_weights(self, key: Array) -> Any:
        """Return a pytree of fresh weights, of the form that `weights` gives."""
        raise NotImplementedError

    def init(self, weights: Any) -> AgentState:
        """Start from fresh weights or from a checkpoint's."""
        raise NotImplementedError

    def act(
        self, learner: Any, carry: Any, timestep: Timestep, step: Array, key: Array
    ) -> tuple[Any, Array]:
        """Return the new carry, and an action for each environment."""
        raise NotImplementedError

    def observe(self, memory: Any, action: Array, timestep: Timestep) -> Any:
        """Remember that `action` led to `timestep`, and return the new memory."""
        raise NotImplementedError

    def learn(self, learner: Any, memory: Any, step: Array, key: Array) -> tuple[Any, Any, Metrics]:
        """Make one update, and return the new learner, the new memory and scalar metrics."""
        raise NotImplementedError

    def play(self, weights: Any, observation: Observation, state: Array) -> Move:
        """Act on a batch with trained weights, and with no exploration."""
        raise NotImplementedError

    def weights(self, learner: Any) -> Any:
        """Return what a checkpoint needs in order to play."""
        return learner

    def schedules(self, step: Array) -> Metrics:
        """Return the scheduled values at this step, for the logs."""
        return {}

    def diagnostics(self, weights: Any) -> dict[str, str]:
        """Return what the user should be told about these weights. This runs on the host."""
        return {}

    @property
    def state_size(self) -> int:
        """How many numbers `play` remembers within an episode. They start at zero."""
        return 0

    @property
    def gains_from_bfloat16(self) -> bool:
        return False


class LearnsFromRewards(Agent):
    gamma: Share  # The discount, per step.
    clip_rewards: bool = False  # To [-1, 1], in targets only.

    def n_step_return(self, transition: Transition) -> tuple[Array, Array]:
        """Return r_1 + γ r_2 + ..., and the discount of what follows, for one transition.

        That discount is 0 after a terminal state. A time limit is not one.
        """
        rewards = jnp.clip(transition.rewards, -1, 1) if self.clip_rewards else transition.rewards
        discounts = self.gamma ** jnp.arange(len(rewards) + 1)
        discount = jnp.where(transition.terminated, 0.0, discounts[transition.steps])
        return jnp.sum(discounts[:-1] * rewards), discount


class LearnsFromDemos(LearnsFromRewards):
    """An agent with a replay, which `demos=` can add someone else's steps to."""

    own_replay: Replay
    demos: Annotated[Demos | None, Needs("demos", "demos=PATH")] = None

    @cached_property
    def replay(self) -> Any:
        return ReplayWithDemos(self.own_replay, self.demos) if self.demos else self.own_replay

    def check(self) -> None:
        if self.demos and self.own_replay.consecutive:
            raise UsageError("demos= go into a replay, and this run has none. Try preset=dqfd.")
        if self.demos and self.own_replay.batch_size < 2:
            raise UsageError("demos= take a share of each batch. Make replay.batch_size larger.")

    def demonstrate(self, memory: Any, action: Array, timestep: Timestep) -> Any:
        """As `observe`, for the steps of a single environment."""
        return self.replay.add_demo(memory, action, timestep)


def only_allowed(q: Array, mask: Array | None) -> Array:
    """Give each forbidden action a value of minus infinity."""
    return q if mask is None else jnp.where(mask, q, -jnp.inf)


def greedy(q: Array, observation: Observation, state: Array) -> Move:
    return Move(only_allowed(q, observation.mask).argmax(axis=1), q, state)
