"""What the Q-learner learns from: single transitions, or sequences for a recurrent network.

Both offer flat transitions, and a network's outputs at their two ends.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

from dqn_cli.envs.observations import Observation
from dqn_cli.networks.q_network import Outputs, Params, Past, QNetwork
from dqn_cli.replay.mixture import Part
from dqn_cli.replay.sampling import Draw, Replay
from dqn_cli.replay.windows import has_no_past, read_observation, read_transitions

WORST_STEP_SHARE = 0.9  # Of a sequence's priority; the rest is its mean (Kapturowski et al., 2019).


class Transitions:
    def __init__(self, replay: Replay, part: Part, n_step: int, limit: Array | None) -> None:
        storage, (self.rows, self.envs, self.weights), self.demonstrated = part
        stack = replay.spaces.frame_stack
        self.transitions = read_transitions(storage, self.rows, self.envs, stack, n_step, limit)

    def outputs(self, network: QNetwork, params: Params, key: Array) -> tuple[Outputs, Outputs]:
        """The compiler drops whichever of the two goes unused."""
        start_key, end_key = jax.random.split(key)
        start, _ = network.run(params, self.transitions.observation, start_key)
        end, _ = network.run(lax.stop_gradient(params), self.transitions.next_observation, end_key)
        return start, end

    def priorities(self, errors: Array) -> Array:
        return errors


class Sequences(Transitions):
    """A sequence starts at each drawn row, and may run on into later episodes.

    The network reads the steps before it, from a blank state and with no gradient. Its state is
    wiped wherever an episode starts.
    """

    def __init__(self, replay: Replay, part: Part, n_step: int, limit: Array | None) -> None:
        self._storage, self._draw, self._stack = part.storage, part.draw, replay.spaces.frame_stack
        self._length, self._burn_in = replay.settings.sequence_steps, replay.settings.burn_in_steps
        self._n_step = n_step
        super().__init__(replay, part._replace(draw=self._window(0, self._length)), n_step, limit)
        # No transition starts at a truncated episode's last row, or from the write head on.
        self._real = self.transitions.steps > 0
        self.weights = self.weights * self._real / jnp.maximum(self._real.mean(), 1e-9)

    def outputs(self, network: QNetwork, params: Params, key: Array) -> tuple[Outputs, Outputs]:
        size = len(self._draw.rows)
        state = network.no_past(size).state
        if self._burn_in:
            observation, first = self._read(-self._burn_in, 0)
            _, state = network.run(lax.stop_gradient(params), observation, key, Past(state, first))
        observation, first = self._read(0, self._length + self._n_step)
        outputs, _ = network.run(params, observation, key, Past(state, first))
        ends = jnp.arange(self._length * size) + self.transitions.steps * size
        start = jax.tree.map(lambda x: x[: self._length * size], outputs)
        return start, jax.tree.map(lambda x: lax.stop_gradient(x)[ends], outputs)

    def priorities(self, errors: Array) -> Array:
        errors, real = (x.reshape(self._length, -1) for x in (errors * self._real, self._real))
        mean = errors.sum(axis=0) / jnp.maximum(real.sum(axis=0), 1)
        return WORST_STEP_SHARE * errors.max(axis=0) + (1 - WORST_STEP_SHARE) * mean

    def _window(self, start: int, stop: int) -> Draw:
        """Return [time * batch] rows, from `start` to `stop` steps after each drawn one."""
        rows, envs, weights = (jnp.tile(x, stop - start) for x in self._draw)
        return Draw(rows + jnp.repeat(jnp.arange(start, stop), len(self._draw.rows)), envs, weights)

    def _read(self, start: int, stop: int) -> tuple[Observation, Array]:
        rows, envs, _ = self._window(start, stop)
        read = jax.vmap(lambda row, env: read_observation(self._storage, row, env, self._stack))
        first = has_no_past(self._storage, rows, envs, self._stack)
        return read(rows, envs), first.reshape(stop - start, -1)
