"""Create one Gymnasium environment, and turn what goes wrong into messages that name the fix."""

import os
import traceback
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from dqn_cli.envs.rendering import prepare_rendering
from dqn_cli.envs.settings import WRAPPER_KEY, GymSettings
from dqn_cli.envs.spaces import Spaces
from dqn_cli.errors import EnvError, UsageError, suggest
from dqn_cli.imports import import_module, import_object

MASK_KEY = "action_mask"
EXTRAS = ("mujoco", "box2d")


def make_gym_env(settings: GymSettings, render: bool = False) -> gymnasium.Env[Any, Any]:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    kwargs = {"disable_env_checker": True} | settings.kwargs
    if render:
        with closing(make_gym_env(settings)) as env:
            prepare_rendering(env, settings.id)
        kwargs["render_mode"] = "rgb_array"
    with warnings.catch_warnings(action="ignore"):
        env = _make(settings, kwargs)
        for wrapper in settings.wrappers:
            env = _wrap(env, {WRAPPER_KEY: wrapper} if isinstance(wrapper, str) else dict(wrapper))
    return env


def _make(settings: GymSettings, kwargs: dict[str, Any]) -> gymnasium.Env[Any, Any]:
    module, _, name = settings.id.rpartition(":")
    unregistered = getattr(import_module(module), name, None) if module else None
    is_class = callable(unregistered) and name not in gymnasium.registry
    try:
        return gymnasium.make(EnvSpec(name, unregistered) if is_class else name, **kwargs)
    except (gymnasium.error.UnregisteredEnv, gymnasium.error.DeprecatedEnv) as error:
        hint = suggest(name, gymnasium.registry, otherwise=str(error))
        raise UsageError(f"There is no Gymnasium environment {settings.id!r}. {hint}") from error
    except gymnasium.error.DependencyNotInstalled as error:
        extra = next((extra for extra in EXTRAS if extra in str(error).lower()), None)
        fix = f"In dqn's checkout, run: pip install '.[{extra}]'" if extra else error
        raise UsageError(f"{settings.id} needs a package that is missing. {fix}") from error
    except Exception as error:  # The constructor is the user's code, given the user's arguments.
        given = f" with env.kwargs={settings.kwargs}" if settings.kwargs else ""
        raise UsageError(f"Could not create {settings.id}{given}: {_describe(error)}") from error


def _wrap(env: gymnasium.Env[Any, Any], arguments: dict[str, Any]) -> gymnasium.Env[Any, Any]:
    name = arguments.pop(WRAPPER_KEY)
    wrapper = import_object(name)
    try:
        wrapped: gymnasium.Env[Any, Any] = wrapper(env, **arguments)
    except Exception as error:
        raise UsageError(f"Could not apply {name} of env.wrappers: {_describe(error)}") from error
    return wrapped


def read_gym_spaces(settings: GymSettings) -> Spaces:
    """Only a reset tells whether an environment has action masks."""
    with closing(make_gym_env(settings)) as env:
        declared = declared_spaces(env, settings)
        with blamed_on(settings.id, "reset"):
            _, info = env.reset(seed=0)
            masked = settings.action_mask and MASK_KEY in info and not declared.continuous
        return declared_spaces(env, settings, masked)


def declared_spaces(
    env: gymnasium.Env[Any, Any], settings: GymSettings, masked: bool = False
) -> Spaces:
    return Spaces(env.observation_space, env.action_space, 1, masked, settings.discretize)


@contextmanager
def blamed_on(env_id: str, method: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise EnvError(f"{env_id} failed in {method}(). {_describe(error)}") from error


def _describe(error: BaseException) -> str:
    origin = traceback.extract_tb(error.__traceback__)[-1]
    ours = origin.filename.startswith(os.path.dirname(__file__))
    where = "" if ours else f" ({origin.filename}, line {origin.lineno})"
    return f"{type(error).__name__}: {error}{where}"
