"""Try a Gymnasium environment out before a run, for what only its behaviour tells."""

import copy
import random
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.wrappers import NormalizeObservation, vector

from dqn_cli.envs import masks
from dqn_cli.envs.gym_factory import blamed_on
from dqn_cli.envs.instance import Instance, Step
from dqn_cli.envs.layers import Env, is_gymnasiums, layers_of
from dqn_cli.envs.other_apis import OLD_GYM, old_api_sign
from dqn_cli.envs.settings import GymSettings
from dqn_cli.envs.spaces import Spaces
from dqn_cli.envs.vector_api import FirstCopy
from dqn_cli.errors import EnvError, UsageError

TRIAL_STEPS = 4  # Enough to flush the last episode out of a usual stack of frames.
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


def read_gym_spaces(settings: GymSettings) -> Spaces:
    with closing(Instance(settings, seed=0)) as one:
        spaces = declared_spaces(one.env, settings)
        if isinstance(single := one.env.unwrapped, FirstCopy):
            _check_batch(settings, single.batch)
            copies = 0 if single.resizable else single.batch.num_envs
            spaces = spaces.replace(batched=True, copies=copies)
        with _trying(settings.id, "reset"):
            first = one.reset(0).observation
        maskable = settings.action_mask and not spaces.continuous
        if maskable and (source := masks.find_source(one.env, one.info, spaces.actions)):
            spaces = spaces.replace(masked=True, mask_source=source)
        one.follow(spaces)
        with _refused(settings.id):
            if spaces.encoder.find_origin([first]):
                spaces = spaces.replace(
                    origin=spaces.encoder.find_origin(_glimpse(one, spaces, first))
                )
            spaces.encoder.encode([first])
        if one.stock:
            return spaces
        with _trying(settings.id, "reset"):
            spaces = spaces.replace(seed_each_episode=_needs_every_seed(one))
        with suppress(EnvError), _trying(settings.id, "step"):  # The run reports any other fault.
            _play(one, spaces, seed=0, steps=1)
        return spaces


def _check_batch(settings: GymSettings, batch: VectorEnv) -> None:
    if settings.wrappers:
        raise UsageError(
            f"env.wrappers are for single environments, and {settings.id} is batched. Apply those "
            "of gymnasium.wrappers.vector in a function, and pass env=MODULE:FUNCTION."
        )
    while isinstance(batch, VectorWrapper):
        if isinstance(batch, vector.NormalizeObservation | vector.NormalizeReward):
            raise UsageError(
                f"A checkpoint cannot hold the running statistics of {type(batch).__name__}. Leave "
                "it out: the default preset scales observations and rewards itself."
            )
        batch = batch.env


def declared_spaces(env: Env, settings: GymSettings) -> Spaces:
    try:
        observation, action = env.observation_space, env.action_space
    except AttributeError as error:
        raise UsageError(f"{settings.id} must set observation_space and action_space.") from error
    return Spaces(observation, action, discretize=settings.discretize)


def refuse_running_statistics(settings: GymSettings, spaces: Spaces) -> None:
    """A checkpoint does not hold them, so its policy would be shown other numbers than it knows."""
    if not settings.wrappers and settings.names_only_gymnasium:
        return
    with closing(Instance(settings, seed=0)) as one:
        wrappers: list[Any] = layers_of(one.env)[:-1]
        suspects = [
            w for w in wrappers if isinstance(w, NormalizeObservation) and w.update_running_mean
        ]
        certain = bool(suspects)
        suspects = suspects or [wrapper for wrapper in wrappers if not is_gymnasiums(wrapper)]
        trial = _repeat_an_episode(one, spaces) if suspects and not certain else None
    if trial and _same(trial[0][0], trial[1][0]) and not _same(trial[0][1], trial[1][1]):
        with closing(Instance(settings, seed=0)) as control:  # Noise would differ here too.
            certain = _same(trial, _repeat_an_episode(control, spaces))
    if certain:
        names = " or ".join(dict.fromkeys(type(wrapper).__name__ for wrapper in suspects))
        raise UsageError(
            f"The wrapper {names} makes observations depend on earlier episodes, as running "
            "statistics do. A checkpoint cannot hold that, so evaluation and dqn_cli.load would "
            "see other numbers than training did. Leave it out: network.standardize=true scales "
            "the features, and is saved with the weights."
        )


def _repeat_an_episode(one: Instance, spaces: Spaces) -> list[Any] | None:
    """Return its last observation beneath and above the wrappers, before and after another one."""
    one.follow(spaces)
    noise, ends = copy.deepcopy(_generators_in(layers_of(one.env)[:-1])), []
    with suppress(Exception):  # The run reports it.
        for seed, steps in ((0, TRIAL_STEPS), (1, TRIAL_STEPS - 1), (0, TRIAL_STEPS)):
            for layer, generators in zip(layers_of(one.env), copy.deepcopy(noise), strict=False):
                vars(layer).update(generators)
            last = _play(one, spaces, seed, steps)[-1]
            ends.append((one.core and one.core.observation, last.observation))
        return [ends[0], ends[2]]
    return None


def _glimpse(one: Instance, spaces: Spaces, first: Any) -> list[Any]:
    with suppress(Exception):  # The run reports it.
        steps = _play(one, spaces, 0, TRIAL_STEPS)
        return [first, *(step.observation for step in steps if not step.terminated)]
    return [first]


def _play(one: Instance, spaces: Spaces, seed: int, steps: int) -> list[Step]:
    played, choices = [one.reset(seed)], np.random.default_rng(seed)
    while len(played) <= steps and not (played[-1].terminated or played[-1].truncated):
        played.append(one.step(spaces.random_action(played[-1].mask, choices)))
    return played


def _needs_every_seed(one: Instance) -> bool:
    """Some pass even a seed of None to their generator, which then seeds itself from the system."""

    def with_next_draws(start: Step) -> Any:
        (own,) = _generators_in([one.env.unwrapped])
        with one.generators:
            return start.observation, [each.random() for each in (random, np.random, *own.values())]

    first, second = ([with_next_draws(one.reset(0)), with_next_draws(one.restart())] for _ in "12")
    return _same(first[0], second[0]) and not _same(first[1], second[1])


def _generators_in(layers: list[Env]) -> list[dict[str, Any]]:
    return [{k: v for k, v in vars(x).items() if isinstance(v, GENERATORS)} for x in layers]


def _same(a: Any, b: Any) -> bool:
    return bool(data_equivalence(a, b, exact=True))


@contextmanager
def _trying(env_id: str, method: str) -> Iterator[None]:
    try:
        with blamed_on(env_id, method):
            yield
    except EnvError as error:
        if sign := error.__cause__ and old_api_sign(error.__cause__):
            raise UsageError(f"Cannot use {env_id}: {sign}, so it {OLD_GYM}.") from error
        raise


@contextmanager
def _refused(env_id: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError) as error:
        cause = f"it lacks the part {error}" if isinstance(error, KeyError) else error
        raise UsageError(f"Cannot use the first observation of {env_id}: {cause}.") from error
