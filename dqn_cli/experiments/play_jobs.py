"""From `dqn play`'s words to a job whose every setting has been checked."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dqn_cli.envs.settings import EnvSettings
from dqn_cli.envs.spaces import Spaces
from dqn_cli.errors import UsageError
from dqn_cli.experiments.compose import compose, parse_value
from dqn_cli.experiments.overrides import as_path, leaf_keys, leaf_types, split_overrides
from dqn_cli.experiments.train_jobs import train_job
from dqn_cli.settings import check
from dqn_cli.viewer.settings import PlayConfig

KEYS = {
    **dict.fromkeys(["env", "preset", "config", "record"], str),
    **leaf_types(EnvSettings, "env."),
    **leaf_types(PlayConfig),
}


@dataclass(frozen=True)
class PlayJob:
    config: PlayConfig
    env: EnvSettings
    spaces: Spaces
    record: Path
    training_words: list[str]  # Those that `dqn train` needs to learn from the recording.


def play_job(words: Sequence[str]) -> PlayJob:
    texts = split_overrides(words, KEYS)
    if not texts.keys() & {"env", "env.id", "config"}:
        raise UsageError("Say what to play, such as env=breakout or env=lunar_lander.")
    record = as_path(texts.pop("record", None))
    own = {key: parse_value(key, texts.pop(key)) for key in leaf_keys(PlayConfig) if key in texts}
    config = check(PlayConfig, compose("play", own))
    # Composing a run is the one sure way to get the preprocessing that the run would have.
    training_words = [f"{key}={text}" for key, text in texts.items()]
    run = train_job(training_words)
    env = run.config.env
    if run.spaces.continuous:
        raise UsageError(
            f"{env.id} has continuous actions, which keys cannot give. Pass env.discretize=3, or "
            "record an agent with dqn eval record=PATH."
        )
    if run.config.get("agent.name") != "dqn" and "config" not in texts:  # It would refuse demos=.
        training_words = [f"{key}={text}" for key, text in (texts | {"preset": "dqfd"}).items()]
    name = re.sub(r"[^\w-]+", "_", f"{env.id}-{time.strftime('%Y%m%d-%H%M%S')}")
    return PlayJob(config, env, run.spaces, record or Path("recordings", name), training_words)
