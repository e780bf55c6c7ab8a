"""From a checked config to a run that is ready to start, without allocating it or its folder."""

from dataclasses import dataclass, replace
from typing import Any

import jax

from dqn_cli.agents.base import Agent
from dqn_cli.envs.spaces import Spaces
from dqn_cli.errors import UsageError
from dqn_cli.replay.storage import storages_in
from dqn_cli.training.compile_cache import use_compile_cache
from dqn_cli.training.device import (
    accelerated,
    best_precision,
    describe_device,
    device_limit_bytes,
    host_limit_bytes,
)
from dqn_cli.training.make_agent import make_agent, weight_shapes
from dqn_cli.training.settings import TrainConfig

GIB = 2**30
OVERHEAD_BYTES = GIB  # The libraries, compiled code and an update's scratch space.


@dataclass(frozen=True)
class Plan:
    config: TrainConfig  # With `precision=auto` resolved.
    spaces: Spaces
    agent: Agent
    device: str
    replay_bytes: int
    total_bytes: int
    replay_on_host: bool
    host_bytes: int  # The part of the total that an accelerator is spared.
    evaluate_at_end: bool = False  # Even with no periodic evaluation.

    def check_memory(self) -> None:
        on_host, on_device = self.host_bytes, self.total_bytes - self.host_bytes
        self._check(self.device, device_limit_bytes(), on_device, self.replay_bytes - on_host)
        if on_host:
            self._check("this machine", host_limit_bytes(), on_host + OVERHEAD_BYTES, on_host)

    def _check(self, owner: str, limit: int, needed: int, for_replay: int) -> None:
        if needed > limit:
            capacity, room = self.config.replay.capacity, limit - (needed - for_replay)
            fits = int(0.9 * capacity * room / for_replay)
            fix = f"Pass replay.capacity={fits} or less." if fits > 0 else "Use a smaller network."
            raise UsageError(
                f"With replay.capacity={capacity} this run needs {needed / GIB:.1f} GiB, "
                f"and {owner} has {limit / GIB:.1f} GiB. {fix}"
            )


def make_plan(config: TrainConfig, spaces: Spaces) -> Plan:
    use_compile_cache()
    device = describe_device()
    if config.precision == "auto":
        config = replace(config, precision=best_precision(config))
    agent = make_agent(config, spaces)
    state = jax.eval_shape(agent.init, weight_shapes(agent, config))
    total_bytes = _size(state) + OVERHEAD_BYTES + _impala_scratch_bytes(config, spaces)
    too_large = accelerated() and total_bytes > device_limit_bytes()
    on_host = {"auto": too_large, "device": False, "host": True}[config.replay.placement]
    frames = [storage.rows.frame for storage in storages_in(state.memory)]
    host_bytes = _size(frames) if on_host and accelerated() else 0
    sizes = _size(state.memory), total_bytes
    return Plan(config, spaces, agent, device, *sizes, on_host, host_bytes)


def _impala_scratch_bytes(config: TrainConfig, spaces: Spaces) -> int:
    """This torso works on full-size images, and XLA needs about 56 bytes for each value."""
    network, image = config.network, spaces.blank.image
    if not (network.impala and network.convolutional):
        return 0
    rows = config.replay.batch_size * (config.replay.sequence_steps if network.lstm else 1)
    return int(56 * rows * image[0, 0].size * network.impala[0])


def _size(tree: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))
