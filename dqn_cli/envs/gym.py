"""A batch of Gymnasium environments, shared among worker processes or run in this one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dqn_cli.envs.base import Timestep, first_timestep
from dqn_cli.envs.hosts import ThisProcess, Worker
from dqn_cli.envs.observations import Observation, concatenate
from dqn_cli.envs.settings import GymSettings
from dqn_cli.envs.spaces import Spaces
from dqn_cli.envs.trails import Trail, arrived, load_trails, save_trails
from dqn_cli.errors import RunError

MAX_TRAIL_STEPS = 100_000  # A longer episode restarts on resume, which bounds memory and the wait.


class GymEnvs:
    """The trails are kept here, so that a run can still be saved after its worker has died."""

    def __init__(
        self, settings: GymSettings, spaces: Spaces, count: int, workers: int, render: bool
    ) -> None:
        hosts: list[Worker | ThisProcess] = [Worker(settings) for _ in range(min(workers, count))]
        self._hosts = hosts or [ThisProcess()]
        shares = np.array_split(np.arange(count), len(self._hosts))
        self._shares = [slice(int(share[0]), int(share[-1]) + 1) for share in shares]
        try:
            for i, (host, share) in enumerate(zip(self._hosts, shares, strict=True)):
                host.call("open", settings, spaces.to_json(), len(share), render and i == 0)
            self._results()
        except BaseException:
            self.close()
            raise

    def reset(self, seeds: Sequence[int]) -> Timestep:
        self._call("reset", seeds)
        self._observation = concatenate(self._results())
        self._trails = [Trail(seed) for seed in seeds]
        return first_timestep(self._observation, len(seeds))

    def send(self, actions: np.ndarray) -> None:
        if actions.dtype.kind == "f" and not np.isfinite(actions).all():
            raise RunError("The agent chose an action that is NaN. Lower optimizer.learning_rate.")
        self._actions = actions.tolist()
        self._call("step", self._actions)

    def recv(self) -> Timestep:
        timesteps, generators = zip(*self._results(), strict=True)
        timestep: Timestep = timesteps[0]
        if len(timesteps) > 1:
            timestep = Timestep(*map(_join, list(zip(*timesteps, strict=True))[:-1]))
        self._observation, rewards = timestep.observation, timestep.reward.tolist()
        for trail, action, reward in zip(self._trails, self._actions, rewards, strict=True):
            trail.earned += reward
            if len(trail.actions) < MAX_TRAIL_STEPS:
                trail.actions.append(action)
        for share, started in zip(self._shares, generators, strict=True):
            for place, generator in started.items():
                env = share.start + place
                self._trails[env] = Trail(self._trails[env].seed, generator)
        return timestep

    def save(self) -> dict[str, Any]:
        return save_trails(self._trails, self._observation)

    def restore(self, saved: dict[str, Any], on_progress: Callable[[float], None]) -> bool:
        self._trails = load_trails(saved)
        if any(len(trail.actions) >= MAX_TRAIL_STEPS for trail in self._trails):
            return False
        on_progress(0)
        self._call("retrace", self._trails)
        observations = self._results()
        if any(observation is None for observation in observations):
            return False
        self._observation = concatenate(observations)
        return arrived(saved, self._observation)

    def render(self) -> np.ndarray:
        self._hosts[0].call("render")
        return np.asarray(self._hosts[0].result())

    @property
    def steps_per_second(self) -> float:
        self._hosts[0].call("steps_per_second")
        return float(self._hosts[0].result())

    def close(self) -> None:
        for host in self._hosts:
            host.close()

    def _call(self, method: str, for_each_env: Sequence[Any]) -> None:
        for host, share in zip(self._hosts, self._shares, strict=True):
            host.call(method, for_each_env[share])

    def _results(self) -> list[Any]:
        return [host.result() for host in self._hosts]


def _join(parts: Sequence[Any]) -> Any:
    return concatenate(parts) if isinstance(parts[0], Observation) else np.concatenate(parts)
