"""Gymnasium environments that are stepped one after another, in one process."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from typing import Any

import gymnasium
import numpy as np

from dqn_cli.envs import masks
from dqn_cli.envs.base import Timestep
from dqn_cli.envs.gym_factory import ConstructorError, blamed_on
from dqn_cli.envs.instance import Instance, Step
from dqn_cli.envs.observations import Observation, concatenate
from dqn_cli.envs.probe import declared_spaces
from dqn_cli.envs.rendering import picture_of
from dqn_cli.envs.settings import GymSettings
from dqn_cli.envs.spaces import Spaces
from dqn_cli.envs.trails import Trail
from dqn_cli.errors import UsageError


class GymGroup:
    """It opens an environment for each seed, or as many as one process allows.

    `tape` gets each step of a group of one, once the step has proved sound.
    """

    def __init__(
        self,
        settings: GymSettings,
        spaces: dict[str, Any],
        seeds: Sequence[int],
        render: bool,
        tape: Callable[[Step], None] | None = None,
    ) -> None:
        self._id, self._spaces, self._tape = settings.id, Spaces.from_json(spaces), tape
        with ExitStack() as stack:
            self._envs = [stack.enter_context(closing(Instance(settings, seeds[0], render)))]
            self._check_unchanged(self._envs[0].env, settings)
            with suppress(ConstructorError):
                for seed in seeds[1:]:
                    self._envs.append(stack.enter_context(closing(Instance(settings, seed))))
            for env in self._envs:
                env.follow(self._spaces)
            self.close = stack.pop_all().close
        self.count = len(self._envs)

    def _check_unchanged(self, env: gymnasium.Env[Any, Any], settings: GymSettings) -> None:
        now, then = declared_spaces(env, settings), self._spaces
        if not now.fits(then):
            change = f"it had {then}, and now has {now}"
        elif then.mask_source not in ("info", masks.find_source(env, {}, then.actions)):
            change = f"its action mask no longer comes from its {then.mask_source}"
        else:
            return
        raise UsageError(
            f"{settings.id} has changed since this run began: {change}. Go back to the version of "
            "the environment that was trained on."
        )

    def reset(self, seeds: Sequence[int]) -> Observation:
        with blamed_on(self._id, "reset"):
            starts = [env.reset(seed) for env, seed in zip(self._envs, seeds, strict=True)]
            batch = self._encode(starts)
        if self._tape:
            self._tape(starts[0])
        return batch

    def step(self, actions: Sequence[Any]) -> tuple[Timestep, dict[int, Any]]:
        """Also return the generator from which each new episode started."""
        count = self.count
        terminated, truncated, first = [np.zeros(count, bool) for _ in range(3)]
        steps, seen, finals, generators = [], [], {}, {}
        with blamed_on(self._id, "step"):
            for i, env in enumerate(self._envs):
                step = env.step(actions[i])
                steps.append(step)
                if step.terminated or step.truncated:
                    first[i], terminated[i] = True, step.terminated
                    if not step.terminated:
                        truncated[i], finals[i] = True, self._encode([step])
                    generators[i] = _generator_state(env.env)
                    step = env.restart()
                seen.append(step)
            final = batch = self._encode(seen)
        if finals:
            final = concatenate([finals.get(i, self._spaces.blank) for i in range(count)])
        rewards, scores = np.array([step.reward for step in steps], np.float32), None
        if self._envs[0].reshapes_rewards:
            scores = np.array([step.score for step in steps], np.float32)
        if self._tape:
            self._tape(steps[0])
            if first[0]:
                self._tape(seen[0])
        return Timestep(batch, rewards, terminated, truncated, first, final, scores), generators

    def retrace(self, trails: Sequence[Trail]) -> Observation | None:
        """Return what each environment shows after its trail, or None if one went astray."""
        seen = []
        # In an episode that has come out differently, an old action can well be an error.
        with suppress(Exception):
            for env, trail in zip(self._envs, trails, strict=True):
                step, earned = env.reset(trail.seed), 0.0
                if trail.generator is not None:
                    if not self._spaces.seed_each_episode:
                        env.env.unwrapped.np_random.bit_generator.state = trail.generator
                    env.episode = trail.episode - 1
                    step = env.restart()
                for action in trail.actions:
                    step = env.step(action)
                    earned += float(np.float32(step.reward))
                    if step.terminated or step.truncated:
                        return None
                if earned != trail.earned:
                    return None
                seen.append(step)
            return self._encode(seen)
        return None

    def _encode(self, steps: Sequence[Step]) -> Observation:
        batch = self._spaces.encoder.encode([step.observation for step in steps])
        if self._spaces.masked:
            return Observation(batch.image, batch.vector, np.array([step.mask for step in steps]))
        return batch

    def render(self) -> np.ndarray:
        with blamed_on(self._id, "render"):
            try:
                return picture_of(self._envs[0].env)
            except gymnasium.error.DependencyNotInstalled as error:
                missing = error
        raise UsageError(f"Rendering needs a package that is missing: {missing}") from missing

    def steps_per_second(self) -> float:
        return float(self._envs[0].env.metadata.get("render_fps") or 30)


def _generator_state(env: gymnasium.Env[Any, Any]) -> dict[str, Any]:
    """An empty state, for a generator of another kind, will fail to restore."""
    generator = env.unwrapped.np_random
    return dict(generator.bit_generator.state) if hasattr(generator, "bit_generator") else {}
