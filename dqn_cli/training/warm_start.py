"""`init=`: a new run that starts from a checkpoint's weights."""

import json
from pathlib import Path
from typing import Any

from dqn_cli.envs.spaces import Spaces
from dqn_cli.errors import UsageError
from dqn_cli.training.policy import fitted_weights, read_trained
from dqn_cli.training.settings import TrainConfig

FREE = ("init", "noise_scale", "torso_gradient_scale")  # These leave the weights' meaning alone.


def initial_weights(config: TrainConfig, spaces: Spaces) -> Any:
    """The network is built from the user's config, so nothing that the file names is imported."""
    if config.init is None:
        return None
    trained = read_trained(Path(config.init))
    if not trained.spaces.fits(spaces):
        raise UsageError(
            f"init={config.init} was trained with {trained.spaces}, and {config.env.id} has "
            f"{spaces}. Choose an environment of the same form."
        )
    then, now = (each.get("network", {}) for each in (trained.config, config))
    changed = [key for key in then if then[key] != now.get(key) and key not in FREE]
    if changed:
        values = (json.dumps(then[key], separators=(",", ":")).replace('"', "") for key in changed)
        fix = " ".join(f"network.{key}={value}" for key, value in zip(changed, values, strict=True))
        raise UsageError(f"init={config.init} holds another network than this run's. Pass {fix}.")
    return fitted_weights(trained, config)
