"""A batch of Gymnasium environments, shared among worker processes or run in this one."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from dqn_cli.envs.base import Timestep, check_actions, first_timestep
from dqn_cli.envs.gym_factory import ConstructorError
from dqn_cli.envs.hosts import ThisProcess, Worker
from dqn_cli.envs.instance import Step
from dqn_cli.envs.observations import Observation, concatenate
from dqn_cli.envs.settings import GymSettings
from dqn_cli.envs.spaces import Spaces
from dqn_cli.envs.trails import Trail, arrived, load_trails, save_trails
from dqn_cli.errors import UsageError

MAX_TRAIL_STEPS = 100_000  # A longer episode restarts on resume, which bounds memory and the wait.


class GymEnvs:
    """The trails are kept here, so that a run can still be saved after its worker has died."""

    def __init__(
        self,
        settings: GymSettings,
        spaces: Spaces,
        seeds: Sequence[int],  # One for each environment's constructor.
        workers: int,
        render: bool,
        overflow: bool = True,  # Start workers for those that their process has no room for.
        tape: Callable[[Step], None] | None = None,
    ) -> None:
        def start(host: Worker | ThisProcess, share: range) -> Worker | ThisProcess:
            stack.callback(host.close)
            own = seeds[share.start : share.stop]
            host.call("open", settings, spaces.to_json(), own, render and not share.start, tape)
            return host

        self._hosts: list[Worker | ThisProcess] = []
        self._shares: list[slice] = []
        parts = np.array_split(np.arange(len(seeds)), min(workers, len(seeds)) or 1)
        shares = [range(part[0], part[-1] + 1) for part in parts]
        with ExitStack() as stack:
            hosts = [start(Worker(settings) if workers else ThisProcess(), s) for s in shares]
            for host, share in zip(hosts, shares, strict=True):
                refusal = None
                while share:
                    try:
                        opened = host.result()
                    except UsageError as error:
                        here = isinstance(host, ThisProcess) and isinstance(error, ConstructorError)
                        if not (here and overflow):
                            raise _with_advice(refusal or error, share.start) from error
                        opened, refusal = 0, error
                    if opened:
                        self._hosts.append(host)
                        self._shares.append(slice(share.start, share.start + opened))
                    if share := share[opened:]:
                        host = start(Worker(settings), share)
            self._open = stack.pop_all()

    def reset(self, seeds: Sequence[int]) -> Timestep:
        self._call("reset", seeds)
        self._observation = concatenate(self._results())
        self._trails = [Trail(seed) for seed in seeds]
        return first_timestep(self._observation, len(seeds))

    def send(self, actions: np.ndarray) -> None:
        check_actions(actions)
        self._actions = actions.tolist()
        self._call("step", self._actions)

    def recv(self) -> Timestep:
        timesteps, generators = zip(*self._results(), strict=True)
        timestep: Timestep = timesteps[0]
        if len(timesteps) > 1:
            timestep = Timestep(*map(_join, zip(*timesteps, strict=True)))
        self._observation, rewards = timestep.observation, timestep.reward.tolist()
        for trail, action, reward in zip(self._trails, self._actions, rewards, strict=True):
            trail.earned += reward
            if len(trail.actions) < MAX_TRAIL_STEPS:
                trail.actions.append(action)
        for share, started in zip(self._shares, generators, strict=True):
            for place, generator in started.items():
                env = share.start + place
                old = self._trails[env]
                self._trails[env] = Trail(old.seed, generator, episode=old.episode + 1)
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
            if isinstance(host, Worker):
                host.ask_to_close()
        self._open.close()

    def _call(self, method: str, for_each_env: Sequence[Any]) -> None:
        for host, share in zip(self._hosts, self._shares, strict=True):
            host.call(method, for_each_env[share])

    def _results(self) -> list[Any]:
        return [host.result() for host in self._hosts]


def _with_advice(error: UsageError, opened: int) -> UsageError:
    if not opened:
        return error
    return UsageError(
        f"{error}. {opened} could be opened, and no more even in another process. Pass "
        f"env.num_envs={opened}."
    )


def _join(parts: Sequence[Any]) -> Any:
    if parts[0] is None:
        return None
    return concatenate(parts) if isinstance(parts[0], Observation) else np.concatenate(parts)
