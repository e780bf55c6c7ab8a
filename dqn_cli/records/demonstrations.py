"""Read a Minari dataset as the timesteps that one environment would have given."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from minari.dataset.minari_storage import METADATA_FILE_NAME, MinariStorage
from minari.storage.datasets_root_dir import get_dataset_path
from numpy.lib.stride_tricks import sliding_window_view

from dqn_cli.envs.base import Timestep, first_timestep
from dqn_cli.envs.gym_factory import MASK_KEY
from dqn_cli.envs.observations import Observation
from dqn_cli.envs.settings import EnvSettings
from dqn_cli.envs.space_json import space_to_json
from dqn_cli.envs.spaces import Spaces
from dqn_cli.envs.taping import LIFE_LOST_KEY
from dqn_cli.errors import UsageError
from dqn_cli.records.checkpoint import nearest_path
from dqn_cli.records.provenance import mismatch
from dqn_cli.records.recordings import DATA, FORMAT_VERSION, OUR_KEY


class _Episode(NamedTuple):
    observations: Any  # [steps + 1]; as the environment gives them.
    masks: np.ndarray | None  # [steps + 1, actions] bool
    actions: np.ndarray  # [steps, ...]; encoded.
    rewards: np.ndarray  # [steps] float32
    terminated: np.ndarray  # [steps] bool


class Demonstrations:
    """`timesteps` yields `steps + 1` items. Only an episode or two are in memory at a time."""

    def __init__(self, path: Path, storage: MinariStorage, env: EnvSettings, spaces: Spaces):
        self._path, self._storage, self._env, self._spaces = path, storage, env, spaces
        numbers = range(storage.total_episodes)
        lengths = [int(each["total_steps"]) for each in storage.get_episode_metadata(numbers)]
        self._numbers = [number for number in numbers if lengths[number]]
        self.steps, self.episodes = sum(lengths), len(self._numbers)

    def timesteps(self) -> Iterator[tuple[np.ndarray, Timestep]]:
        """Yield batches of one, each with the action that led to it.

        An episode's end carries the next one's first observation. The last one's carries the very
        first, where nobody acts, so that every episode ends in the same way.
        """
        with _blamed_on(self._path):
            episodes = map(self._decode, self._storage.get_episodes(self._numbers))
            episode: _Episode | None = next(episodes)
            assert episode
            opening = self._observe(episode, 0)
            yield self._spaces.actions.blank, first_timestep(opening, 1)
            while episode:
                last, following = len(episode.rewards) - 1, None
                for t in range(last + 1):
                    final = observation = self._observe(episode, t + 1)
                    if t == last:
                        following = next(episodes, None)
                        observation = self._observe(following, 0) if following else opening
                    now, first = slice(t, t + 1), np.array([t == last])
                    reward, terminated = episode.rewards[now], episode.terminated[now]
                    truncated = first & ~terminated
                    step = Timestep(observation, reward, terminated, truncated, first, final)
                    yield episode.actions[now], step
                episode = following

    def _observe(self, episode: _Episode, t: int) -> Observation:
        mask = None if episode.masks is None else episode.masks[t]
        return self._spaces.encode([episode.observations[t]], [mask])

    def _decode(self, data: dict[str, Any]) -> _Episode:
        atari, infos = self._env.atari, data["infos"] or {}
        encoded = [self._spaces.actions.encode(action) for action in _unstack(data["actions"])]
        actions = np.array(encoded, self._spaces.actions.blank.dtype)
        rewards = np.array(data["rewards"], np.float32).reshape(-1)
        terminated = np.array(data["terminations"], bool).reshape(-1)
        observations = data["observations"]
        observations = _stacks(observations, atari.frame_stack) if atari else _unstack(observations)
        if not len(observations) - 1 == len(actions) == len(rewards) == len(terminated):
            raise ValueError(f"the parts of episode {data['id']} differ in length")
        if not np.isfinite(rewards).all():
            raise ValueError(f"a reward in episode {data['id']} is NaN or infinite")
        if atari and atari.life_loss_terminal:
            terminated |= infos[LIFE_LOST_KEY][1:]
        masks = self._masks(infos, actions) if self._spaces.masked else None
        return _Episode(observations, masks, actions, rewards, terminated)

    def _masks(self, infos: dict[str, Any], actions: np.ndarray) -> np.ndarray:
        if MASK_KEY not in infos:
            raise UsageError(
                f"{self._path} holds no action masks, and {self._env.id} has them. Pass "
                "env.action_mask=false to train without."
            )
        masks = np.stack([self._spaces.actions.encode_mask(m) for m in _unstack(infos[MASK_KEY])])
        # Someone else's player may have ignored the mask, and what it did was evidently possible.
        masks[np.arange(len(actions)), actions] = True
        masks[-1] |= ~masks[-1].any()  # Nobody acts in the last state, so its mask may be empty.
        return masks


def open_demonstrations(path: Path, env: EnvSettings, spaces: Spaces) -> Demonstrations:
    """Open a dataset's folder, or a local dataset's id, unless it does not suit the environment."""
    folder = _find(path)
    with _blamed_on(path):
        metadata = MinariStorage.read_raw_metadata(folder)
        if metadata.get(OUR_KEY, {}).get("format_version", 0) > FORMAT_VERSION:
            raise UsageError(f"{path} was recorded by a newer dqn. Upgrade dqn.")
        if difference := mismatch(metadata, env):
            raise UsageError(f"{path} {difference}.")
        # To find a missing space, Minari would create the environment that the data names.
        if not {"observation_space", "action_space"} <= metadata.keys():
            raise UsageError(
                f"{path} does not state its observation and action spaces. Save it again with a "
                "current version of Minari."
            )
        storage = MinariStorage.read(folder)
        stated = {"observation": storage.observation_space, "action": storage.action_space}
        theirs = Spaces.from_json(
            spaces.to_json() | {k: space_to_json(v) for k, v in stated.items()}
        )
        if not env.atari and not theirs.fits(spaces):
            raise UsageError(f"{path} has {theirs}, and {env.id} has {spaces}.")
        demonstrations = Demonstrations(path, storage, env, spaces)
    if not demonstrations.steps:
        raise UsageError(f"{path} holds no episodes.")
    next(demonstrations.timesteps())  # Most faults show in the first episode, before any work.
    return demonstrations


def _find(path: Path) -> Path:
    root = path if path.exists() or path.is_absolute() else get_dataset_path(path.as_posix())
    for folder in (root / DATA, root):
        if (folder / METADATA_FILE_NAME).is_file():
            return folder
    if path.exists():
        raise UsageError(f"{path} is not a Minari dataset: it has no {DATA}/{METADATA_FILE_NAME}.")
    hint = nearest_path(path) or "To get a published one, run minari download ID."
    raise UsageError(f"{path} is neither a folder nor the id of a local Minari dataset. {hint}")


@contextmanager
def _blamed_on(path: Path) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except ImportError as error:  # For a storage format other than HDF5.
        raise UsageError(f"Reading {path} needs a package that is missing: {error}") from error
    except Exception as error:  # Minari and h5py raise every kind on a damaged file.
        raise UsageError(f"{path} cannot be used: {type(error).__name__}: {error}") from error


def _unstack(values: Any) -> Any:
    """Minari keeps time inside the nesting, as a dict of arrays. Bring it to the outside."""
    if isinstance(values, dict):
        return [dict(zip(values, each, strict=True)) for each in _unstack(tuple(values.values()))]
    if isinstance(values, tuple):
        return list(zip(*map(_unstack, values), strict=True))
    return values


def _stacks(frames: np.ndarray, depth: int) -> np.ndarray:
    """Return a view of [time, depth, height, width], with zeros before the start as in ALE."""
    padded = np.concatenate([np.zeros((depth - 1, *frames.shape[1:]), frames.dtype), frames])
    return np.moveaxis(sliding_window_view(padded, depth, axis=0), -1, 1)
