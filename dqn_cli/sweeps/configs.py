"""Check the config at each point of a sweep."""

import json
from collections.abc import Mapping
from typing import Any

from dqn_cli.errors import UsageError
from dqn_cli.experiments.compose import parse_value
from dqn_cli.experiments.sweep_requests import SweepRequest
from dqn_cli.experiments.train_jobs import train_job
from dqn_cli.records.sweep_definition import Definition
from dqn_cli.settings import flatten_config
from dqn_cli.training.settings import TRAINING_EPISODES, TrainConfig

PART_CHOICES = {"agent", "network", "network.distribution", "exploration"}


class Configs:
    """Composing a config takes a tenth of a second, so the seeds of a setting share one."""

    def __init__(self, request: SweepRequest) -> None:
        self._request = request
        self._by_setting: dict[tuple[str, ...], TrainConfig] = {}

    def at(self, point: Mapping[str, str]) -> TrainConfig:
        try:
            return self._at(point)
        except UsageError as error:
            is_parts_key = "Unknown key" in str(error) and point.keys() & PART_CHOICES
            hint = " If only some jobs have that key, sweep them apart." if is_parts_key else ""
            raise in_job(point, f"{error}{hint}") from error

    def _at(self, point: Mapping[str, str]) -> TrainConfig:
        words = self._request.words(point)
        if "seed" not in point or any("${" in word for word in words):  # It may refer to the seed.
            return train_job(words).config
        setting = tuple(word for word in words if not word.startswith("seed="))
        if setting not in self._by_setting:
            self._by_setting[setting] = train_job(words).config
        seed = parse_value("seed", point["seed"])
        return TrainConfig.from_json(self._by_setting[setting].to_json() | {"seed": seed})


def in_job(point: Mapping[str, str], error: Exception | str) -> UsageError:
    where = " ".join(f"{key}={text}" for key, text in point.items())
    return UsageError(f"In the job with {where}: {error}" if where else str(error))


def job_settings(config: TrainConfig) -> dict[str, Any]:
    """Return what tells one job from another, by dotted key. How it was typed does not."""
    values = flatten_config(config.to_json())
    del values["overrides"]
    return values | {"eval.episodes": config.eval.episodes or TRAINING_EPISODES}


def fingerprint(config: TrainConfig, without: str = "") -> str:
    """It changes with the config's keys, so it is for comparing, and never for storing."""
    return json.dumps(job_settings(config) | {without: None}, sort_keys=True)


def stored_fingerprints(definition: Definition) -> list[str]:
    return [fingerprint(TrainConfig.from_json(config)) for config in definition.configs]
