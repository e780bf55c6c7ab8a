"""What the training loop needs from an agent."""

from collections.abc import Hashable
from typing import Any, NamedTuple, Protocol

from jax import Array

from dqn_cli.envs.base import Timestep
from dqn_cli.envs.observations import Observation
from dqn_cli.networks.q_network import Params

Metrics = dict[str, Array]


class AgentState(NamedTuple):
    """Everything about an agent that changes. Each field is a pytree of arrays."""

    learner: Any  # Small: weights and the optimiser.
    memory: Any  # Large: the experience that it learns from.
    carry: Any  # What acting remembers from step to step, for each environment.


class Move(NamedTuple):
    action: Array  # [batch], or [batch, dimensions] if actions are continuous.
    q: Array  # [batch, actions], or [batch, 1] for that action alone.
    state: Array  # [batch, state_size]


class Player(Hashable, Protocol):
    """Equal players share their compilations, so a curve of many checkpoints compiles once."""

    @property
    def state_size(self) -> int:
        """How many numbers it remembers within an episode. They start at zero."""

    def play(self, weights: Params, observation: Observation, state: Array) -> Move: ...


class Agent(Protocol):
    """Pure functions, for the loop to compile. A `step` is the run's count of steps, [] int32."""

    @property
    def player(self) -> Player: ...

    def init_weights(self, key: Array) -> Params: ...

    def init(self, weights: Params) -> AgentState:
        """Start from fresh weights or from a checkpoint's."""

    def observe(self, memory: Any, action: Array, timestep: Timestep) -> Any:
        """Remember that `action` led to `timestep`, and return the new memory."""

    def act(
        self, learner: Any, carry: Any, timestep: Timestep, step: Array, key: Array
    ) -> tuple[Any, Array]:
        """Return the new carry, and an action for each environment."""

    def learn(self, learner: Any, memory: Any, step: Array, key: Array) -> tuple[Any, Any, Metrics]:
        """Make one update, and return the new learner, the new memory and scalar metrics."""

    def weights(self, learner: Any) -> Params:
        """Return what a checkpoint needs in order to play."""

    def schedules(self, step: Array) -> Metrics:
        """Return the scheduled values at this step, for the logs."""

    def remarks(self, weights: Params) -> dict[str, str]:
        """Return what the user should be told about these weights. This runs on the host."""
