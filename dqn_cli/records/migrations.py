"""Turn what an earlier release stored into today's form. No other code knows of the past."""

import copy
from typing import Any

from dqn_cli.errors import UsageError

CONFIG_VERSION = 2


def upgrade_config(stored: dict[str, Any]) -> dict[str, Any]:
    """Take a run's config, from config.yaml, a checkpoint or a state."""
    version = stored.get("format_version", 1)
    if version == CONFIG_VERSION:
        return stored
    if version != 1:
        raise UsageError(
            f"The run's config has format version {version}, and this dqn reads up to version "
            f"{CONFIG_VERSION}. Upgrade dqn."
        )
    config = copy.deepcopy(stored) | {"format_version": CONFIG_VERSION}
    if isinstance(evaluation := config.get("eval"), dict) and evaluation.get("episodes") == 10:
        evaluation["episodes"] = None  # It was the default, and asked for no evaluation.
    config["demos"] = [config["demos"]] if config.get("demos") else []
    return config
