"""A trained network, ready to play."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from dqn_cli.envs.spaces import Spaces
from dqn_cli.errors import UsageError
from dqn_cli.networks.q_network import Params, QNetwork
from dqn_cli.networks.settings import NetworkSettings
from dqn_cli.records.checkpoint import read_checkpoint
from dqn_cli.training.device import compiler_options
from dqn_cli.training.settings import TrainConfig

# Equal networks share their compilations, so a curve of many checkpoints compiles once.
_q_values = jax.jit(QNetwork.q_values, static_argnums=0, compiler_options=compiler_options())


class Policy:
    """Plays greedily, in float32 whatever the run trained in."""

    def __init__(self, network: NetworkSettings, spaces: Spaces, weights: Params) -> None:
        self.spaces = spaces
        self._network = QNetwork(network, spaces.num_actions)
        self._weights = jax.device_put(weights)

    def q_values(self, observation: Any) -> np.ndarray:
        """Return each action's value, for one observation as the environment gives it."""
        expected = self.spaces.observation.shape
        if expected and np.shape(observation) != expected:
            raise ValueError(
                f"Expected one observation of shape {expected}, got {np.shape(observation)}."
            )
        return self.batch_q_values(self.spaces.encode(observation)[None])[0].copy()

    def act(self, observation: Any, mask: Any = None) -> Any:
        """Return the best action, as the environment takes it. `mask` marks the allowed ones."""
        q = self.q_values(observation)
        if mask is not None:
            allowed = np.asarray(mask, bool)
            if allowed.shape != q.shape or not allowed.any():
                raise ValueError(f"Expected a mask of {len(q)} flags with one or more set: {mask}")
            q = np.where(allowed, q, -np.inf)
        return self.spaces.decode(int(q.argmax()))

    def batch_q_values(self, encoded: np.ndarray) -> np.ndarray:
        """[batch, *spaces.shape] -> [batch, actions]."""
        return np.asarray(_q_values(self._network, self._weights, encoded))


@dataclass(frozen=True)
class Trained:
    """A checkpoint, opened."""

    path: Path
    steps: int
    config: TrainConfig
    policy: Policy


def flatten_weights(weights: Params) -> dict[str, np.ndarray]:
    flat: dict[str, np.ndarray] = flatten_dict(weights, sep="/")
    return flat


def open_checkpoint(path: Path) -> Trained:
    """Rebuild the policy from the file alone. Nothing that the file names is imported or run."""
    checkpoint = read_checkpoint(path)
    try:
        config, spaces = TrainConfig(**checkpoint.config), Spaces.from_json(checkpoint.spaces)
    except (ValueError, TypeError, KeyError) as error:
        raise UsageError(f"{path} describes a run that this dqn cannot read: {error}") from error
    network = QNetwork(config.network, spaces.num_actions)
    expected = flatten_weights(
        jax.eval_shape(lambda: network.init_params(jax.random.key(0), spaces))
    )
    if jax.tree.map(np.shape, expected) != jax.tree.map(np.shape, checkpoint.weights):
        raise UsageError(f"{path} is damaged: its weights do not fit its network. Choose another.")
    policy = Policy(config.network, spaces, unflatten_dict(checkpoint.weights, sep="/"))
    return Trained(path, checkpoint.steps, config, policy)
